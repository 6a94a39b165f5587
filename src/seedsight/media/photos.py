"""Finding, reading and writing still photos."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags

from seedsight.errors import InputError
from seedsight.files import whole_path, write_bytes
from seedsight.media.decoding import RAW_SUFFIXES, open_photo
from seedsight.media.depth import check_pixels, without_alpha

Photo = np.ndarray | Path | str
"""A photo's file, or its pixels: RGB (height, width, 3) or mono, uint8 or uint16."""
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".heic", ".heif", ".hif", ".webp", ".bmp"}
)
MARKED_SUFFIX = ".marked.jpg"
"""How the name of a marked picture ends. Folder searches pass over these, so results are never read back."""

# Listed, so that each gets an error rather than being passed over, unless a readable copy lies beside it.
_UNREADABLE_SUFFIXES = RAW_SUFFIXES | {".gif", ".avif", ".jxl", ".jp2", ".czi", ".nd2", ".lif"}
_SCANNER = re.compile(
    r"scan|epson|lide|series|\bhp\b|brother|fujitsu|xerox|plustek|microtek|sane|naps2", re.I
)
_HIGHEST_DEFAULT_DPI = 350
"""Cameras and editors write 72, 96, 180, 240, 300 or 350."""
_SYSTEM_NAMES = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "system volume information"}
)


@dataclass(frozen=True)
class PhotoSize:
    width: int
    height: int
    """Both of the upright photo."""
    orientation: int
    """The EXIF value that turns the stored pixels upright: 1 if they already are."""


def read_photo(path: Path | str) -> np.ndarray:
    """Return upright RGB pixels, (height, width, 3): uint8, or uint16 with the file's own levels."""
    with open_photo(Path(path)) as photo:
        return _turn_upright(photo.decode(1), photo.orientation)


def pixels_of(photo: Photo | None) -> np.ndarray:
    """Read a photo that is given as a path, or check one that is given as an array."""
    if isinstance(photo, Path | str):
        return read_photo(photo)
    if photo is None:
        raise InputError("give the photo, as a path or an array")
    check_pixels(photo)
    return without_alpha(photo)


def read_reduced_photo(path: Path | str, min_side_px: int) -> tuple[np.ndarray, float]:
    """Return the photo up to 8 times smaller, its shorter side still at least `min_side_px`, and its scale.

    The scale is 1, 1/2, 1/4 or 1/8: divide a position by it to get the position in the whole photo.
    A JPEG is decoded straight to that size, which is several times as fast.
    """
    with open_photo(Path(path)) as photo:
        shrink = next((n for n in (8, 4, 2) if min(photo.width, photo.height) >= n * max(min_side_px, 1)), 1)
        pixels = photo.decode(shrink)
        if shrink > 1 and pixels.shape[1] == photo.width:
            pixels = cv2.resize(pixels, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        return _turn_upright(pixels, photo.orientation), 1 / shrink


def read_photo_size(path: Path | str) -> PhotoSize:
    """Read the size from the header alone."""
    with open_photo(Path(path)) as photo:
        if photo.orientation >= 5:
            return PhotoSize(photo.height, photo.width, photo.orientation)
        return PhotoSize(photo.width, photo.height, photo.orientation)


def read_photo_day(path: Path | str) -> date | None:
    """The day on which a photo was taken, if its camera noted that."""
    with open_photo(Path(path)) as photo, suppress(Exception):  # Faulty notes must not cost a good photo.
        taken = photo.tags()[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(taken[:10], "%Y:%m:%d").date()
    return None


@dataclass(frozen=True)
class StatedResolution:
    dpi: float
    is_scan: bool
    """Whether the file shows that a scanner measured it. If not, it may be an editor's default."""


def read_resolution(path: Path | str) -> StatedResolution | None:
    """The resolution that a file states, unless it comes from a camera or is a screen's 72 or 96 dpi.

    A camera does not know how far away the seeds are, so its figure is only a size to print at.
    """
    with open_photo(Path(path)) as photo, suppress(Exception):  # Faulty notes must not cost a good photo.
        tags, names = photo.tags(), ExifTags.Base
        units_an_inch = {2: 1, 3: 2.54}[tags.get(names.ResolutionUnit, 2)]
        dpi, down = (float(tags[name]) * units_an_inch for name in (names.XResolution, names.YResolution))
        maker = " ".join(str(tags.get(name, "")) for name in (names.Make, names.Model)).strip()
        by_scanner = bool(_SCANNER.search(f"{maker} {tags.get(names.Software, '')}"))
        by_camera = {names.FNumber, names.FocalLength} & tags.keys() or (maker and not by_scanner)
        if by_camera or not 99 < dpi < 100_000 or abs(down / dpi - 1) > 0.01:
            return None
        short_mm, long_mm = sorted(25.4 * side / dpi for side in (photo.width, photo.height))
        fills_the_glass = 208 < short_mm < 220 and (277 < long_mm < 282 or 294 < long_mm < 300)  # Letter, A4
        return StatedResolution(
            round(dpi, 1), by_scanner or fills_the_glass or dpi > _HIGHEST_DEFAULT_DPI + 1
        )
    return None


def _turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = np.ascontiguousarray(pixels)
    if orientation >= 5:
        pixels = cv2.transpose(pixels)
    flip_code = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return pixels if flip_code is None else cv2.flip(pixels, flip_code, dst=pixels)


def find_photos(paths: Iterable[Path | str]) -> list[Path]:
    """List the named files and the photos in the named folders and their sub-folders, each once.

    A path that is missing, closed or holds no photo stays listed, so that reading it gives its own error.
    """
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if path.name.startswith("._") or path.name.lower() in _SYSTEM_NAMES:
            continue
        closed: list[Path] = []
        inside = photos_among(walk_files(path, closed), also=".pdf") if path.is_dir() else []
        for photo in inside + closed or [path]:
            found.setdefault(whole_path(photo), photo)
    return list(found.values())


def photos_among(files: Iterable[Path], *, also: str | None = None) -> list[Path]:
    """Keep the files that are named as photos, or have the suffix `also` and no readable copy."""
    files = [file for file in files if not file.name.endswith(MARKED_SUFFIX)]
    readable = {file.with_suffix("") for file in files if file.suffix.lower() in PHOTO_SUFFIXES}
    return [
        file
        for file in files
        if file.suffix.lower() in PHOTO_SUFFIXES
        or (file.suffix.lower() in {*_UNREADABLE_SUFFIXES, also} and file.with_suffix("") not in readable)
    ]


def walk_files(
    folder: Path, closed: list[Path] | None = None, _above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield every file under a folder in name order, following links, without hidden or system files.

    A folder that cannot be opened is an error, or is added to `closed` if that is given.
    """
    real = folder.resolve()
    if real in _above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        if closed is None:
            raise InputError(f"{folder}: {error.strerror}") from error
        closed.append(folder)
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES:
            continue
        if entry.is_dir():
            yield from walk_files(folder / entry.name, closed, _above | {real})
        else:
            yield folder / entry.name


def encode_picture(rgb: np.ndarray, suffix: str = ".jpg") -> bytes:
    """Return RGB or mono pixels as the bytes of a picture file. PNG and TIFF keep 16 bits."""
    if suffix.lower() not in (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"):
        raise InputError(f"cannot write a picture as '{suffix}'; use .jpg or .png")
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix.lower() in (".jpg", ".jpeg") else []
    pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR) if rgb.ndim == 3 else rgb
    written, content = cv2.imencode(suffix, pixels, options)
    if not written:
        raise InputError(f"cannot write a picture of {rgb.shape[1]}x{rgb.shape[0]} pixels as {suffix}")
    return content.tobytes()


def write_picture(path: Path | str, rgb: np.ndarray) -> None:
    """Write a picture in the format that the name asks for, whole or not at all."""
    write_bytes(Path(path), encode_picture(rgb, Path(path).suffix))
