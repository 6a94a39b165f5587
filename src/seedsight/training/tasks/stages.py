"""The two stages of every teaching: learn and validate, then learn from the validation photos too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from torch import nn

from seedsight.detection.model_file import ModelFile, ModelInfo
from seedsight.labels.scene import Scene
from seedsight.training.config import TrainingConfig
from seedsight.training.engine.export import export, with_history
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.recipe import Recipe

FIRST_STAGE_SHARE = 0.5
_POOR_VALIDATION = 0.8


@dataclass(frozen=True)
class TeachingTask:
    """The pictures, and how this kind of network is fitted and finished."""

    info: ModelInfo
    recipe: Recipe
    training: list[Scene]
    validation: list[Scene]
    fit: Callable[[nn.Module, Sequence[Scene], ModelInfo, Recipe, LoopConfig], Progress]
    finish: Callable[[nn.Module, Sequence[Scene], ModelInfo], tuple[ModelFile, dict[str, float]]]

    def at_rate(self, share: float) -> "TeachingTask":
        """The task at this share of its learning rate. The full rate makes a model forget what it knew."""
        schedule = self.recipe.schedule
        return replace(self, recipe=replace(self.recipe, schedule=lambda spent: share * schedule(spent)))


def train_in_stages(
    network: nn.Module, task: TeachingTask, config: TrainingConfig, settings: LoopConfig
) -> ModelFile:
    """Validate halfway, then learn from the validation photos too: they may be a whole lot of few.

    Photos given with `--val` are never learnt from.
    """
    info, recipe, learnt = task.info, task.recipe, task.training
    share = 1 if config.validation else FIRST_STAGE_SHARE
    progress = task.fit(network, learnt, info, recipe, _stage(settings, Progress(0, 0, 0, 0), share))
    model, figures = task.finish(network, task.validation, info)
    if not config.validation:
        config.on_note("thresholds and figures are set; now learning from the validation photos too")
        if figures["state_right" if info.job == "tray" else "f1"] < _POOR_VALIDATION:
            config.on_note(
                "the validation figures are low, as when those photos show another crop than the rest; "
                "they are from before it was learnt, so check this model on other photos with `evaluate`"
            )
        learnt, done = learnt + task.validation, replace(progress, share=share)
        checkpoint = settings.checkpoint and replace(settings.checkpoint, path=config.second_checkpoint_path)
        # The first stage's weights stand in for a start, so that nothing is fitted afresh, such as anchors.
        second = _stage(replace(settings, checkpoint=checkpoint, start_from=model), done, 1 - share)
        progress = _after(done, task.fit(network, learnt, info, recipe, second), 1 - share)
        model = export(network, model.info)  # the graph that was checked, with new weights
    return with_history(model, settings, progress, (len(learnt), len(task.validation)), figures)


def _stage(settings: LoopConfig, done: Progress, share: float) -> LoopConfig:
    """A share of the budget, to follow what is `done`."""
    return replace(
        settings,
        seconds=settings.seconds * share,
        steps=settings.steps and max(1, round(settings.steps * share)),
        seed=settings.seed + done.steps,
        on_progress=lambda progress: settings.on_progress(_after(done, progress, share)),
    )


def _after(done: Progress, stage: Progress, share: float) -> Progress:
    return Progress(
        done.share + share * stage.share, done.steps + stage.steps, done.spent_s + stage.spent_s, stage.loss
    )
