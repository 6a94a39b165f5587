import numpy as np

from seedsight.detection.runtime import open_runtime
from seedsight.simulation.render.grid_scenes import SIDE_PX, GridScene, PlacedTray
from seedsight.training.data.grid_crops import grid_crop
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.tasks.grid import train_grid_network
from seedsight.trays.grid_maps import CENTRE, CHANNELS, OFFSET, PITCH_PX


def test_the_true_maps_point_at_the_cells_of_the_crop():
    lines = np.arange(23.0, SIDE_PX, 30, dtype=np.float32)
    on_dot = abs(np.arange(SIDE_PX) + 0.5 - lines[:, None]).min(axis=0) < 4
    pixels = np.repeat(30 + 200 * np.outer(on_dot, on_dot)[..., None], 3, axis=2).astype(np.uint8)
    scene = GridScene(pixels, [PlacedTray(lines, lines)], np.full(2, 30, np.float32))
    for seed in range(20):
        crop, maps = grid_crop(np.random.default_rng(seed), scene)
        rows, columns = np.nonzero(abs(maps[..., CENTRE] - 0.2) < 0.1)
        places = 4 * np.column_stack([columns, rows]) + 2
        x, y = (places + PITCH_PX * maps[rows, columns, OFFSET]).astype(int).clip(0, len(crop) - 1).T
        assert np.median(crop[y, x]) > 1.3 * np.median(crop[places[:, 1], places[:, 0]])


def test_the_recipe_makes_a_model_that_runs_at_any_size():
    model = train_grid_network(LoopConfig(steps=1), scene_count=8)
    assert open_runtime(model)(np.zeros((1, 3, 48, 80), np.float32)).shape == (1, CHANNELS, 12, 20)
