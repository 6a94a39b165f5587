"""What the label writers share."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from seedsight.files import atomic_path, refuse_existing, whole_path
from seedsight.labels.labelled import LabelledPhoto, LabelSet


def copy_photos(labels: LabelSet, folder: Path, overwrite: bool) -> Iterator[tuple[LabelledPhoto, Path]]:
    """Copy the photos into a folder, keeping the sub-folders that tell them apart, and yield each copy."""
    refuse_existing(folder, overwrite)
    sources = [whole_path(photo.path) for photo in labels.photos]
    common = os.path.commonpath([source.parent for source in sources] or [folder])
    for photo, source in zip(labels.photos, sources, strict=True):
        copy = folder / source.relative_to(common)
        with atomic_path(copy) as scratch:
            shutil.copyfile(source, scratch)
        yield photo, copy
