"""The records store under load, on made-up kernels: python benchmarks/records.py [--kernels N]"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from seedsight.records.history import search_history
from seedsight.records.lots import read_lot
from seedsight.records.recorder import StoreRecorder
from seedsight.records.store import now, open_store, store_path
from seedsight.sorting.results import KernelResult, Reason, RunInfo

INFO = RunInfo("made up", "format_version = 1", "0" * 64, 12, 100.0, 0.999, simulated=True, has_gates=True)
FRAME_S, KERNELS_A_FRAME, WORK_S = 0.005, 5, 0.004
TRAYS = 10_000
rng = np.random.default_rng(0)
PICTURE = rng.integers(0, 256, (24, 24), np.uint8)


def kernels(first: int, count: int) -> list[KernelResult]:
    glows = (np.where(rng.random(count) < 0.5, 60, 150) * rng.lognormal(0, 0.12, count)).tolist()
    reasons = [Reason.PLAIN if glow < INFO.glow_threshold else Reason.FLUORESCENT for glow in glows]
    return [
        KernelResult(n, 1 + n % 12, n / 1000, reason, glow, float(glow > 100), 10, 5, glow / 20, PICTURE)
        for n, glow, reason in zip(range(first, first + count), glows, reasons, strict=True)
    ]


def paced_run(recorder: StoreRecorder | None, seconds: float, given=None) -> np.ndarray:
    """Act as a sorter that holds the GIL for 4 ms of each 5 ms frame. Return how late each frame ended."""
    start_s, late_s = time.monotonic(), []
    for frame in range(round(seconds / FRAME_S)):
        due_s = start_s + frame * FRAME_S
        time.sleep(max(0, due_s - time.monotonic()))
        work_end_s = time.thread_time() + WORK_S
        batch = kernels(1 + frame * KERNELS_A_FRAME, KERNELS_A_FRAME)
        while time.thread_time() < work_end_s:
            sum(range(200))
        if recorder:
            recorder.add_kernels(batch)
            assert recorder.fault() is None
        if given is not None:
            given.value = batch[-1].number
        late_s.append(time.monotonic() - due_s - WORK_S)
    return np.array(late_s)


def measure_stalls(folder: Path, seconds: float) -> None:
    recorder = StoreRecorder(folder, "paced", INFO)
    for name, used in (("without records", None), ("with records", recorder)):
        others_s = time.process_time() - time.thread_time()
        median, p99, worst = np.percentile(paced_run(used, seconds) * 1000, [50, 99, 100])
        writer_share = (time.process_time() - time.thread_time() - others_s) / seconds
        print(
            f"1,000 kernels/s {name}: frames end late by {median:.2f} ms (median), {p99:.2f} ms (p99), "
            f"{worst:.2f} ms (worst); the writer takes {writer_share:.1%} of a core"
        )
    recorder.close(seconds)


def run_until_killed(folder: Path, given) -> None:
    paced_run(StoreRecorder(folder, "killed", INFO), 60, given)


def measure_kills(folder: Path, kills: int) -> None:
    lost = []
    for attempt in range(kills):
        given = multiprocessing.RawValue("q", 0)
        run = multiprocessing.Process(target=run_until_killed, args=(folder / str(attempt), given))
        run.start()
        while not given.value and run.is_alive():
            time.sleep(0.01)
        time.sleep(1 + rng.random() / 2)
        run.kill()
        run.join()
        with open_store(folder / str(attempt)) as store:
            assert store.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            lost.append(given.value - read_lot(store).kernels)
    print(f"kill -9 at 1,000 kernels/s, {kills} times: the store opens and lacks {min(lost)} to {max(lost)}")


def fill(folder: Path, count: int) -> None:
    recorder, start_s, peaks_mb = StoreRecorder(folder, "large", INFO), time.monotonic(), []
    for first in range(1, count + 1, 1000):
        recorder.add_kernels(kernels(first, min(1000, count + 1 - first)))
        peaks_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        while recorder.waiting > 10_000:
            time.sleep(0.005)
    recorder.close(count / 1000)
    print(
        f"{count:,} kernels with pictures: {count / (time.monotonic() - start_s):,.0f} a second, "
        f"{store_path(folder).stat().st_size / 1e6:.0f} MB on disk, peak memory "
        f"{peaks_mb[len(peaks_mb) // 10]:.0f} MB after a tenth and {peaks_mb[-1]:.0f} MB at the end"
    )


def measure_report(folder: Path) -> None:
    start_s = time.monotonic()
    command = [sys.executable, "-m", "seedsight", "report", str(folder)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    elapsed_s, size_kb = time.monotonic() - start_s, (folder / "report.html").stat().st_size / 1000
    print(f"seedsight report: {elapsed_s:.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB, {size_kb:.0f} kB")


def measure_history(folder: Path) -> None:
    with open_store(folder) as store, store:
        store.execute("INSERT INTO shift (id, name, simulated) VALUES (1, 'day', 1)")
        store.executemany(
            """INSERT INTO tray (shift_id, name, at, source, model_sha256, row_count, column_count, misses,
                                 multiples, unsure, marks) VALUES (1, ?, ?, '', ?, 8, 16, 7, 3, 0, ?)""",
            [(f"tray-{number}", now(), INFO.model_sha256, bytes(128)) for number in range(TRAYS)],
        )
    for text in ("", "tray-99"):
        start_s = time.monotonic()
        with open_store(folder) as store:
            total = search_history(store, text).total
        print(
            f"history with {TRAYS:,} trays, {text!r}: {total:,} found in {time.monotonic() - start_s:.3f} s"
        )


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--kernels", type=int, default=1_000_000)
    options.add_argument("--seconds", type=float, default=10, help="of each run at 1,000 kernels/s")
    options.add_argument("--kills", type=int, default=5)
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure_stalls(Path(scratch, "paced"), chosen.seconds)
        measure_kills(Path(scratch, "killed"), chosen.kills)
        fill(Path(scratch), chosen.kernels)
        measure_report(Path(scratch))
        measure_history(Path(scratch))
