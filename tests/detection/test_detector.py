import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from seedsight import Detector, SeedsightError
from seedsight.detection.model_file import shipped_path
from seedsight.detection.sizing import find_seeds
from seedsight.evaluation.metrics import score_detections
from seedsight.labels.scene import Scene
from seedsight.simulation.render.seeds import paste, random_look, render_seed


def kernels_in_rows(columns, rows, length_px=36):
    rng = np.random.default_rng(3)
    look, pitch = random_look(rng, maize=True), round(1.7 * length_px)
    canvas = np.full((rows * pitch, columns * pitch, 3), 0.03, np.float32)
    sprites = [render_seed(rng, look, length_px) for _ in range(20)]
    boxes = [
        paste(canvas, sprites[rng.integers(20)], (column + 0.5) * pitch, (row + 0.5) * pitch)
        for row, column in np.ndindex(rows, columns)
    ]
    return Scene((255 * canvas).astype(np.uint8), np.array(boxes), np.zeros(len(boxes), int))


def f1(found, scene):
    return score_detections([found], [scene], found.classes, 0).f1


@pytest.fixture(scope="module")
def belt():
    return Detector.load(runtime="onnxruntime")


@pytest.fixture(scope="module")
def stills():
    return Detector.load(shipped_path("seeds"))


@pytest.fixture(scope="module")
def scene():
    return kernels_in_rows(9, 5)


def test_the_belt_model_boxes_every_kernel(belt, scene):
    assert f1(belt.detect(scene.pixels), scene) == 1


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
        lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: rgb.astype(np.uint16) * 16,
        lambda rgb: np.asfortranarray(rgb),
    ],
    ids=["mono", "rgba", "16-bit", "12-bit", "strided"],
)
def test_depth_and_channels_do_not_matter(belt, scene, saved_as):
    assert f1(belt.detect(saved_as(scene.pixels)), scene) == 1


def test_openvino_finds_the_same_seeds(belt, scene):
    found = Detector.load(runtime="openvino").detect(scene.pixels)
    assert found.boxes == pytest.approx(belt.detect(scene.pixels).boxes, abs=1.5)


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_threads_can_share_a_detector(runtime, scene):
    detector = Detector.load(runtime=runtime)
    strips = [scene.pixels[:, : 61 * columns] for columns in [*range(1, 10)] * 3]
    with ThreadPoolExecutor(4) as pool:
        assert list(map(len, pool.map(detector.detect, strips))) == [*range(5, 50, 5)] * 3


def test_runtimes_leave_no_telemetry_behind(tmp_path):
    code = "import seedsight; [seedsight.Detector.load(runtime=r) for r in ('onnxruntime', 'openvino')]"
    home = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", code], env=home, check=True)
    assert not list(tmp_path.iterdir())


def test_thousands_of_seeds_are_each_found_once_across_tiles(stills):
    crowd = kernels_in_rows(64, 50, length_px=24)
    assert f1(stills.single_view().detect(crowd.pixels, seed_px=22), crowd) == 1


@pytest.mark.parametrize("length_px", [12, 30, 75, 220])
def test_the_seed_size_of_a_still_is_worked_out(stills, length_px):
    photo = kernels_in_rows(5, 4, length_px)
    assert f1(find_seeds(stills, photo.pixels).seeds, photo) == 1


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (400, 600, 3)])
def test_a_blank_picture_has_no_seeds(belt, stills, shape, level):
    blank = np.full(shape, level, np.uint8)
    assert len(belt.detect(blank)) == len(find_seeds(stills, blank).seeds) == 0


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.zeros((9, 9, 3)), {}, "float64"),
        ([[0, 0]], {}, "not list"),
        ("photo.jpg", {}, "photo.jpg: No such file"),
        (np.zeros((3, 9, 9), np.uint8), {}, r"\(3, 9, 9\)"),
        (np.zeros((9, 9), np.uint8), {"seed_px": 0}, "at least 4 px"),
        (np.zeros((9, 9), np.uint8), {"threshold": 1}, "between 0 and 1"),
    ],
)
def test_bad_input_is_named(belt, pixels, options, cause):
    with pytest.raises(SeedsightError, match=cause):
        belt.detect(pixels, **options)
