"""The public API, used as in a notebook. docs/python.md runs the slower calls."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import supervision as sv

import seedsight
from seedsight.simulation.render.loose import render_loose_seeds
from seedsight.simulation.trays import render_tray

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    path = tmp_path_factory.mktemp("seeds") / "a.png"
    scene = render_loose_seeds(np.random.default_rng(0), 256, 30, 14, False, 0, 0)
    seedsight.write_picture(path, scene.pixels)
    np.savetxt(path.with_suffix(".txt"), scene.boxes / 256, "0 %f %f %f %f")
    return path


@pytest.fixture(scope="module")
def tray(tmp_path_factory):
    path = tmp_path_factory.mktemp("tray") / "a.png"
    rendered = render_tray(np.random.default_rng(1), 4, 8, cell_px=110, turn_deg=2, tilt_deg=0)
    seedsight.write_picture(path, rendered.pixels)
    np.savetxt(path.with_suffix(".txt"), rendered.boxes / (rendered.pixels.shape[1::-1] * 2), "0 %f %f %f %f")
    return path


def test_every_public_name_is_listed_described_and_in_the_manual():
    manual = (ROOT / "docs/python.md").read_text()
    examples = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    assert set(seedsight.__all__) <= set(dir(seedsight))
    for name in seedsight.__all__:
        value = getattr(seedsight, name)
        assert value.__doc__ and not value.__doc__.startswith(f"{name}("), name  # a dataclass's stand-in
        assert re.search(rf"\b{name}\b", manual if isinstance(value, type) else examples), name


def test_importing_loads_no_library_and_reading_leaves_pillows_limit_alone(seeds):
    program = f"""
import sys, seedsight
assert not {{"numpy", "cv2", "PIL", "pydantic"}} & set(sys.modules)
from PIL import Image
Image.MAX_IMAGE_PIXELS = 40_000
seedsight.train, seedsight.evaluate, seedsight.sort
assert "torch" not in sys.modules
assert seedsight.read_photo({str(seeds)!r}).shape == (256, 256, 3) and Image.MAX_IMAGE_PIXELS == 40_000
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_count_is_a_table_a_picture_and_boxes(seeds):
    counter = seedsight.SeedCounter.load()
    result, from_array = counter.count(str(seeds)), counter.count(seedsight.read_photo(seeds))
    table = pd.DataFrame(result)
    assert table.equals(pd.DataFrame(from_array)) and len(table) == len(result.seeds) > 10
    assert pd.DataFrame(result.seeds).equals(table.iloc[:, :6])
    boxes = sv.Detections(result.xyxy, confidence=result.seeds.scores, class_id=result.seeds.class_ids)
    centres = boxes.get_anchors_coordinates(sv.Position.CENTER)
    np.testing.assert_allclose(centres, table[["x", "y"]], atol=0.06)
    np.testing.assert_allclose(boxes.area, table.width * table.height, rtol=0.01)
    np.testing.assert_array_equal(result.draw(), from_array.draw())
    assert "<img" in result._repr_html_() and str(result) in result._repr_html_()
    assert len(seedsight.Detector.load().detect(seeds, seed_px=30)[0]) == 1


def test_an_empty_count_keeps_its_columns(seeds):
    result = seedsight.SeedCounter.load().count(np.zeros((64, 64), np.uint8))
    columns = list(pd.DataFrame(result.to_table()))
    assert columns[:7] == ["x", "y", "width", "height", "class", "score", "glow"]
    assert columns == list(seedsight.SeedCounter.load().count(seeds).to_table())
    assert result.xyxy.shape == (0, 4) and "0 seeds" in result._repr_html_()


def test_a_folder_gives_a_row_for_each_photo_and_names_stay_text(seeds, tmp_path):
    table = seedsight.count_photos([seeds, tmp_path / "<b>.jpg"])
    assert pd.DataFrame(table).total.isna().tolist() == [False, True]
    assert "&lt;b&gt;.jpg" in table._repr_html_() and "<b>" not in table._repr_html_()


def test_a_tray_takes_a_path_or_an_array_and_its_layout_as_text(tray):
    assert seedsight.find_grid(tray, "4x8").layout == seedsight.Layout(4, 8)
    for photo in (str(tray), seedsight.read_photo(tray)):
        result = seedsight.TrayInspector.load().inspect(photo, layout="4x8")
        cells = pd.DataFrame(result)
        assert (cells.pivot(index="row", columns="column", values="seeds") == result.seeds).all(axis=None)
        centres = sv.Detections(result.xyxy).get_anchors_coordinates(sv.Position.CENTER)
        np.testing.assert_allclose(centres, result.grid.cell_centres.reshape(-1, 2), atol=3)
        assert "<img" in result._repr_html_()


def test_without_a_model_the_photos_choose_the_shipped_one(seeds, tray):
    assert seedsight.evaluate(tray.parent).figures["cells"] == 32
    labels = seedsight.read_labels(seeds.parent)
    [row] = seedsight.evaluate(labels)
    assert row["true"] == len(pd.DataFrame(labels)) and row["f1"] > 0.9
    assert "ap50" in seedsight.evaluate(tray.parent, job="count", seed_px=30).figures


def test_mistaken_calls_say_what_to_do(seeds):
    with pytest.raises(seedsight.InputError, match=r"use SeedCounter\.count"):
        seedsight.count_photos(seedsight.read_photo(seeds))
    with pytest.raises(seedsight.InputError, match="count or tray, not 'trays'"):
        seedsight.evaluate(seeds.parent, job="trays")
    with pytest.raises(seedsight.InputError, match="uint8 or uint16, not float64"):
        seedsight.find_grid(np.zeros((99, 99, 3)))


def test_a_ratio_may_be_text_or_parts_by_name():
    counts = {"glowing": 70, "plain": 30}
    assert seedsight.check_ratio(counts, "3:1") == seedsight.check_ratio(counts, {"glowing": 3, "plain": 1})
    assert str(seedsight.check_ratio(counts, "1:1")).startswith("does not fit 1:1")
    assert seedsight.check_ratio(counts | {"seed": 5}, {"glowing": 3, "plain": 1}) is None
