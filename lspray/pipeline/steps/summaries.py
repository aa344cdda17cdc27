"""One vector for each example: statistics of its candidates' features, side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lspray.models.inputs import Candidates, Index

Summary = bool | tuple[str, ...]
WHOLE = "whole"  # no statistic, but the encoder's own vector of the whole image
STATISTICS: dict[str, Callable[[Any], Any]] = {  # of (examples, candidates, features)
    "min": lambda rows: rows.min(1),
    "max": lambda rows: rows.max(1),
    "mean": lambda rows: rows.mean(1, np.float64),
    "std": lambda rows: rows.std(1, np.float64),
    "median": lambda rows: np.median(rows, 1),
    "sum": lambda rows: rows.sum(1, np.float64),
}
_BLOCK_VALUES = 1 << 16  # small examples are copied and summarised so many values at a time


def summarise(x: Candidates, summary: bool | Sequence[str], whole: Any = None) -> np.ndarray:
    """Return an (examples, statistics × features) table. `True` stands for the mean and the standard deviation."""
    names = ("mean", "std") if isinstance(summary, bool) else summary
    table = np.empty((len(x), len(names), x.n_features), np.float32)
    for examples, size in _of_equal_size(x):
        candidates = x.offsets[examples, None] + np.arange(size)
        rows = x.dense(candidates.ravel()).reshape(len(examples), size, x.n_features)
        for j, name in enumerate(names):
            table[examples, j] = whole[examples] if name == WHOLE else STATISTICS[name](rows)
    return table.reshape(len(x), -1)


def _of_equal_size(x: Candidates) -> Iterator[tuple[Index, int]]:
    """Yield all examples in blocks, each with the number of candidates that its examples have."""
    sizes = np.diff(x.offsets)
    for size in np.unique(sizes).tolist():
        alike, step = np.flatnonzero(sizes == size), max(1, _BLOCK_VALUES // max(size * x.n_features, 1))
        for first in range(0, len(alike), step):
            yield alike[first : first + step], size
