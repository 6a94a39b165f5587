"""`seedsight count`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seedsight.cli.options import Overwrite, Runtime, SeedPx, folder_to_write

if TYPE_CHECKING:
    from seedsight.counting.report import PhotoReport


def count(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.", readable=False)],
    model: Annotated[Path | None, typer.Option(help="A taught model, in place of the shipped one.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for marked pictures and CSV tables.", callback=folder_to_write),
    ] = None,
    ratio: Annotated[
        str | None, typer.Option(help="Test against a ratio, such as 3:1 for fluorescent to nonfluorescent.")
    ] = None,
    fluorescence: Annotated[
        Path | None,
        typer.Option(
            help="The same seeds under fluorescence. Photos named a_BF and a_FL pair by themselves."
        ),
    ] = None,
    seed_px: SeedPx = None,
    glow_above: Annotated[
        float | None,
        typer.Option(min=0, help="The pixel level above which a seed glows. Worked out if not given."),
    ] = None,
    runtime: Runtime = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line for each photo.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Count the seeds in photos, and tell glowing from plain."""
    from seedsight.cli.batch import Batch
    from seedsight.counting.counter import SeedCounter
    from seedsight.counting.job import CountJob, CountOptions
    from seedsight.media.batch import threads_per_photo
    from seedsight.media.photos import find_photos

    photos = find_photos(paths)
    counter = SeedCounter.load(model, runtime=runtime, threads=threads_per_photo(len(photos)))
    job = CountJob(counter, photos, CountOptions(seed_px, glow_above, ratio, fluorescence, out, overwrite))
    batch = Batch(as_json)

    def printed() -> Iterator["PhotoReport"]:
        for _, report in batch.run(job.count_one, job.photos):
            typer.echo(json.dumps(report.as_json()) if as_json else report.as_text())
            yield report

    job.save(printed(), batch.errors)
    if not as_json and (counted := len(job.photos) - len(batch.errors)) > 1:
        typer.echo(f"All {counted} photos: {job.describe_total()}")
    if out:
        typer.echo(f"Marked pictures, counts.csv and seeds.csv are in {out}", err=True)
    elif not as_json:
        typer.echo("Add --out FOLDER for marked pictures and CSV tables.", err=True)
    batch.finish()
