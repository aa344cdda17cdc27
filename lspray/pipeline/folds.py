"""A fold after its steps, which all the fits that differ only in their model can share."""

import math
from typing import NamedTuple

from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.steps import Steps
from lspray.pipeline.stored import StoredExamples

_KEPT_BYTES = 2**28  # of folds beside the one in use, on each worker


class Fold(NamedTuple):
    """The steps are learnt from the training examples alone. No model may overwrite the examples' rows."""

    steps: Steps
    train: Examples
    held_out: Examples | None


class _Kept(NamedTuple):
    fold: Fold
    size: float  # in bytes, or infinite for a fold that is too cheap to be worth any room


class Folds:
    """Keeps the fold in use, and the latest of those whose steps are costly, up to `most_bytes`."""

    def __init__(self, most_bytes: int = _KEPT_BYTES) -> None:
        self._most_bytes = most_bytes
        self._kept: dict[tuple[object, ...], _Kept] = {}  # by `Fit.fold`, the one last used at the end

    def of(self, fit: Fit, examples: Examples) -> Fold:
        """Return the fit's fold, which is prepared unless it has been kept."""
        kept = self._kept.pop(fit.fold, None)
        if kept is None:
            self.make_room()
            fold = _prepare(fit, examples)
            kept = _Kept(fold, _bytes_of(fold) if fit.recipe.preprocessing.is_costly else math.inf)
        self._kept[fit.fold] = kept
        return kept.fold

    def make_room(self) -> None:
        """Forget the folds that are too cheap or too large to keep, and then the oldest of the rest."""
        self._kept = {key: kept for key, kept in self._kept.items() if kept.size <= self._most_bytes}
        while sum(kept.size for kept in self._kept.values()) > self._most_bytes:
            del self._kept[next(iter(self._kept))]


def _prepare(fit: Fit, examples: Examples) -> Fold:
    train, held_out = fit.split.train, fit.split.held_out
    if fit.recipe.reads_blocks and isinstance(examples, StoredExamples):
        from lspray.pipeline import blockwise  # it loads numba

        steps = blockwise.fit_steps(fit, examples)
        tested = blockwise.examples_of(examples, held_out, steps) if len(held_out) else None
        return Fold(steps, blockwise.examples_of(examples, train, steps), tested)
    steps, prepared = Steps.fit(fit.recipe.preprocessing, fit.recipe.arrange, examples.take(train))
    return Fold(steps, prepared, steps.transform(examples.take(held_out)) if len(held_out) else None)


def _bytes_of(fold: Fold) -> int:
    """Costly steps give dense rows."""
    rows = [examples.rows for examples in (fold.train, fold.held_out) if examples is not None]
    return sum(array.nbytes for array in (*rows, *fold.steps.to_arrays().values()))
