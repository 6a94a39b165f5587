"""Finding a gate's window: the offsets at which a kernel lands in the clean bin.

Only a count is known of each round, so a round sweeps one edge of the opening evenly over the range in
which that edge may lie, and holds the other well clear. The count then says where the edge is. Every
possible pair of edges is weighed against all counts so far, with every kernel that was on the belt.

Lengths are in mm of belt, and a positive offset is later. An opening is the belt that passes the
gate's assumed place while the gate is at least half open.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from seedsight.sorting.gates.rule import MAX_MARGIN_MM, Span

MAX_SWEEPS, MAX_KEEP_CHECKS = 8, 4
_FINEST_MM = 0.5
_GOLDEN = (math.sqrt(5) - 1) / 2
"""Steps of this share spread any number of kernels evenly over a range."""
_RIVAL_REACHES = 4
_RIVAL_CHANCE = 1e-3
_MISCOUNT_VARIANCE = 0.2
_TAIL = 6
"""Degrees of freedom of a count's error, so that one miscount cannot rule the truth out."""


class Purpose(StrEnum):
    SWEEP = "finding the window"
    KEEP = "checking that kernels land in clean"
    LEAK = "checking that neighbours stay out"


KERNELS = {Purpose.SWEEP: 18, Purpose.KEEP: 10, Purpose.LEAK: 18}
_ENOUGH = 0.75
"""A last check that tried a smaller share of its kernels goes on in another round."""


@dataclass(frozen=True, kw_only=True)
class GateSizes:
    """What the rig's settings expect of a gate at one belt speed."""

    kernel_mm: float
    """A kernel's length, with the gate's zone."""
    swing_mm: float
    slack_mm: float

    @property
    def opening_mm(self) -> float:
        """The shortest opening that sorting gives a kernel."""
        return self.kernel_mm + self.swing_mm

    @property
    def blur_mm(self) -> float:
        """A gate that moves while a kernel passes may knock it either way."""
        return math.hypot(0.3 * self.kernel_mm, 0.12 * self.swing_mm)

    @property
    def precision_mm(self) -> float:
        """A quarter of the error that could let a neighbour through, within what a few rounds can give."""
        return min(max((self.slack_mm + self.swing_mm / 2) / 4, 0.09 * self.kernel_mm), self.blur_mm / 2.5)


@dataclass(frozen=True, kw_only=True)
class RoundPlan:
    purpose: Purpose
    kernels: int
    opening: Callable[[Span, int, float], Span]
    """From a kernel, the number of those tried before it, and the gate's swing just then."""
    clear_mm: float
    """A kernel with a nearer neighbour is not tried."""
    gap_mm: float
    """How far apart the kernels should be fed."""


@dataclass(frozen=True)
class LaneRound:
    """What happened in one lane in one round."""

    places_mm: np.ndarray
    """Of every kernel that was seen, tried or not."""
    openings_mm: np.ndarray
    """(tried, 2)."""


class WindowSearch:
    """One lane at one speed: sweeps until the middle is sure, then two checks at that middle.

    It is over when it has a `window`, which is a middle and a width, or a `problem`. `around_mm` is
    `proven` if it is the middle at another speed. If not, the gate may also be far out of reach.
    """

    def __init__(self, sizes: GateSizes, *, around_mm: float, reach_mm: float, proven: bool) -> None:
        self.window: tuple[float, float] | None = None
        self.problem: str | None = None
        self._sizes, self._reach_mm = sizes, reach_mm
        self._step_mm = step_mm = max(_FINEST_MM, sizes.opening_mm / 100)
        far = round((reach_mm + sizes.opening_mm) * (1 if proven else _RIVAL_REACHES) / step_mm)
        wide = round(0.6 * sizes.opening_mm / step_mm)
        self._edges_mm = around_mm + step_mm * np.arange(-far - wide, far + wide + 1)
        middles, widenings = np.ogrid[wide : wide + 2 * far + 1, -wide : wide + 1]
        self._opens, self._closes = middles + widenings, middles - widenings
        """For each middle and widening, where the gate's two edges are in `_edges_mm`."""
        self._middles_mm, self._widenings_mm = self._edges_mm[middles.ravel()], step_mm * widenings.ravel()
        self._log_chances = np.zeros(self._opens.shape) - (5 * self._widenings_mm / sizes.opening_mm) ** 2 / 2
        beyond_mm = (np.abs(self._middles_mm - around_mm) - reach_mm).clip(0)
        self._log_in_reach = -((beyond_mm[:, None] / sizes.blur_mm) ** 2) / 2
        self._sweeps = self._keep_checks = self._kept_out = self._landed = self._seen = 0
        self._least_sweeps = 2
        self._keeps = False
        self._failed: set[Purpose] = set()

    @property
    def over(self) -> bool:
        return bool(self.window or self.problem)

    def plan(self) -> RoundPlan:
        middle_mm, _, sure = self._estimate()
        if not sure:
            return self._sweep()
        return self._leak_check(middle_mm) if self._keeps else self._keep_check(middle_mm)

    def add(self, purpose: Purpose, done: LaneRound, landed: int) -> None:
        """Take the count of the round that `plan` asked for."""
        middle_mm, width_mm, _ = self._estimate()
        self._weigh(done, landed)
        self._landed, self._seen = self._landed + landed, self._seen + len(done.places_mm)
        tried = len(done.openings_mm)
        if purpose is Purpose.SWEEP:
            self._sweeps += 1
            self.problem = self._sweep_problem()
        elif purpose is Purpose.KEEP:
            self._keep_checks += 1
            if abs(landed - tried) > max(1, 0.1 * tried):
                self._fail(
                    purpose,
                    f"{landed} kernels were counted of {tried} that should have landed in clean. Check that "
                    "the gate opens fully within gates.travel_ms, and that each kernel is counted once",
                )
            elif not self._has_rival(middle_mm):
                self._keeps = True
            elif self._keep_checks >= MAX_KEEP_CHECKS:
                self.problem = (
                    "the kernels were so evenly spaced that the gate may have met their neighbours instead. "
                    "Feed them with uneven gaps, or take some off the belt before the camera"
                )
        elif landed:
            self._fail(
                purpose,
                f"{landed} of {tried} kernels landed in clean though they were beside the opening, where a "
                f"rejected neighbour may lie. The window is {width_mm:.0f} mm wide, and the settings expect "
                f"{self._sizes.opening_mm:.0f} mm. Mend a slow or loose gate, or raise gates.travel_ms, "
                "gates.zone_mm or gates.slack_mm",
            )
        else:
            self._kept_out += tried
            if self._kept_out >= _ENOUGH * self._kernels_for(Purpose.LEAK):
                self.window = middle_mm, width_mm
        if self.problem and self._landed:
            self.problem += self._out_of_reach()

    def _weigh(self, done: LaneRound, landed: int) -> None:
        """A kernel lands if it comes after an opening's start, and not after its end."""
        from scipy.ndimage import gaussian_filter1d

        blur_steps = self._sizes.blur_mm / self._step_mm
        after_start, after_end = (
            gaussian_filter1d(
                np.searchsorted(np.sort((edges[:, None] - done.places_mm).ravel()), self._edges_mm) * 1.0,
                blur_steps,
                mode="nearest",
            )
            for edges in done.openings_mm.T
        )
        expected = (after_start[self._opens] - after_end[self._closes]).clip(0)
        on_edges = np.gradient(after_start)[self._opens] + np.gradient(after_end)[self._closes]
        variance = on_edges * blur_steps / math.sqrt(math.pi) + _MISCOUNT_VARIANCE
        misfit = np.log1p((landed - expected) ** 2 / (_TAIL * variance))
        self._log_chances -= ((_TAIL + 1) * misfit + np.log(variance)) / 2

    def _chances(self, *, in_reach: bool = True) -> np.ndarray:
        logs = self._log_chances + in_reach * self._log_in_reach
        chances = np.exp(logs - logs.max())
        return chances / chances.sum()

    def _estimate(self) -> tuple[float, float, bool]:
        """The window's middle and width, and whether more sweeps are needless."""
        chances = self._chances()
        low_mm, middle_mm, high_mm = np.interp(
            (0.025, 0.5, 0.975), chances.sum(1).cumsum(), self._middles_mm + self._step_mm / 2
        ).tolist()
        width_mm = self._sizes.opening_mm + 2 * float(chances.sum(0) @ self._widenings_mm)
        sure = high_mm - low_mm <= 4 * self._sizes.precision_mm and self._sweeps >= self._least_sweeps
        return middle_mm, max(width_mm, self._step_mm), sure

    def _has_rival(self, middle_mm: float) -> bool:
        """At an even pitch, a gate that is out by a whole pitch gives the same counts."""
        elsewhere = np.abs(self._middles_mm - middle_mm) > self._sizes.opening_mm
        return bool(self._chances(in_reach=False)[elsewhere].sum() > _RIVAL_CHANCE)

    def _out_of_reach(self) -> str:
        """Neighbours that met the openings by chance can show where a gate is, if it is far off."""
        chances = self._chances(in_reach=False).sum(1)
        best = int(chances.argmax())
        best_mm = float(self._middles_mm[best])
        near = np.abs(self._middles_mm - best_mm) < self._sizes.opening_mm
        if self._log_in_reach[best, 0] == 0 or chances[near].sum() < 0.99:
            return ""
        return f". The counts would also fit a gate {best_mm:+.0f} mm from gates.distance_mm"

    def _sweep_problem(self) -> str | None:
        if self._sweeps >= 2 and not self._landed:
            return (
                f"no kernel was counted in clean at any offset within {self._reach_mm:.0f} mm. Check that "
                "this lane's gate moves, that its count works, and that gates.distance_mm is about right"
            )
        if self._sweeps >= 2 and self._landed >= self._seen:
            return "every kernel was counted in clean, whatever the offset. Check that the gate shuts"
        if self._sweeps >= MAX_SWEEPS and not self._estimate()[2]:
            return (
                f"the counts fit no window within {self._reach_mm:.0f} mm. Check that gates.distance_mm is "
                "about right, that the gate belongs to this lane, and that kernels lie still on the belt"
            )
        return None

    def _fail(self, check: Purpose, problem: str) -> None:
        """The middle may be a little off by chance, so a check gets one more try, at twice the size."""
        if check in self._failed:
            self.problem = problem
        self._failed.add(check)
        self._least_sweeps, self._kept_out = self._sweeps + 2, 0

    def _kernels_for(self, purpose: Purpose) -> int:
        return KERNELS[purpose] * (2 if purpose in self._failed else 1)

    def _sweep(self) -> RoundPlan:
        chances, sizes = self._chances().ravel(), self._sizes
        opens, closes = (
            Span(*self._edges_mm[np.searchsorted(np.bincount(at.ravel(), chances).cumsum(), (0.03, 0.97))])
            for at in (self._opens, self._closes)
        )
        sweeps_start = opens.back - opens.front >= closes.back - closes.front
        low_mm, high_mm = (opens if sweeps_start else closes).widened(sizes.blur_mm / 2)
        start_mm = min(opens.front, low_mm) - sizes.opening_mm
        end_mm = max(closes.back, high_mm) + sizes.opening_mm

        def opening(kernel: Span, number: int, swing_mm: float) -> Span:
            centre_mm, edge_mm = sum(kernel) / 2, low_mm + (0.5 + number * _GOLDEN) % 1 * (high_mm - low_mm)
            front_mm, back_mm = (edge_mm, end_mm) if sweeps_start else (start_mm, edge_mm)
            return Span(centre_mm + front_mm, centre_mm + back_mm)

        return self._round(Purpose.SWEEP, opening, min(high_mm - low_mm, 2 * self._reach_mm))

    def _keep_check(self, middle_mm: float) -> RoundPlan:
        margin_mm = max(self._sizes.slack_mm, self._sizes.precision_mm)

        def opening(kernel: Span, number: int, swing_mm: float) -> Span:
            return Span(kernel.front + middle_mm, kernel.back + middle_mm).widened(swing_mm / 2 + margin_mm)

        return self._round(Purpose.KEEP, opening)

    def _leak_check(self, middle_mm: float) -> RoundPlan:
        """Each kernel stands for a reject that is as near to an opening as the gate rule allows.

        The opening is a long one, since a slow gate shuts latest when it has had time to open fully.
        """

        def opening(kernel: Span, number: int, swing_mm: float) -> Span:
            front_mm, back_mm = np.add(kernel.widened(self._sizes.slack_mm + swing_mm / 2), middle_mm)
            length_mm = self._sizes.kernel_mm + swing_mm + 2 * MAX_MARGIN_MM
            return Span(front_mm - length_mm, front_mm) if number % 2 else Span(back_mm, back_mm + length_mm)

        return self._round(Purpose.LEAK, opening)

    def _round(
        self,
        purpose: Purpose,
        opening: Callable[[Span, int, float], Span],
        range_mm: float = 0.0,
    ) -> RoundPlan:
        clear_mm = 2 * self._sizes.opening_mm + self._sizes.kernel_mm + self._sizes.slack_mm
        clear_mm += 2 * MAX_MARGIN_MM * (purpose is Purpose.LEAK)
        return RoundPlan(
            purpose=purpose,
            kernels=self._kernels_for(purpose),
            opening=opening,
            clear_mm=clear_mm,
            gap_mm=10 * math.ceil(max(1.3 * clear_mm, range_mm + 1.5 * self._sizes.opening_mm) / 10),
        )
