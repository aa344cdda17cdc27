"""Limited-memory BFGS (Nocedal, 1980). Its weak Wolfe line search also copes with kinks (Lewis and Overton, 2013)."""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.jit import REORDER, kernel
from lspray.models.base import Function, Vector

WINDOW = 10
"""A descent has stalled when this many steps together gain less than tol·J."""

_ARMIJO, _WOLFE = 1e-4, 0.9
_TRIALS = 20
_ROUNDING = 2e-7  # of a risk whose products are float32


class Point(NamedTuple):
    w: Vector
    value: float
    gradient: Vector


class Objective:
    """½‖w‖² + C·risk(w). It counts the passes over the data, through every change of `risk`."""

    def __init__(self, C: float, risk: Function) -> None:
        self.C, self.risk, self.passes = C, risk, 0

    def at(self, w: Vector) -> Point:
        self.passes += 1
        risk, gradient = self.risk(w)
        return Point(w, self.C * risk + _regularise(w, self.C, gradient), gradient)


@kernel(fastmath=REORDER)
def _regularise(w: Vector, C: float, gradient: Vector) -> float:
    """Turn the risk's gradient into J's, and return ½‖w‖²."""
    square = 0.0
    for j in range(len(w)):
        gradient[j] = C * gradient[j] + w[j]
        square += w[j] * w[j]
    return square / 2


class Curvature:
    """The latest steps and their changes of gradient, which stand for the inverse Hessian."""

    def __init__(self, size: int) -> None:
        depth = min(max(2**17 // size, 8), 30)  # as many as stay in the processor's cache
        self._pairs = np.empty((depth, 2, size), np.float32)
        self._products = np.empty((depth, 2))
        self.count = 0

    def learn(self, old: Point, new: Point) -> None:
        self.count += _learn(old.w, new.w, old.gradient, new.gradient, self._pairs, self._products, self.count)

    def direction(self, gradient: Vector) -> Vector:
        if not self.count:
            return -gradient / max(math.sqrt(gradient @ gradient), 1.0)
        direction = -gradient
        _two_loops(direction, self._pairs, self._products, self.count, np.empty(len(self._pairs)))
        return direction


@kernel(fastmath=REORDER)
def _learn(w0: Vector, w1: Vector, g0: Vector, g1: Vector, pairs: Any, products: Any, count: int) -> int:
    """Put the step s and the change y in the ring of `pairs`, if they curve upwards. Returns how many it added."""
    sy = yy = 0.0
    for j in range(len(w0)):
        sy += (w1[j] - w0[j]) * (g1[j] - g0[j])
        yy += (g1[j] - g0[j]) * (g1[j] - g0[j])
    if not sy > 0:
        return 0
    slot = count % len(pairs)
    products[slot, 0], products[slot, 1] = sy, yy
    for j in range(len(w0)):
        pairs[slot, 0, j], pairs[slot, 1, j] = w1[j] - w0[j], g1[j] - g0[j]
    return 1


@kernel(fastmath=REORDER)
def _two_loops(v: Vector, pairs: Any, products: Any, count: int, alphas: Vector) -> None:
    """Multiply v by the inverse Hessian, in place."""
    depth = len(pairs)
    oldest = count - depth if count > depth else 0
    for age in range(count - 1, oldest - 1, -1):
        slot, dot = age % depth, 0.0
        for j in range(len(v)):
            dot += pairs[slot, 0, j] * v[j]
        alphas[slot] = alpha = dot / products[slot, 0]
        for j in range(len(v)):
            v[j] -= alpha * pairs[slot, 1, j]
    scale = products[(count - 1) % depth, 0] / products[(count - 1) % depth, 1]
    for j in range(len(v)):
        v[j] *= scale
    for age in range(oldest, count):
        slot, dot = age % depth, 0.0
        for j in range(len(v)):
            dot += pairs[slot, 1, j] * v[j]
        shift = alphas[slot] - dot / products[slot, 0]
        for j in range(len(v)):
            v[j] += shift * pairs[slot, 0, j]


class _Trial(NamedTuple):
    step: float
    value: float
    slope: float


def _between(low: _Trial, high: _Trial) -> float:
    """The minimum of the cubic through two trials, kept away from both."""
    width = high.step - low.step
    mix = low.slope + high.slope - 3 * (high.value - low.value) / width
    square = mix * mix - low.slope * high.slope
    if not 0 < square < math.inf or (spread := high.slope - low.slope + 2 * math.sqrt(square)) <= 0:
        return low.step + width / 10
    return high.step - width * min(max((high.slope + math.sqrt(square) - mix) / spread, 0.1), 0.98)


def _search(objective: Objective, start: Point, direction: Vector) -> Point | None:
    """A lower point along `direction`, if there is one to be found."""
    slope = float(start.gradient @ direction)
    if not slope < 0:
        return None
    low, high, best, step = _Trial(0.0, start.value, slope), None, None, 1.0
    for _ in range(_TRIALS):
        point = objective.at(start.w + step * direction)
        trial = _Trial(step, point.value, float(point.gradient @ direction))
        # Near a minimum, rounding hides a change of value that the two slopes still show.
        trapezoid = start.value + step * (slope + trial.slope) / 2
        if abs(trapezoid - point.value) <= _ROUNDING * point.value and start.value - trapezoid < _ROUNDING * trapezoid:
            point, trial = point._replace(value=trapezoid), trial._replace(value=trapezoid)
        if not trial.value <= start.value + _ARMIJO * step * slope:
            high = trial
        elif trial.slope < _WOLFE * slope:
            low, best = trial, point
        else:
            return point
        if high is not None and (low.step - high.step) * slope < 1e-15 * start.value:
            break
        step = 4 * step if high is None else _between(low, high)
    return best


def has_stalled(values: list[float], tol: float, C: float, window: int = WINDOW) -> bool:
    """Whether the last steps gained less than tol·J. J may tend to 0, and counts as no less than float32 resolves."""
    return 0 < window < len(values) and values[-1 - window] - values[-1] <= tol * (values[-1] + 1e-6 * C)


def descend(
    objective: Objective, point: Point, curvature: Curvature, tol: float, steps: int, window: int = WINDOW
) -> tuple[Point, list[float], bool]:
    """At most `steps` steps down from `point`. Returns the end, the value after each step, and whether it stalled.

    With `window` 0 it stalls only where no step gains, or where ‖gradient‖ ≤ tol·‖w‖. On a convex problem that bounds
    the relative error of w by tol.
    """
    values = [point.value]
    while len(values) <= steps:
        lower = _search(objective, point, curvature.direction(point.gradient))
        if lower is None:
            if not curvature.count:
                return point, values[1:], True
            curvature.count = 0
            continue
        curvature.learn(point, lower)
        point = lower
        values.append(point.value)
        level = point.gradient @ point.gradient <= tol * tol * (point.w @ point.w)
        if level or has_stalled(values, tol, objective.C, window):
            return point, values[1:], True
    return point, values[1:], False
