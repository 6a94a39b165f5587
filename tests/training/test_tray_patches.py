import cv2
import numpy as np
import pytest

from seedsight.detection.detections import Detections
from seedsight.labels.scene import Scene
from seedsight.training.data.tray_patches import PatchSource, paired, varied
from seedsight.training.data.tray_scenes import TrayScene
from seedsight.trays.seed_counts import PAIR, split_pairs


def test_touching_seeds_are_learnt_as_a_pair_and_counted_as_two():
    centres = [(20, 20), (28, 20), (60, 20), (20, 60), (20, 67), (20, 76)]
    boxes = np.array([(x, y, 8, 8) for x, y in centres], float)
    patch = paired(Scene(np.zeros((96, 96, 3), np.uint8), boxes, np.zeros(6, int)), within_px=11)
    assert patch.class_ids.tolist() == [1, 0, 1, 0]
    seeds = split_pairs(Detections(patch.boxes, np.full(4, 0.9), patch.class_ids, ("seed", PAIR)))
    assert len(seeds) == 6
    assert np.abs(seeds.boxes[:, None] - boxes).max(axis=2).min(axis=0).max() <= 0.5


@pytest.mark.parametrize("cell_px", [72, 128])
def test_a_labelled_patch_has_a_box_on_each_seed_that_shows(cell_px):
    rng, pixels = np.random.default_rng(0), np.full((2 * cell_px, 2 * cell_px, 3), 40, np.uint8)
    centres = (np.array([(0.5, 0.5), (1.45, 0.55), (1.5, 1.5)]) * cell_px).astype(int)
    for centre in centres.tolist():
        cv2.circle(pixels, centre, 6, (255, 255, 255), -1)
    tray = TrayScene(pixels, np.c_[centres + 0.5, np.full((3, 2), 13)], np.zeros(3, int), cell_px)
    for _ in range(10):
        patch = varied(rng, PatchSource().labelled(rng, [tray]), 256)
        grey = patch.pixels.mean(axis=2)
        bright = grey > 2 * np.median(grey)
        x, y = patch.boxes[:, :2].astype(int).T
        assert bright[y, x].all()
        gaps_px = np.linalg.norm(np.argwhere(bright)[:, None, ::-1] - patch.boxes[:, :2], axis=2)
        assert (gaps_px / patch.boxes[:, 2:].max(axis=1)).min(axis=1).max() < 0.75
