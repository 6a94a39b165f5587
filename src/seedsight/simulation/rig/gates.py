"""Simulated gates that take time to move, and the bin that follows from where they really were."""

from collections import deque
from collections.abc import Iterable, Sequence

from seedsight.simulation.faults import FaultKind, FaultPlan
from seedsight.sorting.ports import Clock, GateCommand, GateStatus

LINK_TIMEOUT_S = 0.25
WATCHDOG_S = 0.3
SWITCH_DELAY_S = 0.05
Drive = tuple[float, float]
"""From when until when a gate is driven towards clean."""


def openness(drives: Iterable[Drive], time_s: float, travel_s: float) -> float:
    """From 0, at reject, to 1. Drives come in order of their start, and may overlap."""
    position, known_s, travel_s = 0.0, -float("inf"), max(travel_s, 1e-9)
    for open_s, close_s in drives:
        open_s, close_s = max(open_s, known_s), min(close_s, time_s)
        if close_s > open_s:
            position = max(position - (open_s - known_s) / travel_s, 0)
            position, known_s = min(position + (close_s - open_s) / travel_s, 1), close_s
    return max(position - (time_s - known_s) / travel_s, 0)


def clean_chance(drives: Sequence[Drive], crossing_s: Sequence[float], travel_s: float) -> float:
    """For a kernel whose front, centre and back cross the gate at these times.

    A gate that swings through a kernel may knock it either way.
    """
    positions = [openness(drives, time_s, travel_s) for time_s in crossing_s]
    if max(positions) - min(positions) > 0.5:
        return (sum(positions) + positions[1]) / 4
    return float(positions[1] > 0.5)


class SimulatedGates:
    """The link, the agent and the gates in one, following the agent's rules."""

    def __init__(self, lanes: int, clock: Clock, faults: FaultPlan, travel_s: float) -> None:
        self._clock, self._faults, self._travel_s = clock, faults, travel_s
        self._commands: list[deque[GateCommand]] = [deque() for _ in range(lanes)]
        self._failed: list[tuple[float, int]] = []
        self._heard_s = self._polled_s = clock.now_s()
        self.beam_counts: dict[int, int] = {}

    def drives(self, lane: int, from_s: float) -> list[Drive]:
        """What the gate has been made to do since a time, before which nothing more will be asked."""
        self._act_alone()
        commands = self._commands[lane - 1]
        while commands and commands[0].close_s < from_s - 2 * self._travel_s - 1:
            commands.popleft()
        jammed = self._faults.active(FaultKind.STUCK_PADDLE, from_s) and lane == 1
        return [] if jammed else sorted((command.open_s, command.close_s) for command in commands)

    def send(self, commands: Sequence[GateCommand]) -> None:
        now_s, delay_s = self._clock.now_s(), self._catch_up()
        for command in commands:
            if now_s + delay_s <= command.open_s:
                self._commands[command.lane - 1].append(command)
            else:
                self._failed.append((now_s + min(delay_s, LINK_TIMEOUT_S), command.id))

    def reject_all(self) -> None:
        self._drop_from(self._clock.now_s() + self._catch_up(), report=False)

    def poll(self) -> GateStatus:
        now_s, delay_s, faults = self._clock.now_s(), self._catch_up(), self._faults
        fault = None
        if any(self._polled_s < start_s <= now_s for start_s in faults.starts_s(FaultKind.AGENT_RESTART)):
            fault = "the agent has restarted"
        elif delay_s > LINK_TIMEOUT_S and faults.link_delay_s(now_s - LINK_TIMEOUT_S) > LINK_TIMEOUT_S:
            fault = "no answer from the agent"
        failed = tuple(number for told_s, number in self._failed if told_s <= now_s)
        self._failed = [entry for entry in self._failed if entry[0] > now_s]
        self._polled_s = now_s
        due_s = now_s - self._travel_s - SWITCH_DELAY_S
        stuck = faults.active(FaultKind.STUCK_PADDLE, due_s) and any(
            command.open_s < due_s < command.close_s for command in self._commands[0]
        )
        return GateStatus(fault, (1,) if stuck else (), failed, beam_counts=dict(self.beam_counts))

    def close(self) -> None:
        self.reject_all()

    def _catch_up(self) -> float:
        """The host speaks. Return the link's delay."""
        self._act_alone()
        delay_s = self._faults.link_delay_s(self._clock.now_s())
        if delay_s < WATCHDOG_S:
            self._heard_s = self._clock.now_s()
        return delay_s

    def _act_alone(self) -> None:
        """Apply what the agent did by itself since it last heard from the host."""
        now_s = self._clock.now_s()
        for start_s in self._faults.starts_s(FaultKind.AGENT_RESTART):
            if self._heard_s < start_s <= now_s:
                self._drop_from(start_s)
        if now_s > self._heard_s + WATCHDOG_S:
            self._drop_from(self._heard_s + WATCHDOG_S)

    def _drop_from(self, time_s: float, report: bool = True) -> None:
        for commands in self._commands:
            for command in [command for command in commands if command.close_s > time_s]:
                commands.remove(command)
                if command.open_s < time_s:
                    commands.append(GateCommand(command.id, command.lane, command.open_s, time_s))
                if report:
                    self._failed.append((time_s, command.id))
