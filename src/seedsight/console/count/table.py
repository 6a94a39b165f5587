"""The table of counted photos, which every browser shares: a phone can fill it and a laptop download it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from seedsight.console.web import uploads
from seedsight.console.workspace import Workspace, new_dated_folder, numberings
from seedsight.counting.counter import SeedCounter
from seedsight.counting.options import CountOptions
from seedsight.counting.pairs import sample_of
from seedsight.counting.sample_sheet import SampleFacts, SampleSheet
from seedsight.counting.table import CountRow, CountTable
from seedsight.files import write_columns
from seedsight.media.batch import Failure
from seedsight.operation.counting import CountJob, PhotoReport, write_report, write_seeds


@dataclass(frozen=True)
class CountedPhoto:
    """A photo in the table, with all that is needed to count it again."""

    number: int
    files: list[Path]
    counter: SeedCounter
    options: CountOptions
    facts: SampleFacts
    outcome: PhotoReport | Failure


class SharedCounts:
    """Nothing is locked while photos are counted, so the table can be read, changed and downloaded then."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._numbers = workspace, count(1)
        self._lock = threading.RLock()
        self._folder: Path | None = None
        self.photos: tuple[CountedPhoto, ...] = ()
        """It is replaced, never changed, so any thread may read it."""
        self.ratio = ""
        """As it was typed. Each row reads it against its own classes."""
        self.options = CountOptions()
        """For the photos that come next."""
        self.version = 0
        """It rises with every change."""

    @property
    def reports(self) -> list[PhotoReport]:
        return [photo.outcome for photo in self.photos if isinstance(photo.outcome, PhotoReport)]

    @property
    def table(self) -> CountTable:
        entries: list[CountRow | Failure] = []
        for photo in self.photos:
            entries += photo.outcome.rows if isinstance(photo.outcome, PhotoReport) else [photo.outcome]
        return CountTable(ratio=self.ratio, entries=entries)

    def add(self, photos: list[Path], counter: SeedCounter) -> None:
        """Count uploads. A white-light and a fluorescence photo that come together are paired by name."""
        folder, options = self._own_folder(), self.options
        kept = _keep_paired(photos, folder / "photos")
        job = CountJob(counter, kept, options=options, out=new_dated_folder(folder / "marked"))
        for (photo, partner), outcome in zip(job.partners.items(), job, strict=True):
            files = [photo, partner] if partner else [photo]
            new = CountedPhoto(
                next(self._numbers), files, counter, options, SampleFacts(), self._shown(outcome)
            )
            with self._lock:
                self._store((*self.photos, new))
        self.write_counts()

    def recount(self, numbers: Sequence[int], change: Callable[[CountedPhoto], CountedPhoto]) -> list[str]:
        """Count photos again with changed settings. Those that fail stay as they were; return the causes."""
        problems, marked = [], new_dated_folder(self._own_folder() / "marked")
        for photo in (change(photo) for photo in self.photos if photo.number in numbers):
            sheet = SampleSheet({(photo.files[0], ""): photo.facts})
            out = marked / str(photo.number)
            [outcome] = CountJob(photo.counter, photo.files, options=photo.options, out=out, sheet=sheet)
            if isinstance(outcome, Failure):
                if isinstance(photo.outcome, PhotoReport):  # else the table shows its failure already
                    problems.append(outcome.message)
                continue
            new = replace(photo, outcome=self._shown(outcome))
            with self._lock:
                self._store(tuple(new if old.number == new.number else old for old in self.photos))
        self.write_counts()
        return problems

    def remove(self, number: int) -> None:
        """Take a photo or a failure out of the table. Its files stay in the workspace."""
        with self._lock:
            self._store(tuple(photo for photo in self.photos if photo.number != number))
        self.write_counts()

    def clear(self) -> None:
        """Begin a new table with the same ratio. The old one's files stay in the workspace."""
        with self._lock:
            if self._folder:
                self.write_counts()
            self._folder, self.options = None, CountOptions()
            self._store(())

    def expect(self, ratio: str) -> None:
        """Test against a ratio such as 3:1, or with no text against none."""
        with self._lock:
            self.ratio = ratio.strip()
            self.version += 1

    def write_counts(self) -> Path:
        with self._lock:
            return write_columns(self._own_folder() / "counts.csv", self.table.to_table(with_total=True))

    def write_seeds(self) -> Path:
        write_seeds(path := self._own_folder() / "seeds.csv", self.reports)
        return path

    def write_report(self) -> Path:
        write_report(path := self._own_folder() / "report.html", self.table)
        return path

    def _store(self, photos: tuple[CountedPhoto, ...]) -> None:
        self.photos = photos
        self.version += 1

    def _own_folder(self) -> Path:
        with self._lock:
            self._folder = self._folder or new_dated_folder(self._workspace.counts)
            return self._folder

    def _shown(self, outcome: PhotoReport | Failure) -> PhotoReport | Failure:
        """Users know a photo by its name, not by its place in the workspace."""
        if isinstance(outcome, Failure):
            return Failure(Path(outcome.path.name), self._workspace.shorten(outcome.message))
        name = Path(outcome.photo.name)
        return replace(outcome, photo=name, rows=tuple(replace(row, image=name) for row in outcome.rows))


def _keep_paired(photos: list[Path], folder: Path) -> list[Path]:
    """A pair with a name that is taken becomes a-2_BF and a-2_FL, which still pair."""
    samples: dict[str, list[tuple[Path, str]]] = defaultdict(list)
    for photo in photos:
        if (sample := sample_of(photo)) is not None:
            samples[sample.casefold()].append((photo, sample))
    wanted: dict[Path, Path] = {}
    for halves in samples.values():
        for number in numberings():
            paths = {half: folder / f"{name}{number}{half.name.removeprefix(name)}" for half, name in halves}
            if not any(path.exists() for path in paths.values()):
                wanted |= paths
                break
    return [uploads.keep(photo, wanted.get(photo, folder / photo.name)) for photo in photos]
