"""What an earlier release stored must open whole.

Each folder of released/ was written by that release's own code, from made-up input, and is never edited. It
holds only the files that differ from the release before. The keys are made from fixed text and guard nothing.
"""

import json
import shutil
import sqlite3
import tomllib
from collections import Counter
from contextlib import closing
from datetime import date
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
import torch
import zmq
from drawn_belts import BLACK, BLUE, DIM, GLOWING, SPOTTED, TAN, write_strips
from reseed_parts import Grbl, Plc, flat_grid, tray_with
from sorted_lots import INFO, record_pass

from seedsight import Commissioning, Detector, Nursery, read_photo, sort
from seedsight.console.teach.comparison import comparison_of, latest_comparison
from seedsight.console.teach.crops import Crops
from seedsight.console.workspace import open_workspace
from seedsight.detection.model_file import read_model
from seedsight.hardware.agent.pairing import read_agent_keys, read_pairing
from seedsight.hardware.agent.wiring import read_wiring
from seedsight.hardware.reseeder import ReseedStation
from seedsight.media.video import VideoFile
from seedsight.operation.recording import EventPlayer
from seedsight.records.hand_checks import HandCheck
from seedsight.records.history import search_history
from seedsight.records.lot_summary import summarise_lot
from seedsight.records.reports.choosing import render_report
from seedsight.records.reports.lot import read_first_alarms, read_least_certain
from seedsight.records.shifts import (
    Numbering,
    StoredAlarm,
    find_shift,
    shift_alarms,
    shift_rates,
    shift_trays,
)
from seedsight.records.store import open_store
from seedsight.records.trays import NewTray, ShiftLog, find_tray, load_tray
from seedsight.sorting.gates.proof import gate_aims
from seedsight.sorting.kinds import Kinds
from seedsight.sorting.rig_file import read_rig
from seedsight.training.engine.checkpoint import Checkpoint
from seedsight.training.engine.export import rebuilt, torch_forward
from seedsight.training.research.comparison import read_run
from seedsight.trays.emergence.tags import TrayTag
from seedsight.trays.layout import Layout
from seedsight.trays.reseeding.machine import read_machine
from seedsight.trays.reseeding.plan_files import read_plan

RELEASED = Path(__file__).with_name("released")
MODEL = "workspace/crops/1/lessons/1/model.onnx"
STORED_AT = "2027-01-04T09:00:00+00:00"


def in_each_release(name):
    return pytest.mark.parametrize(
        "path", sorted(RELEASED.glob(f"*/{name}")), ids=lambda path: path.relative_to(RELEASED).parts[0]
    )


@pytest.fixture
def first(tmp_path):
    """A copy of the first release's files, since opening some of them writes."""
    return shutil.copytree(RELEASED / "0.1.0", tmp_path / "files")


@pytest.fixture
def fourth(tmp_path):
    """A copy of the workspace of 0.4.0, with its store, machine and journal."""
    return shutil.copytree(RELEASED / "0.4.0/workspace", tmp_path / "workspace")


def assert_read_whole(path, settings):
    stored = (tomllib.loads if path.suffix == ".toml" else json.loads)(path.read_text("utf-8"))
    assert_holds(settings.model_dump(mode="json"), stored)


def assert_holds(read, stored):
    """Every stored value came back. A later release may add others."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(read[key], value)
    elif isinstance(stored, list):
        for pair in zip(read, stored, strict=True):
            assert_holds(*pair)
    else:
        assert read == stored


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("0.1.0/rig.toml", read_rig),
        ("0.1.0/wiring.toml", read_wiring),
        ("0.1.0/gantry.toml", read_machine),
        ("0.1.0/plc.toml", read_machine),
        ("0.1.0/tray.plan.json", read_plan),
        ("0.1.0/comparison/run.json", read_run),
        ("0.4.0/proven-rig.toml", read_rig),
        ("0.4.0/colour-rig.toml", read_rig),
        ("0.4.0/appearance-rig.toml", read_rig),
        ("0.4.0/wiring.toml", read_wiring),
        ("0.4.0/workspace/a.plan.json", read_plan),
    ],
)
def test_every_setting_comes_back(name, read):
    assert_read_whole(RELEASED / name, read(RELEASED / name))


def test_a_proof_of_timing_still_holds():
    machine = Commissioning(RELEASED / "0.4.0/proven-rig.toml")
    assert machine.ready
    aims_mm = [aim.at(90) for aim in gate_aims(machine.rig).values()]
    assert aims_mm == pytest.approx([140 + 19.2, 140 + 7.7], abs=0.05)


@pytest.mark.parametrize(
    ("name", "belt", "keep", "reject"), [("appearance", BLUE, TAN, SPOTTED), ("colour", BLACK, DIM, GLOWING)]
)
def test_what_a_rig_learnt_still_tells_its_kinds_apart(tmp_path, name, belt, keep, reject):
    kinds = [reject, keep, keep]
    lot = write_strips(tmp_path / "lot", kinds, 5, slots=6, colour=belt)
    run = sort(lot, rig=RELEASED / f"0.4.0/{name}-rig.toml", out=tmp_path / "run")
    rows = sorted(run, key=lambda row: (row["lane"], row["centre_time_s"]))
    is_clean = np.reshape([row["bin"] == "clean" for row in rows], (8, 6))
    lanes, slots = np.indices(is_clean.shape)
    to_keep = (lanes + 2 * slots) % 3 > 0
    assert not is_clean[~to_keep].any() and is_clean[to_keep].mean() > 0.8


def test_a_host_and_its_agent_stay_paired(first):
    agent, host = read_agent_keys(first / "keys"), read_pairing("127.0.0.1", first / "keys")
    assert agent.address == host.address == "tcp://127.0.0.1:5577"
    assert zmq.curve_public(agent.secret_key.encode()).decode() == host.agent_key
    assert agent.callback("", zmq.curve_public(host.secret_key.encode()))


def test_a_half_seeded_tray_is_finished_and_no_cell_is_seeded_twice(first):
    machine, plan = first / "gantry.toml", read_plan(first / "tray.plan.json")
    with closing(Grbl()) as grbl:
        machine.write_text(machine.read_text().replace("/dev/ttyUSB0", grbl.port))
        station = ReseedStation(machine)
        progress = station.progress("Bay 3")  # It was stored with a no-break space.
        assert (progress.done, progress.unknown, progress.waiting) == (((8, 16),), ((3, 7),), ((1, 2),))
        station.resolve("Bay 3", {(3, 7): 0})
        assert len(station.send(plan).done) == 3
    assert grbl.dropped == Counter([(1, 2), (3, 7)])


def test_a_workspace_keeps_its_choices_and_crops(first):
    with open_workspace(first / "workspace") as workspace:
        crops = Crops(workspace)
        (crop,) = crops.all.values()
        assert_read_whole(workspace.root / "choices.json", workspace.choices)
        assert_read_whole(crop.folder / "crop.json", crop.record)
        assert_read_whole(crop.folder / "marks/pile.jpg.json", crop.marks["pile.jpg"])
        assert_read_whole(crop.folder / "lessons/1/comparison.json", latest_comparison(crop))
        assert crops.model_for("count") == first.resolve() / MODEL
        (photo,) = crop.labels("training").photos
        assert (read_photo(photo.path).shape, photo.class_ids.tolist()) == ((128, 128, 3), [0] * 6 + [1])


def test_a_stored_lot_is_read_and_takes_another_pass(first):
    with open_store(first / "workspace") as store:
        summary = summarise_lot(store, "Lot é")
        passes = summary.lot.passes
        assert [(one.feed, one.kernels, one.clean, one.duration_s, one.finished) for one in passes] == [
            ("new", 10, 6, 60, True),
            ("reject", 3, 1, 30, True),
        ]
        assert_holds(vars(passes[1]), vars(INFO) | {"started_at": STORED_AT})
        assert summary.counts[1].by_reason == {"plain": 1, "fluorescent": 1, "double": 1}
        assert summary.counts[1].by_lane == {1: (0, 1), 2: (1, 0), 3: (0, 1)}
        assert summary.checks == [HandCheck(5, 0, "Lot é", 2), HandCheck(3, 2, "Lot é", 2, "reject", "b")]
        (kernel,) = read_least_certain(store, passes[1], clean=False)
        figures = {"centre_time_s": 0.2, "glow": 150, "length_mm": 10, "sightings": 5, "latency_ms": 2}
        assert_holds(kernel, figures | {"fluorescent_chance": 1, "width": 30, "pixels": bytes([2]) * 720})
        (alarm,) = read_first_alarms(store, passes[1])
        assert_holds(alarm, {"kind": "lamp", "message": "the light fell", "time_s": 1.5, "cleared_s": 2.5})
        assert "the light fell" in render_report(store, lot="Lot é")
        record_pass(first / "workspace", "Lot é", clean=2)
        assert summarise_lot(store).lot.clean == 9


def test_a_stored_shift_is_read_and_takes_another_tray(first):
    with open_store(first / "workspace") as store:
        shift, tray = find_shift(store, "night"), load_tray(store, 1)
        assert (tray.tray_id, tray.source, tray.at, shift.simulated) == ("A17", "a.jpg", STORED_AT, True)
        sown = tray_with([(1, 2), (2, 2), (3, 7), (8, 16)])
        sown = sown.corrected(0, 0, "unsure").corrected(4, 4, "multiple")
        for name in ("states", "seeds", "confidence", "target", "classes"):
            assert np.array_equal(getattr(tray.result, name), getattr(sown, name))
        assert np.allclose(tray.result.grid.nodes, flat_grid().nodes)
        assert tray.result.boxes.tolist() == [[300, 350, 12, 10]]
        assert np.allclose(tray.picture.pixels, np.full((12, 16, 3), (200, 100, 50)), atol=3)
        assert tray.picture.scale == 0.01
        assert [(one.misses, one.corrections, one.problem) for one in shift_trays(store, shift)] == [
            (4, 1, None),
            (0, 0, "no tray found"),
        ]
        rates = shift_rates(store, shift)[Numbering(Layout(8, 16), None)]
        assert (rates.miss_rate(), rates.multiple_rate()) == (4 / 127, 1 / 127)
        alarm = StoredAlarm(STORED_AT, "nozzle of row 3", "Clean it.", "A17", "A17", 1)
        assert shift_alarms(store, shift) == [alarm]
        assert "no tray found" in render_report(store, shift="night")
        log = ShiftLog(store, "night", simulated=True)
        assert find_tray(store, "key of a.jpg") == 1
        log.add(NewTray(name="A19", result=tray_with()))
        assert {entry.name for entry in search_history(store).entries} == {"Lot é", "A17", "A18", "A19"}


def test_opening_a_store_or_a_journal_keeps_every_value(fourth):
    def tables(name):
        with closing(sqlite3.connect(fourth / name)) as database:
            database.row_factory = sqlite3.Row
            names = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
            return {name: [*map(dict, database.execute(f"SELECT * FROM {name}"))] for (name,) in names}

    before = {name: tables(name) for name in ("records.sqlite", "reseed-journal.sqlite")}
    assert Nursery(fourth, machine=fourth / "machine.toml").trays.named("a").progress
    assert_holds({name: tables(name) for name in before}, before)


def test_a_lot_keeps_its_kinds_and_what_people_changed(fourth):
    with open_store(fourth) as store:
        summary = summarise_lot(store, "A14")
        lot, (kernel, *_) = summary.lot, read_least_certain(store, summary.lot.passes[0], clean=True)
        assert (lot.kinds, lot.clean, lot.kernels) == (Kinds("haploid", "diploid", by_glow=False), 6, 10)
        assert [(one.signed_off, one.void) for one in lot.passes] == [(True, False), (False, True)]
        assert (lot.alarms, summary.checks) == ([], [HandCheck(5, 1, "A14", 1)])
        assert_holds(kernel, {"width": 4, "channels": 3, "pixels": bytes(range(36))})
        report = render_report(store, lot="A14")
    for change in ("Signed off by the operator: checked by hand", "Made void", "Moved from lot A15"):
        assert change in report


def test_trays_keep_their_states_and_their_plants(fourth):
    nursery = Nursery(fourth, machine=fourth / "machine.toml")
    sown, held, removed = map(nursery.trays.named, ("a", "held", "removed"))
    assert (sown.stored.due, held.held, removed.stored.removed) == (True, True, True)
    assert sown.plan == read_plan(fourth / "a.plan.json")
    (tray,) = nursery.report().trays
    assert tray.tag == TrayTag(tray="a", lot="L5", variety="Roma", sown=date(2027, 1, 4), code_px=(40, 30))
    assert (tray.days, tray.way.turn_deg, tray.told_by, tray.doubt) == (10, 180, "a person", None)
    assert (tray.plants[0, :3].tolist(), tray.leaf_cover[0, :3].tolist()) == ([0, 1, 2], [0, 0.25, 0.25])
    assert tray.emergence == 247 / 250


def test_a_tray_whose_cells_got_some_of_their_seeds_gets_just_the_rest(fourth):
    machine = fourth / "machine.toml"
    with closing(Plc()) as plc:
        machine.write_text(machine.read_text().replace("port = 502", f"port = {plc.port}"))
        station = ReseedStation(machine)
        progress = station.progress("a")  # The PLC gave (2, 2) one seed, and a person counted one in (4, 4).
        assert (progress.waiting, progress.unknown) == (((2, 2), (4, 4)), ((6, 6),))
        station.resolve("a", {(6, 6): 2})
        assert station.send(read_plan(fourth / "a.plan.json")).finished
    assert plc.dropped == Counter([(2, 2), (4, 4)])


def test_a_crop_keeps_its_edited_kinds(fourth):
    with open_workspace(fourth) as workspace:
        (crop,) = Crops(workspace).all.values()
        assert_read_whole(fourth / "choices.json", workspace.choices)
    assert_read_whole(crop.folder / "crop.json", crop.record)
    assert_read_whole(crop.folder / "lessons/1/comparison.json", comparison_of(crop, 1))
    assert (crop.record.class_seeds, crop.model) == ({"healthy": 1, "empty": 0, "weak": 1}, None)
    assert [crop.record.kind_called(name) for name in ("leer", "small")] == [1, 2]
    assert [(marks.use, marks.former_use) for marks in crop.marks.values()] == [
        ("training", None),
        ("unchecked", "training"),
    ]
    (photo,) = crop.labels("training").photos
    assert (photo.boxes[3].tolist(), photo.class_ids.tolist()) == ([70, 10, 15, 15], [0, 1, 2, 2])


@in_each_release("run/frames.nut")
def test_a_recording_keeps_every_pixel_and_time(path):
    with VideoFile(path) as video:
        frames = list(video)
    assert [frame.time_s for frame in frames] == pytest.approx([0, 0.02, 0.05])
    for number, frame in enumerate(frames):
        assert np.array_equal(frame.pixels, np.arange(256).reshape(8, 32) * 15 + number)


@in_each_release("run/events.csv")
def test_a_runs_events_replay_with_every_kind_of_alarm(path):
    sorter = Mock()
    EventPlayer(path).play(sorter, until_s=10)
    steps = [name for name, _, _ in sorter.mock_calls]
    assert (steps[:2], steps[-1]) == (["pause", "resume"], "clear_alarms")
    sorter.report.assert_any_call(("stuck_paddle", "about stuck_paddle"))


@in_each_release(MODEL)
def test_a_model_keeps_its_metadata_and_runs(path):
    stored = json.loads(onnx.load(path).metadata_props[0].value)
    assert_holds(read_model(path).info.model_dump(mode="json"), stored)
    picture = np.zeros((64, 96, 3), np.uint8)  # Its one layer finds bright red or blue spots.
    picture[16:20, 24:28, 0] = picture[40:44, 64:68, 2] = 255
    seeds = Detector.load(path).detect(picture)
    found = dict(zip(seeds.class_ids.tolist(), seeds.boxes.round().tolist(), strict=True))
    assert (len(seeds), found) == (2, {0: [26, 18, 16, 16], 1: [66, 42, 16, 16]})


@pytest.mark.parametrize("name", ["count", "tray"])
def test_a_model_of_0_4_0_gives_what_it_gave_and_can_be_trained_further(name):
    folder = RELEASED / "0.4.0/models"
    model, pixels = read_model(folder / f"{name}.onnx"), read_photo(folder / "seeds.png")
    stored = json.loads(onnx.load(model.name).metadata_props[0].value)
    assert_holds(model.info.model_dump(mode="json"), stored)
    then = np.array(json.loads((folder / "seeds.json").read_text())[name])
    for detector in (Detector.load(model.name), Detector(model.info, torch_forward(rebuilt(model)))):
        seeds = detector.detect(pixels)
        assert np.column_stack([seeds.boxes, seeds.class_ids]) == pytest.approx(then, abs=0.5)


@in_each_release("model.onnx.unfinished.npz")
def test_an_unfinished_training_keeps_its_weights_and_momentum(path):
    network = torch.nn.Linear(2, 1, bias=False)
    optimiser = torch.optim.SGD(network.parameters(), lr=1, momentum=0.5)
    assert Checkpoint(path, "photos").restore(network, [optimiser]) == (7, 2.5)
    network(torch.ones(2)).backward()
    optimiser.step()
    assert network.weight.tolist() == [[3 - 1.5, 4 - 1.5]]
