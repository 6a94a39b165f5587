import json
import re
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from seedsight import Detector, SeedCounter, SeedsightError, write_picture
from seedsight.detection.model_file import read_model, shipped_path
from seedsight.detection.sizing import estimate_seed_px
from seedsight.labels.scene import Scene
from seedsight.simulation.render.seeds import hsv, paste, random_look, render_seed
from seedsight.training.config import TrainingConfig
from seedsight.training.data.augmentation import RandomCrops
from seedsight.training.data.outline_crops import PhotoCrops, outlined
from seedsight.training.engine.export import build_network, torch_forward
from seedsight.training.engine.loop import gradient_steps
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.detector import check_export
from seedsight.training.teach import teach

SIDE_PX = 300


def two_colours(seed, only=None):
    """Up to 25 blue (class 0) and yellow (class 1) seeds."""
    rng = np.random.default_rng(seed)
    looks = [replace(random_look(rng, maize=False), colour=hsv(hue, 0.8, 0.9)) for hue in (0.6, 0.14)]
    looks = [replace(look, crown_colour=look.colour, width_share=0.8) for look in looks]
    canvas = np.full((SIDE_PX, SIDE_PX, 3), 0.1, np.float32)
    places = [60 * np.array(cell) + rng.uniform(24, 36, 2) for cell in np.ndindex(5, 5) if rng.random() < 0.7]
    class_ids = rng.integers(2, size=len(places)) if only is None else np.full(len(places), only)
    boxes = [
        paste(canvas, render_seed(rng, looks[c], 40), *xy) for c, xy in zip(class_ids, places, strict=True)
    ]
    return Scene((255 * canvas).astype(np.uint8), np.array(boxes), class_ids)


def labelled(folder, scenes):
    for number, scene in enumerate(scenes):
        write_picture(folder / f"{number}.png", scene.pixels)
        np.savetxt(folder / f"{number}.txt", np.c_[scene.class_ids, scene.boxes / SIDE_PX], "%d %f %f %f %f")
    (folder / "classes.txt").write_text("blue\nyellow\n")
    return folder


@pytest.fixture
def data(tmp_path):
    return labelled(tmp_path / "photos", map(two_colours, range(6)))


def test_a_taught_model_counts_new_classes_and_a_bad_file_is_named(cli, data, tmp_path):
    (data / "5.txt").write_text("0 0.5 oops 0.1 0.1\n")
    (data / "4.png").write_bytes((data / "4.png").read_bytes()[:3000])
    trained = cli("train", data, "--out", tmp_path / "model.onnx", "--steps", 50)
    assert trained.returncode == 1
    assert "5.txt" in trained.stderr
    assert "4.png" in trained.stderr

    unseen = two_colours(99)
    write_picture(tmp_path / "new.png", unseen.pixels)
    counted = cli("count", tmp_path / "new.png", "--model", tmp_path / "model.onnx", "--json")
    assert list(json.loads(counted.stdout)["counts"].values()) == np.bincount(unseen.class_ids).tolist()


def test_photos_of_one_class_each_teach_a_model_for_mixed_lots_of_any_size(tmp_path):
    photos = labelled(tmp_path / "photos", [two_colours(number, only=number % 2) for number in range(6)])
    model = teach(TrainingConfig(photos, "count", tmp_path / "model.onnx", steps=60))
    assert model.info.provenance.training_pictures == 6
    assert not (model.info.colour_votes or model.info.fixed_size or model.info.class_offsets)
    counter = SeedCounter.load(tmp_path / "model.onnx")
    for unseen, zoom in ((two_colours(98), 1), (two_colours(99), 4), (two_colours(97, only=1), 0.6)):
        seeds = counter.count(cv2.resize(np.rot90(unseen.pixels), None, fx=zoom, fy=zoom)).seeds
        assert np.bincount(seeds.class_ids).tolist() == np.bincount(unseen.class_ids).tolist()
        assert np.ptp(seeds.outlines, axis=1).mean() == pytest.approx(
            zoom * unseen.boxes[:, 2:].mean(), rel=0.1
        )


def test_loose_boxes_get_tight_outlines_that_move_with_their_crops():
    photo = two_colours(0)
    loose = replace(photo, boxes=photo.boxes * (1, 1, 1.15, 1.15))
    scene = outlined(loose, Detector.load(shipped_path("seeds")).single_view())
    assert np.ptp(scene.outlines, axis=1).mean() == pytest.approx(photo.boxes[:, 2:].mean(), rel=0.05)
    crops, rng = PhotoCrops([loose], 2), np.random.default_rng(0)
    for crop in (crops.draw(rng) for _ in range(20)):
        inside = ((crop.boxes[:, :2] > 2) & (crop.boxes[:, :2] < 126)).all(axis=1)
        x, y = crop.outlines[inside].mean(axis=1).astype(int).T
        assert crop.seed_mask[y, x].all()
        yellowness = np.log((crop.pixels[y, x, 0] + 1.0) / (crop.pixels[y, x, 2] + 1.0))
        blue, yellow = (yellowness[crop.class_ids[inside] == class_id] for class_id in (0, 1))
        assert not (len(blue) and len(yellow)) or blue.mean() < yellow.mean()


def test_an_interrupted_training_resumes_where_it_stopped(data, tmp_path):
    def interrupt(progress):
        if progress.steps == 7:
            raise KeyboardInterrupt

    config = TrainingConfig(data, "sort", tmp_path / "model.onnx", steps=10)
    with pytest.raises(KeyboardInterrupt):
        teach(replace(config, on_progress=interrupt))
    assert not config.out.exists()
    with pytest.raises(SeedsightError, match="other photos, settings"):
        teach(replace(config, seed=1))

    seen = []
    teach(replace(config, on_progress=seen.append))
    assert [progress.steps for progress in seen] == [8, 9, 10]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "photos"]


@pytest.mark.parametrize(("job", "network"), [("count", "centres"), ("sort", "centres-belt")])
def test_a_training_begun_with_the_usual_network_of_0_3_0_ends_with_it(data, tmp_path, job, network):
    config, seen = TrainingConfig(data, job, tmp_path / "model.onnx", steps=4), []
    with pytest.raises(KeyboardInterrupt):
        teach(replace(config, network=network, on_progress=Mock(side_effect=KeyboardInterrupt)))
    teach(replace(config, on_progress=seen.append))
    assert (seen[0].steps, read_model(config.out).info.network) == (2, network)


def test_a_diverged_training_is_not_kept_to_resume_from(data, tmp_path):
    def spoil(network):
        torch.nn.init.constant_(network.head.bias, torch.nan)

    with pytest.raises(SeedsightError, match="diverged"):
        teach(TrainingConfig(data, "sort", tmp_path / "model.onnx", steps=2, on_network=spoil))
    assert list(tmp_path.iterdir()) == [data]


def test_on_two_cores_each_takes_a_batch_and_their_gradients_are_averaged():
    network, drawn = torch.nn.Linear(1, 1, bias=False), []

    def batch_loss(rng, _share):
        drawn.append(slope := rng.random())
        return slope * network.weight.sum()

    torch.set_num_threads(2)
    try:
        with gradient_steps(network, batch_loss, np.random.default_rng(0), 2) as step:
            step(0)
        assert torch.get_num_threads() == len(set(drawn)) == 2
    finally:
        torch.set_num_threads(1)
    assert network.weight.grad.item() == pytest.approx(np.mean(drawn))


def test_a_damaged_starting_model_is_named_before_the_photos_are_read(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(shipped_path("belt").read_bytes()[:5000])
    with pytest.raises(SeedsightError, match=r"cut\.onnx: damaged"):
        teach(
            TrainingConfig(
                tmp_path / "absent", "sort", tmp_path / "model.onnx", start_from=tmp_path / "cut.onnx"
            )
        )


def test_a_class_that_only_validation_has_is_refused(data, tmp_path):
    (data / "val").mkdir()
    (data / "0.png").rename(data / "val/0.png")
    (data / "0.txt").unlink()
    (data / "val/0.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    (data / "val/classes.txt").write_text("purple\n")
    with pytest.raises(SeedsightError, match=r"0\.png.*purple"):
        teach(TrainingConfig(data, "count", tmp_path / "model.onnx"))


def test_a_model_is_not_overwritten(data, tmp_path):
    (tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(SeedsightError, match="already exists"):
        teach(TrainingConfig(data, "count", tmp_path / "model.onnx"))
    assert (tmp_path / "model.onnx").read_text() == "mine"


def test_a_model_file_restores_its_network_and_a_wrong_export_is_caught():
    model = read_model(shipped_path("teaching"))
    network = build_network(recipe_for("centres"), model.info, LoopConfig(start_from=model)).eval()
    restored, exported = Detector(model.info, torch_forward(network)), Detector.load(shipped_path("teaching"))
    check_export(restored, exported, [two_colours(0)])
    with torch.no_grad():
        network.head.bias[1] += 6
    with pytest.raises(SeedsightError, match="differs from the trained one"):
        check_export(restored, exported, [two_colours(0)])


@given(st.integers(0, 10_000))
def test_a_crop_moves_its_boxes_with_its_pixels(seed):
    pixels = np.zeros((150, 170, 3), np.uint8)
    pixels[60:70, 80:100] = 255
    scene = Scene(pixels, np.array([[90.0, 65, 20, 10]]), np.zeros(1, int))
    crop = RandomCrops(192, quarter_turns=True).cut(np.random.default_rng(seed), scene)
    weights = crop.pixels[..., 0] / 255
    centre = [np.average(axis + 0.5, weights=weights) for axis in np.indices(weights.shape)[::-1]]
    assert centre == pytest.approx(crop.boxes[0, :2], abs=0.15)
    assert weights.sum() == pytest.approx(crop.boxes[0, 2:].prod(), rel=0.06)


def test_bad_labels_are_named_before_pytorch_loads(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "seedsight", "train", tmp_path, "--out", "m.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stderr.splitlines()[-1].startswith(f"error: {tmp_path}")
    assert "| torch" not in re.sub(" +", " ", done.stderr)


def test_an_older_model_that_sees_seeds_at_any_scale_keeps_to_its_taught_size():
    def seeds_everywhere(batch):
        maps = np.zeros((1, 6, batch.shape[2] // 4, batch.shape[3] // 4), np.float32)
        maps[:, 0] = -9
        maps[:, 0, ::6, ::6] = 2
        return maps

    info = read_model(shipped_path("teaching")).info.model_copy(update={"seed_px": 36})
    fixed = Detector(info.model_copy(update={"fixed_size": True}), seeds_everywhere)
    assert estimate_seed_px(fixed, two_colours(0).pixels) == 36
