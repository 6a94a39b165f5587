"""Signs that the light is no longer as calibrated, in the frame and in the kernels of each lane."""

import math
from collections import deque
from itertools import repeat
from statistics import median

import numpy as np

from seedsight.sorting.rig import Light, Population, RigCalibration, Sorting
from seedsight.sorting.safety.alarms import AlarmKind, Finding, name_lanes
from seedsight.sorting.vision.exposure import Exposure, lamp_is_watched
from seedsight.sorting.vision.tracking import Sighted

MAX_SATURATED_SHARE = 0.25
MAX_RISE = 0.3
LANE_BELT_DROP = 0.35
"""One lane's belt is measured less exactly than the whole, and a smaller loss shows in the kernels."""
POPULATION_DROP = 0.2
SUDDEN_DROP = 0.4
"""One kernel that lies still and changes this much is enough."""
_ROUNDING_COUNTS = 1.5
_MEDIANS_OF = (5, 21)
"""Few kernels show a large loss at once, and more show a small one."""


def check_exposure(exposure: Exposure, calibration: RigCalibration, sorting: Sorting) -> Finding | None:
    light = calibration.light
    if exposure.saturated_share > MAX_SATURATED_SHARE:
        return AlarmKind.SATURATION, f"{exposure.saturated_share:.0%} of the belt's picture is saturated"
    rise = MAX_RISE + 4 * light.lamp_spread
    allowed = max(rise * light.belt_level, 0.1 * (light.kernel_level - light.belt_level))
    if exposure.belt_level > light.belt_level + allowed:
        return (
            AlarmKind.STRAY_LIGHT,
            f"the belt's level is {exposure.belt_level:.1f}, against {light.belt_level:.1f} at calibration",
        )
    if calibration.appearance and (problem := _belt_looks_otherwise(exposure, light, sorting)):
        return AlarmKind.LAMP, problem
    if not lamp_is_watched(light):
        return None
    share, least = exposure.lamp_level / light.lamp_level, 1 - sorting.lamp_drop - 4 * light.lamp_spread
    if sorting.lamp_patch_px and share > 1 + rise:  # a new or moved patch would hide a fall
        return AlarmKind.LAMP, f"the lamp patch is {share:.1f} times as bright as at calibration"
    # Plain lists, since NumPy is slower on so few numbers. A lane that shows no belt is NaN, and never dim.
    belts = zip(exposure.lane_levels.tolist(), light.lane_levels or repeat(light.belt_level), strict=False)
    patches = zip(exposure.patch_levels.tolist(), light.patch_levels, strict=False)
    dim = [
        (now / then, lane)
        for levels, limit in ((belts, min(least, 1 - LANE_BELT_DROP)), (patches, least))
        for lane, (now, then) in enumerate(levels, 1)
        if then >= 1 and now < limit * then
    ]
    if dim:
        share = min(dim)[0]
    elif share >= least:
        return None
    where = name_lanes([lane for _, lane in dim] or range(1, len(exposure.lane_levels) + 1))
    return AlarmKind.LAMP, f"the light has fallen to about {max(share, 0):.0%} of its strength in {where}"


def _belt_looks_otherwise(exposure: Exposure, light: Light, sorting: Sorting) -> str | None:
    """By appearance, more light or another colour of light is as bad as less."""
    assert exposure.belt_colour is not None
    share = sorting.lamp_drop + 4 * light.lamp_spread
    colour, usual = exposure.belt_colour.tolist(), light.belt_colour or (light.belt_level,)
    if any(
        abs(now - then) > max(share * then, _ROUNDING_COUNTS) for now, then in zip(colour, usual, strict=True)
    ):
        now, then = ("/".join(f"{level:.0f}" for level in levels) for levels in (colour, usual))
        return f"the light has changed: the bare belt shows as {now}, against {then} at calibration"
    if sorting.lamp_patch_px and exposure.lamp_level > (1 + share) * light.lamp_level:
        return (
            f"the lamp patch is {exposure.lamp_level / light.lamp_level:.1f} times as bright as at "
            "calibration"
        )
    levels = np.array(light.lane_levels or light.belt_level)
    bright = exposure.lane_levels > levels / (1 - LANE_BELT_DROP) + _ROUNDING_COUNTS
    return (
        f"the light has risen in {name_lanes((np.flatnonzero(bright) + 1).tolist())}"
        if bright.any()
        else None
    )


class LaneLight:
    """Catches a failing lamp or a dirty lens by one lane's kernels, even where the belt looks normal."""

    def __init__(self, calibration: RigCalibration, lane: int) -> None:
        self._glow, self._where = calibration.glow, name_lanes([lane])
        plain, marker = self._glow.plain, self._glow.fluorescent[0]
        self._plain_limit = plain.glow_at(3)
        self._marker_limit = marker.glow_at(2)
        self._plain_shows_lamp = calibration.light.lamp_share > POPULATION_DROP
        self._plain: deque[float] = deque(maxlen=max(_MEDIANS_OF))
        self._marked: deque[tuple[int, float]] = deque(maxlen=max(_MEDIANS_OF))
        self._changed: deque[bool] = deque(maxlen=12)
        self._count = 0

    def add(self, sighted: Sighted) -> Finding | None:
        """Take each sighting of a lone, whole kernel."""
        track, sighting, first = sighted
        if not first:
            if track.glow <= self._plain_limit and not self._plain_shows_lamp:
                return None
            left = min(seen.brightness for seen in track.sightings.values()) / track.brightness
            self._changed.append(left < 1 - POPULATION_DROP)
            if left > 1 - SUDDEN_DROP and sum(self._changed) < 5:
                return None
            self._changed.clear()
            return AlarmKind.LAMP, f"kernels in {self._where} changed in brightness as they crossed the view"
        self._count += 1
        if sighting.glow <= self._plain_limit:
            self._plain.append(sighting.brightness)
            if share := _sunk(list(self._plain), self._glow.plain_brightness):
                return AlarmKind.LAMP, f"plain kernels in {self._where} have {share:.0%} of their brightness"
        elif sighting.glow < self._marker_limit:
            self._marked.append((self._count, sighting.glow))
            # In a lot without this marker, only the brightest plain kernels would end up here.
            glows = [glow for count, glow in self._marked if count > self._count - 10 * len(self._marked)]
            if share := _sunk(glows, self._glow.fluorescent[0], _MEDIANS_OF[-1:]):
                return AlarmKind.LAMP, f"glowing kernels in {self._where} have {share:.0%} of their glow"
        return None

    def forget(self) -> None:
        """Drop what was measured under a light that is known to have been wrong."""
        for recent in (self._plain, self._marked, self._changed):
            recent.clear()


def _sunk(values: list[float], reference: Population, counts: tuple[int, ...] = _MEDIANS_OF) -> float | None:
    """The latest kernels' share of the reference's level, if it is lower than chance allows."""
    if not values or values[-1] >= (1 - POPULATION_DROP) * reference.glow:  # this one lowered no median
        return None
    for count in counts:
        share = median(values[-count:]) / reference.glow
        chance = 1.25 * reference.spread * (6 / math.sqrt(count) + 2 / math.sqrt(reference.count))
        if len(values) >= count and share < min(1 - POPULATION_DROP, math.exp(-chance)):
            return share
    return None
