"""`seedsight count`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from seedsight.cli.options import AsJson, Overwrite, Runtime, SeedPx, folder_to_write
from seedsight.cli.reporting import Batch


def count(
    paths: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.", readable=False)],
    model: Annotated[Path | None, typer.Option(help="A taught model, in place of the shipped one.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for marked pictures, tables and a report.", callback=folder_to_write),
    ] = None,
    ratio: Annotated[
        str | None, typer.Option(help="Test against a ratio, such as 3:1 for fluorescent to nonfluorescent.")
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(help="A CSV sheet with the columns image, genotype, ratio and mass_g.")
    ] = None,
    coin_mm: Annotated[
        float | None, typer.Option(help="The width of a coin beside the seeds, to measure them in mm.")
    ] = None,
    mm_per_px: Annotated[
        float | None, typer.Option(help="The photos' scale. A scan's own is read from its file.")
    ] = None,
    mass_g: Annotated[
        float | None, typer.Option(help="The mass of one photo's seeds, for the thousand-seed weight.")
    ] = None,
    region: Annotated[
        list[str] | None,
        typer.Option(
            help="Count only here: NAME=LEFT,TOP,RIGHT,BOTTOM or NAME=X,Y,RADIUS in pixels. Repeat for more."
        ),
    ] = None,
    length_mm: Annotated[
        tuple[float, float] | None, typer.Option(metavar="MIN MAX", help="Count only seeds of this length.")
    ] = None,
    length_px: Annotated[
        tuple[float, float] | None, typer.Option(metavar="MIN MAX", help="The same in pixels.")
    ] = None,
    glow: Annotated[
        bool | None, typer.Option(help="Whether the photos show fluorescence. Worked out if not given.")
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
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Count and measure the seeds in photos, and tell glowing from plain."""
    from seedsight.counting.measures import NO_OUTLINES
    from seedsight.counting.regions import parse_regions
    from seedsight.counting.table import CountTable
    from seedsight.media.batch import printable
    from seedsight.operation.counting import PhotoReport, count_photos

    def show(table: CountTable, outcome: object, photo_count: int) -> None:
        if isinstance(outcome, PhotoReport) and as_json:
            typer.echo(json.dumps(outcome.to_json(table)))
        elif isinstance(outcome, PhotoReport):
            typer.echo(printable(f"{outcome.photo}: {outcome.describe(table)}"))
        batch.tell(outcome, photo_count)

    batch = Batch(as_json)
    table = count_photos(
        paths,
        model,
        ratio=ratio,
        samples=samples,
        mass_g=mass_g,
        out=out,
        overwrite=overwrite,
        fluorescence=fluorescence,
        seed_px=seed_px,
        glow=glow,
        glow_above=glow_above,
        mm_per_px=mm_per_px,
        coin_mm=coin_mm,
        regions=parse_regions(region or []),
        length_mm=length_mm,
        length_px=length_px,
        runtime=runtime,
        on_photo=show,
    )
    if not as_json and table.counted > 1:
        typer.echo(table)
    unmeasured = out and any(row.sizes is None for row in table.rows)
    for note in [*table.notes, *[f"Note: {NO_OUTLINES}"] * bool(unmeasured)]:
        typer.echo(printable(note), err=True)
    if out:
        typer.echo(f"Marked pictures, CSV tables and report.html are in {out}", err=True)
    elif not as_json:
        typer.echo("Add --out FOLDER for marked pictures, tables and a report.", err=True)
    batch.finish()
