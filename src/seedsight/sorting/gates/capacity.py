"""The highest rate at which a rig's gates can still pick clean kernels out from their neighbours."""

from dataclasses import dataclass

import numpy as np

from seedsight.errors import InputError
from seedsight.sorting.gates.proof import gate_aims
from seedsight.sorting.gates.rule import Span, gate_window
from seedsight.sorting.rig import GateSettings, Rig
from seedsight.sorting.vision.watcher import MAX_STRIP_SHARE, STATIONS

ASSUMED_FRAME_RATE_HZ = 30
_DROPS = 4000
_NEIGHBOURS = 3


@dataclass(frozen=True)
class Feeder:
    jitter_mm: float = 2.0
    """Standard deviation of a drop's place."""
    doubles: float = 0.05


@dataclass(frozen=True)
class SafeRate:
    speed_mm_s: float
    pitch_mm: float
    kernels_per_min: float
    kept_share: float

    def __str__(self) -> str:
        return (
            f"{self.kernels_per_min:,.0f} drops a minute: one every {self.pitch_mm:.1f} mm at "
            f"{self.speed_mm_s:.0f} mm/s, with the gates passing {self.kept_share:.1%} of lone plain kernels"
        )


def kept_share(rig: Rig, speed_mm_s: float, pitch_mm: float, feeder: Feeder) -> float:
    """Apply the gate rule to a long, seeded lane of drops."""
    gates, rng, kernel_mm = _gates_of(rig), np.random.default_rng(0), rig.belt.kernel_mm
    doubles = rng.random(_DROPS) < feeder.doubles
    wanted = ~doubles & (rng.random(_DROPS) >= (rig.sorting.glowing_share or 0.5))
    places = pitch_mm * np.arange(_DROPS) + rng.normal(0, feeder.jitter_mm, _DROPS)
    extents = kernel_mm * (
        rng.uniform(0.8, 1.2, _DROPS) + 0.8 * doubles * np.abs(np.cos(rng.uniform(0, np.pi, _DROPS)))
    )
    spans = [
        Span(p, p).widened((e + gates.zone_mm) / 2)
        for p, e in zip(places.tolist(), extents.tolist(), strict=True)
    ]
    close = np.diff(places) < rig.sorting.alone_lengths * kernel_mm
    clean = (wanted & ~np.append(close, False) & ~np.insert(close, 0, False)).tolist()
    for at in np.flatnonzero(clean).tolist():
        near = range(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS + 1, _DROPS))
        rejects = [spans[other] for other in near if not clean[other]]
        clean[at] = (
            gate_window(spans[at], rejects, speed_mm_s * gates.travel_ms / 1000, gates.slack_mm) is not None
        )
    return sum(clean) / max(int(wanted.sum()), 1)


def top_speed_mm_s(rig: Rig) -> float:
    """Above this the camera would miss belt, or a kernel would reach its gate before the gate could open."""
    gates, frame_s = _gates_of(rig), 1 / (rig.camera.frame_rate_hz or ASSUMED_FRAME_RATE_HZ)
    judged_mm = (STATIONS[-1] + MAX_STRIP_SHARE) * rig.belt.view_mm + 3 * rig.belt.kernel_mm
    room_mm = rig.belt.view_mm / 2 - judged_mm
    needed_s = (2 * gates.travel_ms + gates.lead_ms + rig.camera.delay_ms) / 1000 + 3 * frame_s
    aims = gate_aims(rig).values()
    in_time_mm_s = min((room_mm + aim.distance_mm) / (needed_s + max(aim.delay_s, 0)) for aim in aims)
    return min(in_time_mm_s, MAX_STRIP_SHARE * rig.belt.view_mm / frame_s)


def highest_safe_rate(rig: Rig, speed_mm_s: float, feeder: Feeder, keep: float = 0.97) -> SafeRate:
    """The closest feed at this speed that still lets `keep` of the lone plain kernels through."""
    if speed_mm_s > (top := top_speed_mm_s(rig)):
        raise InputError(f"this rig's camera and gates cannot follow a belt faster than {top:.0f} mm/s")
    too_close, enough = 0.0, 4 * rig.belt.kernel_mm + 10 * feeder.jitter_mm
    gates = _gates_of(rig)
    enough += speed_mm_s * gates.travel_ms / 1000 + gates.slack_mm + gates.zone_mm
    enough += rig.sorting.alone_lengths * rig.belt.kernel_mm
    while enough - too_close > 0.1:
        pitch_mm = (too_close + enough) / 2
        if kept_share(rig, speed_mm_s, pitch_mm, feeder) >= keep:
            enough = pitch_mm
        else:
            too_close = pitch_mm
    per_min = 60 * rig.belt.lanes * speed_mm_s / enough
    return SafeRate(speed_mm_s, enough, per_min, kept_share(rig, speed_mm_s, enough, feeder))


def _gates_of(rig: Rig) -> GateSettings:
    if rig.gates is None:
        raise InputError("the rig has no [gates] section, so nothing limits its rate")
    return rig.gates
