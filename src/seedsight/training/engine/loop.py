"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat

import numpy as np
import torch
from torch import Tensor, nn

from seedsight.errors import SeedsightError
from seedsight.training.engine.progress import LoopConfig, Progress
from seedsight.training.networks.recipe import Recipe

BatchLoss = Callable[[np.random.Generator, float], Tensor]
"""Draws a batch and gives its loss. It is told how much of the budget is spent, 0 to 1."""
CHECKPOINT_EVERY_S = 15


def training_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def to_device(batch: np.ndarray, network: nn.Module) -> Tensor:
    """An input batch where the network is, in the layout that convolutions run fastest on."""
    return torch.from_numpy(batch).to(next(network.parameters()).device, memory_format=torch.channels_last)


def fit(network: nn.Module, batch_loss: BatchLoss, recipe: Recipe, settings: LoopConfig) -> Progress:
    """Lower `batch_loss`. Leaves the network on the CPU, in eval mode."""
    network.to(training_device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = recipe.optimisers(network)
    full_rates = [[group["lr"] for group in optimiser.param_groups] for optimiser in optimisers]
    steps, earlier_s = settings.checkpoint.restore(network, optimisers) if settings.checkpoint else (0, 0.0)
    settings.on_network(network)
    rng = np.random.default_rng([settings.seed, steps])
    started = saved = time.monotonic()

    def position(loss: float) -> Progress:
        spent_s = earlier_s + time.monotonic() - started
        return Progress(
            min(max(spent_s / settings.seconds, steps / (settings.steps or math.inf)), 1),
            steps,
            spent_s,
            loss,
        )

    def save() -> None:
        if settings.checkpoint:
            settings.checkpoint.save(network, optimisers, progress.steps, progress.spent_s)

    progress, loss = position(0.0), 0.0
    try:
        with gradient_steps(network, batch_loss, rng, recipe.batches_at_once) as set_gradients:
            while progress.share < 1:
                loss = set_gradients(progress.share)
                if not math.isfinite(loss):
                    raise SeedsightError(f"training diverged at step {steps}; check the labels")
                _update(optimisers, full_rates, recipe.schedule(progress.share))
                steps += 1
                progress = position(progress.loss + (loss - progress.loss) * (0.05 if progress.loss else 1))
                settings.on_progress(progress)
                if time.monotonic() - saved > CHECKPOINT_EVERY_S:
                    save()
                    saved = time.monotonic()
    finally:
        if math.isfinite(loss):  # a diverged state would only make the next run diverge too
            save()
    network.cpu().eval()
    return progress


def _update(
    optimisers: list[torch.optim.Optimizer], full_rates: list[list[float]], rate_share: float
) -> None:
    for optimiser, rates in zip(optimisers, full_rates, strict=True):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * rate_share
        with _quick_precision(training_device()):
            optimiser.step()


@contextmanager
def gradient_steps(
    network: nn.Module, batch_loss: BatchLoss, rng: np.random.Generator, max_batches: int
) -> Iterator[Callable[[float], float]]:
    """Yield a function that sets the network's gradients from fresh batches and returns their loss.

    A small network's layers are too short to share among cores, so on a CPU each core takes a batch.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    device, threads = weights[0].device, torch.get_num_threads()
    rngs = rng.spawn(min(max_batches, threads) if device.type == "cpu" else 1)

    def one_batch(rng: np.random.Generator, share: float) -> tuple[float, tuple[Tensor, ...]]:
        with _quick_precision(device):
            loss = batch_loss(rng, share) / len(rngs)
        return loss.item(), torch.autograd.grad(loss, weights, materialize_grads=True)

    def step(share: float) -> float:
        others = pool.map(one_batch, rngs[1:], repeat(share))
        losses, gradients = zip(one_batch(rngs[0], share), *others, strict=True)
        for weight, first, *rest in zip(weights, *gradients, strict=True):
            # Fused optimisers need a gradient that is laid out as its weight is.
            weight.grad = torch.empty_like(weight).copy_(sum(rest, first))
        return sum(losses)

    torch.set_num_threads(threads // len(rngs))
    try:
        with ThreadPoolExecutor(
            len(rngs), initializer=torch.set_num_threads, initargs=(threads // len(rngs),)
        ) as pool:
            yield step
    finally:
        torch.set_num_threads(threads)


def _quick_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where it is native. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
