from dataclasses import replace

import cv2
import numpy as np
import pytest
from counting.drawn_seeds import GRID, counter_of, ellipses, glowing_photo, photo_of
from PIL import Image

from seedsight import InputError, write_picture
from seedsight.counting.regions import parse_regions

FOUND = ellipses(GRID)
PHOTO = photo_of(FOUND)


def reasons(result):
    return {reason: count for reason, count in result.not_counted.counts().items() if count}


def with_coin(pixels, x=200.5, y=220.5, diameter=92):
    """A coin with a raised rim, a stamp and a shadow, drawn four times as large for a smooth edge."""
    large, centre = cv2.resize(pixels, None, fx=4, fy=4), np.array([4 * x, 4 * y], int)
    cv2.circle(large, centre + 8, 2 * diameter, (205, 205, 205), -1)
    for share, colour in (
        (1, (150, 110, 40)),
        (0.9, (90, 60, 20)),
        (0.85, (170, 130, 60)),
        (0.3, (90, 60, 20)),
    ):
        cv2.circle(large, centre, round(2 * diameter * share), colour, -1)
    return cv2.resize(large, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)


def test_what_is_not_a_seed_is_drawn_and_listed_but_not_counted():
    found = ellipses([*GRID, (200, 220, 90, 90, 0)], others=[12])
    result = counter_of(found).count(photo_of(found))
    assert (result.counts, result.doubt) == ({"seed": 12}, "")
    assert [(row["x"], row["class"]) for row in result.not_counted] == [(200, "not a seed")]
    np.testing.assert_array_equal(result.seeds[3].outlines, found.outlines[3:4])
    assert (result.draw()[220, 240:250] == 255).all(axis=1).any()


def test_a_count_in_doubt_says_so_first():
    assert counter_of(FOUND, "it is dark").count(PHOTO).note == "doubtful: it is dark"


def test_a_seed_measures_the_same_however_it_is_turned():
    for seed in counter_of(FOUND).count(PHOTO, mm_per_px=0.1):
        assert (seed["length_px"], seed["breadth_px"]) == pytest.approx((40, 20), rel=0.01)
        assert (seed["length_mm"], seed["area_mm2"]) == pytest.approx((4, 2 * np.pi), rel=0.01)
        assert (seed["red"], seed["green"], seed["blue"], seed["at_edge"]) == (200, 150, 60, False)


def test_a_model_without_outlines_says_that_it_cannot_measure():
    result = counter_of(replace(FOUND, outlines=None)).count(PHOTO, mm_per_px=0.1)
    assert "no outlines" in result.note
    assert "length_px" not in result.to_table()


@pytest.mark.parametrize("taken_for", [[], [12]], ids=["a seed", "not a seed"])
def test_a_coin_gives_the_scale_and_is_never_counted(taken_for):
    result = counter_of(ellipses([*GRID, (200, 220, 85, 85, 0)], taken_for)).count(
        with_coin(PHOTO), coin_mm=23
    )
    assert result.scale.mm_per_px == pytest.approx(0.25, rel=0.005)
    assert (result.counts, reasons(result), result.note) == ({"seed": 12}, {"coin": 1}, "")


def test_round_seeds_are_no_coin_and_two_coins_give_no_scale():
    peas = ellipses([(x, y, 44, 44, 0) for x, y, *_ in GRID])
    counter, photo = counter_of(peas), photo_of(peas)
    none, two = (counter.count(one, coin_mm=23) for one in (photo, with_coin(with_coin(photo), 80, 220, 70)))
    assert (none.scale, two.scale, len(none.seeds), len(two.seeds)) == (None, None, 12, 12)
    assert ("no coin was found" in none.note, "2 round things" in two.note) == (True, True)
    assert counter.count(with_coin(photo), coin_mm=23).scale.mm_per_px == pytest.approx(0.25, rel=0.005)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize(
    ("dpi", "tags", "outcome"),
    [
        (600, {}, "scale"),
        (300, {271: "EPSON", 272: "Perfection V600"}, "scale"),
        (200, {271: "Canon", 272: "CanoScan LiDE 400"}, "scale"),
        (300, {305: "Adobe Photoshop"}, "note"),
        (300, {271: "NIKON CORPORATION", 272: "NIKON D750"}, ""),
        (600, {271: "Canon", 272: "Canon EOS R6"}, ""),
        (72, {}, ""),
        (96, {}, ""),
    ],
)
def test_only_a_scans_resolution_is_a_scale(tmp_path, suffix, dpi, tags, outcome):
    exif = Image.Exif()
    exif.update(tags)
    Image.fromarray(PHOTO).save(path := tmp_path / f"a{suffix}", dpi=(dpi, dpi), exif=exif)
    result = counter_of(FOUND).count(path)
    assert (result.scale and result.scale.mm_per_px) == (
        pytest.approx(25.4 / dpi) if outcome == "scale" else None
    )
    assert ("0.08467 mm a pixel" in result.note) if outcome == "note" else not result.note


def test_a_whole_page_is_a_scan_and_a_given_scale_comes_first(tmp_path):
    Image.new("L", (1240, 1754), 255).save(path := tmp_path / "a4.jpg", dpi=(150, 150))
    assert counter_of(FOUND).count(path).scale.mm_per_px == pytest.approx(25.4 / 150)
    assert counter_of(FOUND).count(path, mm_per_px=0.5).scale.mm_per_px == 0.5
    write_picture(path, PHOTO)
    assert counter_of(FOUND).count(path).scale is None


def test_a_seed_is_in_the_first_region_that_holds_its_centre():
    # The first two share an edge, which runs through two seeds' centres. The circle overlaps the second.
    texts = ["left=0,0,100,130", "100,0,230,130", "dish=250,40,45", "wedge=260,70 400,70 400,110 260,130"]
    result = counter_of(FOUND).count(PHOTO, regions=parse_regions(texts))
    assert {name: one["seed"] for name, one in result.region_counts.items()} == {
        "left": 2,
        "2": 6,
        "dish": 1,
        "wedge": 2,
    }
    assert reasons(result) == {"outside the regions": 1}
    assert [seed["region"] for seed in result][:2] == ["left", "2"]


def test_seeds_are_chosen_by_length():
    found = ellipses([*GRID, (50, 200, 8, 6, 0), (200, 200, 90, 20, 1)])
    for options in ({"length_px": (20, 60)}, {"length_mm": (2, 6), "mm_per_px": 0.1}):
        result = counter_of(found).count(photo_of(found), **options)
        assert (len(result.seeds), reasons(result)) == (12, {"too short": 1, "too long": 1})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length_mm": (2, 6)}, "no scale"),
        ({"length_px": (6, 2)}, "shortest length first"),
        ({"coin_mm": 23, "mm_per_px": 1}, "not both"),
        ({"mm_per_px": float("nan")}, "more than 0"),
        ({"regions": {"A": (500, 0, 600, 90)}}, "outside the photo of 400x300"),
        ({"regions": {"A": (100, 100, 50, 50)}}, "right must be more"),
        ({"regions": {"A": (0, 0, 0.5, 1)}}, "are pixels"),
        ({"regions": {"A": (1, 2)}}, "needs 4 numbers"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        counter_of(FOUND).count(PHOTO, **options)


def test_a_model_taught_without_kinds_still_splits_by_glow():
    photo, split = glowing_photo(FOUND), {"fluorescent": 9, "nonfluorescent": 3}
    assert counter_of(FOUND, taught=True).count(photo).counts == split
    assert counter_of(FOUND, taught=True).count(photo, glow=False).counts == {"seed": 12}
    released = counter_of(FOUND, taught=True, version=2)
    assert (released.count(photo).counts, released.count(photo, glow=True).counts) == ({"seed": 12}, split)
    assert "seem to glow" in released.count(photo).note
