"""Turning clean verdicts into gate commands, and taking them back when they can no longer be trusted.

A command is sent only shortly before it is due, so little is ever in the agent's hands alone.
"""

import bisect
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from seedsight.sorting.gates.proof import gate_aims
from seedsight.sorting.gates.rule import MAX_MARGIN_MM, Span, gate_window
from seedsight.sorting.ports import Clock, GateCommand, Gates
from seedsight.sorting.results import Reason
from seedsight.sorting.rig import GateSettings, Rig
from seedsight.sorting.vision.odometer import Motion
from seedsight.sorting.vision.tracking import Track

CONFIRM_S = 0.3
"""How long after closing a gate's failure may still be reported."""
MIN_SPEED_MM_S = 3.0
TRANSIT_S = 0.002
_ROLL_ALLOWANCE = 1.5
_STILL_LENGTHS = 0.1
_DOUBLE_STILL_LENGTHS = 0.25
"""Centres inside a double are found less exactly."""


def max_late_s(settings: GateSettings, speed_mm_s: float) -> float:
    """How late a gate may move: its slack, but no less than an agent can keep to."""
    return max(settings.slack_mm / max(speed_mm_s, 50), 0.002)


@dataclass(slots=True)
class Verdict:
    track: Track
    lane: int
    reason: Reason
    glow: float
    fluorescent_chance: float
    latency_ms: float | None = None


@dataclass(frozen=True, slots=True)
class _Sent:
    verdict: Verdict
    command: GateCommand
    centre_s: float
    """When the kernel's centre was due at the gate."""
    speed_mm_s: float


class GateTimer:
    def __init__(self, rig: Rig, gates: Gates, clock: Clock, motion: Motion, px_per_mm: float) -> None:
        assert rig.gates
        self._settings, self._gates, self._clock, self._motion = rig.gates, gates, clock, motion
        self._mm_per_px, self._middle_x_mm, self._aims = 1 / px_per_mm, rig.belt.view_mm / 2, gate_aims(rig)
        self._waiting: dict[int, deque[Verdict]] = {}
        self._rejects: dict[int, deque[Span]] = {}
        self._sent: dict[int, _Sent] = {}
        self._settled: list[Verdict] = []
        self._carried_out: list[GateCommand] = []
        self._next_id = 1
        self._missed = Reason.LATE

    @property
    def unsettled_clean(self) -> int:
        """Kernels whose gate was told to open, and which `settled` has not handed over yet."""
        return len(self._sent) + sum(verdict.reason is Reason.PLAIN for verdict in self._settled)

    def unproven_speed(self) -> str | None:
        """Says so if clean kernels are being lost because the belt runs at a speed that was never proven."""
        speed_mm_s = self._speed_mm_s()
        for lane, waiting in self._waiting.items():
            if (
                waiting
                and speed_mm_s >= MIN_SPEED_MM_S
                and not (aim := self._aims[lane]).holds_at(speed_mm_s)
            ):
                return (
                    f"the belt runs at {speed_mm_s:.0f} mm/s, but the timing of lane {lane} is proven for "
                    f"{aim.slowest_mm_s:.0f} to {aim.fastest_mm_s:.0f} mm/s"
                )
        return None

    def add(self, verdict: Verdict) -> None:
        if verdict.reason is Reason.PLAIN:
            waiting = self._waiting.setdefault(verdict.lane, deque())
            bisect.insort(waiting, verdict, key=lambda other: other.track.place_px)
        else:
            self._reject(verdict, verdict.reason)

    def last_call_px(self, frame_gap_s: float) -> float:
        """A kernel whose front is at a smaller place must be added now, or its command may come late."""
        return (max(map(self._at_gate_mm, self._aims)) + self._notice_mm(2 * frame_gap_s)) / self._mm_per_px

    def update(self, known: Span, undecided: Sequence[Verdict], frame_gap_s: float, steady: bool) -> None:
        """Send what falls due before the next frame. Outside `known`, in pixels, anything may lie."""
        now_s = self._clock.now_s()
        at_gates_mm = {lane: self._at_gate_mm(lane) for lane in self._waiting}
        pending = [sent for sent in self._sent.values() if sent.command.close_s > now_s]
        if any(self._is_off_time(sent, at_gates_mm[sent.verdict.lane]) for sent in pending):
            self._take_back()
            self._missed = Reason.BELT_CHANGED
        speed_mm_s = self._speed_mm_s()
        if not steady or speed_mm_s < MIN_SPEED_MM_S or self.unproven_speed():
            self._missed = Reason.BELT_CHANGED
            for lane, waiting in self._waiting.items():
                while waiting and self._span(waiting[0].track).front < at_gates_mm[lane]:
                    self._reject(waiting.popleft(), self._missed)
        else:
            self._send_due(known, undecided, now_s, frame_gap_s, speed_mm_s)
            self._missed = Reason.LATE
        for lane, rejects in self._rejects.items():
            gone_mm = self._at_gate_mm(lane) - self._gate_x_mm(lane) / 2
            while rejects and rejects[0].back < gone_mm:
                rejects.popleft()

    def fail(self, command_ids: tuple[int, ...]) -> int:
        """Note commands that the gates did not carry out, and return how many were still counted on."""
        failed = [self._sent.pop(number) for number in command_ids if number in self._sent]
        for sent in failed:
            self._reject(sent.verdict, Reason.LATE)
        return len(failed)

    def withdraw(self, reason: Reason) -> None:
        """Shut every gate and reject every kernel that has not yet passed one."""
        self._take_back()
        for waiting in self._waiting.values():
            while waiting:
                self._reject(waiting.popleft(), reason)

    def settled(self, everything: bool = False) -> list[Verdict]:
        """Hand over the kernels whose bin is now certain."""
        before_s = math.inf if everything else self._clock.now_s() - CONFIRM_S
        confirmed = [number for number, sent in self._sent.items() if sent.command.close_s < before_s]
        settled, self._settled = self._settled, []
        self._carried_out += [self._sent[number].command for number in confirmed]
        return settled + [self._sent.pop(number).verdict for number in confirmed]

    def carried_out(self) -> list[GateCommand]:
        """Hand over the commands that are over, each cut short if it was taken back while it ran."""
        commands, self._carried_out = self._carried_out, []
        return commands

    def _speed_mm_s(self) -> float:
        return self._motion.speed_px_s * self._mm_per_px

    def _gate_x_mm(self, lane: int) -> float:
        """Lane 0, which is the belt between the lanes, has no gate of its own."""
        return self._middle_x_mm + self._aims[max(lane, 1)].at(self._speed_mm_s())

    def _at_gate_mm(self, lane: int) -> float:
        return self._motion.travel_px * self._mm_per_px - self._gate_x_mm(lane)

    def _notice_mm(self, frame_gap_s: float) -> float:
        """Commands for kernels nearer than this to their gate cannot wait for the next frame."""
        settings, motion = self._settings, self._motion
        ahead_s = self._clock.now_s() - motion.time_s + TRANSIT_S + frame_gap_s
        ahead_s += (settings.lead_ms + settings.travel_ms) / 1000
        return self._speed_mm_s() * ahead_s + max(MAX_MARGIN_MM, settings.slack_mm) + settings.zone_mm / 2

    def _span(self, track: Track) -> Span:
        zone_mm = self._settings.zone_mm / 2
        return Span(track.front_px * self._mm_per_px - zone_mm, track.back_px * self._mm_per_px + zone_mm)

    def _reject(self, verdict: Verdict, reason: Reason) -> None:
        verdict.reason, track = reason, verdict.track
        span = self._reach(track, verdict.lane)
        for lane in track.lanes:
            self._rejects.setdefault(lane, deque()).append(span)
        self._settled.append(verdict)

    def _reach(self, track: Track, lane: int) -> Span:
        """Where a reject may be on reaching the gate, if it keeps rolling or stops."""
        span, xs = self._span(track), [sighting.x for sighting in track.sightings.values()]
        if len(xs) == 1:
            return span.widened(track.length_px * self._mm_per_px)
        still_px = (_DOUBLE_STILL_LENGTHS if track.shared else _STILL_LENGTHS) * track.length_px
        if abs(track.drift_px) < still_px:
            return span
        rate = track.drift_px / max(max(xs) - min(xs), abs(track.drift_px))
        further_mm = _ROLL_ALLOWANCE * rate * (self._gate_x_mm(lane) - max(xs) * self._mm_per_px)
        return Span(span.front + min(further_mm, 0), span.back + max(further_mm, 0))

    def _is_off_time(self, sent: _Sent, at_gate_mm: float) -> bool:
        expected_mm = (sent.centre_s - self._motion.time_s) * sent.speed_mm_s
        left_mm = sum(self._span(sent.verdict.track)) / 2 - at_gate_mm
        return abs(left_mm - expected_mm) > max(self._settings.slack_mm, 1)

    def _take_back(self) -> None:
        now_s = self._clock.now_s()
        self._gates.reject_all()
        for number, sent in reversed(list(self._sent.items())):
            passed = sum(self._span(sent.verdict.track)) / 2 < self._at_gate_mm(sent.verdict.lane)
            if sent.command.open_s < now_s < sent.command.close_s:
                self._carried_out.append(replace(sent.command, close_s=now_s))
            if sent.command.close_s > now_s and not passed:
                del self._sent[number]
                sent.verdict.latency_ms = None
                self._waiting[sent.verdict.lane].appendleft(sent.verdict)
            elif sent.command.close_s > now_s:
                self._settled.append(self._sent.pop(number).verdict)

    def _send_due(
        self, known: Span, undecided: Sequence[Verdict], now_s: float, frame_gap_s: float, speed_mm_s: float
    ) -> None:
        settings, motion, notice_mm = self._settings, self._motion, self._notice_mm(frame_gap_s)
        swing_mm = speed_mm_s * settings.travel_ms / 1000
        unknown = [
            Span(-math.inf, known.front * self._mm_per_px),
            Span(known.back * self._mm_per_px, math.inf),
        ]
        sending = []
        for lane, waiting in self._waiting.items():
            at_gate_mm = self._at_gate_mm(lane)
            soonest_mm = at_gate_mm + speed_mm_s * (now_s + TRANSIT_S - motion.time_s)
            while waiting and (span := self._span(waiting[0].track)).front < at_gate_mm + notice_mm:
                verdict = waiting.popleft()
                # While nothing was in view, the belt may have done anything.
                slack_mm = (
                    settings.slack_mm + (motion.coasted_px - verdict.track.coasted_px) * self._mm_per_px
                )
                doubtful = [self._span(other.track) for other in undecided if other.lane == lane]
                window = gate_window(
                    span, [*self._rejects.get(lane, ()), *doubtful, *unknown], swing_mm, slack_mm
                )
                if soonest_mm + swing_mm > span.front:
                    self._reject(verdict, self._missed)
                elif window is None:
                    self._reject(verdict, Reason.CROWDED)
                else:
                    places = max(window.front, soonest_mm), window.back, sum(span) / 2
                    open_s, close_s, centre_s = (
                        motion.time_s + (p - at_gate_mm) / speed_mm_s for p in places
                    )
                    command = GateCommand(self._next_id, lane, open_s, close_s)
                    self._next_id += 1
                    sending.append(_Sent(verdict, command, centre_s, speed_mm_s))
        if sending:
            self._gates.send([sent.command for sent in sending])
            latency_ms = 1000 * (self._clock.now_s() - motion.time_s)
            for sent in sending:
                sent.verdict.latency_ms = latency_ms
                self._sent[sent.command.id] = sent
