"""Tray photos that need no model, and the workflow's jobs as processes that a test can kill."""

import multiprocessing
import signal
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from reseed_parts import flat_grid

from seedsight.errors import SeedsightError
from seedsight.hardware import plc
from seedsight.media.photos import read_photo, write_picture
from seedsight.operation.line import Line, LineNotice, LineOptions
from seedsight.operation.trays import TraySettings, TrayWorkflow
from seedsight.records.trays import NewTray
from seedsight.trays.cells import COUNTED_STATES, TrayResult
from seedsight.trays.grid import GridError
from seedsight.trays.line.watched_folder import Patience

LOOKS = ("clear", "refused", "in doubt", "seeds hidden")
UNSURE_MARK = 255
QUICK = Patience(poll_s=0.01, settle_s=0, give_up_s=0)
PLC_POLL_S = 0.002
"""The emulated PLC takes a step at each read, so a longer pause between reads shows nothing more."""

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["seedsight.operation.line", "seedsight.hardware.plc", "pymodbus.server", "pymodbus.simulator", "pytest"]
)


def write_coded_photo(path, seeds, serial=0, look="clear"):
    """A pixel for each cell of an 8x16 tray holds its seeds. The other channels hold its look and serial."""
    shown = np.where(np.indices(seeds.shape)[1] < 8, seeds, 0) if look == "seeds hidden" else seeds
    channels = np.broadcast_arrays(shown, LOOKS.index(look), serial)
    write_picture(path, np.dstack(channels).astype(np.uint8))


class CodedInspector:
    """Reads the photos of `write_coded_photo`."""

    sha256, classes, info = "coded", COUNTED_STATES, SimpleNamespace(class_seeds={})

    def check_target(self, target):
        pass

    def inspect(self, photo, *, layout=None, corners=None, target=1):
        seeds, looks, _ = read_photo(photo).astype(int).transpose(2, 0, 1)
        look = LOOKS[looks[0, 0]]
        if look == "refused":
            raise GridError("no tray was found")
        result = TrayResult.from_counts(flat_grid(), np.where(seeds == UNSURE_MARK, 0, seeds), target)
        result.states[seeds == UNSURE_MARK] = "unsure"
        return replace(result, doubt="It is too dark." if look == "in doubt" else None)


def workflow_in(folder):
    return TrayWorkflow(folder / "records.sqlite", folder / "machine.toml")


def add_photo(folder, photo, target=1):
    """As the console does with a photo that is dropped on it."""
    with workflow_in(folder).intake(CodedInspector(), TraySettings(shift="day", target=target)) as intake:
        new = NewTray(name=photo.stem, source=str(photo), key=intake.key_of(photo))
        return intake.add(intake.inspect_photo(new, photo))


def run_line(folder, report, target=1, started=lambda line: None, **options):
    """Watch `incoming` in the folder."""
    with workflow_in(folder).intake(CodedInspector(), TraySettings(shift="day", target=target)) as intake:
        line = Line(intake, LineOptions(patience=QUICK, plans=folder / "plans", **options), report)
        started(line)
        line.watch(str(folder / "incoming"))
    return line


def sending_line(folder, target, pipe):
    """A process that sends the kind of each notice down the pipe, and ends on SIGTERM."""
    plc.POLL_S = PLC_POLL_S

    def report(news):
        if isinstance(news, LineNotice) and news.kind != "unfinished":
            pipe.send(news.kind)

    with suppress(SeedsightError):
        run_line(
            folder,
            report,
            target,
            lambda line: signal.signal(signal.SIGTERM, lambda *_: line.stop()),
            send=True,
        )


def sending_by_hand(folder, number):
    plc.POLL_S = PLC_POLL_S
    with suppress(SeedsightError):
        workflow_in(folder).send(number)
