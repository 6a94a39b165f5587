"""What a person marks in the camera's picture: two points for the scale, the lanes and the lamp patch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seedsight.errors import InputError
from seedsight.sorting.rig import Rig

Point = tuple[float, float]
MIN_APART_SHARE = 0.2
"""Of the picture. A pixel's error in nearer marks would spoil the scale."""


@dataclass(frozen=True, kw_only=True)
class ViewMarks:
    """Places are in pixels of a picture of `size_px`, from its top left."""

    size_px: tuple[int, int]
    scale_px: Sequence[Point] = ()
    """Two points that lie `apart_mm` apart along the belt."""
    apart_mm: float | None = None
    lanes_px: Sequence[tuple[int, int]] = ()
    """Where each lane starts and ends, across the belt."""
    lamp_patch_px: tuple[int, int, int, int] | None = None
    """Left, top, width and height."""
    runs_vertically: bool | None = None
    """Needed only to draw lanes before calibration, if the belt crosses the picture's short way."""

    def mm_per_px(self) -> float:
        if len(self.scale_px) != 2 or not (self.apart_mm and 0 < self.apart_mm < math.inf):
            raise InputError("the scale needs two marks, and the distance between them in mm")
        if not all(0 <= at <= side for p in self.scale_px for at, side in zip(p, self.size_px, strict=True)):
            raise InputError("a mark lies outside the picture, which is {}x{}".format(*self.size_px))
        apart_px = math.dist(*self.scale_px)
        if apart_px < (least_px := MIN_APART_SHARE * self.size_px[self._marked_vertically()]):
            raise InputError(
                f"the marks are {apart_px:.0f} px apart; put them at least {least_px:.0f} px apart"
            )
        return self.apart_mm / apart_px

    def vertical(self, rig: Rig) -> bool:
        """Whether the belt runs up or down the picture: as calibrated, as marked, or the long way."""
        if rig.view:
            return rig.view.direction in ("up", "down")
        if self.runs_vertically is not None:
            return self.runs_vertically
        return self._marked_vertically() if len(self.scale_px) == 2 else self.size_px[1] > self.size_px[0]

    def settings(self, rig: Rig) -> dict[str, dict[str, Any]]:
        """The changes to a rig, as `change_rig` takes them."""
        belt: dict[str, Any] = {}
        vertical = self.vertical(rig)
        if self.scale_px or self.apart_mm is not None:
            belt["view_mm"] = round(self.mm_per_px() * self.size_px[vertical], 1)
        if self.lanes_px:
            if max(map(max, self.lanes_px)) > (self.size_px[not vertical] if rig.view else max(self.size_px)):
                raise InputError("a lane lies outside the picture, which is {}x{}".format(*self.size_px))
            belt |= {"lanes": len(self.lanes_px), "lanes_px": tuple(sorted(map(tuple, self.lanes_px)))}
        if self.lamp_patch_px is None:
            return {"belt": belt}
        corner, size = np.reshape(self.lamp_patch_px, (2, 2))
        if (corner < 0).any() or (size <= 0).any() or (corner + size > self.size_px).any():
            raise InputError(
                "the lamp patch must lie inside the picture, which is {}x{}".format(*self.size_px)
            )
        return {"belt": belt, "sorting": {"lamp_patch_px": tuple(self.lamp_patch_px)}}

    def outlines(self, rig: Rig) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the lanes, and of the patch if any, as (n, 4, 2). Unmarked ones are the rig's."""
        vertical = self.vertical(rig)
        length = self.size_px[vertical]
        lanes_px = self.lanes_px or rig.belt.lanes_px or (rig.view.lanes_px if rig.view else ())
        lanes = np.reshape([_corners(0, start, length, end - start) for start, end in lanes_px], (-1, 4, 2))
        patch = self.lamp_patch_px or rig.sorting.lamp_patch_px
        return lanes[..., ::-1] if vertical else lanes, np.reshape(
            _corners(*patch) if patch else [], (-1, 4, 2)
        )

    def _marked_vertically(self) -> bool:
        (x1, y1), (x2, y2) = self.scale_px
        return abs(y2 - y1) > abs(x2 - x1)


def _corners(left: int, top: int, width: int, height: int) -> list[tuple[int, int]]:
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]
