"""Crops with an outline round each thing, from rendered benches and from photos that have only boxes."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import shipped_path
from seedsight.detection.outlines import CIRCLE, areas_px2, boxes_round
from seedsight.evaluation.metrics import by_overlap
from seedsight.labels.scene import Scene
from seedsight.simulation.render.bench.scenes import render_bench
from seedsight.training.data.augmentation import RandomCrops, favour_one_class, warp_square
from seedsight.training.data.scenes import SEEDS_FOR_OWN_SIZE

CROP_PX = 128
NO_CLASS, NOT_SEED = -1, -2
"""The class ids of a rendered seed, and of a thing such as a coin."""
_MOST_KEPT = 2000
_USUAL_SHARE = 0.7
"""This share of rendered scenes has seeds of the usual size. The rest teach what other sizes look like."""
_ENLARGED_SHARE = 0.12
_RENDERED_LIGHT = RandomCrops(exposure_spread=0.25, tint_spread=0.07, gamma_spread=0.15, shade_share=0.06)
_PHOTO_LIGHT = RandomCrops(tint_spread=0.05)
_OTHER_SIZE_SHARE, _JOINED_SHARE = 0.05, 0.5
_COLOUR_DRIFT, _MOST_FADING = 0.3, 0.6
"""In gaps between two classes' colours: how far both may drift together, and how much the gap may close."""


@dataclass(frozen=True)
class OutlinedScene(Scene):
    outlines: np.ndarray
    """(n, points, 2), one for each box."""
    seed_mask: np.ndarray
    """uint8, 255 on seeds of any size."""


class BenchCrops:
    """Renders benches as crops of them are drawn, and keeps recent ones. It can be shared between threads."""

    def __init__(self, size_px: float, crops_a_bench: int) -> None:
        self._size_px, self._crops_a_bench = size_px, crops_a_bench
        self._recent: deque[OutlinedScene] = deque(maxlen=_MOST_KEPT)

    def draw(self, rng: np.random.Generator) -> OutlinedScene:
        if rng.random() < max(1 / self._crops_a_bench, 3 / (3 + len(self._recent))):
            self._recent.append(_rendered(rng, self._size_px))
        crop = _cut(rng, self._recent[rng.integers(len(self._recent))], zoom=1)
        pixels = crop.pixels
        if rng.random() < 0.08:
            pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        return replace(crop, pixels=_RENDERED_LIGHT.relight(rng, pixels))


class PhotoCrops:
    """Draws crops of labelled photos, changed as another lot or another lamp might change them."""

    def __init__(self, photos: Sequence[Scene], class_count: int) -> None:
        shipped = Detector.load(shipped_path("seeds"), threads=1).single_view()

        @cache
        def prepared(photo: int) -> tuple[OutlinedScene, float]:
            """The photo with outlines, and the zoom that brings those to the network's size."""
            scene = outlined(photos[photo], shipped)
            sizes_px = np.sqrt(areas_px2(scene.outlines[scene.class_ids >= 0]))
            enough = len(sizes_px) >= SEEDS_FOR_OWN_SIZE
            return scene, shipped.info.preprocessing.size_px / np.median(sizes_px) if enough else 1

        self._prepared = prepared
        colours = np.ma.stack([_class_colours(photo, class_count) for photo in photos])
        self._lacks = np.ma.getmaskarray(colours)[..., 0]
        self._colours = np.where(colours.mask, colours.mean(axis=0).filled(colours.mean()), colours)

    def draw(self, rng: np.random.Generator) -> OutlinedScene:
        photo = int(rng.integers(len(self._colours)))
        zoom = np.exp(rng.uniform(-1.3, 1.3)) if rng.random() < _OTHER_SIZE_SHARE else 1
        crop = self._crop(rng, photo, zoom)
        others = np.flatnonzero((self._lacks[photo] & ~self._lacks).any(axis=1))
        if len(others) and rng.random() < _JOINED_SHARE:  # else a class would be a trait of the whole photo
            crop = _joined(rng, crop, self._crop(rng, int(rng.choice(others)), zoom))
        elif rng.random() < _PHOTO_LIGHT.one_class_share:
            crop = favour_one_class(rng, crop)
        pixels = _drifted(rng, crop, self._colours[photo])
        return replace(crop, pixels=_PHOTO_LIGHT.relight(rng, pixels))

    def _crop(self, rng: np.random.Generator, photo: int, zoom: float) -> OutlinedScene:
        scene, own_zoom = self._prepared(photo)
        return _cut(rng, scene, zoom * own_zoom)


def outlined(photo: Scene, shipped: Detector) -> OutlinedScene:
    """Give each box the outline that the shipped model sees there, or else an ellipse.

    The box sets the outline's place and size, less the room that this photo's boxes leave round their seeds.
    Things that the model takes for no seed, such as coins, stay so if they have no box.
    """
    found = shipped.scan(photo.pixels, shipped.info.preprocessing.size_px, 0.15).things
    assert found.outlines is not None
    pairs = by_overlap(boxes_round(found.outlines), found.scores, photo.boxes)
    pairs = pairs[np.unique(pairs.true, return_index=True)[1]]
    seen = boxes_round(found.outlines[pairs.found])
    fill = np.median(seen[:, 2:] / photo.boxes[pairs.true, 2:]) if len(seen) else 1
    shapes = np.tile(CIRCLE / 2, (len(photo.boxes), 1, 1))
    shapes[pairs.true] = (found.outlines[pairs.found] - seen[:, None, :2]) / seen[:, None, 2:]
    outlines = photo.boxes[:, None, :2] + shapes * photo.boxes[:, None, 2:] * fill
    mask = np.zeros(photo.pixels.shape[:2], np.uint8)
    _fill(mask, outlines, np.full(len(outlines), 255))
    others = _unboxed_things(found, mask, shipped.info.threshold)
    return OutlinedScene(
        photo.pixels,
        np.vstack([photo.boxes, boxes_round(others)]),
        np.append(photo.class_ids, np.full(len(others), NOT_SEED)),
        np.vstack([outlines, others]),
        mask,
    )


def _unboxed_things(found: Detections, seed_mask: np.ndarray, threshold: float) -> np.ndarray:
    assert found.outlines is not None
    x, y = found.centres.clip(0, np.subtract(seed_mask.shape[::-1], 1)).astype(int).T
    no_seed = (found.class_ids == len(found.classes) - 1) & (found.scores >= threshold)
    return found.outlines[no_seed & (seed_mask[y, x] == 0)]


def _rendered(rng: np.random.Generator, size_px: float) -> OutlinedScene:
    """Most scenes are drawn large and shrunk, as photos are. Some are enlarged, as small seeds are."""
    zoom = 1.0 if rng.random() < _USUAL_SHARE else float(np.exp(rng.uniform(-2.9, 1.4)))
    shrink = rng.uniform(1.5, 1.9) if zoom < 0.3 else rng.uniform(0.95, 1.4)
    if zoom > 0.8 and rng.random() < _ENLARGED_SHARE:
        shrink = rng.uniform(0.45, 0.9)
    scene = render_bench(rng, min(round(240 * shrink), 256), size_px * zoom * shrink)
    side_px, method = round(len(scene.pixels) / shrink), cv2.INTER_AREA if shrink > 1 else cv2.INTER_LINEAR
    pixels, seed_mask = (
        cv2.resize(layer, (side_px, side_px), interpolation=method)
        for layer in (scene.pixels, scene.seed_mask)
    )
    outlines = scene.outlines * side_px / len(scene.pixels)
    class_ids = np.where(scene.is_seed, NO_CLASS, NOT_SEED)
    whole = OutlinedScene(pixels, boxes_round(outlines), class_ids, outlines, seed_mask)
    return _only(whole, (np.abs(outlines.mean(axis=1) - side_px / 2) < side_px / 2 + 4).all(axis=1))


def _cut(rng: np.random.Generator, scene: OutlinedScene, zoom: float) -> OutlinedScene:
    """A square of the scene, zoomed, mirrored and turned. Some overhang it, as a padded photo's edge does."""
    linear = np.diag(zoom * rng.lognormal(0, 0.12) * rng.lognormal(0, 0.04, 2) * rng.choice([-1, 1], 2))
    linear = linear[::-1] if rng.random() < 0.5 else linear
    size = np.array(scene.pixels.shape[1::-1])
    middle = rng.uniform(0, size)
    if len(scene.boxes) and rng.random() < 0.5:
        middle = scene.boxes[rng.integers(len(scene.boxes)), :2] + rng.uniform(-50, 50, 2)
    inset = np.minimum(CROP_PX / 2 / np.abs(linear).max(), size / 2) - 20 * rng.random() * (
        rng.random() < 0.3
    )
    middle = middle.clip(inset, size - inset)
    pixels, centres = warp_square(scene, linear, middle, CROP_PX)
    seed_mask, _ = warp_square(replace(scene, pixels=scene.seed_mask), linear, middle, CROP_PX)
    near = (np.abs(centres - CROP_PX / 2) < CROP_PX / 2 + 20).all(axis=1)
    boxes = np.hstack([centres, scene.boxes[:, 2:] @ np.abs(linear.T)])
    outlines = (scene.outlines[near] - middle) @ linear.T + CROP_PX / 2
    return OutlinedScene(pixels, boxes[near], scene.class_ids[near], outlines, seed_mask)


def _only(scene: OutlinedScene, kept: np.ndarray) -> OutlinedScene:
    return replace(
        scene, boxes=scene.boxes[kept], class_ids=scene.class_ids[kept], outlines=scene.outlines[kept]
    )


def _joined(rng: np.random.Generator, top: OutlinedScene, bottom: OutlinedScene) -> OutlinedScene:
    """The top of one crop over the bottom of another."""
    seam = int(CROP_PX * rng.uniform(0.25, 0.75))
    top, bottom = _only(top, top.boxes[:, 1] < seam), _only(bottom, bottom.boxes[:, 1] >= seam)
    return OutlinedScene(
        np.vstack([top.pixels[:seam], bottom.pixels[seam:]]),
        np.vstack([top.boxes, bottom.boxes]),
        np.append(top.class_ids, bottom.class_ids),
        np.vstack([top.outlines, bottom.outlines]),
        np.vstack([top.seed_mask[:seam], bottom.seed_mask[seam:]]),
    )


def _class_colours(photo: Scene, class_count: int) -> np.ma.MaskedArray:
    """The mean log colour of each class's seeds, masked for a class that the photo lacks."""
    x, y = photo.boxes[:, :2].clip(0, np.subtract(photo.pixels.shape[1::-1], 1)).astype(int).T
    colours = np.log(cv2.blur(photo.pixels, (7, 7))[y, x] + 8.0)
    members = photo.class_ids == np.arange(class_count)[:, None]
    return np.ma.divide(members @ colours, members.sum(axis=1, keepdims=True))


def _drifted(rng: np.random.Generator, crop: OutlinedScene, colours: np.ndarray) -> np.ndarray:
    """Move the classes' colours along the gaps between them, as a weaker marker or a paler lot does.

    The gaps set the scale, so classes that differ only a little in colour can still be told apart.
    """
    first, second = colours[rng.permutation(len(colours))][[0, -1]]
    drift = rng.normal(0, _COLOUR_DRIFT) * (second - first)
    gains = np.exp(drift + _MOST_FADING * rng.uniform(-0.3, 1) * (colours.mean(axis=0) - colours))
    seeds = _only(crop, crop.class_ids >= 0)
    light = np.full((CROP_PX // 2, CROP_PX // 2, 3), np.exp(drift), np.float32)
    _fill(light, seeds.outlines / 2, gains[seeds.class_ids])
    return cv2.multiply(crop.pixels, cv2.resize(light, (CROP_PX, CROP_PX)), dtype=cv2.CV_8U)


def _fill(picture: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> None:
    for outline, value in zip(np.round(outlines - 0.5).astype(np.int32), values.tolist(), strict=True):
        cv2.fillConvexPoly(picture, outline, value)
