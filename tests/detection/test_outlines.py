import cv2
import numpy as np
import pytest

from seedsight.detection.outlines import CIRCLE, areas_px2, decode_outlines, encode_outlines
from seedsight.simulation.render.bench.relief import pose
from seedsight.simulation.render.bench.species import random_species, render_grain


def sides_px(outline):
    return sorted(cv2.minAreaRect(outline.astype(np.float32))[1])


@pytest.mark.parametrize("seed", range(20))
def test_an_outline_survives_being_turned_into_numbers(seed):
    rng = np.random.default_rng(seed)
    grain = pose(render_grain(rng, random_species(rng), 40), rng.uniform(0, 7), rng.choice([-1, 1], 2))
    outlines = grain.outline[None] + rng.uniform(0, 5000, 2)
    again = decode_outlines(*encode_outlines(outlines, 20), 20)
    assert areas_px2(again) == pytest.approx(areas_px2(outlines), rel=0.04)
    assert sides_px(again[0]) == pytest.approx(sides_px(outlines[0]), rel=0.06)


def test_an_ellipse_nine_times_as_long_as_wide_keeps_its_tips():
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    centres, shapes = encode_outlines((CIRCLE * (90, 10) @ turn + (7, 11))[None], 20)
    assert centres[0] == pytest.approx((7, 11))
    assert sides_px(decode_outlines(centres, shapes, 20)[0]) == pytest.approx((20, 180), rel=0.01)
