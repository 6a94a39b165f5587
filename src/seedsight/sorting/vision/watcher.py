"""From frames to finished tracks. Calibration and sorting both see the belt through this.

A kernel needs a few sightings, not one in every frame. Each of three stations looks at a narrow strip
whenever enough new belt has passed it, so the work follows the belt's speed and not the frame rate.
Only the first runs the detector; the others measure glow, size and place again.
"""

import math

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.media.frames import Frame
from seedsight.sorting.rig import Rig
from seedsight.sorting.score import Score
from seedsight.sorting.vision.exposure import Exposure, ExposureMeter
from seedsight.sorting.vision.geometry import BeltPicture
from seedsight.sorting.vision.odometer import Motion, PictureOdometer
from seedsight.sorting.vision.sightings import KernelFinder
from seedsight.sorting.vision.tracking import Sighted, Track, Tracker

STATIONS = (0.12, 0.32, 0.52)
"""Where each station's strip starts, as a share of the view."""
STRIP_LENGTHS = 4.5
APPEARANCE_STRIP_LENGTHS = 3
"""Each kernel takes longer by appearance, and a look must not hold the gates up."""
MAX_STRIP_SHARE = 0.15
_MARGIN_LENGTHS = 1.3
_OVERLAP_LENGTHS = 0.15


class BeltWatcher:
    def __init__(
        self, rig: Rig, picture: BeltPicture, detector: Detector, score: Score, debris_level: float = math.inf
    ) -> None:
        self.picture, view = picture, picture.view
        self.px_per_mm = picture.length_px / rig.belt.view_mm
        self.meter = ExposureMeter(picture, rig)
        self.odometer = PictureOdometer(self.meter.step_px, view.speed_mm_s * self.px_per_mm)
        self.motion: Motion = self.odometer.motion
        """Replaced by the encoder's, on a rig that has one."""
        class_model = None
        if rig.sorting.by == "model":  # it may know only one kind, so the shipped model counts the kernels
            class_model, detector = detector, Detector.load(threads=1)
        self._finder = KernelFinder(picture, detector, score, debris_level, class_model)
        self.tracker = Tracker(
            view.kernel_px, rig.sorting.alone_lengths * view.kernel_px, picture.length_px / 2
        )
        lengths = APPEARANCE_STRIP_LENGTHS if picture.by_appearance else STRIP_LENGTHS
        self._strip_px = min(lengths * view.kernel_px, MAX_STRIP_SHARE * picture.length_px)
        self._widest_px = min(2 * self._strip_px, 1.5 * MAX_STRIP_SHARE * picture.length_px)
        """A station may wait for its turn until this much new belt has passed it."""
        self._finder.warm_up(self._widest_px + 2 * _MARGIN_LENGTHS * view.kernel_px)
        self.seen_to_px = [-math.inf] * len(STATIONS)
        """For each station, the place up to which it has seen the belt."""
        self.missed_belt = False
        """Some belt passed a station unseen, just before the latest frame."""
        self.along_belt = np.empty(0)
        """The latest frame, in belt coordinates."""
        self.sighted: list[Sighted] = []
        """What the stations saw in it."""

    @property
    def judged_to_px(self) -> float:
        return min(self.seen_to_px) - 0.5 * self.picture.view.kernel_px

    def measure(self, frame: Frame) -> Exposure:
        """First, for each frame: read the light and follow the belt."""
        self.along_belt = self.picture.along_belt(frame.pixels)
        exposure = self.meter.read(frame.pixels, self.along_belt)
        self.odometer.update(exposure.thumbnail, frame.time_s)
        return exposure

    def look(self, exposure: Exposure) -> list[Track]:
        """Then: let the stations that are due look, and return the kernels that all have seen."""
        length_px, strips, self.sighted = self.picture.length_px, [], []
        for station, share in enumerate(STATIONS):
            start_x, end_x = share * length_px, self.motion.travel_px - self.seen_to_px[station]
            if end_x - start_x >= self._strip_px:
                strips.append((station, start_x, end_x))
        self.missed_belt = any(length_px < end_x < math.inf for _, _, end_x in strips)
        if strips and max(end_x - start_x for _, start_x, end_x in strips) < self._widest_px:
            # One look a frame keeps the latency even; the others can wait.
            strips = [max(strips, key=lambda strip: round(strip[2] - strip[1]))]
        self._look_at(strips, exposure.lamp_strength)
        return self.tracker.finish(self.judged_to_px, self.motion)

    def flush(self) -> list[Track]:
        return self.tracker.finish(self.motion.travel_px + self.picture.length_px, self.motion)

    def _look_at(self, strips: list[tuple[int, float, float]], lamp: float) -> None:
        finder, kernel_px, looked_to_x = self._finder, self.picture.view.kernel_px, -math.inf
        margin_px, overlap_px = _MARGIN_LENGTHS * kernel_px, _OVERLAP_LENGTHS * kernel_px
        for station, start_x, end_x in strips:
            end_x = min(end_x, self.picture.length_px)
            from_x, to_x = start_x - overlap_px, end_x + overlap_px
            # At the start, the first station's strip holds the others', and nothing is measured twice.
            if end_x > looked_to_x:
                strip = finder.cut(self.along_belt, start_x - margin_px, end_x + margin_px, lamp)
                found, looked_to_x = finder.find(strip, self.motion, from_x, to_x, detect=station == 0), end_x
            own = [sighting for sighting in found if from_x <= sighting.x < to_x]
            self.sighted += self.tracker.add(own, strip, station, self.motion)
            self.seen_to_px[station] = self.motion.travel_px - start_x
