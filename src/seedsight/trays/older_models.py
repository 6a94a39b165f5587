"""The correction that tray detectors of formats 1 and 2 were made with, kept so that their results stay.

It compares their doubtful finds with the tray's clear seeds. Later models learn that comparison.
"""

import numpy as np

from seedsight.detection.detections import box_sizes_px
from seedsight.detection.model_file import ModelInfo

_FAINTEST, _CLEAR_SCORE = 0.1, 0.5
_ECHO_SEEDS = 0.55
_FEWEST_CLEAR, _MOST_CLEAR = 12, 200
_COMPANIONS = 3
"""A look belongs to the lot when this many other clear seeds share it, so varieties may be mixed."""
_SOWN_SHARE = 0.2
_MOST_DOUBT, _UNSOWN_DOUBT, _SMALL_TRAY_DOUBT = 6, 3.5, 1.5
"""What a candidate's odds are divided by: at most, in a tray that looks unsown, and with few to compare."""
_SPOTS = np.array([(0, 0), (-0.2, 0), (0.2, 0), (0, -0.2), (0, 0.2)])
_SPOT_PIXELS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
_RED_AND_YELLOW = np.array([(1, -1, 0), (0.3, 0.3, -0.6)]).T
_WEIGHTS = (1, 0.6, 0.03, 0.06)


def compares_seeds(info: ModelInfo) -> bool:
    return info.format_version < 3


def compared_scores(
    levelled: np.ndarray, boxes: np.ndarray, scores: np.ndarray, cells: np.ndarray, cell_count: int
) -> np.ndarray:
    """The corrected scores of candidates with these boxes, in pixels, and in these cells."""
    corrected = _weigh_by_similarity(levelled, boxes, scores, cell_count)
    return np.where(_echoes(boxes, scores, cells) | (scores < _FAINTEST), 0, corrected)


def _echoes(boxes: np.ndarray, scores: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Which candidates lie within a stronger one's seed, as when a crumb of soil cuts a kernel in two."""
    echoes, clear = np.zeros(len(scores), bool), scores >= _CLEAR_SCORE
    if clear.any():
        reach = _ECHO_SEEDS * np.median(box_sizes_px(boxes[clear]))
        order = np.lexsort((-scores, cells))
        for step in range(1, np.bincount(cells).max()):
            stronger, weaker = order[:-step], order[step:]
            near = np.linalg.norm(boxes[stronger, :2] - boxes[weaker, :2], axis=1) < reach
            echoes[weaker[near & (cells[stronger] == cells[weaker])]] = True
    return echoes


def _weigh_by_similarity(
    levelled: np.ndarray, boxes: np.ndarray, scores: np.ndarray, cell_count: int
) -> np.ndarray:
    """The scores, lowered for candidates that differ from the clear seeds more than they from each other."""
    clear_count = np.sum(scores >= _CLEAR_SCORE)
    sown = clear_count >= _SOWN_SHARE * cell_count
    doubt = np.full(len(scores), _SMALL_TRAY_DOUBT if sown else _UNSOWN_DOUBT)
    if sown and clear_count >= _FEWEST_CLEAR:
        clearest = np.argsort(-scores)[: min(_MOST_CLEAR, round(0.75 * clear_count))]
        looks = _looks(levelled, boxes)
        distances = np.linalg.norm(looks[:, None] - looks[clearest], axis=2)
        nearest = np.partition(distances, _COMPANIONS, axis=1)[:, _COMPANIONS] + 0.01
        doubt = ((nearest / (1.3 * np.median(nearest[clearest]))) ** 1.4).clip(1, _MOST_DOUBT)
    return scores / (scores + (1 - scores) * doubt)


def _looks(levelled: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Each candidate's redness, yellowness, log brightness and log size, weighed by how much they tell."""
    points = (boxes[:, None, :2] + boxes[:, None, 2:] * _SPOTS)[:, :, None] + _SPOT_PIXELS
    x, y = np.moveaxis(points.clip(0, np.subtract(levelled.shape[1::-1], 1)).astype(int), -1, 0)
    rgb = levelled[y, x].mean(axis=2)
    brightness = rgb.mean(axis=2, keepdims=True) + 20
    tint = (rgb / brightness).mean(axis=1) @ _RED_AND_YELLOW
    # Shade and glare change how strong a colour is far more than its hue.
    tint /= 1 + 3 * np.linalg.norm(tint, axis=1, keepdims=True)
    return (
        np.column_stack([tint, np.log(brightness.mean(axis=1)), np.log(boxes[:, 2:]).mean(axis=1)]) * _WEIGHTS
    )
