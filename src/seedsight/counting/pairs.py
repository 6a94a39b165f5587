"""Recognising white-light and fluorescence photos of the same seeds, and checking that they line up."""

import re
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.errors import InputError

_ENDING = re.compile(
    r"(?P<sample>.*)[_ .-](?:(?P<white>bf|wl|white|brightfield)|fl|fluo|fluor|fluorescence|gfp|rfp)",
    re.IGNORECASE,
)


def pair_photos(photos: list[Path]) -> dict[Path, Path | None]:
    """Map each photo to count to its fluorescence photo, if it has one: `a_BF.tif` to `a_FL.tif`."""
    samples: dict[tuple[Path, str], tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for photo in photos:
        if match := _ENDING.fullmatch(photo.stem):
            white, glowing = samples[photo.parent, match["sample"].casefold()]
            (white if match["white"] else glowing).append(photo)
    partners = {
        white[0]: glowing[0] for white, glowing in samples.values() if len(white) == len(glowing) == 1
    }
    used = set(partners.values())
    return {photo: partners.get(photo) for photo in photos if photo not in used}


def in_view_of(fluorescence: np.ndarray, white: np.ndarray, seeds: Detections) -> Detections:
    """Place seeds from the white-light photo in the other, which may have fewer pixels."""
    down, across = np.divide(fluorescence.shape[:2], white.shape[:2])
    if abs(down / across - 1) > 0.01:
        sizes = [f"{pixels.shape[1]}x{pixels.shape[0]}" for pixels in (white, fluorescence)]
        raise InputError(
            f"the photo is {sizes[0]} and its fluorescence photo {sizes[1]}, so the views differ"
        )
    return seeds.moved(scale=(across, across))


def check_lined_up(fluorescence: np.ndarray, boxes: np.ndarray) -> None:
    """Refuse a pair whose glow lies beside the seeds, which would pass glowing seeds as plain."""
    if not len(boxes):
        return
    step = max(1, int(np.median(boxes[:, 2:]) / 8))
    levels, boxes = fluorescence[::step, ::step].max(axis=2), boxes / step
    # The level that a few seeds' worth of pixels reach, so that dust and a scale bar do not count.
    few_seeds = min(3 * np.median(boxes[:, 2:].prod(axis=1)) / levels.size, 0.1)
    ground, bright = np.quantile(levels, [0.25, 1 - few_seeds])
    if bright <= 3 * ground + 10:
        return
    on_seeds = np.zeros(levels.shape, np.uint8)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).astype(int)
    for left, top, right, bottom in corners.tolist():
        cv2.rectangle(on_seeds, (left, top), (right, bottom), 1, cv2.FILLED)
    if on_seeds[levels > (ground + bright) / 2].mean() < 0.6:
        raise InputError(
            "the glow is not on the seeds: the fluorescence photo is shifted, or shows another sample"
        )


def sample_of(photo: Path) -> str | None:
    """The `a` of `a_BF.tif` or `a_FL.tif`, or None if the photo is not named as half of a pair."""
    match = _ENDING.fullmatch(photo.stem)
    return match["sample"] if match else None
