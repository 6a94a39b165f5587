"""From a folder of labelled photos to a model file."""

from dataclasses import replace

from seedsight.detection.model_file import ModelFile, read_model
from seedsight.detection.runtime import open_and_try
from seedsight.files import refuse_existing, refuse_wrong_kind
from seedsight.training.lesson import Lesson


def teach(lesson: Lesson) -> ModelFile:
    """Train a model and save it. Run again after an interruption, it carries on where it stopped."""
    refuse_wrong_kind(lesson.out, folder=False)
    refuse_existing(lesson.out, lesson.overwrite)
    if lesson.start_from:
        open_and_try(read_model(lesson.start_from), "onnxruntime")
    lesson = replace(lesson, split=lesson.read_split())
    lesson.out.parent.mkdir(parents=True, exist_ok=True)
    # These load PyTorch, which takes seconds that bad labels should not wait for.
    from seedsight.training.export import write_model
    from seedsight.training.seeds import teach_seeds
    from seedsight.training.trays import teach_tray

    model = (teach_tray if lesson.job == "tray" else teach_seeds)(lesson)
    write_model(model, lesson.out)
    lesson.second_checkpoint_path.unlink(missing_ok=True)
    lesson.checkpoint_path.unlink(missing_ok=True)
    return model
