"""`seedsight report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from seedsight.cli.options import file_to_write


def report(
    store: Annotated[Path, typer.Argument(help="A run's folder, or a records.sqlite file.")],
    lot: Annotated[
        str | None,
        typer.Option(help="The lot. A sample needs it if there are several; else the one sorted last."),
    ] = None,
    shift: Annotated[str | None, typer.Option(help="Report on this shift of a tray line instead.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="[default: report.html beside the store]", callback=file_to_write)
    ] = None,
    checked: Annotated[int | None, typer.Option(help="Enter a sample: kernels checked by hand.")] = None,
    fluorescent: Annotated[
        int | None,
        typer.Option("--fluorescent", "--unwanted", help="How many of those were of the kind to reject."),
    ] = None,
    sample: Annotated[str, typer.Option(help="The sample's name; a further one needs another.")] = "1",
    checks: Annotated[Path | None, typer.Option(help="Enter samples from this CSV table.")] = None,
    replace_sample: Annotated[
        bool, typer.Option("--replace-sample", help="Correct a stored sample.")
    ] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the lots and trays, newest first.")] = False,
    search: Annotated[str, typer.Option(help="List those whose name, shift or date has these words.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print a lot's totals, or the list.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier report.")] = False,
) -> None:
    """Write a lot's or a shift's report as one HTML file, and enter samples that were checked by hand."""
    from seedsight.errors import InputError
    from seedsight.files import refuse_existing, write_text
    from seedsight.records import hand_checks
    from seedsight.records.lot_summary import summarise_lot
    from seedsight.records.lots import read_lot
    from seedsight.records.reports.choosing import render_report
    from seedsight.records.store import open_store, store_path

    if (checked is None) != (fluorescent is None):
        raise InputError("a sample needs both --checked and --fluorescent, or --unwanted")
    entered = hand_checks.read_hand_check_table(checks, lot) if checks else []
    if checked is not None and fluorescent is not None:
        entered.append(hand_checks.HandCheck(checked, fluorescent, lot, sample=sample))
    if shift and (lot or entered or as_json):
        raise InputError("--shift cannot go with --lot, --json or a sample, which are for lots")
    if listing or search:
        if entered or out:
            raise InputError("--list and --search only print; enter samples or write a report without them")
        _print_history(store, search, as_json)
        return
    if not as_json:
        out = out or store_path(store).with_name("report.html")
    if out:
        if out.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{out}: a report's name must end in .html")
        refuse_existing(out, overwrite)
    with open_store(store) as records:
        if entered:
            new = hand_checks.add_hand_checks(records, entered, replace_sample)
            typer.echo(
                f"Samples stored: {new}. Already there under the same name: {len(entered) - new}.", err=True
            )
            lot = lot or entered[-1].lot
        if entered or as_json:
            lot = read_lot(records, lot).name
        if out:
            write_text(out, render_report(records, lot, shift))
            typer.echo(out, err=as_json)
        if as_json:
            typer.echo(json.dumps(summarise_lot(records, lot).as_json()))


def _print_history(store: Path, search: str, as_json: bool) -> None:
    from seedsight.records.history import search_history
    from seedsight.records.store import local_time, open_store

    with open_store(store) as records:
        entries = search_history(records, search, limit=None).entries
    for entry in entries:
        name = f"{entry.name} (shift {entry.shift})" if entry.shift else entry.name
        line = f"{local_time(entry.at)}  {entry.kind:4}  {name}: {entry.summary}"
        print(json.dumps(vars(entry)) if as_json else line + (" (simulated)" if entry.simulated else ""))
        for note in () if as_json else (*entry.alarms, *entry.warnings):
            print(f"    {note}")
    if not entries:
        typer.echo("Nothing found.", err=True)
