"""A rehearsal: a video or the simulated belt drives the gates in real time, and no lot is recorded."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from seedsight.errors import InputError
from seedsight.files import output_folder
from seedsight.operation.calibrating import calibrate_rig, rig_references
from seedsight.operation.equipment import (
    Equipment,
    MappedFrames,
    open_agent,
    open_recording,
    real_time_pace,
    simulated_equipment,
)
from seedsight.operation.new_rig import new_rig
from seedsight.operation.run_folder import check_rehearsal_folder
from seedsight.operation.runs import Run, RunOptions, check_video
from seedsight.sorting.ports import SystemClock
from seedsight.sorting.rig import SIMULATED, Rig, Simulation, calibration_of
from seedsight.sorting.rig_file import change_rig
from seedsight.sorting.sorter import SortingMachine

SECONDS = 30.0
BEFORE_REHEARSING = (
    "The gates will move for kernels that are not there. Empty the belt, and keep hands clear."
)
_REFERENCE_DROPS = 40
"""For each lane of a simulated belt that stands in for a real one."""


def start_rehearsal(
    rig: Rig,
    folder: Path,
    *,
    video: Path | None = None,
    agent: str | None = None,
    seconds: float = SECONDS,
    overwrite: bool = False,
) -> Run:
    """Drive `agent`, or else the rig's own gates. Without a video, a simulated belt runs for `seconds`."""
    if rig.gates is None:
        raise InputError("the rig file has no [gates] section, so there is nothing to rehearse")
    address = agent or rig.gates.address
    if video and address == SIMULATED:
        raise InputError("a video cannot drive simulated gates", hint="Name a paired agent with --agent.")
    with ExitStack() as resources:
        check_rehearsal_folder(folder)
        resources.enter_context(output_folder(folder, overwrite=overwrite))
        if video:
            calibration_of(rig)
            check_video(video, rig)
            name, paced = video.name, real_time_pace()
            equipment = Equipment(
                name, lambda: MappedFrames(open_recording(rig, video), paced), SortingMachine(SystemClock())
            )
        else:
            rig = _simulated_belt(rig, seconds)
            equipment = simulated_equipment(rig, real_time=True)
        if address != SIMULATED:
            # The encoder is left out, since it follows the real belt.
            machine = SortingMachine(SystemClock(), open_agent(rig, address, resources))
            equipment = replace(equipment, machine=machine, simulation=None)
        return Run(rig, folder, RunOptions(video=video), replace(equipment, rehearsal=True), resources)


def _simulated_belt(rig: Rig, seconds: float) -> Rig:
    """A calibrated simulated rig with this one's lanes, gates and speed."""
    assert rig.gates
    if not rig.simulated:
        speed_mm_s = rig.view.speed_mm_s if rig.view else Simulation().speed_mm_s
        pitch_mm = max(Simulation().pitch_mm, 25 + speed_mm_s * rig.gates.travel_ms / 1000)
        rig = change_rig(
            new_rig(simulated=True, lanes=rig.belt.lanes, view_mm=rig.belt.view_mm),
            camera={"frame_rate_hz": max(20.0, 20 * speed_mm_s / rig.belt.view_mm), "exposure_us": None},
            gates=rig.gates.model_dump(exclude={"address"}),
            simulation={"speed_mm_s": speed_mm_s, "pitch_mm": pitch_mm},
        )
    if not rig.calibrated:
        rig = calibrate_rig(rig, rig_references(rig, drops=max(_REFERENCE_DROPS * rig.belt.lanes, 160))).rig
    lot = rig.simulation or Simulation()
    return change_rig(
        rig, simulation={"drops": rig.belt.lanes * math.ceil(seconds * lot.speed_mm_s / lot.pitch_mm)}
    )
