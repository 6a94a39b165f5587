"""Running totals in fixed memory, and the snapshot that shows them."""

import bisect
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seedsight.media import drawing
from seedsight.media.frames import Frame
from seedsight.sorting.results import CLEAN_REASONS, KernelResult, Reason
from seedsight.sorting.rig import RigCalibration
from seedsight.sorting.safety.alarms import Alarm
from seedsight.sorting.vision.geometry import glow_channel, lens_of

RECENT_KERNELS = 100
_GLOW_BINS = 80
_STYLES = (
    drawing.Style((170, 170, 170), "circle"),
    drawing.SKY_SQUARE,
    drawing.RED_CROSS,
    drawing.YELLOW_DIAMOND,
)
_STYLE_OF = {None: 0, Reason.PLAIN: 1, Reason.FLUORESCENT: 2, Reason.UNWANTED: 2}


@dataclass(frozen=True)
class LaneSummary:
    lane: int
    clean: int
    reject: int
    kernels_per_min: float
    """This and the gaps describe the feeder over the lane's latest kernels."""
    median_gap_mm: float | None
    """Centre to centre."""
    short_gap_mm: float | None
    """One gap in twenty is shorter."""


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    reason: Reason | None
    """None until it is judged."""


@dataclass(frozen=True)
class Snapshot:
    time_s: float
    paused: bool
    alarms: tuple[Alarm, ...]
    """Those that are on, warnings included."""
    speed_mm_s: float
    frames: int
    dropped_frames: int
    lanes: tuple[LaneSummary, ...]
    reasons: Mapping[Reason, int]
    glow_edges: np.ndarray
    """Evenly spaced in the logarithm. The outer bins take whatever lies beyond them."""
    glow_counts: np.ndarray
    calibration: RigCalibration
    frame: Frame | None
    marks: tuple[Mark, ...]

    @property
    def clean(self) -> int:
        return sum(lane.clean for lane in self.lanes)

    @property
    def reject(self) -> int:
        return sum(lane.reject for lane in self.lanes)

    def picture(self, max_side_px: int = 1280) -> np.ndarray | None:
        """The latest frame as RGB, brightened so that dim kernels show, with each verdict marked."""
        if self.frame is None:
            return None
        view, light, kinds = self.calibration.view, self.calibration.light, self.calibration.kinds
        levels = np.arange(np.iinfo(self.frame.pixels.dtype).max + 1) - np.mean(light.dark_level)
        white, gamma = (6, 0.6) if kinds.by_glow else (1, 0.8)
        tones = (255 * (levels / (white * light.kernel_level)).clip(0, 1) ** gamma).astype(np.uint8)
        pixels = self.frame.pixels if light.belt_colour else glow_channel(self.frame.pixels, view.channel)
        picture, scale = drawing.start_picture(tones[lens_of(view).straighten(pixels)], max_side_px)
        for number, style in enumerate(_STYLES):
            centres = [(m.x, m.y) for m in self.marks if _STYLE_OF.get(m.reason, 3) == number]
            drawing.draw_markers(picture, scale * np.array(centres), 0.85 * scale * view.kernel_px, style)
        if rejecting := [alarm.kind.replace("_", " ") for alarm in self.alarms if alarm.rejects]:
            drawing.draw_text(picture, f"ALARM: {', '.join(rejecting)}", 10, 26, 20)
        names = "being watched", "clean", "glows" if kinds.by_glow else kinds.reject, "other reject"
        return drawing.add_legend(picture, dict(zip(names, _STYLES, strict=True)))


class Tally:
    def __init__(self, lanes: int, plain_glow: float) -> None:
        self.reasons: Counter[Reason] = Counter()
        self.glow_edges = np.geomspace(plain_glow / 3, plain_glow * 20, _GLOW_BINS + 1)
        self.glow_counts = [0] * _GLOW_BINS
        self._inner_edges = self.glow_edges[1:-1].tolist()
        self._bins: Counter[tuple[int, bool]] = Counter()
        self._recent: list[deque[tuple[float, float]]] = [deque(maxlen=RECENT_KERNELS) for _ in range(lanes)]

    def add(self, kernel: KernelResult) -> None:
        self.reasons[kernel.reason] += 1
        self._bins[kernel.lane, kernel.reason in CLEAN_REASONS] += 1
        self.glow_counts[bisect.bisect(self._inner_edges, kernel.glow)] += 1

    def note_arrival(self, lane: int, time_s: float, place_mm: float) -> None:
        self._recent[lane - 1].append((time_s, place_mm))

    def lanes(self, now_s: float) -> tuple[LaneSummary, ...]:
        return tuple(self._lane(lane, now_s) for lane in range(1, len(self._recent) + 1))

    def _lane(self, lane: int, now_s: float) -> LaneSummary:
        counts, recent = (self._bins[lane, True], self._bins[lane, False]), list(self._recent[lane - 1])
        if len(recent) < 2:
            return LaneSummary(lane, *counts, 0, None, None)
        times_s, places_mm = np.sort(recent, axis=0).T
        gaps_mm = np.sort(np.diff(places_mm))
        # A feeder that has run dry shows as a falling rate.
        span_s = max(times_s[-1] - times_s[0], now_s - times_s[-1] - 2, 1e-3)
        rate = 60 * len(gaps_mm) / span_s
        return LaneSummary(
            lane, *counts, float(rate), float(gaps_mm[len(gaps_mm) // 2]), float(gaps_mm[len(gaps_mm) // 20])
        )
