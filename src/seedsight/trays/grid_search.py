"""Find a tray's grid in a photo. docs/grids.md describes the method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from seedsight.media.depth import as_rgb
from seedsight.media.photos import Photo, pixels_of, read_reduced_photo
from seedsight.trays.grid import Grid, GridError, NoTrayError, checked_corners, grid_from_corners
from seedsight.trays.grid_maps import PITCH_PX, PREPROCESSING, GridMaps, as_pairs
from seedsight.trays.lattice import SIDES, Beyond, Lattice
from seedsight.trays.layout import Layout, as_layout

_ENOUGH_PX = 1000
"""The search uses no more of a photo's detail than a side this long has."""
_SEARCH_SIDES_PX = (144, 256, 448, 800)
"""The photo's long side in turn, so that cells of any size come once within the network's range."""
_PITCH_RANGE_PX = (9.5, 36)
_TRIES_A_SIZE = 4
_FEWEST_CELLS = 6
_WORTH_A_LOOK, _FAINT, _CLEAR = 0.27, 0.4, 0.7
"""Mean support. Faint cells, as under leaves, count only where many make up a whole tray."""
_MOST_UNEVEN = 2.6
"""A tilt of 30 degrees makes the nearest cells up to about twice as long as the furthest."""
_FEW_CELLS, _SMALL_SHARE = 32, 0.12
"""So few cells in so small a share of the photo may be the front of a tray that comes from under a hood."""


@dataclass(frozen=True)
class _Tray:
    grid: Grid
    cut: bool
    """Some of its cells are seen to be cut. A tray is also partial when a side does not show its end."""
    doubtful: bool

    @property
    def is_whole(self) -> bool:
        return not (self.grid.partial or self.doubtful)


def find_grid(photo: Photo, layout: Layout | str | None = None, corners: ArrayLike | None = None) -> Grid:
    """The grid of the tray in a photo of any size, depth or channel count.

    Of several whole trays, the one nearest the middle is taken. Four `corners` override the search.
    A `layout` never changes the cells that are found: it checks them, and vouches for ends that do not show.
    Raises GridError when there is no tray, its ends are unclear, or it disagrees with `layout`.
    """
    if isinstance(photo, Path | str):
        _, grid, scale = read_grid(photo, layout, corners)
        return grid.scaled(1 / scale)
    pixels, layout = pixels_of(photo), as_layout(layout)
    if corners is not None:
        return grid_from_corners(corners, layout or _count_cells(pixels, checked_corners(corners)))
    tray = _best_tray(pixels)
    grid = tray.grid
    if layout and layout.matches(grid.rows, grid.columns) and not tray.cut:
        return replace(grid, partial=False)
    if tray.doubtful:
        raise GridError(
            f"found {grid.layout} cells{f', not {layout},' if layout else ''} and cannot see clearly where "
            f"the tray ends: give its {'corners' if layout else 'layout or corners'}"
        )
    if layout and not (grid.partial and _fits_in(grid, layout)):
        raise GridError(
            f"the tray has {'at least ' * grid.partial}{grid.layout} cells, but the layout is {layout}"
        )
    return grid


def read_grid(
    path: Path | str, layout: Layout | str | None = None, corners: ArrayLike | None = None
) -> tuple[np.ndarray, Grid, float]:
    """The photo reduced as far as the search allows, the grid in those pixels, and their scale."""
    pixels, scale = read_reduced_photo(path, _ENOUGH_PX)
    return (
        pixels,
        find_grid(pixels, layout, None if corners is None else checked_corners(corners) * scale),
        scale,
    )


def _fits_in(grid: Grid, layout: Layout) -> bool:
    return bool((np.sort([grid.rows, grid.columns]) <= np.sort([layout.rows, layout.columns])).all())


def _best_tray(pixels: np.ndarray) -> _Tray:
    picture = as_rgb(PREPROCESSING.resize(pixels, min(1, _ENOUGH_PX / max(np.shape(pixels)[:2], default=1))))
    middle, trays = np.array(picture.shape[1::-1]) / 2, []
    for tray in _trays_in(picture):
        trays.append(tray)
        if tray.is_whole and _distance_px(tray.grid, middle) < 0:
            break
    if not trays:
        raise NoTrayError("no tray found: nothing in the photo looks like rows and columns of cells")
    best = min(trays, key=lambda tray: (tray.grid.partial, _distance_px(tray.grid, middle)))
    return replace(best, grid=best.grid.scaled(_stretch(picture, pixels)).upright())


def _trays_in(picture: np.ndarray) -> Iterator[_Tray]:
    """Each tray in a picture, those with the largest cells first."""
    found: list[Grid] = []
    for side_px in _SEARCH_SIDES_PX:
        scale = side_px / max(picture.shape)
        if scale > 2 or any(grid.cell_px * scale > _PITCH_RANGE_PX[1] for grid in found):
            return
        small = PREPROCESSING.resize(picture, scale)
        maps, stretch = GridMaps(small), _stretch(small, picture)
        centres = as_pairs(maps.cells) * stretch
        untried = (maps.pitches_px > _PITCH_RANGE_PX[0]) & (maps.pitches_px < _PITCH_RANGE_PX[1])
        for _ in range(_TRIES_A_SIZE):
            for grid in found:
                untried &= ~_near(grid, centres)
            if untried.sum() < _FEWEST_CELLS:
                break
            first = int(untried.argmax())
            lattice, untried[first] = Lattice(maps, first), False
            if _is_tray(lattice, _WORTH_A_LOOK):
                untried &= ~_near(lattice.grid().scaled(stretch), centres)
                if tray := _look_closely(picture, lattice.surroundings(2).scaled(stretch), centres[first]):
                    found.append(tray.grid)
                    yield tray


def _look_closely(picture: np.ndarray, view: Grid, start: np.ndarray) -> _Tray | None:
    """Find the tray at `start` afresh, in a straightened view at the size that the network knows best.

    The view is widened until it holds the whole tray.
    """
    for next_margin_cells in (3, 5, 5, 0):
        maps = GridMaps(_straightened(picture, view), mirrored=True)
        near_start = abs(maps.cells / PITCH_PX - complex(*view.to_tray(start)[0])) < 1.2
        if not near_start.any():
            return None
        lattice = Lattice(maps, int(near_start.argmax()))
        if not _is_tray(lattice, _FAINT):
            return None
        places = lattice.grid().nodes / PITCH_PX
        if (places > 1.2).all() and (places < np.array([view.columns, view.rows]) - 1.2).all():
            tray = _judged(Grid(view.to_photo(places)), lattice, picture)
            convincing = tray.is_whole and lattice.support.size >= _FEW_CELLS
            return tray if convincing or lattice.support.mean() > _CLEAR else None
        view = Grid(view.to_photo(lattice.surroundings(next_margin_cells).nodes / PITCH_PX))
    return None


def _judged(grid: Grid, lattice: Lattice, picture: np.ndarray) -> _Tray:
    sides = {lattice.beyond(side) for side in SIDES}
    cut = Beyond.CELLS in sides
    cells = grid.rows * grid.columns
    small = cells < _FEW_CELLS and cells * grid.cell_px**2 < _SMALL_SHARE * np.prod(picture.shape[:2])
    partial = cut or bool(small) or (Beyond.NOTHING in sides and not lattice.fills_frame())
    doubtful = not partial and (Beyond.UNCLEAR in sides or lattice.may_be_two_trays())
    return _Tray(replace(grid, partial=partial), cut, doubtful)


def _is_tray(lattice: Lattice, least_support: float) -> bool:
    support = lattice.support
    large_enough = min(support.shape) > 1 and support.size >= _FEWEST_CELLS
    return bool(large_enough and support.mean() > least_support and lattice.unevenness() < _MOST_UNEVEN)


def _straightened(picture: np.ndarray, view: Grid) -> np.ndarray:
    """The view square on at `PITCH_PX` a cell, and black where the photo has ended."""
    small = PREPROCESSING.resize(picture, min(1, 1.2 * PITCH_PX / view.cell_px))
    framed = cv2.copyMakeBorder(small, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return Grid(view.nodes * _stretch(picture, small) + 1).straighten(framed, PITCH_PX)


def _stretch(picture: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The factors for x and y from a picture to a resized one."""
    return other.shape[1] / picture.shape[1], other.shape[0] / picture.shape[0]


def _near(grid: Grid, points: np.ndarray) -> np.ndarray:
    """Which points lie among a grid's cells or the next ones."""
    places = grid.to_tray(points)
    return np.maximum(-places, places - (grid.columns, grid.rows)).max(axis=1) < 1


def _distance_px(grid: Grid, point: np.ndarray) -> float:
    """How far a point is from the cells; negative among them."""
    return -cv2.pointPolygonTest(grid.outline.astype(np.float32), point.tolist(), measureDist=True)


def _count_cells(pixels: np.ndarray, corners: np.ndarray) -> Layout:
    """The layout inside four corners: the cells found there, and as many more as fit beside them."""
    sides_px = np.linalg.norm(np.roll(corners, -1, axis=0) - corners, axis=1)
    size = sides_px[:2] + sides_px[2:]
    across, down = np.ceil(size / size.max() * 80).astype(int).tolist()
    inside = grid_from_corners(corners, Layout(down, across)).straighten(pixels, 10)
    try:
        grid = _best_tray(inside).grid
    except NoTrayError:
        raise NoTrayError("cannot count the cells inside the corners: give the layout too") from None
    side_middles = np.array(inside.shape[1::-1]) * [(0, 0.5), (0.5, 0), (1, 0.5), (0.5, 1)]
    first, last = grid.to_tray(side_middles).reshape(2, 2, 2)
    columns, rows = np.floor(last.diagonal() + 0.3) - np.ceil(first.diagonal() - 0.3)
    return Layout(int(rows), int(columns))
