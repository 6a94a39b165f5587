"""YOLO: one text file for each photo, with a row for each box or polygon, in shares of the photo's sides."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from seedsight.errors import InputError
from seedsight.files import read_text, write_text
from seedsight.labels.folders import is_layout_name
from seedsight.labels.formats.annotation import (
    MAX_LABEL_BYTES,
    MAX_OBJECTS,
    MAX_OVERHANG,
    Annotation,
    check_object_count,
)
from seedsight.labels.labelled import LabelSet, copy_photos
from seedsight.media.photos import read_photo_size

CORNERS_CAUSE = "the boxes look like corners (x1 y1 x2 y2); YOLO needs centre x, centre y, width, height"
MAX_LIST_BYTES = 100_000
_LIST_NAMES = ("classes.txt", "labels.txt", "class_names.txt", "names.txt", "_darknet.labels")
_SLACK = 0.01
_ROW = re.compile(rb"^(\xef\xbb\xbf)?[ \t]*\d+(\.0*)?([ \t,;]+[-+\d.eE]+){4}", re.MULTILINE)


def starts_like_yolo(path: Path) -> bool:
    """Tell a label file whose photo is missing from a read-me or a list of files."""
    with path.open("rb") as file:
        return bool(_ROW.match(file.read(300).lstrip()))


def read_yolo(path: Path, names: Mapping[int, str] | None) -> Annotation:
    """Read boxes and polygons row by row. Without `names`, each class is called by its number."""
    annotation = Annotation(path, normalised=True)
    rows = _rows(path)
    check_object_count(path, len(rows))
    for place, line in rows:
        class_id, *values = annotation.numbers(_fields(line), place)
        xs, ys = _outline(values, f"{path}: {place}")
        annotation.holds_polygons |= len(xs) > 2
        if class_id < 0 or not class_id.is_integer():
            raise InputError(f"{path}: {place} must start with a class number, not {class_id:g}")
        if names is not None and class_id not in names:
            raise InputError(f"{path}: {place} has class {class_id:g}, which is not in the class list")
        annotation.add(f"class {class_id:g}" if names is None else names[int(class_id)], xs, ys, place)
    # One such box may be a large seed; several would all lie across each other.
    if may_be_corners(annotation) and (
        len(annotation.corners) > 1 or max(annotation.corners[0]) > 1 + _SLACK
    ):
        raise InputError(f"{path}: {rows[0][0]}: {CORNERS_CAUSE}")
    return annotation


def may_be_corners(annotation: Annotation) -> bool:
    """Whether every box's width and height exceed its centre, as they do when they are the far corner."""
    sizes_exceed_centres = all(
        right - left > (left + right) / 2 and bottom - top > (top + bottom) / 2
        for left, top, right, bottom in annotation.corners
    )
    # So do true boxes in the top left corner, but those stay inside the photo and near that corner.
    edges = [edge for box in annotation.corners for edge in box]
    in_top_left = all(-_SLACK <= edge <= 0.5 for edge in edges)
    return sizes_exceed_centres and not (in_top_left or annotation.holds_polygons)


def _rows(path: Path) -> list[tuple[str, str]]:
    text = read_text(path, MAX_LABEL_BYTES)
    check_object_count(path, text.count("\n") // 3)  # leaves room for blank lines and comments
    lines = (line.partition("#")[0].strip(" \t,;\x1a") for line in text.split("\n"))
    return [(f"line {number}", line) for number, line in enumerate(lines, 1) if line]


def _fields(line: str) -> list[str]:
    """Split at spaces or semicolons, so that commas can be decimal, or failing that at commas."""
    fields = line.replace(", ", " ").replace(";", " ").split(maxsplit=MAX_OBJECTS)
    return fields if len(fields) > 1 else line.split(",", MAX_OBJECTS)


def _outline(values: list[float], where: str) -> tuple[list[float], list[float]]:
    is_box = len(values) in (4, 5)  # the fifth is a confidence
    if not is_box and (len(values) < 6 or len(values) % 2):
        raise InputError(f"{where} has {len(values) + 1} values; a box has 5, and a polygon 7, 9, 11 ...")
    values, slack = (values[:4], _SLACK) if is_box else (values, MAX_OVERHANG)
    if outside := [value for value in values if not -slack <= value <= 1 + slack]:
        cause = ""
        if len(outside) > 2 and min(values) >= 0:
            corners = is_box and values[2] > values[0] and values[3] > values[1]
            cause = "; they look like pixels" + (f", and {CORNERS_CAUSE}" if corners else "")
        raise InputError(f"{where} has {outside[0]:g}, but YOLO values run from 0 to 1{cause}")
    if not is_box:
        return values[::2], values[1::2]
    x, y, width, height = values
    return [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]


def write_yolo(labels: LabelSet, folder: Path, *, overwrite: bool = False) -> None:
    """Write copies of the photos, their labels and `classes.txt` into a folder that `train` can read."""
    stems = Counter(photo.path.with_suffix("") for photo in labels.photos)
    for photo, copy in copy_photos(labels, folder, overwrite):
        size = read_photo_size(copy)
        shares = photo.boxes / ([size.width, size.height] * 2)
        rows = (
            f"{class_id} {x:.7f} {y:.7f} {width:.7f} {height:.7f}\n"
            for class_id, (x, y, width, height) in zip(photo.class_ids, shares, strict=True)
        )
        stem_is_free = stems[photo.path.with_suffix("")] == 1 and not is_class_list(copy.with_suffix(".txt"))
        stem = copy.stem if stem_is_free else copy.name
        write_text(copy.with_name(f"{stem}.txt"), "".join(rows))
    write_text(folder / "classes.txt", "".join(f"{name}\n" for name in labels.classes))


def is_class_list(path: Path) -> bool:
    return path.name.lower() in _LIST_NAMES or path.suffix.lower() in (".names", ".yaml", ".yml")


def class_list_finder(root: Path) -> Callable[..., dict[int, str] | None]:
    """Return a function that finds the class names for a label file's folders, reading each folder once."""
    names_in = cache(_read_folder)

    def nearest(*folders: Path) -> dict[int, str] | None:
        """Look in the folders, then above them. Past the root, go up only out of folders such as `train`."""
        waiting = list(folders)
        for folder in waiting:
            if names := names_in(folder):
                return names
            if root in folder.parents or is_layout_name(folder.name):
                waiting.append(folder.parent)
        return None

    return nearest


def _read_folder(folder: Path) -> dict[int, str] | None:
    files = [path for path in sorted(folder.iterdir()) if is_class_list(path) and path.name[0] != "."]
    lists = [(path, names) for path in files if (names := _read_list(path))]
    for path, names in lists[1:]:
        if any(names.get(number, name).casefold() != name.casefold() for number, name in lists[0][1].items()):
            raise InputError(f"{path}: gives the classes other numbers than {lists[0][0].name} does")
    return max((names for _, names in lists), key=len, default=None)


def _read_list(path: Path) -> dict[int, str]:
    if path.suffix.lower() in (".yaml", ".yml"):
        return _read_yaml_names(path)
    lines = read_text(path, MAX_LIST_BYTES).splitlines()
    return dict(enumerate(line.strip() for line in lines if line.strip()))


def _read_yaml_names(path: Path) -> dict[int, str]:
    import yaml

    text = read_text(path, MAX_LIST_BYTES)
    if not re.search(r"\bnames\W? *:", text):
        return {}
    try:
        document = yaml.load(text, yaml.BaseLoader)  # builds only text, lists and maps
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(document, dict):
        return {}
    if "kpt_shape" in document:  # such rows would pass for polygons
        raise InputError(f"{path}: these are pose labels; export them as boxes")
    names = document.get("names", {})
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(k.isdecimal() and isinstance(v, str) for k, v in names.items()):
        raise InputError(f"{path}: 'names' must list the class names, or map numbers to them")
    return {int(number): name for number, name in names.items()}
