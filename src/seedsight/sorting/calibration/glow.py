"""From reference kernels to a glow threshold, and what that threshold is worth.

The logarithm of glow is taken to be bell-shaped for plain kernels and for each marker. Few references
leave those bells uncertain, and the threshold is lowered to allow for that.
"""

import math
from bisect import bisect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seedsight.media.brightness import distinct_groups
from seedsight.sorting.rig import GlowCalibration, Population

CONFIDENCE = 0.95
MIN_SPREAD = 0.04
MIN_MARKER_COUNT = 8
MIX_ALLOWANCE = 2
"""A lot may hold this many times the references' share of any one marker."""
TAIL_ALLOWANCE = 1.15
"""Widens each marker's bell, because a few hundred references say nothing of its one-in-a-thousand tail."""
LEAK_COST = 0.1
"""The share of good seed worth giving up to go from the purity target to no leak at all."""
USEFUL_SHARE = 0.01
SPARE_SHARE = 0.01
"""The share of good seed that is given up to keep the threshold near the plain kernels, and so far from
markers that are dimmer than the references."""
_CONFIDENCE_Z = 1.645
_PLAIN_REACH = 3.5


@dataclass(frozen=True)
class TradeOff:
    """Purity of the clean bin and good seed kept, at each of many thresholds."""

    thresholds: np.ndarray
    purities: np.ndarray
    kept_shares: np.ndarray


def fit_population(glows: np.ndarray) -> Population:
    """With the spread of its bright side, where a threshold lies, and in which a stray counts for little.

    A small sample is widened, since it misses the tails.
    """
    logs = np.log(glows)
    low, middle, high = np.percentile(logs, [15.87, 50, 84.13])
    above = (logs[logs >= middle] - middle).clip(max=_PLAIN_REACH * (high - low) / 2)
    return Population(
        glow=_rounded(math.exp(middle)),
        spread=_rounded(max(math.sqrt(np.mean(above**2)) * (1 + 8 / len(glows)), MIN_SPREAD)),
        count=len(glows),
    )


def fit_brightness(levels: np.ndarray) -> Population:
    """With a spread that covers the dim tail, which in uneven light is far longer than a bell's."""
    population, logs = fit_population(levels), np.log(levels)
    tails = (np.median(logs) - np.percentile(logs, [15.87, 6.68, 2.28])) / (1, 1.5, 2)
    return population.model_copy(update={"spread": _rounded(max(population.spread, *tails))})


def fit_markers(glows: np.ndarray, min_spread: float) -> tuple[Population, ...]:
    """One bell for each marker, dimmest first. Each is at least as wide as its dim side, where leaks are."""
    logs = np.log(glows)
    groups = distinct_groups(logs)
    large = np.flatnonzero(np.bincount(groups) >= MIN_MARKER_COUNT)
    groups = np.searchsorted(large[:-1], groups)  # a few strays are no marker, and widen the next one's bell
    markers = []
    for own in (logs[groups == group] for group in range(groups.max() + 1)):
        below = (own - own.mean())[own <= own.mean()]
        # Less one standard error, or chance alone would widen it.
        dim_spread = math.sqrt(np.mean(below**2)) / (1 + 1 / math.sqrt(2 * len(below)))
        spread = max(float(own.std(ddof=1)), dim_spread, min_spread)
        markers.append(
            Population(glow=_rounded(math.exp(own.mean())), spread=_rounded(spread), count=len(own))
        )
    return tuple(markers)


@dataclass(frozen=True)
class ReferenceGlows:
    """The glow of both references, and the bells fitted to its logarithm."""

    plain_glows: np.ndarray
    marked_glows: np.ndarray
    plain: Population
    markers: tuple[Population, ...]

    @classmethod
    def fit(cls, plain_glows: np.ndarray, marked_glows: np.ndarray, *, by_hue: bool = False) -> Self:
        """A marker's brightness varies at least as much as the kernel's own, but its hue is steadier."""
        plain = fit_population(plain_glows)
        return cls(plain_glows, marked_glows, plain, fit_markers(marked_glows, plain.spread / (1 + by_hue)))

    @property
    def separation(self) -> float:
        """From the plain kernels to the nearest marker, in the sum of their spreads."""
        return min(math.log(m.glow / self.plain.glow) / (m.spread + self.plain.spread) for m in self.markers)


def trade_off(references: ReferenceGlows, glowing_share: float) -> TradeOff:
    from scipy.special import ndtr, ndtri

    plain, plain_glows, marked_glows = references.plain, references.plain_glows, references.marked_glows
    spare_z = -ndtri(SPARE_SHARE)
    seen_z = math.log(np.quantile(plain_glows, 1 - SPARE_SHARE) / plain.glow) / plain.spread
    reach = min(max(spare_z, seen_z) + _doubt(spare_z, plain.count), _PLAIN_REACH)
    thresholds = plain.glow * np.exp(plain.spread * np.arange(-3, reach + 0.01, 0.02))
    kept = ndtr(np.log(thresholds / plain.glow) / plain.spread)
    if len(plain_glows) >= 100:
        kept = np.minimum(kept, (plain_glows[:, None] <= thresholds).mean(0))
    leaks = np.zeros_like(thresholds)
    for marker in references.markers:
        z = np.log(thresholds / marker.glow) / (TAIL_ALLOWANCE * marker.spread)
        leaks += min(1, MIX_ALLOWANCE * marker.count / len(marked_glows)) * ndtr(z + _doubt(z, marker.count))
    leaks = np.maximum(leaks.clip(1e-12, 1), (marked_glows[:, None] <= thresholds).mean(0))
    good = (1 - glowing_share) * kept
    return TradeOff(thresholds, good / (good + glowing_share * leaks), kept)


def choose_threshold(references: ReferenceGlows, options: TradeOff, target: float) -> GlowCalibration:
    """The best bargain among the thresholds that hold the target. If none does, all is rejected."""
    holding = (options.purities >= target) & (options.kept_shares >= USEFUL_SHARE)
    worth = options.kept_shares * (
        1 - LEAK_COST / (1 - target) * (1 / np.maximum(options.purities, 1e-9) - 1)
    )
    best, dimmest = np.argmax(np.where(holding, worth, -np.inf)), references.markers[0]
    return GlowCalibration(
        threshold=_rounded(options.thresholds[best]) if holding.any() else 0,
        purity_target=target,
        kept_share=_rounded(options.kept_shares[best]) if holding.any() else 0,
        plain=references.plain,
        fluorescent=references.markers,
        dim_share=_rounded(np.mean(references.marked_glows < dimmest.glow_at(-2))),
    )


def supported_purity(options: TradeOff, threshold: float) -> float:
    """At the chosen threshold, or if there is none, the best that still keeps some good seed."""
    if threshold:
        return float(options.purities[np.argmin(np.abs(options.thresholds - threshold))])
    return float(options.purities[options.kept_shares >= 0.1].max(initial=0))


class GlowOdds:
    """The chance that a kernel of some glow is fluorescent, in a 1:1 lot."""

    def __init__(self, glow: GlowCalibration) -> None:
        total = sum(marker.count for marker in glow.fluorescent)
        bells = [(glow.plain, 1.0)] + [(marker, marker.count / total) for marker in glow.fluorescent]
        # Far from both populations the wider bell would win, whichever side it is on.
        ends = math.log(glow.plain.glow) - 2 * glow.plain.spread, math.log(max(b.glow for b, _ in bells))
        logs = np.linspace(*ends, 400)
        densities = np.array(
            [w / b.spread * np.exp(-0.5 * ((logs - math.log(b.glow)) / b.spread) ** 2) for b, w in bells]
        )
        self._chances = np.maximum.accumulate(densities[1:].sum(0) / (densities.sum(0) + 1e-300)).tolist()
        self._edges = np.exp((logs[1:] + logs[:-1]) / 2).tolist()

    def __call__(self, glow: float) -> float:
        return self._chances[bisect(self._edges, glow)]


def _doubt(z: Any, count: float) -> Any:
    """By how many spreads a bell's fitted quantile may be wrong."""
    return _CONFIDENCE_Z * np.sqrt(1 / count + z**2 / max(2 * count - 2, 1))


def _rounded(value: float | np.floating) -> float:
    return float(f"{value:.4g}")
