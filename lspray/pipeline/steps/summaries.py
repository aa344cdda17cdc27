"""One vector for each example: statistics of its candidates' features, side by side."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lspray.models.inputs import Candidates

Summary = bool | tuple[str, ...]
WHOLE = "whole"  # no statistic, but the encoder's own vector of the whole image
STATISTICS: dict[str, Callable[[Any], Any]] = {
    "min": lambda rows: rows.min(0),
    "max": lambda rows: rows.max(0),
    "mean": lambda rows: rows.mean(0, np.float64),
    "std": lambda rows: rows.std(0, np.float64),
    "median": lambda rows: np.median(rows, 0),
    "sum": lambda rows: rows.sum(0, np.float64),
}


def summarise(x: Candidates, summary: bool | Sequence[str], whole: Any = None) -> np.ndarray:
    """Return an (examples, statistics × features) table. `True` stands for the mean and the standard deviation."""
    names = ("mean", "std") if isinstance(summary, bool) else summary
    table = np.empty((len(x), len(names), x.n_features), np.float32)
    for i, (start, stop) in enumerate(pairwise(x.offsets)):
        rows = x.dense(slice(start, stop))
        table[i] = [whole[i] if name == WHOLE else STATISTICS[name](rows) for name in names]
    return table.reshape(len(x), -1)
