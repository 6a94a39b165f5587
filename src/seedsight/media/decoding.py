"""Opening a photo file by its content, whatever its name says."""

import io
import os
import stat
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    UnidentifiedImageError,
    WebPImagePlugin,
)

from seedsight.errors import InputError
from seedsight.media.depth import without_alpha

if TYPE_CHECKING:
    from tifffile import TiffPage, TiffPageSeries

MAX_PIXELS = 400_000_000
MAX_FILE_BYTES = 4_000_000_000
ORIENTATION_TAG = 274
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".pef"})
_RAW = "a camera's RAW file; export it as JPEG or TIFF first"
_DNG_VERSION_TAG = 50706
_PILLOW_READERS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"\x89P": PngImagePlugin.PngImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
}
"""By a file's first bytes."""
_PILLOW_LIMIT_LOCK = threading.Lock()
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_STRIP_PIXELS = 250_000
_END_MARKER = b"\xff\xd9"
_FILL_LEVELS = (127, 128)  # the first in CMYK, which is stored inverted
_NOISE = b"".join(bytes([*range(255), 255, restart]) for restart in range(0xD0, 0xD8))
"""Data that any decoder takes, whichever of the eight restart markers it awaits."""

# Cameras often write faulty maker notes, which do not affect the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(TiffImagePlugin|JpegImagePlugin)")


@dataclass(frozen=True)
class StoredPhoto:
    """A photo as it lies in its file, before it is turned upright."""

    width: int
    height: int
    orientation: int
    """The EXIF value: 1 is upright, and 5 to 8 swap width and height."""
    decode: Callable[[int], np.ndarray]
    """Return RGB pixels. A JPEG is made 1, 2, 4 or 8 times smaller, as asked; other formats are not."""
    tags: Callable[[], Mapping[int, Any]] = dict
    """Return the EXIF or TIFF tags by number, with the resolution from wherever the format keeps it."""


@contextmanager
def open_photo(path: Path) -> Iterator[StoredPhoto]:
    """Read only the header. Any failure inside the block becomes an InputError that names the file."""
    _check_file(path)
    try:
        with path.open("rb") as file:
            photo = _open_by_content(file, path.suffix.lower() in RAW_SUFFIXES)
            if photo.width * photo.height > MAX_PIXELS:
                raise InputError(
                    f"{photo.width}x{photo.height} pixels is over the limit of {MAX_PIXELS / 1e6:g} MP"
                )
            yield photo
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: not a JPEG, PNG, TIFF, HEIC, WebP or BMP photo, or damaged") from error
    except PermissionError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except MemoryError as error:
        raise InputError(f"{path}: not enough memory to decode it") from error
    except Exception as error:  # the codecs share no error type
        raise InputError(f"{path}: damaged or cut short ({' '.join(str(error).split())})") from error


def _check_file(path: Path) -> None:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if stat.S_ISDIR(status.st_mode):
        cause = "no photos in this folder" if os.access(path, os.R_OK) else "Permission denied"
        raise InputError(f"{path}: {cause}")
    if status.st_size == 0:
        raise InputError(f"{path}: the file is empty")
    if status.st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")


def _open_by_content(file: BinaryIO, named_as_raw: bool) -> StoredPhoto:
    start = file.read(32)
    file.seek(0)
    if start.startswith(b"%PDF"):
        raise InputError("a PDF, not a photo; set the scanner to save TIFF, PNG or JPEG")
    # Most RAW files are TIFF files, whose only ordinary picture is a small preview.
    if named_as_raw and start[:2] not in _PILLOW_READERS:
        raise InputError(_RAW)
    if start.startswith(_TIFF_STARTS):
        return _open_tiff(file)
    if start[4:8] == b"ftyp":
        return _open_heic(file)
    if start[:2] not in _PILLOW_READERS or (start[:2] == b"RI" and start[8:12] != b"WEBP"):
        raise UnidentifiedImageError
    with _without_pillows_limit():
        image = _PILLOW_READERS[start[:2]](file)
    header_end = file.tell()
    # PNG's own getexif decodes every pixel.
    orientation = _valid_orientation(Image.Image.getexif(image).get(ORIENTATION_TAG))
    tags = partial(_exif_tags, image.info)
    if image.format == "JPEG":  # a phone's further pictures are previews and depth maps
        return StoredPhoto(*image.size, orientation, partial(_decode_jpeg, file, header_end, image), tags)
    if getattr(image, "is_animated", False):
        raise InputError("an animation; save each frame as its own photo")
    if image.format == "PNG" and start[24] == 16:
        return StoredPhoto(*image.size, orientation, lambda _: _decode_deep_png(file), tags)
    return StoredPhoto(*image.size, orientation, lambda _: _decode_with_pillow(image), tags)


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """It refuses a phone's 200 MP photos. It is process-wide, so it is lifted just for a header."""
    with _PILLOW_LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _exif_tags(info: Mapping[Any, Any]) -> dict[int, Any]:
    exif, names = Image.Exif(), ExifTags.Base
    exif.load(info.get("exif") or b"")
    tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    if "Software" in info:  # a PNG's own note
        tags[names.Software] = info["Software"]
    if "dpi" in info:
        tags |= {
            names.XResolution: info["dpi"][0],
            names.YResolution: info["dpi"][1],
            names.ResolutionUnit: 2,
        }
    return tags


def _valid_orientation(value: object) -> int:
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else 1


def _decode_jpeg(file: BinaryIO, header_end: int, image: Image.Image, shrink: int) -> np.ndarray:
    if shrink > 1:
        image.draft(None, (image.width // shrink, image.height // shrink))
    image.load()
    if _is_cut_short(file, header_end, image):
        raise ValueError("the lower part of the picture is missing")
    return _decode_with_pillow(image)


def _decode_with_pillow(image: Image.Image) -> np.ndarray:
    image.load()
    mode = "RGBA" if image.has_transparency_data else "RGB"
    pixels = np.empty((image.height, image.width, len(mode)), np.uint8)
    # Converting all at once would hold two more copies of a large scan.
    rows = max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pixels[top : top + rows] = np.asarray(strip if strip.mode == mode else strip.convert(mode))
    image.close()
    return without_alpha(pixels)


def _decode_deep_png(file: BinaryIO) -> np.ndarray:
    import imagecodecs  # Pillow cuts 16-bit colour to 8 bits

    file.seek(0)
    return _three_channels(imagecodecs.png_decode(file.read()))


def _three_channels(pixels: np.ndarray, may_have_alpha: bool = True) -> np.ndarray:
    pixels = np.atleast_3d(pixels)
    if may_have_alpha and pixels.shape[2] in (2, 4):
        pixels = without_alpha(pixels)
    return pixels[..., :3] if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)


def _open_heic(file: BinaryIO) -> StoredPhoto:
    import pillow_heif

    if not pillow_heif.is_supported(file):
        raise UnidentifiedImageError
    # libheif turns the photo upright itself.
    heif = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    return StoredPhoto(
        heif.size[0],
        heif.size[1],
        1,
        lambda _: _three_channels(np.array(heif)),
        partial(_exif_tags, heif.info),
    )


def _open_tiff(file: BinaryIO) -> StoredPhoto:
    import tifffile

    tiff = tifffile.TiffFile(file)
    if len(tiff.pages) and _DNG_VERSION_TAG in tiff.pages.first.tags:
        raise InputError(_RAW)
    all_series = tiff.series
    if not all_series:
        raise ValueError("no picture in it")
    series = max(all_series, key=lambda series: series.size)
    page = series.keyframe
    # Much smaller pages are thumbnails.
    pages = sum(len(one) for one in all_series if 4 * one.keyframe.size > page.size) * page.imagedepth
    if pages > 1:
        raise InputError(f"a TIFF stack of {pages} pages; save each photo as its own file")
    if page.samplesperpixel > 5 or page.tilewidth * page.tilelength > MAX_PIXELS:
        raise InputError("a TIFF with more channels or larger tiles than a photo has")
    orientation = _valid_orientation(page.tags.valueof(ORIENTATION_TAG))
    return StoredPhoto(
        page.imagewidth,
        page.imagelength,
        orientation,
        lambda _: _decode_tiff(series),
        partial(_tiff_tags, page),
    )


def _tiff_tags(page: "TiffPage") -> dict[int, Any]:
    exif, names = page.tags.valueof("ExifTag") or {}, ExifTags.Base
    tags = {tag.code: tag.value for tag in page.tags} | {
        name: exif[name.name] for name in names if name.name in exif
    }
    return tags | dict(zip((names.XResolution, names.YResolution), page.resolution, strict=True))


def _decode_tiff(series: "TiffPageSeries") -> np.ndarray:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    page = series.keyframe
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
        raise ValueError("the file ends before its pixels do")
    pixels = _whole_levels(page.asarray())
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)
    white = 2 ** min(page.bitspersample, 16) - 1
    match page.photometric:
        case PHOTOMETRIC.PALETTE if page.colormap is not None:
            shift = 8 if page.colormap.max() > 255 else 0
            return (page.colormap.T >> shift).astype(np.uint8)[np.atleast_3d(pixels)[..., 0]]
        case PHOTOMETRIC.SEPARATED:
            paper = (white - pixels[..., 3:4]) / np.float32(white)
            pixels = np.rint((white - pixels[..., :3]) * paper).astype(pixels.dtype)
        case PHOTOMETRIC.MINISWHITE:
            pixels = white - pixels
        case PHOTOMETRIC.YCBCR if page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            pixels = np.array(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
        case PHOTOMETRIC.RGB | PHOTOMETRIC.MINISBLACK | PHOTOMETRIC.YCBCR:
            pass
        case PHOTOMETRIC.CFA | PHOTOMETRIC.LINEAR_RAW:
            raise InputError(_RAW)
        case _:
            raise InputError("a TIFF in an unsupported colour space; save it as RGB")
    # A scanner's fourth channel may be infrared.
    has_alpha = page.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    return _three_channels(pixels * np.uint8(255 // white) if white < 255 else pixels, has_alpha)


def _whole_levels(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    if pixels.dtype == bool:
        return pixels.astype(np.uint8)
    if pixels.dtype.kind in "iu" and pixels.min() >= 0 and pixels.max() <= 65535:
        return pixels.astype(np.uint16)
    raise InputError(f"{pixels.dtype} pixels have no known white level; save it with 8 or 16 bits")


def _is_cut_short(file: BinaryIO, scan_start: int, decoded: Image.Image) -> bool:
    """Whether a JPEG was closed early or ends in zeros, where the decoder fills in the rest unasked.

    `scan_start` is where the header ends, since a thumbnail in the header has an end marker of its own.
    """
    corner = np.array(decoded.getpixel((decoded.width - 1, decoded.height - 1)))
    file.seek(-1, io.SEEK_END)
    if file.read(1) != b"\0" and not np.isin(corner, _FILL_LEVELS).all():
        return False
    file.seek(0)
    content = file.read()
    end = content.find(_END_MARKER, scan_start)
    # The corner may truly be grey. Only a decoder that still lacks data reads bytes put before the marker.
    return end < 0 or _jpeg_preview(content) != _jpeg_preview(content[:end] + _NOISE + _END_MARKER)


def _jpeg_preview(content: bytes) -> bytes:
    with JpegImagePlugin.JpegImageFile(io.BytesIO(content)) as image:
        image.draft(None, (1, 1))
        return image.tobytes()
