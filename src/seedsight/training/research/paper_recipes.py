"""The two papers' networks and their baselines.

A plain name trains on small batches with a modern optimiser, which a CPU can manage.
`+paper` trains with the paper's own settings, which need a GPU.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.ops import complete_box_iou_loss, generalized_box_iou_loss

from seedsight.detection.model_file import ModelInfo
from seedsight.detection.preprocessing import Preprocessing
from seedsight.errors import InputError
from seedsight.labels.scene import Scene
from seedsight.media.depth import as_rgb
from seedsight.training.data.augmentation import RandomCrops
from seedsight.training.engine.optimiser import quick_optimisers
from seedsight.training.networks.anchored import fit_anchors
from seedsight.training.networks.attention import CBAM, SqueezeExcitation
from seedsight.training.networks.attention_resnet import attention_resnet
from seedsight.training.networks.faster_rcnn import FasterRCNN
from seedsight.training.networks.recipe import SHARED_SWITCHES, NetworkName, Recipe
from seedsight.training.networks.yolov3 import YoloV3
from seedsight.training.networks.yolov5 import YoloV5

HSV_GAINS = (0.0138, 0.664, 0.464)
"""The sorting paper's largest relative changes of hue, saturation and value."""
SEED_PX = 20
"""As for the default network, so that times compare."""
CROP_PX, PAPER_CROP_PX = 160, 640
_large_network_optimisers = partial(quick_optimisers, muon_rate=0.01, adam_rate=0.002, max_filters=128)
"""On a wider convolution, Muon's step would cost more than a small batch does."""


def _yolov5(name: NetworkName) -> Recipe:
    changes = ("no-gamma", "no-cbam", "no-ciou")
    plain = name.base == "yolov5s"
    name.allow(*(() if plain else changes), "paper", "only=CLASS", *SHARED_SWITCHES)
    gamma, cbam, ciou = (not plain and switch not in name for switch in changes)
    box_loss = complete_box_iou_loss if ciou else generalized_box_iou_loss
    recipe = _detector(name, partial(YoloV5, cbam=cbam, box_loss=box_loss), gamma=0.7 if gamma else 1)
    mosaic = Mosaic(PAPER_CROP_PX if "paper" in name else CROP_PX)
    return replace(recipe, sample=mosaic, prepare=fit_anchors)


def _yolov3(name: NetworkName) -> Recipe:
    name.allow("paper", "only=CLASS", *SHARED_SWITCHES)
    return replace(_detector(name, YoloV3), prepare=fit_anchors)


def _faster_rcnn(name: NetworkName) -> Recipe:
    name.allow("paper", "only=CLASS")
    recipe = _detector(name, FasterRCNN)
    return recipe if "paper" in name else replace(recipe, optimisers=_faster_rcnn_optimisers)


def _faster_rcnn_optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Only its ResNet has batch norms."""
    parts = "backbone.fpn", "rpn", "roi_heads"
    heads = nn.ModuleList(network.get_submodule(f"detector.{part}") for part in parts)
    resnet = network.get_submodule("detector.backbone.body")
    return _large_network_optimisers(resnet) + _gentle_optimisers(heads)


def _detector(name: NetworkName, network: Callable[[int, float], nn.Module], gamma: float = 1) -> Recipe:
    recipe = Recipe(
        lambda info: network(len(info.classes), info.preprocessing.size_px),
        "boxes",
        Preprocessing(size_px=SEED_PX, gamma=gamma, multiple_px=32),
        RandomCrops(side_px=CROP_PX),
        batch_size=4,
        optimisers=_large_network_optimisers,
        only_class=name.switches.get("only"),
    )
    if "paper" not in name:
        return recipe
    return replace(
        recipe,
        sample=RandomCrops(side_px=PAPER_CROP_PX),
        batch_size=16,
        optimisers=lambda network: [torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.843)],
        schedule=lambda share: 1 if share < 300 / 1600 else 0.32,
    )


def _resnet45(name: NetworkName) -> Recipe:
    name.allow("se", "no-cbam", "filters=N", "bn-after-relu", "paper", *SHARED_SWITCHES)
    filters = name.switches.get("filters", "256")
    if filters not in ("128", "256", "512"):
        raise InputError(f"+filters must be 128, 256 or 512, not {filters}")
    attention = SqueezeExcitation if "se" in name else nn.Identity if "no-cbam" in name else CBAM
    return _classifier(
        name,
        lambda info: attention_resnet(
            len(info.classes),
            filters=int(filters),
            attention=attention,
            norm_after_relu="bn-after-relu" in name,
        ),
    )


def _torchvision_classifier(name: NetworkName) -> Recipe:
    has_batch_norm = name.base.startswith("resnet")
    name.allow("paper", *(SHARED_SWITCHES if has_batch_norm else ()))

    def build(info: ModelInfo) -> nn.Module:
        if has_batch_norm:
            return models.get_model(name.base, num_classes=len(info.classes), zero_init_residual=True)
        # No crop comes twice, so dropout would only slow the learning.
        network = models.get_model(name.base, num_classes=len(info.classes), dropout=0.5 * ("paper" in name))
        # Their own pooling would stretch a 128 px picture's last map, which ONNX cannot express.
        side = {"alexnet": 3, "vgg19": 4}[name.base]
        network.avgpool = _Stretch(side)
        first = next(n for n, layer in enumerate(network.classifier) if isinstance(layer, nn.Linear))
        channels = [layer for layer in network.features if isinstance(layer, nn.Conv2d)][-1].out_channels
        network.classifier[first] = nn.Linear(channels * side**2, 4096)
        _keep_signal_level(network)
        return network

    return _classifier(name, build, _large_network_optimisers if has_batch_norm else _gentle_optimisers)


@torch.no_grad()
def _keep_signal_level(network: nn.Module) -> None:
    """Start as He et al. (2015) do. From torchvision's start, a picture fades out before the last layer."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(cast(Tensor, layer.bias))
    # Pictures are not centred on zero, so the first filters are.
    layers[0].weight.sub_(layers[0].weight.mean(dim=(1, 2, 3), keepdim=True)).mul_(4)
    layers[-1].weight.zero_()


class _Stretch(nn.AdaptiveAvgPool2d):
    """Lets dense layers learn from crops that are smaller than a cell."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features) if self.training else features


def _gentle_optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Without batch norms, a larger rate leaves every unit dead."""
    return [torch.optim.Adam(network.parameters(), lr=1e-4, fused=True)]


def _classifier(
    name: NetworkName,
    build: Callable[[ModelInfo], nn.Module],
    optimisers: Callable[[nn.Module], list[torch.optim.Optimizer]] = _large_network_optimisers,
) -> Recipe:
    recipe = Recipe(build, "classes", Preprocessing(size_px=128, gamma=1), turned_and_relit, 16, optimisers)
    if "paper" not in name:
        return recipe
    return replace(
        recipe,
        batch_size=400,
        uses_seed_boxes=False,
        optimisers=lambda network: [torch.optim.SGD(network.parameters(), lr=0.001, momentum=0.94)],
        schedule=lambda share: 1,
    )


PAPER_RECIPES = {
    "yolov5s-improved": _yolov5,
    "yolov5s": _yolov5,
    "yolov3": _yolov3,
    "faster-rcnn": _faster_rcnn,
    "cbam-resnet45": _resnet45,
    **dict.fromkeys(("alexnet", "vgg19", "resnet18", "resnet50"), _torchvision_classifier),
}


@dataclass(frozen=True)
class Mosaic:
    """Four crops that meet at a random point, with their colours shifted together."""

    side_px: int

    def __call__(self, rng: np.random.Generator, scenes: Sequence[Scene]) -> Scene:
        x, y = (rng.uniform(0.25, 0.75, 2) * self.side_px).astype(int)
        pixels = np.empty((self.side_px, self.side_px, 3), np.uint8)
        boxes, class_ids = [], []
        for left, right in ((0, x), (x, self.side_px)):
            for top, bottom in ((0, y), (y, self.side_px)):
                size = np.array([right - left, bottom - top])
                crop = RandomCrops(side_px=int(size.max())).cut(rng, scenes[int(rng.integers(len(scenes)))])
                pixels[top:bottom, left:right] = as_rgb(crop.pixels[: size[1], : size[0]])
                centres, halves = crop.boxes[:, :2], crop.boxes[:, 2:] / 2
                low, high = (centres - halves).clip(0, size), (centres + halves).clip(0, size)
                shown = (high - low).prod(axis=1) > 0.3 * crop.boxes[:, 2:].prod(axis=1)
                boxes.append(np.hstack([(low + high) / 2 + (left, top), high - low])[shown])
                class_ids.append(crop.class_ids[shown])
        return Scene(shift_hsv(rng, pixels), np.concatenate(boxes), np.concatenate(class_ids))


def shift_hsv(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    levels = np.arange(256)[:, None, None] * (1 + rng.uniform(-1, 1, 3) * HSV_GAINS)
    levels[..., 0] %= 180  # OpenCV's hue counts in steps of two degrees
    hsv = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), levels.clip(0, 255).astype(np.uint8))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def turned_and_relit(rng: np.random.Generator, scenes: Sequence[Scene]) -> Scene:
    """A whole cell, turned, mirrored and changed in brightness and contrast as in the tray paper."""
    scene = scenes[int(rng.integers(len(scenes)))]
    pixels = np.rot90(scene.pixels[:, :: rng.choice([-1, 1])], int(rng.integers(4)))
    brightness, contrast = rng.uniform(0.7, 1.3, 2)
    middle = pixels.mean()
    levels = (brightness * (middle + contrast * (np.arange(256) - middle))).clip(0, 255).astype(np.uint8)
    return Scene(levels[pixels], scene.boxes, scene.class_ids)
