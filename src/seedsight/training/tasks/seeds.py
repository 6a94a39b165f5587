"""What `train` does for counting and sorting: a detector of seeds and their classes."""

import numpy as np

from seedsight.detection.detections import box_sizes_px
from seedsight.detection.lots import OVAL_IN_ITS_BOX
from seedsight.detection.model_file import ModelFile, ModelInfo, Provenance, shipped_path
from seedsight.errors import InputError
from seedsight.training.config import TrainingConfig, identity_of
from seedsight.training.data.scenes import scenes_at_own_size
from seedsight.training.engine.export import build_network
from seedsight.training.networks.recipe import NetworkName
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.detector import finish_detector, fit_detector
from seedsight.training.tasks.outlines import fit_outlines
from seedsight.training.tasks.stages import TeachingTask, train_in_stages

_STARTS = {
    "outlines": shipped_path("seeds"),
    "centres": shipped_path("teaching"),
    "centres-light": shipped_path("belt"),
}


def teach_seeds(config: TrainingConfig) -> ModelFile:
    wanted = config.network or _usual_network(config)
    start = config.starting_model(_STARTS.get(wanted))
    network = config.network or (start.info.network if start else wanted)
    recipe = recipe_for(network)
    if recipe.output == "classes":
        raise InputError(f"{network} judges whole tray cells, so it needs --job tray")
    training, validation = config.read_split()
    if recipe.only_class:
        training, validation = training.only(recipe.only_class), validation.only(recipe.only_class)
    seed_px = float(np.median(np.concatenate([box_sizes_px(photo.boxes) for photo in training.photos])))
    config.on_note(f"seeds are about {seed_px:.0f} px across; classes: {', '.join(training.classes)}")

    outlines = NetworkName.parse(network).base == "outlines"
    box_px = recipe.preprocessing.size_px / (OVAL_IN_ITS_BOX if outlines else 1)
    scaling = recipe.preprocessing.model_copy(update={"size_px": box_px})
    training_scenes, validation_scenes = (
        config.reported(scenes_at_own_size(labels, seed_px, scaling)) for labels in (training, validation)
    )
    info = ModelInfo(
        job=config.job,
        network=network,
        output=recipe.output,
        classes=training.classes,
        preprocessing=recipe.preprocessing,
        seed_px=seed_px,
        outlines=outlines,
        mirrored=config.job == "count" and recipe.output == "centres",
        provenance=Provenance(data=config.data.resolve().name),
    )
    fit = fit_outlines if outlines else fit_detector
    task = TeachingTask(info, recipe, training_scenes, validation_scenes, fit, finish_detector)
    megapixels = sum(scene.pixels.size for scene in validation_scenes) / 3e6
    settings = config.settings(start, (network, identity_of(training)), finishing_s=3 + 0.6 * megapixels)
    return train_in_stages(build_network(recipe, info, settings), task, config, settings)


def _usual_network(config: TrainingConfig) -> str:
    """A training that was begun with the usual network of 0.3.0 or earlier ends with it."""
    if config.job == "sort":
        return "centres-belt" if config.was_begun_without("down.2") else "centres-light"
    return "centres" if config.was_begun_without("outline_head") else "outlines"
