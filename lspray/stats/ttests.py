"""One-sided tests. Each gives the p-value for "x is lower than y"; swapping the two gives 1 − p.

A t statistic needs some spread. With none, p is the exact chance of so one-sided an outcome under random relabelling.
"""

import math
import sys
from collections.abc import Sequence

import numpy as np

# Relative to the largest loss, anything smaller is rounding: 0.3 − 0.2 and 0.2 − 0.1 are one difference.
_ROUNDING = 1e-12


def sem(losses: Sequence[float] | np.ndarray) -> float:
    """The standard error of the mean; 0 for equal losses, or a single one."""
    x = np.asarray(losses, dtype=float)
    if len(x) < 2 or x.min() == x.max():
        return 0.0
    scale = np.abs(x).max()
    return float(scale * np.std(x / scale, ddof=1) / math.sqrt(len(x)))


def welch(x: np.ndarray, y: np.ndarray) -> float:
    """Welch's unpaired t-test, with Satterthwaite's degrees of freedom."""
    if min(len(x), len(y)) < 2:
        return 0.5
    x, y = _rescaled(x, y)
    difference = float(x.mean() - y.mean())
    if max(np.ptp(x), np.ptp(y)) <= _ROUNDING:
        return _exact(difference, 1 / math.comb(len(x) + len(y), len(x)))
    vx, vy = sem(x) ** 2, sem(y) ** 2
    freedom = (vx + vy) ** 2 / (vx**2 / (len(x) - 1) + vy**2 / (len(y) - 1))
    return _student(difference, vx + vy, freedom)


def paired(x: np.ndarray, y: np.ndarray, test_train_ratio: float = 0.0) -> float:
    """The paired t-test; given a ratio, with Nadeau and Bengio's allowance for overlapping training sets."""
    x, y = _rescaled(x, y)
    d, n = x - y, len(x)
    if np.ptp(d) <= _ROUNDING:
        return _exact(float(d.mean()), 0.5**n)
    return _student(float(d.mean()), float(d.var(ddof=1)) * (1 / n + test_train_ratio), n - 1)


def identical(x: np.ndarray, y: np.ndarray) -> bool:
    return len(x) == len(y) and bool(np.abs(np.subtract(*_rescaled(x, y))).max() <= _ROUNDING)


def constant_difference(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether x and y differ, by the same amount everywhere."""
    return len(x) == len(y) and not identical(x, y) and bool(np.ptp(np.subtract(*_rescaled(x, y))) <= _ROUNDING)


def holm(p: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment of one family of p-values, in the order given."""
    order = np.argsort(p)
    stepped = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)].tolist()


def _rescaled(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = max(np.abs(x).max(), np.abs(y).max()) or 1.0
    return x / scale, y / scale


def _student(difference: float, variance: float, freedom: float) -> float:
    from scipy.special import stdtr

    if abs(difference) <= _ROUNDING:
        return 0.5
    return max(float(stdtr(freedom, difference / math.sqrt(variance))), sys.float_info.min)


def _exact(difference: float, chance: float) -> float:
    if abs(difference) <= _ROUNDING:
        return 0.5
    return max(chance, sys.float_info.min) if difference < 0 else 1 - chance
