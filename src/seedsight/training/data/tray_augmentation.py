"""Training pictures of trays, changed as another sowing, camera or lamp might change them."""

from collections.abc import Sequence

import cv2
import numpy as np

from seedsight.labels.scene import Scene
from seedsight.training.data.augmentation import warp_square

_GREY = np.full((3, 3), 1 / 3)
_HUE_TURN = np.array([(0, -1, 1), (1, 0, -1), (-1, 1, 0)]) / np.sqrt(3)


def vary_cell(rng: np.random.Generator, cells: Sequence[Scene]) -> Scene:
    """One cell's picture, as a grid that is a little off would cut it."""
    cell = cells[int(rng.integers(len(cells)))]
    side_px = len(cell.pixels)
    linear = random_turn(rng, 0.08) * rng.lognormal(0.02, 0.07)
    middle = side_px * rng.normal(0.5, 0.03, 2)
    pixels = warp(cell, linear, middle, side_px, cv2.BORDER_REPLICATE).pixels
    return Scene(recolour(rng, refocus(rng, pixels), 0.7), cell.boxes, cell.class_ids)


def random_turn(rng: np.random.Generator, most_radians: float) -> np.ndarray:
    """A 2x2 matrix: any of a square's eight symmetries, a further turn, and a slight stretch."""
    turn = rng.integers(4) * np.pi / 2 + rng.uniform(-most_radians, most_radians)
    cos, sin = np.cos(turn), np.sin(turn)
    return np.array([(cos, -sin), (sin, cos)]) * rng.lognormal(0, 0.04, 2) * (1, rng.integers(2) * 2 - 1)


def warp(scene: Scene, linear: np.ndarray, middle: np.ndarray, side_px: int, border: int) -> Scene:
    """The square round `middle`. Boxes turn as the ellipses inside them would."""
    pixels, centres = warp_square(scene, linear, middle, side_px, border)
    boxes = np.hstack([centres, np.sqrt(scene.boxes[:, 2:] ** 2 @ linear.T**2)])
    shown = np.flatnonzero((np.abs(boxes[:, :2] - side_px / 2) < side_px / 2 + boxes[:, 2:] / 8).all(axis=1))
    return Scene(pixels, boxes[shown], scene.class_ids[shown])


def refocus(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Leave the picture, soften it, or sharpen it as a phone does."""
    choice = rng.random()
    if choice < 0.3:
        return pixels
    soft = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.6, 1.2))
    amount = -rng.random() if choice < 0.5 else rng.uniform(0.3, 1.8)
    return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)


def recolour(rng: np.random.Generator, pixels: np.ndarray, strength: float) -> np.ndarray:
    """Change saturation, hue, tint, contrast and exposure, and at times burn out the highlights."""
    hue = rng.normal(0, 0.14 * strength)
    colours = np.cos(hue) * (np.eye(3) - _GREY) + np.sin(hue) * _HUE_TURN
    pixels = cv2.transform(pixels, _GREY + colours * rng.lognormal(-0.05, 0.28 * strength))
    levels = 0.36 * (np.linspace(0, 1, 256)[:, None, None] / 0.36) ** rng.lognormal(0, 0.22 * strength)
    if rng.random() < 0.3 * strength:
        ceiling = rng.uniform(0.44, 0.8) * rng.lognormal(0, 0.05, 3)
        levels = levels / (1 + (levels / ceiling) ** 8) ** (1 / 8)
    gains = rng.lognormal(0, 0.2 * strength) * rng.lognormal(0, 0.04 * strength, 3)
    return cv2.LUT(pixels, (255 * (levels * gains).clip(0, 1) + 0.5).astype(np.uint8))
