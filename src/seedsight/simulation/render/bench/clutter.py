"""What people put beside seeds: coins, labels, packets, rulers, colour cards, dishes, and crumbs."""

import cv2
import numpy as np

from seedsight.simulation.render.bench.relief import Solid, dome
from seedsight.simulation.render.bench.species import filled
from seedsight.simulation.render.seeds import hsv, smooth_noise

LARGEST_PX = 300
_LETTERS = list("ABCDEFGHKLMNOPQRSUVWXZabcdeeghmnoopqrstu0001234566889900  .:-#")


def write(
    rng: np.random.Generator, colour: np.ndarray, ink: np.ndarray, letter_px: float, lines: int
) -> None:
    """Print lines of random letters across a float RGB picture."""
    rows, columns = colour.shape[:2]
    mask = np.zeros((rows, columns), np.uint8)
    font = int(rng.choice([0, 0, 2, 3, 4, 6, 7]))
    weight = int(rng.integers(1, 3))
    baseline = letter_px * rng.uniform(1.1, 1.8) + (lines == 1) * rng.uniform(0, max(rows - 2 * letter_px, 0))
    for _ in range(lines):
        text = "".join(rng.choice(_LETTERS, int(np.clip(columns / letter_px * rng.uniform(0.6, 1.4), 1, 90))))
        start = (int(letter_px * rng.uniform(0.2, 1.5)), int(baseline))
        cv2.putText(mask, text, start, font, letter_px / 21, (255,), weight, cv2.LINE_AA)
        baseline += letter_px * rng.uniform(1.35, 2.4)
        if baseline > rows + letter_px:
            break
    if bolder := int(letter_px * 0.11 * rng.random() ** 1.5):
        mask = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * bolder + 1,) * 2))
    colour += (ink - colour) * (mask.astype(np.float32) / 255)[..., None]


def render_coin(rng: np.random.Generator, across_px: float) -> Solid:
    """A coin, a washer, a cap or a round sticker: flat, and more exactly round than any seed."""
    side = int(across_px) + 5
    steps = np.arange(side, dtype=np.float32) - (side - 1) / 2
    radius = np.hypot(steps, steps[:, None]) / (across_px / 2)
    alpha = ((1 - radius) * across_px / 2 + 0.5).clip(0, 1)
    metals = [(0.13, 0.08), (0.13, 0.3), (0.12, 0.6), (0.06, 0.55), (rng.random(), rng.random())]

    def metal() -> np.ndarray:
        hue, saturation = metals[rng.integers(len(metals))]
        return hsv(hue + rng.normal(0, 0.01), saturation * rng.uniform(0.5, 1), rng.uniform(0.4, 1.15))

    colour = np.full((side, side, 3), metal(), np.float32)
    if rng.random() < 0.2:
        colour[radius > rng.uniform(0.62, 0.75)] = metal()
    stamp = np.zeros_like(colour)
    figure = stamp[side // 5 : -side // 5, side // 4 : -side // 5]
    write(rng, figure, np.ones(3, np.float32), across_px * rng.uniform(0.15, 0.42), 2)
    relief = stamp[..., 0] * bool(rng.random() < 0.8)
    for ring, grain in ((radius < 0.6, 0.14), (np.abs(radius - 0.76) < 0.09, 0.05)):
        if rng.random() < 0.55:
            relief = relief + ring * (smooth_noise(rng, side, side, max(1.3, across_px * grain)) > 0.3)
    relief = cv2.GaussianBlur((relief + (radius > rng.uniform(0.85, 0.95))).astype(np.float32), (0, 0), 0.6)
    sheen = 1 + rng.normal(0, 0.1) * steps / side + relief * rng.choice([-1.5, 1]) * rng.uniform(0.03, 0.25)
    height = alpha * across_px * (rng.uniform(0, 0.06) + rng.uniform(0, 0.02) * relief)
    if rng.random() < 0.08:
        alpha *= ((radius - rng.uniform(0.15, 0.5)) * across_px / 2).clip(0, 1)
    return Solid((colour * sheen[..., None]).clip(0, 1), alpha, height.astype(np.float32))


def render_card(rng: np.random.Generator, unit_px: float) -> Solid:
    """A label, a packet, a ruler, a colour card or a pen. `unit_px` is the size of a letter or a patch."""
    kind = rng.choice(["label", "label", "packet", "packet", "ruler", "ruler", "patches", "bar"])
    spans = {"ruler": (30, 3.5), "bar": (12, 0.8), "patches": (6, 5), "packet": (16, 12)}.get(kind, (9, 5))
    columns, rows = (unit_px * np.multiply(spans, rng.lognormal(0, 0.3, 2))).clip(5, LARGEST_PX).astype(int)
    white = hsv(rng.random(), 0.12 * rng.random(), rng.uniform(0.65, 1))
    any_colour = hsv(rng.random(), rng.random(), rng.random())
    black = hsv(rng.random(), rng.random(), 0.3 * rng.random())
    paper, ink = [(white, black), (white, black), (white, any_colour), (any_colour, black), (black, white)][
        rng.integers(5)
    ]
    colour = np.full((rows, columns, 3), paper, np.float32)
    height = np.full((rows, columns), unit_px * 0.1 * rng.random(), np.float32)
    if kind == "patches":
        _colour_patches(rng, colour, unit_px, ink)
    elif kind == "ruler":
        pitch_px = max(2, unit_px * rng.uniform(0.15, 0.7))
        tick_px, tick_share = max(1, int(pitch_px * rng.uniform(0.12, 0.55))), rng.uniform(0.1, 0.3)
        write(rng, colour[rows // 3 :], ink, unit_px * 0.8, 1)
        for tick, x in enumerate(np.arange(0, columns, pitch_px).astype(int)):
            colour[: int(rows * tick_share * (1 if tick % 5 else 1.6)), x : x + tick_px] = ink
    elif kind == "bar":
        colour[:, : int(columns * rng.random() * 0.4)] = ink
        height += (
            np.sqrt(1 - np.linspace(-1, 1, rows, dtype=np.float32) ** 2)[:, None] * rows * rng.uniform(0, 0.5)
        )
    else:
        label = colour
        if kind == "packet":
            folds = np.abs(
                [smooth_noise(rng, rows, columns, max(2, unit_px * grain)) for grain in (1.2, 4)]
            ).sum(0)
            colour *= (0.35 + rng.uniform(0.2, 0.6) * folds)[..., None]
            height += folds * unit_px * rng.uniform(0, 0.4)
            write(rng, colour, any_colour, unit_px * rng.uniform(1, 2), int(rng.integers(4)))
            label = colour[rows // 4 : rows * 2 // 3, columns // 5 : columns * 4 // 5]
            label[:] = white
            ink = black
        write(rng, label, ink, unit_px * rng.uniform(0.6, 1), 12)
        if rng.random() < 0.4:
            _code(rng, label, unit_px, ink)
    alpha, height = (np.pad(layer, 2) for layer in (np.ones_like(height), height))
    return Solid(cv2.copyMakeBorder(colour.clip(0, 1), *[2] * 4, cv2.BORDER_REPLICATE), alpha, height)


def render_crumb(rng: np.random.Generator, size_px: float, colour: np.ndarray) -> Solid:
    """A ragged bit of chaff or soil."""
    corners = int(rng.integers(4, 12))
    points = np.exp(2j * np.pi * np.sort(rng.random(corners))) * rng.uniform(0.25, 1.1, corners)
    side = int(2.2 * size_px) + 5
    polygon = np.column_stack([points.real, points.imag * rng.uniform(0.3, 1)]) * size_px + side / 2
    alpha = filled(polygon, (side, side))
    alpha[side // 2, side // 2] = 1
    flakes = 1 + 0.25 * rng.random() * smooth_noise(rng, side, side, max(1.3, size_px / 4))
    return Solid((flakes[..., None] * colour).clip(0, 1), alpha, dome(alpha, rng.uniform(0, 0.5)) * flakes)


def draw_dish(rng: np.random.Generator, colour: np.ndarray, middle: np.ndarray, radius_px: float) -> float:
    """Draw a dish, which may reach far beyond the picture, and return its inner radius."""
    side = len(colour)
    x, y = (np.arange(side, dtype=np.float32) - float(at) for at in middle)
    radius = np.sqrt(x**2 + y[:, None] ** 2)
    floor = hsv(rng.random(), rng.random() ** 2, rng.random()) if rng.random() < 0.5 else colour[0, 0] + 0.08
    inside = (radius_px - radius).clip(0, 1) * rng.uniform(0.3, 1)
    colour += (floor - colour) * inside[..., None]
    wall_px = radius_px * rng.uniform(0.03, 0.12)
    for _ in range(rng.integers(1, 5)):
        ring = (
            1 + wall_px * rng.uniform(0, 0.45) - np.abs(radius - radius_px + wall_px * rng.random())
        ).clip(0, 1)
        glints = smooth_noise(rng, side, side, max(3, wall_px * rng.uniform(0.7, 4)))
        ring *= (glints > 0.6) if rng.random() < 0.45 else (0.4 + 0.25 * glints).clip(0, 1)
        colour += (np.float32(rng.choice([1, 1, 0.6, 0.15])) - colour) * ring[..., None]
    return radius_px - wall_px


def draw_marks(rng: np.random.Generator, colour: np.ndarray, unit_px: float) -> None:
    """Add one kind of mark to the surface: writing, scratches, drops of water, stains or a sheet's edge."""
    side = len(colour)
    ink = hsv(rng.random(), rng.random(), rng.random() ** 2 if colour.mean() > 0.35 else rng.uniform(0.5, 1))
    kind = rng.integers(6)
    if kind == 0:
        top, left = rng.integers(0, side * 2 // 3, 2)
        part = colour[top:, left:] if rng.random() < 0.7 else colour[top:, left:].swapaxes(0, 1)
        write(rng, part, ink, min(unit_px * rng.lognormal(0, 0.5), side / 3), int(rng.integers(1, 4)))
        return
    mask = np.zeros((side, side), np.uint8)
    if kind in (1, 2):  # a hair, a scratch or a scrawl
        for _ in range(rng.integers(1, 6)):
            turns = rng.uniform(0, 7) + np.cumsum(rng.normal(0, rng.choice([0.03, 0.3, 0.9]), 20))
            path = complex(*rng.uniform(0, side, 2)) + np.cumsum(np.exp(1j * turns)) * unit_px * rng.uniform(
                0.1, 0.6
            )
            points = np.column_stack([path.real, path.imag]).astype(np.int32)
            cv2.polylines(
                mask, [points], False, (255,), 1 + int(unit_px * 0.15 * rng.random() ** 3), cv2.LINE_AA
            )
    elif kind == 3:  # a drop shows only its rim and a glint
        for x, y in rng.integers(0, side, (rng.integers(2, 25), 2)).tolist():
            radius_px = max(1, int(unit_px * 0.3 * rng.lognormal(0, 0.6)))
            cv2.circle(mask, (x, y), radius_px, (140,), 1, cv2.LINE_AA)
            cv2.circle(colour, (x + radius_px // 3, y), radius_px // 6, (0.9, 0.9, 0.9), -1)
    elif kind == 4:
        stains = smooth_noise(rng, side, side, max(3, unit_px * rng.uniform(0.7, 4))) - rng.uniform(0.8, 2)
        mask = (120 * stains.clip(0, 1)).astype(np.uint8)
    else:
        box = cv2.boxPoints(
            (
                tuple(side * rng.uniform(-0.6, 1.6, 2)),
                (side * 1.5, side * 1.2),
                rng.uniform(0, 90) * bool(rng.random() < 0.5),
            )
        )
        cv2.fillPoly(mask, [box.astype(np.int32)], (255,), cv2.LINE_AA)
    colour += (ink - colour) * (mask.astype(np.float32) * (rng.uniform(0.3, 1) / 255))[..., None]


def _colour_patches(rng: np.random.Generator, colour: np.ndarray, pitch_px: float, ink: np.ndarray) -> None:
    rows, columns = (np.array(colour.shape[:2]) / pitch_px).clip(1).astype(int)
    chequered = rng.random() < 0.2
    gap = 0 if chequered else rng.uniform(0.03, 0.15)
    pitches = np.divide(colour.shape[:2], (rows, columns))
    for place in np.ndindex(rows, columns):
        (top, left), (bottom, right) = ((np.add(place, [[gap], [1 - gap]])) * pitches).round().astype(int)
        if not chequered:
            colour[top:bottom, left:right] = hsv(rng.random(), rng.random() ** 0.7, rng.uniform(0.1, 1))
        elif sum(place) % 2:
            colour[top:bottom, left:right] = ink


def _code(rng: np.random.Generator, label: np.ndarray, unit_px: float, ink: np.ndarray) -> None:
    """A QR code or a barcode in the label's corner."""
    side = int(min(unit_px * rng.uniform(2, 5), *label.shape[:2]))
    if side > 2:
        modules = (rng.random((21 if rng.random() < 0.6 else 1, 21)) < 0.5).astype(np.float32)
        label[-side:, :side] = (
            0.9 + (ink - 0.9) * cv2.resize(modules, (side, side), interpolation=cv2.INTER_AREA)[..., None]
        )
