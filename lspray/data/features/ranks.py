"""Each feature as its rank among the training rows, from 0 to 1: no outlier or skew is left."""

from typing import Any

import numpy as np

_KNOTS, _MOST_ROWS = 100, 4000


def learn_knots(rows: Any) -> np.ndarray:
    """(knots, features): evenly spaced order statistics."""
    ordered = np.sort(rows[:: -(-len(rows) // _MOST_ROWS)], axis=0)
    return ordered[np.linspace(0, len(ordered) - 1, min(_KNOTS, len(ordered))).round().astype(int)]


def to_ranks(rows: Any, knots: np.ndarray) -> None:
    """In place, by interpolation between the knots. Equal knots share their middle rank."""
    for j, column in enumerate(knots.T):
        values, first, counts = np.unique(column, return_index=True, return_counts=True)
        rows[:, j] = np.interp(rows[:, j], values, (first + counts / 2) / len(column))
