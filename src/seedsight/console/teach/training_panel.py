"""Training a crop, and telling how the training ended."""

from nicegui import ui

from seedsight.console.state import Console
from seedsight.console.teach.comparison import comparison_of
from seedsight.console.teach.crops import Crop
from seedsight.console.ui.widgets import (
    POLL_S,
    Tone,
    box,
    button,
    card,
    command,
    every,
    hint,
    link_button,
    live,
    notice,
    number_field,
    say,
)
from seedsight.errors import InputError, SeedsightError, require_training

DEFAULT_MINUTES = 2


def install_notice() -> bool:
    """Show how to install what training needs, and say whether that was necessary."""
    try:
        require_training()
    except SeedsightError as error:
        with card("Training is not installed"):
            hint("You can correct photos and export them now. To train here, run:")
            command(str(error).partition("Run: ")[2])
        return True
    return False


def training_card(console: Console, crop: Crop) -> None:
    trainings = console.trainings

    def start() -> None:
        if not 0 < (minutes.value or 0) <= 600:
            raise InputError("Train for between a few seconds and 600 minutes.")
        trainings.start(crop, minutes.value)

    def progress() -> None:
        if job := trainings.current:
            ui.linear_progress(job.view.share, size="1rem", show_value=False).props("rounded")
            other = "" if job.view.crop == crop.number else ", for another crop"
            ui.label(f"{job.view.stage}{other}: {job.view.share:.0%}")

    def build() -> None:
        job = trainings.current
        form.set_visibility(not (job and job.running))
        if job and job.running:
            live(lambda: (job.view.stage, round(job.view.share, 2)), progress)
            hint("You can leave this page. While the sorter runs, training is slower and learns less.")
            button("Stop training", "stop", job.stop)
            return
        learning, kept_out = (len(crop.labels(use).photos) for use in ("training", "kept out"))
        if reason := crop.not_ready():
            hint(reason)
        elif kept_out:
            hint(f"{learning} photos to learn from, and {kept_out} kept out to test on.")
        else:
            hint(f"{learning} photos to learn from. Check one more, and the new model gets a score.")
        if crop.record.whole_cells:
            hint(_reseeding(crop))
        if ending := _ending(console, crop):
            notice(*ending)

    def announce() -> None:
        if _unseen_ending(console) is crop and (ending := _ending(console, crop)):
            trainings.end_seen = True
            say(*ending)

    def key() -> object:
        job = trainings.current
        return job, None if job and job.running else crop.version

    if install_notice():
        return
    with card("Train"):
        with box("form") as form:
            minutes = number_field("Minutes", DEFAULT_MINUTES)
            button("Train", "model_training", start, "main large")
        live(key, build)
    every(POLL_S, announce)


def training_news(console: Console) -> None:
    """On every page, until somebody has opened the crop."""

    def build() -> None:
        if (crop := _unseen_ending(console)) and (ending := _ending(console, crop)):
            with notice(f"The training of {crop.record.name} has ended.", ending[1]).classes("line"):
                link_button("See the result", "school", f"/teach?crop={crop.number}")

    live(lambda: _unseen_ending(console), build)


def _unseen_ending(console: Console) -> Crop | None:
    job = console.trainings.current
    unseen = job and not job.running and not console.trainings.end_seen
    return console.crops.all.get(job.view.crop) if job and unseen else None


def _ending(console: Console, crop: Crop) -> tuple[str, Tone] | None:
    """How the crop's last training ended. Of one before the console started, only its folder tells."""
    job, number = console.trainings.current, max(crop.trainings(), default=0)
    has_model = number in crop.models()
    if not job or job.view.crop != crop.number:
        cut_short = "The last training was cut short, so it made no model. Train again."
        return (cut_short, "warn") if number and not has_model else None
    error = job.error and console.workspace.shorten(job.error)
    if not has_model and error:
        return f"Training failed: {error}", "bad"
    if not has_model:
        return "Training was stopped, so it made no model.", "warn"
    if not comparison_of(crop, number):
        return f"Model {number} is ready, but comparing it failed: {error or 'it was stopped'}", "warn"
    return f"Training has finished. Model {number} is at the top of this page, beside the old one.", "good"


def _reseeding(crop: Crop) -> str:
    if names := " or ".join(crop.record.classes[kind] for kind in crop.record.reseeded):
        return f"A cell that is {names} will be reseeded. Edit crop changes that."
    return "No kind of cell is reseeded, so the model will give no reseed plans. Edit crop changes that."
