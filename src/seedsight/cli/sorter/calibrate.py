"""`seedsight calibrate`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from seedsight.cli.options import file_to_write
from seedsight.errors import InputError


def calibrate(
    plain: Annotated[Path | None, typer.Option(help="A video of plain kernels on the running belt.")] = None,
    fluorescent: Annotated[Path | None, typer.Option(help="A video of fluorescent ones.")] = None,
    keep: Annotated[
        Path | None, typer.Option(help="To sort by appearance: a video of the kernels to keep.")
    ] = None,
    reject: Annotated[Path | None, typer.Option(help="A video of those to reject.")] = None,
    keep_name: Annotated[str | None, typer.Option(help="What reports call the kernels to keep.")] = None,
    reject_name: Annotated[str | None, typer.Option(help="What they call those to reject.")] = None,
    by: Annotated[
        Literal["glow", "appearance", "model"] | None,
        typer.Option(help="What decides the bin. Default: what the videos are given as, or else the rig's."),
    ] = None,
    rig: Annotated[
        Path | None, typer.Option(help="A rig file. Without videos, its own camera is used.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write the calibrated rig. Default: into --rig.", callback=file_to_write),
    ] = None,
    lanes: Annotated[
        int | None, typer.Option(help="Number of lanes. Default: the rig's, or else found.")
    ] = None,
    lanes_px: Annotated[
        str | None, typer.Option(help="Where the lanes are, in pixels across the belt: 20-140,140-260.")
    ] = None,
    view_mm: Annotated[float | None, typer.Option(help="Length of belt in the picture.")] = None,
    kernel_mm: Annotated[float | None, typer.Option(help="Rough length of a kernel. Default: 10.")] = None,
    purity: Annotated[
        float | None, typer.Option(help="Target, as 0.999 or 99.9, which is the default.")
    ] = None,
    bit_depth: Annotated[
        int | None, typer.Option(help="Bits in use. Default: the rig's, or else the video's.")
    ] = None,
    frame_rate: Annotated[
        float | None, typer.Option(help="Frames a second, for folders of frames in place of videos.")
    ] = None,
    line_rate: Annotated[
        float | None, typer.Option(help="Rows a second, for a line-scan camera or folders of its strips.")
    ] = None,
    dark: Annotated[Path | None, typer.Option(help="A video with the lens capped.")] = None,
    flat: Annotated[Path | None, typer.Option(help="A video of a plain sheet over the belt.")] = None,
    lamp_off: Annotated[
        Path | None, typer.Option(help="A video of plain kernels with the excitation lamp off.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="A taught model. With --keep and --reject, its classes decide the bin."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=5, help="How long a live camera films each reference.")
    ] = 60.0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier calibration.")] = False,
) -> None:
    """Learn the lanes, the belt and what to reject from two reference samples."""
    from seedsight.operation import sorting

    if (out := out or rig) is None:
        raise InputError(sorting.NEEDS_RIG)
    result = sorting.calibrate(
        plain,
        fluorescent,
        keep=keep,
        reject=reject,
        by=by,
        keep_name=keep_name,
        reject_name=reject_name,
        rig=rig,
        out=out,
        lanes=lanes,
        lanes_px=None if lanes_px is None else _lanes(lanes_px),
        view_mm=view_mm,
        kernel_mm=kernel_mm,
        purity=purity,
        bit_depth=bit_depth,
        frame_rate_hz=frame_rate,
        line_rate_hz=line_rate,
        dark=dark,
        flat=flat,
        lamp_off=lamp_off,
        model=model,
        seconds=seconds,
        overwrite=overwrite,
        wait=lambda instruction: typer.prompt(instruction, "", show_default=False, err=True),
        on_step=lambda name: typer.echo(f"Studying the {name} reference", err=True),
    )
    typer.echo(result.statement())
    typer.echo(f"Wrote {out}", err=True)


def _lanes(text: str) -> list[tuple[int, int]]:
    lanes = [re.fullmatch(r"\s*(\d{1,6})\s*-\s*(\d{1,6})\s*", part) for part in text.split(",")]
    if not all(lanes):
        raise InputError(f"--lanes-px must be like 20-140,140-260, not {text!r}")
    return [(int(lane[1]), int(lane[2])) for lane in lanes if lane]
