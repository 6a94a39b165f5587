"""The sample sheet: a table of each photo's genotype, expected ratio and mass."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from seedsight.counting.pairs import sample_of
from seedsight.counting.ratios import parse_ratio
from seedsight.errors import InputError
from seedsight.files import tidy_text, whole_path
from seedsight.media.tables import Column, Table, read_table

_IMAGE = ("image", "photo", "file", "file_name", "image_name", "photo_name")
_GENOTYPE = ("genotype", "line", "variety", "accession", "group")
_RATIO = ("ratio", "expected_ratio", "expected")
_MASS = ("mass_g", "weight_g", "mass", "weight")
_NO_RATIO = frozenset({"", "-", "na", "n/a", "#n/a", "none"})


@dataclass(frozen=True)
class SampleFacts:
    genotype: str = ""
    ratio: str = ""
    mass_g: float | None = None

    def over(self, other: "SampleFacts") -> "SampleFacts":
        """These facts, with what they leave blank taken from others."""
        return replace(other, **{name: value for name, value in vars(self).items() if value})


@dataclass(frozen=True)
class SampleSheet:
    facts: dict[tuple[Path, str], SampleFacts] = field(default_factory=dict)
    """By photo and region. The region is "" in a row for the whole photo."""
    notes: tuple[str, ...] = ()
    """What the sheet and the photos do not have in common."""


def read_sample_sheet(
    path: Path, partners: dict[Path, Path | None], classes: Sequence[str], regions: Sequence[str]
) -> SampleSheet:
    """Match the rows to the photos, which `partners` maps to any fluorescence photos."""
    table = read_table(path, [_IMAGE])
    if not any(map(table.find, (_GENOTYPE, _RATIO, _MASS))):
        raise InputError(f"{path}: needs a column called genotype, ratio or mass_g")
    photos, unused = _by_name(partners), []
    facts: dict[tuple[Path, str], SampleFacts] = {}
    rows = zip(table.texts(_IMAGE), _texts(table, "region"), _read_facts(table, classes), strict=True)
    for row, (name, region, own) in enumerate(rows):
        if region and region not in regions:
            raise table.error(row, "region", "is not the name of a region")
        matches = photos.get(_plain(name), set())
        if len(matches) > 1:
            raise table.error(row, _IMAGE, f"fits {len(matches)} photos; give its folder and its ending too")
        if not matches:
            unused.append(name or f"line {table.lines[row]}")
        elif facts.setdefault((min(matches), region), own) != own:
            raise table.error(row, _IMAGE, "is in an earlier row too, with other values")
    if not facts:
        raise table.error(0, _IMAGE, "is not among the photos, and nor is any other row")
    listed = {photo for photo, _ in facts}
    unlisted = [photo.name for photo in partners if photo not in listed]
    lists = {"Not in the sample sheet": unlisted, "In the sample sheet, but not among the photos": unused}
    return SampleSheet(facts, tuple(f"{what}: {', '.join(names)}" for what, names in lists.items() if names))


def _read_facts(table: Table, classes: Sequence[str]) -> list[SampleFacts]:
    masses = [math.nan] * len(table)
    if columns := table.find(_MASS):
        if not re.fullmatch(r"(mass|weight)_?[(\[]?g[)\]]?", table.header[columns[0]]):
            raise InputError(f"{table.path}: give the mass in grams, in a column called mass_g")
        masses = table.numbers(_MASS).tolist()
    facts = []
    for row, (genotype, typed) in enumerate(
        zip(_texts(table, _GENOTYPE), _texts(table, _RATIO), strict=True)
    ):
        # A spreadsheet takes 3:1 for a time, and saves it as 03:01:00.
        ratio = "" if typed.casefold() in _NO_RATIO else re.sub(r":00( AM)?$", "", typed)
        try:
            if ratio:
                parse_ratio(ratio, classes)
        except InputError as error:
            raise InputError(f"{table.path}: line {table.lines[row]}: {error}") from error
        if masses[row] <= 0:
            raise table.error(row, _MASS, "must be more than 0")
        facts.append(SampleFacts(genotype, ratio, None if math.isnan(masses[row]) else masses[row]))
    return facts


def _texts(table: Table, column: Column) -> list[str]:
    return table.texts(column) if table.find(column) else [""] * len(table)


def _by_name(partners: dict[Path, Path | None]) -> dict[str, set[Path]]:
    """A row may name a photo with or without its ending and its folders, or name either half of a pair."""
    photos = defaultdict(set)
    for photo, partner in partners.items():
        for file in map(whole_path, filter(None, (photo, partner))):
            for name in filter(None, (file.name, file.stem, sample_of(file) if partner else None)):
                parts = (*file.parent.parts, name)
                for start in range(len(parts)):
                    photos[_plain("/".join(parts[start:]))].add(photo)
    return photos


def _plain(name: str) -> str:
    return re.sub(r"[\\/]+", "/", tidy_text(name)).removeprefix("./").casefold()
