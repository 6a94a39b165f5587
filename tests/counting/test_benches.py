"""The shipped model on rendered benches, each with one of the things that people really photograph."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from seedsight import SeedCounter
from seedsight.detection.outlines import areas_px2
from seedsight.simulation.render.bench.clutter import draw_dish, render_card, render_coin, render_crumb
from seedsight.simulation.render.bench.relief import Relief, pose
from seedsight.simulation.render.bench.species import random_species, render_grain

SIDE_PX = 720
WHEAT = replace(
    random_species(np.random.default_rng(0)),
    **dict.fromkeys(("bend", "corners", "stripes", "blotches", "margin", "awn", "sprouted_share"), 0),
    colour=np.float32([0.75, 0.55, 0.25]),
    slenderness=1.8,
    maize=None,
)


@pytest.fixture(scope="module")
def counter():
    return SeedCounter.load(threads=1)


class Bench:
    def __init__(self):
        self.rng = np.random.default_rng(1)
        self.relief = Relief(np.full((SIDE_PX, SIDE_PX, 3), (0.1, 0.2, 0.45), np.float32))

    def scatter(self, solid, count, low=(40, 40), high=(450, 680), is_seed=True):
        while count:
            thing, place = pose(solid, self.rng.uniform(0, 7)), self.rng.uniform(low, high)
            if not self.relief.taken_px2(thing, *place):
                self.relief.lay(thing, *place, is_seed=is_seed)
                count -= 1
        return self

    def sow(self, count, size_px, *area, **traits):
        return self.scatter(render_grain(self.rng, replace(WHEAT, **traits), size_px), count, *area)

    def photo(self):
        return cv2.convertScaleAbs(self.relief.lit(np.random.default_rng(2), 20).clip(0, 1), alpha=255)


@pytest.mark.parametrize("size_px", [12, 36])
def test_a_coin_and_a_label_are_shown_and_not_counted(counter, size_px):
    bench = Bench().sow(30, size_px)
    bench.relief.lay(pose(render_coin(bench.rng, 100), 0), 600, 150, is_seed=False)
    bench.relief.lay(pose(render_card(bench.rng, 18), 0), 600, 500, is_seed=False)
    result = counter.count(bench.photo())
    assert (result.counts, result.doubt) == ({"seed": 30}, "")
    assert np.hypot(*(result.not_counted.centres - (600, 150)).T).min() < 15


def test_seeds_of_two_sizes_are_all_counted_once(counter):
    assert len(counter.count(Bench().sow(12, 54).sow(40, 17).photo()).seeds) == 52


def test_crumbs_do_not_set_the_size(counter):
    bench = Bench().sow(5, 45)
    bench.scatter(render_crumb(bench.rng, 5, WHEAT.colour), 60, high=(680, 680), is_seed=False)
    assert len(counter.count(bench.photo()).seeds) == 5


def test_dishes_are_not_taken_for_seeds(counter):
    bench = Bench()
    for middle in np.array([(180, 180), (540, 180), (180, 540), (540, 540)]):
        draw_dish(np.random.default_rng(3), bench.relief.colour, middle, 165)
        bench.sow(15, 13, middle - 95, middle + 95)
    assert len(counter.count(bench.photo()).seeds) == 60


def test_seeds_eight_times_as_long_as_wide_are_counted_once(counter):
    assert len(counter.count(Bench().sow(20, 32, (80, 80), (640, 640), slenderness=8).photo()).seeds) == 20


@pytest.mark.parametrize("slenderness", [1, 3])
def test_seeds_are_outlined_at_their_size(counter, slenderness):
    bench = Bench().sow(20, 32, (80, 80), (640, 640), slenderness=slenderness)
    seeds = counter.count(bench.photo()).seeds
    assert len(seeds) == 20
    assert areas_px2(seeds.outlines).mean() == pytest.approx(np.mean(bench.relief.areas_px2), rel=0.1)


def test_a_deep_heap_is_in_doubt(counter):
    bench = Bench()
    grain = render_grain(bench.rng, WHEAT, 24)
    for place in bench.rng.normal(360, 45, (220, 2)):
        bench.relief.lay(pose(grain, bench.rng.uniform(0, 7)), *place, is_seed=True)
    assert counter.count(bench.photo()).note.startswith("doubtful")
