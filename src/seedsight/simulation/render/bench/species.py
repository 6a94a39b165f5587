"""Made-up species: round, slender, curved and angular seeds, with their creases, stripes, awns and roots."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight.simulation.render.bench.relief import Solid, dome
from seedsight.simulation.render.seeds import SeedLook, hsv, random_look, render_seed, smooth_noise

_ALONG = np.cos(np.linspace(0, np.pi, 28))


@dataclass(frozen=True)
class Species:
    """What the seeds of a lot share. Strengths run from 0 to about 1, and most are 0."""

    colour: np.ndarray
    mark_colour: np.ndarray
    slenderness: float
    """Length over breadth."""
    ends: np.ndarray
    """Two exponents for each end. (2, 2) is an ellipse's, (2, 1) is pointed and (4, 3) is blunt."""
    taper: float
    bend: float
    lumps: float
    corners: int
    """An angular seed has this many; others have 0."""
    plumpness: float
    crease: float
    stripes: float
    blotches: float
    spot: float
    """A hilum, a germ or a dark tip."""
    margin: float
    """A rim or wing of another colour."""
    wrinkles: float
    grain: float
    awn: float
    sprouted_share: float
    variety: float
    maize: SeedLook | None = None


def seed_colour(rng: np.random.Generator) -> np.ndarray:
    """Most seeds are cream, yellow, brown or black. Coated ones are any colour."""
    if rng.random() < 0.72:
        return hsv(rng.uniform(0.02, 0.15), rng.uniform(0.05, 0.9), rng.uniform(0.05, 1) ** 0.7)
    return hsv(rng.random(), rng.random(), rng.uniform(0.08, 1))


def random_species(rng: np.random.Generator) -> Species:
    def sometimes(share: float, low: float = 0.25, high: float = 1.0) -> float:
        return rng.uniform(low, high) * bool(rng.random() < share)

    colour = seed_colour(rng)
    slenderness = float(
        np.exp(rng.uniform(*[(0, 0.2), (0.15, 0.8), (0.15, 0.8), (0.7, 1.4), (0.9, 2.25)][rng.integers(5)]))
    )
    pointed = rng.random(2) < 0.1 + 0.28 * np.log(slenderness) + (0, 0.15)
    blunt = 2 + rng.exponential(0.1 + 0.5 * min(slenderness - 1, 1), (2, 1)) * (1, 0.25)
    sharp = np.column_stack([rng.uniform(1.7, 3.2, 2), rng.uniform(0.9, 1.6, 2)])
    species = Species(
        colour=colour,
        mark_colour=seed_colour(rng) if rng.random() < 0.4 else colour * float(rng.uniform(0.15, 0.7)),
        slenderness=slenderness,
        ends=np.where(pointed[:, None], sharp, blunt),
        taper=sometimes(0.45, 0, 0.35),
        bend=sometimes(0.22, 0.2, 0.9) * (1 + sometimes(0.2) * (slenderness > 2.5)),
        lumps=0.012 + sometimes(0.25, 0, 0.06),
        corners=int(rng.integers(4, 8)) * bool(slenderness < 2 and rng.random() < 0.1),
        plumpness=rng.uniform(0.3, 1.1),
        crease=sometimes(0.3),
        stripes=sometimes(0.16),
        blotches=sometimes(0.3),
        spot=sometimes(0.45),
        margin=sometimes(0.12),
        wrinkles=sometimes(0.3),
        grain=0.1 * rng.random() ** 2,
        awn=sometimes(0.25 if slenderness > 2.2 else 0.08, 0.1),
        sprouted_share=sometimes(0.08, 0.3),
        variety=rng.uniform(0.3, 1.5),
    )
    if rng.random() < 0.3:
        look = random_look(rng, maize=rng.random() < 0.85)
        return replace(species, maize=look, colour=look.colour, slenderness=1 / look.width_share, awn=0)
    return species


def render_grain(rng: np.random.Generator, species: Species, size_px: float) -> Solid:
    """Draw one seed, whose area is about `size_px` squared."""
    if species.maize:
        sprite = render_seed(rng, species.maize, size_px * float(np.sqrt(species.slenderness / 0.8)))
        body = Solid(sprite.colour, sprite.alpha, dome(sprite.alpha, 0.6 * species.plumpness))
    else:
        body = _painted(rng, species, size_px)
    if rng.random() < species.sprouted_share:
        white = hsv(rng.uniform(0.1, 0.25), 0.4 * rng.random(), rng.uniform(0.7, 1))
        return _with_strands(rng, body, white, 1, size_px * rng.uniform(0.3, 2.5), size_px * 0.2, curl=0.45)
    if species.awn and rng.random() < 0.7:
        length_px = size_px * species.awn * rng.uniform(0.3, 1.5)
        return _with_strands(
            rng, body, species.colour, int(rng.integers(1, 4)), length_px, size_px * 0.06, 0.12
        )
    return body


def filled(polygon: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return a float mask of this shape, with smooth edges. A pixel spans 0 to 1."""
    fine = np.zeros((3 * shape[0], 3 * shape[1]), np.uint8)
    cv2.fillPoly(fine, [np.round(16 * (3 * polygon - 0.5)).astype(np.int32)], (255,), shift=4)
    return cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _painted(rng: np.random.Generator, species: Species, size_px: float) -> Solid:
    slenderness = max(species.slenderness * rng.lognormal(0, 0.08 * species.variety), 1)
    radii = size_px / np.sqrt(np.pi) * slenderness ** np.array([0.5, -0.5])
    bend = species.bend * rng.uniform(0.3, 1.3) + rng.normal(0, 0.05 * min(slenderness, 4))
    polygon = _contour(rng, species, bend) * radii
    middle = 2 - polygon.min(axis=0)
    columns, rows = (polygon.max(axis=0) + middle + 3).astype(int).tolist()
    alpha = filled(polygon + middle, (rows, columns))
    along = ((np.arange(columns) + 0.5 - middle[0]) / radii[0]).astype(np.float32)[None]
    across = ((np.arange(rows) + 0.5 - middle[1]) / radii[1]).astype(np.float32)[:, None] - bend * along**2
    height = dome(alpha, species.plumpness)
    body = species.colour * rng.lognormal(0, np.array([0.02, 0.04, 0.09]) * species.variety)
    colour = np.full((rows, columns, 3), body, np.float32)

    def noise(grain: float) -> np.ndarray:
        return smooth_noise(rng, rows, columns, max(1.3, size_px * grain))

    def mark(share: np.ndarray, paint: np.ndarray = species.mark_colour) -> None:
        colour[:] += (paint - colour) * share.clip(0, 1)[..., None]

    if species.stripes:
        mark(species.stripes * np.sin(across * rng.uniform(4, 12) + rng.uniform(0, 6) + 0.6 * noise(0.5)))
    if species.blotches:
        mark(species.blotches * (noise(0.5 * rng.random() ** 2 + 0.06) * rng.uniform(0.4, 2) - rng.random()))
    if species.margin:
        mark(species.margin * (2.6 - 4 * height / height.max()))
    if species.spot and rng.random() < 0.75:
        x, y = np.array([(1, 0), (0.6, 0), (0, 0.8), rng.uniform(-0.7, 0.7, 2)])[rng.integers(4)]
        spot = np.hypot(along - x, (across - y) * rng.uniform(0.5, 1.5)) / rng.uniform(0.15, 0.7)
        mark(species.spot * ((1 - spot) * rng.uniform(1, 6)).clip(0, 1))
    if species.crease and rng.random() < 0.65:
        line = across + rng.normal(0, 0.12) + 0.06 * noise(0.4)
        groove = np.exp(-np.square(line / rng.uniform(0.07, 0.2))) * (
            (rng.uniform(0.8, 1.3) - abs(along)) * 5
        ).clip(0, 1)
        mark(1.3 * species.crease * groove)
        height *= 1 - 0.3 * species.crease * groove
    if species.wrinkles:
        height *= 1 - 0.2 * species.wrinkles * np.abs(noise(rng.uniform(0.1, 0.3))).clip(0, 2)
    colour *= (1 + species.grain * noise(0.05) + 0.05 * species.variety * noise(0.45))[..., None]
    return Solid(colour.clip(0, 1), alpha, height.astype(np.float32))


def _contour(rng: np.random.Generator, species: Species, bend: float) -> np.ndarray:
    """A polygon that spans about -1 to 1 each way."""
    if species.corners:
        angles = (np.arange(species.corners) + rng.uniform(-0.3, 0.3, species.corners)) / species.corners
        points = 1.2 * np.exp(2j * np.pi * (angles + rng.random()))
        points = np.column_stack([0.8 * points + 0.2 * np.roll(points, step) for step in (1, -1)]).ravel()
        return np.column_stack([points.real, points.imag])
    power, root = (species.ends * rng.lognormal(0, 0.06 * species.variety, (2, 2)))[
        (_ALONG > 0).astype(int)
    ].T
    half = (1 - np.abs(_ALONG) ** power).clip(0) ** (1 / root) * (1 - species.taper * _ALONG)
    polygon = np.column_stack([np.r_[_ALONG, _ALONG[-2:0:-1]], np.r_[half, -half[-2:0:-1]]])
    angles = np.linspace(0, 2 * np.pi, len(polygon), endpoint=False)[:, None]
    waves = np.sin(angles * np.arange(2, 10) + rng.uniform(0, 7, 8)) @ rng.normal(0, 0.5 * species.lumps, 8)
    polygon *= 1 + waves[:, None]
    polygon[:, 1] += bend * polygon[:, 0] ** 2
    return polygon


def _with_strands(
    rng: np.random.Generator,
    seed: Solid,
    colour: np.ndarray,
    count: int,
    length_px: float,
    width_px: float,
    curl: float,
) -> Solid:
    """Grow roots or bristles from the point of the seed that is farthest from its middle."""
    room = int(length_px + width_px) + 3
    body, height, paint = (
        cv2.copyMakeBorder(layer, *[room] * 4, border)
        for layer, border in (
            (seed.alpha, cv2.BORDER_CONSTANT),
            (seed.height_px, cv2.BORDER_CONSTANT),
            (seed.colour, cv2.BORDER_REPLICATE),
        )
    )
    points = (seed.outline + room - 0.5) @ np.array([1, 1j])
    tip = points[np.abs(points - points.mean()).argmax()]
    outwards = tip - points.mean()
    drawn = np.zeros(body.shape, np.uint8)
    for _ in range(count):
        turns = np.angle(outwards) + np.cumsum(rng.normal(rng.normal(0, curl / 2), curl / 2, 8))
        path = tip - 0.12 * outwards + np.r_[0, np.cumsum(np.exp(1j * turns))] * length_px / 8
        strand = np.round(16 * np.column_stack([path.real, path.imag])).astype(np.int32)
        thickness = max(1, round(width_px * rng.uniform(0.4, 1.1)))
        cv2.polylines(drawn, [strand], False, (255,), thickness, cv2.LINE_AA, 4)
    strands = drawn.astype(np.float32) * (min(1, width_px) / 255)
    paint = paint + (colour - paint) * np.maximum(strands, body < 0.02)[..., None]
    return Solid(paint, np.maximum(body, strands), np.maximum(height, strands * width_px / 2), body)
