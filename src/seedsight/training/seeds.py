"""What `train` does for counting and sorting: a detector of seeds and their classes."""

import numpy as np

from seedsight.detection.detections import box_sizes_px
from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance, shipped_path
from seedsight.errors import InputError
from seedsight.training.detector import train_detector
from seedsight.training.lesson import Lesson, identity_of
from seedsight.training.recipes import recipe_for
from seedsight.training.scenes import scenes_at_own_size

DEFAULT_NETWORKS = {"count": "centres", "sort": "centres-belt"}


def teach_seeds(lesson: Lesson) -> ModelFile:
    start = lesson.starting_model(shipped_path("belt" if lesson.job == "sort" else "seeds"))
    network = lesson.network or (start.info.network if start else DEFAULT_NETWORKS[lesson.job])
    recipe = recipe_for(network)
    if recipe.output == "classes":
        raise InputError(f"{network} judges whole tray cells, so it needs --job tray")
    training, validation = lesson.read_split()
    if recipe.only_class:
        training, validation = training.only(recipe.only_class), validation.only(recipe.only_class)
    seed_px = float(np.median(np.concatenate([box_sizes_px(photo.boxes) for photo in training.photos])))
    lesson.on_note(f"seeds are about {seed_px:.0f} px across; classes: {', '.join(training.classes)}")

    training_scenes, validation_scenes = (
        lesson.reported(scenes_at_own_size(labels, seed_px, recipe.preprocessing))
        for labels in (training, validation)
    )
    info = ModelInfo(
        job=lesson.job,
        network=network,
        output=recipe.output,
        classes=training.classes,
        preprocessing=recipe.preprocessing,
        seed_px=seed_px,
        mirrored=lesson.job == "count" and recipe.output == "centres",
        provenance=Provenance(data=lesson.data.resolve().name),
    )
    megapixels = sum(scene.pixels.size for scene in validation_scenes) / 3e6
    settings = lesson.settings(start, (network, identity_of(training)), finishing_s=6 + 0.6 * megapixels)
    return train_detector(training_scenes, validation_scenes, info, settings, recipe)
