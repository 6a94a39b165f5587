"""What a rig's process does: sort, calibrate, or test the gates."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from seedsight.console.workers import STOP, Link
from seedsight.media.depth import brightened
from seedsight.media.drawing import start_picture
from seedsight.media.frames import Frame
from seedsight.media.photos import encode_picture
from seedsight.operation.calibrating import References, Step, calibrate_rig, rig_references
from seedsight.operation.jog import JogResult, jog_gates
from seedsight.operation.runs import Run, RunOptions, start_run
from seedsight.simulation.faults import Fault, FaultKind
from seedsight.sorting.calibration.result import CalibrationResult
from seedsight.sorting.calibration.steps import Footage
from seedsight.sorting.rig import Rig
from seedsight.sorting.rig_file import write_rig
from seedsight.sorting.tally import Snapshot

SHOW_EVERY_S = 0.2
PAUSE, RESUME, CLEAR, CONTINUE = "pause", "resume", "clear", "continue"
DEMO_FAULTS = {
    "Dim the lamp": FaultKind.LAMP,
    "Unplug the camera": FaultKind.UNPLUGGED,
    "Jam a paddle": FaultKind.STUCK_PADDLE,
}
DEMO_FAULT_S = 3.0


@dataclass(frozen=True)
class SortView:
    lot: str
    simulated: bool
    snapshot: Snapshot | None = None

    @cached_property
    def picture(self) -> bytes:
        """Drawn by the web server, once for all browsers, and only if one of them looks."""
        pixels = self.snapshot.picture() if self.snapshot else None
        return b"" if pixels is None else encode_picture(pixels)


@dataclass(frozen=True)
class CalibrationView:
    rig: Rig
    """As it is being calibrated."""
    step: Step | None = None
    waiting: bool = False
    filmed_s: float = 0.0
    picture: bytes = b""
    picture_scale: float = 1.0
    result: CalibrationResult | None = None
    saved: bool = False


@dataclass(frozen=True)
class GateTestView:
    results: tuple[JogResult, ...] = ()


def sort_lot(rig: Rig, folder: Path, options: RunOptions, link: Link) -> None:
    """Snapshots go out at a fixed rate, so the sorter does the same work whoever is watching."""
    between_frames = threading.Event()
    run = start_run(rig, folder, replace(options, on_frame=lambda _: between_frames.set()))
    view = SortView(run.lot, rig.simulated)
    try:
        while run.running:
            if order := link.next_order(SHOW_EVERY_S):
                _obey(run, order)
            between_frames.clear()
            between_frames.wait(SHOW_EVERY_S)
            link.show(replace(view, snapshot=run.snapshot()))
    finally:
        run.stop()
        try:
            run.wait()
        finally:  # The gates' last report may raise an alarm.
            link.show(replace(view, snapshot=run.snapshot()))


def _obey(run: Run, order: str) -> None:
    if order not in DEMO_FAULTS:
        {PAUSE: run.pause, RESUME: run.resume, CLEAR: run.clear_alarms, STOP: run.stop}[order]()
    elif run.simulation:
        run.simulation.faults.add(Fault(DEMO_FAULTS[order], run.snapshot().time_s, DEMO_FAULT_S, size=0.3))


def calibrate(rig: Rig, save_to: Path | None, link: Link) -> None:
    """Wait for the operator before each step; or with `save_to`, for a simulated rig, do it all unasked."""
    references = rig_references(rig)
    footages = {step: footage for step in Step if (footage := getattr(references, step))}
    view = CalibrationView(rig)
    fullest = (0.0, b"")

    def show(**changes: object) -> None:
        nonlocal view
        view = replace(view, **changes)  # type: ignore[arg-type]
        link.show(view)

    def before(step: Step) -> None:
        while link.next_order(0):  # A second press during one step must not start the next.
            pass
        show(step=step, waiting=save_to is None, filmed_s=0.0)
        while save_to is None and link.next_order(SHOW_EVERY_S) != CONTINUE:
            pass
        show(waiting=False)

    def watched(footage: Footage) -> Footage:
        def frames() -> Iterator[Frame]:
            nonlocal fullest
            shown_s, last_s = 0.0, None
            for frame in footage():
                if time.monotonic() - shown_s > 2 * SHOW_EVERY_S:
                    picture, scale = _preview(frame.pixels, brighten=rig.by_glow)
                    filmed_s = view.filmed_s + (0 if last_s is None else frame.time_s - last_s)
                    show(picture=picture, picture_scale=scale, filmed_s=filmed_s)
                    shown_s, last_s = time.monotonic(), frame.time_s
                    if view.step is Step.REJECT:
                        fullest = max(fullest, (float(frame.pixels[::4, ::4].mean()), picture))
                yield frame

        return frames

    with link.stopped_by():
        shown = References(**{step.value: watched(footage) for step, footage in footages.items()})
        result = calibrate_rig(rig, shown, before)
    if save_to:
        write_rig(save_to, result.rig, like=save_to)
    show(step=None, picture=fullest[1], result=result, saved=save_to is not None)


def _preview(pixels: np.ndarray, *, brighten: bool) -> tuple[bytes, float]:
    picture, scale = start_picture(pixels, 1280)
    return encode_picture(brightened(picture) if brighten else picture), scale


def swing_gates(rig: Rig, link: Link) -> None:
    results: tuple[JogResult, ...] = ()
    with link.stopped_by():
        for result in jog_gates(rig):
            results += (result,)
            link.show(GateTestView(results))
