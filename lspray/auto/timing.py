"""Timing each method on samples of the data. It runs beside the rounds, which need not wait for any compiling."""

import math
from collections.abc import Callable

import numpy as np

from lspray.auto.budget import Budget
from lspray.auto.costs import Cost
from lspray.auto.draft import Draft, first_recipe, starts_slowly
from lspray.data.dataset import Dataset
from lspray.data.splits import Split
from lspray.pipeline.fit import Fit
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.futures import Steps
from lspray.sweep.execution.scheduler import Counts, Scheduler

_QUICK_VALUES, _QUICK_EXAMPLES = 500_000, 1000  # any method is quick on a sample of so few
_LEAST_SAMPLE = 20
_GROWTH = 4  # from one sample's size to the next
_FIRST_TIMINGS = 3  # at most; a worker's first fit of a method also loads its libraries and kernels
_LONGEST_FIT = 0.01  # of the budget: no larger sample is tried if its fit is expected to take longer
# The share of the budget for which one method's timing may hold a worker, without and with compiling.
_PATIENCE, _PATIENCE_WITH_COMPILING = 0.2, 0.6


class Timer:
    """Call `start`, and then `poll` whenever the dispatcher has advanced.

    Each method leaves `pending` for one of `costs`, `errors` and `too_slow`.
    """

    def __init__(self, draft: Draft, dispatcher: Dispatcher, budget: Budget, say: Callable[[str], None]) -> None:
        self.costs: dict[str, Cost] = {}
        self.errors: dict[str, str] = {}
        self.too_slow: list[str] = []
        self._draft, self._dispatcher, self._budget, self._say = draft, dispatcher, budget, say
        self._compiling = {name for name, arm in draft.arms.items() if starts_slowly(arm)}
        # The dummy's instant answer shows when the workers are up. Compiling takes longest, so it starts next.
        self._waiting = sorted(draft.arms, key=lambda name: (name in draft.learners, name not in self._compiling))
        self._quick = draft.quick_learner()
        self._running: dict[str, Scheduler] = {}
        self._is_started = False

    @property
    def pending(self) -> list[str]:
        return [*self._running, *self._waiting]

    def start(self) -> None:
        """Send the first fits, which also starts the workers."""
        self._is_started = True
        self.poll()
        self._dispatcher.dispatch()

    def poll(self) -> None:
        if not self._is_started:
            return
        for name, scheduler in list(self._running.items()):
            scheduler.run()
            if not scheduler.unanswered:
                del self._running[name]
            elif self._is_overdue(name):
                self._dispatcher.withdraw(scheduler, cancel=[_family(name)])
                self.too_slow.append(name)
                del self._running[name]
        for name in list(self._waiting):
            if self._may_start(name):
                self._waiting.remove(name)
                self._running[name] = scheduler = Scheduler(self._dispatcher, Counts(0), keeps_data=True)
                scheduler.spawn(self._time(name, scheduler))
                scheduler.run()

    def _may_start(self, name: str) -> bool:
        if name in self._compiling:  # half of the workers at most, so that the others are free for the rounds
            return len(self._compiling.intersection(self._running)) < max(1, self._dispatcher.pool.slots // 2)
        # The first result may depend on the quick learner's timing, which should not queue behind slower ones.
        return name == self._quick or name not in self._draft.learners or self._quick not in self.pending

    def _is_overdue(self, name: str) -> bool:
        """No method is given up while it may be the only one that works."""
        if not any(learner in self.costs for learner in self._draft.learners):
            return False
        patience = _PATIENCE_WITH_COMPILING if name in self._compiling else _PATIENCE
        return self._dispatcher.busy_seconds[_family(name)] > patience * self._budget.seconds

    def _time(self, name: str, scheduler: Scheduler) -> Steps[None]:
        data, recipe = self._draft.data, first_recipe(self._draft.arms[name])
        first, *larger = _sample_sizes(data)

        def fit_on(split: Split) -> Fit:
            return Fit(data.digest, split, recipe, keep=frozenset({"scores"}))

        timings: list[float] = []
        for seed in range(_FIRST_TIMINGS):
            split = _sample(data, first, seed)
            outcome = yield scheduler.request(fit_on(split), data, _family(name))
            if not outcome.error:
                timings.append(max(outcome.seconds, 1e-4))
            if len(timings) == 2 and max(timings) < 2 * min(timings):
                break
        if not timings:
            self.errors[name] = outcome.error
            self._say(f"warning: {name} is left out, as it fails on this data: {outcome.error}")
            return
        cost = Cost(min(timings), len(split.train))
        for size in larger:
            split = _sample(data, size, 0)
            if cost.of_fit(split) > _LONGEST_FIT * self._budget.seconds:
                break
            outcome = yield scheduler.request(fit_on(split), data, _family(name))
            if not outcome.error and len(split.train) > cost.examples:
                seconds = max(outcome.seconds, 1e-4)
                power = math.log(seconds / cost.seconds, len(split.train) / cost.examples)
                cost = Cost(seconds, len(split.train), min(max(power, 1), 2))
        self.costs[name] = cost


def _family(name: str) -> tuple[str, str]:
    return "timing", name


def _sample_sizes(data: Dataset) -> list[int]:
    """Return growing sizes, from one on which any method is quick to half of the examples outside any test set."""
    available = len(data) if data.is_test is None else int((~data.is_test).sum())
    values_each = (getattr(data.rows, "nnz", None) or math.prod(data.rows.shape)) / len(data)
    sizes = [max(1, available // 2)]
    while sizes[0] >= _LEAST_SAMPLE * _GROWTH and sizes[0] > min(_QUICK_VALUES / values_each, _QUICK_EXAMPLES):
        sizes.insert(0, sizes[0] // _GROWTH)
    return sizes


def _sample(data: Dataset, size: int, seed: int) -> Split:
    """Draw examples from outside any test set, with one of each class. What their fit predicts is never looked at."""
    order = np.random.default_rng(seed).permutation(len(data))
    if data.is_test is not None:
        order = order[~data.is_test[order]]
    train = order[:size]
    if data.classes and data.labels is not None and data.structure in ("bags", "sequences"):
        first_of_each_class = np.unique(data.labels[order], return_index=True)[1]
        train = np.union1d(train, order[first_of_each_class])
    return Split(np.sort(train), np.sort(order[-max(1, size // 3) :]))
