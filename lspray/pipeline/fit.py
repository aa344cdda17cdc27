"""One fit: a pure function of the data, the split and the recipe. It runs alike in a debugger and on Ray."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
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

_REMEMBERED_BYTES = 2**25  # of parents' models, on each worker
_PIECE_VALUES = 2**22  # of held-out rows copied at a time, where a fit does not copy its fold


@dataclass(frozen=True, eq=False)
class Fit:
    """`data` is the data set's digest. A split that holds nothing out asks for the model itself.

    Training starts from the result of `parent`, a fit on the same fold: by default, that of the recipe's parent.
    `keep` names the fields of `Predictions` that are needed beside the values; it changes no result, and is not hashed.
    Nor is `is_shown`, which asks for the evidence but does without it if the ledger has the fit already.
    """

    data: str
    split: Split
    recipe: Recipe
    parent: "Fit | None" = None
    keep: frozenset[str] = frozenset()
    is_shown: bool = False

    def __post_init__(self) -> None:
        if self.parent is None and self.recipe.parent is not None:
            object.__setattr__(self, "parent", Fit(self.data, self.split, self.recipe.parent))

    @property
    def root(self) -> "Fit":
        return self.parent.root if self.parent else self

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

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


class _Remembered(dict[str, Trained]):
    """Models by their fit's key. The oldest are forgotten, and trained again if a child needs them."""

    def __setitem__(self, key: str, trained: Trained) -> None:
        super().__setitem__(key, trained)
        size = 4096 + sum(array.nbytes for array in trained.arrays().values())
        while len(self) * size > _REMEMBERED_BYTES:
            del self[next(iter(self))]


@dataclass
class Fitter:
    """Does fits, and keeps the last fold that it prepared: the one copy of training rows that a worker holds."""

    _fold: dict[tuple[object, ...], _Fold] = field(default_factory=dict)
    _known: _Remembered = field(default_factory=_Remembered)

    @cached_property
    def streamer(self) -> Any:
        from lspray.pipeline.streaming import Streamer

        return Streamer()

    def batch(
        self, fits: list[Fit], examples: Source[Examples], seconds: float | None = None, threads: int = 1
    ) -> list[Outcome]:
        """Each fit's outcome, which is the one that it has alone. All read these examples."""
        together = self._together([fit for fit in fits if fit.recipe.streams], examples, seconds)
        return [together.get(fit.key) or self(fit, examples, seconds, threads) for fit in fits]

    def __call__(self, fit: Fit, examples: Source[Examples], seconds: float | None = None, threads: int = 1) -> Outcome:
        """A fit that raises, or takes more than `seconds`, gives an outcome with an error."""
        if fit.recipe.streams:
            return self._together([fit], examples, seconds)[fit.key]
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
        trained = self._train(fit, train, threads)
        return _outcome(learnt, trained, None if held_out is None else [_predict(trained, held_out, fit)])

    def _train(self, fit: Fit, examples: Examples, threads: int, is_parent: bool = False) -> Trained:
        if is_parent and fit.key in self._known:
            return self._known[fit.key]
        start = self._train(fit.parent, examples, threads, True) if fit.parent else None
        trained = fit.recipe.kind.train(fit.recipe, examples, threads, start)
        if is_parent or (fit.recipe.view.kind == "latent" and fit.recipe.hidden):
            self._known[fit.key] = trained
        return trained

    def _together(self, fits: list[Fit], examples: Source[Examples], seconds: float | None) -> dict[str, Outcome]:
        if not fits:
            return {}
        self._fold.clear()
        try:
            fits[0].recipe.kind.import_libraries(fits[0].recipe)
            ended = self.streamer.train(fits, examples, self._known, seconds)
        except Exception as error:
            return {fit.key: _failure(error) for fit in fits}
        outcomes = {
            fit.key: _failure(done.error)._replace(seconds=done.seconds) for fit, _, done in ended if done.error
        }
        ended = sorted((each for each in ended if not each[2].error), key=lambda each: repr(each[0].fold))
        for _, of_fold in groupby(ended, lambda each: each[0].fold):
            outcomes |= _concluded(list(of_fold), examples)
        return outcomes


def _concluded(ended: list[tuple[Fit, features.Arrays, Any]], examples: Any) -> dict[str, Outcome]:
    """The outcomes of one fold's trained fits. Its held-out bags are copied a few at a time, once for all."""
    (first, learnt, _), start = ended[0], time.perf_counter()
    held_out, outcomes = first.split.held_out, dict[str, Outcome]()
    values = np.cumsum(np.diff(examples.X.offsets)[held_out]) * examples.rows.shape[1]
    parts: dict[str, list[Predictions]] = {fit.key: [] for fit, _, _ in ended}
    for some in np.split(held_out, np.flatnonzero(np.diff(values // _PIECE_VALUES)) + 1) if len(held_out) else []:
        piece = features.apply(learnt, examples.take(some))
        for fit, _, done in ended:
            try:
                parts[fit.key].append(_predict(done.value, piece, fit))
            except Exception as error:
                outcomes[fit.key] = _failure(error)
    shared = (time.perf_counter() - start) / len(ended)
    for fit, _, done in ended:
        try:
            outcome = outcomes.get(fit.key) or _outcome(learnt, done.value, parts[fit.key])
        except FloatingPointError as error:
            outcome = _failure(error)
        outcomes[fit.key] = outcome._replace(seconds=done.seconds + shared)
    return outcomes


def _outcome(learnt: features.Arrays, trained: Trained, parts: list[Predictions] | None) -> Outcome:
    """`parts` are the predictions for the held-out examples, in their order."""
    objective, converged, passes = trained.training
    if objective is not None and not np.isfinite(objective):
        raise FloatingPointError("the objective is not finite; standardise the features, or lower C")
    if not parts:
        return Outcome(objective, converged, passes, pack(learnt, trained))
    return Outcome(objective, converged, passes, payload.encode(Predictions.joined(parts)))


def _failure(error: Exception) -> Outcome:
    transient = isinstance(error, MemoryError | OSError) and not isinstance(error, TimeoutError)
    return Outcome(error=redact(f"{type(error).__name__}: {error}"), transient=transient)


def _predict(trained: Trained, examples: Examples, fit: Fit) -> Predictions:
    """Scores are always kept where an example has one label. Those of every position would swell the ledger."""
    predicted = trained.predict(examples)
    if len(predicted.values) > len(examples) or predicted.scores is None:
        wanted = "scores" in fit.keep and predicted.has_classes
        predicted = predicted._replace(scores=trained.scores(examples) if wanted else None)
    if not np.isfinite(predicted.values if predicted.scores is None else predicted.scores.max(axis=1)).all():
        raise FloatingPointError("the predictions are not finite")
    if "evidence" in fit.keep or fit.is_shown:
        evidence = trained.evidence(examples)
        predicted = predicted._replace(evidence=evidence and evidence.through(fit.recipe.view.window))
    return predicted


def _prepare(fit: Fit, examples: Source[Examples]) -> _Fold:
    if in_place := fit.recipe.kind.fold_in_place(fit.recipe, examples, fit.split):
        return _Fold(*in_place)
    learnt, train = features.learn(fit.recipe.preprocessing, examples.take(fit.split.train))
    held_out = features.apply(learnt, examples.take(fit.split.held_out)) if len(fit.split.held_out) else None
    return _Fold(learnt, train, held_out)


def predictions(outcome: Outcome) -> Predictions:
    """What a fit predicted for its held-out examples."""
    return payload.decode(outcome.payload)
