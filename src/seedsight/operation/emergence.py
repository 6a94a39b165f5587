"""Following trays from their sowing to their plants, for the command line, the console and the API."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TypeVar

import numpy as np

from seedsight.detection.model_file import MAX_SEEDS_A_CELL
from seedsight.errors import InputError
from seedsight.files import optional_path
from seedsight.media.batch import Failure, map_photos, printable
from seedsight.media.photos import find_photos, read_photo_day, read_reduced_photo
from seedsight.operation.trays import Tray, TraySettings, TrayWorkflow
from seedsight.records import emergence as records
from seedsight.records import trays as tray_records
from seedsight.records.emergence import LaterPhoto
from seedsight.records.reports.emergence import mark_outcomes, write_emergence_files
from seedsight.records.store import open_store, store_path
from seedsight.records.trays import NewTray, StoredTray, TrayPicture
from seedsight.trays.cells import TrayResult
from seedsight.trays.emergence.leaves import find_stand, green_seed_cover
from seedsight.trays.emergence.matching import UNKNOWN, TrayMatch, TrayView, WayRound, match_views
from seedsight.trays.emergence.outcomes import EmergenceReport, FollowedTray, PlantSizes, seeds_sown
from seedsight.trays.emergence.tags import TrayTag, folder_fields, parse_day, tag_from_codes, tag_from_folders
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.layout import Layout, as_layout
from seedsight.trays.plan import Cell, content_digest
from seedsight.trays.reseeding.machine import read_machine

Made = TypeVar("Made")
Photos = Path | str | Iterable[Path | str]
_SIDE_PX = 1300
"""The least that a photo's shorter side is reduced to. Barcodes need more detail than cells do."""
_NO_SOWING = "No sowing photo is known to be of this tray, so a gap cannot be told from a failed seed."


def _raise(failure: Failure) -> None:
    raise InputError(failure.message)


class Nursery:
    """The trays of one store, followed from sowing to emergence. Any thread may use it.

    `store` is a folder or a records file. `machine` is the file of the reseeder that filled the gaps.
    """

    def __init__(self, store: Path | str | TrayWorkflow, *, machine: Path | str | None = None) -> None:
        if machine is not None:
            read_machine(Path(machine))
        if not isinstance(store, TrayWorkflow):
            store = TrayWorkflow(store_path(Path(store)), optional_path(machine))
        self.trays, self.store = store, store.store
        self._reported: dict[int, tuple[object, FollowedTray]] = {}
        """The last report's trays with their stamps, so that a correction has only its own matched again."""

    def sow(
        self,
        photos: Photos,
        *,
        lot: str | None = None,
        variety: str | None = None,
        sown: date | str | None = None,
        folders: str | None = None,
        target: int = 1,
        layout: Layout | str | None = None,
        corners: np.ndarray | None = None,
        inspector: TrayInspector | None = None,
        on_failure: Callable[[Failure], None] = _raise,
    ) -> list[Tray]:
        """Store photos of trays that were just sown. A known photo keeps its tray, and takes the new tag.

        `folders` says what the folders above each photo stand for, such as "lot/variety".
        """
        tag, fields = TrayTag.of({"lot": lot, "variety": variety, "sown": sown}), folder_fields(folders)
        settings = TraySettings(layout=as_layout(layout), corners=corners, target=target, tag=tag)
        with self.trays.intake(inspector or TrayInspector.load(), settings) as intake:

            def inspect(photo: Path) -> NewTray:
                new = NewTray(
                    name=printable(photo.stem).strip(),
                    source=printable(photo),
                    key=intake.key_of(photo),
                    picture=TrayPicture(*read_reduced_photo(photo, _SIDE_PX)),
                    tag=tag_from_folders(photo, fields),
                )
                new = intake.inspect_photo(new, photo)
                if new.problem:
                    raise InputError(new.problem)
                return new

            return [intake.add(new, retag=True) for new in _each(inspect, _found(photos), on_failure)]

    def check(
        self,
        photos: Photos,
        *,
        tray: str | None = None,
        taken: date | str | None = None,
        folders: str | None = None,
        layout: Layout | str | None = None,
        corners: np.ndarray | None = None,
        inspector: TrayInspector | None = None,
        on_failure: Callable[[Failure], None] = _raise,
    ) -> list[FollowedTray]:
        """Store later photos. Each is of the `tray` with that id, or else of the one that it names.

        A photo names its tray by a code in it, by its `folders`, or by its own name.
        """
        judge, fields, day = inspector or TrayInspector.load(), folder_fields(folders), parse_day(taken)
        chosen, paths = None if tray is None else self._sown_tray(tray), _found(photos)
        if chosen and len(paths) > 1:
            raise InputError("one tray id cannot name several photos")

        def inspect(photo: Path) -> tuple[LaterPhoto, TrayTag]:
            result = judge.inspect(photo, layout=layout, corners=corners)
            pixels, scale = read_reduced_photo(photo, _SIDE_PX)
            tag = tag_from_codes(pixels, result.grid, scale).over(tag_from_folders(photo, fields))
            later = LaterPhoto(
                key=content_digest(photo),
                name=printable(photo.name),
                taken=day or read_photo_day(photo),
                code_px=tag.code_px,
                stand=find_stand(pixels, result, scale),
                picture=TrayPicture(pixels, scale),
            )
            with open_store(self.store) as store:
                if tray_records.find_tray(store, later.key):
                    raise InputError("this is a tray's sowing photo, not a later one")
            return later, tag

        numbers = []
        with open_store(self.store, create=True) as store:
            for later, tag in _each(inspect, paths, on_failure):
                later = replace(later, tray=chosen or self._tray_of(store, later, tag))
                numbers.append(records.add_later_photo(store, later, judge.sha256))
                if day:
                    records.change_later_photo(store, numbers[-1], taken=day.isoformat())
        if tray and numbers:
            self.assign(numbers[0], tray)
        return [self.followed(number) for number in numbers]

    def report(
        self,
        out: Path | str | None = None,
        *,
        lot: str | None = None,
        cell_mm: float | None = None,
        usable_mm2: float | None = None,
    ) -> EmergenceReport:
        """Add up each tray's latest photo, for one lot or all. `out` is an HTML file, with a CSV beside."""
        sizes = PlantSizes(cell_mm=cell_mm, usable_mm2=usable_mm2)
        machine, earlier = self.trays.machine_stamp(), self._reported
        with open_store(self.store) as store:
            stamps = {n: (records.photo_stamp(store, n), machine) for n, _ in records.latest_photos(store)}
            waiting = records.waiting_trays(store)
        self._reported = reported = {
            n: earlier[n] if n in earlier and earlier[n][0] == stamp else (stamp, self.followed(n))
            for n, stamp in stamps.items()
        }
        trays = [replace(tray, sizes=sizes) for _, tray in reported.values()]
        report = EmergenceReport(
            [tray for tray in trays if _fits(lot, tray.tag.lot)],
            [name for name, its_lot in waiting if _fits(lot, its_lot)],
        )
        if lot and not (report.trays or report.waiting):
            raise InputError(f"no tray has the lot {lot!r}")
        if out:
            write_emergence_files(report, self.draw, Path(out))
        return report

    def followed(self, photo: int) -> FollowedTray:
        """A later photo beside its sowing, with every correction and all reseeding as they stand now."""
        with open_store(self.store) as store:
            later, rivals = records.load_later_photo(store, photo), records.rival_photos(store, photo)
        tray = self.trays.load(later.tray) if later.tray else None
        stored, result = tray.stored if tray else None, later.stand.result
        plants = _plants(later, stored)
        match, seeds = self._match(tray, later, plants) if tray else (TrayMatch([], doubt=_NO_SOWING), plants)
        way = (
            match.ways[0]
            if match.ways
            else WayRound(0, result.grid, np.arange(plants.size).reshape(plants.shape))
        )
        # Where the way round is not known, a cell's seeds are known only if every way gives the same.
        possible = [seeds.flat[np.argsort(one.order, axis=None)][way.order] for one in match.ways]
        seeds = (
            np.where(np.ptp(possible, axis=0) == 0, seeds, UNKNOWN)
            if possible
            else np.full_like(plants, UNKNOWN)
        )
        doubts = [
            stored and stored.problem and f"At sowing: {stored.problem}",
            stored and stored.tag.doubt,
            result.grid.partial and "The frame of the later photo cuts the tray.",
            not (later.confirmed and match.ways) and match.doubt,
            not later.confirmed and result.doubt,
        ]
        if rivals and not later.confirmed:
            doubts.append(
                f"This tray has another photo of the same day, or with no date: {rivals[0]}. "
                f"Check that {later.name} shows this tray, and is its latest photo."
            )
        if stored and stored.tag.sown and later.taken and later.taken < stored.tag.sown:
            doubts.append(f"The later photo is of {later.taken}, but the tray was sown on {stored.tag.sown}.")
        return FollowedTray(
            name=stored.tray_id if stored else later.name,
            photo=photo,
            sowing=later.tray,
            tag=stored.tag if stored else TrayTag(),
            taken=later.taken,
            simulated=bool(stored and stored.simulated),
            way=way,
            told_by=match.told_by,
            seeds=seeds,
            plants=plants.flat[way.order],
            leaf_cover=np.where(plants > 0, later.stand.leaf_cover, 0).flat[way.order],
            target=stored.result.target if stored and stored.result else 1,
            corrections=len(later.corrections),
            doubt=" ".join(f"{doubt.removesuffix('.')}." for doubt in doubts if doubt) or None,
            note=self._unread_reseeding(tray) if tray else None,
            sizes=PlantSizes(),
        )

    def latest(self, name: str) -> FollowedTray:
        """The latest photo of the tray with this id, or the photo of this name if it has no tray."""
        with open_store(self.store) as store:
            numbers = [number for number, its_name in records.latest_photos(store) if _fits(name, its_name)]
        if not numbers:
            raise InputError(f"no later photo of a tray {name} is stored")
        return self.followed(numbers[-1])

    def draw(self, tray: FollowedTray) -> np.ndarray:
        """The later photo as RGB pixels, with each cell's outcome marked."""
        return mark_outcomes(self.picture(tray), tray)

    def picture(self, tray: FollowedTray) -> TrayPicture:
        with open_store(self.store) as store:
            return records.load_later_photo(store, tray.photo).picture

    def correct(self, tray: FollowedTray, cell: Cell, plants: int) -> None:
        """Store the plants that a person counted in a cell, which is numbered as `tray` numbers it."""
        (row, column), grid = cell, tray.way.grid
        if not (1 <= row <= grid.rows and 1 <= column <= grid.columns):
            raise InputError(f"a {grid.layout} tray has no row {row}, column {column}")
        if not 0 <= plants <= MAX_SEEDS_A_CELL:
            raise InputError(f"a cell holds 0 to {MAX_SEEDS_A_CELL} plants, not {plants}")
        with open_store(self.store) as store:
            records.correct_plants(store, tray.photo, int(tray.way.order[row - 1, column - 1]), plants)

    def set_turn(self, tray: FollowedTray, turn_deg: int) -> None:
        """Store how far the later photo shows the tray turned clockwise from its sowing photo."""
        grid = tray.way.grid
        if turn_deg not in tray.possible_turns_deg:
            turns = " or ".join(map(str, tray.possible_turns_deg))
            raise InputError(f"this {grid.layout} tray can be turned by {turns} degrees, not by {turn_deg}")
        self._change(tray.photo, turn_deg=turn_deg)

    def confirm(self, tray: FollowedTray) -> None:
        """Count a tray in doubt, since a person has checked the marks on its later photo."""
        self._change(tray.photo, confirmed=True)

    def remove(self, tray: FollowedTray) -> None:
        """Take a later photo out of the report. Adding it again puts it back."""
        self._change(tray.photo, removed=True)

    def assign(self, photo: int, tray_id: str) -> None:
        """Say which tray a later photo shows."""
        number = self._sown_tray(tray_id)
        if self.followed(photo).sowing != number:
            self._change(photo, tray_id=number, turn_deg=None, confirmed=False)

    def _change(self, photo: int, **columns: object) -> None:
        with open_store(self.store) as store:
            records.change_later_photo(store, photo, **columns)

    def _sown_tray(self, tray_id: str) -> int:
        stored = self.trays.named(tray_id.strip()).stored
        if stored.result is None or stored.removed:
            raise InputError(f"tray {tray_id} was not inspected at its sowing, or was taken out")
        return stored.number

    def _match(self, tray: Tray, later: LaterPhoto, plants: np.ndarray) -> tuple[TrayMatch, np.ndarray]:
        stored, sowing = tray.stored, tray.stored.result
        assert sowing
        unread = self._unread_reseeding(tray)
        seeds = seeds_sown(sowing, None if unread else tray.progress, filled_by_hand=stored.filled_by_hand)
        if unread:
            seeds[seeds < sowing.target] = UNKNOWN
        first = _view(sowing, seeds, stored.picture, stored.tag.code_px)
        second = _view(later.stand.result, plants, later.picture, later.code_px)
        return match_views(first, second, turn_deg=later.turn_deg), seeds

    def _unread_reseeding(self, tray: Tray) -> str | None:
        """Why it cannot be told which gaps a reseeder filled, if so."""
        if tray.stored.calibration and not self.trays.readable_machine():
            return "Its gaps are unsure: a reseeder may have filled them, and its machine file was not read."
        if tray.progress and tray.machine_problem and not tray.stored.calibration:
            return "Its gaps are unsure: its sowing photo was stored without the reseeder's calibration."
        return None

    def _tray_of(self, store: sqlite3.Connection, later: LaterPhoto, tag: TrayTag) -> int | None:
        """Trays are used again, so of those with this name only the ones that were sown last can be meant."""
        names = tag.tray, TrayTag.of({"tray": Path(later.name).stem}).tray
        called = (records.trays_called(store, name) for name in names if name)
        named = [self.trays.load(number) for number in next(filter(None, called), [])]
        trays = [
            tray
            for tray in named
            if all(
                _fits(getattr(tag, key), getattr(tray.stored.tag, key)) for key in ("lot", "variety", "sown")
            )
            and (tray.stored.tag.sown or date.min) <= (later.taken or date.max)
        ]
        if tag.code_px and later.taken and all(days := [tray.stored.tag.sown for tray in trays]):
            trays = [tray for tray in trays if tray.stored.tag.sown == max(filter(None, days))]
        if len(trays) > 1:
            matches = {tray: self._match(tray, later, _plants(later, tray.stored))[0] for tray in trays}
            trays = [tray for tray, match in matches.items() if "soil" in (match.told_by or "")]
        return trays[0].stored.number if len(trays) == 1 and not tag.doubt else None


def _plants(later: LaterPhoto, sown: StoredTray | None) -> np.ndarray:
    """The plants in each cell of a later photo, or UNKNOWN."""
    result = later.stand.result
    plants = np.where(result.unsure, UNKNOWN, result.seeds)
    if sown and sown.result and sown.picture:
        seed_cover = green_seed_cover(sown.picture.pixels, sown.result, sown.picture.scale)
        plants[(plants > 0) & (later.stand.leaf_cover < 1.5 * seed_cover * plants)] = UNKNOWN
    for cell, count in later.corrections:
        plants.flat[cell] = count
    return plants


def _view(
    result: TrayResult, counts: np.ndarray, picture: TrayPicture | None, code_px: tuple[float, float] | None
) -> TrayView:
    view = TrayView(grid=result.grid, counts=counts, code_px=code_px)
    return replace(view, pixels=picture.pixels, scale=picture.scale) if picture else view


def _fits(wanted: object, value: object) -> bool:
    return wanted is None or str(wanted).strip().casefold() == str(value or "").casefold()


def _found(photos: Photos) -> list[Path]:
    return find_photos([photos] if isinstance(photos, Path | str) else photos)


def _each(
    work: Callable[[Path], Made], photos: list[Path], on_failure: Callable[[Failure], None]
) -> Iterator[Made]:
    for _, made in map_photos(work, photos):
        if isinstance(made, Failure):
            on_failure(made)
        else:
            yield made
