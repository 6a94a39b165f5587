"""Random crops of labelled scenes, changed as another camera or lamp might change them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from seedsight.labels.scene import Scene

MIN_SHOWN_SHARE = 0.5
_MOST_STRETCH = 1.4
_AnyScene = TypeVar("_AnyScene", bound=Scene)
_SEED_MASK = (5 * (1.12 - np.hypot(*np.mgrid[-1:1:24j, -1:1:24j]))).clip(0, 1).astype(np.float32)


@dataclass(frozen=True)
class RandomCrops:
    """Spreads are standard deviations of the log of a factor."""

    side_px: int = 128
    zoom_spread: float = 0.12
    stretch_spread: float = 0.05
    exposure_spread: float = 0.2
    tint_spread: float = 0.03
    gamma_spread: float = 0.12
    shade_share: float = 0.25
    """The share of crops that lie in deep shade, where the camera clips the darkest tones."""
    one_class_share: float = 0.25
    """The share of crops in which most seeds are swapped for those of one class."""
    quarter_turns: bool = False
    on_seed_share: float = 0.3
    """The share of crops placed on a seed, which matters where seeds are sparse."""
    wrong_size_share: float = 0
    """The share of crops whose seeds are far too large or small, and so must not be found."""

    def __call__(self, rng: np.random.Generator, scenes: Sequence[Scene]) -> Scene:
        scene = scenes[int(rng.integers(len(scenes)))]
        if self.wrong_size_share and rng.random() < self.wrong_size_share:
            zoom = rng.uniform(2.2, 6) ** rng.choice([-1, 1])
            scene = Scene(self.cut(rng, scene, zoom).pixels, scene.boxes[:0], scene.class_ids[:0])
        crop = self.cut(rng, scene)
        if rng.random() < self.one_class_share:
            crop = favour_one_class(rng, crop)
        return Scene(self.relight(rng, crop.pixels), crop.boxes, crop.class_ids)

    def cut(self, rng: np.random.Generator, scene: Scene, usual_zoom: float = 1) -> Scene:
        zoom = usual_zoom * rng.lognormal(0, self.zoom_spread) * rng.lognormal(0, self.stretch_spread, 2)
        linear = np.diag(zoom * rng.choice([-1, 1], 2))
        if self.quarter_turns and rng.random() < 0.5:
            linear = linear[::-1]
        size = np.array(scene.pixels.shape[1::-1])
        if len(scene.boxes) and rng.random() < self.on_seed_share:
            middle = (
                scene.boxes[rng.integers(len(scene.boxes)), :2] + rng.uniform(-0.4, 0.4, 2) * self.side_px
            )
        else:
            middle = rng.uniform(0, size)
        # Crops overhang the photo's edge, as its black margin does.
        inset = np.minimum(self.side_px / 2 / zoom - rng.uniform(6, 14, 2), size / 2)
        pixels, centres = warp_square(scene, linear, middle.clip(inset, size - inset), self.side_px)
        boxes = np.hstack([centres, scene.boxes[:, 2:] @ np.abs(linear.T)])
        # A seed cut by the edge is boxed as a person would box it: round the part that shows.
        low, high = ((boxes[:, :2] + sign * boxes[:, 2:] / 2).clip(0, self.side_px) for sign in (-1, 1))
        shown = (high - low).prod(axis=1) > MIN_SHOWN_SHARE * boxes[:, 2:].prod(axis=1)
        return Scene(pixels, np.hstack([(low + high) / 2, high - low])[shown], scene.class_ids[shown])

    def relight(self, rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
        gains = rng.lognormal(0, self.exposure_spread) * rng.lognormal(0, self.tint_spread, 3)
        levels = np.linspace(0, 1, 256)[:, None, None] ** rng.lognormal(0, self.gamma_spread) * gains
        if rng.random() < self.shade_share:
            black = rng.uniform(0, 0.22) * rng.lognormal(0, 0.25, 3)
            levels = (levels - black) / 3 ** rng.random()
        return cv2.LUT(pixels, (255 * levels.clip(0, 1) + 0.5).astype(np.uint8))


def warp_square(
    scene: Scene, linear: np.ndarray, middle: np.ndarray, side_px: int, border: int = cv2.BORDER_CONSTANT
) -> tuple[np.ndarray, np.ndarray]:
    """The square round `middle` after a 2x2 transform, and where the seeds' centres lie in it."""
    shift = side_px / 2 - linear @ middle
    # OpenCV puts a pixel's middle at whole numbers, and boxes put its corner there.
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    pixels = cv2.warpAffine(scene.pixels, matrix, (side_px, side_px), borderMode=border)
    return pixels, scene.boxes[:, :2] @ linear.T + shift


def favour_one_class(rng: np.random.Generator, crop: _AnyScene) -> _AnyScene:
    """Cover most seeds of the other classes with copies of one class's seeds.

    Taught only on evenly mixed lots, a network judges a seed against its neighbours,
    and then finds both classes in a lot that holds one. No copy is stretched much, as shape may tell classes.
    """
    corners = (
        np.hstack([crop.boxes[:, :2] + sign * crop.boxes[:, 2:] / 2 for sign in (-1, 1)]).round().astype(int)
    )
    shown = corners.clip(0, len(crop.pixels))
    usable = (shown[:, 2:] > shown[:, :2]).all(axis=1) & (crop.class_ids >= 0)
    whole = usable & ((corners > 0) & (corners < len(crop.pixels))).all(axis=1)
    if not whole.any():
        return crop
    favoured = rng.choice(crop.class_ids[whole])
    donors = corners[whole & (crop.class_ids == favoured)]
    swapped = usable & (crop.class_ids != favoured) & (rng.random(len(corners)) < rng.uniform(0.7, 1.3))
    sides = corners[:, 2:] - corners[:, :2]
    stretches = np.abs(np.log(sides[:, None].clip(1) / (donors[:, 2:] - donors[:, :2]))).max(axis=2)
    swapped &= stretches.min(axis=1) < np.log(_MOST_STRETCH)
    pixels = crop.pixels.copy()
    for at in np.flatnonzero(swapped):
        x0, y0, x1, y1 = donors[stretches[at].argmin()]
        (left, top, right, bottom), (x, y) = shown[at], shown[at, :2] - corners[at, :2]
        copy, mask = (
            cv2.resize(layer, sides[at])[y : y + bottom - top, x : x + right - left]
            for layer in (crop.pixels[y0:y1, x0:x1], _SEED_MASK)
        )
        pixels[top:bottom, left:right] = cv2.blendLinear(copy, pixels[top:bottom, left:right], mask, 1 - mask)
    return replace(crop, pixels=pixels, class_ids=np.where(swapped, favoured, crop.class_ids))
