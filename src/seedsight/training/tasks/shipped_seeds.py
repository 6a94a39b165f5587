"""Training the shipped counting model on an endless stream of rendered benches."""

from collections import deque
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from torch import Tensor

from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance
from seedsight.evaluation.metrics import score_detections
from seedsight.simulation.render.bench.scenes import BenchScene, render_bench
from seedsight.training.data.augmentation import RandomCrops
from seedsight.training.engine.export import build_network, with_history
from seedsight.training.engine.loop import fit, to_device
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.networks.outlines import OutlineNetwork
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.detector import detect_scenes, export_detector

_CROP_PX, _CROPS_A_STEP, _FEWEST_KEPT, _MOST_KEPT = 128, 10, 100, 2000
_USUAL_SHARE = 0.7
"""This share of scenes has seeds of the usual size. The rest teach what other sizes look like."""
_ENLARGED_SHARE = 0.12
_LIGHT = RandomCrops(exposure_spread=0.25, tint_spread=0.07, gamma_spread=0.15, shade_share=0.06)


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
    network = cast(OutlineNetwork, build_network(recipe, info, settings))
    recent: deque[BenchScene] = deque(maxlen=_MOST_KEPT)

    def batch_loss(rng: np.random.Generator, _share: float) -> Tensor:
        recent.extend(_render(rng, size_px) for _ in range(max(1, _FEWEST_KEPT - len(recent))))
        crops = [_crop(rng, recent[at]) for at in rng.integers(len(recent), size=_CROPS_A_STEP)]
        images = to_device(info.preprocessing.to_input([crop.pixels for crop in crops]), network)
        return network.outline_loss(images, crops)

    progress = fit(network, batch_loss, recipe, settings)
    rng = np.random.default_rng(1)
    unseen = [render_bench(rng, size_px=size_px).as_scene() for _ in range(validation_scenes)]
    model, detector = export_detector(network, unseen, info)
    scores = score_detections(detect_scenes(detector, unseen), unseen, info.classes, info.threshold)
    figures = {name: getattr(scores, name) for name in ("ap50", "precision", "recall", "f1")}
    return with_history(model, settings, progress, (progress.steps, len(unseen)), figures)


def _render(rng: np.random.Generator, size_px: float) -> BenchScene:
    """Most scenes are drawn large and shrunk, as photos are. Some are enlarged, as small seeds are."""
    zoom = 1.0 if rng.random() < _USUAL_SHARE else float(np.exp(rng.uniform(-2.9, 1.4)))
    shrink = rng.uniform(1.5, 1.9) if zoom < 0.3 else rng.uniform(0.95, 1.4)
    if zoom > 0.8 and rng.random() < _ENLARGED_SHARE:
        shrink = rng.uniform(0.45, 0.9)
    scene = render_bench(rng, min(round(240 * shrink), 256), size_px * zoom * shrink)
    side_px, method = round(len(scene.pixels) / shrink), cv2.INTER_AREA if shrink > 1 else cv2.INTER_LINEAR
    pixels, seed_mask = (
        cv2.resize(layer, (side_px, side_px), interpolation=method)
        for layer in (scene.pixels, scene.seed_mask)
    )
    return BenchScene(pixels, seed_mask, scene.outlines * side_px / len(scene.pixels), scene.is_seed)


def _crop(rng: np.random.Generator, scene: BenchScene) -> BenchScene:
    """A square of the scene, zoomed, mirrored and relit. Some overhang it, as a padded photo's edge does."""
    linear = np.diag(rng.lognormal(0, 0.12) * rng.lognormal(0, 0.03, 2) * rng.choice([-1, 1], 2))
    linear = linear[::-1] if rng.random() < 0.5 else linear
    inset = min(_CROP_PX / 2 / np.abs(linear).max(), len(scene.pixels) / 2)
    middle = rng.uniform(0, len(scene.pixels), 2)
    if len(scene.outlines) and rng.random() < 0.5:
        middle = scene.outlines[rng.integers(len(scene.outlines)), 0] + rng.uniform(-50, 50, 2)
    inset -= 20 * rng.random() * bool(rng.random() < 0.2)
    shift = _CROP_PX / 2 - linear @ middle.clip(inset, len(scene.pixels) - inset)
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    pixels, seed_mask = (
        cv2.warpAffine(layer, matrix, (_CROP_PX,) * 2) for layer in (scene.pixels, scene.seed_mask)
    )
    if rng.random() < 0.08:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    centres = scene.outlines.mean(axis=1)
    near = (np.abs(centres @ linear.T + shift - _CROP_PX / 2) < _CROP_PX / 2 + 20).all(axis=1)
    near &= (np.abs(centres - len(scene.pixels) / 2) < len(scene.pixels) / 2 + 4).all(axis=1)
    return BenchScene(
        _LIGHT.relight(rng, pixels), seed_mask, scene.outlines[near] @ linear.T + shift, scene.is_seed[near]
    )
