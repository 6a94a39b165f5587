"""From a network's output to boxes, and their last adjustment with the whole photo in view."""

import math
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.detection.model_file import ModelInfo
from seedsight.detection.outlines import (
    HALF_TURN_SIGNS,
    SHAPE_NUMBERS,
    boxes_round,
    decode_outlines,
    radii_px,
)
from seedsight.media.depth import as_rgb

STRIDE_PX = 4
HEAT, OFFSET, LOG_SIZE, CLASSES = 0, slice(1, 3), slice(3, 5), slice(5, None)
OUTLINE_MAPS = 2 + SHAPE_NUMBERS
OTHER_HEAT, COVER, SHAPE = -OUTLINE_MAPS, 1 - OUTLINE_MAPS, slice(-SHAPE_NUMBERS, None)
"""An outline network's last maps: centres of things that are not seeds, where seed lies, and shapes."""
SAME_SEED_SIZES = 0.3
"""Two peaks whose centres are closer than this share of a seed's size are one seed."""
SAME_SEED_RADII = 0.55
"""The same for outlines, as a share of the stronger one's radius in that direction."""
SEED_PRIOR = 5
"""Training shows coins of a seed's size far more often than benches do, so a close call is a seed."""
NMS_IOU = 0.45
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
HUE_REACH, BRIGHTNESS_REACH = 0.04, 0.2
"""Seeds look alike within these differences of log colour. Light varies over a photo far more than hue."""
VOTING_SCORE = 0.2
MAX_VOTERS = 2000
"""A larger photo's vote is taken from an even sample, which keeps the time linear in the seeds."""

Decoded = tuple[np.ndarray, np.ndarray, np.ndarray]


def decode_centres(maps: np.ndarray, size_px: float, threshold: float) -> Decoded:
    """Read (5 + classes, rows, columns) maps, one cell for each 4 px.

    The maps hold the logit that a seed is centred here, the offset from the cell's middle to
    that centre in cells, the log of the box's sides over `size_px`, and a logit for each class.
    """
    heat = maps[HEAT]
    peaks = _peaks(heat, math.log(threshold / (1 - threshold)))
    values = maps.reshape(len(maps), -1)[:, peaks]
    rows, columns = np.divmod(peaks, heat.shape[1])
    boxes = np.empty((len(peaks), 4))
    boxes[:, 0], boxes[:, 1] = columns, rows
    boxes[:, :2] = (boxes[:, :2] + values[OFFSET].T + 0.5) * STRIDE_PX
    boxes[:, 2:] = np.exp(values[LOG_SIZE].T) * size_px
    first, second = _neighbours(rows, columns, heat.shape, round(size_px / 2 / STRIDE_PX))
    kept = np.ones(len(peaks), bool)
    if len(first):
        gaps = np.hypot(*(boxes[first, :2] - boxes[second, :2]).T)
        same = gaps < SAME_SEED_SIZES * np.sqrt(boxes[first, 2] * boxes[second, 3])
        kept[np.where(values[HEAT, first] < values[HEAT, second], first, second)[same]] = False
    return boxes[kept], sigmoid(values[HEAT, kept]), values[CLASSES, kept].argmax(axis=0)


def decode_outline_maps(
    maps: np.ndarray, size_px: float, threshold: float, classes: tuple[str, ...]
) -> Detections:
    """Read an outline network's maps. Things that are not seeds get the last of the `classes`."""
    heat = np.hypot(*sigmoid(maps[[HEAT, OTHER_HEAT]]))  # a thing that could be either is still there
    peaks = _peaks(heat, threshold)
    values, heat_values = maps.reshape(len(maps), -1)[:, peaks], heat.ravel()[peaks]
    rows, columns = np.divmod(peaks, heat.shape[1])
    centres = (np.column_stack([columns, rows]) + values[OFFSET].T + 0.5) * STRIDE_PX
    shapes = values[SHAPE].T.clip(-3, 3)

    first, second = _neighbours(rows, columns, heat.shape, round(size_px / STRIDE_PX))
    weaker, stronger = np.where(heat_values[first] < heat_values[second], (first, second), (second, first))
    gaps = (
        np.linalg.inv(radii_px(shapes, size_px))[stronger] @ (centres[weaker] - centres[stronger])[..., None]
    )
    kept = np.ones(len(peaks), bool)
    kept[weaker[np.linalg.norm(gaps, axis=(1, 2)) < SAME_SEED_RADII]] = False

    outlines = decode_outlines(centres[kept], shapes[kept], size_px)
    values = values[:, kept]
    seed_ids = values[CLASSES][:-OUTLINE_MAPS].argmax(axis=0)
    is_seed = SEED_PRIOR * sigmoid(values[HEAT]) >= sigmoid(values[OTHER_HEAT])
    class_ids = np.where(is_seed, seed_ids, len(classes) - 1)
    # A taught model's boxes leave as much room round a seed as its labels did.
    boxes = np.hstack([boxes_round(outlines)[:, :2], np.exp(values[LOG_SIZE].T.clip(-3, 3)) * size_px])
    return Detections(boxes, heat_values[kept].clip(max=1), class_ids, classes, outlines)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -60)))


def _peaks(heat: np.ndarray, floor: float) -> np.ndarray:
    """The flat indices of the cells that reach the floor, and have no hotter cell beside them."""
    return np.flatnonzero(heat >= cv2.max(cv2.dilate(heat, _CROSS), floor))


def _neighbours(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...], reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of peaks that lie within `reach` cells of each other. Linear in the peaks."""
    width = shape[1] + 2 * reach
    places = (rows + reach) * width + columns + reach
    index = np.full((shape[0] + 2 * reach) * width, -1, np.int32)
    index[places] = np.arange(len(places))
    around = index[places[:, None] + _later_neighbours(width, reach)]
    first, slot = np.nonzero(around >= 0)
    return first, around[first, slot]


@cache
def _later_neighbours(width: int, reach: int) -> np.ndarray:
    steps = np.arange(-reach, reach + 1)
    offsets = (steps[:, None] * width + steps).ravel()
    return offsets[offsets > 0]


def decode_boxes(rows: np.ndarray, threshold: float) -> Decoded:
    """Read (n, 5 + classes) rows: centre x, y, width, height, score, then a score for each class."""
    rows = rows[rows[:, 4] >= threshold]
    corner_boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    # Classes are suppressed together, so that one seed is never found as two classes.
    rows = rows[np.asarray(cv2.dnn.NMSBoxes(corner_boxes, rows[:, 4], 0, NMS_IOU), int)]
    return rows[:, :4].astype(float), rows[:, 4], rows[:, 5:].argmax(axis=1)


def unmirror(maps: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """Turn the centre maps of a picture flipped along these axes (-1, -2) back to the picture's own."""
    maps = np.flip(maps, axes).copy()
    for axis in axes:
        maps[OFFSET][-1 - axis] *= -1
    return maps


def unturn(maps: np.ndarray) -> np.ndarray:
    """Turn an outline network's maps of an upside-down picture back to the picture's own."""
    maps = unmirror(maps, (-1, -2))
    maps[SHAPE] *= HALF_TURN_SIGNS[:, None, None]
    return maps


def lowest_useful_score(info: ModelInfo, threshold: float) -> float:
    """The network's score below which a seed can neither vote nor reach this threshold."""
    lowest = (
        float(shifted(np.array(threshold), -max(info.class_offsets))) if info.class_offsets else threshold
    )
    return min(lowest, VOTING_SCORE) if info.colour_votes else lowest


def postprocess(info: ModelInfo, picture: np.ndarray, seeds: Detections, threshold: float) -> Detections:
    """Apply the model's colour vote and class offsets to seeds found in a picture at the network's scale."""
    if info.colour_votes:
        seeds = vote_by_colour(picture, seeds, info.preprocessing.size_px)
    if info.class_offsets:
        seeds = replace(seeds, scores=shifted(seeds.scores, np.take(info.class_offsets, seeds.class_ids)))
    return seeds[seeds.scores >= threshold] if info.colour_votes or info.class_offsets else seeds


def shifted(scores: np.ndarray, log_odds: np.ndarray | float) -> np.ndarray:
    raised = scores * np.exp(log_odds)
    return raised / (raised + 1 - scores)


def vote_by_colour(picture: np.ndarray, seeds: Detections, size_px: float) -> Detections:
    """Give each seed the class that most seeds of its colour have. One of a rare colour keeps its own."""
    voters = np.flatnonzero(seeds.scores >= VOTING_SCORE)
    if not len(voters):
        return seeds
    voters = voters[:: -(-len(voters) // MAX_VOTERS)]
    columns, rows = seeds.centres.astype(int).clip(0, np.subtract(picture.shape[1::-1], 1)).T
    inner = cv2.blur(as_rgb(picture), (1 + 2 * round(size_px / 6),) * 2)
    logs = np.log(inner[rows, columns] + np.float32(6))  # the offset tames noise in the dark
    brightness = logs.mean(axis=1, keepdims=True)
    looks = np.hstack([(logs - brightness) / HUE_REACH, brightness / BRIGHTNESS_REACH])

    ballots = np.eye(len(seeds.classes))[seeds.class_ids] * seeds.scores[:, None]
    votes = ballots.copy()
    votes[voters] = 0
    for start in range(0, len(seeds), 256):
        gaps = np.square(looks[start : start + 256, None] - looks[voters]).sum(axis=2)
        votes[start : start + 256] += np.exp(-gaps / 2) @ ballots[voters]
    return replace(seeds, class_ids=votes.argmax(axis=1))
