"""The live view of a camera, and the marks that the operator makes on it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from nicegui import run, ui

from seedsight.commissioning.marks import Point, ViewMarks
from seedsight.console.commission.jobs import LiveView
from seedsight.console.state import Console
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    box,
    busy,
    button,
    card,
    confirm,
    heading,
    hint,
    live,
    notice,
    number_field,
    say,
    tile,
)
from seedsight.console.workers import Worker
from seedsight.errors import InputError

SCALE, LANES, PATCH = "Scale", "Lanes", "Lamp patch"
_HOW = {
    SCALE: "Lay a ruler along the belt. Tap two of its marks, far apart, and give the distance between them.",
    LANES: "Tap both edges of each lane. You can leave this out if the lanes are far apart.",
    PATCH: "Tap two opposite corners of the patch. Stay a little inside its edge.",
}


def line_camera_page(console: Console) -> None:
    line = console.line

    async def back() -> None:
        await run.io_bound(line.hide_camera)
        ui.navigate.to("/trays")

    def scale(job: Worker[LiveView], picture: PhotoView) -> None:
        def show(size_px: tuple[int, int], taps: list[Point]) -> None:
            marks = ViewMarks(size_px=size_px, scale_px=taps, apart_mm=apart_mm.value)
            figure.set_text(f"{1 / marks.mm_per_px():.2f} pixels a mm")

        taps = _Taps(picture, most=2)
        with card(SCALE):
            hint(_HOW[SCALE])
            with box("form"):
                apart_mm = number_field("Between the marks (mm)", None)
                button("Measure", "straighten", lambda: show(job.view.size_px or (0, 0), taps.points), "main")
            figure = ui.label()

    with box("line"):
        heading("The line's camera").classes("grow page-title")
        button("Back to trays", "arrow_back", back, "quiet")
    _live_view(console, lambda: line.camera, line.show_camera, scale)


def rig_camera(console: Console, name: str) -> None:
    def job() -> Worker[LiveView] | None:
        latest = console.rigs.jobs.get(name)
        return latest if latest and isinstance(latest.view, LiveView) else None

    _live_view(console, job, partial(console.rigs.show_camera, name), partial(_RigMarks, console, name))


def _live_view(
    console: Console,
    latest: Callable[[], Worker[LiveView] | None],
    start: Callable[[], None],
    marking: Callable[[Worker[LiveView], PhotoView], object],
) -> None:
    """The last picture stays when the camera stops, so that it can be marked at leisure."""

    def controls() -> None:
        job = latest()
        if job and job.error:
            notice(console.workspace.shorten(job.error), "bad")
        with box("line"):
            if job and job.running:
                button("Stop the camera", "stop", job.stop)
                if not job.view.quality:
                    busy("Opening the camera")
            else:
                button("Start the camera", "videocam", start, "main")
                hint("Lay some seeds in the picture, and keep them still.")

    def figures(job: Worker[LiveView]) -> None:
        assert job.view.quality
        for title, value in job.view.quality.figures().items():
            tile(title, value)

    def advice(job: Worker[LiveView]) -> None:
        for text in job.view.quality.advice if job.view.quality else ():
            notice(text, "warn")

    def pictured() -> None:
        if (job := latest()) and job.view.quality:
            live(lambda: str(job.view.quality), partial(figures, job), "tiles")
            picture = PhotoView("What the camera sees")
            picture.play(lambda: job.view.picture)
            marking(job, picture)
            # Last, so that the picture does not move under a finger when the advice changes.
            live(lambda: job.view.quality and job.view.quality.advice, partial(advice, job))

    live(lambda: (job := latest(), job and (job.running, job.view.size_px)), controls)
    live(lambda: (job := latest(), job and job.view.size_px), pictured)


class _Taps:
    """The points tapped in a picture. One more than `most` starts again."""

    def __init__(
        self, picture: PhotoView, most: int | None, changed: Callable[[], None] = lambda: None
    ) -> None:
        self._picture, self._changed = picture, changed
        picture.props["styles"] = [["#56b4e9", "plus"]]
        picture.on_tap(self._add)
        self.restart(most)

    def restart(self, most: int | None) -> None:
        self.points: list[Point] = []
        self._most, self._picture.props["marks"] = most, []

    def _add(self, x: float, y: float, reach_px: float) -> None:
        if len(self.points) == self._most:
            self.restart(self._most)
        self.points.append((x, y))
        self._picture.props["marks"] = [[x, y, reach_px, 0] for x, y in self.points]
        self._changed()


class _RigMarks:
    """One thing is marked and saved at a time."""

    def __init__(self, console: Console, name: str, job: Worker[LiveView], picture: PhotoView) -> None:
        assert job.view.size_px
        self._rigs, self._name, self._job, self._picture = console.rigs, name, job, picture
        self._blank, self._tool = ViewMarks(size_px=job.view.size_px), SCALE
        self._rig = console.rigs.read(name)
        self._vertical = self._blank.vertical(self._rig)
        self._taps = _Taps(picture, 2, self._draw)
        with box("columns"):
            with card("Mark the picture"):
                self._refresh = live(lambda: (self._tool, self._rig), self._tools)
            with card("Exposure"), box("form"):
                exposure = number_field("Exposure (µs)", self._rig.camera.exposure_us)
                button("Save exposure", "check", lambda: self._save(exposure_us=exposure.value or 0), "main")
        self._draw()

    def _tools(self) -> None:
        with box("line"):
            for tool in _HOW:
                button(tool, "check" if tool == self._tool else None, partial(self._choose, tool), "quiet")
        hint(_HOW[self._tool])
        with box("form"):
            if self._tool == SCALE:
                self._apart_mm = number_field("Between the marks (mm)", None)
            if self._tool == LANES and not self._rig.view:
                ui.checkbox("The belt runs up or down", value=self._vertical, on_change=self._turn)
            button(f"Save {self._tool.lower()}", "check", self._save_marks, "main")
            button("Start again", "replay", partial(self._choose, self._tool), "quiet")
        hint(f"The view is {self._rig.belt.view_mm:g} mm long. Lanes: {self._rig.belt.lanes}.")

    def _turn(self, event: Any) -> None:
        self._vertical = event.value
        self._draw()

    def _choose(self, tool: str) -> None:
        self._tool = tool
        self._taps.restart(None if tool == LANES else 2)
        self._refresh()
        self._draw()

    def _marks(self) -> ViewMarks:
        points, blank = self._taps.points, replace(self._blank, runs_vertically=self._vertical)
        if self._tool == SCALE:
            return replace(self._blank, scale_px=points) if len(points) == 2 else blank
        if self._tool == LANES:
            # In order across the belt, so that two taps on the edge between lanes cannot make them overlap.
            edges = sorted(round(point[not self._vertical]) for point in points[: len(points) // 2 * 2])
            return replace(blank, lanes_px=list(zip(edges[::2], edges[1::2], strict=True)))
        if len(points) < 2:
            return blank
        (left, right), (top, bottom) = (sorted(map(round, side)) for side in zip(*points, strict=True))
        return replace(blank, lamp_patch_px=(left, top, right - left, bottom - top))

    def _draw(self) -> None:
        lanes, patch = self._marks().outlines(self._rig)
        self._picture.outline(lanes)
        self._picture.props["shaded"] = patch.tolist()

    def _save_marks(self) -> Any:
        if not self._taps.points or len(self._taps.points) % 2:
            raise InputError(_HOW[self._tool])
        marks = self._marks()
        self._vertical = marks.vertical(self._rig)
        return self._save(
            marks=replace(marks, apart_mm=self._apart_mm.value) if self._tool == SCALE else marks
        )

    def _save(self, **changes: Any) -> Any:
        async def save() -> None:
            self._rig = self._rigs.set_up(self._name, overwrite=True, **changes)
            say("Saved")
            self._choose(self._tool)
            if "exposure_us" in changes:
                await run.io_bound(self._rigs.show_camera, self._name)

        if self._rigs.read(self._name).calibrated and (self._tool != SCALE or "exposure_us" in changes):
            return confirm("Calibrate again?", "This change removes the rig's calibration.", "Save", save)
        return save()
