"""Seeds as they lie in a tray: treated, dusty, and partly under the soil."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight.simulation.render.seeds import (
    SeedLook,
    Sprite,
    hsv,
    overlap,
    paste,
    random_look,
    render_seed,
    smooth_noise,
)

KERNEL_KINDS = ("yellow", "dark-crowned", "dull", "shrivelled", "dyed")
_KIND_SHARES = (0.25, 0.27, 0.18, 0.12, 0.18)
SEED_KINDS = {"flat": (2.4, 5), "long": (5, 13), "round": (2, 7), "pelleted": (2.4, 5.5)}
"""The seeds of other crops, and their lengths in millimetres. Flat is as pepper, long as cucumber."""
_DYE_HUES = (0.0, 0.93, 0.97, 0.8, 0.62, 0.5, 0.35)


@dataclass(frozen=True)
class KernelLot:
    look: SeedLook
    dimming: float
    """The share of its brightness that a kernel may lose, to dust or the shade of its hole."""
    on_edge_share: float = 0
    """The share of the seeds that stand on their edge, and so look thin."""
    blotches: float = 0
    """How strongly darker patches and bands, which can make one seed look like two, cross a seed."""


def random_kernels(rng: np.random.Generator, kind: str | None = None) -> KernelLot:
    """A lot of maize of one of KERNEL_KINDS."""
    kind = kind or str(rng.choice(KERNEL_KINDS, p=_KIND_SHARES))
    look = random_look(rng, maize=True)
    colour = hsv(rng.uniform(0.08, 0.155), rng.uniform(0.5, 0.98), rng.uniform(0.8, 1.1))
    if kind == "dull":
        colour = hsv(rng.uniform(0.08, 0.15), rng.uniform(0.42, 0.78), rng.uniform(0.5, 0.85))
    elif kind == "shrivelled":
        colour = hsv(rng.uniform(0.07, 0.14), rng.uniform(0.45, 0.85), rng.uniform(0.6, 1))
        look = replace(look, wrinkles=rng.uniform(0.1, 0.22), width_share=rng.uniform(0.5, 0.85))
    elif kind == "dyed":
        colour = hsv(rng.normal(rng.choice(_DYE_HUES), 0.03), rng.uniform(0.45, 0.95), rng.uniform(0.45, 1))
        look = replace(look, markings=look.markings * rng.random())
    crown = colour * rng.uniform([0.9, 0.75, 0.5], 1.1).astype(np.float32)
    if kind == "dark-crowned":
        crown = hsv(rng.uniform(-0.03, 0.08), rng.uniform(0.45, 0.9), rng.uniform(0.3, 0.8))
    dimming = rng.uniform(0.1, 0.55) * min(1, colour.max())
    return KernelLot(replace(look, colour=colour, crown_colour=crown), dimming)


def random_seeds(rng: np.random.Generator, kind: str) -> KernelLot:
    """A lot of one of SEED_KINDS, in its own colour or dyed."""
    straw = hsv(rng.uniform(0.075, 0.165), rng.uniform(0.3, 0.75), rng.uniform(0.6, 1.05))
    cream = hsv(rng.uniform(0.07, 0.15), rng.uniform(0.04, 0.32), rng.uniform(0.75, 1.15))
    dark = hsv(rng.uniform(-0.02, 0.09), rng.uniform(0.15, 0.75), rng.uniform(0.08, 0.45))
    dyed = hsv(rng.normal(rng.choice((*_DYE_HUES, 0.16)), 0.03), rng.uniform(0.35, 0.9), rng.uniform(0.5, 1))
    shares, width_share, squareness, on_edge_share = {
        "flat": ((0.78, 0.02, 0.04, 0.16), rng.uniform(0.72, 0.98), 2.1, 0.25),
        "long": ((0.25, 0.5, 0.1, 0.15), rng.uniform(0.28, 0.58), rng.uniform(1.5, 2.1), 0.12),
        "round": ((0.3, 0.1, 0.35, 0.25), rng.uniform(0.75, 1), 2, 0),
        "pelleted": ((0.1, 0.3, 0, 0.6), rng.uniform(0.85, 1), 2, 0),
    }[kind]
    colour = (straw, cream, dark, dyed)[rng.choice(4, p=shares)]
    domed = kind in ("round", "pelleted")
    look = SeedLook(
        colour=colour,
        crown_colour=colour,
        width_share=width_share,
        taper=0 if domed else rng.uniform(0, 0.22),
        squareness=squareness,
        markings=0 if domed else 0.4 * rng.random() ** 2,
        edge_shade=rng.uniform(0.2, 0.55) if domed else rng.uniform(0, 0.3),
        mottling=rng.uniform(0.01, 0.06),
        wrinkles=0,
        gloss=0.4 * rng.random() ** 2,
        variety=rng.uniform(0.2, 0.5) if domed else rng.uniform(0.4, 1.2),
    )
    return KernelLot(look, rng.uniform(0.05, 0.35 if domed else 0.5) * min(1, colour.max()), on_edge_share)


def sow(
    rng: np.random.Generator,
    canvas: np.ndarray,
    lot: KernelLot,
    x: float,
    y: float,
    length_px: float,
    visible_share: float = 1.0,
) -> np.ndarray:
    """Lay a kernel on float RGB soil. Returns the box of the part in view."""
    look = lot.look
    if lot.on_edge_share and rng.random() < lot.on_edge_share:
        thin = max(look.width_share * rng.uniform(0.3, 0.65), 2.8 / length_px)
        look, visible_share = replace(look, width_share=thin), 1
    sprite = render_seed(rng, look, length_px)
    colour, alpha = sprite.colour * (1 - lot.dimming * rng.random() ** 1.5), sprite.alpha
    if lot.blotches:
        patches = smooth_noise(rng, len(alpha), len(alpha), length_px * rng.uniform(0.35, 0.8)).clip(0, 1)
        deeper = 1.35 - look.colour / look.colour.max()  # a darker patch has a stronger colour
        colour = colour * (1 - lot.blotches * rng.random() * patches[..., None] * deeper).clip(0)
    if visible_share < 1:
        alpha = alpha * _uncovered(rng, alpha, visible_share)
    if rng.random() < 0.3:
        _firm_soil(rng, canvas, x, y, len(alpha))
    return paste(canvas, Sprite(colour, alpha), x, y, shadow=rng.uniform(0, 0.8) * (rng.random() < 0.7))


def _uncovered(rng: np.random.Generator, alpha: np.ndarray, visible_share: float) -> np.ndarray:
    """Where a kernel stands above soil that runs over it from one side, with a ragged edge."""
    side = len(alpha)
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    turn = rng.uniform(0, 2 * np.pi)
    height = float(np.cos(turn)) * steps + float(np.sin(turn)) * steps[:, None]
    height -= rng.uniform(-1, 1.2) * (steps**2 + steps[:, None] ** 2)
    height += rng.uniform(0.03, 0.2) * smooth_noise(rng, side, side, max(2, side * rng.uniform(0.12, 0.3)))
    level = float(np.quantile(height[alpha > 0.5], 1 - visible_share))
    return ((height - level) * side / 2 + 0.55).clip(0, 1)


def _firm_soil(rng: np.random.Generator, canvas: np.ndarray, x: float, y: float, side: int) -> None:
    """Smooth the soil where a seed was pressed in."""
    where, part = overlap(canvas, side, x, y)
    patch = canvas[where]
    if patch.size:
        steps = np.linspace(-1, 1, side, dtype=np.float32) ** 2
        share = (4 * (rng.uniform(0.3, 0.6) - np.sqrt(steps + steps[:, None])) + 0.5).clip(0, 1)
        patch += (cv2.blur(patch, (side // 4 + 1,) * 2) - patch) * share[part][..., None]
