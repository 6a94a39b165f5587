"""Things that go wrong with the simulated machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from seedsight.simulation.rig.belt import Lighting


class FaultKind(StrEnum):
    """Each with the meaning of a fault's `size`, where it has one."""

    LAMP = "lamp"  # the share of light left
    EXCITATION = "excitation"  # the share of the excitation lamp left, under an unchanged fill light
    GLARE = "glare"  # how many times brighter everything is
    STRAY_LIGHT = "stray_light"  # camera units added
    UNPLUGGED = "unplugged"
    FROZEN = "frozen"
    LOST_FRAMES = "lost_frames"
    BELT_SPEED = "belt_speed"  # the share of the usual speed: 0 stops it
    LINK_LOST = "link_lost"
    LINK_DELAYED = "link_delayed"  # seconds
    AGENT_RESTART = "agent_restart"
    HOST_STALL = "host_stall"
    STUCK_PADDLE = "stuck_paddle"  # lane 1 stays at reject
    ENCODER_SLIP = "encoder_slip"  # the share of the travel that it counts


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    start_s: float
    duration_s: float = math.inf
    size: float = 0.0
    ramp_s: float = 0.0
    """How long a fault with a size takes to come, and to go."""
    lane: int | None = None
    """The only lane that a LAMP or EXCITATION fault hits."""


class FaultPlan:
    def __init__(self, faults: Sequence[Fault] = (), start_s: float = 0.0) -> None:
        """Fault times count from `start_s` on the clock."""
        self._faults, self.start_s = list(faults), start_s

    def add(self, fault: Fault) -> None:
        self._faults = [*self._faults, fault]

    def starts_s(self, kind: FaultKind) -> list[float]:
        return [self.start_s + fault.start_s for fault in self._faults if fault.kind is kind]

    def active(self, kind: FaultKind, time_s: float) -> Fault | None:
        run_s = time_s - self.start_s
        return next(
            (f for f in self._faults if f.kind is kind and 0 <= run_s - f.start_s < f.duration_s), None
        )

    def level(self, kind: FaultKind, time_s: float, usual: float) -> float:
        fault = self.active(kind, time_s) if self._faults else None
        if fault is None:
            return usual
        since_s = time_s - self.start_s - fault.start_s
        share = min(min(since_s, fault.duration_s - since_s) / fault.ramp_s, 1) if fault.ramp_s else 1
        return usual + share * (fault.size - usual)

    def lighting(self, time_s: float) -> Lighting:
        dimmed = self.active(FaultKind.LAMP, time_s) or self.active(FaultKind.EXCITATION, time_s)
        return Lighting(
            lane=dimmed.lane if dimmed else None,
            lamp=self.level(FaultKind.LAMP, time_s, 1) * self.level(FaultKind.GLARE, time_s, 1),
            excitation=self.level(FaultKind.EXCITATION, time_s, 1),
            stray=self.level(FaultKind.STRAY_LIGHT, time_s, 0),
        )

    def link_delay_s(self, time_s: float) -> float:
        down = self.active(FaultKind.LINK_LOST, time_s) or self.active(FaultKind.AGENT_RESTART, time_s)
        return math.inf if down else self.level(FaultKind.LINK_DELAYED, time_s, 0)
