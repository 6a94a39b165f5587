"""LabelMe and the tools that copy its format: one JSON file of shapes for each photo."""

import math
from pathlib import Path
from typing import Any

from seedsight.errors import InputError
from seedsight.labels.formats.annotation import Annotation, check_object_count, records, stated_size


def read_labelme(path: Path, document: Any) -> Annotation:
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    annotation = Annotation(path, str(document.get("imagePath") or ""), size, may_hold_points=True)
    shapes = records(document["shapes"], path, "shapes")
    check_object_count(path, len(shapes))
    for number, shape in enumerate(shapes, 1):
        place, kind, points = f"shape {number}", shape.get("shape_type"), shape.get("points")
        if kind in ("line", "linestrip"):
            annotation.left_out.append("lines")
            continue
        if not isinstance(points, list) or any(not isinstance(p, list) or len(p) != 2 for p in points):
            raise InputError(f"{path}: {place} needs a list of [x, y] points")
        xs, ys = (annotation.numbers([point[axis] for point in points], place) for axis in (0, 1))
        if kind == "circle":
            radius = math.hypot(xs[-1] - xs[0], ys[-1] - ys[0])
            xs, ys = [xs[0] - radius, xs[0] + radius], [ys[0] - radius, ys[0] + radius]
        group = shape.get("group_id")
        annotation.add(shape.get("label"), xs, ys, place, group=None if group == "" else group)
    return annotation
