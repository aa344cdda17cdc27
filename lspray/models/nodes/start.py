"""Where hidden states start. States that start equal stay equal, and from mere noise most of them merge.

So the rows of each label are clustered, and a state starts as the score −‖x − centre‖² of its own cluster, less the
part that is the same for all states.
"""

from typing import Any

import numpy as np
from scipy import sparse

from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.nodes.rows import Rows, unpack

SHARPNESS = 8.0  # the precision of each cluster, times the total variance of the rows
NOISE = 0.01  # tells states apart when a label has fewer distinct rows than states
SAMPLE = 100  # rows clustered per state
ROUNDS = 10


def _squares(x: Any) -> Vector:
    return np.asarray((x.multiply(x) if sparse.issparse(x) else x * x).sum(axis=1)).ravel()


def _k_means(x: Any, n_centres: int, rng: np.random.Generator) -> Vector:
    """Lloyd's rounds from a k-means++ start. A cluster that is empty keeps its centre."""
    n, squares = x.shape[0], _squares(x)
    centres, distances = np.empty((n_centres, x.shape[1])), np.full(n, np.inf)
    for j in range(n_centres):
        chosen = rng.choice(n, p=distances / distances.sum() if j and distances.any() else None)
        centres[j] = (np.arange(n) == chosen) @ x
        distances = np.minimum(distances, np.maximum(squares - 2 * (x @ centres[j]) + squares[chosen], 0.0))
    for _ in range(ROUNDS):
        members = np.eye(n_centres)[(x @ centres.T - _squares(centres) / 2).argmax(axis=1)].T
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members @ x, sizes, out=centres, where=sizes > 0)
    return centres


def clustered_start(
    matrix: Any, labels: Index, rows: Rows, n_labels: int, size: int, rng: np.random.Generator
) -> Vector:
    """Flat weights for the (R, D) `matrix` behind `rows`. Rows whose label is −1 are left out."""

    def sample(among: Any, count: int) -> Any:
        chosen = np.flatnonzero(among)
        return matrix[np.sort(rng.choice(chosen, min(count, len(chosen)), replace=False))].astype(np.float64)

    x, hidden = sample(labels >= 0, 10 * SAMPLE), rows.n_states // n_labels
    mean = np.ones(x.shape[0]) @ x / x.shape[0]
    variance = max(_squares(x).mean() - mean @ mean, 1e-6 * (mean @ mean)) or 1.0
    w = np.zeros(size)
    weights, intercepts = unpack(rows, w)
    for k in np.unique(labels[labels >= 0]):
        shifts = _k_means(sample(labels == k, SAMPLE * hidden), hidden, rng) - mean
        shifts += rng.normal(0.0, NOISE * np.sqrt(variance / len(mean)), shifts.shape)
        weights[k::n_labels] = SHARPNESS / variance * shifts
        intercepts[k::n_labels] = -rows.constant * SHARPNESS / variance * (shifts @ mean + _squares(shifts) / 2)
    return w
