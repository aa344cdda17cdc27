"""Columns that vary too little beside their size for float32, such as timestamps, are counted from an origin."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def narrowed(values: NDArray[Any], keep: bool = False) -> NDArray[Any]:
    """Features, along the last axis, as float32; as float64 if some column needs an origin, or if `keep`."""
    if keep or (values.size and values.dtype.itemsize > 2 and values.dtype != np.float32 and find_origins(values)):
        return values.astype(np.float64, order="C")
    return values.astype(np.float32, order="C")


def find_origins(values: NDArray[Any]) -> dict[int, float]:
    """By column number, the first value of each column that float32 would blur."""
    rows = values.reshape(-1, values.shape[-1])
    low, high = np.fmin.reduce(rows).astype(np.float64), np.fmax.reduce(rows).astype(np.float64)  # gaps apart
    # Rounding by 6e-8 of the size can reach 1% of the deviation only if the range is narrow.
    narrow = (high > low) & (high - low < 1e-5 * np.sqrt(2 * len(rows)) * np.maximum(-low, high))
    known = {int(j): rows[~np.isnan(rows[:, j]), j].astype(np.float64) for j in np.flatnonzero(narrow)}
    return {j: float(column[0]) for j, column in known.items() if _is_blurred(column)}


def from_origins(values: NDArray[Any], origins: dict[int, float]) -> NDArray[np.float32]:
    """C-ordered float32 rows, with each origin taken from its column before the rounding."""
    rows = np.ascontiguousarray(values, np.float32)
    if origins:
        columns = list(origins)
        rows = rows.copy() if rows is values else rows
        rows[:, columns] = values[:, columns].astype(np.float64) - list(origins.values())
    return rows


def _is_blurred(column: NDArray[np.float64]) -> bool:
    rounded, deviation = column.astype(np.float32), np.std(column - column[0])
    # Sums that should be equal differ in their last digits; those differences are better lost.
    real = deviation > 1e-11 * abs(column[0]) or (abs(column[0]) > 1 and np.array_equal(column, np.round(column)))
    blurred = real and np.abs(rounded - column).max() > deviation / 100
    return bool(blurred and len(np.unique(rounded)) < len(np.unique(column)))
