"""The crops being taught: each a folder of photos, their marks, and the models learnt from them."""

import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from zipfile import ZipFile

from seedsight.console.teach.crop_record import CropRecord, TaughtJob, new_record
from seedsight.console.teach.marks import Marks, propose_marks
from seedsight.console.web import uploads
from seedsight.console.workspace import Workspace, numbered_folders, numberings, read_record
from seedsight.errors import InputError
from seedsight.files import tidy_text
from seedsight.labels.coco import write_coco
from seedsight.labels.copies import find_identical
from seedsight.labels.labelled import LabelSet
from seedsight.labels.yolo import write_yolo
from seedsight.media.batch import Failure, map_photos
from seedsight.media.photos import photos_among

EXPORTS = {"YOLO": write_yolo, "COCO": write_coco}
MODEL_NAME = "model.onnx"
CHECKED = ("training", "kept out")
MIN_PHOTOS = 3
KEEP_OUT_EVERY = 4


class Crop:
    def __init__(self, folder: Path) -> None:
        self.folder, self.number = folder, int(folder.name)
        self.record = read_record(folder / "crop.json", CropRecord)
        files = sorted(folder.glob("marks/[!.]*.json"))  # Hidden ones are a Mac's, or a write cut short.
        self.marks = {path.stem: self._joined(read_record(path, Marks)) for path in files}
        """By the photo's name. It is replaced, never changed, so any thread may read it."""
        self.version, self.deleted = 0, False
        self._lock = threading.RLock()

    @property
    def model(self) -> Path | None:
        """None while it uses the shipped one."""
        return self.training_folder(self.model_number) / MODEL_NAME if self.model_number else None

    @property
    def model_number(self) -> int:
        return self.record.adopted[-1] if self.record.adopted else 0

    def training_folder(self, number: int) -> Path:
        return self.folder / "lessons" / str(number)

    def trainings(self) -> list[int]:
        return numbered_folders(self.folder / "lessons")

    def models(self) -> list[int]:
        """The trainings that came to an end."""
        return [number for number in self.trainings() if (self.training_folder(number) / MODEL_NAME).exists()]

    def photo(self, name: str) -> Path:
        return self.folder / "photos" / name

    def in_order(self) -> dict[str, Marks]:
        """Photos still to check, least certain first, and then the checked ones."""
        return dict(sorted(self.marks.items(), key=lambda it: (it[1].use != "unchecked", -it[1].uncertainty)))

    def unmarked(self) -> list[str]:
        """Photos whose marks were deleted, or that were waiting for them when a console was killed."""
        return [photo.name for photo in photos_among(self._photos()) if photo.name not in self.marks]

    def add(self, photos: list[Path]) -> list[str]:
        """Take uploads, and have the model mark what is unmarked. Return a line for each that is left out."""
        problems = []
        with self._lock:
            self._check_exists()
            earlier = self._photos()
            # An export keeps its class names in classes.txt.
            taken = {"classes", *(path.stem.casefold() for path in (*earlier, *map(Path, self.marks)))}
            added = {uploads.keep(it, self.photo(_own_name(it, taken))): it.name for it in photos}
            for first, *twins in find_identical([*earlier, *added]):
                for twin in (twin for twin in twins if twin in added):
                    problems.append(f"{added.pop(twin)}: this crop has that photo already, as {first.name}")
                    twin.unlink()
            unmarked = self.unmarked()
        for failure in self._propose(unmarked):
            problems.append(failure.message)
            if failure.path in added:
                failure.path.unlink(missing_ok=True)
        return problems

    def edit(self, name: str, change: Callable[[Marks], Marks]) -> tuple[Marks, Marks]:
        """Return the marks before and after."""
        with self._lock:
            if name not in self.marks:
                raise InputError(f"{name} has been removed.")
            before = self.marks[name]
            self._store(name, change(before))
            return before, self.marks[name]

    def confirm(self, name: str) -> None:
        """A photo's use is settled once, so that no model has learnt from one that later judges it."""
        with self._lock:
            uses = [marks.use for marks in self.marks.values() if marks.use != "unchecked"]
            due = len(uses) + 1 >= KEEP_OUT_EVERY * (uses.count("kept out") + 1)

            def settled(marks: Marks) -> Marks:
                use = "kept out" if due and marks.scorable and marks.seeds else "training"
                changes = {"use": marks.former_use or use}
                return marks.model_copy(update=changes) if marks.use == "unchecked" else marks

            self.edit(name, settled)

    def prepare_training(self) -> None:
        """Refuse if the checked photos cannot teach every kind. Learn from kept-out ones where needed."""
        with self._lock:
            if reason := self.not_ready():
                raise InputError(reason)
            learnt = self._kinds_used("training")
            kept_out = [name for name, marks in self.marks.items() if marks.use == "kept out"]
            for name in sorted(kept_out, key=lambda name: self.marks[name].kinds <= learnt):
                if self.not_ready(uses=("training",)):
                    self._store(name, self.marks[name].model_copy(update={"use": "training"}))

    def not_ready(self, uses: tuple[str, ...] = CHECKED) -> str:
        """Why these photos cannot be trained on yet, if so."""
        photos = [marks.kinds for marks in self.marks.values() if marks.use in uses]
        photos_with = Counter(kind for kinds in photos for kind in kinds)
        if len(photos) < MIN_PHOTOS:
            return f"Check at least {MIN_PHOTOS} photos first. So far: {len(photos)}."
        if not photos_with:
            return "No checked photo has any marks. Mark every seed first."
        if unused := " or ".join(name for kind, name in self.record.kinds.items() if not photos_with[kind]):
            return (
                f"No checked photo has a mark of the kind {unused}. Mark some, or remove it with Edit crop."
            )
        if not any(kinds and all(photos_with[kind] > 1 for kind in kinds) for kinds in photos):
            return "Check one more photo with marks. Training needs one that it can spare, to test itself on."
        return ""

    def remove(self, name: str) -> None:
        with self._lock:
            if name in self.marks:
                self.photo(name).unlink(missing_ok=True)
                self._marks_file(name).unlink(missing_ok=True)
                self.marks = {other: marks for other, marks in self.marks.items() if other != name}
                self.version += 1

    def labels(self, *uses: str) -> LabelSet:
        """Their class ids are the kinds' numbers in the record."""
        photos = [marks.labelled(self.photo(name)) for name, marks in self.marks.items() if marks.use in uses]
        return LabelSet(photos, self.record.classes)

    def export(self, label_format: str, folder: Path) -> Path:
        """A zip of the checked photos with their marks."""
        labels, stem = self.labels(*CHECKED), folder / f"labels-{label_format.lower()}"
        if not labels.photos:
            raise InputError("Check at least one photo first.")
        EXPORTS[label_format](labels.with_classes([*self.record.kinds.values()]), stem)
        with ZipFile(stem.with_suffix(".zip"), "w") as archive:  # Photos are slow to compress, to no gain.
            for path in sorted(stem.rglob("*")):
                archive.write(path, path.relative_to(stem))
        shutil.rmtree(stem)
        return stem.with_suffix(".zip")

    def set_adopted(self, adopted: tuple[int, ...]) -> None:
        """Change the model, which then marks again the photos that nobody has touched."""
        self.update(adopted=adopted)
        if failures := self._propose([name for name in self.marks if self._untouched(name)]):
            raise InputError(failures[0].message)

    def set_kinds(self, names: Mapping[int, str], reseeded: Iterable[int] = ()) -> None:
        """See `CropRecord.with_kinds`. Photos that were checked without a new kind must be checked again."""
        with self._lock:
            record, used = self.record.with_kinds(names, reseeded), self._kinds_used(*CHECKED)
            for kind in (kind for kind in used if not names.get(kind, "").strip()):
                raise InputError(
                    f"Checked photos still have marks of the kind {self.record.classes[kind]}. "
                    "Change those marks first, or give this kind the name of another."
                )
            if len(record.classes) > len(self.record.classes):
                for name in [name for name, marks in self.marks.items() if marks.use != "unchecked"]:
                    self._store(name, self.marks[name].reopened())
            self.update(**dict(record))
            self.marks = {name: self._joined(marks) for name, marks in self.marks.items()}

    def update(self, **changes: object) -> None:
        with self._lock:
            self._check_exists()
            record = self.record.model_copy(update=changes)
            record.save(self.folder / "crop.json")
            self.record = record
            self.version += 1

    def delete(self, bin_folder: Path) -> None:
        """An empty folder stays, so that the number, and with it a model's path, is never used again."""
        with self._lock:
            self.folder.rename(bin_folder / "crop")
            self.folder.mkdir()
            self.marks, self.deleted = {}, True
            self.version += 1
        shutil.rmtree(bin_folder, ignore_errors=True)

    def _check_exists(self) -> None:
        if self.deleted:
            raise InputError(f"{self.record.name} has been deleted.")

    def _kinds_used(self, *uses: str) -> set[int]:
        return {kind for marks in self.marks.values() if marks.use in uses for kind in marks.kinds}

    def _joined(self, marks: Marks) -> Marks:
        """Give the marks of joined kinds one number."""
        first = {number: self.record.classes.index(name) for number, name in enumerate(self.record.classes)}
        if len(self.record.kinds) == len(first):
            return marks
        return marks.with_class_ids([first.get(seed[4], seed[4]) for seed in marks.seeds])

    def _photos(self) -> list[Path]:
        return sorted(self.folder.glob("photos/[!.]*"))

    def _untouched(self, name: str) -> bool:
        marks = self.marks.get(name)
        return marks is None or (marks.use == "unchecked" and not marks.edited)

    def _propose(self, names: list[str]) -> list[Failure]:
        record, model, failures = self.record, self.model, []
        photos = [self.photo(name) for name in names]
        for photo, marks in map_photos(lambda p: propose_marks(p, record, model), photos):
            with self._lock:
                if isinstance(marks, Failure):
                    failures.append(marks)
                elif self._untouched(photo.name) and photo.exists():
                    self._store(photo.name, marks)
        return failures

    def _marks_file(self, name: str) -> Path:
        return self.folder / "marks" / f"{name}.json"

    def _store(self, name: str, marks: Marks) -> None:
        marks = self._joined(marks)
        marks.save(self._marks_file(name))
        self.marks = self.marks | {name: marks}
        self.version += 1


def _own_name(upload: Path, taken: set[str]) -> str:
    """Label files find a photo by its stem in any letter case, and only if it is named as a photo."""
    name = Path(upload.name if photos_among([upload]) else f"{upload.name}.jpg")
    stems = (name.stem + number for number in numberings())
    stem = next(stem for stem in stems if stem.casefold() not in taken)
    taken.add(stem.casefold())
    return stem + name.suffix


class Crops:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.all: dict[int, Crop] = {}
        self.unreadable: dict[int, str] = {}
        """Why, by the crop's number. Such a crop must not keep the console from sorting."""
        for number in numbered_folders(workspace.crops):
            folder = workspace.crops / str(number)
            try:
                if any(folder.glob("[!.]*")):  # or else it was deleted
                    self.all[number] = Crop(folder)
            except InputError as error:
                advice = "Restore that file, and start the console again."
                self.unreadable[number] = f"Crop {number} cannot be read: {error}. {advice}"

    def find(self, number: int) -> Crop:
        if number not in self.all:
            raise InputError(self.unreadable.get(number, f"There is no crop {number} in the workspace."))
        return self.all[number]

    def create(self, name: str, job: TaughtJob, kinds: str = "", *, whole_cells: bool = False) -> Crop:
        """`kinds` names the classes of loose seed or of whole cell, with commas between them."""
        record = new_record(self._free_name(name, job), job, kinds, whole_cells)
        folder = self._workspace.crops / str(max(numbered_folders(self._workspace.crops), default=0) + 1)
        record.save(folder / "crop.json")
        crop = self.all[int(folder.name)] = Crop(folder)
        return crop

    def rename(self, crop: Crop, name: str) -> None:
        crop.update(name=self._free_name(name, crop.record.job, crop))

    def delete(self, crop: Crop) -> None:
        self.find(crop.number)
        if self.chosen(crop.record.job) == crop.number:
            self.choose(crop.record.job, 0)
        crop.delete(self._workspace.new_scratch())
        self.all = {number: other for number, other in self.all.items() if other is not crop}

    def chosen(self, job: TaughtJob) -> int:
        return int(getattr(self._workspace.choices, f"{job}_crop"))

    def choose(self, job: TaughtJob, number: int) -> None:
        self._workspace.choose(**{f"{job}_crop": number})

    def model_for(self, job: TaughtJob) -> Path | None:
        """The model that the Trays or Count page uses, or None for the shipped one."""
        number = self.chosen(job)
        if number and number not in self.all:
            raise InputError(
                self.unreadable.get(number, "The chosen crop is no longer in the workspace. Choose another.")
            )
        return self.all[number].model if number else None

    def in_use(self, crop: Crop) -> int | None:
        """Which of a crop's models its page uses: 0 for the shipped one, or None for another crop's."""
        chosen = self.chosen(crop.record.job)
        return crop.model_number if chosen == crop.number else None if chosen else 0

    def adopt(self, crop: Crop, number: int) -> None:
        """Use any model that the crop has learnt, or with 0 the shipped one."""
        if number and number not in crop.models():
            raise InputError(f"Model {number} is no longer in the workspace.")
        self.choose(crop.record.job, crop.number if number else 0)
        if crop.model_number != number:
            crop.set_adopted((*crop.record.adopted, number))

    def _free_name(self, name: str, job: TaughtJob, own: Crop | None = None) -> str:
        if not (name := tidy_text(name)):
            raise InputError("Give the crop a name first.")
        others = (crop.record for crop in self.all.values() if crop is not own)
        if any((other.name.casefold(), other.job) == (name.casefold(), job) for other in others):
            raise InputError(f"There is a crop called {name} already.")
        return name
