"""Training at ε_y = 0, where the loss is a hinge: the choice of learner, and CCCP around it."""

import numpy as np

from lspray.errors import InputError, suggest
from lspray.learners.certificate import Certificate, HingeFit, hinge_risk
from lspray.learners.cutting_plane import cutting_plane
from lspray.learners.frank_wolfe import frank_wolfe
from lspray.learners.subgradient import subgradient
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.oracle import HingeProblem, Oracle
from lspray.models.setting import Setting
from lspray.support import algorithms

LEARNERS = dict(zip(algorithms.LEARNERS, (frank_wolfe, cutting_plane, subgradient), strict=True))


def minimize_hinge(
    oracle: Oracle,
    C: float,
    learner: str,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
    nonnegative: Index | None = None,
    start: Vector | None = None,
) -> HingeFit:
    """Minimise ½‖w‖² + C·risk, with `w[nonnegative]` ≥ 0, until the duality gap is at most C·tol.

    The result is no worse than `start`, which must respect `nonnegative`.
    """
    if learner not in LEARNERS:
        raise InputError(f"there is no learner {learner!r}; {suggest(str(learner), LEARNERS)}")
    record = Certificate(oracle, float(C), tol)
    if start is not None:
        record.try_weights(start)
    LEARNERS[learner](record, max_iter, rng, np.array(() if nonnegative is None else nonnegative, np.int64))
    return record.fit()


def hinge_cccp(
    problem: HingeProblem,
    setting: Setting,
    C: float,
    w0: Vector,
    learner: str,
    tol: float,
    max_iter: int,
    rng: np.random.Generator,
    nonnegative: Index | None = None,
) -> HingeFit:
    """CCCP steps from `w0` until one gains less than C·tol. With nothing hidden there is one, and `w0` is not used."""
    w, oracle = w0, problem.oracle(setting, w0)
    if problem.convex:
        return minimize_hinge(oracle, C, learner, tol, max_iter, rng, nonnegative)
    history, passes = [0.5 * float(w @ w) + C * hinge_risk(oracle, w)], 1
    for _ in range(max_iter):
        step = minimize_hinge(oracle, C, learner, tol, max_iter, rng, nonnegative, w)
        oracle = problem.oracle(setting, step.w)
        objective = 0.5 * float(step.w @ step.w) + C * hinge_risk(oracle, step.w)
        passes += step.n_passes + 1
        gain = history[-1] - objective
        if gain > 0:
            w = step.w
            history.append(objective)
        if gain < C * tol:
            break
    return HingeFit(w, history[-1], step.gap, history, step.converged and gain < C * tol, passes)
