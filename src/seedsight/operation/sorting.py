"""Calibrating and sorting, each in one call. `calibrating` has the steps, and `runs` a run to steer."""

import csv
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seedsight.detection.model_file import read_model
from seedsight.errors import InputError
from seedsight.files import optional_path, refuse_existing
from seedsight.media.notebook import Columns, Tabular
from seedsight.operation import calibrating
from seedsight.operation.calibrating import LIVE_SECONDS, Step
from seedsight.operation.runs import RunOptions, start_run
from seedsight.records.lots import Feed
from seedsight.sorting.calibration.result import CalibrationResult
from seedsight.sorting.rig import Rig
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig
from seedsight.sorting.run_tables import KERNELS
from seedsight.sorting.safety.alarms import Alarm
from seedsight.sorting.summary import describe_alarm, describe_run
from seedsight.sorting.tally import Snapshot

NEEDS_RIG = "give --view-mm and --out, or a --rig file from `seedsight init`"


def calibrate(
    plain: Path | str | None = None,
    fluorescent: Path | str | None = None,
    *,
    keep: Path | str | None = None,
    reject: Path | str | None = None,
    by: str | None = None,
    keep_name: str | None = None,
    reject_name: str | None = None,
    rig: Path | str | None = None,
    out: Path | str | None = None,
    lanes: int | None = None,
    lanes_px: Sequence[tuple[int, int]] | None = None,
    view_mm: float | None = None,
    kernel_mm: float | None = None,
    purity: float | None = None,
    bit_depth: int | None = None,
    frame_rate_hz: float | None = None,
    line_rate_hz: float | None = None,
    dark: Path | str | None = None,
    flat: Path | str | None = None,
    lamp_off: Path | str | None = None,
    model: Path | str | None = None,
    seconds: float = LIVE_SECONDS,
    overwrite: bool = False,
    wait: Callable[[str], object] = input,
    on_step: Callable[[str], object] = lambda name: None,
) -> CalibrationResult:
    """Calibrate a rig from videos of two reference samples, or else with its own camera.

    `plain` and `fluorescent` calibrate it to sort by glow, and `keep` and `reject` by appearance. Each is a
    video or a folder of pictures. The options are those of `seedsight calibrate`. The rig is returned, and
    written to `out` if that is given. With a live camera, `wait` is given each step's instruction, and
    returns when the operator is ready.
    """
    rig, out = optional_path(rig), optional_path(out)
    others = [Path(video) if video else None for video in (dark, flat, lamp_off)]
    pair = [Path(video) for video in (plain, fluorescent, keep, reject) if video]
    if (pair or any(others)) and (len(pair) != 2 or not ((plain and fluorescent) or (keep and reject))):
        raise InputError(
            "give both --plain and --fluorescent, or both --keep and --reject, or none to use the "
            "rig's camera"
        )
    if rig is None and view_mm is None:
        raise InputError(NEEDS_RIG)
    settings = read_rig(rig) if rig else Rig()
    if out and out != rig:
        refuse_existing(out, overwrite)
    elif out and settings.calibrated and not overwrite:
        raise InputError(f"{rig} is already calibrated; pass --overwrite to replace that, or --out")
    if model:
        settings = settings.model_copy(update={"model": str(Path(model).resolve())})
    if pair and not by:
        by = "glow" if plain else _way_to_tell_kinds(settings, new_model=bool(model))
    if by and by != settings.sorting.by:  # the names were of other kinds
        settings = calibrating.uncalibrated(settings, sorting={"keep_name": None, "reject_name": None})
    settings = calibrating.uncalibrated(
        settings,
        belt=_given(
            lanes=len(lanes_px) if lanes_px and lanes is None else lanes,
            lanes_px=lanes_px,
            view_mm=view_mm,
            kernel_mm=kernel_mm,
        ),
        camera=_given(bit_depth=bit_depth, frame_rate_hz=frame_rate_hz, line_rate_hz=line_rate_hz),
        sorting=_given(
            by=by,
            keep_name=keep_name,
            reject_name=reject_name,
            purity_target=round(purity / 100, 9) if purity and purity > 1 else purity,
        ),
    )
    if pair and not (rig or bit_depth):
        settings = change_rig(
            settings, camera={"bit_depth": calibrating.picture_format(settings, pair[0]).bit_depth}
        )
    if pair:
        references = calibrating.video_references(settings, pair[0], pair[1], *others)
    else:
        references = calibrating.rig_references(settings, seconds)

    def before(step: Step) -> None:
        if not (pair or settings.simulated):
            wait(f"{step.instruction(settings)} Then press Enter")
        on_step(step.name_on(settings))

    result = calibrating.calibrate_rig(
        settings, references, before, count_lanes=rig is None and lanes is None
    )
    if out:
        write_rig(out, result.rig, like=rig)
    return result


def _way_to_tell_kinds(rig: Rig, *, new_model: bool) -> str:
    """A model with several classes decides the bin, unless the rig already says otherwise."""
    if not (rig.by_glow or new_model):
        return rig.sorting.by
    return "model" if rig.model and len(read_model(rig.model).info.classes) > 1 else "appearance"


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class SortResult(Tabular):
    """A finished run. As a table, it has the rows of its kernels.csv."""

    folder: Path
    summary: Snapshot
    """Its totals, such as `clean`, `reject` and `reasons`."""
    alarms: tuple[Alarm, ...]

    def to_table(self) -> Columns:
        with (self.folder / KERNELS).open(newline="", encoding="utf-8") as file:
            return {name: list(map(_value, texts)) for name, *texts in zip(*csv.reader(file), strict=True)}

    def __str__(self) -> str:
        return "\n".join([describe_run(self.summary), *map(describe_alarm, self.alarms)])


def sort(
    video: Path | str | None = None,
    *,
    rig: Rig | Path | str,
    out: Path | str,
    store: Path | str | None = None,
    feed: str = "new",
    **options: Any,
) -> SortResult:
    """Sort a video with a calibrated `rig`, write the results to the folder `out`, and return them.

    Without `video`, the rig's own camera and gates are used until Ctrl-C, or its simulation until it ends.
    `store`, `feed`, `lot`, `record` and `overwrite` are the options of `seedsight sort`.
    """
    settings = RunOptions(optional_path(video), store=optional_path(store), feed=Feed(feed), **options)
    run = start_run(rig if isinstance(rig, Rig) else Path(rig), Path(out), settings)
    run.wait()
    return SortResult(run.folder.absolute(), run.snapshot(), run.alarm_history)


def _value(text: str) -> object:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text or None
