"""A folder of pictures as a video, and line-scan strips as the frames of an ordinary camera."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from seedsight.errors import InputError
from seedsight.media.frames import Frame, FrameSource
from seedsight.media.photos import photos_among, read_photo, walk_files

FRAMES_A_STRIP = 10


class FrameFolder:
    """A FrameSource. The pictures are taken in the order of the numbers in their names."""

    def __init__(self, path: Path, *, frame_rate_hz: float | None, line_rate_hz: float | None) -> None:
        """With `line_rate_hz`, each picture follows the one before by as many lines as it has rows."""
        self._path, self._frame_rate_hz, self._line_rate_hz = path, frame_rate_hz, line_rate_hz
        self._files = sorted(photos_among(f for f in walk_files(path) if f.parent == path), key=_in_order)
        if not self._files:
            raise InputError(f"{path}: holds no pictures")
        if not (frame_rate_hz or line_rate_hz):
            raise InputError(
                f"{path}: pictures have no times. The rig needs camera.frame_rate_hz, or camera.line_rate_hz "
                "if they are line-scan strips",
                hint="Calibrate with --frame-rate or --line-rate.",
            )

    def __iter__(self) -> Iterator[Frame]:
        first = None
        for file, number in zip(self._files, _frame_numbers(self._files), strict=True):
            pixels = read_photo(file)
            if first is None:
                first = pixels
                gap_s = (
                    len(pixels) / self._line_rate_hz if self._line_rate_hz else 1 / (self._frame_rate_hz or 1)
                )
            last_strip = self._line_rate_hz and file == self._files[-1] and len(pixels) < len(first)
            if (pixels.shape[1:], pixels.dtype) != (first.shape[1:], first.dtype) or (
                len(pixels) != len(first) and not last_strip
            ):
                raise InputError(f"{file}: its size or depth differs from that of {self._files[0].name}")
            time_s = gap_s * (number - 1 + len(pixels) / len(first))
            yield Frame(pixels, time_s, number)

    def close(self) -> None:
        pass


def _in_order(file: Path) -> list[str | int]:
    """2.png comes before 10.png."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", file.stem.lower()))]


def _frame_numbers(files: list[Path]) -> list[int]:
    """From 0. Where the names count up by one, a missing picture leaves a gap, as a dropped frame does."""
    counts = [int(found[-1]) for file in files if (found := re.findall(r"\d+", file.stem))]
    steps = [later - earlier for earlier, later in pairwise(counts)]
    if len(counts) == len(files) and steps and min(steps) > 0 and steps.count(1) > len(steps) / 2:
        return [count - counts[0] for count in counts]
    return list(range(len(files)))


class LineScan:
    """A FrameSource that joins strips, and slides a view of one strip's length along them.

    The belt runs up the picture. A strip is dated by its last line, and so is each frame.
    """

    def __init__(self, strips: FrameSource, line_rate_hz: float) -> None:
        self._strips, self._line_rate_hz = strips, line_rate_hz

    def __iter__(self) -> Iterator[Frame]:
        before = None
        for strip in self._strips:
            view_rows = len((before or strip).pixels)
            # After a lost strip, the view starts again, and the sorter sees that the belt has jumped.
            if before is None or strip.number != before.number + 1:
                yield replace(strip, number=FRAMES_A_STRIP * strip.number)
            else:
                rows = np.concatenate([before.pixels, strip.pixels])
                for step in range(1, FRAMES_A_STRIP + 1):
                    top = len(strip.pixels) * step // FRAMES_A_STRIP
                    time_s = strip.time_s - (len(strip.pixels) - top) / self._line_rate_hz
                    yield Frame(rows[top : top + view_rows], time_s, FRAMES_A_STRIP * before.number + step)
            before = strip

    def close(self) -> None:
        self._strips.close()
