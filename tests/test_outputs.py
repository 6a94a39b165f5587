"""What every command does about the place that it writes to."""

import numpy as np
import pytest
from typer.testing import CliRunner

from seedsight.cli.main import app
from seedsight.detection.evaluation import Evaluation
from seedsight.detection.metrics import Confusion
from seedsight.errors import InputError

WRITE_FOLDERS = ["demo", "count", "tray", "evaluate", "sort", "replay", "line", "compare", "optics compare"]
WRITE_FILES = ["train", "calibrate", "report", "explain", "optics plan", "compress prune", "compress int8"]


@pytest.mark.parametrize(
    ("command", "name", "cause"),
    [
        *((f"{command} --out", "notes", "notes is a file") for command in WRITE_FOLDERS),
        *((f"{command} --out", "results", "results is a folder") for command in WRITE_FILES),
        ("serve --workspace", "notes", "notes is a file"),
        ("init", "results", "results is a folder"),
        ("reseed init", "results", "results is a folder"),
        ("count --out", "notes/a/b", "notes is a file"),
        ("train --out", "notes/model.onnx", "notes is a file"),
    ],
)
def test_a_place_of_the_wrong_kind_is_refused_before_anything_else(command, name, cause, tmp_path):
    (tmp_path / "notes").touch()
    (tmp_path / "results").mkdir()
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(app, [*command.split(), str(tmp_path / name)], catch_exceptions=False)


def test_scores_without_curves_leave_no_earlier_curve_beside_them(tmp_path):
    (tmp_path / "precision_recall.png").touch()
    Evaluation(Confusion(("empty",), np.eye(2, dtype=int)), {}, {}, 1, 0.1, [], []).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"scores.json", "confusion.png"}
