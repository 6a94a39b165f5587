"""`seedsight commission`."""

import re
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from seedsight.cli.options import CameraFormat, CameraRate, CameraSize, file_to_write, folder_to_write
from seedsight.cli.sorter.sort import STATUS_INTERVAL_S, follow
from seedsight.errors import InputError

if TYPE_CHECKING:
    from seedsight.operation.commissioning.timing import CountRequest, RoundProgress

commission = typer.Typer(
    help="Set up a new sorter: its camera, a rehearsal, and the proof of its timing.", no_args_is_help=True
)
RigFile = Annotated[Path, typer.Option(help="The rig file, from `seedsight init`.")]
Distance = Annotated[
    float | None, typer.Option(help="Save this tape measure from the middle of the view to the gates.")
]


@commission.command()
def status(rig: RigFile) -> None:
    """Say what is left to do. The exit status is 1 until the rig is ready."""
    from seedsight.operation.commissioning.workflow import Commissioning

    machine = Commissioning(rig)
    left = machine.readiness()
    typer.echo(machine)
    steps = ["commission camera", "calibrate"] * bool(left.calibration)
    steps += ["jog", "commission rehearse --out rehearsal", "commission timing"] * bool(left.timing)
    lines = [f"  seedsight {step} --rig {rig}" for step in steps]
    typer.echo("\n".join(["Next:", *lines]) if lines else "The rig is ready to sort.")
    raise typer.Exit(int(any(left)))


@commission.command()
def camera(
    source: Annotated[
        str | None, typer.Argument(help="A camera or a video. Default: the rig's camera.")
    ] = None,
    rig: Annotated[
        Path | None, typer.Option(help="A sorter's rig file. Leave it out for a tray line.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Save the picture here, at full size.", callback=file_to_write)
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on showing the figures until Ctrl-C.")] = False,
    marks: Annotated[
        str | None, typer.Option(help="Two points along the belt, in pixels, as 'x,y x,y'.")
    ] = None,
    apart_mm: Annotated[float | None, typer.Option(help="The true distance between the marks.")] = None,
    lane_px: Annotated[
        list[str] | None, typer.Option(help="A lane's edges across the belt, as 20-140. Give every lane.")
    ] = None,
    lamp_patch_px: Annotated[
        str | None, typer.Option(help="The lamp patch, as left,top,width,height.")
    ] = None,
    exposure_us: Annotated[float | None, typer.Option(min=1, help="Use this exposure, and save it.")] = None,
    distance_mm: Distance = None,
    size: CameraSize = None,
    pixel_format: CameraFormat = None,
    rate: CameraRate = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the picture, or a calibration that no longer fits.")
    ] = False,
) -> None:
    """Show focus, clipping, exposure and flicker. Save the scale, the lanes and the lamp patch."""
    from dataclasses import replace

    from seedsight.files import refuse_existing
    from seedsight.hardware.cameras.settings import CameraSettings
    from seedsight.media.photos import write_picture
    from seedsight.operation.commissioning.live_view import watch_camera
    from seedsight.operation.commissioning.workflow import Commissioning
    from seedsight.sorting.rig_file import change_rig

    x1, y1, x2, y2 = _pixels("--marks", marks, 4) if marks else (0, 0, 0, 0)
    scale_px = [(x1, y1), (x2, y2)] if marks else []
    lanes_px = [(start, end) for start, end in (_pixels("--lane-px", text, 2) for text in lane_px or ())]
    patch_px = _pixels("--lamp-patch-px", lamp_patch_px, 4) if lamp_patch_px else None
    if rig is None and (source is None or lanes_px or patch_px or distance_mm):
        raise InputError("give --rig for a sorter, or only a camera's address for a tray line")
    if rig and (size or pixel_format or rate):
        raise InputError("a sorter's size, format and frame rate are set in its rig file")
    if out:
        refuse_existing(out, overwrite)
    machine = Commissioning(rig) if rig else None
    exposure = {"exposure_us": exposure_us} if exposure_us else {}
    settings = change_rig(machine.rig, camera=exposure) if machine else None
    line_camera = CameraSettings(exposure_us, None, rate, pixel_format, size)
    with closing(watch_camera(settings, source, line_camera, paced=watch)) as views:
        view = next(views)
        with suppress(KeyboardInterrupt):
            for view in views if watch else ():
                typer.echo(view.quality, err=True)
    typer.echo(view)
    marked = view.mark(scale_px=scale_px, apart_mm=apart_mm, lanes_px=lanes_px, lamp_patch_px=patch_px)
    if marks or apart_mm is not None:
        typer.echo(f"Scale: {1 / marked.mm_per_px():.3f} pixels a mm")
    if machine and (marks or lanes_px or patch_px or exposure_us or distance_mm is not None):
        saved = machine.set_up(marked, exposure_us=exposure_us, distance_mm=distance_mm, overwrite=overwrite)
        view = replace(view, rig=saved)
        typer.echo(f"Saved in {rig}. The view is {saved.belt.view_mm:g} mm long.\n{machine}", err=True)
    if out:
        write_picture(out, view.draw(scale_px))


def _pixels(option: str, text: str, count: int) -> Any:
    parts = re.findall(r"[^\s,;()]+", re.sub(r"(?<=\d)[-:]", " ", text))
    if len(parts) != count or not all(re.fullmatch(r"\d{1,6}(\.\d*)?", part) for part in parts):
        raise InputError(f"{option} needs {count} numbers of pixels, not {text!r}")
    return tuple(round(float(part)) for part in parts)


@commission.command()
def rehearse(
    rig: RigFile,
    out: Annotated[Path, typer.Option(help="A folder for the tables.", callback=folder_to_write)],
    video: Annotated[Path | None, typer.Argument(help="A video of a lot. Default: a simulated belt.")] = None,
    agent: Annotated[
        str | None, typer.Option(help="A paired agent, as tcp://HOST:PORT. Default: the rig's.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=86_400, help="How long the simulated belt is fed.")
    ] = 30.0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier rehearsal.")] = False,
) -> None:
    """Drive the real gates from a video or a simulated belt. Empty the belt first. No lot is recorded."""
    from seedsight.operation.commissioning.rehearsal import BEFORE_REHEARSING
    from seedsight.operation.commissioning.workflow import Commissioning

    typer.echo(f"REHEARSAL. {BEFORE_REHEARSING}", err=True)
    run = Commissioning(rig).rehearse(video, out=out, agent=agent, seconds=seconds, overwrite=overwrite)
    follow(run, live=True)


@commission.command()
def timing(
    rig: RigFile,
    lane: Annotated[list[int] | None, typer.Option(help="Only this lane. You can give several.")] = None,
    distance_mm: Distance = None,
    count: Annotated[
        bool,
        typer.Option("--count", help="Count the clean kernels yourself, though beam sensors are fitted."),
    ] = False,
    one_speed: Annotated[
        bool, typer.Option("--one-speed", help="For a belt whose speed cannot be changed.")
    ] = False,
) -> None:
    """Prove with kernels when each gate must open. Real gates sort no lot without this."""
    from seedsight.operation.commissioning.workflow import Commissioning

    machine, shown_s = Commissioning(rig), time.monotonic()
    if distance_mm is not None:
        machine.set_up(distance_mm=distance_mm)
    simulated = machine.rig.simulated

    def wait(instruction: str) -> None:
        typer.echo(instruction, err=True)
        if not simulated:
            typer.prompt("Press Enter to start", "", show_default=False, err=True)

    def ask(request: "CountRequest") -> Mapping[int, int]:
        typer.echo(f"Count again: {request.problem}." if request.problem else "Stop the feeder.", err=True)
        question = "Kernels in the clean cup of lane {}"
        return {number: typer.prompt(question.format(number), type=int, err=True) for number in request.lanes}

    def show(progress: "RoundProgress") -> None:
        nonlocal shown_s
        if time.monotonic() - shown_s > STATUS_INTERVAL_S:
            shown_s = time.monotonic()
            typer.echo(progress, err=True)

    result = machine.prove_timing(
        lanes=lane or (),
        two_speeds=not one_speed,
        use_beams=not count,
        wait=wait,
        count=None if simulated else ask,
        on_frame=show,
    )
    typer.echo(result)
    left = machine.readiness().timing
    typer.echo(
        f"Saved in {rig}. " + (f"It cannot sort yet: {left}." if left else "It may now sort."), err=True
    )
    raise typer.Exit(int(bool(result.problems)))
