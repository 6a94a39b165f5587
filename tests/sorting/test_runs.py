import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from seedsight.cli.main import app
from seedsight.errors import InputError, SeedsightError
from seedsight.hardware.gates.emulated_agent import EmulatedAgent
from seedsight.media.video import write_video
from seedsight.operation import equipment
from seedsight.operation.calibrating import rig_references, video_references
from seedsight.operation.jog import jog_gates
from seedsight.operation.runs import RunOptions, replay_run, start_run
from seedsight.records.lots import Feed, read_lot
from seedsight.records.store import open_store
from seedsight.simulation.faults import Fault, FaultKind
from seedsight.simulation.rig.machine import SimulatedMachine
from seedsight.sorting.ports import SystemClock
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def film(path, frames):
    with write_video(path) as video:
        for frame in frames:
            video.add(frame.pixels, frame.time_s)
    return path


@pytest.fixture(scope="module")
def machine(rig):
    return SimulatedMachine(rig)


@pytest.fixture(scope="module")
def lot_frames(machine):
    return list(machine)


@pytest.fixture(scope="module")
def lone_plain(machine, lot_frames):
    return machine.bins.counts["plain", True, False]


@pytest.fixture
def video_rig(rig):
    return rig.model_copy(update={"gates": None})


def test_videos_are_calibrated_and_sorted_from_the_command_line(raw_rig, lot_frames, tmp_path, read_rows):
    references, rig, run = rig_references(raw_rig, drops=80), tmp_path / "rig.toml", tmp_path / "run é"
    plain, glowing = (
        film(tmp_path / "a.nut", references.keep()),
        film(tmp_path / "b.nut", references.reject()),
    )
    calibrate = (
        "calibrate",
        "--plain",
        plain,
        "--fluorescent",
        glowing,
        "--lamp-off",
        film(tmp_path / "c.nut", references.lamp_off()),
        "--lanes",
        2,
        "--view-mm",
        240,
        "--out",
        rig,
    )
    assert "Purity supported" in command(*calibrate).stdout
    sort = "sort", film(tmp_path / "lot.nut", lot_frames), "--rig", rig, "--out", run
    assert command(*sort).exit_code == 0
    rows, machine, truth = read_rows(run / "kernels.csv"), SimulatedMachine(raw_rig), []
    machine.on_landing = truth.append
    list(machine)
    assert len(rows) == len(truth)
    clean = [row for row in rows if row["bin"] == "clean"]
    assert len(clean) > 0.9 * sum(x.kernel.lone and x.kernel.kind == "plain" for x in truth)
    for row in clean:
        at_gate_s = float(row["centre_time_s"]) + 140 / 90
        near = [
            x.kernel
            for x in truth
            if x.kernel.lane == int(row["lane"]) and abs(x.crossing_s[1] - at_gate_s) < 0.04
        ]
        assert [kernel.kind for kernel in near] == ["plain"]
    for again in (calibrate, sort):
        with pytest.raises(InputError, match="already exists"):
            command(*again)
    assert command(*sort, "--overwrite").exit_code == 0
    assert read_rows(run / "kernels.csv") == rows


def test_a_simulated_rig_goes_from_init_to_sort(tmp_path):
    rig = tmp_path / "rig.toml"
    command("init", rig, "--simulated", "--lanes", 4, "--view-mm", 300, "--valves")
    write_rig(rig, change_rig(read_rig(rig), camera={"frame_rate_hz": 8}, simulation={"drops": 40}))
    with pytest.raises(InputError, match="not calibrated"):
        command("sort", "--rig", rig, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
    command("calibrate", "--rig", rig)
    assert "Lane 4: 3 swings" in command("jog", "--rig", rig).stdout
    assert "drops a minute" in command("rate", "--rig", rig).stdout
    assert ", 0 of them fluorescent" in command("sort", "--rig", rig, "--out", tmp_path / "run").stdout


def test_a_recorded_run_replays_with_its_alarms_and_pauses(rig, tmp_path, read_rows):
    script = {70: "clear_alarms", 90: "pause", 100: "resume"}

    def operator(run):
        if action := script.get(run.snapshot().frames):
            getattr(run, action)()

    options = RunOptions(record=True, faults=[Fault(FaultKind.AGENT_RESTART, 5.05, 0.1)], on_frame=operator)
    start_run(rig, tmp_path / "live", options).wait()
    replay_run(tmp_path / "live", tmp_path / "again").wait()
    live, again = (
        sorted(
            (row["centre_time_s"], row["glow"], row["reason"])
            for row in read_rows(tmp_path / name / "kernels.csv")
        )
        for name in ("live", "again")
    )
    assert {"alarm", "paused", "plain"} <= {reason for _, _, reason in live}
    assert [row[1] for row in again] == [row[1] for row in live]
    assert sum(a[2] != b[2] for a, b in zip(live, again, strict=True)) <= 2  # those at the gate just then
    with open_store(tmp_path / "again") as store:
        assert read_lot(store).simulated
    with pytest.raises(InputError, match="the recording itself"):
        replay_run(tmp_path / "live", tmp_path / "live", overwrite=True)


@pytest.mark.parametrize(("belt_ran_on", "alarms"), [(False, []), (True, ["frozen_frames"])])
def test_repeated_frames_in_a_video_are_a_stop_unless_the_belt_jumps(
    video_rig, lot_frames, tmp_path, belt_ran_on, alarms
):
    frames = lot_frames[:60] + [lot_frames[59]] * 6 + lot_frames[66 if belt_ran_on else 60 :]
    video = film(tmp_path / "lot.nut", (replace(frame, time_s=at / 10) for at, frame in enumerate(frames)))
    run = start_run(video_rig, tmp_path / "run", RunOptions(video=video))
    run.wait()
    assert [alarm.kind for alarm in run.alarm_history] == alarms
    assert run.snapshot().picture().shape[1:] == (384, 3)


@pytest.mark.parametrize(
    ("shift", "lamp_at", "alarms", "kept"),
    [
        (-2, lambda _: 1, ["black_level"], (0.9, 1)),
        (2.5, lambda _: 1, ["black_level"], (0.9, 1)),
        (-2, lambda time_s: 1 if time_s < 11 else 0.7, ["black_level", "lamp", "bin_in_doubt"], (0.4, 0.9)),
        (0, lambda _: 0.8, ["lamp"], (0, 0)),
    ],
    ids=["darker", "lighter", "darker, then the lamp fails", "weak lamp"],
)
def test_a_codecs_shift_of_black_is_told_from_a_weak_lamp(
    video_rig, lot_frames, lone_plain, tmp_path, shift, lamp_at, alarms, kept
):
    frames = (
        replace(f, pixels=cv2.addWeighted(f.pixels, lamp_at(f.time_s), f.pixels, 0, shift))
        for f in lot_frames
    )
    run = start_run(video_rig, tmp_path / "run", RunOptions(video=film(tmp_path / "lot.nut", frames)))
    run.wait()
    assert [alarm.kind for alarm in run.alarm_history] == alarms
    assert kept[0] <= run.snapshot().clean / lone_plain <= kept[1]
    assert read_rig(tmp_path / "run/run-rig.toml").light == run.rig.light


def test_a_weak_lamp_is_not_excused_by_a_lot_without_plain_kernels(video_rig, rig, tmp_path):
    lot = change_rig(rig, simulation={"glowing": 1, "drops": 30})
    frames = SimulatedMachine(lot, faults=[Fault(FaultKind.LAMP, 0, size=0.45)])
    run = start_run(video_rig, tmp_path / "run", RunOptions(video=film(tmp_path / "lot.nut", frames)))
    run.wait()
    assert [alarm.kind for alarm in run.alarm_history] == ["lamp"]
    assert run.snapshot().clean == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda p: p[:, 4:], "calibrated at 384x102"), (lambda p: p.astype(np.uint16), "8 bits")],
)
def test_a_video_from_another_camera_is_refused_before_anything_is_written(
    rig, lot_frames, tmp_path, change, cause
):
    video = film(
        tmp_path / "other.nut", [replace(frame, pixels=change(frame.pixels)) for frame in lot_frames[:2]]
    )
    with pytest.raises(InputError, match=f"other.nut: .*{cause}"):
        start_run(rig, tmp_path / "run", RunOptions(video=video))
    assert not (tmp_path / "run").exists()
    usual = film(tmp_path / "usual.nut", lot_frames[:2])
    with pytest.raises(InputError, match=r"other\.nut is .*usual\.nut is 384x102 at 8 bits"):
        video_references(rig, usual, usual, flat=video)


def test_an_abandoned_video_leaves_no_table_that_looks_whole(video_rig, lot_frames, tmp_path):
    options = RunOptions(video=film(tmp_path / "lot.nut", lot_frames), on_frame=lambda run: run.stop())
    start_run(video_rig, tmp_path / "run", options).wait()
    assert sorted(path.name for path in (tmp_path / "run").glob("kernels*")) == ["kernels.partial.csv"]
    with closing(sqlite3.connect(tmp_path / "run/records.sqlite")) as store:
        assert store.execute("SELECT finished FROM passes").fetchall() == [(0,)]


def test_a_belt_that_runs_backwards_is_an_error(video_rig, lot_frames, tmp_path):
    video = film(tmp_path / "lot.nut", (replace(f, pixels=f.pixels[:, ::-1]) for f in lot_frames[30:70]))
    with pytest.raises(InputError, match="backwards"):
        start_run(video_rig, tmp_path / "run", RunOptions(video=video)).wait()


def test_overwriting_never_loses_other_passes(video_rig, lot_frames, tmp_path):
    first = tmp_path / "first"
    options = RunOptions(video=film(tmp_path / "lot.nut", lot_frames[:5]), lot="A", overwrite=True)
    start_run(video_rig, first, options).wait()
    with pytest.raises(InputError, match="--store"):
        start_run(video_rig, first, replace(options, feed=Feed.CLEAN))
    start_run(video_rig, tmp_path / "second", replace(options, store=first, feed=Feed.CLEAN)).wait()
    with pytest.raises(InputError, match="more than one run"):
        start_run(video_rig, first, options)
    assert (first / "kernels.csv").exists()


def test_an_earlier_run_is_replaced_whole_or_not_at_all(video_rig, lot_frames, tmp_path):
    run, shared, rig = tmp_path / "run", tmp_path / "all.sqlite", tmp_path / "rig.toml"
    write_rig(rig, video_rig)
    sort = "sort", film(tmp_path / "lot.nut", lot_frames[:5]), "--rig", rig, "--overwrite", "--out"
    command(*sort, tmp_path / "other", "--store", shared)
    command(*sort, run)
    command("report", run)
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    for options, cause in [
        (("--lot", " "), "needs a name"),
        (("--store", rig), "not a database"),
        (("--store", tmp_path / "typo.sqlite", "--feed", "clean"), "no such records store"),
        (("--store", shared, "--feed", "clean", "--lot", "typo"), "no lot called 'typo'"),
    ]:
        with pytest.raises(SeedsightError, match=cause):
            command(*sort, run, *options)
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before
    told = command(*sort, run, "--store", shared, "--lot", "=1+1 b").stderr
    assert f"`seedsight report {shared} --lot '=1+1 b'`" in told
    assert {path.name for path in run.iterdir()} == {"kernels.csv", "events.csv", "run-rig.toml"}


def test_a_calibration_that_rejects_everything_says_so_when_it_sorts(video_rig, lot_frames, tmp_path):
    write_rig(tmp_path / "rig.toml", change_rig(video_rig, glow={"threshold": 0}))
    video = film(tmp_path / "lot.nut", lot_frames[:5])
    told = command("sort", video, "--rig", tmp_path / "rig.toml", "--out", tmp_path / "run").stderr
    assert "rejects every kernel" in told


def test_a_full_disk_raises_the_alarm_and_fails_the_run(rig, tmp_path):
    (tmp_path / "kernels.partial.csv").symlink_to("/dev/full")
    run = start_run(
        rig,
        tmp_path,
        RunOptions(overwrite=True, real_time=True, on_frame=lambda run: run.alarm_history and run.stop()),
    )
    with pytest.raises(Exception, match="No space left"):
        run.wait()
    assert "No space left" in next(alarm.message for alarm in run.alarm_history if alarm.kind == "records")


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.setenv("SEEDSIGHT_KEYS", str(tmp_path))
    with EmulatedAgent(tmp_path, 2) as started:
        yield started


@pytest.fixture
def live_rig(rig, agent, monkeypatch):
    """A real agent, and a camera that films a few plain kernels."""
    fast = change_rig(
        rig, simulation={"speed_mm_s": 200, "pitch_mm": 60, "glowing": 0, "doubles": 0, "drops": 8}
    )
    monkeypatch.setattr(equipment, "open_camera", lambda *_: SimulatedMachine(fast, SystemClock()))
    gates = {"address": agent.address, "travel_ms": 10, "lead_ms": 150, "slack_mm": 8}
    return change_rig(fast, camera={"address": "rtsp://ann:secret@127.0.0.1/belt"}, gates=gates)


def test_a_real_agent_is_jogged_and_driven_by_a_live_run(live_rig, agent, tmp_path):
    assert [result.problems for result in jog_gates(live_rig, [2], swings=1, hold_s=0.1)] == [()]
    assert [(move.lane, move.to_clean) for move in agent.moves()][-2:] == [(2, True), (2, False)]
    run = start_run(live_rig, tmp_path / "run")
    run.wait()
    assert sum(move.to_clean for move in agent.moves()) > 1
    assert run.snapshot().clean > 0
    assert "unconfirmed_close" not in [alarm.kind for alarm in run.alarm_history]
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "run").iterdir())


@pytest.mark.parametrize(("wakes", "alarm"), [(True, "late_close"), (False, "unconfirmed_close")])
def test_a_gate_left_open_just_as_the_run_stops_is_reported(live_rig, agent, tmp_path, wakes, alarm):
    def stall_with_a_gate_open(run):
        until_s = time.monotonic() + 0.08
        while time.monotonic() < until_s and not agent.moves()[-1].to_clean:
            time.sleep(0.002)
        if agent.moves()[-1].to_clean:
            agent.process.send_signal(signal.SIGSTOP)
            time.sleep(0.5)
            if wakes:
                agent.process.send_signal(signal.SIGCONT)
            run.stop()

    try:
        start_run(live_rig, tmp_path / "run", RunOptions(on_frame=stall_with_a_gate_open)).wait()
    finally:
        agent.process.send_signal(signal.SIGCONT)
    with closing(sqlite3.connect(tmp_path / "run/records.sqlite")) as store:
        assert (alarm,) in store.execute("SELECT kind FROM alarms").fetchall()


@pytest.mark.parametrize(
    ("ending", "status", "finished"),
    [(signal.SIGKILL, -signal.SIGKILL, 0), (signal.SIGINT, 0, 1), (signal.SIGHUP, 0, 1)],
    ids=["killed", "Ctrl-C", "terminal closed"],
)
def test_the_store_says_whether_a_live_run_ended_in_good_order(rig, tmp_path, ending, status, finished):
    write_rig(tmp_path / "rig.toml", change_rig(rig, simulation={"speed_mm_s": 200, "drops": 5000}))
    arguments = "sort", "--rig", tmp_path / "rig.toml", "--out", tmp_path / "run", "--real-time"
    table = tmp_path / "run/kernels.partial.csv"
    under_nohup = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the child would inherit that
    with subprocess.Popen(
        [sys.executable, "-m", "seedsight", *arguments], stdin=subprocess.DEVNULL
    ) as process:
        signal.signal(signal.SIGHUP, under_nohup)
        while process.poll() is None and not (table.exists() and table.read_text().count("\n") > 15):
            time.sleep(0.05)
        process.send_signal(ending)
    assert process.returncode == status
    assert table.exists() != finished
    with closing(sqlite3.connect(tmp_path / "run/records.sqlite")) as store:
        assert store.execute("SELECT finished, kernels > 0 FROM passes").fetchall() == [(finished, 1)]
