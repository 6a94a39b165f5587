"""Labelled seeds moved onto other soil, so that a few photos teach the seed and not the sowing."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from seedsight.labels.scene import Scene
from seedsight.simulation.render.cell_scenes import render_cells
from seedsight.simulation.render.seeds import overlap
from seedsight.simulation.render.sowing import random_kernels
from seedsight.training.data.tray_augmentation import random_turn, recolour, refocus, warp
from seedsight.trays.views import level_cells

_BURIED_SHARE = 0.35
_ON_EDGE_SHARE = 0.15
"""The share of the moved seeds that are squeezed, as a flat seed looks when it stands on its edge."""


def render_bare_soils(count: int, cell_px: int) -> list[Scene]:
    """Levelled, unsown cells with all manner of chips and grit."""
    rng = np.random.default_rng(0)
    no_seeds = np.zeros((1, 1) if cell_px >= 128 else (2, 2), int)
    bare = (
        render_cells(rng, no_seeds, cell_px, rng.uniform(30, 50), random_kernels(rng), 9)
        for _ in range(count)
    )
    return [Scene(level_cells(soil.pixels, cell_px), soil.boxes, soil.class_ids) for soil in bare]


@dataclass(frozen=True)
class CellCrops:
    """Crops that lie within one cell, at times with its seeds covered by soil."""

    side_px: int
    cell_px: int
    zoom: float = 1

    def cut(self, rng: np.random.Generator, scene: Scene) -> Scene:
        middle = (rng.integers(np.array(scene.pixels.shape[1::-1]) // self.cell_px) + 0.5) * self.cell_px

        def view(linear: np.ndarray, play_px: float) -> Scene:
            place = middle + rng.uniform(-play_px, play_px, 2)
            return warp(scene, linear, place, self.side_px, cv2.BORDER_REPLICATE)

        linear = random_turn(rng, 0.08) * rng.lognormal(0.02, 0.08) * self.zoom
        crop = view(linear, (self.cell_px - self.side_px) / 4 + 0.04 * self.cell_px)
        if len(crop.boxes) and rng.random() < _BURIED_SHARE:
            return _buried(crop, view(random_turn(rng, 0), 0.2 * self.cell_px))
        return crop


@dataclass(frozen=True)
class Transplanting:
    """Draws crops of the photos or of rendered soils, and sows labelled seeds from any photo on them."""

    crops: CellCrops
    soils: Sequence[Scene]
    soil_share: float = 0.1
    seeds_per_crop: float = 0.3

    def __call__(self, rng: np.random.Generator, scenes: Sequence[Scene]) -> Scene:
        grounds = self.soils if rng.random() < self.soil_share else scenes
        crop = self.crops.cut(rng, grounds[int(rng.integers(len(grounds)))])
        donor, boxes = scenes[int(rng.integers(len(scenes)))], crop.boxes
        for _ in range(rng.poisson(self.seeds_per_crop)):
            place = rng.uniform(0, len(crop.pixels), 2)
            boxes = transplant(rng, donor, crop.pixels, boxes, place, touching_share=0.3, relit=True)
        return Scene(recolour(rng, refocus(rng, crop.pixels), 0.8), boxes, np.zeros(len(boxes), int))


def _buried(crop: Scene, soil: Scene) -> Scene:
    """The crop with its seeds replaced by the same places in `soil`, unless that has seeds there."""
    cover = _seed_mask(len(crop.pixels), crop.boxes, 1.5)
    if (cover * _seed_mask(len(soil.pixels), soil.boxes, 1.3)).max() > 0.1:
        return crop
    pixels = cv2.blendLinear(soil.pixels, crop.pixels, cover, 1 - cover)
    return Scene(pixels, crop.boxes[:0], crop.class_ids[:0])


def _seed_mask(side_px: int, boxes: np.ndarray, reach: float) -> np.ndarray:
    masks = [oval_mask(side_px, box, reach) for box in boxes]
    return np.max([np.zeros((side_px, side_px)), *masks], axis=0).astype(np.float32)


def oval_mask(side_px: int, box: np.ndarray, reach: float) -> np.ndarray:
    """A square that is 1 in the box's middle, and fades to 0 at `reach` times the ellipse inside the box."""
    steps = np.arange(side_px) + 0.5
    radius = np.hypot((steps - box[0]) / (box[2] / 2), (steps[:, None] - box[1]) / (box[3] / 2))
    return ((reach - radius) / 0.25).clip(0, 1)


def transplant(
    rng: np.random.Generator,
    donor: Scene,
    pixels: np.ndarray,
    boxes: np.ndarray,
    place: np.ndarray,
    *,
    touching_share: float,
    zoom: float = 1,
    relit: bool = False,
) -> np.ndarray:
    """Paste one of the donor's seeds at `place` or against a seed, and return `boxes` with its box added."""
    if not len(donor.boxes):
        return boxes
    source = donor.boxes[rng.integers(len(donor.boxes))]
    side_px = 2 * int(0.8 * zoom * source[2:].max()) + 3
    linear = random_turn(rng, 0) * rng.lognormal(0, 0.12) * zoom
    if rng.random() < _ON_EDGE_SHARE:
        linear = random_turn(rng, np.pi) @ np.diag([1, rng.uniform(0.35, 0.65)]) @ linear
    sides = np.sqrt(linear**2 @ source[2:] ** 2)
    # One paste in four is the soil beside the seed, so that a seam does not give a seed away.
    decoy = rng.random() < 0.25
    middle = source[:2] + decoy * rng.normal(0, 2 * side_px, 2)
    patch = warp(donor, linear, middle, side_px, cv2.BORDER_REPLICATE)  # a mirrored seed would have no box
    if len(boxes) and rng.random() < touching_share:
        other, turn = boxes[rng.integers(len(boxes))], rng.uniform(0, 2 * np.pi)
        place = other[:2] + (other[2:] + sides) * rng.uniform(0.38, 0.6) * (np.cos(turn), np.sin(turn))
    gaps = np.hypot(*((boxes[:, :2] - place) / (boxes[:, 2:] + sides)).T)
    if (
        len(patch.boxes) != (0 if decoy else 1)
        or (gaps < 0.37).any()
        or not (0 <= place.min() <= place.max() < len(pixels))
    ):
        return boxes

    box = np.array([side_px / 2, side_px / 2, *sides])
    upright = oval_mask(side_px, np.array([*box[:2], *source[2:]]), rng.uniform(1.05, 1.3))
    moved = np.column_stack([linear, (np.eye(2) - linear) @ np.full(2, side_px // 2)])
    alpha = cv2.warpAffine(upright, moved, (side_px, side_px))[..., None]
    colour = _relit(rng, patch.pixels, alpha[..., 0]) if relit else patch.pixels
    where, part = overlap(pixels, side_px, *place)
    # The soil that comes with a seed must not hide the seeds that are there.
    alpha = alpha[part] * (1 - _seed_mask(len(pixels), boxes, 0.9)[where][..., None])
    pixels[where] = pixels[where] * (1 - alpha) + colour[part] * alpha
    return boxes if decoy else np.vstack([boxes, [*np.floor(place) + 0.5, *sides]])


def _relit(rng: np.random.Generator, pixels: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    # On pale soil a seed stands out by its colour alone. A white seed, dimmed, would be a clod.
    middle_rgb = pixels[alpha > 0.9 * alpha.max()].mean(axis=0)
    dimming = min(0.5, 1.2 * np.ptp(middle_rgb) / (middle_rgb.max() + 1))
    return recolour(rng, pixels, 0.3) * (1 - dimming * rng.random() * (rng.random() < 0.5))
