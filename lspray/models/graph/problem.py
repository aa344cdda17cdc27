"""A label for each node of any graph: node scores, and edge tables that are linear in the edges' features."""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile.jit import REORDER, kernel, leaf
from lspray.models.base import Function, Vector
from lspray.models.graph.batch import Batch, count_labels
from lspray.models.graph.decoding import Decoders, expect, maximise, maximise_by_highs
from lspray.models.inputs import Index, Sequences
from lspray.models.nodes.problem import NodeProblem, Nodes, augment, best_state, subtract_truth
from lspray.models.nodes.rows import Floats, Rows, example_norm, example_push, example_scores, rows_of, unpack
from lspray.models.nodes.start import clustered_start
from lspray.models.setting import Setting


class GraphOracle(NamedTuple):
    """θ is the example's node scores, then the edge weights themselves."""

    size: int
    loss_weights: Vector
    widths: Index
    rows: Rows
    row_offsets: Index  # a multi-label example has one row for all its nodes
    nodes: Nodes
    labels: Index
    decoders: Decoders
    unary: Vector  # (most nodes, K) scratch

    def scores(self, i: int, w: Vector, theta: Vector) -> None:
        example_scores(self.rows, self.row_offsets[i], self.row_offsets[i + 1], w, theta)

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        unary, start = _rival_scores(self.nodes, i, theta, self.unary)
        maximise(self.decoders, i, unary, theta[start:], 1.0, mu[start:])
        return _hinge(self.nodes, self.decoders.batch, self.labels, i, theta, unary, mu)

    def push(self, i: int, mu: Vector, scale: float, out: Vector) -> None:
        example_push(self.rows, self.row_offsets[i], self.row_offsets[i + 1], mu, scale, out)

    def norm(self, i: int, mu: Vector) -> float:
        first, last = self.row_offsets[i], self.row_offsets[i + 1]
        counts = mu[(last - first) * self.rows.n_states :]
        return example_norm(self.rows, first, last, mu, self.nodes.scratch) + _dot(counts, counts)


class HighsOracle:
    """A `GraphOracle` whose decoder cannot be compiled."""

    def __init__(self, oracle: GraphOracle) -> None:
        self._oracle = oracle
        self.size, self.loss_weights, self.widths = oracle.size, oracle.loss_weights, oracle.widths
        self.scores, self.push, self.norm = oracle.scores, oracle.push, oracle.norm

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        oracle = self._oracle
        unary, start = _rival_scores(oracle.nodes, i, theta, oracle.unary)
        maximise_by_highs(oracle.decoders, i, unary, theta[start:], 1.0, mu[start:])
        return _hinge(oracle.nodes, oracle.decoders.batch, oracle.labels, i, theta, unary, mu)


@leaf(fastmath=REORDER)
def _dot(these: Vector, those: Vector) -> float:
    """these·those."""
    total = 0.0
    for j in range(len(these)):
        total += these[j] * those[j]
    return total


@kernel
def _rival_scores(nodes: Nodes, i: int, theta: Vector, scratch: Vector) -> tuple[Vector, int]:
    """The flat (T, K) scores S + Δ, within `scratch`; and where θ's edge weights start."""
    augment(nodes, i, theta, scratch)
    n_nodes = nodes.offsets[i + 1] - nodes.offsets[i]
    return scratch.ravel()[: n_nodes * nodes.n_labels], n_nodes * nodes.rows.n_states


@leaf
def _hinge(nodes: Nodes, batch: Batch, labels: Index, i: int, theta: Vector, beliefs: Vector, mu: Vector) -> float:
    """Complete `mu`, which has the rival's edge counts, from its node `beliefs` and the truth. Returns the loss."""
    K, truth, wrong = nodes.n_labels, labels[nodes.offsets[i] : nodes.offsets[i + 1]], 0.0
    for t in range(len(truth)):
        for k in range(K):
            if beliefs[t * K + k] > 0:
                mu[best_state(nodes, theta, t, k)] += beliefs[t * K + k]
        wrong += 1 - beliefs[t * K + truth[t]]
    subtract_truth(nodes, i, theta, mu)
    count_labels(batch, i, truth, -1.0, mu[len(truth) * nodes.rows.n_states :])
    loss = _dot(mu, theta) + nodes.miss * wrong
    if loss < 0:  # an approximate decoder has done worse than the truth
        mu[:] = 0.0
    return max(loss, 0.0)


@leaf
def _count_truth(batch: Batch, labels: Index, loss_weights: Vector, counts: Vector) -> None:
    """counts += Σ_i ω_i·(the gradient in W of the score of example i's labels)."""
    for i in range(len(loss_weights)):
        count_labels(batch, i, labels[batch.offsets[i] : batch.offsets[i + 1]], loss_weights[i], counts)


class GraphProblem(NodeProblem):
    """The risk with S(y) = Σ_t S_t(y_t) + Σ_{edges (a,b)} Σ_f feature_f·W[f,y_a,y_b], where S_t is a node's secant.

    A row of `data` scores one node; or, for multi-label data, each node of its example by that node's weights.
    """

    def __init__(self, decoders: Decoders, data: Sequences, *arguments: Any) -> None:
        """`arguments` are the rest of those of `NodeProblem`."""
        super().__init__(Sequences(data.rows, decoders.batch.offsets), *arguments)
        self.decoders, self._row_offsets = decoders, np.array(data.offsets, np.int64)
        self._one_node = self.rows
        nodes_per_row = len(self.labels) // self.rows.n_rows
        self.rows = rows_of(data.rows, self.rows.n_states * nodes_per_row, bool(self.rows.constant))
        self._labels, self._true_counts = self.labels.copy(), np.zeros(self.n_edge_weights)
        _count_truth(decoders.batch, self._labels, self.loss_weights, self._true_counts)
        decoders.labels[:] = self.labels

    @property
    def n_edge_weights(self) -> int:
        return math.prod(self.decoders.batch.weight_shape)

    def multi_label_start(self, matrix: Any, rng: np.random.Generator) -> Vector:
        """The flat weights to start from, with each column's hidden states in clusters of their own."""
        w, node = np.zeros(self.size), self._one_node
        if not self.convex:
            weights, intercepts = unpack(self.rows, w)
            for j, column in enumerate(np.where(self.row_loss_weights > 0, self.labels, -1).reshape(node.n_rows, -1).T):
                own = slice(j * node.n_states, (j + 1) * node.n_states)
                start = clustered_start(matrix, column, node, self.n_labels, node.size, rng)
                weights[own], intercepts[own] = unpack(node, start)
        return w

    def rivals(self, unary: Any, edge_weights: Vector, epsilon_y: float) -> tuple[float, Floats, Vector]:
        if not (np.isfinite(unary).all() and np.isfinite(edge_weights).all()):
            # A line search has overshot. Such scores would spoil the messages for every later pass.
            return math.inf, np.zeros_like(unary), np.zeros_like(edge_weights)
        values, marginals, counts = expect(self.decoders, unary, edge_weights, epsilon_y, self.loss_weights)
        value = float(self.loss_weights @ values - self._true_counts @ edge_weights)
        return value, (marginals * self.row_loss_weights[:, None]).astype(np.float32), counts - self._true_counts

    def oracle(self, setting: Setting, anchor: Vector) -> GraphOracle | HighsOracle:
        sizes, nodes = np.diff(self.offsets), self.nodes(anchor)._replace(rows=self._one_node)
        widths, unary = sizes * nodes.rows.n_states + self.n_edge_weights, np.zeros((sizes.max(), self.n_labels))
        oracle = GraphOracle(
            self.size,
            self.loss_weights,
            widths,
            self.rows,
            self._row_offsets,
            nodes,
            self._labels,
            self.decoders,
            unary,
        )
        return HighsOracle(oracle) if self.decoders.uses_highs else oracle


class RootedEdges:
    """A `Problem` over the square roots of the edge weights, by which learners without constraints keep them ≥ 0.

    Its risk makes up the difference in ½‖w‖², so that J is unchanged.
    """

    def __init__(self, problem: GraphProblem, C: float) -> None:
        self.problem, self.C, self.size, self.convex = problem, C, problem.size, problem.convex
        self.rows, self.edges = problem.rows, slice(problem.rows.size, None)

    def start(self, w: Vector) -> Vector:
        """`w` with roots away from 0, where their gradient vanishes."""
        roots = w.copy()
        roots[self.edges] = 0.5 / math.sqrt(max(self.problem.decoders.batch.values.max(initial=0), 1.0))
        return roots

    def weights(self, roots: Vector) -> Vector:
        w = roots.copy()
        w[self.edges] **= 2
        return w

    def _rooted(self, risk: Function) -> Function:
        def function(roots: Vector) -> tuple[float, Vector]:
            (value, gradient), u = risk(self.weights(roots)), roots[self.edges]
            gradient[self.edges] = 2 * u * gradient[self.edges] + (2 * u**3 - u) / self.C
            return value + float(np.sum(u**4 - u**2)) / (2 * self.C), gradient

        return function

    def risk(self, setting: Setting) -> Function:
        return self._rooted(self.problem.risk(setting))

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        return self._rooted(self.problem.bound(setting, self.weights(anchor)))
