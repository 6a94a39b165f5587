"""One round of the proof of timing: follow the kernels, and open each one's gate as the plan says."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from statistics import median

import numpy as np

from seedsight.commissioning.window import LaneRound, RoundPlan
from seedsight.detection.detector import Detector
from seedsight.errors import SeedsightError
from seedsight.media.frames import Frame
from seedsight.sorting.gates.rule import Span
from seedsight.sorting.gates.timing import MIN_SPEED_MM_S, TRANSIT_S, max_late_s
from seedsight.sorting.ports import GateCommand, GateStatus
from seedsight.sorting.results import Reason
from seedsight.sorting.rig import Rig, calibration_of
from seedsight.sorting.safety.alarms import WARNINGS, name_lanes
from seedsight.sorting.safety.frame_checks import FrameChecks, follow_encoder
from seedsight.sorting.score import score_of
from seedsight.sorting.sorter import STEADY_SHARE, SortingMachine
from seedsight.sorting.verdicts import flaw
from seedsight.sorting.vision.geometry import BeltPicture
from seedsight.sorting.vision.tracking import Track
from seedsight.sorting.vision.watcher import BeltWatcher

FALL_S = 1.0
"""From the gate to the beam sensor, at most."""
PATIENCE_S = 60.0
"""A round ends when no kernel could be tried for this long."""
_LEAST_SHARE = 0.5
_COASTING_ERROR = 0.03
"""Of the belt that ran with nothing in view. Sorting allows for far more."""
_STILL_LENGTHS, _MOST_DRIFT_LENGTHS = 0.15, 0.25
_SPEED_SPREAD = 0.15


class SpoiltRoundError(SeedsightError):
    """The round's count would mean nothing, so it must be run again."""


@dataclass(frozen=True)
class RoundResult:
    lanes: dict[int, LaneRound]
    speed_mm_s: float
    beam_counts: dict[int, int]


@dataclass
class _LaneState:
    plan: RoundPlan
    judged: list[Track] = field(default_factory=list)
    decided_to_mm: float = -np.inf
    openings: dict[int, Span] = field(default_factory=dict)
    """By the number of their command."""

    @property
    def full(self) -> bool:
        return len(self.openings) >= self.plan.kernels

    @property
    def usual_drift_px(self) -> float:
        """All kernels seem to drift alike if the encoder and the picture differ a little in scale."""
        return median(track.drift_px for track in self.judged) if len(self.judged) > 2 else 0.0

    @property
    def shut_mm(self) -> float:
        return max((opening.back for opening in self.openings.values()), default=-np.inf)


class Round:
    """Sees the belt as the sorter does, so that the proof takes in the errors of that sight too."""

    def __init__(
        self, rig: Rig, detector: Detector, machine: SortingMachine, plans: Mapping[int, RoundPlan]
    ) -> None:
        assert rig.gates and machine.gates
        self._settings, self._gates, self._clock = rig.gates, machine.gates, machine.clock
        picture = BeltPicture.of(rig)
        self._watcher = watcher = BeltWatcher(rig, picture, detector, score_of(calibration_of(rig), detector))
        self._encoder = follow_encoder(watcher, machine.encoder, rig.belt.encoder_mm_per_count)
        self._frame_checks = FrameChecks(rig.sorting.frame_gap_ms / 1000, machine.live)
        self._mm_per_px, self._view_mm = 1 / watcher.px_per_mm, rig.belt.view_mm
        self._lanes = {lane: _LaneState(plan) for lane, plan in plans.items()}
        self._ids = count(1)
        self._speeds_mm_s: list[float] = []
        self._busy_until_s = self._clock.now_s()

    @property
    def tried(self) -> dict[int, int]:
        return {lane: len(state.openings) for lane, state in self._lanes.items()}

    @property
    def seen(self) -> dict[int, int]:
        return {lane: len(self._kernels(lane)) for lane in self._lanes}

    def run(self, frames: Iterable[Frame], after_frame: Callable[[], object]) -> RoundResult:
        """Go on until every lane has had its kernels and they have fallen, or until no more come."""
        first = None
        for frame in frames:
            self._follow(frame)
            status = self._check_gates()
            first = first or status
            self._open_gates()
            after_frame()
            full = all(state.full for state in self._lanes.values())
            if self._clock.now_s() > self._busy_until_s + (FALL_S if full else PATIENCE_S):
                break
        lanes = {
            lane: LaneRound(
                np.array([self._place_mm(track) for track in self._kernels(lane)]),
                np.reshape(list(state.openings.values()), (-1, 2)),
            )
            for lane, state in self._lanes.items()
        }
        self._check_feed(lanes)
        assert first
        beams = {lane: total - first.beam_counts[lane] for lane, total in status.beam_counts.items()}
        return RoundResult(lanes, median(self._speeds_mm_s), beams)

    def _follow(self, frame: Frame) -> None:
        watcher = self._watcher
        exposure = watcher.measure(frame)
        findings = [self._encoder.update(frame.time_s) if self._encoder else None]
        for track in watcher.look(exposure):
            if _is_kernel(track) and (state := self._lanes.get(watcher.picture.lane_at(track.y))):
                state.judged.append(track)
        findings += self._frame_checks.check(frame, exposure.repeated, watcher, self._clock.now_s())
        for kind, problem in filter(None, findings):
            if kind not in WARNINGS:
                raise SpoiltRoundError(problem)

    def _check_gates(self) -> GateStatus:
        status = self._gates.poll()
        if status.link_fault:
            raise SpoiltRoundError(status.link_fault)
        if status.stuck_lanes:
            raise SpoiltRoundError(f"the paddle of {name_lanes(status.stuck_lanes)} is stuck")
        if status.late_close_s > max_late_s(self._settings, self._speed_mm_s()):
            raise SpoiltRoundError(f"a gate stayed open {1000 * status.late_close_s:.0f} ms too long")
        for state in self._lanes.values():
            for number in status.failed_ids:
                state.openings.pop(number, None)
        return status

    def _open_gates(self) -> None:
        """Each command goes as late as sorting sends it, and is timed in the same way."""
        settings, motion, speed_mm_s = self._settings, self._watcher.motion, self._speed_mm_s()
        if speed_mm_s < MIN_SPEED_MM_S or abs(motion.speed_change_px_s) > STEADY_SHARE * motion.speed_px_s:
            return
        swing_mm = speed_mm_s * settings.travel_ms / 1000
        # An opening starts when the gate is half open, which is half a swing after its command.
        at_gate_mm = motion.travel_px * self._mm_per_px - self._view_mm / 2 - settings.distance_mm
        at_gate_mm += swing_mm / 2
        soonest_mm = at_gate_mm + speed_mm_s * (self._clock.now_s() + TRANSIT_S - motion.time_s)
        due_mm = soonest_mm + speed_mm_s * (settings.lead_ms / 1000 + self._frame_checks.frame_gap_s)
        for lane, state in self._lanes.items():
            if opening := self._next_opening(lane, Span(soonest_mm, due_mm), swing_mm):
                open_s, close_s = (motion.time_s + (place - at_gate_mm) / speed_mm_s for place in opening)
                command = GateCommand(next(self._ids), lane, open_s, close_s)
                self._gates.send([command])
                state.openings[command.id] = opening
                self._speeds_mm_s.append(speed_mm_s)
                self._busy_until_s = max(self._busy_until_s, close_s + state.plan.clear_mm / speed_mm_s)

    def _next_opening(self, lane: int, due: Span, swing_mm: float) -> Span | None:
        """The opening of the next kernel that can be tried, if it must be sent now."""
        state = self._lanes[lane]
        kernels = [] if state.full else self._kernels(lane)
        for track in kernels:
            if (place_mm := self._place_mm(track)) <= state.decided_to_mm:
                continue
            body = Span(track.front_px * self._mm_per_px, track.back_px * self._mm_per_px)
            coasted_mm = (self._watcher.motion.coasted_px - track.coasted_px) * self._mm_per_px
            reach = body.widened(self._settings.zone_mm / 2 + _COASTING_ERROR * coasted_mm)
            opening = state.plan.opening(reach, len(state.openings), swing_mm)
            if opening.front > due.back:
                return None
            state.decided_to_mm = body.back
            near = sum(abs(self._place_mm(other) - place_mm) < state.plan.clear_mm for other in kernels)
            # Before the first frame, any kernel may have passed unseen.
            free_from_mm = max(due.front, state.shut_mm + 2 * swing_mm, state.plan.gap_mm - self._view_mm)
            if near == 1 and self._lies_still(track, state) and opening.front >= free_from_mm:
                return opening
        return None

    def _kernels(self, lane: int) -> list[Track]:
        """In belt order, with those that the later stations have yet to see."""
        watcher = self._watcher
        in_view = [track for track in watcher.tracker.tracks if watcher.picture.lane_at(track.y) == lane]
        return self._lanes[lane].judged + sorted(filter(_is_kernel, in_view), key=self._place_mm)

    def _lies_still(self, track: Track, state: _LaneState) -> bool:
        kernel_px = self._watcher.picture.view.kernel_px
        lone = flaw(track, kernel_px) in (None, Reason.BARELY_SEEN)
        return lone and abs(track.drift_px) < _STILL_LENGTHS * kernel_px + abs(state.usual_drift_px)

    def _place_mm(self, track: Track) -> float:
        return (track.front_px + track.back_px) / 2 * self._mm_per_px

    def _speed_mm_s(self) -> float:
        return self._watcher.motion.speed_px_s * self._mm_per_px

    def _check_feed(self, lanes: dict[int, LaneRound]) -> None:
        for lane, done in lanes.items():
            plan, seen, tried = self._lanes[lane].plan, len(done.places_mm), len(done.openings_mm)
            if seen > 2 and (gap_mm := np.median(np.diff(done.places_mm))) < 0.7 * plan.gap_mm:
                raise SpoiltRoundError(
                    f"the kernels in lane {lane} were {gap_mm:.0f} mm apart, and need {plan.gap_mm:.0f} mm"
                )
            if (
                abs(self._lanes[lane].usual_drift_px)
                > _MOST_DRIFT_LENGTHS * self._watcher.picture.view.kernel_px
            ):
                raise SpoiltRoundError(
                    f"the kernels in lane {lane} do not keep their place on the belt. They roll, or "
                    "belt.view_mm and belt.encoder_mm_per_count do not agree"
                )
            if tried < _LEAST_SHARE * plan.kernels:
                raise SpoiltRoundError(
                    f"lane {lane} needs {plan.kernels} kernels that lie alone and still on a steady belt, "
                    f"but {seen} were seen and {tried} could be tried"
                )
        slow, fast = np.percentile(self._speeds_mm_s, [10, 90])
        if fast - slow > _SPEED_SPREAD * fast:
            raise SpoiltRoundError(f"the belt's speed changed between {slow:.0f} and {fast:.0f} mm/s")


def _is_kernel(track: Track) -> bool:
    return track.recognised or track.shared
