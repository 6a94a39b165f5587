"""Choosing which crop's model judges the next photos."""

from nicegui import events

from seedsight.console.state import Console
from seedsight.console.teach.crop_record import TaughtJob
from seedsight.console.ui.widgets import choice, every, reported


def crop_choice(console: Console, job: TaughtJob) -> None:
    crops = console.crops

    def options() -> dict[int, str]:
        shipped = "Any crop (shipped model)" if job == "tray" else "Any seed (shipped model)"
        taught = (crop for crop in crops.all.values() if crop.record.job == job and crop.model)
        return {0: shipped} | {crop.number: crop.record.name for crop in taught}

    def keep_up() -> None:
        """Another browser may choose a crop, or adopt a model for one that was not on the list."""
        offered = options()
        chosen = crops.chosen(job) if crops.chosen(job) in offered else None
        if (offered, chosen) != (select.options, select.value):
            select.set_options(offered, value=chosen)

    def changed(event: events.ValueChangeEventArguments[int | None]) -> None:
        if event.value is not None:
            with reported():
                crops.choose(job, event.value)

    select = choice("Crop", options(), crops.chosen(job)).on_value_change(changed)
    every(1, keep_up)
