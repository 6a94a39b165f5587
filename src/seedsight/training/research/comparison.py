"""Training several networks on one split. Each run keeps its own folder, so any can be resumed."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel
from torch import nn

from seedsight.detection.model_file import read_model
from seedsight.errors import InputError, SeedsightError
from seedsight.evaluation.measurement import Measurement, measure
from seedsight.files import write_text
from seedsight.labels.labelled import LabelSet
from seedsight.labels.splits import without_copies_of
from seedsight.operation.evaluating import evaluate, read_job_labels
from seedsight.settings import read_json
from seedsight.training.config import TrainingConfig, identity_of
from seedsight.training.engine.checkpoint import Checkpoint
from seedsight.training.engine.export import export, rebuilt, with_changes, write_model
from seedsight.training.engine.loop import training_device
from seedsight.training.engine.progress import Progress
from seedsight.training.recipes import recipe_for
from seedsight.training.teach import teach

FORMAT_VERSION = 1
TABLE_NAME, REPORT_NAME = "table.csv", "report.html"
LOSS_POINTS = 200
LEVEL_WITHIN = 0.005
"""A run has converged if the second half of its training moved the validation score less than this."""


class NetworkRun(BaseModel):
    """One network and seed, as saved in its folder's run.json."""

    format_version: int = FORMAT_VERSION
    network: str
    seed: int
    fingerprint: str
    """Of the photos, labels and budget."""
    device: str = ""
    steps: int = 0
    training_s: float = 0
    losses: dict[int, float] = {}
    snapshot_steps: list[int] = []
    scores: dict[int, float] = {}
    """On the validation photos, by step."""
    result: Measurement | None = None

    @property
    def converged(self) -> bool:
        """False too where there is no curve to judge by."""
        late = [score for step, score in self.scores.items() if step >= 0.45 * self.steps]
        return len(late) > 1 and min(late) > 0 and max(late) - min(late) < LEVEL_WITHIN


def compare_networks(
    config: TrainingConfig,
    networks: Sequence[str],
    *,
    seeds: int = 1,
    test: Path | None = None,
    points: int = 4,
) -> list[NetworkRun]:
    """Train each network from random weights, and score it on `test` or else the validation photos.

    `points` is how often each run is validated. A network that fails is reported, and the others still run.
    """
    for network in networks:
        if recipe_for(network).output == "classes" and config.job != "tray":
            raise InputError(f"{network} judges whole tray cells, so it needs --job tray")
    config = config.with_fixed_split()
    training, validation = config.read_split()
    scored = read_job_labels(test, config.job) if test else validation
    if test:
        config.report_problems(scored.problems)
        scored = replace(scored, problems=[])
        training = without_copies_of(scored, replace(training, notes=[]))
        for note in training.notes:
            config.on_note(note)
        config = replace(config, split=(training, validation))
    photos = [identity_of(labels) for labels in (training, validation, scored)]
    fingerprint = hashlib.sha256(
        repr((photos, config.job, config.minutes, config.steps)).encode()
    ).hexdigest()
    _refuse_another_report(config, fingerprint)
    wanted = [
        _saved_or(NetworkRun(network=network, seed=seed, fingerprint=fingerprint), config)
        for seed in range(seeds)
        for network in dict.fromkeys(networks)
    ]
    for run in wanted:
        config.on_note(f"{run.network}, seed {run.seed}{': done earlier' if run.result else ''}")
        try:
            if not run.result:
                _complete(run, config, scored, points)
            config.report_problems(run.result.problems if run.result else [])
        except SeedsightError as error:
            config.report_problems([f"{run.network}, seed {run.seed}: {error}"])
    return [run for run in wanted if run.result]


def run_folder(out: Path, network: str, seed: int) -> Path:
    return out / quote(network, safe="+=") / f"seed-{seed}"


def read_run(path: Path) -> NetworkRun:
    return read_json(path, NetworkRun, FORMAT_VERSION)


def _refuse_another_report(config: TrainingConfig, fingerprint: str) -> None:
    """Only a comparison that is being carried on writes over its report unasked."""
    written = [path for name in (TABLE_NAME, REPORT_NAME) if (path := config.out / name).exists()]
    if config.overwrite or not written:
        return
    if fingerprint not in {read_run(run).fingerprint for run in config.out.glob("*/seed-*/run.json")}:
        raise InputError(
            f"{written[0]} was made with other photos, another budget of time or steps, or another program; "
            "choose another --out or pass --overwrite"
        )


def _saved_or(new: NetworkRun, config: TrainingConfig) -> NetworkRun:
    folder = run_folder(config.out, new.network, new.seed)
    if (folder / "run.json").exists():
        saved = read_run(folder / "run.json")
        if saved.fingerprint == new.fingerprint:
            return saved
        if not config.overwrite:
            raise InputError(f"{folder} holds a run with other photos or another budget; pass --overwrite")
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} holds other files; choose another --out")
    return new


def _complete(run: NetworkRun, config: TrainingConfig, scored: LabelSet, points: int) -> None:
    """Train, noting the loss and saving the weights at a few points, and then score each of those."""
    folder, validation = run_folder(config.out, run.network, run.seed), config.read_split()[1]
    path, last_point = folder / "model.onnx", -1
    in_training: list[nn.Module] = []

    def save() -> None:
        write_text(folder / "run.json", run.model_dump_json())

    def snapshot_at(step: int) -> Checkpoint:
        return Checkpoint(folder / f"step-{step}.npz", run.fingerprint)

    def on_progress(progress: Progress) -> None:
        nonlocal last_point
        if (point := int(progress.share * LOSS_POINTS)) != last_point:
            last_point, run.losses[progress.steps] = point, round(progress.loss, 5)
            if len(run.snapshot_steps) < int(progress.share * points) < points:
                snapshot_at(progress.steps).save(in_training[-1], [], progress.steps, progress.spent_s)
                run.snapshot_steps.append(progress.steps)
            save()
        config.on_progress(progress)

    if not path.exists():
        run.device = training_device().type
        save()
        own = replace(config, out=path, network=run.network, seed=run.seed, from_scratch=True)
        teach(replace(own, on_progress=on_progress, on_network=in_training.append).from_now())
    # A half-taught network misjudges sizes, which would hide how well it finds seeds.
    write_model(model := with_changes(read_model(path), fixed_size=True), path)
    info = model.info
    run.steps, run.training_s = info.provenance.steps, info.provenance.training_s
    for step in sorted(set(run.snapshot_steps) - set(run.scores)):
        network, snapshot = rebuilt(model), snapshot_at(step)
        snapshot.restore(network, [])
        exported = snapshot.path.with_suffix(".onnx")
        write_model(export(network, info), exported)
        run.scores[step] = evaluate(validation, exported, runtime="onnxruntime").score
        save()
        exported.unlink()
        snapshot.path.unlink()
    result = measure(path, evaluate(scored, path, runtime="onnxruntime"))
    run.scores[run.steps] = (result if scored is validation else evaluate(validation, path)).score
    run.result = result
    save()
