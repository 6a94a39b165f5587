"""What a user asks of `train`, and the steps that every job's teaching shares."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile

from seedsight.detection.model_file import MAX_SEEDS_A_CELL, Job, ModelFile, is_shipped, read_model
from seedsight.errors import InputError
from seedsight.labels.labelled import LabelSet
from seedsight.labels.scene import Scene
from seedsight.labels.splits import split_labels, without_copies_of, without_test_folder
from seedsight.operation.evaluating import read_job_labels
from seedsight.training.data.scenes import SceneSet
from seedsight.training.engine.progress import LoopConfig, Progress

if TYPE_CHECKING:
    from torch import nn

_SHIPPED_STARTS = (
    "shipped",
    "9e1ef7ca9f67d1d730d22291338ea82ed6f885b7e28be2dc263c9e6f2276af17",
    "4687442b7159e33e9d50d1996e882f975a7809a9695250cc95d9a428e8c1e1ee",
    "8eedf479e2a772f089b63675475544c6b30f16ed2228ffb768b766b1b20a59d3",
)
"""How a checkpoint names a start from shipped weights: now, and up to 0.3.0 by the digests of those files."""


@dataclass(frozen=True)
class TrainingConfig:
    data: Path
    job: Job
    out: Path
    validation: Path | None = None
    minutes: float = 5
    """For everything from reading the photos to saving the model."""
    steps: int | None = None
    """Stop after this many steps, which makes a training repeatable on any machine."""
    network: str | None = None
    start_from: Path | None = None
    from_scratch: bool = False
    class_seeds: Mapping[str, int] = field(default_factory=dict)
    """For a tray model: the seeds or plants that a class of the labels stands for, such as {"vacant": 0}."""
    seed: int = 0
    overwrite: bool = False
    on_progress: Callable[[Progress], None] = lambda progress: None
    on_network: Callable[["nn.Module"], None] = lambda network: None
    on_note: Callable[[str], None] = lambda note: None
    on_problem: Callable[[str], None] | None = None
    """Given one line for each file that is left out. Without it, a bad file stops the training."""
    started_s: float = field(default_factory=time.monotonic)
    split: tuple[LabelSet, LabelSet] | None = None
    """The training and validation photos, once they have been read."""

    def __post_init__(self) -> None:
        if not 0 < self.minutes < math.inf:
            raise InputError(f"the minutes must be more than 0, not {self.minutes:g}")
        if self.job not in ("count", "sort", "tray"):
            raise InputError(f"the job must be count, sort or tray, not {self.job!r}")
        if self.start_from and self.from_scratch:
            raise InputError("choose either a model to start from or training from scratch")
        if self.class_seeds and self.job != "tray":
            raise InputError("--class-seeds is for tray models; add --job tray")
        if not all(0 <= seeds <= MAX_SEEDS_A_CELL for seeds in self.class_seeds.values()):
            raise InputError(f"a class can stand for 0 to {MAX_SEEDS_A_CELL} seeds")

    @property
    def checkpoint_path(self) -> Path:
        return self.out.with_name(f"{self.out.name}.unfinished.npz")

    @property
    def second_checkpoint_path(self) -> Path:
        """For the half of a training that follows validation."""
        return self.checkpoint_path.with_suffix(".2.npz")

    def report_problems(self, problems: Iterable[str]) -> None:
        for problem in problems:
            if self.on_problem is None:
                raise InputError(problem)
            self.on_problem(problem)

    def reported(self, loaded: SceneSet) -> list[Scene]:
        """The scenes, once the user has heard of what was left out."""
        self.report_problems(loaded.problems)
        for note in loaded.notes:
            self.on_note(note)
        if not loaded.scenes:
            raise InputError("none of the training photos can be used, or none of the validation photos")
        return loaded.scenes

    def starting_model(self, shipped: Path | None) -> ModelFile | None:
        """The model that was named, or else the shipped one for this network, if there is one."""
        path = None if self.from_scratch else self.start_from or shipped
        return read_model(path) if path else None

    def was_begun_without(self, layer: str) -> bool:
        """Whether there is an unfinished training, and its network has no layer of this name."""
        with suppress(OSError, BadZipFile), ZipFile(self.checkpoint_path) as unfinished:
            return not any(layer in name for name in unfinished.namelist())
        return False

    def settings(self, start: ModelFile | None, identity: object, finishing_s: float) -> LoopConfig:
        """The loop's share of the time left. `identity` tells this data and network from any other."""
        from seedsight.training.engine.checkpoint import Checkpoint

        left_s = 60 * self.minutes - (time.monotonic() - self.started_s)
        if left_s < 2 * finishing_s:
            self.on_note("the time given is short for these photos, so the training may take longer")
        if self.checkpoint_path.exists():
            self.on_note(f"resuming from {self.checkpoint_path}")
        else:
            self.second_checkpoint_path.unlink(missing_ok=True)  # its first half was deleted to start afresh
        # Once resumed, the starting weights no longer matter, so a release may ship others in between.
        starts: tuple[str | None, ...] = (start.sha256 if start else None,)
        if start and is_shipped(Path(start.name)):
            starts = _SHIPPED_STARTS
        elif not (start or self.from_scratch):  # a network whose weights are no longer shipped
            starts += _SHIPPED_STARTS
        fingerprint, *earlier = (
            hashlib.sha256(repr((identity, self.job, self.seed, name)).encode()).hexdigest()
            for name in starts
        )
        return LoopConfig(
            seconds=max(left_s - finishing_s, left_s / 2, 6 * self.minutes),
            steps=self.steps,
            seed=self.seed,
            start_from=start,
            checkpoint=Checkpoint(self.checkpoint_path, fingerprint, tuple(earlier)),
            on_progress=self.on_progress,
            on_network=self.on_network,
        )

    def from_now(self) -> "TrainingConfig":
        """The same config with all its minutes still to spend."""
        return replace(self, started_s=time.monotonic())

    def with_fixed_split(self) -> "TrainingConfig":
        """The config with one split, for several trainings and their scores to share."""
        # Naming a validation folder keeps a tray model from also learning those photos.
        return replace(self, split=self.read_split(), validation=self.validation or self.data)

    def read_split(self) -> tuple[LabelSet, LabelSet]:
        """The training and validation photos, with the same classes and no picture in common."""
        if self.split:
            return self.split
        labels = self._read(self.data)
        if self.validation:
            validation = self._read(self.validation).with_classes(labels.classes)
            training = without_copies_of(validation, without_test_folder(labels))
        else:
            training, validation = split_labels(labels, seed=self.seed)
        for note in training.notes:
            self.on_note(note)
        for part, name in ((training, "training"), (validation, "validation")):
            if part.holds_points:
                raise InputError(
                    f"the {name} labels are points; teaching needs boxes, to learn the seeds' size"
                )
            if not any(len(photo.boxes) for photo in part.photos):
                raise InputError(f"the {name} photos have no labelled seeds")
        taught = {class_id for photo in training.photos for class_id in photo.class_ids.tolist()}
        for photo in validation.photos:
            if untaught := set(photo.class_ids.tolist()) - taught:
                raise InputError(
                    f"{photo.path}: no training photo has its class '{labels.classes[min(untaught)]}'"
                )
        return training, validation

    def _read(self, folder: Path) -> LabelSet:
        labels = read_job_labels(folder, self.job)
        self.report_problems(labels.problems)
        for note in labels.notes:
            self.on_note(note)
        return labels


def identity_of(labels: LabelSet) -> object:
    """What makes two trainings' data the same, for resuming."""
    return labels.classes, [(p.path.name, p.boxes.tobytes(), p.class_ids.tobytes()) for p in labels.photos]
