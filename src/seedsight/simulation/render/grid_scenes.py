"""Small views of a nursery bench with the place of every cell, from which the grid network learns.

They are square on and quick to draw. Turning, tilting, framing and lighting are left to augmentation.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight.simulation.render.benches import any_colour, blotches, earth, mix, render_bench
from seedsight.simulation.render.loose import render_loose_seeds
from seedsight.simulation.render.plants import USUAL_REACH, grow, random_plants
from seedsight.simulation.render.seeds import hsv

SIDE_PX = 256


@dataclass(frozen=True)
class PlacedTray:
    """The middles of a tray's columns and rows, in pixels. It may reach beyond the picture."""

    xs: np.ndarray
    ys: np.ndarray

    def outside_px(self, x: np.ndarray, y: np.ndarray, pitch_px: np.ndarray) -> np.ndarray:
        """How far points lie beyond the outer walls; negative among the cells."""
        across = np.maximum(self.xs[0] - x, x - self.xs[-1]) - pitch_px[0] / 2
        return np.maximum(across, np.maximum(self.ys[0] - y, y - self.ys[-1]) - pitch_px[1] / 2)


@dataclass(frozen=True)
class GridScene:
    pixels: np.ndarray
    trays: list[PlacedTray]
    pitch_px: np.ndarray
    """From one cell to the next, across and down."""


@dataclass(frozen=True)
class _Mould:
    """What the trays of one scene have in common. Lengths are in cells."""

    kind: str
    colour: np.ndarray
    wall: float
    rounding: float
    """The radius of an opening's corners, as a share of that of a round opening."""
    rim: np.ndarray
    """Across and down."""
    grooved: bool
    """A line runs along the middle of each wall."""
    faint: bool
    """Thin, dusty walls of much the colour of their soil, which show mainly by their edges and vents."""


def render_grid_scene(rng: np.random.Generator) -> GridScene:
    """Plug trays, pots, sheets or soil blocks, alone or side by side. One scene in seven has none."""
    # Cells that are too large are shown too, or the network would find smaller ones inside them.
    cell_px = rng.uniform(
        *((26, 34), (15, 26), (34, 50), (50, 100))[rng.choice(4, p=(0.57, 0.25, 0.12, 0.06))]
    )
    stretch = np.exp(rng.uniform(-0.2, 0.2) * (rng.random() < 0.15))
    pitch_px, draw = np.float32(cell_px) * np.array([stretch, 1 / stretch], np.float32), rng.random()
    if draw < 0.02:
        length_px = max(cell_px, 26)
        count = int(rng.uniform(0.4, 1.3) * (SIDE_PX / length_px) ** 2)
        return GridScene(
            render_loose_seeds(rng, SIDE_PX, length_px, count, piled_share=0.98).pixels, [], pitch_px
        )
    canvas = render_bench(rng, SIDE_PX, cell_px, patterned=draw < 0.125 or draw > 0.8)
    trays = []
    if draw > 0.14:
        mould = _random_mould(rng)
        trays = _place_trays(rng, pitch_px, mould)
        if rng.random() < 0.08:  # Such as a white tray on a white bench.
            canvas += mould.colour * rng.uniform(0.9, 1.1) - canvas.mean(axis=(0, 1))
        _draw_trays(rng, canvas, trays, pitch_px, mould)
        places = np.concatenate([np.stack(np.meshgrid(t.xs, t.ys), -1).reshape(-1, 2) for t in trays])
        if mould.kind not in ("bare", "sheet") and rng.random() < (0.5 if mould.faint else 0.12):
            _overgrow(rng, canvas, places, cell_px)
        elif mould.kind != "bare" and rng.random() < (0.85 if mould.kind == "sheet" else 0.55):
            _plant(rng, canvas, places, cell_px, 0.6 if mould.kind == "sheet" else 1.15)
        _litter(rng, canvas, cell_px)
    elif draw > 0.125:
        _plant(rng, canvas, rng.uniform(0, SIDE_PX, (rng.integers(10, 90), 2)), cell_px, 1.15)
    return GridScene(cv2.convertScaleAbs(canvas.clip(0, 1), alpha=255), trays, pitch_px)


def _random_mould(rng: np.random.Generator) -> _Mould:
    kind = str(rng.choice(["plugs", "bare", "pots", "sheet", "blocks"], p=(0.6, 0.13, 0.12, 0.11, 0.04)))
    black = hsv(rng.uniform(0.45, 0.95), rng.uniform(0, 0.5), 0.04 + 0.45 * rng.random() ** 1.5)
    white = hsv(rng.uniform(0, 0.17), 0.3 * rng.random() ** 2, rng.uniform(0.65, 1))
    coloured = hsv(rng.random(), rng.uniform(0.2, 0.9), rng.uniform(0.25, 0.9))
    colour = (black, white, coloured)[
        rng.choice(3, p=(0.15, 0.65, 0.2) if kind == "sheet" else (0.55, 0.3, 0.15))
    ]
    rim = (0.04 + 0.55 * rng.random() ** 2) * rng.uniform(0.8, 1.25, 2)
    if kind in ("sheet", "blocks"):
        rim = rim * rng.random() ** 2 - 0.15 * rng.random() ** 2
    rounding = 1 if rng.random() < 0.22 else rng.uniform(0.05, 0.7)
    faint = kind == "plugs" and rng.random() < 0.33
    wall = 0.03 + 0.3 * rng.random() ** (3 if faint else 1.4)
    return _Mould(kind, colour, wall, rounding, rim, rng.random() < 0.25, faint)


def _place_trays(rng: np.random.Generator, pitch_px: np.ndarray, mould: _Mould) -> list[PlacedTray]:
    """One tray with a corner or a side in view, and often its neighbours, in step with it or not."""
    lines = []
    for pitch in pitch_px:
        count = rng.integers(2, 7) if rng.random() < 0.25 else rng.integers(7, 20)
        steps = np.ones(count)
        if count > 5 and mould.kind in ("plugs", "bare") and not mould.grooved and rng.random() < 0.2:
            # Ribs widen some walls, or join packs of a few cells.
            steps[rng.integers(2, 6) :: rng.integers(2, 9)] += 0.05 + 0.3 * rng.random() ** 1.5
        places = (np.cumsum(steps) - 0.5) * pitch
        spare_px = SIDE_PX - places[-1]
        start = rng.uniform(0.2, 0.8) * spare_px if spare_px > 60 else rng.uniform(-0.1, 0.5) * SIDE_PX
        lines.append(start + places if rng.random() < 0.5 else (SIDE_PX - start - places)[::-1])
    xs, ys = lines
    shifts = [np.zeros(2)]
    if rng.random() < 0.5:
        gap = np.maximum(2 * mould.rim + 0.03 + 0.6 * rng.random(2) ** 4, 0.15)
        stride_px = np.array([np.ptp(xs), np.ptp(ys)]) + (1 + gap) * pitch_px
        along, slip = rng.permutation(np.eye(2)), rng.choice([0.03, 0.15, 0.5])
        slips = rng.normal(0, slip, 3) * pitch_px.mean()
        shifts += [
            (line * along[0] + place * along[1]) * stride_px + (slips[line] - slips[0]) * along[1]
            for line in (-1, 0, 1)
            for place in (-1, 0, 1)
            if (line or place) and rng.random() < 0.75
        ]
    trays = [PlacedTray((xs + x).astype(np.float32), (ys + y).astype(np.float32)) for x, y in shifts]
    reach_px = pitch_px.max()
    return [
        t for t in trays if min(t.xs[-1], t.ys[-1]) > -reach_px and max(t.xs[0], t.ys[0]) < SIDE_PX + reach_px
    ]


def nearest(lines: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The index of the line that is nearest to each place."""
    return np.searchsorted((lines[1:] + lines[:-1]) / 2, places)


def _box(x: np.ndarray, y: np.ndarray, half: np.ndarray, radius: float) -> np.ndarray:
    """How far points lie outside a box with round corners, whose middle is at the origin."""
    x, y = abs(x) - float(half[0] - radius), abs(y) - float(half[1] - radius)
    return np.sqrt(x.clip(0) ** 2 + y.clip(0) ** 2) + np.maximum(x, y).clip(None, 0) - float(radius)


def _band(distance: np.ndarray, width: float) -> np.ndarray:
    """1 where the distance is 0, fading to 0 at `width`."""
    return (1 - abs(distance) / float(width)).clip(0)


def _draw_trays(
    rng: np.random.Generator, canvas: np.ndarray, trays: list[PlacedTray], pitch_px: np.ndarray, mould: _Mould
) -> None:
    cell_px, shape = float(pitch_px.mean()), canvas.shape[:2]
    steps = np.arange(SIDE_PX, dtype=np.float32) + 0.5
    # For each pixel: how far it lies beyond the nearest tray's rim, and where it lies in which of its cells.
    beyond, x, y = np.full((3, *shape), 99, np.float32)
    number, among_cells = np.zeros(shape, int), np.zeros(shape, bool)
    corner_px = rng.uniform(0, 0.3) * cell_px + abs(mould.rim.min()) * cell_px * rng.random()
    for tray in trays:
        half_px = (np.array([np.ptp(tray.xs), np.ptp(tray.ys)]) + pitch_px) / 2 + mould.rim * pitch_px
        middle_x, middle_y = (tray.xs[0] + tray.xs[-1]) / 2, (tray.ys[0] + tray.ys[-1]) / 2
        outside = _box(steps - middle_x, steps[:, None] - middle_y, half_px, corner_px) / cell_px
        own, column, row = outside < beyond, nearest(tray.xs, steps), nearest(tray.ys, steps)
        np.copyto(beyond, outside, where=own)
        np.copyto(x, (steps - tray.xs[column]) / pitch_px[0], where=own)
        np.copyto(y, (steps - tray.ys[row])[:, None] / pitch_px[1], where=own)
        np.copyto(number, column + 20 * row[:, None] + rng.integers(100), where=own)
        among_cells |= tray.outside_px(steps, steps[:, None], pitch_px) < 0

    def each_cell(spread: float) -> np.ndarray:
        return (float(spread) * rng.standard_normal(500, np.float32)).take(number)

    jitter = 0.035 * rng.random() if mould.kind in ("pots", "blocks", "sheet") else 0.004
    x, y = x + each_cell(jitter), y + each_cell(jitter)
    soil = earth(rng, SIDE_PX, cell_px)
    if mould.faint:
        tint = rng.uniform(0, 0.04, 3).astype(np.float32)
        mould = replace(mould, colour=soil.mean(axis=(0, 1)) * rng.uniform(0.7, 1.5) + tint)
    if mould.kind in ("sheet", "blocks"):
        body = _sheet(rng, soil, x, y, mould, cell_px, each_cell(0.5))
    else:
        body = _plastic(rng, x, y, beyond, among_cells, mould, cell_px)
        _fill_cells(rng, body, soil, x, y, mould, cell_px, each_cell(1))
    if rng.random() < (0.6 if mould.kind in ("sheet", "pots") else 0.33):
        _draw_carrier(rng, canvas, beyond, mould, cell_px)
    if (
        mould.kind != "sheet" and rng.random() < 0.2
    ):  # From aside, the outsides of the cells show below the rim.
        below = cv2.warpAffine(
            beyond, np.c_[np.eye(2), rng.normal(0, 0.4 * cell_px, 2)], shape, borderMode=cv2.BORDER_REPLICATE
        )
        cups = 1 - rng.uniform(0, 1.6) * np.minimum(abs(x), abs(y)).clip(0, 0.5)
        mix(canvas, cups[..., None] * mould.colour * rng.uniform(0.3, 0.9), -below * cell_px)
    canvas *= (1 - rng.uniform(0.05, 0.85) * _band(beyond.clip(0), 0.05 + 0.5 * rng.random() ** 2))[..., None]
    if rng.random() < 0.5:  # Its edge curls down, or catches the light.
        body *= (1 + rng.uniform(-0.6, 0.6) * _band(beyond, rng.uniform(0.04, 0.14)))[..., None]
    mix(canvas, body, 0.4 - beyond * cell_px)
    if mould.kind not in ("sheet", "bare") and rng.random() < 0.45:  # Spilt soil hides walls.
        spilt = rng.uniform(0.3, 1) * blotches(rng, shape, cell_px * rng.uniform(0.06, 0.25))
        spilt += rng.uniform(0.2, 0.9) * blotches(rng, shape, cell_px * rng.uniform(0.7, 4))
        spilt -= rng.uniform(-0.1, 1.3) + 3 * (beyond + rng.uniform(-0.3, 0.2)).clip(0)
        mix(canvas, soil, rng.uniform(0.6, 1) * (rng.uniform(1, 4) * spilt).clip(0, 1))


def _draw_carrier(
    rng: np.random.Generator, canvas: np.ndarray, beyond: np.ndarray, mould: _Mould, cell_px: float
) -> None:
    """The flat that the trays stand in: a lip round them, or a wide floor with slots, ribs and crumbs."""
    width, colour = rng.uniform(0.15, 2), hsv(*rng.uniform((0, 0, 0.1), 1))
    if rng.random() < 0.6 and mould.kind != "sheet":
        colour = mould.colour * rng.uniform(0.5, 1.2)
    light = 1 + rng.normal(0, 0.4) * _band(beyond - width * rng.random(), rng.uniform(0.04, 0.3))
    light *= 1 + 0.15 * rng.random() * blotches(rng, beyond.shape, cell_px * rng.uniform(0.04, 1))
    if rng.random() < 0.45:
        along, across = np.arange(SIDE_PX) / (cell_px * rng.uniform((0.5, 0.12), (2, 0.6))[:, None])
        slots = (along + np.floor(across)[:, None] / 2) % 1 < rng.uniform(0.5, 1.1)
        slots &= across[:, None] % 1 < rng.uniform(0.2, 0.6)
        width, light = 2 * width, light * (1 - rng.uniform(-0.3, 0.7) * np.rot90(slots, int(rng.integers(2))))
    mix(canvas, light[..., None] * colour, (width - beyond) * cell_px)


def _sheet(
    rng: np.random.Generator,
    soil: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    mould: _Mould,
    cell_px: float,
    depths: np.ndarray,
) -> np.ndarray:
    """Sponge, rock wool or pressed soil: no walls, but a dimple in each cell and perhaps cuts between."""
    blocks = mould.kind == "blocks"
    cuts = rng.uniform(0.4, 0.9) if blocks else 0.6 * rng.random() ** 2 * (rng.random() < 0.6)
    light = 1 - cuts * _band(np.maximum(abs(x), abs(y)) - 0.5, rng.uniform(0.03, 0.14 if blocks else 0.07))
    radius = 0.07 + 0.22 * rng.random() ** 2
    hole = ((radius - np.sqrt(x * x + y * y)) / (radius * rng.uniform(0.2, 1))).clip(0, 1)
    light *= 1 - hole * ((0.1 + 0.7 * rng.random() ** 2) * (1 + depths)).clip(0, 0.9)
    light *= 1 + 0.1 * rng.random() ** 2 * blotches(rng, x.shape, cell_px * rng.uniform(0.04, 0.3))
    return light[..., None] * (soil if blocks else mould.colour)


def _opening(x: np.ndarray, y: np.ndarray, mould: _Mould, shrink: float = 1) -> np.ndarray:
    half = shrink * (1 - mould.wall) / 2
    return _box(x, y, np.array([half, half]), mould.rounding * half)


def _plastic(
    rng: np.random.Generator,
    x: np.ndarray,
    y: np.ndarray,
    beyond: np.ndarray,
    among_cells: np.ndarray,
    mould: _Mould,
    cell_px: float,
) -> np.ndarray:
    """The top of the trays, with its sheen, lips, grooves and vents."""
    light = 1 + 0.25 * rng.random() * blotches(rng, x.shape, cell_px * rng.uniform(1, 5))
    light += 0.15 * rng.random() ** 2 * blotches(rng, x.shape, cell_px * rng.uniform(0.04, 0.3))
    light += rng.normal(0, 0.25) * _band(beyond + mould.rim.min() * rng.random(), 0.05)
    opening = _opening(x, y, mould)
    if mould.kind == "pots":
        light *= 1 - rng.uniform(0.3, 0.95) * ((opening - mould.wall * 0.33) * cell_px).clip(0, 1) * (
            opening < 0.25
        )
    elif mould.grooved:
        light *= 1 + rng.uniform(-0.7, 0.5) * _band(np.maximum(abs(x), abs(y)) - 0.5, 0.04)
    if rng.random() < 0.3:  # The rim is a step higher or lower than the walls.
        light *= 1 + rng.normal(0, 0.3) * ~among_cells
    body = light.clip(0.05)[..., None] * mould.colour
    if rng.random() < 0.5:
        glints = (1 + rng.random() * blotches(rng, x.shape, cell_px / 3)).clip(0)
        body += (0.4 * rng.random() ** 2 * _band(opening - 0.02, 0.045) * glints)[..., None]
    from_x, from_y = abs(abs(x) - 0.5), abs(abs(y) - 0.5)
    if rng.random() < (0.7 if mould.faint else 0.5):
        from_corner = np.sqrt(from_x**2 + from_y**2) if rng.random() < 0.6 else 0.75 * (from_x + from_y)
        vent = mould.colour * 0.15 if rng.random() < 0.7 else any_colour(rng)
        radius = rng.uniform(0.04, 0.08 + 0.1 * mould.rounding)
        vented = among_cells | (rng.random() < 0.3)
        body *= (1 + max(0, rng.normal(0, 0.7)) * _band(from_corner - radius, 0.08) * vented)[..., None]
        mix(body, vent, (radius - from_corner) * cell_px * vented)
    if rng.random() < 0.15:  # Channels join the cells.
        body *= (1 - 0.6 * _band(np.minimum(abs(x), abs(y)), rng.uniform(0.05, 0.15)) * among_cells)[
            ..., None
        ]
    return body


def _fill_cells(
    rng: np.random.Generator,
    body: np.ndarray,
    soil: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    mould: _Mould,
    cell_px: float,
    chance: np.ndarray,
) -> None:
    """Draw each cell's sloping sides and its soil or bare floor, which perspective moves off centre."""
    bare = mould.kind == "bare"
    depth = rng.uniform(0.25, 0.6) if bare else 0.3 * rng.random() ** 3
    lean = rng.normal(0, 0.3, (2, 1)) - rng.uniform(0, 0.5) * np.linspace(-1, 1, SIDE_PX)
    lean = (depth * lean).astype(np.float32)
    low_x, low_y = x - lean[0], y - lean[1][:, None]
    opening, from_middle = _opening(x, y, mould), np.sqrt(low_x**2 + low_y**2)
    lit = (float(rng.normal(0, 0.5)) * x + float(rng.normal(0, 0.5)) * y).clip(-0.6, 0.6)
    sides = (rng.uniform(0.04, 0.9) * (1 + lit + rng.uniform(0, 2) * opening)).clip(0.03)
    inside = sides[..., None] * mould.colour
    floor = soil * (1 + 0.2 * rng.random() ** 2 * chance + lit * rng.random() ** 2)[..., None]
    if bare or rng.random() < 0.12:
        bottom = np.full_like(soil, mould.colour * rng.uniform(0.03, 0.9))
        drain = any_colour(rng) * rng.random()
        holes = from_middle if rng.random() < 0.7 else 2 * np.hypot(abs(low_x) - 0.1, abs(low_y) - 0.1)
        mix(bottom, drain, (rng.uniform(0.04, 0.16) - holes) * cell_px)
        mix(floor, bottom, 9 * (chance + (rng.uniform(1, 4) if bare else -1)))
    if rng.random() < 0.4:
        floor *= (1 - rng.uniform(0.1, 0.8) * _band(from_middle, rng.uniform(0.12, 0.35)))[..., None]
    if rng.random() < 0.4 and not bare:
        seed_x, seed_y = low_x + 0.1 * np.sin(40 * chance), low_y + 0.1 * np.sin(70 * chance)
        seed = hsv(rng.uniform(0.05, 0.17) if rng.random() < 0.8 else rng.random(), rng.random(), 0.9)
        mix(
            floor,
            seed,
            (rng.uniform(0.04, 0.18) - np.sqrt(seed_x**2 + 1.5 * seed_y**2)) * cell_px * (chance > -1.2),
        )
    mix(inside, floor, 1 - _opening(low_x, low_y, mould, 1 - depth) * cell_px)
    inside *= (1 - rng.uniform(0.15 * mould.faint, 0.7) * _band(opening, rng.uniform(0.04, 0.15)))[..., None]
    ragged = 0.03 * rng.random() ** 2 * blotches(rng, x.shape, cell_px / 8) * (not bare)
    mix(body, inside, 0.5 - (opening + ragged) * cell_px)


def _plant(
    rng: np.random.Generator, canvas: np.ndarray, places: np.ndarray, cell_px: float, most_reach: float
) -> None:
    """Plants at some of the places. The largest reach `most_reach` cells, so they hide the walls."""
    look = random_plants(rng, "broad" if rng.random() < 0.12 else None)
    reach = min(rng.uniform(*USUAL_REACH[look.kind]) * rng.uniform(0.9, 1.3), most_reach)
    places = places[(abs(places - SIDE_PX / 2) < SIDE_PX / 2 + cell_px / 2).all(axis=1)]
    places = places[rng.random(len(places)) < rng.uniform(0.3, 1.2 - 0.35 * reach)]
    stray = rng.uniform(0.02, 0.1 + 0.25 * reach) * min(most_reach, 1)
    hearts = places + rng.normal(0, stray * cell_px, places.shape)
    grow(rng, canvas, look, hearts, reach * cell_px * rng.uniform(0.55, 1.1, len(hearts)))


def _overgrow(rng: np.random.Generator, canvas: np.ndarray, places: np.ndarray, cell_px: float) -> None:
    """Tall plants with leaves as large as a cell. They lean too far to tell where the cells are."""
    look = random_plants(rng, str(rng.choice(["broad", "cotyledons", "blades"], p=(0.6, 0.3, 0.1))))
    reach = rng.uniform(0.7, 1.4)
    places = places[(abs(places - SIDE_PX / 2) < SIDE_PX / 2 + cell_px).all(axis=1)]
    places = places[rng.random(len(places)) < rng.uniform(0.25, 0.8) / reach]
    hearts = places + cell_px * rng.normal(rng.normal(0, 0.25, 2), rng.uniform(0.15, 0.5), places.shape)
    grow(rng, canvas, look, hearts, reach * cell_px * rng.uniform(0.5, 1.1, len(hearts)))


def _litter(rng: np.random.Generator, canvas: np.ndarray, cell_px: float) -> None:
    """Labels, stakes and hoses that lie on the trays."""
    if rng.random() < 0.2:
        for _ in range(rng.integers(1, 5)):
            size_px = rng.uniform((0.15, 0.4), (0.6, 2.2)) * cell_px
            label = cv2.boxPoints(
                (rng.uniform(0, SIDE_PX, 2).tolist(), size_px.tolist(), rng.uniform(0, 180))
            )
            cv2.fillConvexPoly(canvas, label.astype(np.int32), (any_colour(rng) ** 0.3).tolist())
    if rng.random() < 0.05:
        ends = rng.integers(0, SIDE_PX, (2, 2)).tolist()
        cv2.line(canvas, *ends, any_colour(rng).tolist(), 1 + int(cell_px * rng.uniform(0, 0.3)))
