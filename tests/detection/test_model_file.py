import json

import numpy as np
import onnx
import pytest

from seedsight import Detector, SeedsightError, TrayInspector
from seedsight.detection import model_file
from seedsight.detection.model_file import parse_model, read_model, shipped_path, with_info


def from_a_newer_version(graph):
    metadata = json.loads(graph.metadata_props[0].value)
    graph.metadata_props[0].value = json.dumps(metadata | {"format_version": 99})


def without_metadata(graph):
    del graph.metadata_props[:]


def with_weights_in_another_file(graph):
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], "other.bin")


def with_a_constant_in_another_file(graph):
    constant = next(node for node in graph.graph.node if node.op_type == "Constant")
    onnx.external_data_helper.set_external_data(constant.attribute[0].t, "other.bin")


def with_a_custom_operator(graph):
    graph.graph.node[-1].domain = "plug.in"


def with_erased_weights(graph):
    weights = graph.graph.initializer[0]
    weights.raw_data = b"\xff" * len(weights.raw_data)


def without_a_layer(graph):
    del graph.graph.node[2]


def with_another_class(graph):
    metadata = json.loads(graph.metadata_props[0].value)
    graph.metadata_props[0].value = json.dumps(metadata | {"classes": ["one", "two"]})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (from_a_newer_version, "newer seedsight"),
        (without_metadata, "not a seedsight model"),
        (with_weights_in_another_file, "other files"),
        (with_a_constant_in_another_file, "other files"),
        (with_a_custom_operator, "not a standard"),
        (with_erased_weights, "not numbers"),
        (without_a_layer, "damaged"),
        (with_another_class, "damaged"),
    ],
)
def test_an_unusable_model_is_refused_by_name(tmp_path, change, cause):
    graph = onnx.load(shipped_path("teaching"))  # It has no checksum, which would catch every change first.
    change(graph)
    (tmp_path / "mine.onnx").write_bytes(graph.SerializeToString())
    with pytest.raises(SeedsightError, match=f"mine.onnx.*{cause}"):
        Detector.load(tmp_path / "mine.onnx")


@pytest.mark.parametrize("kept_bytes", [0, 5000])
def test_a_truncated_model_is_refused(tmp_path, kept_bytes):
    (tmp_path / "cut.onnx").write_bytes(shipped_path("belt").read_bytes()[:kept_bytes])
    with pytest.raises(SeedsightError, match=r"cut\.onnx: damaged"):
        Detector.load(tmp_path / "cut.onnx")


@pytest.mark.parametrize(
    "change",
    [
        {"format_version": float("inf")},
        {"classes": ["one", "two"]},
        {"seed_px": 1e30},
        {"doubt": [0.6, 0.2]},
        {"doubt": [-3, 9]},
        {"class_offsets": [1e30]},
        {"preprocessing": {"size_px": 1024}},
        {"preprocessing": {"size_px": 14, "gamma": 1e30}},
        {"preprocessing": {"size_px": 14, "grey": True}},
        {"preprocessing": {"size_px": 14, "multiple_px": 1}},
    ],
    ids=str,
)
def test_absurd_metadata_is_refused_before_any_tray_is_judged(tmp_path, change):
    graph = onnx.load(shipped_path("tray"))
    graph.metadata_props[0].value = json.dumps(json.loads(graph.metadata_props[0].value) | change)
    onnx.save(graph, tmp_path / "mine.onnx")
    with pytest.raises(SeedsightError, match=r"mine\.onnx: damaged"):
        TrayInspector.load(tmp_path / "mine.onnx")


def with_a_bit_flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def test_a_saved_model_is_refused_once_any_bit_has_changed():
    model = read_model(shipped_path("belt"))
    content = with_info(model.content, model.info)
    assert parse_model(content, "mine.onnx").info.threshold == 0.37
    in_weights = np.random.default_rng(0).integers(0, len(content) - 100, 100).tolist()
    for place in [*in_weights, content.index(b'"threshold":0.37') + 14, len(content) - 1]:
        with pytest.raises(SeedsightError, match=r"mine\.onnx: damaged"):
            parse_model(with_a_bit_flipped(content, place), "mine.onnx")


@pytest.mark.parametrize("name", ["belt", "teaching"])
def test_a_damaged_installation_is_refused(tmp_path, monkeypatch, name):
    (tmp_path / f"{name}.onnx").write_bytes(with_a_bit_flipped(shipped_path(name).read_bytes(), 40_000))
    monkeypatch.setattr(model_file, "_SHIPPED_FOLDER", tmp_path)
    with pytest.raises(SeedsightError, match="install seedsight again"):
        Detector.load(shipped_path(name))


def test_a_file_that_outgrows_the_memory_is_named(monkeypatch):
    monkeypatch.setattr("pathlib.Path.read_bytes", lambda _: bytes(2**60))
    with pytest.raises(SeedsightError, match=r"belt\.onnx: too large for the memory"):
        Detector.load()


def test_the_shipped_weights_are_small_and_learnt_from_rendered_scenes():
    files = list(shipped_path("belt").parent.glob("*.onnx"))
    assert sum(file.stat().st_size for file in files) < 10_000_000
    assert {read_model(file).info.provenance.data for file in files} == {"rendered scenes"}
