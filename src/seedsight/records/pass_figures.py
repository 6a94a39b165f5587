"""The figures of one pass, summed by SQLite so that memory does not grow with the number of kernels."""

import math
import sqlite3
from collections import Counter
from dataclasses import dataclass

import numpy as np

from seedsight.records.lots import Pass

GLOW_BINS = 120
TIME_BINS = 100
LATENCY_STEP_MS = 0.1
KERNELS_SHOWN = 16
ALARMS_SHOWN = 100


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
class Histogram:
    edges: np.ndarray
    clean: np.ndarray
    rejected: np.ndarray


@dataclass(frozen=True)
class Latency:
    """Each rounded up to a step of LATENCY_STEP_MS."""

    median_ms: float
    p99_ms: float
    worst_ms: float


def read_counts(store: sqlite3.Connection, one: Pass) -> Counts:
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


def read_glow_histogram(store: sqlite3.Connection, one: Pass) -> Histogram:
    query = "SELECT MAX(glow) FROM kernels WHERE pass_id = ? AND glow < 1e300"
    brightest = store.execute(query, (one.id,)).fetchone()[0] or 0
    return _histogram(store, one, "glow", max(brightest, 1.2 * one.glow_threshold) or 1, GLOW_BINS)


def read_time_histogram(store: sqlite3.Connection, one: Pass) -> Histogram:
    # With fewer than about 20 kernels a bin, the chart would show only noise.
    bins = min(TIME_BINS, 1 + one.kernels // 20)
    return _histogram(store, one, "centre_time_s", one.duration_s or 1, bins)


def read_latency(store: sqlite3.Connection, one: Pass) -> Latency | None:
    rows = store.execute(
        """SELECT CAST(latency_ms / ? + 0.999999 AS INTEGER) AS step, COUNT(*)
           FROM kernels WHERE pass_id = ? AND latency_ms IS NOT NULL GROUP BY step ORDER BY step""",
        (LATENCY_STEP_MS, one.id),
    ).fetchall()
    if not rows:
        return None
    steps, counts = np.array(rows).T
    ranks = [math.ceil(share * counts.sum()) for share in (0.5, 0.99, 1)]
    return Latency(*map(float, steps[np.searchsorted(counts.cumsum(), ranks)] * LATENCY_STEP_MS))


def read_least_certain(store: sqlite3.Connection, one: Pass, clean: bool) -> list[sqlite3.Row]:
    """Return the brightest clean kernels, or the dimmest that were rejected for their glow."""
    which, order = ("bin = 'clean'", "DESC") if clean else ("reason IN ('doubtful', 'fluorescent')", "ASC")
    return store.execute(
        f"""SELECT * FROM (SELECT * FROM kernels WHERE pass_id = ? AND {which} AND glow IS NOT NULL
                           ORDER BY glow {order} LIMIT ?)
            LEFT JOIN kernel_pictures USING (pass_id, number) ORDER BY glow {order}""",
        (one.id, KERNELS_SHOWN),
    ).fetchall()


def read_first_alarms(store: sqlite3.Connection, one: Pass) -> list[sqlite3.Row]:
    query = "SELECT * FROM alarms WHERE pass_id = ? ORDER BY time_s LIMIT ?"
    return store.execute(query, (one.id, ALARMS_SHOWN)).fetchall()


def _histogram(store: sqlite3.Connection, one: Pass, column: str, end: float, bins: int) -> Histogram:
    counts = np.zeros((2, bins), int)
    for at, total, clean in store.execute(
        f"""SELECT MAX(0, MIN(:bins - 1, CAST({column} * :bins / :end AS INTEGER))) AS at,
                   COUNT(*), SUM(bin = 'clean')
            FROM kernels WHERE pass_id = :id AND {column} IS NOT NULL GROUP BY at""",
        {"bins": bins, "end": end, "id": one.id},
    ):
        counts[:, at] = clean, total - clean
    return Histogram(np.linspace(0, end, bins + 1), counts[0], counts[1])
