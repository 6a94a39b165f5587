"""Patches of 3x3 cells, rendered or put together from labelled trays, from which a seed counter learns."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from seedsight.labels.scene import Scene
from seedsight.simulation.render.cell_scenes import SCENE_CELL_PX, SCENE_CELLS, render_scenes
from seedsight.training.data.transplanting import CellCrops, transplant
from seedsight.training.data.tray_augmentation import recolour, refocus
from seedsight.training.data.tray_scenes import TrayScene
from seedsight.trays.views import SOIL_LEVEL

_USES = 5
"""How often a rendered scene is learnt from. Rendering one takes as long as learning from it."""
_FEWEST_KEPT, _MOST_KEPT = 60, 1500
_ON_RENDERED_SHARE = 0.5
"""The share of the labelled patches whose seeds are all moved onto a rendered medium, with its chips."""
_MOST_ZOOM = 1.5
"""With seeds of one size only, a larger seed would be taken for two that touch."""
_MOVED_SEEDS = 0.4
"""The mean number of seeds that are added to a labelled cell. A few trays show too few doubles."""


class PatchSource:
    """Renders scenes as they are drawn, and keeps the recent ones. It can be shared between threads."""

    def __init__(self) -> None:
        self._recent: deque[Scene] = deque(maxlen=_MOST_KEPT)
        self._unsown: deque[Scene] = deque(maxlen=_MOST_KEPT)

    def rendered(self, rng: np.random.Generator, count: int) -> list[Scene]:
        if len(self._recent) < _FEWEST_KEPT or rng.random() < count / (3 * _USES):
            scenes = render_scenes(rng, 3)
            self._recent.extend(scenes)
            self._unsown.extend([scene for scene in scenes if not len(scene.boxes)])
        return [self._recent[at] for at in rng.integers(len(self._recent), size=count)]

    def labelled(self, rng: np.random.Generator, trays: Sequence[TrayScene]) -> Scene:
        """Cells from all over one tray, or its seeds on a rendered medium. Either way they show one lot.

        Cells that are larger than rendered ones are cut down, so that a step takes no longer.
        """
        tray, side_px = trays[int(rng.integers(len(trays)))], SCENE_CELL_PX
        zoom = rng.uniform(1, _MOST_ZOOM)
        if self._unsown and rng.random() < _ON_RENDERED_SHARE:
            ground = self._unsown[int(rng.integers(len(self._unsown)))]
            crops, sown_share = CellCrops(side_px, side_px), 0.85
        else:
            side_px = min(side_px, tray.cell_px)
            ground, crops, sown_share = tray, CellCrops(side_px, tray.cell_px, zoom), 0
        pixels, boxes = np.empty((SCENE_CELLS * side_px, SCENE_CELLS * side_px, 3), np.uint8), []
        scatter_px = rng.uniform(0.05, 0.16) * side_px
        for top, left in side_px * np.array(list(np.ndindex(SCENE_CELLS, SCENE_CELLS))):
            cell = crops.cut(rng, ground)
            found = cell.boxes
            for _ in range((rng.random() < sown_share) + rng.poisson(_MOVED_SEEDS)):
                place = rng.normal(side_px / 2, scatter_px, 2)
                found = transplant(rng, tray, cell.pixels, found, place, touching_share=0.6, zoom=zoom)
            pixels[top : top + side_px, left : left + side_px] = cell.pixels
            inside = ((found[:, :2] > 0) & (found[:, :2] < side_px)).all(axis=1)
            boxes.extend(found[inside] + (left, top, 0, 0))
        return Scene(refocus(rng, pixels), np.reshape(boxes, (-1, 4)), np.zeros(len(boxes), int))


def varied(rng: np.random.Generator, patch: Scene, side_px: int) -> Scene:
    """The patch at this size, in other colours, and turned or mirrored so that its cells stay in line."""
    pixels, boxes = cv2.resize(patch.pixels, (side_px, side_px)), patch.boxes * side_px / len(patch.pixels)
    if rng.random() < 0.5:
        pixels, boxes = cv2.transpose(pixels), boxes[:, [1, 0, 3, 2]]
    for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
        pixels, boxes[:, axis] = cv2.flip(pixels, 1 - axis), side_px - boxes[:, axis]
    contrast = min(rng.lognormal(-0.05, 0.22), 1.25)
    pixels = cv2.addWeighted(pixels, contrast, pixels, 0, 255 * SOIL_LEVEL * (1 - contrast))
    return Scene(recolour(rng, pixels, 0.55), boxes, patch.class_ids)


def paired(patch: Scene, within_px: float) -> Scene:
    """The patch with one box of class 1 round each two seeds that lie this close."""
    centres, sides = patch.boxes[:, :2], patch.boxes[:, 2:]
    apart_px = np.linalg.norm(centres[:, None] - centres, axis=2)
    boxes, class_ids, kept = patch.boxes.copy(), np.zeros(len(centres), int), np.ones(len(centres), bool)
    for first, second in sorted(np.argwhere(np.triu(apart_px < within_px, 1)), key=lambda at: apart_px[*at]):
        both = [first, second]
        if kept[both].all() and not class_ids[both].any():
            low, high = (centres - sides / 2)[both].min(axis=0), (centres + sides / 2)[both].max(axis=0)
            boxes[first], class_ids[first], kept[second] = (*(low + high) / 2, *high - low), 1, False
    return Scene(patch.pixels, boxes[kept], class_ids[kept])
