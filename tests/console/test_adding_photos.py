"""What becomes of dropped photos, and of a workspace with a file lost or damaged. No browser is needed."""

import zipfile
from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from seedsight.console.samples import sample_photo
from seedsight.console.state import Console
from seedsight.console.teach.comparison import latest_comparison
from seedsight.console.trays.jobs import LineSource
from seedsight.console.web import uploads
from seedsight.console.web.access import Access
from seedsight.console.workers import Workers
from seedsight.console.workspace import open_workspace
from seedsight.errors import InputError
from seedsight.hardware.cameras.settings import CameraSettings
from seedsight.labels.dataset import read_labels
from seedsight.media.frames import Frame
from seedsight.media.photos import encode_picture
from seedsight.trays.job import parse_corners

_GREYS = count(0, 3)


@pytest.fixture
def workspace(tmp_path):
    with open_workspace(tmp_path / "workspace") as workspace:
        yield workspace


def start(workspace, **line):
    return Console(workspace, Workers(), Access("127.0.0.1", 0, None, 1), demo=False, line=LineSource(**line))


def drop(console, place, names, content=None):
    """Wait for the photos, which all differ unless `content` is given, and return the problems."""
    tickets = []
    for name in names:
        folder = console.workspace.new_scratch()
        photo = encode_picture(np.full((64, 64, 3), next(_GREYS) % 256, np.uint8))
        (folder / uploads.file_name(name)).write_bytes(content or photo)
        tickets.append(folder.name)
    console.add_photos(place, uploads.claim(console.workspace, tickets))
    console.finish()
    return console.intakes.pop(place).problems


def test_the_lines_camera_settings_and_corners_reach_the_line(workspace, monkeypatch):
    def open_camera(_address, settings):
        assert settings.size_px == (64, 48)
        yield from (Frame(np.zeros((48, 64, 3), np.uint8), number / 5, number) for number in range(5))
        pytest.fail("the corners were not used")

    link = SimpleNamespace(show=print, stopped_by=nullcontext)
    monkeypatch.setattr(Workers, "start", lambda _, job, _view: job(link))
    monkeypatch.setattr("seedsight.operation.line.open_camera", open_camera)
    workspace.choose(layout="8x16")
    camera, corners = CameraSettings(size_px=(64, 48)), parse_corners("0,0 640,0 640,320 0,320")
    with pytest.raises(InputError, match="outside the camera's picture"):
        start(workspace, address="/dev/video0", camera=camera, corners=corners).line.watch(None, send=False)


def test_a_pair_with_a_name_that_is_taken_is_still_counted_once(workspace):
    console, kernels = start(workspace), sample_photo(workspace, "count", 1).read_bytes()
    for names in (["a 1_BF.jpg"], ["a 1_BF.jpg", "A 1_fl.jpg"]):
        drop(console, "count", names, kernels)
    alone, pair = console.counts.reports
    assert (alone.result.fluorescence, pair.photo.name, pair.result.fluorescence.name) == (
        None,
        "a 1-2_BF.jpg",
        "A 1-2_fl.jpg",
    )


def test_system_files_among_the_photos_are_passed_over(workspace):
    console = start(workspace)
    drop(console, "count", ["._a.jpg", ".DS_Store", "Thumbs.db", "a.jpg", ".b.jpg"])
    assert [report.photo.name for report in console.counts.reports] == ["a.jpg", "b.jpg"]
    with pytest.raises(InputError, match="system files, not photos"):
        drop(console, "count", ["._a.jpg"])


def test_a_drop_that_fails_as_a_whole_says_why(workspace):
    workspace.store.write_bytes(b"damaged" * 100)
    (problem,) = drop(start(workspace), "tray", ["a.jpg"])
    assert "records.sqlite: file is not a database" in problem


@pytest.mark.parametrize("label_format", ["YOLO", "COCO"])
def test_every_checked_photo_is_read_back_whatever_its_name(workspace, tmp_path, label_format):
    console = start(workspace)
    crop = console.crops.create("=1+1", "count")
    names = ["a.jpg", "A.jpg", "a.png", "classes.jpg", "1000012", "b.marked.jpg", "种子.jpg"]
    assert not drop(console, crop.number, names)
    for name in crop.marks:
        crop.edit(name, lambda marks: marks.cleared().tapped(20, 30, 0))
        crop.confirm(name)
    zipfile.ZipFile(crop.export(label_format, tmp_path)).extractall(tmp_path / "labels")
    labels = read_labels(tmp_path / "labels")
    assert not labels.problems
    assert [photo.boxes[0, :2].round().tolist() for photo in labels.photos] == [[20, 30]] * len(names)


def test_a_crop_outlives_a_deleted_photo_and_photos_left_without_marks(workspace):
    console = start(workspace)
    crop = console.crops.create("Chilli", "count")
    drop(console, crop.number, ["a.jpg", "b.jpg"])
    crop.photo("a.jpg").unlink()
    assert not drop(console, crop.number, ["a.jpg"])
    crop.remove("a.jpg")
    (crop.folder / "marks/b.jpg.json").unlink()
    (crop.folder / "lessons/1 copy").mkdir(parents=True)
    (crop.folder / "lessons/1 copy/comparison.json").touch()
    restarted = start(workspace)
    restarted.finish()
    assert sorted(restarted.crops.find(crop.number).marks) == ["a-2.jpg", "b.jpg"]
    assert latest_comparison(crop) is None


def test_a_damaged_crop_is_named_and_leaves_the_rest_working(workspace):
    crops = start(workspace).crops
    damaged, whole = crops.create("Chilli", "count"), crops.create("Rice", "count")
    crops.choose("count", damaged.number)
    (damaged.folder / "crop.json").write_text("{")
    console = start(workspace)
    assert not drop(console, whole.number, ["a.jpg"])
    for place in ("count", damaged.number):
        with pytest.raises(InputError, match=r"crop\.json: not valid JSON"):
            drop(console, place, ["a.jpg"])


def test_training_names_a_damaged_photo_before_it_begins(workspace):
    console = start(workspace)
    crop = console.crops.create("Chilli", "count")
    drop(console, crop.number, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        crop.edit(name, lambda marks: marks.tapped(20, 30, 0))
        crop.confirm(name)
    crop.photo("d.jpg").write_bytes(crop.photo("d.jpg").read_bytes()[:-30])
    console.trainings.start(crop, minutes=10)
    console.trainings.current.finish()
    assert "d.jpg: damaged or cut short" in console.trainings.current.error


def test_undo_keeps_what_another_browser_did_since(workspace):
    console = start(workspace)
    crop = console.crops.create("Chilli", "count")
    drop(console, crop.number, ["a.jpg"])
    mine = crop.edit("a.jpg", lambda marks: marks.tapped(10, 10, 0))
    theirs = crop.edit("a.jpg", lambda marks: marks.tapped(50, 50, 0))
    with pytest.raises(InputError, match="another browser"):
        crop.marks["a.jpg"].undone(*mine)
    assert crop.marks["a.jpg"].undone(*theirs).undone(*mine) == mine[0]
