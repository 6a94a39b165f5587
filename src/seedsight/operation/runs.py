"""Starting a sorting run from a rig, and steering it from another thread."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from seedsight.errors import InputError
from seedsight.files import output_folder, write_text
from seedsight.media.addresses import hide_passwords
from seedsight.media.frames import Frame, FrameSource
from seedsight.operation.calibrating import video_footage
from seedsight.operation.equipment import (
    Equipment,
    MappedFrames,
    load_detector,
    open_recording,
    simulated_equipment,
    sorting_equipment,
    video_equipment,
)
from seedsight.operation.recording import FRAMES, EventPlayer, FrameRecorder
from seedsight.operation.run_folder import REHEARSAL_MARK, RIG_COPY, check_folder, clear_folder, lot_to_repeat
from seedsight.records.lots import Feed, Lot, tidy_name
from seedsight.records.recorder import StoreRecorder
from seedsight.records.store import STORE_NAME
from seedsight.simulation.faults import Fault
from seedsight.sorting.loop import SortingLoop
from seedsight.sorting.results import Recorder, RunInfo
from seedsight.sorting.rig import Rig, Simulation, calibration_of
from seedsight.sorting.rig_file import change_rig, read_rig, rig_text
from seedsight.sorting.run_tables import EVENTS, RunTables, partial_path
from seedsight.sorting.safety.alarms import Alarm, AlarmKind
from seedsight.sorting.safety.black_level import without_black_shift
from seedsight.sorting.sorter import Sorter
from seedsight.sorting.tally import Snapshot
from seedsight.sorting.vision.exposure import ExposureMeter
from seedsight.sorting.vision.geometry import BeltPicture

REHEARSAL_NOTE = "This was a rehearsal, not a lot. The gates moved for kernels that were not there."


@dataclass(frozen=True)
class RunOptions:
    video: Path | None = None
    """Sort this in place of the rig's camera. No gate moves."""
    lot: str | None = None
    """The run folder's name if not given."""
    store: Path | None = None
    """A store shared by several passes; else the run folder gets its own."""
    feed: Feed = Feed.NEW
    record: bool = False
    """Keep the frames, for `replay_run`."""
    overwrite: bool = False
    real_time: bool = False
    """Run a simulated rig on the real clock, not as fast as it can go."""
    faults: Sequence[Fault] = ()
    """For a simulated rig."""
    on_frame: Callable[["Run"], None] | None = None
    """Called in the run's thread after each frame."""
    events: Path | None = None
    """An earlier run's events.csv, to play along with the video."""
    folder_is_locked: bool = False
    """The caller already holds the folder with `output_folder`."""


class Run:
    """A run in its own thread. Every method may be called from any thread."""

    def __init__(
        self, rig: Rig, folder: Path, options: RunOptions, equipment: Equipment, resources: ExitStack
    ) -> None:
        detector, shift = load_detector(rig), 0.0
        if options.video and not options.events:  # a recording has lost nothing
            rig, shift = without_black_shift(video_footage(rig, options.video), rig, detector)
        self.rig, self.folder, self.simulation = rig, folder, equipment.simulation
        self.store, self.lot = options.store or folder / STORE_NAME, options.lot or ""
        self.rehearsal = equipment.rehearsal
        self.start_s: float | None = None
        """When the first frame was exposed, on the machine's clock. The tables' times count from it."""
        self._options, self._equipment = options, equipment
        self._error: BaseException | None = None
        self._done = threading.Event()
        self._player = EventPlayer(options.events) if options.events else None
        self._first_source: FrameSource | None = resources.enter_context(closing(equipment.open_frames()))
        self._duration_s, self._whole = 0.0, False
        self._tables, recorders = self._open_records(detector.sha256, resources)
        self._frames = None
        if options.record:
            may_wait = options.video is not None or (rig.simulated and not options.real_time)
            self._frames = FrameRecorder(folder / FRAMES, BeltPicture.of(rig), may_wait)
            resources.callback(self._frames.close)
        self._sorter = Sorter(rig, detector, equipment.machine, recorders, self._tables.add_openings)
        if shift:
            problem = f"the video's black lies {shift:+.1f} counts from that of its references"
            self._sorter.report((AlarmKind.BLACK_LEVEL, problem))
        self._loop = SortingLoop(self._sorter, self._open_frames, equipment.machine.clock)
        threading.Thread(target=self._run, args=(resources.pop_all(),), name="sorter").start()

    @property
    def running(self) -> bool:
        return not self._done.is_set()

    @property
    def alarm_history(self) -> tuple[Alarm, ...]:
        return tuple(self._tables.alarms)

    def snapshot(self) -> Snapshot:
        with self._loop.lock:
            snapshot = self._sorter.snapshot()
        return snapshot if self.running else replace(snapshot, time_s=self._duration_s)

    def pause(self) -> None:
        """Send everything to reject until `resume`."""
        self._steer(self._sorter.pause, "paused")

    def resume(self) -> None:
        self._steer(self._sorter.resume, "resumed")

    def clear_alarms(self) -> None:
        self._steer(self._sorter.clear_alarms)

    def stop(self) -> None:
        """Ask the run to end; `wait` says when it has."""
        self._loop.stopping.set()

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether the run has ended. If it failed, this raises its error. Ctrl-C stops the run."""
        try:
            self._done.wait(timeout_s)
        except KeyboardInterrupt:
            self.stop()
            self._done.wait()
            raise
        if self._error:
            raise self._error
        return not self.running

    def _open_records(self, model_sha256: str, resources: ExitStack) -> tuple[RunTables, list[Recorder]]:
        rig, folder, options, equipment = self.rig, self.folder, self._options, self._equipment
        clear_folder(folder, options.store)
        info = RunInfo(
            source=equipment.name,
            rig_text=hide_passwords(rig_text(rig)),
            model_sha256=model_sha256,
            lanes=rig.belt.lanes,
            glow_threshold=calibration_of(rig).glow.threshold,
            purity_target=rig.sorting.purity_target,
            simulated=rig.simulated or equipment.emulated_gates,
            has_gates=rig.gates is not None and options.video is None,
            kinds=rig.kinds,
        )
        stores: list[Recorder] = []
        if self.rehearsal:
            write_text(folder / REHEARSAL_MARK, f"{REHEARSAL_NOTE}\n")
        else:
            stores.append(StoreRecorder(self.store, self.lot, info, options.feed))
            resources.callback(lambda: stores[0].close(self._duration_s, finished=self._whole))
        write_text(folder / RIG_COPY, info.rig_text)
        tables = RunTables(folder, has_gates=rig.gates is not None, by_glow=rig.by_glow)
        resources.callback(lambda: tables.close(self._duration_s, finished=self._whole))
        return tables, [tables, *stores]

    def _steer(self, action: Callable[[], None], event: str | None = None) -> None:
        with self._loop.lock:
            if not self._loop.ended:
                action()
                if event:
                    self._tables.add_event(self._sorter.time_s, event)

    def _open_frames(self) -> FrameSource:
        source, self._first_source = self._first_source, None
        return MappedFrames(source or self._equipment.open_frames(), self._before_frame)

    def _before_frame(self, frame: Frame) -> Frame:
        with self._loop.lock:
            if self.start_s is None:
                self.start_s = frame.time_s
                if self.rehearsal:
                    clock = f"Time 0 is {frame.time_s:.6f} s on this computer's clock."
                    self._tables.add_event(0, "rehearsal", message=f"{REHEARSAL_NOTE} {clock}")
            if self._player:
                self._player.play(self._sorter, frame.time_s)
            if self._frames and (problem := self._frames.add(frame)):
                self._sorter.report((AlarmKind.RECORDS, problem))
        return frame

    def _run(self, resources: ExitStack) -> None:
        try:
            with resources:
                resources.enter_context(_even_latency())
                self._loop.run(self._after_frame)
                self._whole = not (self._options.video and self._loop.stopping.is_set())
        except BaseException as error:
            self._error = error
        finally:
            self._done.set()

    def _after_frame(self) -> None:
        self._duration_s = self._sorter.time_s
        if self._options.on_frame:
            self._options.on_frame(self)


def start_run(rig: Rig | Path, folder: Path, options: RunOptions | None = None) -> Run:
    """Check everything, open the equipment, warm the model up, and start sorting."""
    rig, options = read_rig(rig) if isinstance(rig, Path) else rig, options or RunOptions()
    calibration_of(rig)
    if options.faults and not rig.simulated:
        raise InputError("faults can be injected only into a simulated rig")
    if options.feed is Feed.NEW:
        options = replace(options, lot=tidy_name(options.lot or folder.resolve().name))
    else:
        lot = lot_to_repeat(folder, options.store, options.lot, options.feed)
        options = replace(options, lot=lot.name)
        rig = change_rig(rig, sorting={"glowing_share": None})  # a sorted bin no longer segregates
        if rig.simulated and not options.video:
            rig = _fed_from_bin(rig, lot, options.feed)
    with ExitStack() as resources:
        if not options.folder_is_locked:
            resources.enter_context(output_folder(folder, overwrite=options.overwrite))
        check_folder(folder, options.store)
        if options.video:
            if options.video.resolve() == (folder / FRAMES).resolve():
                raise InputError(f"{folder} holds the recording itself; choose another folder")
            check_video(options.video, rig)
            equipment = video_equipment(rig, options.video)
        elif rig.simulated:
            equipment = simulated_equipment(rig, options.real_time, options.faults)
        else:
            equipment = sorting_equipment(rig, resources)
        return Run(rig, folder, options, equipment, resources)


def replay_run(recorded: Path, folder: Path, rig: Rig | Path | None = None, overwrite: bool = False) -> Run:
    """Sort a recorded run's frames again, with its own rig or another."""
    if not (recorded / FRAMES).is_file():
        raise InputError(f"{recorded} holds no whole recording; sort with --record, and let the run end")
    events = recorded / EVENTS if (recorded / EVENTS).exists() else partial_path(recorded / EVENTS)
    options = RunOptions(video=recorded / FRAMES, events=events, overwrite=overwrite)
    return start_run(rig or recorded / RIG_COPY, folder, options)


def _fed_from_bin(rig: Rig, lot: Lot, feed: Feed) -> Rig:
    """Give the simulated feeder as many kernels as the bin holds. All that glow are among the rejects."""
    unsorted = rig.simulation or Simulation()
    kernels = (lot.waiting or lot.clean) if feed is Feed.CLEAN else lot.kernels - lot.clean
    if not kernels:
        raise InputError(f"the {feed} bin of lot {lot.name!r} is empty, so there is nothing to sort")
    glowing = 0 if feed is Feed.CLEAN else min(1, unsorted.glowing * lot.kernels / kernels)
    seed = unsorted.seed + len(lot.passes)
    return change_rig(
        rig, simulation={"kernels": kernels, "drops": kernels, "glowing": glowing, "seed": seed}
    )


def check_video(path: Path, rig: Rig) -> None:
    picture = BeltPicture.of(rig)
    meter = ExposureMeter(picture, rig)
    with closing(open_recording(rig, path)) as video:
        pixels = next(iter(video)).pixels
    try:
        meter.read(pixels, picture.along_belt(pixels))
    except InputError as error:
        raise InputError(
            f"{path}: {error}; calibrate on references that were filmed, turned and saved as it was"
        ) from error


@contextmanager
def _even_latency() -> Iterator[None]:
    """Garbage collection would hold up the gates, and OpenCV's threads spin on the other core."""
    threads, thresholds, switch_s = cv2.getNumThreads(), gc.get_threshold(), sys.getswitchinterval()
    cv2.setNumThreads(1)
    sys.setswitchinterval(0.0003)  # else a writer keeps the GIL for 5 ms each time that the sorter lets it go
    gc.set_threshold(50_000)  # more objects than the kernels on their way need, so only garbage reaches it
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(switch_s)
        cv2.setNumThreads(threads)
