"""What each method's fits cost: timed on samples of the data at first, and then on the fits of each round."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lspray.auto.draft import Draft
from lspray.data.dataset import Dataset
from lspray.data.splits import Split
from lspray.pipeline.fit import Fit
from lspray.sweep.execution.futures import Steps, gather
from lspray.sweep.execution.scheduler import Scheduler
from lspray.sweep.plan import Arm
from lspray.sweep.protocols import Outer
from lspray.sweep.search.choice import Choice

_SMALL = 500_000  # values: any method is quick on so few
_GROWTH = 4
_FIRST_TIMINGS = 3  # a worker's first fit also loads the kernels
_AROUND_A_FIT = 0.004  # seconds of a core: sending it, recording it, scoring it


@dataclass(frozen=True)
class Cost:
    """A fit on m examples takes `seconds` × (m / `examples`) ** `power`."""

    seconds: float
    examples: float
    power: float = 1.0

    def of(self, splits: list[Split]) -> float:
        return sum(_AROUND_A_FIT + self.seconds * (len(split.train) / self.examples) ** self.power for split in splits)

    def of_trial(self, outers: list[Outer]) -> float:
        """One more in every search."""
        return self.of([split for outer in outers for split in outer.inner])

    def of_refits(self, outers: list[Outer]) -> float:
        return self.of([split for outer in outers for split in (*outer.tests, outer.final) if split])

    def measured(self, choices: list[Choice]) -> "Cost":
        """From a finished round. The slowest tenth of the trials is left out, as it holds the compiling."""
        seconds = [trial.seconds / len(trial.folds) for choice in choices for trial in choice.trials]
        usual = np.minimum(seconds, np.quantile(seconds, 0.9)).mean()
        return Cost(float(usual), float(np.mean([len(split.train) for split in choices[0].outer.inner])), self.power)


def probe(draft: Draft, scheduler: Scheduler, allowed: float, tick: Callable[[], None]) -> dict[str, Cost | str]:
    """Each method's cost, or the error that it fails with. No sample is tried that would take over `allowed` s."""
    running = [scheduler.spawn(_timed(arm, scheduler, allowed)) for arm in draft.arms.values()]
    return dict(zip(draft.arms, scheduler.finish(gather(running), tick), strict=True))


def _timed(arm: Arm, scheduler: Scheduler, allowed: float) -> Steps[Cost | str]:
    data, method = arm.condition.data, arm.method
    middle = {key: axis.extremes[0] for key, axis in method.space.items()} | (method.start[0] if method.start else {})
    recipe, cost = arm.recipe(middle), None
    for size in _sizes(data):
        if cost and cost.of([_sample(data, size, 0)]) > allowed:
            break
        splits = [_sample(data, size, seed) for seed in range(1 if cost else _FIRST_TIMINGS)]
        fits = [Fit(data.digest, split, recipe, keep=frozenset({"scores"})) for split in splits]
        outcomes = yield from gather([scheduler.request(fit, data, method.name) for fit in fits])
        if all(outcome.error for outcome in outcomes):
            return str(outcomes[0].error)
        seconds, examples = max(1e-4, min(o.seconds for o in outcomes if not o.error)), len(splits[0].train)
        power = math.log(seconds / cost.seconds, examples / cost.examples) if cost and examples > cost.examples else 1
        cost = Cost(seconds, examples, min(max(power, 1), 2))
    assert cost
    return cost


def _sizes(data: Dataset) -> list[int]:
    seen = len(data) if data.is_test is None else int((~data.is_test).sum())
    values = getattr(data.rows, "nnz", None) or math.prod(data.rows.shape)
    sizes = [seen // 2]
    while sizes[0] >= 20 * _GROWTH and (sizes[0] * values / len(data) > _SMALL or sizes[0] > 1000):
        sizes.insert(0, sizes[0] // _GROWTH)
    return sizes


def _sample(data: Dataset, size: int, seed: int) -> Split:
    """Of the rows outside any test set, with each class. What it predicts is never looked at."""
    order = np.random.default_rng(seed).permutation(len(data))
    order = order if data.is_test is None else order[~data.is_test[order]]
    train = order[:size]
    if data.classes and data.labels is not None and data.structure in ("bags", "sequences"):
        train = np.union1d(train, order[np.unique(data.labels[order], return_index=True)[1]])
    return Split(np.sort(train), np.sort(order[-max(1, size // 3) :]))
