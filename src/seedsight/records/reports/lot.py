"""A lot's report: one HTML file that needs nothing else."""

import math
import shlex
import sqlite3
from dataclasses import dataclass

import numpy as np

from seedsight.media.charts import chart_uri, new_chart, picture_uri
from seedsight.records.hand_checks import CONFIDENCE, sample_needed
from seedsight.records.lot_summary import Counts, summarise_lot
from seedsight.records.lots import FEED_NAMES, Pass
from seedsight.records.reports.pages import BAD_COLOUR, GOOD_COLOUR, render_page
from seedsight.records.store import snapshot
from seedsight.sorting.results import CLEAN_REASONS, meanings

GLOW_BINS = 120
MAX_SCORE_SHOWN = 100
TIME_BINS = 100
LATENCY_STEP_MS = 0.1
KERNELS_SHOWN = 16
ALARMS_SHOWN = 100

Shown = list[tuple[sqlite3.Row, str | None]]
"""Kernels, each with its picture as the `src` of an image."""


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


@dataclass(frozen=True)
class PassSection:
    one: Pass
    counts: Counts
    glow_chart: str
    rate_chart: str
    latency: Latency | None
    brightest_clean: Shown
    dimmest_rejected: Shown
    alarms: list[sqlite3.Row]


def render_lot_report(store: sqlite3.Connection, lot: str | None = None) -> str:
    """Return the report of a lot, by default the one that was sorted last."""
    with snapshot(store):
        summary = summarise_lot(store, lot)
        passes = zip(summary.lot.passes, summary.counts, strict=True)
        sections = [_section(store, one, counts) for one, counts in passes]
    return render_page(
        "lot.html",
        summary=summary,
        lot=summary.lot,
        sections=sections,
        quoted_name=shlex.quote(summary.lot.name),
        feeds=FEED_NAMES,
        meanings=meanings,
        clean_reasons=CLEAN_REASONS,
        confidence=CONFIDENCE,
        sample_needed=sample_needed(summary.target),
    )


def read_glow_histogram(store: sqlite3.Connection, one: Pass) -> Histogram:
    query = "SELECT MAX(glow) FROM kernels WHERE pass_id = ? AND glow < 1e300"
    brightest = store.execute(query, (one.id,)).fetchone()[0] or 0
    if not one.kinds.by_glow:  # an odd object can score any number
        brightest = min(brightest, MAX_SCORE_SHOWN)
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
    """Return the kernels nearest to the threshold: clean ones, or those rejected for their glow or score."""
    which, order = (
        ("bin = 'clean'", "DESC") if clean else ("reason IN ('doubtful', 'fluorescent', 'unwanted')", "ASC")
    )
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


def _section(store: sqlite3.Connection, one: Pass, counts: Counts) -> PassSection:
    return PassSection(
        one,
        counts,
        _glow_chart(read_glow_histogram(store, one), one) if one.kernels else "",
        _rate_chart(read_time_histogram(store, one)) if one.kernels else "",
        read_latency(store, one),
        _with_pictures(read_least_certain(store, one, clean=True)),
        _with_pictures(read_least_certain(store, one, clean=False)),
        read_first_alarms(store, one),
    )


def _glow_chart(glow: Histogram, one: Pass) -> str:
    threshold = one.glow_threshold
    axes = new_chart("Glow, in camera units" if one.kinds.by_glow else "Score", "Kernels")
    axes.stairs(glow.clean, glow.edges, fill=True, color=GOOD_COLOUR, alpha=0.8, label="Clean")
    axes.stairs(glow.rejected, glow.edges, color=BAD_COLOUR, hatch="////", label="Rejected")
    axes.axvline(threshold, color="black", linestyle="--", label=f"Threshold {threshold:,.1f}")
    # A logarithmic count shows the few kernels near the threshold, which are the ones that matter.
    axes.set(xlim=(0, None), ylim=(0.5, 2 * max(glow.clean.max(), glow.rejected.max(), 5)), yscale="log")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.legend(frameon=False, ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
    return chart_uri(axes)


def _rate_chart(times: Histogram) -> str:
    unit, unit_s = ("Minutes", 60) if times.edges[-1] > 300 else ("Seconds", 1)
    axes = new_chart(f"{unit} from the start", "Kernels a minute", (8.0, 2.2))
    per_minute, edges = 60 / np.diff(times.edges), times.edges / unit_s
    axes.stairs(times.clean * per_minute, edges, fill=True, color=GOOD_COLOUR, alpha=0.8, label="Clean")
    axes.stairs((times.clean + times.rejected) * per_minute, edges, color="black", label="All", baseline=None)
    axes.set(xlim=(0, edges[-1]), ylim=(0, None))
    axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return chart_uri(axes)


def _with_pictures(kernels: list[sqlite3.Row]) -> Shown:
    def uri(kernel: sqlite3.Row) -> str:
        pixels = np.frombuffer(kernel["pixels"], np.uint8).reshape(-1, kernel["width"], kernel["channels"])
        return picture_uri(pixels if kernel["channels"] > 1 else pixels[..., 0], "png")

    return [(kernel, kernel["pixels"] and uri(kernel)) for kernel in kernels]
