"""What chains and graphs share: a label per node, and hidden states that enter the node scores only.

S(y) is then a sum of per-node secants plus edge scores, so all that is hidden is dealt with here. A subclass sees
only (R, K) label scores. State h of label k is column h·K + k; the edge weights follow the node weights.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from lspray.compile.jit import leaf
from lspray.models.base import Function, Vector
from lspray.models.inputs import Index, Sequences
from lspray.models.nodes.rows import Floats, Rows, all_scores, frozen, pull_back, rows_of
from lspray.models.nodes.secant import Mix, over_states
from lspray.models.setting import Setting


class Nodes(NamedTuple):
    """The nodes' part of a hinge oracle, where S = max_h s. An example's θ and μ begin with its (T, H, K) scores."""

    rows: Rows
    offsets: Index
    truth: Index  # (R,) the column of each node's true label and imputed state
    n_labels: int
    miss: float  # what a wrong label costs
    scratch: Vector  # for `example_norm`


@leaf
def best_state(nodes: Nodes, theta: Vector, t: int, k: int) -> int:
    """The place in θ of the best state of label k at the example's node t."""
    best = t * nodes.rows.n_states + k
    for place in range(best + nodes.n_labels, (t + 1) * nodes.rows.n_states, nodes.n_labels):
        if theta[place] > theta[best]:
            best = place
    return best


@leaf
def augment(nodes: Nodes, i: int, theta: Vector, unary: Any) -> None:
    """Write S + Δ for each node and label of example i into the first rows of `unary`, (≥T, K)."""
    K, M = nodes.n_labels, nodes.rows.n_states
    for t in range(nodes.offsets[i + 1] - nodes.offsets[i]):
        out = unary[t]
        for h in range(0, M, K):
            scores = theta[t * M + h :]
            for k in range(K):
                out[k] = scores[k] + nodes.miss if h == 0 else max(out[k], scores[k] + nodes.miss)
        out[nodes.truth[nodes.offsets[i] + t] % K] -= nodes.miss


@leaf
def subtract_truth(nodes: Nodes, i: int, theta: Vector, mu: Vector) -> float:
    """Take 1 from `mu` at each true state of example i, and return the sum of their scores."""
    score = 0.0
    for t in range(nodes.offsets[i + 1] - nodes.offsets[i]):
        place = t * nodes.rows.n_states + nodes.truth[nodes.offsets[i] + t]
        mu[place] -= 1.0
        score += theta[place]
    return score


def label_scores(scores: Floats, setting: Setting) -> Floats:
    """(R, K) the S of each node and label, from (R, H, K) scores."""
    return scores[:, 0] if scores.shape[1] == 1 else over_states(scores, Mix.secant(setting))[0]


def _dot_states(slopes: Floats, scores: Floats) -> Floats:
    return np.einsum("rhk,rhk->rk", slopes, scores)


class NodeProblem(ABC):
    """A `Problem` but for the edges. `labels` is (R,) and `loss_weights` is (n,)."""

    def __init__(
        self,
        data: Sequences,
        labels: Index,
        loss_weights: Vector,
        shape: tuple[int, int],
        miss: float,
        fit_intercept: bool,
    ) -> None:
        """`shape` is (H, K), and `miss` is what a wrong label costs."""
        self.hidden, self.n_labels = map(int, shape)
        self.rows = rows_of(data.rows, self.hidden * self.n_labels, fit_intercept)
        self.offsets, self.labels = frozen(data.offsets, np.int64), frozen(labels, np.int64)
        self.loss_weights, self.miss = frozen(loss_weights, np.float64), float(miss)
        self.row_loss_weights = np.repeat(loss_weights, np.diff(self.offsets))
        self._every = np.arange(len(labels))
        self._true = self._every * self.n_labels + labels

    @property
    @abstractmethod
    def n_edge_weights(self) -> int: ...

    @abstractmethod
    def rivals(self, unary: Floats, edge_weights: Vector, epsilon_y: float) -> tuple[float, Floats, Vector]:
        """Σ_i ω_i·[ε_y log Σ_y exp(score(y)/ε_y) − the edge score of y_i], and its gradients in both arguments.

        The first gradient is the (R, K) marginals times their example's loss weight. `unary` may be overwritten.
        """

    @property
    def size(self) -> int:
        return self.rows.size + self.n_edge_weights

    @property
    def convex(self) -> bool:
        return self.hidden == 1

    def _scores(self, w: Vector) -> Floats:
        return all_scores(self.rows, w).reshape(-1, self.hidden, self.n_labels)

    def _own(self, scores: Floats) -> Floats:
        """(R, H, 1) the scores of each node's true label."""
        return np.ascontiguousarray(scores[self._every, :, self.labels])[:, :, None]

    def _compete(self, unary: Floats, truth: Floats, w: Vector, epsilon_y: float) -> tuple[float, Floats, Vector]:
        """From the scores of all labels and of the true ones: the risk, weighted marginals and the edges' gradient."""
        # Lowering the true label by `miss`, rather than raising the others, changes every labelling by a constant.
        unary.reshape(-1)[self._true] -= self.miss
        gradient = np.zeros(self.size)
        value, marginals, gradient[self.rows.size :] = self.rivals(unary, w[self.rows.size :], epsilon_y)
        return value + float(self.row_loss_weights @ (self.miss - truth.astype(np.float64))), marginals, gradient

    def risk(self, setting: Setting) -> Function:
        def function(w: Vector) -> tuple[float, Vector]:
            scores = self._scores(w)
            unary, slopes = (scores[:, 0], None) if self.convex else over_states(scores, Mix.secant(setting))
            value, marginals, gradient = self._compete(unary, unary.take(self._true), w, setting.epsilon_y)
            marginals.reshape(-1)[self._true] -= self.row_loss_weights.astype(np.float32)
            if slopes is not None:
                slopes *= marginals[:, None]
            pull_back(self.rows, marginals if slopes is None else slopes, gradient)
            return value, gradient

        return function

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        if self.convex:
            return self.risk(setting)
        (U, V), start = Mix.split(setting), self._scores(anchor)
        (u0, u_slopes), (v0, v_slopes) = over_states(self._own(start), U), over_states(start, V)
        u0, v0 = u0 - _dot_states(u_slopes, self._own(start)), v0 - _dot_states(v_slopes, start)

        def function(w: Vector) -> tuple[float, Vector]:
            scores = self._scores(w)
            own = self._own(scores)
            (u, slopes), (v, own_slopes) = over_states(scores, U), over_states(own, V)
            upper, lower = u - v0 - _dot_states(v_slopes, scores), u0 + _dot_states(u_slopes, own) - v
            value, marginals, gradient = self._compete(upper, lower[:, 0], w, setting.epsilon_y)
            slopes -= v_slopes
            slopes *= marginals[:, None]
            slopes[self._every, :, self.labels] -= self.row_loss_weights[:, None] * (u_slopes - own_slopes)[:, :, 0]
            pull_back(self.rows, slopes, gradient)
            return value, gradient

        return function

    def nodes(self, anchor: Vector) -> Nodes:
        """For a hinge oracle. Each true label's hidden state is the best one at `anchor`."""
        states = 0 if self.convex else self._own(self._scores(anchor))[:, :, 0].argmax(axis=1)
        truth = states * self.n_labels + self.labels
        return Nodes(self.rows, self.offsets, truth, self.n_labels, self.miss, np.zeros(self.rows.n_features))
