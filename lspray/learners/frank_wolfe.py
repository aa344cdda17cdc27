"""Block-coordinate Frank-Wolfe (Lacoste-Julien, Jaggi, Schmidt and Pletscher, 2013).

It takes pairwise steps, from an example's lowest plane to its highest, and spends its visits on the examples that
hold the duality gap (Osokin, Alayrac, Lukasewitz, Dokania and Lacoste-Julien, 2016).

At large C those steps are short and w jumps about. So each round adds ½·pull·‖w − centre‖² to the objective, with the
centre where the last round ended: a proximal-point method, for which C is 1 + pull times smaller. The optimum is the
same, and the gap is always that of the true objective. The weights offered are a running mean of the rounds' ends.
"""

from typing import NamedTuple

import numpy as np

from lspray.compile.jit import kernel
from lspray.learners.certificate import Certificate, clip
from lspray.learners.planes import Planes, add, drop, flat_planes, height, merge_lightest, repacked, spread
from lspray.learners.simplex import Simplices, suits_simplices
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.oracle import Oracle, loop_for

BALANCE = 0.15  # the pull is steered so that its part of the gap is this many times the examples' part
WARM_PULL = 30.0  # the first pull towards a start that is already good


class _Iterate(NamedTuple):
    w: Vector
    held: Index
    slack: Vector
    gaps: Vector  # (n,) each example's part of the duality gap when it was last visited, over C


@kernel
def _pair(planes: Planes, i: int, loss: float, theta: Vector, mu: Vector) -> tuple[int, int, float, float]:
    """The planes to gain and to lose weight, their difference in height, and the example's gap.

    `mu` holds the oracle's plane, which is stored if it is new. It leaves as the difference of the two slopes.
    """
    top = bottom = 0
    highest, lowest, mean = -np.inf, np.inf, 0.0
    for j in range(planes.held[i]):
        value = height(planes, i, j, theta)
        mean += planes.weight[i, j] * value
        if value > highest:
            top, highest = j, value
        if value < lowest:
            bottom, lowest = j, value
    if loss > highest + 1e-11 * (1.0 + abs(loss)):
        top, highest = add(planes, i, mu, 0.0, 0.0), loss
        planes.offset[i, top] = loss - height(planes, i, top, theta)
    else:
        mu[:] = 0.0
    spread(planes, i, top, 1.0, mu)
    spread(planes, i, bottom, -1.0, mu)
    return top, bottom, highest - lowest, max(highest - mean, 0.0)


@kernel
def _visit(oracle: Oracle, planes: Planes, at: _Iterate, order: Index, C: float) -> int:
    """A step for each example in `order`. Returns how many were made: fewer when the pool of planes fills up."""
    thetas, mus = np.empty(oracle.widths.max()), np.empty(oracle.widths.max())
    for done in range(len(order)):
        i = order[done]
        theta, mu, cost = thetas[: oracle.widths[i]], mus[: oracle.widths[i]], C * oracle.loss_weights[i]
        if planes.used[0] + 2 * len(mu) > len(planes.values):
            return done
        mu[:] = 0.0
        if planes.held[i] == planes.weight.shape[1]:
            merge_lightest(planes, i, mu)
        oracle.scores(i, at.w, theta)
        top, bottom, rise, gap = _pair(planes, i, oracle.plane(i, theta, mu), theta, mu)
        at.gaps[i] = oracle.loss_weights[i] * gap
        if rise > 0.0:
            curvature, step = cost * oracle.norm(i, mu), planes.weight[i, bottom]
            if rise < step * curvature:
                step = rise / curvature
            oracle.push(i, mu, -step * cost, at.w)
            clip(at.w, at.held, at.slack)
            planes.weight[i, top] += step
            planes.weight[i, bottom] -= step
            if planes.weight[i, bottom] <= 0.0:
                drop(planes, i, bottom)
    return len(order)


class _Pooled:
    """Each example's dual variable, as a mixture of the planes that the oracle has given it."""

    def __init__(self, oracle: Oracle, held: Index, slack: Vector) -> None:
        self._oracle, self._planes, self._held, self._slack = oracle, flat_planes(oracle.widths), held, slack

    def visit(self, order: Index, C: float, w: Vector, gaps: Vector) -> None:
        oracle, at = self._oracle, _Iterate(w, self._held, self._slack, gaps)
        while len(order := order[loop_for(oracle, _visit)(oracle, self._planes, at, order, C) :]):
            self._planes = repacked(self._planes, 2 * int(oracle.widths.max()) + 32 * len(oracle.widths))

    def offsets(self) -> Vector:
        return (self._planes.weight * self._planes.offset).sum(axis=1)


def _by_gap(gaps: Vector, rng: np.random.Generator) -> Index:
    """The examples, each kept with a chance that grows with its gap, in random order."""
    return rng.permutation(np.flatnonzero(rng.random(len(gaps)) * gaps.mean() < gaps))


def _round(duals: _Pooled | Simplices, loss_weights: Vector, at: _Iterate, C: float, rng: np.random.Generator) -> float:
    """A visit to every example, then about as many again shared out by gap. Returns the passes that they amount to."""
    order, n = rng.permutation(np.flatnonzero(loss_weights)), len(loss_weights)
    visits = 0
    for _ in range(5):
        duals.visit(order, C, at.w, at.gaps)
        visits += len(order)
        if visits >= 2 * n:
            break
        order = _by_gap(at.gaps, rng)
    return visits / n


def frank_wolfe(record: Certificate, max_iter: int, rng: np.random.Generator, held: Index) -> None:
    """Close the gap of `record`, in at most `max_iter` rounds."""
    oracle, C = record.oracle, record.C
    at = _Iterate(np.zeros(oracle.size), held, np.zeros(len(held)), np.zeros(len(oracle.loss_weights)))
    duals = Simplices(oracle) if suits_simplices(oracle) and not len(held) else _Pooled(oracle, held, at.slack)
    pull, centre, mean = WARM_PULL if record.w.any() else 1.0, record.w.copy(), record.w.copy()
    dual, check = np.zeros(oracle.size), 1  # `dual` is the weights that the planes give on their own
    for done in range(1, max_iter + 1):
        at.w[:], at.slack[:] = (dual + pull * centre) / (1 + pull), 0.0
        clip(at.w, held, at.slack)
        record.passes += _round(duals, oracle.loss_weights, at, C / (1 + pull), rng)
        dual = (1 + pull) * at.w - pull * centre
        dual[held] += (1 + pull) * at.slack
        allowed = dual.copy()
        allowed[held] = np.maximum(dual[held], 0.0)
        centre[:] = at.w
        mean += 8 / (done + 7) * (centre - mean)
        # The duality gap at w has these two parts. A stronger pull shrinks the first faster, and the second slower.
        of_examples, of_pull = C * at.gaps.sum(), 0.5 * float(np.square(centre - allowed).sum())
        pull = max(pull * min(max((BALANCE * of_examples / max(of_pull, 1e-300)) ** 0.25, 1 / 1.2), 1.5), 0.1)
        if (near := of_examples + of_pull <= record.goal) or done in (check, max_iter):
            check = done + 1 + done // 10
            record.try_dual(float(oracle.loss_weights @ duals.offsets()), allowed)
            for w in (mean, centre) if near else (mean,):
                record.try_weights(w)
            if record.closed:
                return
