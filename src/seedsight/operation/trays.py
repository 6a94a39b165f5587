"""A tray's way from its picture to its seeded cells. The line and the console both go through here.

A tray has one identity: its row in the store, found again by the content of its photo. It has one
calibration: the one that numbered its cells when it was inspected. It has one state, `Tray`, which is read
afresh from the store and from the machine's journal whenever it is needed.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from seedsight.errors import InputError
from seedsight.hardware.reseeder import ReseedStation
from seedsight.media.batch import printable
from seedsight.media.photos import MARKED_SUFFIX, read_photo_day, write_picture
from seedsight.records import trays as records
from seedsight.records.store import open_store
from seedsight.records.trays import NewTray, ShiftLog, StoredTray
from seedsight.trays.cells import TrayResult, mark_tray
from seedsight.trays.emergence.tags import TrayTag, tag_from_codes
from seedsight.trays.grid import Grid, grid_from_corners
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.layout import Layout
from seedsight.trays.line.alarms import USUAL_FROM_TRAYS, doubt_if_far_emptier
from seedsight.trays.plan import Cell, Plan, PlanError, check_plan_fits, content_digest, make_plan
from seedsight.trays.reseeding.journal import journal_path
from seedsight.trays.reseeding.machine import ReseedMachine
from seedsight.trays.reseeding.orientation import orient
from seedsight.trays.reseeding.plan_files import file_stem, plan_files, write_plan
from seedsight.trays.reseeding.progress import SowingProgress


@dataclass(frozen=True, eq=False)
class Tray:
    """All that is known of a tray now."""

    stored: StoredTray
    plan: Plan | None = None
    """Its cells are numbered as those of `stored.result` are."""
    machine: ReseedMachine | None = None
    """The machine that the plan is for."""
    machine_problem: str | None = None
    """Why the plan is only for reseeding by hand, although there is a machine file."""
    progress: SowingProgress | None = None
    """None if it was never sent."""

    @property
    def held(self) -> bool:
        """Whether it gets a plan once a person has confirmed it."""
        result = self.stored.result
        return bool(result and result.doubt and not result.confirmed().no_plan_reason)

    @property
    def plan_left(self) -> Plan | None:
        """The plan without what the machine has done, for a person. Unknown cells are listed to check."""
        if self.plan is None or self.progress is None or self.machine_problem:
            return self.plan
        sent = {cell: self.progress.cells.get(cell.place) for cell in self.plan.cells}
        cells = tuple(
            cell.model_copy(update={"seeds_to_add": record.lacking}) if record else cell
            for cell, record in sent.items()
            if record is None or record.state == "waiting"
        )
        unknown = tuple(cell for cell, record in sent.items() if record and record.state == "unknown")
        return self.plan.model_copy(update={"cells": cells, "unsure": self.plan.unsure + unknown})

    @property
    def problem(self) -> str | None:
        """Why it has no plan for the machine, if so."""
        if self.stored.removed:
            return "it was taken out of the shift"
        return self.stored.problem or self.machine_problem


@dataclass(frozen=True, kw_only=True)
class TraySettings:
    """How new trays are inspected and stored."""

    shift: str | None = None
    layout: Layout | None = None
    corners: np.ndarray | None = None
    """Where every tray lies in the picture, in place of a search for it."""
    target: int = 1
    simulated: bool = False
    pictures: bool = True
    tag: TrayTag = field(default_factory=TrayTag)
    """What is sown in each tray, where its own code or folders do not say."""


class TrayWorkflow:
    """The trays of one store and one machine file. It keeps nothing open, so any thread may use it."""

    def __init__(
        self, store: Path, machine_file: Path | None = None, *, include_unsure: bool = False
    ) -> None:
        """While `machine_file` does not exist, trays are planned for reseeding by hand."""
        self.store, self._machine_file, self._include_unsure = store, machine_file, include_unsure

    def station(self) -> ReseedStation | None:
        """The machine as its file stands now."""
        return (
            ReseedStation(self._machine_file) if self._machine_file and self._machine_file.exists() else None
        )

    @contextmanager
    def intake(self, inspector: TrayInspector, settings: TraySettings) -> Iterator["TrayIntake"]:
        """Open a shift, to add trays to it."""
        inspector.check_target(settings.target)
        with open_store(self.store, create=True) as store:
            yield TrayIntake(self, store, inspector, settings)

    def load(self, number: int) -> Tray:
        with open_store(self.store) as store:
            stored = records.load_tray(store, number)
        if stored.result is None or stored.result.no_plan_reason or stored.removed:
            return Tray(stored)
        station = problem = None
        try:
            station = None if stored.simulated else self.station()
            plan = self._plan(stored, stored.result, station.machine if station else None)
        except InputError as error:
            plan, problem = self._plan(stored, stored.result, None), printable(error)
        machine = station.machine if station and not problem else None
        return Tray(stored, plan, machine, problem, station.progress_of(plan) if station else None)

    def named(self, tray_id: str) -> Tray:
        with open_store(self.store) as store:
            number = records.tray_named(store, tray_id)
        if number is None:
            raise InputError(f"{self.store}: holds no tray {tray_id}")
        return self.load(number)

    def unfinished(self) -> list[Tray]:
        """The trays of the last day that a line meant to send, and that the machine has not finished."""
        with open_store(self.store) as store:
            trays = {number: self.load(number) for number in records.due_trays(store)}
            for number, tray in list(trays.items()):
                if tray.progress and tray.progress.finished:
                    records.clear_due(store, number)
                    del trays[number]
        return list(trays.values())

    def dismiss_unfinished(self, number: int) -> None:
        """Stop naming a tray as unfinished, as when it was reseeded by hand."""
        with open_store(self.store) as store:
            records.clear_due(store, number)

    def correct(self, number: int, cell: Cell, state: str, seeds: int | None = None) -> None:
        """Store a person's verdict on what the picture shows in one cell."""
        with open_store(self.store) as store:
            records.correct_cell(store, number, cell[0] - 1, cell[1] - 1, state, seeds)

    def confirm(self, number: int) -> None:
        """Give a held tray its plan, since a person has checked its cells."""
        with open_store(self.store) as store:
            records.confirm_tray(store, number)

    def retag(self, number: int, tag: TrayTag, filled_by_hand: bool | None = None) -> None:
        """Store what a person says was sown. What they leave out stays, and a lot settles doubtful codes."""
        with open_store(self.store) as store:
            stored = records.load_tray(store, number)
            tag = tag.over(replace(stored.tag, doubt=None) if tag.lot else stored.tag)
            filled = stored.filled_by_hand if filled_by_hand is None else filled_by_hand
            records.set_tag(store, number, tag, filled_by_hand=filled)

    def set_removed(self, number: int, removed: bool) -> None:
        """Take a tray out of its shift, or put it back."""
        with open_store(self.store) as store:
            records.set_removed(store, number, removed)

    def mend(
        self, number: int, inspector: TrayInspector, settings: TraySettings, *, photo: Path | None = None
    ) -> None:
        """Judge a tray again inside the settings' corners, from its `photo` or else its stored picture."""
        assert settings.corners is not None and settings.layout
        current, machine = self.load(number), self.readable_machine()
        if current.progress and current.progress.started:  # A new grid may give a seeded cell a new number.
            raise PlanError("the machine has already seeded this tray; take a new photo of it")
        stored = current.stored
        if stored.calibration not in (None, _digest(machine)):
            raise PlanError(_OTHER_CALIBRATION)
        target = stored.result.target if stored.result else settings.target
        if photo:
            result = inspector.inspect(photo, layout=settings.layout, corners=settings.corners, target=target)
        elif picture := stored.picture:
            grid = grid_from_corners(settings.corners, settings.layout)
            result = inspector.judge(picture.pixels, grid.scaled(picture.scale), target)
            result = replace(result, grid=grid, boxes=result.boxes / picture.scale)
        else:
            raise InputError("no picture of this tray was stored")
        with open_store(self.store) as store:
            tray = _settled(store, NewTray(result=result), machine, inspector)
            records.replace_inspection(store, number, tray, inspector.sha256)

    def write_files(self, tray: Tray, folder: Path) -> list[Path]:
        """Write a tray's plan. For a held tray, write the marked picture that a person needs to check it."""
        stored, stem = tray.stored, file_stem(tray.stored.tray_id)
        if tray.plan and not tray.machine_problem:
            return write_plan(tray.plan, folder, stem, tray.machine)
        if not (tray.held and stored.picture and stored.result):
            return []
        marked = mark_tray(stored.picture.pixels, stored.result, stored.picture.scale)
        write_picture(folder / f"{stem}{MARKED_SUFFIX}", marked)
        return [folder / f"{stem}{MARKED_SUFFIX}"]

    def plan_to_send(self, number: int) -> Plan:
        """A tray's plan as it stands now, corrections included. Raises PlanError if it must not be sent."""
        tray = self.load(number)
        if tray.plan is None or tray.machine is None:
            raise PlanError(f"tray {tray.stored.tray_id} has no plan: {tray.problem or 'it has no machine'}")
        # Its photo may have been sent before it was stored, under another id.
        return tray.plan.model_copy(update={"tray_id": tray.progress.tray_id}) if tray.progress else tray.plan

    def send(self, number: int) -> SowingProgress:
        """Seed a tray that a person has put into the machine, or the rest of it."""
        plan = self.plan_to_send(number)
        return self._needed_station().send(plan)

    def count_cell(self, number: int, cell: Cell, seeds: int | None) -> None:
        """Record the seeds that a person counted in a cell that a failure left unknown. None undoes it."""
        tray = self.load(number)
        if tray.progress is None:
            raise PlanError(f"tray {tray.stored.tray_id} was never sent to this machine")
        self._needed_station().resolve(tray.progress.tray_id, {cell: seeds})

    def readable_machine(self) -> ReseedMachine | None:
        """A mistake in the machine file must not lose a tray. `load` names the mistake."""
        with suppress(InputError):
            station = self.station()
            return station.machine if station else None
        return None

    def machine_stamp(self) -> list[object]:
        """It changes whenever the machine file or its journal does, whoever changed it."""
        stamps: list[object] = []
        if self._machine_file:
            with suppress(InputError, OSError):
                stamps.append(self._machine_file.read_bytes())
                with journal_path(self._machine_file).open("rb") as journal:
                    stamps.append(journal.read(28))  # SQLite counts its changes in this header.
        return stamps

    def _needed_station(self) -> ReseedStation:
        station = self.station()
        if station is None:
            raise InputError("there is no machine file")
        return station

    def _plan(self, stored: StoredTray, result: TrayResult, machine: ReseedMachine | None) -> Plan:
        if machine and machine.calibration:
            renumbered = not np.array_equal(orient(result, machine).grid.outline, result.grid.outline)
            if renumbered or stored.calibration not in (None, machine.calibration.digest):
                raise PlanError(_OTHER_CALIBRATION)
        plan = make_plan(result, stored.tray_id, machine, self._include_unsure, photo=stored.key)
        if machine and machine.calibration:
            check_plan_fits(plan, machine)
        return plan


_OTHER_CALIBRATION = "the machine was calibrated after this tray was checked; take a new photo of the tray"


class TrayIntake:
    """Adds trays to one shift. The `inspect_` methods may run on several threads."""

    def __init__(
        self,
        workflow: TrayWorkflow,
        store: sqlite3.Connection,
        inspector: TrayInspector,
        settings: TraySettings,
    ) -> None:
        self.workflow, self.store, self.inspector, self.settings = workflow, store, inspector, settings
        self.log = ShiftLog(
            store, settings.shift, inspector.sha256, simulated=settings.simulated, pictures=settings.pictures
        )
        kept = {key: workflow.store.parent / source for key, source in records.undigested_photos(store)}
        self._undigested = [(key, path, path.stat().st_size) for key, path in kept.items() if path.is_file()]

    def known(self, key: str) -> StoredTray | None:
        """The tray that was first seen in this picture."""
        number = records.find_tray(self.store, key)
        return None if number is None else records.load_tray(self.store, number)

    def key_of(self, photo: Path) -> str:
        """A photo's digest, or the key of the tray as which a store of version 1 holds it."""
        digest, size = content_digest(photo), photo.stat().st_size
        alike = (
            key
            for key, kept, kept_size in self._undigested
            if kept_size == size and content_digest(kept) == digest
        )
        return next(alike, digest)

    def inspect_photo(self, tray: NewTray, photo: Path) -> NewTray:
        settings = self.settings
        tray = _inspected(
            tray,
            lambda: self.inspector.inspect(
                photo, layout=settings.layout, corners=settings.corners, target=settings.target
            ),
        )
        return replace(tray, day=read_photo_day(photo))

    def inspect_frame(self, tray: NewTray, pixels: np.ndarray, grid: Grid) -> NewTray:
        return _inspected(tray, lambda: self.inspector.judge(pixels, grid, self.settings.target))

    def add(self, tray: NewTray, *, plans: Path | None = None, retag: bool = False) -> Tray:
        """Store a tray. Its id is one that neither the store, the machine nor the `plans` folder has yet.

        A known picture gives no second tray. Its tray takes the new inspection, unless a person or the
        machine has already worked from the old one, or the picture is from another calibration. It keeps
        its lot, unless `retag` is set.
        """
        machine = None if self.settings.simulated else self.workflow.readable_machine()
        station = self.workflow.station() if machine else None
        tray = _settled(
            self.store, _held_if_seeded_before(self.store, tray, station), machine, self.inspector
        )
        tray = replace(tray, tag=tray.tag.over(self.settings.tag))
        if stored := self.known(tray.key):
            worked_on = stored.checked_by_hand or stored.removed or self.workflow.load(stored.number).progress
            better = stored.result is None or (tray.result and not (worked_on or stored.due))
            if better and stored.calibration in (None, tray.calibration):
                if tray.result and stored.result is None:  # It counts in the shift that could check it.
                    self.log.take_over(stored.number)
                tray = tray if self.settings.pictures else replace(tray, picture=None)
                records.replace_inspection(self.store, stored.number, tray, self.inspector.sha256)
            if retag or stored.result is None:
                self.workflow.retag(stored.number, tray.tag)
            return self.workflow.load(stored.number)
        tray = replace(tray, tag=tray.tag.over(TrayTag.of({"tray": tray.name, "sown": tray.day})))

        def is_taken(tray_id: str) -> bool:
            return bool(
                (plans and plan_files(plans, file_stem(tray_id))) or (station and station.knows(tray_id))
            )

        return self.workflow.load(self.log.add(tray, is_taken=is_taken))


def _inspected(tray: NewTray, inspect: Callable[[], TrayResult]) -> NewTray:
    try:
        result, picture = inspect(), tray.picture
    except InputError as error:
        return replace(tray, problem=printable(error))
    coded = tag_from_codes(picture.pixels, result.grid, picture.scale) if picture else TrayTag()
    return replace(tray, result=result, tag=coded.over(tray.tag))


def _held_if_seeded_before(
    store: sqlite3.Connection, tray: NewTray, station: ReseedStation | None
) -> NewTray:
    """A plan of version 1 names no photo, so under a new id nothing else keeps it from being seeded twice."""
    name, result = tray.name, tray.result
    if not (station and name and result) or records.tray_named(store, name):
        return tray
    if result.doubt or not station.seeded_from_unknown_photo(name):
        return tray
    doubt = f"A tray called {name} was seeded earlier. Check that this is not an old photo of it."
    return replace(tray, result=replace(result, doubt=doubt))


def _settled(
    store: sqlite3.Connection, tray: NewTray, machine: ReseedMachine | None, inspector: TrayInspector
) -> NewTray:
    """The tray as it is stored: numbered as the machine numbers it, and held if it is unlike the others."""
    result = tray.result
    if result:
        with suppress(InputError):  # `TrayWorkflow.load` says why it does not suit the machine.
            result = orient(result, machine)
        usual = records.recent_miss_rates(store, result, inspector.sha256, trays=USUAL_FROM_TRAYS)
        result = doubt_if_far_emptier(result, usual)
    nozzles = (machine or ReseedMachine()).seeder.nozzles
    return replace(tray, result=result, calibration=_digest(machine), nozzles=nozzles)


def _digest(machine: ReseedMachine | None) -> str | None:
    return machine.calibration.digest if machine and machine.calibration else None
