"""Train the shipped weights, on rendered scenes alone: `python -m seedsight.training.shipped`.

Run again after an interruption, it carries on where it stopped.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from seedsight.detection.model_file import Job, ModelFile, ModelInfo, Provenance
from seedsight.labels.scene import Scene
from seedsight.simulation.render.loose import render_belt_view, render_loose_seeds
from seedsight.training.data.augmentation import RandomCrops
from seedsight.training.data.scenes import scaled
from seedsight.training.engine.checkpoint import Checkpoint
from seedsight.training.engine.export import write_model
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.recipes import recipe_for
from seedsight.training.tasks.detector import train_detector
from seedsight.training.tasks.grid import train_grid_network
from seedsight.training.tasks.outlines import train_shipped_seeds
from seedsight.training.tasks.shipped_tray import TRAY_STEPS, train_shipped_tray

VALIDATION_SCENES = 200
# Rendered scenes vary in light and focus already.
RENDERED_CROPS = RandomCrops(
    112,
    exposure_spread=0.2,
    tint_spread=0.06,
    gamma_spread=0.12,
    shade_share=0,
    one_class_share=0,
    quarter_turns=True,
)


@dataclass(frozen=True)
class ShippedModel:
    train: Callable[[LoopConfig], ModelFile]
    steps: int


@dataclass(frozen=True)
class RenderedSet:
    """Trains a seed detector on a fixed set of rendered scenes."""

    job: Job
    network: str
    render: Callable[[np.random.Generator], Scene]
    seed_px: float
    """The seed size that rendered scenes are scaled for, and that the model then expects."""
    crops: Callable[[np.random.Generator, Sequence[Scene]], Scene]
    scenes: int
    size_px: float | None = None
    """The size at which the network sees seeds, if not its usual one."""

    def __call__(self, settings: LoopConfig) -> ModelFile:
        recipe = recipe_for(self.network)
        preprocessing = recipe.preprocessing.model_copy(
            update={"size_px": self.size_px} if self.size_px else {}
        )
        recipe = replace(recipe, sample=self.crops, preprocessing=preprocessing, batches_at_once=1)
        rng = np.random.default_rng(0)
        scenes = [scaled(self.render(rng), recipe.preprocessing, self.seed_px) for _ in range(self.scenes)]
        info = ModelInfo(
            job=self.job,
            network=self.network,
            output=recipe.output,
            classes=("seed",),
            preprocessing=recipe.preprocessing,
            seed_px=self.seed_px,
            mirrored=self.job == "count",
            provenance=Provenance(data="rendered scenes"),
        )
        return train_detector(scenes[VALIDATION_SCENES:], scenes[:VALIDATION_SCENES], info, settings, recipe)


SHIPPED = {
    "belt": ShippedModel(
        RenderedSet(
            "sort",
            "centres-light",
            render_belt_view,
            seed_px=32,
            crops=replace(RENDERED_CROPS, side_px=80, zoom_spread=0.05, exposure_spread=0.3),
            scenes=6000,
        ),
        steps=30000,
    ),
    "seeds": ShippedModel(train_shipped_seeds, steps=35000),
    "teaching": ShippedModel(
        RenderedSet(
            "count",
            "centres",
            lambda rng: render_loose_seeds(rng, 208, 33 * rng.lognormal(0, 0.18)),
            seed_px=30,
            size_px=24,
            crops=RENDERED_CROPS,
            scenes=6000,
        ),
        steps=14000,
    ),
    "tray": ShippedModel(train_shipped_tray, steps=TRAY_STEPS),
    "grid": ShippedModel(train_grid_network, steps=20670),
}


def train_shipped(
    models: Mapping[str, ShippedModel],
    out: Path,
    unfinished: Path,
    on_progress: Callable[[str, Progress], None] = lambda name, progress: None,
) -> None:
    """Write each model to `out`. Their states stay in `unfinished` until all are done, so none is redone."""
    checkpoints = {name: Checkpoint(unfinished / f"{name}.npz", f"shipped {name}") for name in models}
    for name, model in models.items():
        settings = LoopConfig(
            steps=model.steps, checkpoint=checkpoints[name], on_progress=partial(on_progress, name)
        )
        write_model(model.train(settings), out / f"{name}.onnx")
    for checkpoint in checkpoints.values():
        checkpoint.path.unlink()


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help=f"Of {', '.join(SHIPPED)}; all by default.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the model files.")] = Path("out/weights"),
    unfinished: Annotated[Path, typer.Option(help="The folder for unfinished work.")] = Path(
        "out/unfinished"
    ),
) -> None:
    def show(name: str, progress: Progress) -> None:
        if progress.steps % 500 == 0:
            print(
                f"{name}: step {progress.steps} of {SHIPPED[name].steps}, loss {progress.loss:.3f}",
                flush=True,
            )

    train_shipped({name: SHIPPED[name] for name in names or SHIPPED}, out, unfinished, show)


if __name__ == "__main__":
    typer.run(main)
