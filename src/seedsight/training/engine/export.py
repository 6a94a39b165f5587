"""Between a PyTorch network and a model file."""

import tempfile
import warnings
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import onnx
import torch
from torch import nn

from seedsight.detection.model_file import ModelFile, ModelInfo, parse_model, with_info
from seedsight.detection.runtime import Forward
from seedsight.errors import InputError
from seedsight.files import write_bytes
from seedsight.training.engine.loop import to_device
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.centres import CentreNetwork
from seedsight.training.networks.recipe import Recipe
from seedsight.training.recipes import recipe_for

_GRAPHS: WeakKeyDictionary[nn.Module, bytes] = WeakKeyDictionary()
"""The ONNX file that each network was loaded from or last exported to."""


def export(network: nn.Module, info: ModelInfo) -> ModelFile:
    """Return the network as a model file. Weights keep their names, so the file can be trained further.

    A graph that the network already has only gets new weights.
    """
    weights = {name: one.cpu().numpy() for name, one in network.eval().state_dict().items()}
    model = onnx.load_model_from_string(_GRAPHS.get(network, b""))
    shapes = [
        one.dims == list(weights[one.name].shape) for one in model.graph.initializer if one.name in weights
    ]
    if not shapes or not (all(shapes) or type(network) is CentreNetwork):  # its graph states no layer's width
        model = _traced(network, info)
    graph = model.graph
    for copy in [node for node in graph.node if node.output[0] in weights]:  # see `load_weights`
        graph.node.remove(copy)
        graph.initializer.add(name=copy.output[0])
    for stored in (one for one in graph.initializer if one.name in weights):
        stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name], stored.name))
    graph.ClearField("value_info")
    for axis in graph.output[0].type.tensor_type.shape.dim:
        axis.Clear()
    for part in (graph, *graph.node, *graph.input, *graph.output):
        part.ClearField("metadata_props")  # these name the source files on this computer
    _GRAPHS[network] = model.SerializeToString()
    return parse_model(with_info(_GRAPHS[network], info), "the exported model")


def _traced(network: nn.Module, info: ModelInfo) -> onnx.ModelProto:
    """Nothing is folded, so batch norms stay apart from their convolutions.

    PyTorch's newer exporter takes 2 to 20 seconds for these networks, and cannot follow Faster R-CNN.
    """
    count, side_px = (2, round(info.preprocessing.size_px)) if info.output == "classes" else (1, 128)
    example = (torch.zeros(count, info.preprocessing.channels, side_px, side_px),)
    free_axes = {0: "batch"} if info.output == "classes" else {2: "height", 3: "width"}
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "traced.onnx")
        torch.onnx.export(
            network,
            example,
            path,
            dynamo=False,
            do_constant_folding=False,
            opset_version=18,
            input_names=["images"],
            output_names=["output"],
            dynamic_axes={"images": free_axes},
        )
        return onnx.load(path)


def build_network(recipe: Recipe, info: ModelInfo, settings: LoopConfig) -> nn.Module:
    torch.manual_seed(settings.seed)
    network = recipe.build(info)
    if settings.start_from:
        load_weights(network, settings.start_from, info)
    return network


def rebuilt(model: ModelFile) -> nn.Module:
    """The PyTorch network that a model file was exported from."""
    return build_network(recipe_for(model.info.network), model.info, LoopConfig(start_from=model)).eval()


def load_weights(network: nn.Module, model: ModelFile, info: ModelInfo) -> None:
    """Copy a model's weights into a network that is built for `info`, whose classes may differ."""
    if model.info.network != info.network:
        raise InputError(f"{model.name} is a {model.info.network} network, so cannot start a {info.network}")
    graph = onnx.load_model_from_string(model.content).graph
    saved = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    _GRAPHS[network] = model.content
    # The exporter stores equal tensors once.
    saved |= {
        n.output[0]: saved[n.input[0]] for n in graph.node if n.op_type == "Identity" and n.input[0] in saved
    }
    for name, tensor in network.state_dict().items():
        if name not in saved:
            continue
        if saved[name].shape == tensor.shape:
            tensor.copy_(saved[name])
        elif info.output == "centres" and name.rpartition(".")[0].endswith("head"):
            shared = 5 * len(tensor) // (5 + len(info.classes))
            tensor[:shared] = saved[name][:shared]  # other classes, but the same way to find a seed


def torch_forward(network: nn.Module) -> Forward:
    """Run a network the way a runtime runs its exported file."""

    def forward(batch: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return network(to_device(batch, network)).cpu().numpy()

    return forward


def with_changes(model: ModelFile, **changes: object) -> ModelFile:
    """The same weights with other metadata, such as a chosen threshold."""
    info = ModelInfo.model_validate(dict(model.info) | changes)
    return replace(model, info=info, content=with_info(model.content, info))


def with_history(
    model: ModelFile,
    settings: LoopConfig,
    progress: Progress,
    pictures: tuple[int, int],
    validation: dict[str, float],
) -> ModelFile:
    """Record how a model was trained, on how many training and validation pictures."""
    history = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "started_from_sha256": settings.start_from.sha256 if settings.start_from else None,
        "training_pictures": pictures[0],
        "validation_pictures": pictures[1],
        "steps": progress.steps,
        "training_s": round(progress.spent_s, 1),
        "validation": {name: round(float(value), 4) for name, value in validation.items()},
    }
    return with_changes(model, provenance=model.info.provenance.model_copy(update=history))


def write_model(model: ModelFile, path: Path) -> None:
    write_bytes(path, model.content)
