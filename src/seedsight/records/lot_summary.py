"""A lot's totals and purity, as the report and `seedsight report --json` give them."""

import sqlite3
from collections import Counter
from dataclasses import dataclass

from seedsight.records.corrections import PassChange, read_changes
from seedsight.records.hand_checks import CONFIDENCE, HandCheck, Purity, read_hand_checks
from seedsight.records.lots import Lot, Pass, read_lot
from seedsight.records.store import local_time, snapshot

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Counts:
    by_reason: dict[str, int]
    """Most common first."""
    by_lane: dict[int, tuple[int, int]]
    """Clean and rejected."""
    expected_fluorescent: float
    """In the clean bin, by the calibration's estimate."""
    alarms: dict[str, int]
    """And warnings, by kind."""


@dataclass(frozen=True)
class LotSummary:
    lot: Lot
    counts: list[Counts]
    """One for each pass."""
    checks: list[HandCheck]
    changes: list[PassChange]

    @property
    def target(self) -> float:
        return max(one.purity_target for one in self.lot.clean_passes or self.lot.passes)

    @property
    def expected_fluorescent(self) -> float:
        kept = self.lot.bins.waiting | self.lot.bins.sorted
        return sum(
            self.counts[one.number - 1].expected_fluorescent * count / one.clean
            for one, count in kept.items()
            if count
        )

    @property
    def estimated_purity(self) -> float | None:
        """From the kernels' glow alone. None if the bin is empty, or holds kernels whose glow is not known.

        That is so after an alarm that spoils the bin, even one that was signed off, and after a pass that
        does not add up.
        """
        lot = self.lot
        if not lot.clean or any(one.spoiling_alarms or one in lot.bins.too_many for one in lot.clean_passes):
            return None
        return 1 - self.expected_fluorescent / lot.clean

    @property
    def checked_purity(self) -> Purity | None:
        """From the samples drawn since the clean bin last changed."""
        since = {one.number for one in self.lot.passes[self.lot.find_pass(None).number - 1 :] if not one.void}
        checks = [check for check in self.checks if check.bin == "clean" and check.pass_number in since]
        checked = sum(check.checked for check in checks)
        return Purity(checked, sum(check.fluorescent for check in checks), self.target) if checks else None

    def as_text(self) -> str:
        lot = self.lot
        lines = [f"Lot {lot.name}{' (simulated)' * lot.simulated}: {lot.summary}", *lot.alarms, *lot.warnings]
        for one in lot.passes:
            lines.append(f"Pass {one.number}, {local_time(one.started_at)}: {one.summary}")
            lines += [
                f"  {check.describe(one.kinds)}" for check in self.checks if check.pass_number == one.number
            ]
            lines += [
                f"  {local_time(change.changed_at)}: {change.description}"
                for change in self.changes
                if change.pass_number == one.number
            ]
        return "\n".join(lines)

    def as_json(self) -> dict[str, object]:
        lot, purity = self.lot, self.checked_purity
        pass_fields = ("number", "feed", "started_at", "kernels", "clean", "unrecorded", "duration_s")
        return {
            "format_version": FORMAT_VERSION,
            "lot": lot.name,
            "simulated": lot.simulated,
            "kinds": vars(lot.kinds),
            "kernels": lot.kernels,
            "clean": lot.clean,
            "reject": lot.kernels - lot.clean,
            "waiting": lot.waiting,
            "spoilt": bool(lot.spoilt_by),
            "warnings": lot.alarms + lot.warnings,
            "purity_target": self.target,
            "estimated_purity": self.estimated_purity,
            "hand_check": purity
            and {
                "checked": purity.checked,
                "fluorescent": purity.fluorescent,
                "purity_lower_bound": purity.lower_bound,
                "confidence": CONFIDENCE,
                "verdict": purity.verdict,
            },
            "samples": [vars(check) for check in self.checks],
            "changes": [vars(change) for change in self.changes],
            "passes": [
                {name: getattr(one, name) for name in pass_fields}
                | {name: bool(getattr(one, name)) for name in ("finished", "running", "void", "signed_off")}
                | {"bin_held": lot.bins.held.get(one), "reasons": counts.by_reason, "alarms": counts.alarms}
                for one, counts in zip(lot.passes, self.counts, strict=True)
            ],
        }


def summarise_lot(store: sqlite3.Connection, name: str | None = None) -> LotSummary:
    with snapshot(store):
        lot = read_lot(store, name)
        counts = [_read_counts(store, one) for one in lot.passes]
        return LotSummary(lot, counts, read_hand_checks(store, lot), read_changes(store, lot))


def _read_counts(store: sqlite3.Connection, one: Pass) -> Counts:
    """SQLite does the sums, so that memory does not grow with the number of kernels."""
    rows = store.execute(
        """SELECT lane, reason, bin = 'clean', COUNT(*), TOTAL(fluorescent_chance)
           FROM kernels WHERE pass_id = ? GROUP BY lane, reason""",
        (one.id,),
    )
    reasons, clean, rejected, expected = Counter[str](), Counter[int](), Counter[int](), 0.0
    for lane, reason, is_clean, count, chance in rows:
        reasons[reason] += count
        (clean if is_clean else rejected)[lane] += count
        expected += chance if is_clean else 0
    lanes = sorted({*range(1, one.lanes + 1), *clean, *rejected})
    by_lane = {lane: (clean[lane], rejected[lane]) for lane in lanes}
    alarms = "SELECT kind, COUNT(*) FROM alarms WHERE pass_id = ? GROUP BY kind ORDER BY 2 DESC"
    return Counts(dict(reasons.most_common()), by_lane, expected, dict(store.execute(alarms, (one.id,))))
