"""The three ways to label trays: seed boxes, whole-cell boxes, and folders of cell pictures."""

from pathlib import Path

import numpy as np

from seedsight.detection.detections import box_sizes_px
from seedsight.errors import InputError
from seedsight.labels.dataset import read_labels
from seedsight.labels.folders import group_and_part, is_layout_name
from seedsight.labels.labelled import LabelledPhoto, LabelSet
from seedsight.media.batch import results_and_problems
from seedsight.media.photos import photos_among, read_photo_size, read_reduced_photo, walk_files
from seedsight.trays.cells import ClassSeeds, seeds_meant_by
from seedsight.trays.grid import Grid
from seedsight.trays.grid_search import find_grid

UNLABELLED = -1
_LOOSE_SHARES = 0.35, 0.75
"""Boxes of this share of the pitch are too large for sown seeds, and too small for whole cells."""
_MOST_SOWN = 20
_WHOLE_CELL_SHARE = 0.6


def read_tray_labels(folder: Path | str) -> LabelSet:
    """`read_labels`, or where there are no label files, sub-folders of cell pictures named by class.

    A cell picture gets one box that fills it.
    """
    try:
        return read_labels(folder)
    except InputError as error:
        root = Path(folder)
        photos = photos_among(walk_files(root)) if root.is_dir() else []
        classes = {_class_name(photo, root) for photo in photos} - {None}
        if not classes or _tray_in(photos[0]):
            raise
        if len(classes) == 1:
            raise InputError(
                f"{error}; cell pictures need a folder for each of two or more classes"
            ) from error
    return _read_class_folders(root, photos)


def labels_lie_on_trays(labels: LabelSet) -> bool:
    """Whether most of a few photos, spread over the set, show a plug tray.

    Seeds or heaps that are laid out in rows can pass for cells, so the boxes are judged too.
    """
    photos = {photo.path: photo for photo in labels.photos[:: 1 + len(labels.photos) // 4]}

    def lies_on_a_tray(path: Path) -> bool:
        grid, boxes = _tray_in(path), photos[path].boxes
        if grid is None or not len(boxes):
            return grid is not None
        if np.median(grid.count_points(boxes[:, :2])) > _MOST_SOWN:
            return False
        share = share_of_cell(boxes, grid)
        return share < _LOOSE_SHARES[0] or (share > _LOOSE_SHARES[1] and len(labels.classes) > 1)

    return not labels.holds_points and 2 * sum(
        results_and_problems(lies_on_a_tray, photos)[0].values()
    ) > len(photos)


def is_cell_picture(photo: LabelledPhoto) -> bool:
    return len(photo.boxes) == 1 and bool((photo.boxes[0, 2:] == 2 * photo.boxes[0, :2]).all())


def share_of_cell(boxes: np.ndarray, grid: Grid) -> float:
    """The size of a typical box over the cell pitch."""
    return float(np.median(box_sizes_px(boxes))) / grid.cell_px


def marks_whole_cells(classes: tuple[str, ...], share: float) -> bool:
    """Whether boxes of that share of a cell name its state. Large boxes of one class are plants to count."""
    return len(classes) > 1 and share > _WHOLE_CELL_SHARE


def seed_boxes(photo: LabelledPhoto, classes: tuple[str, ...], class_seeds: ClassSeeds) -> np.ndarray:
    """Boxes of every class count as seeds, unless the class stands for an empty cell."""
    sown = np.array([seeds_meant_by(name, class_seeds) > 0 for name in classes], bool)
    return photo.boxes[sown[photo.class_ids]]


def cell_class_ids(boxes: np.ndarray, class_ids: np.ndarray, grid: Grid) -> np.ndarray:
    """Each cell's class from whole-cell boxes, (rows, columns). UNLABELLED where none or two disagree."""
    cells = grid.cells_of(boxes[:, :2])
    on_tray = cells[:, 0] >= 0
    votes = np.zeros((grid.rows, grid.columns, class_ids.max(initial=0) + 1), bool)
    votes[*cells[on_tray].T, class_ids[on_tray]] = True
    return np.where(votes.sum(axis=2) == 1, votes.argmax(axis=2), UNLABELLED)


def _class_name(photo: Path, root: Path) -> str | None:
    return next((name for name in photo.parent.relative_to(root).parts if not is_layout_name(name)), None)


def _tray_in(photo: Path) -> Grid | None:
    """Unlabelled photos of trays, sorted by sowing, must not be mistaken for classes of cells."""
    try:
        pixels, scale = read_reduced_photo(photo, 600)
        grid = find_grid(pixels)
    except InputError:
        return None
    return grid.scaled(1 / scale) if grid.rows * grid.columns >= 12 else None


def _read_class_folders(root: Path, paths: list[Path]) -> LabelSet:
    names = {path: _class_name(path, root) for path in paths}
    spellings = {name.casefold(): name for name in reversed(names.values()) if name}
    keys = sorted(spellings)
    photos, problems = [], []
    for path, name in names.items():
        try:
            if name is None:
                raise InputError(f"{path}: not in a folder that names its class")
            size = read_photo_size(path)
        except InputError as error:
            problems.append(str(error))
            continue
        box = np.array([[size.width / 2, size.height / 2, size.width, size.height]])
        # A sub-folder within a class, such as empty/tray-7, stays on one side of a split in every class.
        folders = path.parent.relative_to(root).parts
        group = "/".join(folders[folders.index(name) + 1 :])
        part = group_and_part(path.parent, root)[1]
        photos.append(LabelledPhoto(path, box, np.array([keys.index(name.casefold())]), group, part))
    return LabelSet(photos, tuple(spellings[key] for key in keys), problems)
