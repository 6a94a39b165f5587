"""The Sort page."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from urllib.parse import urlencode

import numpy as np
from nicegui import ui

from seedsight.console.history.page import report_address
from seedsight.console.sort.jobs import DEMO_FAULTS, PAUSE, RESUME, CalibrationView, GateTestView, SortView
from seedsight.console.state import Console
from seedsight.console.ui.charts import chart, glow_histogram
from seedsight.console.ui.photo_view import PhotoView
from seedsight.console.ui.widgets import (
    Tone,
    badge,
    box,
    busy,
    button,
    card,
    choice,
    command,
    empty_state,
    field,
    hint,
    link_button,
    live,
    notice,
    tile,
)
from seedsight.console.workers import Worker
from seedsight.files import tidy_text
from seedsight.records.lots import Feed, lot_names, read_lot
from seedsight.records.store import open_store
from seedsight.sorting.gates.proof import proof_problem
from seedsight.sorting.results import CLEAN_REASONS, meanings
from seedsight.sorting.tally import Snapshot

FEEDS = {
    Feed.NEW: "Unsorted seed",
    Feed.CLEAN: "This lot's clean bin, again",
    Feed.REJECT: "This lot's rejects, again",
}
LOTS_OFFERED = 6
_STATES: dict[str, tuple[Tone, str]] = {
    "Starting": ("idle", "hourglass_top"),
    "Sorting": ("good", "play_arrow"),
    "Paused": ("warn", "pause"),
    "Alarm": ("bad", "report"),
    "Stopping": ("idle", "hourglass_bottom"),
    "Stopped": ("idle", "stop"),
}


def rig_address(page: str, rig: str) -> str:
    return f"/{page}?{urlencode({'rig': rig})}"


def sort_page(console: Console, name: str, lot: str) -> None:
    rigs = console.rigs
    if not (names := rigs.names()):
        with empty_state(
            "call_split", "No rig is set up yet", "Whoever installs the machine describes it once:"
        ):
            command(f'seedsight init "{console.workspace.rigs / "belt.toml"}" --camera basler:')
            hint("Then reload this page. To look around without a machine:")
            command("seedsight serve --demo")
        return
    name = name or next((rig for rig, job in rigs.jobs.items() if job.running), names[0])

    def build() -> None:
        nonlocal lot
        job = rigs.jobs.get(name)
        if not (job and job.running):
            _start_form(console, name, lot)
            lot = ""  # the address names the lot of the next pass only
        elif not isinstance(job.view, SortView):
            with card():
                busy(f"The rig {name} is {rigs.doing(name)}. It can sort when that is done.")
                page = "calibrate" if isinstance(job.view, CalibrationView | GateTestView) else "commission"
                link_button("Follow it", "tune", rig_address(page, name))
        if job and isinstance(job.view, SortView) and (job.running or job.view.snapshot):
            _run_panel(console, name, job)
        elif not (job and job.running):
            empty_state(
                "grain", "The belt will show here", "Name the lot, press Start, and then start the feeder."
            )

    live(lambda: (job := rigs.jobs.get(name), job and job.running), build)


def _rig_choice(console: Console, name: str, lot: Callable[[], str] = str) -> None:
    select = choice("Rig", {rig: rig for rig in console.rigs.names()}, name)
    select.on_value_change(
        lambda event: ui.navigate.to(f"/sort?{urlencode({'rig': event.value, 'lot': lot()})}")
    )


def _start_form(console: Console, name: str, lot: str) -> None:
    def typed() -> str:
        return (lot_field.value or "") if lot_field else lot

    lot_field = None
    with card():
        with box("form") as form:
            _rig_choice(console, name, typed)
        rig = console.rigs.read(name)
        if console.rigs.has_unsaved_calibration(name):
            notice("This rig has a new calibration that is not saved. Save it or discard it first.", "warn")
            with form:
                link_button("See the calibration", "tune", rig_address("calibrate", name), "main large")
            return
        with form:
            if rig.calibrated:
                lot_field, feed = field("Lot", lot, "B73-2027-04"), choice("In the feeder", FEEDS, Feed.NEW)
                start = console.rigs.start_sorting
                button("Start", "play_arrow", lambda: start(name, typed(), feed.value), "main large")
            link_button(
                "Calibrate", "tune", rig_address("calibrate", name), "large" + " main" * (not rig.calibrated)
            )
            link_button("Commission", "build", rig_address("commission", name), "large")
        if lot_field:
            _earlier_lots(console, lot_field, feed)
        if not rig.calibrated:
            notice(
                f"This rig is not calibrated yet. Have some {rig.kinds.keep} and some "
                f"{rig.kinds.reject} kernels ready.",
                "warn",
            )
        elif rig.gates is None:
            notice("This rig has no gates, so kernels are judged and counted but not moved.", "warn")
        elif not rig.simulated and (problem := proof_problem(rig)):
            notice(f"Real gates will not sort yet: {problem}. Press Commission.", "warn")


def _earlier_lots(console: Console, name: ui.input, feed: ui.select) -> None:
    """Offer the lots that match what is typed. For a known lot, the feeder's contents are never assumed."""
    with open_store(console.workspace.store) as store:
        names = lot_names(store)
    folded = {one.casefold(): one for one in names}

    def show() -> None:
        words = tidy_text(name.value or "").casefold().split()
        known = folded.get(" ".join(words))
        if feed.value in (None, Feed.NEW):
            feed.value = None if known else Feed.NEW
        offered = [
            one for one in names if all(word in one.casefold() for word in words) and one != name.value
        ]
        with holder.clear():
            if offered:
                with box("line tight"):
                    hint("Sort an earlier lot:")
                    for one in sorted(offered, key=lambda one: one != known)[:LOTS_OFFERED]:
                        with (
                            ui.element("button").classes("chip").on("click", partial(name.set_value, one), [])
                        ):
                            ui.label(one)
            if name.value in names:
                _lot_state(console, name.value)

    holder = box("contents")
    name.on_value_change(show)
    show()


def _lot_state(console: Console, name: str) -> None:
    with open_store(console.workspace.store) as store:
        if name not in lot_names(store):
            hint("This pass has been moved to another lot.")
            return
        lot = read_lot(store, name)
    hint(f"Lot {lot.name} so far: {lot.summary}.")
    for alarm in lot.alarms:
        notice(alarm, "bad")
    for warning in lot.warnings:
        notice(warning, "warn")


def _state(job: Worker[SortView]) -> str:
    snapshot = job.view.snapshot
    if not job.running or job.stopping:
        return "Stopping" if job.running else "Stopped"
    if snapshot is None:
        return "Starting"
    return "Alarm" if any(a.rejects for a in snapshot.alarms) else "Paused" if snapshot.paused else "Sorting"


def _run_panel(console: Console, name: str, job: Worker[SortView]) -> None:
    simulated = job.view.simulated

    def controls() -> None:
        state, paused = _state(job), bool(job.view.snapshot and job.view.snapshot.paused)
        badge(state, *_STATES[state]).classes("state").props("role=status")
        with box("grow"):
            ui.label(job.view.lot).classes("heading")
            hint(
                "Everything goes to reject" if paused else f"Rig {name}{' (not a real machine)' * simulated}"
            )
        if not job.running:
            link_button("Lot report", "description", report_address("lot", job.view.lot), new_tab=True)
            return
        if len(console.rigs.names()) > 1:
            _rig_choice(console, name)
        if paused:
            button("Resume", "play_arrow", partial(job.order, RESUME), "main large")
        else:
            button("Pause", "pause", partial(job.order, PAUSE), "large")
        button("Stop", "stop", job.stop, "danger large")

    def second() -> object:
        return job.view.snapshot and int(job.view.snapshot.time_s)

    def with_snapshot(build: Callable[[Snapshot], None]) -> None:
        if job.view.snapshot:
            build(job.view.snapshot)

    live(lambda: (_state(job), job.view.snapshot and job.view.snapshot.paused), controls, "card line")
    if not job.running:
        with card():
            _lot_state(console, job.view.lot)
    live(second, partial(with_snapshot, _totals), "tiles huge")
    if job.running:
        PhotoView("The belt, with each kernel marked", zoom=False).classes("belt").play(
            lambda: job.view.picture
        )
    live(second, partial(with_snapshot, _details), "columns")
    if simulated and job.running:
        with box("line"):
            hint("See what an alarm does:")
            for fault in DEMO_FAULTS:
                button(fault, "bolt", partial(job.order, fault), "quiet")


def _totals(snapshot: Snapshot) -> None:
    tile("Clean", snapshot.clean, "square")
    tile("Reject", snapshot.reject, "cross")
    tile("Kernels a minute", round(sum(lane.kernels_per_min for lane in snapshot.lanes)))
    tile("Time", timedelta(seconds=int(snapshot.time_s)))


def _details(snapshot: Snapshot) -> None:
    with card("Lanes"), box("table four").props("role=table aria-label=Lanes"):
        for title in ("Lane", "Clean", "Reject", "A minute"):
            hint(title)
        for lane in snapshot.lanes:
            for value in (lane.lane, lane.clean, lane.reject, round(lane.kernels_per_min)):
                ui.label(f"{value:,}")
    kinds = snapshot.calibration.kinds
    with card(kinds.measure.capitalize()):
        edges, counts, threshold = (
            snapshot.glow_edges,
            snapshot.glow_counts,
            snapshot.calibration.glow.threshold,
        )
        below = np.sqrt(edges[:-1] * edges[1:]) <= threshold
        chart(
            glow_histogram(
                edges, (counts * below).tolist(), (counts * ~below).tolist(), threshold, kinds.measure
            )
        )
    with card("Why rejected"), box("table two"):
        reasons = sorted(
            (r for r in snapshot.reasons if r not in CLEAN_REASONS), key=lambda r: -snapshot.reasons[r]
        )
        for reason in reasons:
            ui.label(meanings(kinds)[reason])
            ui.label(f"{snapshot.reasons[reason]:,}")
        if not reasons:
            hint("Nothing yet")
