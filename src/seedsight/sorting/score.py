"""From what is measured of a kernel to the one number that a threshold turns into a bin.

That is its glow. A rig that sorts by appearance has a score in its place, which the code calls glow too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.errors import InputError
from seedsight.sorting.rig import AppearanceCalibration, ColourCalibration, RigCalibration
from seedsight.sorting.vision.looks import SHAPE_FEATURES, Looks, describe, opponent_logs

KEEP_SCORE = 10.0
"""The score of a typical kernel to keep, or of one whose class a model is sure of."""
CLASS_THRESHOLD = 27.18
_LEAST_LEVEL = 0.1


class Colours(NamedTuple):
    """Of n objects, as (n, channels), in camera units and corrected for shading and lamp."""

    peaks: np.ndarray
    """The brightest part."""
    means: np.ndarray


class GlowScores(NamedTuple):
    glows: np.ndarray
    """Higher is more like the kernels to reject."""
    brightness: np.ndarray
    """Of the brightest part, in the marker's channel."""
    strange: np.ndarray
    """Whether it looks unlike any kernel to keep, whatever its glow."""


Score = Callable[[Any], GlowScores]
"""It takes `Colours` on a rig that sorts by glow, and else `Looks`."""


def unscored(looks: Looks) -> GlowScores:
    """For filming references, before anything has been learnt."""
    ones = np.ones(len(looks.means))
    return GlowScores(ones, ones, ones < 0)


class BrightestPart:
    """Glow as the brightness of one channel."""

    def __init__(self, channel: int = 0) -> None:
        self._channel = channel

    def __call__(self, colours: Colours) -> GlowScores:
        peaks = colours.peaks[:, self._channel].clip(_LEAST_LEVEL)
        return GlowScores(peaks, peaks, np.zeros(len(peaks), bool))


def colour_logs(colours: Colours, channel: int, floor: float) -> np.ndarray:
    """(n, 4): logarithms of the brightest part and the mean in the marker's channel, and of two hues.

    Each rises with that channel, so with weights of 0 or more, more marker light never means less glow.
    """
    means = np.log(colours.means.clip(0) + floor)
    peaks, own = np.log(colours.peaks[:, channel].clip(_LEAST_LEVEL)), means[:, channel]
    return np.column_stack([peaks, own, *(own - means[:, other] for other in range(3) if other != channel)])


class ColourScore:
    """Glow as a weighted product of brightness and hue, which calibration learnt from both references."""

    def __init__(self, colour: ColourCalibration) -> None:
        self._colour, self._weights = colour, np.array(colour.weights)
        self._lows, self._highs = np.transpose(colour.plain_ranges)

    def __call__(self, colours: Colours) -> GlowScores:
        logs = colour_logs(colours, self._colour.channel, self._colour.floor)
        strange = ((logs[:, 1:] < self._lows) | (logs[:, 1:] > self._highs)).any(1)
        return GlowScores(self._colour.scale * np.exp(logs @ self._weights), np.exp(logs[:, 0]), strange)


def distances(features: np.ndarray, usual: np.ndarray, spreads: np.ndarray, *, channels: int) -> np.ndarray:
    """In a last axis, how many spreads each kernel is from the usual.

    That is in shape, in mean colour, in all else, and in its worst feature. Taken together, many usual
    features would hide a few that are not.
    """
    squares = ((features - usual) / spreads) ** 2
    parts = np.split(squares, [SHAPE_FEATURES, SHAPE_FEATURES + channels], axis=-1)
    return np.sqrt(np.stack([*(part.mean(-1) for part in parts), squares.max(-1)], axis=-1))


def class_glows(class_scores: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Below CLASS_THRESHOLD if the model found only classes that are kept, and the lower the surer it is.

    Finding nothing keeps a kernel only for a model that knows nothing but the kind to reject.
    """
    for_it, against = (class_scores[:, which].max(1, initial=0) for which in (kept, ~kept))
    sureness = np.where(against > 0, -against, np.where(for_it > 0, for_it, -0.1 if kept.any() else 0.5))
    asked = ~np.isnan(class_scores[:, 0])
    return np.where(asked, KEEP_SCORE * np.exp(1 - sureness), KEEP_SCORE)


class AppearanceScore:
    """A score from shape, colour, pattern and texture, or from a model's classes."""

    def __init__(self, learnt: AppearanceCalibration, detector: Detector) -> None:
        if learnt.model_sha256 not in (None, detector.sha256):
            raise InputError("the rig's model has changed since calibration; calibrate again")
        self._learnt, self._weights = learnt, np.array(learnt.weights)
        self._kept_classes = np.isin(detector.info.classes, learnt.keep_classes)
        self._usual, self._spreads, self._reach = (
            np.array([getattr(look, name) for look in learnt.looks]) for name in ("usual", "spreads", "reach")
        )

    def __call__(self, looks: Looks) -> GlowScores:
        learnt, features = self._learnt, describe(looks, self._learnt.floor)
        if features.shape[1] != len(self._weights):
            raise InputError("[appearance] does not have a weight for each feature; calibrate again")
        if learnt.model_sha256:
            glows = class_glows(looks.class_scores, self._kept_classes)
        else:
            glows = np.exp((features @ self._weights + learnt.offset).clip(-20, 20))
        far = distances(features[:, None], self._usual, self._spreads, channels=looks.means.shape[1])
        like_keep, like_reject = np.all(far <= self._reach, axis=2).T
        strange = ~(like_keep | like_reject & (glows > learnt.threshold))
        return GlowScores(glows, np.exp(opponent_logs(looks.means, learnt.floor)[:, 0]), strange)


def score_of(calibration: RigCalibration, detector: Detector) -> Score:
    if calibration.appearance:
        return AppearanceScore(calibration.appearance, detector)
    return ColourScore(calibration.colour) if calibration.colour else BrightestPart()
