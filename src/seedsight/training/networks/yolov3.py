"""Redmon and Farhadi, "YOLOv3: An Incremental Improvement" (2018): Darknet-53 and a top-down neck."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation, box_iou

from seedsight.labels.scene import Scene
from seedsight.training.networks.anchored import (
    ANCHORS_PER_CELL,
    CLASSES,
    OBJECT,
    PLACE,
    SIZE,
    STRIDES_PX,
    AnchoredDetector,
    BatchTargets,
    corners,
    join_doubled,
)

IGNORED_FROM_IOU = 0.5
"""An anchor that fits a seed this well, without being the best, is neither right nor wrong."""

_unit = partial(Conv2dNormActivation, activation_layer=partial(nn.LeakyReLU, 0.1))
_summed_error = partial(functional.binary_cross_entropy_with_logits, reduction="sum")


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_unit(width, width // 2, 1), _unit(width // 2, width, 3))
        nn.init.zeros_(self.get_parameter("body.1.1.weight"))  # so that 53 layers start as a few

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


def _stage(width: int, depth: int) -> nn.Sequential:
    return nn.Sequential(_unit(width // 2, width, 3, 2), *(Residual(width) for _ in range(depth)))


def _neck(inputs: int, width: int) -> nn.Sequential:
    pairs = [unit for _ in range(2) for unit in (_unit(width, 2 * width, 3), _unit(2 * width, width, 1))]
    return nn.Sequential(_unit(inputs, width, 1), *pairs)


class YoloV3Features(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_unit(3, 32, 3), _stage(64, 1))
        self.stage1, self.stage2 = _stage(128, 2), _stage(256, 8)
        self.stage3, self.stage4 = _stage(512, 8), _stage(1024, 4)
        self.neck32, self.narrow32 = _neck(1024, 512), _unit(512, 256, 1)
        self.neck16, self.narrow16 = _neck(768, 256), _unit(256, 128, 1)
        self.neck8 = _neck(384, 128)
        self.out8, self.out16, self.out32 = (_unit(width, 2 * width, 3) for width in (128, 256, 512))

    def forward(self, images: Tensor) -> list[Tensor]:
        fine = self.stage2(self.stage1(self.stem(images)))
        middle = self.stage3(fine)
        coarse = self.neck32(self.stage4(middle))
        middle = self.neck16(join_doubled(self.narrow32(coarse), middle))
        fine = self.neck8(join_doubled(self.narrow16(middle), fine))
        return [self.out8(fine), self.out16(middle), self.out32(coarse)]


class YoloV3(AnchoredDetector):
    def __init__(self, class_count: int, size_px: float) -> None:
        super().__init__(YoloV3Features(), (256, 512, 1024), class_count, size_px)

    def boxes(self, logits: Tensor, cells: Tensor, anchors_px: Tensor, stride_px: int) -> Tensor:
        centres = (cells + logits[..., PLACE].sigmoid()) * stride_px
        return torch.cat([centres, logits[..., SIZE].clamp(max=4).exp() * anchors_px], -1)

    def loss(self, images: Tensor, crops: list[Scene]) -> Tensor:
        truth = BatchTargets.of(crops, images.device)
        sides, anchors = truth.boxes[:, None, SIZE], self.anchors_px.flatten(0, 1)
        shared = torch.minimum(sides, anchors).prod(2)
        fits = shared / (sides.prod(2) + anchors.prod(1) - shared)
        # A cell that is larger than the seeds holds several, and could learn only one.
        strides_px = fits.new_tensor(STRIDES_PX).repeat_interleave(ANCHORS_PER_CELL)
        best = (fits * (strides_px <= sides.amin(2).clamp(min=STRIDES_PX[0]))).argmax(1)
        losses = [
            self._level_loss(logits, level, truth, best) for level, logits in enumerate(self.logits(images))
        ]
        return torch.stack(losses).sum() / max(len(best), len(crops))

    def _level_loss(self, logits: Tensor, level: int, truth: BatchTargets, best_anchors: Tensor) -> Tensor:
        """Each seed is the task of one anchor: the best fitting, in the cell that holds its centre."""
        centres = truth.boxes[:, PLACE] / STRIDES_PX[level]
        inside = ((centres >= 0) & (centres < centres.new_tensor(logits.shape[2:0:-1]))).all(1)
        own = inside & (best_anchors // ANCHORS_PER_CELL == level)
        anchors, cells = best_anchors[own] % ANCHORS_PER_CELL, centres[own].long()
        slots = truth.crop_ids[own], cells[:, 1], cells[:, 0], anchors
        chosen = logits[slots]
        log_sizes = (truth.boxes[own, SIZE] / self.anchors_px[level, anchors]).log()
        classes = functional.one_hot(truth.class_ids[own], logits.shape[-1] - 5).float()

        with torch.no_grad():
            counted = torch.ones_like(logits[..., OBJECT])
            for crop_id, boxes in enumerate(corners(self.all_boxes(logits, level))):
                fits = box_iou(boxes.reshape(-1, 4), corners(truth.boxes[truth.crop_ids == crop_id]))
                counted[crop_id] = (fits < IGNORED_FROM_IOU).all(1).reshape(boxes.shape[:-1])
            present = torch.zeros_like(counted)
            present[slots] = counted[slots] = 1
        return (
            _summed_error(logits[..., OBJECT], present, counted)
            + _summed_error(chosen[:, PLACE], centres[own] - cells)
            + functional.mse_loss(chosen[:, SIZE], log_sizes, reduction="sum")
            + _summed_error(chosen[:, CLASSES], classes)
        )
