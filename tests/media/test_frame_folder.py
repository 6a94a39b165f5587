import numpy as np
import pytest

from seedsight.errors import InputError
from seedsight.media.frame_folder import FrameFolder, LineScan
from seedsight.media.photos import write_picture


def folder_of(path, pictures, **rates):
    for name, pixels in pictures.items():
        write_picture(path / f"{name}.png", pixels)
    return FrameFolder(path, **({"frame_rate_hz": None, "line_rate_hz": None} | rates))


def test_frames_come_in_the_order_of_their_numbers_and_a_missing_one_leaves_a_gap(tmp_path):
    pictures = {f"f{n}": np.full((4, 6), 300 * n, np.uint16) for n in (8, 9, 10, 12)}
    frames = list(folder_of(tmp_path, pictures, frame_rate_hz=4))
    assert [(f.number, f.time_s) for f in frames] == [(0, 0), (1, 0.25), (2, 0.5), (4, 1)]
    assert [f.pixels[..., 0].tolist() for f in frames] == [pixels.tolist() for pixels in pictures.values()]


def test_strips_are_joined_but_never_across_a_lost_one(tmp_path):
    belt = np.arange(230, dtype=np.uint8)[:, None].repeat(3, 1)
    strips = {n: belt[40 * n : 40 * n + 40] for n in (0, 1, 2, 4, 5)}
    frames = list(LineScan(folder_of(tmp_path, strips, line_rate_hz=100), 100))
    tops = [*range(0, 81, 4), *range(160, 191, 3)]
    assert [f.pixels[:, 0, 0].tolist() for f in frames] == [list(range(top, top + 40)) for top in tops]
    assert [f.time_s for f in frames] == pytest.approx(np.divide(tops, 100))


def test_a_folder_that_is_no_film_is_refused(tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        folder_of(tmp_path, {}, frame_rate_hz=1)
    with pytest.raises(InputError, match="frame_rate_hz"):
        folder_of(tmp_path, {"a": np.zeros((4, 6), np.uint8)})
    with pytest.raises(InputError, match=r"b\.png: its size"):
        list(folder_of(tmp_path, {"b": np.zeros((3, 6), np.uint8)}, frame_rate_hz=1))
