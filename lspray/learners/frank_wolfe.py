"""Block-coordinate Frank-Wolfe (Lacoste-Julien, Jaggi, Schmidt and Pletscher, 2013).

It takes pairwise steps, from an example's lowest plane to its highest, and spends its visits on the examples that
hold the duality gap (Osokin, Alayrac, Lukasewitz, Dokania and Lacoste-Julien, 2016).
"""

from typing import NamedTuple

import numpy as np

from lspray.jit import kernel
from lspray.learners.certificate import Certificate, clip
from lspray.learners.planes import Planes, add, drop, flat_planes, height, merge_lightest, repacked, spread
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.oracle import Oracle, loop_for

# One round is a visit to every example, then this many passes' worth of visits shared out by gap.
FOCUSED_PASSES = 3


class _Iterate(NamedTuple):
    """The mean of the iterates, the t-th weighted by t, is `w + slack − lag/Σt`: so a step touches few weights."""

    w: Vector
    lag: Vector
    held: Index
    slack: Vector
    steps: Vector  # (1,)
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
        theta, mu, cost = thetas[: oracle.widths[i]], mus[: oracle.widths[i]], C * oracle.shares[i]
        if planes.used[0] + 2 * len(mu) > len(planes.values):
            return done
        mu[:] = 0.0
        if planes.held[i] == planes.weight.shape[1]:
            merge_lightest(planes, i, mu)
        oracle.scores(i, at.w, theta)
        top, bottom, rise, gap = _pair(planes, i, oracle.plane(i, theta, mu), theta, mu)
        at.gaps[i] = oracle.shares[i] * gap
        if rise > 0.0:
            curvature, step = cost * oracle.norm(i, mu), planes.weight[i, bottom]
            if rise < step * curvature:
                step = rise / curvature
            oracle.push(i, mu, -step * cost, at.w)
            oracle.push(i, mu, -step * cost * at.steps[0] * (at.steps[0] + 1) / 2, at.lag)
            clip(at.w, at.held, at.slack)
            planes.weight[i, top] += step
            planes.weight[i, bottom] -= step
            if planes.weight[i, bottom] <= 0.0:
                drop(planes, i, bottom)
        at.steps[0] += 1
    return len(order)


def _visit_all(oracle: Oracle, planes: Planes, at: _Iterate, order: Index, C: float) -> Planes:
    while len(order := order[loop_for(oracle, _visit)(oracle, planes, at, order, C) :]):
        planes = repacked(planes, 2 * int(oracle.widths.max()) + 32 * len(oracle.widths))
    return planes


def _by_gap(gaps: Vector, rng: np.random.Generator) -> Index:
    """The examples, each kept with a chance that grows with its gap, in random order."""
    return rng.permutation(np.flatnonzero(rng.random(len(gaps)) * gaps.mean() < gaps))


def _mean(at: _Iterate) -> Vector:
    mean = at.w - at.lag / (at.steps[0] * (at.steps[0] + 1) / 2)
    clip(mean, at.held, at.slack.copy())
    return mean


def frank_wolfe(record: Certificate, max_iter: int, rng: np.random.Generator, held: Index) -> None:
    """Close the gap of `record`, in at most `max_iter` rounds."""
    oracle, C, n = record.oracle, record.C, len(record.oracle.shares)
    planes, weighted = flat_planes(oracle.widths), np.flatnonzero(oracle.shares)
    at = _Iterate(np.zeros(oracle.size), np.zeros(oracle.size), held, np.zeros(len(held)), np.zeros(1), np.zeros(n))
    check = 1
    for done in range(1, max_iter + 1):
        before = at.steps[0]
        planes = _visit_all(oracle, planes, at, rng.permutation(weighted), C)
        seen = C * at.gaps.sum()
        for _ in range(4 * FOCUSED_PASSES):
            if at.steps[0] - before < (1 + FOCUSED_PASSES) * n:
                planes = _visit_all(oracle, planes, at, _by_gap(at.gaps, rng), C)
        record.passes += (at.steps[0] - before) / n
        if done in (check, max_iter) or seen <= record.goal:
            check = done + 1 + done // 8
            record.try_dual(float(oracle.shares @ (planes.weight * planes.offset).sum(axis=1)), at.w)
            record.try_weights(_mean(at))
            record.try_weights(at.w)
            if record.closed:
                return
