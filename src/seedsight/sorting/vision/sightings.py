"""Finding and measuring everything that lies in one strip of a frame.

Whatever differs from the belt is an object, so nothing glowing can be overlooked. The detector then says
how many kernels each object holds, and its length overrules a detector that took two for one.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from seedsight.detection.detector import Detector
from seedsight.sorting.score import Colours, GlowScores, Score
from seedsight.sorting.vision.geometry import (
    PLAIN_CUT,
    BeltPicture,
    FlatField,
    difference_from_belt,
    minus_dark,
)
from seedsight.sorting.vision.looks import SIDE_PX, Looks, shrink, upright_pictures
from seedsight.sorting.vision.objects import (
    DEBRIS_AREA,
    KERNEL_AREA,
    WORKING_KERNEL_PX,
    Objects,
    find_objects,
)
from seedsight.sorting.vision.odometer import Motion

_BOX_SIDE = 0.9
"""A kernel's box, as the detector measures it, in kernel lengths."""
_OWN_SHARE = 0.6
"""Of a faint kernel's brightest part, which may be a highlight: the brightness of its body."""
_WIDTH_STEP = 16
_TONE_STEPS = 32
_TIMES_PLAIN = np.arange(256) / _TONE_STEPS
_TONES = (12 + 243 * _TIMES_PLAIN / (_TIMES_PLAIN + 2)).astype(np.uint8)
"""One fixed curve, on which plain kernels are dark grey and glowing ones keep their outline."""


@dataclass(slots=True, kw_only=True)
class Sighting:
    x: float
    y: float
    time_s: float
    travel_px: float
    """The belt's, at that time."""
    left: float
    right: float
    """The ends, along the belt, of the whole object that it is part of."""
    lanes: tuple[int, int]
    """The first and last lane that the object touches."""
    measures: Colours | Looks
    row: int
    """Where its object is in `measures`, which holds a whole strip's."""
    glow: float
    brightness: float
    strange: bool
    """These three are its object's row of `GlowScores`."""
    length_px: float
    width_px: float
    """Its area over its length."""
    shared: bool
    """The object holds another kernel too."""
    recognised: bool
    """By the detector, where that was asked."""
    cut: bool
    """It runs out of the lanes or the view, so part of it is unseen."""


@dataclass
class Strip:
    """Part of a frame, reduced by `scale`, with the light evened out."""

    pixels: np.ndarray
    """As the camera gave them, and not reduced."""
    lamp_strength: float
    contrast: np.ndarray
    """Its difference from the bare belt, in each channel."""
    presence: np.ndarray
    """The largest of those in times a plain kernel's, where faint kernels are raised to look like one."""
    left: int
    scale: int
    picture: BeltPicture

    @cached_property
    def toned(self) -> np.ndarray:
        return cv2.LUT(cv2.convertScaleAbs(self.presence, alpha=_TONE_STEPS), _TONES)

    def crop(self, sighting: Sighting) -> np.ndarray:
        """A kernel's picture for the records: as the camera saw it if appearance counts, and else toned."""
        side = round(1.75 * self.picture.view.kernel_px / self.scale)
        centre = (sighting.x / self.scale - self.left, sighting.y / self.scale)
        return cv2.getRectSubPix(
            self._shown if self.picture.by_appearance else self.toned, (side, side), centre
        )

    @cached_property
    def _shown(self) -> np.ndarray:
        reduced = cv2.resize(self.pixels, self.presence.shape[::-1], interpolation=cv2.INTER_AREA)
        return cv2.convertScaleAbs(reduced, alpha=255 / self.picture.white)


class KernelFinder:
    def __init__(
        self,
        picture: BeltPicture,
        detector: Detector,
        score: Score,
        debris_level: float,
        class_model: Detector | None = None,
    ) -> None:
        """Small objects are ignored as chaff unless they are brighter than `debris_level`."""
        self._class_model = class_model and class_model.single_view()
        self._picture, self._detector = picture, detector.single_view()
        self._score, self._debris_level = score, debris_level
        self._scale = scale = max(1, round(picture.view.kernel_px / WORKING_KERNEL_PX))
        self._kernel_px = picture.view.kernel_px / scale
        self._shape = rows, columns = picture.breadth_px // scale, picture.length_px // scale
        xs, ys = ((np.arange(count) + 0.5) * scale for count in (columns, rows))
        self._flat = FlatField(picture, xs, ys, picture.belt_colour)
        self._nearby = np.ones((int(self._kernel_px) | 1,) * 2, np.uint8)
        self._lane_of_row = [0, *picture.lane_of_row[scale // 2 :: scale][:rows].tolist(), 0]
        """Shifted by one, so that the rows just outside the view belong to no lane."""

    def cut(self, along_belt: np.ndarray, from_px: float, to_px: float, lamp_strength: float) -> Strip:
        """A strip at least this wide, rounded up so that the runtime meets few shapes."""
        scale, (rows, columns) = self._scale, self._shape
        left = max(0, int(from_px) // scale)
        right = min(columns, left + -(-(int(to_px) // scale + 1 - left) // _WIDTH_STEP) * _WIDTH_STEP)
        pixels = along_belt[: rows * scale, left * scale : right * scale]
        if self._picture.view.direction != "right":  # OpenCV would turn it anew for each use
            pixels = np.ascontiguousarray(pixels)
        reduced = cv2.resize(pixels, (right - left, rows), interpolation=cv2.INTER_AREA)
        contrast = self._flat.contrast(minus_dark(reduced, self._picture.dark_colour), lamp_strength, left)
        return Strip(pixels, lamp_strength, contrast, self._presence(contrast), left, scale, self._picture)

    def find(
        self, strip: Strip, motion: Motion, from_px: float, to_px: float, *, detect: bool
    ) -> list[Sighting]:
        """The kernels whose centres lie between two places along the belt."""
        objects, scale = find_objects(strip.presence, PLAIN_CUT), self._scale
        lefts, rights = (objects.boxes[:, ::2].T + strip.left) * scale
        touching = (rights > from_px) & (lefts < to_px)
        detected = self._detect(strip, objects) if detect and touching.any() else {}
        too_long = np.flatnonzero(touching & (scale * objects.lengths > self._picture.view.longest_px))
        clusters = {index: self._split(objects, index) for index in too_long.tolist()}
        clusters |= {index: centres for index, centres in detected.items() if len(centres) > 1}
        xs = (objects.centres[:, 0] + strip.left) * scale
        within = (from_px <= xs) & (xs < to_px)
        within[list(clusters)] = touching[list(clusters)]
        notable, measures, scores, rows = self._measure(strip, objects, within, detect=detect)
        if measures is None or scores is None:
            return []
        lane_of_row, sightings = self._lane_of_row, list[Sighting]()
        outlines = (objects.boxes, objects.centres, scale * objects.lengths, scale**2 * objects.areas)
        columns = (notable, rows, *(c[notable] for c in outlines), *(c[rows] for c in scores))
        for index, row, box, centre, length_px, area_px2, glow, brightness, strange in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            left, top, right, bottom = box
            left, right = left + strip.left, right + strip.left
            whole = lane_of_row[top] and lane_of_row[bottom + 1] and left > 0 and right < self._shape[1]
            for x, y in clusters.get(index, [centre]):
                if from_px <= (x_px := (x + strip.left) * scale) < to_px:
                    sighting = Sighting(
                        x=x_px,
                        y=y * scale,
                        time_s=motion.time_s,
                        travel_px=motion.travel_px,
                        left=left * scale,
                        right=right * scale,
                        lanes=(lane_of_row[top + 1], lane_of_row[bottom]),
                        measures=measures,
                        row=row,
                        glow=glow,
                        brightness=brightness,
                        strange=strange,
                        length_px=length_px,
                        width_px=area_px2 / length_px,
                        shared=index in clusters,
                        recognised=index in detected,
                        cut=not whole,
                    )
                    sightings.append(sighting)
        return sightings

    def warm_up(self, widest_px: float) -> None:
        rows, columns = self._shape
        for width in (columns, *range(_WIDTH_STEP, int(widest_px) // self._scale + _WIDTH_STEP, _WIDTH_STEP)):
            self._detector.detect(np.zeros((rows, width), np.uint8), seed_px=_BOX_SIDE * self._kernel_px)
            if self._class_model:
                blank = np.zeros((rows * self._scale, width * self._scale), np.uint8)
                self._class_model.detect(blank, seed_px=_BOX_SIDE * self._picture.view.kernel_px)

    def _measure(
        self, strip: Strip, objects: Objects, within: np.ndarray, *, detect: bool
    ) -> tuple[np.ndarray, Colours | Looks | None, GlowScores | None, np.ndarray]:
        """Of the objects `within`, those that are more than chaff; measures; scores; their rows in both."""
        large = within & (objects.areas >= DEBRIS_AREA * self._kernel_px**2)
        notable = np.flatnonzero(large)
        if not len(notable if self._picture.by_appearance else large):
            return notable, None, None, notable
        if self._picture.by_appearance:
            looks = self._looks(strip, objects, notable, detect=detect)
            return notable, looks, self._score(looks), np.arange(len(notable))
        belt = self._picture.belt_colour
        colours = Colours(
            objects.peaks(strip.contrast, self._kernel_px) + belt, objects.means(strip.contrast) + belt
        )
        scores = self._score(colours)
        notable = np.flatnonzero(large | within & (scores.brightness > self._debris_level))
        return notable, colours, scores, notable

    def _looks(self, strip: Strip, objects: Objects, chosen: np.ndarray, *, detect: bool) -> Looks:
        """Picture each object from the frame's own pixels, and outline it again there."""
        picture, count = self._picture, len(chosen)
        centres, lengths, angles = objects.centres[chosen], objects.lengths[chosen], objects.angles[chosen]
        step, pixels = max(1, round(picture.view.kernel_px / (1.25 * SIDE_PX))), strip.pixels
        if step > 1:
            pixels = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        finer = self._scale / step
        pictures = upright_pictures(pixels, finer * centres, finer * lengths, angles, cv2.INTER_LINEAR)
        labels = upright_pictures(
            objects.labels.astype(np.float32), centres, lengths, angles, cv2.INTER_NEAREST
        )
        rough = (labels == chosen[:, None, None] + 1).view(np.uint8)
        columns, rows = centres.astype(int).T
        gain = self._flat.gain_at(rows, columns + strip.left) / strip.lamp_strength
        pictures = minus_dark(pictures.reshape(count * SIDE_PX, -1), picture.dark_colour)
        pictures = pictures.reshape(count, SIDE_PX, -1) * np.tile(gain, SIDE_PX)[:, None]
        belt = self._flat.bare_belt(strip.left, strip.presence.shape[1])
        belt = upright_pictures(belt, centres, lengths, angles, cv2.INTER_LINEAR).reshape(pictures.shape)
        contrast = (pictures - belt).reshape(count * SIDE_PX, SIDE_PX, -1).squeeze()
        difference = difference_from_belt(contrast, picture.belt_colour).reshape(rough.shape)
        own = (difference * rough).sum((1, 2)) / np.maximum(rough.sum((1, 2)), 1)
        masks = (difference > PLAIN_CUT * own[:, None, None]) & shrink(rough, -2) | shrink(rough, 3)
        pictures, weights = pictures.reshape(*rough.shape, -1), masks.reshape(count, 1, -1).astype(np.float32)
        means = (weights @ pictures.reshape(count, SIDE_PX**2, -1))[:, 0] / np.maximum(weights.sum(2), 1)
        class_scores = self._classify(strip, objects, detect=detect)[chosen]
        return Looks(pictures, masks, self._scale * lengths, means, class_scores)

    def _classify(self, strip: Strip, objects: Objects, *, detect: bool) -> np.ndarray:
        """(objects, classes): the class model's scores, or NaN at a station where it is not asked."""
        model, picture = self._class_model, self._picture
        scores = np.full(
            (len(objects.areas) + 1, len(model.info.classes) if model else 0), 0 if detect else np.nan, float
        )
        if model and detect:
            found = model.detect(
                strip.pixels, seed_px=_BOX_SIDE * picture.view.kernel_px, white=picture.white
            )
            last = np.subtract(objects.labels.shape[::-1], 1)
            columns, rows = (found.centres / self._scale).astype(int).clip(0, last).T
            np.maximum.at(scores, (objects.labels[rows, columns], found.class_ids), found.scores)
        return scores[1:]

    def _presence(self, contrast: np.ndarray) -> np.ndarray:
        """A faint kernel is outlined against its own brightness, so that a bright one's halo stays out."""
        picture, faintest = self._picture, self._picture.light.faintest
        if picture.by_appearance:
            difference = difference_from_belt(contrast, picture.belt_colour)
        elif contrast.ndim == 2:
            difference = np.maximum(contrast, 0)
        elif faintest:  # a kernel can be as dark as the belt, and differ only in colour
            difference = np.sqrt(cv2.transform(contrast * contrast, np.ones((1, 3))))
        else:
            difference = reduce(np.maximum, contrast.transpose(2, 0, 1)).clip(0, np.inf)
        if not faintest:
            return difference / picture.contrast
        own = _OWN_SHARE * cv2.dilate(cv2.blur(difference, (5, 5)), self._nearby)
        return difference / own.clip(min(faintest / PLAIN_CUT, picture.contrast), picture.contrast)

    def _detect(self, strip: Strip, objects: Objects) -> dict[int, list[list[float]]]:
        """The centres of kernels, by the object that they lie on."""
        detected, (rows, columns) = defaultdict(list), strip.presence.shape
        for x, y in self._detector.detect(strip.toned, seed_px=_BOX_SIDE * self._kernel_px).centres.tolist():
            if 0 <= x < columns and 0 <= y < rows and (label := objects.labels.item(int(y), int(x))):
                detected[label - 1].append([x, y])
        return detected

    def _split(self, objects: Objects, index: int) -> list[list[float]]:
        """Spread as many kernels as its area suggests along an object that is too long to be one."""
        count = max(2, int(objects.areas[index] / (KERNEL_AREA * self._kernel_px**2)))
        # An even bar measures 15% longer than it is.
        steps = (np.arange(count) + 0.5 - count / 2) * objects.lengths[index] / 1.15 / count
        along = np.array([np.cos(objects.angles[index]), np.sin(objects.angles[index])])
        return (objects.centres[index] + steps[:, None] * along).tolist()
