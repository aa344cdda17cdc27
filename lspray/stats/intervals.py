"""95% intervals for one method's mean, and for the difference between two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspray.stats.ttests import Difference, critical_t, mean_of, sem
from lspray.stats.verdict import LEVEL

Values = Sequence[float] | np.ndarray
Bounds = tuple[float, float]
_UNBOUNDED = -math.inf, math.inf


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval(
    values: Values, test_train_ratio: float, *, bounds: Bounds = _UNBOUNDED, examples: int | None = None
) -> Interval:
    """Return the mean of one method's values on the folds of a cross-validation, and its corrected interval.

    `values` includes any repeats, and `test_train_ratio` is a fold's test rows divided by its training rows.

    The interval is cut to `bounds`. If the values are fractions, such as error rates, give `examples`, the number of
    labels that one repeat tests. The interval is then never narrower than Wilson's on either side, because folds that
    happen to agree, as they do near 0 and 1, say nothing of the luck of the sample.
    """
    x = np.asarray(values, dtype=float)
    mean, k = mean_of(x), len(x)
    half = critical_t(LEVEL / 2, k - 1) * sem(x) * math.sqrt(1 + k * test_train_ratio) if k > 1 else 0.0
    low, high = mean - half, mean + half
    if examples:
        least, most = _wilson(min(max(mean, 0.0), 1.0), examples)
        low, high = max(min(low, least), 0.0), min(max(high, most), 1.0)
    return Interval(mean, min(max(low, bounds[0]), mean), max(min(high, bounds[1]), mean))


def holdout_interval(parts: Values, *, bounds: Bounds = _UNBOUNDED, examples: int | None = None) -> Interval:
    """The same on one test set, from a value per test example or group whose mean is the metric."""
    return interval(parts, 0.0, bounds=bounds, examples=examples)


def difference_interval(difference: Difference, examples: int | None = None) -> Interval:
    """Student's interval. `examples` is as for `interval`, and matters only if the differences have no spread.

    The interval then spans the share of examples on which two methods could differ with none in the sample, and it
    reaches 0 unless the exact test is significant.
    """
    mean = difference.mean
    if difference.error:
        half = critical_t(LEVEL / 2, difference.freedom) * difference.error
    else:
        half = 1 - (LEVEL / 2) ** (1 / examples) if examples else 0.0
        if difference.chance >= LEVEL / 2:
            half = max(half, abs(mean))
    return Interval(*np.nan_to_num([mean, mean - half, mean + half]).tolist())


def _wilson(share: float, n: int) -> Bounds:
    z = critical_t(LEVEL / 2, math.inf)
    centre, half = share + z * z / (2 * n), z * math.sqrt(share * (1 - share) / n + (z / (2 * n)) ** 2)
    return (centre - half) / (1 + z * z / n), (centre + half) / (1 + z * z / n)
