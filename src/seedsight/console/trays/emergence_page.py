"""The Emergence page: later photos at the top, then the lots, and one tray to check."""

from collections.abc import Callable
from functools import partial

from nicegui import run, ui

from seedsight.console.state import Console
from seedsight.console.trays.state import cell_picture
from seedsight.console.ui.drop_zone import DropZone
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    box,
    button,
    card,
    dialog,
    download,
    empty_state,
    entry,
    field,
    follow,
    heading,
    hint,
    link_button,
    nearest_page,
    notice,
    number_field,
    pager,
    tile,
)
from seedsight.files import write_columns
from seedsight.media.photos import encode_picture
from seedsight.trays.emergence.outcomes import EmergenceReport, FollowedTray, LotEmergence, PlantSizes

TRAYS_A_PAGE = 12


class EmergencePage:
    def __init__(self, console: Console) -> None:
        self._console, self._trays, self._nursery = console, console.trays, console.trays.nursery
        self._chosen: int | None = None
        self._page = 0
        with box("intake"):
            DropZone(console, "emergence", "Drop later photos of trays", partial(self._choose, None))
            with box("card form"):
                button("Leaf area", "straighten", self._ask_sizes)
                link_button("Report", "description", "/emergence/report", new_tab=True)
                button("CSV", "download", self._download)
        self._lots = box("contents")
        with box("split"):
            self._tray, self._list = box("contents"), box("contents")
        self._report = EmergenceReport([], [])
        follow(lambda: self._trays.version, self._show_lots)
        follow(lambda: (self._report, self._chosen), self._show_tray)

    def _choose(self, photo: int | None) -> None:
        self._chosen = photo

    async def _show_lots(self) -> None:
        self._report = await run.io_bound(self._trays.emergence)
        with self._lots.clear():
            for lot in self._report.lots:
                _lot_card(lot)
            if not self._report.trays:
                empty_state(
                    "eco",
                    "No later photo yet",
                    "Check a tray at sowing. When its plants are up, drop it here.",
                )

    async def _show_tray(self) -> None:
        trays = sorted(self._report.trays, key=lambda tray: -tray.photo)
        shown = next((tray for tray in trays if tray.photo == self._chosen), trays[0] if trays else None)
        if shown is None:
            self._list.clear()
            self._tray.clear()
            return
        picture = await run.io_bound(self._nursery.picture, shown)
        marked = await run.io_bound(lambda: encode_picture(self._nursery.draw(shown)))
        self._list_trays(sorted(trays, key=lambda tray: not tray.doubt), shown, self._page)

        def tapped(x: float, y: float, _reach_px: float = 0) -> None:
            row, column = shown.way.grid.cells_of([x, y])[0].tolist()
            if row >= 0:
                self._ask_plants(shown, row, column, cell_picture(picture, shown.way.grid, row, column))

        with self._tray.clear(), card():
            heading(f"Tray {shown.name}")
            hint(f"{shown.tag} · {shown.way_round} · tap a cell to correct it")
            view = PhotoView("The outcome of each cell")
            view.show(lambda: marked, picture.scale, shown.photo)
            view.on_tap(tapped)
            self._actions(shown)

    def _list_trays(self, trays: list[FollowedTray], shown: FollowedTray, page: int) -> None:
        self._page = nearest_page(page, len(trays), TRAYS_A_PAGE)
        with self._list.clear(), card("Trays, those in doubt first"):
            for tray in trays[self._page * TRAYS_A_PAGE :][:TRAYS_A_PAGE]:
                with entry(tray.name, tray is shown, partial(self._choose, tray.photo)):
                    share = "" if tray.emergence is None else f"{tray.emergence:.0%}"
                    ui.label("not counted" if tray.doubt else share).classes("strong")
            pager(self._page, len(trays), TRAYS_A_PAGE, partial(self._list_trays, trays, shown))

    def _actions(self, tray: FollowedTray) -> None:
        nursery = self._nursery
        for text in filter(None, [tray.doubt and f"Not counted. {tray.doubt}", tray.note]):
            notice(text, "warn")
        with box("line"):
            if tray.doubt and tray.sowing:
                button("The marks are right", "check", partial(self._change, tray, nursery.confirm, tray))
            if tray.sowing:
                link_button("Its sowing", "grid_on", f"/trays?tray={tray.sowing}")
                button("Way round", "rotate_right", partial(self._ask_turn, tray))
            button("Choose its tray", "link", partial(self._ask_tray, tray), "" if tray.sowing else "main")
            button(
                "Take out", "delete", partial(self._change, tray, nursery.remove, tray), "quiet", once=True
            )

    async def _change(self, tray: FollowedTray, action: Callable[..., None], *arguments: object) -> None:
        self._choose(tray.photo)
        await run.io_bound(self._trays.change, action, *arguments)

    def _answers(self, window: ui.dialog, tray: FollowedTray, answers: dict[str, Callable[[], None]]) -> None:
        async def answer(action: Callable[[], None]) -> None:
            await self._change(tray, action)
            window.close()

        with box("choices"):
            for text, action in answers.items():
                button(text, None, partial(answer, action), "large")
        button("Cancel", None, window.close, "quiet")

    def _ask_plants(self, tray: FollowedTray, row: int, column: int, close_up: bytes) -> None:
        correct = partial(self._nursery.correct, tray, (row + 1, column + 1))
        names = ["No plant", "1 plant", *(f"{count} plants" for count in range(2, tray.target + 2))]
        with dialog(f"Row {row + 1}, column {column + 1}") as window:
            PhotoView("The cell", zoom=False).classes("cell").show(lambda: close_up)
            hint(f"It is marked as {tray.outcomes[row, column]}. What grows in it?")
            self._answers(window, tray, {name: partial(correct, count) for count, name in enumerate(names)})

    def _ask_turn(self, tray: FollowedTray) -> None:
        turn = partial(self._nursery.set_turn, tray)
        with dialog("Way round") as window:
            hint("How far is the tray turned clockwise from how it lies in its sowing photo?")
            self._answers(
                window, tray, {f"{deg} degrees": partial(turn, deg) for deg in tray.possible_turns_deg}
            )

    def _ask_tray(self, tray: FollowedTray) -> None:
        with dialog("Which tray is this?") as window:
            name = field("Tray id")
            name.set_autocomplete(self._report.waiting)
            self._answers(window, tray, {"Save": lambda: self._nursery.assign(tray.photo, name.value or "")})

    def _ask_sizes(self) -> None:
        def save() -> None:
            self._trays.sizes = PlantSizes(cell_mm=spacing.value, usable_mm2=least.value)
            self._trays.version += 1
            window.close()

        with dialog("Leaf area") as window:
            spacing = number_field("Cell spacing in mm", self._trays.sizes.cell_mm)
            least = number_field("Least leaf area of a usable plant, in mm²", self._trays.sizes.usable_mm2)
            hint("Without a least area, a usable plant has half the median of its tray, or more.")
            with box("line end"):
                button("Cancel", None, window.close, "quiet")
                button("Save", "check", save, "main")

    async def _download(self) -> None:
        path = self._console.workspace.new_scratch() / "emergence.csv"
        await download(lambda: write_columns(path, self._report.to_table()))


def _lot_card(lot: LotEmergence) -> None:
    with card(lot.title):
        if lot.emergence is not None:
            with box("tiles three"):
                tile("Emerged", f"{lot.emergence:.1%}")
                tile(
                    "95% interval",
                    "{:.0%} to {:.0%}".format(*lot.interval) if lot.interval else "Needs 2 trays",
                )
                tile("Usable", f"{lot.usable:.1%}")
            hint(
                f"Trays: {lot.trays}. Cells: "
                + ", ".join(f"{count} {name}" for name, count in lot.cells.items())
            )
        if lot.trays_in_doubt:
            notice(f"Trays in doubt, and not counted: {lot.trays_in_doubt}. Check them below.", "warn")
