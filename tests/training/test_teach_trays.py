import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from seedsight.cli.main import app
from seedsight.detection.model_file import read_model, shipped_path
from seedsight.errors import InputError
from seedsight.evaluation.trays import score_trays
from seedsight.labels.scene import Scene
from seedsight.media.photos import write_picture
from seedsight.simulation.render.tray_body import random_tray
from seedsight.simulation.trays import render_tray
from seedsight.training.config import TrainingConfig
from seedsight.training.data.transplanting import CellCrops
from seedsight.training.teach import teach
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.labels import read_tray_labels


def trays(count, filling):
    rng = np.random.default_rng(1)
    look = random_tray(rng)
    sowings = (rng.choice(2, (4, 8), p=(0.35, 0.65)) for _ in range(count))
    return [render_tray(rng, 4, 8, seeds=seeds, filling=filling, look=look) for seeds in sowings]


def save_yolo(path, pixels, boxes):
    write_picture(path, pixels)
    shares = boxes / np.tile(pixels.shape[1::-1], 2)
    np.savetxt(path.with_suffix(".txt"), np.c_[np.zeros(len(boxes)), shares], "%d %f %f %f %f")


@pytest.fixture(scope="module")
def seed_boxes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seed-boxes")
    *whole, cut = trays(4, "kernels")
    for number, tray in enumerate(whole):
        save_yolo(folder / f"{number}.png", tray.pixels, tray.boxes)
    inside = (cut.boxes[:, :2] < 180).all(axis=1)
    save_yolo(folder / "corner.png", cut.pixels[:190, :190], cut.boxes[inside])
    return folder


@pytest.fixture(scope="module")
def seedlings():
    return trays(4, "seedlings")


def test_seed_boxes_teach_a_counter_also_from_photos_with_no_grid(seed_boxes, tmp_path):
    notes = []
    info = teach(TrainingConfig(seed_boxes, "tray", tmp_path / "m.onnx", steps=6, on_note=notes.append)).info
    assert (info.network, info.provenance.training_pictures) == ("centres-lot", 4)
    assert any("no clear grid" in note and "corner.png" in note for note in notes)
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
    scores = score_trays(TrayInspector.load(tmp_path / "m.onnx"), read_tray_labels(seed_boxes))
    assert scores.figures["empty_or_not"] > 0.9
    assert len(scores.problems) == 1


def test_a_training_begun_with_the_usual_network_of_0_3_0_ends_with_it(seed_boxes, tmp_path):
    def stop(progress):
        raise KeyboardInterrupt

    config = TrainingConfig(seed_boxes, "tray", tmp_path / "m.onnx", steps=2)
    with pytest.raises(KeyboardInterrupt):
        teach(replace(config, network="centres-tray", on_progress=stop))
    assert teach(config).info.network == "centres-tray"


def test_an_interrupted_second_stage_resumes(seed_boxes, tmp_path):
    def stop(progress):
        if progress.steps == 5:
            raise KeyboardInterrupt

    config, steps = TrainingConfig(seed_boxes, "tray", tmp_path / "m.onnx", steps=6, network="cells"), []
    with pytest.raises(KeyboardInterrupt):
        teach(replace(config, on_progress=stop))
    info = teach(replace(config, on_progress=lambda progress: steps.append(progress.steps))).info
    assert steps == [6]
    assert info.classes == ("empty", "single", "multiple")


def test_whole_cell_boxes_teach_their_own_names(seedlings, tmp_path):
    *labelled, unseen = seedlings
    for number, tray in enumerate(labelled):
        write_picture(tmp_path / f"data/{number}.png", tray.pixels)
        shapes = [
            {
                "label": "up" if seeds else "Missing",
                "shape_type": "rectangle",
                "points": [[*xy - 26], [*xy + 26]],
            }
            for seeds, xy in zip(tray.seeds.ravel(), tray.grid.cell_centres.reshape(-1, 2), strict=True)
        ]
        (tmp_path / f"data/{number}.json").write_text(json.dumps({"shapes": shapes}))
    teach(TrainingConfig(tmp_path / "data", "tray", tmp_path / "m.onnx", steps=50))
    inspector = TrayInspector.load(tmp_path / "m.onnx")
    result = inspector.inspect(unseen.pixels)
    assert np.mean(result.states == np.where(unseen.seeds, "up", "Missing")) > 0.9
    assert ((result.missing > 0) == (result.states == "Missing")).all()
    assert result.doubt is None
    other_nursery = cv2.bitwise_not(unseen.pixels)
    assert "unlike the photos" in inspector.judge(other_nursery, unseen.grid).doubt
    with pytest.raises(InputError, match="target must be 1"):
        inspector.inspect(unseen.pixels, target=2)


def save_cells(folder, trays, classes):
    for number, tray in enumerate(trays):
        straight = tray.grid.straighten(tray.pixels, 50)
        for (row, column), seeds in np.ndenumerate(tray.seeds):
            path = folder / classes[seeds] / f"tray-{number}" / f"{row}-{column}.png"
            write_picture(path, straight[50 * row : 50 * row + 50, 50 * column : 50 * column + 50])


def test_a_model_carries_the_seeds_that_its_classes_stand_for(tmp_path):
    save_cells(tmp_path / "data", trays(2, "kernels"), ("leer", "belegt"))
    config = TrainingConfig(tmp_path / "data", "tray", tmp_path / "m.onnx", steps=2, overwrite=True)
    assert teach(config).info.class_seeds == {"leer": 0, "belegt": 1}

    command = ["train", config.data, "--job", "tray", "--steps", 2, "--out", tmp_path / "stated.onnx"]
    for wrong in ("leer", "leer=-1", "lear=0", "leer=999"):
        assert CliRunner().invoke(app, list(map(str, [*command, "--class-seeds", wrong]))).exit_code
    CliRunner().invoke(app, list(map(str, [*command, "--class-seeds", "Belegt=0"])), catch_exceptions=False)
    assert read_model(tmp_path / "stated.onnx").info.class_seeds == {"leer": 1, "belegt": 0}


def test_class_folders_are_split_by_tray_and_a_bad_picture_is_named(seedlings, tmp_path):
    save_cells(tmp_path / "data", seedlings[:2], ("empty", "plant"))
    (tmp_path / "data/plant/tray-0/broken.png").write_bytes(b"not a picture")
    problems = []
    info = teach(
        TrainingConfig(tmp_path / "data", "tray", tmp_path / "m.onnx", steps=2, on_problem=problems.append)
    ).info
    assert (info.classes, info.provenance.validation_pictures) == (("empty", "plant"), 32)
    assert ["broken.png" in problem for problem in problems] == [True]
    assert (
        score_trays(TrayInspector.load(tmp_path / "m.onnx"), read_tray_labels(tmp_path / "data")).photos == 64
    )


def test_unlabelled_trays_in_sub_folders_are_not_taken_for_classes(seedlings, tmp_path):
    for number, tray in enumerate(seedlings[:2]):
        write_picture(tmp_path / f"sowing-{number}/tray.png", tray.pixels)
    with pytest.raises(InputError, match="found no"):
        read_tray_labels(tmp_path)


def test_seed_boxes_teach_a_classifier_that_is_not_misled_by_the_light(seed_boxes, tmp_path):
    teach(TrainingConfig(seed_boxes, "tray", tmp_path / "m.onnx", steps=200, network="cells"))
    inspector, unseen = TrayInspector.load(tmp_path / "m.onnx"), trays(5, "kernels")[-1]
    for exposure in (1, 0.5):
        result = inspector.inspect((unseen.pixels * exposure).astype(np.uint8))
        assert np.mean((result.states == "empty") == (unseen.seeds == 0)) > 0.85


@pytest.mark.parametrize("side_px", [32, 64])
def test_a_cell_crop_has_a_box_for_each_seed_that_shows(side_px):
    rng, pixels = np.random.default_rng(0), np.zeros((128, 128, 3), np.uint8)
    centres = [(32, 30), (90, 36), (100, 100)]
    for centre in centres:
        cv2.circle(pixels, centre, 3, (255, 255, 255), -1)
    tray = Scene(pixels, np.array([(x + 0.5, y + 0.5, 7, 7) for x, y in centres]), np.zeros(3, int))
    crops = [CellCrops(side_px, cell_px=64).cut(rng, tray) for _ in range(200)]
    inner = [crop for crop in crops if not crop.pixels[[0, -1]].any() and not crop.pixels[:, [0, -1]].any()]
    assert all((crop.pixels.max() > 128) == bool(len(crop.boxes)) for crop in inner)
    assert np.mean([not len(crop.boxes) for crop in crops]) > 0.35  # a quarter of the cells are empty


def test_the_second_stage_is_kept_until_the_model_is_saved(seed_boxes, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    steps = []
    config = TrainingConfig(
        seed_boxes, "tray", tmp_path / "m.onnx", steps=2, network="cells", on_progress=steps.append
    )
    monkeypatch.setattr("seedsight.training.engine.export.write_model", interrupt)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            teach(config)
    assert len(steps) == 2

    monkeypatch.undo()
    config.checkpoint_path.unlink()  # as the message for other settings advises
    teach(replace(config, seed=1))
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_a_tray_model_carries_on_as_one_and_says_which_boxes_are_seeds(seed_boxes, tmp_path):
    data = shutil.copytree(seed_boxes, tmp_path / "data")
    (data / "classes.txt").write_text("种子\n空穴\n", "utf-8")
    for path in data.glob("?.txt"):
        path.write_text(f"1{path.read_text()[1:]}")
    options = "--start-from", shipped_path("tray"), "--steps", 2, "--out", tmp_path / "m.onnx"
    result = CliRunner().invoke(app, list(map(str, ["train", data, *options])), catch_exceptions=False)
    assert read_model(tmp_path / "m.onnx").info.job == "tray"
    assert "种子 and 空穴 all count as seeds" in result.stderr


def test_cell_pictures_of_one_class_are_refused_with_the_cause(tmp_path):
    write_picture(tmp_path / "empty/1.png", np.zeros((40, 40, 3), np.uint8))
    with pytest.raises(InputError, match="two or more classes"):
        read_tray_labels(tmp_path)
