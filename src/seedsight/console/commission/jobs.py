"""What a process does for commissioning: show a camera, rehearse, or prove the timing."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from seedsight.commissioning.picture import PictureQuality
from seedsight.console.sort.jobs import CONTINUE, SHOW_EVERY_S
from seedsight.console.workers import Link
from seedsight.hardware.cameras.settings import CameraSettings
from seedsight.media.photos import encode_picture
from seedsight.operation.commissioning.live_view import watch_camera
from seedsight.operation.commissioning.timing import CountRequest, RoundProgress
from seedsight.operation.commissioning.workflow import Commissioning
from seedsight.sorting.rig import Rig
from seedsight.sorting.summary import describe_alarm, status_line

CAMERA_ON_S = 900.0
"""A live view that was forgotten must not keep the camera for ever."""


@dataclass(frozen=True)
class LiveView:
    quality: PictureQuality | None = None
    size_px: tuple[int, int] | None = None
    picture: bytes = b""


@dataclass(frozen=True)
class RehearsalView:
    status: str = ""
    alarms: tuple[str, ...] = ()
    picture: bytes = b""


@dataclass(frozen=True)
class ProofView:
    questions: int = 0
    """How many have been asked, so that a page can tell two that read the same."""
    instruction: str = ""
    request: CountRequest | None = None
    progress: str = ""
    refused: tuple[str, ...] = ()


def show_camera(rig: Rig | None, source: str | None, settings: CameraSettings | None, link: Link) -> None:
    end_s = time.monotonic() + CAMERA_ON_S
    with link.stopped_by(), closing(watch_camera(rig, source, settings)) as views:
        for view in views:
            link.show(LiveView(view.quality, view.size_px, encode_picture(view.picture())))
            if time.monotonic() > end_s:
                return


def rehearse(machine: Commissioning, folder: Path, link: Link) -> None:
    run, ended = machine.rehearse(out=folder), False
    with link.stopped_by(run.stop):
        while not ended:
            ended = run.wait(2 * SHOW_EVERY_S)
            snapshot = run.snapshot()
            pixels = snapshot.picture()
            status = f"{snapshot.clean} clean, {snapshot.reject} reject" if ended else status_line(snapshot)
            alarms = tuple(map(describe_alarm, run.alarm_history))
            link.show(RehearsalView(status, alarms, b"" if pixels is None else encode_picture(pixels)))


def prove_timing(
    machine: Commissioning, lanes: Sequence[int], link: Link, *, two_speeds: bool, use_beams: bool
) -> None:
    """The order that answers a request is its counts, as a JSON list."""
    view, shown_s = ProofView(), 0.0

    def ask(instruction: str = "", request: CountRequest | None = None) -> str:
        nonlocal view
        while link.next_order(0):  # A second press must not answer the next question.
            pass
        view = ProofView(view.questions + 1)
        link.show(replace(view, instruction=instruction, request=request))
        while not (order := link.next_order(SHOW_EVERY_S)) or not order.startswith(
            "[" if request else CONTINUE
        ):
            pass
        link.show(view)
        return order

    def count(request: CountRequest) -> Mapping[int, int]:
        return dict(zip(request.lanes, json.loads(ask(request=request)), strict=False))

    def show(progress: RoundProgress) -> None:
        nonlocal shown_s
        if time.monotonic() - shown_s > SHOW_EVERY_S:
            shown_s = time.monotonic()
            link.show(replace(view, progress=str(progress)))

    with link.stopped_by():
        result = machine.prove_timing(
            lanes=lanes, two_speeds=two_speeds, use_beams=use_beams, wait=ask, count=count, on_frame=show
        )
    link.show(ProofView(refused=tuple(result.refusals())))
