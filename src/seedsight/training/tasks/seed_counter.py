"""Training the network that counts seeds in tray cells, so that its scores are chances.

The shipped model learns from rendered patches alone. A taught one learns from labelled trays too, and keeps
the rendered patches so that it does not forget the media and seeds that a few photos lack.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsight.detection.decoding import HEAT
from seedsight.detection.model_file import ModelFile, ModelInfo
from seedsight.labels.scene import Scene
from seedsight.simulation.render.cell_scenes import SCENE_CELL_PX, SCENE_CELLS
from seedsight.training.data.tray_patches import PatchSource, paired, varied
from seedsight.training.data.tray_scenes import TrayScene
from seedsight.training.engine.loop import fit, to_device
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.centres import CentreNetwork
from seedsight.training.networks.lot import LotNetwork
from seedsight.training.networks.recipe import Recipe
from seedsight.training.tasks.detector import export_detector
from seedsight.training.tasks.tray_thresholds import tray_figures
from seedsight.trays.seed_counts import PAIR, find_candidates

_UNSURE_BAND = (0.2, 0.5)
"""It lies low because a needless reseed costs more than a missed one."""
_PAIR_CELLS = 11 / SCENE_CELL_PX
"""Two seeds whose centres are closer than this cannot have a peak each, so are learnt as one pair."""
_LABELLED_SHARE = 0.6
_SIDES_PX = (224, 256, 288, 288)
"""A batch is resized to one of these, which span the cell pitches that the shipped model works at."""
_FIRST_LOOK_WEIGHT, _CELL_WEIGHT, _SECOND_SEED_WEIGHT = 0.3, 2.5, 0.8
_MOST_SETTLING_BATCHES = 200


def lot_fields(zoom: float = 1) -> dict[str, Any]:
    """A `centres-lot` model's classes, and the cell pitches that its patches span, enlarged by `zoom`."""
    pitches_px = round(72 * zoom), round(SCENE_CELL_PX * zoom)
    return {
        "classes": ("seed", PAIR),
        "cell_px": pitches_px[1],
        "tray_cells": 72,
        "cell_px_range": pitches_px,
    }


def fit_seed_counter(
    network: nn.Module, trays: Sequence[Scene], info: ModelInfo, recipe: Recipe, settings: LoopConfig
) -> Progress:
    """Learn from rendered patches, and from patches of these TrayScenes if there are any."""
    source, pair_px = PatchSource(), _PAIR_CELLS * (info.cell_px or SCENE_CELL_PX)
    labelled = round(_LABELLED_SHARE * recipe.batch_size) if trays else 0

    def batch(rng: np.random.Generator) -> tuple[Tensor, list[Scene]]:
        patches = source.rendered(rng, recipe.batch_size - labelled)
        patches += [source.labelled(rng, cast(Sequence[TrayScene], trays)) for _ in range(labelled)]
        side_px = int(rng.choice(_SIDES_PX))
        patches = [varied(rng, patch, side_px) for patch in patches]
        if PAIR in info.classes:
            patches = [paired(patch, pair_px) for patch in patches]
        return to_device(info.preprocessing.to_input([patch.pixels for patch in patches]), network), patches

    progress = fit(network, lambda rng, _: _loss(cast(CentreNetwork, network), *batch(rng)), recipe, settings)
    rng = np.random.default_rng(settings.seed)
    _settle_statistics(network, lambda: batch(rng)[0], min(progress.steps // 10, _MOST_SETTLING_BATCHES))
    return progress


def finish_seed_counter(
    network: nn.Module, validation: Sequence[Scene], info: ModelInfo, extra_seed_threshold: float = 0.5
) -> tuple[ModelFile, dict[str, float]]:
    """Export the network, and score it on these TrayScenes. Chances need no tuned threshold."""
    info = info.model_copy(update={"threshold": extra_seed_threshold, "doubt": _UNSURE_BAND})
    model, detector = export_detector(network, validation[:1], info)
    trays = cast(Sequence[TrayScene], validation)
    found = [find_candidates(detector, tray.pixels, tray.cell_px) for tray in trays]
    return model, tray_figures(found, trays, info)


@torch.no_grad()
def _settle_statistics(network: nn.Module, draw: Callable[[], Tensor], batches: int) -> None:
    """Average the batch norms' statistics over more batches than training does.

    Patches differ widely, so the statistics of the last few would shift every score at random.
    """
    for done in range(batches):
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1 / (10 + done)
        network.train()(draw())
    network.eval()


def _loss(network: CentreNetwork, images: Tensor, patches: list[Scene]) -> Tensor:
    *earlier, maps = network.both_looks(images) if isinstance(network, LotNetwork) else [network(images)]
    return (
        network.loss_of_maps(maps, patches)
        + _CELL_WEIGHT * _cell_loss(maps, patches)
        + _FIRST_LOOK_WEIGHT * sum(network.loss_of_maps(first, patches) for first in earlier)
    )


def _cell_loss(maps: Tensor, patches: list[Scene]) -> Tensor:
    """The log loss of each cell's two highest peaks, which makes them the chances of one seed and of two."""
    seeds = torch.zeros(len(patches), SCENE_CELLS**2, device=maps.device)
    for counts, patch in zip(seeds, patches, strict=True):
        cells = (patch.boxes[:, :2] * SCENE_CELLS // len(patch.pixels)).clip(0, SCENE_CELLS - 1).astype(int)
        counts[:] = torch.from_numpy(np.bincount(cells @ (1, SCENE_CELLS), minlength=len(counts)))
    heat = maps[:, HEAT].float()
    peaks = heat.masked_fill(heat < functional.max_pool2d(heat, 3, 1, 1), -20)
    steps = (torch.arange(heat.shape[1], device=maps.device) + 0.5) * SCENE_CELLS // heat.shape[1]
    own = (SCENE_CELLS * steps[:, None] + steps).flatten() == steps.new_tensor(range(SCENE_CELLS**2))[:, None]
    first, second = torch.where(own, peaks.flatten(1)[:, None], -20).topk(2).values.unbind(-1)
    log_loss = functional.binary_cross_entropy_with_logits
    return log_loss(first, (seeds > 0).float()) + _SECOND_SEED_WEIGHT * log_loss(second, (seeds > 1).float())
