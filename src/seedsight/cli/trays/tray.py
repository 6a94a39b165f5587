"""`seedsight tray`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from seedsight.cli.options import IncludeUnsure, Overwrite, Runtime, folder_to_write


def tray(
    paths: Annotated[list[Path], typer.Argument(help="Photos of trays, or folders of them.", readable=False)],
    model: Annotated[Path | None, typer.Option(help="A taught model, in place of the shipped one.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for marked pictures and reseed plans.", callback=folder_to_write),
    ] = None,
    layout: Annotated[str | None, typer.Option(help="Such as 8x16. Any other tray is refused.")] = None,
    corners: Annotated[
        str | None, typer.Option(help="The cells' four outer corners in pixels, as 'x,y x,y x,y x,y'.")
    ] = None,
    target: Annotated[int, typer.Option(help="The seeds that each cell should hold.")] = 1,
    machine: Annotated[Path | None, typer.Option(help="Plan for the reseeder in this machine file.")] = None,
    tray_id: Annotated[
        str | None, typer.Option(help="The tray's name in its plan; else the photo's.")
    ] = None,
    include_unsure: IncludeUnsure = False,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="You have checked this tray's cells: plan it although in doubt.")
    ] = False,
    runtime: Runtime = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line for each photo.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Find the empty and double cells in photos of plug trays, and plan their reseeding."""
    from seedsight.cli.reporting import Batch
    from seedsight.files import output_folder
    from seedsight.media.batch import threads_per_photo
    from seedsight.media.photos import find_photos
    from seedsight.trays.inspection import TrayInspector
    from seedsight.trays.job import TrayJob, TrayOptions, describe, parse_corners
    from seedsight.trays.layout import parse_layout
    from seedsight.trays.reseeding.machine import read_machine

    options = TrayOptions(
        layout=None if layout is None else parse_layout(layout),
        corners=None if corners is None else parse_corners(corners),
        target=target,
        machine=read_machine(machine) if machine else None,
        tray_id=tray_id,
        include_unsure=include_unsure,
        confirm=confirm,
        out=out,
        overwrite=overwrite,
    )
    photos = find_photos(paths)
    inspector = TrayInspector.load(model, runtime=runtime, threads=threads_per_photo(len(photos)))
    with output_folder(out, overwrite=True):  # The job refuses the files that it would replace.
        job, batch = TrayJob(inspector, photos, options), Batch(as_json)
        for photo, result in batch.run(job.inspect_one, photos):
            if as_json:
                typer.echo(json.dumps({"image": str(photo), **result.to_json()}))
                if out and result.no_plan_reason:
                    typer.echo(f"{photo}: no reseed plan: {result.no_plan_reason}", err=True)
            else:
                typer.echo(f"{photo}: {describe(result)}")
            if result.doubt and not result.grid.partial:
                typer.echo(f"{photo}: if its cells are marked right, plan it with --confirm.", err=True)
        job.remove_outdated(batch.errors)
    if len(batch.errors) < len(photos):
        if out:
            typer.echo(f"Marked pictures and plans are in {out}", err=True)
        elif not as_json:
            typer.echo("Add --out FOLDER for marked pictures and reseed plans.", err=True)
    batch.finish()
