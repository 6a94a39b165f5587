"""The belt's own picture coordinates: x runs with the belt, y across it from lane 1."""

from functools import lru_cache
from typing import Self

import cv2
import numpy as np

from seedsight.errors import InputError
from seedsight.sorting.rig import BeltView, Direction, Light, Rig, calibration_of

PLAIN_CUT = 0.4
"""An object's outline lies this far from the belt's brightness towards a plain kernel's."""
SHADOW_WEIGHT = 0.35
"""Being darker than the belt, in the belt's own hue, counts this little. Every kernel's shadow is."""
Patch = tuple[slice, slice]


def glow_channel(pixels: np.ndarray, channel: int) -> np.ndarray:
    return pixels if pixels.ndim == 2 else pixels[..., channel]


def turn_with_belt(pixels: np.ndarray, direction: Direction) -> np.ndarray:
    """A view, not a copy, in which the belt runs to the right."""
    pixels = pixels.swapaxes(0, 1) if direction in ("down", "up") else pixels
    return pixels[:, ::-1] if direction in ("left", "up") else pixels


def shading_terms(x_share: np.ndarray, y_share: np.ndarray) -> np.ndarray:
    """The flat field's four terms, in a last axis, at places given from 0 to 1 along and across the view."""
    x, y = np.broadcast_arrays(2 * x_share - 1, 2 * y_share - 1)
    return np.stack([x, x**2, y, y**2], axis=-1)


def minus_dark(pixels: np.ndarray, dark: np.ndarray) -> np.ndarray:
    """As float32. Whole rows at a time, since NumPy and OpenCV are slow to repeat one colour many times."""
    rows = pixels.reshape(len(pixels), -1).astype(np.float32)
    rows -= np.tile(dark, rows.shape[1] // len(dark))
    return rows.reshape(pixels.shape)


def difference_from_belt(contrast: np.ndarray, belt_colour: np.ndarray) -> np.ndarray:
    """One number for each pixel: how unlike the belt it is, be it brighter, darker or of another hue."""
    if contrast.ndim == 2:
        return np.maximum(contrast, -SHADOW_WEIGHT * contrast)
    hue = belt_colour.clip(0) + 1
    darker = cv2.transform(contrast, hue[None] / np.linalg.norm(hue)).clip(-np.inf, 0)
    squares = cv2.transform(contrast * contrast, np.ones((1, 3))) - (1 - SHADOW_WEIGHT**2) * darker * darker
    return np.sqrt(squares)


def across_belt(values: np.ndarray, y_shares: np.ndarray) -> np.ndarray:
    """(rows, columns): values that are given at even steps across the belt, at other places from 0 to 1."""
    steps = (np.arange(len(values)) + 0.5) / len(values)
    return np.column_stack([np.interp(y_shares, steps, column) for column in values.T])


def patch_on_belt(rig: Rig, size_px: tuple[int, int], direction: Direction) -> Patch | None:
    """The rows and columns of the lamp patch, in belt coordinates."""
    if rig.sorting.lamp_patch_px is None:
        return None
    left, top, width, height = rig.sorting.lamp_patch_px
    if not (0 <= left < left + width <= size_px[0] and 0 <= top < top + height <= size_px[1]):
        raise InputError("sorting.lamp_patch_px does not lie inside the picture")
    along, across, length_px = slice(left, left + width), slice(top, top + height), size_px[0]
    if direction in ("down", "up"):
        along, across, length_px = across, along, size_px[1]
    if direction in ("left", "up"):
        along = slice(length_px - along.stop, length_px - along.start)
    return across, along


class Lens:
    """Takes barrel or pincushion distortion out of frames. The ends of the view stay where they are."""

    def __init__(self, view: BeltView) -> None:
        self._maps = None
        if view.barrel:
            (width, height), half_px = view.size_px, view.size_px[view.direction in ("down", "up")] / 2
            y, x = np.mgrid[:height, :width] - np.reshape([height - 1, width - 1], (2, 1, 1)) / 2
            seen = np.linspace(1e-6, 1.15 if view.barrel < 0 else 4, 500)
            true = seen * (1 + view.barrel * seen**2) / (1 + view.barrel)
            stretch = np.interp(np.hypot(x, y) / half_px, true, seen / true)
            sources = np.dstack([x * stretch + (width - 1) / 2, y * stretch + (height - 1) / 2])
            self._maps = cv2.convertMaps(sources.astype(np.float32), None, cv2.CV_16SC2)

    def straighten(self, pixels: np.ndarray) -> np.ndarray:
        if self._maps is None:
            return pixels
        return cv2.remap(pixels, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


lens_of = lru_cache(maxsize=2)(Lens)


class BeltPicture:
    """Turns frames into belt coordinates, and knows the lanes, the lamp patch and the bare belt."""

    def __init__(self, rig: Rig, view: BeltView, light: Light) -> None:
        self.view, self.light, self.lens = view, light, lens_of(view)
        self.vertical = view.direction in ("down", "up")
        self.length_px, self.breadth_px = view.size_px[::-1] if self.vertical else view.size_px
        self.white = 2**rig.camera.bit_depth - 1
        self.patch = patch_on_belt(rig, view.size_px, view.direction)
        self.contrast = light.kernel_level - light.belt_level
        self.by_appearance = bool(light.belt_profile)
        """Kernels may then be darker than the belt, and the belt may have grooves and any colour."""
        self.faintest = light.faintest or PLAIN_CUT * self.contrast
        self.belt_colour = np.array(light.belt_colour or (light.belt_level,), np.float32)
        """Like `dark_colour`, it has one value for a rig that is judged in one channel, and else three."""
        self.dark_colour = np.broadcast_to(np.array(light.dark_level, np.float32), self.belt_colour.shape)
        self.channel = view.channel if light.belt_colour else 0
        """Of those values, the one in which plain kernels show best."""
        self.lane_of_row = np.zeros(self.breadth_px, int)
        """0 between lanes."""
        for lane, (start, end) in enumerate(view.lanes_px, 1):
            self.lane_of_row[start:end] = lane

    @classmethod
    def of(cls, rig: Rig) -> Self:
        calibration = calibration_of(rig)
        return cls(rig, calibration.view, calibration.light)

    def judged_channels(self, pixels: np.ndarray) -> np.ndarray:
        """What sorting uses of a frame: its colours, or its one channel."""
        if pixels.shape[1::-1] != self.view.size_px:
            raise InputError(
                "the frames are {}x{}, but the rig was calibrated at {}x{}".format(
                    *pixels.shape[1::-1], *self.view.size_px
                )
            )
        if self.light.belt_colour and pixels.ndim == 2:
            raise InputError("the frames are grey, but the rig was calibrated in colour")
        return pixels if self.light.belt_colour else glow_channel(pixels, self.view.channel)

    def along_belt(self, pixels: np.ndarray) -> np.ndarray:
        return turn_with_belt(self.lens.straighten(self.judged_channels(pixels)), self.view.direction)

    def lane_at(self, y: float) -> int:
        return int(self.lane_of_row[min(max(int(y), 0), self.breadth_px - 1)])

    def to_frame(self, places: np.ndarray) -> np.ndarray:
        """Pixels in the straightened frame of (n, 2) belt-picture places."""
        x, y = places.T
        x = self.length_px - x if self.view.direction in ("left", "up") else x
        return np.column_stack([y, x] if self.vertical else [x, y])


class FlatField:
    """Evens out the light on one grid of columns and rows, and takes the bare belt away.

    The belt's own shading is taken away before the kernels' is divided out, since a fill light or a
    camera's black level can make the two differ.
    """

    def __init__(self, picture: BeltPicture, xs: np.ndarray, ys: np.ndarray, belt_colour: np.ndarray) -> None:
        light = picture.light
        self.on_lanes = np.repeat(picture.lane_of_row[ys.astype(int), None] > 0, len(xs), axis=1)
        if picture.patch:
            # Its glow spreads in the lens, and straightening the picture moves it a little.
            margin_px = picture.view.kernel_px / 4 + abs(picture.view.barrel) * picture.length_px / 5
            near = (
                (side.start - margin_px < places) & (places < side.stop + margin_px)
                for side, places in zip(picture.patch, (ys, xs), strict=True)
            )
            if picture.lane_of_row[picture.patch[0]].any():
                self.on_lanes[np.ix_(*near)] = False
        terms = shading_terms(xs / picture.length_px, ys[:, None] / picture.breadth_px)
        belt, shading = np.exp(terms @ light.belt_shading), terms @ light.shading
        if light.shading_across:
            shading += across_belt(np.array(light.shading_across)[:, None], ys / picture.breadth_px)
        gain = (np.exp(-shading) * self.on_lanes)[..., None]
        if picture.by_appearance:
            profile = across_belt(np.array(light.belt_profile), ys / picture.breadth_px)
            belt = belt[..., None] * gain * profile[:, None]
        else:
            belt = (belt / belt[self.on_lanes].mean())[..., None] * gain * belt_colour
        shape = belt.shape if len(belt_colour) > 1 else belt.shape[:2]
        self._belt = belt.astype(np.float32).reshape(shape)
        self._gain = np.broadcast_to(gain, belt.shape).astype(np.float32, order="C").reshape(shape)

    def contrast(self, above_dark: np.ndarray, lamp_strength: float, left: int = 0) -> np.ndarray:
        """The difference from the bare belt, which is 0 outside the lanes."""
        columns = np.s_[:, left : left + above_dark.shape[1]]
        contrast = cv2.multiply(above_dark, self._gain[columns], scale=1 / lamp_strength)
        contrast -= self._belt[columns]
        return contrast

    def gain_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(n, channels), at n points of the grid."""
        return self._gain[rows, columns].reshape(len(rows), -1)

    def bare_belt(self, left: int, width: int) -> np.ndarray:
        """As it is with the light evened out."""
        return self._belt[:, left : left + width]
