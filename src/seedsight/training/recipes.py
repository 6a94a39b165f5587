"""Every network that `--network` can name, with the way it is taught."""

import re
from collections.abc import Callable
from dataclasses import replace

from torch import nn

from seedsight.detection.model_file import ModelInfo
from seedsight.detection.preprocessing import Preprocessing
from seedsight.errors import InputError
from seedsight.training.data.augmentation import RandomCrops
from seedsight.training.data.tray_augmentation import vary_cell
from seedsight.training.networks.cells import CellNetwork
from seedsight.training.networks.centres import CentreNetwork, LightNetwork
from seedsight.training.networks.lot import TRAY_WIDTHS, LotNetwork
from seedsight.training.networks.outlines import OutlineNetwork
from seedsight.training.networks.recipe import SHARED_SWITCHES, NetworkName, Recipe
from seedsight.training.research.pruning import prune


def _centres(*widths: int) -> Callable[[ModelInfo], nn.Module]:
    return lambda info: CentreNetwork(
        info.preprocessing.channels, widths, len(info.classes), info.preprocessing.size_px
    )


_BELT = Recipe(
    lambda info: LightNetwork(info.preprocessing.channels, len(info.classes), info.preprocessing.size_px),
    "centres",
    Preprocessing(size_px=11, grey=True, antialias=False, multiple_px=8),
    RandomCrops(side_px=80, quarter_turns=True),
    batch_size=16,
    batches_at_once=2,
)
RECIPES = {
    "centres": Recipe(
        _centres(32, 48, 80),
        "centres",
        Preprocessing(size_px=20, margin_px=8),
        RandomCrops(quarter_turns=True, wrong_size_share=0.06),
        batch_size=6,
        batches_at_once=2,
    ),
    "outlines": Recipe(
        lambda info: OutlineNetwork(
            info.preprocessing.channels, len(info.classes), info.preprocessing.size_px
        ),
        "centres",
        Preprocessing(size_px=20, multiple_px=32),
        batch_size=10,
        batches_at_once=2,
    ),
    "centres-light": _BELT,
    "centres-belt": replace(_BELT, build=_centres(16, 32)),
    "centres-tray": Recipe(
        _centres(*TRAY_WIDTHS),
        "centres",
        Preprocessing(size_px=14, gamma=0.75),
        batch_size=5,
        batches_at_once=2,
    ),
    "centres-lot": Recipe(
        lambda info: LotNetwork(len(info.classes), info.preprocessing.size_px),
        "centres",
        Preprocessing(size_px=14, gamma=0.75, multiple_px=32),
        batch_size=5,
        batches_at_once=2,
    ),
    "cells": Recipe(
        lambda info: CellNetwork(len(info.classes)),
        "classes",
        Preprocessing(size_px=80, gamma=0.75, multiple_px=1),
        vary_cell,
        batch_size=32,
        batches_at_once=2,
    ),
}


def recipe_for(network: str) -> Recipe:
    """The recipe of a name, which may carry switches: `cbam-resnet45+se+filters=128`."""
    name = NetworkName.parse(network)
    if "int8" in name:
        raise InputError("an INT8 model cannot be trained, pruned or explained; use the one it was made from")
    if name.base in RECIPES:
        name.allow(*SHARED_SWITCHES)
        recipe = RECIPES[name.base]
    else:
        # torchvision takes seconds to import.
        from seedsight.training.research.paper_recipes import PAPER_RECIPES

        if name.base not in PAPER_RECIPES:
            raise InputError(
                f"unknown network {name.base!r}; choose from {', '.join(RECIPES | PAPER_RECIPES)}"
            )
        recipe = PAPER_RECIPES[name.base](name)
    if "keep" not in name:
        return recipe
    share = _share(name.switches["keep"])
    return replace(recipe, build=lambda info: prune(recipe.build(info), info, share))


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.\d*[1-9]\d*", text):
        raise InputError(f"the share of channels to keep must be between 0 and 1, such as 0.6, not {text}")
    return float(text)
