"""Rendered photos of whole plug trays, with their true grids and seeds."""

from dataclasses import dataclass

import cv2
import numpy as np

from seedsight.simulation.render.seeds import hsv, smooth_noise
from seedsight.simulation.render.surfaces import photograph
from seedsight.simulation.render.tray_body import Filling, TrayLook, random_tray, render_body
from seedsight.trays.grid import Grid, project, tray_nodes


@dataclass(frozen=True)
class RenderedTray:
    pixels: np.ndarray
    grid: Grid
    """Numbered as the tray was before it was turned, and as `seeds` is."""
    seeds: np.ndarray
    """How many are in each cell, (rows, columns)."""
    boxes: np.ndarray
    """Each seed's centre x, centre y, width and height in the photo."""


def render_tray(
    rng: np.random.Generator,
    rows: int,
    columns: int,
    *,
    seeds: np.ndarray | None = None,
    cell_px: int = 64,
    turn_deg: float = 0,
    tilt_deg: float = 0,
    margin_cells: float = 1,
    filling: Filling = "kernels",
    neighbours: bool = False,
    glare: float = 0,
    look: TrayLook | None = None,
    bench: np.ndarray | None = None,
) -> RenderedTray:
    """A photo of a tray on a bench. Without `seeds`, 6% of cells are missed and 4% hold two.

    The frame lies `margin_cells` beyond the outermost cells, so a negative margin cuts the tray.
    `glare`, from 0 to 1, adds a bright patch and shade. Pass one `look` to get many trays of one kind.
    `bench` is its colour, as RGB from 0 to 1.
    """
    look = look or random_tray(rng)
    if seeds is None:
        seeds = rng.choice(3, (rows, columns), p=(0.06, 0.9, 0.04))
    seeds = np.reshape(seeds, (rows, columns)).astype(int) * (filling != "bare")
    body, boxes = render_body(rng, look, seeds, cell_px, filling)
    flat_nodes = tray_nodes(rows, columns) * cell_px
    camera, size = camera_view(flat_nodes, turn_deg, tilt_deg, rng.uniform(0, 360), margin_cells * cell_px)

    canvas = _bench(rng, size, bench)
    rim_px = (len(body) - rows * cell_px) / 2
    for offset in (_beside(rng, body, cell_px) if neighbours else []) + [np.zeros(2)]:
        _lay(canvas, body, camera @ _shift(offset - rim_px))
    if glare:
        light = smooth_noise(rng, size[1], size[0], max(size) / 3)[..., None]
        canvas = canvas * (1 + 0.35 * glare * light.clip(-2, 0)) + 0.3 * glare * (light - 0.5).clip(0, 1.5)
    boxes[:, :2] = project(camera, boxes[:, :2])
    return RenderedTray(photograph(rng, canvas, cell_px / 4), Grid(project(camera, flat_nodes)), seeds, boxes)


def camera_view(
    points: np.ndarray, turn_deg: float, tilt_deg: float, toward_deg: float, margin_px: float = 0
) -> tuple[np.ndarray, tuple[int, int]]:
    """The homography and the picture size (width, height) of a turned, tilted look at a plane's points."""
    points = points.reshape(-1, 2)
    distance_px = 1.2 * np.linalg.norm(np.ptp(points, axis=0))
    tilt = np.radians(tilt_deg)
    leaning = np.array([(1, 0, 0), (0, np.cos(tilt), 0), (0, np.sin(tilt) / distance_px, 1)])
    camera = _turn(turn_deg + toward_deg) @ leaning @ _turn(-toward_deg) @ _shift(-points.mean(axis=0))
    seen = project(camera, points)
    width, height = np.rint(np.ptp(seen, axis=0) + 2 * margin_px).astype(int).tolist()
    return _shift(margin_px - seen.min(axis=0)) @ camera, (width, height)


def _turn(degrees: float) -> np.ndarray:
    return np.vstack([cv2.getRotationMatrix2D((0, 0), -degrees, 1), (0, 0, 1)])


def _shift(offset: np.ndarray) -> np.ndarray:
    return np.array([(1, 0, offset[0]), (0, 1, offset[1]), (0, 0, 1)])


def _bench(rng: np.random.Generator, size: tuple[int, int], colour: np.ndarray | None) -> np.ndarray:
    light = 1 + sum(
        0.06 * rng.random() * smooth_noise(rng, size[1], size[0], grain) for grain in (3, 20, 150)
    )
    if colour is None:
        colour = hsv(rng.random(), 0.7 * rng.random() ** 2, rng.uniform(0.2, 0.9))
    return np.multiply.outer(light, colour)


def _beside(rng: np.random.Generator, body: np.ndarray, cell_px: int) -> list[np.ndarray]:
    """Where trays lie that stand against each side of this one, roughly in line with it."""
    sides = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    gaps, slips = rng.uniform(0, 0.4 * cell_px, (4, 1)), rng.normal(0, 0.2 * cell_px, (4, 1))
    return list(sides * (np.array(body.shape[1::-1]) + gaps) + sides[:, ::-1] * slips)


def _lay(canvas: np.ndarray, body: np.ndarray, homography: np.ndarray) -> None:
    """Draw a tray, and the shadow round it."""
    to_indices = _shift(np.full(2, -0.5)) @ homography @ _shift(np.full(2, 0.5))
    size = canvas.shape[1::-1]
    cover = cv2.warpPerspective(np.ones(body.shape[:2], np.float32), to_indices, size)
    canvas *= ((1 - cover) * (1 - 0.8 * cv2.blur(cover, (9, 9))))[..., None]
    canvas += cv2.warpPerspective(body, to_indices, size)
