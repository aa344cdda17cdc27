"""A trial, and the rule that prunes one."""

import math
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from lspray.models.setting import Setting

_FEWEST_LEADERS = 3


class Fold(NamedTuple):
    """One fit of a trial. A failed one has an error and no loss."""

    loss: float | None
    objective: float | None
    converged: bool
    passes: int
    error: str | None


@dataclass(frozen=True)
class Trial:
    """`setting` is None where nothing is hidden."""

    outer: int
    number: int
    params: dict[str, Any]
    setting: Setting | None
    folds: list[Fold]
    state: Literal["complete", "pruned", "failed"]
    seconds: float = field(default=0.0, compare=False)  # of all its fits, when they were run

    @property
    def loss(self) -> float:
        """The mean over the folds that were run. Only a complete trial's is ever ranked."""
        return mean_loss(self.folds)

    @property
    def error(self) -> str | None:
        return next((fold.error for fold in self.folds if fold.error), None)


def mean_loss(folds: Sequence[Fold]) -> float:
    return round(math.fsum(math.inf if fold.loss is None else fold.loss for fold in folds) / len(folds), 12)


class Leaders:
    """The best complete trials told so far. Ties go to the earlier.

    There are as many as a tenth of the trials told: that is the share TPE learns from, so pruning must not starve it.
    """

    def __init__(self) -> None:
        self._told = 0
        self._complete: list[Trial] = []

    @property
    def trials(self) -> list[Trial]:
        return self.best(max(_FEWEST_LEADERS, math.ceil(self._told / 10)))

    def best(self, count: int) -> list[Trial]:
        return self._complete[:count]

    def tell(self, trial: Trial) -> None:
        self._told += 1
        if trial.state == "complete":
            insort(self._complete, trial, key=lambda leader: (leader.loss, leader.number))

    def bars(self, folds: int) -> list[float]:
        """Entry k: the highest mean over folds 0..k that any leader had. A trial that is above it is pruned."""
        if len(self.trials) < _FEWEST_LEADERS:
            return [math.inf] * folds
        return [max(mean_loss(leader.folds[: k + 1]) for leader in self.trials) for k in range(folds)]
