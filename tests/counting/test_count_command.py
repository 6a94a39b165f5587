import csv
import json

import numpy as np
import pytest
from labels.label_files import cell_counter, voc, write
from PIL import Image

from seedsight import InputError, SeedCounter, evaluate, read_photo, write_picture
from seedsight.detection.model_file import shipped_path
from seedsight.simulation.render.seeds import paste, random_look, render_seed

CENTRES = np.array([(40 + 60 * column, 40 + 60 * row) for row in range(4) for column in range(6)])
GLOWS = np.arange(24) % 4 != np.arange(24) // 6 % 2 * 3
SPLIT = {"fluorescent": int(GLOWS.sum()), "nonfluorescent": int(np.sum(~GLOWS))}


def render(tints=None, ground=0.02):
    """Return 24 kernels in white light, or each in its own tint, and their boxes."""
    rng = np.random.default_rng(1)
    look, canvas, boxes = random_look(rng, maize=True), np.full((260, 380, 3), ground, np.float32), []
    for number, (x, y) in enumerate(CENTRES):
        sprite = render_seed(rng, look, 40)
        if tints is not None:
            sprite.colour[:] = sprite.colour.mean(2, keepdims=True) * tints[number]
        boxes.append(paste(canvas, sprite, x, y))
    return (canvas.clip(0, 1) * 255).astype(np.uint8), np.array(boxes)


WHITE, BOXES = render()
GLOWING = render(np.where(GLOWS, 1.3, 0.35)[:, None] * [1, 0.25, 0.3])[0]
ONLY_GLOWING_SHOW = render(GLOWS[:, None] * [0, 1.0, 0], ground=0)[0]


@pytest.fixture(scope="module")
def counter():
    return SeedCounter.load(threads=1)


def test_glowing_and_plain_seeds_are_told_apart_untaught(counter):
    result = counter.count(GLOWING)
    assert (result.counts, result.note) == (SPLIT, "")
    nearest = np.linalg.norm(result.seeds.centres[:, None] - CENTRES, axis=2).argmin(1)
    np.testing.assert_array_equal(result.seeds.class_ids == 0, GLOWS[nearest])


def test_white_light_gets_no_word_of_glow(counter):
    result = counter.count(WHITE)
    assert (result.counts, result.note) == ({"seed": 24}, "")


def test_a_blank_photo_has_no_seeds(counter):
    assert counter.count(np.zeros((100, 100), np.uint8)).counts == {"seed": 0}


def test_paths_and_arrays_of_every_kind_give_the_same_counts(counter, tmp_path):
    rgba, deep = (
        np.dstack([GLOWING, np.full(GLOWING.shape[:2], 255, np.uint8)]),
        GLOWING.astype(np.uint16) * 16,
    )
    write_picture(tmp_path / "deep.tif", deep)
    Image.fromarray(GLOWING).convert("CMYK").save(tmp_path / "cmyk.jpg")
    for photo in (rgba, deep, GLOWING[..., 0], tmp_path / "deep.tif", str(tmp_path / "cmyk.jpg")):
        assert counter.count(photo).counts == SPLIT


def test_a_pair_may_be_binned_but_must_show_the_same_view(counter):
    assert counter.count(WHITE, ONLY_GLOWING_SHOW[::2, ::2]).counts == SPLIT
    with pytest.raises(InputError, match="views differ"):
        counter.count(WHITE, ONLY_GLOWING_SHOW[:100])
    with pytest.raises(InputError, match="shifted"):
        counter.count(WHITE, np.roll(ONLY_GLOWING_SHOW, 30, axis=1))


def test_a_tray_model_does_not_count_loose_seeds():
    with pytest.raises(InputError, match="tray model"):
        SeedCounter.load(shipped_path("tray"))


def test_three_thousand_seeds_are_all_counted(counter):
    counts = counter.count(np.tile(GLOWING, (13, 10, 1)), seed_px=36).counts
    assert counts == {name: 130 * count for name, count in SPLIT.items()}


def test_a_folder_with_a_pair_a_cut_file_and_a_formula_for_a_name(cli, tmp_path):
    for name, pixels in {
        "=1+1.png": GLOWING,
        "a_BF.tif": WHITE,
        "a_FL.tif": ONLY_GLOWING_SHOW,
        "b.jpg": WHITE,
    }.items():
        write_picture(tmp_path / name, pixels)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "b.jpg").read_bytes()[:2000])
    command = ("count", ".", "--json", "--ratio", "3:1", "--out", "out")
    done = cli(*command, cwd=tmp_path)
    single, pair, cut = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1
    assert single["counts"] == pair["counts"] == SPLIT
    assert (pair["image"], pair["fluorescence_image"], pair["ratio"]["fits"]) == (
        "a_BF.tif",
        "a_FL.tif",
        True,
    )
    assert {"x", "y", "width", "height", "class", "score"} <= single["seeds"][0].keys()
    assert cut["image"] == "b.jpg"
    assert f"error: {cut['error']}" in done.stderr
    counts, seeds = (
        list(csv.DictReader((tmp_path / "out" / n).read_text().splitlines()))
        for n in ("counts.csv", "seeds.csv")
    )
    assert [(row["image"], row["total"]) for row in counts] == [
        ("'=1+1.png", "24"),
        ("a_BF.tif", "24"),
        ("b.jpg", ""),
    ]
    assert len(seeds) == 48
    assert read_photo(tmp_path / "out/a_BF.marked.jpg").shape[1] == 380
    assert "already exists" in cli(*command, cwd=tmp_path).stderr
    assert cli(*command, "--overwrite", cwd=tmp_path).stdout == done.stdout


def test_without_out_nothing_is_written(cli, tmp_path):
    write_picture(tmp_path / "a.png", GLOWING)
    done = cli(
        "count",
        "a.png",
        "--ratio",
        "1:3",
        "--region",
        "all=0,0,380,260",
        "--length-px",
        "10",
        "99",
        cwd=tmp_path,
    )
    assert done.returncode == 0
    assert done.stdout.startswith("a.png: 24 seeds (16 fluorescent, 8 nonfluorescent), does not fit 1:3")
    assert "1:3 fluorescent to nonfluorescent" in done.stdout
    assert "\n  all: 24 seeds" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_evaluate_on_points_with_one_bad_label_file(cli, tmp_path):
    write_picture(tmp_path / "set/a.png", GLOWING)
    write(tmp_path / "set/a.xml", cell_counter({1: CENTRES[GLOWS][1:], 2: CENTRES[~GLOWS]}))
    write(tmp_path / "set/b.xml", "<annotation>")
    done = cli("evaluate", "set", "--json", "--out", "out", cwd=tmp_path)
    scores = json.loads(done.stdout)
    assert (done.returncode, done.stderr.count("b.xml")) == (1, 1)
    assert (scores["confusion"], scores["count_error"]) == ([[15, 0, 0], [0, 8, 0], [1, 0, 0]], 0.5)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "scores.json",
        "confusion.png",
        "precision_recall.png",
    }


def test_a_one_class_model_is_scored_on_boxes_of_any_name(tmp_path):
    write_picture(tmp_path / "a.png", WHITE)
    objects = [("kernel", x - w / 2, y - h / 2, x + w / 2, y + h / 2) for x, y, w, h in BOXES]
    write(tmp_path / "a.xml", voc(objects, (380, 260)))
    result = evaluate(tmp_path)
    assert (result.overall()["f1"], result.overall()["ap50"]) == (1, 1)
    assert "precision" in str(result)
    write(tmp_path / "a.xml", voc([("seed", *box) for _, *box in objects[:6]] + objects[6:], (380, 260)))
    assert evaluate(tmp_path).confusion.table.tolist() == [[6, 0], [18, 0]]
