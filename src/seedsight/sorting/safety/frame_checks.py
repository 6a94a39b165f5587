"""Signs that the frames, or the encoder, no longer show what the belt is doing."""

from seedsight.errors import InputError
from seedsight.media.frames import Frame
from seedsight.sorting.ports import Encoder
from seedsight.sorting.safety.alarms import AlarmKind, Finding
from seedsight.sorting.vision.odometer import Motion
from seedsight.sorting.vision.watcher import BeltWatcher

ENCODER_TOLERANCE = 0.05


class FrameChecks:
    def __init__(self, max_gap_s: float, live: bool) -> None:
        self._max_gap_s, self._live = max_gap_s, live
        self._last: Frame | None = None
        self._changed_s = 0.0
        self._travel_px = self._step_px = self._furthest_px = 0.0
        self._repeats = 0
        self.frame_gap_s = 0.0
        self.dropped = 0

    def check(self, frame: Frame, repeated: bool, watcher: BeltWatcher, now_s: float) -> list[Finding]:
        last, self._last = self._last, frame
        found = self._check_freeze(frame, repeated, watcher)
        if self._live and now_s - frame.time_s > self._max_gap_s:
            found.append(
                (AlarmKind.HOST_LATE, f"a frame was handled {now_s - frame.time_s:.2f} s after its exposure")
            )
        self._furthest_px = max(self._furthest_px, self._travel_px)
        if self._furthest_px - self._travel_px > watcher.picture.length_px / 3:
            problem = f"the belt runs backwards: it was calibrated running {watcher.picture.view.direction}"
            if not self._live:
                raise InputError(problem)
            found.append((AlarmKind.BELT_REVERSED, problem))
        if last is None:
            return found
        gap_s, skipped = frame.time_s - last.time_s, frame.number - last.number - 1
        self.frame_gap_s = min(gap_s / max(skipped + 1, 1), self._max_gap_s)
        self.dropped += max(skipped, 0)
        if watcher.odometer.contradicted or watcher.missed_belt:
            found.append(
                (AlarmKind.LOST_FRAMES, "the belt jumped between two frames, so some of it went unseen")
            )
        elif self._live and gap_s > self._max_gap_s:
            found.append((AlarmKind.LOST_FRAMES, f"no frame came for {gap_s:.2f} s"))
        elif skipped > 0:
            found.append(
                (AlarmKind.DROPPED_FRAMES, f"the camera dropped {skipped} frames, but no belt went unseen")
            )
        return found

    def _check_freeze(self, frame: Frame, repeated: bool, watcher: BeltWatcher) -> list[Finding]:
        """A compressed video of a stopped belt repeats frames too, so there only a jump afterwards counts."""
        odometer, still_s = watcher.odometer, frame.time_s - self._changed_s
        step_px, self._travel_px = abs(odometer.motion.travel_px - self._travel_px), odometer.motion.travel_px
        if repeated:
            self._repeats += 1
            frozen = self._live
        else:
            jumped = odometer.contradicted or step_px > 3 * self._step_px + watcher.picture.view.kernel_px
            frozen = self._repeats > 0 and jumped
            self._changed_s, self._step_px, self._repeats = frame.time_s, step_px, 0
        if frozen and still_s > self._max_gap_s:
            return [(AlarmKind.FROZEN_FRAMES, f"the picture did not change for {still_s:.2f} s")]
        return []


class EncoderOdometer:
    """Follows the belt by the encoder, and checks it against the pictures every half view."""

    def __init__(self, encoder: Encoder, px_per_count: float, pictures: Motion, view_px: float) -> None:
        self.motion = Motion(pictures.speed_px_s)
        self._encoder, self._px_per_count, self._pictures, self._view_px = (
            encoder,
            px_per_count,
            pictures,
            view_px,
        )
        self._zero_px: float | None = None
        self._marks = (0.0, 0.0, 0.0)

    def update(self, time_s: float) -> Finding | None:
        counts = self._encoder.counts_at(time_s)
        if counts is None:
            self._zero_px = None  # a restarted agent counts from nothing
            self.motion.advance(time_s, None)
            return AlarmKind.ENCODER, "the encoder gives no readings"
        if self._zero_px is None:
            self._zero_px = counts * self._px_per_count - self.motion.expected_px(time_s)
        self.motion.advance(time_s, counts * self._px_per_count - self._zero_px)
        marks = (self.motion.travel_px, self._pictures.travel_px, self._pictures.coasted_px)
        counted, seen, coasted = (now - then for now, then in zip(marks, self._marks, strict=True))
        if coasted or max(abs(counted), abs(seen)) > self._view_px / 2:
            self._marks = marks
            if not coasted and abs(counted - seen) > ENCODER_TOLERANCE * abs(seen):
                return (
                    AlarmKind.ENCODER,
                    f"the encoder shows {counted / (seen or 1):.0%} of the travel in the pictures",
                )
        return None


def follow_encoder(
    watcher: BeltWatcher, encoder: Encoder | None, mm_per_count: float | None
) -> EncoderOdometer | None:
    """Make the watcher take the belt's travel from the encoder, if the rig has one."""
    if not (encoder and mm_per_count):
        return None
    odometer = EncoderOdometer(
        encoder, mm_per_count * watcher.px_per_mm, watcher.motion, watcher.picture.length_px
    )
    watcher.motion = odometer.motion
    return odometer
