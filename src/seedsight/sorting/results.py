"""What a run says about each kernel, and the protocol of whatever keeps it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np

from seedsight.sorting.kinds import BY_GLOW, Kinds
from seedsight.sorting.safety.alarms import Alarm


class Reason(StrEnum):
    """Only PLAIN, or WANTED on a rig that sorts by appearance, goes to the clean bin."""

    PLAIN = "plain"
    FLUORESCENT = "fluorescent"
    WANTED = "wanted"
    UNWANTED = "unwanted"
    UNFAMILIAR = "unfamiliar"
    DOUBTFUL = "doubtful"
    TOO_DIM = "too_dim"
    ODD_COLOUR = "odd_colour"
    BROKEN = "broken"
    LAMP_UNPROVEN = "lamp_unproven"
    DOUBLE = "double"
    UNRECOGNISED = "unrecognised"
    BARELY_SEEN = "barely_seen"
    ROLLING = "rolling"
    OFF_LANE = "off_lane"
    CROWDED = "crowded"
    LATE = "late"
    BELT_CHANGED = "belt_changed"
    ALARM = "alarm"
    PAUSED = "paused"
    STOPPED = "stopped"


CLEAN_REASONS = frozenset({Reason.PLAIN, Reason.WANTED})
_MEANINGS = {
    Reason.PLAIN: "Seen alone and confidently {keep}",
    Reason.FLUORESCENT: "Glows",
    Reason.WANTED: "Seen alone and confidently {keep}",
    Reason.UNWANTED: "Looks like the {reject} references",
    Reason.UNFAMILIAR: "Looks like neither reference",
    Reason.DOUBTFUL: "Its {measure} is above the threshold, though it may be {keep}",
    Reason.TOO_DIM: "Much darker than the {keep} references",
    Reason.ODD_COLOUR: "Its colour is unlike the {keep} references",
    Reason.BROKEN: "Too narrow for a whole kernel, so its marker may have broken off",
    Reason.LAMP_UNPROVEN: "Looks {keep}, but nothing showed that the lamp worked in its lane",
    Reason.DOUBLE: "Touches or covers another kernel",
    Reason.UNRECOGNISED: "Something that the model did not take for a kernel",
    Reason.BARELY_SEEN: "Not seen often enough",
    Reason.ROLLING: "Moved on the belt",
    Reason.OFF_LANE: "Lies across the edge of its lane",
    Reason.CROWDED: "A rejected neighbour could have slipped through with it",
    Reason.LATE: "The gate could not be opened in time",
    Reason.BELT_CHANGED: "The belt changed speed while its gate was due",
    Reason.ALARM: "An alarm was on",
    Reason.PAUSED: "Sorting was paused",
    Reason.STOPPED: "The run ended before it reached the gate",
}


def meanings(kinds: Kinds) -> dict[Reason, str]:
    """Each reason in a few words."""
    names = {"keep": kinds.keep, "reject": kinds.reject, "measure": kinds.measure}
    return {reason: words.format_map(names) for reason, words in _MEANINGS.items()}


def percent_down(share: float) -> str:
    """Rounded down, so that a purity just short of its target never reads as meeting it."""
    return f"{math.floor(share * 100_000 + 1e-9) / 1000:g}%"


@dataclass(frozen=True, slots=True)
class KernelResult:
    number: int
    """From 1, in the order of writing."""
    lane: int
    centre_time_s: float
    """When it crossed the middle of the view, from the start of the run."""
    reason: Reason
    glow: float
    """As the rig's `Score` gives it, corrected for shading and lamp."""
    fluorescent_chance: float
    """The calibration's estimate, from the glow or score alone, that it is of the kind to reject."""
    length_mm: float
    sightings: int
    latency_ms: float | None
    """From the exposure of the newest frame to the sending of the command; None if none was sent."""
    picture: np.ndarray | None
    """A small uint8 crop, grey or RGB, on one fixed brightness scale for the whole run."""

    @property
    def bin(self) -> str:
        return "clean" if self.reason in CLEAN_REASONS else "reject"


class GateOpening(NamedTuple):
    """A gate command as it was finally carried out. Times are from the start of the run."""

    lane: int
    open_s: float
    close_s: float


@dataclass(frozen=True)
class RunInfo:
    source: str
    """The video's name or the camera's address, without any password."""
    rig_text: str
    model_sha256: str
    lanes: int
    glow_threshold: float
    purity_target: float
    simulated: bool
    has_gates: bool
    kinds: Kinds = field(default=BY_GLOW, kw_only=True)


class Recorder(Protocol):
    """Called from the sorting loop, so no method but `close` may wait for a disk."""

    def add_kernels(self, kernels: Sequence[KernelResult]) -> None: ...

    def add_alarm(self, alarm: Alarm) -> None: ...

    def clear_alarm(self, alarm: Alarm, time_s: float) -> None: ...

    def fault(self) -> str | None:
        """Why records cannot be written just now, such as a full disk. Called for every frame."""

    def close(self, duration_s: float, finished: bool = True) -> None:
        """Write what is left, and raise SeedsightError if anything was lost."""
