import numpy as np
import pytest

from seedsight.simulation.render.cell_scenes import render_scenes
from seedsight.simulation.render.plants import PLANT_KINDS, grow, random_plants


@pytest.mark.parametrize("kind", PLANT_KINDS)
def test_a_plant_covers_its_heart_and_stays_near_it(kind):
    rng, heart = np.random.default_rng(0), np.array([70, 90])
    for _ in range(10):
        canvas = np.zeros((180, 160, 3), np.float32)
        grow(rng, canvas, random_plants(rng, kind), heart[None], np.array([30]))
        distances = np.linalg.norm(np.argwhere(canvas.max(axis=2) > 0.05)[:, ::-1] - heart, axis=1)
        assert distances.min() < 8
        assert 10 < distances.max() < 65


def test_every_seed_and_stem_of_a_tray_scene_lies_in_it():
    rng = np.random.default_rng(0)
    scenes = [scene for _ in range(3) for scene in render_scenes(rng, 3)]
    boxes = np.vstack([scene.boxes for scene in scenes])
    assert {scene.pixels.shape for scene in scenes} == {(288, 288, 3)}
    assert len(boxes) > 40
    assert ((boxes > 0) & (boxes < 288)).all()
