"""Signs that the lot is unlike the references, or that good seed is being lost."""

import math
from collections import Counter, deque

from seedsight.sorting.results import CLEAN_REASONS, Reason, meanings
from seedsight.sorting.rig import RigCalibration, Sorting
from seedsight.sorting.safety.alarms import AlarmKind, Finding, name_lanes
from seedsight.sorting.verdicts import Limits
from seedsight.sorting.vision.sightings import Sighting

USUAL_WIDTHS = (0.4, 0.6)
"""A narrow and a typical kernel, in kernel lengths, for a rig that has not measured them."""
LOST_SHARE = 0.2
_PLAIN_SPREADS = 4
_BEYOND_TWO_SPREADS = 0.023
_PLAIN_TAIL = 0.0002
_NARROW_TAIL, _UNMEASURED_NARROW_TAIL = 0.07, 0.09
_AFTER_BROKEN, _AFTER_BETWEEN = 100, 1000
"""For how many kernels a finding makes the verdicts stricter."""
_RECENT = 400
_CHECK_EVERY = 8
_AVOIDABLE = {
    Reason.TOO_DIM, Reason.ODD_COLOUR, Reason.DOUBTFUL, Reason.UNRECOGNISED, Reason.BARELY_SEEN,
    Reason.ROLLING, Reason.OFF_LANE, Reason.CROWDED, Reason.LATE, Reason.UNFAMILIAR,
}  # fmt: skip


class RareKind:
    """Tells when kernels of a kind that should be rare come too often."""

    def __init__(self) -> None:
        self.kernels, self._expected = 0, 0.0
        self._met: deque[tuple[int, float, int]] = deque(maxlen=40)

    @property
    def usual_share(self) -> float:
        return self._expected / self.kernels

    def add(self, is_one: bool, usual_chance: float, lane: int) -> bool:
        self.kernels, self._expected = self.kernels + 1, self._expected + usual_chance
        if is_one:
            self._met.append((self.kernels, self._expected, lane))
        return is_one

    def excess(self, below_chance: float, times: float = 1, extra_share: float = 0) -> str | None:
        """Say how many came lately and where, if chance would hardly give that even with the allowances."""
        met = list(self._met)
        for start in range(len(met) - 2):
            kernels, expected, _ = met[start]
            later, among = len(met) - start - 1, self.kernels - kernels
            mean = times * (self._expected - expected) + extra_share * among
            # Well above its mean, a Poisson tail is about its first term.
            chance = math.exp(later * math.log(mean) - mean - math.lgamma(later + 1))
            if later > 1.5 * mean and chance < below_chance:
                where = name_lanes(lane for _, _, lane in met[start:])
                return f"{later + 1} of the last {among + 1} kernels, in {where},"
        return None

    def forget(self) -> None:
        self._met.clear()


class LotChecks:
    """For a rig that sorts by glow."""

    def __init__(self, calibration: RigCalibration, sorting: Sorting) -> None:
        self._glow = glow = calibration.glow
        self._ratio, view = RatioWatch(calibration, sorting), calibration.view
        self._widths_px = view.widths_px or tuple(share * view.kernel_px for share in USUAL_WIDTHS)
        self._narrow_tail = _NARROW_TAIL if view.widths_px else _UNMEASURED_NARROW_TAIL
        marker = glow.fluorescent[0]
        beyond_plain = glow.plain.glow_at(_PLAIN_SPREADS)
        self._gap = beyond_plain, marker.glow_at(-2)
        self._marker_limit = marker.glow_at(3)
        marker_tail = max(_BEYOND_TWO_SPREADS, glow.dim_share)
        self._gap_odds = marker_tail / max(1 - marker_tail, 0.01)
        self._between, self._narrow = RareKind(), RareKind()
        self._broken_until = self._between_until = 0

    def limits(self) -> Limits:
        """Stricter while the lot is known to hold kernels that the references did not."""
        glow, (narrow_px, typical_px) = self._glow, self._widths_px
        between = self._between.kernels < self._between_until
        return Limits(
            glow=min(glow.threshold, glow.plain.glow_at(1)) if between else glow.threshold,
            # A large piece is as wide as a small kernel.
            width_px=typical_px if self._narrow.kernels < self._broken_until else 0.55 * narrow_px,
        )

    def add(self, sighting: Sighting, lane: int) -> Finding | None:
        """Take the first sighting of each lone, recognised kernel."""
        drifted = self._ratio.add(sighting)
        narrow = sighting.width_px < self._widths_px[0]
        # A glowing kernel's halo widens it, and a faint one shows only in part.
        outlined = (
            sighting.glow <= self._glow.threshold
            and sighting.brightness > 0.7 * self._glow.plain_brightness.glow
        )
        if (
            outlined
            and self._narrow.add(narrow, self._narrow_tail, lane)
            and (many := self._narrow.excess(1e-4))
        ):
            self._broken_until = self._narrow.kernels + _AFTER_BROKEN
            return AlarmKind.BROKEN_KERNELS, f"{many} were narrow, like broken ones"
        of_dimmest_marker = self._gap[1] <= sighting.glow < self._marker_limit
        usual_chance = self._gap_odds if of_dimmest_marker else _PLAIN_TAIL
        if self._between.add(self._gap[0] < sighting.glow < self._gap[1], usual_chance, lane):
            between = "glowed more than the plain references and less than the fluorescent ones"
            if many := self._between.excess(1e-5, times=3, extra_share=0.01):
                return AlarmKind.DIM_GLOW, f"{many} {between}"
            # The commoner such kernels are among the references, the more often chance gets to try.
            if many := self._between.excess(0.02 * min(1, 2 * _PLAIN_TAIL / self._between.usual_share)):
                self._between_until = self._between.kernels + _AFTER_BETWEEN
                return AlarmKind.BETWEEN_REFERENCES, f"{many} {between}"
        return drifted

    def forget(self) -> None:
        """Drop what was measured under a light that is known to have been wrong."""
        self._between.forget()
        self._ratio.forget()


class RatioWatch:
    """Tells when the share of kernels to reject drifts from what the rig expects."""

    def __init__(self, calibration: RigCalibration, sorting: Sorting) -> None:
        self._glow, self._expected_share = calibration.glow, sorting.glowing_share
        self._verb = "glowed" if calibration.kinds.by_glow else f"looked {calibration.kinds.reject}"
        self._above: deque[bool] = deque(maxlen=_RECENT)
        self._kernels = 0

    def add(self, sighting: Sighting) -> Finding | None:
        """Take the first sighting of each lone, recognised kernel."""
        self._above.append(sighting.glow > self._glow.threshold)
        self._kernels, count = self._kernels + 1, len(self._above)
        if self._kernels % _CHECK_EVERY or not self._expected_share or count < 50:
            return None
        expected, found = 1 - (1 - self._expected_share) * self._glow.kept_share, sum(self._above) / count
        if abs(found - expected) > 0.02 + 4 * math.sqrt(expected * (1 - expected) / count):
            return (
                AlarmKind.RATIO,
                f"{found:.0%} of the last {count} kernels {self._verb}, not {expected:.0%}",
            )
        return None

    def forget(self) -> None:
        self._above.clear()


class YieldWatch:
    """Tells when far more good seed is rejected than calibration predicted."""

    def __init__(self, calibration: RigCalibration) -> None:
        self._kept_share, self._meanings = calibration.glow.kept_share, meanings(calibration.kinds)
        self._outcomes: deque[tuple[Reason, int]] = deque(maxlen=100)
        self._finished = 0

    def add(self, reason: Reason, lane: int) -> Finding | None:
        """Take every kernel's final reason."""
        if reason not in CLEAN_REASONS and reason not in _AVOIDABLE:
            return None
        self._outcomes.append((reason, lane))
        self._finished += 1
        if self._finished % _CHECK_EVERY or len(self._outcomes) < 40:
            return None
        lost = Counter(reason for reason, _ in self._outcomes if reason not in CLEAN_REASONS)
        if lost.total() < (LOST_SHARE + 1 - self._kept_share) * len(self._outcomes):
            return None
        commonest = lost.most_common(1)[0][0]
        where = name_lanes(lane for reason, lane in self._outcomes if reason is commonest)
        return (
            AlarmKind.LOST_YIELD,
            f"{lost.total()} of the last {len(self._outcomes)} kernels that may be good were rejected, most "
            f"as '{commonest.replace('_', ' ')}' in {where} ({self._meanings[commonest].lower()})",
        )
