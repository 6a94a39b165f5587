"""Keeping a run's kernels and alarms without ever making the sorter wait for the disk."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from seedsight.background_writer import BackgroundWriter
from seedsight.files import try_lock
from seedsight.media.addresses import hide_passwords
from seedsight.records.lots import Feed, pass_lock, start_pass
from seedsight.records.store import StoreError, open_store, store_path
from seedsight.sorting.results import KernelResult, RunInfo
from seedsight.sorting.safety.alarms import Alarm

MAX_WAITING_KERNELS = 200_000
MAX_ROWS_A_STATEMENT = 256


@dataclass(frozen=True)
class _End:
    duration_s: float
    finished: bool


class StoreRecorder:
    """The sorter's Recorder. What cannot be written waits in memory and is tried again."""

    def __init__(self, path: Path, lot: str, info: RunInfo, feed: Feed = Feed.NEW) -> None:
        self._path = store_path(path)
        with ExitStack() as self._resources:
            self._store = self._resources.enter_context(open_store(path, create=True))
            self.pass_id = start_pass(self._store, lot, info, feed)
            self._resources.enter_context(try_lock(pass_lock(self._store, self.pass_id)))
            self._resources = self._resources.pop_all()
        self._unrecorded = 0
        self._writer = BackgroundWriter(self._path, self._write)

    @property
    def waiting(self) -> int:
        """Kernels and alarms that are not on the disk yet."""
        return len(self._writer.waiting)

    def add_kernels(self, kernels: Sequence[KernelResult]) -> None:
        if self.waiting + len(kernels) > MAX_WAITING_KERNELS:
            self._unrecorded += len(kernels)
        else:
            self._writer.add(kernels)

    def add_alarm(self, alarm: Alarm) -> None:
        self._add_alarm(alarm, None)

    def clear_alarm(self, alarm: Alarm, time_s: float) -> None:
        self._add_alarm(alarm, float(time_s))

    def fault(self) -> str | None:
        return self._writer.fault()

    def close(self, duration_s: float, finished: bool = True) -> None:
        with self._resources:
            self._writer.add([_End(duration_s, finished)])
            self._writer.close()
        lost = self._unrecorded + sum(isinstance(item, KernelResult) for item in self._writer.waiting)
        if lost or self._writer.error:
            cause = self._writer.error or f"{self._path} could not be written for too long"
            raise StoreError(f"{cause}; the records of this pass lack {lost:,} kernels")

    def _write(self, items: list[KernelResult | tuple[object, ...] | _End]) -> None:
        kernels = [item for item in items if isinstance(item, KernelResult)]
        alarms = [item for item in items if isinstance(item, tuple)]
        end = items[-1] if isinstance(items[-1], _End) else _End(0.0, finished=False)
        clean = sum(kernel.bin == "clean" for kernel in kernels)
        duration_s = float(max([end.duration_s, *(kernel.centre_time_s for kernel in kernels)]))
        with self._store:
            self._insert_kernels(kernels)
            self._store.executemany("INSERT OR REPLACE INTO alarms VALUES (?, ?, ?, ?, ?, ?)", alarms)
            self._store.execute(
                """UPDATE passes SET kernels = kernels + ?, clean = clean + ?, unrecorded = ?,
                                     duration_s = MAX(duration_s, ?), finished = ? WHERE id = ?""",
                (len(kernels), clean, self._unrecorded, duration_s, end.finished, self.pass_id),
            )

    def _insert_kernels(self, kernels: list[KernelResult]) -> None:
        _insert(self._store, "kernels", [(self.pass_id, *_kernel_row(kernel)) for kernel in kernels])
        pictures = [
            (self.pass_id, int(kernel.number), *_picture_row(kernel.picture))
            for kernel in kernels
            if kernel.picture is not None and kernel.picture.size
        ]
        _insert(self._store, "kernel_pictures", pictures)

    def _add_alarm(self, alarm: Alarm, cleared_s: float | None) -> None:
        message = hide_passwords(alarm.message)
        self._writer.add([(self.pass_id, float(alarm.time_s), alarm.kind, message, alarm.rejects, cleared_s)])


def _kernel_row(kernel: KernelResult) -> tuple[object, ...]:
    # SQLite would store a NumPy number as bytes.
    return (
        int(kernel.number),
        int(kernel.lane),
        float(kernel.centre_time_s),
        kernel.bin,
        kernel.reason.value,
        float(kernel.glow),
        float(kernel.fluorescent_chance),
        float(kernel.length_mm),
        int(kernel.sightings),
        None if kernel.latency_ms is None else float(kernel.latency_ms),
    )


def _picture_row(picture: np.ndarray) -> tuple[int, bytes, int]:
    return picture.shape[1], picture.tobytes(), picture[0, 0].size


def _insert(store: sqlite3.Connection, table: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Insert many rows a statement: `executemany` would fight the sorter for the GIL after every row."""
    while rows:
        # Powers of two keep the number of compiled statements small.
        count = min(MAX_ROWS_A_STATEMENT, 1 << (len(rows).bit_length() - 1))
        slots = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
        store.execute(f"INSERT INTO {table} VALUES {slots}", list(chain.from_iterable(rows[:count])))
        rows = rows[count:]
