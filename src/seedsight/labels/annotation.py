"""What a label file says about one photo, before it is checked against that photo."""

import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from seedsight.errors import InputError

MAX_OBJECTS = 100_000
Corners = tuple[float, float, float, float]


@dataclass
class Annotation:
    file: Path
    photo_name: str = ""
    """The photo as the file names it, which may be a path on another computer."""
    size: tuple[float, float] = (0, 0)
    """The width and height that the file gives for the photo, or zeros."""
    normalised: bool = False
    """Whether positions run from 0 to 1 rather than in pixels."""
    shares_file: bool = False
    """Whether the file is for many photos, so that its own name says nothing."""
    may_hold_points: bool = False
    """Whether a box without size is a clicked seed, even among boxes, rather than a slip of the mouse."""
    corners: list[Corners] = field(default_factory=list)
    """Left, top, right and bottom of each object."""
    names: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Where each object stands in the file, such as "line 3"."""
    left_out: list[str] = field(default_factory=list)
    """The kind of each entry that marks no single seed."""
    problem: str = ""
    """Why these labels cannot be used, if they cannot."""

    def add(self, name: object, xs: object, ys: object, place: str, turn_deg: object = 0) -> None:
        """Add the box around some points. If it is turned about its centre, add the box around that."""
        if len(self.corners) >= MAX_OBJECTS:
            raise too_many_objects(self.file)
        if not isinstance(name, str | int) or not str(name).strip():
            raise InputError(f"{self.file}: {place} has no class name")
        x, y = self.numbers(xs, place), self.numbers(ys, place)
        box = min(x), min(y), max(x), max(y)
        self.corners.append(_around_turned(box, *self.numbers([turn_deg], place)) if turn_deg else box)
        self.names.append(unicodedata.normalize("NFC", " ".join(str(name).split())))
        self.places.append(place)

    def numbers(self, values: object, place: str) -> list[float]:
        """Return a list of numbers, each of which may be text with a decimal comma."""
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"{self.file}: {place} has no position")
        numbers = list(map(_number, values))
        for value, number in zip(values, numbers, strict=True):
            if not math.isfinite(number):
                found = "nothing" if value is None else f"{value!r:.40}"
                raise InputError(f"{self.file}: {place} has {found} where a number belongs")
        return numbers


def stated_size(width: object, height: object) -> tuple[float, float]:
    """Return the size that a file gives for its photo, or zeros if it gives none that is usable."""
    size = _number(width), _number(height)
    return size if all(0 < side < math.inf for side in size) else (0, 0)


def too_many_objects(file: Path) -> InputError:
    return InputError(f"{file}: more than the limit of {MAX_OBJECTS:,} objects in one photo")


def _around_turned(box: Corners, turn_deg: float) -> Corners:
    left, top, right, bottom = box
    cos, sin = abs(math.cos(math.radians(turn_deg))), abs(math.sin(math.radians(turn_deg)))
    x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return x - across, y - down, x + across, y + down


def _number(value: object) -> float:
    if not isinstance(value, str | int | float):
        return math.nan
    try:
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        return math.nan
