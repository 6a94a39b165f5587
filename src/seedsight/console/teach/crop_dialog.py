"""Renaming a crop, editing its kinds, and deleting it."""

from nicegui import run, ui

from seedsight.console.state import Console
from seedsight.console.teach.crop_record import JOB_PAGES
from seedsight.console.teach.crops import Crop
from seedsight.console.ui.widgets import box, button, confirm, dialog, field, hint
from seedsight.errors import InputError


def edit_crop(console: Console, crop: Crop) -> None:
    record = crop.record
    rows: dict[int, tuple[ui.input, ui.checkbox]] = {}

    def add_row(kind: int, name: str = "") -> None:
        with kinds, box("form"):
            rows[kind] = (
                field(f"Kind {len(rows) + 1}", name),
                ui.checkbox("Reseed", value=kind in record.reseeded),
            )
        rows[kind][1].set_visibility(record.whole_cells)

    def refuse_while_training() -> None:
        if console.trainings.running_for(crop):
            raise InputError("This crop is being trained. Wait for that, or stop it.")

    def save() -> None:
        if crop.record.classes != record.classes:
            raise InputError("The kinds were changed in another browser. Press Cancel, and edit them again.")
        names = {kind: typed.value or "" for kind, (typed, _) in rows.items()}
        reseeded = [kind for kind, (_, ticked) in rows.items() if ticked.value]
        console.crops.rename(crop, name.value or "")
        if rows:
            crop.set_kinds(names, reseeded)
        window.close()

    async def delete() -> None:
        refuse_while_training()
        await run.io_bound(console.crops.delete, crop)  # Each page that shows it then leaves.

    def ask_to_delete() -> None:
        refuse_while_training()
        text = "Its photos, marks and models are deleted from the workspace. This cannot be undone."
        if console.crops.chosen(record.job) == crop.number:
            text += f" {JOB_PAGES[record.job]} will use the shipped model."
        window.close()
        confirm(f"Delete {crop.record.name}?", text, "Delete", delete)

    with dialog("Edit this crop") as window:
        name = field("Name", record.name)
        if record.job == "count" or record.whole_cells:
            kinds = box("stack")
            for kind, kind_name in record.kinds.items():
                add_row(kind, kind_name)
            button("Add a kind", "add", lambda: add_row(len(record.classes) + len(rows)), "self-start")
            hint(
                "To remove a kind, empty its name. To join two kinds for good, give them the same name. "
                "If you add a kind, every photo must be checked again. Models change when you next train."
            )
        button("Delete crop", "delete", ask_to_delete, "quiet").classes("self-start")
        with box("line end"):
            button("Cancel", None, window.close, "quiet")
            button("Save", None, save, "main")
