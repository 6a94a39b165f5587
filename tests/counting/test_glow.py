import cv2
import numpy as np
import pytest

from seedsight import Detections
from seedsight.counting.glow import judge_glow

RED, GREEN, GREY, MAIZE = (1, 0.25, 0.4), (0.5, 1, 0.2), (1, 1, 1), (1, 0.75, 0.25)
ACROSS = np.linspace(0, 1, 600)[None, :, None]
LIGHTS = {
    "even": 1,
    "ramp": 0.25 + 0.75 * ACROSS,
    "spot": np.exp(-4 * ((ACROSS - 0.5) ** 2 + (ACROSS.transpose(1, 0, 2) - 0.5) ** 2)),
    "shadow": np.where(ACROSS > 0.5, 1, 0.4),
}


def scene(levels, colour, light="even", background=5, mixed=True):
    """Return a photo of discs with these levels, each varied by 12%, and the discs."""
    rng = np.random.default_rng(len(levels))
    places = rng.permutation(225)[: len(levels)]
    centres = 20 + 40 * np.column_stack(np.divmod(places if mixed else np.sort(places), 15))
    canvas = np.full((600, 600, 3), float(background))
    colours = np.multiply(colour, (levels * rng.lognormal(0, 0.12, len(levels)))[:, None])
    for centre, own in zip(centres.tolist(), colours.tolist(), strict=True):
        cv2.circle(canvas, centre, 14, own, -1)
    pixels = (canvas * LIGHTS[light]).clip(0, 255).astype(np.uint8)
    boxes = np.hstack([centres, np.full(centres.shape, 28.0)])
    return pixels, Detections(boxes, np.ones(len(boxes)), np.zeros(len(boxes), int), ("seed",))


@pytest.mark.parametrize("colour", [RED, GREEN, GREY])
@pytest.mark.parametrize("light", ["even", "ramp", "spot"])
@pytest.mark.parametrize(
    "counts", [{40: 60, 140: 60}, {24: 60, 70: 30, 190: 30}, {40: 119, 200: 1}, {30: 8, 180: 112}], ids=str
)
def test_all_but_the_plain_seeds_glow(colour, light, counts):
    levels = np.repeat(list(counts), list(counts.values()))
    glow = judge_glow(*scene(levels, colour, light), is_fluorescence=colour == GREY)
    np.testing.assert_array_equal(glow.glowing, levels > levels[0])


@pytest.mark.parametrize("colour", [RED, GREY, MAIZE])
@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("background", [0, 20])
@pytest.mark.parametrize("count", [1, 12, 150])
def test_lighting_does_not_make_two_populations(colour, light, background, count):
    glow = judge_glow(*scene(np.full(count, 180), colour, light, background), is_fluorescence=True)
    assert glow.glowing is None
    assert "one population" in glow.note


@pytest.mark.parametrize(
    ("colours", "numbers", "background"),
    [
        pytest.param([(50, 38, 12), (190, 140, 48)], 50, 5, id="pale and dark maize"),
        pytest.param([(50, 12, 20), (190, 48, 76)], 50, 240, id="red beans on paper"),
        pytest.param([(50, 50, 50), (190, 190, 190)], 50, 240, id="grey scan with a white lid"),
        pytest.param([(80, 80, 80), (150, 150, 150)], 50, 5, id="grey scan with a black lid"),
        pytest.param([(120, 160, 80), (220, 190, 90)], 50, 5, id="green and yellow peas"),
        pytest.param([(110, 35, 35), (90, 120, 40)], 50, 5, id="adzuki and mung beans"),
        pytest.param([(30, 28, 30), (150, 35, 40)], 50, 5, id="black and kidney beans"),
        pytest.param([(40, 35, 30), (90, 140, 40)], 50, 70, id="black and mung beans on grey"),
        pytest.param([(90, 140, 40)], 80, 5, id="green seeds"),
        pytest.param([(60, 40, 25), (90, 220, 60)], (20, 1), 5, id="a green cap"),
        pytest.param([(40, 40, 40), (240, 240, 240)], (12, 1), 5, id="a coin in a grey photo"),
        pytest.param([(60, 70, 50), (190, 205, 150)], (1, 44), 30, id="one dark grain in rice"),
    ],
)
def test_white_light_gives_no_glow_and_no_note(colours, numbers, background):
    colours = np.repeat(colours, numbers, axis=0)
    glow = judge_glow(*scene(np.ones(len(colours)), colours, background=background))
    assert (glow.glowing, glow.note) == (None, "")


def test_colour_tells_seeds_apart_whose_brightness_overlaps():
    glows = np.arange(160) % 2 == 0
    shade = np.random.default_rng(0).lognormal(0, 0.2, 160)
    glow = judge_glow(*scene(shade, np.where(glows[:, None], (85, 115, 45), (65, 60, 60))))
    assert glow.levels[glows].min() < glow.levels[~glows].max()
    np.testing.assert_array_equal(glow.glowing, glows)


def test_a_grey_photo_that_is_split_says_what_was_assumed():
    glow = judge_glow(*scene(np.repeat([40, 160], 30), GREY))
    assert (glow.glowing.sum(), "no colour" in glow.note) == (30, True)


def test_two_heaps_on_an_evenly_lit_ground_are_split():
    levels = np.repeat([50, 160], 40)
    np.testing.assert_array_equal(judge_glow(*scene(levels, RED, mixed=False)).glowing, levels > 50)


def test_depth_is_used_and_a_fixed_level_overrides():
    levels = np.repeat([40, 140], 30)
    pixels, boxes = scene(levels, RED)
    deep = judge_glow(pixels.astype(np.uint16) * 16, boxes)
    np.testing.assert_array_equal(deep.glowing, levels > 40)
    np.testing.assert_array_equal(deep.levels, 16 * judge_glow(pixels, boxes).levels)
    assert judge_glow(pixels, boxes, above=10).glowing.all()
