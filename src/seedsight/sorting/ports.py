"""What the sorter needs from gates, clocks and encoders. Standard library only, since the Pi imports it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol


def host_now_s() -> float:
    """Read the one clock on which frames and gates are timed.

    `time.monotonic` will not do: on Windows before Python 3.13 it moves in steps of 15.6 ms.
    """
    return time.perf_counter()


class Clock(Protocol):
    def now_s(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    def now_s(self) -> float:
        return host_now_s()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


class VirtualClock:
    """Time that passes only in `sleep`, for videos and simulations."""

    def __init__(self) -> None:
        self._now_s = 0.0

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        self._now_s += max(seconds, 0)


@dataclass(frozen=True, slots=True)
class GateCommand:
    """Drive one gate towards clean at `open_s` and back at `close_s`, both on the host's clock.

    The times already allow for the gate's travel. Commands of one lane may overlap, and the gate then
    stays open until the last of them closes.
    """

    id: int
    """Rises by one with each command of a run."""
    lane: int
    """Counted from 1."""
    open_s: float
    close_s: float


@dataclass(frozen=True, slots=True)
class GateStatus:
    link_fault: str | None = None
    """Why commands cannot be relied on (link lost, agent restarted); told even if brief."""
    stuck_lanes: tuple[int, ...] = ()
    """Lanes whose position switch disagrees with what was commanded."""
    failed_ids: tuple[int, ...] = ()
    """Commands that were refused, came late or went unacknowledged since the last poll."""
    late_close_s: float = 0.0
    """The most by which a gate closed late since the last poll."""
    awaiting_report: bool = False
    """A gate was told to open, and nothing has said yet whether it closed in time."""
    report_lost: bool = False
    """Such a report will never come, because the agent was restarted since the last poll."""
    beam_counts: Mapping[int, int] = field(default_factory=dict)
    """For each lane with a beam sensor, a running count of the kernels that fell into clean."""


class Gates(Protocol):
    """Gates rest at reject. No method may block or raise because the link is down."""

    def send(self, commands: Sequence[GateCommand]) -> None: ...

    def reject_all(self) -> None:
        """Drop every command sent so far and return all gates to reject. Later commands work as usual."""

    def poll(self) -> GateStatus:
        """Called for every frame."""

    def close(self) -> None: ...


class Encoder(Protocol):
    def counts_at(self, time_s: float) -> float | None:
        """The running count at a recent time on the host's clock, or None if there is no fresh reading."""
