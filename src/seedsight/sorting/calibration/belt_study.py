"""Calibration's first look at the kernels to keep: the bare belt, its motion, and the kernels' size."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from seedsight.errors import InputError
from seedsight.media.brightness import fit_linear
from seedsight.media.frames import Frame
from seedsight.sorting.rig import BRIGHT_BELT, BeltView, Direction, Light, Rgb, Rig
from seedsight.sorting.vision.geometry import (
    PLAIN_CUT,
    Patch,
    across_belt,
    difference_from_belt,
    glow_channel,
    patch_on_belt,
    shading_terms,
    turn_with_belt,
)
from seedsight.sorting.vision.objects import DEBRIS_AREA, WORKING_KERNEL_PX, find_objects
from seedsight.sorting.vision.odometer import Pattern, match

SAMPLES = 16
SAMPLE_GAPS = (5, 8, 4, 7, 6)
"""In frames, and uneven, so that evenly fed kernels are not always caught in the same places."""
MIN_KERNEL_PX = 10
MIN_VIEW_LENGTHS = 4
MIN_CONTRAST_NOISES = 6
_OUTLINE_NOISES = 4
_ROUNDING = 0.5
PATCH_FROM_SHARE = 0.85
NOT_VISIBLE = {
    True: "no plain kernels can be seen moving in the plain reference. They must show brighter than the "
    "belt, or a dead lamp would look like clean seed: add a faint fill light, and check the view's "
    "length in mm",
    False: "no kernels can be seen moving in the reference to keep. They must differ clearly from the belt "
    "in colour or brightness; also check the view's length in mm",
}
"""By whether the rig sorts by glow."""
NO_SHADING = (0.0, 0.0, 0.0, 0.0)
Side = Callable[[Iterable[int]], int]
"""Picks the length of the view from a picture's two sides."""
_RARE_MARKS = 4
_MAX_GAIN = 4
_LIGHT_STEP_LENGTHS = 1.5


@dataclass(frozen=True)
class FramePair:
    """Two frames a moment apart, reduced so that a kernel is about 16 px long."""

    earlier: np.ndarray
    later: np.ndarray
    gap_s: float


@dataclass(frozen=True)
class _Backdrop:
    """The bare belt, turned so that it runs to the right, and how the kernels stand out from it."""

    light: Light
    channel: int
    direction: Direction
    speed_px_s: float
    kernel_px: float
    fixed: np.ndarray
    """Where something that does not move could be taken for a kernel."""


class _NotVisibleError(Exception):
    pass


def study_belt(
    footage: Callable[[], Iterable[Frame]], rig: Rig, dark_level: float, flat: np.ndarray | None
) -> tuple[BeltView, Light]:
    """A first view and light, whose "lanes" are the stretches of belt free of fixed things."""
    if rig.belt.view_mm < MIN_VIEW_LENGTHS * rig.belt.kernel_mm:
        raise InputError(
            f"a view of {rig.belt.view_mm:g} mm is too short for kernels of {rig.belt.kernel_mm:g} mm; "
            "give the length of belt in the picture in millimetres"
        )
    # The size to look for depends on which side of the picture the belt runs along.
    for side in (max, min):
        with suppress(_NotVisibleError):
            view, light = _study(footage(), rig, dark_level, flat, side)
            if side is min or view.size_px[view.direction in ("down", "up")] == max(view.size_px):
                return view, light
    raise InputError(
        NOT_VISIBLE[rig.by_glow],
        hint="To sort in white light, give --keep and --reject." if rig.by_glow else "",
    )


def _study(
    frames: Iterable[Frame], rig: Rig, dark_level: float, flat: np.ndarray | None, side: Side
) -> tuple[BeltView, Light]:
    samples, size_px, scale = _collect(frames, rig, side)
    guess_px = rig.belt.kernel_mm * side(samples[0].later.shape[:2]) / rig.belt.view_mm
    if rig.by_glow:
        found = _dark_backdrop(samples, guess_px, dark_level, flat)
    else:
        found = _any_backdrop(samples, guess_px, dark_level, flat, white=2**rig.camera.bit_depth - 1)
    if patch := patch_on_belt(rig, size_px, found.direction):
        _excuse_patch(found.fixed, patch, found.kernel_px, scale)
    if (kernel_px := found.kernel_px * scale) < MIN_KERNEL_PX:
        raise InputError(f"kernels are {kernel_px:.0f} px long, and must be at least {MIN_KERNEL_PX}")
    view = BeltView(
        size_px=size_px,
        direction=found.direction,
        speed_mm_s=found.speed_px_s * rig.belt.view_mm / found.fixed.shape[1],
        lanes_px=_given_lanes(rig, size_px, found.direction)
        or _free_bands(found.fixed, found.kernel_px, scale),
        kernel_px=kernel_px,
        longest_px=1.45 * kernel_px,
        channel=found.channel,
    )
    return view, found.light


def _dark_backdrop(
    samples: list[FramePair], guess_px: float, dark_level: float, flat: np.ndarray | None
) -> _Backdrop:
    """An evenly coloured belt, on which every kernel is brighter in one channel."""
    channel = _brightest_channel(samples)
    planes = np.array([glow_channel(sample.later, channel) for sample in samples], np.float32) - dark_level
    background = np.sort(planes, axis=0)[len(planes) // 4]
    darkest = np.min([glow_channel(p, channel) for s in samples for p in (s.earlier, s.later)], axis=0)
    noise = _noise(glow_channel(samples[0].later, channel), glow_channel(samples[0].earlier, channel))
    contrast, kernel_px = _measure_kernels(planes - background, noise, guess_px)
    direction, speed_px_s = _find_motion(
        samples, lambda pixels: (glow_channel(pixels, channel) - (background + dark_level)) / contrast
    )
    background = turn_with_belt(background, direction)
    belt_level = float(np.median(background))
    shading = belt_shading = fit_shading(background) if belt_level >= BRIGHT_BELT else NO_SHADING
    if flat is not None:
        shading = fit_shading(turn_with_belt(glow_channel(flat, channel), direction) - dark_level)
    terms = _terms(background)
    always = (turn_with_belt(darkest, direction) - dark_level) / np.exp(terms @ belt_shading)
    belt_colour, grain = _bare_belt(samples, direction, np.exp(terms @ belt_shading), dark_level)
    light = Light(
        dark_level=dark_level,
        shading=shading,
        belt_shading=belt_shading,
        belt_level=belt_level,
        kernel_level=round(belt_level + contrast / float(np.exp(terms @ shading).mean()), 2),
        lamp_level=0,
        lamp_spread=0,
        belt_colour=belt_colour,
        faintest=round(min(_OUTLINE_NOISES * grain, PLAIN_CUT * contrast), 2),
    )
    fixed = always > np.median(always) + PLAIN_CUT * contrast
    return _Backdrop(light, channel, direction, speed_px_s, kernel_px, fixed)


def _any_backdrop(
    samples: list[FramePair], guess_px: float, dark_level: float, flat: np.ndarray | None, *, white: int
) -> _Backdrop:
    """A belt of any colour, with grooves or stripes along it, under light that may be very uneven."""
    pictures = np.array([np.atleast_3d(sample.later) for sample in samples], np.float32) - dark_level
    colour = np.median(pictures[:, ::4, ::4], axis=(0, 1, 2))

    def unlike(contrast: np.ndarray) -> np.ndarray:
        return difference_from_belt(np.ascontiguousarray(contrast.squeeze(), np.float32), colour)

    # Kernels can cover one spot in most of the samples, so the median would not be bare belt.
    barest = np.argsort(np.abs(pictures - colour).sum(3), axis=0)[len(samples) // 4]
    background = np.take_along_axis(pictures, barest[None, ..., None], axis=0)[0]
    planes = np.array([unlike(picture - background) for picture in pictures])
    guess_px = max(guess_px, 0.7 * _boldest_length(planes))
    contrast, kernel_px = _measure_kernels(planes, max(float(np.median(planes)), 0.8), guess_px)
    direction, speed_px_s = _find_motion(
        samples, lambda pixels: unlike(np.atleast_3d(pixels) - dark_level - background) / contrast
    )
    near = np.ones((int(kernel_px / 2) | 1,) * 2, np.uint8)
    bare = [cv2.dilate((plane > PLAIN_CUT * contrast).view(np.uint8), near) == 0 for plane in planes]
    pictures, clear = (
        np.array([turn_with_belt(one, direction) for one in all_]) for all_ in (pictures, bare)
    )
    background = turn_with_belt(background, direction)
    clear[..., int(PATCH_FROM_SHARE * clear.shape[2]) :] = False
    # A saturated channel says nothing of the light.
    saturated = np.mean(background + dark_level > 0.95 * white, axis=(0, 1))
    channel = int(np.argmax(colour * (saturated <= max(saturated.min(), 0.02))))
    belt_along, belt_across = _split_shading(background[..., channel], kernel_px)
    along, across = belt_along, belt_across
    if flat is not None:
        along, across = _split_shading(
            turn_with_belt(glow_channel(flat, channel), direction) - dark_level, kernel_px
        )
    terms = _terms(background)
    belt_light = np.exp(terms @ belt_along)[..., None]
    weights = clear[..., None] + 1e-3
    profile = (pictures / belt_light * weights).sum((0, 2)) / weights.sum((0, 2))
    rows = (np.arange(len(profile)) + 0.5) / len(profile)
    gain = np.exp(-terms @ along - across_belt(across[:, None], rows))[..., None]
    belt = belt_light * profile[:, None]
    planes = np.array([unlike((picture - belt) * gain) for picture in pictures])
    grain = max(float(np.median(planes[clear])), _ROUNDING)
    contrast, kernel_px = _measure_kernels(planes, grain, kernel_px)
    steps = cv2.resize(profile[:, None], (1, len(profile) // 2), interpolation=cv2.INTER_AREA)
    # A seam or a stain stands out more than anything in these few samples.
    faintest = _RARE_MARKS * max(float(np.percentile(planes[clear], 95)), 2 * _ROUNDING)
    light = Light(
        dark_level=dark_level,
        shading=along,
        belt_shading=belt_along,
        belt_level=float(colour[channel]),
        kernel_level=round(float(colour[channel]) + contrast, 2),
        lamp_level=0,
        lamp_spread=0,
        belt_colour=tuple(colour.tolist()) if len(colour) == 3 else None,
        faintest=round(min(faintest, PLAIN_CUT * contrast), 2),
        shading_across=across.round(3).tolist(),
        belt_profile=steps.reshape(len(steps), -1).astype(float).round(1).tolist(),
    )
    return _Backdrop(light, channel, direction, speed_px_s, kernel_px, planes.min(0) > PLAIN_CUT * contrast)


def _boldest_length(planes: np.ndarray) -> float:
    """Of what stands out most. Were the size guessed far too small, a belt's marks would pass for kernels."""
    level = PLAIN_CUT * np.median([cv2.blur(plane, (5, 5)).max() for plane in planes])
    found = [find_objects(plane, level) for plane in planes]
    lengths, areas = np.hstack([(objects.lengths, objects.areas) for objects in found])
    return float(np.quantile(lengths, 0.4, weights=areas, method="inverted_cdf")) if len(areas) else 0.0


def _split_shading(
    plane: np.ndarray, kernel_px: float
) -> tuple[tuple[float, float, float, float], np.ndarray]:
    """The logarithm of the light on an even surface: its terms along the belt, and its steps across."""
    if np.median(plane) < BRIGHT_BELT:
        return NO_SHADING, np.zeros(1)
    rows = np.median(plane, axis=1).clip(1)
    x, xx, _, _ = fit_shading(plane / rows[:, None])
    # Medians and a little smoothing leave grooves and rails out.
    steps = np.log(
        [
            np.median(part)
            for part in np.array_split(rows, 2 + int(len(rows) / (_LIGHT_STEP_LENGTHS * kernel_px)))
        ]
    )
    steps = np.convolve(np.pad(steps, 1, mode="reflect", reflect_type="odd"), [0.25, 0.5, 0.25], "valid")
    return (x, xx, 0.0, 0.0), (steps - np.median(steps)).clip(-np.log(_MAX_GAIN), np.log(_MAX_GAIN))


def _terms(picture: np.ndarray) -> np.ndarray:
    rows, columns = picture.shape[:2]
    return shading_terms(np.arange(columns) / columns, np.arange(rows)[:, None] / rows)


def _bare_belt(
    samples: list[FramePair], direction: Direction, shading: np.ndarray, dark_level: float
) -> tuple[Rgb | None, float]:
    """The belt's colour, if the frames have one, and the spread of its pixels: noise, texture and stains."""
    pictures = np.array([np.atleast_3d(turn_with_belt(s.later, direction))[::2, ::2] for s in samples[::3]])
    levels = ((pictures - dark_level) * (shading.mean() / shading[::2, ::2, None])).reshape(
        -1, pictures.shape[3]
    )
    low, middle, high = np.percentile(levels, [15.87, 50, 84.13], axis=0)
    grain = max(float(np.minimum(middle - low, high - middle).max()), _ROUNDING)
    middle = levels[(np.abs(levels - middle) < _OUTLINE_NOISES * grain).all(1)].mean(0)  # finer than a count
    return tuple(middle.round(3).tolist()) if len(middle) == 3 else None, grain


def _excuse_patch(fixed: np.ndarray, patch: Patch, kernel_px: float, scale: int) -> None:
    """A lamp patch that lies beyond the last station blocks no lane."""
    rows, columns = (
        slice(max(0, int(side.start / scale - kernel_px / 4)), int(side.stop / scale + kernel_px / 4) + 1)
        for side in patch
    )
    if patch[1].start / scale >= PATCH_FROM_SHARE * fixed.shape[1]:
        fixed[rows, columns] = False


def fit_shading(plane: np.ndarray) -> tuple[float, float, float, float]:
    """The flat field of an evenly coloured surface. Rails and marks are left out of a second fit."""
    grid = cv2.resize(np.ascontiguousarray(plane, np.float32), (48, 32), interpolation=cv2.INTER_AREA)
    terms = shading_terms((np.arange(48) + 0.5) / 48, (np.arange(32)[:, None] + 0.5) / 32).reshape(-1, 4)
    terms, logs = np.column_stack([terms, np.ones(len(terms))]), np.log(grid.clip(1e-3)).ravel()
    errors = np.abs(logs - np.median(logs))
    usual = errors <= 3 * np.median(errors)
    x, xx, y, yy, _ = fit_linear(terms[usual], logs[usual], robust=True).round(4).tolist()
    return x, xx, y, yy


def _collect(frames: Iterable[Frame], rig: Rig, side: Side) -> tuple[list[FramePair], tuple[int, int], int]:
    """Keep frames in which something the size of a kernel has come or gone since the last one kept."""
    samples: list[FramePair] = []
    previous = reference = None
    gaps, due = cycle(SAMPLE_GAPS), 1
    for count, frame in enumerate(frames):
        size_px = frame.pixels.shape[1], frame.pixels.shape[0]
        kernel_px = rig.belt.kernel_mm * side(size_px) / rig.belt.view_mm
        scale = max(1, round(kernel_px / WORKING_KERNEL_PX))
        if previous is not None and count >= due and frame.time_s > previous.time_s:
            due, earlier, later = count + next(gaps), _reduce(previous, scale), _reduce(frame, scale)
            reference = earlier if reference is None else reference
            if _kernels_moved(later, reference, kernel_px / scale):
                samples.append(FramePair(earlier, later, frame.time_s - previous.time_s))
                reference = later
        if len(samples) == SAMPLES:
            break
        previous = frame
    if len(samples) < 3:
        raise _NotVisibleError
    return samples, size_px, scale


def _reduce(frame: Frame, scale: int) -> np.ndarray:
    rows, columns = (side // scale for side in frame.pixels.shape[:2])
    pixels = frame.pixels[: rows * scale, : columns * scale]
    return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else np.maximum.reduce(cv2.split(pixels))


def _noise(plane: np.ndarray, other: np.ndarray) -> float:
    """Of one pixel, and never less than rounding and compression leave."""
    quartile, median = np.percentile(cv2.absdiff(plane[::3, ::3], other[::3, ::3]), [25, 50]).tolist()
    return max(0.8, min(1.05 * median, 2.2 * (quartile + _ROUNDING)))  # a full belt changes most pixels


def _kernels_moved(pixels: np.ndarray, earlier: np.ndarray, kernel_px: float) -> bool:
    change = _grey(np.abs(cv2.blur(pixels.astype(np.float32) - earlier, (3, 3))))
    objects = find_objects(change, _OUTLINE_NOISES * _noise(_grey(pixels), _grey(earlier)))
    return bool((objects.areas > 2.5 * DEBRIS_AREA * kernel_px**2).any())


def _brightest_channel(samples: list[FramePair]) -> int:
    if samples[0].later.ndim == 2:
        return 0
    return int(np.argmax(sum(cv2.absdiff(s.later, samples[0].later).mean((0, 1)) for s in samples[1::3])))


def _measure_kernels(planes: np.ndarray, noise: float, kernel_px: float) -> tuple[float, float]:
    """A typical kernel's contrast and length, outlined first against the noise, then its own level."""
    level = _OUTLINE_NOISES * noise
    for _ in range(2):
        means, lengths = [], []
        for plane in planes:
            objects = find_objects(plane, level)
            large = objects.areas > 1.5 * DEBRIS_AREA * kernel_px**2
            means += objects.means(plane)[large, 0].tolist()
            lengths += objects.lengths[large].tolist()
        if not means:
            raise _NotVisibleError
        # Weighted, so that faint blotches of a compressed belt cannot outvote the kernels.
        contrast = float(np.quantile(means, 0.4, weights=means, method="inverted_cdf"))
        level = PLAIN_CUT * contrast
    if contrast < MIN_CONTRAST_NOISES * noise:
        raise _NotVisibleError
    return contrast, float(np.median(lengths))


def _find_motion(
    samples: list[FramePair], presence: Callable[[np.ndarray], np.ndarray]
) -> tuple[Direction, float]:
    """`presence` gives each pixel's difference from the belt, in times a kernel's."""

    def pattern(pixels: np.ndarray, direction: Direction) -> Pattern:
        objects = (presence(pixels) - PLAIN_CUT).clip(0, 1)
        return Pattern(np.ascontiguousarray(turn_with_belt(objects, direction)[::4], np.float32))

    fits: dict[Direction, tuple[float, float]] = {}
    axes: tuple[tuple[Direction, Direction], ...] = (("right", "left"), ("down", "up"))
    for forward, backward in axes:
        speeds, fit = [], 0.0
        for sample in samples:
            earlier, later = pattern(sample.earlier, forward), pattern(sample.later, forward)
            shift = match(earlier, later, 0).shift
            if shift is not None:
                speeds.append(shift / sample.gap_s)
                fit += float(
                    later.correlation(earlier, np.array([np.floor(shift), np.ceil(shift)], int)).max()
                )
        if speeds:
            speed = float(np.median(speeds))
            fits[forward if speed > 0 else backward] = fit / len(samples), abs(speed)
    if not fits:
        raise InputError(
            "the belt's motion cannot be followed; it must move under a quarter of the view a frame"
        )
    # A slow belt fits both axes about equally well, but moves along only one.
    best = max(fit for fit, _ in fits.values())
    direction = max(fits, key=lambda name: fits[name][1] * (fits[name][0] > best - 0.1))
    return direction, fits[direction][1]


def _given_lanes(
    rig: Rig, size_px: tuple[int, int], direction: Direction
) -> tuple[tuple[int, int], ...] | None:
    lanes_px, across_px = rig.belt.lanes_px, size_px[direction in ("left", "right")]
    if lanes_px and lanes_px[-1][1] > across_px:
        raise InputError(f"belt.lanes_px ends at {lanes_px[-1][1]}, but the picture is {across_px} px across")
    return lanes_px


def _free_bands(fixed: np.ndarray, kernel_px: float, scale: int) -> tuple[tuple[int, int], ...]:
    """Stretches across the belt that no rail, partition or lamp patch reaches into."""
    blocked = np.zeros(len(fixed), bool)
    objects = find_objects(cv2.dilate(np.ascontiguousarray(fixed, np.uint8), None), 0.5)
    for _, top, _, bottom in objects.boxes[objects.areas > 1.5 * DEBRIS_AREA * kernel_px**2]:
        blocked[top:bottom] = True
    edges = np.flatnonzero(np.diff(np.concatenate([[True], blocked, [True]]))).reshape(-1, 2)
    bands = tuple((int(start) * scale, int(end) * scale) for start, end in edges if end - start > kernel_px)
    if not bands:
        raise InputError(
            "fixed bright things cross the whole belt in the picture; black them out. A lamp patch may cross "
            f"it in the last {1 - PATCH_FROM_SHARE:.0%} of the view, if sorting.lamp_patch_px says where"
        )
    return bands
