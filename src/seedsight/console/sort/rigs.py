"""The workspace's rigs, each with at most one job at a time."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from seedsight.console.commission import jobs as commission_jobs
from seedsight.console.commission.jobs import LiveView, ProofView, RehearsalView
from seedsight.console.sort import jobs as rig_jobs
from seedsight.console.sort.jobs import CalibrationView, GateTestView, SortView
from seedsight.console.workers import Link, Rank, Worker, Workers
from seedsight.console.workspace import Workspace, new_dated_folder
from seedsight.errors import InputError, SeedsightError
from seedsight.operation.calibrating import uncalibrated
from seedsight.operation.commissioning.workflow import Commissioning
from seedsight.operation.runs import RunOptions
from seedsight.records.lots import Feed, read_lot, read_spoilt_lots, tidy_name
from seedsight.records.store import open_store
from seedsight.sorting.rig import Rig, calibration_of
from seedsight.sorting.rig_file import read_rig, write_rig

_DOING = {
    SortView: "sorting",
    CalibrationView: "being calibrated",
    GateTestView: "testing its gates",
    LiveView: "showing its camera",
    RehearsalView: "rehearsing",
    ProofView: "proving its timing",
}
SPOILT_LOTS_EVERY_S = 1.0


class Rigs:
    def __init__(self, workspace: Workspace, workers: Workers) -> None:
        self._workspace, self._workers = workspace, workers
        self._lock = threading.Lock()
        self._equipment: dict[str, set[str]] = {}
        self._spoilt: list[str] = []
        self._spoilt_read_s = 0.0
        self.jobs: dict[str, Worker[Any]] = {}
        """Each rig's latest job, by the rig's name. One that has ended stays until it is dismissed."""

    def names(self) -> list[str]:
        return sorted({*self._files(), *self.jobs})

    def read(self, name: str) -> Rig:
        return read_rig(self._file(name))

    def commissioning(self, name: str) -> Commissioning:
        return Commissioning(self._file(name))

    def doing(self, name: str) -> str:
        return _DOING[type(self.jobs[name].view)]

    def spoilt_lots(self) -> list[str]:
        """Every open page asks this often, so the store is read at most once a second."""
        if time.monotonic() - self._spoilt_read_s > SPOILT_LOTS_EVERY_S:
            self._spoilt_read_s = time.monotonic()
            # If the store cannot be read, History says why, and the last answer stands.
            with suppress(SeedsightError), open_store(self._workspace.store) as store:
                self._spoilt = [lot.name for lot in read_spoilt_lots(store)]
        return self._spoilt

    def has_unsaved_calibration(self, name: str) -> bool:
        view = name in self.jobs and self.jobs[name].view
        return isinstance(view, CalibrationView) and view.result is not None and not view.saved

    def start_sorting(self, name: str, lot: str, feed: Feed | None) -> None:
        rig, workspace = self.read(name), self._workspace
        if not lot.strip():
            raise InputError("Give the lot a name first.")
        if feed is None:
            raise InputError("This lot has been sorted before. Say what is in the feeder.")
        calibration_of(rig)
        lot = tidy_name(lot)
        if feed is not Feed.NEW:
            with open_store(workspace.store) as store:
                lot = read_lot(store, lot).name
        options = RunOptions(lot=lot, store=workspace.store, feed=feed, real_time=True)
        with self._lock:
            self._refuse_new_job(name, rig)
            job = partial(rig_jobs.sort_lot, rig, new_dated_folder(workspace.runs), options)
            self.jobs[name] = self._workers.start(job, SortView(lot, rig.simulated), "urgent")

    def start_calibration(self, name: str, **sections: dict[str, Any]) -> None:
        """`sections` are the settings to change first, as for `change_rig`."""
        rig = uncalibrated(self.read(name), **sections)
        self._start(name, rig, partial(rig_jobs.calibrate, rig, None), CalibrationView(rig))

    def calibrate_simulated(self, name: str) -> None:
        rig = self.read(name)
        self._start(name, rig, partial(rig_jobs.calibrate, rig, self._file(name)), CalibrationView(rig))

    def save_calibration(self, name: str, rig: Rig) -> None:
        with self._lock:
            self._refuse_busy(name, rig)
            write_rig(self._file(name), rig, like=self._file(name))
        self.dismiss(name)

    def start_gate_test(self, name: str) -> None:
        rig = self.read(name)
        self._start(name, rig, partial(rig_jobs.swing_gates, rig), GateTestView())

    def show_camera(self, name: str) -> None:
        self.hide_camera(name)
        rig = self.read(name)
        self._start(name, rig, partial(commission_jobs.show_camera, rig, None, None), LiveView())

    def hide_camera(self, name: str) -> None:
        """Wait until a live view has let go of the camera."""
        if job := self._live_view(name):
            job.stop()
            job.finish()

    def set_up(self, name: str, **changes: Any) -> Rig:
        """As `Commissioning.set_up`. Only a live view may run meanwhile."""
        with self._lock:
            if not self._live_view(name):
                self._refuse_new_job(name, self.read(name))
            return self.commissioning(name).set_up(**changes)

    def start_rehearsal(self, name: str) -> None:
        job = partial(commission_jobs.rehearse, self.commissioning(name), self._workspace.new_scratch())
        self._start(name, self.read(name), job, RehearsalView(), "urgent")

    def start_proof(self, name: str, lanes: Sequence[int], **options: Any) -> None:
        rig = self.read(name)
        job = partial(commission_jobs.prove_timing, self.commissioning(name), lanes, **options)
        self._start(name, rig, job, ProofView(), "normal" if rig.simulated else "urgent")

    def dismiss(self, name: str) -> None:
        with self._lock:
            self.jobs = {other: job for other, job in self.jobs.items() if other != name or job.running}

    def _live_view(self, name: str) -> Worker[LiveView] | None:
        job = self.jobs.get(name)
        return job if job and job.running and isinstance(job.view, LiveView) else None

    def _start(
        self, name: str, rig: Rig, job: Callable[[Link], None], view: object, rank: Rank = "normal"
    ) -> None:
        with self._lock:
            self._refuse_new_job(name, rig)
            self.jobs[name] = self._workers.start(job, view, rank)

    def _refuse_new_job(self, name: str, rig: Rig) -> None:
        self._refuse_busy(name, rig)
        if self.has_unsaved_calibration(name):
            raise InputError(f"The new calibration of {name} is not saved. Save it or discard it first.")

    def _refuse_busy(self, name: str, rig: Rig) -> None:
        """Two files that name one camera or one set of gates are the same machine."""
        addresses = () if rig.simulated else (rig.camera.address, rig.gates and rig.gates.address)
        equipment = {address for address in addresses if address}
        for other, job in self.jobs.items():
            if job.running and (other == name or equipment & self._equipment[other]):
                shared = "" if other == name else ", with the same camera or gates"
                raise InputError(f"The rig {other} is already {self.doing(other)}{shared}.")
        self._equipment[name] = equipment

    def _files(self) -> dict[str, Path]:
        files = self._workspace.rigs.glob("[!.]*")
        return {path.stem: path for path in files if path.suffix.lower() == ".toml"}

    def _file(self, name: str) -> Path:
        if path := self._files().get(name):
            return path
        raise InputError(f"There is no rig called {name}.")
