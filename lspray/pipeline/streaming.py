"""Training with `solver: streamed`: all the fits of a batch in step, on the one copy of the rows."""

import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lspray.data.dataset import Index
from lspray.models.streamed.bags import Bags, ChosenBags
from lspray.models.streamed.sharing import Done, SharedPasses
from lspray.pipeline import features
from lspray.pipeline.examples import Examples
from lspray.pipeline.kinds.base import Trained

if TYPE_CHECKING:
    from lspray.pipeline.fit import Fit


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
        self, fits: list["Fit"], examples: Any, known: MutableMapping[str, Trained], seconds: float | None
    ) -> list[tuple["Fit", features.Arrays, Done]]:
        """Each fit of one source, with its scaler and its `Trained`. Parents that are not `known` are trained too."""
        bags = Bags(examples.rows, examples.X.offsets, self._moments if self._source == fits[0].source else None)
        passes, labels = SharedPasses(bags, int(examples.labels.max()) + 1), examples.labels
        scalers = {fit.fold: _scaler(fit, bags) for fit in {fit.fold: fit for fit in fits}.values()}
        self._source, self._moments = fits[0].source, bags.known_moments
        wanted, (ready, children) = {fit.key: fit for fit in fits}, _in_order(fits, known)

        def next_job() -> tuple[Any, Callable[[], Trained]] | None:
            if not ready:
                return None
            fit, start = ready.popleft()
            scaler, train = scalers[fit.fold], fit.split.train
            x = ChosenBags(passes, train, scaler.get("mean", 0.0), scaler.get("scale", 1.0))
            return fit, partial(fit.recipe.kind.train, fit.recipe, _Chosen(x, labels[train], False), 1, start)

        owed: dict[str, float] = {}  # the seconds of a parent that nobody asked for go to its first child

        def ended(fit: "Fit", done: Done) -> Iterator[tuple["Fit", features.Arrays, Done]]:
            done = done._replace(seconds=done.seconds + owed.pop(fit.key, 0))
            if fit.key in wanted:
                yield wanted[fit.key], scalers[fit.fold], done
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


def _scaler(fit: "Fit", bags: Bags) -> features.Arrays:
    return features.scaler_of(*bags.moments(fit.split.train)) if fit.recipe.preprocessing.standardize else {}


def _in_order(fits: list["Fit"], known: MutableMapping[str, Trained]) -> tuple[deque[Any], dict[str, list["Fit"]]]:
    """The fits that can start, each with its parent's model, and by key those that wait for one."""
    ready, children, seen = deque[Any](), defaultdict[str, list["Fit"]](list), set[str]()
    for fit in fits:
        while fit.key not in seen:
            seen.add(fit.key)
            if fit.parent is None or fit.parent.key in known:
                ready.append((fit, known[fit.parent.key] if fit.parent else None))
            else:
                children[fit.parent.key].append(fit)
                fit = fit.parent
    return ready, children
