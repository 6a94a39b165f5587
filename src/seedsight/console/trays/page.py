"""The Trays page: photos and the line at the top, one tray below, and its shift at the foot."""

from collections.abc import Callable
from functools import partial

import numpy as np
from nicegui import run, ui

from seedsight.console.history.page import report_address
from seedsight.console.state import Console
from seedsight.console.trays.panel import TrayPanel, whole_number
from seedsight.console.trays.state import Drop, ShiftSoFar
from seedsight.console.trays.tag_fields import tag_fields
from seedsight.console.ui.charts import chart, miss_map
from seedsight.console.ui.crop_choice import crop_choice
from seedsight.console.ui.drop_zone import DropZone
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    badge,
    box,
    button,
    card,
    dialog,
    empty_state,
    entry,
    field,
    follow,
    heading,
    hint,
    link_button,
    live,
    notice,
    number_field,
)
from seedsight.media.addresses import hide_passwords
from seedsight.operation.trays import Tray
from seedsight.trays.layout import parse_layout

RECENT_TRAYS = 6
MAX_SEEDS_WANTED = 20
"""A larger number is almost surely the tray's number of cells, typed into the wrong field."""


class _Choice:
    """Which tray one page shows. Only its own operator changes that, unless the page follows the line."""

    def __init__(self, console: Console, number: int | None) -> None:
        self._console, self._number = console, number
        self._drop: Drop | None = None
        self.following = number is None and console.line.view is not None

    @property
    def number(self) -> int | None:
        watching = self._console.line.watching
        if self.following and watching:
            return watching.view.newest or self._number
        return (self._drop and self._drop.shown) or self._number

    def choose(self, number: int | None) -> None:
        self._number, self._drop, self.following = number, None, False

    def show_own_drop(self) -> None:
        self.choose(self.number)
        self._drop = self._console.trays.latest_drop

    def show_newest(self) -> None:
        self.choose(self._console.trays.newest())
        self.following = self._console.line.view is not None


def trays_page(console: Console, number: int | None) -> None:
    trays, line, choice = console.trays, console.line, _Choice(console, number)
    newest: int | None = None

    def shown() -> int | None:
        return panel.tray.stored.number if panel.tray else None

    def hold() -> None:
        choice.choose(shown())

    async def show_tray() -> None:
        if choice.number is None:
            choice.show_newest()
        nothing.set_visibility(choice.number is None)
        if choice.number is not None:
            await panel.show(choice.number)

    async def note_address() -> None:
        """A reload then opens the same tray."""
        if choice.following and not line.view:
            choice.choose(choice.number)
        ui.navigate.history.replace("/trays" if choice.following or not shown() else f"/trays?tray={shown()}")

    async def show_shift() -> None:
        nonlocal newest
        newest = await run.io_bound(trays.newest)
        unfinished = [] if line.view and line.view.sends else await run.io_bound(trays.workflow.unfinished)
        with not_sent.clear():
            _unfinished(console, unfinished, choice.choose)
        if tray := panel.tray:
            shift = await run.io_bound(trays.shift, tray.stored.shift)
            with panel.beside.clear():
                _heat_maps(shift)
            with panel.below.clear():
                _latest(shift, tray.stored.number, choice.choose)

    def show_choice() -> None:
        if shown() and choice.following:
            with box("line"):
                hint("This page follows the line.")
                button("Keep this tray", "push_pin", hold)
        elif shown() and (line.view or (newest or 0) > (shown() or 0)):
            with box("line"):
                hint(
                    "The line goes on while you look at this tray." if line.view else "There is a newer tray."
                )
                button("Show the newest", "fast_forward", choice.show_newest)

    def line_stamp() -> object:
        return (
            line.watching and line.watching.view.trays,
            line.view is None,
            line.sending and line.sending.running,
        )

    with box("intake"):
        DropZone(console, "tray", "Drop photos of trays", choice.show_own_drop)
        with box("card form"):
            crop_choice(console, "tray")
            button("Settings", "settings", partial(_settings, console))
            link_button("Emergence", "eco", "/emergence")
            link_button("Camera", "center_focus_strong", "/camera")
            live(lambda: line.view is None, partial(_line_button, console, choice.show_newest))
    live(lambda: line.view is None, partial(_line_strip, console))
    not_sent, choosing = box("contents"), box("contents")
    nothing = empty_state(
        "grid_on", "No tray has been checked yet", "Photograph a whole tray from above, or watch the line."
    )
    nothing.set_visibility(False)
    panel = TrayPanel(console, hold)
    with choosing:
        live(
            lambda: (shown(), choice.following, line.view is None, (newest or 0) > (shown() or 0)),
            show_choice,
        )
    follow(lambda: (trays.version, choice.number or line_stamp()), show_tray)
    follow(lambda: (shown(), choice.following, line.view is None), note_address)
    follow(lambda: (shown(), line.machine_stamp()), panel.show_progress)
    follow(lambda: (trays.version, shown(), line_stamp()), show_shift)


def _line_button(console: Console, on_start: Callable[[], None]) -> None:
    line = console.line

    def watch(send: bool) -> None:
        line.watch(console.crops.model_for("tray"), send)
        on_start()

    def ask() -> None:
        station = None if line.simulated else console.trays.workflow.station()
        if not (station and station.machine.plc and station.machine.calibration):
            return watch(False)
        with dialog("Send each plan to the reseeder?") as window:
            ui.label("The machine would then seed each tray that passes, without asking again.")
            with box("line end"):
                button("Only watch", None, partial(watch, False)).on_click(window.close)
                button("Watch and send", None, partial(watch, True), "main").on_click(window.close)

    if line.watching and line.watching.running:
        button("Stop watching", "stop", line.watching.stop, "danger")
    else:
        button("Watch the line", "videocam", ask, "main")


def _line_strip(console: Console) -> None:
    line = console.line
    if not ((job := line.watching) and job.running):
        return

    def show_state() -> None:
        text = "Watching and sending" if job.view.sends else "Watching"
        state = badge(text, "good", "play_arrow") if job.view.ready else badge("Starting", "info")
        state.classes("state").props("role=status")

    def show_counts() -> None:
        seeded = f" · Trays seeded: {job.view.seeded}" if job.view.sends else ""
        ui.label(f"Trays seen: {job.view.trays}{seeded}").classes("heading")
        if job.view.sends and job.view.unfinished:
            notice(job.view.unfinished, "warn")

    with box("card line"):
        live(lambda: job.view.ready, show_state)
        with box("grow"):
            live(lambda: (job.view.trays, job.view.seeded, job.view.unfinished), show_counts)
            hint("A simulated line" if line.simulated else hide_passwords(line.source.address))
        PhotoView("The line's camera", zoom=False).classes("thumb").play(lambda: job.view.picture)


def _unfinished(console: Console, unfinished: list[Tray], choose: Callable[[int], None]) -> None:
    trays = console.trays

    async def dismiss() -> None:
        for tray in unfinished:
            await run.io_bound(trays.change, trays.workflow.dismiss_unfinished, tray.stored.number)

    if unfinished:
        with card():
            with box("line"):
                heading("Not sent, or not finished").classes("grow")
                button("Dismiss", None, dismiss, "quiet")
            hint("Put each of these trays into the machine, open it here, and send it.")
            with box("recent"):
                for tray in unfinished:
                    entry(tray.stored.tray_id, False, partial(choose, tray.stored.number))


def _settings(console: Console) -> None:
    choices = console.workspace.choices

    def save() -> None:
        cells = str(parse_layout(layout.value)) if (layout.value or "").strip() else ""
        console.trays.tag = read_tag()
        console.workspace.choose(
            target=whole_number(target, MAX_SEEDS_WANTED), layout=cells, shift=shift.value or ""
        )
        window.close()

    with dialog("Tray settings") as window:
        target = number_field("Seeds wanted in each cell", choices.target)
        layout = field("Rows x columns", choices.layout, "Found from each photo")
        shift = field("Shift", choices.shift, "Today's date").props("maxlength=40")
        read_tag = tag_fields(console.trays.tag)
        hint("They hold for the next photos, and from when the line is next watched.")
        with box("line end"):
            button("Cancel", None, window.close, "quiet")
            button("Save", "check", save, "main")


def _heat_maps(shift: ShiftSoFar) -> None:
    with card("Misses by position this shift"):
        for numbering, rates in shift.rates.items():
            by_cell, missed = rates.miss_rate("cell"), np.nan_to_num(rates.miss_rate())
            chart(miss_map(by_cell))
            hint(
                f"{numbering}: {rates.trays} checked, {missed:.1%} of cells missed. "
                f"The largest disc is {np.nan_to_num(by_cell).max():.0%}."
            )
        if not shift.rates:
            hint("No whole tray has been inspected in this shift yet.")


def _latest(shift: ShiftSoFar, shown: int, choose: Callable[[int], None]) -> None:
    with card():
        with box("line"):
            heading(f"Shift {shift.name}").classes("grow")
            link_button("Shift report", "description", report_address("shift", shift.name), new_tab=True)
        with box("recent"):
            for tray in shift.trays[::-1][:RECENT_TRAYS]:
                with entry(tray.tray_id, tray.number == shown, partial(choose, tray.number)):
                    state = "held" if tray.held else "no plan" if tray.problem else f"{tray.misses} missed"
                    ui.label(state).classes("strong")
