"""Calibrating a rig from reference kernels, in steps: dark, flat, plain, fluorescent and lamp off."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.errors import InputError
from seedsight.media.brightness import fit_linear
from seedsight.media.frames import Frame
from seedsight.sorting.calibration.belt_study import study_belt
from seedsight.sorting.rig import BeltView, Light, Rig
from seedsight.sorting.score import BrightestPart, Colours, Score
from seedsight.sorting.verdicts import flaw
from seedsight.sorting.vision.geometry import PLAIN_CUT, BeltPicture, Lens, shading_terms
from seedsight.sorting.vision.tracking import Track
from seedsight.sorting.vision.watcher import STATIONS, BeltWatcher

Footage = Callable[[], Iterable[Frame]]
"""Each call gives frames of one reference: a video from its start, or a stretch of live camera."""
STILL_FRAMES = 8
MIN_REFERENCES = 3
MIN_BARREL = 0.012
"""Less distortion than this moves a kernel too little to be worth the time that straightening takes."""
MIN_BARREL_KERNELS = 20
_EVEN_SHARE = 0.55
_NARROW_SHARE = 0.78
_TIGHTER_OUTLINE = 0.95
"""Where no faint kernels are looked for, sorting outlines each this much narrower than calibration did."""
_UNLIT_CUT = 0.12
_SHADING_PRIOR = 1.0
"""Keeps the chance differences among a few kernels from being taken for shading."""


@dataclass(frozen=True, kw_only=True)
class Reference:
    """What one sample of known kernels showed."""

    colours: Colours
    """Of the lone, well-seen kernels, each with a row for every station."""
    seen: int
    lamp_levels: np.ndarray
    belt_level: float
    belt_colour: np.ndarray
    lane_levels: np.ndarray
    patch_levels: np.ndarray
    speed_mm_s: float

    def scores(self, score: Score) -> tuple[np.ndarray, np.ndarray]:
        """Each kernel's glow and brightness, as sorting would take them."""
        glows, brightness, _ = (values.reshape(-1, len(STATIONS)).max(1) for values in score(self.colours))
        return glows, brightness


@dataclass(frozen=True)
class PlainStudy:
    view: BeltView
    light: Light
    reference: Reference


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


def study_plain(
    footage: Footage, rig: Rig, detector: Detector, dark_level: float = 0.0, flat: np.ndarray | None = None
) -> PlainStudy:
    """Learn the belt, the lanes, the light and the glow of plain kernels."""
    view, light = study_belt(footage(), rig, dark_level, flat)
    if light.kernel_level + dark_level > 0.6 * (2**rig.camera.bit_depth - 1):
        raise InputError(
            "the plain kernels nearly saturate the camera; expose less, or are the references swapped?"
        )
    picture = BeltPicture(rig, view, light)
    tracks, reference = _watch(footage, rig, picture, detector)
    if abs(barrel := _fit_barrel(tracks, picture)) >= MIN_BARREL:
        for _ in range(2):  # the belt is followed better in a straighter picture, which refines the fit
            view, light = _study_straightened(footage, rig, view, barrel, dark_level, flat)
            picture = BeltPicture(rig, view, light)
            tracks, reference = _watch(footage, rig, picture, detector)
            if abs(left_over := _fit_barrel(tracks, picture)) < MIN_BARREL / 2:
                break
            barrel += left_over
    tracks = _enough_lone(tracks, view, "plain")
    lengths = np.log([track.length_px for track in tracks])
    spread = 1.48 * np.median(np.abs(lengths - np.median(lengths)))
    view = view.model_copy(
        update={
            "lanes_px": rig.belt.lanes_px
            or find_lanes(np.array([track.y for track in tracks]), rig.belt.lanes, view),
            "kernel_px": round(view.kernel_px, 1),
            "longest_px": round(float(np.exp(np.median(lengths) + np.clip(3.5 * spread, 0.3, 0.4))), 1),
            "speed_mm_s": round(reference.speed_mm_s, 1),
        }
    )
    if flat is None:
        light, colours = _even_out(tracks, picture, reference.colours)
        reference = replace(reference, colours=colours)
    # Looking for fainter kernels than the lot holds would only find the belt's stains.
    contrasts = np.abs(reference.colours.means - picture.belt_colour).max(1)
    faint, typical = np.percentile(contrasts, [1, 50]).tolist()
    faintest = round(max(PLAIN_CUT * faint**2 / typical, picture.faintest), 2)
    uneven = faint < _EVEN_SHARE * typical
    light = light.model_copy(update={"faintest": faintest if uneven else None})
    narrow, usual = np.percentile([track.width_px for track in tracks], [5, 50]).tolist()
    widths_px = np.multiply((min(narrow, _NARROW_SHARE * usual), usual), 1 if uneven else _TIGHTER_OUTLINE)
    view = view.model_copy(update={"widths_px": tuple(widths_px.round(1).tolist())})
    return PlainStudy(view, light, reference)


def study_fluorescent(footage: Footage, rig: Rig, detector: Detector, plain: PlainStudy) -> Reference:
    tracks, reference = _watch(footage, rig, BeltPicture(rig, plain.view, plain.light), detector)
    _enough_lone(tracks, plain.view, "fluorescent")
    return reference


def study_lamp_off(footage: Footage, rig: Rig, detector: Detector, plain: PlainStudy) -> Reference:
    """Plain kernels with the excitation lamp off. Without a fill light, none of them will show."""
    contrast = plain.light.kernel_level - plain.light.belt_level
    light = plain.light.model_copy(update={"faintest": plain.light.faintest or _UNLIT_CUT * contrast})
    return _watch(footage, rig, BeltPicture(rig, plain.view, light), detector)[1]


def _watch(
    footage: Footage, rig: Rig, picture: BeltPicture, detector: Detector
) -> tuple[list[Track], Reference]:
    watcher = BeltWatcher(rig, picture, detector, BrightestPart(picture.channel))
    tracks, levels, belt_colours, lane_levels = [], [], [], []
    for number, frame in enumerate(footage()):
        exposure = watcher.measure(frame)
        tracks += watcher.look(exposure)
        levels.append((exposure.lamp_level, exposure.belt_level, watcher.motion.speed_px_s))
        lane_levels.append((np.nan_to_num(exposure.lane_levels), exposure.patch_levels))
        if number % 10 == 0:
            belt_colours.append(watcher.meter.belt_colour(watcher.along_belt, exposure))
    lone = [track for track in tracks if flaw(track, picture.view.kernel_px) is None]
    sightings, shape = [s for track in lone for s in track.sightings.values()], (-1, len(picture.belt_colour))
    lamp_levels, belt_levels, speeds_px_s = np.array(levels).T
    lanes, patches = np.median(lane_levels, axis=0)
    return tracks, Reference(
        colours=Colours(
            np.reshape([s.peaks for s in sightings], shape), np.reshape([s.means for s in sightings], shape)
        ),
        seen=len(tracks),
        lamp_levels=lamp_levels,
        belt_level=float(np.median(belt_levels)),
        belt_colour=np.median(belt_colours, axis=0),
        lane_levels=lanes,
        patch_levels=patches,
        speed_mm_s=abs(float(np.median(speeds_px_s))) / watcher.px_per_mm,
    )


def _enough_lone(tracks: list[Track], view: BeltView, name: str) -> list[Track]:
    lone = [track for track in tracks if flaw(track, view.kernel_px) is None]
    if len(lone) < MIN_REFERENCES:
        hint = ". Or are the two references swapped?" if name == "fluorescent" else ""
        raise InputError(
            f"the {name} reference shows {len(lone)} lone kernels among {len(tracks)} objects, and at least "
            f"{MIN_REFERENCES} are needed; film more, spread out, on a belt that runs the same way{hint}"
        )
    return lone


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
    frames = (replace(frame, pixels=lens.straighten(frame.pixels)) for frame in footage())
    view, light = study_belt(frames, rig, dark_level, None if flat is None else lens.straighten(flat))
    return view.model_copy(update={"barrel": barrel}), light


def find_lanes(ys: np.ndarray, lanes: int, view: BeltView) -> tuple[tuple[int, int], ...]:
    """Cut the free bands of the belt at the widest gaps between the paths that kernels took."""
    ys = np.sort(ys)
    stray = len(ys) // (25 * lanes)
    if stray:  # a kernel that has left its lane would otherwise count as a lane, or close a gap
        reach = 0.5 * view.kernel_px
        ys = ys[np.searchsorted(ys, ys + reach) - np.searchsorted(ys, ys - reach) > stray]
    gaps = np.diff(ys)
    cuts = np.sort(np.argsort(gaps)[::-1][: lanes - 1])
    groups = np.split(ys, cuts + 1)
    widest_inside = max(np.diff(group).max(initial=0) for group in groups)
    # With few kernels, wide gaps inside a lane are chance.
    merged = widest_inside > (1.5 if stray else 3) * view.kernel_px
    if len(groups) < lanes or (gaps[cuts] < 0.7 * view.kernel_px).any() or merged:
        raise InputError(
            f"the plain kernels run in {1 + np.sum(gaps > view.kernel_px)} lanes, not {lanes}; "
            "check the number of lanes, and feed every lane"
        )
    middles = [-np.inf, *((a[-1] + b[0]) / 2 for a, b in pairwise(groups)), np.inf]
    bands = [next(b for b in view.lanes_px if b[0] <= group[len(group) // 2] <= b[1]) for group in groups]
    return tuple(
        (int(max(start, low)), int(min(end, high)))
        for (start, end), (low, high) in zip(bands, pairwise(middles), strict=True)
    )


def _even_out(tracks: list[Track], picture: BeltPicture, colours: Colours) -> tuple[Light, Colours]:
    """Learn what shading is left from how each kernel changes along the view, and lanes across it."""
    seen = np.array([[(s.x, s.y, s.glow) for s in track.sightings.values()] for track in tracks])
    terms = shading_terms(seen[..., 0] / picture.length_px, seen[..., 1] / picture.breadth_px)
    belt_level = picture.light.belt_level
    logs = np.log((seen[..., 2] - belt_level).clip(picture.faintest))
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
    return light, Colours(*(belt + (values - belt) * gains for values in colours))
