"""One fit: a pure function of the data, the split and the recipe. It runs alike in a debugger and on Ray."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lspray.data.sources import Source
from lspray.data.splits import Split
from lspray.metrics import Predictions
from lspray.pipeline import features, payload
from lspray.pipeline.examples import Examples
from lspray.pipeline.kinds.base import Trained
from lspray.pipeline.model_file import pack
from lspray.pipeline.outcome import Outcome
from lspray.pipeline.recipe import Recipe
from lspray.support.files import digest
from lspray.support.forked import within
from lspray.support.redact import redact


@dataclass(frozen=True, eq=False)
class Fit:
    """`data` is the data set's digest. A split that holds nothing out asks for the model itself.

    Training starts from the result of `parent`, a fit on the same fold, if there is one. `keep` names the fields of
    `Predictions` that are needed beside the values; it changes no result, and is not hashed.
    """

    data: str
    split: Split
    recipe: Recipe
    parent: "Fit | None" = None
    keep: frozenset[str] = frozenset()

    def identity(self) -> list[Any]:
        return [self.data, self.split.digest, self.recipe.digest, *([self.parent.key] if self.parent else [])]

    @cached_property
    def key(self) -> str:
        return digest(self.identity())

    @property
    def source(self) -> tuple[object, ...]:
        """Fits with one source read the same `Examples`."""
        return self.data, self.recipe.view

    @property
    def fold(self) -> tuple[object, ...]:
        """Fits with one fold train on the same preprocessed rows."""
        return self.source, self.split.digest, self.recipe.preprocessing


class _Fold(NamedTuple):
    learnt: features.Arrays
    train: Examples
    held_out: Examples | None


@dataclass
class Fitter:
    """Does fits, and keeps the last fold that it prepared: the one copy of training rows that a worker holds."""

    _fold: dict[tuple[object, ...], _Fold] = field(default_factory=dict)

    def __call__(self, fit: Fit, examples: Source[Examples], seconds: float | None = None, threads: int = 1) -> Outcome:
        """A fit that raises, or takes more than `seconds`, gives an outcome with an error."""
        start = time.perf_counter()
        try:
            # Imports are not the fit's time, and must not be broken off.
            fit.recipe.kind.import_libraries(fit.recipe)
            start = time.perf_counter()
            outcome = self._limited(fit, examples, seconds, threads)
        except Exception as error:
            outcome = _failure(error)
        return outcome._replace(seconds=time.perf_counter() - start)

    def _limited(self, fit: Fit, examples: Source[Examples], seconds: float | None, threads: int) -> Outcome:
        if seconds is None:
            return self._run(fit, examples, threads)
        if fit.recipe.kind.is_foreign:
            return within(seconds, lambda: self(fit, examples, None, threads))
        from lspray.compile.deadline import time_limit

        with time_limit(seconds):
            return self._run(fit, examples, threads)

    def _run(self, fit: Fit, examples: Source[Examples], threads: int) -> Outcome:
        if fit.fold not in self._fold:
            self._fold.clear()
            self._fold[fit.fold] = _prepare(fit, examples)
        learnt, train, held_out = self._fold[fit.fold]
        trained = _train(fit, train, threads)
        objective, converged, passes = trained.training
        if objective is not None and not np.isfinite(objective):
            raise FloatingPointError("the objective is not finite; standardise the features, or lower C")
        result = pack(learnt, trained) if held_out is None else payload.encode(_predict(trained, held_out, fit.keep))
        return Outcome(objective, converged, passes, result)


def _failure(error: Exception) -> Outcome:
    transient = isinstance(error, MemoryError | OSError) and not isinstance(error, TimeoutError)
    return Outcome(error=redact(f"{type(error).__name__}: {error}"), transient=transient)


def _predict(trained: Trained, examples: Examples, keep: frozenset[str]) -> Predictions:
    """Scores are always kept where an example has one label. Those of every position would swell the ledger."""
    predicted = trained.predict(examples)
    if len(predicted.values) > len(examples) or predicted.scores is None:
        wanted = "scores" in keep and predicted.has_classes
        predicted = predicted._replace(scores=trained.scores(examples) if wanted else None)
    if not np.isfinite(predicted.values if predicted.scores is None else predicted.scores.max(axis=1)).all():
        raise FloatingPointError("the predictions are not finite")
    return predicted


def _train(fit: Fit, examples: Examples, threads: int) -> Trained:
    start = _train(fit.parent, examples, threads) if fit.parent else None
    return fit.recipe.kind.train(fit.recipe, examples, threads, start)


def _prepare(fit: Fit, examples: Source[Examples]) -> _Fold:
    learnt, train = features.learn(fit.recipe.preprocessing, examples.take(fit.split.train))
    held_out = features.apply(learnt, examples.take(fit.split.held_out)) if len(fit.split.held_out) else None
    return _Fold(learnt, train, held_out)


def predictions(outcome: Outcome) -> Predictions:
    """What a fit predicted for its held-out examples."""
    return payload.decode(outcome.payload)
