"""Looking inside a network: its layers' feature maps, and Grad-CAM (Selvaraju et al., 2017)."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from seedsight.detection.decoding import CLASSES, HEAT, STRIDE_PX
from seedsight.detection.model_file import ModelInfo
from seedsight.errors import InputError

FEATURE_MAP_PX = 160
STRONG_FROM, WEAK_BELOW = 0.6, 0.4
"""The levels at which the usual colour scale turns from green to yellow and red, and to blue."""


@dataclass(frozen=True)
class HeatMap:
    layer: str
    values: np.ndarray
    """0 to 1, for each pixel of the picture."""

    @property
    def strong_share(self) -> float:
        return float(np.mean(self.values >= STRONG_FROM))

    @property
    def weak_share(self) -> float:
        return float(np.mean(self.values < WEAK_BELOW))


class ForwardPass:
    """One pass of a network over one picture at its scale, with every layer's output kept."""

    def __init__(self, network: nn.Module, info: ModelInfo, picture: np.ndarray) -> None:
        self.info, self.picture = info, picture
        self._images = torch.from_numpy(info.preprocessing.to_input([picture])).requires_grad_()
        self._maps: dict[str, Tensor] = {}
        modules = [(name, module) for name, module in network.named_modules() if name]
        hooks = [module.register_forward_hook(partial(self._keep, name)) for name, module in modules]
        try:
            self.output = network.eval()(self._images)[0]
        finally:
            for hook in hooks:
                hook.remove()

    def _keep(self, name: str, module: nn.Module, inputs: object, output: object) -> Tensor | None:
        if (
            not isinstance(output, Tensor)
            or output.ndim != 4
            or len(output) != 1
            or output[0, 0].numel() == 1
        ):
            return None
        self._maps.setdefault(name, output)
        return output.clone()  # the next layer may work in place

    @property
    def stages(self) -> list[str]:
        """The outermost layers that give feature maps, in the order in which they run."""
        outermost = [
            name for name in self._maps if not any(name.startswith(f"{other}.") for other in self._maps)
        ]
        return outermost if len(outermost) > 2 else [name for name in self._maps if name.count(".") == 1]

    @property
    def usual_layer(self) -> str:
        """A classifier's last stage, or the last before a detector's head that can resolve seeds."""
        if self.info.output == "classes":
            return self.stages[-1]
        fine = [name for name in self.stages if 8 * self._maps[name].shape[3] >= self._images.shape[3]]
        return [name for name in fine if "head" not in name][-1]

    def feature_maps(self, layer: str, count: int) -> np.ndarray:
        """The layer's most varied channels as small pictures, each scaled from 0 to 255."""
        maps = self._layer(layer)[0].detach()
        chosen = maps[maps.flatten(1).std(dim=1).argsort(descending=True)[:count]]
        zoom = FEATURE_MAP_PX / max(maps.shape[1:])
        size = [max(1, round(side * zoom)) for side in maps.shape[:0:-1]]
        pictures = [cv2.resize(one.numpy(), size, interpolation=cv2.INTER_AREA) for one in chosen]
        return np.array([255 * _unit_range(picture) for picture in pictures]).astype(np.uint8)

    def grad_cam(self, layer: str, evidence: Tensor) -> HeatMap:
        maps = self._layer(layer)
        (slopes,) = torch.autograd.grad(evidence, maps, retain_graph=True, materialize_grads=True)
        heat = (slopes.mean((2, 3), keepdim=True) * maps).sum(1)[0].relu().detach()
        padded = cv2.resize(heat.numpy(), tuple(self._images.shape[:1:-1]))
        return HeatMap(layer, _unit_range(padded[: self.picture.shape[0], : self.picture.shape[1]]))

    def evidence(self, class_id: int | None, *, middle_only: bool = False) -> Tensor:
        """What to explain: a classifier's logit, or the sum of a detector's confident scores.

        Without a class, it is the classifier's own answer, or the seeds of every class.
        """
        if self.info.output == "classes":
            return self.output.max() if class_id is None else self.output[class_id]
        if self.info.output == "centres":
            rows, columns = np.indices(self.output.shape[1:]).reshape(2, -1)
            places = (np.column_stack([columns, rows]) + 0.5) * STRIDE_PX
            logits = self.output[CLASSES][: len(self.info.classes)]
            scores, shares = self.output[HEAT].flatten().sigmoid(), logits.flatten(1).softmax(0)
        else:
            places, scores = self.output[:, :2].detach().numpy(), self.output[:, 4]
            shares = (self.output[:, 5:] / self.output[:, 5:].sum(1, keepdim=True).clamp(min=1e-9)).T
        scores = scores if class_id is None else scores * shares[class_id]
        if middle_only:
            distances = np.hypot(*(places - np.divide(self.picture.shape[1::-1], 2)).T)
            scores = scores[torch.from_numpy(distances < self.info.preprocessing.size_px / 3)]
        # Where nothing is confident, explain the best that there is.
        floor = min(self.info.threshold, max(scores.tolist(), default=0))
        return scores[scores >= floor].sum()

    def _layer(self, name: str) -> Tensor:
        if name not in self._maps:
            raise InputError(
                f"the network has no layer {name!r} with a feature map; try {', '.join(self.stages)}"
            )
        return self._maps[name]


def _unit_range(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / max(float(np.ptp(values)), 1e-20)
