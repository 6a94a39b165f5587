"""What the names of folders mean, and which photo a label file belongs to."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from seedsight.errors import InputError

_PHOTO_FOLDER = re.compile(r"(jpeg|png)?(images?|imgs?|photos?|pictures?)", re.IGNORECASE)
_LABEL_FOLDER = re.compile(
    r"(yolo|voc|coco)?_?(labels?|annotations?|anns?|xmls?|jsons?|txts?)", re.IGNORECASE
)
_PART_FOLDER = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?(?:\d{4}|_data)?", re.IGNORECASE)
_UPLOAD_ID = re.compile(r"^(?!20\d{6})[0-9a-f]{8}(-|__)")
"""What Label Studio puts before a photo's name. A date is not taken for one."""


def is_layout_name(name: str) -> bool:
    """Whether a folder's name, such as `images` or `train`, tells its role rather than its content."""
    return _is_role(name) or bool(_PART_FOLDER.fullmatch(name))


def group_and_part(folder: Path, root: Path) -> tuple[str, str]:
    """Return a photo folder's own name within the set, and train, val or test if it lies in one of those."""
    names = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
    parts = [match[1].lower() for name in names if (match := _PART_FOLDER.fullmatch(name))]
    return "/".join(name for name in names if not is_layout_name(name)), parts[-1] if parts else ""


def companion_folders(root: Path) -> list[Path]:
    """For `set/images/train`, return `set/labels/train`; and the other way round."""
    for role_folder in (root, root.parent):
        for own, other in ((_PHOTO_FOLDER, _LABEL_FOLDER), (_LABEL_FOLDER, _PHOTO_FOLDER)):
            if own.fullmatch(role_folder.name):
                siblings = sorted(path for path in role_folder.parent.iterdir() if other.fullmatch(path.name))
                folders = [sibling / root.relative_to(role_folder) for sibling in siblings]
                return [folder for folder in folders if folder.is_dir()]
    return []


class PhotoIndex:
    """Finds a photo by name, whatever its suffix, letter case or accents, and as Label Studio renames it."""

    def __init__(self, photos: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
        for photo in photos:
            for stem in {*_spellings(photo.stem), *_spellings(photo.name)}:
                self._by_stem[stem].append(photo)
                self._by_place[_without_roles(photo.parent), stem].append(photo)

    def find(self, label: Path, stated_name: str = "", *, own_name: bool = True) -> Path | None:
        """Return the nearest photo named like the label file (if `own_name`), or else as the file states."""
        stated = _stated_path(stated_name)
        stems = [_key(stem) for stem in ([label.stem] if own_name else []) + [stated.name, stated.stem]]
        stems += [_UPLOAD_ID.sub("", stem) for stem in stems]
        # A file for many photos may state sub-folders, which count for more than lying beside it.
        near = own_name or len(stated.parts) == 1
        options = [self._by_place.get((_without_roles(label.parent), stem)) for stem in stems if near]
        photos = next(filter(None, options + [self._by_stem.get(stem) for stem in stems]), [])
        if len(photos) <= 1:
            return photos[0] if photos else None
        ranked = sorted(((_closeness(photo, label, stated_name), photo) for photo in photos), reverse=True)
        if ranked[0][0] == ranked[1][0]:
            raise InputError(f"{label}: could belong to {ranked[1][1]} or {ranked[0][1]}; rename one")
        return ranked[0][1]


def lies_beside(label: Path, photo: Path) -> bool:
    """Whether the two share a folder, apart from roles such as `images` and `labels`."""
    return _without_roles(label.parent) == _without_roles(photo.parent)


def shared_ending(photo: Path, stated_name: str) -> int:
    """Return how many parts of a stated path, from the file's name upwards, are the photo's."""
    return _shared_start(photo.parts[::-1], _stated_path(stated_name).parts[::-1])


def _stated_path(name: str) -> PureWindowsPath:
    """Split at both kinds of slash. Label Studio may state an address: `/local-files/?d=lot%5Ca.jpg`."""
    _, is_address, path = name.strip().rpartition("?d=")
    return PureWindowsPath(unquote(path) if is_address else path)


def _spellings(name: str) -> set[str]:
    """A name, and what an upload to Label Studio makes of it. From a Mac it loses its accents too."""
    forms = (unicodedata.normalize(form, unquote(name).strip()) for form in ("NFC", "NFD"))
    uploaded = (re.sub(r"[^\w.-]", "", form.replace(" ", "_")) for form in forms)
    return {_key(spelling) for spelling in (name, *uploaded) if spelling}


def _closeness(photo: Path, label: Path, stated_name: str) -> tuple[int, ...]:
    stem, folders = _key(label.stem), [_key(name) for name in _without_roles(photo.parent)]
    return (
        shared_ending(photo, stated_name),
        photo.parent == label.parent,
        lies_beside(label, photo),
        _shared_start(photo.parts, label.parts),
        max((len(name) for name in folders if stem.endswith(name)), default=0),  # instances_Train.json
        sum(name in stem for name in folders),
        bool({photo.stem, photo.name} & {label.stem, _stated_path(stated_name).stem}),  # letter for letter
    )


def _shared_start(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    same = [_key(a) == _key(b) for a, b in zip(one, other, strict=False)]
    return [*same, False].index(False)


def _is_role(name: str) -> bool:
    return bool(_PHOTO_FOLDER.fullmatch(name) or _LABEL_FOLDER.fullmatch(name))


def _without_roles(folder: Path) -> tuple[str, ...]:
    return tuple(name for name in folder.parts if not _is_role(name))


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", unquote(name)).casefold()
