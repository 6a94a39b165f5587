"""CVAT's own export, "CVAT for images": one XML file of shapes for many photos."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from seedsight.errors import InputError
from seedsight.labels.formats.annotation import Annotation, check_object_count, stated_size


def read_cvat(path: Path, root: Element) -> Iterator[Annotation]:
    """Yield each photo's labels. A bad shape spoils its own photo only."""
    if root.find("track") is not None:
        raise InputError(f"{path}: holds a video's tracks; export it as 'CVAT for images'")
    images = root.findall("image")
    check_object_count(path, max(map(len, images), default=0))
    for image in images:
        size = stated_size(image.get("width"), image.get("height"))
        # A project's export puts each subset's photos in a folder of that name.
        name = "/".join(filter(None, (image.get("subset"), image.get("name"))))
        annotation = Annotation(path, name, size, shares_file=True, may_hold_points=True)
        try:
            for number, shape in enumerate(image, 1):
                _add_shape(annotation, shape, f"shape {number} of {annotation.photo_name}")
        except InputError as error:
            annotation.problem = str(error)
        yield annotation


def _add_shape(annotation: Annotation, shape: Element, place: str) -> None:
    def numbers(*keys: str) -> list[float]:
        return annotation.numbers([shape.get(key) for key in keys], place)

    name, [turn_deg] = shape.get("label"), annotation.numbers([shape.get("rotation", 0)], place)
    group = shape.get("group_id", "0")
    add = partial(annotation.add, name, place=place, group=None if group in ("", "0") else group)
    match shape.tag:
        case "box":
            add(numbers("xtl", "xbr"), numbers("ytl", "ybr"), turn_deg=turn_deg)
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            add([left, left + width], [top, top + height])
        case "ellipse":
            x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
            cos, sin = math.cos(math.radians(turn_deg)), math.sin(math.radians(turn_deg))
            across = math.hypot(radius_x * cos, radius_y * sin)
            down = math.hypot(radius_x * sin, radius_y * cos)
            add([x - across, x + across], [y - down, y + down])
        case "polygon" | "points":
            text = shape.get("points", "")
            check_object_count(annotation.file, text.count(";") + 1)
            points = [point.partition(",")[::2] for point in text.split(";")]
            if shape.tag == "polygon":
                add(*zip(*points, strict=True))
            else:
                for point_x, point_y in points:
                    annotation.add(name, [point_x], [point_y], place)
        case _:
            annotation.left_out.append(f"{shape.tag}s")
