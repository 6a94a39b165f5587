"""The tray network: a centre detector that looks again, knowing what the rest of the tray holds.

A white grain may be perlite in a tray of maize and a seed in a tray of cucumber. So the first look's finds
are averaged into a description of the lot, and the second look compares each place with it. The second
look also sees further, to tell a plant's heart from the leaves of its neighbours.
"""

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from seedsight.detection.decoding import HEAT
from seedsight.detection.model_file import ModelFile, with_info
from seedsight.training.networks.centres import CentreNetwork, convolution, picture_mean

TRAY_WIDTHS = (24, 48, 64)
_TRAITS, _FAR_WIDTH = 40, 80
_LEAST_COVER = 2e-4
"""Where the finds cover less of the picture than this, the description of the lot fades to nothing."""


class LotNetwork(CentreNetwork):
    """Its first look is a whole `centres-tray` network, which up to 0.3.0 was all there was."""

    class_weight = 4  # pairs of touching seeds are few, and hard to tell from one seed

    def __init__(self, class_count: int, size_px: float) -> None:
        super().__init__(3, TRAY_WIDTHS, class_count, size_px)
        fine, middle, coarse = TRAY_WIDTHS
        self.far = nn.Sequential(
            convolution(coarse, _FAR_WIDTH, stride=2),
            convolution(_FAR_WIDTH, _FAR_WIDTH),
            convolution(_FAR_WIDTH, _TRAITS, 1),
        )
        self.fine_traits = convolution(fine, _TRAITS, 2, stride=2)
        self.traits = convolution(middle, _TRAITS, 1)
        self.lot = nn.Sequential(nn.Conv2d(2 * _TRAITS, 64, 1), nn.ReLU(), nn.Conv2d(64, _TRAITS, 1))
        self.compare = nn.Sequential(convolution(3 * _TRAITS, middle, 1), convolution(middle, fine, 1))
        self.second = convolution(fine, fine, 1)
        self.second_head = nn.Conv2d(fine, 5 + class_count, 1)
        nn.init.normal_(self.second_head.weight, std=0.02)

    def forward(self, images: Tensor) -> Tensor:
        return self.both_looks(images)[1]

    def both_looks(self, images: Tensor) -> tuple[Tensor, Tensor]:
        fine, middle, coarse = self.pyramid(images)
        first = self.head(fine)
        traits = self.traits(middle) + self.fine_traits(fine)
        found = functional.max_pool2d(first[:, HEAT : HEAT + 1].detach(), 2).sigmoid() ** 3
        lot = picture_mean(found * traits) / (picture_mean(found) + _LEAST_COVER)
        setting = self.lot(torch.cat([lot, picture_mean(traits)], dim=1)) + self.far(coarse)
        setting = functional.interpolate(setting, scale_factor=4.0)
        compared = self.compare(torch.cat([traits, (traits - lot).abs(), setting], dim=1))
        second = self.second(fine + functional.interpolate(compared, scale_factor=2.0))
        return first, first + self.second_head(second)


def first_look(model: ModelFile) -> ModelFile:
    """A `centres-lot` model cut down to its `centres-tray` network. Any other model is returned as it is."""
    if model.info.network != "centres-lot":
        return model
    whole = onnx.load_model_from_string(model.content)
    graph = whole.graph
    head = next(index for index, node in enumerate(graph.node) if "head.weight" in node.input)
    del graph.node[head + 1 :]
    graph.node[head].output[0] = graph.output[0].name
    used = {name for node in graph.node for name in node.input}
    for unused in [weights for weights in graph.initializer if weights.name not in used]:
        graph.initializer.remove(unused)
    info = model.info.model_copy(update={"network": "centres-tray"})
    return ModelFile(model.name, info, with_info(whole.SerializeToString(), info))
