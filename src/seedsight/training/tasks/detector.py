"""Training any detector on scenes: fit, export, check the export, choose the threshold."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from seedsight.detection.detections import Detections
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import ModelFile, ModelInfo
from seedsight.detection.runtime import open_runtime
from seedsight.errors import SeedsightError
from seedsight.evaluation.metrics import score_detections
from seedsight.labels.scene import Scene
from seedsight.training.engine.export import build_network, export, torch_forward, with_changes, with_history
from seedsight.training.engine.loop import fit, to_device
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.recipe import Recipe
from seedsight.training.recipes import recipe_for

LOW_THRESHOLD = 0.05
"""Validation keeps weak detections, so that every threshold above this can be tried."""
CHECKED_PICTURES = 4
USUAL_THRESHOLD = 0.43
_CHANCE_ERROR = 0.015
"""A count that is off by less than this share is so by luck."""


def train_detector(
    train: Sequence[Scene],
    validation: Sequence[Scene],
    info: ModelInfo,
    settings: LoopConfig,
    recipe: Recipe | None = None,
) -> ModelFile:
    """Scenes are at the network's scale already. `recipe` replaces the network's usual one."""
    recipe = recipe or recipe_for(info.network)
    network = build_network(recipe, info, settings)
    progress = fit_detector(network, train, info, recipe, settings)
    model, figures = finish_detector(network, validation, info)
    return with_history(model, settings, progress, (len(train), len(validation)), figures)


def fit_detector(
    network: nn.Module, train: Sequence[Scene], info: ModelInfo, recipe: Recipe, settings: LoopConfig
) -> Progress:
    if not settings.start_from:
        recipe.prepare(network, train)

    def batch_loss(rng: np.random.Generator, _share: float) -> Tensor:
        crops = [recipe.sample(rng, train) for _ in range(recipe.batch_size)]
        images = to_device(info.preprocessing.to_input([crop.pixels for crop in crops]), network)
        return network.loss(images, crops)  # type: ignore[operator]

    return fit(network, batch_loss, recipe, settings)


def finish_detector(
    network: nn.Module, validation: Sequence[Scene], info: ModelInfo
) -> tuple[ModelFile, dict[str, float]]:
    """Export a network with the threshold that suits the validation scenes, and score it on them."""
    model, exported = export_detector(network, validation, info)
    found = detect_scenes(exported, validation)
    threshold = counting_threshold(found, validation)
    scores = score_detections(found, validation, info.classes, threshold)
    figures = {name: getattr(scores, name) for name in ("ap50", "precision", "recall", "f1", "count_error")}
    return with_changes(model, threshold=threshold), figures


def export_detector(
    network: nn.Module, validation: Sequence[Scene], info: ModelInfo
) -> tuple[ModelFile, Detector]:
    model = export(network, info)
    exported = Detector(info, open_runtime(model, "onnxruntime"))
    check_export(Detector(info, torch_forward(network)), exported, validation[:CHECKED_PICTURES])
    return model, exported


def detect_scenes(detector: Detector, scenes: Sequence[Scene]) -> list[Detections]:
    size_px = detector.info.preprocessing.size_px
    return [detector.detect(scene.pixels, seed_px=size_px, threshold=LOW_THRESHOLD) for scene in scenes]


def check_export(trained: Detector, exported: Detector, scenes: Sequence[Scene]) -> None:
    """An export can convert cleanly and still be wrong, so its decisions must match the network's."""
    expected = detect_scenes(trained.single_view(), scenes)
    found = detect_scenes(exported.single_view(), scenes)
    agreement = score_detections(found, expected, trained.info.classes, LOW_THRESHOLD)
    differing = agreement.table.sum() - np.trace(agreement.table)
    # Rounding can move a detection that sits on the threshold, or swap two equal peaks.
    if differing > 0.005 * agreement.true_count + 2 * (agreement.f1 > 0.9):
        raise SeedsightError(
            f"the exported model differs from the trained one on {differing} seeds, so it was not saved"
        )


def counting_threshold(found: list[Detections], scenes: Sequence[Scene]) -> float:
    """The threshold that counts best, kept near the best F1 so that errors do not merely cancel."""
    best_f1 = score_detections(found, scenes, found[0].classes, USUAL_THRESHOLD).best_threshold
    tried = np.linspace(0.15, 0.8, 66)
    errors = np.zeros(len(tried))
    for seeds, scene in zip(found, scenes, strict=True):
        errors += np.abs((seeds.scores >= tried[:, None]).sum(axis=1) - len(scene.boxes))
    smooth = np.convolve(np.pad(errors, 4, mode="edge"), np.ones(9) / 9, mode="valid")
    # One photo's errors are mostly its own, so it takes several to lead away from the usual threshold.
    distrust = 2 * (tried - best_f1) ** 2 + (20 / len(scenes)) ** 2 * (tried - USUAL_THRESHOLD) ** 2
    cost = (smooth + 1 + _CHANCE_ERROR * sum(len(scene.boxes) for scene in scenes)) * (1 + distrust)
    return round(float(tried[cost.argmin()]), 2)
