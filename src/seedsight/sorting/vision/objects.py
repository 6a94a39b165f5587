"""Connected bright regions of a picture, with their size and shape."""

from dataclasses import dataclass

import cv2
import numpy as np

WORKING_KERNEL_PX = 16
"""Frames are reduced by a whole factor until kernels are about this long."""
GLOW_WINDOW = 0.3
"""Glow is the brightest square of this many kernel lengths, as the protein sits in one part of a kernel."""
KERNEL_AREA = 0.55
"""Of a typical kernel, in squared kernel lengths."""
DEBRIS_AREA = 0.22 * KERNEL_AREA
_SPECKS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Objects:
    labels: np.ndarray
    """Object i has the label i + 1."""
    boxes: np.ndarray
    """(n, 4): left, top, right, bottom."""
    areas: np.ndarray
    centres: np.ndarray
    lengths: np.ndarray
    angles: np.ndarray
    inside: np.ndarray
    """The flat index of every pixel in an object, one object after another."""

    def means(self, picture: np.ndarray) -> np.ndarray:
        """(n, channels)."""
        return self._reduce(np.add, picture) / self.areas[:, None]

    def peaks(self, picture: np.ndarray, kernel_px: float) -> np.ndarray:
        """(n, channels): the mean of each object's brightest part."""
        window = max(1, round(GLOW_WINDOW * kernel_px))
        even = np.full(window, 1 / window, np.float32)
        return self._reduce(np.maximum, cv2.sepFilter2D(picture, -1, even, even))  # `blur` sums in doubles

    def _reduce(self, how: np.ufunc, picture: np.ndarray) -> np.ndarray:
        values = picture.reshape(self.labels.size, -1).take(self.inside, axis=0)
        return how.reduceat(values, self.areas.cumsum() - self.areas)


def find_objects(picture: np.ndarray, level: float) -> Objects:
    mask = cv2.morphologyEx((picture > level).view(np.uint8), cv2.MORPH_OPEN, _SPECKS)
    count, labels = cv2.connectedComponents(mask)
    # Sums over the few bright pixels take half as long as OpenCV's statistics of the whole picture.
    inside = np.flatnonzero(mask.view(bool))
    owners = labels.ravel()[inside]
    inside = inside[np.argsort(owners.astype(np.min_scalar_type(count)), kind="stable")]
    areas = np.bincount(owners, minlength=count)[1:]
    starts = areas.cumsum() - areas
    ys = inside // mask.shape[1]
    xs = inside - ys * mask.shape[1]
    x, y, xx, xy, yy = (np.add.reduceat(term, starts) / areas for term in (xs, ys, xs * xs, xs * ys, ys * ys))
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    lefts, rights = np.minimum.reduceat(xs, starts), np.maximum.reduceat(xs, starts) + 1
    return Objects(
        labels=labels,
        boxes=np.array([lefts, ys[starts], rights, ys[starts + areas - 1] + 1]).T,
        areas=areas,
        centres=np.array([x, y]).T + 0.5,
        lengths=4 * np.sqrt((xx + yy + np.hypot(xx - yy, 2 * xy)) / 2),
        angles=np.arctan2(2 * xy, xx - yy) / 2,
        inside=inside,
    )
