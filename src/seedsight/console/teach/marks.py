"""The marks on one teaching photo: what a model proposes, and what a person's taps make of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np

from seedsight.console.models import seed_counter, tray_inspector
from seedsight.console.teach.crop_record import CropRecord
from seedsight.console.workspace import Record
from seedsight.detection.detections import Detections, box_sizes_px
from seedsight.errors import InputError
from seedsight.labels.labelled import LabelledPhoto
from seedsight.media.drawing import Style
from seedsight.media.photos import read_photo, read_photo_size
from seedsight.trays.cells import TrayResult
from seedsight.trays.grid import GridError

SURE_ENOUGH = 0.75
"""On a scale from a half, for a score on its threshold, to 1."""
_SEEDS_A_CELL, _SEEDS_A_PHOTO = 7, 50
"""How many seeds wide a cell and a photo are guessed to be, when the model finds none to measure."""
_CELL_MARK = 0.75
"""A whole cell's mark, as a share of the cell. Training takes a smaller one for a seed."""
# No seed or soil has the first two colours. Orange and yellow would vanish on maize.
_COLOURS = ((0, 229, 255), (255, 64, 255), (255, 255, 255), (64, 255, 64), (96, 128, 255), (255, 48, 48))
SHAPE_SIGNS = {
    "circle": "○",
    "square": "□",
    "triangle": "△",
    "diamond": "◇",
    "wedge": "▽",
    "cross": "✕",
    "plus": "+",
}


class Marks(Record):
    seeds: list[tuple[float, float, float, float, int]]
    """Centre x, centre y, width, height and class."""
    seed_px: float
    """The size of a new mark."""
    doubts: list[tuple[float, float]]
    """Places where the model hesitated, least certain first."""
    doubt_px: float
    """The width of such a place."""
    uncertainty: float
    """0 to 1, for the whole photo."""
    scorable: bool = True
    """False for a tray without a clear grid, which can be learnt from but not judged."""
    edited: bool = False
    use: Literal["unchecked", "training", "kept out"] = "unchecked"
    former_use: Literal["training", "kept out"] | None = None
    """Of a photo that has to be checked again, and then gets the same use."""

    @property
    def boxes(self) -> np.ndarray:
        return np.reshape(self.seeds, (-1, 5))[:, :4]

    @property
    def kinds(self) -> set[int]:
        return {seed[4] for seed in self.seeds}

    def labelled(self, photo: Path) -> LabelledPhoto:
        return LabelledPhoto(photo, self.boxes, np.array([seed[4] for seed in self.seeds], int))

    def tapped(self, x: float, y: float, class_id: int, reach_px: float = 0) -> Self:
        """A tap adds a mark, gives the one under it this class, or removes it if it has that class."""
        seeds, boxes = list(self.seeds), self.boxes
        # A finger may miss a small mark, but the seed that touches a marked one must still be markable.
        radii_px = np.clip(reach_px, 0.5 * box_sizes_px(boxes), 0.7 * box_sizes_px(boxes))
        distances = np.linalg.norm(boxes[:, :2] - (x, y), axis=1) / radii_px
        if not (distances <= 1).any():
            seeds.append((round(x, 1), round(y, 1), self.seed_px, self.seed_px, class_id))
        elif (hit := seeds.pop(int(distances.argmin())))[4] != class_id:
            seeds.append((*hit[:4], class_id))
        return self.model_copy(update={"seeds": seeds, "edited": True})

    def cell_tapped(self, x: float, y: float, class_id: int) -> Self:
        """A tap on a cell gives its mark this class."""
        distances_px = np.linalg.norm(self.boxes[:, :2] - (x, y), axis=1)
        tapped = distances_px.argmin() if distances_px.min() < self.seed_px / _CELL_MARK else None
        kinds = [class_id if number == tapped else seed[4] for number, seed in enumerate(self.seeds)]
        return self.with_class_ids(kinds).model_copy(update={"edited": True})

    def with_class_ids(self, class_ids: Sequence[int]) -> Self:
        seeds = [(*seed[:4], class_id) for seed, class_id in zip(self.seeds, class_ids, strict=True)]
        return self.model_copy(update={"seeds": seeds})

    def resized(self, factor: float) -> Self:
        seeds = [(x, y, width * factor, height * factor, kind) for x, y, width, height, kind in self.seeds]
        return self.model_copy(update={"seeds": seeds, "seed_px": self.seed_px * factor, "edited": True})

    def cleared(self) -> Self:
        return self.reopened().model_copy(update={"seeds": [], "edited": True})

    def filled(self, class_id: int) -> Self:
        """Give every mark this class."""
        return (
            self.reopened().with_class_ids([class_id] * len(self.seeds)).model_copy(update={"edited": True})
        )

    def reopened(self) -> Self:
        """Take the photo out of use until it is checked again."""
        if self.use == "unchecked":
            return self
        return self.model_copy(update={"use": "unchecked", "former_use": self.use, "edited": True})

    def undone(self, before: Self, after: Self) -> Self:
        """Take back the change from `before` to `after`, unless that would take back later work too."""
        if self.seeds != after.seeds:
            raise InputError("These marks were changed in another browser since, so Undo would lose that.")
        if self.use == after.use:
            return before.model_copy(update={"former_use": self.former_use})
        return before.model_copy(update={"use": self.use, "former_use": self.former_use})


def mark_style(kind: int) -> Style:
    return Style(_COLOURS[kind % len(_COLOURS)], [*SHAPE_SIGNS][kind % len(SHAPE_SIGNS)])


def propose_marks(photo: Path, record: CropRecord, model: Path | None) -> Marks:
    return (_tray_marks if record.job == "tray" else _loose_marks)(photo, record, model)


def seed_kinds(seeds: Detections, record: CropRecord, preferred: Sequence[int] = ()) -> np.ndarray:
    """The crop's kind for each seed that a model found."""
    return np.array([record.kind_for(name, preferred=preferred) for name in seeds.classes])[seeds.class_ids]


def cell_kinds(result: TrayResult, record: CropRecord, preferred: Sequence[int] = ()) -> np.ndarray:
    """The crop's kind for each cell that a model judged, (rows, columns)."""
    cells = zip(result.states.flat, result.seeds.flat, strict=True)
    kinds = [record.kind_for(state, seeds, preferred=preferred) for state, seeds in cells]
    return np.reshape(kinds, result.states.shape)


def _tray_marks(photo: Path, record: CropRecord, model: Path | None) -> Marks:
    try:
        result = tray_inspector(model).inspect(photo)
    except GridError:
        if record.whole_cells:
            raise
        seed_px = read_photo_size(photo).width / _SEEDS_A_PHOTO
        return Marks(seeds=[], seed_px=seed_px, doubts=[], doubt_px=seed_px, uncertainty=0, scorable=False)
    # A seed that the model does not know at all leaves its cell confidently empty, so those are shown too.
    confidence = np.where(result.seeds == 0, np.minimum(result.confidence, 0.74), result.confidence).ravel()
    centres = result.grid.cell_centres.reshape(-1, 2)
    boxes, kinds = result.boxes, np.zeros(len(result.boxes), int)
    if record.whole_cells:
        boxes = np.hstack([centres, np.full(centres.shape, _CELL_MARK * result.grid.cell_px)])
        kinds = cell_kinds(result, record).ravel()
    return Marks(
        seeds=_listed(boxes, kinds),
        seed_px=_typical_px(boxes, result.grid.cell_px / _SEEDS_A_CELL),
        doubts=_doubtful(centres, confidence),
        doubt_px=result.grid.cell_px,
        uncertainty=2 * float(np.mean(1 - confidence)),
    )


def _loose_marks(photo: Path, record: CropRecord, model: Path | None) -> Marks:
    counter, pixels = seed_counter(model), read_photo(photo)
    seeds, threshold = counter.count(pixels).seeds, counter.detector.info.threshold
    seed_px = _typical_px(seeds.boxes, pixels.shape[1] / _SEEDS_A_PHOTO)
    faint = counter.detector.detect(pixels, seed_px=seed_px, threshold=threshold / 2)
    room = np.where(faint.scores >= threshold, 1 - threshold, threshold)
    confidence = 0.5 + np.abs(faint.scores - threshold) / room / 2
    return Marks(
        seeds=_listed(seeds.boxes, seed_kinds(seeds, record)),
        seed_px=seed_px,
        doubts=_doubtful(faint.centres, confidence),
        doubt_px=2.5 * seed_px,
        uncertainty=2 * float(np.mean(1 - confidence)) if len(faint) else 1,
    )


def _listed(boxes: np.ndarray, class_ids: np.ndarray) -> list[tuple[float, float, float, float, int]]:
    rows = zip(boxes.astype(float).round(1).tolist(), class_ids.tolist(), strict=True)
    return [(*box, class_id) for box, class_id in rows]


def _typical_px(boxes: np.ndarray, guess_px: float) -> float:
    return round(float(np.median(box_sizes_px(boxes))) if len(boxes) else max(guess_px, 8), 1)


def _doubtful(places: np.ndarray, confidence: np.ndarray) -> list[tuple[float, float]]:
    order = np.argsort(confidence, kind="stable")
    return places[order[confidence[order] < SURE_ENOUGH]].astype(float).round(1).tolist()
