"""From the seeds that a detector finds in a straightened tray to each cell's count."""

from dataclasses import dataclass, replace

import numpy as np

from seedsight.detection.detections import Detections
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import ModelInfo
from seedsight.trays.older_models import compared_scores, compares_seeds
from seedsight.trays.views import cut_cells

PAIR = "pair"
"""A model's class for two small seeds that touch, and so share one peak."""
_FAINTEST = 0.03
_SECOND_LOOK = (0.28, 0.7)
_SECOND_LOOK_CELLS = 32


@dataclass(frozen=True)
class SeedCandidates:
    """Everything that might be a seed in one tray. Cells are numbered row after row."""

    boxes: np.ndarray
    """(n, 4), in cells from the tray's first corner."""
    scores: np.ndarray
    cells: np.ndarray
    cell_count: int

    @property
    def ranks(self) -> np.ndarray:
        """0 for the strongest candidate of each cell, 1 for the next, and so on."""
        order = np.lexsort((-self.scores, self.cells))
        ranks = np.empty(len(order), int)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.cells[order], self.cells[order])
        return ranks

    def score_at(self, rank: int) -> np.ndarray:
        """Each cell's score of that rank, or 0 where it has fewer candidates."""
        chosen = self.ranks == rank
        return np.bincount(self.cells[chosen], self.scores[chosen], self.cell_count)


@dataclass(frozen=True)
class Verdicts:
    seeds: np.ndarray
    unsure: np.ndarray
    confidence: np.ndarray
    """These three have one value for each cell."""
    boxes: np.ndarray


def find_candidates(detector: Detector, levelled: np.ndarray, cell_px: int) -> SeedCandidates:
    found = _look(detector, levelled, cell_px)
    if not compares_seeds(detector.info):
        return found
    scores = compared_scores(levelled, found.boxes * cell_px, found.scores, found.cells, found.cell_count)
    return replace(found, scores=scores)


def _look(detector: Detector, levelled: np.ndarray, cell_px: int) -> SeedCandidates:
    """Look at the whole tray once. A `mirrored` model then sees mirror images of the unclear cells."""
    size_px = detector.info.preprocessing.size_px
    shape = np.floor_divide(levelled.shape[1::-1], cell_px)
    found = split_pairs(detector.single_view().detect(levelled, seed_px=size_px, threshold=_FAINTEST))
    boxes, scores = found.boxes / cell_px, found.scores
    cells = np.floor(boxes[:, :2]).clip(0, shape - 1).astype(int) @ (1, shape[0])
    unclear = np.unique(cells[(scores > _SECOND_LOOK[0]) & (scores < _SECOND_LOOK[1])])
    if not (detector.info.mirrored and len(unclear)):
        return SeedCandidates(boxes, scores, cells, shape.prod())

    clear = ~np.isin(cells, unclear)
    parts = [(boxes[clear], scores[clear], cells[clear])]
    pictures = cut_cells(levelled, cell_px)
    for batch in np.array_split(unclear, -(-len(unclear) // _SECOND_LOOK_CELLS)):
        found = detector.detect(np.vstack(pictures[batch]), seed_px=size_px, threshold=_FAINTEST)
        boxes = found.boxes / cell_px
        places = np.floor(boxes[:, 1]).clip(0, len(batch) - 1).astype(int)
        rows, columns = np.divmod(batch[places], shape[0])
        boxes[:, :2] += np.column_stack([columns, rows - places])
        parts.append((boxes, found.scores, batch[places]))
    boxes, scores, cells = (np.concatenate(field) for field in zip(*parts, strict=True))
    return SeedCandidates(boxes, scores, cells, shape.prod())


def split_pairs(found: Detections) -> Detections:
    """What a tray model found, as single seeds: each pair is cut in two across its longer side."""
    pairs = np.array(found.classes)[found.class_ids] == PAIR
    centres, sides = np.hsplit(found.boxes[pairs], 2)
    steps = sides * np.eye(2)[sides.argmax(axis=1)] / 4
    halves = [np.hstack([centres + way * steps, sides - 2 * steps]) for way in (-1, 1)]
    scores = np.concatenate([found.scores[~pairs], *[found.scores[pairs]] * 2])
    boxes = np.vstack([found.boxes[~pairs], *halves])
    return replace(found, boxes=boxes, scores=scores, class_ids=np.zeros(len(boxes), int))


def count_seeds(candidates: SeedCandidates, info: ModelInfo, target: int = 1) -> Verdicts:
    """Count each cell's seeds. A cell is unsure when the seed that would meet the target is in the band."""
    low, high = info.doubt or (info.threshold, info.threshold)
    needed = np.full(len(candidates.scores), info.threshold)
    # Up to the target, the band decides: a seed too faint to count must not leave its cell surely empty.
    needed[candidates.ranks < target] = (
        (low + high) / 2 if compares_seeds(info) else min(high, info.threshold)
    )
    counted = candidates.scores >= needed
    seeds = np.bincount(candidates.cells[counted], minlength=candidates.cell_count)
    deciding = candidates.score_at(target - 1)
    # A cell's confidence is that of its least clear candidate.
    tie = needed if compares_seeds(info) else 0.5
    gaps = np.abs(candidates.scores - tie) / np.where(candidates.scores >= tie, 1 - tie, tie)
    confidence = np.ones(candidates.cell_count)
    np.minimum.at(confidence, candidates.cells, 0.5 + gaps / 2)
    return Verdicts(seeds, (deciding >= low) & (deciding < high), confidence, candidates.boxes[counted])
