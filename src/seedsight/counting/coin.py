"""Finding a coin, whose known width gives a photo its scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.media.depth import to_8bit

MIN_COIN_PX = 30
"""On a smaller coin, half a pixel is an error of about 2%."""
_SEARCH_SIDE_PX = 720
_TURN = np.linspace(0, 2 * np.pi, 128, endpoint=False)
_RIM_SHARE = 0.7
"""The share of the rim that must lie on one ellipse. A seed, a glint or a shadow may hide the rest."""
_FLATTEST = 0.9
"""A coin seen from more than 25 degrees aside is flatter, and one scale no longer holds for the photo."""


@dataclass(frozen=True)
class Coin:
    centre: np.ndarray
    diameter_px: float
    """That of a circle with its area. A tilt shortens the coin as much as it does the seeds."""

    def covers(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points - self.centre, axis=-1) < self.diameter_px / 2

    def as_detections(self, classes: tuple[str, ...], class_id: int) -> Detections:
        rim = self.centre + self.diameter_px / 2 * np.column_stack([np.cos(_TURN), np.sin(_TURN)])[::4]
        box = np.array([[*self.centre, self.diameter_px, self.diameter_px]])
        return Detections(box, np.ones(1), np.array([class_id]), classes, rim[None])


def find_coins(pixels: np.ndarray, seeds: Detections) -> list[Coin]:
    """Return every solid disc in an RGB photo that is neither a round seed nor a dish."""
    pixels = to_8bit(pixels)
    seed_px = float(np.median(seeds.sizes_px)) if len(seeds) > 1 else 0
    coins: list[Coin] = []
    circles = _circles(pixels, max(MIN_COIN_PX, seed_px))
    held = np.array([circle.covers(seeds.centres).sum() for circle in circles])
    sizes_px = np.array([circle.diameter_px for circle in circles])
    # An empty dish has the size of the full ones.
    dish_px = sizes_px[(held >= 3) & (sizes_px > 4 * seed_px)].min(initial=np.inf)
    for circle, is_seed in zip(circles, (held > 0) & (sizes_px < 1.4 * seed_px), strict=True):
        is_part = any(coin.covers(circle.centre) for coin in coins)
        if not (is_seed or is_part or circle.diameter_px > 0.8 * dish_px) and (
            coin := _fit_rim(pixels, circle)
        ):
            coins.append(coin)
    return coins


def _circles(pixels: np.ndarray, least_px: float) -> list[Coin]:
    """Rough circles, the largest first. A brass coin may show in one channel only, so each is searched."""
    scale = min(1.0, _SEARCH_SIDE_PX / max(pixels.shape[:2]))
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    least, most = max(5, int(0.45 * least_px * scale)), min(small.shape[:2]) // 4
    circles = []
    for channel in cv2.split(cv2.GaussianBlur(small, (0, 0), 1)):
        found = cv2.HoughCircles(channel, cv2.HOUGH_GRADIENT_ALT, 1.5, least, None, 100, 0.7, least, most)
        circles += [] if found is None else [Coin(one[:2], 2 * one[2]) for one in found[0] / scale]
    return sorted(circles, key=lambda circle: -circle.diameter_px)


def _fit_rim(pixels: np.ndarray, rough: Coin) -> Coin | None:
    """Find the sharpest edge along rays from the centre, and fit an ellipse to those that agree."""
    radius = rough.diameter_px / 2
    directions = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
    reaches = radius * np.linspace(0.5, 1.3, 161)
    places = (rough.centre + directions[:, None] * reaches[:, None] - 0.5).astype(np.float32)
    corner = np.maximum(places.min(axis=(0, 1)).astype(int) - 2, 0)
    right, bottom = places.max(axis=(0, 1)).astype(int) + 3
    patch = pixels[corner[1] : bottom, corner[0] : right].astype(np.float32)
    rays = cv2.remap(
        patch, places - corner.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    face, ground = np.median(rays[:, :60], axis=(0, 1)), np.median(rays[:, -25:], axis=(0, 1))
    if np.abs(face - ground).max() < 10:  # a clear lid or a printed ring
        return None
    blur = max(2.0, 160 / radius)  # about 0.8 px
    edges = np.linalg.norm(np.gradient(cv2.GaussianBlur(rays, (0, 1), blur), axis=1), axis=2)
    edges[:, reaches < 0.85 * radius] = 0
    # The outermost strong edge, since a raised rim has an inner edge too.
    is_peak = (edges >= np.roll(edges, 1, 1)) & (edges >= np.roll(edges, -1, 1))
    strong = is_peak & (edges >= 0.5 * edges.max(axis=1, keepdims=True))
    points = rough.centre + directions * reaches[::-1][strong[:, ::-1].argmax(axis=1), None]
    rng = np.random.default_rng(0)
    tries = (points[rng.permutation(len(points))[:6]] for _ in range(100))
    on_rim = max((_on_ellipse(points, some, 0.5 + 0.015 * radius) for some in tries), key=np.sum)
    if on_rim.mean() < _RIM_SHARE:
        return None
    centre, axes, _ = cv2.fitEllipse(points[on_rim].astype(np.float32))
    is_coin = min(axes) >= _FLATTEST * max(axes) and max(axes) >= MIN_COIN_PX
    return Coin(np.array(centre), float(np.sqrt(np.prod(axes)))) if is_coin else None


def _on_ellipse(points: np.ndarray, through: np.ndarray, within_px: float) -> np.ndarray:
    centre, axes, angle_deg = cv2.fitEllipse(through.astype(np.float32))
    turned = (points - centre) @ (1, 1j) * np.exp(-1j * np.radians(angle_deg))
    shares = np.hypot(turned.real / max(axes[0], 1), turned.imag / max(axes[1], 1)) * 2
    return np.abs(shares - 1) * max(axes) / 2 <= within_px
