import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from seedsight import InputError, SeedsightError, train, write_picture
from seedsight.cli.main import app
from seedsight.detection.model_file import read_model, shipped_path
from seedsight.detection.runtime import open_runtime
from seedsight.simulation.render.loose import render_loose_seeds
from seedsight.training.config import TrainingConfig
from seedsight.training.engine.export import build_network, export, rebuilt, torch_forward, write_model
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.recipes import recipe_for
from seedsight.training.research.comparison import compare_networks
from seedsight.training.research.compressing import quantise, quantise_model
from seedsight.training.research.explanation import Explainer
from seedsight.training.research.pruning import prune

SMALL_RESNET = "cbam-resnet45+filters=128+keep=0.15"


def run(*arguments):
    """In this process, since each new one would spend seconds importing PyTorch."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    for number in range(4):
        scene = render_loose_seeds(np.random.default_rng(number), 192, 24, 14, False, 0, 0)
        write_picture(folder / f"{number}.png", scene.pixels)
        np.savetxt(folder / f"{number}.txt", np.c_[0 * scene.class_ids, scene.boxes / 192], "%d %f %f %f %f")
    (folder / "classes.txt").write_text("seed\n")
    return folder


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    for number in range(24):
        rng = np.random.default_rng(number)
        pixels = rng.normal(50, 10, (8, 8, 3)).repeat(8, 0).repeat(8, 1)
        top, left = rng.integers(8, 30, 2)
        pixels[top : top + 24, left : left + 24] += np.array([150, 120, 0]) * (number % 2)
        write_picture(folder / ("empty", "<b>seeded")[number % 2] / f"{number}.png", pixels.astype(np.uint8))
    return folder


@pytest.fixture(scope="module")
def compared(cells, tmp_path_factory):
    out = tmp_path_factory.mktemp("compared")
    arguments = "compare", cells, "--job", "tray", "--network", SMALL_RESNET, "--steps", 70, "--points", 2
    return out, arguments, run(*arguments, "--out", out, "--json")


def test_compare_reports_and_does_not_train_twice(compared):
    out, arguments, [row] = compared
    assert (row["accuracy"], row["steps"], row["spread"]) == (1, 70, None)
    assert b"attention_resnet.py" not in (out / SMALL_RESNET / "seed-0/model.onnx").read_bytes()
    assert (out / "report.html").read_text().count("data:image/png") == 3
    assert run(*arguments, "--out", out, "--json") == [row]
    with pytest.raises(InputError, match="another budget"):
        run(*arguments, "--steps", 71, "--out", out)


def test_compare_does_not_write_over_another_table(compared, seeds, tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    for out in (compared[0], tmp_path):
        with pytest.raises(InputError, match=r"table\.csv .* --overwrite"):
            run("compare", seeds, "--network", "centres", "--steps", 1, "--out", out)
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_an_interrupted_comparison_resumes_with_its_curves(seeds, tmp_path):
    def interrupt(progress):
        if progress.steps == 3:
            raise KeyboardInterrupt

    config, seen = TrainingConfig(seeds, "sort", tmp_path, steps=4), []
    with pytest.raises(KeyboardInterrupt):
        compare_networks(replace(config, on_progress=interrupt), ["centres-belt"], seeds=2, points=2)
    runs = compare_networks(replace(config, on_progress=seen.append), ["centres-belt"], seeds=2, points=2)
    assert [progress.steps for progress in seen] == [4, 1, 2, 3, 4]
    assert [(list(run.losses), list(run.scores)) for run in runs] == [([1, 2, 3, 4], [2, 4])] * 2
    assert runs[0].result.confusion[0] != [0, 0] and not runs[0].converged


def test_a_classifier_is_explained_with_its_mistakes(compared, cells, tmp_path):
    model = compared[0] / SMALL_RESNET / "seed-0" / "model.onnx"
    labelled = tmp_path / "labelled"
    for source, target in (
        ("empty/0", "empty/a"),
        ("<b>seeded/1", "empty/b"),
        ("<b>seeded/3", "<b>seeded/c"),
    ):
        (labelled / target).parent.mkdir(parents=True, exist_ok=True)
        (labelled / f"{target}.png").write_bytes((cells / f"{source}.png").read_bytes())
    options = "--model", model, "--layer", "all", "--mistakes", labelled, "--out", tmp_path / "page.html"
    photo, summary = run("explain", labelled / "empty/b.png", *options, "--json")
    assert list(photo["layers"]) == ["conv1", "maxpool", "layer1", "layer2"]
    strong, weak = photo["layers"]["layer2"].values()
    assert photo["answer"].startswith("<b>seeded") and 0 < strong < 1 - weak < 1
    assert summary == {"mistakes": {"empty called <b>seeded": 1}}
    assert "<b>seeded" not in (tmp_path / "page.html").read_text()


def test_a_detector_is_explained_by_its_seeds(seeds):
    explainer = Explainer(shipped_path("seeds"))
    [one] = explainer.explain(seeds / "0.png")
    x, y = (np.loadtxt(seeds / "0.txt")[:, 1:3] * len(one.picture)).astype(int).T
    assert one.heats[0].values[y, x].mean() > 3 * one.heats[0].values.mean()
    with pytest.raises(InputError, match="try stem"):
        Explainer(shipped_path("seeds"), ["layer9"])


def test_a_pruned_model_is_smaller_and_can_be_explained(seeds, tmp_path):
    out = tmp_path / "pruned.onnx"
    [figures] = run(
        "compress", "prune", shipped_path("belt"), seeds, "--keep", 0.5, "--steps", 3, "--out", out, "--json"
    )
    assert figures["after"]["megabytes"] < 0.5 * figures["before"]["megabytes"]
    assert Explainer(out).info.network == "centres-light+keep=0.5"


def test_int8_is_saved_only_if_it_decides_alike(seeds, tmp_path):
    config = TrainingConfig(seeds, "count", tmp_path / "int8.onnx")
    with pytest.raises(SeedsightError, match="not saved"):
        quantise_model(shipped_path("teaching"), config, min_agreement=1.01)
    assert not config.out.exists()
    result = quantise_model(shipped_path("teaching"), config, min_agreement=0.9)
    assert result.after.megabytes < 0.5 * result.before.megabytes
    assert result.after.score > result.before.score - 0.05 > 0.5
    assert read_model(config.out).info.network == "centres+int8"


def test_a_model_with_outlines_and_classes_is_explained_pruned_and_quantised(seeds, tmp_path):
    shipped = read_model(shipped_path("seeds"))
    info, path = shipped.info.model_copy(update={"classes": ("seed", "weed")}), tmp_path / "two.onnx"
    network = build_network(recipe_for("outlines"), info, LoopConfig(start_from=shipped))
    write_model(export(network, info), path)
    [heat] = Explainer(path).explain(seeds / "0.png")[0].heats
    assert heat.layer.startswith("merge") and heat.strong_share > 0
    batch = np.zeros((1, 3, 64, 64), np.float32)
    scene = render_loose_seeds(np.random.default_rng(0), 96, 24, 4)
    for smaller in (quantise(read_model(path), [scene]), export(prune(network, info, 0.5), info)):
        assert len(smaller.content) < 0.4 * len(shipped.content)
        assert open_runtime(smaller)(batch).shape == open_runtime(read_model(path))(batch).shape


def test_a_model_that_0_3_0_pruned_is_rebuilt_with_its_weights_and_trains(seeds, tmp_path):
    path = Path(__file__).parents[1] / "released/0.3.0/pruned-model/model.onnx"
    model, batch = read_model(path), np.random.default_rng(0).random((1, 1, 48, 64), np.float32)
    stored = open_runtime(model, "onnxruntime")(batch)
    assert torch_forward(rebuilt(model))(batch) == pytest.approx(stored, abs=1e-3)
    trained = read_model(train(seeds, tmp_path / "further.onnx", start_from=path, steps=2).path)
    assert (trained.info.job, trained.info.network) == ("sort", "centres-belt+keep=0.4")
    assert open_runtime(trained, "onnxruntime")(batch) != pytest.approx(stored, abs=1e-3)
