"""Bit depth and channels of pixel arrays."""

import cv2
import numpy as np

from seedsight.errors import InputError

_DEEPEST_WHITE = 65535


def white_level(pixels: np.ndarray) -> int:
    """The value of full white in a still. Cameras often store 10, 12 or 14 bits in 16."""
    if pixels.dtype == np.uint8:
        return 255
    brightest = int(pixels.max())
    if brightest == _DEEPEST_WHITE:
        # A scale bar or a stuck pixel at that level says nothing about the camera's depth. Plus 1 it is 0.
        brightest = max(int((rows + 1).max(initial=0)) for rows in np.array_split(pixels, 16)) - 1
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)


def to_8bit(pixels: np.ndarray, white: int | None = None) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    return cv2.convertScaleAbs(pixels, alpha=255 / (white or white_level(pixels)))


def brightened(pixels: np.ndarray) -> np.ndarray:
    """Lift the shadows of 8-bit pixels. It is for the eye only, never for measuring."""
    return (255 * np.linspace(0, 1, 256) ** 0.5).astype(np.uint8)[pixels]


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """Three channels from a mono, RGB or RGBA array."""
    check_pixels(pixels)
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


def as_grey(pixels: np.ndarray) -> np.ndarray:
    """One channel from a mono, RGB or RGBA array."""
    check_pixels(pixels)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(as_rgb(pixels), cv2.COLOR_RGB2GRAY)


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """Paint the transparent parts of grey or RGB pixels with the background, and drop the alpha channel.

    An editor's eraser leaves the old pixels in the file. The background is what the picture's frame shows.
    If the frame is erased too, as round cut-out seeds, it is black or white, whichever the rest is not.
    """
    if pixels.shape[2:] not in ((2,), (4,)):
        return pixels
    colours, alpha = pixels[..., :-1].copy(), pixels[..., -1]
    opaque = int(alpha.max())
    if not opaque:
        raise InputError("the whole picture is transparent")
    if alpha.min() == opaque:
        return colours
    frame = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    shown = frame[frame[:, -1] > opaque / 2, :-1]
    if len(shown) >= len(frame) / 4:
        background = np.median(shown, axis=0)
    else:
        white = white_level(colours)
        background = np.array(white * (colours[alpha > opaque / 2].max(axis=1).mean() < white / 3))
    colours[alpha == 0] = background
    partly = (alpha > 0) & (alpha < opaque)
    colours[partly] = background + (colours[partly] - background) * (alpha[partly, None] / opaque)
    return colours


def check_pixels(pixels: np.ndarray) -> None:
    if not isinstance(pixels, np.ndarray) or pixels.dtype not in (np.uint8, np.uint16):
        kind = getattr(pixels, "dtype", type(pixels).__name__)
        raise InputError(f"a picture must be an array of uint8 or uint16, not {kind}")
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or pixels.size == 0:
        raise InputError(f"a picture must be (height, width) or (height, width, 3), not {pixels.shape}")
