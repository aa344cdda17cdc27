"""Algorithms 1 and 2 of Bouchacourt, Nowozin and Kumar's supplement (ICCV 2015): CCCP with gradient descent inside.

The start, which the supplement leaves open, is that of boosted CCCP. These misprints are corrected:

- In equations (7) to (10), ε_y does not multiply the G terms. Equation (2) is right.
- In equation (10), G(y) should be G(y_i).
- F and G are convex in the unnormalised scores, and not in P.
- In Algorithm 2, the Armijo term is subtracted, and the counter is a ← a + 1. The step, its gradient and obj₀ belong
  to the current iterate.
"""

from lspray.learners.cccp import Descent, Path, Solution
from lspray.learners.lbfgs import Objective, Point
from lspray.models.base import Problem, Vector
from lspray.models.setting import Setting

_SHRINK, _ARMIJO = 0.5, 0.1
_TRIALS = 60


def _gradient_descent(bound: Objective, point: Point, tol: float, steps: int) -> Point:
    """Algorithm 2."""
    for _ in range(steps):
        rate, square = 1.0, point.gradient @ point.gradient
        for _ in range(_TRIALS):
            trial = bound.at(point.w - rate * point.gradient)
            if trial.value <= point.value - _ARMIJO * rate * square:
                break
            rate *= _SHRINK
        else:
            break
        gain, point = point.value - trial.value, trial
        if gain <= bound.C * tol:
            break
    return point


def paper_cccp(
    problem: Problem, setting: Setting, C: float, start: Vector, tol: float, max_iter: int, path: Path = None
) -> Solution:
    """Algorithm 1, with λ = `tol` and T = L = `max_iter`."""
    fit = Descent(problem, setting, C, start, max_iter, path)
    for _ in range(max_iter):
        if fit.move(_gradient_descent(fit.bound(), fit.point, tol, max_iter).w) <= C * tol:
            return fit.solution(True)
    return fit.solution(False)
