"""What `train --job tray` does: a model that counts seeds from their boxes, or one that names whole cells."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from torch import nn

from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance, read_model, shipped_path
from seedsight.errors import InputError
from seedsight.labels.labelled import LabelSet
from seedsight.labels.scene import Scene
from seedsight.simulation.render.cell_scenes import SCENE_CELL_PX
from seedsight.training.config import TrainingConfig, identity_of
from seedsight.training.data.transplanting import render_bare_soils
from seedsight.training.data.tray_scenes import (
    LabelSummary,
    TrayScene,
    cell_scenes,
    summarise_labels,
    tray_scenes,
)
from seedsight.training.engine.export import build_network
from seedsight.training.networks.lot import first_look
from seedsight.training.networks.recipe import NetworkName, Recipe
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.class_seeds import class_seeds_for, class_that_looks_empty
from seedsight.training.tasks.classifier import finish_classifier, fit_classifier
from seedsight.training.tasks.counted_cells import finish_counted_cells, fit_counted_cells
from seedsight.training.tasks.detector import export_detector, fit_detector
from seedsight.training.tasks.seed_counter import finish_seed_counter, fit_seed_counter, lot_fields
from seedsight.training.tasks.stages import TeachingTask, train_in_stages
from seedsight.training.tasks.tray_thresholds import with_thresholds
from seedsight.trays.cells import lacks_empty_class, seeds_meant_by
from seedsight.trays.doubt import look_range
from seedsight.trays.views import cut_cells

CELL_SEEDS = (4, 15)
"""The range of cell pitches, in seed sizes, at which a network may see a tray."""
_SEED_COUNTERS = ("centres-lot", "centres-tray")
_SMALLEST_SEED_PX, _MOST_ZOOM = 7, 2
_PHOTOS_FOR_FULL_RATE, _LOWEST_RATE, _LOT_RATE = 15, 0.04, 0.3
_STEPS_A_MINUTE, _STEPS_A_SOIL, _MOST_SOILS = 600, 10, 300


def teach_tray(config: TrainingConfig) -> ModelFile:
    training, validation = config.read_split()
    found = summarise_labels(training)
    named_start = read_model(config.start_from) if config.start_from else None
    network = config.network or (named_start.info.network if named_start else _usual_network(config, found))
    recipe = recipe_for(network)
    info = ModelInfo(
        job="tray",
        network=network,
        output=recipe.output,
        classes=found.cell_classes(training) if recipe.output == "classes" else ("seed",),
        preprocessing=recipe.preprocessing,
        seed_px=recipe.preprocessing.size_px,
        class_seeds=class_seeds_for(training.classes, config.class_seeds, named_start),
        mirrored=network == "cells",
        provenance=Provenance(data=config.data.resolve().name),
    )
    whole_cells = recipe.output == "classes" and (found.whole_cells or not recipe.uses_seed_boxes)
    plan = _cell_task if whole_cells else _seed_task
    task = plan(config, (training, validation), found, info, recipe)
    from_shipped = network in _SEED_COUNTERS and not config.from_scratch
    start = named_start or (read_model(shipped_path("tray")) if from_shipped else None)
    megapixels = sum(scene.pixels.size for scene in task.validation) / 3e6
    settings = config.settings(start, (network, identity_of(training)), finishing_s=4 + 0.3 * megapixels)
    if start:
        photos = len(training.photos) + len(validation.photos)
        highest = _LOT_RATE if network == "centres-lot" else 1
        task = task.at_rate(float(np.clip((photos / _PHOTOS_FOR_FULL_RATE) ** 2, _LOWEST_RATE, highest)))
    if start and network == "centres-tray":
        start = first_look(start)
    built = build_network(recipe, task.info, replace(settings, start_from=start))
    return train_in_stages(built, task, config, settings)


def _usual_network(config: TrainingConfig, found: LabelSummary) -> str:
    """A training that was begun with no second look, as all were up to 0.3.0, ends without one."""
    if found.whole_cells:
        return "cells"
    return "centres-tray" if config.was_begun_without("second_head") else "centres-lot"


def _cell_task(
    config: TrainingConfig,
    parts: tuple[LabelSet, LabelSet],
    found: LabelSummary,
    info: ModelInfo,
    recipe: Recipe,
) -> TeachingTask:
    training, validation = (config.reported(cell_scenes(part, found, info)) for part in parts)
    counts = Counter(info.classes[cell.class_ids[0]] for cell in training)
    config.on_note(
        "judging whole cells; learning from " + ", ".join(f"{counts[n]} {n}" for n in info.classes)
    )
    if len(counts) < 2:
        raise InputError("teaching needs cells of at least two classes")
    unstated = lacks_empty_class(info.classes, info.class_seeds) and not config.class_seeds
    if unstated and (empty := class_that_looks_empty(training, info.classes)):
        info = info.model_copy(update={"class_seeds": info.class_seeds | {empty: 0}})
    if reason := lacks_empty_class(info.classes, info.class_seeds):
        config.on_note(f"this model will give no reseed plans: {reason}")
    else:
        reseeded = " or ".join(name for name in info.classes if not seeds_meant_by(name, info.class_seeds))
        config.on_note(f"a cell that is {reseeded} will be reseeded; --class-seeds NAME=N changes that")
    info = info.model_copy(update={"look_range": look_range([cell.pixels for cell in training + validation])})
    return TeachingTask(info, recipe, training, validation, fit_classifier, finish_classifier)


def _seed_task(
    config: TrainingConfig,
    parts: tuple[LabelSet, LabelSet],
    found: LabelSummary,
    info: ModelInfo,
    recipe: Recipe,
) -> TeachingTask:
    if found.whole_cells:
        remedy = "leave out --start-from" if config.start_from else "use --network cells"
        raise InputError(f"{info.network} finds seeds, but these labels mark whole cells; {remedy}")
    as_seeds = [name for name, seeds in info.class_seeds.items() if seeds]
    if not as_seeds:
        raise InputError("only empty cells are labelled; label the other cells too, or each seed")
    if len(as_seeds) > 1:
        config.on_note(
            f"boxes of {' and '.join(as_seeds)} all count as seeds; "
            "if one marks empty cells, name it with --class-seeds NAME=0"
        )
    info = _with_pitch(info, found)
    config.on_note(f"counting seeds, which are about {found.share_of_cell:.0%} of a cell across")
    training, validation = (config.reported(tray_scenes(part, found, info)) for part in parts)
    trays = cast(list[TrayScene], training + validation)
    cells = [cell for tray in trays for cell in cut_cells(tray.pixels, tray.cell_px)]
    info = info.model_copy(update={"look_range": look_range(cells)})
    if info.output == "classes":
        fit = partial(fit_counted_cells, soils=_bare_soils(config, trays[0].cell_px))
        return TeachingTask(info, recipe, training, validation, fit, finish_counted_cells)
    if NetworkName.parse(info.network).base in _SEED_COUNTERS:
        return TeachingTask(info, recipe, training, validation, fit_seed_counter, finish_seed_counter)
    return TeachingTask(info, recipe, training, validation, fit_detector, _finish_general_detector)


def _with_pitch(info: ModelInfo, found: LabelSummary) -> ModelInfo:
    """The model with the cell pitch that it is to work at."""
    if NetworkName.parse(info.network).base == "centres-lot":
        # It knows seeds of many sizes, so it keeps the shipped pitch, and speed, unless they are small.
        zoom = float(np.clip(_SMALLEST_SEED_PX / (found.share_of_cell * SCENE_CELL_PX), 1, _MOST_ZOOM))
        return info.model_copy(update=lot_fields(zoom))
    seeds_across = 1 if info.output == "classes" else float(np.clip(1 / found.share_of_cell, *CELL_SEEDS))
    cell_px = round(info.preprocessing.size_px * seeds_across)
    return info.model_copy(update={"cell_px": cell_px, "tray_cells": found.tray_cells})


def _bare_soils(config: TrainingConfig, cell_px: int) -> list[Scene]:
    steps = min(config.steps or np.inf, _STEPS_A_MINUTE * config.minutes)
    return render_bare_soils(int(np.clip(steps / _STEPS_A_SOIL, 8, _MOST_SOILS)), cell_px)


def _finish_general_detector(
    network: nn.Module, validation: Sequence[Scene], info: ModelInfo
) -> tuple[ModelFile, dict[str, float]]:
    model, exported = export_detector(network, validation[:1], info)
    return with_thresholds(model, exported, cast(Sequence[TrayScene], validation))
