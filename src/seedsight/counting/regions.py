"""Areas of a photo that are counted apart, such as dishes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from seedsight.errors import InputError

Shapes = Mapping[str, Sequence[float]]
"""Each region's name and numbers; see `Region.from_numbers`."""
_TURN = np.linspace(0, 2 * np.pi, 180, endpoint=False)


@dataclass(frozen=True)
class Region:
    name: str
    corners: np.ndarray
    """(n, 2): x and y round it, in pixels."""

    @classmethod
    def from_numbers(cls, name: str, numbers: Sequence[float]) -> "Region":
        """Take a circle's x, y and radius, a box's left, top, right and bottom, or a polygon's corners."""
        try:
            values = np.ravel(np.array(numbers, float))
        except (TypeError, ValueError):
            values = np.empty(0)
        if len(values) < 3 or (len(values) > 4 and len(values) % 2) or not np.isfinite(values).all():
            raise InputError(
                f"region '{name}' needs 4 numbers for a box (left, top, right, bottom), "
                "3 for a circle (x, y, radius), or x and y for each corner of a polygon"
            )
        if len(values) == 3:
            corners = values[:2] + max(values[2], 0) * np.column_stack([np.cos(_TURN), np.sin(_TURN)])
        elif len(values) == 4:
            if (values[2:] <= values[:2]).any():  # most likely a width and a height
                raise InputError(f"region '{name}': right must be more than left, and bottom more than top")
            corners = values[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)
        else:
            corners = values.reshape(-1, 2)
        if np.ptp(corners, axis=0).min() < 2:
            raise InputError(f"region '{name}' is too small to hold a seed; its numbers are pixels")
        return cls(name, corners)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Which (n, 2) points lie inside. A left or top edge is inside, so regions that touch share none."""
        x, y = points.T[..., None]
        (x0, y0), (x1, y1) = self.corners.T, np.roll(self.corners, 1, axis=0).T
        crossing_x = x0 + (y - y0) * (x1 - x0) / np.where(y0 == y1, 1, y1 - y0)
        return (((y0 > y) != (y1 > y)) & (x < crossing_x)).sum(axis=1) % 2 == 1


def parse_regions(texts: Sequence[str]) -> Shapes:
    """Read regions such as "dish A=0,0,600,400". One without a name gets its number."""
    shapes = {}
    for number, text in enumerate(texts, 1):
        name, _, numbers = text.rpartition("=")
        if (name := name.strip() or str(number)) in shapes:
            raise InputError(f"two regions are called '{name}'")
        try:
            shapes[name] = [float(part) for part in re.split(r"[,;\s]+", numbers.strip())]
        except ValueError:
            raise InputError(f"the region '{text}' must be a name and numbers, like A=0,0,600,400") from None
    return shapes


def region_ids(regions: Sequence[Region], points: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Return the first region that holds each point, or -1. `size_px` is the photo's width and height."""
    ids = np.full(len(points), -1)
    # A seed that the photo's edge cuts may have its centre just outside.
    points = points.clip(0, np.subtract(size_px, 0.5))
    for number, region in reversed(list(enumerate(regions))):
        if (region.corners.min(axis=0) >= size_px).any() or (region.corners.max(axis=0) <= 0).any():
            raise InputError(
                f"region '{region.name}' lies outside the photo of {size_px[0]}x{size_px[1]} pixels"
            )
        ids[region.holds(points)] = number
    return ids
