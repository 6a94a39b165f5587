"""Training the shipped tray model, on rendered patches of tray alone."""

from dataclasses import replace

import numpy as np

from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance
from seedsight.simulation.render.cell_scenes import SCENE_CELL_PX, render_scenes
from seedsight.training.data.tray_scenes import TrayScene
from seedsight.training.engine.export import build_network, with_history
from seedsight.training.engine.optimiser import warm_then_decay
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.seed_counter import finish_seed_counter, fit_seed_counter, lot_fields

TRAY_STEPS, _FIRST_ROUND_STEPS = 31_500, 17_443
_EXTRA_SEED_THRESHOLD = 0.75
"""For seeds beyond a cell's target, which rendered patches hold far more often than real trays do."""


def train_shipped_tray(settings: LoopConfig, validation_scenes: int = 100) -> ModelFile:
    recipe = replace(recipe_for("centres-lot"), batches_at_once=1, schedule=_two_rounds)
    info = ModelInfo(
        job="tray",
        network="centres-lot",
        output="centres",
        preprocessing=recipe.preprocessing,
        seed_px=recipe.preprocessing.size_px,
        **lot_fields(),
        needs_colour=True,
        provenance=Provenance(data="rendered scenes"),
    )
    network = build_network(recipe, info, settings)
    progress = fit_seed_counter(network, [], info, recipe, settings)
    rng = np.random.default_rng(1)
    unseen = [scene for _ in range(validation_scenes) for scene in render_scenes(rng, 1)]
    trays = [TrayScene(scene.pixels, scene.boxes, scene.class_ids, SCENE_CELL_PX) for scene in unseen]
    model, figures = finish_seed_counter(network, trays, info, _EXTRA_SEED_THRESHOLD)
    return with_history(model, settings, progress, (progress.steps, len(trays)), figures)


def _two_rounds(share: float) -> float:
    """The learning rate rises and decays twice, the second time more gently."""
    first = _FIRST_ROUND_STEPS / TRAY_STEPS
    if share < first:
        return warm_then_decay(share / first)
    return 0.6 * warm_then_decay((share - first) / (1 - first))
