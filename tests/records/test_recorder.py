import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sorted_lots
from sorted_lots import INFO, kernel

from seedsight import background_writer
from seedsight.errors import SeedsightError
from seedsight.records import recorder as recorder_module
from seedsight.records.lots import read_lot
from seedsight.records.recorder import StoreRecorder
from seedsight.records.reports.lot import render_lot_report
from seedsight.records.store import open_store
from seedsight.sorting.run_tables import RunTables
from seedsight.sorting.safety.alarms import Alarm, AlarmKind


def wait_for(condition):
    deadline_s = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def query(path, sql):
    with open_store(path) as store:
        return list(map(tuple, store.execute(sql)))


@contextmanager
def full_disk():
    """Writes past 2 MB of any file fail, as they would on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_everything_given_is_stored(tmp_path):
    recorder = StoreRecorder(tmp_path, "A", replace(INFO, rig_text='address = "rtsp://me:secret@cam/1"'))
    odd = replace(kernel(5001), lane=np.int64(2), glow=np.float32(1.5), latency_ms=None, picture=None)
    recorder.add_kernels([*map(kernel, range(1, 5001)), odd])
    lamp = Alarm(AlarmKind.LAMP, "down 20%", 3.0)
    recorder.add_alarm(lamp)
    recorder.add_alarm(Alarm(AlarmKind.RATIO, "drifting", 4.0))
    recorder.clear_alarm(lamp, 5.0)
    recorder.close(600.0)
    assert query(tmp_path, "SELECT kernels, clean, duration_s, finished, rig_text FROM passes") == [
        (5001, 5001, 600.0, 1, 'address = "rtsp://***@cam/1"')
    ]
    assert query(tmp_path, "SELECT COUNT(*) FROM kernels") == [(5001,)]
    assert query(tmp_path, "SELECT lane, glow, latency_ms FROM kernels WHERE number = 5001") == [
        (2, 1.5, None)
    ]
    assert query(tmp_path, "SELECT width, pixels FROM kernel_pictures WHERE number = 7") == [
        (30, b"\7" * 720)
    ]
    assert query(tmp_path, "SELECT kind, rejects, cleared_s FROM alarms ORDER BY time_s") == [
        ("lamp", 1, 5.0),
        ("ratio", 0, None),
    ]


def test_a_full_disk_is_a_fault_and_nothing_is_lost_once_there_is_room(tmp_path):
    recorder = StoreRecorder(tmp_path, "A", INFO)
    with full_disk():
        recorder.add_kernels(list(map(kernel, range(1, 6001))))
        wait_for(lambda: "cannot write" in (recorder.fault() or ""))
    wait_for(lambda: recorder.fault() is None)
    recorder.close(600.0)
    assert query(tmp_path, "SELECT kernels, (SELECT COUNT(*) FROM kernels) FROM passes") == [(6000, 6000)]


def test_a_table_that_a_full_disk_cut_in_mid_row_is_finished_once_there_is_room(tmp_path):
    tables = RunTables(tmp_path, has_gates=False)
    with full_disk():
        for number in range(3000):
            tables.add_event(number, "alarm", message="x" * 1000)
        wait_for(lambda: "cannot write" in (tables.fault() or ""))
    tables.close(1.0)
    rows = (tmp_path / "events.csv").read_text().splitlines()[1:]
    assert rows == [f"{number:.4f},alarm,,{'x' * 1000}" for number in range(3000)]


def test_a_disk_that_stays_full_is_an_error_at_the_end(tmp_path):
    recorder = StoreRecorder(tmp_path, "A", INFO)
    with full_disk(), pytest.raises(SeedsightError, match="lack 6,000 kernels"):
        recorder.add_kernels(list(map(kernel, range(1, 6001))))
        recorder.close(600.0)
    assert query(tmp_path, "SELECT finished FROM passes") == [(0,)]


def test_a_stalled_store_is_a_fault_and_what_overflows_is_owned_up_to(tmp_path, monkeypatch):
    monkeypatch.setattr(background_writer, "MAX_LAG_S", 0.05)
    monkeypatch.setattr(recorder_module, "MAX_WAITING_KERNELS", 10)
    recorder = StoreRecorder(tmp_path, "A", INFO)
    with open_store(tmp_path) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        for number in range(1, 14):
            recorder.add_kernels([kernel(number)])
        wait_for(recorder.fault)
    with pytest.raises(SeedsightError, match="lack 3 kernels"):
        recorder.close(1.0)
    with open_store(tmp_path) as store:
        assert "lacks 3 kernels" in render_lot_report(store)


def test_a_killed_run_leaves_a_whole_store(tmp_path):
    script = """
import itertools, sys, time, pathlib
from sorted_lots import *
recorder = StoreRecorder(pathlib.Path(sys.argv[1]), "A", INFO)
print(flush=True)
for first in itertools.count(1, 10):
    recorder.add_kernels([kernel(first + at) for at in range(10)])
    time.sleep(0.01)
"""
    command = [sys.executable, "-c", script, str(tmp_path)]
    with subprocess.Popen(command, cwd=Path(sorted_lots.__file__).parent, stdout=subprocess.PIPE) as run:
        try:
            run.stdout.readline()
            wait_for(lambda: query(tmp_path, "SELECT kernels FROM passes")[0][0] > 300)
        finally:
            run.kill()
    assert query(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    with open_store(tmp_path) as store:
        kernels = read_lot(store).kernels
        assert "has not ended properly" in render_lot_report(store)
    for table in ("kernels", "kernel_pictures"):
        assert query(tmp_path, f"SELECT COUNT(*), MAX(number) FROM {table}") == [(kernels, kernels)]


def test_a_fast_belts_kernels_are_written_before_many_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr(background_writer, "WRITE_INTERVAL_S", 1000)
    recorder = StoreRecorder(tmp_path, "A", INFO)
    recorder.add_kernels([*map(kernel, range(1, 101))])
    wait_for(lambda: not recorder.waiting)
    assert query(tmp_path, "SELECT COUNT(*) FROM kernels") == [(100,)]
    recorder.close(1.0)
