"""From pixels to a network's input. Training and inference both come through here."""

from functools import cache

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from seedsight.media.depth import as_grey, as_rgb, check_pixels, to_8bit


class Preprocessing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    size_px: float = Field(ge=4, le=1024)
    """The size at which the network sees a seed, or the side of a classifier's picture."""
    gamma: float = Field(default=0.5, ge=0.1, le=4)
    """Below 1 it lifts dim seeds off a dark background."""
    grey: bool = False
    antialias: bool = True
    """Average over pixels when shrinking. Sampling is several times as fast, and noisier."""
    multiple_px: int = Field(default=16, ge=1, le=128)
    """Pictures are padded with black to a multiple of this."""
    margin_px: int = Field(default=0, ge=0, le=64)
    """Black round a photo, so that a network can tell its real edges from a training crop's."""

    @property
    def channels(self) -> int:
        return 1 if self.grey else 3

    def resize(
        self, pixels: np.ndarray, scale: float, white: int | None = None, *, keep_colour: bool = True
    ) -> np.ndarray:
        """An 8-bit picture at this scale. Each side is rounded, so take the exact scale from its shape.

        Without `keep_colour`, only what `to_input` needs is kept.
        """
        check_pixels(pixels)
        height, width = pixels.shape[:2]
        size = max(1, round(width * scale)), max(1, round(height * scale))
        pixels = to_8bit(pixels, white)
        if not self.antialias:
            return _sampled(pixels, size, grey=self.grey and not keep_colour)
        # Halving by area is far faster than one area step by an uneven factor.
        while min(pixels.shape[1] / size[0], pixels.shape[0] / size[1]) > 1.45:
            pixels = cv2.resize(
                pixels, (max(size[0], pixels.shape[1] // 2), max(size[1], pixels.shape[0] // 2))
            )
        return cv2.resize(pixels, size)

    def to_input(self, pictures: list[np.ndarray]) -> np.ndarray:
        """A float32 (n, channels, height, width) batch from resized pictures of one shape."""
        height, width = pictures[0].shape[:2]
        padded = [-(-side // self.multiple_px) * self.multiple_px for side in (height, width)]
        batch = np.zeros((len(pictures), self.channels, *padded), np.float32)
        for planes, picture in zip(batch, pictures, strict=True):
            for plane, channel in zip(planes, self._channels(picture), strict=True):
                cv2.LUT(channel, _gamma_table(self.gamma), plane[:height, :width])
        return batch

    def _channels(self, picture: np.ndarray) -> list[np.ndarray]:
        if self.grey or picture.ndim == 2:
            return [as_grey(picture)] * self.channels
        return list(cv2.split(as_rgb(picture)))


def _sampled(pixels: np.ndarray, size: tuple[int, int], *, grey: bool) -> np.ndarray:
    """Reading a whole frame takes a third as long as the belt network, so only the rows needed are read."""
    across, down = pixels.shape[1] / size[0], pixels.shape[0] / size[1]
    step = max(1, int(down + 0.15))
    first = step // 2
    rows = as_grey(pixels[first::step]) if grey else pixels[first::step]
    to_rows = np.array([(across, 0, (across - 1) / 2), (0, down / step, ((down - 1) / 2 - first) / step)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(rows, to_rows, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


@cache
def _gamma_table(gamma: float) -> np.ndarray:
    return (np.linspace(0, 1, 256) ** gamma).astype(np.float32)
