"""Carry out fits: learn the steps, train the model, and predict. It runs alike in a debugger and on Ray."""

import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from lspray.metrics import Predictions
from lspray.pipeline import payload
from lspray.pipeline.adapters.only_class import OnlyClass
from lspray.pipeline.composite import Pipeline
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.folds import Folds
from lspray.pipeline.model import Trainable
from lspray.pipeline.outcome import Outcome
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.shuffles import Shuffles
from lspray.pipeline.steps import Steps
from lspray.support.forked import within
from lspray.support.redact import redact

_REMEMBERED_BYTES = 2**25  # of parents' models, on each worker
_PIECE_VALUES = 2**22  # of held-out rows copied at a time, where a fit does not copy its fold


class _Remembered(dict[str, Trainable]):
    """Models by their fit's key. The oldest are forgotten, and trained again if a child needs them."""

    def __setitem__(self, key: str, model: Trainable) -> None:
        super().__setitem__(key, model)
        size = 4096 + sum(array.nbytes for array in model.to_arrays().values())
        while len(self) * size > _REMEMBERED_BYTES:
            del self[next(iter(self))]


@dataclass
class Fitter:
    """Does fits, and keeps what later ones may need: prepared folds, and the models of parents."""

    _folds: Folds = field(default_factory=Folds)
    _known: _Remembered = field(default_factory=_Remembered)

    @cached_property
    def streamer(self) -> Any:
        from lspray.pipeline.streaming import Streamer  # it loads numba, which a foreign fit does without

        return Streamer()

    def batch(
        self, fits: list[Fit], examples: Examples, seconds: float | None = None, threads: int = 1
    ) -> list[Outcome]:
        """Return each fit's outcome, which is the one that it has alone. All read these examples."""
        together = self._together([fit for fit in fits if _streams(fit, examples)], examples, seconds)
        return [together.get(fit.key) or self(fit, examples, seconds, threads) for fit in fits]

    def __call__(self, fit: Fit, examples: Examples, seconds: float | None = None, threads: int = 1) -> Outcome:
        """A fit that raises, or takes more than `seconds`, gives an outcome with an error."""
        if _streams(fit, examples):
            return self._together([fit], examples, seconds)[fit.key]
        start = time.perf_counter()
        try:
            # Imports are not the fit's time, and must not be broken off.
            _import_libraries(fit.recipe)
            start = time.perf_counter()
            outcome = self._limited(fit, examples, seconds, threads)
        except Exception as error:
            outcome = _failure(error)
        if (
            outcome.error and fit.shuffles
        ):  # their extra work, which may have passed the time limit, must cost no result
            outcome = self(replace(fit, shuffles=None), examples, seconds, threads)
        return outcome._replace(seconds=time.perf_counter() - start)

    def _limited(self, fit: Fit, examples: Examples, seconds: float | None, threads: int) -> Outcome:
        if seconds is None:
            return self._run(fit, examples, threads)
        if fit.recipe.kind.is_foreign:
            return within(seconds, lambda: self(fit, examples, None, threads))
        from lspray.compile.deadline import time_limit

        with time_limit(seconds):
            return self._run(fit, examples, threads)

    def _run(self, fit: Fit, examples: Examples, threads: int) -> Outcome:
        steps, train, held_out = self._folds.of(fit, examples)
        if _has_one_class(fit, examples):
            model: Trainable = OnlyClass.fit(fit.recipe.arguments, train)
        else:
            model = self._train(fit, train, threads)
        return _outcome(fit, examples, steps, model, [] if held_out is None else [_predict(model, held_out, fit)])

    def _train(self, fit: Fit, examples: Examples, threads: int, is_parent: bool = False) -> Trainable:
        if is_parent and fit.key in self._known:
            return self._known[fit.key]
        start = self._train(fit.parent, examples, threads, is_parent=True) if fit.parent else None
        model = fit.recipe.model.fit(fit.recipe.model_arguments, examples, start, threads)
        if is_parent or (fit.recipe.view.kind == "latent" and fit.recipe.hidden):
            self._known[fit.key] = model
        return model

    def _together(self, fits: list[Fit], examples: Examples, seconds: float | None) -> dict[str, Outcome]:
        """Train fits that share their passes over the rows, and return the outcomes by key."""
        if not fits:
            return {}
        self._folds.make_room()
        try:
            _import_libraries(fits[0].recipe)
            ended = self.streamer.train(fits, examples, self._known, seconds)
        except Exception as error:
            return {fit.key: _failure(error) for fit in fits}
        outcomes, by_fold = {}, defaultdict(list)
        for fit, steps, done in ended:
            if done.error:
                outcomes[fit.key] = _failure(done.error)._replace(seconds=done.seconds)
            else:
                by_fold[fit.fold].append((fit, steps, done))
        for trained in by_fold.values():
            outcomes |= _concluded(trained, examples)
        return outcomes


def _streams(fit: Fit, examples: Examples) -> bool:
    """Rows whose gaps are still to be filled cannot be read where they lie."""
    return fit.recipe.streams and examples.is_arranged and not _has_one_class(fit, examples)


def _has_one_class(fit: Fit, examples: Examples) -> bool:
    """Say whether each example has one class, and it is the same for all that the fit trains on."""
    labels = np.asarray(examples.labels)
    if examples.per_row or labels.ndim != 1 or labels.dtype.kind != "i":
        return False
    return not np.ptp(labels[fit.split.train])


def _import_libraries(recipe: Recipe) -> None:
    recipe.model.import_libraries(recipe.arguments)
    if recipe.preprocessing.components:
        import_module("sklearn.kernel_approximation")


def _concluded(trained: list[tuple[Fit, Steps, Any]], examples: Examples) -> dict[str, Outcome]:
    """Return the outcomes of one fold's streamed fits. Its held-out bags are copied a few at a time, once for all."""
    start = time.perf_counter()
    first, steps, _ = trained[0]
    failures: dict[str, Outcome] = {}
    parts: dict[str, list[Predictions]] = defaultdict(list)
    for chosen in _in_pieces(first.split.held_out, examples):
        piece = steps.transform(examples.take(chosen))
        for fit, _, done in trained:
            try:
                parts[fit.key].append(_predict(done.value, piece, fit))
            except Exception as error:
                failures[fit.key] = _failure(error)
    seconds_each = (time.perf_counter() - start) / len(trained)
    outcomes = {}
    for fit, _, done in trained:
        try:
            outcome = failures.get(fit.key) or _outcome(fit, examples, steps, done.value, parts[fit.key])
        except FloatingPointError as error:
            outcome = _failure(error)
        outcomes[fit.key] = outcome._replace(seconds=done.seconds + seconds_each)
    return outcomes


def _in_pieces(chosen: np.ndarray, examples: Examples) -> list[np.ndarray]:
    if not len(chosen):
        return []
    values = np.cumsum(np.diff(examples.X.offsets)[chosen]) * examples.rows.shape[1]
    return np.split(chosen, np.flatnonzero(np.diff(values // _PIECE_VALUES)) + 1)


def _outcome(fit: Fit, examples: Examples, steps: Steps, model: Trainable, parts: list[Predictions]) -> Outcome:
    """`parts` are the predictions for the held-out examples, in their order. With none, the model is the result."""
    objective, converged, passes = model.training
    if objective is not None and not np.isfinite(objective):
        raise FloatingPointError("the objective is not finite; standardise the features, or lower C")
    if parts:
        content = payload.encode(Predictions.joined(parts), _shuffled(fit, examples, steps, model))
    else:
        content = payload.pack(Pipeline(fit.recipe.view, steps, model).to_arrays())
    return Outcome(objective, converged, passes, content)


def _shuffled(fit: Fit, examples: Examples, steps: Steps, model: Trainable) -> tuple[Shuffles, Predictions] | None:
    if fit.shuffles is None:
        return None
    training_rows = int(np.diff(examples.row_offsets)[fit.split.train].sum())  # so that a batch needs no more memory
    without_evidence = replace(fit, keep=fit.keep - {"evidence"}, is_shown=False)
    batches = fit.shuffles.batches(examples, fit.split.held_out, training_rows, fit.recipe.view.covariates_only)
    parts = [_predict(model, steps.transform(batch), without_evidence) for batch in batches]
    return fit.shuffles, Predictions.joined(parts)


def _failure(error: Exception) -> Outcome:
    transient = isinstance(error, MemoryError | OSError) and not isinstance(error, TimeoutError)
    return Outcome(error=redact(f"{type(error).__name__}: {error}"), transient=transient)


def _predict(model: Trainable, examples: Examples, fit: Fit) -> Predictions:
    """Scores are always kept where an example has one label. Those of every position would swell the ledger."""
    predicted = model.predict(examples)
    if len(predicted.values) > len(examples) or predicted.scores is None:
        wanted = "scores" in fit.keep and predicted.has_classes
        predicted = predicted._replace(scores=model.scores(examples) if wanted else None)
    if not np.isfinite(predicted.values if predicted.scores is None else predicted.scores.max(axis=1)).all():
        raise FloatingPointError("the predictions are not finite")
    if ("evidence" in fit.keep or fit.is_shown) and (evidence := model.evidence(examples)):
        predicted = predicted._replace(evidence=evidence.through(fit.recipe.view.window))
    return predicted
