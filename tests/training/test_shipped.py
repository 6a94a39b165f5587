from dataclasses import replace

import pytest

from seedsight.detection.model_file import read_model, shipped_path
from seedsight.training.engine.progress import LoopConfig
from seedsight.training.shipped import ShippedModel, train_shipped
from seedsight.training.tasks import outlines, shipped_tray
from seedsight.trays.inspection import TrayInspector


def test_an_interrupted_training_of_the_shipped_weights_carries_on(tmp_path):
    def train(settings):  # starting from the shipped file saves tracing its graph
        settings = replace(settings, start_from=read_model(shipped_path("tray")))
        return shipped_tray.train_shipped_tray(settings, validation_scenes=2)

    models = {"tray": ShippedModel(train, steps=2)}
    steps = []

    def stop_once(name, progress):
        steps.append(progress.steps)
        if len(steps) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_shipped(models, tmp_path, tmp_path / "unfinished", stop_once)
    train_shipped(models, tmp_path, tmp_path / "unfinished", stop_once)
    assert steps == [1, 2]
    assert TrayInspector.load(tmp_path / "tray.onnx").info.provenance.steps == 2
    assert not list((tmp_path / "unfinished").iterdir())


def test_the_shipped_counting_model_fits_the_scenes_that_its_training_draws():
    steps = []
    settings = LoopConfig(steps=1, start_from=read_model(shipped_path("seeds")), on_progress=steps.append)
    model = outlines.train_shipped_seeds(settings, validation_scenes=3)
    assert steps[0].loss < 2.5  # random weights give over 5
    assert model.info.outlines
    assert model.info.provenance.validation["ap50"] > 0.5
