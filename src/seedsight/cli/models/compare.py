"""`seedsight compare`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from seedsight.cli.options import AsJson, Val, folder_to_write
from seedsight.cli.reporting import reported_training
from seedsight.files import output_folder

USUAL_NETWORKS = {
    "count": ["centres", "yolov5s-improved", "yolov5s"],
    "sort": ["centres-light", "yolov5s-improved", "yolov5s"],
    "tray": ["cells", "cbam-resnet45", "resnet18"],
}
A_YEAR_MINUTES = 525_600


def compare(
    context: typer.Context,
    data: Annotated[Path, typer.Argument(help="Labelled photos, as for `train`.")],
    out: Annotated[
        Path,
        typer.Option(help="A folder for the models, table.csv and report.html.", callback=folder_to_write),
    ] = Path("comparison"),
    network: Annotated[
        list[str] | None,
        typer.Option(help="Repeatable, or a list with commas. [default: ours and the paper's]"),
    ] = None,
    job: Annotated[Literal["count", "sort", "tray"], typer.Option(help="What the models are for.")] = "count",
    val: Val = None,
    test: Annotated[Path | None, typer.Option(help="Photos to score on. [default: validation]")] = None,
    minutes: Annotated[float | None, typer.Option(help="For each run. [default: 5, unless --steps]")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="For each run.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Runs of each network.")] = 1,
    points: Annotated[int, typer.Option(min=1, max=100, help="Points on each accuracy curve.")] = 4,
    as_json: AsJson = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace runs made with other photos or another budget.")
    ] = False,
) -> None:
    """Train several networks on one split and report on them. Run it again to resume, or to add more."""
    networks = [name.strip() for text in network or USUAL_NETWORKS[job] for name in text.split(",")]
    minutes = minutes if minutes is not None else A_YEAR_MINUTES if steps else 5
    context.with_resource(output_folder(out, overwrite=True))  # it resumes from what the folder holds
    from seedsight.training.config import TrainingConfig

    with reported_training() as reports:
        config = TrainingConfig(data, job, out, val, minutes, steps, overwrite=overwrite, **reports)
        config = config.with_fixed_split()  # bad labels are named before PyTorch loads
        from seedsight.training.research.comparison import REPORT_NAME, compare_networks
        from seedsight.training.research.comparison_report import markdown_table, rows_of, write_comparison

        if runs := compare_networks(config, networks, seeds=seeds, test=test, points=points):
            write_comparison(out, runs, f"the photos in {test.name}" if test else "the validation photos")
            lines = [json.dumps(row.figures()) for row in rows_of(runs)]
            typer.echo("\n".join(lines) if as_json else markdown_table(runs))
            typer.echo(f"Wrote {out / REPORT_NAME}", err=True)
