"""The size and colour of each seed, from its outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.media.notebook import Columns

SIZE_COLUMNS_PX = ("length_px", "breadth_px", "area_px2")
SIZE_COLUMNS_MM = ("length_mm", "breadth_mm", "area_mm2")
CHANNELS = ("red", "green", "blue")
NO_OUTLINES = "this model gives boxes and no outlines, so the seeds were not measured"
_TURN = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_EQUAL_AREA_RINGS = 0.9 * np.sqrt((np.arange(6) + 0.5) / 6)
"""They stop short of the edge, whose pixels are partly background."""


@dataclass(frozen=True)
class Scale:
    mm_per_px: float
    source: str
    """Where it came from, as in "a 23 mm coin"."""

    def __str__(self) -> str:
        return f"{self.mm_per_px:.4g} mm a pixel, from {self.source}"


@dataclass(frozen=True)
class SeedMeasures:
    sizes_px: np.ndarray
    """(n, 3): length and breadth, the sides of the tightest turned box round the outline, and its area."""
    colours: np.ndarray
    """(n, 3): the mean red, green and blue, in the photo's own levels."""
    at_edge: np.ndarray
    """(n,): which seeds reach the photo's edge, and so may be larger than they measure."""

    def to_table(self, scale: Scale | None) -> Columns:
        columns = dict(zip(SIZE_COLUMNS_PX, self.sizes_px.round(1).T.tolist(), strict=True))
        if scale:
            columns |= zip(SIZE_COLUMNS_MM, self.sizes(scale).round(4).T.tolist(), strict=True)
        columns |= zip(CHANNELS, self.colours.round(1).T.tolist(), strict=True)
        return columns | {"at_edge": self.at_edge.tolist()}

    def sizes(self, scale: Scale | None) -> np.ndarray:
        """Length, breadth and area in millimetres, or without a scale in pixels."""
        return self.sizes_px * (scale.mm_per_px if scale else 1.0) ** np.array([1, 1, 2])


def measure_seeds(pixels: np.ndarray, seeds: Detections) -> SeedMeasures | None:
    """Measure seeds in an RGB photo. A box says too little of a seed's shape, so they need outlines."""
    if seeds.outlines is None:
        return None
    weights = np.square(_rays(seeds)).sum(axis=2)[..., None] + 1e-9  # the area that each ray stands for
    along_rays = sample_rings(pixels, seeds, _EQUAL_AREA_RINGS).mean(axis=1)
    colours = (along_rays * weights).sum(axis=1) / weights.sum(axis=1)
    at_edge = ((seeds.outlines < 1) | (seeds.outlines > np.subtract(pixels.shape[1::-1], 1))).any(axis=(1, 2))
    return SeedMeasures(_outline_sizes_px(seeds.outlines), colours, np.asarray(at_edge))


def lengths_px(seeds: Detections) -> np.ndarray:
    """Each seed's length or, without outlines, the longer side of its box."""
    return (
        seeds.boxes[:, 2:].max(axis=1) if seeds.outlines is None else _outline_sizes_px(seeds.outlines)[:, 0]
    )


def _outline_sizes_px(outlines: np.ndarray) -> np.ndarray:
    """Return the length, breadth and area of each outline."""
    polygons = np.ascontiguousarray(outlines, np.float32)
    sizes = [(*sorted(cv2.minAreaRect(one)[1], reverse=True), cv2.contourArea(one)) for one in polygons]
    return np.reshape(sizes, (-1, 3))


def sample_rings(pixels: np.ndarray, seeds: Detections, shares: np.ndarray | tuple[float, ...]) -> np.ndarray:
    """Return (seeds, rings, rays, 3) colours, on rings at these shares of the way to each seed's edge."""
    places = seeds.centres[:, None, None] + np.reshape(shares, (-1, 1, 1)) * _rays(seeds)[:, None]
    x, y = np.moveaxis(places.astype(int).clip(0, np.array(pixels.shape[1::-1]) - 1), -1, 0)
    return pixels[y, x].astype(float)


def _rays(seeds: Detections) -> np.ndarray:
    """From each centre to its outline or, without one, to the ellipse that fills its box."""
    if seeds.outlines is None:
        return seeds.boxes[:, None, 2:] / 2 * np.column_stack([np.cos(_TURN), np.sin(_TURN)])
    return seeds.outlines - seeds.centres[:, None]
