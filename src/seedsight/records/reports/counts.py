"""The counts of many photos as one self-contained HTML page, with histograms of size and glow."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seedsight.counting.measures import NO_OUTLINES
from seedsight.counting.ratios import describe_ratio, share_interval
from seedsight.counting.table import CountTable, CountTotal
from seedsight.media.batch import printable
from seedsight.records.reports.pages import BAD_COLOUR, GOOD_COLOUR, NEUTRAL_COLOUR, render_page

BINS = 30


@dataclass(frozen=True)
class SeedHistogram:
    """The template draws it as SVG, since loading Matplotlib takes longer than counting a photo."""

    title: str
    edges: list[float]
    counts: dict[str, list[int]]
    """The seeds in each bin, by class."""

    @property
    def highest(self) -> int:
        return int(np.sum(list(self.counts.values()), axis=0).max())


def render_count_report(table: CountTable) -> str:
    groups = table.by_genotype
    page = render_page(
        "counts.html",
        table=table,
        total=table.total,
        groups=groups,
        weighed=table.total.thousand_seed_g is not None,
        classes=[name for name in table.totals if len(table.totals) > 1],
        histograms=_histograms(groups or {"": table.total}, table.total),
        colours=(BAD_COLOUR, GOOD_COLOUR, NEUTRAL_COLOUR),
        share_interval=share_interval,
        describe_ratio=describe_ratio,
        no_outlines=NO_OUTLINES,
        mean_sizes=_mean_sizes,
    )
    return printable(page)


def _mean_sizes(total: CountTotal) -> list[tuple[float, float | None]]:
    """The mean length, breadth and area, each with half of its 95% interval if there are enough seeds."""
    count = len(total.sizes)
    return [
        (float(one.mean()), float(1.96 * one.std(ddof=1) / np.sqrt(count)) if count >= 20 else None)
        for one in total.sizes.T
    ]


def _histograms(groups: Mapping[str, CountTotal], whole: CountTotal) -> dict[str, list[SeedHistogram]]:
    """Each group's histograms. All groups have the same bins, so that they can be compared."""
    charts: dict[str, list[SeedHistogram]] = defaultdict(list)
    unit = whole.unit
    for column, title in enumerate((f"Length, {unit}", f"Breadth, {unit}", f"Area, {unit}²")):
        edges = np.histogram_bin_edges(whole.sizes[:, column], BINS)
        for name, group in groups.items():
            if len(group.sizes) and group.unit == unit:
                counts = np.histogram(group.sizes[:, column], edges)[0].tolist()
                charts[name].append(SeedHistogram(title, edges.tolist(), {"seeds": counts}))
    top = max((one.max(initial=1) for row in whole.rows for one in row.glow_levels.values()), default=1)
    edges = np.linspace(0, top, BINS + 1)
    for name, group in groups.items():
        bins: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(BINS, int))
        for row in group.rows:
            for kind, levels in row.glow_levels.items():
                bins[kind if len(row.glow_levels) > 1 else "not split"] += np.histogram(levels, edges)[0]
        if any(map(np.any, bins.values())):
            by_class = {kind: bins[kind].tolist() for kind in sorted(bins, key="not split".__eq__)}
            charts[name].append(SeedHistogram("Glow, in pixel levels", edges.tolist(), by_class))
    return charts
