"""Comparing a crop's new model with the one before it, in pictures and in figures."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from seedsight.console.models import seed_counter, tray_inspector
from seedsight.console.teach.crop_record import CropRecord
from seedsight.console.teach.crops import Crop
from seedsight.console.teach.marks import cell_kinds, mark_style, seed_kinds
from seedsight.console.workspace import Record, read_record
from seedsight.detection.detections import Detections
from seedsight.evaluation.metrics import Confusion, score_detections
from seedsight.evaluation.trays import cell_figures, confusion_table, score_trays
from seedsight.labels.labelled import LabelledPhoto, LabelSet
from seedsight.media.drawing import add_legend, draw_markers, start_picture
from seedsight.media.photos import read_photo, write_picture
from seedsight.trays.cells import TrayResult
from seedsight.trays.labels import cell_class_ids

COMPARISON_NAME = "comparison.json"


class ModelComparison(Record):
    """Both models' figures on the photos kept out of training; none if there are no such photos."""

    lesson: int
    """The training's number, under its stored name."""
    photos: list[str]
    learnt_from: int
    old: dict[str, float]
    new: dict[str, float]
    notes: list[str]
    photos_learnt: bool = False
    """Whether the new model learnt from these very photos, since the crop had no others."""
    old_lacks_kinds: bool = False

    @property
    def worse(self) -> bool:
        return any(self.new[name] < self.old[name] for name in ("cells_right", "seed_f1") if name in self.new)


def compared_picture(folder: Path, side: str, index: int) -> Path:
    return folder / f"{side}-{index}.jpg"


def comparison_of(crop: Crop, training: int) -> ModelComparison | None:
    path = crop.training_folder(training) / COMPARISON_NAME
    return read_record(path, ModelComparison) if path.exists() else None


def latest_comparison(crop: Crop) -> ModelComparison | None:
    return comparison_of(crop, models[-1]) if (models := crop.models()) else None


class ModelTrial:
    """One model's results on some of a crop's photos.

    A model that lacks the crop's kinds is scored as if it gave the commonest one. That is the best that it
    can do, and the score to beat.
    """

    def __init__(self, record: CropRecord, model: Path | None, photos: list[Path]) -> None:
        self._record, self._model = record, model
        self.notes: list[str] = []
        self._trays, self._seeds = dict[Path, TrayResult](), dict[Path, Detections]()
        if record.job == "tray":
            self._trays = {photo: tray_inspector(model).inspect(photo) for photo in photos}
        else:
            self._seeds = {photo: seed_counter(model).count(photo).seeds for photo in photos}

    @property
    def lacks_kinds(self) -> bool:
        names = {name for one in (self._trays | self._seeds).values() for name in one.classes}
        kinds = self._record.kinds.keys()
        return len(kinds) > 1 and not kinds <= set(map(self._record.kind_called, names))

    def save_pictures(self, folder: Path, side: str) -> None:
        for index, photo in enumerate(self._trays | self._seeds):
            picture = self._trays[photo].draw() if self._trays else self._marked_seeds(photo)
            write_picture(compared_picture(folder, side, index), start_picture(picture)[0])

    def figures(self, truth: LabelSet) -> dict[str, float]:
        """`truth` holds the same photos, numbered as the crop's record numbers its kinds."""
        totals = Counter(kind for photo in truth.photos for kind in photo.class_ids.tolist())
        commonest = [kind for kind, _ in totals.most_common()]
        if self._record.job == "count":
            figures = self._seed_figures(truth.photos, commonest)
        elif self._record.whole_cells:
            figures = self._cell_figures(truth.photos, commonest)
        else:
            evaluation = score_trays(tray_inspector(self._model), truth)
            self.notes += [*evaluation.problems, *evaluation.notes]
            figures = evaluation.figures | {"cells_right": evaluation.confusion.accuracy}
        return {name: float(value) for name, value in figures.items() if math.isfinite(value)}

    def _seed_figures(self, photos: list[LabelledPhoto], commonest: list[int]) -> dict[str, float]:
        record, found = self._record, [self._seeds[photo.path] for photo in photos]
        found = [replace(seeds, class_ids=seed_kinds(seeds, record, commonest)) for seeds in found]
        scores = score_detections(found, photos, record.classes, threshold=0)
        figures = {
            "seed_f1": scores.f1,
            "count_error": np.abs(scores.count_errors[:, [*record.kinds]]).mean(),
        }
        if len(record.kinds) > 1:
            paired = scores.table[:-1, :-1].sum()
            figures["seeds_found"] = 2 * paired / max(scores.true_count + scores.found_count, 1)
        return figures

    def _cell_figures(self, photos: list[LabelledPhoto], commonest: list[int]) -> dict[str, float]:
        record, tables = self._record, []
        for photo in photos:
            result = self._trays[photo.path]
            said = np.where(result.unsure, len(record.classes), cell_kinds(result, record, commonest))
            true = cell_class_ids(photo.boxes, photo.class_ids, result.grid)
            tables.append(confusion_table(true, said, len(record.classes)))
        confusion = Confusion(record.classes, np.sum(tables, axis=0))
        return cell_figures(confusion, record.class_seeds) | {"cells_right": confusion.accuracy}

    def _marked_seeds(self, photo: Path) -> np.ndarray:
        """Each kind looks as it does in the editor."""
        record, seeds, legend = self._record, self._seeds[photo], {}
        picture, scale = start_picture(read_photo(photo))
        for class_id, name in enumerate(seeds.classes):
            own, kind = seeds[seeds.class_ids == class_id], record.kind_called(name)
            name, kind = (
                (name, len(record.classes) + class_id) if kind is None else (record.classes[kind], kind)
            )
            draw_markers(picture, own.centres * scale, own.sizes_px * scale / 2, mark_style(kind))
            legend[f"{len(own)} {name}"] = mark_style(kind)
        return add_legend(picture, legend)
