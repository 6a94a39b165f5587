"""`seedsight sort` and `seedsight replay`."""

import os
import shlex
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from seedsight.cli.options import folder_to_write

if TYPE_CHECKING:
    from seedsight.operation.runs import Run

STATUS_INTERVAL_S = 5.0
KEYS = "Type c to clear alarms, p to pause, r to resume or q to stop, then Enter."


def sort(
    rig: Annotated[Path, typer.Option(help="A calibrated rig file.")],
    out: Annotated[
        Path, typer.Option(help="A folder for kernels.csv and the records.", callback=folder_to_write)
    ],
    source: Annotated[
        str | None,
        typer.Argument(help="A video, a folder of pictures or a camera. Default: the rig's camera."),
    ] = None,
    lot: Annotated[
        str | None,
        typer.Option(
            help="The lot's name. Default: the folder's, or for a repeat pass the store's only lot."
        ),
    ] = None,
    store: Annotated[Path | None, typer.Option(help="Records shared by several passes of a lot.")] = None,
    feed: Annotated[
        Literal["new", "clean", "reject"], typer.Option(help="Unsorted seed, or a bin of an earlier pass.")
    ] = "new",
    record: Annotated[bool, typer.Option("--record", help="Keep the frames, for `replay`.")] = False,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Run a simulated rig on the real clock.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run.")] = False,
) -> None:
    """Sort kernels on a belt: live, simulated or from a video."""
    from seedsight.hardware.cameras.opening import is_camera
    from seedsight.operation.runs import RunOptions, start_run
    from seedsight.records.lots import Feed
    from seedsight.sorting.rig_file import change_rig, read_rig

    settings, video = read_rig(rig), None
    if source and is_camera(source):
        settings = change_rig(settings, camera={"address": source})
    elif source:
        video = Path(source)
    run = start_run(settings, out, RunOptions(video, lot, store, Feed(feed), record, overwrite, real_time))
    follow(run, live=video is None and (real_time or not settings.simulated))


def follow(run: "Run", live: bool) -> None:
    """Show a run until it ends. Ctrl-C ends a live run in good order, and abandons any other."""
    from seedsight.operation.runs import REHEARSAL_NOTE
    from seedsight.records.lots import read_lot
    from seedsight.records.store import STORE_NAME, open_store
    from seedsight.sorting.summary import describe_alarm, describe_run, status_line

    interrupted = threading.Event()
    handlers = {number: signal.signal(number, lambda *_: interrupted.set()) for number in _ending_signals()}
    if (learnt := run.rig.glow or run.rig.appearance) and not learnt.threshold:
        typer.echo("Warning: this calibration found no safe threshold, so it rejects every kernel.", err=True)
    if live:
        _take_orders(run)
    told, shown_s, ended = 0, time.monotonic(), False
    try:
        while not ended:
            if interrupted.is_set():
                run.stop()
            try:
                ended = run.wait(0.05)
            finally:  # a run that fails may have spoilt the clean bin first
                for alarm in run.alarm_history[told:]:
                    told += 1
                    typer.echo(describe_alarm(alarm), err=True)
            if not ended and time.monotonic() - shown_s > STATUS_INTERVAL_S:
                shown_s = time.monotonic()
                typer.echo("Rehearsal, " * run.rehearsal + status_line(run.snapshot()), err=True)
    finally:
        run.stop()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    typer.echo(describe_run(run.snapshot()))
    if kinds := dict.fromkeys(alarm.kind.replace("_", " ") for alarm in run.alarm_history if alarm.rejects):
        typer.echo(f"Alarms raised: {', '.join(kinds)}")
    if run.rehearsal:
        typer.echo(f"{REHEARSAL_NOTE} Its tables are in {run.folder}")
        return
    with open_store(run.store) as store:
        lot = read_lot(store, run.lot)
    for line in [f"Lot {lot.name}: {lot.summary}"] * (len(lot.passes) > 1) + lot.alarms + lot.warnings:
        typer.echo(line)
    if run.simulation and run.rig.gates:
        typer.echo(run.simulation.bins)
    if interrupted.is_set() and not live:
        typer.echo(f"Stopped early, so the results in {run.folder} are incomplete", err=True)
        raise typer.Exit(130)
    shared = run.store != run.folder / STORE_NAME
    report = shlex.join([str(run.store), "--lot", run.lot] if shared else [str(run.folder)])
    typer.echo(f"Results are in {run.folder}; `seedsight report {report}` writes the lot report", err=True)


def _ending_signals() -> list[signal.Signals]:
    """Closing the terminal is one too, except under nohup."""
    hang_up = sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hang_up else [])]


def _take_orders(run: "Run") -> None:
    orders = {b"c": run.clear_alarms, b"p": run.pause, b"r": run.resume, b"q": run.stop}

    def listen() -> None:
        # Unbuffered, because a thread blocked in sys.stdin would hold its lock when Python exits.
        for line in iter(lambda: os.read(sys.stdin.fileno(), 256), b""):
            for word in line.lower().split():
                orders.get(word, lambda: typer.echo(KEYS, err=True))()

    typer.echo(KEYS, err=True)
    threading.Thread(target=listen, name="keys", daemon=True).start()


def replay(
    recorded: Annotated[Path, typer.Argument(help="The folder of a run sorted with --record.")],
    out: Annotated[Path, typer.Option(help="A folder for the new results.", callback=folder_to_write)],
    rig: Annotated[Path | None, typer.Option(help="Another rig file, in place of the run's own.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier run.")] = False,
) -> None:
    """Sort a recorded run again. No gate moves."""
    from seedsight.operation.runs import replay_run

    follow(replay_run(recorded, out, rig, overwrite), live=False)
