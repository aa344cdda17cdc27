"""Training with `solver: streamed`: all the fits of a batch in step, on the one copy of the rows."""

import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lspray.data.dataset import Index
from lspray.models.candidates.bags import Bags
from lspray.models.candidates.shared_passes import ChosenBags, Done, SharedPasses
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.model import Trainable
from lspray.pipeline.steps import Steps
from lspray.pipeline.steps.scaling import Scaling


class _Chosen(Examples):
    """Its `X` is `ChosenBags`."""

    def take(self, chosen: Index) -> Examples:
        return replace(self, X=self.X.take(chosen), labels=np.asarray(self.labels)[chosen])


class Streamer:
    """Keeps each bag's moments for the last data that it read, from which any fold's scaler follows."""

    def __init__(self) -> None:
        self.operations = 0
        self._source: object = None
        self._moments: Any = None

    def train(
        self, fits: list[Fit], examples: Any, known: MutableMapping[str, Trainable], seconds: float | None
    ) -> list[tuple[Fit, Steps, Done]]:
        """Each fit of one source, with its steps and its model. Parents that are not `known` are trained too."""
        bags = Bags(examples.rows, examples.X.offsets, self._moments if self._source == fits[0].source else None)
        passes, labels = SharedPasses(bags, int(examples.labels.max()) + 1), examples.labels
        scalers = {fit.fold: scaling_in_place(fit, bags) for fit in {fit.fold: fit for fit in fits}.values()}
        self._source, self._moments = fits[0].source, bags.known_moments
        wanted, (ready, children) = {fit.key: fit for fit in fits}, _in_order(fits, known)

        def next_job() -> tuple[Any, Callable[[], Trainable]] | None:
            if not ready:
                return None
            fit, start = ready.popleft()
            scaling, train = scalers[fit.fold], fit.split.train
            x = ChosenBags(passes, train, scaling.mean, scaling.scale) if scaling else ChosenBags(passes, train)
            chosen = _Chosen(x, labels[train], False)
            return fit, partial(fit.recipe.model.fit, fit.recipe.model_arguments, chosen, start)

        owed: dict[str, float] = {}  # the seconds of a parent that nobody asked for go to its first child

        def ended(fit: Fit, done: Done) -> Iterator[tuple[Fit, Steps, Done]]:
            done = done._replace(seconds=done.seconds + owed.pop(fit.key, 0))
            if fit.key in wanted:
                yield wanted[fit.key], Steps.of(scalers[fit.fold]), done
            else:
                owed[children[fit.key][0].key] = done.seconds
            for child in children[fit.key]:
                if done.error:
                    yield from ended(child, done._replace(seconds=0))
                else:
                    ready.append((child, done.value))

        results: list[Any] = []
        with warnings.catch_warnings():  # the fits each silence this too, but in turns that undo one another's
            warnings.simplefilter("ignore", ConvergenceWarning)
            for fit, done in passes.run(next_job, seconds):
                if not done.error:
                    known[fit.key] = done.value
                results += ended(fit, done)
        self.operations += passes.operations
        return results


def scaling_in_place(fit: Fit, bags: Bags) -> Scaling | None:
    """Learn the fit's scaling from the bags where they lie, without a copy of the training rows."""
    settings = fit.recipe.preprocessing
    return Scaling.of_moments(settings, *bags.moments(fit.split.train)) if settings.standardize else None


def _in_order(fits: list[Fit], known: MutableMapping[str, Trainable]) -> tuple[deque[Any], dict[str, list[Fit]]]:
    """The fits that can start, each with its parent's model, and by key those that wait for one."""
    ready, children, seen = deque[Any](), defaultdict[str, list[Fit]](list), set[str]()
    for fit in fits:
        while fit.key not in seen:
            seen.add(fit.key)
            if fit.parent is None or fit.parent.key in known:
                ready.append((fit, known[fit.parent.key] if fit.parent else None))
            else:
                children[fit.parent.key].append(fit)
                fit = fit.parent
    return ready, children
