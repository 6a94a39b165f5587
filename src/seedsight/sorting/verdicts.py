"""The clean bin must be earned: seen by every station, alone, lying still, and confidently one to keep."""

import math
from typing import NamedTuple

from seedsight.sorting.results import Reason
from seedsight.sorting.rig import RigCalibration
from seedsight.sorting.vision.tracking import Track
from seedsight.sorting.vision.watcher import STATIONS

ROLLING_LENGTHS = 0.3


class Limits(NamedTuple):
    """The most glow, and the least width, of a kernel for the clean bin."""

    glow: float
    width_px: float


def flaw(track: Track, kernel_px: float) -> Reason | None:
    """What, apart from its glow and its neighbours, keeps a kernel out of the clean bin."""
    if track.shared:
        return Reason.DOUBLE
    if len(track.sightings) < len(STATIONS):
        return Reason.BARELY_SEEN
    if len(track.lanes) > 1 or track.cut:
        return Reason.OFF_LANE
    if not track.recognised:
        return Reason.UNRECOGNISED
    if abs(track.drift_px) > ROLLING_LENGTHS * kernel_px:
        return Reason.ROLLING
    return None


def judge(track: Track, calibration: RigCalibration, *, fluorescent_chance: float, limits: Limits) -> Reason:
    """What the kernel itself shows. The lamp and the gates can still take a PLAIN away."""
    glow = calibration.glow
    if reason := flaw(track, calibration.view.kernel_px):
        return reason
    if track.glow > limits.glow:
        return Reason.FLUORESCENT if fluorescent_chance >= 0.5 else Reason.DOUBTFUL
    if track.has_neighbour:
        return Reason.DOUBLE
    if track.brightness < glow.plain_brightness.glow * math.exp(-max(4 * glow.plain_brightness.spread, 0.5)):
        return Reason.TOO_DIM
    if sum(sighting.strange for sighting in track.sightings.values()) > len(track.sightings) / 2:
        return Reason.ODD_COLOUR
    return Reason.BROKEN if track.width_px < limits.width_px else Reason.PLAIN


def judge_look(track: Track, calibration: RigCalibration, *, reject_chance: float) -> Reason:
    """The same for a rig that sorts by appearance. PLAIN is recorded as WANTED."""
    if reason := flaw(track, calibration.view.kernel_px):
        return reason
    if track.glow > calibration.glow.threshold and not all(s.strange for s in track.sightings.values()):
        return Reason.UNWANTED if reject_chance >= 0.5 else Reason.DOUBTFUL
    if any(sighting.strange for sighting in track.sightings.values()):
        return Reason.UNFAMILIAR
    return Reason.DOUBLE if track.has_neighbour else Reason.PLAIN
