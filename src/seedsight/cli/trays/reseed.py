"""`seedsight reseed`: set up a reseeding machine, and send it the plans that `seedsight tray` writes."""

from pathlib import Path
from typing import Annotated

import typer

from seedsight.cli.options import IncludeUnsure, file_to_write

reseed = typer.Typer(
    help="Set up a gantry or PLC, and send it reseed plans.", no_args_is_help=True, rich_markup_mode=None
)

MachineFile = Annotated[Path, typer.Option("--machine", help="The machine file.")]
TrayId = Annotated[str, typer.Argument(help="The id in the tray's plan.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]
Position = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="X Y", help="Gantry position (MPos, mm) over the cell at this corner of the photo."),
]
Cells = Annotated[
    list[str] | None, typer.Option(metavar="ROW,COLUMN", help="An unknown cell; may be repeated.")
]


@reseed.command()
def init(
    machine: Annotated[Path, typer.Argument(help="The file to write.", callback=file_to_write)] = Path(
        "machine.toml"
    ),
    reseeder: Annotated[str | None, typer.Option(help="gantry or plc; leave out to reseed by hand.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a commented machine file to edit."""
    from seedsight.trays.reseeding.machine import write_machine_template

    write_machine_template(machine, reseeder, overwrite)
    typer.echo(f"Wrote {machine}. Edit it, then run `seedsight reseed calibrate`.", err=True)


@reseed.command()
def calibrate(
    photo: Annotated[Path, typer.Argument(help="A whole tray, from the fixed camera.")],
    machine: MachineFile,
    placement: Annotated[
        str, typer.Option(help="stop: trays are seeded against a fixed stop. under-camera: where they lie.")
    ],
    first_corner: Annotated[
        str, typer.Option(help="Where the photo shows the machine's row 1, column 1, such as top-left.")
    ],
    top_left: Position = None,
    top_right: Position = None,
    bottom_right: Position = None,
    bottom_left: Position = None,
    layout: Annotated[str | None, typer.Option(help="Rows x columns, to check the grid against.")] = None,
    corners: Annotated[
        str | None, typer.Option(help="The cells' four outer corners in pixels, as 'x,y x,y x,y x,y'.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Tie the camera's view to the machine. A gantry needs all four positions, and a PLC none."""
    from seedsight.trays.grid_search import find_grid
    from seedsight.trays.job import parse_corners
    from seedsight.trays.layout import parse_layout
    from seedsight.trays.reseeding import orientation
    from seedsight.trays.reseeding.machine import save_calibration

    grid = find_grid(
        photo,
        parse_layout(layout) if layout else None,
        parse_corners(corners) if corners else None,
    )
    positions = [position for position in (top_left, top_right, bottom_right, bottom_left) if position]
    save_calibration(machine, orientation.calibrate(grid, placement, first_corner, positions), overwrite)
    typer.echo(
        f"Calibrated {machine} for {grid.upright().layout} trays, first corner {first_corner}.", err=True
    )


@reseed.command()
def plan(
    tray_id: Annotated[str, typer.Argument(help="The id of a tray that `seedsight line` stored.")],
    out: Annotated[Path, typer.Option(help="The line's folder.")],
    machine: Annotated[Path | None, typer.Option(help="Plan for the reseeder in this machine file.")] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="You have checked a held tray's cells: plan it.")
    ] = False,
    include_unsure: IncludeUnsure = False,
) -> None:
    """Write the plan of a stored tray again, such as one that was held for a person."""
    from seedsight.cli.trays.line import PLANS_FOLDER
    from seedsight.errors import InputError
    from seedsight.operation.trays import TrayWorkflow
    from seedsight.records.store import STORE_NAME
    from seedsight.trays.reseeding.machine import read_machine

    if machine:
        read_machine(machine)
    workflow = TrayWorkflow(out / STORE_NAME, machine, include_unsure=include_unsure)
    tray = workflow.named(tray_id)
    if confirm and tray.held:
        workflow.confirm(tray.stored.number)
        tray = workflow.named(tray_id)
    if tray.problem:
        raise InputError(f"tray {tray_id} has no plan: {tray.problem}", hint="Use --confirm." * tray.held)
    typer.echo(workflow.write_files(tray, out / PLANS_FOLDER)[0])


@reseed.command()
def send(
    plan: Annotated[Path, typer.Argument(help="A .plan.json from `seedsight tray --machine`.")],
    machine: MachineFile,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be sent; contact nothing.")
    ] = False,
    move_only: Annotated[bool, typer.Option("--move-only", help="Visit each cell; drop no seed.")] = False,
    same_tray: Annotated[
        bool,
        typer.Option("--same-tray", help="The plan is from a new photo of a tray that was already sent."),
    ] = False,
) -> None:
    """Reseed the tray that is in the machine. After a failure, run it again: no cell is seeded twice."""
    from seedsight.hardware.reseeder import ReseedStation
    from seedsight.trays.reseeding.plan_files import read_plan

    station, tray_plan = ReseedStation(machine), read_plan(plan)
    if dry_run:
        typer.echo(station.dry_run(tray_plan, same_tray), nl=False)
    elif move_only:
        station.move_only(tray_plan)
    else:
        typer.echo(station.send(tray_plan, same_tray))


@reseed.command()
def status(tray_id: TrayId, machine: MachineFile) -> None:
    """Say which of a tray's cells are done, unknown and not started."""
    from seedsight.hardware.reseeder import ReseedStation

    typer.echo(ReseedStation(machine).progress(tray_id))


@reseed.command()
def resolve(
    tray_id: TrayId,
    machine: MachineFile,
    seeded: Cells = None,
    empty: Cells = None,
    seeds: Annotated[
        list[str] | None,
        typer.Option(metavar="ROW,COLUMN=NUMBER", help="The seeds in an unknown cell now; may be repeated."),
    ] = None,
) -> None:
    """Record what you saw in unknown cells. The next send adds the seeds that they lack."""
    from seedsight.hardware.reseeder import ReseedStation
    from seedsight.trays.plan import parse_cell, parse_cell_counts

    counts = parse_cell_counts([*(seeds or ()), *(f"{cell}=0" for cell in empty or ())])
    typer.echo(ReseedStation(machine).resolve(tray_id, counts, seeded=[*map(parse_cell, seeded or ())]))


@reseed.command()
def forget(tray_id: TrayId, machine: MachineFile) -> None:
    """Free a tray's id for a new sowing. Its old plan would then be seeded again in full."""
    from seedsight.hardware.reseeder import ReseedStation

    ReseedStation(machine).forget(tray_id)
