"""The workspace's trays: the settings that they are checked with, dropped photos, and their pictures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np

from seedsight.console.web import uploads
from seedsight.console.workspace import Workspace, new_dated_folder
from seedsight.errors import InputError
from seedsight.media.batch import Failure, map_photos
from seedsight.media.drawing import start_picture
from seedsight.media.photos import encode_picture, read_reduced_photo
from seedsight.operation.emergence import Nursery
from seedsight.operation.trays import Tray, TrayIntake, TraySettings, TrayWorkflow
from seedsight.records.shifts import Numbering, TraySummary, find_shift, shift_rates, shift_trays
from seedsight.records.store import open_store
from seedsight.records.trays import NewTray, TrayPicture, newest_tray
from seedsight.trays.cells import mark_tray
from seedsight.trays.emergence.outcomes import EmergenceReport, PlantSizes
from seedsight.trays.emergence.tags import TrayTag
from seedsight.trays.grid import Grid
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.layout import Layout, parse_layout
from seedsight.trays.rates import Rates
from seedsight.trays.reseeding.plan_files import file_stem, write_plan
from seedsight.trays.views import straighten

SHOWN_SIDE_PX = 1600
CLOSE_UP_PX = 320
SHOWN_EVERY = 10
"""Of photos that are added together. Drawing each would take half as long as inspecting it."""


@dataclass(frozen=True)
class ShiftSoFar:
    name: str
    trays: list[TraySummary]
    rates: dict[Numbering, Rates]


@dataclass
class Drop:
    """Photos that one person added together."""

    shown: int | None = None
    """The tray that this person's page should show."""


class Trays:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.nursery = Nursery(TrayWorkflow(workspace.store, workspace.machine_file))
        self.workflow = self.nursery.trays
        self.tag, self.sizes = TrayTag(), PlantSizes()
        """They end with the console, so that no later day's trays get an old lot."""
        self.latest_drop = Drop()
        self.version = 0
        """It rises with every change made here. The line stores its own trays."""

    def shift_name(self, *, simulated: bool) -> str:
        """Rendered trays get a shift of their own, so that they never enter real figures."""
        today = date.today().isoformat()
        return f"simulated {today}" if simulated else self._workspace.choices.shift.strip() or today

    def settings(self, *, simulated: bool) -> TraySettings:
        choices = self._workspace.choices
        return TraySettings(
            shift=self.shift_name(simulated=simulated),
            layout=parse_layout(choices.layout) if choices.layout.strip() else None,
            target=choices.target,
            simulated=simulated,
            tag=self.tag,
        )

    def new_drop(self) -> Drop:
        self.latest_drop = Drop()
        return self.latest_drop

    def add(self, drop: Drop, photos: list[Path], inspector: TrayInspector, *, simulated: bool) -> list[str]:
        """Inspect and store uploads, and return a line for each photo that gave no new tray with a plan.

        A tray without a clear grid is stored too, so that it can be mended.
        """
        workspace, problems, last = self._workspace, [], None
        with self.workflow.intake(inspector, self.settings(simulated=simulated)) as intake:
            folder = new_dated_folder(workspace.trays)

            def inspect(photo: Path) -> NewTray:
                source = photo.relative_to(workspace.root).as_posix()
                new = NewTray(
                    name=photo.stem, source=source, key=intake.key_of(photo), picture=preview(photo)
                )
                new = intake.inspect_photo(new, photo)
                cause = new.problem and workspace.shorten(new.problem).removeprefix(f"{photo.name}: ")
                return replace(new, problem=cause)

            kept = [uploads.keep(photo, folder / photo.name) for photo in photos]
            for done, (photo, new) in enumerate(map_photos(inspect, kept), 1):
                if isinstance(new, Failure):
                    photo.unlink()
                    problems.append(f"Not inspected: {workspace.shorten(new.message)}")
                else:
                    last, problem = _store(intake, new, photo, alone=len(photos) == 1)
                    problems += [problem] if problem else []
                if done % SHOWN_EVERY == 0 or done == len(photos):
                    drop.shown = last
                    self.version += 1
        return problems

    def add_later(self, photos: list[Path], inspector: TrayInspector) -> list[str]:
        """Store uploads that show trays' plants, and return a line for each that failed."""
        folder, failures = new_dated_folder(self._workspace.trays), list[Failure]()
        kept = [uploads.keep(photo, folder / photo.name) for photo in photos]
        self.nursery.check(kept, inspector=inspector, on_failure=failures.append)
        self.version += 1
        for failure in failures:
            failure.path.unlink()
        return [f"Not inspected: {failure.message}" for failure in failures]

    def emergence(self) -> EmergenceReport:
        return self.nursery.report(**vars(self.sizes))

    def change(self, action: Callable[..., None], *arguments: object) -> None:
        """Call one of the workflow's methods, and have every page show the outcome."""
        action(*arguments)
        self.version += 1

    def mend(self, tray: Tray, corners: np.ndarray, layout: Layout, inspector: TrayInspector) -> None:
        settings = replace(self.settings(simulated=tray.stored.simulated), corners=corners, layout=layout)
        self.workflow.mend(tray.stored.number, inspector, settings, photo=self.photo_of(tray))
        self.version += 1

    def newest(self) -> int | None:
        with open_store(self._workspace.store) as store:
            return newest_tray(store)

    def shift(self, name: str) -> ShiftSoFar:
        with open_store(self._workspace.store) as store:
            shift = find_shift(store, name)
            return ShiftSoFar(name, shift_trays(store, shift), shift_rates(store, shift))

    def photo_of(self, tray: Tray) -> Path | None:
        """The whole photo, if it was added through the console."""
        photo = self._workspace.root / tray.stored.source
        return photo if photo.parent.parent == self._workspace.trays and photo.is_file() else None

    def picture(self, tray: Tray, *, marked: bool) -> tuple[bytes, float] | None:
        """A JPEG and its scale."""
        photo, picture, result = self.photo_of(tray), tray.stored.picture, tray.stored.result
        if picture is None:
            return None
        picture = preview(photo) if photo else picture
        pixels = mark_tray(picture.pixels, result, picture.scale) if marked and result else None
        return encode_picture(picture.pixels if pixels is None else pixels), picture.scale

    def close_up(self, tray: Tray, row: int, column: int) -> bytes:
        """From the whole photo if there is one, since the stored picture is small."""
        photo, picture, result = self.photo_of(tray), tray.stored.picture, tray.stored.result
        assert result and picture
        picture = TrayPicture(*read_reduced_photo(photo, SHOWN_SIDE_PX)) if photo else picture
        return cell_picture(picture, result.grid, row, column)

    def plan_file(self, number: int, suffix: str) -> Path:
        """The JSON is the whole plan, as the machine's journal needs it. The others list what is left."""
        tray = self.workflow.load(number)
        plan = tray.plan if suffix == ".plan.json" else tray.plan_left
        if plan is None:
            raise InputError(f"this tray has no plan: {tray.problem}")
        files = write_plan(plan, self._workspace.new_scratch(), file_stem(plan.tray_id), tray.machine)
        return next(file for file in files if file.name.endswith(suffix))


def _store(intake: TrayIntake, new: NewTray, photo: Path, *, alone: bool) -> tuple[int, str | None]:
    """Return the tray's number, and what to say of it. A photo dropped `alone` shows its own problem."""
    tray = intake.add(new)
    if tray.stored.source != new.source:
        photo.unlink()
        return (
            tray.stored.number,
            f"{photo.name}: this photo was added before, as tray {tray.stored.tray_id}.",
        )
    if alone or tray.stored.problem is None:
        return tray.stored.number, None
    kind = "Held for a person" if tray.held else "No reseed plan" if tray.stored.result else "Not inspected"
    return tray.stored.number, f"{kind}: {photo.name}: {tray.stored.problem}"


def cell_picture(picture: TrayPicture, grid: Grid, row: int, column: int) -> bytes:
    """One cell square on and without marks, as a JPEG. Rows and columns count from 0."""
    cell = Grid(grid.nodes[row : row + 2, column : column + 2]).scaled(picture.scale)
    return encode_picture(straighten(picture.pixels, cell, CLOSE_UP_PX))


def preview(photo: Path, side_px: int = SHOWN_SIDE_PX) -> TrayPicture:
    pixels, scale = read_reduced_photo(photo, side_px // 2)
    pixels, shrink = start_picture(pixels, side_px)
    return TrayPicture(pixels, scale * shrink)
