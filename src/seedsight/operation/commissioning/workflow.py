"""Commissioning one rig file, step by step. The command line, the console and Python all use this."""

from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from seedsight.commissioning.marks import ViewMarks
from seedsight.errors import InputError
from seedsight.files import optional_path
from seedsight.operation.calibrating import uncalibrated
from seedsight.operation.commissioning.live_view import CameraView, first_view, watch_camera
from seedsight.operation.commissioning.rehearsal import SECONDS, start_rehearsal
from seedsight.operation.commissioning.timing import (
    CountRequest,
    Operator,
    RoundProgress,
    TimingProof,
    TimingResult,
    describe_proof,
)
from seedsight.operation.runs import Run
from seedsight.sorting.gates.proof import proof_problem
from seedsight.sorting.rig import Rig, Simulation, calibration_of
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig


class Readiness(NamedTuple):
    """What still keeps a rig from sorting a lot. None means that the step is done, or not needed."""

    calibration: str | None
    timing: str | None


class Commissioning:
    """The steps from a wired sorter to a proven one. Each step reads the rig file, and saves to it.

    In order: `look` and `set_up`, then `seedsight.calibrate`, `rehearse` and `prove_timing`. Print it to
    see what is left to do.
    """

    def __init__(self, rig: Path | str) -> None:
        self.path = Path(rig)

    @property
    def rig(self) -> Rig:
        return read_rig(self.path)

    @property
    def ready(self) -> bool:
        """Whether the rig is calibrated, and the timing of its gates proven."""
        return not any(self.readiness())

    def readiness(self) -> Readiness:
        rig, calibration = self.rig, None
        try:
            calibration_of(rig)
        except InputError as error:
            calibration = str(error)
        return Readiness(calibration, proof_problem(rig) if rig.gates else None)

    def look(self, source: Path | str | None = None) -> CameraView:
        """Judge the picture of the rig's camera, or of another camera or a video."""
        return first_view(self.watch(source, paced=False))

    def watch(
        self, source: Path | str | None = None, *, paced: bool = True
    ) -> Generator[CameraView, None, None]:
        """As `look`, a few times a second."""
        return watch_camera(self.rig, str(source) if source else None, paced=paced)

    def set_up(
        self,
        marks: ViewMarks | None = None,
        *,
        exposure_us: float | None = None,
        distance_mm: float | None = None,
        overwrite: bool = False,
    ) -> Rig:
        """Save a view's `mark(...)`, an exposure, or the gates' distance by tape measure.

        New lanes, a new patch or a new exposure remove the calibration, which needs `overwrite`.
        """
        rig = self.rig
        changes = marks.settings(rig) if marks else {}
        if exposure_us is not None:
            changes["camera"] = {"exposure_us": exposure_us}
        if distance_mm is not None:
            if rig.gates is None:
                raise InputError("the rig file has no [gates] section, so it has no distance to set")
            changes["gates"] = {"distance_mm": distance_mm}
        changed = uncalibrated(_with_fixed_truth(rig), **changes)
        if rig.view and _calibrated_for(changed) == _calibrated_for(rig):
            speed = {"speed_mm_s": round(rig.view.speed_mm_s * changed.belt.view_mm / rig.belt.view_mm, 1)}
            changed = change_rig(_with_fixed_truth(rig), **changes, view=speed)
        elif rig.calibrated and not overwrite:
            raise InputError(
                "new lanes, a new lamp patch or a new exposure would remove the rig's calibration",
                hint="Pass --overwrite, and calibrate again.",
            )
        write_rig(self.path, changed, like=self.path)
        return changed

    def rehearse(
        self,
        video: Path | str | None = None,
        *,
        out: Path | str,
        agent: str | None = None,
        seconds: float = SECONDS,
        overwrite: bool = False,
    ) -> Run:
        """Start driving the gates from a video, or from a simulated belt. The run's `wait` awaits its end.

        The gates really move. `out` gets the tables of a run, but no lot is recorded.
        """
        options: dict[str, Any] = {"agent": agent, "seconds": seconds, "overwrite": overwrite}
        return start_rehearsal(self.rig, Path(out), video=optional_path(video), **options)

    def prove_timing(
        self,
        *,
        lanes: Sequence[int] = (),
        two_speeds: bool = True,
        use_beams: bool = True,
        wait: Callable[[str], object] | None = None,
        count: Callable[[CountRequest], Mapping[int, int]] | None = None,
        on_frame: Callable[[RoundProgress], object] = lambda progress: None,
    ) -> TimingResult:
        """Find and check each gate's window with kernels, and save the result.

        `wait` gets each instruction, and returns when it has been followed. `count` gets a request's `lanes`
        that have no beam sensor, and returns what landed in clean for each. Both ask at the keyboard by
        default, but a simulated rig answers by itself.
        """
        rig = self.rig
        operator = Operator(
            wait=wait
            or (lambda instruction: rig.simulated or input(f"{instruction} Press Enter to start. ")),
            count=count or _typed_counts,
            on_frame=on_frame,
        )
        proof = TimingProof(rig, operator, lanes=lanes, use_beams=use_beams)
        try:
            proof.run(two_speeds=two_speeds)
        finally:
            if (result := proof.result()).rig.timing != rig.timing:
                # The file may have been edited meanwhile. If that changed its geometry, the proof has lapsed.
                write_rig(
                    self.path, self.rig.model_copy(update={"timing": result.rig.timing}), like=self.path
                )
        return result

    def __str__(self) -> str:
        rig, left = self.rig, self.readiness()
        lines = [f"Calibration: {left.calibration or 'done'}."]
        if rig.gates:
            lines += [f"Timing: {left.timing or 'proven'}.", *describe_proof(rig)]
        return "\n".join(lines)


def _calibrated_for(rig: Rig) -> tuple[object, ...]:
    return rig.belt.lanes_px, rig.sorting.lamp_patch_px, rig.camera.exposure_us


def _with_fixed_truth(rig: Rig) -> Rig:
    """A simulated machine is built from its settings, and must not change with them any more."""
    if not rig.simulated:
        return rig
    lot = rig.simulation or Simulation()
    distances_mm = lot.distances_mm or ((rig.gates.distance_mm,) if rig.gates else ())
    return change_rig(
        rig, simulation={"view_mm": lot.view_mm or rig.belt.view_mm, "distances_mm": distances_mm}
    )


def _typed_counts(request: CountRequest) -> Mapping[int, int]:
    if request.simulated is not None:
        return request.simulated
    if request.problem:
        print(f"Count again: {request.problem}.")
    typed = {lane: input(f"Kernels in the clean cup of lane {lane}: ").strip() for lane in request.lanes}
    return {lane: int(text) for lane, text in typed.items() if text.isdecimal()}
