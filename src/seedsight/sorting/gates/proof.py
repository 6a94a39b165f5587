"""The stored proof of timing: whether it still holds, and where it says that each gate is."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from seedsight.media.addresses import hide_passwords
from seedsight.sorting.rig import ProvenWindow, Rig, Timing, calibration_of
from seedsight.sorting.safety.alarms import name_lanes

SPEED_TOLERANCE = 0.1
"""A proof holds for speeds this much below its slowest and above its fastest."""
GEOMETRY = (
    *("camera.address", "camera.exposure_us", "camera.frame_rate_hz", "camera.pixel_format"),
    *("camera.line_rate_hz", "camera.delay_ms", "belt.lanes", "belt.view_mm", "belt.encoder_mm_per_count"),
    *("gates.address", "gates.kind", "gates.distance_mm", "gates.travel_ms", "gates.zone_mm"),
    *("gates.slack_mm", "view.size_px", "view.direction"),
)
"""The settings that decide when a gate meets its kernel."""
_LANE_SHIFT_LENGTHS = 0.5
_BARREL_CHANGE = 0.005
"""Calibrating again finds the lanes and the lens a little different, though nothing has moved."""


@dataclass(frozen=True)
class GateAim:
    """Where one lane's gate acts."""

    distance_mm: float
    """From the middle of the view, in the picture's own scale."""
    delay_s: float = 0.0
    """The camera's and the gate's, beyond what the rig's settings say."""
    slowest_mm_s: float = 0.0
    fastest_mm_s: float = float("inf")

    def at(self, speed_mm_s: float) -> float:
        """The distance to aim for. A delay makes the gate seem nearer on a faster belt."""
        return self.distance_mm - self.delay_s * speed_mm_s

    def holds_at(self, speed_mm_s: float) -> bool:
        return self.slowest_mm_s <= speed_mm_s <= self.fastest_mm_s


def aim_from(windows: Sequence[ProvenWindow], distance_mm: float) -> GateAim:
    """Draw the line through one lane's windows. One speed cannot tell a delay from a distance."""
    slow, fast = (pick(windows, key=attrgetter("speed_mm_s")) for pick in (min, max))
    faster_mm_s = fast.speed_mm_s - slow.speed_mm_s
    delay_s = (slow.middle_mm - fast.middle_mm) / faster_mm_s if faster_mm_s else 0.0
    return GateAim(
        distance_mm + fast.middle_mm + delay_s * fast.speed_mm_s,
        delay_s,
        (1 - SPEED_TOLERANCE) * slow.speed_mm_s,
        (1 + SPEED_TOLERANCE) * fast.speed_mm_s,
    )


def gate_aims(rig: Rig) -> dict[int, GateAim]:
    """By lane: as proven, or else as the settings say, which will do for a video or a simulation."""
    assert rig.gates
    windows, distance_mm, aims = valid_windows(rig), rig.gates.distance_mm, {}
    for lane in range(1, rig.belt.lanes + 1):
        own = [window for window in windows if window.lane == lane]
        aims[lane] = aim_from(own, distance_mm) if own else GateAim(distance_mm)
    return aims


def valid_windows(rig: Rig) -> tuple[ProvenWindow, ...]:
    return rig.timing.windows if rig.timing and not _change_since(rig.timing, rig) else ()


def proof_problem(rig: Rig) -> str | None:
    """Why the rig's gates may not sort a lot, or None if they may."""
    if rig.timing is None:
        return "the timing of the gates has not been proven"
    if change := _change_since(rig.timing, rig):
        return f"the proof of timing has lapsed, because {change}"
    if lanes := set(range(1, rig.belt.lanes + 1)) - {window.lane for window in rig.timing.windows}:
        return f"the timing of {name_lanes(lanes)} has not been proven"
    return None


def with_windows(rig: Rig, windows: Sequence[ProvenWindow]) -> Rig:
    """The rig with these windows as its proof, tied to its present geometry."""
    timing = Timing(
        windows=tuple(sorted(windows, key=attrgetter("lane", "speed_mm_s"))),
        lane_middles_px=_lane_middles_px(rig),
        barrel=calibration_of(rig).view.barrel,
        settings=_geometry(rig),
    )
    return rig.model_copy(update={"timing": timing if windows else None})


def _geometry(rig: Rig) -> dict[str, str]:
    return {name: hide_passwords(str(attrgetter(name)(rig))) for name in GEOMETRY}


def _lane_middles_px(rig: Rig) -> tuple[float, ...]:
    assert rig.view
    return tuple((start + end) / 2 for start, end in rig.view.lanes_px)


def _change_since(timing: Timing, rig: Rig) -> str | None:
    if not (rig.view and rig.gates):
        return "the rig is not calibrated" if rig.gates else "the rig has no gates"
    for name, now in _geometry(rig).items():
        if now != (then := timing.settings.get(name)):
            return f"{name} has changed from {then} to {now}"
    middles_px, limit_px = _lane_middles_px(rig), _LANE_SHIFT_LENGTHS * rig.view.kernel_px
    if len(middles_px) != len(timing.lane_middles_px) or not np.allclose(
        middles_px, timing.lane_middles_px, rtol=0, atol=limit_px
    ):
        return "the lanes have moved in the picture"
    if abs(rig.view.barrel - timing.barrel) > _BARREL_CHANGE:
        return "the lens bends the picture differently"
    return None
