"""Finding seeds of a known size in a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from seedsight.detection.decoding import (
    COVER,
    STRIDE_PX,
    decode_boxes,
    decode_centres,
    decode_outline_maps,
    lowest_useful_score,
    postprocess,
    sigmoid,
    unmirror,
    unturn,
)
from seedsight.detection.detections import Detections, Pair
from seedsight.detection.model_file import ModelInfo, read_model, shipped_path
from seedsight.detection.runtime import Forward, open_and_try
from seedsight.errors import InputError
from seedsight.media.photos import Photo, pixels_of

TILE_PX = 1024
TILE_MARGIN_PX = 64
MIN_SEED_PX = 4
MIRRORS = ((), (-1,), (-2,), (-1, -2))
NOT_A_SEED = "not a seed"


@dataclass(frozen=True)
class Scan:
    """What a model with outlines sees at one scale."""

    things: Detections
    """Seeds, and in the last class, things that are not seeds."""
    cover: np.ndarray
    """A coarse map of the picture: the share of each cell that is seed, of whatever size."""
    cell_px: float

    def scaled(self, scale: Pair) -> "Scan":
        return Scan(self.things.moved(scale=scale), self.cover, self.cell_px * max(scale))


class Detector:
    """A model ready to run. It can be shared between threads."""

    def __init__(self, info: ModelInfo, forward: Forward, sha256: str = "") -> None:
        self.info, self.sha256, self._forward = info, sha256, forward

    @classmethod
    def load(
        cls, path: Path | str | None = None, *, runtime: str | None = None, threads: int | None = None
    ) -> "Detector":
        """Open a taught model, or the shipped belt model, which expects kernels of 25 to 45 px."""
        model = read_model(shipped_path("belt") if path is None else path)
        if model.info.output == "classes":
            raise InputError(
                f"{model.name} judges whole tray cells and cannot find seeds; use it with `tray`"
            )
        return cls(model.info, open_and_try(model, runtime, threads), model.sha256)

    def single_view(self) -> "Detector":
        """The same model without mirrored views or a colour vote, for a quick look."""
        info = self.info.model_copy(update={"mirrored": False, "colour_votes": False})
        return Detector(info, self._forward, self.sha256)

    def detect(
        self,
        pixels: Photo,
        *,
        seed_px: float | None = None,
        threshold: float | None = None,
        white: int | None = None,
    ) -> Detections:
        """Return the seeds in a photo of any size, given as a path or an array.

        `seed_px` is their size and `threshold` the lowest score to keep; both default to the model's own.
        `white` is the value of full white in uint16 data, and is worked out when not given.
        """
        seed_px = self.info.seed_px if seed_px is None else seed_px
        threshold = self.info.threshold if threshold is None else threshold
        if not 0 < threshold < 1:
            raise InputError(f"the threshold must be between 0 and 1, not {threshold:g}")
        picture, scale = self._resized(pixels_of(pixels), seed_px, white)
        if margin_px := self.info.preprocessing.margin_px:
            picture = cv2.copyMakeBorder(picture, *[margin_px] * 4, cv2.BORDER_CONSTANT)
        found, _ = self._run_in_tiles(picture, lowest_useful_score(self.info, threshold))
        if self.info.outlines:
            found = replace(found[found.class_ids < len(self.info.classes)], classes=self.info.classes)
            found = found.in_view(picture)
        return postprocess(self.info, picture, found, threshold).moved((-margin_px, -margin_px), scale)

    def scan(self, pixels: np.ndarray, seed_px: float, threshold: float) -> Scan:
        """Return all that a model with outlines sees when it looks for seeds of this size."""
        picture, scale = self._resized(pixels, seed_px)
        things, [cover] = self._run_in_tiles(picture, threshold, [COVER])
        return Scan(things, sigmoid(cover), STRIDE_PX).scaled(scale)

    def _resized(
        self, pixels: np.ndarray, seed_px: float, white: int | None = None
    ) -> tuple[np.ndarray, Pair]:
        """The picture at the network's scale, and the scale that leads back."""
        if not MIN_SEED_PX <= seed_px < np.inf:
            raise InputError(f"seeds must be at least {MIN_SEED_PX} px across, not {seed_px:g}")
        scale = self.info.preprocessing.size_px / seed_px
        picture = self.info.preprocessing.resize(pixels, scale, white, keep_colour=self.info.colour_votes)
        return picture, (pixels.shape[1] / picture.shape[1], pixels.shape[0] / picture.shape[0])

    def _run(self, picture: np.ndarray, threshold: float) -> tuple[Detections, np.ndarray]:
        """The finds, and the network's output that they were read from."""
        info, batch = self.info, self.info.preprocessing.to_input([picture])
        if info.mirrored and info.outlines:  # a larger network, so two views in place of four
            output = (self._forward(batch)[0] + unturn(self._forward(batch[..., ::-1, ::-1].copy())[0])) / 2
        elif info.mirrored and info.output == "centres":
            views = [unmirror(self._forward(np.flip(batch, axes).copy())[0], axes) for axes in MIRRORS]
            output = np.mean(views, axis=0)
        else:
            output = self._forward(batch)[0]
        if info.outlines:
            classes = (*info.classes, NOT_A_SEED)
            return decode_outline_maps(output, info.preprocessing.size_px, threshold, classes), output
        if info.output == "boxes":
            return Detections(*decode_boxes(output, threshold), info.classes), output
        return Detections(
            *decode_centres(output, info.preprocessing.size_px, threshold), info.classes
        ), output

    def _run_in_tiles(
        self, picture: np.ndarray, threshold: float, kept_maps: Sequence[int] = ()
    ) -> tuple[Detections, list[np.ndarray]]:
        """The finds, and these of the network's maps, each for the whole picture.

        Each tile sees a margin round its own square, and keeps the seeds centred in that square.
        """
        height, width = picture.shape[:2]
        rows, columns = -(-height // STRIDE_PX), -(-width // STRIDE_PX)
        if height * width <= (TILE_PX + 2 * TILE_MARGIN_PX) ** 2:
            found, output = self._run(picture, threshold)
            return found, [output[channel, :rows, :columns] for channel in kept_maps]
        last_tile = (np.array([width, height]) - 1) // TILE_PX
        parts, maps = [], [np.empty((rows, columns), np.float32) for _ in kept_maps]
        for row, column in np.ndindex(*last_tile[::-1] + 1):
            tile = np.array([column, row])
            left, top = np.maximum(tile * TILE_PX - TILE_MARGIN_PX, 0)
            right, bottom = (tile + 1) * TILE_PX + TILE_MARGIN_PX
            found, output = self._run(picture[top:bottom, left:right], threshold)
            found = found.moved((left, top))
            parts.append(found[((found.centres // TILE_PX).clip(0, last_tile) == tile).all(axis=1)])
            x, y = tile * TILE_PX // STRIDE_PX
            for whole, channel in zip(maps, kept_maps, strict=True):
                own = whole[y : bottom // STRIDE_PX, x : right // STRIDE_PX]  # the next tiles redo its margin
                seen = output[channel, y - top // STRIDE_PX :, x - left // STRIDE_PX :]
                own[:] = seen[: len(own), : own.shape[1]]
        return Detections.joined(parts), maps
