"""The shipped counting network: seed centres, and with them outlines, other things and seed cover.

The outline follows Schmidt et al., "Cell Detection with Star-convex Polygons" (2018), but is taken
round the seed's own ellipse; see `detection.outlines`.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsight.detection.decoding import (
    COVER,
    HEAT,
    LOG_SIZE,
    OFFSET,
    OTHER_HEAT,
    OUTLINE_MAPS,
    SHAPE,
    STRIDE_PX,
)
from seedsight.detection.outlines import areas_px2, boxes_round, encode_outlines, radii_px
from seedsight.labels.scene import Scene
from seedsight.simulation.render.bench.scenes import BenchScene
from seedsight.training.networks.centres import CentreNetwork, heat_loss

WIDTHS = (40, 64, 96, 96)
MARKED_SIZES = (0.28, 0.42, 1.9, 2.7)
"""Peaks fade in and out between these multiples of the usual size. Other scales find the rest."""
_PEAK_SPREAD, _LEAST_SPREAD_CELLS, _PEAK_REACH_CELLS = 0.28, 0.35, 5
_OTHER_WEIGHT, _COVER_WEIGHT = 0.5, 0.06


class OutlineNetwork(CentreNetwork):
    def __init__(self, channels: int, class_count: int, size_px: float) -> None:
        super().__init__(channels, WIDTHS, class_count, size_px)
        self.outline_head = nn.Conv2d(WIDTHS[0], OUTLINE_MAPS, 1)
        nn.init.normal_(self.outline_head.weight, std=0.01)
        bias = torch.zeros(OUTLINE_MAPS)
        bias[OTHER_HEAT] = -4
        self.outline_head.bias = nn.Parameter(bias)

    def forward(self, images: Tensor) -> Tensor:
        features = self.pyramid(images)[0]
        return torch.cat([self.head(features), self.outline_head(features)], dim=1)

    def loss(self, images: Tensor, crops: list[Scene]) -> Tensor:
        """Boxes teach the centres and classes alone."""
        return self.loss_of_maps(self.head(self.pyramid(images)[0]), crops)

    def outline_loss(self, images: Tensor, crops: Sequence[BenchScene]) -> Tensor:
        maps = self(images).float().permute(0, 2, 3, 1)
        targets = _targets(crops, maps.shape[1], self.size_px)
        cells, heat, is_seed, weights, offsets, log_sizes, shapes = (
            torch.from_numpy(one).to(maps.device) for one in targets
        )
        masks = torch.from_numpy(np.stack([crop.seed_mask for crop in crops])).to(maps.device)
        cover = functional.avg_pool2d(masks / 255, STRIDE_PX).flatten()
        maps = maps.reshape(-1, maps.shape[-1])
        near = maps[cells]
        shape_errors = (near[:, SHAPE] - shapes).abs()
        errors = (
            (near[:, OFFSET] - offsets).abs().sum(1) * (STRIDE_PX / self.size_px)
            + 0.15 * (near[:, LOG_SIZE] - log_sizes).abs().sum(1)
            + shape_errors[:, :3].sum(1)
            + 0.5 * shape_errors[:, 3:].sum(1)
        )
        total = (
            heat_loss(maps[:, HEAT], cells[is_seed], heat[is_seed])
            + _OTHER_WEIGHT * heat_loss(maps[:, OTHER_HEAT], cells[~is_seed], heat[~is_seed])
            + _COVER_WEIGHT
            * functional.binary_cross_entropy_with_logits(maps[:, COVER], cover, reduction="sum")
            + (weights * errors).sum()
        )
        # Dividing by the seeds in the batch would let one crowded crop drown the others.
        return total / (0.04 * len(maps))


def _targets(crops: Sequence[BenchScene], side_cells: int, size_px: float) -> tuple[np.ndarray, ...]:
    """For each map cell near a thing: its flat index, heat, kind, weight, offset, log size and shape."""
    outlines = np.concatenate([crop.outlines for crop in crops])
    strengths = np.interp(np.sqrt(areas_px2(outlines)) / size_px, MARKED_SIZES, (0, 1, 1, 0))
    marked = strengths > 0
    crop_ids = np.repeat(np.arange(len(crops)), [len(crop.outlines) for crop in crops])[marked]
    is_seed = np.concatenate([crop.is_seed for crop in crops])[marked]
    outlines, strengths = outlines[marked], strengths[marked]
    centres, shapes = encode_outlines(outlines, size_px)

    steps = np.arange(-_PEAK_REACH_CELLS, _PEAK_REACH_CELLS + 1)
    places = np.floor(centres / STRIDE_PX)[:, None] + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    offsets = centres[:, None] / STRIDE_PX - places - 0.5
    spreads = radii_px(shapes, size_px) * _PEAK_SPREAD / STRIDE_PX
    precisions = np.linalg.inv(spreads @ spreads + _LEAST_SPREAD_CELLS**2 * np.eye(2))
    distances = (offsets @ precisions * offsets).sum(axis=2)
    distances[((places < 0) | (places >= side_cells)).any(axis=2)] = np.inf
    # A thing that is centred just outside the picture still peaks at the edge, and points outwards.
    heat = strengths[:, None] * np.exp((distances.min(axis=1, keepdims=True).clip(max=4) - distances) / 2)

    thing, slot = np.nonzero(heat > 0.03)
    column, row = places[thing, slot].astype(np.int64).T
    hottest_first = np.argsort(-heat[thing, slot])
    flat = (crop_ids[thing] * side_cells + row) * side_cells + column
    cells, first = np.unique(flat[hottest_first], return_index=True)
    thing, slot = thing[hottest_first[first]], slot[hottest_first[first]]
    log_sizes = np.log(boxes_round(outlines)[:, 2:] / size_px)
    weights = heat[thing, slot] * np.where(is_seed[thing], 1, _OTHER_WEIGHT)
    numbers = weights, offsets[thing, slot], log_sizes[thing], shapes[thing]
    return (
        cells,
        heat[thing, slot].astype(np.float32),
        is_seed[thing],
        *(one.astype(np.float32) for one in numbers),
    )
