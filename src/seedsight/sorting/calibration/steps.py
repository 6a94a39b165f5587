"""Filming a rig's references, in steps: dark, flat, kernels to keep, lamp off, and kernels to reject."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.errors import InputError
from seedsight.media.brightness import fit_linear
from seedsight.media.frames import Frame
from seedsight.sorting.calibration.belt_study import study_belt
from seedsight.sorting.calibration.lanes import find_lanes
from seedsight.sorting.rig import BeltView, Light, Range, Rig
from seedsight.sorting.score import BrightestPart, Colours, Score, unscored
from seedsight.sorting.verdicts import flaw
from seedsight.sorting.vision.geometry import PLAIN_CUT, BeltPicture, Lens, shading_terms
from seedsight.sorting.vision.looks import Looks
from seedsight.sorting.vision.odometer import Motion
from seedsight.sorting.vision.sightings import KernelFinder
from seedsight.sorting.vision.tracking import Track
from seedsight.sorting.vision.watcher import STATIONS, BeltWatcher

Footage = Callable[[], Iterable[Frame]]
"""Each call gives frames of one reference: a video from its start, or a stretch of live camera."""
STILL_FRAMES = 8
MIN_REFERENCES = 3
MAX_LOOKS = 3500
"""By appearance, filming a reference ends when it has shown this many lone kernels."""
MIN_BARREL = 0.012
"""Less distortion than this moves a kernel too little to be worth the time that straightening takes."""
MIN_BARREL_KERNELS = 20
_EVEN_SHARE = 0.55
_MANY_SMUDGES = 0.2
"""For each lone kernel."""
_NARROW_SHARE = 0.78
_WIDTH_KERNELS, _WIDTH_FRAMES = 400, 48
"""Widths are measured on this many kernels, or frames if those come first, since each frame is held whole.
A hundred kernels may have too few narrow ones by chance, and a sound lot then looks broken."""
_UNLIT_CUT = 0.12
_SHADING_PRIOR = 1.0
"""Keeps the chance differences among a few kernels from being taken for shading."""


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What one sample of known kernels showed."""

    measures: Colours | Looks
    """Of the lone, well-seen kernels, each with a row for every station."""
    seen: int
    lamp_levels: np.ndarray
    belt_level: float
    belt_colour: np.ndarray
    lane_levels: np.ndarray
    patch_levels: np.ndarray
    speed_mm_s: float
    longest_px: float = 0.0
    ys: tuple[float, ...] = ()
    """Where each lone kernel ran, across the belt."""

    def scores(self, score: Score) -> tuple[np.ndarray, np.ndarray]:
        """Each kernel's glow and brightness, as sorting would take them."""
        glows, brightness, _ = (values.reshape(-1, len(STATIONS)).max(1) for values in score(self.measures))
        return glows, brightness


@dataclass(frozen=True)
class KeepStudy:
    """The belt and the light, as the kernels to keep showed them."""

    view: BeltView
    light: Light
    reference: Reference


@dataclass(frozen=True)
class _Watched:
    picture: BeltPicture
    tracks: list[Track]
    lone: list[Track]
    reference: Reference
    frames: list[np.ndarray]
    """A few that each show other kernels."""
    smudge_levels: np.ndarray

    def require_lone(self, name: str, advice: str = "") -> None:
        if len(self.lone) < MIN_REFERENCES:
            raise InputError(
                f"the {name} reference shows {len(self.lone)} lone kernels among {len(self.tracks)} objects, "
                f"and at least {MIN_REFERENCES} are needed; film more, spread out, on a belt that runs the "
                f"same way{advice}"
            )

    def longest_px(self) -> float:
        lengths = np.log([track.length_px for track in self.lone])
        spread = 1.48 * np.median(np.abs(lengths - np.median(lengths)))
        return round(float(np.exp(np.median(lengths) + np.clip(3.5 * spread, 0.3, 0.4))), 1)


def _stills(footage: Footage) -> np.ndarray:
    return np.array([frame.pixels for frame in islice(footage(), STILL_FRAMES)])


def measure_dark(footage: Footage, rig: Rig) -> float:
    """The camera's reading with the lens capped."""
    dark, white = _stills(footage), 2**rig.camera.bit_depth - 1
    level = float(dark.mean())
    if level > 0.15 * white or np.mean(dark > level + 0.05 * white) > 0.005:
        raise InputError("the dark frames are not dark; cap the lens")
    return round(level, 3)


def measure_flat(footage: Footage, rig: Rig, dark_level: float) -> np.ndarray:
    """The mean picture of a plain sheet laid over the belt."""
    flat, white = _stills(footage).mean(0, np.float32), 2**rig.camera.bit_depth - 1
    brightest = flat if flat.ndim == 2 else flat.max(2)
    if np.median(brightest) - dark_level < 0.04 * white or np.mean(brightest > 0.98 * white) > 0.01:
        raise InputError("the flat-field sheet is too dark or saturates the camera; use another sheet")
    return flat


def study_keep(
    footage: Footage,
    rig: Rig,
    detector: Detector,
    dark_level: float = 0.0,
    flat: np.ndarray | None = None,
    *,
    count_lanes: bool = False,
) -> KeepStudy:
    """Learn the belt, the lanes, the light and the kernels to keep. `count_lanes` ignores belt.lanes."""
    view, light = study_belt(footage, rig, dark_level, flat)
    if rig.by_glow and light.kernel_level + dark_level > 0.6 * (2**rig.camera.bit_depth - 1):
        raise InputError(
            "the plain kernels nearly saturate the camera; expose less, or are the references swapped?",
            hint="To keep the glowing kernels, or to sort in white light, give --keep and --reject.",
        )
    seen = _watch(footage, rig, view, light, detector)
    if abs(barrel := _fit_barrel(seen.tracks, seen.picture)) >= MIN_BARREL:
        for _ in range(2):  # the belt is followed better in a straighter picture, which refines the fit
            view, light = _study_straightened(footage, rig, view, barrel, dark_level, flat)
            seen = _watch(footage, rig, view, light, detector)
            if abs(left_over := _fit_barrel(seen.tracks, seen.picture)) < MIN_BARREL / 2:
                break
            barrel += left_over
    if len(seen.smudge_levels) > _MANY_SMUDGES * len(seen.lone):
        faintest = min(float(np.percentile(seen.smudge_levels, 90)), PLAIN_CUT * seen.picture.contrast)
        light = light.model_copy(update={"faintest": round(faintest, 2)})
        seen = _watch(footage, rig, view, light, detector)
    seen.require_lone(rig.kinds.keep)
    reference, wanted = seen.reference, None if count_lanes else rig.belt.lanes
    # In a lane that the picture's edge cuts, no kernel is whole.
    paths = np.array([t.y for t in seen.tracks if t.recognised and len(t.sightings) == len(STATIONS)])
    view = view.model_copy(
        update={
            "lanes_px": rig.belt.lanes_px or find_lanes(paths, view, wanted, has_gates=bool(rig.gates)),
            "kernel_px": round(view.kernel_px, 1),
            "longest_px": seen.longest_px(),
            "speed_mm_s": round(reference.speed_mm_s, 1),
        }
    )
    if flat is None:
        light, reference = _even_out(seen)
    if rig.by_glow:
        light = light.model_copy(update={"faintest": _faintest(reference, seen.picture)})
        widths_px = _widths_px(seen.frames, BeltPicture(rig, view, light), detector)
        view = view.model_copy(update={"widths_px": widths_px})
    return KeepStudy(view, light, reference)


def study_reject(footage: Footage, rig: Rig, detector: Detector, keep: KeepStudy) -> Reference:
    """By appearance, these kernels may be longer than those to keep."""
    view = keep.view
    if not rig.by_glow:
        view = view.model_copy(update={"longest_px": max(view.longest_px, 2 * view.kernel_px)})
    seen = _watch(footage, rig, view, keep.light, detector)
    seen.require_lone(rig.kinds.reject, ". Or are the two references swapped?" if rig.by_glow else "")
    return replace(seen.reference, longest_px=seen.longest_px())


def study_lamp_off(footage: Footage, rig: Rig, detector: Detector, plain: KeepStudy) -> Reference:
    """Plain kernels with the excitation lamp off. Without a fill light, none of them will show."""
    contrast = plain.light.kernel_level - plain.light.belt_level
    light = plain.light.model_copy(update={"faintest": plain.light.faintest or _UNLIT_CUT * contrast})
    return _watch(footage, rig, plain.view, light, detector).reference


def _watch(footage: Footage, rig: Rig, view: BeltView, light: Light, detector: Detector) -> _Watched:
    picture = BeltPicture(rig, view, light)
    watcher = BeltWatcher(rig, picture, detector, BrightestPart(picture.channel) if rig.by_glow else unscored)
    tracks, lone, levels, belt_colours, lane_levels = list[Track](), list[Track](), [], [], []
    frames, kept_at = list[np.ndarray](), (-np.inf, 0)
    for number, frame in enumerate(footage()):
        exposure = watcher.measure(frame)
        finished = watcher.look(exposure)
        tracks += finished
        lone += (track for track in finished if flaw(track, view.kernel_px) is None)
        levels.append((exposure.lamp_level, exposure.belt_level, watcher.motion.speed_px_s))
        lane_levels.append((np.nan_to_num(exposure.lane_levels), exposure.patch_levels))
        if number % 10 == 0:
            belt_colours.append(watcher.meter.belt_colour(watcher.along_belt, exposure))
        shows_others = watcher.motion.travel_px > kept_at[0] + picture.length_px and len(lone) > kept_at[1]
        if rig.by_glow and shows_others and kept_at[1] < _WIDTH_KERNELS and len(frames) < _WIDTH_FRAMES:
            frames.append(watcher.along_belt.copy())
            kept_at = watcher.motion.travel_px, len(lone)
        if not rig.by_glow and len(lone) >= MAX_LOOKS:
            break
    lamp_levels, belt_levels, speeds_px_s = np.array(levels).T
    lanes, patches = np.median(lane_levels, axis=0)
    smudge_levels = _smudge_levels(tracks if rig.by_glow else [], picture)
    reference = Reference(
        measures=_measures_of(lone, len(picture.belt_colour)),
        seen=len(tracks) - len(smudge_levels),
        lamp_levels=lamp_levels,
        belt_level=float(np.median(belt_levels)),
        belt_colour=np.median(belt_colours, axis=0),
        lane_levels=lanes,
        patch_levels=patches,
        speed_mm_s=abs(float(np.median(speeds_px_s))) / watcher.px_per_mm,
        ys=tuple(track.y for track in lone),
    )
    return _Watched(picture, tracks, lone, reference, frames, smudge_levels)


def _measures_of(tracks: list[Track], channels: int) -> Colours | Looks:
    sightings = [sighting for track in tracks for sighting in track.sightings.values()]
    if not sightings:
        return Colours(*np.empty((2, 0, channels)))
    rows = ([field[sighting.row] for field in sighting.measures] for sighting in sightings)
    return type(sightings[0].measures)(*map(np.array, zip(*rows, strict=True)))


def _smudge_levels(tracks: list[Track], picture: BeltPicture) -> np.ndarray:
    """The contrast of each faint thing that came and went. A kernel stays for every station.

    Compressed video smooths the belt's grain away and smears its dust, so the grain is no guide to them.
    """
    fleeting = (next(iter(t.sightings.values())) for t in tracks if len(t.sightings) < len(STATIONS))
    levels = np.array([np.linalg.norm(s.measures[0][s.row] - picture.belt_colour) for s in fleeting])
    return levels[levels < _EVEN_SHARE * picture.contrast]


def _faintest(plain: Reference, picture: BeltPicture) -> float | None:
    """None if the kernels are evenly bright. Looking for fainter ones would only find the belt's stains."""
    contrasts = np.abs(plain.measures.means - picture.belt_colour).max(1)
    faint, typical = np.percentile(contrasts, [1, 50]).tolist()
    if faint >= _EVEN_SHARE * typical:
        return None
    return round(max(PLAIN_CUT * faint**2 / typical, picture.faintest), 2)


def _widths_px(frames: Iterable[np.ndarray], picture: BeltPicture, detector: Detector) -> Range | None:
    """Of a narrow and a typical kernel, outlined as the finished calibration will outline them."""
    finder = KernelFinder(picture, detector, BrightestPart(picture.channel), debris_level=np.inf)
    strips = (finder.cut(frame, 0, picture.length_px, lamp_strength=1) for frame in frames)
    found = [
        sighting for strip in strips for sighting in finder.find(strip, Motion(0), 0, np.inf, detect=True)
    ]
    widths = [s.width_px for s in found if s.recognised and not (s.shared or s.cut)]
    if len(widths) < MIN_REFERENCES:
        return None
    narrow, usual = np.percentile(widths, [5, 50]).tolist()
    return round(min(narrow, _NARROW_SHARE * usual), 1), round(usual, 1)


def _fit_barrel(tracks: list[Track], picture: BeltPicture) -> float:
    """Kernels lie still on the belt, so they cross equal lengths of a true picture at equal speed."""
    whole = [t.sightings.values() for t in tracks if len(t.sightings) == len(STATIONS) and not t.shared]
    if len(whole) < MIN_BARREL_KERNELS:
        return 0.0
    x, y, travel = np.moveaxis(np.array([[(s.x, s.y, s.travel_px) for s in seen] for seen in whole]), 2, 0)
    x, y, travel = (
        2 * v / picture.length_px for v in (x - picture.length_px / 2, y - picture.breadth_px / 2, travel)
    )
    terms = np.diff(np.dstack([-x * (x**2 + y**2), travel]), axis=1).reshape(-1, 2)
    return round(float(fit_linear(terms, np.diff(x).ravel(), robust=True)[0]), 4)


def _study_straightened(
    footage: Footage, rig: Rig, view: BeltView, barrel: float, dark_level: float, flat: np.ndarray | None
) -> tuple[BeltView, Light]:
    if not -0.25 <= barrel <= 0.5:
        raise InputError(
            "kernels do not cross the picture at an even speed; check that they lie still on the belt"
        )
    lens = Lens(view.model_copy(update={"barrel": barrel}))

    def frames() -> Iterable[Frame]:
        return (replace(frame, pixels=lens.straighten(frame.pixels)) for frame in footage())

    view, light = study_belt(frames, rig, dark_level, None if flat is None else lens.straighten(flat))
    return view.model_copy(update={"barrel": barrel}), light


def _even_out(seen: _Watched) -> tuple[Light, Reference]:
    """Learn what shading is left from how each kernel changes along the view, and lanes across it."""
    picture, measures, belt_level = seen.picture, seen.reference.measures, seen.picture.light.belt_level
    places = np.array([[(s.x, s.y) for s in track.sightings.values()] for track in seen.lone])
    terms = shading_terms(places[..., 0] / picture.length_px, places[..., 1] / picture.breadth_px)
    if isinstance(measures, Looks):
        levels = measures.means.mean(1)
    else:
        levels = measures.peaks[:, picture.channel] - belt_level
    logs = np.log(levels.clip(picture.faintest)).reshape(-1, len(STATIONS))
    changes = terms[..., :2] - terms[..., :2].mean(1, keepdims=True)
    along = fit_linear(changes.reshape(-1, 2), (logs - logs.mean(1, keepdims=True)).ravel(), ridge=0.01)
    means, across_terms = (logs - terms[..., :2] @ along).mean(1), terms[..., 2:].mean(1)
    across = fit_linear(
        across_terms - across_terms.mean(0), (means - np.median(means)).clip(-0.5, 0.5), ridge=_SHADING_PRIOR
    )
    factors = np.concatenate([along, across])
    light = picture.light.model_copy(
        update={
            "shading": tuple(np.round(factors + picture.light.shading, 4).tolist()),
            "kernel_level": round(belt_level + picture.contrast / float(np.exp(terms @ factors).mean()), 2),
        }
    )
    gains, belt = np.exp(-terms @ factors).reshape(-1, 1), picture.belt_colour
    if isinstance(measures, Looks):
        return light, replace(seen.reference, measures=measures.lit(gains))
    return light, replace(seen.reference, measures=Colours(*(belt + (v - belt) * gains for v in measures)))
