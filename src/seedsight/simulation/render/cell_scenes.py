"""Small patches of tray, seen square on, from which the shipped tray model learns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from seedsight.labels.scene import Scene
from seedsight.media.depth import as_rgb
from seedsight.simulation.render.cell_beds import render_bed
from seedsight.simulation.render.plants import USUAL_REACH, grow, random_plants
from seedsight.simulation.render.seeds import smooth_noise
from seedsight.simulation.render.soil import random_medium, render_soil
from seedsight.simulation.render.sowing import SEED_KINDS, KernelLot, random_kernels, random_seeds, sow
from seedsight.trays.views import level_cells

SCENE_CELLS, SCENE_CELL_PX = 3, 96
"""A scene is this many cells along each side, each of this many pixels."""
_CROPS = {"plants": 0.42, "maize": 0.24, "flat": 0.2, "long": 0.08, "round": 0.03, "pelleted": 0.03}
_GREY_SHARES = {"maize": 0.55, "plants": 0.08, "long": 0.2}
_FURTHEST = 0.43
"""How far a seed or a stem may be from the middle of its cell, in cells."""
_TOLD_BY_SHAPE_MM = 7
_SMALL_SEED_PX = 13
"""Seeds shorter than this are thin enough to lie partly on each other."""
_LUMA = np.array([0.3, 0.59, 0.11])
_Look = TypeVar("_Look")


def render_cells(
    rng: np.random.Generator,
    seeds: np.ndarray,
    cell_px: int,
    cell_mm: float,
    lot: KernelLot,
    length_mm: float,
    visible: tuple[float, float] = (0.2, 1.9),
) -> Scene:
    """Cells that hold `seeds`, (rows, columns), with visible shares drawn from `visible` and cut at 1."""
    height, width = np.multiply(seeds.shape, cell_px)
    soil = render_soil(rng, random_medium(rng), height, width, cell_px / cell_mm)
    canvas, opening = render_bed(rng, soil, cell_px, cell_mm)
    length_px = length_mm * cell_px / cell_mm
    boxes = _sow_cells(rng, canvas, seeds, opening, lot, length_px, visible)
    return Scene(_photograph(rng, canvas, length_px), boxes, np.zeros(len(boxes), int))


def render_scenes(rng: np.random.Generator, count: int) -> list[Scene]:
    """Patches of any crop, as the shipped model sees them. They share one soil, which is slow to draw."""
    side_px, cell_mm = SCENE_CELLS * SCENE_CELL_PX, rng.triangular(23, 44, 54)
    soil = render_soil(rng, random_medium(rng), side_px, side_px, SCENE_CELL_PX / cell_mm)
    shifts = SCENE_CELL_PX * rng.integers(SCENE_CELLS, size=(count, 2))
    return [_render_scene(rng, np.roll(soil, shift, (0, 1)), cell_mm) for shift in shifts]


def _render_scene(rng: np.random.Generator, soil: np.ndarray, cell_mm: float) -> Scene:
    crop = str(rng.choice(list(_CROPS), p=list(_CROPS.values())))
    plants, grey = crop == "plants", rng.random() < _GREY_SHARES.get(crop, 0.03)
    shape = SCENE_CELLS, SCENE_CELLS
    if plants and rng.random() < 0.6:  # watered
        soil = soil * np.float32(min(1, rng.uniform(0.1, 0.25) / soil.mean()))
    canvas, opening = render_bed(rng, soil, SCENE_CELL_PX, cell_mm, algae=rng.random() < 0.03 + 0.37 * plants)
    # Without many unsown scenes, a network that sees no seed would take the likeliest crumbs for the lot.
    empty_share = rng.choice([1, 0.8, rng.uniform(0.08, 0.45)], p=(0.12, 0.03, 0.85))
    extras = rng.poisson((0.2 if plants else 0.8) * rng.random(), shape)
    counts = (rng.random(shape) > empty_share) * (1 + extras.clip(0, 3))
    # A few cells hold something else: a seed of another lot, or one that has not sprouted.
    odd = counts * (rng.random(shape) < 0.25) * (rng.random() < 0.1)
    odd_crop = str(rng.choice(["maize", *SEED_KINDS]))
    odd_boxes, _ = _sow_crop(rng, canvas, odd, opening, odd_crop, cell_mm, grey)
    if plants:
        boxes, detail_px = _plant_cells(rng, canvas, counts - odd, opening, grey)
    else:
        boxes, detail_px = _sow_crop(rng, canvas, counts - odd, opening, crop, cell_mm, grey)
    pixels = _photograph(rng, canvas, detail_px / (2 if grey else 1))  # in grey, texture must tell
    if grey:
        pixels = as_rgb(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    boxes = np.vstack([boxes, odd_boxes])
    return Scene(level_cells(pixels, SCENE_CELL_PX), boxes, np.zeros(len(boxes), int))


def _sow_crop(
    rng: np.random.Generator,
    canvas: np.ndarray,
    seeds: np.ndarray,
    opening: float,
    crop: str,
    cell_mm: float,
    grey: bool,
) -> tuple[np.ndarray, float]:
    """Sow a random lot, and return the seeds' boxes and their usual length in pixels."""
    if crop == "maize":
        # A kernel is large enough to be told by its smooth face. In grey, a corner of one is only a crumb.
        draw, length_mm = partial(random_kernels, rng), rng.uniform(7, 12.5)
        visible, contrast = ((0.45, 2.4), 0.06) if grey else ((0.2, 2), 0.25)
    else:
        draw, length_mm = partial(random_seeds, rng, crop), rng.uniform(*SEED_KINDS[crop])
        visible, contrast = (0.6, 3), 0.25
    by_colour = length_mm < _TOLD_BY_SHAPE_MM
    lot = _visible(draw, lambda lot: lot.look.colour, canvas, grey, contrast, by_colour=by_colour)
    if lot is None:
        return np.zeros((0, 4)), length_mm * SCENE_CELL_PX / cell_mm
    lot = replace(lot, blotches=rng.random() ** (1 if crop == "maize" else 3))
    length_px = max(6, length_mm * SCENE_CELL_PX / cell_mm)
    return _sow_cells(rng, canvas, seeds, opening, lot, length_px, visible), length_px


def _visible(
    draw: Callable[[], _Look],
    colour_of: Callable[[_Look], np.ndarray],
    canvas: np.ndarray,
    grey: bool,
    contrast: float,
    *,
    by_colour: bool,
) -> _Look | None:
    """A look that stands out from the medium, or None. An unseen crop would teach the network to guess.

    A crop that can be told only `by_colour` must also differ from nearly all of the medium's grit.
    """
    cells = canvas.reshape(SCENE_CELLS, SCENE_CELL_PX, SCENE_CELLS, SCENE_CELL_PX, 3)
    middles = cells[:, 24:72:4, :, 24:72:4].reshape(-1, 3).clip(0, 1)
    medium = np.median(middles, axis=0)
    for _ in range(30):
        look = draw()
        colour = colour_of(look).clip(0, 1)
        brighter, gaps = float((colour - medium) @ _LUMA), 0.9 * colour - middles
        alike = (np.abs(gaps @ _LUMA) < 0.2) & (grey | (np.ptp(gaps, axis=1) < 0.14))
        # Soil is full of shadows, so a dark thing is harder to see in it than a bright one.
        clear = max(brighter, -0.7 * brighter, 0 if grey else np.ptp(colour - medium)) > contrast
        if clear and not (by_colour and alike.mean() > 0.012):
            return look
    return None


def _sow_cells(
    rng: np.random.Generator,
    canvas: np.ndarray,
    seeds: np.ndarray,
    opening: float,
    lot: KernelLot,
    length_px: float,
    visible: tuple[float, float],
) -> np.ndarray:
    cell_px = len(canvas) // len(seeds)
    reach_px = max(0.1 * cell_px, min(opening / 2, _FURTHEST) * cell_px - 0.35 * length_px)
    scatter = rng.uniform(0.12, 0.55)
    boxes = []
    for (row, column), count in np.ndenumerate(seeds):
        for place in _places(rng, count, length_px, reach_px, scatter, touching_share=0.5):
            x, y = (np.array([column, row]) + 0.5) * cell_px + place
            share = min(1, rng.uniform(*visible))
            boxes.append(sow(rng, canvas, lot, x, y, length_px * rng.uniform(0.84, 1.16), share))
    found = np.reshape(boxes, (-1, 4))
    return found[found[:, 2] > 0]


def _plant_cells(
    rng: np.random.Generator, canvas: np.ndarray, counts: np.ndarray, opening: float, grey: bool
) -> tuple[np.ndarray, float]:
    """Grow a random crop, and return a box round each plant's heart, and the size of a small leaf."""
    look = _visible(
        partial(random_plants, rng), lambda look: look.colour, canvas, grey, 0.24, by_colour=False
    )
    if look is None:
        return np.zeros((0, 4)), SCENE_CELL_PX / 4
    least, most = USUAL_REACH[look.kind]
    usual_px = SCENE_CELL_PX * least * (most / least) ** rng.random() ** 1.3
    room_px, scatter = min(opening / 2 - 0.03, _FURTHEST) * SCENE_CELL_PX, rng.uniform(0.2, 0.6)
    # Large plants in the cells round the scene reach into it.
    around = np.pad(counts, 1, constant_values=usual_px > 0.35 * SCENE_CELL_PX)
    places = [
        (np.array([column, row]) - 0.5) * SCENE_CELL_PX + place
        for (row, column), count in np.ndenumerate(around)
        for place in _places(rng, count, min(1.5 * usual_px, 0.45 * SCENE_CELL_PX), room_px, scatter, 0.3)
    ]
    hearts = np.reshape(places, (-1, 2))
    reach_px = usual_px * rng.lognormal(0, rng.uniform(0.08, 0.25), len(hearts))
    late = rng.random(len(hearts)) < 0.14
    reach_px = np.maximum(np.where(late, reach_px * rng.uniform(0.25, 0.65, len(hearts)), reach_px), 6.5)
    grow(rng, canvas, replace(look, true_leaves=look.true_leaves / 3), hearts[late], reach_px[late])
    grow(rng, canvas, look, hearts[~late], reach_px[~late])
    sides_px = (1.6 * reach_px).clip(None, 0.33 * SCENE_CELL_PX)
    inside = ((hearts > 0) & (hearts < len(canvas))).all(axis=1)
    return np.column_stack([hearts, sides_px, sides_px])[inside], 0.9 * usual_px


def _places(
    rng: np.random.Generator,
    count: int,
    length_px: float,
    reach_px: float,
    scatter: float,
    touching_share: float,
) -> list[np.ndarray]:
    """Where the seeds of a cell lie, from its middle. Many of the later ones touch the one before."""
    places: list[np.ndarray] = []
    closest = 0.55 if length_px < _SMALL_SEED_PX else 0.65
    for _ in range(count):
        for _ in range(30):
            place = rng.normal(0, scatter * reach_px, 2) * (2 if rng.random() < 0.15 else 1)
            if places and rng.random() < touching_share:
                turn = rng.uniform(0, 2 * np.pi)
                place = places[-1] + rng.uniform(closest, 1.1) * length_px * np.array(
                    [np.cos(turn), np.sin(turn)]
                )
            place *= min(1, reach_px / (np.linalg.norm(place, 3) + 1e-9))
            if all(np.hypot(*place - other) > closest * length_px for other in places):
                break
        places.append(place)
    return places


def _photograph(rng: np.random.Generator, canvas: np.ndarray, detail_px: float) -> np.ndarray:
    """Uneven and coloured light, haze, and a camera that still resolves things of `detail_px`."""
    height, width = canvas.shape[:2]
    light = 1 + rng.uniform(0, 0.12) * smooth_noise(rng, height, width, 200)
    if rng.random() < 0.12:  # the shadow of a frame or a hand
        light *= 1 - rng.uniform(0.2, 0.6) * (4 * smooth_noise(rng, height, width, 150)).clip(0, 1)
    canvas *= light[..., None]
    lamp = rng.lognormal(0, 0.3 if rng.random() < 0.1 else 0.06, 3) * rng.lognormal(0, 0.2)
    lamp /= max(1, float((lamp * np.median(canvas[::9, ::9], axis=(0, 1))).max()) / 0.95)
    haze = 0.3 * rng.random() ** 5 * rng.uniform(0.6, 1, 3)
    canvas = cv2.transform(canvas, np.column_stack([np.diag(lamp * (1 - haze)), haze]))
    scale = max(1 - 0.76 * rng.random() ** 3, min(1, 6.5 / detail_px))
    if scale < 0.9:
        canvas = cv2.resize(canvas, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas = cv2.GaussianBlur(canvas, (0, 0), 0.25 + 0.55 * rng.random() ** 4)
    if rng.random() < 0.12 and scale * detail_px > 8:
        shake = np.eye(3, dtype=np.float32) if rng.random() < 0.5 else np.ones((1, 3), np.float32)
        canvas = cv2.filter2D(canvas, -1, shake / 3)
    canvas += 0.025 * rng.random() ** 3 * rng.standard_normal((*canvas.shape[:2], 1), np.float32)
    if rng.random() < 0.45:  # a phone's sharpening
        soft, amount = cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.8, 2)), rng.uniform(0.3, 1.5)
        canvas = cv2.addWeighted(canvas, 1 + amount, soft, -amount, 0)
    pixels = cv2.convertScaleAbs(cv2.max(canvas, np.zeros(3)), alpha=255)
    if rng.random() < 0.4:
        _, content = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, rng.integers(65, 96)])
        pixels = np.ascontiguousarray(cv2.imdecode(content, cv2.IMREAD_COLOR)[..., ::-1])
    return cv2.resize(pixels, (width, height))
