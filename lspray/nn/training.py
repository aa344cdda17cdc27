"""AdamW on batches of examples, for as long as some that are held out gain from it."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from lspray.errors import InputError
from lspray.models.inputs import Index
from lspray.nn.chain import ChainLoss
from lspray.support.devices import reserved_gpus

_GAIN, _LEAST_GAIN = 1e-3, 1e-4  # of the held-out loss, as a fraction and in itself, that count as progress
# A step moves a position's score by that of every weight that feeds it, but a transition only by its own.
_TRANSITION_HASTE = 10


class Schedule(NamedTuple):
    learning_rate: float
    weight_decay: float
    batch_size: int
    max_epochs: int
    patience: int


class Course(NamedTuple):
    """The mean training loss of each epoch; the held-out loss after each that held some out; whether it ended."""

    losses: list[float]
    held_out: list[float]
    converged: bool


def device_for(asked: Any) -> torch.device:
    """Unless one is asked for: the GPU that Ray reserved for this fit, or else the CPU."""
    if asked is None and reserved_gpus() and not torch.cuda.is_available():
        warnings.warn("a GPU is reserved, but this PyTorch finds none; the fit runs on the CPU", stacklevel=3)
    try:
        chosen = torch.device(asked or ("cuda:0" if reserved_gpus() and torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(f"device cannot be {asked!r}: {error}") from None
    return chosen


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """The caller's random numbers go on afterwards as if nothing had drawn any."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.set_rng_state(torch.Generator(gpu).manual_seed(seed).get_state(), gpu)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums are then taken in one order, whatever the machine's cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _AdamW:
    """PyTorch's function of that name. Its class would import the compiler, which takes longer than a small fit."""

    def __init__(self, learnt: list[nn.Parameter], decay: float, haste: float = 1) -> None:
        self._decay, self._haste = decay, haste
        self._states = [(p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device)) for p in learnt]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        used = [state for state in self._states if state[0].grad is not None]
        if not used:
            return
        weights, means, squares, steps = map(list, zip(*used, strict=True))
        gradients = [p.grad.contiguous() for p in weights]
        fixed: Any = {"amsgrad": False, "beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "maximize": False, "fused": True}
        adamw(weights, gradients, means, squares, [], steps, lr=rate * self._haste, weight_decay=self._decay, **fixed)
        for p in weights:
            p.grad = None


def train(
    network: nn.Module,
    losses: Callable[[Index], Iterable[Tensor]],
    judge: Callable[[Index], float],
    parts: tuple[Index, Index],
    schedule: Schedule,
    rng: np.random.Generator,
) -> Course:
    """`losses` gives the sums over the blocks of a batch. `parts` are the examples to learn from, and to `judge` by.

    Training goes back to the epoch that was judged best. All the examples then train for half as many epochs again,
    while the learning rate falls to 0. With none held out, that last stage is the only one, and has `max_epochs`.
    """
    learning, held_out = parts
    if not any(p.requires_grad for p in network.parameters()):
        raise InputError("scorer has no parameter to learn")
    tables = [module.transitions for module in network.children() if isinstance(module, ChainLoss)]
    others = [p for p in network.parameters() if p.requires_grad and not any(p is table for table in tables)]
    optimisers = _AdamW(others, schedule.weight_decay), _AdamW(tables, 0, _TRANSITION_HASTE)
    history, judged = list[float](), list[float]()

    def epoch(examples: Index, first: float, last: float) -> None:
        batches, total = np.array_split(rng.permutation(examples), math.ceil(len(examples) / schedule.batch_size)), 0.0
        network.train()
        for batch, fraction in zip(batches, np.linspace(first, last, len(batches), endpoint=False), strict=True):
            for loss in losses(batch):
                (loss / len(batch)).backward()
                total += loss.item()
            for optimiser in optimisers:
                optimiser.step(schedule.learning_rate * float(fraction))
        network.eval()
        if not math.isfinite(total):
            raise InputError("the loss is not finite; standardise the features, or lower learning_rate")
        history.append(total / len(examples))

    epochs, converged = schedule.max_epochs, True
    if len(held_out):
        best, best_epoch, weights = math.inf, 0, network.state_dict()
        while len(judged) < min(schedule.max_epochs, best_epoch + schedule.patience):
            epoch(learning, 1, 1)
            judged.append(judge(held_out))
            if judged[-1] < best * (1 - _GAIN) - _LEAST_GAIN:
                best, best_epoch = judged[-1], len(judged)
                weights = {name: value.clone() for name, value in network.state_dict().items()}
        network.load_state_dict(weights)
        epochs, converged = math.ceil(best_epoch / 2), len(judged) == best_epoch + schedule.patience
    for done in range(epochs):
        epoch(np.concatenate(parts), 1 - done / epochs, 1 - (done + 1) / epochs)
    return Course(history, judged, converged)
