"""S of a single class as the prediction of a number: risk = Σ_i ω_i·ℓ(S_i − y_i), with Huber's ℓ.

ℓ(r) = r²/2 up to |r| = δ, and δ·(|r| − δ/2) beyond. δ = inf is the squared loss.
"""

from typing import Any

import numpy as np

from lspray.compile.jit import leaf
from lspray.compile.lanes import aligned_zeros
from lspray.models.base import Function, Vector
from lspray.models.candidates.passes import Labelled, Scratch, add_gradient, summarise
from lspray.models.candidates.products import CandidateRows, pack, score_rows
from lspray.models.candidates.softmax import temperatures
from lspray.models.inputs import Candidates
from lspray.models.setting import Setting


@leaf
def _pass(
    x: CandidateRows,
    examples: Labelled,
    targets: Vector,
    w: Any,
    scalars: tuple[float, float, float],
    work: Scratch,
    S: Any,
    gradient: Any,
) -> float:
    """The risk for w, (1, D+1), and `scalars` (δ, a, b). Adds its gradient to `gradient`."""
    delta, a, b = scalars
    offsets, u, v, risk = examples.offsets, work.factors[0], work.factors[1], 0.0
    pack(x, w, work.weights[0])
    for block in range(len(examples.blocks) - 1):
        first, last = examples.blocks[block], examples.blocks[block + 1]
        score_rows(x, offsets[first], offsets[last], work.weights[0], work.tables[0])
        summarise(offsets, first, last, a, b, work, S)
        for i in range(first, last):
            residual = S[i, 0] - targets[i]
            slope = min(max(residual, -delta), delta)
            risk += examples.loss_weights[i] * slope * (residual - slope / 2)
            u[i - first, 0] *= slope
            v[i - first, 0] *= slope
        add_gradient(x, examples, first, last, work, gradient)
    return risk


class RegressionProblem:
    """A `Problem` whose weights are (D+1,), with the intercept last. Without `intercept`, that stays 0."""

    def __init__(self, x: Candidates, targets: Vector, loss_weights: Vector, delta: float, intercept: bool) -> None:
        self.size, self.convex = x.n_features + 1, len(x.starts) == len(x)
        self._targets, self._delta, self._intercept = np.array(targets, np.float64), float(delta), intercept
        self._rows, self._examples = CandidateRows.of(x), Labelled.without_labels(x, 1, loss_weights)
        self._work = Scratch.of(self._rows, self._examples, 1)
        self._S = aligned_zeros(len(x), self._examples.costs.shape[1])

    def risk(self, setting: Setting) -> Function:
        scalars = self._delta, *temperatures(setting)

        def function(w: Vector) -> tuple[float, Vector]:
            weights, gradient = np.array([w], np.float64), np.zeros((1, self.size))
            risk = _pass(self._rows, self._examples, self._targets, weights, scalars, self._work, self._S, gradient)
            gradient[0, -1] *= self._intercept
            return risk, gradient[0]

        return function

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        """ℓ falls and then rises with S, so tangents of S bound nothing. As at a = b, the step is on J itself."""
        return self.risk(setting)
