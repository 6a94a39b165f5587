"""A quick look at each whole frame: how it is lit, and a thumbnail for following the belt."""

from dataclasses import dataclass

import cv2
import numpy as np

from seedsight.errors import InputError
from seedsight.sorting.rig import Light, Rig
from seedsight.sorting.vision.geometry import (
    PLAIN_CUT,
    BeltPicture,
    FlatField,
    difference_from_belt,
    glow_channel,
    minus_dark,
    turn_with_belt,
)

MIN_LAMP_STRENGTH = 0.25
"""Correcting a weaker lamp would turn noise into kernels."""
_HALO = np.ones((3, 5), np.uint8)


@dataclass(frozen=True, slots=True, kw_only=True)
class Exposure:
    belt_level: float
    lamp_level: float
    lane_levels: np.ndarray
    """The bare belt in each lane, or NaN where none shows."""
    patch_levels: np.ndarray
    """The lamp patch over each lane, or 0 where it does not reach."""
    lamp_strength: float
    """1 as calibrated, and never more: a brighter lamp must not make glowing kernels look plain."""
    saturated_share: float
    repeated: bool
    """The same pixels as in the frame before, noise included."""
    thumbnail: np.ndarray
    """Objects only, 0 to 1."""
    clear: np.ndarray
    """Which of the meter's samples show bare belt."""
    belt_colour: np.ndarray | None = None
    """By appearance: the bare belt's mean in each channel."""


def lamp_is_watched(light: Light) -> bool:
    """Whether the belt or patch is bright and steady enough to show the lamp's strength."""
    return light.lamp_level >= 1 and light.lamp_spread <= 0.08


def _mean_colour(pixels: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(pixels, where.view(np.uint8))[: 1 if pixels.ndim == 2 else 3])


class ExposureMeter:
    def __init__(self, picture: BeltPicture, rig: Rig) -> None:
        self._picture, self._bit_depth = picture, rig.camera.bit_depth
        self._dark_level = float(picture.dark_colour[picture.channel])
        self.step_px = max(1, round(picture.view.kernel_px / 8))
        self._rows = np.flatnonzero(picture.lane_of_row)[:: 3 * self.step_px]
        columns = np.arange(0, picture.length_px, self.step_px)
        belt_colour = picture.belt_colour if picture.by_appearance else np.array([picture.light.belt_level])
        self._flat = FlatField(picture, columns, self._rows, belt_colour)
        self._in_colour = len(belt_colour) > 1
        self._dark = picture.dark_colour if self._in_colour else picture.dark_colour[[picture.channel]]
        self._contrast = picture.contrast
        if picture.by_appearance:  # the kernels to reject may be far fainter, and must be followed too
            self._contrast = min(picture.contrast, 2 * picture.faintest / PLAIN_CUT)
        lanes = np.arange(1, len(picture.view.lanes_px) + 1)[:, None]
        self._lane_rows = (picture.lane_of_row[self._rows] == lanes).astype(np.float32)
        self._previous, self._strength = np.empty(0), 1.0
        if picture.patch:
            over = picture.lane_of_row[picture.patch[0]] == lanes
            covered = over.sum(1, keepdims=True) > np.diff(picture.view.lanes_px) / 2
            self._patch_rows = over * covered / np.maximum(over.sum(1, keepdims=True), 1)

    def read(self, pixels: np.ndarray, along_belt: np.ndarray) -> Exposure:
        """Take a frame as it came, and as `BeltPicture.along_belt` gives it."""
        picture, light = self._picture, self._picture.light
        colours = samples = self._sample(along_belt, picture.channel)
        if self._in_colour:
            colours = cv2.merge(
                [samples if n == picture.channel else self._sample(along_belt, n) for n in range(3)]
            )
        white = 2**self._bit_depth - 1
        if (samples.dtype == np.uint8) != (self._bit_depth == 8) or samples.max() > white:
            raise InputError(
                f"the frames do not have the {self._bit_depth} bits that camera.bit_depth states"
            )
        repeated, self._previous = np.array_equal(samples, self._previous), samples
        above_dark = minus_dark(colours, self._dark)
        raw, contrast = glow_channel(above_dark, picture.channel), self._difference(above_dark)
        # Means away from all objects resolve far less than one count.
        clear = self._clear_belt(contrast)
        sums, counts = (self._lane_rows @ values.sum(1, dtype=np.float32) for values in (raw * clear, clear))
        belt_level = float(sums.sum() / counts.sum() if counts.any() else np.median(raw))
        lamp_level, patch_levels = self._read_patch(pixels) or (belt_level, np.zeros(len(sums)))
        if lamp_is_watched(light):
            strength = min(max(lamp_level / light.lamp_level + 3 * light.lamp_spread, MIN_LAMP_STRENGTH), 1)
            if strength != self._strength:
                self._strength = strength
                contrast = self._difference(above_dark)
        contrast *= 1 / self._contrast
        contrast -= PLAIN_CUT
        if ends := round(abs(picture.view.barrel) / 2 * contrast.shape[1]):  # the least well straightened
            contrast[:, :ends] = contrast[:, -ends:] = 0
        rows = max(1, len(contrast) // 2)
        return Exposure(
            belt_level=belt_level,
            lamp_level=lamp_level,
            lane_levels=sums / np.where(counts > 20, counts, np.nan),
            patch_levels=patch_levels,
            lamp_strength=self._strength,
            saturated_share=np.count_nonzero(samples >= int(0.98 * white)) / samples.size,
            repeated=repeated,
            thumbnail=cv2.resize(contrast.clip(0, 1, out=contrast)[: 2 * rows], (raw.shape[1], rows)),
            clear=clear,
            belt_colour=_mean_colour(above_dark, clear) if picture.by_appearance else None,
        )

    def belt_colour(self, along_belt: np.ndarray, exposure: Exposure) -> np.ndarray:
        """The bare belt's mean in each channel that is judged."""
        if exposure.belt_colour is not None:
            return exposure.belt_colour
        picture, samples = self._picture, along_belt[self._rows, :: self.step_px]
        if not exposure.clear.any():
            return picture.belt_colour
        return samples[exposure.clear].mean(0) - picture.dark_colour

    def _sample(self, along_belt: np.ndarray, channel: int) -> np.ndarray:
        return np.ascontiguousarray(glow_channel(along_belt, channel)[self._rows, :: self.step_px])

    def _difference(self, above_dark: np.ndarray) -> np.ndarray:
        contrast, picture = self._flat.contrast(above_dark, self._strength), self._picture
        return difference_from_belt(contrast, picture.belt_colour) if picture.by_appearance else contrast

    def _clear_belt(self, contrast: np.ndarray) -> np.ndarray:
        few = contrast[::3, ::8].ravel()
        median = float(np.partition(few, few.size // 2)[few.size // 2])
        objects = contrast > median + 0.5 * PLAIN_CUT * self._contrast
        return self._flat.on_lanes > cv2.dilate(objects.view(np.uint8), _HALO).view(bool)

    def _read_patch(self, pixels: np.ndarray) -> tuple[float, np.ndarray] | None:
        view, patch = self._picture.view, self._picture.patch
        if patch is None:
            return None
        rows = turn_with_belt(glow_channel(pixels, view.channel), view.direction)[patch].mean(1)
        return float(rows.mean()) - self._dark_level, self._patch_rows @ (rows - self._dark_level)
