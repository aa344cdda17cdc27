"""What the hinge learners share: the objective by a pass over an oracle, and the record of upper and lower bounds."""

import math
from typing import NamedTuple

import numpy as np

from lspray.compile.jit import kernel, leaf
from lspray.models.base import Vector
from lspray.models.candidates.oracle import CandidateOracle
from lspray.models.inputs import Index
from lspray.models.oracle import Oracle, loop_for


class HingeFit(NamedTuple):
    """With an exact oracle, `objective − gap` is a lower bound on the least value of the convex problem last solved."""

    w: Vector
    objective: float
    gap: float
    history: list[float]
    converged: bool
    n_passes: int


def _risk(oracle: Oracle, w: Vector, gradient: Vector, theta: Vector, mu: Vector) -> float:
    total = 0.0
    for i in range(len(oracle.loss_weights)):
        width = oracle.widths[i]
        oracle.scores(i, w, theta[:width])
        mu[:width] = 0.0
        total += oracle.loss_weights[i] * oracle.plane(i, theta[:width], mu[:width])
        if len(gradient):
            oracle.push(i, mu[:width], oracle.loss_weights[i], gradient)
    return total


_any_risk = kernel(_risk)
_plain_risk = leaf(_risk)  # for an oracle that allocates nothing


def hinge_risk(oracle: Oracle, w: Vector, gradient: Vector | None = None) -> float:
    """The weighted mean loss at `w`. Adds a subgradient to `gradient`, if there is one."""
    loop = _plain_risk if isinstance(oracle, CandidateOracle) else loop_for(oracle, _any_risk)
    return float(loop(oracle, w, np.empty(0) if gradient is None else gradient, *np.empty((2, oracle.widths.max()))))


@kernel
def clip(w: Vector, held: Index, slack: Vector) -> None:
    """Keep `w[held]` at 0 or more. What was cut off waits in `slack`, and must be made up before a weight rises."""
    for j in range(len(held)):
        free = w[held[j]] + slack[j]
        w[held[j]], slack[j] = max(free, 0.0), min(free, 0.0)


class Certificate:
    """The best weights tried so far, and the best lower bound on what any weights can reach."""

    def __init__(self, oracle: Oracle, C: float, tol: float) -> None:
        self.oracle, self.C, self.goal = oracle, C, C * tol
        self.w = np.zeros(oracle.size)
        self.upper, self.lower = math.inf, 0.0
        self.history: list[float] = []
        self.passes = 0.0

    def try_weights(self, w: Vector, gradient: Vector | None = None) -> float:
        """Keep a copy of `w` if it is the best yet. Returns its risk."""
        risk = hinge_risk(self.oracle, w, gradient)
        objective = 0.5 * float(w @ w) + self.C * risk
        if objective < self.upper:
            self.w, self.upper = w.copy(), objective
        self.history.append(self.upper)
        self.passes += 1
        return risk

    def try_dual(self, offset: float, w: Vector) -> None:
        """Take the bound from a mixture of planes that has this offset and gives these weights."""
        self.lower = max(self.lower, self.C * offset - 0.5 * float(w @ w))

    @property
    def closed(self) -> bool:
        return self.upper - self.lower <= self.goal

    def fit(self) -> HingeFit:
        gap = max(self.upper - self.lower, 0.0)
        return HingeFit(self.w, self.upper, gap, self.history, self.closed, math.ceil(self.passes))
