"""Candidates as the hinge learners see them: the latent SVM's convex problem, in float64."""

from typing import Any, NamedTuple

import numpy as np

from lspray.compile.jit import REORDER, kernel, leaf
from lspray.compile.lanes import WIDTH, prefetch
from lspray.models.base import Vector
from lspray.models.candidates.products import CandidateRows
from lspray.models.inputs import Index


class Choices(NamedTuple):
    """An example's θ is its scores, candidates by classes."""

    x: CandidateRows
    offsets: Index
    active: Any  # (K,) whether a class has weights
    constant: float  # the intercept's feature: 1 or 0
    spare: Vector  # one class's weights


class CandidateOracle(NamedTuple):
    """An `Oracle` for loss_i(θ) = max_{h,k} [θ[h,k] + Δ(y_i,k)] − θ[h_i,y_i]. θ is (H_i, K), and h_i is imputed."""

    size: int
    loss_weights: Vector
    widths: Index
    choices: Choices
    labels: Index
    imputed: Index  # (n,) the true class's candidate, held fixed
    costs: Vector

    def scores(self, i: int, w: Vector, theta: Vector) -> None:
        _scores(self.choices, i, w, theta)

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        return _plane(self.costs, self.labels[i], self.imputed[i], theta, mu)

    def push(self, i: int, mu: Vector, scale: float, out: Vector) -> None:
        push_classes(self.choices, i, mu, scale, out)

    def norm(self, i: int, mu: Vector) -> float:
        return _norm(self.choices, i, mu)


_fast = leaf(fastmath=REORDER)


@_fast
def fetch(x: CandidateRows, m: int) -> None:
    """Start loading candidate m into the cache."""
    for part in range(x.parts):
        for d in range(0, x.run + WIDTH, WIDTH):
            prefetch(x.values, x.starts[m] + part * x.hop + d)


@_fast
def score_classes(choices: Choices, m: int, w: Vector, theta: Vector, at: int) -> None:
    """theta[at + k] = w_k·(x_m, 1) for the K classes, from flat (K, D+1) weights. Two share each load of x_m."""
    x, size, last = choices.x, len(choices.spare), len(choices.active) - 1
    for k in range(0, last + 1, 2):
        other = min(k + 1, last)
        first, second = choices.constant * w[k * size + size - 1], choices.constant * w[other * size + size - 1]
        for part in range(x.parts):
            values = np.uint64(x.starts[m] + part * x.hop)
            u, v = np.uint64(k * size + part * x.run), np.uint64(other * size + part * x.run)
            for d in range(np.uint64(x.run)):
                first += x.values[values + d] * w[u + d]
                second += x.values[values + d] * w[v + d]
        theta[at + k] = first if choices.active[k] else 0.0
        theta[at + other] = second if choices.active[other] else 0.0


@_fast
def _scores(choices: Choices, i: int, w: Vector, theta: Vector) -> None:
    """θ[h,k] = w_k·(x_h, 1) over example i's candidates: flat (H_i, K)."""
    for h in range(choices.offsets[i + 1] - choices.offsets[i]):
        score_classes(choices, choices.offsets[i] + h, w, theta, h * len(choices.active))


@_fast
def _plane(costs: Vector, label: int, imputed: int, theta: Vector, mu: Vector) -> float:
    """max_{h,k} [θ[h,k] + Δ(label,k)] − θ[imputed,label]. `mu` gains 1 at the first place and −1 at the second."""
    n_classes = len(costs)
    worst = truth = imputed * n_classes + label
    highest = theta[truth]
    for first in range(0, len(theta), n_classes):
        for k in range(n_classes):
            if theta[first + k] + costs[label, k] > highest:
                worst, highest = first + k, theta[first + k] + costs[label, k]
    mu[worst] += 1.0
    mu[truth] -= 1.0
    return highest - theta[truth]


@_fast
def _add_class(choices: Choices, i: int, mu: Vector, k: int, scale: float, out: Vector, at: Any) -> bool:
    """out[at:at + D+1] += scale·Σ_h mu[h,k]·(x_h, 1). Returns whether any term is not 0."""
    x, found = choices.x, False
    for h in range(choices.offsets[i + 1] - choices.offsets[i]):
        factor = scale * mu[h * len(choices.active) + k]
        if factor != 0 and choices.active[k]:
            for part in range(x.parts):
                values = np.uint64(x.starts[choices.offsets[i] + h] + part * x.hop)
                weights = np.uint64(at + part * x.run)
                for d in range(np.uint64(x.run)):
                    out[weights + d] += factor * x.values[values + d]
            out[at + x.parts * x.run] += factor * choices.constant
            found = True
    return found


@_fast
def push_classes(choices: Choices, i: int, mu: Vector, scale: float, out: Vector) -> None:
    """out[k] += scale·Σ_h mu[h,k]·(x_h, 1) for each class, with `mu` flat (H_i, K) and `out` flat (K, D+1)."""
    for k in range(len(choices.active)):
        _add_class(choices, i, mu, k, scale, out, k * len(choices.spare))


@_fast
def _norm(choices: Choices, i: int, mu: Vector) -> float:
    """Σ_k ‖Σ_h mu[h,k]·(x_h, 1)‖²."""
    spare, total = choices.spare, 0.0
    for k in range(len(choices.active)):
        if _add_class(choices, i, mu, k, 1.0, spare, np.int64(0)):
            for d in range(len(spare)):
                total += spare[d] * spare[d]
                spare[d] = 0.0
    return total


@kernel(fastmath=REORDER)
def squared_norms(choices: Choices) -> Vector:
    """(M,) ‖(x_m, 1)‖² of each candidate; the 1 is there only with an intercept."""
    x, norms = choices.x, np.empty(len(choices.x.starts))
    for m in range(len(norms)):
        total = choices.constant
        for part in range(x.parts):
            values = np.uint64(x.starts[m] + part * x.hop)
            for d in range(np.uint64(x.run)):
                total += np.float64(x.values[values + d]) ** 2
        norms[m] = total
    return norms
