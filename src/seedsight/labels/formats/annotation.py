"""Parsing a label file, and what it says about one photo before it is checked against that photo."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pydantic_core import from_json

from seedsight.errors import InputError
from seedsight.files import read_text, tidy_text

MAX_LABEL_BYTES = 100_000_000
MAX_ELEMENTS = 2_500_000
MAX_OBJECTS = 100_000
MAX_XML_LEVELS = 64
MAX_OVERHANG = 0.25
"""How far an object may reach past the photo's edge, as a share of the photo's side."""
NO_CLASSES = ("__ignore__", "_background_")
"""LabelMe's names for regions that hold no object. Converters carry them into other formats."""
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
    holds_polygons: bool = False
    """Whether a YOLO file has any, which shows that its rows are not boxes in a wrong order."""
    corners: list[Corners] = field(default_factory=list)
    """Left, top, right and bottom of each object."""
    names: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """Where each object stands in the file, such as "line 3"."""
    left_out: list[str] = field(default_factory=list)
    """The kind of each entry that marks no single seed."""
    problem: str = ""
    """Why these labels cannot be used, if they cannot."""
    joined: bool = False
    """Whether any object was drawn in several parts."""
    _groups: dict[tuple[str, str], int] = field(default_factory=dict)

    def add(
        self, name: object, xs: object, ys: object, place: str, turn_deg: object = 0, *, group: object = None
    ) -> None:
        """Add the box around some points. If it is turned about its centre, add the box around that.

        Shapes of one class and one `group` are parts of one object.
        """
        check_object_count(self.file, len(self.corners) + 1)
        if not isinstance(name, str | int) or not str(name).strip():
            raise InputError(f"{self.file}: {place} has no class name")
        name = tidy_text(str(name))
        if name in NO_CLASSES:
            self.left_out.append(f"{name} regions")
            return
        x, y = self.numbers(xs, place), self.numbers(ys, place)
        box = min(x), min(y), max(x), max(y)
        box = _around_turned(box, *self.numbers([turn_deg], place)) if turn_deg else box
        new = len(self.corners)
        if group is not None and (first := self._groups.setdefault((name, str(group)), new)) != new:
            lefts, tops, rights, bottoms = zip(box, self.corners[first], strict=True)
            self.corners[first], self.joined = (min(lefts), min(tops), max(rights), max(bottoms)), True
            return
        self.corners.append(box)
        self.names.append(name)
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


def check_object_count(file: Path, count: int) -> None:
    if count > MAX_OBJECTS:
        raise InputError(f"{file}: more than the limit of {MAX_OBJECTS:,} objects in one photo")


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


def parse_xml(path: Path) -> ElementTree.Element:
    text = read_text(path, MAX_LABEL_BYTES)
    if "<!ENTITY" in text:
        raise InputError(f"{path}: XML entities are not allowed in a label file")
    _check_elements(path, text.count("<"))
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML ({error})") from error
    if root.find("/".join("*" * MAX_XML_LEVELS)) is not None:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_XML_LEVELS} levels")
    return root


def parse_json(path: Path) -> Any:
    text = read_text(path, MAX_LABEL_BYTES)
    _check_elements(path, text.count("{") + text.count("[") + text.count('"') // 8)
    try:
        return from_json(text)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "nested deeper than the limit of 200 levels")
        raise InputError(f"{path}: not valid JSON ({cause})") from error


def records(value: object, path: Path, name: str) -> list[dict[str, Any]]:
    """Return a JSON list of objects."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"{path}: '{name}' must be a list of objects")
    return value


def _check_elements(path: Path, count: int) -> None:
    """Elements are counted on the text, since parsing 100 MB of them takes seconds."""
    if count > MAX_ELEMENTS:
        raise InputError(f"{path}: more than the limit of {MAX_ELEMENTS:,} elements")
