"""Training with `solver: streamed`: all the fits of a batch in step, on the one copy of the rows."""

import warnings
from collections import defaultdict, deque
from collections.abc import Callable, MutableMapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lspray.models.candidates.bags import Bags
from lspray.models.candidates.shared_passes import ChosenBags, Done, SharedPasses
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.model import Trainable
from lspray.pipeline.steps import Steps
from lspray.pipeline.steps.scaling import Scaling


class Ended(NamedTuple):
    """A fit whose training is over. `done` has its model or its error, and the seconds that it took."""

    fit: Fit
    steps: Steps
    done: Done


class Streamer:
    """Keeps each bag's moments for the last data that it read, from which any fold's scaling follows."""

    def __init__(self) -> None:
        self.operations = 0
        self._source: object = None
        self._moments: Any = None

    def train(
        self, fits: list[Fit], examples: Examples, known: MutableMapping[str, Trainable], seconds: float | None
    ) -> list[Ended]:
        """Train fits of one source, and those of their parents that are not `known`. Each model is added to `known`."""
        source, labels = fits[0].source, np.asarray(examples.labels)
        bags = Bags(examples.rows, examples.X.offsets, self._moments if source == self._source else None)
        one_of_each_fold = {fit.fold: fit for fit in fits}
        scalings = {fold: scaling_in_place(fit, bags) for fold, fit in one_of_each_fold.items()}
        self._source, self._moments = source, bags.known_moments
        passes = SharedPasses(bags, int(labels.max()) + 1)
        order = _Order(fits, known)

        def next_job() -> tuple[Fit, Callable[[], Trainable]] | None:
            if not order.ready:
                return None
            fit, start = order.ready.popleft()
            scaling, train = scalings[fit.fold], fit.split.train
            x = ChosenBags(passes, train, scaling.mean, scaling.scale) if scaling else ChosenBags(passes, train)
            chosen = Examples(x, labels[train], per_row=False)
            return fit, partial(fit.recipe.model.fit, fit.recipe.model_arguments, chosen, start)

        # The fits each silence this warning too, but in turns that undo one another's.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for fit, done in passes.run(next_job, seconds):
                if not done.error:
                    known[fit.key] = done.value
                order.end(fit, done)
        self.operations += passes.operations
        return [Ended(fit, Steps.of(scalings[fit.fold]), done) for fit, done in order.ended]


def scaling_in_place(fit: Fit, bags: Bags) -> Scaling | None:
    """Learn the fit's scaling from the bags where they lie, without a copy of the training rows."""
    settings = fit.recipe.preprocessing
    return Scaling.of_moments(settings, *bags.moments(fit.split.train)) if settings.standardize else None


class _Order:
    """Lets each fit start once its parent has ended.

    `ready` has the fits that can start, each with its parent's model. `ended` has only fits that were asked for.
    """

    def __init__(self, fits: list[Fit], known: MutableMapping[str, Trainable]) -> None:
        self.ready: deque[tuple[Fit, Trainable | None]] = deque()
        self.ended: list[tuple[Fit, Done]] = []
        self._wanted = {fit.key: fit for fit in fits}
        self._children: dict[str, list[Fit]] = defaultdict(list)
        self._owed_seconds: dict[str, float] = {}  # those of a parent that nobody asked for go to its first child
        seen = set()
        for fit in fits:
            while fit.key not in seen:
                seen.add(fit.key)
                if fit.parent is None:
                    self.ready.append((fit, None))
                elif fit.parent.key in known:
                    self.ready.append((fit, known[fit.parent.key]))
                else:
                    self._children[fit.parent.key].append(fit)
                    fit = fit.parent

    def end(self, fit: Fit, done: Done) -> None:
        """The children of a fit that failed fail with it."""
        done = done._replace(seconds=done.seconds + self._owed_seconds.pop(fit.key, 0))
        children = self._children[fit.key]
        if fit.key in self._wanted:
            self.ended.append((self._wanted[fit.key], done))
        else:
            self._owed_seconds[children[0].key] = done.seconds
        for child in children:
            if done.error:
                self.end(child, done._replace(seconds=0))
            else:
                self.ready.append((child, done.value))
