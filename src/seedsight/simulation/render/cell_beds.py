"""A few cells before anything is sown in them: plastic or foam round a medium, or a sheet of sponge."""

import cv2
import numpy as np

from seedsight.simulation.render.seeds import SeedLook, Sprite, hsv, paste, render_seed, smooth_noise
from seedsight.simulation.render.soil import add_algae, press_hole


def render_bed(
    rng: np.random.Generator, soil: np.ndarray, cell_px: int, cell_mm: float, *, algae: bool = False
) -> tuple[np.ndarray, float]:
    """Float RGB cells, mostly filled from a picture of soil, and the share of their pitch that is open."""
    height, width = soil.shape[:2]
    shape = height // cell_px, width // cell_px
    sheet = rng.random() < 0.05
    if sheet:
        canvas = _sponge(rng, height, width)
    else:
        damp = rng.lognormal(0, 0.25 * rng.random(), (*shape, 1)) * rng.lognormal(0, 0.02, (*shape, 3))
        canvas = soil * cv2.resize(damp.astype(np.float32), (width, height), interpolation=cv2.INTER_NEAREST)
        if rng.random() < 0.38:
            _scatter_perlite(rng, canvas, cell_px, cell_mm)
    if algae:
        add_algae(rng, canvas, cell_px / cell_mm)
    depth = rng.uniform(0, 0.75) * (sheet or rng.random() < 0.5)
    radius_px = cell_px * rng.uniform(0.06, 0.2)
    for row, column in np.ndindex(shape):
        x, y = (np.array([column, row]) + rng.normal(0.5, 0.04, 2)) * cell_px
        press_hole(canvas, x, y, radius_px * rng.uniform(0.8, 1.2), depth * rng.uniform(0.3, 1))
    return canvas, 0.6 if sheet else _add_walls(rng, canvas, cell_px)


def _scatter_perlite(rng: np.random.Generator, canvas: np.ndarray, cell_px: int, cell_mm: float) -> None:
    """Worn grains, as round as seeds, that differ from them in being rough, grey and of many sizes.

    Some cells get many and some few. Being light, they roll to the walls, and lie against each other.
    """
    white = hsv(rng.choice([0.07, 0.6]), rng.uniform(0, 0.14), rng.uniform(0.55, 1.05))
    look = SeedLook(
        colour=white,
        crown_colour=white,
        width_share=0.75,
        taper=0.15,
        squareness=2.3,
        markings=0,
        edge_shade=rng.uniform(0.1, 0.45),
        mottling=rng.uniform(0.04, 0.12),
        wrinkles=rng.uniform(0.01, 0.12),
        gloss=0,
        variety=rng.uniform(1.5, 3.5),
    )
    usual_px = rng.uniform(2.8, 5.4) * cell_px / cell_mm
    grains = [render_seed(rng, look, usual_px * size) for size in np.geomspace(0.5, 1.55, 10)]
    usual_count, outwards = rng.uniform(0.08, 0.6) * (cell_mm / 10) ** 2, rng.uniform(0.35, 1)
    for row, column in np.ndindex(len(canvas) // cell_px, canvas.shape[1] // cell_px):
        place = np.zeros(2)
        for number in range(rng.poisson(usual_count * rng.gamma(2, 0.5))):
            if number and rng.random() < 0.3:
                place += rng.normal(0, 0.7 * usual_px, 2)
            else:
                place = rng.uniform(-1, 1, 2)
                place *= 0.4 * cell_px * np.abs(place).max() ** (outwards - 1)
            grain = grains[rng.integers(len(grains))]
            grey = grain.colour.mean(axis=2, keepdims=True) * (white / white.mean()) * rng.uniform(0.6, 1.1)
            turns = int(rng.integers(4))
            x, y = (np.array([column, row]) + 0.5) * cell_px + place
            paste(canvas, Sprite(np.rot90(grey, turns), np.rot90(grain.alpha, turns)), x, y, shadow=0.5)


def _sponge(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """White sponge, rockwool or dark foam."""
    colour = (
        hsv(rng.random(), rng.uniform(0, 0.1), rng.uniform(0.7, 1.05)),
        hsv(rng.uniform(0.09, 0.17), rng.uniform(0.25, 0.6), rng.uniform(0.45, 0.85)),
        hsv(rng.random(), rng.uniform(0, 0.3), rng.uniform(0.12, 0.4)),
    )[rng.choice(3, p=(0.55, 0.3, 0.15))]
    light = 1 + sum(0.09 * rng.random() ** 2 * smooth_noise(rng, height, width, px) for px in (1.5, 4, 40))
    return np.multiply.outer(light, colour)


def _add_walls(rng: np.random.Generator, canvas: np.ndarray, cell_px: int) -> float:
    """Lay the tray over the medium, a little off the grid, and return the share that is open."""
    height, width = canvas.shape[:2]
    opening, power = rng.uniform(0.7, 0.95), rng.choice([2, 4, 6, 12, 24]).item()
    steps = np.abs((np.arange(cell_px, dtype=np.float32) + 0.5) * 2 / cell_px - 1)
    radius = (steps**power + steps[:, None] ** power) ** (1 / power)
    slip_px = np.rint(rng.normal(0, 0.025 * cell_px, 2)).astype(int)

    def tiled(cell: np.ndarray) -> np.ndarray:
        return np.tile(np.roll(cell, slip_px, (0, 1)), (height // cell_px, width // cell_px))

    outside_px = tiled((radius - opening) * cell_px / 2)
    plastic = _plastic(rng, outside_px, cell_px)
    if rng.random() < 0.4:  # vents, pegs or stickers where four cells meet
        corner_px = np.hypot(1 - steps, 1 - steps[:, None]) * cell_px / 2
        dot = tiled((rng.uniform(0.04, 0.1) * cell_px - corner_px).clip(0, 1))[..., None]
        plastic += (hsv(rng.random(), 0.7 * rng.random() ** 2, rng.random() ** 2) - plastic) * dot
    if rng.random() < 0.35:  # the medium has sunk, so one side of the wall is in view
        sunk_px = np.roll(outside_px, np.rint(rng.normal(0, 0.06 * cell_px, 2)).astype(int), (0, 1))
        side = (sunk_px + 1.5 * smooth_noise(rng, height, width, 8) + rng.uniform(0, 4)).clip(0, 1)
        canvas += (plastic * rng.uniform(0.15, 0.8) - canvas) * side[..., None]
    canvas *= (1 - rng.uniform(0, 0.8) * np.exp(outside_px.clip(None, 0) / rng.uniform(1, 6)))[..., None]
    spill = rng.uniform(0, 1.6) * smooth_noise(rng, height, width, rng.uniform(3, 9))
    wall = (outside_px + spill + 0.5).clip(0, 1)
    wall *= (3 * (smooth_noise(rng, height, width, rng.uniform(2, 7)) + rng.uniform(1, 5))).clip(0, 1)
    canvas += (plastic - canvas) * wall[..., None]
    return opening


def _plastic(rng: np.random.Generator, outside_px: np.ndarray, cell_px: int) -> np.ndarray:
    """Black, white or coloured plastic that shines along its edges, or beaded and stained foam."""
    height, width = outside_px.shape
    kind = rng.choice(["black", "white", "coloured", "foam"], p=(0.48, 0.2, 0.12, 0.2))
    colour = hsv(rng.random(), rng.uniform(0, 0.12), rng.uniform(0.6, 1.25))
    if kind == "black":
        colour = hsv(rng.uniform(0.48, 0.78), rng.uniform(0, 0.65), rng.uniform(0.05, 0.55))
    elif kind == "coloured":
        colour = hsv(rng.random(), rng.uniform(0.3, 0.9), rng.uniform(0.3, 0.9))
    plastic = colour * (1 + 0.06 * smooth_noise(rng, height, width, cell_px / 3))[..., None]
    if kind == "foam":
        cracks = np.exp(-8 * smooth_noise(rng, height, width, rng.uniform(3, 7)) ** 2)
        stains = (smooth_noise(rng, height, width, rng.uniform(4, 20)) - rng.uniform(0, 1.5)).clip(0, 1)
        dirt = hsv(rng.uniform(0.07, 0.22), rng.uniform(0.3, 0.8), rng.uniform(0.3, 0.8))
        return plastic + (dirt - plastic) * (rng.uniform(0, 0.6) * cracks + stains).clip(0, 1)[..., None]
    shine = rng.uniform(0, 0.45) * smooth_noise(rng, height, width, cell_px / 4).clip(0, 2)
    return plastic + (shine * np.exp(-(((outside_px - 1.5) / 1.2) ** 2)))[..., None]
