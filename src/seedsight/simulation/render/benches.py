"""What trays stand on, and the regular patterns that are not trays: tiles, cloth, mesh, slats and ears."""

import cv2
import numpy as np

from seedsight.simulation.render.seeds import hsv, smooth_noise

_PATTERN_SHARES = (0.22, 0.09, 0.08, 0.1, 0.1, 0.28, 0.13)


def any_colour(rng: np.random.Generator) -> np.ndarray:
    """RGB of any hue and tone, more often dull than bright."""
    return hsv(rng.random(), rng.random() ** 2.5, rng.uniform(0.05, 1))


def mix(canvas: np.ndarray, colour: np.ndarray, share: np.ndarray) -> None:
    """Lay a colour, or a picture, over a float RGB canvas by each pixel's share."""
    canvas += (colour - canvas) * share.clip(0, 1)[..., None]


def blotches(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    return smooth_noise(rng, shape[0], shape[1], max(grain_px, 1))


def earth(rng: np.random.Generator, side_px: int, pitch_px: float) -> np.ndarray:
    """Growing medium from too far away to show its clods: grain, damp, algae and specks of perlite."""
    shape = (side_px, side_px)
    hue = rng.normal(0.07, 0.03) if rng.random() < 0.85 else rng.uniform(0.12, 0.3)
    colour = hsv(hue, rng.uniform(0.05, 0.6), 0.06 + 0.75 * rng.random() ** 2)
    light = 1 + rng.uniform(0.04, 0.35) * blotches(rng, shape, pitch_px * rng.uniform(0.03, 0.1))
    light += rng.uniform(0, 0.15) * blotches(rng, shape, pitch_px * rng.uniform(0.12, 0.5))
    light *= 1 + rng.uniform(0, 0.2) * blotches(rng, shape, pitch_px * rng.uniform(1, 4))
    canvas = light.clip(0.1)[..., None] * colour
    if rng.random() < 0.2:
        algae = hsv(rng.uniform(0.15, 0.35), rng.uniform(0.4, 0.9), rng.uniform(0.1, 0.5))
        mix(canvas, algae, light * blotches(rng, shape, pitch_px * rng.uniform(0.2, 3)))
    for _ in range(rng.integers(3)):
        speck = hsv(rng.uniform(0.06, 0.14), 0.6 * rng.random() ** 2, rng.uniform(colour.max(), 1))
        grains = blotches(rng, shape, pitch_px * rng.uniform(0.04, 0.16))
        mix(canvas, speck, 3 * (grains - rng.uniform(0.8, 2.2)))
    return canvas


def render_bench(rng: np.random.Generator, side_px: int, pitch_px: float, patterned: bool) -> np.ndarray:
    """A float RGB square. A pattern repeats at about `pitch_px`, or far more finely."""
    shape = (side_px, side_px)
    if rng.random() < 0.15:
        canvas = earth(rng, side_px, pitch_px * rng.uniform(1, 5))
    else:
        colour = any_colour(rng) if rng.random() < 0.75 else np.full(3, rng.uniform(0.8, 1.1), np.float32)
        grains_px = np.exp(rng.uniform(0.3, 5, 3))
        light = 1 + sum(0.15 * rng.random() ** 3 * blotches(rng, shape, grain) for grain in grains_px)
        canvas = np.multiply.outer(light, colour)
    if patterned:
        period_px = pitch_px * (rng.uniform(0.7, 1.8) if rng.random() < 0.6 else rng.uniform(0.12, 0.4))
        _pattern(rng, canvas, period_px, fine=period_px < 0.4 * pitch_px)
    clutter(rng, canvas, pitch_px, rng.choice([0, 2, 6, 20]))
    return canvas


def _pattern(rng: np.random.Generator, canvas: np.ndarray, period_px: float, fine: bool) -> None:
    steps = np.arange(len(canvas), dtype=np.float32) / period_px
    turn = float(rng.choice([0, rng.uniform(0, np.pi)]))
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    x, y = steps * cos + steps[:, None] * sin, (steps[:, None] * cos - steps * sin) * rng.uniform(0.7, 1.3)
    kind = rng.choice(["tiles", "bricks", "chequers", "slats", "cloth", "ear", "holes"], p=_PATTERN_SHARES)
    if kind == "bricks":
        x = x / float(rng.choice([1, 2, 3])) + np.floor(y) / 2
    elif kind == "ear":
        y += rng.uniform(0.03, 0.2) * blotches(rng, x.shape, 4 * period_px)
        x = x * rng.uniform(1, 1.7) + rng.uniform(0.05, 0.3) * blotches(rng, x.shape, 2.5 * period_px)
        x += np.floor(y / rng.integers(1, 3)) * rng.random() ** 2
    across, down = abs(x - np.floor(x) - 0.5), abs(y - np.floor(y) - 0.5)
    tones = rng.standard_normal((16, 16), np.float32)[
        np.floor(y).astype(int) % 16, np.floor(x).astype(int) % 16
    ]
    other = any_colour(rng) if rng.random() < 0.5 else canvas[0, 0] * rng.uniform(0.1, 0.8)
    if kind in ("tiles", "bricks"):
        canvas *= (1 + 0.15 * rng.random() ** 2 * tones)[..., None]
        mix(canvas, other, (np.maximum(across, down) - 0.5 + rng.uniform(0.01, 0.06)) * period_px + 0.5)
    elif kind == "chequers":
        mix(
            canvas, other, (0.25 - across) * (0.25 - down) * 1000 if fine else (np.floor(x) + np.floor(y)) % 2
        )
    elif kind == "slats":
        mix(canvas, other, (down - rng.uniform(0.15, 0.48)) * period_px)
    elif kind == "cloth":
        width = rng.uniform(0.2, 0.45)
        for threads in (across, down):
            mix(canvas, other, 0.45 * ((threads - width) * period_px).clip(0, 1))
    elif kind == "ear":
        canvas[:] = kernel = hsv(rng.uniform(0.05, 0.35), rng.uniform(0.3, 1), rng.uniform(0.4, 1))
        mix(canvas, kernel * rng.uniform(0.2, 1) * rng.uniform(0.6, 1.2, 3), 3 * tones)
        canvas *= (1 + 0.12 * rng.random() * blotches(rng, x.shape, period_px / 3))[..., None]
        power = int(rng.choice([2, 4]))
        bulge = 1 - rng.uniform(0.2, 0.8) * (2 * across) ** power - rng.uniform(0.4, 1) * (2 * down) ** power
        canvas *= bulge.clip(0.1)[..., None]
    elif fine:
        mix(canvas, other, (rng.uniform(0.2, 0.45) - np.hypot(across, down)) * period_px)
    else:  # The slots in the floor of a carrier tray.
        mix(canvas, other, np.minimum(0.42 - abs((y / 2) % 1 - 0.5), 0.1 - abs(across - 0.25)) * period_px)


def clutter(rng: np.random.Generator, canvas: np.ndarray, pitch_px: float, things: int) -> None:
    """Rails, boxes, hoses and bowls."""
    for kind in rng.integers(0, 4, things):
        start = rng.uniform(0, len(canvas), 2)
        reach = rng.normal(0, 3 * pitch_px, 2) * (rng.permutation([1, 0.03]) if kind == 0 else 1)
        first, last = start.astype(int).tolist(), (start + reach).astype(int).tolist()
        colour, stroke_px = any_colour(rng).tolist(), 1 + int(0.5 * pitch_px * rng.random() ** 2)
        if kind == 0:
            cv2.line(canvas, (start - 3 * reach).astype(int).tolist(), last, colour, stroke_px)
        elif kind == 1:
            cv2.line(canvas, first, last, colour, stroke_px)
        elif kind == 2:
            cv2.rectangle(canvas, first, last, colour, int(rng.choice([-1, stroke_px])))
        else:
            cv2.circle(canvas, first, int(abs(reach[0]) / 4), colour, int(rng.choice([-1, stroke_px])))
