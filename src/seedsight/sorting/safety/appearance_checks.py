"""What kernels show about the light and the lot, on a rig that sorts by appearance.

Under another light, a kernel to reject can look like one to keep. The bare belt shows most changes at once.
A black belt shows none, so the kernels' own colours are held against the references too.
"""

import math
from collections import deque
from collections.abc import Sequence
from statistics import median

from seedsight.sorting.calibration.glow import GlowOdds
from seedsight.sorting.results import Reason
from seedsight.sorting.rig import BRIGHT_BELT, RigCalibration, Sorting
from seedsight.sorting.safety.alarms import AlarmKind, Finding, name_lanes
from seedsight.sorting.safety.lot_checks import RareKind, RatioWatch
from seedsight.sorting.verdicts import judge_look
from seedsight.sorting.vision.exposure import lamp_is_watched
from seedsight.sorting.vision.looks import opponent_logs
from seedsight.sorting.vision.sightings import Sighting
from seedsight.sorting.vision.tracking import Sighted, Track

_MEDIANS_OF = (8, 24)
"""Few kernels show a large change at once, and more show a small one."""
_BEYOND_MOST = 1.75
"""In spreads. Beyond this lie under 5% of the references, however they are spread."""
_USUALLY_UNFAMILIAR = 0.05


class _Drift:
    """How far the latest kernels' brightness and hues lie from where they should."""

    def __init__(self, allowed: Sequence[float], references: float) -> None:
        self._axes = [(limit, list[float](), list[float]()) for limit in allowed]
        """For each, the change that is allowed, the latest offsets, and the same in spreads."""
        self._chances = {
            count: max(1.25 * (4.5 / math.sqrt(count) + 2 / math.sqrt(references)), _BEYOND_MOST)
            for count in _MEDIANS_OF
        }

    def add(self, offsets: Sequence[float], spreads: Sequence[float]) -> str | None:
        """Say what has changed, if that is more than is allowed and more than chance would give."""
        changes = []
        for axis, (offset, spread) in enumerate(zip(offsets, spreads, strict=True)):
            allowed, latest, in_spreads = self._axes[axis]
            latest.append(offset)
            in_spreads.append(offset / max(spread, 1e-3))
            del latest[: -_MEDIANS_OF[-1]], in_spreads[: -_MEDIANS_OF[-1]]
            for count, chance in self._chances.items() if abs(offset) > allowed else ():
                if (
                    len(latest) >= count
                    and abs(change := median(latest[-count:])) > allowed
                    and abs(median(in_spreads[-count:])) > chance
                ):
                    changes.append(
                        "have another colour" if axis else f"have {math.exp(change):.0%} of their brightness"
                    )
        return changes[0] if changes else None


class AppearanceChecks:
    """`KernelChecks` for a rig that sorts by appearance or by a model."""

    def __init__(self, calibration: RigCalibration, sorting: Sorting) -> None:
        assert calibration.appearance
        self._calibration, self._learnt, self._sorting = calibration, calibration.appearance, sorting
        self._odds, self._ratio = GlowOdds(calibration.glow), RatioWatch(calibration, sorting)
        # A model's scores say nothing of how often it is wrong, but the references did.
        self._least_chance = 1 - self._learnt.purity if self._learnt.model_sha256 else 0
        light = calibration.light
        self._light_shows = lamp_is_watched(light) and light.lamp_level >= BRIGHT_BELT
        self._unfamiliar = RareKind()
        self.forget()

    def add(self, sighted: Sighted, lane: int) -> list[Finding | None]:
        track, sighting, first = sighted
        if track.shared:
            return []
        colour = self._colour(sighting)
        if not first:
            earlier = self._colour(next(iter(track.sightings.values())))
            change = self._crossing.add(
                [a - b for a, b in zip(colour, earlier, strict=True)], [0] * len(colour)
            )
            return [(AlarmKind.LAMP, f"kernels {change} by the end of the view")] if change else []
        look = self._learnt.looks[self._odds(sighting.glow) >= 0.5]
        # A lane's own colour can excuse a difference, and is too roughly known to make one.
        colours = zip(colour, look.colour, self._learnt.lane_colours[lane - 1], strict=True)
        offsets = [min(now - usual, now - usual - own, key=abs) for now, usual, own in colours]
        found = [self._check_lot(sighting, lane), self._ratio.add(sighting)]
        for where, drift in (("all lanes", self._drifts[0]), (name_lanes([lane]), self._drifts[lane])):
            if change := drift.add(offsets, look.colour_spreads):
                found.append((AlarmKind.LAMP, f"kernels in {where} {change}, against the references"))
        return found

    def judge(self, track: Track) -> tuple[Reason, float]:
        chance = max(self._odds(track.glow), self._least_chance)
        return judge_look(track, self._calibration, reject_chance=chance), chance

    def proves(self, track: Track, lane: int) -> bool:
        """A changed light raises an alarm, so it is proven once there has been enough to raise one."""
        return self._light_shows or len(self._strange) >= min(_MEDIANS_OF)

    def note_outcome(self, lane: int, *, proven: bool) -> Finding | None:
        return None

    def forget(self) -> None:
        drop, lanes = self._sorting.lamp_drop, len(self._calibration.view.lanes_px)
        if self._light_shows and not self._sorting.lamp_patch_px:
            drop *= 2  # the belt shows smaller changes better, and a lot has its own drift
        references = min(self._learnt.keep.count, sum(group.count for group in self._learnt.reject))
        self._drifts = [_Drift((drop, drop / 2, drop / 2), references) for _ in range(lanes + 1)]
        """Of all lanes together, and then of each."""
        self._crossing = _Drift((1.5 * drop, drop, drop), references)
        self._strange: deque[bool] = deque(maxlen=max(_MEDIANS_OF))
        self._unfamiliar.forget()
        self._ratio.forget()

    def _colour(self, sighting: Sighting) -> list[float]:
        return opponent_logs(sighting.measures.means[sighting.row], self._learnt.floor).tolist()

    def _check_lot(self, sighting: Sighting, lane: int) -> Finding | None:
        """Some kernels of a third kind may look enough like those to keep, so its presence is told."""
        self._strange.append(sighting.strange)
        unlike = "were unlike both references"
        if (count := sum(self._strange)) > max(len(self._strange) / 2, min(_MEDIANS_OF) - 2):
            return AlarmKind.UNLIKE_REFERENCES, f"{count} of the last {len(self._strange)} kernels {unlike}"
        usual = max(_USUALLY_UNFAMILIAR, 2 / self._learnt.keep.count)
        if self._unfamiliar.add(sighting.strange, usual, lane) and (many := self._unfamiliar.excess(1e-5)):
            return AlarmKind.UNFAMILIAR_KERNELS, f"{many} {unlike}"
        return None
