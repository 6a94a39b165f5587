"""The rig file: one commented TOML file that describes a machine and holds its calibration."""

import textwrap
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel

from seedsight.files import read_text, write_text
from seedsight.settings import Section, checked, read_toml
from seedsight.sorting.rig import FORMAT_VERSION, MEASURED, GlowCalibration, Rig

_SPARE_SPREADS = 2.6


def read_rig(path: Path) -> Rig:
    """A model's path comes back absolute."""
    rig = read_toml(path, Rig, FORMAT_VERSION)
    model = rig.model and str((path.parent / rig.model).resolve())
    return rig.model_copy(update={"model": model, "glow": rig.glow and _near_plain(rig.glow)})


def _near_plain(glow: GlowCalibration) -> GlowCalibration:
    """Version 1, which measured no brightness, left room above the plain kernels for a dim marker to pass."""
    if glow.brightness:
        return glow
    return glow.model_copy(update={"threshold": min(glow.threshold, glow.plain.glow_at(_SPARE_SPREADS))})


def change_rig(rig: Rig, **sections: dict[str, Any]) -> Rig:
    """A checked copy with some settings changed, as in `change_rig(rig, belt={"lanes": 4})`."""
    settings = rig.model_dump()
    settings |= {name: (settings[name] or {}) | new for name, new in sections.items()}
    return checked(settings, Rig, FORMAT_VERSION, "rig")


def rig_text(rig: Rig) -> str:
    return tomlkit.dumps(_fill(tomlkit.document(), _current(rig)))


def write_rig(path: Path, rig: Rig, like: Path | None = None) -> None:
    """Write a rig file. With `like`, keep that file's comments wherever its settings still hold."""
    if like is None:
        write_text(path, rig_text(rig))
        return
    document, earlier = tomlkit.parse(read_text(like)), read_rig(like)
    if path.resolve().parent != like.resolve().parent:  # a relative model path would no longer hold
        earlier = earlier.model_copy(update={"model": None})
    _update(document, earlier, _current(rig))
    write_text(path, tomlkit.dumps(document))


def _current(rig: Rig) -> Rig:
    """Version 2 only added settings, so a rig of version 1 needs nothing but its number changed."""
    return rig.model_copy(update={"format_version": FORMAT_VERSION})


def _update(table: Any, earlier: BaseModel, now: BaseModel) -> None:
    spelling = {key.lower(): key for key in table}
    for name, value in now:
        key, old = spelling.get(name, name), getattr(earlier, name)
        if value == old:
            continue
        if value is None:
            del table[key]
        elif not isinstance(value, Section):
            table[key] = _item(value)
        elif key in table and name not in MEASURED:
            _update(table[key], old, value)
        else:
            table[key] = _table(value)


def _table(section: Section) -> Any:
    table = tomlkit.table()
    table.add(tomlkit.comment(section.__doc__ or ""))
    return _fill(table, section)


def _fill(table: Any, section: Section) -> Any:
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(section, Rig) and isinstance(value, Section):
            table.add(name, _table(value))
            continue
        for line in textwrap.wrap(field.description or "", 100):
            table.add(tomlkit.comment(line))
        if value is not None:
            table.add(name, _item(value))
        elif field.examples:
            table.add(tomlkit.comment(f"{name} = {_item(field.examples[0]).as_string()}"))
    return table


def _item(value: Any) -> Any:
    if isinstance(value, Section):
        inline = tomlkit.inline_table()
        inline.update(value.model_dump())
        return inline
    if isinstance(value, tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(value) > 1 and isinstance(value[0], Section))
    return tomlkit.item(value)
