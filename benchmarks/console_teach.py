"""Teaching as the console does it: python benchmarks/console_teach.py [../shared] [--minutes 2]

All of trays/train is added to a crop, and the 3 photos that the console puts first are corrected. A script
stands in for the operator: it taps where the set's labels differ from the marks, and sizes the marks.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from seedsight.console.teach.comparison import latest_comparison
from seedsight.console.teach.crops import Crop, Crops
from seedsight.console.teach.mark_editor import SIZE_STEP
from seedsight.console.teach.trainings import Trainings
from seedsight.console.workers import Workers
from seedsight.console.workspace import open_workspace
from seedsight.detection.detections import box_sizes_px
from seedsight.evaluation.trays import score_trays
from seedsight.labels.dataset import read_labels
from seedsight.trays.inspection import TrayInspector


def correct(crop: Crop, name: str, true_boxes: np.ndarray) -> int:
    """Return the number of presses."""
    marks, true_px = crop.marks[name], float(np.median(box_sizes_px(true_boxes)))
    steps = round(np.log(true_px / marks.seed_px) / np.log(SIZE_STEP))
    marks, unmarked, wrong = marks.resized(SIZE_STEP**steps), list(true_boxes[:, :2]), []
    for centre in marks.boxes[:, :2]:
        distances_px = [np.linalg.norm(centre - seed) for seed in unmarked]
        if min(distances_px, default=np.inf) < true_px / 2:
            unmarked.pop(int(np.argmin(distances_px)))
        else:
            wrong.append(centre)
    for x, y in wrong:
        marks = marks.tapped(float(x), float(y), 0)
    for point in unmarked:
        # A seed that lies under another's mark is tapped on its free side.
        nearest = min(marks.boxes[:, :2], key=lambda centre: np.linalg.norm(centre - point), default=point)
        away = (point - nearest + 0.01) / np.linalg.norm(point - nearest + 0.01)
        while len((tapped := marks.tapped(*point.tolist(), 0)).seeds) < len(marks.seeds):
            point = point + away
        marks = tapped
    crop.edit(name, lambda _: marks)
    crop.confirm(name)
    print(f"{name}: {len(wrong)} marks removed, {len(unmarked)} added, resized {steps:+} steps; ", end="")
    print(f"{len(marks.seeds)} marks for {len(true_boxes)} labels; used for {crop.marks[name].use}")
    return len(wrong) + len(unmarked) + abs(steps)


def main(data: Path, minutes: float, folder: Path) -> None:
    labelled = {photo.path.name: photo for photo in read_labels(data / "train").photos}
    with open_workspace(folder) as workspace, Workers() as workers:
        crops, trainings = Crops(workspace), Trainings(workers)
        crop = crops.create("vegetables", "tray")
        problems = crop.add(
            [Path(shutil.copy(photo.path, workspace.new_scratch())) for photo in labelled.values()]
        )
        presses = sum(correct(crop, name, labelled[name].boxes) for name in [*crop.in_order()][:3])
        print(f"{presses} presses; photos refused: {problems or 'none'}")
        started_s = time.monotonic()
        trainings.start(crop, minutes)
        while trainings.current.running:
            time.sleep(0.2)
        assert trainings.current.error is None, trainings.current.error
        print(f"Trained and compared in {time.monotonic() - started_s:.0f} s")
        comparison = latest_comparison(crop)
        test = read_labels(data / "test")
        models = None, crop.training_folder(comparison.lesson) / "model.onnx"
        for side, model in zip(("old", "new"), models, strict=True):
            evaluation = score_trays(TrayInspector.load(model), test)
            print(
                f"{side} model:",
                ", ".join(f"{name} {value:.4g}" for name, value in evaluation.figures.items()),
            )
            print(*evaluation.problems, sep="\n", end="")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("shared", type=Path, nargs="?", default=Path("../shared"))
    options.add_argument("--minutes", type=float, default=2)
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen.shared / "data" / "trays", chosen.minutes, Path(scratch))
