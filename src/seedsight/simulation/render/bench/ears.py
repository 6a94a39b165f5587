"""Kernels pressed together on a maize ear, as a rotating scanner or a camera sees them."""

from dataclasses import replace

import numpy as np

from seedsight.simulation.render.bench.relief import Relief, Solid, pose
from seedsight.simulation.render.seeds import hsv, smooth_noise


def lay_ear(rng: np.random.Generator, bench: Relief, size_px: float) -> None:
    """Fill the bench, or a band across it, with rows of kernels of up to three colours."""
    side = bench.side_px
    stretch = float(np.exp(rng.uniform(-0.3, 0.6)))
    pitch_x, pitch_y = size_px * stretch, size_px / stretch
    colours = _kernel_colours(rng)
    shares = rng.dirichlet(np.full(len(colours), 1.5))
    style = (
        rng.uniform(2, 3.8),
        rng.uniform(0.25, 0.8),
        rng.random() * bool(rng.random() < 0.5),
        rng.normal(0, 0.25),
    )
    kernels = [_kernel(rng, pitch_x, pitch_y, *style) for _ in range(6)]
    fill, disorder = rng.uniform(0.85, 1.3), rng.uniform(0.02, 0.2)
    missing_share, unevenness = 0.3 * rng.random() ** 4, rng.uniform(0.03, 0.2)

    # An ear seen from one side curves away, so its outer rows are narrow.
    half_height = side if rng.random() < 0.7 else pitch_y * rng.uniform(2.2, 4)
    half_length = side if rng.random() < 0.55 else side * rng.uniform(0.2, 0.45)
    top, left = (int(max(side / 2 - half, 0)) for half in (half_height * 0.92, half_length))
    cob = colours[rng.integers(len(colours))] * rng.uniform(0.1, 0.6)
    if rng.random() < 0.55:
        cob = hsv(
            rng.uniform(-0.4, 0.25), rng.uniform(0.1, 0.7), min(np.max(colours) * rng.uniform(0.3, 1.1), 1)
        )
    _lay_cob(rng, bench, np.s_[top : side - top, left : side - left], cob, size_px)
    bare = smooth_noise(rng, side, side, size_px * rng.uniform(1.5, 4)) - rng.uniform(0.7, 5)
    if left:  # the ends seldom set kernels
        ends = np.abs(np.arange(side) - side / 2) - (half_length - size_px * rng.uniform(0, 2.5))
        bare = np.maximum(bare, ends / size_px + 0.3 * smooth_noise(rng, side, side, size_px * 2))

    slope, wave, phase = rng.normal(0, 0.07), rng.uniform(0, 0.5) * pitch_y, rng.uniform(0, 7)
    widening = rng.normal(0, 0.25)
    for arc in np.arange(-min(1.3 * half_height, 0.66 * side), min(1.3 * half_height, 0.66 * side), pitch_y):
        row_y, squeeze = half_height * np.sin(arc / half_height), np.cos(arc / half_height)
        x, row_pitch = left - pitch_x * rng.random() * (not left), pitch_x * rng.lognormal(0, 0.08)
        while x < side - left + pitch_x / 2:
            length = row_pitch * rng.lognormal(widening * (x / side - 0.5), disorder + 0.03)
            x += length / 2
            y = side / 2 + row_y + slope * (x - side / 2) + wave * np.sin(x / side * 5 + phase)
            scale = fill * np.array(
                [length / pitch_x * rng.choice([-1, 1]), squeeze * rng.lognormal(0, disorder / 2)]
            )
            kernel = pose(kernels[rng.integers(len(kernels))], rng.normal(slope, disorder), scale)
            kernel = replace(kernel, height_px=kernel.height_px / float(np.abs(scale).min()))
            gain = (
                colours[rng.choice(len(colours), p=shares)]
                * rng.lognormal(0, unevenness)
                * (0.5 + squeeze / 2)
            )
            gain = (gain * rng.lognormal(0, unevenness / 3, 3)).astype(np.float32)
            if (
                rng.random() >= missing_share
                and bare[int(np.clip(y, 0, side - 1)), int(np.clip(x, 0, side - 1))] < 0
            ):
                bench.lay(
                    kernel, x, y + rng.normal(0, disorder * pitch_y), is_seed=True, gain=gain, pressed=True
                )
            x += length / 2


def _lay_cob(
    rng: np.random.Generator, bench: Relief, where: tuple[slice, slice], colour: np.ndarray, size_px: float
) -> None:
    """Chaff in ridges and pits, some of them as large as kernels."""
    side = bench.side_px
    fine, coarse = (
        smooth_noise(rng, side, side, size_px * rng.uniform(*grain)) for grain in ((0.15, 0.4), (0.5, 1.2))
    )
    ridges = 1 - np.abs(coarse).clip(0, 1.5) if rng.random() < 0.5 else 0.6 * coarse
    chaff = 1 + rng.uniform(0, 0.25) * fine + rng.uniform(0.05, 0.45) * ridges
    bench.colour[where] = (chaff.clip(0)[..., None] * colour)[where]


def _kernel_colours(rng: np.random.Generator) -> list[np.ndarray]:
    if rng.random() < 0.35:  # white light
        yellow = hsv(rng.uniform(0.06, 0.15), rng.uniform(0.15, 0.95), rng.uniform(0.6, 1))
        others = [
            hsv(rng.uniform(-0.3, 0.15), rng.random(), rng.uniform(0.1, 1)) for _ in range(rng.integers(3))
        ]
        return [yellow, *others]
    glow = hsv(
        rng.choice([0, 0.17, 0.22, 0.28]) + rng.normal(0, 0.03), rng.uniform(0.4, 1), rng.uniform(0.3, 1)
    )
    plain = hsv(rng.uniform(-0.1, 0.6), rng.uniform(0.1, 0.9), glow.max() * np.exp(rng.uniform(-2.3, -0.3)))
    return [glow, plain, (glow + plain) / 2][: rng.integers(2, 4)]


def _kernel(
    rng: np.random.Generator,
    length_px: float,
    breadth_px: float,
    squareness: float,
    plumpness: float,
    dent: float,
    core: float,
) -> Solid:
    """A white kernel's crown. `core` makes its middle brighter or darker than its sides."""
    rows, columns = int(1.3 * breadth_px) + 4, int(1.3 * length_px) + 4
    x = (np.arange(columns, dtype=np.float32) - columns / 2) / (length_px / 2)
    y = (np.arange(rows, dtype=np.float32)[:, None] - rows / 2) / (breadth_px / 2)
    size_px, power = float(np.sqrt(length_px * breadth_px)), squareness * rng.lognormal(0, 0.1)
    radius = (np.abs(x) ** power + np.abs(y * (1 + rng.normal(0, 0.1) * x)) ** power) ** (1 / power)
    radius *= 1 + 0.025 * smooth_noise(rng, rows, columns, size_px / 2.5)
    middle = np.square(x - rng.normal(0, 0.15)) + np.square(y - rng.normal(0, 0.15))
    hollow = dent * rng.uniform(0.3, 1) * np.exp(-middle / rng.uniform(0.05, 0.25))
    height = plumpness * size_px / 2 * np.sqrt((1 - radius**2).clip(0)) * (1 - 0.35 * hollow)
    light = (
        (1 + core * (np.exp(-2 * middle) - 0.5))
        * (1 - 0.45 * hollow)
        * (1 - plumpness * 0.4 * radius.clip(0, 1) ** 5)
    )
    light *= 1 + 0.05 * smooth_noise(rng, rows, columns, size_px / 3)
    colour = light[..., None] * (1 + np.exp(-3 * middle)[..., None] * rng.normal(0, 0.15, 3))
    alpha = ((1 - radius) * size_px / 2 + 0.5).clip(0, 1)
    return Solid(colour.clip(0).astype(np.float32), alpha.astype(np.float32), height.astype(np.float32))
