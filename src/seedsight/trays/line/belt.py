"""How far the belt has moved and whether it is bare, measured from the pictures alone."""

from collections import deque

import cv2
import numpy as np

from seedsight.media.depth import as_grey, as_rgb

VIEW_PX = 256
CHANGE_LEVEL = 0.04
"""The difference, as a share of the mean brightness, at which a pixel has changed."""
STILL_SHARE = 0.01
JUMP_SHARE = 0.2
MIN_RESPONSE = 0.1
KEY_SHIFT_PX = 3.0
PROFILE_STEPS = 32
OTHER_COLOUR = 0.2
"""The difference in the logarithm of any channel at which two colours belong to different things."""


def small_grey(pixels: np.ndarray, longest_px: int) -> np.ndarray:
    """A reduced float32 picture whose mean is 1, so that bit depth and flicker drop out."""
    scale = longest_px / max(pixels.shape[:2])
    while scale < 0.5:  # OpenCV halves many times faster than it shrinks by any other factor.
        pixels, scale = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), scale * 2
    grey = as_grey(pixels).astype(np.float32)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return grey / max(float(grey.mean()), 1e-6)


def changed_pixels(view: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    # A bright tray that enters shifts the mean, and would make the whole background seem to change.
    gain = float(np.median((view[::4, ::4] + 0.01) / (earlier[::4, ::4] + 0.01)))
    return np.abs(cv2.GaussianBlur(view - gain * earlier, (0, 0), 1.0)) > CHANGE_LEVEL


class BeltMotion:
    """Phase correlation, which follows the soil's texture and so is not fooled by the repeating cells."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.view = self._key = small_grey(pixels, VIEW_PX)
        self.travel_px = self._key_travel_px = np.zeros(2)
        """The (x, y) movement since the first frame, in frame pixels."""
        self.axis: int | None = None
        """0 if the belt runs along x, 1 along y, None until it has moved."""
        self.jumped = False
        """Whether the last frame changed in a way that no movement explains."""
        self._scale = max(pixels.shape[:2]) / VIEW_PX

    def update(self, pixels: np.ndarray) -> None:
        self.view = small_grey(pixels, VIEW_PX)
        changed = changed_pixels(self.view, self._key)
        self.jumped = False
        if changed.mean() < STILL_SHARE:
            return
        # Only what changed is matched, or a still background would outvote the tray.
        weight = cv2.GaussianBlur(changed.astype(np.float32), (0, 0), 3.0)
        shift, response = cv2.phaseCorrelate(_detail(self._key, weight), _detail(self.view, weight))
        moved = response >= MIN_RESPONSE and np.hypot(*shift) >= KEY_SHIFT_PX
        if response >= MIN_RESPONSE:
            self.travel_px = self._key_travel_px + np.array(shift) * self._scale
        if moved:
            self.axis = int(np.abs(shift).argmax())
        explained = response >= MIN_RESPONSE and np.hypot(*shift) >= 0.2
        self.jumped = not explained and changed.mean() > JUMP_SHARE
        # Small shifts are measured against one key frame, since their errors would add up.
        if moved or self.jumped:
            self._key, self._key_travel_px = self.view, self.travel_px


class BareBelt:
    """Tells the bare belt from something on it, by colour. That finds a tray whose cells cannot be seen."""

    def __init__(self) -> None:
        self._alone: np.ndarray | None = None
        self._beside_trays: deque[np.ndarray] = deque(maxlen=9)

    def learn_beside(self, pixels: np.ndarray, axis: int, places_px: np.ndarray) -> None:
        """Note the belt's colour at these places along it, just beyond the ends of a tray."""
        profile, steps = _profile(pixels, axis), np.floor(places_px / pixels.shape[1 - axis] * PROFILE_STEPS)
        self._beside_trays.extend(profile[int(step)] for step in steps if 0 <= step < PROFILE_STEPS)

    def covered_px(self, pixels: np.ndarray, axis: int) -> float:
        """How far it is from the picture's middle to the nearer end of what lies there. 0 if it is bare."""
        profile, half = _profile(pixels, axis), PROFILE_STEPS // 2
        # A tray is shorter than the view, so one of its ends always shows as a step.
        if np.abs(profile[2:] - profile[:-2]).max() < OTHER_COLOUR or not self._colours():
            self._alone = profile[half]
        covered = (np.abs(profile[:, None] - self._colours()).max(axis=2) >= OTHER_COLOUR).all(axis=1)
        steps = np.cumprod(covered[half:] & covered[half - 1 :: -1]).sum()
        return float(steps * pixels.shape[1 - axis] / PROFILE_STEPS)

    def _colours(self) -> list[np.ndarray]:
        beside = [np.median(self._beside_trays, axis=0)] if self._beside_trays else []
        return beside if self._alone is None else [*beside, self._alone]


def _profile(pixels: np.ndarray, axis: int) -> np.ndarray:
    """The logarithm of the colour at each step along the middle third of the belt, (steps, 3)."""
    along = pixels if axis == 0 else pixels.swapaxes(0, 1)
    band = as_rgb(np.ascontiguousarray(along[len(along) // 3 : -len(along) // 3 : 4])).astype(np.float32)
    colours = cv2.resize(band, (PROFILE_STEPS, 1), interpolation=cv2.INTER_AREA)[0]
    return np.log(colours + 8)  # The offset keeps noise on a black belt from counting as colour.


def _detail(view: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Padded to sides that OpenCV takes as they are: an odd one puts every shift half a pixel out."""
    detail = (view - cv2.GaussianBlur(view, (0, 0), 2.0)) * weight
    return np.pad(detail, [(0, -side % 64) for side in detail.shape])
