"""The seeding line's processes, one to watch the trays and one to send a plan, and the alarms that are on."""

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from seedsight.console.commission.jobs import LiveView, show_camera
from seedsight.console.trays.state import Trays
from seedsight.console.workers import Link, Worker, Workers
from seedsight.console.workspace import Workspace
from seedsight.errors import InputError
from seedsight.hardware.cameras.settings import CameraSettings
from seedsight.media.drawing import start_picture
from seedsight.media.frames import Frame
from seedsight.media.photos import encode_picture
from seedsight.operation.line import SIMULATED_LINE, Line, LineEvent, LineNotice, LineOptions
from seedsight.operation.trays import Tray, TraySettings, TrayWorkflow
from seedsight.records.shifts import ShiftAlarms
from seedsight.records.store import open_store
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.line.alarms import LineAlarm

SIMULATED_TRAYS = 200
SHOW_EVERY_S = 0.3


@dataclass(frozen=True, eq=False)
class LineSource:
    address: str = ""
    """A camera's address, a video, a folder or SIMULATED_LINE."""
    camera: CameraSettings = CameraSettings()  # noqa: RUF009
    corners: np.ndarray | None = None
    """Where the line's trays stop. They do not hold for dropped photos."""


@dataclass(frozen=True)
class LineView:
    shift: str
    sends: bool
    ready: bool = False
    """False until the photos that were waiting are stored, and the camera and the PLC have answered."""
    trays: int = 0
    newest: int | None = None
    seeded: int = 0
    unfinished: str = ""
    camera_fault: str = ""
    picture: bytes = b""


@dataclass(frozen=True)
class ShownAlarm:
    alarm: LineAlarm
    since: tuple[str, str]
    """Its subject and first tray, which stay the same while it is on."""


class SeedingLine:
    def __init__(self, workspace: Workspace, workers: Workers, trays: Trays, source: LineSource) -> None:
        self._workspace, self._workers, self._trays, self.source = workspace, workers, trays, source
        self.watching: Worker[LineView] | None = None
        self.camera: Worker[LiveView] | None = None
        self.sending: Worker[str] | None = None
        """Its view is the tray's id."""
        self._shifts: dict[str, ShiftAlarms] = {}
        self._alarms: list[ShownAlarm] = []
        self._alarms_read_at: object = None
        self._alarm_reader = ThreadPoolExecutor(1)
        self._dismissed: set[tuple[str, str]] = set()

    @property
    def simulated(self) -> bool:
        return self.source.address == SIMULATED_LINE

    @property
    def view(self) -> LineView | None:
        """None unless the line is being watched now."""
        return self.watching.view if self.watching and self.watching.running else None

    def watch(self, model: Path | None, send: bool) -> None:
        if self.view:
            raise InputError("The line is already being watched.")
        self.hide_camera()
        settings = replace(self._trays.settings(simulated=self.simulated), corners=self.source.corners)
        view = LineView(settings.shift or "", send)
        job = partial(_watch_line, self._trays.workflow, self.source, model, settings, view)
        self.watching = self._workers.start(job, view)

    def show_camera(self) -> None:
        if self.view:
            raise InputError("The line is being watched. Stop that first.")
        if Path(self.source.address).is_dir():
            raise InputError("This line takes its photos from a folder, so it has no camera to show.")
        self.hide_camera()
        job = partial(show_camera, None, self.source.address, self.source.camera)
        self.camera = self._workers.start(job, LiveView())

    def hide_camera(self) -> None:
        if self.camera:
            self.camera.stop()
            self.camera.finish()

    def send(self, tray: Tray) -> None:
        if self.sending and self.sending.running:
            raise InputError(f"The machine is still seeding tray {self.sending.view}.")
        job = partial(_send, self._trays.workflow, tray.stored.number)
        self.sending = self._workers.start(job, tray.stored.tray_id)

    def machine_stamp(self) -> object:
        """It changes whenever the machine file, its journal or a sender does."""
        senders = self.sending, self.sending and self.sending.running, bool(self.view)
        return senders, self._trays.workflow.machine_stamp()

    def alarms(self) -> list[ShownAlarm]:
        """The present shift's alarms, from watched and dropped trays alike. A thread reads them."""
        names = {self._trays.shift_name(simulated=simulated) for simulated in (False, True)}
        names |= {self.watching.view.shift} if self.watching else set()
        now = names, self._trays.version, self.watching and self.watching.view.trays
        if now != self._alarms_read_at:
            self._alarms_read_at = now
            self._alarm_reader.submit(self._read_alarms, sorted(names))
        return [shown for shown in self._alarms if shown.since not in self._dismissed]

    def dismiss(self, shown: ShownAlarm) -> None:
        """Hide an alarm until it has ended and is raised again. The shift's report keeps it."""
        self._dismissed.add(shown.since)

    def _read_alarms(self, names: list[str]) -> None:
        self._shifts = {name: self._shifts.get(name) or ShiftAlarms(name) for name in names}
        with open_store(self._workspace.store) as store:
            for shift in self._shifts.values():
                shift.update(store)
        self._alarms = [
            ShownAlarm(alarm, (alarm.subject, shift.raised_at(alarm)))
            for shift in self._shifts.values()
            for alarm in shift.active
        ]


def _send(workflow: TrayWorkflow, number: int, link: Link) -> None:
    with link.stopped_by():
        workflow.send(number)


def _watch_line(
    workflow: TrayWorkflow,
    source: LineSource,
    model: Path | None,
    settings: TraySettings,
    view: LineView,
    link: Link,
) -> None:
    showing = threading.Lock()

    def report(news: LineEvent | LineNotice | bytes) -> None:
        nonlocal view
        with showing:
            view = _view_after(view, news)
            link.show(view)

    def shown(frames: Iterable[Frame]) -> Iterator[Frame]:
        shown_s = 0.0
        for frame in _paced(frames) if settings.simulated else frames:
            if time.monotonic() - shown_s > SHOW_EVERY_S:
                report(encode_picture(start_picture(frame.pixels, 640)[0]))
                shown_s = time.monotonic()
            yield frame

    with workflow.intake(TrayInspector.load(model), settings) as intake:
        options = LineOptions(send=view.sends, camera=source.camera, simulated_trays=SIMULATED_TRAYS)
        line = Line(intake, options, report)
        with link.stopped_by(line.stop):
            line.watch(source.address, through=shown)


def _view_after(view: LineView, news: LineEvent | LineNotice | bytes) -> LineView:
    if isinstance(news, bytes):
        return replace(view, picture=news, ready=True)
    if isinstance(news, LineEvent):
        return replace(view, trays=view.trays + 1, newest=news.tray.stored.number)
    return {
        "watching": replace(view, ready=True),
        "unfinished": replace(view, unfinished=news.text),
        "seeded": replace(view, seeded=view.seeded + 1),
        "camera lost": replace(view, camera_fault=news.text),
        "camera back": replace(view, camera_fault=""),
    }[news.kind]


def _paced(frames: Iterable[Frame]) -> Iterator[Frame]:
    started_s = time.monotonic()
    for frame in frames:
        time.sleep(max(0.0, started_s + frame.time_s - time.monotonic()))
        yield frame
