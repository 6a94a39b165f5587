"""What the agent drives and reads, and a stand-in that only keeps a log."""

import csv
from pathlib import Path
from typing import NamedTuple, Protocol

from seedsight.sorting.ports import host_now_s


class Outputs(Protocol):
    """Every gate is at reject once this is made, and again once it is closed."""

    lanes: int
    emulated: bool
    switch_limits_s: dict[int, float]
    """For each lane with a position switch, how long its paddle may take."""

    def move(self, lane: int, to_clean: bool) -> None: ...

    def at_reject(self, lane: int) -> bool:
        """Read a lane's position switch."""

    def encoder_counts(self) -> int | None:
        """Count whole pulses of the encoder, each of which is four edges. None if there is no encoder."""

    def beam_counts(self) -> dict[int, int]:
        """For each lane with a beam sensor, count the kernels that have fallen into clean."""

    def show_alive(self) -> None:
        """Called many times a second, for as long as the agent's loop runs."""

    def close(self) -> None: ...


class Move(NamedTuple):
    time_s: float
    """On `host_now_s`, which all processes of one computer share."""
    lane: int
    to_clean: bool


class EmulatedOutputs:
    """Moves nothing, and appends a CSV row for every move that it is asked for."""

    emulated = True

    def __init__(self, log: Path, lanes: int) -> None:
        self.lanes = lanes
        self.switch_limits_s: dict[int, float] = {}
        self._open_lanes: set[int] = set()
        self._log = log.open("a", encoding="utf-8", buffering=1)
        if self._log.tell() == 0:
            self._log.write("time_s,lane,position\n")
        for lane in range(1, lanes + 1):
            self.move(lane, False)

    def move(self, lane: int, to_clean: bool) -> None:
        (self._open_lanes.add if to_clean else self._open_lanes.discard)(lane)
        self._log.write(f"{host_now_s():.6f},{lane},{'clean' if to_clean else 'reject'}\n")

    def at_reject(self, lane: int) -> bool:
        return lane not in self._open_lanes

    def encoder_counts(self) -> None:
        return None

    def beam_counts(self) -> dict[int, int]:
        return {}

    def show_alive(self) -> None:
        pass

    def close(self) -> None:
        for lane in sorted(self._open_lanes):
            self.move(lane, False)
        self._log.close()


def read_moves(log: Path) -> list[Move]:
    with log.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return [Move(float(row["time_s"]), int(row["lane"]), row["position"] == "clean") for row in rows]
