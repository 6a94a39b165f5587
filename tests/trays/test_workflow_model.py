"""The whole workflow against the emulated machines, in any order of what people and machines can do to it.

The machines' own logs are the truth. benchmarks/planted_faults.py shows which faults this test catches.
"""

import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from line_parts import (
    PLC_POLL_S,
    PROCESSES,
    UNSURE_MARK,
    CodedInspector,
    add_photo,
    run_line,
    sending_by_hand,
    sending_line,
    workflow_in,
    write_coded_photo,
)
from reseed_parts import CORNERS_MM, Grbl, Plc, flat_grid, machine_file

from seedsight.errors import SeedsightError
from seedsight.records.store import open_store
from seedsight.trays.cells import COUNTED_STATES
from seedsight.trays.job import TrayJob, TrayOptions
from seedsight.trays.reseeding.machine import save_calibration
from seedsight.trays.reseeding.orientation import calibrate
from seedsight.trays.reseeding.plan_files import read_plan

PATIENCE_S = 120
SEEDS = st.integers(0, 2**32)
"""Each step draws its details from one number, since Hypothesis's own draws favour the harmless ones."""


@pytest.fixture(autouse=True)
def quick_plc(monkeypatch):
    monkeypatch.setattr("seedsight.hardware.plc.POLL_S", PLC_POLL_S)


@dataclass
class RealTray:
    serial: int
    sown: np.ndarray
    """Numbered as the machine numbers it."""
    unsure: tuple[int, int]
    look: str
    photo: Path
    calibration: int
    was_due: bool = False


class Nursery(RuleBasedStateMachine):
    """What both machines share. `log` counts each seed by the tray and cell that really got it."""

    @initialize(wanted=st.sampled_from([2, 1]))
    def set_up(self, wanted):
        self.folder, self.target = Path(tempfile.mkdtemp()), wanted
        self.workflow, self.trays, self.calibrations = workflow_in(self.folder), [], 0
        self.process, self.copies, self.steps = None, 0, 0
        self.open_machine()
        (self.folder / "incoming/done").mkdir(parents=True)
        with open_store(self.folder, create=True):
            self.new_tray(np.random.default_rng(0), "clear", short=[4])
        self.store_waiting_photos()

    def teardown(self):
        if hasattr(self, "folder"):
            self.end_process()
            self.machine.close()
            shutil.rmtree(self.folder)

    def draws(self, seed):
        """Hypothesis often repeats a seed, and each step must still get details of its own."""
        self.steps += 1
        return np.random.default_rng([seed, self.steps])

    def new_tray(self, rng, look, *, short=(0, 2, 3, 4, 4)):
        serial, sown = len(self.trays), np.full((8, 16), self.target)
        places = [divmod(int(place), 16) for place in rng.choice(128, 4, replace=False)]
        for place in places[: rng.choice(short)]:
            sown[place] = rng.integers(self.target)
        shown = sown.copy()
        shown[places[0]] = UNSURE_MARK
        tray = RealTray(serial, sown, places[0], look, self.folder / f"taken/{serial}.png", self.calibrations)
        self.trays.append(tray)
        if look != "unseen":
            write_coded_photo(tray.photo, np.rot90(shown, 2 * self.calibrations), serial, look)
        return tray

    def land(self, tray, name):
        shutil.copy(tray.photo, self.folder / "landing")
        (self.folder / "landing").replace(self.folder / "incoming" / name)

    def store_waiting_photos(self):
        if self.process is None:
            self.land(self.trays[0], "first.png")
            run_line(self.folder, lambda _: None, self.target, once=True)

    def stored(self):
        """Each stored tray with the real one that it shows."""
        with open_store(self.folder) as store:
            rows = store.execute("SELECT id, source FROM tray ORDER BY id").fetchall()
        for number, source in rows:
            name = Path(source).stem
            yield self.workflow.load(number), self.trays[0 if name == "first" else int(name.split("-")[0])]

    def pick(self, rng, wanted=lambda tray, real: True):
        """The newest is the likeliest, so that one tray meets several mishaps in a row."""
        pairs = [pair for pair in self.stored() if wanted(*pair)] or list(self.stored())
        return pairs[-1] if rng.random() < 0.6 else pairs[rng.integers(len(pairs))]

    def end_process(self, *, kill=False):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.join(PATIENCE_S)
            self.process = None

    @rule(seed=SEEDS)
    def a_photo_is_dropped_on_the_console(self, seed):
        rng = self.draws(seed)
        tray = self.new_tray(rng, rng.choice(["clear", "clear", "in doubt", "seeds hidden"]))
        add_photo(self.folder, tray.photo, self.target)
        self.a_tray_is_sent_by_hand(seed)

    @rule(seed=SEEDS)
    def a_photo_comes_again(self, seed):
        rng = self.draws(seed)
        _, real = self.pick(rng)
        self.copies += 1
        name = f"{real.serial}-copy{self.copies}.png"
        if rng.random() < 0.5:
            add_photo(self.folder, Path(shutil.copy(real.photo, self.folder / name)), self.target)
        else:
            self.land(real, name)
            for photo in (self.folder / "incoming").glob("*.png"):
                photo.replace(photo.parent / "done" / photo.name)
            self.store_waiting_photos()

    @rule(seed=SEEDS)
    def a_person_looks_at_a_tray(self, seed):
        rng = self.draws(seed)
        tray, real = self.pick(rng)
        number, seeds = tray.stored.number, int(real.sown[real.unsure])
        if tray.stored.result:
            self.workflow.correct(number, np.add(real.unsure, 1).tolist(), COUNTED_STATES[seeds], seeds)
        if tray.held and real.look == "in doubt":
            self.workflow.confirm(number)
        self.workflow.set_removed(number, rng.random() < 0.15)

    @rule(seed=SEEDS)
    def a_tray_is_sent_by_hand(self, seed):
        rng = self.draws(seed)
        self.end_process()
        tray, real = self.pick(rng)
        self.send_by_hand(tray, real, rng)

    def send_by_hand(self, tray, real, rng=None):
        with self.seeding(real, rng) as killing, suppress(SeedsightError):
            if killing:
                self.process = PROCESSES.Process(
                    target=sending_by_hand, args=(self.folder, tray.stored.number)
                )
                self.process.start()
                self.process.join(PATIENCE_S)
                self.process = None
            else:
                self.workflow.send(tray.stored.number)

    @rule(seed=SEEDS)
    def a_person_counts_the_unknown_cells_and_finishes_the_tray(self, seed):
        rng = self.draws(seed)
        self.end_process()
        if not any(tray.progress and tray.progress.unknown for tray, _ in self.stored()):
            real = self.new_tray(rng, "clear", short=[4])  # Else there would seldom be a cell to count.
            self.send_by_hand(add_photo(self.folder, real.photo, self.target), real, rng)
        tray, real = self.pick(rng, lambda tray, _: tray.progress and tray.progress.unknown)
        number = tray.stored.number
        for row, column in tray.progress.unknown if tray.progress else ():
            seeds = int(real.sown[row - 1, column - 1]) + self.log[real.serial, (row, column)]
            for answer in [self.target - seeds, None, seeds][rng.choice([0, 2]) :]:  # A slip is undone.
                self.workflow.count_cell(number, (row, column), answer)
        self.what_is_reported_is_what_the_machine_did()
        self.send_by_hand(tray, real)
        if tray.plan and not tray.problem:
            assert self.workflow.load(number).progress.finished
            assert all(self.log[real.serial, cell.place] == cell.seeds_to_add for cell in tray.plan.cells)

    @rule(seed=SEEDS)
    def a_photo_is_planned_and_sent_from_the_command_line(self, seed):
        """Only the journal guards this way. It knows a photo's calibration once a seed may have fallen."""
        rng = self.draws(seed)
        self.end_process()
        tray, real = self.pick(rng, lambda tray, _: tray.progress)
        if real.look != "clear" or not (real.calibration == self.calibrations or self.got_seed(real)):
            return
        station, name = self.workflow.station(), rng.choice([tray.stored.tray_id, f"again {real.serial}"])
        options = TrayOptions(
            target=self.target, machine=station.machine, tray_id=name, out=self.folder / "cli"
        )
        TrayJob(CodedInspector(), [real.photo], options).inspect_one(real.photo)
        with self.seeding(real), suppress(SeedsightError):
            station.send(read_plan(self.folder / f"cli/{real.serial}.plan.json"), same_tray=True)
        shutil.rmtree(self.folder / "cli")

    @rule(seed=SEEDS)
    def the_camera_is_turned_round_and_calibrated_again(self, seed):
        self.store_waiting_photos()
        self.calibrations += 1
        turn = 2 * (self.calibrations % 2)
        corners_mm = np.roll(CORNERS_MM, turn, axis=0).tolist()
        calibration = calibrate(flat_grid(), "stop", "bottom-right" if turn else "top-left", corners_mm)
        save_calibration(self.folder / "machine.toml", calibration, overwrite=True)
        rng = self.draws(seed)
        if rng.random() < 0.7:
            self.a_photo_is_planned_and_sent_from_the_command_line(seed)
            self.send_by_hand(
                *self.pick(rng, lambda tray, _: tray.plan and tray.plan.cells and not tray.progress)
            )

    def got_seed(self, real):
        return any(serial == real.serial for serial, _ in +self.log)

    @invariant()
    def no_cell_gets_a_seed_that_it_did_not_lack(self):
        for (serial, (row, column)), seeds in self.log.items():
            assert self.trays[serial].sown[row - 1, column - 1] + seeds <= self.target

    @invariant()
    def what_is_reported_is_what_the_machine_did(self):
        pairs = list(self.stored())
        assert len({real.serial for _, real in pairs}) == len(pairs)
        unfinished = {tray.stored.number for tray in self.workflow.unfinished()}
        for tray, real in pairs:
            if tray.stored.removed:
                continue
            got = Counter(
                {cell: seeds for (serial, cell), seeds in self.log.items() if serial == real.serial}
            )
            records = tray.progress.cells if tray.progress else {}
            assert set(got) <= set(records)
            for (row, column), record in records.items():
                lacked, seeds = self.target - real.sown[row - 1, column - 1], got[row, column]
                if record.state == "unknown":
                    assert record.dropped <= seeds
                else:
                    assert record.added == seeds
                    assert record.state != "done" or seeds == lacked
            if real.was_due:
                assert tray.stored.number in unfinished or tray.progress


class PlcNursery(Nursery):
    def open_machine(self):
        self.machine = Plc()
        self.log, self.lost_track = self.machine.log, False
        machine_file(self.folder, "plc", port=self.machine.port, timeout_s=PATIENCE_S)

    @contextmanager
    def seeding(self, real, rng=None):
        """Place a tray by hand, or with None leave it to the belt. With an `rng`, something may go wrong.

        Yield whether the sender is to be killed.
        """
        plc, mishaps = (
            self.machine,
            ["none", "fault", "fault", "restart", "kill", "kill, and the PLC goes on"],
        )
        mishap, at = (rng.choice(mishaps), self.log.total() + rng.integers(1, 4)) if rng else ("none", -1)

        def strike(registers):
            if self.log.total() == at and mishap == "fault":
                registers[2] = 7
            elif self.log.total() == at and mishap == "restart":
                plc.restart()
            elif self.log.total() == at and mishap.startswith("kill") and self.process:
                plc.stalled = True
                self.process.kill()

        plc.placed, plc.after_drop = real and real.serial, strike
        yield mishap.startswith("kill")
        if plc.stalled:
            plc.stalled = False
            for _ in range(5 * mishap.endswith("goes on")):  # It takes a step at each read.
                self.workflow.station().plc().count_trays()
            plc.end_job()
        plc.placed = None

    def start_line(self, rng):
        self.end_process(kill=rng.random() < 0.5)
        if rng.random() < 0.85:
            self.machine.belt.clear()
        self.news, pipe = PROCESSES.Pipe(duplex=False)
        self.process = PROCESSES.Process(target=sending_line, args=(self.folder, self.target, pipe))
        with pipe:
            self.process.start()
        self.lost_track = False
        self.wait_for("watching")

    def wait_for(self, kind):
        """Until the line says so, or ends."""
        assert self.news.poll(PATIENCE_S)
        try:
            assert self.news.recv() == kind
        except EOFError:
            self.end_process()

    @rule(seed=SEEDS)
    def trays_pass_on_the_line(self, seed):
        rng = self.draws(seed)
        if self.process is None or rng.random() < 0.2:
            self.start_line(rng)
        for _ in range(rng.integers(2, 5)):
            look = rng.choice(["clear"] * 7 + ["unseen"] * 2 + ["refused", "in doubt", "seeds hidden"])
            tray, before = self.new_tray(rng, look), self.log.total()
            self.machine.tray_arrives(tray.serial)
            self.lost_track |= look == "unseen"
            if look != "unseen":
                tray.was_due = self.process is not None
                with self.seeding(None, rng if rng.random() < 0.4 else None):
                    self.land(tray, f"{tray.serial}.png")
                    if self.process:
                        self.wait_for("seeded")
                self.no_cell_gets_a_seed_that_it_did_not_lack()
                if self.lost_track or look != "clear":
                    assert self.process is None and self.log.total() == before


class GantryNursery(Nursery):
    def open_machine(self):
        self.machine, self.log = Grbl(), Counter()
        machine_file(self.folder, "gantry", port=self.machine.port, timeout_s=PATIENCE_S)

    @contextmanager
    def seeding(self, real, rng=None):
        grbl, mishaps = self.machine, [None, "error:20", "ALARM:1", "kill"]
        mishap, at = (rng.choice(mishaps), len(grbl.lines) + rng.integers(4, 20)) if rng else (None, -1)

        def strike(_line):
            if len(grbl.lines) == at and mishap == "kill":
                self.process.kill()
                return ""
            return mishap if len(grbl.lines) == at else None

        grbl.fault = strike
        yield mishap == "kill"
        grbl.wait_until_idle()
        self.log.update({(real.serial, cell): seeds for cell, seeds in grbl.dropped.items()})
        grbl.dropped.clear()


def test_a_day_of_nothing_but_the_line():
    """The mixed sequences are too few to be sure of meeting each kind of bad tray while a line sends."""
    nursery = PlcNursery()
    try:
        nursery.set_up(wanted=1)
        for seed in range(10):
            nursery.trays_pass_on_the_line(seed)
        nursery.what_is_reported_is_what_the_machine_did()
    finally:
        nursery.teardown()


def _briefly(examples):
    phases = [Phase.generate]  # Each step costs too much to shrink a failure.
    return settings(
        max_examples=examples, stateful_step_count=14, phases=phases, suppress_health_check=list(HealthCheck)
    )


TestWithAPlc, TestWithAGantry = PlcNursery.TestCase, GantryNursery.TestCase
TestWithAPlc.settings, TestWithAGantry.settings = _briefly(8), _briefly(4)
