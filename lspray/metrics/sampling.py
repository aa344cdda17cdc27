"""An even sample of labels, for work whose cost must not grow with the data."""

import math

import numpy as np

from lspray.metrics.base import Index


def even_sample(count: int, most: int) -> Index:
    """Return at most `most` evenly spaced positions among `count` labels that lie end to end.

    If every example has L labels, then L divides `count`. The step shares no factor with `count`, and so none with L:
    the sample takes each of the L label columns in turn, and skips none.
    """
    step = math.ceil(count / most)
    while math.gcd(step, count) > 1:
        step += 1
    return np.arange(0, count, step)
