"""Looking through a sorter's or a tray line's camera, to aim, focus and light it."""

import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from pathlib import Path

import numpy as np

from seedsight.commissioning.marks import Point, ViewMarks
from seedsight.commissioning.picture import FOR_KERNELS, FOR_TRAYS, FRAMES, PictureMeter, PictureQuality
from seedsight.errors import InputError
from seedsight.hardware.cameras.opening import is_camera, open_camera
from seedsight.hardware.cameras.settings import CameraSettings
from seedsight.media.depth import as_rgb, brightened, to_8bit, white_level
from seedsight.media.drawing import ORANGE_CIRCLE, SKY_SQUARE, YELLOW_DIAMOND, draw_markers, draw_outlines
from seedsight.media.frames import Frame
from seedsight.media.video import VideoFile
from seedsight.operation.equipment import open_recording, open_rig_camera, real_time_pace, simulated_equipment
from seedsight.operation.line import SIMULATED_LINE
from seedsight.simulation.seeding_line import demo_frames
from seedsight.sorting.rig import Rig, Simulation
from seedsight.sorting.rig_file import change_rig

SHOW_EVERY_S = 0.4
_BLUR_LENGTHS = 0.1
"""How far a kernel may move in one exposure."""
_ENDLESS = 10**9


@dataclass(frozen=True)
class CameraView:
    """A camera's latest frame, and how good its picture is."""

    quality: PictureQuality
    pixels: np.ndarray = field(repr=False)
    white: int
    rig: Rig | None = field(repr=False)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def mark(
        self,
        *,
        scale_px: Sequence[Point] = (),
        apart_mm: float | None = None,
        lanes_px: Sequence[tuple[int, int]] = (),
        lamp_patch_px: tuple[int, int, int, int] | None = None,
    ) -> ViewMarks:
        """Marks in this picture, for `Commissioning.set_up`. See `ViewMarks` for each."""
        return ViewMarks(
            size_px=self.size_px,
            scale_px=scale_px,
            apart_mm=apart_mm,
            lanes_px=lanes_px,
            lamp_patch_px=lamp_patch_px,
        )

    def picture(self) -> np.ndarray:
        """8-bit RGB at full size. A sorter's dark picture is brightened, for the eye only."""
        picture = to_8bit(self.pixels, self.white)
        return as_rgb(brightened(picture) if self.rig else picture.copy())

    def draw(self, scale_px: Sequence[Point] = ()) -> np.ndarray:
        """The picture with the rig's lanes and lamp patch, and any marks."""
        picture = self.picture()
        if self.rig:
            lanes, patch = self.mark(scale_px=scale_px).outlines(self.rig)
            draw_outlines(picture, lanes, YELLOW_DIAMOND.colour, 1)
            draw_outlines(picture, patch, ORANGE_CIRCLE.colour, 1)
        draw_markers(picture, np.array(scale_px), 6, SKY_SQUARE)
        return picture

    def __str__(self) -> str:
        return "\n".join(["Picture: {}x{}; ".format(*self.size_px) + str(self.quality), *self.quality.advice])


def check_camera(source: Path | str, settings: CameraSettings | None = None) -> CameraView:
    """Judge the picture of a tray line's camera or video. `Commissioning.look` does so for a sorter."""
    return first_view(watch_camera(None, str(source), settings, paced=False))


def first_view(views: Generator[CameraView, None, None]) -> CameraView:
    with closing(views):
        return next(views)


def watch_camera(
    rig: Rig | None, source: str | None = None, settings: CameraSettings | None = None, *, paced: bool = True
) -> Generator[CameraView, None, None]:
    """Yield a few views a second of `source`, or else of the rig's camera. Without a rig it films trays.

    With `paced`, a video or a simulation runs no faster than a camera would.
    """
    settings = settings or CameraSettings()
    meter = PictureMeter(
        FOR_KERNELS if rig else FOR_TRAYS,
        exposure_us=rig.camera.exposure_us if rig else settings.exposure_us,
        longest_us=_longest_exposure_us(rig) if rig else math.inf,
    )
    with ExitStack() as resources:
        frames, depth, live = _open(rig, source, settings, resources)

        def view(pixels: np.ndarray) -> CameraView:
            white = 2**depth - 1 if pixels.dtype != np.uint8 and depth > 8 else white_level(pixels)
            return CameraView(meter.quality(white), pixels, white, rig)

        shown_s, count = -math.inf, 0
        for count, frame in enumerate(map(real_time_pace(), frames) if paced and not live else frames, 1):
            meter.add(frame.pixels)
            if count >= FRAMES and frame.time_s >= shown_s + SHOW_EVERY_S:
                shown_s = frame.time_s
                yield view(frame.pixels)
        if not count:
            raise InputError("the camera or video gave no picture")
        if count < FRAMES:
            yield view(frame.pixels)


def _open(
    rig: Rig | None, source: str | None, settings: CameraSettings, resources: ExitStack
) -> tuple[Iterable[Frame], int, bool]:
    """The frames, the bits that they fill, and whether they come from a real camera."""
    if source == SIMULATED_LINE:
        return dropwhile(lambda frame: frame.time_s < 2, demo_frames()), 8, False
    if source and not is_camera(source):
        if rig:
            return (
                resources.enter_context(closing(open_recording(rig, Path(source)))),
                rig.camera.bit_depth,
                False,
            )
        video = resources.enter_context(VideoFile(Path(source)))
        return video, video.bit_depth, False
    if rig is None:
        # As when the line runs, the camera keeps its own exposure control unless it is given a time.
        own = replace(settings, fixed_brightness=settings.exposure_us is not None)
        return resources.enter_context(closing(open_camera(source or "", own))), 8, True
    if rig.simulated and not source:
        filled_s = (rig.belt.view_mm + 100) / (rig.simulation or Simulation()).speed_mm_s
        frames = simulated_equipment(change_rig(rig, simulation={"drops": _ENDLESS})).open_frames()
        return dropwhile(lambda frame: frame.time_s < filled_s, frames), 8, False
    camera = rig.camera.model_copy(update={"address": source or rig.camera.address})
    frames = resources.enter_context(closing(open_rig_camera(rig.model_copy(update={"camera": camera}))))
    return frames, camera.bit_depth, True


def _longest_exposure_us(rig: Rig) -> float:
    frame_s = 1 / rig.camera.frame_rate_hz if rig.camera.frame_rate_hz else math.inf
    speed_mm_s = rig.view.speed_mm_s if rig.view else 0
    return 1e6 * min(
        0.9 * frame_s, _BLUR_LENGTHS * rig.belt.kernel_mm / speed_mm_s if speed_mm_s else math.inf
    )
