"""`seedsight emergence`: follow trays from their sowing to their plants."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from seedsight.cli.options import AsJson, Overwrite, file_to_write
from seedsight.errors import InputError

emergence = typer.Typer(help="Follow trays from sowing to emergence, by seed lot.", no_args_is_help=True)

Store = Annotated[Path, typer.Argument(help="The folder of your records, such as that of `seedsight line`.")]
Photos = Annotated[list[Path], typer.Argument(help="Photos of trays, or folders of them.", readable=False)]
Lot = Annotated[str | None, typer.Option(help="The seed lot.")]
Variety = Annotated[str | None, typer.Option(help="The variety.")]
Sown = Annotated[str | None, typer.Option(help="The sowing date, such as 2026-03-31.")]
Folders = Annotated[
    str | None, typer.Option(help="What the folders above each photo stand for, such as lot/variety/sown.")
]
Machine = Annotated[Path | None, typer.Option(help="The machine file of the reseeder that filled the gaps.")]
Model = Annotated[Path | None, typer.Option(help="A taught tray model; else the shipped one.")]
Size = Annotated[str | None, typer.Option(help="Such as 8x16. Any other tray is refused.")]
Corners = Annotated[str | None, typer.Option(help="The cells' four outer corners, as 'x,y x,y x,y x,y'.")]


@emergence.command()
def sow(
    store: Store,
    photos: Photos,
    lot: Lot = None,
    variety: Variety = None,
    sown: Sown = None,
    folders: Folders = None,
    target: Annotated[int, typer.Option(help="The seeds that each cell should hold.")] = 1,
    machine: Machine = None,
    model: Model = None,
    layout: Size = None,
    corners: Corners = None,
) -> None:
    """Store photos of trays that were just sown, before the seed is covered."""
    from seedsight.operation.emergence import Nursery

    nursery = Nursery(store, machine=machine)
    with _inspecting(model, layout, corners) as options:
        trays = nursery.sow(
            photos, lot=lot, variety=variety, sown=sown, folders=folders, target=target, **options
        )
        for stored in (tray.stored for tray in trays):
            doubts = " ".join(filter(None, [stored.problem, stored.tag.doubt]))
            typer.echo(
                f"{stored.tray_id}: {stored.tag}; {stored.result}{f'. IN DOUBT: {doubts}' * bool(doubts)}"
            )


@emergence.command()
def check(
    store: Store,
    photos: Photos,
    tray: Annotated[str | None, typer.Option(help="The tray's id, if its photo does not name it.")] = None,
    taken: Annotated[str | None, typer.Option(help="The photos' date; else the camera's.")] = None,
    folders: Folders = None,
    machine: Machine = None,
    model: Model = None,
    layout: Size = None,
    corners: Corners = None,
) -> None:
    """Store later photos, and match each with its sowing cell by cell."""
    from seedsight.operation.emergence import Nursery

    nursery = Nursery(store, machine=machine)
    with _inspecting(model, layout, corners) as options:
        for followed in nursery.check(photos, tray=tray, taken=taken, folders=folders, **options):
            typer.echo(followed)


@emergence.command()
def report(
    store: Store,
    lot: Annotated[str | None, typer.Option(help="Only this seed lot.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="[default: emergence.html beside the store]", callback=file_to_write)
    ] = None,
    cell_mm: Annotated[float | None, typer.Option(help="The cells' spacing, for leaf area in mm2.")] = None,
    usable_mm2: Annotated[float | None, typer.Option(help="The least leaf area of a usable plant.")] = None,
    machine: Machine = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Write each lot's emergence as an HTML page, and every cell as a CSV table beside it."""
    from seedsight.files import refuse_existing
    from seedsight.operation.emergence import Nursery

    nursery = Nursery(store, machine=machine)
    out = out or (None if as_json else nursery.store.with_name("emergence.html"))
    for file in (out, out.with_suffix(".csv")) if out else ():
        refuse_existing(file, overwrite)
    found = nursery.report(out, lot=lot, cell_mm=cell_mm, usable_mm2=usable_mm2)
    typer.echo(json.dumps(found.to_json()) if as_json else found)
    if out:
        typer.echo(f"Report: {out}", err=True)


@emergence.command()
def correct(
    store: Store,
    tray: Annotated[str, typer.Argument(help="The tray's id.")],
    lot: Lot = None,
    variety: Variety = None,
    sown: Sown = None,
    seeds: Annotated[list[str] | None, typer.Option(help="ROW,COLUMN=NUMBER in the sowing photo.")] = None,
    plants: Annotated[list[str] | None, typer.Option(help="ROW,COLUMN=NUMBER in the later photo.")] = None,
    reseeded: Annotated[bool | None, typer.Option(help="Every gap was reseeded by hand.")] = None,
    turned: Annotated[
        int | None, typer.Option(help="Degrees clockwise from sowing photo to later one.")
    ] = None,
    confirm_sowing: Annotated[
        bool, typer.Option("--confirm-sowing", help="Its seeds are counted right.")
    ] = False,
    confirm: Annotated[bool, typer.Option("--confirm", help="The later photo's marks are right.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the later photo out of the report.")] = False,
    machine: Machine = None,
) -> None:
    """Store what you know of a tray. Cells are numbered as the report shows them before the change."""
    from seedsight.operation.emergence import Nursery
    from seedsight.trays.cells import COUNTED_STATES
    from seedsight.trays.emergence.tags import TrayTag
    from seedsight.trays.plan import parse_cell_counts

    nursery, tag = Nursery(store, machine=machine), TrayTag.of({"lot": lot, "variety": variety, "sown": sown})
    seed_counts, plant_counts = parse_cell_counts(seeds or ()), parse_cell_counts(plants or ())
    later = nursery.latest(tray) if plants or turned is not None or confirm or remove else None
    if seeds or confirm_sowing or reseeded is not None or tag != TrayTag():
        number = nursery.trays.named(tray).stored.number
        nursery.trays.retag(number, tag, reseeded)
        for cell, count in seed_counts.items():
            nursery.trays.correct(number, cell, COUNTED_STATES[min(count, 2)], count)
        if confirm_sowing:
            nursery.trays.confirm(number)
    elif later is None:
        raise InputError("say what to correct", hint="--help lists it.")
    if later:
        for cell, count in plant_counts.items():
            nursery.correct(later, cell, count)
        if turned is not None:
            nursery.set_turn(later, turned)
        if confirm:
            nursery.confirm(later)
        if remove:
            nursery.remove(later)
    typer.echo(nursery.followed(later.photo) if later and not remove else f"{tray}: stored")


@contextmanager
def _inspecting(model: Path | None, layout: str | None, corners: str | None) -> Iterator[dict[str, Any]]:
    """Yield the options that both kinds of photo share. If any photo failed, end with status 1."""
    from seedsight.media.batch import Failure
    from seedsight.trays.inspection import TrayInspector
    from seedsight.trays.job import parse_corners

    failures = []

    def fail(failure: Failure) -> None:
        failures.append(failure)
        typer.echo(f"error: {failure.message}", err=True)

    yield {
        "inspector": TrayInspector.load(model),
        "layout": layout,
        "corners": parse_corners(corners) if corners else None,
        "on_failure": fail,
    }
    if failures:
        raise typer.Exit(1)
