"""What is stored about a crop: its name, the kinds that its marks tell apart, and its adopted models."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self

from pydantic import Field

from seedsight.console.workspace import Record
from seedsight.errors import InputError
from seedsight.files import tidy_text
from seedsight.trays.cells import UNSURE, seeds_meant_by

TaughtJob = Literal["tray", "count"]
JOB_PAGES = {"tray": "Trays", "count": "Count"}


class CropRecord(Record):
    name: str = Field(min_length=1)
    job: TaughtJob
    classes: tuple[str, ...] = Field(min_length=1)
    """The kind that each number in the marks stands for. A number is never reused, so kinds can be edited
    without rewriting any marks. One whose kind was joined to another, or removed, repeats another's name."""
    former_names: dict[str, int] = Field(default_factory=dict)
    """Names from before an edit, in lower case, which earlier models still give."""
    whole_cells: bool = False
    """Whether each cell of a tray has one mark, which gives its kind."""
    reseeded: tuple[int, ...] = ()
    """The kinds of whole cell that need a seed."""
    adopted: tuple[int, ...] = ()
    """The trainings whose models were adopted, the present one last. 0 is the shipped model."""

    @property
    def kinds(self) -> dict[int, str]:
        """Each kind's name by its first number."""
        return {self.classes.index(name): name for name in self.classes}

    @property
    def class_order(self) -> tuple[str, ...]:
        """Every name that one of the crop's models may give, in the order in which the kinds were typed."""
        numbers = self.former_names | self._numbers()
        return tuple(sorted(numbers, key=numbers.__getitem__))

    @property
    def class_seeds(self) -> dict[str, int]:
        """The seeds or plants in each kind of whole cell."""
        return {name: self._seeds_in(kind) for kind, name in self.kinds.items() if self.whole_cells}

    def kind_called(self, name: str) -> int | None:
        """The kind that a model means by one of its classes, if it is one of this crop's."""
        number = (self.former_names | self._numbers()).get(name.casefold())
        return None if number is None else self.classes.index(self.classes[number])

    def kind_for(self, name: str, seeds: int = 1, *, preferred: Iterable[int] = ()) -> int:
        """The kind of that name, or else the first that holds about so many seeds."""

        def mismatch(kind: int) -> tuple[bool, int]:
            return bool(self._seeds_in(kind)) != bool(seeds), abs(self._seeds_in(kind) - seeds)

        known = self.kind_called(name)
        return min([*preferred, *self.kinds], key=mismatch) if known is None else known

    def with_kinds(self, names: Mapping[int, str], reseeded: Iterable[int] = ()) -> Self:
        """Rename and add kinds. Those given one name are joined; one with no name joins the first."""
        spellings: dict[str, str] = {}
        given = {kind: tidy_text(name) for kind, name in names.items() if name.strip()}
        given = {kind: spellings.setdefault(name.casefold(), name) for kind, name in given.items()}
        if len(spellings) < 1 + self.whole_cells:
            raise InputError(f"Name at least {'two kinds of cell' if self.whole_cells else 'one kind'}.")
        if self.whole_cells and UNSURE in spellings:
            raise InputError(f'"{UNSURE}" is kept for cells that the model doubts. Choose another name.')
        first = next(iter(given.values()))
        classes = [given.get(self.classes.index(name), first) for name in self.classes]
        classes += dict.fromkeys(name for name in given.values() if name not in classes)
        former = self.former_names | self._numbers()
        changes = {
            "classes": tuple(classes),
            "former_names": {name: kind for name, kind in former.items() if name not in spellings},
            "reseeded": tuple(sorted({classes.index(given[kind]) for kind in reseeded if kind in given})),
        }
        return self.model_copy(update=changes)

    def _numbers(self) -> dict[str, int]:
        return {name.casefold(): kind for kind, name in self.kinds.items()}

    def _seeds_in(self, kind: int) -> int:
        if not self.whole_cells:
            return 1
        return 0 if kind in self.reseeded else max(1, seeds_meant_by(self.classes[kind]))


def new_record(name: str, job: TaughtJob, kinds: str, whole_cells: bool) -> CropRecord:
    """`kinds` has commas between its names. Kinds of cell with a name such as "empty" are reseeded."""
    names = [tidy_text(kind) for kind in kinds.replace("\uff0c", ",").split(",") if kind.strip()]
    if not (whole_cells or (names and job == "count")):
        return CropRecord(name=name, job=job, classes=("seed",))
    record = CropRecord(name=name, job=job, classes=(*names, "seed")[:1], whole_cells=whole_cells)
    empty = [kind for kind, name in enumerate(names) if whole_cells and not seeds_meant_by(name)]
    return record.with_kinds(dict(enumerate(names)), empty)
