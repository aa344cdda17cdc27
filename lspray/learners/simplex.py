"""Dual steps for the multiclass SVM (Crammer and Singer, 2001), where an example has just a plane for each class.

The classes' weights are apart and see the same features, so the best mixture of an example's planes is a projection
onto the simplex. One visit then does all that Frank-Wolfe steps on that example could.
"""

from typing import TypeGuard

import numpy as np

from lspray.compile.jit import REORDER, leaf
from lspray.models.base import Vector
from lspray.models.candidates.oracle import CandidateOracle, fetch, push_classes, score_classes, squared_norms
from lspray.models.inputs import Index

_AHEAD = 2  # visits between asking for a row and reading it


def suits_simplices(oracle: object) -> TypeGuard[CandidateOracle]:
    """Whether there is one candidate each, and no background class."""
    if not isinstance(oracle, CandidateOracle):
        return False
    return bool(oracle.widths.max() == len(oracle.costs) and oracle.choices.active.all())


class Simplices:
    """Each example's dual variable, as a mixture of the classes. It starts on the true class, which gives w = 0."""

    def __init__(self, oracle: CandidateOracle) -> None:
        self._oracle, self._norms = oracle, squared_norms(oracle.choices)
        self._mixtures = np.zeros((len(oracle.labels), len(oracle.costs)))
        self._mixtures[np.arange(len(oracle.labels)), oracle.labels] = 1.0
        self._scratch = np.empty(len(oracle.costs))

    def visit(self, order: Index, C: float, w: Vector, gaps: Vector) -> None:
        _visit(self._oracle, self._mixtures, self._norms, order, C, w, gaps, self._scratch)

    def offsets(self) -> Vector:
        return np.einsum("ik,ik->i", self._mixtures, self._oracle.costs[self._oracle.labels])


@leaf(forceinline=True)
def _level(v: Vector) -> float:
    """The t at which max(v − t, 0) sums to 1, by Michelot's method. The largest of v is 0."""
    level, above = -1.0, len(v) + 1
    while True:
        total, count = 0.0, 0
        for value in v:
            if value > level:
                total, count = total + value, count + 1
        if count >= above or not count:
            return level
        level, above = (total - 1) / count, count


@leaf(fastmath=REORDER)
def _visit(
    oracle: CandidateOracle, mixtures: Vector, norms: Vector, order: Index, C: float, w: Vector, gaps: Vector, v: Vector
) -> None:
    """For each i in `order`, the exact dual step: α_i ← the projection onto the simplex of α_i + v/(C·ω_i·‖x_i‖²).

    v[k] = w_k·x_i + Δ(y_i,k), and α is `mixtures`, (n, K). Then w_k −= C·ω_i·(the change of α[i,k])·x_i.
    """
    for done in range(len(order)):
        i = order[done]
        fetch(oracle.choices.x, order[min(done + _AHEAD, len(order) - 1)])
        score_classes(oracle.choices, i, w, v, 0)
        highest, gap, label, cost = -np.inf, 0.0, oracle.labels[i], C * oracle.loss_weights[i]
        for k in range(len(v)):
            v[k] += oracle.costs[label, k]
            highest = max(highest, v[k])
        for k in range(len(v)):
            gap += mixtures[i, k] * (highest - v[k])
        gaps[i] = oracle.loss_weights[i] * gap
        if not gap > 0.0:
            continue
        reach, top = 1 / max(cost * norms[i], 1e-150), 0.0
        for k in range(len(v)):
            v[k] = mixtures[i, k] + (v[k] - highest) * reach
            top = max(top, v[k])
        for k in range(len(v)):
            v[k] -= top
        level = _level(v)
        for k in range(len(v)):
            weight = max(v[k] - level, 0.0)
            v[k], mixtures[i, k] = weight - mixtures[i, k], weight
        push_classes(oracle.choices, i, v, -cost, w)
