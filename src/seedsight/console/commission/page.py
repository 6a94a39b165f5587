"""The guided commissioning of a rig. Its jobs run on the server, so any browser can pick one up."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import run, ui

from seedsight.console.commission.camera import rig_camera
from seedsight.console.commission.jobs import LiveView, ProofView, RehearsalView
from seedsight.console.sort.jobs import CONTINUE
from seedsight.console.sort.page import rig_address
from seedsight.console.state import Console
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    badge,
    box,
    busy,
    button,
    card,
    choice,
    heading,
    hint,
    live,
    notice,
    number_field,
    step_bar,
)
from seedsight.console.workers import Worker
from seedsight.errors import InputError
from seedsight.operation.commissioning.rehearsal import BEFORE_REHEARSING
from seedsight.operation.commissioning.timing import describe_proof

CAMERA, CALIBRATION, REHEARSAL, TIMING = STEPS = "Camera", "Calibration", "Rehearsal", "Timing"
_STEP_OF_JOB = {LiveView: CAMERA, RehearsalView: REHEARSAL, ProofView: TIMING}


def commission_page(console: Console, name: str, step: str) -> None:
    rigs = console.rigs
    rig, job = rigs.read(name), rigs.jobs.get(name)
    steps = STEPS if rig.gates else STEPS[:2]
    if step not in steps:
        step = REHEARSAL if rig.gates and rig.calibrated else CAMERA
        step = _STEP_OF_JOB.get(type(job.view), step) if job and job.running else step

    async def leave(page: str, to_step: str = "") -> None:
        await run.io_bound(rigs.hide_camera, name)
        ui.navigate.to(rig_address(page, name) + (to_step and f"&step={to_step}"))

    with box("line"):
        heading(f"Commission {name}").classes("grow page-title")
        button("Back to sorting", "arrow_back", partial(leave, "sort"), "quiet")
    step_bar(steps, step)
    if step == CAMERA:
        rig_camera(console, name)
    elif step == CALIBRATION:
        _calibration(console, name, partial(leave, "calibrate"))
    else:
        _job_panel(
            console, name, *((RehearsalView, _rehearsal) if step == REHEARSAL else (ProofView, _timing))
        )
    place = steps.index(step)
    with box("line"):
        if place:
            button("Back", "chevron_left", partial(leave, "commission", steps[place - 1]), "quiet")
        if step != steps[-1]:
            button("Next", "chevron_right", partial(leave, "commission", steps[place + 1]), "large")


def _calibration(console: Console, name: str, calibrate: Callable[[], Any]) -> None:
    with card(CALIBRATION):
        problem = console.rigs.commissioning(name).readiness().calibration
        notice(f"{problem or 'This rig is calibrated'}.", "warn" if problem else "good")
        hint("Calibration learns the belt and the kernels. It ends with a test that each gate moves.")
        with box("line"):
            button("Calibrate", "tune", calibrate, "large" + " main" * bool(problem))


def _job_panel(
    console: Console, name: str, kind: type, build: Callable[[Console, str, Worker[Any] | None], None]
) -> None:
    def job() -> Worker[Any] | None:
        latest = console.rigs.jobs.get(name)
        return latest if latest and isinstance(latest.view, kind) else None

    def panel() -> None:
        if (now := job()) and now.error:
            notice(console.workspace.shorten(now.error), "bad")
        build(console, name, now)

    live(lambda: (now := job(), now and now.running), panel)


def _rehearsal(console: Console, name: str, job: Worker[RehearsalView] | None) -> None:
    def figures() -> None:
        assert job
        if job.running and not job.view.status:
            busy("Making the simulated belt")
        elif job.view.status:
            ui.label(job.view.status if job.running else f"The rehearsal has ended: {job.view.status}.")
        for alarm in job.view.alarms:
            notice(alarm, "warn")

    with card(REHEARSAL):
        badge("A rehearsal is not a lot, and is not recorded", "info", "theater_comedy")
        ui.label(BEFORE_REHEARSING).classes("instruction")
        hint("A simulated belt drives the gates. Watch that they keep up, and that no alarm comes.")
        with box("line"):
            if job and job.running:
                button("Stop", "stop", job.stop, "danger large")
            else:
                button("Rehearse", "play_arrow", partial(console.rigs.start_rehearsal, name), "main large")
        if job:
            live(lambda: (job.view.status, job.view.alarms), figures)
    if job and job.running:
        PhotoView("The simulated belt", zoom=False).classes("belt").play(lambda: job.view.picture)


def _timing(console: Console, name: str, job: Worker[ProofView] | None) -> None:
    if job and job.running:
        with card("Proof of timing"):
            live(
                lambda: (job.view.questions, job.view.instruction, job.view.request), partial(_question, job)
            )
            with box("line"):
                button("Cancel", "close", job.stop, "quiet")
        return
    machine = console.rigs.commissioning(name)
    rig, left = machine.rig, machine.readiness()
    assert rig.gates

    def begin() -> None:
        console.rigs.set_up(name, distance_mm=distance_mm.value or 0)
        lanes = [lane.value] if lane.value else []
        console.rigs.start_proof(name, lanes, two_speeds=not one_speed.value, use_beams=not by_hand.value)

    with card("Proof of timing"):
        for refusal in job.view.refused if job else ():
            notice(refusal, "bad")
        problem = left.calibration or left.timing
        notice(f"{problem}." if problem else "This rig is ready to sort.", "warn" if problem else "good")
        for line in describe_proof(rig):
            ui.label(line)
        if left.calibration:
            return
        hint(f"Have 300 {rig.kinds.keep} kernels for each lane. Measure from the middle of the view.")
        with box("form"):
            distance_mm = number_field("To the gates, by tape (mm)", rig.gates.distance_mm)
            lane = choice("Lanes", {n: f"Lane {n}" if n else "All" for n in range(rig.belt.lanes + 1)}, 0)
            button("Begin", "arrow_forward", begin, "large" + " main" * bool(problem))
        with box("line"):
            one_speed = ui.checkbox("The belt has only one speed")
            by_hand = ui.checkbox("Count by hand, even with beam sensors")


def _question(job: Worker[ProofView]) -> None:
    view = job.view

    def answer() -> None:
        if any(cup.value is None for cup in cups):
            raise InputError("Give a count for every lane. An empty cup is 0.")
        job.order(json.dumps([cup.value for cup in cups]))

    if view.instruction:
        ui.label(view.instruction).classes("instruction")
        with box("line"):
            button("Ready", "arrow_forward", partial(job.order, CONTINUE), "main large")
    elif request := view.request:
        ui.label("Stop the feeder. Count the kernels in each clean cup.").classes("instruction")
        if request.problem:
            notice(f"Count again: {request.problem}.", "warn")
        if request.simulated:
            hint("The counts of the simulated cups are filled in.")
        with box("form"):
            cups = [number_field(f"Lane {n}", (request.simulated or {}).get(n)) for n in request.lanes]
            button("Counted", "check", answer, "main large")
    else:
        live(lambda: job.view.progress, lambda: busy(job.view.progress or "One moment"))
