"""One counted photo: its marked picture, and the regions, lengths and scale to count it with."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from nicegui import events, run, ui

from seedsight.console.count.table import CountedPhoto
from seedsight.console.state import Console
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    box,
    button,
    card,
    choice,
    dialog,
    field,
    heading,
    hint,
    notice,
    number_field,
    reported,
)
from seedsight.counting.measures import lengths_px
from seedsight.counting.options import check_positive
from seedsight.counting.sample_sheet import SampleFacts
from seedsight.operation.counting import PhotoReport

_LIGHTS = {"": "Work it out", "glow": "Fluorescence", "white": "White light"}
_GLOW_BY_LIGHT = {"": None, "glow": True, "white": False}


class PhotoCard:
    def __init__(
        self, console: Console, photo: CountedPhoto, marking: bool, set_marking: Callable[[bool], None]
    ) -> None:
        """While `marking`, a drag on the picture adds a region."""
        report = photo.outcome
        assert isinstance(report, PhotoReport) and report.picture
        self.console, self.photo, self.result = console, photo, report.result
        with card():
            heading(report.photo.name)
            if self.result.doubt:
                notice(f"This count is doubtful: {self.result.doubt}.", "warn")
            view = PhotoView("The photo, with each seed marked")
            view.show(report.picture.read_bytes, report.picture_scale)
            if marking:
                view.on_box(self._add_region)
                notice("Drag a box round each dish or heap. A seed is counted where its centre lies.")
            for line in report.describe(console.counts.table).splitlines():
                ui.label(line)
            hint(self._method())
            self._length_slider()
            with box("line tight"):
                button("Done" if marking else "Mark regions", "crop_free", partial(set_marking, not marking))
                if photo.options.regions:
                    button("Clear regions", "backspace", partial(self._set, regions=None))
                button("Scale and sample", "straighten", self._ask_for_settings)
                if photo.options != console.counts.options:
                    button("Use for all photos", "done_all", self._use_for_all)
                button(
                    "Remove",
                    "delete",
                    partial(run.io_bound, console.counts.remove, photo.number),
                    "quiet",
                    once=True,
                )

    def _method(self) -> str:
        left_out = [f"{number} {why}" for why, number in self.result.not_counted.counts().items() if number]
        sentences = [
            f"Model: {self.photo.counter.name}.",
            f"Scale: {self.result.scale}." if self.result.scale else "",
            "" if self.result.measures else "It gives no outlines, so the seeds are not measured.",
            f"Not counted: {', '.join(left_out)}." if left_out else "",
        ]
        return " ".join(filter(None, sentences))

    def _recount(self, numbers: list[int], change: Callable[[CountedPhoto], CountedPhoto]) -> None:
        self.console.intakes["count"].start(
            len(numbers), partial(self.console.counts.recount, numbers, change)
        )

    def _set(self, facts: SampleFacts | None = None, **options: Any) -> None:
        replace(self.photo.options, **options)  # so that a wrong value is refused here and now
        self._recount(
            [self.photo.number],
            lambda old: replace(old, options=replace(old.options, **options), facts=facts or old.facts),
        )

    def _add_region(self, *sides: float) -> None:
        def with_region(old: CountedPhoto) -> CountedPhoto:
            regions = dict(old.options.regions or {})
            name = next(f"Region {number}" for number in count(1) if f"Region {number}" not in regions)
            return replace(old, options=replace(old.options, regions=regions | {name: sides}))

        with reported():
            replace(self.photo.options, regions={"new": sides})  # a sliver is refused here and now
            self._recount([self.photo.number], with_region)

    def _use_for_all(self) -> None:
        counts = self.console.counts
        counts.options = options = self.photo.options
        self._recount([photo.number for photo in counts.photos], lambda old: replace(old, options=options))

    def _length_slider(self) -> None:
        result, options = self.result, self.photo.options
        in_mm = result.scale is not None and not options.length_px
        factor, unit = (result.scale.mm_per_px, "mm") if result.scale and in_mm else (1.0, "px")
        names = np.array(result.not_counted.classes)[result.not_counted.class_ids]
        seen = (result.seeds, result.not_counted[names == "too long"])
        shortest, longest = options.length_mm or options.length_px or (0, math.inf)
        largest = max(1.1 * factor * max(lengths_px(some).max(initial=0) for some in seen), 1.1 * shortest)
        if not largest:
            return
        step = 10.0 ** math.floor(math.log10(largest / 50))
        top = round(step * math.ceil(largest / step), 6)

        def chosen(event: events.GenericEventArguments) -> None:
            limits = (event.args["min"], event.args["max"] if event.args["max"] < top else math.inf)
            wanted = None if limits == (0, math.inf) else limits
            with reported():
                self._set(length_mm=wanted if in_mm else None, length_px=None if in_mm else wanted)

        with box("line"):
            ui.label(f"Count seeds of length, in {unit}")
            slider = ui.range(min=0, max=top, step=step, value={"min": shortest, "max": min(longest, top)})
            slider.classes("grow lengths").props("label-always").on("change", chosen)

    def _ask_for_settings(self) -> None:
        options, facts = self.photo.options, self.photo.facts

        def save() -> None:
            check_positive("the mass", mass.value)
            self._set(
                SampleFacts(genotype.value.strip(), mass_g=mass.value),
                coin_mm=coin.value,
                mm_per_px=scale.value,
                glow=_GLOW_BY_LIGHT[light.value],
            )
            window.close()

        with dialog("Scale and sample") as window:
            hint("For sizes in mm, give one of the first two. A scan's own scale is read from its file.")
            coin = number_field("Width of the coin in the photo, mm", options.coin_mm)
            scale = number_field("Scale, mm a pixel", options.mm_per_px)
            mass = number_field("Mass of the seeds, g", facts.mass_g)
            genotype = field("Genotype", facts.genotype)
            light = choice(
                "Light", _LIGHTS, next(k for k, glow in _GLOW_BY_LIGHT.items() if glow is options.glow)
            )
            light.set_visibility(self.photo.counter.can_measure_glow)
            with box("line end"):
                button("Cancel", None, window.close, "quiet")
                button("Count again", None, save, "main")
