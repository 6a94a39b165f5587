"""Scoring a counting model on labelled photos."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from seedsight.counting.counter import GLOW_CLASSES, SeedCounter
from seedsight.counting.glow import judge_glow, seed_colours
from seedsight.counting.measures import CHANNELS
from seedsight.detection.detections import Detections
from seedsight.detection.sizing import find_seeds
from seedsight.errors import InputError
from seedsight.evaluation.metrics import score_detections
from seedsight.evaluation.result import Evaluation
from seedsight.labels.labelled import LabelSet
from seedsight.media.batch import results_and_problems
from seedsight.media.photos import read_photo

CURVE_THRESHOLD = 0.02
"""Detections down to this confidence go into the curves and AP50."""


def score_seeds(
    counter: SeedCounter, labels: LabelSet, *, seed_px: float | None = None, within_px: float | None = None
) -> Evaluation:
    """Find seeds as `count` does and score them. Classes are matched by name."""
    info = counter.detector.info
    by_glow = not counter.taught and {name.casefold() for name in labels.classes} == set(GLOW_CLASSES)
    labels = labels.with_classes(GLOW_CLASSES) if by_glow else in_model_classes(labels, counter.classes)

    def find(path: Path) -> Detections:
        pixels = read_photo(path)
        found = find_seeds(counter.detector, pixels, seed_px, faintest=min(CURVE_THRESHOLD, info.threshold))
        seeds = found.candidates
        return _classed_by_glow(pixels, seeds, info.threshold) if by_glow else seeds

    started_s = time.perf_counter()
    found, problems = results_and_problems(find, [photo.path for photo in labels.photos])
    elapsed_s = time.perf_counter() - started_s
    if not found:
        raise InputError(problems[0] if problems else "there are no labelled photos to score")
    seeds = list(found.values())
    truth = [photo for photo in labels.photos if photo.path in found]
    unsplit = sum(len(GLOW_CLASSES) in one.class_ids for one in seeds) if by_glow else 0
    classes = (*labels.classes, "not split") if unsplit else labels.classes
    scores = score_detections(seeds, truth, classes, info.threshold, within_px=within_px)
    scores = replace(scores, count_errors=scores.count_errors[:, : len(labels.classes)])
    notes = [*labels.notes]
    if {photo.part for photo in truth} > {"train"}:
        notes.append("the train folder is scored too; for a fair score, name only the val or test folder")
    if labels.holds_points:
        distance = f"{within_px:g} px" if within_px else "half a seed"
        notes.append(f"the labels are points, so a seed is right within {distance} of one, also for AP50")
    figures = {name: getattr(scores, name) for name in ("ap50", "count_error", "count_error_percent")}
    return Evaluation(scores, scores.curves, figures, len(found), elapsed_s / len(found), problems, notes)


def in_model_classes(labels: LabelSet, classes: tuple[str, ...]) -> LabelSet:
    """A model of one class is scored on that class, or on all seeds if the labels do not name it."""
    if len(classes) > 1:
        return labels.with_classes(classes)
    if classes[0].casefold() in map(str.casefold, labels.classes):
        return labels.only(classes[0])
    photos = [replace(photo, class_ids=np.zeros_like(photo.class_ids)) for photo in labels.photos]
    merged = [f"the model has one class, so {', '.join(labels.classes)} all count as {classes[0]}"]
    return LabelSet(photos, classes, labels.problems, labels.notes + merged * (len(labels.classes) > 1))


def _classed_by_glow(pixels: np.ndarray, seeds: Detections, threshold: float) -> Detections:
    """Split the confident seeds as `count` does, and the faint ones at the same level."""
    sure = seeds.scores >= threshold
    glow = judge_glow(pixels, seeds[sure])
    if glow.glowing is None:
        return replace(seeds, class_ids=np.full(len(seeds), len(GLOW_CLASSES)))
    level = float(np.quantile(glow.levels, np.mean(~glow.glowing)))
    glowing = seed_colours(pixels, seeds)[:, CHANNELS.index(glow.channel)] > level
    glowing[sure] = glow.glowing
    return replace(seeds, class_ids=np.where(glowing, 0, 1), classes=GLOW_CLASSES)
