"""The grid network: it marks cells, their centres and the ends of trays. See `trays.grid_maps`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsight.detection.decoding import STRIDE_PX
from seedsight.training.networks.centres import convolution
from seedsight.trays.grid_maps import CELL, CENTRE, CHANNELS, END, HIDDEN, LOG_PITCH, OFFSET


class GridNetwork(nn.Module):
    """Most weights lie at the coarse strides, where a layer is cheap and spans several cells.

    That is what places a cell whose own walls are under leaves or soil.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(3, 24, 6, STRIDE_PX), convolution(24, 24))
        self.middle = nn.Sequential(convolution(24, 48, stride=2), convolution(48, 48))
        self.coarse = nn.Sequential(convolution(48, 72, stride=2), convolution(72, 72))
        self.wide = nn.Sequential(convolution(72, 72), convolution(72, 72))
        self.coarse_up, self.middle_merge = convolution(72, 48, 1), convolution(48, 48)
        self.middle_up, self.fine_merge = convolution(48, 24, 1), convolution(24, 24)
        self.head = nn.Conv2d(24, CHANNELS, 1)
        nn.init.normal_(self.head.weight, std=0.02)

    def forward(self, images: Tensor) -> Tensor:
        # Exposure and contrast are taken out, so that a dim photo looks like a bright one.
        centred = images - images.mean(dim=(1, 2, 3), keepdim=True)
        fine = self.fine(centred / (centred.abs().mean(dim=(1, 2, 3), keepdim=True) + 0.02))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = coarse + self.wide(coarse)
        middle = self.middle_merge(middle + functional.interpolate(self.coarse_up(coarse), scale_factor=2.0))
        fine = self.fine_merge(fine + functional.interpolate(self.middle_up(middle), scale_factor=2.0))
        return self.head(fine)

    def loss(self, images: Tensor, true: Tensor) -> Tensor:
        maps = self(images).float().permute(0, 2, 3, 1)
        marks = [CELL, CENTRE, END, HIDDEN]
        surprise = functional.binary_cross_entropy_with_logits(
            maps[..., :4], true[..., marks], reduction="none"
        )
        error = (maps - true).abs()
        offset_error = error[..., OFFSET].sum(3) / true[..., LOG_PITCH].exp()  # in cells
        shape_error = 3 * offset_error + error[..., LOG_PITCH]
        return (surprise @ torch.tensor([1.5, 2, 4, 1]).to(maps) + true[..., CENTRE] * 2 * shape_error).mean()
