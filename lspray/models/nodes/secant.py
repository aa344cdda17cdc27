"""The secant S over a node's hidden states, accurate in float32 for every a ≥ b. Notation is in `setting`.

With δ = a − b and p = softmax(b·s), S = log Σ p·exp(δ·s) / δ. No difference of log-partition functions is formed, so
nothing cancels as δ goes to 0.
"""

from typing import NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import kernel
from lspray.compile.lanes import WIDTH, Lanes, fma, load, load_first, maximum, splat, store, store_first, where
from lspray.models.nodes.rows import Floats
from lspray.models.setting import Setting


class Mix(NamedTuple):
    """Asks for `of_s`·S + `of_a`·A(b). δ = 0 stands for S = max_h s, where A(b) is taken as 0."""

    b: float
    delta: float
    of_s: float
    of_a: float

    @classmethod
    def secant(cls, setting: Setting) -> "Mix":
        """S. At a = b, a δ far below float32's resolution gives the limit."""
        return cls(float(setting.b), 0.0 if setting.is_max else max(setting.a - setting.b, 1e-12), 1.0, 0.0)

    @classmethod
    def split(cls, setting: Setting) -> tuple["Mix", "Mix"]:
        """The convex U and V with S = U − V."""
        secant, of_a = cls.secant(setting), 1 / (setting.a - setting.b)
        return secant._replace(of_a=of_a), secant._replace(of_s=0.0, of_a=of_a)


@lanes.inlined
def _hard(z: Floats, n: int, q: Floats, r: Floats, at: int) -> Lanes:
    """max_j z[j]. Writes q, 1 at the first maximum and 0 elsewhere, and r = 0."""
    top, chosen = load(z, 0), splat(0.0)
    for j in range(1, n):
        top, chosen = maximum(load(z, j * WIDTH), top), where(load(z, j * WIDTH) > top, j, chosen)
    for j in range(n):
        store(q, at + j * WIDTH, where(chosen == j, 1.0, 0.0))
        store(r, at + j * WIDTH, 0.0)
    return top


@lanes.inlined
def reduce(logits: Floats, z: Floats, n: int, delta: float, q: Floats, r: Floats, at: int) -> tuple[Lanes, Lanes]:
    """Over `n` lanes of each input: F = log Σ exp(logits), and G = log Σ p·exp(δ·z) / δ with p = softmax(logits).

    Writes q = ∂G/∂z and r = ∂G/∂logits from `at` on. Then ∂F/∂logits = p = q − δ·r.
    """
    if delta == 0.0:
        return splat(0.0), _hard(z, n, q, r, at)
    top = shift = splat(-np.inf)
    for j in range(0, n * WIDTH, WIDTH):
        top = maximum(load(logits, j), top)
    for j in range(0, n * WIDTH, WIDTH):
        shift = maximum(fma(load(z, j), delta, load(logits, j) - top), shift)
    # P = exp(logits − top) and Q = P·exp(δ·z − shift) both peak at 1. The larger comes first, so neither overflows.
    mass = excess = splat(0.0)
    for j in range(0, n * WIDTH, WIDTH):
        tilt = fma(load(z, j), delta, -shift)
        exponent = load(logits, j) - top + maximum(tilt, 0.0)
        larger = where(exponent < -25.0, 0.0, lanes.exp(lanes.minimum(exponent, 1.0)))
        fall = larger * lanes.expm1(-abs(tilt))
        plain, difference = where(tilt > 0.0, larger + fall, larger), where(tilt > 0.0, -fall, fall)
        store(q, at + j, plain)
        store(r, at + j, difference)
        mass, excess = mass + plain, excess + difference
    ratio, scale = excess / mass, 1.0 / (mass + excess)
    for j in range(at, at + n * WIDTH, WIDTH):
        plain, difference = load(q, j), load(r, j)
        store(q, j, (plain + difference) * scale)
        store(r, j, (difference - plain * ratio) * (scale * (1.0 / delta)))
    return top + lanes.log(mass), (shift + lanes.log1p(ratio)) * (1.0 / delta)


def over_states(scores: Floats, mix: Mix) -> tuple[Floats, Floats]:
    """For (R, H, K) scores: the (R, K) values that `mix` asks for, and their (R, H, K) slopes."""
    values, slopes = np.empty(scores.shape[::2], np.float32), np.empty_like(scores)
    _over_states(scores, mix, values, slopes, *lanes.aligned_zeros(4, scores.shape[1], WIDTH))
    return values, slopes


@kernel
def _over_states(
    scores: Floats, mix: Mix, values: Floats, slopes: Floats, logits: Floats, z: Floats, q: Floats, r: Floats
) -> None:
    """values[r,k] = of_s·S + of_a·A(b) over scores[r,:,k], and its slopes. The last four are (H, WIDTH) scratch."""
    n_rows, H, K = scores.shape
    for row in range(n_rows):
        for k in range(0, K, WIDTH):
            for h in range(H):
                score = load_first(scores, (row * H + h) * K + k, K - k)
                store(z, h * WIDTH, score)
                store(logits, h * WIDTH, score * mix.b)
            partition, secant = reduce(logits, z, H, mix.delta, q, r, 0)
            store_first(values, row * K + k, K - k, secant * mix.of_s + partition * mix.of_a)
            for h in range(H):
                slope = load(q, h * WIDTH) * (mix.of_s + mix.b * mix.of_a)
                slope = fma(load(r, h * WIDTH), mix.b * (mix.of_s - mix.delta * mix.of_a), slope)
                store_first(slopes, (row * H + h) * K + k, K - k, slope)
