"""The counting network: seed centres, and with them outlines, other things and seed cover.

The outline follows Schmidt et al., "Cell Detection with Star-convex Polygons" (2018), but is taken
round the seed's own ellipse; see `detection.outlines`.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsight.detection.decoding import (
    CLASSES,
    COVER,
    HEAT,
    LOG_SIZE,
    OFFSET,
    OTHER_HEAT,
    OUTLINE_MAPS,
    SHAPE,
    STRIDE_PX,
)
from seedsight.detection.outlines import areas_px2, encode_outlines, radii_px
from seedsight.training.data.outline_crops import NO_CLASS, NOT_SEED, OutlinedScene
from seedsight.training.networks.centres import CentreNetwork, heat_loss, picture_mean

WIDTHS = (40, 64, 96, 96)
MARKED_SIZES = (0.28, 0.42, 1.9, 2.7)
"""Peaks fade in and out between these multiples of the usual size. Other scales find the rest."""
_PEAK_SPREAD, _LEAST_SPREAD_CELLS, _PEAK_REACH_CELLS = 0.28, 0.35, 5
_OTHER_WEIGHT, _COVER_WEIGHT = 0.5, 0.06
_TRAITS = 8


class LotClassifier(nn.Module):
    """Judges each seed beside the others in the picture, and not beside its neighbours alone.

    Light and variety move all of a lot's colours together. So it sees a seed's colour and a few learnt
    traits, how far those lie from the lot's mean, and how the lot is spread round that mean.
    """

    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()
        self.colour, self.traits = nn.Conv2d(3, 3, 1), nn.Conv2d(width, _TRAITS - 3, 1)
        self.colour.weight.data[..., 0, 0] = torch.tensor([(1, 1, 1), (6, -6, 0), (0, 3, -3)]) / 3
        self.norm = nn.BatchNorm2d(_TRAITS)
        self.own, self.lot = nn.Conv2d(3 * _TRAITS, 32, 1), nn.Conv2d(2 * _TRAITS, 32, 1)
        self.logits = nn.Conv2d(32, class_count, 1)

    def forward(self, images: Tensor, features: Tensor, heat: Tensor) -> Tensor:
        colour = self.colour(torch.log(functional.avg_pool2d(images, 8, STRIDE_PX, 2) + 0.15))
        traits = self.norm(torch.cat([colour, self.traits(features)], dim=1)).float()
        seeds = heat.detach().float().sigmoid() ** 2
        seeds = seeds / (picture_mean(seeds) + 1e-4)
        gaps = traits - picture_mean(seeds * traits)
        spread = picture_mean(seeds * gaps.abs())
        relative = gaps / (spread + 0.1)
        lot = self.lot(torch.cat([spread, 3 * picture_mean(seeds * relative.tanh())], dim=1))
        return 3 * self.logits(functional.relu(self.own(torch.cat([traits, gaps, relative], dim=1)) + lot))


class OutlineNetwork(CentreNetwork):
    def __init__(self, channels: int, class_count: int, size_px: float) -> None:
        super().__init__(channels, WIDTHS, class_count, size_px)
        self.outline_head = nn.Conv2d(WIDTHS[0], OUTLINE_MAPS, 1)
        nn.init.normal_(self.outline_head.weight, std=0.01)
        bias = torch.zeros(OUTLINE_MAPS)
        bias[OTHER_HEAT] = -4
        self.outline_head.bias = nn.Parameter(bias)
        self.lot_head = LotClassifier(WIDTHS[0], class_count) if class_count > 1 else None

    def forward(self, images: Tensor) -> Tensor:
        features = self.pyramid(images)[0]
        maps = self.head(features)
        if self.lot_head:
            classes = maps[:, CLASSES] + self.lot_head(images, features, maps[:, HEAT : HEAT + 1])
            maps = torch.cat([maps[:, : CLASSES.start], classes], dim=1)
        return torch.cat([maps, self.outline_head(features)], dim=1)

    def outline_loss(self, images: Tensor, crops: Sequence[OutlinedScene]) -> Tensor:
        maps = self(images).float().permute(0, 2, 3, 1)
        targets = _targets(crops, maps.shape[1], self.size_px)
        cells, heat, class_ids, weights, offsets, log_sizes, shapes = (
            torch.from_numpy(one).to(maps.device) for one in targets
        )
        masks = torch.from_numpy(np.stack([crop.seed_mask for crop in crops])).to(maps.device)
        cover = functional.avg_pool2d(masks / 255, STRIDE_PX).flatten()
        maps = maps.reshape(-1, maps.shape[-1])
        near, is_seed = maps[cells], class_ids != NOT_SEED
        logits = near[:, CLASSES][:, :-OUTLINE_MAPS]
        shape_errors = (near[:, SHAPE] - shapes).abs()
        errors = (
            (near[:, OFFSET] - offsets).abs().sum(1) * (STRIDE_PX / self.size_px)
            + 0.15 * (near[:, LOG_SIZE] - log_sizes).abs().sum(1)
            + shape_errors[:, :3].sum(1)
            + 0.5 * shape_errors[:, 3:].sum(1)
            + functional.cross_entropy(
                logits, class_ids.clamp(min=NO_CLASS), ignore_index=NO_CLASS, reduction="none"
            )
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


def _targets(crops: Sequence[OutlinedScene], side_cells: int, size_px: float) -> tuple[np.ndarray, ...]:
    """For each map cell near a thing: its flat index, heat, class, weight, offset, log size and shape."""
    outlines = np.concatenate([crop.outlines for crop in crops])
    strengths = np.interp(np.sqrt(areas_px2(outlines)) / size_px, MARKED_SIZES, (0, 1, 1, 0))
    marked = strengths > 0
    crop_ids = np.repeat(np.arange(len(crops)), [len(crop.outlines) for crop in crops])[marked]
    class_ids = np.concatenate([crop.class_ids for crop in crops]).astype(np.int64)[marked]
    boxes = np.concatenate([crop.boxes for crop in crops])[marked]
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
    log_sizes = np.log(boxes[:, 2:] / size_px)
    weights = heat[thing, slot] * np.where(class_ids[thing] == NOT_SEED, _OTHER_WEIGHT, 1)
    numbers = weights, offsets[thing, slot], log_sizes[thing], shapes[thing]
    return (
        cells,
        heat[thing, slot].astype(np.float32),
        class_ids[thing],
        *(one.astype(np.float32) for one in numbers),
    )
