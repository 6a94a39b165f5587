"""Correcting the model's marks on one photo by tapping."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from nicegui import run, ui

from seedsight.console.teach.crops import Crop
from seedsight.console.teach.marks import SHAPE_SIGNS, Marks, mark_style
from seedsight.console.trays.state import preview
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    box,
    button,
    card,
    confirm,
    empty_state,
    heading,
    hint,
    reported,
    scroll_to,
)
from seedsight.detection.detections import box_sizes_px
from seedsight.errors import InputError
from seedsight.media.photos import encode_picture

SIZE_STEP = 1.12
SHOWN_SIDE_PX = 4000


class MarkEditor:
    def __init__(self, crop: Crop) -> None:
        self._crop = crop
        self.name = next(iter(crop.in_order()), None)
        self._shown: str | None = None
        self._touched = False
        self._doubt = 0
        self._undo: dict[str, list[tuple[Marks, Marks]]] = defaultdict(list)
        """For each photo, its marks before and after each change."""
        self._cells = crop.record.whole_cells
        self._problem = ""
        advice = "Add about five photos, taken as in daily work. The model marks them, and you correct it."
        self._nothing = empty_state("add_a_photo", "No photos yet", advice)
        with card() as self._card:
            self._build()
        self._card.set_visibility(False)
        self._nothing.set_visibility(not crop.marks)

    def _build(self) -> None:
        with box("line"):
            with box("grow"):
                self._title, self._count = heading(""), hint("")
            self._doubt_button = button("Next doubt", "search", self._next_doubt)
            self._confirm_button = button("Marks are right", "check", self._confirm, "main", once=True)
        self._kind = ui.toggle(self._crop.record.kinds, value=0).props("unelevated no-caps")
        self._view = PhotoView("The photo, with the marks to correct")
        self._view.on_tap(self._tapped)
        with box("line tight"):
            if not self._cells:
                hint("Marks should just enclose a seed:")
                button("Smaller", "remove", lambda: self._edit(lambda marks: marks.resized(1 / SIZE_STEP)))
                button("Larger", "add", lambda: self._edit(lambda marks: marks.resized(SIZE_STEP)))
            button("Undo", "undo", self._take_back, "quiet")
            if self._cells:
                button("Give all cells this kind", "format_color_fill", self._ask_to_fill, "quiet")
            else:
                button("Clear marks", "layers_clear", self._ask_to_clear, "quiet")
            button("Remove photo", "delete", self._ask_to_remove, "quiet")

    def open(self, name: str) -> None:
        self.name, self._touched = name, True
        scroll_to(self._card)  # On a phone the list is far below it.

    async def update(self) -> None:
        """Until the operator touches a photo, a less certain one that arrives takes its place."""
        crop = self._crop
        if self.name not in crop.marks or not self._touched:
            self.name = next(iter(crop.in_order()), None)
        name = self.name
        self._nothing.set_visibility(name is None)
        self._card.set_visibility(name is not None)
        if name and name != self._shown:
            try:
                picture, scale = await run.io_bound(self._picture, name)
            except InputError as error:
                self._problem = str(error)
            else:
                self._problem = ""
                self._view.show(lambda: picture, scale, name)
            for part in (self._view, self._confirm_button):
                part.set_visibility(not self._problem)
            self._view.outline([])
            self._doubt = 0
        self._shown = name
        self._draw()

    def _picture(self, name: str) -> tuple[bytes, float]:
        picture = preview(self._crop.photo(name), SHOWN_SIDE_PX)
        return encode_picture(picture.pixels), picture.scale

    def _draw(self) -> None:
        if not (marks := self._crop.marks.get(self._shown or "")):
            return
        radii_px = (box_sizes_px(marks.boxes) / 2).round(1).tolist()
        self._view.props["marks"] = [
            [*s[:2], radius, s[4]] for s, radius in zip(marks.seeds, radii_px, strict=True)
        ]
        self._title.text = self._shown or ""
        self._draw_kinds(marks)
        self._count.text = f"{len(marks.seeds)} marks. Tap a seed to mark it, or a mark to remove it."
        if self._cells:
            self._count.text = f"{len(marks.seeds)} cells. Choose a kind, then tap the cells of that kind."
        elif len(self._crop.record.kinds) > 1:
            self._count.text += " A mark of another kind gets the chosen kind."
        if not marks.scorable:
            self._count.text += " No clear grid was found, so the model marked nothing."
        if self._problem:
            self._count.text = f"{self._problem}. Restore the photo, or remove it."
        self._doubt_button.set_visibility(bool(marks.doubts) and not self._problem)
        total = len(marks.doubts)
        self._doubt_button.text = (
            f"Doubt {self._doubt} of {total}" if self._doubt else f"Visit {total} doubts"
        )

    def _draw_kinds(self, marks: Marks) -> None:
        record, totals = self._crop.record, Counter(seed[4] for seed in marks.seeds)
        styles = [*map(mark_style, range(len(record.classes)))]
        self._view.props["styles"] = [[f"rgb{style.colour}", style.shape] for style in styles]
        options = {
            n: f"{SHAPE_SIGNS[styles[n].shape]} {name}: {totals[n]}" for n, name in record.kinds.items()
        }
        self._kind.set_options(options, value=self._kind.value if self._kind.value in options else 0)
        self._kind.set_visibility(len(options) > 1)

    def _edit(self, change: Callable[[Marks], Marks]) -> None:
        if name := self._shown:
            self._touched = True
            self._undo[name].append(self._crop.edit(name, change))
            self._draw()

    def _tapped(self, x: float, y: float, reach_px: float) -> None:
        with reported():
            if self._cells:
                self._edit(lambda marks: marks.cell_tapped(x, y, self._kind.value))
            else:
                self._edit(lambda marks: marks.tapped(x, y, self._kind.value, reach_px))

    def _ask_to_clear(self) -> None:
        self._ask("Clear all marks", "Clear", Marks.cleared)

    def _ask_to_fill(self) -> None:
        kind = self._kind.value
        self._ask(f"Mark every cell as {self._crop.record.classes[kind]}", "Mark", lambda m: m.filled(kind))

    def _ask(self, question: str, verb: str, change: Callable[[Marks], Marks]) -> None:
        """Ask before a change that replaces all of a person's work on the photo."""
        marks, self._touched = self._crop.marks.get(self._shown or ""), True
        if marks and (marks.edited or marks.use != "unchecked"):
            text = "The photo is not used until you check it again. Undo brings the marks back."
            confirm(f"{question} on {self._shown}?", text, verb, partial(self._edit, change))
        else:
            self._edit(change)

    def _take_back(self) -> None:
        if self._shown and self._undo[self._shown]:
            before, after = self._undo[self._shown].pop()
            self._crop.edit(self._shown, lambda marks: marks.undone(before, after))
            self._draw()

    def _next_doubt(self) -> None:
        marks, self._touched = self._crop.marks[self._shown or ""], True
        self._doubt = (self._doubt + 1) % (len(marks.doubts) + 1)
        if self._doubt:
            (x, y), half = marks.doubts[self._doubt - 1], marks.doubt_px / 2
            self._view.outline(
                [[(x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half)]]
            )
            self._view.run_method("focus", x, y, 4 * marks.doubt_px)
        else:
            self._view.outline([])
            self._view.run_method("reset")
        self._draw()

    def _confirm(self) -> None:
        if self._shown:
            self._crop.confirm(self._shown)
            following, marks = next(iter(self._crop.in_order().items()))
            self.name = following if marks.use == "unchecked" else self._shown

    def _ask_to_remove(self) -> None:
        if name := self._shown:
            remove = partial(self._crop.remove, name)
            confirm(f"Remove {name}?", "The workspace's copy and its marks are deleted.", "Remove", remove)
