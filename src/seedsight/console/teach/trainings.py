"""Training a crop's model in the background."""

import os
import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from seedsight.console.teach.comparison import COMPARISON_NAME, ModelComparison, ModelTrial
from seedsight.console.teach.crop_record import CropRecord
from seedsight.console.teach.crops import MODEL_NAME, Crop
from seedsight.console.workers import Link, Worker, Workers
from seedsight.errors import InputError, require_training
from seedsight.labels.labelled import LabelSet
from seedsight.labels.yolo import write_yolo
from seedsight.media.batch import results_and_problems, usable_cores
from seedsight.media.photos import read_reduced_photo

UNSCORED_SHOWN = 3
MAX_THREADS = 4


@dataclass(frozen=True)
class TrainingView:
    crop: int
    number: int
    stage: str = "Reading the photos"
    share: float = 0.0


@dataclass(frozen=True)
class _Task:
    view: TrainingView
    record: CropRecord
    folder: Path
    training: LabelSet
    kept_out: LabelSet
    shown: list[Path]
    """Those kept out, or else some that nobody has checked, or else some that are learnt from."""
    old_model: Path | None
    minutes: float
    threads: int


class Trainings:
    """One at a time, for all crops."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.current: Worker[TrainingView] | None = None
        self.end_seen = False
        """Whether somebody has been shown how the current one ended."""

    def running_for(self, crop: Crop) -> bool:
        return bool(self.current and self.current.running and self.current.view.crop == crop.number)

    def start(self, crop: Crop, minutes: float) -> None:
        require_training()
        if self.current and self.current.running:
            raise InputError("A model is already being trained. Wait for it, or stop it.")
        crop.prepare_training()
        training, kept_out = crop.labels("training"), crop.labels("kept out")
        scorable = {name: marks.use for name, marks in crop.in_order().items() if marks.scorable}
        others = [name for name, use in scorable.items() if use == "unchecked"] or list(scorable)
        shown = [photo.path for photo in kept_out.photos] or [*map(crop.photo, others[:UNSCORED_SHOWN])]
        for unfinished in set(crop.trainings()) - set(crop.models()):
            shutil.rmtree(crop.training_folder(unfinished), ignore_errors=True)
        view = TrainingView(crop.number, 1 + max((*crop.trainings(), *crop.record.adopted), default=0))
        folder = crop.training_folder(view.number)
        folder.mkdir(parents=True)  # Left without a model, it shows that the training was cut short.
        threads = max(1, min(usable_cores() - self._workers.any_urgent, MAX_THREADS))
        task = _Task(view, crop.record, folder, training, kept_out, shown, crop.model, minutes, threads)
        self.current, self.end_seen = self._workers.start(partial(_learn, task), view, "background"), False


def _learn(task: _Task, link: Link) -> None:
    """It starts afresh each time, with all that has been checked so far."""
    started_s, folder, notes = time.monotonic(), task.folder, list[str]()
    # A damaged photo must be named now, and not when the minutes of training are spent.
    photos = {*(photo.path for photo in task.training.photos), *task.shown}
    if problems := results_and_problems(lambda photo: read_reduced_photo(photo, 1)[1], sorted(photos))[1]:
        raise InputError(f"{problems[0]}. Restore that photo, or remove it.")
    os.environ["OMP_NUM_THREADS"] = str(task.threads)
    from seedsight.training.config import TrainingConfig
    from seedsight.training.teach import teach

    config = TrainingConfig(
        folder / "photos",
        task.record.job,
        folder / MODEL_NAME,
        minutes=task.minutes,
        class_seeds=task.record.class_seeds,
        on_progress=lambda progress: link.show(replace(task.view, stage="Learning", share=progress.share)),
        on_note=lambda note: notes.append(_without_options(note)),
        on_problem=lambda problem: notes.append(f"left out: {problem}"),
        started_s=started_s,
    )
    with link.stopped_by():
        try:
            write_yolo(task.training.with_classes([*task.record.kinds.values()]), config.data)
            teach(config)
        finally:
            shutil.rmtree(config.data, ignore_errors=True)
            for checkpoint in folder.glob("*.npz"):
                checkpoint.unlink()
        link.show(replace(task.view, stage="Comparing old and new", share=1))
        _compare(task, notes).save(folder / COMPARISON_NAME)


def _without_options(note: str) -> str:
    """Drop the advice that is meant for the command line."""
    return "; ".join(clause for clause in note.split("; ") if " --" not in f" {clause}")


def _compare(task: _Task, notes: list[str]) -> ModelComparison:
    trials, figures = {}, {}
    for side, model in (("old", task.old_model), ("new", task.folder / MODEL_NAME)):
        trial = trials[side] = ModelTrial(task.record, model, task.shown)
        trial.save_pictures(task.folder, side)
        figures[side] = trial.figures(task.kept_out) if task.kept_out.photos else {}
        notes += [f"{side} model: {line}" for line in trial.notes]
    return ModelComparison(
        lesson=task.view.number,
        photos=[photo.name for photo in task.shown],
        learnt_from=len(task.training.photos),
        old=figures["old"],
        new=figures["new"],
        notes=notes,
        photos_learnt=any(photo.path in task.shown for photo in task.training.photos),
        old_lacks_kinds=trials["old"].lacks_kinds,
    )
