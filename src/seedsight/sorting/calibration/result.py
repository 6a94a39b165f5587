"""Calibration's last step: the threshold, the self-checks, and a plain statement of what they support."""

from dataclasses import dataclass

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.errors import InputError
from seedsight.settings import Section
from seedsight.sorting.calibration.appearance import lane_colours, learn_appearance
from seedsight.sorting.calibration.colour import learn_colour
from seedsight.sorting.calibration.glow import (
    CONFIDENCE,
    ReferenceGlows,
    TradeOff,
    choose_threshold,
    fit_brightness,
    supported_purity,
    trade_off,
)
from seedsight.sorting.calibration.steps import MIN_REFERENCES, KeepStudy, Reference
from seedsight.sorting.results import percent_down
from seedsight.sorting.rig import (
    BRIGHT_BELT,
    Belt,
    BeltView,
    Light,
    Rig,
    RigCalibration,
    calibration_of,
)
from seedsight.sorting.rig_file import change_rig
from seedsight.sorting.safety.alarms import name_lanes
from seedsight.sorting.safety.lamp_proof import patched_lanes, plain_proof_level
from seedsight.sorting.score import BrightestPart, Colours, ColourScore, Score
from seedsight.sorting.vision.looks import Looks
from seedsight.sorting.vision.watcher import STATIONS

FEW_REFERENCES = 100
LITTLE_LOSS = 0.03
REPEATS_SHARE = 0.7
SAME_LIGHT_SHARE = 0.05
_SAME_LIGHT = "film both with the same lamp and exposure, and save both in the same way"
ROUGH_TIMES = 2
"""By how much belt.kernel_mm may miss the measured length."""


@dataclass(frozen=True)
class CalibrationResult:
    """A calibrated rig, and the purity that its references support."""

    rig: Rig
    purity: float
    """What the references support at the chosen threshold, or at best if none holds the target."""
    options: TradeOff
    keep_scores: np.ndarray
    reject_scores: np.ndarray
    """Each reference kernel's glow. By appearance, each distinct one's score while it was held out."""
    notes: tuple[str, ...]

    def statement(self) -> str:
        calibration = calibration_of(self.rig)
        view, glow, kinds = calibration.view, calibration.glow, calibration.kinds
        keep, reject = len(self.keep_scores), len(self.reject_scores)
        references = f"{keep} distinct {kinds.keep} kernels, and {reject} distinct {kinds.reject} ones"
        method = "an estimate from fitted curves" + (
            "" if kinds.by_glow else ", on kernels held out of learning"
        )
        if kinds.by_glow:
            markers = " and ".join(f"{marker.glow / glow.plain.glow:.1f}x" for marker in glow.fluorescent)
            references = (
                f"{keep} {kinds.keep}, glow {glow.plain.glow:.1f}; {reject} {kinds.reject}, "
                f"{markers} that glow"
            )
        elif self.rig.sorting.by == "model":
            method = "an exact bound from the model's mistakes on the references"
        lines = [
            f"Belt: {len(view.lanes_px)} lanes, running {view.direction} at {view.speed_mm_s:.0f} mm/s; "
            f"kernels {_kernel_mm(view, self.rig.belt):.1f} mm long",
            f"References: {references}",
            f"Judged by: {_describe_score(calibration)}",
            f"Threshold: {glow.threshold:.1f}",
            f"Purity supported: {percent(self.purity)} (target {percent(glow.purity_target)}; "
            f"{method}, at {CONFIDENCE:.0%} confidence)",
            f"Good seed lost: {1 - glow.kept_share:.1%} of lone {kinds.keep} kernels "
            f"({glow.kept_share:.1%} kept)",
        ]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])


def percent(share: float) -> str:
    """Of an estimated purity, which is never certain."""
    return percent_down(min(share, 0.99999))


def fit_glow(
    rig: Rig, plain: KeepStudy, fluorescent: Reference, lamp_off: Reference | None = None
) -> CalibrationResult:
    light, colours = _with_lamp(plain.light, plain.reference, fluorescent), plain.reference.measures
    marked = fluorescent.measures
    assert isinstance(colours, Colours) and isinstance(marked, Colours)
    if np.median(marked.peaks.max(1)) < 0.8 * np.median(colours.peaks.max(1)):
        raise InputError(
            "the fluorescent reference is dimmer than the plain one; are they swapped or mixed?",
            hint="To keep the glowing kernels, give them as --keep, and the plain ones as --reject.",
        )
    colour = learn_colour(colours, marked, len(STATIONS)) if light.belt_colour else None
    score = ColourScore(colour) if colour else BrightestPart()
    (plain_glows, plain_levels), (marked_glows, _) = plain.reference.scores(score), fluorescent.scores(score)
    glows = ReferenceGlows.fit(plain_glows, marked_glows, by_hue=bool(colour and colour.by_hue))
    options = trade_off(glows, rig.sorting.glowing_share or 0.5)
    glow = choose_threshold(glows, options, rig.sorting.purity_target)
    glow = glow.model_copy(update={"brightness": fit_brightness(plain_levels)})
    if lamp_off:
        share = _lamp_share(plain.reference, lamp_off, score)
        light = light.model_copy(update={"lamp_share": share})
    measured = _measured(rig, view=plain.view, light=light, glow=glow, colour=colour)
    notes = _lamp_notes(calibration_of(measured), filmed_lamp_off=lamp_off is not None)
    return _result(measured, plain.reference, glows, options, notes)


def fit_appearance(rig: Rig, keep: KeepStudy, reject: Reference, detector: Detector) -> CalibrationResult:
    looks, other_looks, kinds = keep.reference.measures, reject.measures, rig.kinds
    assert isinstance(looks, Looks) and isinstance(other_looks, Looks)
    light = _with_lamp(keep.light, keep.reference, reject)
    _refuse_other_light(keep.reference.belt_colour, reject.belt_colour)
    learnt = learn_appearance(rig, looks, other_looks, detector if rig.sorting.by == "model" else None)
    view = keep.view.model_copy(update={"longest_px": max(keep.view.longest_px, reject.longest_px)})
    colours = lane_colours(learnt.calibration, (keep.reference, reject), view)
    appearance = learnt.calibration.model_copy(update={"lane_colours": colours})
    measured = _measured(rig, view=view, light=light, appearance=appearance)
    distinct, notes = (len(learnt.scores.plain_glows), len(learnt.scores.marked_glows)), []
    for name, count, filmed in zip((kinds.keep, kinds.reject), distinct, (looks, other_looks), strict=True):
        if count < REPEATS_SHARE * (passes := len(filmed.means) // len(STATIONS)):
            notes.append(
                f"the {name} reference repeats itself: its {passes} kernels are only about {count} different "
                "ones, and the purity counts each once. Feeding a sample again adds little; use "
                "other kernels."
            )
    if learnt.shared > min(distinct) / 2:
        notes.append("both references show the same kernels; film one sample of each kind.")
    if light.lamp_level < BRIGHT_BELT:
        notes.append(
            "the belt is too dark to show a small change of the light, so only the kernels can show it. "
            "A matt white lamp patch in the picture would show it at once."
        )
    return _result(measured, keep.reference, learnt.scores, learnt.options, notes)


def _measured(rig: Rig, *, view: BeltView, **sections: Section | None) -> Rig:
    dumps = {name: section.model_dump() for name, section in sections.items() if section}
    return change_rig(rig, belt={"lanes": len(view.lanes_px)}, view=view.model_dump(), **dumps)


def _result(
    rig: Rig, keep: Reference, glows: ReferenceGlows, options: TradeOff, notes: list[str]
) -> CalibrationResult:
    calibration = calibration_of(rig)  # this also refuses what sorting would refuse
    purity = supported_purity(options, calibration.glow.threshold)
    notes = [
        *_threshold_notes(calibration, options, purity, glows),
        *notes,
        *_belt_notes(calibration, keep, rig.belt),
    ]
    return CalibrationResult(rig, purity, options, glows.plain_glows, glows.marked_glows, tuple(notes))


def _refuse_other_light(belt: np.ndarray, other_belt: np.ndarray) -> None:
    """A difference of light would be learnt as the difference between the two kinds."""
    if (np.abs(other_belt - belt) > np.maximum(SAME_LIGHT_SHARE * belt, 1)).any():
        shown = " and ".join("/".join(f"{level:.0f}" for level in one) for one in (belt, other_belt))
        raise InputError(
            f"the light differs between the two references (the belt shows as {shown}); {_SAME_LIGHT}"
        )


def _with_lamp(light: Light, plain: Reference, fluorescent: Reference) -> Light:
    levels = [float(np.median(reference.lamp_levels)) for reference in (plain, fluorescent)]
    if max(levels) >= 1 and min(levels) < 0.8 * max(levels):
        raise InputError(
            f"the light differs between the two references (level {levels[0]:.1f} and {levels[1]:.1f}); "
            f"{_SAME_LIGHT}"
        )
    spread = max(float(np.std(reference.lamp_levels)) for reference in (plain, fluorescent))
    return light.model_copy(
        update={
            "belt_level": round(plain.belt_level, 3),
            "belt_colour": light.belt_colour and _rounded(plain.belt_colour),
            "lane_levels": _rounded(
                fluorescent.lane_levels * plain.belt_level / max(fluorescent.belt_level, 1e-3)
            ),
            "patch_levels": _rounded(fluorescent.patch_levels) if fluorescent.patch_levels.any() else (),
            "lamp_level": round(min(levels), 3),
            "lamp_spread": round(spread / max(min(levels), 1), 4),
        }
    )


def _rounded(levels: np.ndarray) -> tuple[float, ...]:
    return tuple(round(level, 3) for level in levels.tolist())


def _lamp_share(plain: Reference, lamp_off: Reference, score: Score) -> float:
    """The share of a plain kernel's brightness that goes when the lamp is switched off."""
    lit, unlit = plain.scores(score)[1], lamp_off.scores(score)[1]
    if len(unlit) >= MIN_REFERENCES:
        return round(max(1 - float(np.median(unlit) / np.median(lit)), 0), 2)
    # A lit belt with no kernels on it may only mean that none were fed.
    return float(lamp_off.belt_level <= max(0.5 * plain.belt_level, 1))


def _describe_score(calibration: RigCalibration) -> str:
    colour, learnt = calibration.colour, calibration.appearance
    if learnt and learnt.model_sha256:
        return f"the model's class; it keeps {' and '.join(learnt.keep_classes) or 'what it does not find'}"
    if learnt:
        return f"shape, {'colour' if calibration.light.belt_colour else 'brightness'}, pattern and texture"
    if colour is None:
        return "each kernel's brightest part"
    channel = ("red", "green", "blue")[colour.channel]
    if colour.weights[0] == 1:
        return f"each kernel's brightest part, in {channel}"
    return f"how {channel} each kernel is, which separates the references better than brightness"


def _threshold_notes(
    calibration: RigCalibration, options: TradeOff, purity: float, glows: ReferenceGlows
) -> list[str]:
    glow, kinds = calibration.glow, calibration.kinds
    notes, plain_glows, marked_glows = [], glows.plain_glows, glows.marked_glows
    costly = glow.kept_share < 1 - LITTLE_LOSS
    if marked_glows.min() <= np.percentile(plain_glows, 99) or glows.separation < 2.5:
        notes.append(
            f"the references overlap: some {kinds.reject} kernels {'glow' if kinds.by_glow else 'look'} like "
            f"{kinds.keep} ones. If a sample holds kernels of the other kind, take them out and film "
            "it again."
        )
    if min(len(plain_glows), len(marked_glows)) < FEW_REFERENCES:
        rare = "dim marker" if kinds.by_glow else "look"
        effect = "so the threshold is set low to be safe" if costly else f"and may miss a rare {rare}"
        notes.append(
            f"the references are few, {effect}; film at least {FEW_REFERENCES} different kernels of each."
        )
    if not glow.threshold:
        notes.append(
            f"no threshold reaches the target, so EVERY kernel will be rejected. These references support "
            f"{percent(purity)} at best; calibrate with a lower purity target to accept that."
        )
    elif costly:
        most = np.searchsorted(options.kept_shares, min(0.97, options.kept_shares[-1]))
        if options.purities[most] < glow.purity_target:
            notes.append(
                f"keeping {options.kept_shares[most]:.0%} of good seed would give only "
                f"{percent(options.purities[most])} purity. "
                "Sorting the reject bin again will not win it back."
            )
    return notes


def _lamp_notes(calibration: RigCalibration, *, filmed_lamp_off: bool) -> list[str]:
    notes, view = [], calibration.view
    unproven = set(range(1, len(view.lanes_px) + 1)) - patched_lanes(calibration)
    if unproven and not plain_proof_level(calibration):
        notes.append(
            f"only glowing kernels can prove the lamp in {name_lanes(unproven)}, so a lot with few of them "
            "will lose good seed. Fit a lamp patch over the lanes, or film plain kernels with the lamp off."
        )
    if filmed_lamp_off and not plain_proof_level(calibration):
        notes.append(
            "the lamp-off reference shows no plain kernels that are clearly dimmer, so it is not used."
        )
    return notes


def _belt_notes(calibration: RigCalibration, keep: Reference, belt: Belt) -> list[str]:
    notes, view = [], calibration.view
    if view.barrel:
        notes.append(
            f"the lens bends the ends of the view by {abs(view.barrel):.0%}, which is corrected for."
        )
    if (unusable := 1 - len(keep.measures.means) / len(STATIONS) / keep.seen) > 0.25:
        notes.append(
            f"{unusable:.0%} of the {calibration.kinds.keep} kernels were doubles, rolling or unrecognised, "
            "and would be rejected too; check the feeder and the model."
        )
    # Every gate is timed by the view's length.
    if not 1 / ROUGH_TIMES < (measured_mm := _kernel_mm(view, belt)) / belt.kernel_mm < ROUGH_TIMES:
        notes.append(
            f"the kernels measure {measured_mm:.1f} mm, not about {belt.kernel_mm:g}; "
            f"check that the picture shows {belt.view_mm:g} mm of belt."
        )
    return notes


def _kernel_mm(view: BeltView, belt: Belt) -> float:
    return view.kernel_px * belt.view_mm / view.size_px[view.direction in ("down", "up")]
