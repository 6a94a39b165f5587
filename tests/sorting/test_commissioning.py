"""Commissioning through its public steps, on the simulated machine and a real agent process."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import seedsight
from seedsight.cli.main import app
from seedsight.errors import InputError, SeedsightError
from seedsight.hardware.gates.emulated_agent import EmulatedAgent
from seedsight.media.video import write_video
from seedsight.operation import equipment
from seedsight.operation.runs import RunOptions, start_run
from seedsight.simulation.rig.machine import SimulatedMachine
from seedsight.sorting.gates.proof import gate_aims, proof_problem, with_windows
from seedsight.sorting.rig import ProvenWindow
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig

TRUTH = {"distances_mm": [225, 182], "delay_ms": 105}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def saved(rig, folder):
    write_rig(folder / "rig.toml", rig)
    return seedsight.Commissioning(folder / "rig.toml")


def proven(rig, lanes=(1, 2)):
    windows = [ProvenWindow(lane=n, speed_mm_s=v, middle_mm=0, width_mm=20) for n in lanes for v in (45, 90)]
    return with_windows(rig, windows)


@pytest.fixture(scope="module")
def wrong_rig(rig):
    return change_rig(rig, gates={"distance_mm": 200}, simulation=TRUTH | {"speed_mm_s": 160, "pitch_mm": 45})


@pytest.fixture(scope="module")
def real_rig(rig):
    """Nothing is paired at this address, so it is never contacted."""
    return change_rig(
        rig, camera={"address": "rtsp://ann:secret@127.0.0.1/"}, gates={"address": "tcp://127.0.0.1:1"}
    )


@pytest.fixture(scope="module")
def lot_video(rig, tmp_path_factory):
    path = tmp_path_factory.mktemp("lot") / "lot.nut"
    lot = change_rig(
        rig, simulation={"speed_mm_s": 250, "pitch_mm": 50, "glowing": 0, "doubles": 0, "drops": 8}
    )
    with write_video(path) as video:
        for frame in SimulatedMachine(lot):
            video.add(frame.pixels, frame.time_s)
    return path


@pytest.fixture(autouse=True)
def own_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("SEEDSIGHT_KEYS", str(tmp_path))


def test_a_rig_that_leaks_is_proven_at_two_speeds_and_then_does_not(wrong_rig, simulate, tmp_path):
    assert simulate(base=wrong_rig).bins.fluorescent_in_clean > 2
    machine = saved(wrong_rig, tmp_path)
    assert command("commission", "status", "--rig", machine.path).exit_code == 1
    done = command("commission", "timing", "--rig", machine.path)
    assert done.exit_code == 0 and "Slow the belt" in done.stderr and machine.ready
    aims = gate_aims(machine.rig).values()
    np.testing.assert_allclose([aim.distance_mm for aim in aims], TRUTH["distances_mm"], atol=5)
    np.testing.assert_allclose([aim.delay_s for aim in aims], 0.1, atol=0.04)
    for speed_mm_s in (160, 100):
        bins = simulate(base=machine.rig, simulation={"speed_mm_s": speed_mm_s}).bins
        assert bins.fluorescent_in_clean == 0 and bins.lone_plain_kept > 0.85


def test_a_refused_lane_loses_its_proof_and_the_others_keep_theirs(wrong_rig, tmp_path):
    machine, answers, problems = saved(proven(wrong_rig), tmp_path), iter([500, 0, 0]), []

    def count(request):
        problems.append(request.problem)
        return {2: next(answers)}

    result = machine.prove_timing(lanes=[2], use_beams=False, count=count)
    assert "whole number from 0 to" in problems[1]
    assert "Lane 2 is NOT proven: no kernel was counted" in str(result)
    assert proof_problem(machine.rig) == "the timing of lane 2 has not been proven"


def test_a_spoilt_round_is_explained_and_never_counted(wrong_rig, tmp_path, monkeypatch):
    machine, told = saved(wrong_rig, tmp_path), []
    close_feed = change_rig(wrong_rig, simulation={"drops": 16})
    monkeypatch.setattr(
        "seedsight.operation.commissioning.timing.simulated_equipment",
        lambda _: equipment.simulated_equipment(close_feed),
    )
    with pytest.raises(SeedsightError, match=r"given up, because the kernels in lane 1 were \d\d mm apart"):
        machine.prove_timing(wait=told.append)
    assert "does not count" in told[1] and machine.rig.timing is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"belt": {"view_mm": 245}}, "belt.view_mm has changed from 240.0 to 245.0"),
        ({"gates": {"distance_mm": 150}}, "gates.distance_mm"),
        ({"gates": {"travel_ms": 60}}, "gates.travel_ms"),
        ({"camera": {"delay_ms": 30}}, "camera.delay_ms"),
        ({"camera": {"address": "basler:"}}, "camera.address"),
        ({"view": {"lanes_px": [[20, 60], [60, 102]]}}, "lanes have moved"),
        ({"view": {"barrel": 0.03}}, "lens"),
    ],
)
def test_the_proof_lapses_when_the_geometry_changes(real_rig, tmp_path, change, cause):
    changed = change_rig(saved(proven(real_rig), tmp_path).rig, **change)
    with pytest.raises(InputError, match=f"lapsed, because .*{cause}"):
        start_run(changed, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_proof_outlives_a_new_calibration_and_holds_no_password(real_rig):
    rig = change_rig(proven(real_rig), glow={"threshold": 40}, view={"speed_mm_s": 80}, gates={"lead_ms": 80})
    assert proof_problem(rig) is None and "secret" not in rig.timing.model_dump_json()


def test_the_gates_stay_shut_at_a_speed_that_was_not_proven(rig, simulate):
    outcome = simulate(base=proven(rig), simulation={"speed_mm_s": 130, "drops": 30})
    assert outcome.bins.clean == 0 and outcome.alarms[0].kind == "unproven_speed"


def test_without_a_proof_real_gates_do_not_sort_but_a_video_does(real_rig, lot_video, tmp_path, read_rows):
    released = read_rig(Path(__file__).parents[1] / "released/0.3.0/rig.toml")
    addresses = {name: {"address": getattr(real_rig, name).address} for name in ("camera", "gates")}
    for rig in (real_rig, change_rig(released, **addresses)):
        with pytest.raises(InputError, match="timing of the gates has not been proven"):
            start_run(rig, tmp_path / "run")
    start_run(change_rig(real_rig, gates={"travel_ms": 10}), tmp_path / "run", RunOptions(lot_video)).wait()
    assert read_rows(tmp_path / "run/gates.csv")


def test_only_an_agent_that_emulates_is_let_off_and_only_while_it_does(real_rig, tmp_path, monkeypatch):
    (tmp_path / "wiring.toml").write_text(
        "format_version = 2\ngate = [{valve_pin=16}, {valve_pin=20, beam_pin=5}]"
    )
    monkeypatch.setenv("GPIOZERO_PIN_FACTORY", "mock")
    with ExitStack() as resources:
        with EmulatedAgent(tmp_path, 2) as emulated:
            rig = change_rig(real_rig, gates={"address": emulated.address})
            link = equipment.sorting_equipment(rig, resources).machine.gates
        agent = [sys.executable, "-m", "seedsight", "agent", tmp_path / "wiring.toml"]
        real = resources.enter_context(subprocess.Popen(agent, stdout=subprocess.PIPE))
        resources.callback(real.terminate)
        assert b"2 gates" in real.stdout.readline()
        end_s = time.monotonic() + 60
        while "now drives real gates" not in ((status := link.poll()).link_fault or ""):
            assert time.monotonic() < end_s
            time.sleep(0.02)
        assert status.beam_counts == {2: 0}
        link.close()
        with pytest.raises(InputError, match="not been proven"):
            start_run(rig, tmp_path / "run")


def test_a_rehearsal_moves_a_real_agent_and_is_no_lot(real_rig, lot_video, tmp_path, read_rows):
    out = tmp_path / "out"
    with EmulatedAgent(tmp_path, 2) as agent:
        gates = {"address": agent.address, "distance_mm": 200, "travel_ms": 10, "lead_ms": 150, "slack_mm": 8}
        machine = saved(change_rig(real_rig, gates=gates), tmp_path)
        run = machine.rehearse(lot_video, out=out)
        run.wait()
        opened_s = [move.time_s - run.start_s for move in agent.moves() if move.to_clean]
        with pytest.raises(InputError, match="only emulates"):
            machine.prove_timing()
    commands = read_rows(out / "gates.csv")
    assert min(abs(np.array(opened_s) - float(commands[0]["open_s"]))) < 0.1
    assert {path.name for path in out.iterdir()} >= {"REHEARSAL.txt", "kernels.csv"}
    assert read_rows(out / "events.csv")[0]["event"] == "rehearsal" and not list(out.glob("*.sqlite"))
    start_run(machine.rig, out, RunOptions(lot_video, overwrite=True)).wait()
    with pytest.raises(InputError, match="holds the records of a lot"):
        machine.rehearse(lot_video, out=out, overwrite=True)


def test_init_says_which_lengths_are_guesses(tmp_path):
    init = "init", tmp_path / "rig.toml", "--overwrite", "--camera", "basler:", "--gates", "tcp://127.0.0.1:1"
    assert command(*init).stderr.count("only a guess") == 2
    told = command(*init, "--view-mm", 360, "--distance-mm", 250).stderr
    assert "guess" not in told and "until their timing is proven" in told
    assert read_rig(tmp_path / "rig.toml").gates.distance_mm == 250


def test_marks_set_the_scale_the_lanes_and_the_patch(rig, tmp_path):
    machine = saved(proven(rig), tmp_path)
    camera = "commission", "camera", "--rig", machine.path
    done = command(*camera, "--marks", "20,50 340,50", "--apart-mm", 206, "--out", tmp_path / "view.png")
    assert "Focus" in done.stdout and seedsight.read_photo(tmp_path / "view.png").shape == (102, 384, 3)
    assert machine.rig.belt.view_mm == 247.2 and machine.readiness().calibration is None
    assert "belt.view_mm has changed" in machine.readiness().timing
    lanes = "--lane-px", "51-102", "--lane-px", "0-51", "--lamp-patch-px", "350,0,20,102"
    before = machine.path.read_text()
    for options, cause in [
        (lanes, "remove the rig's calibration"),
        (("--marks", "20,50 30,50", "--apart-mm", 6), "at least 77 px apart"),
        (("--marks", "20,50 999,50", "--apart-mm", 600), "outside the picture"),
        (("--marks", "20,50 340,50"), "distance between them"),
        (("--marks", "20,50 x"), "needs 4 numbers"),
        (("--lamp-patch-px", "380,0,20,20"), "inside the picture"),
    ]:
        with pytest.raises(InputError, match=cause):
            command(*camera, *options)
    assert machine.path.read_text() == before
    command(*camera, *lanes, "--overwrite")
    assert machine.rig.belt.lanes_px == ((0, 51), (51, 102)) and not machine.rig.calibrated
    assert machine.rig.sorting.lamp_patch_px == (350, 0, 20, 102) and machine.look().size_px == (384, 102)
