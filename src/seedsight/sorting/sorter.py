"""The sorter: one step for each frame, from pixels to gate commands and records."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.media.frames import Frame
from seedsight.sorting.gates.rule import Span
from seedsight.sorting.gates.timing import CONFIRM_S, MIN_SPEED_MM_S, GateTimer, Verdict, max_late_s
from seedsight.sorting.ports import Clock, Encoder, Gates, GateStatus
from seedsight.sorting.results import GateOpening, KernelResult, Reason, Recorder
from seedsight.sorting.rig import Rig, calibration_of
from seedsight.sorting.safety.alarms import DOUBTS_VERDICTS, LIGHT_FAULTS, AlarmBoard, AlarmKind, Finding
from seedsight.sorting.safety.frame_checks import FrameChecks, follow_encoder
from seedsight.sorting.safety.kernel_checks import kernel_checks
from seedsight.sorting.safety.light_checks import check_exposure
from seedsight.sorting.safety.lot_checks import YieldWatch
from seedsight.sorting.score import score_of
from seedsight.sorting.tally import Mark, Snapshot, Tally
from seedsight.sorting.vision.geometry import BeltPicture
from seedsight.sorting.vision.tracking import Track
from seedsight.sorting.vision.watcher import BeltWatcher

STEADY_SHARE = 0.1
"""Gates are timed only while the speed changes by less than this within a moment."""
LAST_REPORT_S = 3.0
"""How long a run that is ending waits for a silent agent."""
_POLL_S = 0.01


@dataclass(frozen=True)
class SortingMachine:
    """What surrounds the sorter. Without gates, the verdict alone gives the bin."""

    clock: Clock
    gates: Gates | None = None
    encoder: Encoder | None = None
    live: bool = True
    """False when frames wait for the sorter, as a video's do."""


class Sorter:
    """For use by one thread at a time."""

    def __init__(
        self,
        rig: Rig,
        detector: Detector,
        machine: SortingMachine,
        recorders: Sequence[Recorder],
        on_openings: Callable[[list[GateOpening]], None] = lambda _: None,
    ) -> None:
        self._rig, self._machine, self._recorders = rig, machine, recorders
        self._on_openings = on_openings
        self._calibration = calibration = calibration_of(rig)
        self._picture = picture = BeltPicture.of(rig)
        plain = calibration.glow.plain_brightness
        debris_level = plain.glow * math.exp(min(2.5 * plain.spread, 0.5))
        self._watcher = watcher = BeltWatcher(
            rig, picture, detector, score_of(calibration, detector), debris_level
        )
        self._encoder = follow_encoder(watcher, machine.encoder, rig.belt.encoder_mm_per_count)
        self._timer = None
        if machine.gates and rig.gates:
            self._timer = GateTimer(rig, machine.gates, machine.clock, watcher.motion, watcher.px_per_mm)
        self._frame_checks = FrameChecks(rig.sorting.frame_gap_ms / 1000, machine.live)
        self._kernel_checks = kernel_checks(calibration, rig.sorting)
        self._yield = YieldWatch(calibration)
        self._clean_reason = Reason.PLAIN if rig.by_glow else Reason.WANTED
        self._board, self._tally = AlarmBoard(), Tally(rig.belt.lanes, calibration.glow.plain.glow)
        self._in_view: deque[Verdict] = deque()
        self._unproven: list[Verdict] = []
        """They look like kernels to keep, and wait for something to prove the lamp in their lane."""
        self._frame: Frame | None = None
        self._start_s: float | None = None
        self._frames = self._kernels = self._doubted = 0
        self._paused = False
        self._trusted_from_px = -float(picture.length_px)
        """Kernels at smaller places were seen before the latest alarm or pause ended."""
        self._distrust = Reason.ALARM

    @property
    def time_s(self) -> float:
        return 0.0 if self._start_s is None else self._machine.clock.now_s() - self._start_s

    def step(self, frame: Frame) -> None:
        watcher = self._watcher
        self._start_s = frame.time_s if self._start_s is None else self._start_s
        self._frame, self._frames = frame, self._frames + 1
        exposure = watcher.measure(frame)
        if self._encoder:
            self.report(self._encoder.update(frame.time_s))
        if finding := check_exposure(exposure, self._calibration, self._rig.sorting):
            self.report(finding)
        tracks = watcher.look(exposure)
        self._check_kernels()
        for finding in self._frame_checks.check(
            frame, exposure.repeated, watcher, self._machine.clock.now_s()
        ):
            self.report(finding)
        self.check_parts()
        gone_px = watcher.motion.travel_px - self._picture.length_px
        last_call_px = self._timer.last_call_px(self._frame_checks.frame_gap_s) if self._timer else gone_px
        verdicts = self._judge(tracks, last_call_px)
        while self._in_view and self._in_view[0].track.place_px < gone_px:
            self._in_view.popleft()
        if self._timer:
            known = Span(self._trusted_from_px, watcher.judged_to_px)
            self._timer.update(known, self._unproven, self._frame_checks.frame_gap_s, self._belt_is_steady())
            verdicts = self._timer.settled()
        self._record(verdicts)

    def check_parts(self) -> None:
        """Ask the gates and the records how they are. Also call it while waiting for a camera."""
        self._check_gates()
        for recorder in self._recorders:
            if fault := recorder.fault():
                self.report((AlarmKind.RECORDS, fault))
        for warning in self._board.expire(self.time_s):
            for recorder in self._recorders:
                recorder.clear_alarm(warning, self.time_s)

    def report(self, finding: Finding | None) -> None:
        if finding and (alarm := self._board.report(*finding, self.time_s)):
            if alarm.rejects and self._timer:
                self._timer.withdraw(Reason.ALARM)
            for recorder in self._recorders:
                recorder.add_alarm(alarm)
            if alarm.kind in DOUBTS_VERDICTS:
                self._doubt_clean_bin()

    def clear_alarms(self) -> None:
        """An alarm whose cause remains comes back with the next frame or kernels."""
        if self._board.rejecting:
            self._trust_from_here(Reason.ALARM)
        if self._board.active.keys() & LIGHT_FAULTS:
            self._kernel_checks.forget()
        for alarm in self._board.clear():
            for recorder in self._recorders:
                recorder.clear_alarm(alarm, self.time_s)

    def pause(self) -> None:
        self._paused = True
        if self._timer:
            self._timer.withdraw(Reason.PAUSED)

    def resume(self) -> None:
        if self._paused:
            self._paused = False
            self._trust_from_here(Reason.PAUSED)

    def finish(self) -> None:
        """Shut the gates, hear their last report, and record every kernel that is still on its way."""
        verdicts = self._judge(self._watcher.flush(), last_call_px=math.inf)
        if self._timer:
            self._timer.withdraw(Reason.STOPPED)
            self._await_last_report()
            verdicts = self._timer.settled(everything=True)
        self._record(verdicts)

    def snapshot(self) -> Snapshot:
        watcher, tally, motion = self._watcher, self._tally, self._watcher.motion
        seen = [(v.track, v.reason) for v in self._in_view] + [
            (track, None) for track in watcher.tracker.tracks
        ]
        places = np.reshape([(motion.travel_px - track.place_px, track.y) for track, _ in seen], (-1, 2))
        return Snapshot(
            time_s=self.time_s,
            paused=self._paused,
            alarms=tuple(self._board.active.values()),
            speed_mm_s=motion.speed_px_s / watcher.px_per_mm,
            frames=self._frames,
            dropped_frames=self._frame_checks.dropped,
            lanes=tally.lanes(self.time_s),
            reasons=dict(tally.reasons),
            glow_edges=tally.glow_edges,
            glow_counts=np.array(tally.glow_counts),
            calibration=self._calibration,
            frame=self._frame,
            marks=tuple(
                Mark(x, y, reason)
                for (x, y), (_, reason) in zip(self._picture.to_frame(places).tolist(), seen, strict=True)
            ),
        )

    def _check_kernels(self) -> None:
        """Kernels that were seen under a faulty light say nothing of the lamp or the lot."""
        for sighted in () if self._board.active.keys() & LIGHT_FAULTS else self._watcher.sighted:
            track, (lane, last_lane) = sighted.track, sighted.sighting.lanes
            in_lane = lane == last_lane and not sighted.sighting.cut
            if in_lane and track.recognised and track.place_px > self._trusted_from_px:
                for finding in self._kernel_checks.add(sighted, lane):
                    self.report(finding)

    def _doubt_clean_bin(self) -> None:
        passed = self._tally.reasons[self._clean_reason] + (self._timer.unsettled_clean if self._timer else 0)
        if passed > self._doubted:
            problem = f"{passed} kernels reached the clean bin before the light was found to be wrong"
            self._doubted = passed
            self.report((AlarmKind.BIN_IN_DOUBT, problem))

    def _check_gates(self) -> GateStatus:
        if not (self._machine.gates and self._rig.gates and self._timer):
            return GateStatus()
        status = self._machine.gates.poll()
        if failed := self._timer.fail(status.failed_ids):
            self.report((AlarmKind.LATE_COMMANDS, f"{failed} gate commands were not carried out in time"))
        if status.link_fault:
            self.report((AlarmKind.LINK, status.link_fault))
        # Apart from the link alarm, which may be on already and does not say that the bin is spoilt.
        speed_mm_s = self._watcher.motion.speed_px_s / self._watcher.px_per_mm
        if status.late_close_s > max_late_s(self._rig.gates, speed_mm_s):
            late_ms = 1000 * status.late_close_s
            self.report((AlarmKind.LATE_CLOSE, f"a gate stayed open {late_ms:.0f} ms too long"))
        if status.report_lost:
            self.report((AlarmKind.UNCONFIRMED_CLOSE, "the agent restarted before it said that a gate shut"))
        if status.stuck_lanes:
            lanes = ", ".join(map(str, status.stuck_lanes))
            self.report((AlarmKind.STUCK_PADDLE, f"the paddle of lane {lanes} is not where it should be"))
        return status

    def _await_last_report(self) -> None:
        """A gate that failed in the run's last moments spoils the clean bin like any other."""
        clock = self._machine.clock
        shut_s = clock.now_s()
        while self._check_gates().awaiting_report or clock.now_s() < shut_s + CONFIRM_S:
            if clock.now_s() > shut_s + LAST_REPORT_S:
                self.report((AlarmKind.UNCONFIRMED_CLOSE, "the agent never said that the last gate shut"))
                return
            clock.sleep(_POLL_S)

    def _trust_from_here(self, reason: Reason) -> None:
        self._trusted_from_px = max(self._trusted_from_px, *self._watcher.seen_to_px)
        self._distrust = reason

    def _belt_is_steady(self) -> bool:
        motion, slowest = self._watcher.motion, MIN_SPEED_MM_S * self._watcher.px_per_mm
        steady = abs(motion.speed_change_px_s) <= STEADY_SHARE * abs(motion.speed_px_s) + 2 * slowest
        if not steady or motion.speed_px_s < slowest:
            self.report((AlarmKind.BELT, "the belt stopped or changed speed suddenly"))
        elif self._timer and (problem := self._timer.unproven_speed()):
            self.report((AlarmKind.UNPROVEN_SPEED, problem))
        return steady

    def _judge(self, tracks: list[Track], last_call_px: float) -> list[Verdict]:
        """The verdicts that are final, but for the gates."""
        verdicts = list[Verdict]()
        for track in tracks:
            lane = self._picture.lane_at(track.y) or max(track.lanes[0], 1)
            reason, chance = self._kernel_checks.judge(track)
            verdict = Verdict(track, lane, reason, track.glow, chance)
            (self._unproven if reason is Reason.PLAIN else verdicts).append(verdict)
            self._in_view.append(verdict)
            self._tally.note_arrival(
                lane, self._centre_time_s(verdict), track.place_px / self._watcher.px_per_mm
            )
        verdicts += self._decide_unproven(last_call_px)
        if self._timer:
            for verdict in verdicts:
                self._timer.add(verdict)
        return verdicts

    def _decide_unproven(self, last_call_px: float) -> list[Verdict]:
        checks, decided, waiting = self._kernel_checks, list[Verdict](), list[Verdict]()
        for verdict in self._unproven:
            held = self._hold(verdict.track)
            proven = not held and checks.proves(verdict.track, verdict.lane)
            verdict.reason = held or (Reason.PLAIN if proven else Reason.LAMP_UNPROVEN)
            final = held or proven or verdict.track.front_px < last_call_px
            (decided if final else waiting).append(verdict)
            if final and not held:
                self.report(checks.note_outcome(verdict.lane, proven=proven))
        self._unproven = waiting
        return decided

    def _hold(self, track: Track) -> Reason | None:
        if self._board.rejecting:
            return Reason.ALARM
        if self._paused:
            return Reason.PAUSED
        return self._distrust if track.place_px <= self._trusted_from_px else None

    def _centre_time_s(self, verdict: Verdict) -> float:
        assert verdict.track.centre_time_s is not None and self._start_s is not None
        return verdict.track.centre_time_s - self._start_s

    def _record(self, verdicts: list[Verdict]) -> None:
        if self._timer and self._start_s is not None and (commands := self._timer.carried_out()):
            start_s = self._start_s
            self._on_openings(
                [GateOpening(c.lane, c.open_s - start_s, c.close_s - start_s) for c in commands]
            )
        if not verdicts:
            return
        results = [
            KernelResult(
                number=number,
                lane=verdict.lane,
                centre_time_s=self._centre_time_s(verdict),
                reason=self._clean_reason if verdict.reason is Reason.PLAIN else verdict.reason,
                glow=verdict.glow,
                fluorescent_chance=verdict.fluorescent_chance,
                length_mm=verdict.track.length_px / self._watcher.px_per_mm,
                sightings=len(verdict.track.sightings),
                latency_ms=verdict.latency_ms,
                picture=verdict.track.picture,
            )
            for number, verdict in enumerate(verdicts, self._kernels + 1)
        ]
        self._kernels += len(results)
        judged_to_px = self._watcher.judged_to_px
        for result, verdict in zip(results, verdicts, strict=True):
            self._tally.add(result)
            # Kernels that were in view at the start, or short of the last station at the end, had no chance.
            if 0 < verdict.track.place_px < judged_to_px and not (self._board.rejecting or self._paused):
                self.report(self._yield.add(result.reason, result.lane))
        for recorder in self._recorders:
            recorder.add_kernels(results)
