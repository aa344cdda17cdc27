"""Stochastic subgradient descent with the step 1/t that suits a strongly convex objective.

With that step, w is −C times the mean of all the planes seen. After a whole pass that mean is a dual point, so this
learner too has a duality gap. Later passes weigh more, which forgets a poor start.
"""

import numpy as np

from lspray.compile.jit import kernel
from lspray.learners.certificate import Certificate, clip
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.oracle import Oracle, loop_for


@kernel
def _descend(oracle: Oracle, order: Index, C: float, number: float, total: Vector, held: Index, slack: Vector) -> float:
    """Pass `number`. `total` is −Σ number·ω_i·slope over all steps so far. Returns the mean offset of its planes."""
    thetas, mus = np.empty(oracle.widths.max()), np.empty(oracle.widths.max())
    offset = 0.0
    for done in range(len(order)):
        i = order[done]
        theta, mu = thetas[: oracle.widths[i]], mus[: oracle.widths[i]]
        oracle.scores(i, total, theta)
        theta *= C / (number * (number - 1) / 2 + number * (done + 1) / len(order))
        mu[:] = 0.0
        offset += oracle.loss_weights[i] * (oracle.plane(i, theta, mu) - _dot(theta, mu))
        oracle.push(i, mu, -number * oracle.loss_weights[i], total)
        clip(total, held, slack)
    return offset


@kernel
def _dot(u: Vector, v: Vector) -> float:
    """u·v."""
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total


def subgradient(record: Certificate, max_iter: int, rng: np.random.Generator, held: Index) -> None:
    """Close the gap of `record`, in at most `max_iter` passes."""
    oracle, C = record.oracle, record.C
    descend, weighted = loop_for(oracle, _descend), np.flatnonzero(oracle.loss_weights)
    total, mean, slack = np.zeros(oracle.size), np.zeros(oracle.size), np.zeros(len(held))
    offset, check = 0.0, 1
    for number in range(1, max_iter + 1):
        offset += number * descend(oracle, rng.permutation(weighted), C, float(number), total, held, slack)
        record.passes += 1
        mass = number * (number + 1) / 2
        w = total * (C / mass)
        mean += 4 / (number + 3) * (w - mean)
        if number in (check, max_iter):
            check = number + 1 + number // 8
            record.try_dual(offset / mass, w)
            record.try_weights(mean)
            record.try_weights(w)
            if record.closed:
                return
