"""Solid things laid on a surface, and lit together so that they shade each other."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from seedsight.detection.outlines import CIRCLE

WHOLE_SHARE, LEAST_SHARE = 0.6, 0.22
"""A thing that shows this much of itself keeps its whole outline; one that shows less than this has none."""
_REACH = np.linspace(0, 1.8, 36, endpoint=False) + 0.025


@dataclass(frozen=True)
class Solid:
    """A thing as seen from above, in flat light."""

    colour: np.ndarray
    """float32 RGB, (height, width, 3)."""
    alpha: np.ndarray
    height_px: np.ndarray
    body: np.ndarray | None = None
    """The part that is measured, if an awn or a root lies outside it."""

    @cached_property
    def rgba(self) -> np.ndarray:
        return np.dstack([self.colour, self.alpha]).astype(np.float32)

    @cached_property
    def outline(self) -> np.ndarray:
        return trace_outline(self.alpha if self.body is None else self.body)

    @cached_property
    def corners(self) -> np.ndarray:
        left, top, width, height = cv2.boundingRect((self.alpha > 0.05).astype(np.uint8))
        return np.array([[0, 0], [width, 0], [0, height], [width, height]]) + np.array([left, top])


@dataclass(frozen=True)
class Posed:
    """A solid, turned and scaled. Its outline is in the pixels of its own arrays."""

    rgba: np.ndarray
    height_px: np.ndarray
    outline: np.ndarray
    solid: np.ndarray
    area_px2: int


def dome(alpha: np.ndarray, plumpness: float) -> np.ndarray:
    """Return the heights of a rounded body on this outline. A plumpness of 1 makes a disc a ball."""
    depth = cv2.distanceTransform((alpha > 0.5).astype(np.uint8), cv2.DIST_L2, 5)
    deepest = max(float(depth.max()), 1)
    depth = cv2.GaussianBlur(depth, (0, 0), 0.5 + 0.1 * deepest) / deepest
    return plumpness * deepest * np.sqrt((depth * (2 - depth)).clip(0))


def trace_outline(mask: np.ndarray) -> np.ndarray:
    """Return the outer edge of a float mask, along rays from its centre. A pixel spans 0 to 1."""
    moments = cv2.moments(mask)
    area = max(moments["m00"], 1e-6)
    centre = np.array([moments["m10"], moments["m01"]]) / area
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / area
    rays = 2 * CIRCLE @ np.linalg.cholesky(spread + np.eye(2) / 12).T
    places = (centre + rays[:, None] * _REACH[::-1, None]).astype(np.float32)
    inside = np.maximum.accumulate(cv2.remap(mask, places[..., 0], places[..., 1], cv2.INTER_LINEAR), axis=1)
    return centre + 0.5 + rays * (inside.mean(axis=1, keepdims=True) * 1.8).clip(0.05)


def pose(solid: Solid, turn: float, scale: np.ndarray | float = 1.0) -> Posed:
    """Scale a solid along and across (a negative scale mirrors it), then turn it."""
    cos, sin = np.cos(turn), np.sin(turn)
    linear = np.array([[cos, -sin], [sin, cos]]) * scale
    corners = solid.corners @ linear.T
    shift = 1 - corners.min(axis=0)
    size = tuple((corners.max(axis=0) + shift + 2).astype(int).tolist())
    # OpenCV puts a pixel's middle at whole numbers, and outlines put its corner there.
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    rgba = cv2.warpAffine(solid.rgba, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    height_px = cv2.warpAffine(solid.height_px, matrix, size) * float(np.abs(scale).min())
    covered = rgba[..., 3] > 0.5
    return Posed(rgba, height_px, solid.outline @ linear.T + shift, covered, int(np.count_nonzero(covered)))


@dataclass
class Relief:
    """A square of bench. `owner` holds the number of the thing on top at each pixel, from 1."""

    colour: np.ndarray
    outlines: list[np.ndarray] = field(default_factory=list)
    areas_px2: list[int] = field(default_factory=list)
    is_seed: list[bool] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.side_px = len(self.colour)
        self.height_px = np.zeros(self.colour.shape[:2], np.float32)
        self.owner = np.zeros(self.colour.shape[:2], np.int16)

    def taken_px2(self, thing: Posed, x: float, y: float) -> int:
        """Return how much of the thing would lie on others, if its middle were here."""
        where, part, _ = self._windows(thing, x, y)
        return int(np.count_nonzero(self.owner[where][thing.solid[part]]))

    def lay(
        self,
        thing: Posed,
        x: float,
        y: float,
        *,
        is_seed: bool,
        gain: np.ndarray | float = 1.0,
        pressed: bool = False,
    ) -> None:
        """Put a thing on top of the others, or, if `pressed`, squeeze it in among them."""
        where, part, corner = self._windows(thing, x, y)
        colour, ground, rgba = self.colour[where], self.height_px[where], thing.rgba[part]
        if not colour.size:
            return
        alpha, height = rgba[..., 3], thing.height_px[part]
        if pressed:
            alpha = alpha * (2 * (height - ground) + 0.5).clip(0, 1)
        else:
            height = height + 3 * float((ground * alpha).sum()) / max(thing.area_px2, 1)
        colour += (rgba[..., :3] * gain - colour) * alpha[..., None]
        ground += (height - ground) * alpha
        self.outlines.append(thing.outline + corner)
        self.areas_px2.append(0 if pressed else int(np.count_nonzero(thing.solid[part])))
        self.is_seed.append(is_seed)
        self.owner[where][alpha > 0.5] = len(self.outlines)

    def shown(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the outline of each thing that can be seen, and whether it is a seed."""
        visible_px2 = np.bincount(self.owner.ravel(), minlength=len(self.outlines) + 1)[1:]
        outlines, kept = [], []
        for at, (outline, area_px2) in enumerate(zip(self.outlines, self.areas_px2, strict=True)):
            if visible_px2[at] < max(LEAST_SHARE * area_px2, 8):
                continue
            cut = outline.min() < -2 or outline.max() > self.side_px + 2
            if visible_px2[at] < WHOLE_SHARE * area_px2 or not (area_px2 or cut):
                left, top = outline.min(axis=0).clip(0).astype(int)
                right, bottom = outline.max(axis=0).clip(0).astype(int) + 2
                mask = self.owner[top:bottom, left:right] == at + 1
                if np.count_nonzero(mask) < 8:
                    continue
                outline = trace_outline(mask.astype(np.float32)) + np.array([left, top])
            outlines.append(outline)
            kept.append(at)
        return np.reshape(outlines, (-1, len(CIRCLE), 2)), np.array(self.is_seed, bool)[kept]

    def seed_mask(self) -> np.ndarray:
        return np.array([False, *self.is_seed])[self.owner]

    def lit(self, rng: np.random.Generator, size_px: float) -> np.ndarray:
        """Return the float picture under soft or hard light, with glints and cast shadows."""
        height = self.height_px
        turn, lean = rng.uniform(0, 2 * np.pi), 1.3 * rng.random() ** 1.5
        towards = np.array([np.cos(turn), np.sin(turn)])
        light_x, light_y = (lean * towards).tolist()
        slope_x, slope_y = (cv2.Sobel(height, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        upright = 1 / np.sqrt(1 + slope_x * slope_x + slope_y * slope_y)
        along = slope_x * light_x + slope_y * light_y
        direct = rng.uniform(0.05, 0.8)
        facing = ((1 - along) * upright).clip(0)
        shadow = np.zeros_like(height)
        if lean > 0.15 and rng.random() < 0.7:
            for reach_px in size_px * lean * np.array([0.12, 0.28, 0.5]):
                matrix = np.column_stack([np.eye(2), -reach_px * towards])
                blocker = cv2.warpAffine(height, matrix, height.shape, flags=cv2.INTER_NEAREST)
                shadow = np.maximum(shadow, blocker - height > 0.55 * reach_px / lean)
            shadow = cv2.GaussianBlur(shadow, (0, 0), 0.5 + min(size_px, 30) * 0.15 * rng.random() ** 2)
        reach = 1 + 2 * int(size_px * rng.uniform(0.1, 0.35) + 1)
        hollow = ((cv2.blur(height, (reach, reach)) - height) * (rng.uniform(0, 7) / size_px)).clip(0, 0.7)
        shade = (1 - direct + direct * facing * (1 - shadow)) * (1 - hollow)
        picture = self.colour * shade[..., None]
        if rng.random() < 0.55:
            mirrored = (1 - along / 2) * upright / float(np.hypot(1, lean / 2))
            glint = np.exp((mirrored - 1) * float(np.exp(rng.uniform(2.5, 6)))) * (self.owner > 0)
            tint = 0.6 * rng.random() ** 2 * np.sqrt(picture.mean() + 0.05) * rng.lognormal(0, 0.25, 3)
            picture += glint[..., None] * tint.astype(np.float32)
        return picture

    def _windows(
        self, thing: Posed, x: float, y: float
    ) -> tuple[tuple[slice, slice], tuple[slice, slice], tuple[int, int]]:
        """The slices of the bench and of the thing that lie on each other, and the thing's corner."""
        rows, columns = thing.solid.shape
        left, top = int(x) - columns // 2, int(y) - rows // 2
        x0, y0 = max(left, 0), max(top, 0)
        x1, y1 = max(min(left + columns, self.side_px), x0), max(min(top + rows, self.side_px), y0)
        return np.s_[y0:y1, x0:x1], np.s_[y0 - top : y1 - top, x0 - left : x1 - left], (left, top)
