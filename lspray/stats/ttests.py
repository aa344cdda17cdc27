"""One-sided tests. Each gives the p-value for "x is lower than y"; swapping the two gives 1 − p.

A t statistic needs some spread. With none, p is the exact chance of so one-sided an outcome under random relabelling.
Identical losses, or a single fold, thus give p = 0.5. The same difference on all k folds gives p = 2⁻ᵏ, so such a gap
needs at least six folds to be significant. For a fraction over n labels, its interval is at least ±3.7/n.

The test on a holdout set adds two terms to the variance of the examples' mean difference, with Satterthwaite's degrees
of freedom. One is the jackknife variance of the difference over the fold models. The other allows for the luck of
tuning, and is a third of the differences' variance over the number of training examples. A refitted model has no fold
models, so the whole of that variance over that number is added instead.
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Relative to the largest loss, anything smaller is rounding: 0.3 − 0.2 and 0.2 − 0.1 are one difference.
_ROUNDING = 1e-12
# The fold models share one setting and one calibration, so their spread misses the luck of those. In the simulations
# of docs/statistics.md, this allowance for it keeps false wins under 5%.
_SHARE_OF_TUNING = 1 / 3


class Difference(NamedTuple):
    """The mean of x − y, its standard error and degrees of freedom, and the p-value.

    With no spread, `error` is 0 and `chance` is that of so one-sided an outcome.
    """

    mean: float
    error: float
    freedom: float
    p: float
    chance: float = 0.5


def mean_of(x: np.ndarray) -> float:
    """It cannot overflow, and the mean of equal values is that value."""
    return float(x[0] if x.min() == x.max() else np.sum(x / len(x)))


def critical_t(level: float, freedom: float) -> float:
    """The t statistic whose one-sided p is `level`."""
    from scipy.special import ndtri, stdtrit

    return -float(ndtri(level) if math.isinf(freedom) else stdtrit(freedom, level))


def sem(losses: Sequence[float] | np.ndarray) -> float:
    """The standard error of the mean; 0 for equal losses, or a single one."""
    x = np.asarray(losses, dtype=float)
    if len(x) < 2 or x.min() == x.max():
        return 0.0
    scale = np.abs(x).max()
    return float(scale * np.std(x / scale, ddof=1) / math.sqrt(len(x)))


def unpaired_difference(x: np.ndarray, y: np.ndarray) -> Difference:
    """Welch's unpaired t-test, with Satterthwaite's degrees of freedom."""
    scale, (x, y) = _scale(x, y), _rescaled(x, y)
    difference = float(x.mean() - y.mean())
    if min(len(x), len(y)) < 2:
        return _exact(difference, 0.5, scale)
    if max(np.ptp(x), np.ptp(y)) <= _ROUNDING:
        return _exact(difference, 1 / math.comb(len(x) + len(y), len(x)), scale)
    vx, vy = sem(x) ** 2, sem(y) ** 2
    freedom = (vx + vy) ** 2 / (vx**2 / (len(x) - 1) + vy**2 / (len(y) - 1))
    return _student(difference, vx + vy, freedom, scale)


def paired_difference(x: np.ndarray, y: np.ndarray, test_train_ratio: float = 0.0) -> Difference:
    """The paired t-test; given a ratio, with Nadeau and Bengio's allowance for overlapping training sets."""
    scale, d, n = _scale(x, y), np.subtract(*_rescaled(x, y)), len(x)
    if np.ptp(d) <= _ROUNDING:
        return _exact(float(d.mean()), 0.5**n, scale)
    return _student(float(d.mean()), float(d.var(ddof=1)) * (1 / n + test_train_ratio), n - 1, scale)


def holdout_difference(
    x: np.ndarray, y: np.ndarray, x_folds: np.ndarray, y_folds: np.ndarray, repeats: int, holdout_ratio: float
) -> Difference:
    """Test two methods on one test set, allowing for the luck of that set and for the luck of the training set.

    `x` and `y` hold each test example's loss, averaged over the fold models; `x_folds` and `y_folds` hold each fold
    model's loss. Each fold model lacks one of k parts of the training set, so their spread gives the jackknife's
    estimate of the variance from training. What they cannot show is taken to be a share of the variance that a test
    set of the training set's size would have; `holdout_ratio` is the test set's size over the training set's. The
    degrees of freedom of the sum are Satterthwaite's.
    """
    unseen = holdout_ratio * (_SHARE_OF_TUNING if len(x_folds) > 1 else 1)
    scale = max(_scale(x, y), _scale(x_folds, y_folds))
    by_example, by_model = x / scale - y / scale, x_folds / scale - y_folds / scale
    if np.ptp(by_model) <= _ROUNDING or len(x) < 2:
        return paired_difference(x, y, unseen / len(x))
    parts = max(len(by_model) / repeats, 2)
    of_examples = float(by_example.var(ddof=1)) / len(x) * (1 + unseen)
    of_models = (parts - 1) * float(by_model.var())
    variance = of_examples + of_models
    freedom = variance**2 / (of_examples**2 / (len(x) - 1) + of_models**2 / (len(by_model) - 1))
    return _student(float(by_example.mean()), variance, freedom, scale)


def identical(x: np.ndarray, y: np.ndarray) -> bool:
    return len(x) == len(y) and bool(np.abs(np.subtract(*_rescaled(x, y))).max() <= _ROUNDING)


def holm(p: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment of one family of p-values, in the order given."""
    order = np.argsort(p)
    stepped = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1.0)[np.argsort(order)].tolist()


def _scale(x: np.ndarray, y: np.ndarray) -> float:
    return float(max(np.abs(x).max(), np.abs(y).max())) or 1.0


def _rescaled(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale = _scale(x, y)
    return x / scale, y / scale


def _student(difference: float, variance: float, freedom: float, scale: float) -> Difference:
    from scipy.special import stdtr

    error = math.sqrt(variance)
    if abs(difference) <= _ROUNDING:
        return Difference(0.0, scale * error, freedom, 0.5)
    p = max(float(stdtr(freedom, difference / error)), sys.float_info.min)
    return Difference(scale * difference, scale * error, freedom, p)


def _exact(difference: float, chance: float, scale: float) -> Difference:
    if abs(difference) <= _ROUNDING:
        return Difference(0.0, 0.0, 0.0, 0.5)
    p = max(chance, sys.float_info.min) if difference < 0 else 1 - chance
    return Difference(scale * difference, 0.0, 0.0, p, chance)
