"""Rows and columns fitted to the cells that the grid network marks, and what ends them on each side."""

from enum import Enum, auto

import cv2
import numpy as np

from seedsight.trays.grid import Grid, project
from seedsight.trays.grid_maps import CELL, CENTRE, END, HIDDEN, GridMaps, as_pairs
from seedsight.trays.layout import MAX_CELLS_A_SIDE

Side = tuple[int, int]
SIDES = ((0, -1), (0, 1), (1, -1), (1, 1))
"""Left, right, top and bottom: the axis that each lies across, and the way out along it."""
_ACROSS, _DOWN = np.array([(degree - down, down) for degree in range(4) for down in range(degree + 1)]).T
# How firmly each term of the cubic is held to the first guess, so that a few cells cannot bend it.
_STIFFNESS = np.diag(np.array([1e-3, 0.05, 10, 5000])[_ACROSS + _DOWN])
_RIB_STEPS = (1.09, 1.5)
_STRAY_CELLS = 0.15
_IN_STEP = 0.22
"""The mean chance of CENTRE that a new line needs. Points that fall anywhere in cells get about this."""
_SURE = 0.6
_INNER_WALL, _RIM_AT_FRAME, _RIM_AT_COVER = 0.23, 0.65, 0.8
"""The mean chance of END. A wall at the very frame, with nothing to show its kind, gets about 0.5."""
# Room past the middle of the last wall. With less than this:
_CUT_CELLS = -0.08  # the last cells are cut;
_RIM_CELLS = 0.15  # an inner wall could fill it;
_NARROW_CELLS = 0.5  # no centre of a next cell can show;
_FRAMED_CELLS = 0.8  # the picture was framed on the tray.
_TRACE, _FRAME = 0.12, 0.85
"""The mean chance of HIDDEN that hints at a cover, and that which the end of the photo gets."""
_AT_CENTRE = 0.75


class Beyond(Enum):
    """What is seen past the last cells of a side."""

    END = auto()
    """A rim, the bench or another tray."""
    CELLS = auto()
    """More of this tray, which is not all in view."""
    NOTHING = auto()
    """The frame runs along the last wall, which may be the rim or an inner wall."""
    UNCLEAR = auto()


class Lattice:
    """The block of cells round one cell, grown a line at a time until the tray or the picture ends.

    A cubic takes places in cells to the picture, which covers both a tilt and a lens's bend.
    Whole lines are judged, so that cells under leaves or soil are carried by the others.
    """

    def __init__(self, maps: GridMaps, first_cell: int) -> None:
        self._maps = maps
        step = maps.step_at(first_cell)
        self._cubic = self._guess = np.r_[maps.cells[first_cell], step, 1j * step, np.zeros(7)]
        self._lines = [np.zeros(1), np.zeros(1)]  # The places of columns and rows: 1 apart, or more at a rib.
        self.support = np.ones((1, 1))
        """For each cell, how clearly a centre is seen just where the lattice has it, 0 to 1."""
        while self.support.mean() > _IN_STEP and self._grow():
            self._fit()
        self._fit()
        self._trim()

    def grid(self) -> Grid:
        walls = (np.r_[at[0] - 0.5, _between(at), at[-1] + 0.5] for at in self._lines)
        return Grid(as_pairs(self._points(*walls)))

    def surroundings(self, margin_cells: int) -> Grid:
        """An evenly spaced grid over these cells and a margin, by which to straighten the photo.

        It follows the tilt alone, because the cubic bends away beyond the cells that hold it.
        """
        places = np.stack(np.meshgrid(*self._lines), axis=-1).reshape(-1, 2)
        tilt, _ = cv2.findHomography(places, as_pairs(self._points(*self._lines)).reshape(-1, 2))
        walls = (np.arange(at[0] - margin_cells, at[-1] + margin_cells + 1.5) - 0.5 for at in self._lines)
        return Grid(project(tilt, np.stack(np.meshgrid(*walls), axis=-1)))

    def beyond(self, side: Side) -> Beyond:
        """What ends the cells on a side, from how the last wall looks and how much shows past it."""
        last, wall, past, next_wall, next_but_one = self._outward(side, (0, 0.5, 0.75, 1.4, 2))
        end, room_cells = wall[END].mean(), self._room_cells(side)
        if room_cells < _NARROW_CELLS:
            if end < _INNER_WALL or room_cells < _CUT_CELLS:
                return Beyond.CELLS
            # The edge of padding or of a cover looks more like a rim than the frame does.
            needed = _RIM_AT_FRAME if next_wall[HIDDEN].mean() > _FRAME else _RIM_AT_COVER
            return Beyond.END if end > needed and room_cells > _RIM_CELLS else Beyond.NOTHING
        if end < _INNER_WALL:  # Cells that go on in plain view were lost by the fit, and not cut.
            in_view = next_wall[CELL].mean() > _SURE and next_wall[HIDDEN].max() < 0.5
            return Beyond.UNCLEAR if in_view else Beyond.CELLS
        covered = past[HIDDEN].mean() > _TRACE and past[CELL].mean() < 1 - _SURE
        if covered and next_but_one[CENTRE].mean() > _AT_CENTRE:  # A bar may hide one line of cells.
            return Beyond.UNCLEAR
        # It takes more to tell a seam from a rib where the next cells are in line with these.
        ends = last[CELL].mean() > _SURE and end > (_SURE if self._is_followed_in_step(side) else 0.45)
        return Beyond.END if ends else Beyond.UNCLEAR

    def fills_frame(self) -> bool:
        """Whether the picture was framed on these cells: it ends close by on every side."""
        return all(self._room_cells(side) < _FRAMED_CELLS for side in SIDES)

    def unevenness(self) -> float:
        """The widest cell over the narrowest, or the same for their heights if that is more."""
        nodes = self.grid().nodes @ (1, 1j)
        sizes_px = (abs(np.diff(nodes, axis=axis)) for axis in (0, 1))
        return float(max(size_px.max() / max(size_px.min(), 1) for size_px in sizes_px))

    def may_be_two_trays(self) -> bool:
        """Whether a wall inside the block looks somewhat like the seam between trays."""
        columns, rows = self._lines
        upright = self._maps.chances(self._points(_between(columns), rows))[END].mean(axis=0)
        level = self._maps.chances(self._points(columns, _between(rows)))[END].mean(axis=1)
        return bool(max(upright.max(), level.max()) > 1 - _SURE)

    def _points(self, across: np.ndarray, down: np.ndarray) -> np.ndarray:
        """Where these columns cross these rows in the picture, (rows, columns)."""
        return (down[:, None] ** _DOWN * self._cubic) @ across ** _ACROSS[:, None]

    def _outward(self, side: Side, cells: tuple[float, ...]) -> np.ndarray:
        """The maps along a side, at these distances out from its last centres, (distances, 4, cells)."""
        axis, way = side
        lines = list(self._lines)
        lines[axis] = lines[axis][_last(side)] + way * np.array(cells)
        return self._maps.chances(self._points(*lines)).transpose(2 - axis, 0, 1 + axis)

    def _is_followed_in_step(self, side: Side) -> bool:
        lines = self._outward(side, (1, 1.2, 1.4))
        return bool((lines[:, CENTRE].sum(axis=1) > 0.45 * (1 - lines[:, HIDDEN]).sum(axis=1)).any())

    def _room_cells(self, side: Side) -> float:
        """How far the view reaches past the middle of the last wall, up to a cell and a half."""
        hidden = self._outward(side, tuple(np.arange(0.05, 2, 0.1)))[:, HIDDEN]
        return float(1.5 - 2 * (2 * hidden - 0.5).clip(0, 1).mean())  # A plain bench looks a little hidden.

    def _grow(self) -> bool:
        """Add a line where the tray most surely goes on. A doubtful side waits until more cells can speak."""
        chances = {side: self._chance_of_line(side) for side in SIDES}
        needed = max(0.5, max(chances.values()) - 0.1)
        chosen = [side for side in SIDES if chances[side] > needed]
        for side in chosen:
            axis, way = side
            self._lines[axis] = np.sort(np.append(self._lines[axis], self._lines[axis][_last(side)] + way))
        return bool(chosen)

    def _chance_of_line(self, side: Side) -> float:
        wall, line, past_rib = self._outward(side, (0.55, 1, 1.25))
        in_view = 1 - line[HIDDEN]
        in_step = max(line[CENTRE].sum(), past_rib[CENTRE].sum()) > _IN_STEP * in_view.sum()
        if in_view.sum() < 0.6 or not in_step or len(self._lines[side[0]]) >= MAX_CELLS_A_SIDE - 1:
            return 0
        return float(min(line[CELL].sum(), (1 - wall[END]) @ in_view) / in_view.sum())

    def _fit(self) -> None:
        """Move the lines, and then the cubic, to the centres that are seen. Stray ones count for little."""
        columns, rows = self._lines
        expected = self._points(columns, rows)
        centres = self._maps.nearest_centres(expected)
        across, down = self._points(columns + 1, rows) - expected, self._points(columns, rows + 1) - expected
        strays = np.array([_cross(centres - expected, down), _cross(across, centres - expected)])
        strays /= np.maximum(_cross(across, down), 1)
        weights = self._maps.chances(centres)[CENTRE] * (abs(strays).max(axis=0) < 0.55)
        for axis in (0, 1):
            shifts = (weights * strays[axis]).sum(axis=axis) / (weights.sum(axis=axis) + 0.1)
            strays[axis] -= np.expand_dims(shifts, axis)
            self._lines[axis] = _evened(self._lines[axis] + shifts)
        self.support = weights / (1 + (np.hypot(*strays) / _STRAY_CELLS) ** 4)
        columns, rows = self._lines
        terms = (columns[:, None] ** _ACROSS * rows[:, None, None] ** _DOWN).reshape(centres.size, -1)
        weighted = terms.T * self.support.ravel()
        self._cubic = np.linalg.solve(
            weighted @ terms + _STIFFNESS, weighted @ centres.ravel() + _STIFFNESS @ self._guess
        )

    def _trim(self) -> None:
        """Drop outer lines until their cells are all in view."""
        near_corners = self._points(*((at[:, None] + (-0.3, 0.3)).ravel() for at in self._lines))
        hidden = self._maps.chances(near_corners)[HIDDEN] > 0.5
        cut = hidden.reshape(len(self._lines[1]), 2, -1, 2).any(axis=(1, 3))
        while min(cut.shape) > 1:
            shares = [cut.take(_last(side), 1 - side[0]).mean() for side in SIDES]
            if not any(shares):
                break
            axis, _ = side = SIDES[np.argmax(shares)]
            cut, self.support = (np.delete(cells, _last(side), 1 - axis) for cells in (cut, self.support))
            self._lines[axis] = np.delete(self._lines[axis], _last(side))


def _last(side: Side) -> int:
    return 0 if side[1] < 0 else -1


def _between(places: np.ndarray) -> np.ndarray:
    return (places[1:] + places[:-1]) / 2


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.conj() * second).imag


def _evened(places: np.ndarray) -> np.ndarray:
    """Measured places of lines, set exactly 1 apart except at ribs."""
    steps = np.diff(places)
    if len(steps):
        steps /= max(np.sort(steps)[(len(steps) - 1) // 2], 0.5)
    even = np.append(0, np.where(steps < _RIB_STEPS[0], 1, steps.clip(*_RIB_STEPS)).cumsum())
    return even + (places - even).mean()
