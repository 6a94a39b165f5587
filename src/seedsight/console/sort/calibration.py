"""The guided calibration. It runs on the server, so any browser can pick it up where it stands."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from nicegui import ui

from seedsight.console.sort.jobs import CONTINUE, CalibrationView, GateTestView
from seedsight.console.sort.page import rig_address
from seedsight.console.state import Console
from seedsight.console.ui.charts import chart, glow_histogram
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    badge,
    box,
    busy,
    button,
    card,
    choice,
    field,
    heading,
    hint,
    link_button,
    live,
    notice,
    number_field,
    step_bar,
    tile,
)
from seedsight.console.workers import Worker
from seedsight.operation.calibrating import Step
from seedsight.sorting.calibration.result import CalibrationResult, percent
from seedsight.sorting.kinds import BY_GLOW
from seedsight.sorting.rig import Rig, calibration_of

LANES, RESULT, GATES = "Lanes", "Result", "Gate test"
WAYS = {"glow": "Glow", "appearance": "Appearance", "model": "The classes of the rig's model"}
_GLOW_BINS = 60


def calibration_page(console: Console, name: str) -> None:
    rigs, saved = console.rigs, False

    def stage() -> tuple[str, Worker[Any] | None]:
        job = rigs.jobs.get(name)
        view = job and job.view
        if isinstance(view, CalibrationView) and job and job.running:
            return _title(view.step, view.rig) if view.step else RESULT if view.result else LANES, job
        if isinstance(view, CalibrationView) and view.result:
            return RESULT, job
        return GATES if saved or isinstance(view, GateTestView) else LANES, job

    def key() -> object:
        title, job = stage()
        return (
            title,
            job,
            job and (job.running, getattr(job.view, "waiting", None), getattr(job.view, "results", ())),
        )

    def set_saved(value: bool) -> None:
        nonlocal saved
        saved = value
        rigs.dismiss(name)

    def save(result: CalibrationResult) -> None:
        rigs.save_calibration(name, result.rig)
        set_saved(True)

    def build() -> None:
        title, job = stage()
        if job and job.running and not isinstance(job.view, CalibrationView | GateTestView):
            notice(f"This rig is {rigs.doing(name)}. Stop it before calibrating.", "warn")
            return
        _steps(title, job.view.rig if job and isinstance(job.view, CalibrationView) else rigs.read(name))
        if job and job.error and isinstance(job.view, CalibrationView | GateTestView):
            notice(console.workspace.shorten(job.error), "bad")
        if title == GATES:
            _gate_test(console, name, job, partial(set_saved, False))
        elif job and job.running:
            _filming(job)
        elif job and title == RESULT:
            _result(job.view, save, partial(set_saved, False))
        else:
            _lanes_form(console, name, partial(set_saved, True))

    with box("line"):
        heading(f"Calibrate {name}").classes("grow page-title")
        link_button("Back to sorting", "arrow_back", rig_address("sort", name), "quiet")
    live(key, build)


def _title(step: Step, rig: Rig) -> str:
    titles = {Step.DARK: "Dark frame", Step.FLAT: "Even light", Step.LAMP_OFF: "Lamp off"}
    name = "glowing" if step.name_on(rig) == BY_GLOW.reject else step.name_on(rig)
    return titles.get(step, f"{name[0].upper()}{name[1:]} kernels")


def _steps(current: str, rig: Rig) -> None:
    skipped = {Step.FLAT: rig.simulated, Step.LAMP_OFF: not rig.by_glow}
    titles = [LANES, *(_title(step, rig) for step in Step if not skipped.get(step)), RESULT, GATES]
    step_bar(titles, current)


def _lanes_form(console: Console, name: str, skip: Callable[[], None]) -> None:
    rig = console.rigs.read(name)

    def begin() -> None:
        sorting = {"by": by.value, "purity_target": round((purity.value or 0) / 100, 9)}
        for setting, typed in (("keep_name", keep), ("reject_name", reject)):
            sorting[setting] = None if by.value == "glow" else (typed.value or "").strip() or None
        console.rigs.start_calibration(
            name, belt={"lanes": lanes.value, "view_mm": view_mm.value}, sorting=sorting
        )

    with card("Describe the belt"):
        hint("Measure the belt in view with a ruler laid along it. Nothing changes until you save.")
        with box("form"):
            ways = {way: words for way, words in WAYS.items() if rig.model or way != "model"}
            by = choice("Sort by", ways, rig.sorting.by)
            with box("contents") as names:
                keep = field("Kernels to keep are called", rig.sorting.keep_name or "", "haploid")
                reject = field("Kernels to reject are called", rig.sorting.reject_name or "", "diploid")
            names.bind_visibility_from(by, "value", lambda way: way != "glow")
        with box("form"):
            lanes, view_mm = (
                number_field("Lanes", rig.belt.lanes),
                number_field("Belt in view (mm)", rig.belt.view_mm),
            )
            purity = number_field("Purity target (%)", round(100 * rig.sorting.purity_target, 7))
            button("Begin", "arrow_forward", begin, "main large")
    if rig.gates:
        with box("line"):
            button("Only test the gates", "swap_horiz", skip, "quiet")


def _filming(job: Worker[CalibrationView]) -> None:
    view = job.view
    with card(_title(view.step, view.rig) if view.step else ""):
        ui.label(view.step.instruction(view.rig) if view.step else "One moment").classes("instruction")
        with box("line"):
            if view.waiting:
                button("Ready", "arrow_forward", partial(job.order, CONTINUE), "main large")
            else:
                live(
                    lambda: int(job.view.filmed_s), lambda: busy(f"Filming: {job.view.filmed_s:.0f} s so far")
                )
            button("Cancel", "close", job.stop, "quiet")
    if view.step and not view.waiting:
        PhotoView("What the camera sees", zoom=False).classes("belt").play(lambda: job.view.picture)


def _result(
    view: CalibrationView, save: Callable[[CalibrationResult], None], discard: Callable[[], None]
) -> None:
    result = view.result
    assert result
    calibration = calibration_of(result.rig)
    glow, belt, kinds = calibration.glow, calibration.view, calibration.kinds
    with box("tiles"):
        tile("Purity supported", percent(result.purity))
        tile("Good seed kept", f"{glow.kept_share:.1%}")
        tile("Lanes found", len(belt.lanes_px))
        tile("Belt speed", f"{belt.speed_mm_s:.0f} mm/s")
    for note in result.notes:
        notice(note, "warn")
    with box("line"):
        button("Save calibration", "check", partial(save, result), "main large")
        button("Discard", "close", discard, "quiet")
        hint(f"The purity is estimated from the references. The target is {percent(glow.purity_target)}.")
    with box("columns"):
        with card("Lanes"):
            along_x = belt.direction in ("left", "right")
            length = belt.size_px[not along_x]
            lanes = np.array(
                [[(0, low), (length, low), (length, high), (0, high)] for low, high in belt.lanes_px]
            )
            picture = PhotoView("The lanes that were found")
            picture.show(lambda: view.picture, view.picture_scale)
            picture.outline(lanes if along_x else lanes[..., ::-1])
            hint("Each outline should hold one row of kernels.")
        with card("Reference kernels"):
            glows = result.keep_scores, result.reject_scores
            edges = np.geomspace(glow.plain.glow / 3, 1.2 * max(map(max, glows)), _GLOW_BINS + 1)
            plain, glowing = (np.histogram(values.clip(edges[0]), edges)[0].tolist() for values in glows)
            chart(glow_histogram(edges, plain, glowing, glow.threshold, kinds.measure))
            hint(f"{len(glows[0])} {kinds.keep} (solid) and {len(glows[1])} {kinds.reject} (hatched).")


def _gate_test(console: Console, name: str, job: Worker[Any] | None, restart: Callable[[], None]) -> None:
    test = job if job and isinstance(job.view, GateTestView) else None

    def finish() -> None:
        console.rigs.dismiss(name)
        ui.navigate.to(rig_address("sort", name))

    with card(GATES):
        if console.rigs.read(name).gates is None:
            ui.label("This rig has no gates to test.")
            button("Finish", "check", finish, "main large")
            return
        ui.label("Empty the belt and keep hands clear. Each gate swings 3 times, from lane 1 on.").classes(
            "instruction"
        )
        hint("Watch that the right lane moves, and that each gate comes to rest at reject.")
        for result in test.view.results if test else ():
            badge(str(result), "bad" if result.problems else "good")
        with box("line"):
            if test and test.running:
                busy("The gates are moving")
                button("Stop", "stop", test.stop, "danger")
                return
            start = partial(console.rigs.start_gate_test, name)
            button("Swing the gates", "swap_horiz", start, "large" if test else "main large")
            button("Finish", "check", finish, "main large" if test else "large")
            button("Calibrate again", "replay", restart, "quiet")
