"""The checks that learn from kernels while those are still in view, and the verdict that they allow."""

from typing import Protocol

from seedsight.sorting.calibration.glow import GlowOdds
from seedsight.sorting.results import Reason
from seedsight.sorting.rig import RigCalibration, Sorting
from seedsight.sorting.safety.alarms import Finding
from seedsight.sorting.safety.appearance_checks import AppearanceChecks
from seedsight.sorting.safety.lamp_proof import LampProof
from seedsight.sorting.safety.light_checks import LaneLight
from seedsight.sorting.safety.lot_checks import LotChecks
from seedsight.sorting.verdicts import judge
from seedsight.sorting.vision.tracking import Sighted, Track


class KernelChecks(Protocol):
    def add(self, sighted: Sighted, lane: int) -> list[Finding | None]:
        """Take each sighting of a recognised kernel that lies wholly in one lane."""

    def judge(self, track: Track) -> tuple[Reason, float]:
        """What the kernel itself shows, and the chance that it is of the kind to reject."""

    def proves(self, track: Track, lane: int) -> bool:
        """Whether the light is known to have been right when the kernel was seen."""

    def note_outcome(self, lane: int, *, proven: bool) -> Finding | None:
        """Take the last word on each kernel that waited for that proof."""

    def forget(self) -> None:
        """Drop what was measured under a light that is known to have been wrong."""


def kernel_checks(calibration: RigCalibration, sorting: Sorting) -> KernelChecks:
    return (AppearanceChecks if calibration.appearance else GlowChecks)(calibration, sorting)


class GlowChecks:
    def __init__(self, calibration: RigCalibration, sorting: Sorting) -> None:
        self._calibration, self._odds = calibration, GlowOdds(calibration.glow)
        self._lamp, self._lot = LampProof(calibration, sorting), LotChecks(calibration, sorting)
        self._lanes = [LaneLight(calibration, lane + 1) for lane in range(len(calibration.view.lanes_px))]

    def add(self, sighted: Sighted, lane: int) -> list[Finding | None]:
        found = [self._lamp.add(sighted, lane)]
        if not sighted.track.shared:
            found.append(self._lanes[lane - 1].add(sighted))
            found.append(self._lot.add(sighted.sighting, lane) if sighted.first else None)
        return found

    def judge(self, track: Track) -> tuple[Reason, float]:
        chance = self._odds(track.glow)
        return judge(track, self._calibration, fluorescent_chance=chance, limits=self._lot.limits()), chance

    def proves(self, track: Track, lane: int) -> bool:
        return self._lamp.proves(track, lane)

    def note_outcome(self, lane: int, *, proven: bool) -> Finding | None:
        return self._lamp.note_outcome(lane, proven=proven)

    def forget(self) -> None:
        self._lamp.forget()
        self._lot.forget()
        for lane in self._lanes:
            lane.forget()
