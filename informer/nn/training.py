"""The training loop: rounds of steps, each ending in a validation score and a checkpoint."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed, nn

from informer.errors import InformerError
from informer.nn.memory import reused_memory
from informer.nn.settings import OptimiserSettings
from informer.nn.step import Step
from informer.nn.windows import Batch, Samples
from informer.progress import Tracker, progress_bar

logger = logging.getLogger(__name__)

STEPS_BETWEEN_READINGS = 20  # of the loss, since reading it waits for the device
ROUNDS = 8  # of a cosine schedule; under the paper's schedule a round is an epoch
Weights = dict[str, Tensor]


def learning_rate(train: OptimiserSettings, step: int, total: int, per_epoch: int) -> float:
    if train.schedule == "halving":
        return float(train.learning_rate * 0.5 ** max(0, step // per_epoch - 1))
    warm_up = min(1.0, (step + 1) / (0.05 * total))
    return train.learning_rate * warm_up * (1 + math.cos(math.pi * step / total)) / 2


@reused_memory()
def train_network(
    network: nn.Module,
    loss: Callable[[Batch], Tensor],
    samples: Samples,
    score: Callable[[], float],
    train: OptimiserSettings,
    tracker: Tracker,
) -> None:
    """Trains `network` and leaves it with the weights that had the lowest `score`.

    Randomness is drawn afresh from the seed in every round, so a run that resumes from a
    checkpoint ends with the same weights as one that was never interrupted.
    """
    size = min(train.batch_size, len(samples))
    per_epoch = len(samples) // size
    total = min(train.epochs * per_epoch, train.max_steps or train.epochs * per_epoch)
    per_round = per_epoch if train.schedule == "halving" else math.ceil(total / ROUNDS)
    step = Step(network, lambda indices: loss(samples.batch(indices)), train)
    batches = _shuffled(samples.windows.tensor(samples.indices), size, total, train.seed)
    scores, best = _resume(tracker.checkpoint, network, step)

    with progress_bar(tracker.title, total, len(scores) * per_round) as progress:
        for first in range(len(scores) * per_round, total, per_round):
            if scores and len(scores) - 1 - scores.index(min(scores)) >= train.patience:
                break
            torch.manual_seed(train.seed * 1_000_003 + first)
            network.train()
            losses, last = torch.zeros((), device=step.device), min(first + per_round, total)
            for i in range(first, last):
                losses += step(batches[i], learning_rate(train, i, total, per_epoch))
                if (i + 1) % STEPS_BETWEEN_READINGS == 0 or i + 1 == last:
                    mean = _finite(float(losses) / (i + 1 - first), "training", i + 1)
                    progress.set_postfix(loss=mean, refresh=False)
                progress.update()
            network.eval()
            _share_buffers(network)
            with torch.no_grad():
                scores.append(_finite(score(), "validation", last))
            if scores[-1] == min(scores):
                best = {name: value.clone() for name, value in network.state_dict().items()}
            tracker.log(last, {"train_loss": mean, "validation_loss": scores[-1]})
            logger.debug("%s: step %d of %d, loss %.4f", tracker.title, last, total, mean)
            _save(tracker.checkpoint, network, step, scores, best)
    network.load_state_dict(best)
    network.eval()


def _shuffled(indices: Tensor, size: int, steps: int, seed: int) -> Tensor:
    """(steps, size): shuffled epochs, one after another."""
    generator, whole = torch.Generator().manual_seed(seed), len(indices) // size * size
    epochs = range(math.ceil(steps * size / whole))
    order = torch.cat([torch.randperm(len(indices), generator=generator)[:whole] for _ in epochs])
    return indices[order[: steps * size].to(indices.device)].view(steps, size)


def _finite(loss: float, kind: str, step: int) -> float:
    if not math.isfinite(loss):
        raise InformerError(
            f"The {kind} loss is not finite ({loss}) by step {step}; lower train.learning_rate, "
            "or look for extreme values in the data."
        )
    return loss


def _share_buffers(network: nn.Module) -> None:
    """Every process must score the same network, or they would stop in different rounds."""
    for buffer in network.buffers() if distributed.is_initialized() else []:
        distributed.broadcast(buffer, 0)


def _save(
    path: Path | None, network: nn.Module, step: Step, scores: list[float], best: Weights
) -> None:
    if path is None:
        return
    groups = {"now": network.state_dict(), "best": best, **step.optimizer.state_dict()["state"]}
    if step.muon:
        groups["muon"] = {"momentum": step.muon.momentum}
    flat = {f"{group}:{key}": value for group in groups for key, value in groups[group].items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(
        flat | {"scores:": torch.tensor(scores, dtype=torch.float64)}, path.with_suffix(".part")
    )
    path.with_suffix(".part").replace(path)


def _resume(path: Path | None, network: nn.Module, step: Step) -> tuple[list[float], Weights]:
    if path is None or not path.exists():
        return [], {}
    groups: dict[str, Weights] = {}
    for name, value in load_file(path).items():
        group, _, key = name.partition(":")
        groups.setdefault(group, {})[key] = value
    network.load_state_dict(groups["now"])
    if step.muon:
        step.muon.momentum.copy_(groups["muon"]["momentum"])
    adam = step.optimizer
    state = {int(group): values for group, values in groups.items() if group.isdigit()}
    adam.load_state_dict(adam.state_dict() | {"state": state})
    adam.param_groups[0]["lr"] = step.rate  # loading copies it, and the schedule writes to this one
    return groups["scores"][""].tolist(), groups["best"]
