"""The Teach page: the list of crops, and one crop's photos beside the editor."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from nicegui import ui

from seedsight.console.state import Console
from seedsight.console.teach.crop_dialog import edit_crop
from seedsight.console.teach.crop_record import TaughtJob
from seedsight.console.teach.crops import EXPORTS, Crop
from seedsight.console.teach.mark_editor import MarkEditor
from seedsight.console.teach.model_panel import comparison_panel, model_list
from seedsight.console.teach.training_panel import install_notice, training_card
from seedsight.console.ui.drop_zone import DropZone
from seedsight.console.ui.widgets import (
    Tone,
    badge,
    box,
    button,
    card,
    choice,
    download,
    empty_state,
    entry,
    field,
    follow,
    heading,
    hint,
    link_button,
    live,
    nearest_page,
    notice,
    pager,
)

PHOTOS_A_PAGE = 8
SUBJECTS = {"tray": "Seeds in trays", "cells": "Kinds of tray cell", "count": "Loose seeds"}
_USES: dict[str, tuple[str, Tone, str | None]] = {
    "unchecked": ("to check", "idle", None),
    "training": ("checked", "good", None),
    "kept out": ("kept out", "info", "lock"),
}


def crops_page(console: Console) -> None:
    def create() -> None:
        whole_cells = subject.value == "cells"
        job: TaughtJob = "count" if subject.value == "count" else "tray"
        named = (cells if whole_cells else kinds).value or ""
        crop = console.crops.create(name.value or "", job, named, whole_cells=whole_cells)
        ui.navigate.to(f"/teach?crop={crop.number}")

    install_notice()
    with card("Teach a new crop"):
        hint("Add a few photos, correct the model's marks on three or more, and train for two minutes.")
        with box("form"):
            name, subject = field("Name", example="Chilli"), choice("Photos show", SUBJECTS, "tray")
            kinds = field("Kinds to tell apart, if any", example="fluorescent, nonfluorescent")
            kinds.bind_visibility_from(subject, "value", value="count")
            cells = field("Kinds of cell", example="empty, weak, healthy")
            cells.bind_visibility_from(subject, "value", value="cells")
            button("Create", "add", create, "main large")
    for problem in console.crops.unreadable.values():
        notice(problem, "bad")
    if not console.crops.all:
        empty_state(
            "school", "No crop has been taught yet", "Trays and Count use the shipped models until one is."
        )
    with box("gallery"):
        for crop in console.crops.all.values():
            with ui.link(target=f"/teach?crop={crop.number}").classes("card"):
                heading(crop.record.name)
                checked = len(crop.labels("training", "kept out").photos)
                shows = SUBJECTS["cells" if crop.record.whole_cells else crop.record.job]
                hint(f"{shows} · {checked} of {len(crop.marks)} photos checked")
                badge("Has its own model", "good") if crop.model else badge("Uses the shipped model", "idle")


def crop_page(console: Console, number: int) -> None:
    with box("line") as top:
        title = heading("Teach").classes("grow page-title")
        link_button("All crops", "arrow_back", "/teach", "quiet")
    crop = console.crops.find(number)
    title.text = f"Teach {crop.record.name}"
    with top:
        button("Edit crop", "edit", partial(edit_crop, console, crop), "quiet")
    comparison_panel(console, crop)
    with box("split"):
        editor = MarkEditor(crop)
        with box("stack"):
            DropZone(console, number, "Drop photos of this crop")
            training_card(console, crop)
            model_list(console, crop)
            refresh_list = _photo_list(console, crop, editor)

    async def update() -> None:
        if crop.deleted:
            ui.navigate.to("/teach")
        title.text = f"Teach {crop.record.name}"
        await editor.update()
        refresh_list()  # Left to its own pace, it would be built anew under the next press.

    follow(lambda: (crop.version, editor.name), update)


def _photo_list(console: Console, crop: Crop, editor: MarkEditor) -> Callable[[], None]:
    page = 0

    def turn_to(other: int) -> None:
        nonlocal page
        page = other
        refresh()

    def build() -> None:
        photos = list(crop.in_order().items())
        panel.set_visibility(bool(photos))
        shown = nearest_page(page, len(photos), PHOTOS_A_PAGE)
        with box("list"):
            for name, marks in photos[shown * PHOTOS_A_PAGE :][:PHOTOS_A_PAGE]:
                with entry(name, name == editor.name, partial(editor.open, name)):
                    badge(*_USES[marks.use]).classes("small")
        pager(shown, len(photos), PHOTOS_A_PAGE, turn_to)

    def key() -> object:
        return editor.name, page, [(name, marks.use) for name, marks in crop.in_order().items()]

    with card("Photos, least certain first") as panel:
        refresh = live(key, build)
        # These stay out of the list, since a press on a button that is being built anew is lost.
        with box("line tight"):
            hint("Export checked:")
            for name in EXPORTS:
                button(name, "download", partial(download, partial(_export, console, crop, name)))
    return refresh


def _export(console: Console, crop: Crop, label_format: str) -> Path:
    return crop.export(label_format, console.workspace.new_scratch())
