"""Each candidate's share of its class's score S. Notation is in `setting`.

A'(t) is the mean of s under softmax(t·s), and S is the mean of A' from b to a. So

    S = Σ_h share(h)·s(h)        share = the mean of softmax(t·s) over t from b to a

Shares are never negative and sum to 1, which cannot both be said of the gradient of S.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_MOST_TERMS = 50_000  # that are computed at once, so that they stay in the processor's cache


def shares(scores: NDArray[Any], a: float, b: float) -> NDArray[np.float64]:
    """For the scores (H,) of one example and class. Candidates that tie for a maximum split it."""
    s = np.asarray(scores, np.float64)
    if a == math.inf or not np.ptp(s):
        return (s == s.max()) / np.sum(s == s.max())
    nodes, weights = map(np.asarray, _quadrature(a, b, float(np.ptp(s))))
    total, at_once = np.zeros(len(s)), max(1, _MOST_TERMS // len(s))
    for first in range(0, len(nodes), at_once):
        t = nodes[first : first + at_once, None]
        terms = np.exp(t * (s - np.where(t > 0, s.max(), s.min())))  # no exponent is above 0
        total += (weights[first : first + at_once] / terms.sum(axis=1)) @ terms
    return total


def positive_shares(terms: NDArray[Any]) -> NDArray[np.float64]:
    """Where S is a sum of terms: each one's part in the sum of those that speak for the class."""
    positive = np.maximum(terms, 0, dtype=np.float64)
    return positive / positive.sum() if positive.any() else np.full(len(terms), 1 / len(terms))


def _quadrature(a: float, b: float, spread: float) -> tuple[Any, Any]:
    """softmax(t·s) changes over a range of t that grows with |t|, so the panels double in width from 1/spread on."""
    if a == b:
        return [a], [1.0]
    doubling = 2.0 ** np.arange(max(0, math.ceil(math.log2(max(abs(a), abs(b)) * spread)))) / spread
    cuts = np.concatenate([-doubling[::-1], doubling])
    edges = np.concatenate([[b], cuts[(b < cuts) & (cuts < a)], [a]])
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + _NODES)).ravel(), (halves * _WEIGHTS / (a - b)).ravel()
