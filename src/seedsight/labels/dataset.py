"""Reading a folder of labelled photos, in any of the label formats and usual layouts."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from seedsight.errors import InputError
from seedsight.files import whole_path
from seedsight.labels import coco, yolo
from seedsight.labels.copies import find_identical
from seedsight.labels.folders import (
    PhotoIndex,
    companion_folders,
    group_and_part,
    is_layout_name,
    lies_beside,
    shared_ending,
)
from seedsight.labels.formats import cell_counter, cvat, labelme, voc
from seedsight.labels.formats.annotation import Annotation, parse_json, parse_xml
from seedsight.labels.labelled import LabelledPhoto, LabelSet
from seedsight.labels.placing import PlacedLabels, place_on_photo
from seedsight.labels.yolo import is_class_list
from seedsight.media.photos import photos_among, walk_files

FORMATS = "YOLO, Pascal VOC, COCO, CVAT, LabelMe or Cell Counter"
LABEL_SUFFIXES = (".xml", ".json", ".txt")
Paired = tuple[Annotation, Path | None]


def read_labels(folder: Path | str, *, markers: str | None = None) -> LabelSet:
    """Read labels in any of FORMATS from a folder, or from one label file.

    A bad file becomes a line in `problems` and the rest is still read. A photo with an empty label file
    holds no seeds; one without a label file is left out. Classes are matched by name and sorted.
    `markers` gives classes to Cell Counter's marker types, as in "1,7=fluorescent 2,8=nonfluorescent".
    """
    given = whole_path(Path(folder))
    root, files, photos = _list_files(given)
    label_files = [file for file in files if file.suffix.lower() in LABEL_SUFFIXES]
    paired = _read_label_files(
        label_files, photos, root, cell_counter.parse_markers(markers) if markers else None
    )
    unread = _unread_note(files, {annotation.file for annotation, _ in paired})
    if not paired:
        lacking = f"{FORMATS} labels" if photos else "photos or labels"
        raise InputError("; ".join([f"{folder}: found no {lacking}", *unread]))
    problems = [annotation.problem for annotation, _ in paired if annotation.problem]
    by_photo = defaultdict(list)
    for annotation, photo in paired:
        if photo and not annotation.problem:
            by_photo[photo].append(annotation)
    checked = []
    for photo in sorted(by_photo):
        try:
            checked.append(_check(photo, by_photo[photo]))
        except InputError as error:
            problems.append(str(error))
    unlabelled = sorted(set(photos) - {photo for _, photo in paired}) if given.is_dir() else []
    classes, labelled = _number_classes(checked, root)
    notes = _notes(checked, unlabelled) + (unread if unlabelled else [])
    return LabelSet(labelled, classes, list(dict.fromkeys(problems)), notes)


def _list_files(given: Path) -> tuple[Path, list[Path], list[Path]]:
    """Return the set's root, the files that may hold labels, and its photos."""
    if not given.exists():
        raise InputError(f"{given}: no such folder")
    root = given if given.is_dir() else given.parent
    one_file = given.is_file() and given.suffix.lower() in LABEL_SUFFIXES
    if given.is_file() and not one_file and not is_class_list(given):
        raise InputError(f"{given}: not a label file; name the folder of photos and labels, unpacked")
    if one_file and is_layout_name(root.name) and not photos_among(walk_files(root)):
        root = root.parent
    files = list(walk_files(root))
    photos = photos_among(files)
    label_stems = {file.stem for file in files if file.suffix.lower() in LABEL_SUFFIXES}
    if not photos or not (one_file or label_stems & {photo.stem for photo in photos}):
        nearby = [file for companion in companion_folders(root) for file in walk_files(companion)]
        if photos:
            files += nearby
        else:
            photos = photos_among(nearby)
    return root, [given] if one_file else files, photos


def _check(photo: Path, annotations: list[Annotation]) -> PlacedLabels:
    """Place a photo's labels. Exports in several formats may lie side by side as long as they agree."""
    first, *others = [place_on_photo(annotation, photo) for annotation in annotations]
    for other, annotation in zip(others, annotations[1:], strict=True):
        same_names = sorted(map(str.casefold, first.names)) == sorted(map(str.casefold, other.names))
        if not same_names or not np.allclose(np.sort(first.boxes, 0), np.sort(other.boxes, 0), atol=2):
            raise InputError(f"{annotation.file}: disagrees with {annotations[0].file} about {photo.name}")
    return first


def _number_classes(checked: list[PlacedLabels], root: Path) -> tuple[tuple[str, ...], list[LabelledPhoto]]:
    spellings = Counter(name for photo in checked for name in photo.names)
    # A Chinese or Japanese keyboard may type the same name in full-width letters.
    keys = {name: unicodedata.normalize("NFKC", name).casefold() for name in spellings}
    commonest = {keys[name]: name for name, _ in reversed(spellings.most_common())}
    ids = {key: number for number, key in enumerate(sorted(commonest))}
    photos = []
    for photo in checked:
        class_ids = np.array([ids[keys[name]] for name in photo.names], int)
        photos.append(
            LabelledPhoto(photo.path, photo.boxes, class_ids, *group_and_part(photo.path.parent, root))
        )
    return tuple(commonest[key] for key in ids), photos


def _notes(checked: list[PlacedLabels], unlabelled: list[Path]) -> list[str]:
    remarked = defaultdict(list)
    remarked["with empty labels, read as photos with no seeds"] = [
        photo.path for photo in checked if not photo.names
    ]
    remarked["left out because the label file is missing"] = unlabelled
    for photo in checked:
        for remark in photo.remarks:
            remarked[remark].append(photo.path)
    notes = [photos_note(paths, remark) for remark, paths in remarked.items() if paths]
    left_out = Counter(kind for photo in checked for kind in photo.left_out)
    notes += [f"left out {kind}: {count}" for kind, count in left_out.items()]
    identical = find_identical([photo.path for photo in checked])
    return notes + [photos_note(copies, "that are duplicates of each other") for copies in identical]


def _unread_note(files: list[Path], read: set[Path]) -> list[str]:
    """Name what may be labels in a tool's own format, or still packed."""
    suffixes = (".xml", ".json", ".csv", ".zip")
    unread = [file for file in files if file.suffix.lower() in suffixes and file not in read]
    advice = "if they hold labels, unpack them, or export them as COCO, Pascal VOC or YOLO"
    return [f"files in other formats were not read: {_first_names(unread)}; {advice}"] if unread else []


def photos_note(paths: Sequence[Path], remark: str) -> str:
    """Return a line such as "2 photos with ...: lot/a.jpg, lot/b.jpg"."""
    return f"{len(paths)} photo{'s' * (len(paths) != 1)} {remark}: {_first_names(paths)}"


def _first_names(paths: Sequence[Path]) -> str:
    names = ", ".join(f"{path.parent.name}/{path.name}" for path in paths[:5])
    return f"{names} and {len(paths) - 5} more" if len(paths) > 5 else names


def _read_label_files(
    files: list[Path], photos: list[Path], root: Path, markers: Mapping[str, str] | None
) -> list[Paired]:
    """Return every annotation with its photo. One that cannot be used says why in its `problem`."""
    index, nearest_names = PhotoIndex(photos), yolo.class_list_finder(root)
    paired: list[Paired] = []
    numbered: list[Annotation] = []
    for file in files:
        photo = None
        try:
            if file.suffix.lower() != ".txt":
                paired += [_pair(annotation, index) for annotation in _read_document(file, markers)]
            elif not is_class_list(file) and ((photo := index.find(file)) or yolo.starts_like_yolo(file)):
                names = nearest_names(file.parent, (photo or file).parent)
                paired.append(_pair(yolo.read_yolo(file, names), index))
                numbered += [paired[-1][0]] if names is None else []
        except (InputError, OSError) as error:
            paired.append((Annotation(file, problem=str(error)), photo or _pair(Annotation(file), index)[1]))
    _refuse_lone_corner_boxes([annotation for annotation, _ in paired])
    _name_numbered_classes(numbered, [annotation for annotation, _ in paired])
    return _without_strays(paired)


def _read_document(file: Path, markers: Mapping[str, str] | None) -> Iterator[Annotation]:
    """Yield nothing for XML or JSON that is not a label file."""
    if file.suffix.lower() == ".xml":
        root = parse_xml(file)
        match root.tag.lower():
            case "annotation":
                yield voc.read_voc(file, root)
            case "annotations":
                yield from cvat.read_cvat(file, root)
            case "cellcounter_marker_file":
                yield cell_counter.read_cell_counter(file, root, markers)
        return
    match document := parse_json(file):
        case {"images": _, "annotations": _}:
            yield from coco.read_coco(file, document)
        case {"shapes": _}:
            yield labelme.read_labelme(file, document)


def _pair(annotation: Annotation, index: PhotoIndex) -> Paired:
    try:
        photo = index.find(annotation.file, annotation.photo_name, own_name=not annotation.shares_file)
    except InputError as error:
        annotation.problem = str(error)
        return annotation, None
    if photo is None:
        annotation.problem = annotation.problem or _no_photo(annotation)
    return annotation, photo


def _no_photo(annotation: Annotation) -> str:
    return f"{annotation.file}: found no photo called {annotation.photo_name or annotation.file.stem}"


def _without_strays(paired: list[Paired]) -> list[Paired]:
    """A label whose photo is gone must not take a namesake that has a label of its own."""
    rivals: dict[tuple[Path, Path | None], dict[int, int]] = defaultdict(dict)
    for number, (one, photo) in enumerate(paired):
        if photo and one.shares_file:
            rivals[photo, one.file][number] = shared_ending(photo, one.photo_name)
        if photo and (not one.shares_file or lies_beside(one.file, photo)):
            rivals[photo, None][number] = lies_beside(one.file, photo)
    for claims in rivals.values():
        best = max(claims.values())
        for number in (number for number, claim in claims.items() if claim < best):
            annotation = paired[number][0]
            annotation.problem = annotation.problem or _no_photo(annotation)
            paired[number] = annotation, None
    return paired


def _refuse_lone_corner_boxes(annotations: list[Annotation]) -> None:
    """One box alone cannot show that it is given as corners, but the files beside it can."""
    folders = {one.file.parent for one in annotations if yolo.CORNERS_CAUSE in one.problem}
    for one in annotations:
        if one.normalised and one.file.parent in folders and yolo.may_be_corners(one):
            one.problem = f"{one.file}: {one.places[0]}: {yolo.CORNERS_CAUSE}"


def _name_numbered_classes(numbered: list[Annotation], annotations: list[Annotation]) -> None:
    """Settle YOLO files that have no class list. Guessing among several names could swap the bins."""
    files = {annotation.file for annotation in numbered}
    named = {name for one in annotations if one.file not in files for name in one.names}
    only_zero = all(name == "class 0" for one in numbered for name in one.names)
    for one in numbered:
        if only_zero and len(named) <= 1:
            one.names = [next(iter(named), "seed")] * len(one.names)
        elif named and one.names:
            one.problem = f"{one.file}: its class numbers have no names; add a classes.txt or data.yaml"
