"""A crop's kinds, trainings and models. No browser is needed."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from counting.drawn_seeds import counter_of

from seedsight.console import state
from seedsight.console.teach.comparison import ModelTrial, latest_comparison
from seedsight.console.teach.crops import Crops
from seedsight.console.teach.marks import Marks
from seedsight.console.teach.trainings import Trainings
from seedsight.console.trays.jobs import LineSource
from seedsight.console.workspace import open_workspace
from seedsight.counting.counter import SeedCounter
from seedsight.errors import InputError
from seedsight.labels.labelled import LabelledPhoto, LabelSet
from seedsight.media.photos import write_picture
from seedsight.simulation.render.loose import render_loose_seeds
from seedsight.simulation.trays import render_tray
from seedsight.trays.inspection import TrayInspector


class InThisProcess:
    """Stands in for `Workers`, whose process would have to load PyTorch."""

    any_urgent = running = False

    def start(self, job, view, rank):
        job(SimpleNamespace(show=id, stopped_by=nullcontext))
        return self


@pytest.fixture
def workspace(tmp_path):
    with open_workspace(tmp_path / "workspace") as workspace:
        yield workspace


def crop_with(workspace, kinds, kinds_by_photo):
    """A crop whose photos are checked, each with one mark for each digit."""
    folder = Crops(workspace).create("Maize", "count", kinds).folder
    for number, digits in enumerate(kinds_by_photo.split()):
        seeds = [(20 * place, 9, 8, 8, int(kind)) for place, kind in enumerate(digits)]
        marks = Marks(seeds=seeds, seed_px=8, doubts=[], doubt_px=8, uncertainty=0)
        marks.save(folder / f"marks/{number}.jpg.json")
    crop = reloaded(workspace)
    for name in crop.marks:
        crop.confirm(name)
    return crop


def reloaded(workspace):
    return Crops(workspace).all[1]


def kinds_of(crop, name):
    return [crop.record.classes[seed[4]] for seed in crop.marks[name].seeds]


@pytest.mark.parametrize(
    ("kinds_by_photo", "cause"),
    [
        ("01 01", "So far: 2"),
        ("01 01 0", "has a mark of the kind white"),
        ("0 1 2", "Check one more"),
    ],
)
def test_what_would_fail_is_refused_before_training(workspace, kinds_by_photo, cause):
    with pytest.raises(InputError, match=cause):
        Trainings(None).start(crop_with(workspace, "red, blue, white", kinds_by_photo), minutes=10)


@pytest.mark.parametrize(
    ("kinds_by_photo", "removed", "learnt"),
    [("01 0 0 0", "", 3), ("0 0 0 1", "", 4), ("01 0 0 1", "1.jpg", 3)],
)
def test_a_kept_out_photo_is_learnt_only_if_training_needs_it(workspace, kinds_by_photo, removed, learnt):
    crop = crop_with(workspace, "red, blue", kinds_by_photo)
    crop.remove(removed)
    crop.prepare_training()
    assert len(crop.labels("training").photos) == learnt


def test_kinds_are_renamed_removed_joined_and_added(workspace):
    crop = crop_with(workspace, "unused, rde, blue, navy, RDE", "123 1 1 1")
    with pytest.raises(InputError, match="still have marks of the kind navy"):
        crop.set_kinds({0: "unused", 1: "red", 2: "blue", 3: " "})
    crop.set_kinds({0: "", 1: "red", 2: "blue", 3: "Blue"})
    for one in (crop, reloaded(workspace)):
        assert [*one.record.kinds.values()] == ["red", "blue"]
        assert kinds_of(one, "0.jpg") == ["red", "blue", "blue"]
        assert [one.record.classes[one.record.kind_for(name)] for name in ("rde", "navy")] == ["red", "blue"]
        assert not one.not_ready()
    crop.edit("0.jpg", lambda marks: marks.tapped(40, 9, 2))
    assert kinds_of(crop, "0.jpg") == ["red", "blue"]

    crop.set_kinds(crop.record.kinds | {9: "white"})
    assert "So far: 0" in crop.not_ready()
    for name in reversed(crop.marks):
        crop.confirm(name)
    assert crop.marks["3.jpg"].use == "kept out"


@pytest.mark.parametrize(
    ("edited", "taught", "order"),
    [
        (["glowing", "dark", ""], ["dark", "glowing"], "glowing dark"),
        (["glowing", "dark", "Glowing"], ["dark", "glowing", "odd"], "glowing dark odd"),
        (["bright", "dark", "odd"], ["dark", "glowing", "odd"], "glowing dark odd"),
    ],
)
def test_editing_kinds_keeps_the_order_of_a_ratios_parts(workspace, monkeypatch, edited, taught, order):
    crop = crop_with(workspace, "glowing, dark, odd", "01")
    crop.set_kinds(dict(enumerate(edited)))
    crop.update(adopted=(1,))
    workspace.choose(count_crop=1)
    monkeypatch.setattr(state, "seed_counter", lambda _: counter_of(None, classes=tuple(taught)))
    console = state.Console(workspace, None, None, False, LineSource())
    assert " ".join(console.chosen_counter()().classes) == order


def test_a_cleared_photo_is_not_learnt_until_it_is_undone_or_checked_again(workspace):
    crop = crop_with(workspace, "", "0 0 0 00")
    for name, use in (("0.jpg", "training"), ("3.jpg", "kept out")):
        before, after = crop.edit(name, Marks.cleared)
        undone = after.undone(before, after)
        assert (after.use, undone.use, undone.seeds) == ("unchecked", use, before.seeds)
        crop.confirm(name)
        assert crop.marks[name].use == use


def test_any_model_can_be_adopted_and_a_deleted_crop_leaves_no_trace(workspace):
    crops = Crops(workspace)
    other, crop = crops.create("Rice", "count"), crops.create("Chili", "count")
    for one, number in ((crop, 1), (crop, 2), (other, 1)):
        one.training_folder(number).mkdir(parents=True)
        (one.training_folder(number) / "model.onnx").touch()
    for number in (2, 0, 1):
        crops.adopt(crop, number)
        assert crops.model_for("count") == (crop.training_folder(number) / "model.onnx" if number else None)
        assert crops.in_use(crop) == number
    crops.adopt(other, 1)
    assert crops.in_use(crop) is None

    with pytest.raises(InputError, match="called rice already"):
        crops.rename(crop, "rice")
    crops.rename(crop, "Chilli")
    assert Crops(workspace).all[2].record.name == "Chilli"
    crops.adopt(crop, 1)
    crops.delete(crop)
    with pytest.raises(InputError, match="has been deleted"):
        crop.add([])
    restarted = Crops(workspace)
    assert ([*restarted.all], restarted.unreadable, restarted.model_for("count")) == ([1], {}, None)
    assert not any(crop.folder.iterdir())
    assert restarted.create("Chilli", "count").number == 3


def test_a_model_without_the_kinds_is_not_scored_as_if_it_told_them_apart(workspace, tmp_path):
    photo, record = tmp_path / "a.png", Crops(workspace).create("Maize", "count", "red, blue").record
    write_picture(photo, render_loose_seeds(np.random.default_rng(0), 192, 24, 14, False, 0, 0).pixels)
    boxes = SeedCounter.load().count(photo).seeds.boxes
    kinds = (np.arange(len(boxes)) % 4 > 0).astype(int)
    trial = ModelTrial(record, None, [photo])
    figures = trial.figures(LabelSet([LabelledPhoto(photo, boxes, kinds)], record.classes))
    assert trial.lacks_kinds
    assert (figures["seeds_found"], figures["seed_f1"]) == (1, pytest.approx(kinds.mean()))


def test_three_photos_teach_kinds_of_whole_cell(workspace, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Training sets it, and this puts it back.
    crop = Crops(workspace).create("Chilli", "tray", "sown, leer", whole_cells=True)
    crop.set_kinds(crop.record.kinds, reseeded=[1])
    empty, uploads = np.eye(4, 8, 1, int), [workspace.new_scratch() / f"{n}.jpg" for n in range(4)]
    trays = [render_tray(np.random.default_rng(n), 4, 8, seeds=1 - empty, cell_px=64) for n in (1, 2, 3)]
    for upload, pixels in zip(
        uploads, [*(t.pixels for t in trays), np.zeros((64, 64, 3), "u1")], strict=True
    ):
        write_picture(upload, pixels)
    [gridless] = crop.add(uploads)
    assert "3.jpg" in gridless
    for name, tray in zip(sorted(crop.marks), trays, strict=True):
        marks = crop.marks[name].filled(0)
        for x, y in tray.grid.cell_centres[empty > 0] + 0.3 * tray.grid.cell_px:
            marks = marks.cell_tapped(x, y, 1)
        assert [seed[4] for seed in marks.seeds] == empty.ravel().tolist()
        crop.edit(name, lambda _, marks=marks: marks)
        crop.confirm(name)
    shipped = ModelTrial(crop.record, None, [*map(crop.photo, sorted(crop.marks))])
    assert shipped.figures(crop.labels("training"))["cells_right"] > 0.8

    Trainings(InThisProcess()).start(crop, minutes=0.01)
    comparison = latest_comparison(crop)
    assert (comparison.photos_learnt, comparison.new, len(comparison.photos)) == (True, {}, 3)
    assert "--" not in " ".join(comparison.notes)
    info = TrayInspector.load(crop.training_folder(1) / "model.onnx").info
    assert (info.output, info.class_seeds) == ("classes", {"leer": 0, "sown": 1})
