import numpy as np
import pytest

from seedsight.detection.detections import Detections
from seedsight.labels.scene import Scene
from seedsight.training.tasks.detector import USUAL_THRESHOLD, counting_threshold


def threshold_for(photos, true_scores, false_scores):
    scores = np.r_[true_scores, false_scores]
    boxes = np.c_[20 * np.arange(len(scores)), np.full((len(scores), 3), 10)].astype(float)
    found = Detections(boxes, scores, np.zeros(len(scores), int), ("seed",))
    scene = Scene(np.zeros((1, 1, 3), np.uint8), boxes[: len(true_scores)], np.zeros(len(true_scores), int))
    return counting_threshold([found] * photos, [scene] * photos)


def test_a_few_false_finds_move_the_threshold_only_if_many_photos_have_them():
    scores = np.linspace(0.7, 0.9, 300), np.linspace(0.3, 0.6, 8)
    assert threshold_for(1, *scores) == pytest.approx(USUAL_THRESHOLD, abs=0.04)
    assert threshold_for(30, *scores) > 0.55


def test_one_photo_is_enough_where_the_usual_threshold_finds_nothing():
    assert threshold_for(1, np.linspace(0.3, 0.35, 300), [0.1]) < 0.3
