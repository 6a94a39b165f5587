import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from seedsight.detection.model_file import shipped_path
from seedsight.errors import InputError
from seedsight.evaluation.trays import score_trays
from seedsight.media.photos import write_picture
from seedsight.simulation.render.seeds import hsv
from seedsight.simulation.render.sowing import KernelLot
from seedsight.simulation.render.tray_body import random_tray
from seedsight.simulation.trays import render_tray
from seedsight.trays.grid import Grid, tray_nodes
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.labels import read_tray_labels
from seedsight.trays.layout import Layout


@pytest.fixture(scope="module")
def inspector():
    return TrayInspector.load(threads=1)


@pytest.fixture(scope="module")
def tray():
    rng = np.random.default_rng(1)
    seeds = np.ones((6, 12), int)
    seeds[1, 2] = seeds[4, 9] = 0
    seeds[3, 5] = 2
    # Yellow kernels on plain soil. benchmarks/trays_buried.py measures the hard mixes.
    look, yellow = random_tray(rng), hsv(0.13, 0.85, 1)
    kernels = KernelLot(replace(look.kernels.look, colour=yellow, crown_colour=yellow), dimming=0.2)
    look = replace(look, kernels=kernels, soil=replace(look.soil, ingredients=look.soil.ingredients[:3]))
    return render_tray(rng, 6, 12, seeds=seeds, cell_px=80, turn_deg=6, look=look)


def test_each_seed_is_found_in_its_cell(inspector, tray):
    result = inspector.inspect(tray.pixels)
    assert (result.seeds == tray.seeds).all()
    assert result.doubt is None
    assert result.counts() == {"empty": 2, "single": 69, "multiple": 1, "unsure": 0}
    assert np.linalg.norm(result.boxes[:, None, :2] - tray.boxes[:, :2], axis=2).min(axis=1).max() < 6


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: pixels.astype(np.uint16) * 16,
        lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA),
        lambda pixels: (pixels * (0.5, 0.45, 0.35)).astype(np.uint8),
    ],
    ids=["12-bit", "RGBA", "dim warm lamp"],
)
def test_depth_channels_and_lamp_do_not_change_the_empty_cells(inspector, tray, change):
    assert ((inspector.judge(change(tray.pixels), tray.grid).missing > 0) == (tray.seeds == 0)).all()


def plain_soil(rng):
    look = random_tray(rng)
    return replace(look, soil=replace(look.soil, ingredients=look.soil.ingredients[:3]))


@pytest.mark.xfail(strict=True, reason="with no seed to compare with, the shipped model leaves cells unsure")
def test_every_cell_of_an_unsown_tray_is_empty(inspector):
    rng = np.random.default_rng(2)
    bare = render_tray(rng, 6, 12, seeds=np.zeros((6, 12)), look=plain_soil(rng))
    assert inspector.judge(bare.pixels, bare.grid).counts()["empty"] == 72


def test_an_unsown_tray_and_a_tray_of_two_varieties(inspector):
    rng = np.random.default_rng(2)
    look = plain_soil(rng)
    bare = render_tray(rng, 6, 12, seeds=np.zeros((6, 12)), look=look)
    unsown = inspector.judge(bare.pixels, bare.grid)
    assert unsown.doubt
    assert unsown.counts()["empty"] + unsown.counts()["unsure"] >= 0.9 * 72

    def sown(hue):
        kernels = replace(look.kernels.look, colour=hsv(hue, 0.85, 1), crown_colour=hsv(hue, 0.85, 1))
        seeds = np.ones((6, 12))
        tray = render_tray(rng, 6, 12, seeds=seeds, look=replace(look, kernels=KernelLot(kernels, 0.2)))
        return tray.grid.straighten(tray.pixels, 64)

    mixed = np.hstack([sown(0.13)[:, :640], sown(0.95)[:, 640:]])
    result = inspector.judge(mixed, Grid(tray_nodes(6, 12) * 64))
    assert (result.doubt, result.missing.sum()) == (None, 0)


def test_a_large_photo_is_decoded_small_and_answered_in_its_own_pixels(inspector, tray, tmp_path):
    write_picture(tmp_path / "large.jpg", cv2.resize(tray.pixels, None, fx=3, fy=3))
    result = inspector.inspect(tmp_path / "large.jpg", layout=Layout(6, 12), corners=3 * tray.grid.outline)
    assert np.allclose(result.grid.outline, 3 * tray.grid.outline, atol=0.1)
    assert ((result.grid.count_points(result.boxes[:, :2]) > 0) == (tray.seeds > 0)).all()


def test_cells_that_cannot_be_seen_are_not_called_empty(inspector, tray):
    with pytest.raises(InputError, match="outside the photo"):
        inspector.inspect(tray.pixels, layout=Layout(6, 12), corners=2 * tray.grid.outline)
    with pytest.raises(InputError, match="px wide"):
        inspector.judge(cv2.resize(tray.pixels, None, fx=0.1, fy=0.1), tray.grid.scaled(0.1))


def test_a_model_for_another_job_is_refused():
    with pytest.raises(InputError, match="not a tray model"):
        TrayInspector.load(shipped_path("belt"))


def test_the_command_plans_whole_trays_only_and_names_bad_photos(cli, tray, tmp_path):
    write_picture(tmp_path / "photos/whole.png", tray.pixels)
    write_picture(tmp_path / "photos/cut.png", tray.pixels[:, :700])
    write_picture(tmp_path / "photos/wall.png", np.full((300, 400, 3), 90, np.uint8))
    run = cli("tray", "photos", "--json", "--out", "plans", cwd=tmp_path)
    cut, wall, whole = map(json.loads, run.stdout.splitlines())
    assert run.returncode == 1
    assert (cut["partial"], whole["partial"], whole["rows"], whole["columns"]) == (True, False, 6, 12)
    assert "no tray" in wall["error"]
    assert "cut.png: no reseed plan" in run.stderr
    assert sorted(path.name for path in (tmp_path / "plans").glob("cut*")) == [
        "cut.cells.csv",
        "cut.marked.jpg",
    ]
    with (tmp_path / "plans/whole.plan.csv").open() as file:
        assert {(row["row"], row["column"]) for row in csv.DictReader(file)} == {("2", "3"), ("5", "10")}

    again = cli("tray", "photos", "--out", "plans", cwd=tmp_path)
    assert again.returncode == 1
    assert "--overwrite" in again.stderr
    assert (tmp_path / "plans/whole.plan.csv").exists()

    (whole,) = (tmp_path / "photos").glob("whole.*")
    whole.write_bytes(b"")
    assert cli("tray", f"photos/{whole.name}", "--out", "plans", "--overwrite", cwd=tmp_path).returncode == 1
    assert {path.name for path in (tmp_path / "plans").iterdir()} == {"cut.cells.csv", "cut.marked.jpg"}


def test_the_shipped_model_on_real_kernels(inspector, shared):
    figures = score_trays(inspector, read_tray_labels(shared / "data/maize-trays")).figures
    assert figures["cells"] == 288
    assert figures["empty_or_not"] >= 0.99
    assert figures["state_right"] >= 0.96
    assert figures["unsure"] <= 0.02


@pytest.mark.parametrize("grey", [False, True])
def test_naming_the_shipped_model_or_the_layout_changes_no_cell(inspector, tray, grey):
    pixels = (cv2.cvtColor(tray.pixels, cv2.COLOR_RGB2GRAY) if grey else tray.pixels)[:, :700]
    plain = inspector.inspect(pixels)
    named = TrayInspector.load(shipped_path("tray"), threads=1).inspect(pixels, layout=Layout(10, 20))
    assert plain.grid.partial
    assert plain.to_json() == named.to_json()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda pixels: (0.03 * pixels).astype(np.uint8), "too dark"),
        (lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.05, beta=200), "washed out"),
        (lambda pixels: cv2.convertScaleAbs(pixels, alpha=12), "washed out"),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 6), "blurred"),
        (lambda pixels: cv2.blur(pixels, (41, 1)), "blurred"),
        (lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), "grey"),
    ],
)
def test_a_bad_picture_puts_the_tray_in_doubt(inspector, tray, change, reason):
    result = inspector.judge(change(tray.pixels), tray.grid)
    assert reason in result.doubt
    assert not result.missing.any()


def test_a_tray_with_no_sowing_in_view_is_in_doubt(inspector):
    bare = render_tray(np.random.default_rng(2), 4, 8, seeds=np.zeros((4, 8), int))
    assert "teach a model" in inspector.judge(bare.pixels, bare.grid).doubt
