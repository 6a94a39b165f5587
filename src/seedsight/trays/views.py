"""A tray as a model sees it. Teaching and inspection both come through here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from seedsight.detection.classifier import to_square
from seedsight.detection.model_file import ModelInfo
from seedsight.media.depth import as_rgb, to_8bit
from seedsight.media.photos import read_reduced_photo
from seedsight.trays.grid import Grid
from seedsight.trays.grid_search import read_grid
from seedsight.trays.layout import Layout

SOIL_LEVEL = 0.36
"""The grey, from 0 to 1, that the soil of every tray is brought to."""
_ENOUGH_DETAIL = 0.65
"""A reduced photo is used if it has this share of the resolution that the model works at."""


@dataclass(frozen=True)
class TrayPhoto:
    pixels: np.ndarray
    grid: Grid
    """In `pixels`, which are `scale` times the size of the photo."""
    scale: float


def read_tray(
    path: Path,
    wanted_cell_px: Callable[[Grid], float],
    layout: Layout | None = None,
    corners: ArrayLike | None = None,
) -> TrayPhoto:
    """Find the tray in a photo, decoding no more of its detail than the cells need."""
    pixels, grid, scale = read_grid(path, layout, corners)
    shortfall = _ENOUGH_DETAIL * wanted_cell_px(grid) / grid.cell_px
    if scale == 1 or shortfall <= 1:
        return TrayPhoto(pixels, grid, scale)
    pixels, finer_scale = read_reduced_photo(path, round(min(pixels.shape[:2]) * shortfall))
    return TrayPhoto(pixels, grid.scaled(finer_scale / scale), finer_scale)


def tray_view(info: ModelInfo, pixels: np.ndarray, grid: Grid, cell_px: int) -> np.ndarray:
    """The tray square on, as the model sees it."""
    return levelled_for(info, straighten(pixels, grid, cell_px), cell_px)


def levelled_for(info: ModelInfo, straight: np.ndarray, cell_px: int) -> np.ndarray:
    """A model that counts seeds, and so has a `cell_px`, sees its soil levelled."""
    return level_cells(straight, cell_px) if info.cell_px else straight


def cell_view(info: ModelInfo, picture: np.ndarray) -> np.ndarray:
    """As `tray_view`, for a classifier and a picture of one cell."""
    square = to_square(picture, round(info.preprocessing.size_px))
    return levelled_for(info, square, len(square))


def straighten(pixels: np.ndarray, grid: Grid, cell_px: int) -> np.ndarray:
    """The tray square on, as 8-bit RGB with `cell_px` to a cell."""
    return as_rgb(grid.straighten(to_8bit(pixels), cell_px))


def cut_cells(straight: np.ndarray, cell_px: int) -> np.ndarray:
    """A straightened tray's cells, row after row: (cells, cell_px, cell_px, 3)."""
    blocks = straight.reshape(-1, cell_px, straight.shape[1] // cell_px, cell_px, 3)
    return blocks.swapaxes(1, 2).reshape(-1, cell_px, cell_px, 3)


def level_cells(straight: np.ndarray, cell_px: int) -> np.ndarray:
    """`level_soil` for a straightened tray."""
    rows, columns = np.indices([side // cell_px for side in straight.shape[:2]]).reshape(2, -1)
    return level_soil(straight, (np.column_stack([columns, rows]) + 0.5) * cell_px, cell_px)


def level_soil(pixels: np.ndarray, cell_centres: np.ndarray, cell_px: float) -> np.ndarray:
    """The RGB picture with its soil brought to one grey, so that exposure, lamp and mix matter little."""
    steps = np.linspace(-0.3, 0.3, 9) * cell_px
    points = cell_centres[:, None] + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    x, y = points.clip(0, np.subtract(pixels.shape[1::-1], 1)).astype(int).reshape(-1, 2).T
    soil = (np.median(pixels[y, x], axis=0) / 255).clip(0.03)
    levels = np.linspace(0, 1, 256)[:, None, None]
    # Dark soil is lifted by a curve that still ends at white, so that bright seeds keep their colour.
    lift = np.maximum(SOIL_LEVEL * (1 - soil) / (soil * (1 - SOIL_LEVEL)), 1)
    curves = levels * lift / (1 + (lift - 1) * levels) * np.minimum(SOIL_LEVEL / soil, 1)
    return cv2.LUT(pixels, np.rint(255 * curves).astype(np.uint8))
