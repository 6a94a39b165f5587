"""Lots, the passes through the sorter that make them up, and what each pass did to the lot's bins."""

import difflib
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from seedsight.errors import InputError
from seedsight.files import tidy_text, try_lock
from seedsight.media.addresses import hide_passwords
from seedsight.records.store import now
from seedsight.sorting.kinds import Kinds
from seedsight.sorting.results import RunInfo
from seedsight.sorting.safety.alarms import SPOILS_BIN

RECOUNT_ERROR = 0.05
"""Two counts of one bin may differ by this share, since touching kernels can be counted as one."""
ALARMS_QUOTED = 3
_SPOILS_BIN_SQL = f"kind IN ({', '.join(repr(kind.value) for kind in SPOILS_BIN)})"


class Feed(StrEnum):
    """What went into the feeder, which decides how a pass adds to its lot's totals."""

    NEW = "new"
    CLEAN = "clean"
    """The lot's clean bin, sorted again to make it purer."""
    REJECT = "reject"
    """Rejected kernels, sorted again to win back good seed."""


FEED_NAMES = {Feed.NEW: "unsorted seed", Feed.CLEAN: "the clean bin", Feed.REJECT: "the reject bin"}


@dataclass(frozen=True)
class Pass(RunInfo):
    id: int
    number: int
    """From 1 within its lot."""
    feed: Feed
    started_at: str
    kernels: int
    clean: int
    unrecorded: int
    """Kernels that were sorted while the store could not be written."""
    duration_s: float
    finished: bool
    """False while it runs, and for good if it was killed."""
    running: bool
    lot_id: int
    void: bool
    spoiling_alarms: tuple[str, ...]
    """The messages of the alarms after which the clean bin must be sorted again."""
    signed_off: bool
    """Somebody has accepted the clean bin in spite of those alarms."""

    @property
    def seen(self) -> int:
        return self.kernels + self.unrecorded

    @property
    def counts(self) -> bool:
        """Whether it moved any of the lot's kernels."""
        return self.seen > 0 and not self.void

    @property
    def summary(self) -> str:
        state = ", void" if self.void else ", running" if self.running else ""
        return f"fed with {FEED_NAMES[self.feed]}, {self.clean:,} clean of {self.kernels:,} kernels{state}"


class LotBins:
    """Follows a lot's kernels through its passes, and compares each repeat pass with the bin that fed it.

    The clean bin has two parts. Each maps a pass to the number of its clean kernels that are in that part.
    """

    def __init__(self, passes: tuple[Pass, ...]) -> None:
        self.waiting: dict[Pass, float] = {}
        """The rest of the clean bin, which a repeat pass began on and did not finish."""
        self.sorted: dict[Pass, float] = {}
        self.held: dict[Pass, int] = {}
        """For each repeat pass, the kernels in the bin that fed it."""
        self.too_many: list[Pass] = []
        """Repeat passes that saw more kernels than their bin can have held."""
        self.with_strays: list[Pass] = []
        """Repeat passes that saw more than their bin's count, by no more than an alarm can explain."""
        self._new = self._left = 0
        for one in passes:
            if not one.counts:
                if one.spoiling_alarms:  # it may have let through kernels that it did not count
                    self.sorted[one] = 0
            elif one.feed is Feed.NEW:
                self._new += one.seen
                self.sorted[one] = one.clean
            elif one.feed is Feed.REJECT:
                self._add_repeat(one, held=max(self._new - self.clean, 0))
            else:
                self._sort_clean_bin(one)

    @property
    def clean(self) -> int:
        return round(sum(self.waiting.values()) + sum(self.sorted.values()))

    def _sort_clean_bin(self, one: Pass) -> None:
        error = round(RECOUNT_ERROR * self.clean)
        # A pass that fits what the last one left is a further sitting. A larger one began with the whole bin.
        if one.seen > self._left + min(error, self._left, sum(self.sorted.values()) / 2):
            self.waiting, self.sorted, self._left = self.waiting | self.sorted, {}, self.clean
        held, sources = self._left, self.waiting
        # After an alarm, kernels that were counted as rejected may lie in the clean bin.
        strays = sum(old.seen - old.clean if old.spoiling_alarms else old.unrecorded for old in sources)
        self._add_repeat(one, held=held, spare=strays + error)
        self._left, self.waiting = max(held - one.seen, 0), {}
        if one in self.too_many:  # it may have been other seed, so the bin's alarms still stand
            self.sorted |= dict.fromkeys(sources, 0)
        elif one.seen > held + error:
            self.with_strays.append(one)
        elif self._left > error:
            self.waiting = {old: count * self._left / held for old, count in sources.items()}

    def _add_repeat(self, one: Pass, *, held: int, spare: int = 0) -> None:
        self.held[one], self.sorted[one] = held, one.clean
        if one.seen > held + max(spare, round(RECOUNT_ERROR * held)):
            self.too_many.append(one)
            self.sorted[one] = min(one.clean, held)


@dataclass(frozen=True)
class Lot:
    name: str
    passes: tuple[Pass, ...]

    @cached_property
    def bins(self) -> LotBins:
        return LotBins(self.passes)

    @property
    def clean_passes(self) -> tuple[Pass, ...]:
        """The passes whose kernels are in the clean bin now."""
        return tuple(one for one in self.passes if one in self.bins.waiting or one in self.bins.sorted)

    @property
    def kernels(self) -> int:
        """Each kernel once, however often it was sorted."""
        return max(sum(one.kernels for one in self.passes if one.counts and one.feed is Feed.NEW), self.clean)

    @property
    def clean(self) -> int:
        return self.bins.clean

    @property
    def waiting(self) -> int:
        """The clean kernels that an unfinished repeat pass has not sorted again yet."""
        return round(sum(self.bins.waiting.values()))

    @property
    def kinds(self) -> Kinds:
        """As its latest pass named them."""
        return self.find_pass(None).kinds

    @property
    def simulated(self) -> bool:
        return any(one.simulated for one in self.passes)

    @property
    def spoilt_by(self) -> tuple[Pass, ...]:
        """The passes whose alarms stand until the clean bin is sorted again, or somebody signs them off."""
        return tuple(one for one in self.clean_passes if one.spoiling_alarms and not one.signed_off)

    @property
    def summary(self) -> str:
        passes = "1 pass" if len(self.passes) == 1 else f"{len(self.passes)} passes"
        return f"{self.clean:,} clean of {self.kernels:,} kernels, {passes}"

    @property
    def alarms(self) -> list[str]:
        """Why the clean bin is spoilt, in a few sentences for each pass."""
        return [f"Sort the clean bin again. {_quote_alarms(one)}" for one in self.spoilt_by]

    @property
    def warnings(self) -> list[str]:
        """All else that a person must know before trusting the totals."""
        warnings = [warning for one in self.passes if not one.void for warning in self._warnings_of(one)]
        if self.waiting:
            warnings.append(
                f"{self.waiting:,} kernels of the clean bin have not been sorted again yet. They still count "
                "as clean. Keep them apart, and feed them as the clean bin in a further pass."
            )
        signed = [one for one in self.clean_passes if one.signed_off]
        return warnings + [
            f"The clean bin was signed off after an alarm. {_quote_alarms(one)}" for one in signed
        ]

    def _warnings_of(self, one: Pass) -> list[str]:
        warnings = []
        held = self.bins.held.get(one, 0)
        if one in self.bins.too_many:
            warnings.append(
                f"Pass {one.number} does not add up. It saw {one.seen:,} kernels, but {FEED_NAMES[one.feed]} "
                f"held {held:,}, so the totals count no more than that. "
                "If other seed was in the feeder, relabel the pass or make it void."
            )
        elif one in self.bins.with_strays and one in self.clean_passes:
            warnings.append(
                f"Pass {one.number} saw {one.seen:,} kernels, but only {held:,} were counted into its bin. "
                "The others may have fallen in during an alarm. If they were other seed, relabel the pass."
            )
        if one.running:
            warnings.append(f"Pass {one.number} is still running.")
        elif not one.finished:
            warning = f"Pass {one.number} has not ended properly, so its last kernels may be missing."
            if one.has_gates and one in self.clean_passes:
                warning += (
                    " Any fault at that moment went unreported, "
                    "so sort the clean bin again or check it by hand."
                )
            warnings.append(warning)
        if one.unrecorded:
            warnings.append(
                f"Pass {one.number} lacks {one.unrecorded:,} kernels, "
                "which passed while the records could not be written."
            )
        return warnings

    def find_pass(self, number: int | None) -> Pass:
        """Return a pass by its number, or else the latest that changed the bins."""
        if number is None:
            return next((one for one in reversed(self.passes) if one.counts), self.passes[-1])
        if not 1 <= number <= len(self.passes):
            raise InputError(f"lot {self.name!r} has no pass {number}; it has {len(self.passes)}")
        return self.passes[number - 1]


def _quote_alarms(one: Pass) -> str:
    quoted, more = one.spoiling_alarms[:ALARMS_QUOTED], len(one.spoiling_alarms) - ALARMS_QUOTED
    rest = f"; and {more:,} more" if more > 0 else ""
    return f"Alarm in pass {one.number}: {'; '.join(message.rstrip('.') for message in quoted)}{rest}."


def tidy_name(text: str, of: str = "lot") -> str:
    if not (name := tidy_text(text)):
        raise InputError(f"a {of} needs a name")
    return name


def lot_names(store: sqlite3.Connection) -> list[str]:
    """Return every lot's name, the one that was sorted last first."""
    query = "SELECT name FROM lots JOIN passes ON lots.id = lot_id GROUP BY name ORDER BY MAX(passes.id) DESC"
    return [name for (name,) in store.execute(query)]


def read_lot(store: sqlite3.Connection, name: str | None = None) -> Lot:
    """Return a lot by its name, in any letter case, or else the one that was sorted last."""
    query = "SELECT passes.* FROM passes JOIN lots ON lots.id = lot_id WHERE name = ? ORDER BY passes.id"
    if name is None or not (rows := store.execute(query, (name,)).fetchall()):
        name = _stored_name(lot_names(store), name)
        rows = store.execute(query, (name,)).fetchall()
    return Lot(name, tuple(_read_pass(store, number, row) for number, row in enumerate(rows, 1)))


def read_lot_to_change(store: sqlite3.Connection, name: str | None) -> Lot:
    """Like `read_lot`, but it never guesses between several lots."""
    if name is None and len(names := lot_names(store)) > 1:
        raise InputError(
            f"the store holds {len(names)} lots; name one with --lot. The latest is {names[0]!r}"
        )
    return read_lot(store, name)


def read_spoilt_lots(store: sqlite3.Connection) -> list[Lot]:
    names = store.execute(
        f"""SELECT DISTINCT name FROM alarms JOIN passes ON passes.id = pass_id JOIN lots ON lots.id = lot_id
            WHERE {_SPOILS_BIN_SQL} AND NOT signed_off ORDER BY lots.id DESC"""
    ).fetchall()
    return [lot for (name,) in names if (lot := read_lot(store, name)).spoilt_by]


def start_pass(store: sqlite3.Connection, lot: str, info: RunInfo, feed: Feed = Feed.NEW) -> int:
    """Add a pass to a lot, which is made if it is new, and return the pass's id."""
    name = tidy_name(lot)
    with store:
        is_new = store.execute("INSERT OR IGNORE INTO lots (name) VALUES (?)", (name,)).rowcount
        if is_new and feed != Feed.NEW:
            raise InputError(f"lot {name!r} is not in this store, so it has no {feed} bin to sort again")
        texts = {"source": hide_passwords(info.source), "rig_text": hide_passwords(info.rig_text)}
        return store.execute(
            """INSERT INTO passes (lot_id, feed, started_at, source, rig_text, model_sha256, lanes,
                                   glow_threshold, purity_target, simulated, has_gates,
                                   keep_name, reject_name, by_glow)
               SELECT id, :feed, :now, :source, :rig_text, :model_sha256, :lanes,
                      :glow_threshold, :purity_target, :simulated, :has_gates, :keep, :reject, :by_glow
               FROM lots WHERE name = :name RETURNING id""",
            vars(info) | vars(info.kinds) | texts | {"feed": feed, "now": now(), "name": name},
        ).fetchall()[0][0]


def pass_lock(store: sqlite3.Connection, pass_id: int) -> Path:
    """The file that a pass keeps locked while it runs, which tells it from one that was killed."""
    path = Path(store.execute("PRAGMA database_list").fetchone()["file"])
    return path.parent / f".{path.name}.pass-{pass_id}.lock"


def _is_running(store: sqlite3.Connection, pass_id: int) -> bool:
    if (lock := pass_lock(store, pass_id)).exists():
        with suppress(OSError), try_lock(lock) as was_free:  # a read-only folder takes no lock
            return not was_free
    return False


def _read_pass(store: sqlite3.Connection, number: int, row: sqlite3.Row) -> Pass:
    alarms = store.execute(
        f"SELECT message FROM alarms WHERE pass_id = ? AND {_SPOILS_BIN_SQL} GROUP BY 1 ORDER BY MIN(time_s)",
        (row["id"],),
    )
    columns = dict(row)
    return Pass(
        feed=Feed(columns.pop("feed")),
        kinds=Kinds(columns.pop("keep_name"), columns.pop("reject_name"), bool(columns.pop("by_glow"))),
        **columns,
        number=number,
        spoiling_alarms=tuple(message for (message,) in alarms),
        running=not row["finished"] and _is_running(store, row["id"]),
    )


def _stored_name(names: list[str], text: str | None) -> str:
    if text is None:
        if not names:
            raise InputError(
                "the store holds no lots", hint="`seedsight report STORE --list` shows what it has."
            )
        return names[0]
    name = tidy_name(text)
    alike = [name] if name in names else [one for one in names if one.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    if near := alike or difflib.get_close_matches(name, names):
        raise InputError(
            f"the store holds no lot called {name!r}; did you mean {' or '.join(map(repr, near))}?"
        )
    raise InputError(
        f"the store holds no lot called {name!r}", hint="`seedsight report STORE --list` shows what it has."
    )
