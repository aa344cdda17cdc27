"""Boosted CCCP: continuation, then quasi-Newton steps on J and CCCP steps in turn. Notation is in `models.setting`.

All candidates tie at w = 0, where training would stall. The continuation therefore begins at ε_y = 0.3 with |a|, |b| ≤
3, and goes on to ε_y = 0.07 with |a|, |b| ≤ 15, before it reaches the setting that was asked for.
"""

from typing import NamedTuple

from lspray.learners.lbfgs import WINDOW, Curvature, Objective, Point, descend
from lspray.learners.sketched import descend_sketched
from lspray.models.base import AlwaysSketched, Problem, SketchedProblem, Vector
from lspray.models.setting import Setting

STAGE_TOL = 1e-2

Path = list[Setting] | None
"""The settings to solve loosely before the target; None for all its `stages`."""


class Solution(NamedTuple):
    """`history` is J at the target setting, from the continued start on; it ends with `objective`."""

    w: Vector
    objective: float
    history: list[float]
    converged: bool
    n_passes: int


def stages(target: Setting, convex: bool) -> list[Setting]:
    """Ever sharper settings that lead to `target`, which is not among them."""
    path = []
    for epsilon_y, limit in (0.3, 3.0), (0.07, 15.0):
        if convex:
            a, b = target.a, target.b
        elif target.is_max:
            a, b = limit, limit / 2
        else:
            shrink = max(target.a, -target.b, limit) / limit
            a, b = target.a / shrink, target.b / shrink
        path.append(Setting(max(epsilon_y, target.epsilon_y), a, b))
    path += [target._replace(epsilon_y=epsilon_y) for epsilon_y in (0.01, 0.001) if epsilon_y > 2 * target.epsilon_y]
    return [setting for setting in dict.fromkeys(path) if setting != target]


def _if_sketched(problem: Problem) -> SketchedProblem | None:
    """Return the problem if steps on its sketches save time, which needs something hidden."""
    return problem if isinstance(problem, SketchedProblem) and not problem.convex else None


def _continued_start(
    problem: Problem, target: Setting, path: Path, objective: Objective, curvature: Curvature, w: Vector, max_iter: int
) -> Vector:
    """Solve each setting of the path loosely, beginning at w, and return the weights at the end."""
    sketched = _if_sketched(problem)
    for stage in stages(target, problem.convex) if path is None else path:
        if sketched:
            w = descend_sketched(sketched, stage, objective, w, curvature, STAGE_TOL, max_iter)[0]
        else:
            objective.risk = problem.risk(stage)
            w = descend(objective, objective.at(w), curvature, STAGE_TOL, max_iter)[0].w
    return w


class Descent:
    """One fit: the weights, the curvature learnt so far and the count of passes. It begins at the continued start."""

    def __init__(
        self, problem: Problem, setting: Setting, C: float, start: Vector, max_iter: int, path: Path = None
    ) -> None:
        self.problem, self.setting = problem, setting
        self.curvature = Curvature.of(problem.size)
        self.risk = problem.risk(setting)
        self.objective = Objective(C, self.risk)
        self._sketched = _if_sketched(problem)
        start = _continued_start(problem, setting, path, self.objective, self.curvature, start, max_iter)
        self.point = self.evaluate(start)
        self.history, self.steps = [self.point.value], 0

    def evaluate(self, w: Vector) -> Point:
        """J at the target setting. Until `bound` is called, `objective` is J too."""
        self.objective.risk = self.risk
        return self.objective.at(w)

    def bound(self) -> Objective:
        """CCCP's convex bound at the current point. With nothing hidden, or at a = b, it is J itself."""
        if self.splits:
            self.objective.risk = self.problem.bound(self.setting, self.point.w)
        return self.objective

    @property
    def splits(self) -> bool:
        return not self.problem.convex and self.setting.a > self.setting.b

    def move(self, w: Vector) -> float:
        """Go to w if J is lower there. Returns the gain."""
        if w is self.point.w:
            self.objective.risk = self.risk
            return 0.0
        point = self.evaluate(w)
        if not (gain := self.point.value - point.value) > 0:
            return 0.0
        self.point = point
        self.history.append(point.value)
        self.steps += 1
        return gain

    def quasi_newton(self, tol: float, steps: int, window: int = WINDOW) -> bool:
        """Descend on J. Returns whether that stalled."""
        if self._sketched:
            arguments = self.objective, self.point.w, self.curvature, tol, steps
            w, values, taken, stalled = descend_sketched(self._sketched, self.setting, *arguments)
            if values := [value for value in values if value < self.point.value]:
                self.point = self.evaluate(w)._replace(value=values[-1])
            self.objective.risk = self.risk
        else:
            self.point, values, stalled = descend(self.objective, self.point, self.curvature, tol, steps, window)
            taken = len(values)
        self.history += values
        self.steps += taken
        return stalled

    def solution(self, converged: bool) -> Solution:
        return Solution(self.point.w, self.point.value, self.history, converged, self.objective.passes)


def boosted_cccp(
    problem: Problem,
    setting: Setting,
    C: float,
    start: Vector,
    tol: float,
    max_iter: int,
    polish: bool = False,
    path: Path = None,
) -> Solution:
    """Minimise J from `start`, in at most `max_iter` steps at each setting of the continuation.

    Converged means that, at the target, the last quasi-Newton steps together gained less than tol·J and a CCCP step
    then gained less than C·tol. `polish` then spends up to twice as many steps again on the digits of w itself.
    """
    fit = Descent(problem, setting, C, start, max_iter, path)
    while fit.quasi_newton(tol, max_iter - fit.steps):
        if fit.splits:
            # The step's gain is compared with C·tol, so a tenth of that is close enough.
            enough = tol * max(C / 10 / (fit.point.value + 1e-6 * C), 1)
            lowest = descend(fit.bound(), fit.point, fit.curvature, enough, max_iter, WINDOW // 3)[0]
            if fit.move(lowest.w) > C * tol:
                continue
        if polish:
            fit.quasi_newton(tol, min(2 * len(fit.history), max_iter - fit.steps), window=0)
        return fit.solution(True)
    return fit.solution(False)


def descend_on_sketches(
    problem: AlwaysSketched, setting: Setting, C: float, start: Vector, tol: float, max_iter: int, path: Path = None
) -> Solution:
    """Minimise J as `boosted_cccp` does, but with no CCCP step, and so with no pass that draws no sketch.

    Converged means that a round gained less than tol·J, both on the sketch and in the full pass after it.
    """
    curvature, objective = Curvature.of(problem.size), Objective(C, problem.risk(setting))
    start = _continued_start(problem, setting, path, objective, curvature, start, max_iter)
    w, values, _, stalled = descend_sketched(problem, setting, objective, start, curvature, tol, max_iter)
    history = [C * problem.first_risks[setting] + float(start @ start) / 2, *values]
    return Solution(w, history[-1], history, stalled, problem.passes)
