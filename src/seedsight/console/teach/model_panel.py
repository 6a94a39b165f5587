"""A crop's models: the newest beside the one before it, and the choice of which to use."""

from datetime import datetime
from functools import partial

from nicegui import run, ui

from seedsight.console.state import Console
from seedsight.console.teach.comparison import (
    ModelComparison,
    compared_picture,
    comparison_of,
    latest_comparison,
)
from seedsight.console.teach.crop_record import JOB_PAGES
from seedsight.console.teach.crops import MODEL_NAME, Crop
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    Tone,
    badge,
    box,
    button,
    card,
    heading,
    hint,
    live,
    notice,
    pager,
    say,
)

_FIGURES = {
    "cells_right": "Cells right",
    "empties_found": "Empty cells found",
    "needless_reseeds": "Needless reseeds",
    "unsure": "Unsure cells",
    "seeds_found": "Seeds found, of any kind (F1)",
    "seed_f1": "Seeds right (F1)",
    "count_error": "Count off by",
}
_COUNTS = ("needless_reseeds", "count_error")
_LOWER_IS_BETTER = (*_COUNTS, "unsure")


def comparison_panel(console: Console, crop: Crop) -> None:
    photo = 0

    def turn_to(index: int) -> None:
        nonlocal photo
        photo = index

    def build() -> None:
        if not (comparison := latest_comparison(crop)):
            return
        with card():
            with box("line"):
                with box("grow"):
                    heading(f"The new model, number {comparison.lesson}, beside the old")
                    hint(f"Photos learnt: {comparison.learnt_from}. Compared on: {len(comparison.photos)}.")
                if console.crops.in_use(crop) == comparison.lesson:
                    badge("The new model is in use", "good")
                    earlier = (0, *crop.record.adopted)[-2]
                    button("Go back", "undo", partial(_adopt, console, crop, earlier), "large")
                else:
                    adopt = partial(_adopt, console, crop, comparison.lesson)
                    button(
                        "Adopt the new model", "check", adopt, "large" if comparison.worse else "main large"
                    )
            _remarks(comparison)
            with box("columns"):
                for side in ("old", "new") if comparison.photos else ():
                    _side(crop, comparison, side, min(photo, len(comparison.photos) - 1))
            pager(photo, len(comparison.photos), 1, turn_to)
            with ui.expansion("Notes from the training").classes("hint"):
                for note in comparison.notes:
                    ui.label(console.workspace.shorten(note))
            for note in comparison.notes:
                if note.startswith("left out"):
                    notice(console.workspace.shorten(note), "warn")

    live(lambda: (_state(console, crop), photo), build)


def model_list(console: Console, crop: Crop) -> None:
    def build() -> None:
        if not (models := crop.models()):
            return
        in_use, page = console.crops.in_use(crop), JOB_PAGES[crop.record.job]
        with card("Models"):
            if in_use is None:
                hint(f"{page} uses the model of another crop now.")
            for number in (*reversed(models), 0):
                name = f"Model {number}" if number else "Shipped model"
                with box("line tight").props(f"role=group aria-label='{name}'"):
                    with box("grow"):
                        ui.label(name).classes("strong")
                        if number:
                            hint(_origin(crop, number))
                    if number == in_use:
                        badge(f"{page} uses it", "good")
                    else:
                        button("Adopt", None, partial(_adopt, console, crop, number))

    live(lambda: _state(console, crop), build)


def _state(console: Console, crop: Crop) -> object:
    job = console.trainings.current
    return job, job and job.running, crop.record.adopted, console.crops.in_use(crop)


def _origin(crop: Crop, number: int) -> str:
    made = datetime.fromtimestamp((crop.training_folder(number) / MODEL_NAME).stat().st_mtime)
    comparison = comparison_of(crop, number)
    return f"{made:%Y-%m-%d %H:%M}" + (f", from {comparison.learnt_from} photos" if comparison else "")


async def _adopt(console: Console, crop: Crop, number: int) -> None:
    await run.io_bound(console.crops.adopt, crop, number)
    say(f"{JOB_PAGES[crop.record.job]} now uses {f'model {number}' if number else 'the shipped model'}.")


def _remarks(comparison: ModelComparison) -> None:
    if comparison.worse:
        notice("The new model does worse here. Check more photos like these, and train again.", "warn")
    elif comparison.photos_learnt:
        notice("The new model learnt from these photos, so it may do worse on others. There are no scores.")
    elif not comparison.new:
        notice("No checked photo was kept out of training, so there are no scores. Compare the pictures.")
    if comparison.new and comparison.old_lacks_kinds:
        notice(
            "The old model lacks some of your kinds. To score it, its marks get the commonest kind that fits."
        )


def _side(crop: Crop, comparison: ModelComparison, side: str, photo: int) -> None:
    figures = getattr(comparison, side)
    with box("stack").props(f"role=group aria-label='{side} model'"):
        heading(f"{side.capitalize()} model")
        picture = compared_picture(crop.training_folder(comparison.lesson), side, photo)
        PhotoView(f"What the {side} model makes of a photo").show(picture.read_bytes)
        with box("table two"):
            for name in (name for name in _FIGURES if name in figures):
                ui.label(_FIGURES[name])
                text = f"{figures[name]:.3g}" if name in _COUNTS else f"{figures[name]:.1%}"
                change = figures[name] - comparison.old.get(name, figures[name])
                gain = -change if name in _LOWER_IS_BETTER else change
                if gain:
                    tone: Tone = "good" if gain > 0 else "bad"
                    badge(f"{text}, {'better' if gain > 0 else 'worse'}", tone)
                else:
                    ui.label(text)
