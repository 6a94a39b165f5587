"""Counting many photos into one table, for the command line, the console and Python."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from seedsight.counting.counter import GLOW_CLASSES, SEED_COLUMNS, SeedCount, SeedCounter, describe_counts
from seedsight.counting.pairs import pair_photos, sample_of
from seedsight.counting.ratios import RatioTest, check_ratio, parse_ratio
from seedsight.errors import InputError
from seedsight.files import optional_path, output_folder, write_csv
from seedsight.media.batch import Failure, map_photos, output_names, printable, threads_per_photo
from seedsight.media.notebook import Columns, Tabular
from seedsight.media.photos import MARKED_SUFFIX, find_photos, read_photo, write_picture


@dataclass(frozen=True)
class PhotoReport:
    photo: Path
    result: SeedCount
    note: str
    picture: Path | None


@dataclass
class CountTable(Tabular):
    """The counts of many photos. As a table, it has the rows of counts.csv, one for each photo."""

    classes: tuple[str, ...] = ()
    expected: dict[str, float] = field(default_factory=dict)
    """Each class's share in the ratio to test against, if there is one."""
    failures: list[Failure] = field(default_factory=list)
    _rows: list[tuple[Path, dict[str, int], str]] = field(default_factory=list, repr=False)

    def add(self, outcome: PhotoReport | Failure) -> None:
        if isinstance(outcome, Failure):
            self.failures.append(outcome)
            self._rows.append((outcome.path, {}, f"error: {outcome.message}"))
        else:
            self._rows.append((outcome.photo, outcome.result.counts, outcome.note))

    @property
    def counted(self) -> int:
        return len(self._rows) - len(self.failures)

    @property
    def totals(self) -> dict[str, int]:
        """The seeds of each class in all photos. Beside classes, seeds without one are "not split"."""
        totals: Counter[str] = Counter()
        for _, counts, _ in self._rows:
            totals.update({name: count for name, count in counts.items() if count or name in self.classes})
        return {
            name if name in self.classes or len(totals) == 1 else "not split": totals[name] for name in totals
        }

    def check_ratio(self, counts: dict[str, int]) -> RatioTest | None:
        return check_ratio(counts, self.expected)

    def describe(self, report: PhotoReport) -> str:
        counts = report.result.counts
        summary = describe_counts(counts, self.check_ratio(counts))
        return "; ".join(filter(None, [summary, self._note(counts, report.note)]))

    def to_json(self, report: PhotoReport) -> dict[str, object]:
        """Return a line of `count --json`."""
        result, ratio = report.result, self.check_ratio(report.result.counts)
        optional = {
            "fluorescence_image": None if result.fluorescence is None else str(result.fluorescence),
            "glow_channel": result.glow and result.glow.channel,
            "ratio": ratio and {**asdict(ratio), "fits": ratio.fits},
            "note": self._note(result.counts, report.note),
            "not_counted": list(result.not_counted),
            "picture": report.picture and str(report.picture),
        }
        line = {"image": str(report.photo), "total": len(result.seeds), "counts": result.counts}
        return line | {name: value for name, value in optional.items() if value} | {"seeds": list(result)}

    def to_table(self) -> Columns:
        header, *rows = self._lines()
        return {str(name): [row[at] for row in rows] for at, name in enumerate(header)}

    def write_csv(self, path: Path) -> None:
        header, *rows = self._lines()
        write_csv(path, list(map(str, header)), rows)

    def __str__(self) -> str:
        return f"All {self.counted} photos: {describe_counts(self.totals, self.check_ratio(self.totals))}"

    def _lines(self) -> Iterator[list[object]]:
        yield ["image", "total", *self.classes, "ratio_p_value", "note"]
        for photo, counts, note in self._rows:
            total, ratio = sum(counts.values()) if counts else None, self.check_ratio(counts)
            figures = [total, *map(counts.get, self.classes), ratio and ratio.p_value]
            yield [printable(photo), *figures, printable(self._note(counts, note))]

    def _note(self, counts: dict[str, int], note: str) -> str:
        untested = self.expected and counts and not self.check_ratio(counts)
        return "; ".join(filter(None, [note, "the ratio was not tested" if untested else ""]))


@dataclass
class CountJob:
    """Photos, paired by name, and how to count them. Iterating over it does the counting."""

    counter: SeedCounter
    photos: list[Path]
    _: KW_ONLY
    out: Path | None = None
    fluorescence: Path | None = None
    seed_px: float | None = None
    glow_above: float | None = None

    def __post_init__(self) -> None:
        counter, photos, partner = self.counter, self.photos, self.fluorescence
        if partner and len(photos) != 1:
            raise InputError(
                "a fluorescence photo goes with one photo; name pairs like a_BF.tif and a_FL.tif"
            )
        pair_by_name = counter.can_measure_glow and not partner
        self.partners = pair_photos(photos) if pair_by_name else dict.fromkeys(photos, partner)
        asks_for_glow = any(self.partners.values()) or self.glow_above is not None
        self._by_glow = counter.can_measure_glow and (asks_for_glow or not counter.taught)
        self.classes = GLOW_CLASSES if self._by_glow else counter.classes
        self._names = output_names(list(self.partners)) if self.out else {}

    def __iter__(self) -> Iterator[PhotoReport | Failure]:
        return (outcome for _, outcome in map_photos(self._count, self.partners))

    def _count(self, photo: Path) -> PhotoReport:
        partner = self.partners[photo]
        pixels = read_photo(photo), read_photo(partner) if partner else None
        result = self.counter.count(*pixels, seed_px=self.seed_px, glow_above=self.glow_above)
        notes = [result.note]
        if self._by_glow and not partner and sample_of(photo) is not None:
            notes.append("counted alone, because the other photo of its pair was not found")
        if picture := self.out and self.out / f"{self._names[photo]}{MARKED_SUFFIX}":
            write_picture(picture, result.draw())
        result = replace(result, photo=photo, fluorescence=partner)  # so that no report holds on to pixels
        return PhotoReport(photo, result, "; ".join(filter(None, notes)), picture)


def count_photos(
    paths: Path | str | Iterable[Path | str],
    model: Path | str | None = None,
    *,
    ratio: str | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    fluorescence: Path | str | None = None,
    seed_px: float | None = None,
    glow_above: float | None = None,
    runtime: str | None = None,
    on_photo: Callable[[CountTable, PhotoReport | Failure, int], None] = lambda *_: None,
) -> CountTable:
    """Count the seeds in photo files and folders, and return a row for each photo.

    The options are those of `seedsight count`. A photo that fails gets its error as its note.
    With `out`, marked pictures, counts.csv and seeds.csv are written to that folder.
    After each photo, `on_photo` gets the table, that photo's outcome and the number of photos.
    """
    if isinstance(paths, np.ndarray):
        raise InputError("count_photos takes files and folders; for an array, use SeedCounter.count")
    photos = find_photos([paths] if isinstance(paths, Path | str) else paths)
    counter = SeedCounter.load(model, runtime=runtime, threads=threads_per_photo(len(photos)))
    out, partner = optional_path(out), optional_path(fluorescence)
    job = CountJob(counter, photos, out=out, fluorescence=partner, seed_px=seed_px, glow_above=glow_above)
    table = CountTable(job.classes, {} if ratio is None else parse_ratio(ratio, job.classes))

    def reports() -> Iterator[PhotoReport]:
        for outcome in job:
            table.add(outcome)
            on_photo(table, outcome, len(job.partners))
            if isinstance(outcome, PhotoReport):
                yield outcome

    with output_folder(out, overwrite=overwrite):
        if out:
            write_seeds(out / "seeds.csv", reports())
            table.write_csv(out / "counts.csv")
        else:
            deque(reports(), maxlen=0)
    return table


def write_seeds(path: Path, reports: Iterable[PhotoReport]) -> None:
    """Write a row for each seed as the reports come, so that a long batch needs no more memory."""
    rows = ((printable(report.photo), *seed.values()) for report in reports for seed in report.result)
    write_csv(path, ["image", *SEED_COLUMNS], rows)
