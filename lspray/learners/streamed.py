"""Boosted CCCP's continuation and steps on sketches, for a problem whose every pass draws one."""

from lspray.learners.cccp import STAGE_TOL, Solution
from lspray.learners.lbfgs import Curvature, Objective
from lspray.learners.sketched import descend_sketched
from lspray.models.base import Vector
from lspray.models.setting import Setting
from lspray.models.streamed.problem import StreamedProblem


def descend_streamed(
    problem: StreamedProblem, path: list[Setting], target: Setting, C: float, w: Vector, tol: float, max_iter: int
) -> Solution:
    """Minimise J from w, loosely at each setting of `path` first.

    Converged means that a round gained less than tol·J, both on the sketch and in the full pass after it.
    """
    curvature, objective = Curvature.of(problem.size), Objective(C, problem.risk(target))
    for stage in path:
        w = descend_sketched(problem, stage, objective, w, curvature, STAGE_TOL, max_iter)[0]
    start = w
    w, values, _, stalled = descend_sketched(problem, target, objective, w, curvature, tol, max_iter)
    history = [C * problem.first_risks[target] + float(start @ start) / 2, *values]
    return Solution(w, history[-1], history, stalled, problem.passes)
