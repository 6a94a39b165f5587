"""Scoring a tray detector by the cells that it gets right, and choosing a threshold by them."""

from collections.abc import Sequence

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.detection.model_file import ModelFile, ModelInfo
from seedsight.evaluation.metrics import Confusion
from seedsight.evaluation.trays import cell_figures, confusion_table
from seedsight.training.data.tray_scenes import TrayScene
from seedsight.training.engine.export import with_changes
from seedsight.trays.cells import COUNTED_STATES
from seedsight.trays.seed_counts import SeedCandidates, count_seeds, find_candidates

USUAL_THRESHOLD, USUAL_DOUBT = 0.47, 0.06
"""The score from which a seed counts, and how far the unsure band reaches to either side of it."""
_MOST_UNSURE = 0.015
_UNKNOWN_SEED_ERRORS = 0.12
"""With more cells wrong, validation shows a seed that the model has yet to learn, and tells nothing."""


def with_thresholds(
    model: ModelFile, detector: Detector, validation: Sequence[TrayScene]
) -> tuple[ModelFile, dict[str, float]]:
    """The model with the thresholds that suit the validation trays, and its figures on them."""
    found = [find_candidates(detector, tray.pixels, tray.cell_px) for tray in validation]
    true = np.concatenate([tray.seed_counts() for tray in validation])
    strongest, second = (np.concatenate([tray.score_at(rank) for tray in found]) for rank in (0, 1))
    threshold = _best_threshold(np.array([strongest, second]), np.array([true > 0, true > 1]))
    doubt = np.quantile(np.abs(strongest - threshold), _MOST_UNSURE).clip(USUAL_DOUBT / 2, USUAL_DOUBT)
    band = round(threshold - doubt, 2), round(threshold + doubt, 2)
    model = with_changes(model, threshold=threshold, doubt=band)
    return model, tray_figures(found, validation, model.info)


def tray_figures(
    found: Sequence[SeedCandidates], trays: Sequence[TrayScene], info: ModelInfo
) -> dict[str, float]:
    """How well the cells' states, from what a detector found in each tray, agree with the labels."""
    true = np.concatenate([tray.seed_counts() for tray in trays])
    verdicts = [count_seeds(tray, info) for tray in found]
    said = np.concatenate([np.where(tray.unsure, 3, tray.seeds.clip(0, 2)) for tray in verdicts])
    return cell_figures(Confusion(COUNTED_STATES, confusion_table(true.clip(0, 2), said, 3)))


def _best_threshold(scores: np.ndarray, true: np.ndarray) -> float:
    """The threshold with the fewest wrong cells, which a few cells can move only a little from the usual.

    Both arrays are (2, cells): for each cell's first seed, and for its second.
    """
    shifts = np.linspace(-0.08, 0.08, 17)
    errors = ((scores >= USUAL_THRESHOLD + shifts[:, None, None]) != true).any(axis=1).sum(axis=1)
    if errors.min() > _UNKNOWN_SEED_ERRORS * true.shape[1]:
        return USUAL_THRESHOLD
    return round(USUAL_THRESHOLD + float(shifts[((errors + 2) * (1 + 80 * shifts**2)).argmin()]), 2)
