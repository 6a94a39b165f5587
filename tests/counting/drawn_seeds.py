"""Photos of drawn ellipses, and a model that finds exactly those, so that every measure has a true value."""

import cv2
import numpy as np

from seedsight import Detections, Detector, SeedCounter
from seedsight.counting.counter import NOT_A_SEED

TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)


def ellipses(rows, others=()):
    """Detections from rows of x, y, length, breadth and angle. Those numbered in `others` are not seeds."""
    x, y, length, breadth, angle = np.reshape(rows, (-1, 5)).T[..., None].astype(float)
    points = (length * np.cos(TURN) + 1j * breadth * np.sin(TURN)) / 2 * np.exp(1j * angle) + x + 1j * y
    outlines = np.stack([points.real, points.imag], axis=-1)
    boxes = np.hstack([x, y, np.ptp(outlines, axis=1)])
    class_ids = np.isin(np.arange(len(x)), others).astype(int)
    return Detections(boxes, np.full(len(x), 0.9), class_ids, ("seed", NOT_A_SEED), outlines)


def photo_of(found, size=(300, 400), colour=(200, 150, 60), ground=235):
    pixels = np.full((*size, 3), ground, np.uint8)
    for outline in found.outlines:
        cv2.fillPoly(pixels, [np.rint((outline - 0.5) * 16).astype(np.int32)], colour, shift=4)
    return pixels


class KnowingDetector(Detector):
    def __init__(self, found):
        info = SeedCounter.load(threads=1).detector.info
        self.found, self.sha256 = found, ""
        self.info = info.model_copy(
            update={"classes": found.classes, "fixed_size": True, "format_version": 3}
        )

    def detect(self, pixels, **options):
        return self.found


def counter_of(found):
    return SeedCounter(KnowingDetector(found), taught=False)
