"""One vector for each example: statistics of its candidates' features, side by side."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from lspray.errors import suggest
from lspray.models.inputs import Candidates
from lspray.pipeline.kinds.parameters import BadKey

Summary = bool | tuple[str, ...]
WHOLE = "whole"  # no statistic, but the encoder's own vector of the whole image
_STATISTICS: dict[str, Callable[[Any], Any]] = {
    "min": lambda rows: rows.min(0),
    "max": lambda rows: rows.max(0),
    "mean": lambda rows: rows.mean(0, np.float64),
    "std": lambda rows: rows.std(0, np.float64),
    "median": lambda rows: np.median(rows, 0),
    "sum": lambda rows: rows.sum(0, np.float64),
}


def read_summary(written: Any) -> Summary:
    if isinstance(written, bool | None):
        return bool(written)
    names = tuple(written) if isinstance(written, list | tuple) else (written,)
    for name in names or [""]:
        if name not in (*_STATISTICS, WHOLE):
            raise BadKey(
                "summary", f"summary cannot be {name!r}; {suggest(str(name), [*_STATISTICS, WHOLE, 'true', 'false'])}"
            )
    return names


def check_whole(summary: Summary, is_there: bool) -> None:
    if isinstance(summary, tuple) and WHOLE in summary and not is_there:
        raise BadKey("summary", "summary 'whole' needs images as patches or windows, and cannot follow a feature map")


def summarise(x: Candidates, summary: Any, whole: Any = None) -> np.ndarray:
    """(n, statistics × features). `True` is the mean and the standard deviation."""
    names = ("mean", "std") if summary is True else summary
    table = np.empty((len(x), len(names), x.n_features), np.float32)
    for i, (start, stop) in enumerate(pairwise(x.offsets)):
        rows = x.dense(slice(start, stop))
        table[i] = [whole[i] if name == WHOLE else _STATISTICS[name](rows) for name in names]
    return table.reshape(len(x), -1)
