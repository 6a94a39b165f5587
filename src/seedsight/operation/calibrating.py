"""Calibrating a rig from videos, its live camera or its simulation."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from seedsight.errors import InputError
from seedsight.media.frames import Frame, FrameSource
from seedsight.media.video import VideoFile
from seedsight.operation.equipment import load_detector, open_recording, open_rig_camera, simulated_equipment
from seedsight.simulation.faults import Fault, FaultKind
from seedsight.sorting.calibration.result import CalibrationResult, fit_appearance, fit_glow
from seedsight.sorting.calibration.steps import (
    Footage,
    measure_dark,
    measure_flat,
    study_keep,
    study_lamp_off,
    study_reject,
)
from seedsight.sorting.rig import MEASURED, Rig, Simulation
from seedsight.sorting.rig_file import change_rig

LIVE_SECONDS = 60.0
SIMULATED_DROPS = 300
LAMP_OFF_DROPS = 24


class Step(StrEnum):
    DARK = "dark"
    FLAT = "flat"
    KEEP = "keep"
    LAMP_OFF = "lamp_off"
    REJECT = "reject"

    def name_on(self, rig: Rig) -> str:
        """What the step's reference is called."""
        return {Step.KEEP: rig.kinds.keep, Step.REJECT: rig.kinds.reject}.get(self, self.replace("_", "-"))

    def instruction(self, rig: Rig) -> str:
        """What the operator does before it."""
        lamp = "Switch the lamp on" if rig.by_glow else "Leave the light as it is"
        return {
            Step.DARK: "Cap the lens.",
            Step.FLAT: "Uncap the lens, switch the lamps on, and lay a plain matt sheet over the belt.",
            Step.KEEP: f"Clear the belt, start it, and feed only {rig.kinds.keep} kernels to every lane.",
            Step.LAMP_OFF: (
                "Switch the excitation lamp off, leave any fill light on, and feed more plain kernels."
            ),
            Step.REJECT: f"{lamp}, empty the feeder, and feed only {rig.kinds.reject} kernels.",
        }[self]


@dataclass(frozen=True)
class References:
    keep: Footage
    reject: Footage
    """By glow, these are the plain and the fluorescent kernels."""
    dark: Footage | None = None
    flat: Footage | None = None
    lamp_off: Footage | None = None
    """Plain kernels without the excitation lamp. If they lose brightness, they can prove the lamp."""


def uncalibrated(rig: Rig, **sections: dict[str, Any]) -> Rig:
    """A rig to calibrate anew, changed as by `change_rig`. Its old calibration need not fit the changes."""
    return change_rig(rig.model_copy(update=dict.fromkeys(MEASURED)), **sections)


def calibrate_rig(
    rig: Rig,
    references: References,
    before: Callable[[Step], None] = lambda _: None,
    *,
    count_lanes: bool = False,
) -> CalibrationResult:
    """Run every step. `before` is called ahead of each, and can wait for the operator.

    With `count_lanes`, the number of lanes is found from the kernels, whatever the rig says.
    """
    if references.lamp_off and not rig.by_glow:
        raise InputError("a lamp-off reference is only for sorting by glow")
    detector, dark_level, flat = load_detector(rig), 0.0, None
    if references.dark:
        before(Step.DARK)
        dark_level = measure_dark(references.dark, rig)
    if references.flat:
        before(Step.FLAT)
        flat = measure_flat(references.flat, rig, dark_level)
    before(Step.KEEP)
    keep = study_keep(references.keep, rig, detector, dark_level, flat, count_lanes=count_lanes)
    lamp_off = None
    if references.lamp_off:
        before(Step.LAMP_OFF)
        lamp_off = study_lamp_off(references.lamp_off, rig, detector, keep)
    before(Step.REJECT)
    reject = study_reject(references.reject, rig, detector, keep)
    return (
        fit_glow(rig, keep, reject, lamp_off) if rig.by_glow else fit_appearance(rig, keep, reject, detector)
    )


def video_footage(rig: Rig, path: Path) -> Footage:
    return _footage(lambda: open_recording(rig, path))


def video_references(
    rig: Rig,
    keep: Path,
    reject: Path,
    dark: Path | None = None,
    flat: Path | None = None,
    lamp_off: Path | None = None,
) -> References:
    """Check first that all can be read, and that they come from one camera."""
    wanted = picture_format(rig, keep)
    for path in filter(None, (reject, dark, flat, lamp_off)):
        if (found := picture_format(rig, path)) != wanted:
            raise InputError(
                f"{path} is {found}, but {keep} is {wanted}; film and save all references in the same way"
            )
    optional = (video_footage(rig, path) if path else None for path in (dark, flat, lamp_off))
    return References(video_footage(rig, keep), video_footage(rig, reject), *optional)


def rig_references(rig: Rig, seconds: float = LIVE_SECONDS, drops: int = SIMULATED_DROPS) -> References:
    """Film each reference with the rig's own camera for `seconds`, or simulate `drops` of each."""
    if rig.simulated:
        capped = _simulated(rig, 0.0, drops, Fault(FaultKind.LAMP, 0))
        unlit = _simulated(rig, 0.0, min(drops, LAMP_OFF_DROPS), Fault(FaultKind.EXCITATION, 0))
        return References(
            _simulated(rig, 0.0, drops),
            _simulated(rig, 1.0, drops),
            capped,
            lamp_off=unlit if rig.by_glow else None,
        )
    if rig.camera.address is None:
        raise InputError(
            "the rig file names no camera",
            hint="Set its camera.address, or give videos of both references.",
        )
    live = _footage(lambda: open_rig_camera(rig), seconds)
    unlit = _footage(lambda: open_rig_camera(rig), seconds / 3)
    return References(live, live, live, live, unlit if rig.by_glow else None)


class PictureFormat(NamedTuple):
    width: int
    height: int
    grey: bool
    bit_depth: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at {self.bit_depth} bits{', grey' * self.grey}"


def picture_format(rig: Rig, path: Path) -> PictureFormat:
    with closing(open_recording(rig, path)) as source:
        pixels = next(iter(source)).pixels
        bit_depth = source.bit_depth if isinstance(source, VideoFile) else 8 * pixels.itemsize
    return PictureFormat(pixels.shape[1], pixels.shape[0], pixels.ndim == 2, bit_depth)


def _simulated(rig: Rig, glowing: float, drops: int, *faults: Fault) -> Footage:
    seed = (rig.simulation or Simulation()).seed + 1001 + round(glowing)
    sample = change_rig(rig, simulation={"glowing": glowing, "drops": drops, "seed": seed})
    return _footage(lambda: simulated_equipment(sample, faults=faults).open_frames())


def _footage(open_frames: Callable[[], FrameSource], seconds: float = math.inf) -> Footage:
    def frames() -> Iterator[Frame]:
        end_s = None
        with closing(open_frames()) as source:
            for frame in source:
                end_s = frame.time_s + seconds if end_s is None else end_s
                if frame.time_s > end_s:
                    return
                yield frame

    return frames
