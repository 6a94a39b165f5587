"""Alarms, which send everything to reject until they are cleared, and warnings, which do not."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class AlarmKind(StrEnum):
    LAMP = "lamp"
    SATURATION = "saturation"
    STRAY_LIGHT = "stray_light"
    FROZEN_FRAMES = "frozen_frames"
    LOST_FRAMES = "lost_frames"
    CAMERA_LOST = "camera_lost"
    HOST_LATE = "host_late"
    LINK = "link"
    LATE_CLOSE = "late_close"
    UNCONFIRMED_CLOSE = "unconfirmed_close"
    STUCK_PADDLE = "stuck_paddle"
    ENCODER = "encoder"
    RECORDS = "records"
    BELT_REVERSED = "belt_reversed"
    BELT = "belt"
    UNPROVEN_SPEED = "unproven_speed"
    DROPPED_FRAMES = "dropped_frames"
    LATE_COMMANDS = "late_commands"
    RATIO = "ratio"
    BLACK_LEVEL = "black_level"
    LAMP_UNPROVEN = "lamp_unproven"
    DIM_GLOW = "dim_glow"
    BETWEEN_REFERENCES = "between_references"
    BROKEN_KERNELS = "broken_kernels"
    LOST_YIELD = "lost_yield"
    BIN_IN_DOUBT = "bin_in_doubt"
    UNLIKE_REFERENCES = "unlike_references"
    UNFAMILIAR_KERNELS = "unfamiliar_kernels"


WARNINGS = frozenset(
    {
        AlarmKind.BELT,
        AlarmKind.UNPROVEN_SPEED,
        AlarmKind.DROPPED_FRAMES,
        AlarmKind.LATE_COMMANDS,
        AlarmKind.RATIO,
        AlarmKind.BLACK_LEVEL,
        AlarmKind.LAMP_UNPROVEN,
        AlarmKind.BETWEEN_REFERENCES,
        AlarmKind.BROKEN_KERNELS,
        AlarmKind.LOST_YIELD,
        AlarmKind.UNFAMILIAR_KERNELS,
    }
)
SPOILS_BIN = frozenset(
    {AlarmKind.LATE_CLOSE, AlarmKind.UNCONFIRMED_CLOSE, AlarmKind.STUCK_PADDLE, AlarmKind.BIN_IN_DOUBT}
)
DOUBTS_VERDICTS = frozenset({AlarmKind.LAMP, AlarmKind.DIM_GLOW, AlarmKind.UNLIKE_REFERENCES})
"""Their causes can be older than the alarm, so kernels that were let through may have been ones to reject."""
LIGHT_FAULTS = DOUBTS_VERDICTS | {AlarmKind.SATURATION, AlarmKind.STRAY_LIGHT}
ADVICE = {
    AlarmKind.LAMP: "Check the lamp, any filter and the lens. For another light or lot, calibrate again.",
    AlarmKind.SATURATION: "Check the exposure and that any filter is on the lens.",
    AlarmKind.STRAY_LIGHT: "Close the housing and clean the belt.",
    AlarmKind.FROZEN_FRAMES: "Restart the camera.",
    AlarmKind.LOST_FRAMES: "Check the camera's cable, or lower the frame rate.",
    AlarmKind.CAMERA_LOST: "Plug the camera in again; the sorter reconnects by itself.",
    AlarmKind.HOST_LATE: "Close other programs on this computer, or lower the frame rate.",
    AlarmKind.LINK: "Check the cable to the Pi and that the agent is running.",
    AlarmKind.LATE_CLOSE: "Any kernel may have passed, so sort the clean bin again. Check the Pi's load.",
    AlarmKind.UNCONFIRMED_CLOSE: "It may have stayed open, so sort the clean bin again. Check the Pi.",
    AlarmKind.STUCK_PADDLE: "Stop the feeder, free the paddle, and sort that lane's clean bin again.",
    AlarmKind.ENCODER: "Check the encoder's wheel and wiring, and belt.encoder_mm_per_count.",
    AlarmKind.RECORDS: "Free some disk space.",
    AlarmKind.BELT_REVERSED: "Run the belt forwards. If the camera was turned, calibrate again.",
    AlarmKind.BELT: "Check the belt's drive and tension.",
    AlarmKind.UNPROVEN_SPEED: "The gates stay shut. Change the speed, or prove the timing at this one.",
    AlarmKind.DROPPED_FRAMES: "Check the camera's cable, or lower the frame rate.",
    AlarmKind.LATE_COMMANDS: "Check the network to the Pi, or raise gates.lead_ms.",
    AlarmKind.RATIO: "Check that this is the right lot and that the lamp is at full strength.",
    AlarmKind.BLACK_LEVEL: "It is corrected for. If you can, sort the camera's own file.",
    AlarmKind.LAMP_UNPROVEN: (
        "Check the lamp and the lens there. A glowing kernel in the lane would prove the lamp. For lots with "
        "few of those, calibrate with a lamp patch over the lanes, or with plain kernels and the lamp off."
    ),
    AlarmKind.DIM_GLOW: "Check the lamp and the lens. If they are good, calibrate with this lot's marker.",
    AlarmKind.BETWEEN_REFERENCES: "It may be a dimmer marker, so more is rejected. Check the clean bin.",
    AlarmKind.BROKEN_KERNELS: "Narrow kernels are rejected meanwhile. Sieve the lot; check the feeder.",
    AlarmKind.LOST_YIELD: "Check the feeder and the lens. For another camera or variety, calibrate again.",
    AlarmKind.BIN_IN_DOUBT: "Some of them may be of the kind to reject, so sort the clean bin again.",
    AlarmKind.UNLIKE_REFERENCES: "Check the lot, the light and the focus. For other seed, calibrate again.",
    AlarmKind.UNFAMILIAR_KERNELS: "They are rejected, but some of their kind may pass. Check the clean bin.",
}


@dataclass(frozen=True, slots=True)
class Alarm:
    kind: AlarmKind
    message: str
    """What was measured."""
    time_s: float
    """From the start of the run."""

    @property
    def rejects(self) -> bool:
        """False for a warning."""
        return self.kind not in WARNINGS

    @property
    def spoils_bin(self) -> bool:
        """Any kernel may have reached the clean bin, and clearing the alarm does not undo that."""
        return self.kind in SPOILS_BIN

    @property
    def advice(self) -> str:
        return ADVICE[self.kind]


Finding = tuple[AlarmKind, str]


def name_lanes(lanes: Iterable[int]) -> str:
    *others, last = sorted(set(lanes))
    return f"lanes {', '.join(map(str, others))} and {last}" if others else f"lane {last}"


WARNING_S = 10.0
"""A warning goes by itself once it has not been renewed for this long."""


class AlarmBoard:
    """The alarms and warnings that are on, at most one of each kind."""

    def __init__(self) -> None:
        self.active: dict[AlarmKind, Alarm] = {}
        self.rejecting = False
        self._renewed_s: dict[AlarmKind, float] = {}

    def report(self, kind: AlarmKind, message: str, time_s: float) -> Alarm | None:
        """Return the alarm if it is a new one."""
        self._renewed_s[kind] = time_s
        if kind in self.active:
            return None
        alarm = self.active[kind] = Alarm(kind, message, time_s)
        self.rejecting |= alarm.rejects
        return alarm

    def expire(self, time_s: float) -> list[Alarm]:
        old = [
            kind for kind in self.active if kind in WARNINGS and time_s - self._renewed_s[kind] > WARNING_S
        ]
        return [self.active.pop(kind) for kind in old]

    def clear(self) -> list[Alarm]:
        cleared, self.active, self.rejecting = list(self.active.values()), {}, False
        return cleared
