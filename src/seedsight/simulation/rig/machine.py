"""The simulated sorting machine: a camera, gates and an encoder that the production loop can drive."""

import bisect
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from seedsight.errors import HardwareError
from seedsight.media.frames import Frame
from seedsight.simulation.faults import Fault, FaultKind, FaultPlan
from seedsight.simulation.rig.belt import BeltRenderer
from seedsight.simulation.rig.feeder import FedKernel, Kind, feed
from seedsight.simulation.rig.gates import SimulatedGates, clean_chance
from seedsight.sorting.ports import Clock, VirtualClock
from seedsight.sorting.rig import Rig, Simulation

FRAME_RATE_HZ = 20.0
READOUT_S = 0.004
STAMP_JITTER_S = 0.0002
SLIP_PERIOD_S = 7.0
CAMERA_BUFFERS = 8
_STEP_S = 0.02
_RUN_OUT_MM = 60.0


@dataclass(frozen=True, slots=True)
class Landing:
    kernel: FedKernel
    crossing_s: tuple[float, float, float]
    """When its front, centre and back crossed the gate, from the start of the run."""
    in_clean: bool


@dataclass
class Bins:
    """What really landed where."""

    counts: Counter[tuple[Kind, bool, bool]] = field(default_factory=Counter)
    """By kind, lone or not, and clean or not."""
    clean_by_lane: Counter[int] = field(default_factory=Counter)

    def add(self, landing: Landing) -> None:
        self.counts[landing.kernel.kind, landing.kernel.lone, landing.in_clean] += 1
        self.clean_by_lane[landing.kernel.lane] += landing.in_clean

    @property
    def kernels(self) -> int:
        return self.counts.total()

    @property
    def clean(self) -> int:
        return sum(count for (_, _, in_clean), count in self.counts.items() if in_clean)

    @property
    def fluorescent_in_clean(self) -> int:
        return self.clean - self.counts[Kind.PLAIN, True, True] - self.counts[Kind.PLAIN, False, True]

    @property
    def purity(self) -> float:
        return 1 - self.fluorescent_in_clean / max(self.clean, 1)

    @property
    def lone_plain_kept(self) -> float:
        kept = self.counts[Kind.PLAIN, True, True]
        return kept / max(kept + self.counts[Kind.PLAIN, True, False], 1)

    def __str__(self) -> str:
        return (
            f"Simulated bins: {self.clean} of {self.kernels} kernels landed in clean, "
            f"{self.fluorescent_in_clean} of them fluorescent; "
            f"{self.lone_plain_kept:.1%} of lone plain kernels kept"
        )


class SimulatedMachine:
    def __init__(self, rig: Rig, clock: Clock | None = None, faults: Sequence[Fault] = ()) -> None:
        self._rig, self._lot = rig, rig.simulation or Simulation()
        self.clock = clock or VirtualClock()
        self.faults, self.bins = FaultPlan(faults, math.inf), Bins()
        self.on_landing: Callable[[Landing], None] = lambda _: None
        lot, lanes = self._lot, rig.belt.lanes
        # The machine is as the rig's settings say, except where [simulation] gives another truth.
        self._view_mm = lot.view_mm or rig.belt.view_mm
        self._delay_s = (rig.camera.delay_ms if lot.delay_ms is None else lot.delay_ms) / 1000
        travel_ms = rig.gates.travel_ms if rig.gates else 0
        self._travel_s = (travel_ms if lot.travel_ms is None else lot.travel_ms) / 1000
        distances_mm = lot.distances_mm or rig.gates.distance_mm if rig.gates else self._view_mm / 2
        self._gates_x_mm: list[float] = (self._view_mm / 2 + np.broadcast_to(distances_mm, lanes)).tolist()
        self.gates = SimulatedGates(lanes, self.clock, self.faults, self._travel_s)
        if lot.beams:
            self.gates.beam_counts = dict.fromkeys(range(1, lanes + 1), 0)
        self._renderer, self._feed = BeltRenderer(rig, self._lot), feed(self._lot, rig.belt.lanes)
        self._rng = np.random.default_rng([self._lot.seed, 2])
        self._on_belt: list[FedKernel] = []
        self._fed_to_mm = self._counted_mm = 0.0
        self._history: deque[tuple[float, float]] = deque()
        """Travel and time."""
        self._number = 0
        self._pixels = np.empty(0)

    def open_camera(self) -> "SimulatedMachine":
        """The belt starts with the first frame, and then runs whether or not the camera does."""
        if self.faults.active(FaultKind.UNPLUGGED, self.clock.now_s()):
            raise HardwareError("the simulated camera is unplugged")
        return self

    def close(self) -> None:
        pass

    def __iter__(self) -> Iterator[Frame]:
        clock, faults, camera = self.clock, self.faults, self._rig.camera
        rate_hz = camera.frame_rate_hz or FRAME_RATE_HZ
        if not self._history:
            faults.start_s = clock.now_s()
            self._history.append((0.0, faults.start_s))
        self._number = math.ceil((clock.now_s() - faults.start_s) * rate_hz - 0.5)
        while self._fed_to_mm < math.inf or self._on_belt or self._history[-1][0] < self._end_mm():
            behind = int((clock.now_s() - faults.start_s) * rate_hz) - CAMERA_BUFFERS
            number = max(self._number, behind)
            exposed_s, self._number = faults.start_s + number / rate_hz, number + 1
            arrives_s = exposed_s + self._delay_s + READOUT_S
            if stall := faults.active(FaultKind.HOST_STALL, arrives_s):
                arrives_s = faults.start_s + stall.start_s + stall.duration_s
            clock.sleep(arrives_s - clock.now_s())
            self._run_until(exposed_s)
            self.open_camera()
            if not (self._pixels.size and faults.active(FaultKind.FROZEN, exposed_s)):
                self._pixels = self._renderer.render(
                    self._on_belt, self._history[-1][0], faults.lighting(exposed_s)
                )
            if not faults.active(FaultKind.LOST_FRAMES, exposed_s):
                stamp_s = exposed_s + self._delay_s + self._rng.normal(0, STAMP_JITTER_S)
                yield Frame(self._pixels, stamp_s, number)

    def counts_at(self, time_s: float) -> float:
        return self._counted_mm / (self._rig.belt.encoder_mm_per_count or 1)

    def time_at(self, travel_mm: float) -> float:
        """When the belt had run this far, for a recent travel."""
        history = self._history
        after = min(max(bisect.bisect_left(history, (travel_mm,)), 1), len(history) - 1)
        (from_mm, from_s), (to_mm, to_s) = history[after - 1], history[after]
        return from_s + (to_s - from_s) * (travel_mm - from_mm) / max(to_mm - from_mm, 1e-9)

    def _end_mm(self) -> float:
        slots = -(-self._lot.drops // self._rig.belt.lanes) + 3
        return slots * self._lot.pitch_mm + max(self._gates_x_mm) + _RUN_OUT_MM

    def _at_gate_mm(self, kernel: FedKernel) -> float:
        """The belt's travel when the kernel reaches its gate."""
        return kernel.travel_at(self._gates_x_mm[kernel.lane - 1])

    def _run_until(self, time_s: float) -> None:
        (travel_mm, now_s), lot, faults = self._history[-1], self._lot, self.faults
        steps = math.ceil((time_s - now_s) / _STEP_S)
        for step in range(steps):
            step_s = (time_s - now_s) / steps
            at_s = now_s + (step + 0.5) * step_s
            slip = 1 + lot.slip * math.sin(2 * math.pi * (at_s - faults.start_s) / SLIP_PERIOD_S)
            moved_mm = step_s * lot.speed_mm_s * slip * faults.level(FaultKind.BELT_SPEED, at_s, 1)
            travel_mm += moved_mm
            self._counted_mm += moved_mm * faults.level(FaultKind.ENCODER_SLIP, at_s, 1)
            self._history.append((travel_mm, at_s + step_s / 2))
        while self._fed_to_mm < travel_mm + self._view_mm + 2 * lot.pitch_mm + 50:
            kernels = next(self._feed, None)
            for kernel in kernels or ():
                bisect.insort(self._on_belt, kernel, key=self._at_gate_mm)
            self._fed_to_mm = kernels[-1].place_mm if kernels else math.inf
        while self._on_belt and self._at_gate_mm(self._on_belt[0]) < travel_mm - 15:
            self._land(self._on_belt.pop(0))
        while len(self._history) > 2 and self._history[1][0] < travel_mm - 50:
            self._history.popleft()

    def _land(self, kernel: FedKernel) -> None:
        centre_mm, half_mm = self._at_gate_mm(kernel), self._renderer.shapes[kernel.shape].extent_mm / 2
        front_s, centre_s, back_s = (self.time_at(centre_mm + side * half_mm) for side in (-1, 0, 1))
        chance = clean_chance(
            self.gates.drives(kernel.lane, front_s), (front_s, centre_s, back_s), self._travel_s
        )
        start_s = self.faults.start_s
        landing = Landing(
            kernel,
            (front_s - start_s, centre_s - start_s, back_s - start_s),
            bool(self._rng.random() < chance),
        )
        self.bins.add(landing)
        if self._lot.beams:
            self.gates.beam_counts[kernel.lane] += landing.in_clean
        self.on_landing(landing)
