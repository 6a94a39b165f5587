"""Making a taught model smaller and faster, and measuring what that costs."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from seedsight.detection.classifier import Classifier
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import ModelFile, parse_model, read_model, with_info
from seedsight.detection.runtime import import_onnxruntime, open_and_try, open_runtime
from seedsight.errors import InputError, SeedsightError
from seedsight.evaluation.measurement import Measurement, measure
from seedsight.evaluation.metrics import score_detections
from seedsight.files import refuse_existing
from seedsight.labels.scene import Scene
from seedsight.operation.evaluating import evaluate
from seedsight.training.config import TrainingConfig
from seedsight.training.data.model_scenes import middle_of, model_scenes
from seedsight.training.engine.export import export, rebuilt, write_model
from seedsight.training.networks.recipe import NetworkName
from seedsight.training.recipes import recipe_for
from seedsight.training.research.pruning import prune
from seedsight.training.tasks.detector import detect_scenes
from seedsight.training.teach import teach

CALIBRATION_PICTURES = 32
CALIBRATION_SIDE_PX = 384
SCORE_SLACK = 0.05
"""A seed whose score moves across the threshold by less than this was a toss-up in both models."""


@dataclass(frozen=True)
class CompressionResult:
    before: Measurement
    after: Measurement

    def figures(self) -> dict[str, dict[str, float]]:
        return {
            name: {one.metric.lower(): one.score, "megabytes": one.megabytes, "forward_ms": one.forward_ms}
            for name, one in (("before", self.before), ("after", self.after))
        }

    def as_text(self) -> str:
        return "\n".join(
            f"{name:7}{one.metric} {one.score:.4f}  {one.megabytes:7.2f} MB  {one.forward_ms:7.1f} ms"
            for name, one in (("before", self.before), ("after", self.after))
        )


def config_for(model: Path, data: Path, out: Path, **options: Any) -> TrainingConfig:
    return TrainingConfig(data, read_model(model).info.job, out, **options)


def prune_model(
    path: Path, keep: float, config: TrainingConfig, runtime: str = "onnxruntime"
) -> CompressionResult:
    """Keep this share of each layer's channels, then fine-tune as the config says."""
    refuse_existing(config.out, config.overwrite)
    model = read_model(path)
    if "keep" in NetworkName.parse(model.info.network):
        raise InputError(f"{path} is pruned already; prune the model it was made from to a smaller share")
    info = model.info.model_copy(update={"network": f"{model.info.network}+keep={keep:g}"})
    recipe_for(info.network)  # refuses what cannot be pruned
    config = config.with_fixed_split()
    before = _measured(path, config, runtime)
    with tempfile.TemporaryDirectory() as scratch:
        pruned = Path(scratch, "pruned.onnx")
        write_model(export(prune(rebuilt(model), info, keep), info), pruned)
        teach(replace(config, start_from=pruned).from_now())
    return CompressionResult(before, _measured(config.out, config, runtime))


def quantise_model(
    path: Path, config: TrainingConfig, min_agreement: float, runtime: str = "onnxruntime"
) -> CompressionResult:
    """Write an INT8 copy, unless its decisions on the validation photos differ from the model's."""
    refuse_existing(config.out, config.overwrite)
    model = read_model(path)
    open_and_try(model, runtime)
    if "int8" in NetworkName.parse(model.info.network):
        raise InputError(f"{path} is INT8 already")
    config = config.with_fixed_split()
    training, validation = config.read_split()
    some = replace(training, photos=training.photos[:: max(1, len(training.photos) // CALIBRATION_PICTURES)])
    smaller = quantise(model, config.reported(model_scenes(some, model.info)))
    alike = agreement(model, smaller, config.reported(model_scenes(validation, model.info)), runtime)
    if alike < min_agreement:
        raise SeedsightError(f"in INT8 only {alike:.1%} of the decisions stay the same, so it was not saved")
    config.on_note(f"{alike:.1%} of the decisions on the validation photos stay the same")
    before = _measured(path, config, runtime)
    write_model(smaller, config.out)
    return CompressionResult(before, _measured(config.out, config, runtime))


def _measured(path: Path, config: TrainingConfig, runtime: str) -> Measurement:
    result = evaluate(config.read_split()[1], path, runtime=runtime)
    config.report_problems(result.problems)
    return measure(path, result, runtime)


def quantise(model: ModelFile, scenes: Sequence[Scene]) -> ModelFile:
    """The scenes, at the network's scale, set the range of each layer's values."""
    import_onnxruntime()
    from onnxruntime import quantization

    picked = np.random.default_rng(0).permutation(len(scenes))[:CALIBRATION_PICTURES]
    feeds = (
        {"images": model.info.preprocessing.to_input([middle_of(scenes[index].pixels, CALIBRATION_SIDE_PX)])}
        for index in picked
    )
    with tempfile.TemporaryDirectory() as scratch:
        folded, quantised = Path(scratch, "folded.onnx"), Path(scratch, "int8.onnx")
        folded.write_bytes(model.content)
        quantization.quant_pre_process(folded, folded, skip_symbolic_shape=True)  # folds the batch norms
        quantization.quantize_static(
            folded,
            quantised,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            # With 8-bit weights, sums overflow on x86 processors without VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=_after_last_hidden_layer(onnx.load(folded).graph),
        )
        info = model.info.model_copy(update={"network": f"{model.info.network}+int8"})
        return parse_model(with_info(quantised.read_bytes(), info), f"{model.name} in INT8")


def _after_last_hidden_layer(graph: onnx.GraphProto) -> list[str]:
    """The output layers and what follows. They mix pixels and scores, which no one 8-bit scale can hold."""
    feeding_a_layer: set[str] = set()
    last = []
    for node in reversed(graph.node):
        hidden = not feeding_a_layer.isdisjoint(node.output)
        if hidden or node.op_type in ("Conv", "Gemm"):
            feeding_a_layer.update(node.input)
        if not hidden or "head" in node.name:
            last.append(node.name)
    return last


def agreement(model: ModelFile, other: ModelFile, scenes: Sequence[Scene], runtime: str) -> float:
    """The share of decisions on these scenes that two versions of a model make alike."""
    info, forwards = model.info, [open_runtime(one, runtime) for one in (model, other)]
    if info.output == "classes":
        said = [
            Classifier(info, forward).probabilities([s.pixels for s in scenes]).argmax(1)
            for forward in forwards
        ]
        return float(np.mean(said[0] == said[1]))
    first, second = (detect_scenes(Detector(info, forward).single_view(), scenes) for forward in forwards)
    confirmed = total = 0
    for claims, check in ((first, second), (second, first)):
        sure = [seeds[seeds.scores >= info.threshold] for seeds in claims]
        table = score_detections(check, sure, info.classes, info.threshold - SCORE_SLACK).table
        confirmed, total = confirmed + np.trace(table), total + table[:-1].sum()
    return float(confirmed / total) if total else 0.0
