"""How good a camera's picture is: focus, clipping, exposure and flicker."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

FRAMES = 12
"""Flicker and the brightest part are judged over this many."""
SHARP_FOCUS = 50
MAX_FLICKER = 0.03
_CLIPPED = 0.98
_FINE_PX, _COARSE_PX = 1.0, 3.0
_EDGE_OVER_NOISE = 8
_CELLS, _BANDS = 32, 4


class ExposureGoal(NamedTuple):
    """All but the brightest `spare_share` of the picture should reach `level` of white, at most."""

    level: float
    spare_share: float


FOR_KERNELS = ExposureGoal(2 / 3, 0.0002)
"""One kernel is a tiny part of the picture, and a brighter one may come."""
FOR_TRAYS = ExposureGoal(0.9, 0.005)
"""Wet soil and plastic glint, which does no harm."""


@dataclass(frozen=True, kw_only=True)
class PictureQuality:
    focus: int | None
    """From 0 to 100, whatever the brightness. None if the picture has no edges."""
    clipped_share: float
    exposure_factor: float
    """By how much to multiply the light that the camera gathers."""
    exposure_us: float | None
    """The suggestion, if the present exposure is known."""
    flicker: float | None
    """The swing in brightness from frame to frame, as a share. None with too few frames, or no light."""
    advice: tuple[str, ...]

    def figures(self) -> dict[str, str]:
        exposure = f"{self.exposure_us:.0f} µs" if self.exposure_us else f"{self.exposure_factor:.2g} times"
        return {
            "Focus": "no edges" if self.focus is None else f"{self.focus} of 100",
            "Clipped": f"{self.clipped_share:.2%}",
            "Suggested exposure": exposure,
            "Flicker": "unknown" if self.flicker is None else f"{self.flicker:.1%}",
        }

    def __str__(self) -> str:
        return "; ".join(f"{name}: {value}" for name, value in self.figures().items())


class PictureMeter:
    """Takes every frame, cheaply, and judges the latest when asked."""

    def __init__(self, goal: ExposureGoal, *, exposure_us: float | None, longest_us: float) -> None:
        self._goal, self._exposure_us, self._longest_us = goal, exposure_us, longest_us
        self._thumbnails: deque[np.ndarray] = deque(maxlen=FRAMES)
        self._highlights: deque[float] = deque(maxlen=FRAMES)
        self._grey = np.empty(0)

    def add(self, pixels: np.ndarray) -> None:
        self._grey = grey = pixels if pixels.ndim == 2 else np.maximum.reduce(cv2.split(pixels))
        cells = cv2.resize(grey.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        self._thumbnails.append(cells)
        self._highlights.append(float(np.quantile(grey[::2, ::2], 1 - self._goal.spare_share)))

    def quality(self, white: int) -> PictureQuality:
        focus, swing, advice = focus_score(self._grey), flicker(np.array(self._thumbnails)), []
        level = max(*self._highlights, 1) / white
        # How far above white a clipped part lies cannot be seen.
        factor = 0.5 if level >= _CLIPPED else self._goal.level / level
        exposure_us = self._exposure_us and min(factor * self._exposure_us, self._longest_us)
        if focus is None:
            advice.append("Nothing in the picture has an edge to focus on. Lay some seeds or a ruler in it.")
        elif focus < SHARP_FOCUS:
            advice.append("The picture is soft. Turn the focus ring until the score is highest.")
        if level >= _CLIPPED:
            advice.append("The brightest parts are clipped. Halve the exposure, and look again.")
        if self._exposure_us and factor * self._exposure_us > self._longest_us:
            advice.append("The exposure is as long as the belt and frame rate allow. Add light or gain.")
        if swing is not None and swing > MAX_FLICKER:
            advice.append("The light flickers. Use a steady supply with no dimmer, and keep room light out.")
        return PictureQuality(
            focus=focus,
            clipped_share=float(np.mean(self._grey >= _CLIPPED * white)),
            exposure_factor=factor,
            exposure_us=exposure_us and float(f"{exposure_us:.2g}"),
            flicker=swing,
            advice=tuple(advice),
        )


def focus_score(grey: np.ndarray) -> int | None:
    """Compare the strongest edges at two scales: a sharp one grows steeper as the smoothing gets less."""
    fine, coarse = (_steepness(grey.astype(np.float32), sigma_px) for sigma_px in (_FINE_PX, _COARSE_PX))
    strongest = float(np.quantile(coarse[::2, ::2], 0.9995))
    if strongest <= max(_EDGE_OVER_NOISE * float(np.quantile(coarse[::2, ::2], 0.1)), 0.3):
        return None
    ridges = (coarse > strongest / 2) & (coarse > 0.9 * cv2.dilate(coarse, np.ones((5, 5))))
    ratio = float(np.median(cv2.dilate(fine, np.ones((3, 3)))[ridges] / coarse[ridges]))
    # The pixels and the derivative blur even a perfect step, so its ratio is below that of the scales.
    return round(100 * min(max((ratio - 1) / (0.8 * _COARSE_PX / _FINE_PX - 1), 0), 1))


def _steepness(grey: np.ndarray, sigma_px: float) -> np.ndarray:
    smooth = cv2.GaussianBlur(grey, (0, 0), sigma_px)
    return cv2.magnitude(*(cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (0, 1)))


def flicker(thumbnails: np.ndarray) -> float | None:
    """Medians leave out whatever moves. Bands of rows are judged apart, as a rolling shutter sees them."""
    usual = np.median(thumbnails, axis=0)
    if len(thumbnails) < FRAMES // 2 or np.median(usual) < 1:
        return None
    levels = np.median((thumbnails / usual.clip(1)).reshape(len(thumbnails), _BANDS, -1), axis=2)
    return float(np.median(np.ptp(levels, axis=0)))
