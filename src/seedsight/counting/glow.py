"""Telling glowing seeds from plain ones in a still photo, without teaching.

The seeds' colours are sorted into populations. Those much brighter than the dimmest one glow, if the photo
is known to show fluorescence or their light could be a marker's.
"""

from dataclasses import dataclass

import numpy as np

from seedsight.counting.measures import CHANNELS, sample_rings
from seedsight.counting.mixture import fit_mixture
from seedsight.detection.detections import Detections
from seedsight.media.depth import white_level

MIN_RATIO = 1.4
"""A glowing population is at least this many times as bright as the plain one."""
_CLEAR_RATIO = 2.5
"""The step that is needed where neither colour nor numbers speak for two kinds."""
_STRAY_LIGHT = 0.03
"""The share of the brightest seeds' level that halos and noise may add to any seed."""
_FEW = 0.1
"""A smaller share of the seeds may be crumbs, buried seeds or other objects."""
_MARKER_COLOURS = np.array([(1, 0.5, 0.5), (1, 1, 0.6), (0.5, 1, 1)])
"""For a red, a green and a blue marker: the most that each channel shows, as a share of the marker's own."""
_GREY_NOTE = "the photo has no colour, so the much brighter seeds were taken to glow"


@dataclass(frozen=True)
class GlowSplit:
    levels: np.ndarray
    """Each seed's brightness in `channel`, in the photo's own units."""
    channel: str
    glowing: np.ndarray | None
    """Which seeds glow, or None if they were not split."""
    note: str = ""


def judge_glow(
    pixels: np.ndarray, seeds: Detections, *, is_fluorescence: bool = False, above: float | None = None
) -> GlowSplit:
    """Measure each seed in an RGB photo at its full depth, and split the seeds if some of them glow.

    With `above`, the seeds brighter than that level glow, and nothing is worked out.
    """
    if not len(seeds):
        return GlowSplit(np.empty(0), CHANNELS[0], None)
    colours = seed_colours(pixels, seeds)
    channel = int(np.argmax(np.quantile(colours, 0.95, axis=0) + colours.std(0)))
    levels, name = colours[:, channel], CHANNELS[channel]
    if above is not None:
        return GlowSplit(levels, name, levels > above)
    is_grey = np.ptp(colours, axis=1).max() <= white_level(pixels) / 255
    if not (is_fluorescence or is_grey or _has_marker_colour(colours, channel).any()):
        return GlowSplit(levels, name, None)
    ground = np.quantile(sample_rings(pixels, seeds, (1.3, 1.7)), 0.1, axis=(1, 2))
    stray = max(_STRAY_LIGHT * np.quantile(levels, 0.95), white_level(pixels) / 255)
    mixture = fit_mixture(np.log(colours + stray), seeds.centres)
    glowing = _above_plain(mixture.groups, np.exp(mixture.evened[:, channel]) - stray / 2)
    if glowing.any() and not _could_be_shade(glowing, seeds.centres, levels, ground[:, channel]):
        if is_fluorescence:
            return GlowSplit(levels, name, glowing)
        bright, plain = np.median(colours[glowing], axis=0), np.median(colours[~glowing], axis=0)
        # Under fluorescence the background is darker than even the plain seeds.
        if np.median(ground[~glowing].max(axis=1)) < plain.max():
            if _is_marker_light(bright, plain, channel, _are_few(glowing)):
                return GlowSplit(levels, name, glowing)
            if (
                is_grey
                and bright[0] >= _CLEAR_RATIO * plain[0]
                and not any(map(_are_few, (glowing, ~glowing)))
            ):
                return GlowSplit(levels, name, glowing, _GREY_NOTE)
    note = f"one population only (median {name} level {np.median(levels):.0f}): all seeds glow, or none"
    return GlowSplit(levels, name, None, note if is_fluorescence else "")


def seed_colours(pixels: np.ndarray, seeds: Detections) -> np.ndarray:
    """Return the median RGB of each seed's middle, which a glint or a neighbour's halo does not move."""
    return np.median(sample_rings(pixels, seeds, (0.15, 0.35, 0.55)), axis=(1, 2))


def _above_plain(groups: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Cut at the first wide step between populations, so that weak and strong markers both glow."""
    means = (np.bincount(groups, levels) / np.bincount(groups).clip(1))[groups]
    # A few seeds stand as a population only if nothing else does, and only beyond a clear step.
    for least_share, least_ratio in ((_FEW, MIN_RATIO), (0, _CLEAR_RATIO)):
        steps = np.unique(means[np.bincount(groups)[groups] >= least_share * len(groups)])
        ratios = steps[1:] / steps[:-1]
        if ratios.max(initial=0) >= least_ratio:
            first = np.argmax(ratios >= max(least_ratio, ratios.max() ** 0.75))
            return means > steps[first] * np.sqrt(ratios[first])
    return np.zeros(len(groups), bool)


def _could_be_shade(glowing: np.ndarray, centres: np.ndarray, levels: np.ndarray, ground: np.ndarray) -> bool:
    """Whether the dim seeds lie together, as in a shadow, with nothing to show that all are lit alike."""
    ratio = (np.median(levels[glowing]) + 1) / (np.median(levels[~glowing]) + 1)
    lit, shaded = np.median(ground[glowing]), np.median(ground[~glowing])
    ground_is_even = shaded >= 3 and lit / shaded < np.sqrt(ratio)
    mixed = np.sum(~glowing) >= 3 and _intermixed(glowing, centres)
    return not (ground_is_even or mixed or ratio >= 6)  # no usable light varies sixfold


def _intermixed(glowing: np.ndarray, centres: np.ndarray) -> bool:
    """Whether seeds of the smaller group have the other group for neighbours about as often as by chance."""
    fewer = glowing if glowing.mean() < 0.5 else ~glowing
    asked = np.flatnonzero(fewer)[:: 1 + fewer.sum() // 100]
    distances = np.hypot(centres[asked, :1] - centres[:, 0], centres[asked, 1:] - centres[:, 1])
    reach = int(np.clip(fewer.sum() - 1, 1, 4))
    neighbours = np.argpartition(distances, (0, reach), axis=1)[:, 1 : reach + 1]
    return bool(np.mean(~fewer[neighbours]) >= 0.5 * np.mean(~fewer))


def _is_marker_light(bright: np.ndarray, plain: np.ndarray, channel: int, are_few: bool) -> bool:
    """Whether the bright colour is the plain one with a marker's light added, and not just paler."""
    # The filter for a red marker makes everything red. Without such a tint, a few bright things prove little.
    lights = np.array([bright, bright - plain, *[plain] * (channel == 0 or are_few)])
    only_added = plain[0] <= bright[0]  # blue may fall, since the marker takes up the lamp's light
    return bool(only_added and _has_marker_colour(lights, channel).all())


def _are_few(chosen: np.ndarray) -> bool:
    return bool(chosen.sum() < max(3, _FEW * len(chosen)))


def _has_marker_colour(colours: np.ndarray, channel: int) -> np.ndarray:
    return (colours <= _MARKER_COLOURS[channel] * colours[:, [channel]]).all(axis=1)
