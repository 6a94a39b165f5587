"""Rendered growing medium: clods and fibres, with the additives that can pass for a seed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight.simulation.render.seeds import hsv, overlap, smooth_noise

_MEDIA = {"soil": 0.22, "perlite": 0.29, "vermiculite": 0.09, "clods": 0.14, "peat": 0.22, "coir": 0.04}
_CORNERS = 8
_LARGEST_PX_PER_MM = 5.0


@dataclass(frozen=True)
class Particles:
    """One ingredient of a mix."""

    colour: np.ndarray
    per_cm2: float
    length_mm: float
    """The median; single particles are from half to twice as long."""
    width_share: float
    lift_mm: float
    """How far they lie above the rest, on average."""
    colour_spread: float
    patchy: bool = False
    """They gather in patches, as perlite does where it has floated up."""


@dataclass(frozen=True)
class SoilLook:
    colour: np.ndarray
    """RGB, 0 to 1."""
    ingredients: tuple[Particles, ...]
    shading: float
    """How dark the gaps between particles are, 0 to 1."""
    roughness: float
    rounding: float = 0
    """0 for flat flakes, and 1 for particles that are as high as they are wide."""


def random_soil(rng: np.random.Generator) -> SoilLook:
    """A mix of any tone from wet peat to overexposed dry clods."""
    value = rng.uniform(0.12, 0.5) if rng.random() < 0.6 else rng.uniform(0.5, 0.95)
    saturation = rng.uniform(0.05, 0.38) if rng.random() < 0.85 else rng.uniform(0.38, 0.62)
    colour = hsv(rng.normal(0.07, 0.025), saturation, value)
    clod_mm, spread = rng.uniform(1.4, 3.8), rng.uniform(0.05, 0.28)

    def up_to(most: float, chance: float) -> float:
        return most * rng.uniform(0.25, 1) ** 2 * (rng.random() < chance)

    perlite = hsv(rng.choice([0.1, 0.62]), rng.uniform(0, 0.14), rng.uniform(max(value, 0.55), 1.1))
    wood = hsv(rng.uniform(0.055, 0.11), rng.uniform(0.2, 0.52), min(1, value + rng.uniform(0.1, 0.4)))
    mica = hsv(rng.uniform(0.07, 0.13), rng.uniform(0.15, 0.5), min(1, value + rng.uniform(0.2, 0.5)))
    bark = hsv(rng.uniform(0.03, 0.09), rng.uniform(0.25, 0.6), value * rng.uniform(0.5, 1.2))
    stone = hsv(rng.uniform(0.05, 0.14), rng.uniform(0.2, 0.48), min(1, value + rng.uniform(0.05, 0.55)))
    ingredients = (
        Particles(colour, 100 / clod_mm**2, clod_mm, 0.75, 0, spread),
        Particles(colour * rng.uniform(0.9, 1.2), up_to(1.2, 0.7), rng.uniform(3.5, 6.5), 0.8, 1.5, spread),
        Particles(colour * rng.uniform(1, 1.5), up_to(8, 0.9), rng.uniform(2, 5), 0.16, 0.6, 0.2),  # fibre
        Particles(bark, up_to(0.5, 0.4), rng.uniform(3, 7), 0.55, 1, 0.2),
        Particles(wood, up_to(0.5, 0.7), rng.uniform(3, 7), rng.uniform(0.2, 0.5), 1.2, 0.18),
        Particles(wood, up_to(0.3, 0.5), rng.uniform(7, 16), 0.06, 1.5, 0.2),  # straw
        Particles(mica, up_to(5, 0.5), rng.uniform(0.7, 2), 0.7, 0.8, 0.25),  # vermiculite
        Particles(perlite, up_to(4, 0.5), rng.uniform(0.6, 1.5), 0.8, 0.8, 0.25),
        Particles(perlite, up_to(1.4, 0.6), rng.uniform(2.5, 5.5), 0.8, 1.8, 0.2),
        Particles(stone, up_to(0.25, 0.7), rng.uniform(3, 6), 0.8, 2, 0.22),  # stained perlite and grit
    )
    return SoilLook(colour, ingredients, rng.uniform(0.35, 0.95), rng.uniform(0.03, 0.16))


def random_medium(rng: np.random.Generator) -> SoilLook:
    """Any soil, or one that is mostly perlite, vermiculite, dry clods, fine peat or coir."""
    soil = random_soil(rng)
    if soil.colour.max() > 0.5:  # most media are dark
        soil = random_soil(rng)
    clods, *rest = soil.ingredients
    kind = rng.choice(list(_MEDIA), p=list(_MEDIA.values()))
    value = float(soil.colour.max())
    if kind in ("perlite", "vermiculite") and rng.random() < 0.6:  # in fine peat
        clods = replace(
            clods, per_cm2=32, length_mm=rng.uniform(1.1, 1.9), colour_spread=rng.uniform(0.2, 0.4)
        )
    if kind == "clods":
        colour = hsv(rng.normal(0.08, 0.03), rng.uniform(0.05, 0.35), rng.uniform(0.3, 0.85))
        spread = rng.uniform(0.03, 0.12)
        clods = replace(clods, colour=colour, colour_spread=spread)
        rest = [
            Particles(
                colour * rng.uniform(1, 1.15), rng.uniform(0.3, 2), rng.uniform(3, 6), 0.8, 1.5, spread
            ),
            Particles(colour * rng.uniform(1, 1.4), rng.uniform(0, 0.8), rng.uniform(5, 14), 0.07, 2, 0.15),
        ]
        soil = replace(soil, colour=colour, roughness=rng.uniform(0.02, 0.09))
    elif kind == "perlite":
        white = hsv(rng.choice([0.07, 0.12, 0.62]), rng.uniform(0, 0.16), rng.uniform(max(value, 0.6), 1.15))
        rest += [Particles(white, 0.2 * 6 ** rng.random(), rng.uniform(2, 4.5), 0.75, 1.6, 0.16)]
        rest += [Particles(white, rng.uniform(0, 5), rng.uniform(2.5, 4.5), 0.75, 1.6, 0.22, patchy=True)]
        rest += [Particles(soil.colour * 1.6, rng.uniform(0, 25), rng.uniform(0.6, 1.2), 0.7, 0.9, 0.3)]
    elif kind == "vermiculite":
        gold = hsv(rng.uniform(0.06, 0.13), rng.uniform(0.15, 0.55), min(1, value + rng.uniform(0.15, 0.5)))
        rest += [Particles(gold, 1.5 * 20 ** rng.random(), rng.uniform(1, 2.6), 0.7, 1, 0.28)]
    elif kind in ("peat", "coir"):
        colour = hsv(rng.normal(0.08, 0.03), rng.uniform(0.05, 0.45), rng.uniform(0.08, 0.3))
        if kind == "coir":
            colour = hsv(rng.uniform(0.04, 0.08), rng.uniform(0.45, 0.7), rng.uniform(0.25, 0.6))
        rest = [replace(part, colour=part.colour * (colour.max() / value) ** 0.7) for part in rest[2:]]
        clods = Particles(colour, 25, rng.uniform(1.2, 2), rng.uniform(0.4, 0.8), 0, rng.uniform(0.1, 0.4))
        soil = replace(soil, colour=colour, roughness=rng.uniform(0.08, 0.3))
    if rng.random() < 0.4:  # splinters and husks, with as much colour as a seed
        rust = hsv(
            rng.uniform(0.04, 0.12), rng.uniform(0.35, 0.7), min(1, soil.colour.max() * rng.uniform(1, 2))
        )
        rest += [Particles(rust, rng.uniform(0.02, 0.2), rng.uniform(2, 6), rng.uniform(0.12, 0.4), 2, 0.2)]
    return replace(soil, ingredients=(clods, *rest), rounding=rng.uniform(0.1, 1))


def add_algae(rng: np.random.Generator, canvas: np.ndarray, px_per_mm: float) -> None:
    """Stain patches of float RGB soil green, grit and all, and at times grow moss on them."""
    height, width = canvas.shape[:2]
    patches = smooth_noise(rng, height, width, rng.uniform(5, 30) * px_per_mm) + rng.uniform(-0.6, 1.5)
    patches = (patches + 0.4 * smooth_noise(rng, height, width, 2 * px_per_mm)).clip(0, 1)
    green = hsv(rng.uniform(0.14, 0.31), rng.uniform(0.4, 0.85), rng.uniform(0.9, 1.45))
    grey = cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY)
    stained = grey.clip(0, rng.uniform(1.5, 2.6) * np.median(grey[::5, ::5]))[..., None] * green
    if rng.random() < 0.35:
        tufts = (smooth_noise(rng, height, width, max(1.5, 0.7 * px_per_mm)) - 0.4).clip(0, 1)
        stained += (tufts * rng.uniform(0.05, 0.22))[..., None] * green
    canvas += (stained - canvas) * (patches * rng.uniform(0.5, 1))[..., None]


def render_soil(
    rng: np.random.Generator, look: SoilLook, height: int, width: int, px_per_mm: float
) -> np.ndarray:
    """Soil seen from above, as float32 RGB from 0 to 1."""
    # Particles are drawn without smoothing, so finer than the picture; beyond a point they are enlarged.
    drawn_px_per_mm = min(1.5 * px_per_mm, _LARGEST_PX_PER_MM)
    shape = tuple(max(2, round(side * drawn_px_per_mm / px_per_mm)) for side in (height, width))
    colour, relief_mm = _heap(rng, look, shape, drawn_px_per_mm)
    relief_mm = cv2.GaussianBlur(relief_mm, (0, 0), 0.2 * drawn_px_per_mm)
    above_mm = relief_mm - cv2.GaussianBlur(relief_mm, (0, 0), 0.9 * drawn_px_per_mm)
    light = 1 + look.shading * np.clip(1.1 * above_mm + 0.1, -0.95, 0.2)
    lamp = rng.normal(0, 0.035 * (1 + 1.5 * look.rounding) * drawn_px_per_mm, (1, 2)) * [[1], [0], [-1]]
    slope = cv2.filter2D(relief_mm, -1, lamp[:, :1]) + cv2.filter2D(relief_mm, -1, lamp[:, 1:].T)
    light *= 1 + slope.clip(-0.4, 0.3)
    light *= 1 + look.roughness * smooth_noise(rng, shape[0], shape[1], max(1.5, 0.6 * drawn_px_per_mm))
    light *= 1 + 0.07 * smooth_noise(rng, shape[0], shape[1], 14 * drawn_px_per_mm)  # damp patches
    colour *= light[..., None]
    method = cv2.INTER_AREA if drawn_px_per_mm > px_per_mm else cv2.INTER_CUBIC
    return cv2.resize(colour, (width, height), interpolation=method).clip(0, 1)


def _heap(
    rng: np.random.Generator, look: SoilLook, shape: tuple[int, ...], px_per_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """The colour and the height in millimetres of the topmost particle at each pixel."""
    counts = rng.poisson([kind.per_cm2 * np.prod(shape) / (10 * px_per_mm) ** 2 for kind in look.ingredients])
    total = counts.sum()
    traits = [(k.length_mm, k.width_share, k.lift_mm, k.colour_spread, *k.colour) for k in look.ingredients]
    traits_each = np.repeat(traits, counts, axis=0)
    length_mm, width_share, lift_mm, spread = traits_each[:, :4].T

    angles = (np.arange(_CORNERS) + rng.uniform(-0.35, 0.35, (total, _CORNERS))) * 2 * np.pi / _CORNERS
    radii_px = (length_mm * rng.lognormal(0, 0.33, total).clip(0.4, 1.9) * px_per_mm / 2)[:, None]
    radii_px = radii_px * rng.uniform(0.78, 1.15, angles.shape)
    widths = (width_share * rng.uniform(0.7, 1.3, total))[:, None]
    outlines = radii_px * (np.cos(angles) + 1j * widths * np.sin(angles))
    turns = np.exp(2j * np.pi * rng.random((total, 1)))
    centres = rng.uniform(0, shape[1], (total, 1)) + 1j * rng.uniform(0, shape[0], (total, 1))
    outlines = centres + turns * outlines
    polygons = np.rint(16 * np.stack([outlines.real, outlines.imag], axis=-1)).astype(np.int32)

    heights_mm = lift_mm + rng.uniform(0.3, 2, total)
    if (patchy := np.repeat([kind.patchy for kind in look.ingredients], counts)).any():
        x, y = (polygons[patchy, 0] // 16).clip(0, np.subtract(shape[::-1], 1)).T
        heights_mm[patchy] -= 9 * (smooth_noise(rng, shape[0], shape[1], 25 * px_per_mm)[y, x] < 0.4)
    owner = np.full(shape, total, np.int32)
    for index in np.argsort(heights_mm)[np.sum(heights_mm < 0) :].tolist():
        cv2.fillConvexPoly(owner, polygons[index], index, shift=4)
    colours = traits_each[:, 4:] * np.reshape(rng.lognormal(0, spread), (-1, 1))
    colours *= 1 + np.outer(rng.normal(0, 0.25 * spread), [1, 0, -1.3]) + rng.normal(0, 0.012, (total, 3))
    colours = np.vstack([colours, 0.8 * look.colour]).astype(np.float32)
    relief_mm = np.append(heights_mm, 0).astype(np.float32).take(owner)
    if look.rounding:
        relief_mm += (
            look.rounding / px_per_mm * _domes_px(owner, centres, turns, radii_px.mean(axis=1), widths)
        )
    return colours.take(owner, axis=0), relief_mm


def _domes_px(
    owner: np.ndarray, centres: np.ndarray, turns: np.ndarray, radii_px: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """How far each pixel's particle bulges there. One owner past the last stands for the flat ground."""

    def at_pixels(values: np.ndarray, dtype: type) -> np.ndarray:
        return np.append(values, 1e-3).astype(dtype).take(owner)

    rows, columns = (np.arange(side, dtype=np.float32) for side in owner.shape)
    place = columns + 1j * rows[:, None] - at_pixels(centres, np.complex64)
    place *= at_pixels(turns.conj().ravel() / radii_px, np.complex64)
    out = place.real**2 + (place.imag / at_pixels(widths, np.float32)) ** 2
    return at_pixels(radii_px * widths.ravel(), np.float32) * (0.5 - 0.7 * np.minimum(out, 1.2))


def press_hole(canvas: np.ndarray, x: float, y: float, radius_px: float, depth: float) -> None:
    """Shade the dibble hole that a seeder presses. A `depth` of 1 is black in the middle."""
    side = 2 * int(1.8 * radius_px) + 1
    steps = ((np.arange(side, dtype=np.float32) - side // 2) / radius_px) ** 2
    where, part = overlap(canvas, side, x, y)
    canvas[where] *= (1 - depth * np.exp(-((steps + steps[:, None]) ** 1.5)))[part][..., None]
