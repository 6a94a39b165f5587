"""Finding a belt's lanes from the paths that kernels took."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from seedsight.errors import InputError
from seedsight.sorting.rig import BeltView

Lanes = tuple[tuple[int, int], ...]
_MIN_GROOVES = 4
_MIN_PITCH_LENGTHS = 0.6
_EVEN_FIT = 0.7
"""How well the paths must gather at an even pitch to be grooves, from 0 to 1."""


def find_lanes(ys: np.ndarray, view: BeltView, wanted: int | None, *, has_gates: bool) -> Lanes:
    """Return the lanes of kernels that ran at `ys`, within the view's free bands.

    Another number than `wanted` is refused, since each lane's number chooses its gate. Without gates,
    grooves that the edge of the picture cuts may be counted or not.
    """
    ys, (grooves, fed) = np.sort(ys), _grooves(ys, view)
    by_gaps = 1 + int(np.sum(np.diff(_without_strays(ys, wanted or 3, view)) > view.kernel_px))
    if grooves:
        widths = np.diff(grooves)[:, 0]
        cut = 0 if has_gates else int(np.sum(widths[[0, -1]] < 0.9 * np.median(widths)))
        if wanted is None or len(grooves) - cut <= wanted <= len(grooves):
            return grooves
    # Fewer lanes than there are fed grooves would put two grooves under one gate.
    if (wanted or by_gaps) >= fed and (lanes := _between_gaps(ys, wanted or by_gaps, view)):
        return lanes
    raise InputError(
        f"the kernels run in {len(grooves) or by_gaps} lanes, not {wanted}; check the number of lanes, and "
        "feed every lane. Or say where the lanes are, in belt.lanes_px"
        if wanted
        else "the kernels keep to no lanes that can be found; say where the lanes are, in belt.lanes_px"
    )


def _without_strays(ys: np.ndarray, lanes: int, view: BeltView) -> np.ndarray:
    """A kernel that has left its lane would otherwise count as a lane, or close a gap."""
    reach = 0.5 * view.kernel_px
    return ys[np.searchsorted(ys, ys + reach) - np.searchsorted(ys, ys - reach) > len(ys) // (25 * lanes)]


def _between_gaps(ys: np.ndarray, lanes: int, view: BeltView) -> Lanes:
    """Cut at the widest gaps between the paths. Empty if those are not this many clear lanes."""
    # With few kernels, wide gaps inside a lane are chance.
    widest_px = (1.5 if len(ys) >= 25 * lanes else 3) * view.kernel_px
    ys = _without_strays(ys, lanes, view)
    gaps = np.diff(ys)
    cuts = np.sort(np.argsort(gaps)[::-1][: lanes - 1])
    groups = np.split(ys, cuts + 1)
    merged = max(np.diff(group).max(initial=0) for group in groups) > widest_px
    if not len(ys) or len(groups) < lanes or (gaps[cuts] < 0.7 * view.kernel_px).any() or merged:
        return ()
    middles = [(a[-1] + b[0]) / 2 for a, b in pairwise(groups)]
    return _within_bands([group[len(group) // 2] for group in groups], middles, view)


def _grooves(ys: np.ndarray, view: BeltView) -> tuple[Lanes, int]:
    """Lanes at an even pitch, however close, with any unfed ones between; and how many are fed."""
    span_px = np.ptp(ys)
    counts = np.arange(_MIN_GROOVES - 1.5, span_px / (_MIN_PITCH_LENGTHS * view.kernel_px), 0.05)
    if not len(counts):
        return (), 0
    waves = np.exp(2j * np.pi * np.outer(counts / span_px, ys[:: 1 + len(ys) // 2000])).mean(1)
    # Half the true pitch fits too, and never better but by chance.
    best = int(np.argmax(np.abs(waves) * counts**-0.2))
    if abs(waves[best]) < max(_EVEN_FIT, 3 / np.sqrt(len(ys))):
        return (), 0
    numbers = np.round(ys * counts[best] / span_px - np.angle(waves[best]) / (2 * np.pi))
    fed, kernels = np.unique(numbers, return_counts=True)
    fed = fed[kernels > np.median(kernels) / 10]
    every = np.arange(fed[0], fed[-1] + 1)
    if len(fed) < max(_MIN_GROOVES, 0.7 * len(every)):
        return (), 0
    centres = np.interp(every, fed, [np.median(ys[numbers == number]) for number in fed])
    return _within_bands(centres.tolist(), (centres[1:] + centres[:-1]) / 2, view), len(fed)


def _within_bands(centres: list[float], middles: Iterable[float], view: BeltView) -> Lanes:
    """The outer lanes take the rest of their bands, so that nothing on the belt goes unseen."""
    bands = [next((b for b in view.lanes_px if b[0] <= y <= b[1]), None) for y in centres]
    lanes = zip(bands, pairwise([-np.inf, *middles, np.inf]), strict=True)
    found = tuple((int(max(band[0], low)), int(min(band[1], high))) for band, (low, high) in lanes if band)
    return found if len(found) == len(centres) else ()
