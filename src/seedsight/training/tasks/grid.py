"""Training the shipped grid network, on rendered scenes alone."""

import numpy as np
import torch
from torch import Tensor

from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance
from seedsight.simulation.render.grid_scenes import render_grid_scene
from seedsight.training.data.grid_crops import grid_crop
from seedsight.training.engine.export import build_network, export, with_history
from seedsight.training.engine.loop import fit, to_device
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.networks.grid import GridNetwork
from seedsight.training.networks.recipe import Recipe
from seedsight.trays.grid_maps import PITCH_PX, PREPROCESSING

RECIPE = Recipe(lambda _: GridNetwork(), "grid", PREPROCESSING, batch_size=12)


def train_grid_network(settings: LoopConfig, scene_count: int = 4500) -> ModelFile:
    rng = np.random.default_rng(0)
    scenes = [render_grid_scene(rng) for _ in range(scene_count)]
    info = ModelInfo(
        job="tray",
        network="grid",
        output=RECIPE.output,
        classes=("cell",),
        preprocessing=RECIPE.preprocessing,
        seed_px=PITCH_PX,
        provenance=Provenance(data="rendered scenes"),
    )
    network = build_network(RECIPE, info, settings)
    assert isinstance(network, GridNetwork)

    def batch_loss(rng: np.random.Generator, _: float) -> Tensor:
        drawn = rng.integers(len(scenes), size=RECIPE.batch_size)
        crops, maps = zip(*(grid_crop(rng, scenes[number]) for number in drawn), strict=True)
        images = to_device(RECIPE.preprocessing.to_input(list(crops)), network)
        return network.loss(images, torch.from_numpy(np.stack(maps)).to(images.device))

    progress = fit(network, batch_loss, RECIPE, settings)
    return with_history(export(network, info), settings, progress, (len(scenes), 0), {})
