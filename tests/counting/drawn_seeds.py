"""Photos of drawn ellipses, and a model that finds exactly those, so that every measure has a true value."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight import Detections, Detector, SeedCounter
from seedsight.detection.model_file import read_model, shipped_path

TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
GRID = [(40 + 60 * (at % 6), 40 + 60 * (at // 6), 40, 20, 0.4 * at) for at in range(12)]
"""Two rows of six seeds, each 40 by 20 px."""


def ellipses(rows, others=()):
    """Detections from rows of x, y, length, breadth and angle. Those numbered in `others` are not seeds."""
    x, y, length, breadth, angle = np.reshape(rows, (-1, 5)).T[..., None].astype(float)
    points = (length * np.cos(TURN) + 1j * breadth * np.sin(TURN)) / 2 * np.exp(1j * angle) + x + 1j * y
    outlines = np.stack([points.real, points.imag], axis=-1)
    boxes = np.hstack([x, y, np.ptp(outlines, axis=1)])
    class_ids = np.isin(np.arange(len(x)), others).astype(int)
    return Detections(
        boxes, np.full(len(x), 0.9), class_ids, ("seed", "not a seed")[: 1 + bool(others)], outlines
    )


def photo_of(found, size=(300, 400), colour=(200, 150, 60), ground=235):
    pixels = np.full((*size, 3), ground, np.uint8)
    for outline, own in zip(found.outlines, np.broadcast_to(colour, (len(found), 3)).tolist(), strict=True):
        cv2.fillPoly(pixels, [np.rint((outline - 0.5) * 16).astype(np.int32)], own, shift=4)
    return pixels


def glowing_photo(found, plain=(1, 4, 8)):
    return photo_of(
        found, colour=[(50, 12, 10) if at in plain else (220, 50, 45) for at in range(len(found))], ground=4
    )


@dataclass(frozen=True)
class KnowingCounter(SeedCounter):
    found: Detections = None
    doubt: str = ""

    def _find(self, pixels, seed_px):
        is_seed = self.found.class_ids < len(self.classes)
        return (
            replace(self.found[is_seed], classes=self.detector.info.classes),
            replace(self.found, class_ids=np.zeros(len(self.found), int), classes=("not a seed",))[~is_seed],
            self.doubt,
        )


def counter_of(found, doubt="", *, classes=("seed",), version=3, taught=False):
    info = read_model(shipped_path("belt")).info.model_copy(
        update={"classes": classes, "format_version": version}
    )
    return KnowingCounter(Detector(info, None), taught, found=found, doubt=doubt)
