import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from seedsight import InputError, read_photo, write_picture
from seedsight.media.depth import as_rgb, to_8bit
from seedsight.media.photos import find_photos, pixels_of, read_photo_size, read_reduced_photo

PIXELS = cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), (96, 64))
IMAGE = Image.fromarray(PIXELS)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def save(image, path, **options):
    if path.suffix == ".heic":
        pillow_heif.from_pillow(image).save(path, quality=95, **options)
    else:
        image.save(path, **options)
    return path


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_comes_out_upright(tmp_path, suffix, orientation):
    path = save(IMAGE, tmp_path / f"a{suffix}", exif=exif(orientation).tobytes())
    upright = np.asarray(
        ImageOps.exif_transpose(Image.open(save(IMAGE, tmp_path / "b.png", exif=exif(orientation))))
    )
    assert difference(read_photo(path), upright) < 4
    size = read_photo_size(path)
    assert (size.height, size.width) == upright.shape[:2]
    reduced, scale = read_reduced_photo(path, 30)
    assert scale == 0.5
    assert difference(reduced, cv2.resize(upright, None, fx=0.5, fy=0.5)) < 4


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("kind", ["png", "grey png", "tif", "planar tif", "big-endian grey tif", "lzw tif"])
def test_depth_is_kept(tmp_path, bits, kind):
    deep = (PIXELS * ((2**bits - 1) / 255)).round().astype(np.uint16)
    deep = deep[..., 0] if "grey" in kind else deep
    path = tmp_path / f"a.{kind[-3:]}"
    if "png" in kind:
        write_picture(path, deep)
    elif "planar" in kind:
        tifffile.imwrite(path, np.moveaxis(deep, -1, 0), photometric="rgb", planarconfig="separate")
    else:
        tifffile.imwrite(
            path, deep, byteorder=">" if "big" in kind else "<", compression="lzw" if "lzw" in kind else None
        )
    np.testing.assert_array_equal(read_photo(path), as_rgb(deep), strict=True)
    assert difference(to_8bit(read_photo(path))[..., 0], PIXELS[..., 0]) == 0


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, suffix) for mode in ("1", "L", "LA", "P", "RGBA") for suffix in (".png", ".tif")]
    + [
        ("CMYK", ".jpg"),
        ("CMYK", ".tif"),
        ("YCbCr", ".tif"),
        ("L", ".jpg"),
        ("P", ".bmp"),
        ("RGBA", ".webp"),
    ],
)
def test_colour_modes_become_rgb(tmp_path, mode, suffix):
    image = IMAGE.convert(mode)
    assert difference(read_photo(save(image, tmp_path / f"a{suffix}")), np.asarray(image.convert("RGB"))) < 4


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (".heic", "a.jpg"),
        (".heic", "a.HEIC"),
        (".jpg", "a.JPG"),
        (".png", "a.jpeg"),
        (".bmp", "épi 玉米 1.bmp"),
    ],
)
def test_content_decides_not_the_name(tmp_path, content, name):
    save(IMAGE, tmp_path / f"x{content}").rename(tmp_path / name)
    [path] = find_photos([tmp_path])
    assert difference(read_photo(path), PIXELS) < 4


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp", ".heic"])
@pytest.mark.parametrize("share", [0, 0.05, 0.9])
def test_a_cut_file_is_an_error_that_names_it(tmp_path, suffix, share):
    path = save(IMAGE, tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    for read in (read_photo, lambda path: read_reduced_photo(path, 8)):
        with pytest.raises(InputError, match=f"cut{suffix}: .*(damaged|empty)"):
            read(path)


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(20_000)], ids=["end marker", "zeros"])
def test_a_jpeg_that_the_decoder_would_fill_in_is_an_error(tmp_path, options, ending):
    content = save(IMAGE, tmp_path / "a.jpg", quality=95, **options).read_bytes()
    (tmp_path / "a.jpg").write_bytes(content[: 2 * len(content) // 3] + ending)
    for read in (read_photo, lambda path: read_reduced_photo(path, 8)):
        with pytest.raises(InputError, match="cut short"):
            read(tmp_path / "a.jpg")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"format": "MPO", "save_all": True}])
def test_a_whole_jpeg_may_be_grey_below_and_padded_with_zeros(tmp_path, options):
    pixels = np.vstack([PIXELS, np.full_like(PIXELS, 128)])
    path = save(Image.fromarray(pixels), tmp_path / "a.jpg", append_images=[IMAGE], **options)
    path.write_bytes(path.read_bytes() + bytes(500))
    assert difference(read_photo(path), pixels) < 4


def test_a_scale_bar_at_full_white_does_not_darken_12_bit_data():
    deep = (PIXELS * (4095 / 255)).round().astype(np.uint16)
    deep[-2:] = 65535
    np.testing.assert_array_equal(to_8bit(deep), np.vstack([PIXELS[:-2], np.full_like(PIXELS[-2:], 255)]))


def test_a_second_photo_in_one_file_is_refused_but_a_thumbnail_is_not(tmp_path):
    for name, second in (("two.tif", IMAGE.resize((90, 60))), ("two.png", IMAGE.rotate(180))):
        with pytest.raises(InputError, match="as its own"):
            read_photo(save(IMAGE, tmp_path / name, save_all=True, append_images=[second]))
    path = save(IMAGE, tmp_path / "one.tif", save_all=True, append_images=[IMAGE.reduce(4)])
    assert difference(read_photo(path), PIXELS) == 0


def png_claiming(path, width, height):
    content = save(IMAGE, path).read_bytes()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    return path


def test_the_pixel_limit_is_checked_from_the_header(tmp_path):
    assert read_photo_size(png_claiming(tmp_path / "scan.png", 20_000, 10_000)).width == 20_000
    with pytest.raises(InputError, match="over the limit of 400 MP"):
        read_photo(png_claiming(tmp_path / "huge.png", 50_000, 50_000))


def test_the_file_limit(tmp_path):
    with (tmp_path / "a.tif").open("wb") as file:
        file.truncate(4_000_000_001)
    with pytest.raises(InputError, match="limit of 4 GB"):
        read_photo(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(np.zeros((5, 8, 8), np.uint8), "stack of 5"), (np.zeros((8, 8), np.float32), "float32")],
)
def test_tiffs_that_are_not_one_photo_are_refused(tmp_path, pixels, cause):
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    with pytest.raises(InputError, match=cause):
        read_photo(tmp_path / "a.tif")


def test_folders_are_searched_without_system_files_or_results(tmp_path):
    names = [
        "a.jpg",
        "a.CR2",
        "lone.dng",
        "lot/b.PNG",
        "._a.jpg",
        "Thumbs.db",
        "__MACOSX/a.jpg",
        "a.marked.jpg",
        "a.txt",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "lot/loop").symlink_to(tmp_path)
    found = find_photos([tmp_path, tmp_path / "a.jpg", tmp_path / "Thumbs.db"])
    assert found == [tmp_path / name for name in ("a.jpg", "lone.dng", "lot/b.PNG")]


def test_missing_paths_and_empty_folders_get_their_own_errors(tmp_path):
    for path, cause in zip(
        find_photos([tmp_path, tmp_path / "gone"]), ["no photos", "No such file"], strict=True
    ):
        with pytest.raises(InputError, match=cause):
            read_photo(path)


@pytest.mark.parametrize("kind", ["a.png", "a.tif", "a.webp", "deep.png", "palette.png", "array"])
def test_what_is_erased_to_transparent_becomes_background(tmp_path, kind):
    pixels = np.full((40, 60, 4), (30, 60, 150, 255), np.uint8)
    pixels[10:20, 10:20, :3] = pixels[10:20, 40:50, :3] = 250, 200, 40
    expected = pixels[..., :3].copy()
    expected[:, 30:], pixels[:, 30:, 3] = (30, 60, 150), 0
    if kind == "deep.png":
        (tmp_path / kind).write_bytes(imagecodecs.png_encode(pixels * np.uint16(257)))
        expected = expected * np.uint16(257)
    elif kind != "array":
        image = Image.fromarray(pixels)
        (image.quantize() if kind == "palette.png" else image).save(
            tmp_path / kind, lossless=True, exact=True
        )
    np.testing.assert_array_equal(pixels_of(pixels if kind == "array" else tmp_path / kind), expected)


@pytest.mark.parametrize(("seed", "background"), [(200, 0), (30, 255)])
def test_cut_out_seeds_get_a_background_that_they_show_against(seed, background):
    pixels = np.full((40, 60, 4), (seed, seed, seed, 0), np.uint8)
    with pytest.raises(InputError, match="whole picture is transparent"):
        pixels_of(pixels)
    pixels[10:20, 10:20, 3] = 255
    assert pixels_of(pixels)[[0, 15], [0, 15], 0].tolist() == [background, seed]


def test_a_raw_file_or_a_pdf_in_a_folder_is_named_as_what_it_is(tmp_path):
    for name in ("a.dng", "b.tif"):  # The only ordinary picture in a DNG is its preview.
        tifffile.imwrite(
            tmp_path / name, np.zeros((8, 8, 3), np.uint8), extratags=[(50706, "B", 4, (1, 4, 0, 0))]
        )
    (tmp_path / "c.cr3").write_bytes(b"\0\0\0\x18ftypcrx " + bytes(32))
    Image.new("RGB", (8, 8)).save(tmp_path / "d.pdf")
    for path, cause in zip(find_photos([tmp_path]), ["RAW", "RAW", "RAW", "a PDF"], strict=True):
        with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
            read_photo(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(10_000, 10_000), (16_320, 12_240)])
def test_pillows_own_size_limit_does_not_apply_to_a_phones_largest_photos(tmp_path, size):
    path, limit = tmp_path / "large.jpg", Image.MAX_IMAGE_PIXELS
    IMAGE.save(path)
    path.write_bytes(
        path.read_bytes().replace(struct.pack(">HH", 64, 96), struct.pack(">HH", *size[::-1]), 1)
    )
    found = read_photo_size(path)
    assert (found.width, found.height) == size and limit == Image.MAX_IMAGE_PIXELS
