"""Samples that a person took from a bin and examined, and the purity that they show."""

import math
import sqlite3
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from seedsight.errors import InputError
from seedsight.media.tables import Column, Table, read_table
from seedsight.records.corrections import note_change
from seedsight.records.lots import Lot, Pass, read_lot_to_change, tidy_name
from seedsight.records.store import now
from seedsight.sorting.kinds import Kinds

CONFIDENCE = 0.95
MAX_SAMPLE = 10**9
COUNTING_ERROR = 0.1
"""By how much a hand count of a whole bin may exceed the sorter's."""
CHECKED = ("checked", "kernels_checked", "sample_size", "examined")
FLUORESCENT = ("fluorescent", "fluorescent_kernels", "glowing", "off_types", "unwanted")
LOT = ("lot", "lot_name", "lot_id", "lot_number", "lot_no", "lot_no.", "seed_lot", "batch")
PASS = ("pass", "pass_number", "pass_no", "pass_no.")
SAMPLE = ("sample", "sample_name", "sample_id")


@dataclass(frozen=True)
class HandCheck:
    checked: int
    fluorescent: int
    """Or of whatever kind the lot was sorted to reject."""
    lot: str | None = None
    """It may be left out if the store holds only one lot."""
    pass_number: int | None = None
    """The pass after which it was drawn, by default the latest that changed the bins."""
    bin: str = "clean"
    sample: str = "1"
    """Its name, which keeps a sample that is entered twice from counting twice."""

    def __post_init__(self) -> None:
        if not 1 <= self.checked <= MAX_SAMPLE or not 0 <= self.fluorescent <= self.checked:
            raise InputError(f"{self.fluorescent} found among {self.checked} checked is not possible")
        if self.bin not in ("clean", "reject"):
            raise InputError(f"the bin must be clean or reject, not {self.bin!r}")
        object.__setattr__(self, "sample", tidy_name(self.sample, "sample"))

    def describe(self, kinds: Kinds) -> str:
        return (
            f"Sample {self.sample}, from the {self.bin} bin after pass {self.pass_number}: "
            f"{self.fluorescent:,} {kinds.reject} of {self.checked:,}"
        )


@dataclass(frozen=True)
class Purity:
    """What a random sample of a bin shows, by exact (Clopper-Pearson) bounds."""

    checked: int
    fluorescent: int
    target: float

    @property
    def observed(self) -> float:
        return 1 - self.fluorescent / self.checked

    @property
    def lower_bound(self) -> float:
        return lower_bound(self.checked - self.fluorescent, self.checked)

    @property
    def verdict(self) -> Literal["met", "missed", "undecided"]:
        if self.lower_bound >= self.target:
            return "met"
        return "missed" if 1 - lower_bound(self.fluorescent, self.checked) < self.target else "undecided"

    @property
    def sample_needed(self) -> int:
        return sample_needed(self.target, self.fluorescent)


def lower_bound(successes: int, trials: int) -> float:
    """Return the one-sided lower confidence bound of a share."""
    from scipy.special import betaincinv

    return float(betaincinv(successes, trials - successes + 1, 1 - CONFIDENCE)) if successes else 0.0


def sample_needed(target: float, fluorescent: int = 0) -> int:
    """Return the smallest sample that shows the target while holding this many fluorescent kernels."""
    plenty = math.ceil(10 * (fluorescent + 1) / (1 - target))
    return bisect_left(range(plenty), target, lo=fluorescent, key=lambda n: lower_bound(n - fluorescent, n))


def add_hand_checks(store: sqlite3.Connection, checks: Sequence[HandCheck], replace: bool = False) -> int:
    """Store all of them or none, and return how many were new or changed."""
    lots = {name: read_lot_to_change(store, name) for name in {check.lot for check in checks}}
    drawn_after = [_drawn_after(lots[check.lot], check.pass_number) for check in checks]
    names = Counter((one.id, check.bin, check.sample) for check, one in zip(checks, drawn_after, strict=True))
    if repeated := [sample for (_, _, sample), count in names.items() if count > 1]:
        raise InputError(f"sample {repeated[0]!r} is given twice; give each sample of a bin its own name")
    with store:
        changed = sum(
            _add(store, lots[check.lot], check, one, replace)
            for check, one in zip(checks, drawn_after, strict=True)
        )
        for lot, one in {(lots[check.lot], one) for check, one in zip(checks, drawn_after, strict=True)}:
            _check_size(store, lot, one)
    return changed


def read_hand_checks(store: sqlite3.Connection, lot: Lot) -> list[HandCheck]:
    return [check for one in lot.passes for check in _stored(store, lot, one).values()]


def remove_hand_check(
    store: sqlite3.Connection, lot: Lot, sample: str, *, pass_number: int | None = None, bin: str = "clean"
) -> None:
    """Remove a sample. The lot's report still says what it was, so that a bad result cannot just vanish."""
    one, name = lot.find_pass(pass_number), tidy_name(sample, "sample")
    if not (found := _find(store, lot, one, bin, name)):
        raise InputError(f"lot {lot.name!r} has no sample {name!r} of the {bin} bin after pass {one.number}")
    with store:
        _delete(store, one, *found, verb="Removed")


def read_hand_check_table(path: Path, lot: str | None = None) -> list[HandCheck]:
    """Read a CSV table with a row for each sample. `lot` serves if the table has no such column."""
    table = read_table(path, [CHECKED, FLUORESCENT])
    _refuse_total(table)
    rows = zip(
        table.whole_numbers(CHECKED),
        table.whole_numbers(FLUORESCENT),
        _texts(table, LOT),
        table.whole_numbers(PASS) if _is_used(table, PASS) else [None] * len(table),
        _texts(table, "bin"),
        _texts(table, SAMPLE),
        strict=True,
    )
    checks, unnamed = [], Counter[object]()
    for line, (checked, fluorescent, name, number, bin_text, sample) in zip(table.lines, rows, strict=True):
        bin_name = (bin_text or "clean").lower()
        unnamed[name, number, bin_name] += 1
        sample = sample or str(unnamed[name, number, bin_name])
        try:
            checks.append(HandCheck(checked, fluorescent, name or lot, number, bin_name, sample))
        except InputError as error:
            raise InputError(f"{path}: line {line}: {error}") from error
    return checks


def _refuse_total(table: Table) -> None:
    """Taken for a sample, a sum would double the evidence."""
    if len(table) < 3 or any(_is_used(table, column) for column in (LOT, PASS, "bin", SAMPLE)):
        return
    if all(sum(counts[:-1]) == counts[-1] for counts in map(table.whole_numbers, (CHECKED, FLUORESCENT))):
        advice = "is the sum of the rows above; remove that row, or name each row in a sample column"
        raise table.error(len(table) - 1, CHECKED, advice)


def _is_used(table: Table, column: Column) -> bool:
    """A form's column that nobody filled in counts as left out."""
    return bool(table.find(column)) and any(table.texts(column))


def _texts(table: Table, column: Column) -> list[str]:
    if not _is_used(table, column):
        return [""] * len(table)
    texts = table.texts(column)
    if "" in texts:
        raise table.error(texts.index(""), column, "is blank")
    return texts


def _drawn_after(lot: Lot, number: int | None) -> Pass:
    one = lot.find_pass(number)
    for other in lot.passes if number is None else [one]:
        if other.running:
            raise InputError(
                f"pass {other.number} of lot {lot.name!r} is still running, so its bins are still changing; "
                "take the sample when it has ended"
            )
    if one.void:
        raise InputError(f"pass {one.number} of lot {lot.name!r} is void, so it takes no sample")
    return one


def _stored(store: sqlite3.Connection, lot: Lot, one: Pass) -> dict[int, HandCheck]:
    query = (
        "SELECT rowid, checked, fluorescent, bin, sample FROM hand_checks WHERE pass_id = ? ORDER BY bin, 1"
    )
    return {
        # A store of version 1 may hold a sample whose name is blank.
        row_id: HandCheck(checked, fluorescent, lot.name, one.number, bin, sample.strip() or "unnamed")
        for row_id, checked, fluorescent, bin, sample in store.execute(query, (one.id,))
    }


def _find(
    store: sqlite3.Connection, lot: Lot, one: Pass, bin: str, sample: str
) -> tuple[int, HandCheck] | None:
    rows = _stored(store, lot, one).items()
    return next(((row, check) for row, check in rows if (check.bin, check.sample) == (bin, sample)), None)


def _delete(store: sqlite3.Connection, one: Pass, row_id: int, check: HandCheck, *, verb: str) -> None:
    store.execute("DELETE FROM hand_checks WHERE rowid = ?", (row_id,))
    was = f"{check.fluorescent:,} {one.kinds.reject} of {check.checked:,}"
    note_change(store, one, f"{verb} sample {check.sample} of the {check.bin} bin, which was {was}")


def _add(store: sqlite3.Connection, lot: Lot, check: HandCheck, after: Pass, replace: bool) -> bool:
    if found := _find(store, lot, after, check.bin, check.sample):
        _, earlier = found
        if (earlier.checked, earlier.fluorescent) == (check.checked, check.fluorescent):
            return False
        if not replace:
            raise InputError(
                f"sample {check.sample!r} is already stored as {earlier.fluorescent} {after.kinds.reject} of "
                f"{earlier.checked}; give a new sample its own name, or correct this one",
                hint="To correct it, pass --replace-sample.",
            )
        _delete(store, after, *found, verb="Corrected")
    values = (after.id, check.bin, check.sample, check.checked, check.fluorescent, now())
    store.execute("INSERT INTO hand_checks VALUES (?, ?, ?, ?, ?, ?)", values)
    return True


def _check_size(store: sqlite3.Connection, lot: Lot, one: Pass) -> None:
    """A sample far larger than its bin is a slip of the pen, and would prove a purity nobody checked."""
    checked = sum(check.checked for check in _stored(store, lot, one).values() if check.bin == "clean")
    held = Lot(lot.name, lot.passes[: one.number]).clean
    if checked > held * (1 + COUNTING_ERROR):
        raise InputError(
            f"{checked:,} kernels cannot have been checked: after pass {one.number}, "
            f"the clean bin of lot {lot.name!r} held {held:,}"
        )
