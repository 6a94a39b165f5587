"""The files that give names to YOLO's class numbers."""

import re
from pathlib import Path

from seedsight.errors import InputError
from seedsight.files import read_text
from seedsight.labels.folders import is_layout_name

MAX_LIST_BYTES = 100_000
_LIST_NAMES = ("classes.txt", "labels.txt", "class_names.txt", "names.txt", "_darknet.labels")


def is_class_list(path: Path) -> bool:
    return path.name.lower() in _LIST_NAMES or path.suffix.lower() in (".names", ".yaml", ".yml")


class ClassLists:
    """Finds the list that applies to a label file, reading each folder once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._by_folder: dict[Path, dict[int, str] | None] = {}

    def nearest(self, *folders: Path) -> dict[int, str] | None:
        """Look in the folders, then above them. Past the root, go up only out of folders such as `train`."""
        waiting = list(folders)
        for folder in waiting:
            if folder not in self._by_folder:
                self._by_folder[folder] = _read_folder(folder)
            if names := self._by_folder[folder]:
                return names
            if self._root in folder.parents or is_layout_name(folder.name):
                waiting.append(folder.parent)
        return None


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
