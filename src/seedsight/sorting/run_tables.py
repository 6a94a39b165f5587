"""A run's kernels.csv, events.csv and gates.csv, which grow as it goes and get their names when it ends."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from seedsight.background_writer import BackgroundWriter
from seedsight.errors import SeedsightError
from seedsight.files import spreadsheet_safe
from seedsight.media.addresses import hide_passwords
from seedsight.sorting.results import GateOpening, KernelResult
from seedsight.sorting.safety.alarms import Alarm

KERNELS, EVENTS, GATES = "kernels.csv", "events.csv", "gates.csv"
KERNEL_COLUMNS = (
    "number", "lane", "centre_time_s", "bin", "reason", "glow", "fluorescent_chance", "length_mm",
    "sightings", "latency_ms",
)  # fmt: skip
EVENT_COLUMNS = ("time_s", "event", "kind", "message")


def partial_path(path: Path) -> Path:
    return path.with_suffix(".partial.csv")


class _Table(BackgroundWriter[Sequence[object]]):
    def __init__(self, path: Path, header: Sequence[str]) -> None:
        self._file, self._written_bytes = partial_path(path).open("wb", buffering=0), 0
        super().__init__(path, self._append)
        self.add([header])

    def finish(self, whole: bool) -> None:
        self.close()
        self._file.close()
        if whole and not self.error:
            partial_path(self._path).replace(self._path)

    def _append(self, rows: list[Sequence[object]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        self._file.seek(self._written_bytes)  # back over any part that a full disk accepted
        content = text.getvalue().encode()
        while content:
            content = content[self._file.write(content) :]
        self._written_bytes = self._file.tell()


class RunTables:
    """A Recorder."""

    def __init__(self, folder: Path, *, has_gates: bool, by_glow: bool = True) -> None:
        names = {} if by_glow else {"glow": "score", "fluorescent_chance": "unwanted_chance"}
        self._kernels = _Table(folder / KERNELS, [names.get(name, name) for name in KERNEL_COLUMNS])
        self._events = _Table(folder / EVENTS, EVENT_COLUMNS)
        self._gates = _Table(folder / GATES, GateOpening._fields) if has_gates else None
        self._tables = [table for table in (self._kernels, self._events, self._gates) if table]
        self.alarms: list[Alarm] = []

    def add_kernels(self, kernels: Sequence[KernelResult]) -> None:
        self._kernels.add(
            (
                *(k.number, k.lane, f"{k.centre_time_s:.4f}", k.bin, k.reason, f"{k.glow:.2f}"),
                *(f"{k.fluorescent_chance:.3g}", f"{k.length_mm:.1f}", k.sightings),
                "" if k.latency_ms is None else f"{k.latency_ms:.2f}",
            )
            for k in kernels
        )

    def add_openings(self, openings: Sequence[GateOpening]) -> None:
        if self._gates:
            self._gates.add((lane, f"{open_s:.4f}", f"{close_s:.4f}") for lane, open_s, close_s in openings)

    def add_event(self, time_s: float, event: str, kind: str = "", message: str = "") -> None:
        self._events.add([(f"{time_s:.4f}", event, kind, spreadsheet_safe(hide_passwords(message)))])

    def add_alarm(self, alarm: Alarm) -> None:
        self.alarms.append(alarm)
        self.add_event(alarm.time_s, "alarm" if alarm.rejects else "warning", alarm.kind, alarm.message)

    def clear_alarm(self, alarm: Alarm, time_s: float) -> None:
        self.add_event(time_s, "cleared" if alarm.rejects else "passed", alarm.kind)

    def fault(self) -> str | None:
        return next(filter(None, (table.fault() for table in self._tables)), None)

    def close(self, duration_s: float, finished: bool = True) -> None:
        """The tables of an unfinished run keep their partial names."""
        for table in self._tables:
            table.finish(finished)
        if problem := self.fault():
            raise SeedsightError(problem)
