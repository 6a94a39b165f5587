"""The default detector: a few plain convolutions that mark seed centres.

Seeds are many, alike in size and rarely overlap, so one output scale is enough, with no anchors.
The centre map follows Zhou et al., "Objects as Points" (2019).
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsight.detection.decoding import CLASSES, HEAT, LOG_SIZE, OFFSET, STRIDE_PX
from seedsight.labels.scene import Scene

PEAK_SPREAD = 0.14
"""The width of a seed's peak on the centre map, as a share of its box."""
PEAK_REACH_CELLS = 3


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def picture_mean(maps: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(maps, 1)


class CentreMarker(nn.Module):
    """The loss of any network whose output `decode_centres` reads."""

    class_weight = 0.7

    def __init__(self, size_px: float) -> None:
        super().__init__()
        self.size_px = size_px

    def loss(self, images: Tensor, crops: list[Scene]) -> Tensor:
        return self.loss_of_maps(self(images), crops)

    def loss_of_maps(self, maps: Tensor, crops: list[Scene]) -> Tensor:
        maps = maps.float().permute(0, 2, 3, 1)
        targets = _targets(crops, maps.shape[1], maps.shape[2], self.size_px)
        cells, heat, offsets, log_sizes, class_ids = (torch.from_numpy(t).to(maps.device) for t in targets)
        maps = maps.reshape(-1, maps.shape[-1])

        near = maps[cells]
        offset_error = (near[:, OFFSET] - offsets).abs().sum(1) * (STRIDE_PX / self.size_px)
        size_error = (near[:, LOG_SIZE] - log_sizes).abs().sum(1)
        class_error = functional.cross_entropy(near[:, CLASSES], class_ids, reduction="none")
        seed_loss = (heat * (offset_error + 0.4 * size_error + self.class_weight * class_error)).sum()
        return (heat_loss(maps[:, HEAT], cells, heat) + seed_loss) / heat.sum().clamp(min=len(crops))


class CentreNetwork(CentreMarker):
    def __init__(self, channels: int, widths: tuple[int, ...], class_count: int, size_px: float) -> None:
        """`widths` are the filters at strides 4, 8, 16 and so on."""
        super().__init__(size_px)
        self.stem = nn.Sequential(
            convolution(channels, widths[0], 6, STRIDE_PX), convolution(widths[0], widths[0])
        )
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(convolution(a, b, stride=2), convolution(b, b)) for a, b in steps
        )
        self.narrow = nn.ModuleList(convolution(b, a, 1) for a, b in reversed(steps))
        self.merge = nn.ModuleList(convolution(a, a) for a, _ in reversed(steps))
        self.head = _head(widths[0], class_count)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.pyramid(images)[0])

    def pyramid(self, images: Tensor) -> list[Tensor]:
        """The features at strides 4, 8, 16 and so on, each having heard from the coarser ones."""
        levels = [self.stem(images)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        merged = [levels.pop()]
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            merged.insert(
                0, merge(levels.pop() + functional.interpolate(narrow(merged[0]), scale_factor=2.0))
            )
        return merged


class LightNetwork(CentreMarker):
    """For a belt. It works at stride 8, and each place there answers for its four cells of the map."""

    def __init__(self, channels: int, class_count: int, size_px: float) -> None:
        super().__init__(size_px)
        self.stem = convolution(channels, 16, 6, STRIDE_PX)
        self.down = nn.Sequential(convolution(16, 32, stride=2), convolution(32, 32), convolution(32, 32))
        self.head = _head(32, class_count, cells=4)

    def forward(self, images: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.head(self.down(self.stem(images))), 2)


def _head(width: int, class_count: int, cells: int = 1) -> nn.Conv2d:
    head = nn.Conv2d(width, cells * (5 + class_count), 1)
    nn.init.normal_(head.weight, std=0.02)
    head.bias = nn.Parameter(torch.tensor([-3.0] + [0.0] * (4 + class_count)).repeat_interleave(cells))
    return head


def heat_loss(logits: Tensor, cells: Tensor, heat: Tensor) -> Tensor:
    """The summed loss of a flat centre map, which should have this heat in these cells and none elsewhere."""
    true_heat = torch.zeros_like(logits).index_put((cells,), heat)
    # Cells that are already right count for little (Li et al., "Generalized Focal Loss", 2020).
    focus = (logits.sigmoid() - true_heat).abs()
    return (focus * functional.binary_cross_entropy_with_logits(logits, true_heat, reduction="none")).sum()


def _targets(crops: list[Scene], rows: int, columns: int, size_px: float) -> tuple[np.ndarray, ...]:
    """For each map cell near a seed: its flat index, heat, offset, log size and class."""
    boxes = np.concatenate([crop.boxes for crop in crops]).astype(np.float32)
    class_ids = np.concatenate([crop.class_ids for crop in crops]).astype(np.int64)
    crop_ids = np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops])
    centres = boxes[:, None, :2] / STRIDE_PX
    steps = np.arange(-PEAK_REACH_CELLS, PEAK_REACH_CELLS + 1, dtype=np.float32)
    places = np.floor(centres) + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = centres - places - 0.5
    spreads = np.maximum(PEAK_SPREAD * boxes[:, None, 2:] / STRIDE_PX, 0.45)
    distances = np.square(offsets / spreads).sum(axis=2)
    heat = np.exp((distances.min(axis=1, keepdims=True) - distances) / 2)

    seed, slot = np.nonzero((heat > 0.03) & ((places >= 0) & (places < (columns, rows))).all(axis=2))
    column, row = places[seed, slot].astype(np.int64).T
    hottest_first = np.argsort(-heat[seed, slot])
    cells, first = np.unique(
        ((crop_ids[seed] * rows + row) * columns + column)[hottest_first], return_index=True
    )
    seed, slot = seed[hottest_first[first]], slot[hottest_first[first]]
    return cells, heat[seed, slot], offsets[seed, slot], np.log(boxes[seed, 2:] / size_px), class_ids[seed]
