"""Teaching a classifier of cells from seed boxes, which say far more than each cell's state does.

A few trays hold only a few empty cells, which a network would learn by heart. With the boxes, any seed
can be covered with soil or moved to another cell.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from seedsight.detection.model_file import ModelFile, ModelInfo
from seedsight.labels.scene import Scene
from seedsight.training.data.transplanting import CellCrops, Transplanting
from seedsight.training.data.tray_scenes import TrayScene
from seedsight.training.engine.loop import fit, to_device
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.recipe import Recipe
from seedsight.training.tasks.classifier import finish_classifier, forgiving_loss

WHOLE_CELLS_FROM = 0.8
"""Until this share of the budget, a crop is half a cell wide: the seed stands out more, for less work."""


def fit_counted_cells(
    network: nn.Module,
    trays: Sequence[Scene],
    info: ModelInfo,
    recipe: Recipe,
    settings: LoopConfig,
    *,
    soils: Sequence[Scene],
) -> Progress:
    cell_px = round(info.preprocessing.size_px)

    def batch_loss(rng: np.random.Generator, share: float) -> Tensor:
        whole = share >= WHOLE_CELLS_FROM
        side_px, count = (cell_px, recipe.batch_size // 2) if whole else (cell_px // 2, recipe.batch_size)
        sample = Transplanting(CellCrops(side_px, cell_px), soils)
        crops = [sample(rng, trays) for _ in range(count)]
        logits = network(to_device(info.preprocessing.to_input([crop.pixels for crop in crops]), network))
        return forgiving_loss(logits, torch.tensor([min(len(crop.boxes), 2) for crop in crops]))

    return fit(network, batch_loss, recipe, settings)


def finish_counted_cells(
    network: nn.Module, trays: Sequence[Scene], info: ModelInfo
) -> tuple[ModelFile, dict[str, float]]:
    cells = [cell for tray in cast(Sequence[TrayScene], trays) for cell in tray.cells()]
    return finish_classifier(network, cells, info)
