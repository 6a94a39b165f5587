import numpy as np
import pytest

from seedsight.detection.detections import Detections
from seedsight.detection.model_file import read_model, shipped_path
from seedsight.labels.scene import Scene
from seedsight.training.tasks.detector import choose_decisions

OLIVE, GREEN = (110, 100, 50), (120, 220, 30)


@pytest.mark.parametrize(
    ("colours", "class_ids", "votes"),
    [
        pytest.param([OLIVE] * 50 + [GREEN] * 50, [0] * 50 + [1] * 50, True, id="told by colour"),
        pytest.param([OLIVE] * 100, [0] * 99 + [1], False, id="a rare class of the same colour"),
        pytest.param([OLIVE] * 100, [0] * 100, False, id="a class that validation lacks"),
    ],
)
def test_the_colour_vote_is_kept_only_where_it_spares_every_class(colours, class_ids, votes):
    info = read_model(shipped_path("teaching")).info.model_copy(update={"classes": ("a", "b")})
    picture = np.array([colours], np.uint8).repeat(24, axis=0).repeat(24, axis=1)
    boxes = np.array([[24 * place + 12, 12, 24, 24] for place in range(len(colours))], float)
    faultless = Detections(boxes, np.full(len(boxes), 0.9), np.array(class_ids), info.classes)
    chosen = choose_decisions(info, [faultless], [Scene(picture, boxes, np.array(class_ids))])
    assert chosen.colour_votes == votes
