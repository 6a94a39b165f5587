"""Telling a video that was saved differently from its references from one filmed under a weak lamp.

A codec's rounding moves every pixel by the same few counts, which on a dark belt looks like a weak lamp.
But rounding moves all lanes alike, and leaves the plain kernels as bright as ever. Correcting it proves
nothing about the lamp, which each lane must still show to work.
"""

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.sorting.calibration.steps import Footage
from seedsight.sorting.rig import Rig, calibration_of
from seedsight.sorting.rig_file import change_rig
from seedsight.sorting.safety.light_checks import check_exposure
from seedsight.sorting.score import score_of
from seedsight.sorting.verdicts import flaw
from seedsight.sorting.vision.geometry import BeltPicture
from seedsight.sorting.vision.watcher import BeltWatcher

MAX_SHIFT = 3.0
"""In counts: one of brightness and one of colour, as a codec keeps them, come to nearly this in RGB."""
_LANES_DIFFER = 0.75
_ENOUGH_KERNELS = 150
_MIN_KERNELS = 5


def without_black_shift(footage: Footage, rig: Rig, detector: Detector) -> tuple[Rig, float]:
    """The rig with the video's own black, and how far that lies above the references' in counts."""
    watcher, light = _watcher(rig, detector), calibration_of(rig).light
    exposure, picture = watcher.measure(next(iter(footage()))), watcher.picture
    shifts = np.atleast_1d(watcher.meter.belt_colour(watcher.along_belt, exposure) - picture.belt_colour)
    largest = float(shifts[np.abs(shifts).argmax()])
    lanes_apart = np.ptp(exposure.lane_levels - (light.lane_levels or light.belt_level))
    least = rig.sorting.lamp_drop / 2 * light.belt_level
    if not (least < abs(largest) <= MAX_SHIFT and lanes_apart <= _LANES_DIFFER):
        return rig, 0.0
    dark = (picture.dark_colour + shifts).astype(float).round(3).tolist()
    shifted = change_rig(rig, light={"dark_level": dark if len(dark) > 1 else dark[0]})
    return (shifted, largest) if _plain_kernels_agree(footage, shifted, detector) else (rig, 0.0)


def _watcher(rig: Rig, detector: Detector) -> BeltWatcher:
    return BeltWatcher(rig, BeltPicture.of(rig), detector, score_of(calibration_of(rig), detector))


def _plain_kernels_agree(footage: Footage, rig: Rig, detector: Detector) -> bool:
    """Judged on the first of them, for as long as the light stays as it began."""
    calibration, watcher = calibration_of(rig), _watcher(rig, detector)
    levels: list[float] = []
    for frame in footage():
        exposure = watcher.measure(frame)
        if len(levels) >= _ENOUGH_KERNELS or check_exposure(exposure, calibration, rig.sorting):
            break
        lone = (track for track in watcher.look(exposure) if flaw(track, calibration.view.kernel_px) is None)
        levels += [track.brightness for track in lone if track.glow <= calibration.glow.threshold]
    if len(levels) < _MIN_KERNELS:
        return False
    plain = calibration.glow.plain_brightness
    allowed = max(rig.sorting.lamp_drop, 3 * plain.spread / np.sqrt(len(levels)))
    return bool(abs(np.median(levels) / plain.glow - 1) <= allowed)
