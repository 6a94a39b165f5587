"""What `train` does for counting and sorting: a detector of seeds and their classes."""

from pathlib import Path

import numpy as np

from seedsight.detection.detections import box_sizes_px
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance, shipped_path
from seedsight.detection.runtime import open_runtime
from seedsight.detection.sizing import estimate_seed_px
from seedsight.errors import InputError
from seedsight.labels.labelled import LabelSet
from seedsight.media.batch import results_and_problems
from seedsight.media.depth import as_rgb, to_8bit
from seedsight.media.photos import read_photo
from seedsight.training.config import TrainingConfig, identity_of
from seedsight.training.data.scenes import SEEDS_FOR_OWN_SIZE, scenes_at_own_size
from seedsight.training.engine.export import with_changes
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.detector import train_detector

DEFAULT_NETWORKS = {"count": "centres", "sort": "centres-belt"}
SIZED_PHOTOS = 16


def teach_seeds(config: TrainingConfig) -> ModelFile:
    start = config.starting_model(shipped_path("belt" if config.job == "sort" else "teaching"))
    network = config.network or (start.info.network if start else DEFAULT_NETWORKS[config.job])
    recipe = recipe_for(network)
    if recipe.output == "classes":
        raise InputError(f"{network} judges whole tray cells, so it needs --job tray")
    training, validation = config.read_split()
    if recipe.only_class:
        training, validation = training.only(recipe.only_class), validation.only(recipe.only_class)
    seed_px = float(np.median(np.concatenate([box_sizes_px(photo.boxes) for photo in training.photos])))
    config.on_note(f"seeds are about {seed_px:.0f} px across; classes: {', '.join(training.classes)}")

    training_scenes, validation_scenes = (
        config.reported(scenes_at_own_size(labels, seed_px, recipe.preprocessing))
        for labels in (training, validation)
    )
    info = ModelInfo(
        job=config.job,
        network=network,
        output=recipe.output,
        classes=training.classes,
        preprocessing=recipe.preprocessing,
        seed_px=seed_px,
        mirrored=config.job == "count" and recipe.output == "centres",
        provenance=Provenance(data=config.data.resolve().name),
    )
    megapixels = sum(scene.pixels.size for scene in validation_scenes) / 3e6
    settings = config.settings(start, (network, identity_of(training)), finishing_s=6 + 0.6 * megapixels)
    model = train_detector(training_scenes, validation_scenes, info, settings, recipe)
    if not misjudges_sizes(Detector(model.info, open_runtime(model, "onnxruntime")), validation):
        return model
    if config.job == "count":
        config.on_note(
            f"this model cannot yet tell a seed's size, so it takes seeds to be {seed_px:.0f} px across; "
            "for photos at another scale, teach for longer, or give the seeds' size when you count"
        )
    return with_changes(model, fixed_size=True)


def misjudges_sizes(detector: Detector, labels: LabelSet) -> bool:
    """A briefly taught network also sees seeds at wrong scales, and the search for their size follows it."""
    photos = {photo.path: photo for photo in labels.photos if len(photo.boxes) >= SEEDS_FOR_OWN_SIZE}

    def wrong(path: Path) -> np.ndarray:
        """Whether the size that is searched for is wrong, and whether the usual one is."""
        sizes_px = estimate_seed_px(detector, as_rgb(to_8bit(read_photo(path)))), detector.info.seed_px
        return np.abs(np.log(sizes_px / np.median(box_sizes_px(photos[path].boxes)))) > np.log(1.5)

    outcomes = list(results_and_problems(wrong, list(photos)[:SIZED_PHOTOS])[0].values())
    searched, usual = np.reshape(outcomes, (-1, 2)).sum(axis=0)
    return bool(searched > usual)
