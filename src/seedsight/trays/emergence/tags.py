"""Which tray a photo shows and what was sown in it, from a person, its folders, or a code in the photo."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import cv2
import numpy as np

from seedsight.errors import InputError
from seedsight.files import tidy_text, whole_path
from seedsight.media.batch import printable
from seedsight.media.depth import as_grey, to_8bit
from seedsight.trays.grid import Grid

FIELDS = ("tray", "lot", "variety", "sown")
_NEAR_CELLS = 2.5
"""A code that is further from the cells than this belongs to something else."""


@dataclass(frozen=True, kw_only=True)
class TrayTag:
    tray: str | None = None
    """What the nursery calls the tray. Trays of other days may have the same name."""
    lot: str | None = None
    variety: str | None = None
    sown: date | None = None
    code_px: tuple[float, float] | None = None
    """Where the photo shows the tray's own code."""
    doubt: str | None = None
    """What is wrong with the codes in the photo."""

    @classmethod
    def of(cls, texts: Mapping[str, object]) -> "TrayTag":
        """From FIELDS as people write them. A blank is not set."""
        tray, lot, variety, sown = (tidy_text(printable(texts.get(key) or "")) or None for key in FIELDS)
        return cls(tray=tray, lot=lot, variety=variety, sown=parse_day(sown))

    def __str__(self) -> str:
        parts = [
            f"lot {self.lot}" if self.lot else "no lot",
            self.variety,
            f"sown {self.sown}" * bool(self.sown),
        ]
        return ", ".join(filter(None, parts))

    def over(self, other: "TrayTag") -> "TrayTag":
        """This tag, with what it lacks taken from another."""
        return replace(other, **{key: value for key, value in vars(self).items() if value is not None})


def parse_day(text: object) -> date | None:
    """Only year first is taken, since 03/04 is another day in other countries."""
    if not (text := unicodedata.normalize("NFKC", str(text or "")).strip()):
        return None
    parts = re.fullmatch(r"(\d{4})[-./_](\d\d?)[-./_](\d\d?)", text)
    try:
        return date(*map(int, parts.groups())) if parts else date.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a date; write year, month and day, such as 2026-03-31") from error


def folder_fields(pattern: str | None) -> list[str]:
    """Read what the folders above each photo stand for, such as "lot/variety". A `*` stands for nothing."""
    fields = re.findall(r"[^/\\\s]+", (pattern or "").casefold())
    if unknown := [field for field in fields if field not in (*FIELDS, "*")]:
        raise InputError(f"a folder can stand for {', '.join(FIELDS)} or *, but not for {unknown[0]!r}")
    return fields


def tag_from_folders(photo: Path, fields: list[str]) -> TrayTag:
    """The last of `fields` is the folder that holds the photo."""
    folders = whole_path(photo).parent.parts[1:]
    if len(folders) < len(fields):
        raise InputError(f"the photo does not lie {len(fields)} folders deep")
    return TrayTag.of(dict(zip(fields[::-1], folders[::-1], strict=False)))


def tag_from_codes(pixels: np.ndarray, grid: Grid, scale: float = 1) -> TrayTag:
    """Read the barcodes and QR codes on and beside a tray. `pixels` are the photo reduced by `scale`."""
    import zxingcpp

    # Looking for every kind of code would take as long as judging the tray.
    kinds, codes = zxingcpp.barcode_formats_from_str("QRCode,Code128,Code39,EAN13"), []
    grey = as_grey(to_8bit(pixels))
    for code in zxingcpp.read_barcodes(grey, formats=kinds, try_invert=False):
        ends = code.position.top_left, code.position.bottom_right
        x, y = (np.mean([(end.x, end.y) for end in ends], axis=0) / scale).tolist()
        if cv2.pointPolygonTest(grid.outline.astype(np.float32), (x, y), True) > -_NEAR_CELLS * grid.cell_px:
            codes.append((code.text, (x, y)))
    try:
        return _agreed(codes)
    except InputError as error:
        return TrayTag(doubt=f"The codes in the photo cannot be used: {error}.")


def _agreed(codes: Iterable[tuple[str, tuple[float, float]]]) -> TrayTag:
    """A code holds fields, as in "tray=A17;lot=L5", or else just the tray's name."""
    texts: dict[str, str] = {}
    places = []
    for text, place in codes:
        pairs = re.findall(rf"(?:^|[;\n])\s*({'|'.join(FIELDS)})\s*=([^;\n]*)", text, re.IGNORECASE)
        for key, value in [(key.casefold(), value.strip()) for key, value in pairs or [("tray", text)]]:
            if texts.setdefault(key, value) != value:
                raise InputError(f"they give {key} as both {texts[key]!r} and {value!r}")
            places += [place] * (key == "tray")
    return replace(TrayTag.of(texts), code_px=places[0] if len(places) == 1 else None)
