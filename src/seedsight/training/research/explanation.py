"""What `explain` shows: why a model answered as it did on a photo, and where it goes wrong."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np

from seedsight.detection.classifier import Classifier
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import read_model
from seedsight.detection.runtime import open_and_try
from seedsight.detection.sizing import estimate_seed_px
from seedsight.errors import InputError
from seedsight.evaluation.metrics import by_overlap
from seedsight.labels.scene import Scene
from seedsight.media.charts import picture_uri
from seedsight.media.depth import as_rgb, to_8bit
from seedsight.media.photos import read_photo
from seedsight.operation.evaluating import read_job_labels
from seedsight.records.reports.pages import render_page
from seedsight.training.data.model_scenes import middle_of, model_scenes
from seedsight.training.engine.export import rebuilt
from seedsight.training.research.grad_cam import STRONG_FROM, WEAK_BELOW, ForwardPass, HeatMap
from seedsight.trays.grid import GridError
from seedsight.trays.inspection import working_cell_px
from seedsight.trays.seed_counts import split_pairs
from seedsight.trays.views import cell_view, cut_cells, read_tray, tray_view

MAX_SIDE_PX = 768
CELLS_OF_A_TRAY = 4
MAPS_A_LAYER = 8
SHOWN_MISTAKES = 48
MISTAKE_SEEDS_ACROSS = 5


@dataclass(frozen=True)
class Explanation:
    title: str
    answer: str
    picture: np.ndarray
    heats: list[HeatMap]
    feature_maps: dict[str, np.ndarray]

    def describe(self) -> str:
        lines = [
            f"{heat.layer}: {heat.strong_share:.1%} strong, {heat.weak_share:.1%} weak" for heat in self.heats
        ]
        return "\n  ".join([f"{self.title}: {self.answer}", *lines])

    def to_json(self) -> dict[str, object]:
        layers = {heat.layer: {"strong": heat.strong_share, "weak": heat.weak_share} for heat in self.heats}
        return {"part": self.title, "answer": self.answer, "layers": layers}


@dataclass(frozen=True)
class Mistake:
    picture: np.ndarray
    """A cell, or the surroundings of a seed in its middle."""
    kind: str
    class_id: int
    """The wrong answer, or the class of a seed that was missed."""
    score: float = 0
    """How sure the model was of a wrong answer."""


class Explainer:
    def __init__(self, path: Path, layers: Sequence[str] = (), class_name: str | None = None) -> None:
        """`layers` may be ["all"]. Without a class, the model's own answer is explained."""
        model = read_model(path)
        self._forward = open_and_try(model, "onnxruntime")
        self.info, self._network, self._layers = model.info, rebuilt(model), list(layers)
        self._one_look_at_a_time = threading.Lock()  # a look hooks into the shared network
        names = [name.casefold() for name in self.info.classes]
        if class_name is not None and class_name.casefold() not in names:
            raise InputError(f"the model has no class '{class_name}', only: {', '.join(self.info.classes)}")
        self._class_id = None if class_name is None else names.index(class_name.casefold())
        # A wrong layer is refused once here, and not for each photo.
        side_px = round(self.info.preprocessing.size_px) if self.info.output == "classes" else 64
        look = ForwardPass(self._network, self.info, np.zeros((side_px, side_px, 3), np.uint8))
        self._stages = look.stages
        self._layers = look.stages if self._layers == ["all"] else self._layers or [look.usual_layer]
        for layer in self._layers:
            look.feature_maps(layer, 1)

    def explain(self, path: Path, cell: tuple[int, ...] | None = None) -> list[Explanation]:
        """A classifier is explained on a cell picture, or on a tray's named or least certain cells."""
        if self.info.output == "classes":
            return [self._explained(title, picture) for title, picture in self._cells(path, cell)]
        if cell:
            raise InputError("only a model that judges whole cells can be explained on one cell")
        picture = self._at_network_scale(path)
        title = "the middle" if max(picture.shape[:2]) > MAX_SIDE_PX else "the whole"
        return [self._explained(title, middle_of(picture, MAX_SIDE_PX))]

    def mistakes(self, folder: Path) -> tuple[list[Mistake], list[str]]:
        """Every disagreement with the labels, the most confident first, and a line for each file left out."""
        labels = read_job_labels(folder, self.info.job)
        loaded = model_scenes(labels, self.info)
        if not (scenes := loaded.scenes):
            raise InputError(f"{folder}: no tray was found in any photo")
        if self.info.output != "classes":
            found = [mistake for scene in scenes for mistake in self._seed_mistakes(scene)]
        else:
            chances = Classifier(self.info, self._forward).probabilities([scene.pixels for scene in scenes])
            found = [
                Mistake(scene.pixels, self._called(scene.class_ids[0], said), said, row[said])
                for scene, row, said in zip(scenes, chances, chances.argmax(axis=1), strict=True)
                if said != scene.class_ids[0]
            ]
        return sorted(found, key=lambda mistake: -mistake.score), labels.problems + loaded.problems

    def heat_of(self, mistake: Mistake) -> HeatMap:
        look = ForwardPass(self._network, self.info, mistake.picture)
        return look.grad_cam(self._layers[0], look.evidence(mistake.class_id, middle_only=True))

    def _explained(self, title: str, picture: np.ndarray) -> Explanation:
        with self._one_look_at_a_time:
            look = ForwardPass(self._network, self.info, picture)
        if self.info.output == "classes":
            chances = look.output.detach().softmax(0)
            answer = f"{self.info.classes[chances.argmax()]} ({chances.max():.0%})"
        else:
            answer = str(self._detector.detect(picture, seed_px=self.info.preprocessing.size_px))
        evidence = look.evidence(self._class_id)
        heats = [look.grad_cam(layer, evidence) for layer in self._layers]
        maps = {layer: look.feature_maps(layer, MAPS_A_LAYER) for layer in self._stages + self._layers}
        return Explanation(title, answer, picture, heats, maps)

    @property
    def _detector(self) -> Detector:
        return Detector(self.info, self._forward)

    def _at_network_scale(self, path: Path) -> np.ndarray:
        if self.info.job == "tray":
            tray = read_tray(path, lambda grid: working_cell_px(self.info, grid))
            cell_px = working_cell_px(self.info, tray.grid)
            return tray_view(self.info, tray.pixels, tray.grid, cell_px)
        pixels, preprocessing = as_rgb(to_8bit(read_photo(path))), self.info.preprocessing
        return preprocessing.resize(pixels, preprocessing.size_px / estimate_seed_px(self._detector, pixels))

    def _cells(self, path: Path, cell: tuple[int, ...] | None) -> list[tuple[str, np.ndarray]]:
        classifier = Classifier(self.info, self._forward)
        try:
            tray = read_tray(path, lambda grid: classifier.side_px)
        except GridError:
            if cell:
                raise
            return [("the whole, taken as one cell", cell_view(self.info, read_photo(path)))]
        rows, columns = tray.grid.rows, tray.grid.columns
        cells = cut_cells(
            tray_view(self.info, tray.pixels, tray.grid, classifier.side_px), classifier.side_px
        )
        if cell is None:
            chosen = classifier.probabilities(cells).max(axis=1).argsort()[:CELLS_OF_A_TRAY].tolist()
        elif 1 <= cell[0] <= rows and 1 <= cell[1] <= columns:
            chosen = [(cell[0] - 1) * columns + cell[1] - 1]
        else:
            raise InputError(f"the tray has {rows} rows and {columns} columns")
        return [
            (f"row {index // columns + 1}, column {index % columns + 1}", cells[index]) for index in chosen
        ]

    def _seed_mistakes(self, scene: Scene) -> Iterator[Mistake]:
        size_px = self.info.preprocessing.size_px
        seeds = self._detector.detect(scene.pixels, seed_px=size_px)
        if self.info.job == "tray":
            seeds = split_pairs(seeds)
        pairs = by_overlap(seeds.boxes, seeds.scores, scene.boxes).one_to_one()
        true_ids = dict(zip(pairs.found, scene.class_ids[pairs.true], strict=True))

        def around(box: np.ndarray) -> np.ndarray:
            return cv2.getRectSubPix(
                scene.pixels, (round(MISTAKE_SEEDS_ACROSS * size_px),) * 2, box[:2] - 0.5
            )

        for index, (box, said) in enumerate(zip(seeds.boxes, seeds.class_ids, strict=True)):
            if true_ids.get(index) != said:
                yield Mistake(around(box), self._called(true_ids.get(index), said), said, seeds.scores[index])
        for index in np.setdiff1d(np.arange(len(scene.boxes)), pairs.true):
            missed = scene.class_ids[index]
            yield Mistake(around(scene.boxes[index]), f"{self.info.classes[missed]} missed", missed)

    def _called(self, true_id: int | None, said_id: int) -> str:
        true = "nothing labelled" if true_id is None else self.info.classes[true_id]
        return f"{true} called {self.info.classes[said_id]}"


def render_explanation(
    explainer: Explainer, explained: Sequence[tuple[Path, Explanation]], mistakes: Sequence[Mistake] | None
) -> str:
    kinds = Counter(mistake.kind for mistake in mistakes or [])
    # The kinds take turns, so that a common one does not crowd out the others.
    by_kind = [[mistake for mistake in mistakes or [] if mistake.kind == kind] for kind in kinds]
    shown = [mistake for turn in zip_longest(*by_kind) for mistake in turn if mistake][:SHOWN_MISTAKES]
    return render_page(
        "explanation.html",
        network=explainer.info.network,
        explained=explained,
        kinds=None if mistakes is None else kinds,
        gallery=[(mistake, explainer.heat_of(mistake)) for mistake in shown],
        levels=(STRONG_FROM, WEAK_BELOW),
        picture_uri=picture_uri,
        overlay_uri=lambda picture, heat: picture_uri(
            cv2.addWeighted(picture, 0.55, _coloured((255 * heat).astype(np.uint8)), 0.45, 0)
        ),
        map_uri=lambda values: picture_uri(_coloured(values)),
    )


def _coloured(values: np.ndarray) -> np.ndarray:
    """The blue to red scale of the tray paper's figures."""
    return cv2.cvtColor(cv2.applyColorMap(values, cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)
