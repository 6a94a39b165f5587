"""Counting many photos into one table, for the command line, the console and Python."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from seedsight.counting.counter import SeedCounter
from seedsight.counting.options import CountOptions, Range, check_positive
from seedsight.counting.pairs import pair_photos, sample_of
from seedsight.counting.ratios import parse_ratio
from seedsight.counting.regions import Shapes
from seedsight.counting.result import BOX_COLUMNS, SEED_COLUMNS, SeedCount
from seedsight.counting.sample_sheet import SampleFacts, SampleSheet, read_sample_sheet
from seedsight.counting.table import CountRow, CountTable, CountTotal, rows_of
from seedsight.detection.detections import Detections
from seedsight.errors import InputError
from seedsight.files import optional_path, output_folder, write_columns, write_csv, write_text
from seedsight.media.batch import Failure, map_photos, output_names, printable, threads_per_photo
from seedsight.media.photos import MARKED_SUFFIX, find_photos, pixels_of, read_photo, write_picture


@dataclass(frozen=True)
class PhotoReport:
    photo: Path
    result: SeedCount
    rows: tuple[CountRow, ...]
    picture: Path | None
    picture_scale: float
    """The marked picture's size, as a share of the photo's."""

    def describe(self, table: CountTable) -> str:
        """Return a line for the photo, and one for each of its regions."""
        regions = [
            f"  {row.region}: {table.total_of([replace(row, note='doubtful' * row.doubtful)])}"
            for row in self.rows
            if row.region
        ]
        return "\n".join([str(table.total_of(self.rows)), *regions])

    def to_json(self, table: CountTable) -> dict[str, object]:
        """Return a line of `count --json`."""
        result = self.result
        regions = [
            {"name": row.region, "total": sum(row.counts.values()), "counts": row.counts}
            | _json_figures(table.total_of([row]))
            for row in self.rows
            if row.region
        ]
        optional = {
            "fluorescence_image": result.fluorescence and str(result.fluorescence),
            "glow_channel": result.glow and result.glow.channel,
            "scale_from": result.scale and result.scale.source,
            "picture": self.picture and str(self.picture),
            "regions": regions,
        }
        return (
            {"image": str(self.photo), "total": len(result.seeds), "counts": result.counts}
            | {"model": self.rows[0].model, "measured": result.measures is not None}
            | _json_figures(table.total_of(self.rows))
            | {name: value for name, value in optional.items() if value}
            | {"not_counted": _not_counted(result.not_counted), "seeds": list(result)}
        )


def _json_figures(total: CountTotal) -> dict[str, object]:
    test = total.test
    figures = total.figures() | {"ratio": test and {**asdict(test), "fits": test.fits}}
    elsewhere = ("ratio_p_value", "ratio_fits", "not_counted", "model", "region")
    return {name: value for name, value in figures.items() if value and name not in elsewhere}


def _not_counted(things: Detections) -> list[dict[str, object]]:
    return [{name: row[name] for name in BOX_COLUMNS} | {"reason": row["class"]} for row in things]


@dataclass
class CountJob:
    """Photos, paired by name, and how to count them. Iterating over it does the counting."""

    counter: SeedCounter
    photos: list[Path]
    _: KW_ONLY
    options: CountOptions = field(default_factory=CountOptions)
    out: Path | None = None
    fluorescence: Path | None = None
    sheet: SampleSheet = field(default_factory=SampleSheet)

    def __post_init__(self) -> None:
        photos, partner = self.photos, self.fluorescence
        if partner and len(photos) != 1:
            raise InputError(
                "a fluorescence photo goes with one photo; name pairs like a_BF.tif and a_FL.tif"
            )
        self.counter.check(self.options, pair=partner is not None)
        self.partners: dict[Path, Path | None] = {photos[0]: partner} if partner else pair_photos(photos)
        self.classes = self.counter.classes_with(self.options, pair=any(self.partners.values()))
        self._names = output_names(list(self.partners)) if self.out else {}

    def __iter__(self) -> Iterator[PhotoReport | Failure]:
        return (outcome for _, outcome in map_photos(self._count, self.partners))

    def _count(self, photo: Path) -> PhotoReport:
        partner, counter, options = self.partners[photo], self.counter, self.options
        pixels, remark = read_photo(photo), ""
        if not partner or options.glow is False:
            cause = "glow is switched off" if partner else "the other photo of its pair was not found"
            remark = "" if sample_of(photo) is None else f"counted alone, because {cause}"
            result, partner = counter.count_with(options, pixels, file=photo), None
        elif counter.can_measure_glow:
            result = counter.count_with(options, pixels, read_photo(partner), file=photo)
        else:
            halves = {
                half: counter.count_with(options, read_photo(half), file=half) for half in (photo, partner)
            }
            chosen = max(halves, key=lambda half: _familiarity(halves[half]))
            result = halves[chosen]
            remark = f"this model has its own classes, so the pair was counted once, in {chosen.name}"
        picture, picture_scale = self.out and self.out / f"{self._names[photo]}{MARKED_SUFFIX}", 1.0
        if picture:
            write_picture(picture, marked := result.draw())
            picture_scale = marked.shape[1] / pixels_of(result.photo).shape[1]
        # With paths in place of pixels, reports are small.
        result = replace(result, photo=photo, fluorescence=partner, remarks=(*result.remarks, remark))
        regions = ("", *(region.name for region in result.regions))
        facts = {name: self.sheet.facts[photo, name] for name in regions if (photo, name) in self.sheet.facts}
        rows = rows_of(photo, result, counter.classes_with(options, pair=bool(partner)), counter.name, facts)
        return PhotoReport(photo, result, rows, picture, picture_scale)


def _familiarity(result: SeedCount) -> tuple[bool, float]:
    """A model learnt from one half of such pairs: the one in which it tells classes apart, and is surer."""
    return max(result.counts.values()) < 0.95 * len(result.seeds), float(result.seeds.scores.sum())


def count_photos(
    paths: Path | str | Iterable[Path | str],
    model: Path | str | None = None,
    *,
    ratio: str | None = None,
    samples: Path | str | None = None,
    mass_g: float | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    fluorescence: Path | str | None = None,
    seed_px: float | None = None,
    glow: bool | None = None,
    glow_above: float | None = None,
    mm_per_px: float | None = None,
    coin_mm: float | None = None,
    regions: Shapes | None = None,
    length_mm: Range | None = None,
    length_px: Range | None = None,
    runtime: str | None = None,
    on_photo: Callable[[CountTable, PhotoReport | Failure, int], None] = lambda *_: None,
) -> CountTable:
    """Count the seeds in photo files and folders, and return a row for each photo or region.

    The options are those of `seedsight count`. A photo that fails gets its error as its note.
    With `out`, marked pictures, CSV tables and report.html are written to that folder.
    After each photo, `on_photo` gets the table, that photo's outcome and the number of photos.
    """
    if isinstance(paths, np.ndarray):
        raise InputError("count_photos takes files and folders; for an array, use SeedCounter.count")
    options = CountOptions(
        seed_px=seed_px,
        glow=glow,
        glow_above=glow_above,
        mm_per_px=mm_per_px,
        coin_mm=coin_mm,
        regions=regions,
        length_mm=length_mm,
        length_px=length_px,
    )
    photos = find_photos([paths] if isinstance(paths, Path | str) else paths)
    counter = SeedCounter.load(model, runtime=runtime, threads=threads_per_photo(len(pair_photos(photos))))
    out = optional_path(out)
    job = CountJob(counter, photos, options=options, out=out, fluorescence=optional_path(fluorescence))
    if ratio is not None:
        parse_ratio(ratio, job.classes)
    job.sheet = _sheet_for(job, optional_path(samples), mass_g)
    table = CountTable(job.classes, ratio or "", notes=job.sheet.notes)
    not_counted: dict[str, Detections] = {}

    def reports() -> Iterator[PhotoReport]:
        for outcome in job:
            table.entries += [outcome] if isinstance(outcome, Failure) else outcome.rows
            on_photo(table, outcome, len(job.partners))
            if isinstance(outcome, PhotoReport):
                not_counted[printable(outcome.photo)] = replace(outcome.result.not_counted, outlines=None)
                yield outcome

    with output_folder(out, overwrite=overwrite):
        if out:
            write_seeds(out / "seeds.csv", reports())
            write_columns(out / "counts.csv", table.to_table())
            write_columns(out / "totals.csv", table.totals_table())
            rows = ([name, *row.values()] for name in not_counted for row in _not_counted(not_counted[name]))
            write_csv(out / "not_counted.csv", ["image", *BOX_COLUMNS, "reason"], rows)
            write_report(out / "report.html", table)
        else:
            deque(reports(), maxlen=0)
    return table


def _sheet_for(job: CountJob, path: Path | None, mass_g: float | None) -> SampleSheet:
    check_positive("the mass", mass_g)
    if mass_g and (path or len(job.partners) != 1):
        raise InputError("one mass goes with one photo; for more, give a sample sheet with a column mass_g")
    if path:
        return read_sample_sheet(path, job.partners, job.classes, [area.name for area in job.options.areas])
    return SampleSheet({(photo, ""): SampleFacts(mass_g=mass_g) for photo in job.partners if mass_g})


def write_seeds(path: Path, reports: Iterable[PhotoReport]) -> None:
    """Write a row for each seed as the reports come, so that a long batch needs no more memory."""
    rows = (
        (printable(report.photo), *map(seed.get, SEED_COLUMNS), bool(report.result.doubt))
        for report in reports
        for seed in report.result
    )
    write_csv(path, ["image", *SEED_COLUMNS, "doubtful"], rows)


def write_report(path: Path, table: CountTable) -> None:
    from seedsight.records.reports.counts import render_count_report

    write_text(path, render_count_report(table))
