"""Quasi-Newton steps on a sketch of the risk, several for each pass over the data.

This is a prox-linear method (Lewis and Wright, 2016). The sketch keeps the sharp soft max over classes, which is what
makes J take hundreds of steps, and a pull towards the point where it was drawn stands for all that it leaves out.

A sketch holds only the examples and candidates near the margin, and takes at most 8 MB or half the size of the data.
The sketches of fits that share their passes take at most 512 MB in one worker, unless a single fit needs more.
"""

from lspray.learners.lbfgs import WINDOW, Curvature, Objective, descend, descend_compiled, is_stall
from lspray.models.base import SketchedProblem, Vector
from lspray.models.setting import Setting

_FEWEST_STEPS, _MOST_STEPS = 6, 48
_FIRST_MOVE, _LONGEST_MOVE = 0.1, 1e6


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
        if fits:
            sketch = problem.sketch(setting, w, pull / C)
            end, path = descend_compiled(sketch, C, w, curvature, tol / 4, length)
            move = max(move / 3, min(sketch.last_move(), _LONGEST_MOVE))
            reached, fits = draw(end, value)
            promised, gained = float(path[0] - path[-1]), value - reached
            stalled = is_stall(value + max(promised, gained), value, tol * min(length / WINDOW, 1), C)
            if not gained > promised / 4:
                pull = 2.5 * (pull + 1) - 1
            elif gained > 0.7 * promised:
                pull = max(0.6 * (pull + 1) - 1, 0.0)
            length = min(length * 2, _MOST_STEPS) if abs(gained - promised) < promised / 10 else _FEWEST_STEPS
        else:
            objective.risk, move = problem.risk(setting), move / 2
            (end, _, _), _, stalled = descend(objective, objective.at(w), curvature, tol, _MOST_STEPS)
            reached, fits = draw(end, value)
        if reached < value:
            w, value = end, reached
            values.append(value)
        elif not stalled:
            fits = draw(w, value)[1]
        if stalled:
            return w, values, done, True
    return w, values, rounds, False
