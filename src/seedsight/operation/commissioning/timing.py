"""The proof of timing: rounds of kernels at one belt speed and then another, until each lane is settled."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean

from seedsight.commissioning.rounds import Round, RoundResult, SpoiltRoundError
from seedsight.commissioning.window import GateSizes, RoundPlan, WindowSearch
from seedsight.errors import InputError, SeedsightError
from seedsight.operation.equipment import Equipment, load_detector, real_equipment, simulated_equipment
from seedsight.simulation.rig.belt import SHAPE_SETS
from seedsight.sorting.gates.capacity import top_speed_mm_s
from seedsight.sorting.gates.proof import gate_aims, proof_problem, valid_windows, with_windows
from seedsight.sorting.rig import ProvenWindow, Rig, Simulation, calibration_of
from seedsight.sorting.rig_file import change_rig
from seedsight.sorting.safety.alarms import name_lanes

TRIES = 3
"""How often a spoilt round is run, or an impossible count asked for, before giving up."""
SAME_SPEED = 0.07
MAX_SLOW_SHARE = 0.7
"""Of the working speed. Two speeds that are nearer than this cannot tell a delay from a distance."""
_TAPE_ERROR_MM, _SCALE_ERROR, _DELAY_ERROR_S = 35.0, 0.04, 0.06
"""How wrong the rig's settings may be."""
_LONGEST_DELAY_S = 0.25
_UNSEEN_KERNELS = 2


@dataclass(frozen=True)
class CountRequest:
    """Asks how many kernels landed in clean in the last round."""

    lanes: tuple[int, ...]
    simulated: Mapping[int, int] | None = None
    """By lane, what a simulated rig's cups hold."""
    problem: str = ""
    """Why the last answer cannot be right."""


@dataclass(frozen=True)
class RoundProgress:
    number: int
    plans: Mapping[int, RoundPlan] = field(repr=False)
    tried: Mapping[int, int]

    def __str__(self) -> str:
        lanes = (
            f"lane {n}, {plan.purpose}: {self.tried[n]} of {plan.kernels}" for n, plan in self.plans.items()
        )
        return f"Round {self.number}: {'; '.join(lanes)}"


@dataclass(frozen=True, kw_only=True)
class Operator:
    """Whoever stands at the machine."""

    wait: Callable[[str], object]
    """Gets an instruction, and returns when it has been followed."""
    count: Callable[[CountRequest], Mapping[int, int]]
    on_frame: Callable[[RoundProgress], object]


@dataclass(frozen=True)
class TimingResult:
    """What a proof of timing found. `rig` holds it, and `problems` has the cause for each refused lane."""

    rig: Rig = field(repr=False)
    problems: dict[int, str]
    kernels: dict[int, int]
    """By lane, how many the camera saw."""

    @property
    def proven(self) -> bool:
        """Whether the rig may now sort."""
        return proof_problem(self.rig) is None

    def refusals(self) -> list[str]:
        return [f"Lane {lane} is NOT proven: {problem}." for lane, problem in self.problems.items()]

    def __str__(self) -> str:
        return "\n".join(describe_proof(self.rig) + self.refusals())


def describe_proof(rig: Rig) -> list[str]:
    """A line for each proven lane, and a warning if sorting cannot keep up with the proven speed."""
    windows, lines = valid_windows(rig), []
    for lane, aim in gate_aims(rig).items() if windows else ():
        if own := [window for window in windows if window.lane == lane]:
            delay = f", with a delay of about {rig.camera.delay_ms + 1000 * aim.delay_s:.0f} ms" * (
                len(own) > 1
            )
            found = ", and ".join(
                f"{w.width_mm:.0f} mm wide around {w.middle_mm:+.1f} mm at {w.speed_mm_s:.0f} mm/s"
                for w in own
            )
            lines.append(
                f"Lane {lane} is proven for {aim.slowest_mm_s:.0f} to {aim.fastest_mm_s:.0f} mm/s. Its gate "
                f"acts at {aim.distance_mm:.0f} mm{delay}. The window is {found}."
            )
    if windows and (top := top_speed_mm_s(rig)) < max(window.speed_mm_s for window in windows):
        lines.append(f"Above {top:.0f} mm/s the gates may be told too late, which loses good seed.")
    return lines


class TimingProof:
    """The chosen lanes share each round, and each lane has its own search."""

    def __init__(self, rig: Rig, operator: Operator, *, lanes: Sequence[int], use_beams: bool) -> None:
        if rig.gates is None:
            raise InputError("the rig file has no [gates] section, so there is no timing to prove")
        if wrong := [lane for lane in lanes if not 1 <= lane <= rig.belt.lanes]:
            raise InputError(f"the rig has no lane {wrong[0]}")
        self._rig, self._operator = rig, operator
        self._gates, self._view = rig.gates, calibration_of(rig).view
        self._kernels = Counter(dict.fromkeys(sorted(lanes) or range(1, rig.belt.lanes + 1), 0))
        self._problems: dict[int, str] = {}
        self._windows: list[ProvenWindow] = []
        self._rounds = 0
        self._detector = load_detector(rig)
        self._beams = self._lanes_with_beams() & set(self._kernels if use_beams else ())

    def run(self, *, two_speeds: bool) -> None:
        rig = self._rig
        speed_mm_s = (rig.simulation or Simulation()).speed_mm_s if rig.simulated else self._view.speed_mm_s
        reach_mm = _TAPE_ERROR_MM + _SCALE_ERROR * self._gates.distance_mm + _DELAY_ERROR_S * speed_mm_s
        windows = self._at_one_speed(speed_mm_s, dict.fromkeys(self._kernels, 0.0), reach_mm)
        if windows and two_speeds:
            fast_mm_s, middles_mm = windows[0].speed_mm_s, {w.lane: w.middle_mm for w in windows}
            reach_mm = rig.belt.kernel_mm / 2 + _LONGEST_DELAY_S * fast_mm_s / 2
            windows += self._at_one_speed(fast_mm_s / 2, middles_mm, reach_mm, MAX_SLOW_SHARE * fast_mm_s)
        self._windows = [window for window in windows if window.lane not in self._problems]

    def result(self) -> TimingResult:
        """A lane that was refused loses its earlier proof, even if the run was broken off afterwards."""
        settled = {*self._problems, *(window.lane for window in self._windows)}
        earlier = [window for window in valid_windows(self._rig) if window.lane not in settled]
        rig = with_windows(self._rig, earlier + self._windows) if settled else self._rig
        return TimingResult(rig, self._problems, dict(self._kernels))

    def _at_one_speed(
        self, speed_mm_s: float, around_mm: dict[int, float], reach_mm: float, below_mm_s: float = math.inf
    ) -> list[ProvenWindow]:
        """`speed_mm_s` is only what is expected: the first round shows the true speed."""
        second = below_mm_s < math.inf

        def begin(at_mm_s: float) -> dict[int, WindowSearch]:
            search = partial(WindowSearch, self._sizes(at_mm_s), reach_mm=reach_mm, proven=second)
            return {lane: search(around_mm=middle_mm) for lane, middle_mm in around_mm.items()}

        searches, belt = begin(speed_mm_s), "Run the belt at the highest speed at which you will sort."
        if second:
            belt = f"Slow the belt to about half: {speed_mm_s:.0f} mm/s."
        speeds_mm_s: list[float] = []
        while plans := {lane: search.plan() for lane, search in searches.items() if not search.over}:
            result, landed = self._counted_round(plans, belt, speed_mm_s, speeds_mm_s, below_mm_s)
            if not speeds_mm_s:
                searches, belt = begin(result.speed_mm_s), ""
            speeds_mm_s.append(result.speed_mm_s)
            for lane, plan in plans.items():
                searches[lane].add(plan.purpose, result.lanes[lane], landed[lane])
            self._problems |= {lane: search.problem for lane, search in searches.items() if search.problem}
        return [
            ProvenWindow(
                lane=lane,
                speed_mm_s=round(fmean(speeds_mm_s), 1),
                middle_mm=round(search.window[0], 1),
                width_mm=round(search.window[1], 1),
            )
            for lane, search in searches.items()
            if search.window
        ]

    def _counted_round(
        self,
        plans: dict[int, RoundPlan],
        instruction: str,
        speed_mm_s: float,
        earlier_mm_s: Sequence[float],
        below_mm_s: float,
    ) -> tuple[RoundResult, dict[int, int]]:
        """With beam sensors the operator is asked only at a new speed, or when something went wrong."""
        by_hand = tuple(lane for lane in plans if lane not in self._beams)
        for _ in range(TRIES):
            if instruction or by_hand:
                self._operator.wait(f"{instruction} {_feeding(self._rig.kinds.keep, plans, by_hand)}".strip())
            try:
                result, cups = self._run_round(plans, speed_mm_s)
                _check_speed(result.speed_mm_s, earlier_mm_s, below_mm_s)
            except SpoiltRoundError as error:
                problem, instruction = str(error), f"That round does not count, because {error}."
            else:
                counts = self._ask_counts(CountRequest(by_hand, cups), result) if by_hand else {}
                return result, result.beam_counts | counts
        raise SeedsightError(f"the proof of timing was given up, because {problem}")

    def _run_round(
        self, plans: dict[int, RoundPlan], speed_mm_s: float
    ) -> tuple[RoundResult, dict[int, int] | None]:
        self._rounds += 1
        with ExitStack() as resources:
            equipment = self._equipment(plans, speed_mm_s, resources)
            running = Round(self._rig, self._detector, equipment.machine, plans)
            resources.callback(lambda: self._kernels.update(running.seen))
            result = running.run(
                resources.enter_context(closing(equipment.open_frames())),
                lambda: self._operator.on_frame(RoundProgress(self._rounds, plans, running.tried)),
            )
        simulation = equipment.simulation
        return result, {lane: simulation.bins.clean_by_lane[lane] for lane in plans} if simulation else None

    def _equipment(self, plans: dict[int, RoundPlan], speed_mm_s: float, resources: ExitStack) -> Equipment:
        """A simulated rig follows the instructions by itself."""
        rig = self._rig
        if not rig.simulated:
            return real_equipment(rig, resources)
        lot, gap_mm = rig.simulation or Simulation(), max(plan.gap_mm for plan in plans.values())
        drops = math.ceil(max(plan.kernels for plan in plans.values()) * (1 + lot.doubles))
        feed = {"pitch_mm": 1.3 * gap_mm, "jitter_mm": 0.16 * gap_mm, "drops": drops * rig.belt.lanes}
        feed |= {"speed_mm_s": speed_mm_s, "glowing": 0, "seed": lot.seed + SHAPE_SETS * self._rounds}
        return simulated_equipment(change_rig(rig, simulation=feed | {"kernels": None}))

    def _ask_counts(self, request: CountRequest, result: RoundResult) -> dict[int, int]:
        most = {lane: len(result.lanes[lane].places_mm) + _UNSEEN_KERNELS for lane in request.lanes}
        for _ in range(TRIES):
            counts = self._operator.count(request)
            wrong = [lane for lane in most if counts.get(lane) not in range(most[lane] + 1)]
            if not wrong:
                return {lane: int(counts[lane]) for lane in most}
            problem = f"the count of lane {wrong[0]} must be a whole number from 0 to {most[wrong[0]]}"
            request = replace(request, problem=problem)
        raise InputError(request.problem)

    def _lanes_with_beams(self) -> set[int]:
        with ExitStack() as resources:
            rig = self._rig
            equipment = simulated_equipment(rig) if rig.simulated else real_equipment(rig, resources)
            if equipment.emulated_gates:
                raise InputError("the agent only emulates its gates, so no kernel can land in clean")
            assert equipment.machine.gates
            return set(equipment.machine.gates.poll().beam_counts)

    def _sizes(self, speed_mm_s: float) -> GateSizes:
        length_px = self._view.size_px[self._view.direction in ("down", "up")]
        return GateSizes(
            kernel_mm=self._view.kernel_px * self._rig.belt.view_mm / length_px + self._gates.zone_mm,
            swing_mm=speed_mm_s * self._gates.travel_ms / 1000,
            slack_mm=self._gates.slack_mm,
        )


def _feeding(kind: str, plans: Mapping[int, RoundPlan], by_hand: Sequence[int]) -> str:
    gap_mm = max(plan.gap_mm for plan in plans.values())
    cups = f"Put an empty cup under the clean chute of {name_lanes(by_hand)}. " if by_hand else ""
    until = "you are asked to count" if by_hand else "the next instruction"
    return (
        f"{cups}Feed {kind} kernels to {name_lanes(plans)}, one at a time, with uneven gaps of "
        f"{gap_mm:.0f} mm or more. Go on until {until}."
    )


def _check_speed(speed_mm_s: float, earlier_mm_s: Sequence[float], below_mm_s: float) -> None:
    if earlier_mm_s and abs(speed_mm_s / earlier_mm_s[0] - 1) > SAME_SPEED:
        raise SpoiltRoundError(
            f"the belt ran at {speed_mm_s:.0f} mm/s, and must stay at {earlier_mm_s[0]:.0f} mm/s"
        )
    if not earlier_mm_s and speed_mm_s > below_mm_s:
        raise SpoiltRoundError(
            f"the belt ran at {speed_mm_s:.0f} mm/s, and must be slower than {below_mm_s:.0f} mm/s"
        )
