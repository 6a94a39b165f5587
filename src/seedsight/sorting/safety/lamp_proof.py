"""Whether the lamp was shown to work in a kernel's lane, at the time when that kernel was seen.

Under a dead lamp and a fill light every kernel looks plain, so looking plain is never enough.
"""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from statistics import median

from seedsight.sorting.rig import GlowCalibration, RigCalibration, Sorting
from seedsight.sorting.safety.alarms import AlarmKind, Finding, name_lanes
from seedsight.sorting.vision.exposure import lamp_is_watched
from seedsight.sorting.vision.sightings import Sighting
from seedsight.sorting.vision.tracking import Sighted, Track

FALSE_ALARM_CHANCE = 1e-9
NEARLY_CLEAN_SHARE = 0.03
"""In a lot with no more glow than this, a patch beside the lanes stands in for one over each."""
_SUSPECT_CHANCE = 0.003
_NEAR_CROSSINGS = 2
_EMPTY_SLOTS = 25
_UNPROVEN_RUN = 8
_FAINT_LIMIT = 2
_LOT_SHINES = 24
_CLEAR_SPREADS = 4.5


class Shine(Enum):
    FAINT = auto()
    DIMMER_MARKER = auto()
    BRIGHTEST_MARKER = auto()


@dataclass
class _Lane:
    glowing_s: deque[float] = field(default_factory=lambda: deque(maxlen=256))
    plain_s: deque[float] = field(default_factory=lambda: deque(maxlen=256))
    """When a kernel was seen to glow, and when plain kernels were seen to be lit by the lamp."""
    faint: float = math.inf
    """Kernels that glowed faintly since the last one that glowed like the brightest marker."""
    plain_levels: deque[float] = field(default_factory=lambda: deque(maxlen=5))
    plain_level: float = 0.0
    """Their median, once there are three."""
    kernels: int = 0
    glowing: int = 0
    """Lone ones in this lane, since a glowing kernel last proved the lamp here."""
    all_kernels_then: int = 0
    all_glowing_then: int = 0
    """The counts of all lanes together at that moment."""
    unproven_run: int = 0
    last_seen: int = 0
    """The number of its latest kernel, counted over all lanes."""


def marker_glows(glow: GlowCalibration) -> tuple[float, float]:
    """From which glow a kernel shows a marker at about its full strength, and from which the brightest."""
    clear = glow.plain.glow_at(_CLEAR_SPREADS)
    dimmest, brightest = glow.fluorescent[0], glow.fluorescent[-1]
    least = max(dimmest.glow_at(-2), clear)
    return least, max(brightest.glow_at(-1.5), least)


def plain_proof_level(calibration: RigCalibration) -> float | None:
    """The brightness from which plain kernels prove the lamp, or None if they vary too much to show it."""
    plain, share = calibration.glow.plain_brightness, 1 - 0.4 * calibration.light.lamp_share
    return plain.glow * share if math.log(share) < -plain.spread else None


def patched_lanes(calibration: RigCalibration) -> set[int]:
    light = calibration.light
    levels = light.patch_levels if lamp_is_watched(light) else ()
    return {lane for lane, level in enumerate(levels, 1) if level > 2 * light.belt_level + 1}


class LampProof:
    def __init__(self, calibration: RigCalibration, sorting: Sorting) -> None:
        self._lanes = {lane: _Lane() for lane in range(1, len(calibration.view.lanes_px) + 1)}
        self._threshold, self._expected_share = calibration.glow.threshold, sorting.glowing_share or 0
        self._marker_glow, self._brightest_glow = marker_glows(calibration.glow)
        self._plain_level, self._patched = (
            plain_proof_level(calibration) or math.inf,
            patched_lanes(calibration),
        )
        plain = calibration.glow.plain
        self._faint_glow = max(self._threshold, plain.glow_at(2.5))
        self._shines: deque[Shine] = deque(maxlen=_LOT_SHINES)
        self._seen = self._kernels = self._glowing = 0
        self._has_patch = bool(sorting.lamp_patch_px) and lamp_is_watched(calibration.light)

    def add(self, sighted: Sighted, number: int) -> Finding | None:
        """Take each sighting of a recognised kernel in this lane, as soon as it is made."""
        (_, sighting, first), lane = sighted, self._lanes[number]
        marked, plain = sighting.glow >= self._marker_glow, sighting.glow <= self._threshold
        if first:
            self._count(sighting, lane)
        if marked:
            lane.glowing_s.append(sighting.time_s)
            if self._at_full_strength(lane):
                lane.kernels = lane.glowing = 0
                lane.all_kernels_then, lane.all_glowing_then = self._kernels, self._glowing
        elif plain and min(sighting.brightness, lane.plain_level) >= self._plain_level:
            lane.plain_s.append(sighting.time_s)
        if first and self._chance_of_no_glow(lane) < FALSE_ALARM_CHANCE:
            dark = (n for n, other in self._lanes.items() if self._chance_of_no_glow(other) < _SUSPECT_CHANCE)
            return (
                AlarmKind.LAMP,
                f"none of the last {lane.kernels} kernels glowed fully in {name_lanes(dark)}",
            )
        return self._empty_lanes() if first and self._seen % len(self._lanes) == 0 else None

    def proves(self, track: Track, number: int) -> bool:
        """Whether the lamp worked while the kernel crossed the view, or both just before and just after."""
        lane, seen_s = self._lanes[number], [sighting.time_s for sighting in track.sightings.values()]
        first_s, last_s = min(seen_s), max(seen_s)
        near_s = _NEAR_CROSSINGS * (last_s - first_s)
        for proofs_s in (lane.plain_s, lane.glowing_s) if self._at_full_strength(lane) else (lane.plain_s,):
            before, after = bisect_right(proofs_s, last_s) - 1, bisect_left(proofs_s, first_s)
            both = before >= 0 and after < len(proofs_s)
            if both and proofs_s[before] >= first_s - near_s and proofs_s[after] <= last_s + near_s:
                return True
        return number in self._patched or self._side_patch_stands_in(lane)

    def note_outcome(self, number: int, *, proven: bool) -> Finding | None:
        """Take the last word on each kernel that looked plain."""
        self._lanes[number].unproven_run = 0 if proven else self._lanes[number].unproven_run + 1
        if self._lanes[number].unproven_run < _UNPROVEN_RUN:
            return None
        where = name_lanes(n for n, lane in self._lanes.items() if lane.unproven_run)
        return (
            AlarmKind.LAMP_UNPROVEN,
            f"nothing shows that the lamp works in {where}, so all there is rejected",
        )

    def forget(self) -> None:
        """After a fault of the light, the lamp must be proven anew."""
        self._lanes = {number: _Lane() for number in self._lanes}
        self._shines.clear()
        self._seen = self._kernels = self._glowing = 0

    def _empty_lanes(self) -> Finding | None:
        """With little fill light, a dead lamp shows no kernels at all."""
        limit = _EMPTY_SLOTS * (len(self._lanes) - 1)
        if empty := [number for number, lane in self._lanes.items() if self._seen - lane.last_seen > limit]:
            return AlarmKind.LAMP_UNPROVEN, f"no kernel shows in {name_lanes(empty)}: it is unlit, or not fed"
        return None

    def _count(self, sighting: Sighting, lane: _Lane) -> None:
        marked = sighting.glow >= self._marker_glow
        lane.last_seen = self._seen = self._seen + 1
        if sighting.glow >= self._brightest_glow:
            lane.faint = 0
            self._shines.append(Shine.BRIGHTEST_MARKER)
        elif sighting.glow > self._faint_glow:
            lane.faint += not marked
            self._shines.append(Shine.DIMMER_MARKER if marked else Shine.FAINT)
        if sighting.shared:  # its glow is that of the whole cluster
            return
        if sighting.glow <= self._threshold:
            lane.plain_levels.append(sighting.brightness)
            lane.plain_level = median(lane.plain_levels) if len(lane.plain_levels) >= 3 else 0
        lane.kernels, self._kernels = lane.kernels + 1, self._kernels + 1
        lane.glowing, self._glowing = lane.glowing + marked, self._glowing + marked

    def _others(self, lane: _Lane) -> tuple[int, int]:
        """The other lanes' lone kernels, and the glowing ones, since this lane's lamp was last proven."""
        return (
            self._kernels - lane.all_kernels_then - lane.kernels,
            self._glowing - lane.all_glowing_then - lane.glowing,
        )

    def _at_full_strength(self, lane: _Lane) -> bool:
        """A bright marker under a weak lamp looks like a dim one, but then the dim one is faint too.

        So a lane needs the brightest marker, unless the whole lot has shown that it holds only a dimmer one.
        """
        return lane.faint < _FAINT_LIMIT or (
            self._shines.count(Shine.DIMMER_MARKER) >= _LOT_SHINES - _FAINT_LIMIT
            and Shine.BRIGHTEST_MARKER not in self._shines
        )

    def _side_patch_stands_in(self, lane: _Lane) -> bool:
        """Not once the lot is known to glow, since this lane should then glow too."""
        kernels, glowing = self._others(lane)
        return (
            self._has_patch
            and self._expected_share <= NEARLY_CLEAN_SHARE
            and glowing <= 2 + NEARLY_CLEAN_SHARE * kernels
            and self._chance_of_no_glow(lane) > _SUSPECT_CHANCE
        )

    def _chance_of_no_glow(self, lane: _Lane) -> float:
        """Under a good lamp, given the share that is expected, or else the other lanes' glowing kernels."""
        kernels, glowing = self._others(lane)
        by_others = (kernels / max(kernels + lane.kernels, 1)) ** glowing
        return min((1 - 0.9 * self._expected_share) ** lane.kernels, by_others)
