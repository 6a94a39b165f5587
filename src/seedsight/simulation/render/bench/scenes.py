"""Whole photos of a bench: a surface, clutter, one or two lots of seed, light and a camera."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight.detection.outlines import boxes_round
from seedsight.labels.scene import Scene
from seedsight.simulation.render.bench.clutter import (
    draw_dish,
    draw_marks,
    render_card,
    render_coin,
    render_crumb,
)
from seedsight.simulation.render.bench.ears import lay_ear
from seedsight.simulation.render.bench.relief import Posed, Relief, Solid, pose
from seedsight.simulation.render.bench.species import Species, random_species, render_grain, seed_colour
from seedsight.simulation.render.seeds import hsv, smooth_noise
from seedsight.simulation.render.surfaces import photograph, render_surface

_DRAWN_SEEDS = 7
"""A lot's other seeds are these, turned, stretched and tinted."""
_SMALLEST_DRAWN_PX = 5

Area = tuple[np.ndarray, float]
"""The middle and the radius of a circle that holds the seeds."""


@dataclass(frozen=True)
class BenchScene:
    pixels: np.ndarray
    """RGB uint8, square."""
    seed_mask: np.ndarray
    """uint8, 255 on seeds of any size."""
    outlines: np.ndarray
    """(n, points, 2), of seeds and of other things."""
    is_seed: np.ndarray

    def as_scene(self) -> Scene:
        """Return the seeds whose middles are in view, as boxes."""
        boxes = boxes_round(self.outlines[self.is_seed])
        boxes = boxes[((boxes[:, :2] >= 0) & (boxes[:, :2] < len(self.pixels))).all(axis=1)]
        return Scene(self.pixels, boxes, np.zeros(len(boxes), int))


def render_bench(
    rng: np.random.Generator, side_px: int = 256, size_px: float = 24, most_seeds: int = 250
) -> BenchScene:
    """Render a random photo whose seeds have an area of about `size_px` squared."""
    species = random_species(rng)
    kind = rng.choice(["plain", "glowing", "backlit", "ear", "bare"], p=[0.46, 0.16, 0.12, 0.16, 0.1])
    if kind == "ear" and size_px < 9:
        kind = "plain"
    surface = _surface_colour(rng, species, kind)
    bench = Relief(_surface(rng, side_px, surface, size_px))
    areas: list[Area] = [(np.full(2, side_px / 2), side_px)]
    if kind == "ear":
        if rng.random() < 0.7:  # the scanner's dim, smeared insides
            smear = cv2.resize(
                rng.random((int(rng.integers(2, 30)), 12, 1), np.float32),
                (side_px,) * 2,
                interpolation=cv2.INTER_CUBIC,
            )
            bench.colour = smear[..., None].clip(0) * hsv(rng.random(), rng.random(), 0.35 * rng.random())
        lay_ear(rng, bench, size_px)
    else:
        if rng.random() < (0.5 if size_px < 7 else 0.2):
            areas = _draw_dishes(rng, bench.colour, size_px)
        if rng.random() < 0.4 or kind == "bare":
            _lay_clutter(rng, bench, size_px)
        if rng.random() < 0.35:
            _lay_crumbs(rng, bench, size_px, species.colour)
    if kind == "glowing":
        bench.colour *= 0.15 * rng.random() + 0.02
        bench.colour += surface
    if kind == "backlit":
        shade = np.float32(rng.uniform(0.03, 0.45)) * (species.colour + 0.4)
        species = replace(species, colour=shade, mark_colour=shade * 0.7, maize=None, sprouted_share=0)
    if kind not in ("ear", "bare"):
        room_px2 = min(np.pi * areas[0][1] ** 2, side_px**2)
        crowding = min(0.85 * room_px2, most_seeds * size_px**2 / len(areas)) * rng.uniform(0.03, 1) ** 1.7
        lots = [(species, size_px, 1.0)]
        if rng.random() < 0.15:
            other = random_species(rng) if rng.random() < 0.5 and kind == "plain" else species
            lots = [(species, size_px, 0.7), (other, size_px * float(np.exp(rng.uniform(-1.2, 1))), 0.2)]
        for lot, lot_px, share in sorted(lots, key=lambda lot: -lot[1]):
            count = min(1 + int(share * crowding / lot_px**2), most_seeds) * len(areas)
            _lay_lot(rng, bench, lot, lot_px, count, areas, glowing=kind == "glowing")

    unshaded = kind == "backlit" or (kind == "glowing" and rng.random() < 0.6)  # a glow casts no shadow
    picture = bench.colour if unshaded else bench.lit(rng, size_px)
    if kind == "glowing":
        picture *= hsv(rng.choice([0, 0.05, 0.33, rng.random()]).item(), rng.uniform(0, 1) ** 0.4, 1)
    if rng.random() < 0.12:  # the shadow of a hand or a phone, or a patch of sun
        edge = smooth_noise(rng, side_px, side_px, side_px * 0.7) * float(np.exp(rng.uniform(0.5, 4)))
        picture *= (1 - rng.uniform(0.3, 0.75) * edge.clip(0, 1))[..., None]
    pixels = photograph(rng, picture, float(np.clip(size_px, 12, 40)) * rng.uniform(0.8, 1.6))
    return BenchScene(pixels, bench.seed_mask().astype(np.uint8) * 255, *bench.shown())


def _surface_colour(rng: np.random.Generator, species: Species, kind: str) -> np.ndarray:
    if kind == "backlit":
        return hsv(rng.random(), 0.15 * rng.random(), rng.uniform(0.8, 1.1) + 0.9 * rng.random() ** 2)
    if kind == "glowing":
        return np.full(3, 0.04 * rng.random() ** 2, np.float32)
    if rng.random() < 0.14:  # hardly another colour, so that shading and shadows must show the seeds
        return ((species.colour + species.colour.mean() * 3) / 4 * rng.lognormal(0, 0.25)).clip(0, 1)
    contrast = 0.07 if rng.random() < 0.3 else 0.2
    while True:
        value = rng.choice(
            [0, rng.uniform(0, 0.25), rng.random(), rng.random(), rng.uniform(0.7, 1.1)]
        ).item()
        colour = hsv(rng.random(), rng.random() ** 2.5, value)
        if np.abs(colour - species.colour).max() > contrast:
            return colour


def _surface(rng: np.random.Generator, side_px: int, colour: np.ndarray, size_px: float) -> np.ndarray:
    surface = render_surface(rng, side_px, colour)
    if rng.random() < 0.12:  # the grain of wood, or the weave of cloth
        streaks = smooth_noise(rng, side_px, max(2, int(side_px / rng.uniform(1, 25))), rng.uniform(1.5, 8))
        surface *= (1 + rng.uniform(0.04, 0.2) * cv2.resize(streaks, (side_px, side_px)))[..., None]
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        draw_marks(rng, surface, max(size_px, 8))
    return surface


def _draw_dishes(rng: np.random.Generator, colour: np.ndarray, size_px: float) -> list[Area]:
    """One dish, or if the seeds are tiny, several alike, each of which could pass for a seed."""
    side_px, style = len(colour), rng.integers(2**32)
    if size_px < 7 and rng.random() < 0.7:
        radius_px = rng.uniform(max(12, 3 * size_px), 42)
        places = np.argwhere(np.ones(rng.integers(1, 4, 2))) * radius_px * rng.uniform(2.02, 2.5)
        middles = places - places.mean(axis=0) + side_px / 2
    else:
        radius_px, turn = size_px * float(np.exp(rng.uniform(1, 3.6))), rng.uniform(0, 2 * np.pi)
        away_px = max(radius_px - side_px * rng.uniform(0.1, 0.5), 0)
        middles = side_px * rng.uniform(0.35, 0.65, (1, 2)) + away_px * np.array([np.cos(turn), np.sin(turn)])
    return [
        (middle, draw_dish(np.random.default_rng(style), colour, middle, radius_px)) for middle in middles
    ]


def _lay_clutter(rng: np.random.Generator, bench: Relief, size_px: float) -> None:
    for _ in range(rng.integers(1, 4)):
        if rng.random() < 0.45:
            across_px = size_px * np.exp(rng.uniform(0.3, 1.8)) if rng.random() < 0.5 else rng.uniform(22, 60)
            thing = pose(
                render_coin(rng, float(np.clip(across_px, 10, 160))),
                rng.uniform(0, 7),
                np.array([1, rng.uniform(0.93, 1)]),
            )
        else:
            turn = rng.normal(0, 0.04) if rng.random() < 0.6 else rng.uniform(0, 7)
            thing = pose(render_card(rng, float(3 + 65 * rng.random() ** 1.4)), turn)
        bench.lay(thing, *rng.uniform(0.05, 0.95, 2) * bench.side_px, is_seed=False)


def _lay_crumbs(rng: np.random.Generator, bench: Relief, size_px: float, colour: np.ndarray) -> None:
    crumb_px = max(1, size_px * rng.uniform(0.08, 0.4))
    crumbs = [
        render_crumb(rng, crumb_px, colour if rng.random() < 0.5 else seed_colour(rng)) for _ in range(4)
    ]
    for _ in range(int(rng.choice([5, 15, 40]) * rng.random()) + 1):
        crumb = pose(crumbs[rng.integers(len(crumbs))], rng.uniform(0, 7), min(rng.lognormal(0, 0.4), 1.8))
        bench.lay(crumb, *rng.uniform(0, bench.side_px, 2), is_seed=False)


def _lay_lot(
    rng: np.random.Generator,
    bench: Relief,
    species: Species,
    size_px: float,
    count: int,
    areas: list[Area],
    *,
    glowing: bool,
) -> None:
    """Drop seeds one at a time: some alone, some against an earlier one, and a few on top of it."""
    drawn_px = max(size_px, _SMALLEST_DRAWN_PX)
    kinds = [species] if rng.random() < 0.75 else [species, _recoloured(rng, species)]
    seeds = [render_grain(rng, kinds[at % len(kinds)], drawn_px) for at in range(min(count, _DRAWN_SEEDS))]
    if glowing:
        seeds = [_evenly_grey(seed) for seed in seeds]
    faint, glowing_share = np.exp(rng.uniform(-2.8, -1)), rng.random()
    touching_share = rng.choice([0.1, 0.5, 0.85, 0.97])
    heaped_share = rng.uniform(0, 0.4) * bool(rng.random() < 0.55)
    if touching_share > 0.6 and rng.random() < (0.55 if species.maize else 0.2):  # poured out, not spread
        heaped_share = rng.uniform(0.3, 0.8)
    size_spread, shade_spread = rng.uniform(0.03, 0.17), 0.03 + 0.3 * rng.random() ** 2
    laid_by_area: list[list[tuple[complex, float]]] = [[] for _ in areas]
    for at in range(count):
        area, laid = areas[at % len(areas)], laid_by_area[at % len(areas)]
        beside, turn = (
            laid[rng.integers(len(laid))] if laid and rng.random() < touching_share else (None, 0.0)
        )
        parallel = (
            beside is not None and not species.maize and rng.random() < 0.1 * min(species.slenderness, 6)
        )
        turn = turn + rng.normal(0, 0.15) if parallel else rng.uniform(0, 2 * np.pi)
        scale = size_px / drawn_px * rng.lognormal(0, size_spread) * rng.lognormal(0, 0.04, 2)
        seed = pose(seeds[rng.integers(len(seeds))], turn, scale * rng.choice([-1, 1], 2))
        overlap = rng.uniform(0.15, 0.7) if rng.random() < heaped_share else rng.uniform(0, 0.08)
        place = _free_place(rng, bench, seed, overlap, beside, size_px, area)
        if place is None:
            continue
        gain = rng.lognormal(0, shade_spread) * rng.lognormal(0, shade_spread / 4, 3)
        if glowing:
            gain *= faint * (np.exp(rng.uniform(0.5, 2.4)) if rng.random() < glowing_share else 1)
        bench.lay(seed, place.real, place.imag, is_seed=True, gain=gain.astype(np.float32))
        laid.append((place, turn))


def _free_place(
    rng: np.random.Generator,
    bench: Relief,
    seed: Posed,
    overlap: float,
    beside: complex | None,
    size_px: float,
    area: Area,
) -> complex | None:
    """A random place with room for the seed, or the first one on a line that leads from its neighbour."""
    if beside is None:
        low, high = (area[0] + [[-area[1]], [area[1]]]).clip(-0.3 * size_px, bench.side_px + 0.3 * size_px)
        places = rng.uniform(low, high, (8, 2)) @ np.array([1, 1j])
    else:
        start = beside + complex(*rng.normal(0, 0.3 * size_px, 2))
        places = start + np.exp(2j * np.pi * rng.random()) * size_px * (0.3 * 1.13 ** np.arange(22))
    middle = bench.side_px * (0.5 + 0.5j)
    in_view = (
        np.maximum(abs((places - middle).real), abs((places - middle).imag)) < bench.side_px / 2 + size_px / 2
    )
    for place in places[in_view & (abs(places - complex(*area[0])) < area[1] - size_px / 2)].tolist():
        if bench.taken_px2(seed, place.real, place.imag) <= overlap * seed.area_px2:
            return complex(place)
    return None


def _recoloured(rng: np.random.Generator, species: Species) -> Species:
    colour = seed_colour(rng)
    maize = species.maize and replace(species.maize, colour=colour)
    return replace(species, colour=colour, maize=maize)


def _evenly_grey(seed: Solid) -> Solid:
    shade = seed.colour.max(axis=2) + 0.15
    return replace(
        seed, colour=cv2.cvtColor(shade / float(np.average(shade, weights=seed.alpha)), cv2.COLOR_GRAY2RGB)
    )
