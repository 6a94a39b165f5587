import numpy as np

from seedsight.detection.decoding import decode_boxes, decode_centres


def test_overlapping_boxes_of_two_classes_are_one_seed():
    rows = np.float32([[50, 50, 20, 20, 0.7, 0.9, 0.1], [52, 51, 20, 20, 0.8, 0.2, 0.8]])
    boxes, _, class_ids = decode_boxes(rows, 0.5)
    assert (boxes.tolist(), class_ids.tolist()) == ([[52, 51, 20, 20]], [1])


def test_near_peaks_of_two_classes_are_one_seed():
    maps = np.zeros((7, 16, 16), np.float32)
    maps[0] = -9
    maps[:, 8, 7] = 1, 1, 0, 0, 0, 3, 0
    maps[:, 8, 9] = 2, -1, 0, 0, 0, 0, 3
    boxes, _, class_ids = decode_centres(maps, 20, 0.5)
    assert (boxes.tolist(), class_ids.tolist()) == ([[34, 34, 20, 20]], [1])
