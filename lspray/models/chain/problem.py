"""A chain of labels: node scores, and a (K from, K to) matrix of transition scores that all edges share."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lspray.compile.jit import leaf
from lspray.compile.lanes import padded
from lspray.models.base import Vector
from lspray.models.chain.passes import decode, forward_backward, viterbi
from lspray.models.inputs import Index
from lspray.models.nodes.problem import NodeProblem, Nodes, augment, best_state, subtract_truth
from lspray.models.nodes.rows import Floats, example_norm, example_push, example_scores
from lspray.models.setting import Setting


def edges_of(offsets: Index) -> Index:
    """The rows that have a successor in their own chain."""
    return np.delete(np.arange(offsets[-1]), offsets[1:] - 1)


class ChainOracle(NamedTuple):
    """θ is the example's node scores, then the transition weights themselves."""

    size: int
    loss_weights: Vector
    widths: Index
    nodes: Nodes
    unary: Floats  # the rest is scratch
    transitions: Floats
    messages: Floats
    path: Index

    def scores(self, i: int, w: Vector, theta: Vector) -> None:
        chain_scores(self.nodes, i, w, theta)

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        return _plane(self.nodes, i, theta, mu, self.unary, self.transitions, self.messages, self.path)

    def push(self, i: int, mu: Vector, scale: float, out: Vector) -> None:
        chain_push(self.nodes, i, mu, scale, out)

    def norm(self, i: int, mu: Vector) -> float:
        return chain_norm(self.nodes, i, mu)


@leaf
def chain_scores(nodes: Nodes, i: int, w: Vector, theta: Vector) -> None:
    """θ = A_i w: `example_scores` of example i's rows."""
    example_scores(nodes.rows, nodes.offsets[i], nodes.offsets[i + 1], w, theta)


@leaf
def chain_push(nodes: Nodes, i: int, mu: Vector, scale: float, out: Vector) -> None:
    """out += scale·A_iᵀ mu."""
    example_push(nodes.rows, nodes.offsets[i], nodes.offsets[i + 1], mu, scale, out)


@leaf(fastmath={"reassoc"})
def chain_norm(nodes: Nodes, i: int, mu: Vector) -> float:
    """‖A_iᵀ mu‖²: `example_norm` of its (T, M) nodes, plus the squares of the transition counts after them."""
    first, last = nodes.offsets[i], nodes.offsets[i + 1]
    square = example_norm(nodes.rows, first, last, mu, nodes.scratch)
    counts = mu[(last - first) * nodes.rows.n_states :]
    for j in range(len(counts)):
        square += counts[j] * counts[j]
    return square


@leaf
def _plane(
    nodes: Nodes, i: int, theta: Vector, mu: Vector, unary: Floats, transitions: Floats, messages: Floats, path: Index
) -> float:
    """max_y [Δ(y_i,y) + S(y)] − s(y_i, imputed states), from θ: flat (T, H, K), then (K, K). `mu` gains its slope."""
    K, truth = nodes.n_labels, nodes.truth[nodes.offsets[i] : nodes.offsets[i + 1]]
    edges = len(truth) * nodes.rows.n_states
    for j in range(K):
        out, row = transitions[j], theta[edges + j * K :]
        for k in range(K):
            out[k] = row[k]
    augment(nodes, i, theta, unary)
    viterbi(unary[: len(truth)], transitions, messages, path)
    loss = -subtract_truth(nodes, i, theta, mu)
    for t in range(len(truth)):
        place = best_state(nodes, theta, t, path[t])
        mu[place] += 1.0
        loss += theta[place] + nodes.miss * (path[t] != truth[t] % K)
        if t:
            taken, true = edges + path[t - 1] * K + path[t], edges + truth[t - 1] % K * K + truth[t] % K
            mu[taken] += 1.0
            mu[true] -= 1.0
            loss += theta[taken] - theta[true]
    return loss


class ChainProblem(NodeProblem):
    """The risk with S(y) = Σ_t S_t(y_t) + Σ_t W[y_{t−1},y_t], where S_t is the secant over node t's hidden states."""

    @property
    def n_edge_weights(self) -> int:
        return self.n_labels**2

    def _counts(self, labels: Index) -> Vector:
        """The weighted number of each transition."""
        rows = edges_of(self.offsets)
        pairs = labels[rows] * self.n_labels + labels[rows + 1]
        return np.bincount(pairs, self.row_loss_weights[rows], self.n_edge_weights).astype(np.float64)

    @cached_property
    def _true_counts(self) -> Vector:
        return self._counts(self.labels)

    def rivals(self, unary: Floats, edge_weights: Vector, epsilon_y: float) -> tuple[float, Floats, Vector]:
        transitions = edge_weights.reshape(self.n_labels, self.n_labels)
        if epsilon_y > 0:
            value, counts = forward_backward(unary, self.offsets, self.loss_weights, transitions, epsilon_y)
        else:
            labels = decode(unary, self.offsets, transitions)
            best, counts = (np.arange(len(labels)), labels), self._counts(labels)
            value = float(self.row_loss_weights @ unary[best] + counts @ edge_weights)
            unary[:], unary[best] = 0.0, self.row_loss_weights
        return value - float(self._true_counts @ edge_weights), unary, counts.ravel() - self._true_counts

    def oracle(self, setting: Setting, anchor: Vector) -> ChainOracle:
        K, lengths = self.n_labels, np.diff(self.offsets)
        longest, widths = lengths.max(), lengths * self.rows.n_states + K * K
        unary, transitions, messages = (np.zeros(s, "f") for s in ((longest, K), (K, padded(K)), (longest, padded(K))))
        path = np.zeros(longest, np.int64)
        return ChainOracle(self.size, self.loss_weights, widths, self.nodes(anchor), unary, transitions, messages, path)
