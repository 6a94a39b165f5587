"""Opening the camera, gates and clock that a rig names: real ones, simulated ones, or a video's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from seedsight.detection.detector import Detector
from seedsight.errors import InputError, SeedsightError
from seedsight.hardware.cameras.opening import open_camera
from seedsight.hardware.cameras.settings import CameraSettings
from seedsight.media.addresses import hide_passwords
from seedsight.media.frame_folder import FrameFolder, LineScan
from seedsight.media.frames import Frame, FrameSource
from seedsight.media.video import VideoFile
from seedsight.simulation.faults import Fault
from seedsight.simulation.rig.machine import SimulatedMachine
from seedsight.sorting.gates.proof import proof_problem
from seedsight.sorting.gates.timing import max_late_s
from seedsight.sorting.ports import GateCommand, GateStatus, SystemClock, VirtualClock
from seedsight.sorting.rig import Rig
from seedsight.sorting.sorter import SortingMachine

if TYPE_CHECKING:
    from seedsight.hardware.gates.link import GateLink


@dataclass(frozen=True)
class Equipment:
    name: str
    open_frames: Callable[[], FrameSource]
    machine: SortingMachine
    simulation: SimulatedMachine | None = None
    emulated_gates: bool = False
    rehearsal: bool = False
    """The gates move for kernels that are not there, so no lot is recorded."""


class MappedFrames:
    """A FrameSource whose frames each pass through a function."""

    def __init__(self, source: FrameSource, change: Callable[[Frame], Frame]) -> None:
        self._source, self._change, self._open = source, change, True

    def __iter__(self) -> Iterator[Frame]:
        return map(self._change, self._source)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._source.close()


class DryRunGates:
    """Accepts every command and moves nothing, so that a video shows what the gate rule would have done."""

    def send(self, commands: Sequence[GateCommand]) -> None:
        pass

    def reject_all(self) -> None:
        pass

    def poll(self) -> GateStatus:
        return GateStatus()

    def close(self) -> None:
        pass


def load_detector(rig: Rig) -> Detector:
    """One thread: strips are too small to share, and the other core is the camera's and the records'."""
    detector = Detector.load(rig.model, threads=1)
    if detector.info.job == "tray":
        raise InputError(f"{rig.model} is a tray model, and cannot sort")
    return detector


def open_recording(rig: Rig, path: Path) -> FrameSource:
    """A video, or a folder of frames or of line-scan strips."""
    if not path.is_dir():
        return VideoFile(path)
    rates = rig.camera.model_dump(include={"frame_rate_hz", "line_rate_hz"})
    return _joined(FrameFolder(path, **rates), rig)


def video_equipment(rig: Rig, path: Path) -> Equipment:
    clock = VirtualClock()

    def keep_time(frame: Frame) -> Frame:
        clock.sleep(frame.time_s - clock.now_s())
        return frame

    machine = SortingMachine(clock, DryRunGates() if rig.gates else None, live=False)
    return Equipment(path.name, lambda: MappedFrames(open_recording(rig, path), keep_time), machine)


def real_time_pace() -> Callable[[Frame], Frame]:
    """A function that holds each frame back until it is due, and dates it as a live camera would."""
    clock, start_s = SystemClock(), None

    def paced(frame: Frame) -> Frame:
        nonlocal start_s
        start_s = clock.now_s() - frame.time_s if start_s is None else start_s
        clock.sleep(start_s + frame.time_s - clock.now_s())
        return replace(frame, time_s=start_s + frame.time_s)

    return paced


def simulated_equipment(rig: Rig, real_time: bool = False, faults: Sequence[Fault] = ()) -> Equipment:
    simulation = SimulatedMachine(rig, SystemClock() if real_time else None, faults)
    machine = SortingMachine(simulation.clock, simulation.gates if rig.gates else None, simulation)
    return Equipment("simulated rig", lambda: _undelayed(simulation.open_camera(), rig), machine, simulation)


def real_equipment(rig: Rig, resources: ExitStack) -> Equipment:
    address = rig.camera.address or ""
    if rig.gates is None:
        return Equipment(hide_passwords(address), lambda: open_rig_camera(rig), SortingMachine(SystemClock()))
    link = open_agent(rig, rig.gates.address, resources)
    machine = SortingMachine(SystemClock(), link, link)
    return Equipment(
        hide_passwords(address), lambda: open_rig_camera(rig), machine, emulated_gates=link.emulated
    )


def sorting_equipment(rig: Rig, resources: ExitStack) -> Equipment:
    """As `real_equipment`, but gates need a proof of timing, unless their agent only emulates them."""
    if not (rig.gates and (problem := proof_problem(rig))):
        return real_equipment(rig, resources)
    with suppress(SeedsightError):
        if (equipment := real_equipment(rig, resources)).emulated_gates:
            return equipment
    raise InputError(problem, hint="Run `seedsight commission timing` with this rig first.")


def open_agent(rig: Rig, address: str, resources: ExitStack) -> "GateLink":
    from seedsight.hardware.gates.link import open_gates

    assert rig.gates
    late_s = max_late_s(rig.gates, rig.view.speed_mm_s if rig.view else 0)
    return resources.enter_context(open_gates(address, rig.belt.lanes, max_late_s=late_s))


def open_rig_camera(rig: Rig) -> FrameSource:
    camera = rig.camera
    if camera.address is None:
        raise InputError("the rig has no camera.address; set one, or name a video")
    settings = CameraSettings(
        camera.exposure_us, camera.gain_db, camera.frame_rate_hz, camera.pixel_format, camera.size_px
    )
    return _undelayed(_joined(open_camera(camera.address, settings), rig), rig)


def _joined(source: FrameSource, rig: Rig) -> FrameSource:
    return LineScan(source, rig.camera.line_rate_hz) if rig.camera.line_rate_hz else source


def _undelayed(source: FrameSource, rig: Rig) -> FrameSource:
    return MappedFrames(
        source, lambda frame: replace(frame, time_s=frame.time_s - rig.camera.delay_ms / 1000)
    )
