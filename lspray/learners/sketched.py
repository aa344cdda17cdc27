"""Quasi-Newton steps on a sketch of the risk, several for each pass over the data.

This is a prox-linear method (Lewis and Wright, 2016). The sketch keeps the sharp soft max over classes, which is what
makes J take hundreds of steps, and a pull towards the point where it was drawn stands for all that it leaves out.
"""

from lspray.learners.lbfgs import WINDOW, Curvature, Objective, descend, is_stall
from lspray.models.base import SketchedProblem, Vector
from lspray.models.setting import Setting

_FEWEST_STEPS, _MOST_STEPS = 6, 48
_FIRST_MOVE = 0.1


def descend_sketched(
    problem: SketchedProblem,
    setting: Setting,
    objective: Objective,
    w: Vector,
    curvature: Curvature,
    tol: float,
    rounds: int,
) -> tuple[Vector, list[float], int, bool]:
    """At most `rounds` rounds from w. Returns the end, J after each fall, the rounds, and whether it stalled.

    It has stalled when neither the sketch nor J itself gains tol·J in a round, and less in a short one. A round that
    raises J is undone. Where a sketch would be too large, a round's steps are on J.
    """
    C, pull, move, length = objective.C, 0.0, _FIRST_MOVE, _FEWEST_STEPS

    def draw(v: Vector, scale: float) -> tuple[float, bool]:
        objective.passes += 1
        risk, fits = problem.draw(setting, v, move, tol * scale / C / 4)
        return C * risk + float(v @ v) / 2, fits

    value, fits = draw(w, C / 10)
    values = []
    for done in range(1, rounds + 1):
        sketch = problem.sketch(setting, w, pull / C) if fits else None
        local = Objective(C, sketch or problem.risk(setting))
        start = local.at(w)
        end, _, stalled = descend(local, start, curvature, *((tol / 4, length) if sketch else (tol, _MOST_STEPS)))
        objective.passes += 0 if sketch else local.passes
        move = max(move / 3, min(sketch.last_move(), 1e6)) if sketch else move / 2
        reached, fits = draw(end.w, value)
        promised, gained = start.value - end.value, value - reached
        if gained > 0:
            w, value = end.w, reached
            values.append(value)
        if sketch:
            stalled = is_stall(value + max(promised, gained), value, tol * min(length / WINDOW, 1), C)
            if not gained > promised / 4:
                pull = 2.5 * (pull + 1) - 1
            elif gained > 0.7 * promised:
                pull = max(0.6 * (pull + 1) - 1, 0.0)
        length = min(length * 2, _MOST_STEPS) if abs(gained - promised) < promised / 10 else _FEWEST_STEPS
        if stalled:
            return w, values, done, True
        if not gained > 0:
            fits = draw(w, value)[1]
    return w, values, rounds, False
