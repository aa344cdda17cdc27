"""From the scores of candidates to S and to the loss, sixteen classes at a time. Notation is in `setting`.

`start` and `stop` bound the rows of one example in the tables, as indices for `load`.
"""

import math
from typing import Any

import numpy as np

from lspray.compile import lanes
from lspray.compile.lanes import WIDTH, Lanes, fma, inlined, inner, load, maximum, splat, store, where
from lspray.models.base import Vector
from lspray.models.setting import Setting

SHARP = 1e12
"""To float32 scores, a softmax this sharp is a max, and temperatures that differ by its inverse are equal."""

NIL = 1e-7
"""A class or candidate whose part in its example's gradient is below this is left out."""


def temperatures(setting: Setting) -> tuple[float, float]:
    """a and b, finite and of a size that float32 holds."""
    if setting.is_max:
        return SHARP, 0.0
    shrink = max(setting.a, -setting.b, SHARP) / SHARP
    return setting.a / shrink, setting.b / shrink


def lane_costs(costs: Vector, n_rows: int) -> Any:
    """Return Δ, (K, K), as `class_loss` takes it: in float32, with `n_rows` ≥ K rows of whole vectors."""
    square = np.full((n_rows, n_rows), -np.inf)
    square[: len(costs), : len(costs)] = costs
    np.fill_diagonal(square, -np.inf)
    return lanes.widened(square, -np.inf)


@inlined
def _extremes(s: Any, start: int, stop: int) -> tuple[Lanes, Lanes]:
    """max_h s and min_h s."""
    top = bottom = load(s, start)
    for at in range(start + WIDTH, stop, WIDTH):
        top, bottom = maximum(top, load(s, at)), lanes.minimum(bottom, load(s, at))
    return top, bottom


@inner
def _exponentials(s: Any, start: int, stop: int, t: float, shift: Lanes, out: Any) -> Lanes:
    """out = exp(t·(s − shift)), floored so that no product of them is denormal. Returns their sum."""
    Z = splat(0.0)
    for at in range(start, stop, WIDTH):
        if t == 0:
            e = splat(1.0)
        elif t >= SHARP:
            e = where(load(s, at) == shift, 1.0, 0.0)
        else:
            e = lanes.exp(maximum(-40.0, (load(s, at) - shift) * t))
        store(out, at, e)
        Z = Z + e
    return Z


@inner
def secant(s: Any, start: Any, stop: int, a: float, b: float, p: Any, q: Any) -> tuple[Lanes, Lanes, Lanes]:
    """S = (A(a) − A(b))/(a − b), where A(t) = log Σ_h exp(t·s[h]), and u and v.

    Writes p and q, shaped as s, such that ∂S/∂s = u·p + v·q.
    """
    top, bottom = _extremes(s, start, stop)
    shift, d = top if b >= 0 else bottom, max(a - b, 1 / SHARP)
    Zb = _exponentials(s, start, stop, b, shift, q)
    if 4 * d > b and d * lanes.largest(top - bottom) > 1:
        Za = _exponentials(s, start, stop, a, top, p)
        return top + fma(top - shift, b, lanes.log(Za / Zb)) / d, a / d / Za, -b / d / Zb
    # A(a) − A(b) would cancel. It is also log1p(d·mean), with the mean of expm1(d·s)/d under softmax(b·s).
    mean = splat(0.0)
    for at in range(start, stop, WIDTH):
        term = load(q, at) * (lanes.expm1((load(s, at) - shift) * d) * (1 / d))
        store(p, at, term)
        mean = mean + term
    mean = mean / Zb
    Za = fma(mean, d, 1.0) * Zb
    return shift + lanes.log1p(mean * d) / d, a / Za, fma(mean, -b, 1.0) / Za


@inner
def above_tangent(s: Any, s0: Any, start: int, stop: int, t: float, d: float, slopes: Any, spare: Any) -> Lanes:
    """(A(t; s) − A(t; s0) − ∇A(t; s0)·(s − s0))/d, which is never negative. Writes its slopes in s."""
    side = 0 if t >= 0 else 1
    shift, shift0 = _extremes(s, start, stop)[side], _extremes(s0, start, stop)[side]
    Z, Z0 = _exponentials(s, start, stop, t, shift, slopes), _exponentials(s0, start, stop, t, shift0, spare)
    drop, scale, scale0 = splat(0.0), t / d / Z, t / d / Z0
    for at in range(start, stop, WIDTH):
        tangent = load(spare, at) * scale0
        drop = fma(tangent, (load(s0, at) - shift0) - (load(s, at) - shift), drop)
        store(slopes, at, load(slopes, at) * scale - tangent)
    return drop + lanes.log(Z / Z0) / d


@inlined
def class_loss(S: Any, costs: Any, label: int, epsilon_y: float, slopes: Any) -> float:
    """ε_y log Σ_k exp((Δ(label,k) + S[k])/ε_y) − S[label]. Writes its slopes in S.

    All three arrays are (lanes,). `costs` is Δ, but −inf at the true class and past the last one.
    """
    truth, top, sharpness = S[label], splat(0.0), 1 / max(epsilon_y, 1 / SHARP)
    for at in range(0, len(S), WIDTH):
        margin = (load(S, at) - truth) + load(costs, at)
        store(slopes, at, margin)
        top = maximum(top, margin)
    worst, rivals = lanes.largest(top), splat(0.0)
    for at in range(0, len(S), WIDTH):
        e = lanes.exp((load(slopes, at) - worst) * sharpness)
        store(slopes, at, e)
        rivals = rivals + e
    # The true class stays out of the float32 sum, which would lose a small loss beside its 1.
    rest = np.float64(lanes.total(rivals))
    Z = rest + (1.0 if worst == 0 else math.exp(max(-worst * sharpness, -40.0)))
    for at in range(0, len(S), WIDTH):
        e = load(slopes, at)
        store(slopes, at, where(e > NIL, e, 0.0) * (1 / Z))
    slopes[label] = -rest / Z if rest > NIL else 0.0
    return worst + epsilon_y * math.log(Z)
