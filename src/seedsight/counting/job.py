"""Counting many photos with one set of options, and saving the results."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from seedsight.counting.counter import GLOW_CLASSES, SeedCounter
from seedsight.counting.pairs import pair_photos, sample_of
from seedsight.counting.ratios import check_ratio, parse_ratio
from seedsight.counting.report import (
    SEED_COLUMNS,
    PhotoReport,
    count_columns,
    describe_counts,
    mark_seeds,
    seed_rows,
)
from seedsight.errors import InputError
from seedsight.files import refuse_existing, write_csv
from seedsight.media.batch import output_names, printable
from seedsight.media.photos import MARKED_SUFFIX, read_photo, write_picture


@dataclass(frozen=True)
class CountOptions:
    seed_px: float | None = None
    glow_above: float | None = None
    ratio: str | None = None
    fluorescence: Path | None = None
    """The partner of a single photo, where their names do not show that they are a pair."""
    out: Path | None = None
    overwrite: bool = False


class CountJob:
    """Run `count_one` on each of `photos`, for example with `map_photos`, and pass the reports to `save`."""

    def __init__(self, counter: SeedCounter, photos: list[Path], options: CountOptions) -> None:
        self._counter, self._options = counter, options
        self._partners = self._pair(photos)
        self.photos = list(self._partners)
        asks_for_glow = any(self._partners.values()) or options.glow_above is not None
        self._by_glow = counter.can_measure_glow and (asks_for_glow or not counter.taught)
        self._classes = GLOW_CLASSES if self._by_glow else counter.detector.info.classes
        self._expected = parse_ratio(options.ratio, self._classes) if options.ratio is not None else {}
        self._totals: Counter[str] = Counter()
        if options.out:
            refuse_existing(options.out, options.overwrite)
            options.out.mkdir(parents=True, exist_ok=True)
            self._names = output_names(self.photos)

    def _pair(self, photos: list[Path]) -> dict[Path, Path | None]:
        if self._options.fluorescence is None:
            return pair_photos(photos) if self._counter.can_measure_glow else dict.fromkeys(photos)
        if len(photos) != 1:
            raise InputError(
                "--fluorescence goes with one photo; name several pairs like a_BF.tif and a_FL.tif"
            )
        return {photos[0]: self._options.fluorescence}

    def count_one(self, photo: Path) -> PhotoReport:
        options, partner, picture = self._options, self._partners[photo], None
        pixels, glow_pixels = read_photo(photo), read_photo(partner) if partner else None
        result = self._counter.count(
            pixels, glow_pixels, seed_px=options.seed_px, glow_above=options.glow_above
        )
        ratio = check_ratio(result.counts, self._expected) if self._expected else None
        notes = [result.note]
        if self._expected and not ratio:
            notes.append("the ratio was not tested")
        if self._by_glow and not partner and sample_of(photo) is not None:
            notes.append("named as half of a pair, but counted alone")
        if options.out:
            picture = options.out / f"{self._names[photo]}{MARKED_SUFFIX}"
            write_picture(picture, mark_seeds(pixels, result, glow_pixels))
        return PhotoReport(photo, partner, result, ratio, "; ".join(filter(None, notes)), picture)

    def save(self, reports: Iterable[PhotoReport], errors: Mapping[Path, str]) -> None:
        """Add up the reports as they come and, given an `out` folder, write seeds.csv and counts.csv there.

        `errors` is read after the last report, so that failed photos get a row too.
        """
        rows: dict[Path, list[object]] = {}

        def tallied() -> Iterator[PhotoReport]:
            for report in reports:
                self._totals.update(report.result.counts)
                rows[report.photo] = report.as_row(self._classes)
                yield report

        if self._options.out is None:
            for _ in tallied():
                pass
            return
        seeds = ((printable(report.photo), *row) for report in tallied() for row in seed_rows(report.result))
        write_csv(self._options.out / "seeds.csv", ["image", *SEED_COLUMNS], seeds)
        columns = count_columns(self._classes)
        for photo, message in errors.items():
            rows[photo] = [printable(photo), *[None] * (len(columns) - 2), printable(f"error: {message}")]
        write_csv(self._options.out / "counts.csv", columns, (rows[photo] for photo in self.photos))

    def describe_total(self) -> str:
        """Describe all photos together. The ratio is tested only if every seed has a class."""
        counts = {name: count for name, count in self._totals.items() if count or name in self._classes}
        testable = self._expected and counts.keys() <= self._expected.keys()
        if self._by_glow and len(counts) > 1:
            counts = {name if name in GLOW_CLASSES else "not split": count for name, count in counts.items()}
        return describe_counts(
            counts or {"seed": 0}, check_ratio(counts, self._expected) if testable else None
        )
