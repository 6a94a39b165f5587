"""What the grid network sees in a picture: cells, the ends of trays, and what is out of view."""

from functools import cache

import cv2
import numpy as np

from seedsight.detection.decoding import STRIDE_PX
from seedsight.detection.model_file import read_model, shipped_path
from seedsight.detection.preprocessing import Preprocessing
from seedsight.detection.runtime import Forward, open_runtime

CELL, CENTRE, END, HIDDEN = range(4)
"""Log odds that a place is in a cell, at its centre, on a tray's outer wall, or padding or a cover."""
OFFSET, LOG_PITCH = slice(4, 6), 6
"""The way to the cell's centre and the log of its size, both in `PITCH_PX`."""
CHANNELS = 7
PITCH_PX = 20
"""The cell size that the network knows best. It has learnt from half to one and a half times that."""
PREPROCESSING = Preprocessing(size_px=PITCH_PX)
_LEAST_CLARITY = 0.3


class GridMaps:
    """The network's maps of one 8-bit picture. Points are complex, x + iy in its pixels, in 2-D arrays."""

    def __init__(self, picture: np.ndarray, *, mirrored: bool = False) -> None:
        """`mirrored` averages over the picture and its mirror image, which is slower and steadier."""
        batch = PREPROCESSING.to_input([picture])
        maps = _network()(batch)[0]
        if mirrored:
            other = _mirror(_network()(_mirror(batch))[0])
            other[OFFSET] = -other[OFFSET][::-1]
            maps = (maps + other) / 2
        self._chances = cv2.merge(list(0.5 + 0.5 * np.tanh(maps[:4] / 2)))
        rows, columns = (np.indices(maps.shape[1:], np.float32) + 0.5) * STRIDE_PX
        self._centres = cv2.merge(list([columns, rows] + maps[OFFSET] * PITCH_PX))
        clarity = cv2.blur(self._chances[..., CELL], (7, 7)) * self._chances[..., CENTRE]
        peaks = (clarity > _LEAST_CLARITY) & (clarity == cv2.dilate(clarity, np.ones((3, 3))))
        centres, (height, width) = self._centres[peaks] @ (1, 1j), picture.shape[:2]
        order = np.argsort(abs(centres - complex(width, height) / 2) / max(width, height) - clarity[peaks])
        self.cells = centres[order]
        """The centres of cells that stand among others, the clearest and most central first."""
        self.pitches_px = PITCH_PX * np.exp(maps[LOG_PITCH][peaks][order])
        """The size of each."""

    def chances(self, points: np.ndarray) -> np.ndarray:
        """The chance of CELL, CENTRE, END and HIDDEN at each point, along a new first axis."""
        sampled = cv2.remap(self._chances, _indices(points), None, cv2.INTER_LINEAR, borderValue=(0, 0, 0, 1))
        return sampled.transpose(2, 0, 1)

    def nearest_centres(self, points: np.ndarray) -> np.ndarray:
        """The centre of the cell that each point lies in. It means nothing for a point in none."""
        for _ in range(2):  # The way is known best from close by.
            points = cv2.remap(self._centres, _indices(points), None, cv2.INTER_LINEAR) @ (1, 1j)
        return points

    def step_at(self, cell: int) -> complex:
        """Roughly the step from one of `cells` to the next in its row. A quarter turn gives that down."""
        near = self.cells[np.argsort(abs(self.cells - self.cells[cell]))[:16]]
        steps = (near - near[:, None]) / self.pitches_px[cell]
        steps = steps[abs(abs(steps) - 1) < 0.25]
        # The fourth power brings all four directions together.
        return complex(self.pitches_px[cell] * np.exp(0.25j * np.angle(((steps / abs(steps)) ** 4).sum())))


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Complex points as (x, y) along a new last axis."""
    return np.stack([points.real, points.imag], axis=-1)


def _mirror(planes: np.ndarray) -> np.ndarray:
    """Reflected in the diagonal from the top right, so that x and y swap and both run backward."""
    return np.ascontiguousarray(planes[..., ::-1, ::-1].swapaxes(-1, -2))


def _indices(points: np.ndarray) -> np.ndarray:
    return (points / STRIDE_PX - (0.5 + 0.5j)).astype(np.complex64, order="C")[..., None].view(np.float32)


@cache
def _network() -> Forward:
    # The pictures are too small to gain from more threads.
    return open_runtime(read_model(shipped_path("grid")), threads=1)
