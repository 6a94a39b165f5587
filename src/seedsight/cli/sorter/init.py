"""`seedsight init`."""

from pathlib import Path
from typing import Annotated

import typer

from seedsight.cli.options import file_to_write


def init(
    out: Annotated[Path, typer.Argument(help="The rig file to write.", callback=file_to_write)] = Path(
        "rig.toml"
    ),
    camera: Annotated[
        str | None, typer.Option(help="basler:, genicam:FILE.cti, /dev/video0, rtsp://...")
    ] = None,
    gates: Annotated[str | None, typer.Option(help="The paired agent, as tcp://HOST:PORT.")] = None,
    valves: Annotated[bool, typer.Option("--valves", help="Air valves in place of servo paddles.")] = False,
    lanes: int = 3,
    view_mm: Annotated[float | None, typer.Option(help="Length of belt in the picture.")] = None,
    distance_mm: Annotated[
        float | None, typer.Option(help="From the middle of the view to the gates, by tape measure.")
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="A simulated machine, to try things on.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write a commented rig file for a sorting machine."""
    from seedsight.files import refuse_existing
    from seedsight.operation.new_rig import new_rig
    from seedsight.sorting.rig_file import write_rig

    refuse_existing(out, overwrite)
    rig = new_rig(
        camera,
        gates,
        valves=valves,
        lanes=lanes,
        view_mm=view_mm,
        distance_mm=distance_mm,
        simulated=simulated,
    )
    write_rig(out, rig)
    typer.echo(f"Wrote {out}. For the next steps, run: seedsight commission status --rig {out}", err=True)
    if view_mm is None and not simulated:
        typer.echo(f"belt.view_mm = {rig.belt.view_mm:g} is only a guess. Measure it.", err=True)
    if gates and rig.gates:
        if distance_mm is None:
            typer.echo(
                f"gates.distance_mm = {rig.gates.distance_mm:g} is only a guess. Measure it.", err=True
            )
        typer.echo("The gates will sort no lot until their timing is proven.", err=True)
