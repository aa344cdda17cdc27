"""Limited-memory BFGS (Nocedal, 1980). Its weak Wolfe line search also copes with kinks (Lewis and Overton, 2013).

The loop is written once. It is compiled around a `CompiledRisk`, and runs as Python around any other function.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile.jit import REORDER, leaf
from lspray.compile.linked import compile_method, python_or_linked
from lspray.models.base import CompiledRisk, Function, Vector

WINDOW = 10
"""A descent has stalled when this many steps together gain less than tol·J."""

_ARMIJO, _WOLFE = 1e-4, 0.9
_TRIALS = 20
_ROUNDING = 2e-7  # of a risk whose products are float32

_sums = leaf(fastmath=REORDER)
compile_method(CompiledRisk.risk_at, allocates=False)


class Point(NamedTuple):
    """Flat weights, with J and its gradient there."""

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
        return Point(w, self.C * risk + _regularise(w, self.C, gradient, w)[0], gradient)

    def risk_at(self, w: Vector, gradient: Vector) -> float:
        self.passes += 1
        risk, gradient[:] = self.risk(w.copy())
        return risk


class Curvature(NamedTuple):
    """A ring of the latest steps and their changes of gradient, which stand for the inverse Hessian."""

    pairs: Any  # (depth, 2, size) float32
    products: Vector  # (depth, 3): s·y, y·y, and a spare
    learnt: Any  # (1,) how many pairs have gone into the ring
    spare: Any  # (size,) float32

    @classmethod
    def of(cls, size: int) -> "Curvature":
        depth = min(max(2**17 // size, 8), 30)  # as many as stay in the processor's cache
        pairs, spare = np.empty((depth, 2, size), np.float32), np.empty(size, np.float32)
        return cls(pairs, np.empty((depth, 3)), np.zeros(1, np.int64), spare)


@_sums
def _regularise(w: Vector, C: float, gradient: Vector, direction: Vector) -> tuple[float, float]:
    """gradient = C·gradient + w, which is J's. Returns ½‖w‖² and gradient·direction."""
    square = slope = 0.0
    for j in range(len(w)):
        gradient[j] = C * gradient[j] + w[j]
        square += w[j] * w[j]
        slope += gradient[j] * direction[j]
    return square / 2, slope


@_sums
def _advance(w: Vector, step: float, direction: Vector, out: Vector) -> None:
    """out = w + step·direction."""
    for j in range(len(w)):
        out[j] = w[j] + step * direction[j]


@_sums
def _accept(w0: Vector, g0: Vector, w1: Vector, g1: Vector, curvature: Curvature) -> tuple[float, float]:
    """Move (w0, g0) to (w1, g1), and learn from that if it curves upwards. Returns ‖w1‖² and ‖g1‖²."""
    pairs, products, learnt, _ = curvature
    sy = yy = ww = gg = 0.0
    for j in range(len(w0)):
        sy += (w1[j] - w0[j]) * (g1[j] - g0[j])
        yy += (g1[j] - g0[j]) * (g1[j] - g0[j])
        ww += w1[j] * w1[j]
        gg += g1[j] * g1[j]
    if sy > 0 and yy > 0:
        slot = learnt[0] % len(pairs)
        products[slot, 0], products[slot, 1], learnt[0] = sy, yy, learnt[0] + 1
        for j in range(len(w0)):
            pairs[slot, 0, j], pairs[slot, 1, j] = w1[j] - w0[j], g1[j] - g0[j]
    for j in range(len(w0)):
        w0[j], g0[j] = w1[j], g1[j]
    return ww, gg


@_sums
def _direct(gradient: Vector, curvature: Curvature, direction: Vector) -> float:
    """direction = −(the inverse Hessian)·gradient, by the two loops. Returns the slope along it."""
    pairs, products, learnt, v = curvature
    count, depth, square, slope = learnt[0], len(pairs), 0.0, 0.0
    oldest = count - depth if count > depth else 0
    for j in range(len(v)):
        square += gradient[j] * gradient[j]
    norm = math.sqrt(square) + 1e-300  # taken out, so that float32 neither overflows nor underflows
    for j in range(len(v)):
        v[j] = gradient[j] / norm
    for age in range(count - 1, oldest - 1, -1):
        slot, dot = age % depth, np.float32(0)
        for j in range(len(v)):
            dot += pairs[slot, 0, j] * v[j]
        products[slot, 2] = alpha = np.float32(dot / products[slot, 0])
        for j in range(len(v)):
            v[j] -= alpha * pairs[slot, 1, j]
    # The first guess at the inverse Hessian is this number. It multiplies v at the very end, and so divides the rest.
    newest = (count - 1) % depth
    scale = products[newest, 0] / products[newest, 1] if count else 1 / norm if norm > 1 else 1.0
    for age in range(oldest, count):
        slot, dot = age % depth, np.float32(0)
        for j in range(len(v)):
            dot += pairs[slot, 1, j] * v[j]
        shift = np.float32(products[slot, 2] / scale - dot / products[slot, 0])
        for j in range(len(v)):
            v[j] += shift * pairs[slot, 0, j]
    for j in range(len(v)):
        direction[j] = -scale * norm * v[j]
        slope += direction[j] * gradient[j]
    return slope


@python_or_linked
def _between(low: tuple[float, float, float], high: tuple[float, float, float]) -> float:
    """The minimum of the cubic through two trials of (step, value, slope), kept away from both."""
    width = high[0] - low[0]
    mix = low[2] + high[2] - 3 * (high[1] - low[1]) / width
    square = mix * mix - low[2] * high[2]
    if not 0 < square < math.inf or high[2] - low[2] + 2 * math.sqrt(square) <= 0:
        return low[0] + width / 10
    part = (high[2] + math.sqrt(square) - mix) / (high[2] - low[2] + 2 * math.sqrt(square))
    return high[0] - width * (0.1 if part < 0.1 else 0.98 if part > 0.98 else part)


@python_or_linked
def _search(risk: Any, C: float, w: Vector, value: float, slope: float, work: Vector) -> float:
    """J at a lower point along work[0], which is left in work[1] with its gradient in work[2]. NaN if there is none."""
    direction, trial, gradient = work[0], work[1], work[2]
    low, high, step = (0.0, value, slope), (math.inf, 0.0, 0.0), 1.0
    settling = False
    for tried in range(_TRIALS + 1):
        _advance(w, step, direction, trial)
        there = C * risk.risk_at(trial, gradient)
        half_square, there_slope = _regularise(trial, C, gradient, direction)
        there += half_square
        if settling:
            return low[1]
        # Near a minimum, rounding hides a change of value that the two slopes still show.
        trapezoid = value + step * (slope + there_slope) / 2
        if abs(trapezoid - there) <= _ROUNDING * there and value - trapezoid < _ROUNDING * trapezoid:
            there = trapezoid
        if not there <= value + _ARMIJO * step * slope:
            high = step, there, there_slope
        elif there_slope < _WOLFE * slope:
            low = step, there, there_slope
        else:
            return there
        settling = tried + 1 == _TRIALS or (low[0] - high[0]) * slope <= 1e-15 * value
        if settling and low[0] == 0:
            break
        step = low[0] if settling else 4 * step if high[0] == math.inf else _between(low, high)
    return math.nan


@python_or_linked
def is_stall(before: float, after: float, tol: float, C: float) -> bool:
    """Whether J fell by less than tol·J. J may tend to 0, and counts as no less than float32 resolves."""
    return before - after <= tol * (after + 1e-6 * C)


def _steps(
    risk: Any, C: float, work: Vector, curvature: Curvature, values: Vector, tol: float, window: int
) -> tuple[int, bool]:
    """Descend from work[3]. Its value is values[0] and its gradient work[4], unless that value is NaN.

    Returns the steps, and whether it stalled.
    """
    w, gradient, taken = work[3], work[4], 0
    if math.isnan(values[0]):
        values[0] = C * risk.risk_at(w, gradient)
        values[0] += _regularise(w, C, gradient, w)[0]
    while taken + 1 < len(values):
        slope = _direct(gradient, curvature, work[0])
        lower = _search(risk, C, w, values[taken], slope, work) if slope < 0 else math.nan
        if not lower <= values[taken]:
            if not curvature.learnt[0]:
                return taken, True
            curvature.learnt[0] = 0
            continue
        taken += 1
        values[taken] = lower
        w_square, gradient_square = _accept(w, gradient, work[1], work[2], curvature)
        if gradient_square <= tol * tol * w_square:
            return taken, True
        if 0 < window <= taken and is_stall(values[taken - window], lower, tol, C):
            return taken, True
    return taken, False


_compiled_steps = leaf(_steps)


def descend(
    objective: Objective, point: Point, curvature: Curvature, tol: float, steps: int, window: int = WINDOW
) -> tuple[Point, list[float], bool]:
    """At most `steps` steps down from `point`. Returns the end, the value after each step, and whether it stalled.

    With `window` 0 it stalls only where no step gains, or where ‖gradient‖ ≤ tol·‖w‖. On a convex problem that bounds
    the relative error of w by tol.
    """
    work, values = np.empty((5, len(point.w))), np.empty(min(max(steps, 0), 2**24) + 1)
    work[3], values[0], work[4] = point
    taken, stalled = _steps(objective, objective.C, work, curvature, values, tol, window)
    end = Point(work[3].copy(), float(values[taken]), work[4].copy()) if taken else point
    return end, values[1 : taken + 1].tolist(), stalled


def descend_compiled(
    risk: CompiledRisk, C: float, w: Vector, curvature: Curvature, tol: float, steps: int
) -> tuple[Vector, Vector]:
    """`descend` on ½‖w‖² + C·risk. Returns the end, and the values at the start and after each step."""
    work, values = np.empty((5, len(w))), np.full(steps + 1, math.nan)
    work[3] = w
    taken, _ = _compiled_steps(risk, C, work, curvature, values, tol, WINDOW)
    return work[3].copy(), values[: taken + 1]
