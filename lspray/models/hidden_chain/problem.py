"""A class per sequence, and a hidden path of states: each class has its own state weights and transitions.

State h of class k is column h·K + k of the node scores. The (H from, H to, K) transitions follow the node weights.
"""

from typing import NamedTuple

import numpy as np

from lspray.compile.jit import leaf
from lspray.models.base import Function, Vector
from lspray.models.chain.problem import chain_norm, chain_push, chain_scores
from lspray.models.hidden_chain.passes import PathSums, over_paths, weigh
from lspray.models.inputs import Index, Sequences
from lspray.models.nodes.problem import Nodes, subtract_truth
from lspray.models.nodes.rows import Floats, all_scores, frozen, pull_back, rows_of
from lspray.models.nodes.secant import Mix
from lspray.models.setting import Setting

# A class whose probability is below this adds nothing that float32 could hold, and its gradient is skipped.
NEGLIGIBLE = 1e-9


def best_paths(scores: Floats, offsets: Index, transitions: Vector, classes: Index) -> Index:
    """(R,) the best states of each example under the given class. Overwrites `scores`."""
    chosen = over_paths(scores, offsets, transitions, Mix.secant(Setting(0.0, np.inf, 0.0))).nodes
    return chosen[np.arange(len(chosen)), :, np.repeat(classes, np.diff(offsets))].argmax(axis=1)


class HiddenChainOracle(NamedTuple):
    """θ is the example's node scores, then the transition weights themselves."""

    size: int
    loss_weights: Vector
    widths: Index
    nodes: Nodes
    costs: Vector  # (n, K)
    messages: Vector  # (T, H, K) scratch

    def scores(self, i: int, w: Vector, theta: Vector) -> None:
        chain_scores(self.nodes, i, w, theta)

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        return _plane(self.nodes, i, theta, mu, self.costs[i], self.messages)

    def push(self, i: int, mu: Vector, scale: float, out: Vector) -> None:
        chain_push(self.nodes, i, mu, scale, out)

    def norm(self, i: int, mu: Vector) -> float:
        return chain_norm(self.nodes, i, mu)


@leaf
def _fill(messages: Vector, theta: Vector, T: int) -> None:
    """messages[t,h,k] = θ[t,h,k] + max_j (messages[t−1,j,k] + transitions[j,h,k])."""
    _, H, K = messages.shape
    for t in range(T):
        for h in range(H):
            for k in range(K):
                best = -np.inf if t else 0.0
                for j in range(H if t else 0):
                    best = max(best, messages[t - 1, j, k] + theta[((T + j) * H + h) * K + k])
                messages[t, h, k] = best + theta[(t * H + h) * K + k]


@leaf
def _plane(nodes: Nodes, i: int, theta: Vector, mu: Vector, costs: Vector, messages: Vector) -> float:
    """max_{k,h} [Δ(y_i,k) + s(k,h)] − s(y_i, imputed path), from θ: flat (T, H, K) and then (H, H, K).

    Adds its slope to `mu`.
    """
    truth = nodes.truth[nodes.offsets[i] : nodes.offsets[i + 1]]
    T, (_, H, K) = len(truth), messages.shape
    _fill(messages, theta, T)
    loss, state, rival = -np.inf, 0, 0
    for h in range(H):
        for k in range(K):
            if messages[T - 1, h, k] + costs[k] > loss:
                loss, state, rival = messages[T - 1, h, k] + costs[k], h, k
    mu[((T - 1) * H + state) * K + rival] += 1.0
    for t in range(T - 1, 0, -1):
        into, best = (T * H + state) * K + rival, -np.inf
        for j in range(H):
            if messages[t - 1, j, rival] + theta[into + j * H * K] > best:
                best, state = messages[t - 1, j, rival] + theta[into + j * H * K], j
        true = (T + truth[t - 1] // K) * H * K + truth[t]
        mu[into + state * H * K] += 1.0
        mu[((t - 1) * H + state) * K + rival] += 1.0
        mu[true] -= 1.0
        loss -= theta[true]
    return loss - subtract_truth(nodes, i, theta, mu)


def _soft_max(values: Vector, epsilon: float) -> tuple[Vector, Vector]:
    """ε·log Σ exp(values/ε) along each row, and its slopes."""
    top = values.max(axis=1)
    if epsilon == 0:
        return top, np.eye(values.shape[1])[values.argmax(axis=1)]
    mass = np.exp((values - top[:, None]) / epsilon)
    mass[mass < NEGLIGIBLE] = 0.0
    total = mass.sum(axis=1)
    return top + epsilon * np.log(total), mass / total[:, None]


class HiddenChainProblem:
    """The risk of `setting`, where h is a path and s(k,h) = Σ_t w_{k,h_t}·(x_t, 1) + Σ_t W[h_{t−1},h_t,k].

    `labels` and `loss_weights` are (n,). `costs` is Δ, (K, K), with the true class by row.
    """

    def __init__(
        self, data: Sequences, labels: Index, loss_weights: Vector, costs: Vector, hidden: int, fit_intercept: bool
    ) -> None:
        self.hidden, self.n_classes = int(hidden), len(costs)
        self.rows = rows_of(data.rows, self.hidden * self.n_classes, fit_intercept)
        self.offsets, self.labels = frozen(data.offsets, np.int64), labels
        self.loss_weights = frozen(loss_weights, np.float64)
        self.costs, self._true = costs[labels], np.eye(self.n_classes)[labels]
        self.size, self.convex = self.rows.size + self.hidden * self.rows.n_states, hidden == 1

    def _scores(self, w: Vector) -> tuple[Floats, Vector]:
        shape = -1, self.hidden, self.n_classes
        return all_scores(self.rows, w).reshape(shape), w[self.rows.size :].reshape(shape)

    def _compete(self, upper: Vector, lower: Vector, epsilon: float) -> tuple[float, Vector, Vector]:
        """The risk, with `upper` inside the sum over classes and `lower` for the truth, and its slopes in each."""
        value, chances = _soft_max(upper + self.costs - (lower * self._true).sum(axis=1, keepdims=True), epsilon)
        return (
            float(self.loss_weights @ value),
            self.loss_weights[:, None] * chances,
            -self.loss_weights[:, None] * self._true,
        )

    def _gradient(self, *terms: tuple[PathSums, Vector]) -> Vector:
        """That of Σ weights·values over the terms, whose node slopes are overwritten."""
        gradient, slopes = np.zeros(self.size), terms[0][0].nodes
        for sums, weights in terms:
            gradient[self.rows.size :] += np.einsum("ijhk,ik->jhk", sums.edges, weights).ravel()
            weigh(sums.nodes, self.offsets, weights.astype(np.float32))
        for sums, _ in terms[1:]:
            slopes += sums.nodes
        pull_back(self.rows, slopes, gradient)
        return gradient

    def risk(self, setting: Setting) -> Function:
        def function(w: Vector) -> tuple[float, Vector]:
            scores, transitions = self._scores(w)
            S = over_paths(scores, self.offsets, transitions, Mix.secant(setting))
            value, of_upper, of_lower = self._compete(S.values, S.values, setting.epsilon_y)
            return value, self._gradient((S, of_upper + of_lower))

        return function

    def _split(self, setting: Setting, scores: Floats, transitions: Vector) -> list[PathSums]:
        return [over_paths(scores.copy(), self.offsets, transitions, mix) for mix in Mix.split(setting)]

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        scores0, transitions0 = self._scores(anchor)
        U0, V0 = self._split(setting, scores0, transitions0)

        def tangent(at: PathSums, nodes: Floats, edges: Vector) -> PathSums:
            rise = np.add.reduceat(np.einsum("rhk,rhk->rk", at.nodes, nodes), self.offsets[:-1], dtype=np.float64)
            return PathSums(at.values + rise + np.einsum("ijhk,jhk->ik", at.edges, edges), at.nodes.copy(), at.edges)

        def function(w: Vector) -> tuple[float, Vector]:
            scores, transitions = self._scores(w)
            U, V = self._split(setting, scores, transitions)
            scores -= scores0
            flat_U, flat_V = (tangent(at, scores, transitions - transitions0) for at in (U0, V0))
            value, up, low = self._compete(U.values - flat_V.values, flat_U.values - V.values, setting.epsilon_y)
            return value, self._gradient((U, up), (flat_V, -up), (flat_U, low), (V, -low))

        return function

    def oracle(self, setting: Setting, anchor: Vector) -> HiddenChainOracle:
        (scores, transitions), lengths = self._scores(anchor), np.diff(self.offsets)
        states = best_paths(scores, self.offsets, transitions, self.labels)
        truth = states * self.n_classes + np.repeat(self.labels, lengths)
        nodes = Nodes(self.rows, self.offsets, truth, self.n_classes, 0.0, np.zeros(self.rows.n_features))
        widths, messages = (lengths + self.hidden) * self.rows.n_states, np.zeros((lengths.max(), *scores.shape[1:]))
        return HiddenChainOracle(self.size, self.loss_weights, widths, nodes, self.costs, messages)
