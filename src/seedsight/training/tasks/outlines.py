"""Training the network that outlines seeds.

The shipped model learns from rendered benches alone. A taught one learns from labelled photos too, and keeps
the benches so that it does not forget the sizes, surfaces and other things that a few photos lack.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from torch import Tensor, nn

from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance
from seedsight.evaluation.metrics import score_detections
from seedsight.labels.scene import Scene
from seedsight.simulation.render.bench.scenes import render_bench
from seedsight.training.data.outline_crops import BenchCrops, PhotoCrops
from seedsight.training.engine.export import build_network, with_history
from seedsight.training.engine.loop import fit, to_device
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.outlines import OutlineNetwork
from seedsight.training.networks.recipe import Recipe
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.detector import detect_scenes, export_detector

_LABELLED_SHARE = 0.8
_CROPS_A_BENCH = 10


def fit_outlines(
    network: nn.Module, photos: Sequence[Scene], info: ModelInfo, recipe: Recipe, settings: LoopConfig
) -> Progress:
    """Learn from rendered benches, and from these photos if there are any."""
    size_px = info.preprocessing.size_px
    sources: list[BenchCrops | PhotoCrops] = [BenchCrops(size_px, _CROPS_A_BENCH)] * recipe.batch_size
    if photos:
        labelled = round(_LABELLED_SHARE * recipe.batch_size)
        sources[:labelled] = [PhotoCrops(photos, len(info.classes))] * labelled

    def batch_loss(rng: np.random.Generator, _share: float) -> Tensor:
        batch = [source.draw(rng) for source in sources]
        images = to_device(info.preprocessing.to_input([crop.pixels for crop in batch]), network)
        return cast(OutlineNetwork, network).outline_loss(images, batch)

    return fit(network, batch_loss, recipe, settings)


def train_shipped_seeds(settings: LoopConfig, validation_scenes: int = 200) -> ModelFile:
    recipe = replace(recipe_for("outlines"), batches_at_once=1)
    size_px = recipe.preprocessing.size_px
    info = ModelInfo(
        job="count",
        network="outlines",
        output="centres",
        classes=("seed",),
        preprocessing=recipe.preprocessing,
        seed_px=size_px,
        outlines=True,
        mirrored=True,
        threshold=0.5,
        provenance=Provenance(data="rendered scenes"),
    )
    network = build_network(recipe, info, settings)
    progress = fit_outlines(network, [], info, recipe, settings)
    rng = np.random.default_rng(1)
    unseen = [render_bench(rng, size_px=size_px).as_scene() for _ in range(validation_scenes)]
    model, detector = export_detector(network, unseen, info)
    scores = score_detections(detect_scenes(detector, unseen), unseen, info.classes, info.threshold)
    figures = {name: getattr(scores, name) for name in ("ap50", "precision", "recall", "f1")}
    return with_history(model, settings, progress, (progress.steps, len(unseen)), figures)
