"""Finding all the seeds in a still photo, of one size or several, with a model that gives outlines.

The model marks things within about twice its usual size, and says where seed of any size lies. Windows
follow that map down the scales to find the main lot. The whole photo is then scanned at that lot's scale,
at coarser ones, and at a finer one if seed is left over.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.detection.detector import MIN_SEED_PX, NOT_A_SEED, Detector, Scan
from seedsight.detection.outlines import areas_px2

FAINTEST = 0.12
"""Finds down to this score are kept, since near misses say how sure a count is."""
CLEAR = 0.6
_WHOLE_PX, _WINDOW_PX, _WINDOWS = 400, 128, 4
"""A scale is tried on the whole photo if that fits the area of this square, and else on windows."""
OVAL_IN_ITS_BOX = 0.87
"""Users state the size of a seed's box, and here a size is the square root of its area."""
_SCALE_STEP = 2.8
_SMALLER_WINS_BY = 0.1
"""Of two finds of one seed, that of the finer scan has the truer outline."""
_SAME_LOT = 2.0
"""The seeds of a lot lie within this factor of its usual size."""
_FEWEST_IN_A_LOT, _LEAST_LOT_SHARE = 3, 0.04
"""Beside the main lot, fewer seeds than this, or a smaller share of its area, are odd things or dust."""
_HELD_IS_SMALLER_BY = 3
_FEWEST_TO_OUTVOTE = 8
"""A scale is not the main one if its things hold this many seeds, and at least one each on average."""
ODD_SIZE = "unlike the others in size"


@dataclass(frozen=True)
class Findings:
    """All that a search of a still photo saw."""

    candidates: Detections
    """The seeds, and near misses that score under the threshold."""
    threshold: float
    others: Detections = field(default_factory=Detections.empty)
    """What is not to be counted. Each thing's class is the reason."""
    unmarked_seeds: float = 0.0
    """How many seeds would fill the area that looks like seed, and lies in no outline."""

    @cached_property
    def seeds(self) -> Detections:
        return self.candidates[self.candidates.scores >= self.threshold]


def find_lots(detector: Detector, pixels: np.ndarray, seed_px: float | None, faintest: float) -> Findings:
    """Search an RGB uint8 photo. With `seed_px`, only seeds of about that size are looked for."""
    photo = Pyramid(detector, pixels, faintest)
    main_px = max(seed_px * OVAL_IN_ITS_BOX, min(seed_px, MIN_SEED_PX)) if seed_px else photo.main_size_px()
    main = photo.scan(main_px)
    things, scale_px = main.things, main_px * _SCALE_STEP
    while scale_px < 0.8 * min(pixels.shape[:2]):
        things = _merged(things, photo.scan(scale_px, quick=True).things, scale_px / np.sqrt(_SCALE_STEP))
        scale_px *= _SCALE_STEP
    lots_px = [main_px]
    if not seed_px:
        if small_px := photo.smaller_size_px(main, things, main_px):
            things = _merged(photo.scan(small_px).things, things, np.sqrt(small_px * main_px))
        lots_px += _other_lots_px(things, main_px)

    unmarked = _unmarked(main, things[things.scores >= detector.info.threshold])
    things = things.in_view(pixels)
    gaps = np.abs(np.log(_sizes_px(things)[:, None] / lots_px)).min(axis=1)
    in_a_lot = _is_seed(things) & (gaps < np.log(_SAME_LOT))
    sure = things.scores >= detector.info.threshold
    others = replace(things, class_ids=_is_seed(things).astype(int), classes=(NOT_A_SEED, ODD_SIZE))
    return Findings(
        replace(things[in_a_lot], classes=things.classes[:-1]),
        detector.info.threshold,
        others[~in_a_lot & sure],
        float(unmarked.sum() * (main.cell_px / main_px) ** 2),
    )


class Pyramid:
    """A photo and its halvings, to be scanned at any scale."""

    def __init__(self, detector: Detector, pixels: np.ndarray, faintest: float = FAINTEST) -> None:
        self.detector, self.faintest, self.halvings = detector, faintest, [pixels]
        while min(pixels.shape[:2]) >= 64:
            pixels = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            self.halvings.append(pixels)
        self._quick = detector.single_view()

    def scan(self, seed_px: float, *, quick: bool = False) -> Scan:
        level = self._level(seed_px)
        scan = (self._quick if quick else self.detector).scan(
            self.halvings[level], seed_px / 2**level, self.faintest
        )
        return scan.scaled((2**level, 2**level))

    def main_size_px(self) -> float:
        """The size at which clear seeds explain the most. No single thing counts, however large."""
        height, width = self.halvings[0].shape[:2]
        size_px = self.detector.info.preprocessing.size_px
        guide = np.ones((1, 1), np.float32)
        tried = []
        whole_px = max(size_px * np.sqrt(height * width) / _WHOLE_PX, size_px / 2)
        seed_px = whole_px * 2 ** np.floor(np.log2(max(min(height, width) / 2 / whole_px, 1)))
        while seed_px >= size_px / 2:
            if seed_px >= whole_px:
                scan = self.scan(seed_px, quick=True)
                things, share, guide = scan.things, 1.0, scan.cover**2
            else:
                things, share = self._sample(guide, seed_px)
            seeds = things[_is_seed(things) & (np.abs(np.log(_sizes_px(things) / seed_px)) < np.log(1.8))]
            tried.append((seeds, share))
            seed_px /= 2
        everything = Detections.joined([seeds for seeds, _ in tried])
        votes = [
            _evidence(seeds, share)
            for seeds, share in tried
            if len(seeds) and not _are_holders(seeds, everything)
        ]
        return max(max(votes)[1], 2 * MIN_SEED_PX) if votes else whole_px

    def smaller_size_px(self, main: Scan, things: Detections, main_px: float) -> float | None:
        """The size of a lot that is too small for the main scale, if the seed left over is one."""
        small = _is_seed(things) & (_sizes_px(things) < main_px / _SAME_LOT)
        left = _unmarked(main, things[~small & (things.scores >= self.detector.info.threshold)])
        seed_px = main_px / _SCALE_STEP
        if left.sum() < _LEAST_LOT_SHARE * main.cover.sum() or seed_px < 2 * MIN_SEED_PX:
            return None
        sizes_px = _clear_sizes_px(self._sample(left, seed_px)[0])
        sizes_px = sizes_px[sizes_px < main_px / _SAME_LOT]
        return max(float(np.median(sizes_px)), 2 * MIN_SEED_PX) if len(sizes_px) >= _FEWEST_IN_A_LOT else None

    def _sample(self, guide: np.ndarray, seed_px: float) -> tuple[Detections, float]:
        """What lies in the windows that hold the most of a map of the photo, and their share of that map."""
        level = self._level(seed_px)
        picture = self.halvings[level]
        side_px = round(_WINDOW_PX * seed_px / 2**level / self.detector.info.preprocessing.size_px)
        cell_px = np.divide(picture.shape[:2], guide.shape)
        rows, columns = np.minimum(np.ceil(side_px / cell_px), guide.shape).astype(int).tolist()
        left_over, parts = guide.copy(), []
        for _ in range(_WINDOWS):
            sums = cv2.boxFilter(left_over, -1, (columns, rows), anchor=(0, 0), normalize=False)
            column, row = cv2.minMaxLoc(sums[: len(guide) - rows + 1, : guide.shape[1] - columns + 1])[3]
            left_over[row : row + rows, column : column + columns] = -1
            top, left = (cell_px * (row, column)).astype(int)
            scan = self._quick.scan(
                picture[top : top + side_px, left : left + side_px], seed_px / 2**level, CLEAR / 2
            )
            parts.append(scan.things.moved((left, top), (2**level, 2**level)))
            if sums.max() <= 0 or (left_over < 0).mean() > 0.4:
                break
        return Detections.joined(parts), float(guide[left_over < 0].sum() + 1e-6) / float(guide.sum() + 1e-6)

    def _level(self, seed_px: float) -> int:
        halvings = np.log2(seed_px / self.detector.info.preprocessing.size_px)
        return int(np.clip(halvings + 1e-6, 0, len(self.halvings) - 1))


def _are_holders(things: Detections, others: Detections) -> bool:
    """Whether the clearest of these things are dishes, heaps or ears, which hold some of the others."""
    things = things[things.scores >= min(CLEAR, things.scores.max())]
    others = others[_sizes_px(others) < _sizes_px(things).max() / _HELD_IS_SMALLER_BY]
    needed, each = max(_FEWEST_TO_OUTVOTE, len(things)), map(things.__getitem__, range(len(things)))
    if len(others) < needed:
        return False
    return bool(sum(_is_held(others[_within(others, one)], one).sum() for one in each) >= needed)


def _is_held(inner: Detections, outer: Detections) -> np.ndarray:
    """Which of the things in one outline are seeds that it holds, and not its own parts or markings.

    They are clear and far smaller. If the outer thing passes for a seed too, they are about as clear as it.
    """
    least_score = max(CLEAR, outer.scores[0] - _SMALLER_WINS_BY) if _is_seed(outer)[0] else CLEAR
    return (_sizes_px(inner) < _sizes_px(outer) / _HELD_IS_SMALLER_BY) & (inner.scores >= least_score)


def _evidence(seeds: Detections, share: float) -> tuple[float, float]:
    """How much these seeds, from this share of the photo, speak for their usual size, and that size."""
    sizes_px = _sizes_px(seeds)
    weights = seeds.scores**6 * sizes_px
    usual_px = np.quantile(sizes_px, 0.5, weights=weights, method="inverted_cdf")
    return float(weights.sum() - 0.8 * weights.max()) / share, float(usual_px)


def _other_lots_px(things: Detections, main_px: float) -> list[float]:
    """The usual sizes of the groups of clear seeds that are smaller or larger than the main lot."""
    sizes_px = _clear_sizes_px(things)
    steps = np.trunc(np.log(sizes_px / main_px) / np.log(0.85 * _SAME_LOT)).clip(-1, 1)
    main_px2 = np.square(sizes_px[steps == 0]).sum()
    return [
        float(np.median(lot))
        for lot in (sizes_px[steps < 0], sizes_px[steps > 0])
        if len(lot) >= _FEWEST_IN_A_LOT and np.square(lot).sum() >= _LEAST_LOT_SHARE * main_px2
    ]


def _merged(fine: Detections, coarse: Detections, boundary_px: float) -> Detections:
    """Take small things from the finer scan and large ones from the coarser.

    Where one lies in another, the clearer stays. A thing that holds several clear seeds is no seed itself.
    """
    fine = fine[_sizes_px(fine) < 1.2 * boundary_px]
    coarse = coarse[_sizes_px(coarse) >= boundary_px / 1.05]
    kept_fine, kept_coarse = np.ones(len(fine), bool), np.ones(len(coarse), bool)
    for at, size_px in enumerate(_sizes_px(coarse)):
        if not len(within := _within(fine, outer := coarse[at])):
            continue
        inner = fine[within]
        held, is_same_thing = _is_held(inner, outer), _sizes_px(inner).max() > size_px / 1.4
        clearest = inner.scores.max() + _SMALLER_WINS_BY * is_same_thing
        if held.sum() >= _FEWEST_IN_A_LOT or clearest >= outer.scores[0]:
            kept_coarse[at] = False
        else:
            kept_fine[within[~held | _is_seed(outer)]] = False
    return Detections.joined([fine[kept_fine], coarse[kept_coarse]])


def _within(things: Detections, one: Detections) -> np.ndarray:
    """The indices of the things whose centres lie in this one's outline."""
    assert one.outlines is not None
    near = np.flatnonzero((np.abs(things.centres - one.centres) < one.boxes[:, 2:] / 2).all(axis=1))
    outline = one.outlines[0].astype(np.float32)
    return near[
        [cv2.pointPolygonTest(outline, centre, False) > 0 for centre in things.centres[near].tolist()]
    ]


def _unmarked(scan: Scan, things: Detections) -> np.ndarray:
    """The scan's map of seed, less what lies in these outlines or at their very edges."""
    assert things.outlines is not None
    marked = np.zeros(scan.cover.shape, np.uint8)
    for outline in np.round(16 * (things.outlines / scan.cell_px - 0.5)).astype(np.int32):
        cv2.fillPoly(marked, [outline], (1,), shift=4)
    return np.where(cv2.dilate(marked, np.ones((2, 2))) | (scan.cover < 0.3), np.float32(0), scan.cover)


def _sizes_px(things: Detections) -> np.ndarray:
    """The square root of each area, which does not change as a slender seed turns."""
    assert things.outlines is not None
    return np.sqrt(areas_px2(things.outlines).clip(1e-6))


def _clear_sizes_px(things: Detections) -> np.ndarray:
    return _sizes_px(things[_is_seed(things) & (things.scores >= CLEAR)])


def _is_seed(things: Detections) -> np.ndarray:
    return things.class_ids < len(things.classes) - 1
