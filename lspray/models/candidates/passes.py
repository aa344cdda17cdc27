"""One pass over examples with candidates: S, the risk or CCCP's bound on it, and the gradient.

Examples go in blocks that stay in cache between the two products. Sums are float32 in a block and float64 across them.
"""

from typing import Any, NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import leaf
from lspray.compile.lanes import WIDTH, add_first, aligned_zeros, fma, inner, load, load_first, splat, store, where
from lspray.models.base import Vector
from lspray.models.candidates import products
from lspray.models.candidates.products import TILE, CandidateRows, add_rows, mix_rows, score_rows
from lspray.models.candidates.sketch import Screen, Sketch, draw_example
from lspray.models.candidates.softmax import NIL, SHARP, above_tangent, class_loss, lane_costs, secant
from lspray.models.inputs import Candidates, Index

_BLOCK_VALUES, _BLOCK_CANDIDATES = 2**15, 256


def cut_into_runs(running: Index, size: float) -> Index:
    """Return the positions that cut items, whose sizes have these running totals, into runs of about `size`."""
    return np.unique(np.append(np.searchsorted(running, np.arange(0, running[-1], size)), len(running) - 1))


class Labelled(NamedTuple):
    """Block j is the examples `blocks[j]:blocks[j+1]`. With no `labels`, a pass only scores."""

    offsets: Index
    blocks: Index
    labels: Index
    loss_weights: Vector  # (n,) c_i/n
    costs: Any  # (K, lanes) float32, as `class_loss` takes them

    @classmethod
    def of(cls, x: Candidates, labels: Index, loss_weights: Vector, costs: Vector) -> "Labelled":
        """Cut the examples into blocks that fit in the cache. `costs` is Δ, (K, K)."""
        offsets = np.array(x.offsets, np.int64)
        blocks = cut_into_runs(offsets, min(max(_BLOCK_VALUES // x.n_features, 64), _BLOCK_CANDIDATES))
        margins = lane_costs(costs, len(costs))
        return cls(offsets, blocks, np.array(labels, np.int64), np.array(loss_weights, np.float64), margins)

    @classmethod
    def without_labels(cls, x: Candidates, n_classes: int, loss_weights: Vector | None = None) -> "Labelled":
        """Make the blocks for a pass that only scores, or whose loss is not over classes."""
        weights = np.empty(0) if loss_weights is None else loss_weights
        return cls.of(x, np.empty(0, np.int64), weights, np.zeros((n_classes, n_classes)))


class Scratch(NamedTuple):
    """One thread's working arrays."""

    weights: Any  # packed: w, and the anchor
    tables: Any  # by candidate: s, p, q, and for the bound the anchor's s and two more
    factors: Any  # by example: u, v, the slopes of the loss in S
    places: Index
    listed: Any
    mixed: Any  # four rows of a block's gradient, typed as a sketch's so that `mix_rows` is compiled once

    @classmethod
    def of(cls, x: CandidateRows, examples: Labelled, n_classes: int) -> "Scratch":
        groups = -(-n_classes // WIDTH)
        capacity = int(np.diff(examples.offsets[examples.blocks]).max()) + TILE
        return cls(
            aligned_zeros(2, *products.packed_shape(x, n_classes)),
            aligned_zeros(6, groups, capacity, WIDTH),
            aligned_zeros(3, int(np.diff(examples.blocks).max()), groups * WIDTH),
            np.zeros(capacity, np.int64),
            aligned_zeros(capacity),
            aligned_zeros(1, 4, x.parts * x.run),
        )


@inner
def summarise(offsets: Index, first: int, last: int, a: float, b: float, work: Scratch, S: Any) -> None:
    """S[i,k] = (A_k(a) − A_k(b))/(a − b) from the block's scores s[h,k].

    Also fills u and v, by example and class, and p and q, by candidate and class, such that ∂S/∂s = u·p + v·q.
    """
    s, p, q, u, v = work.tables[0], work.tables[1], work.tables[2], work.factors[0], work.factors[1]
    groups, capacity, _ = s.shape
    for i in range(first, last):
        for group in range(groups):
            start = (group * capacity + offsets[i] - offsets[first]) * WIDTH
            stop, at = start + (offsets[i + 1] - offsets[i]) * WIDTH, ((i - first) * groups + group) * WIDTH
            if stop == start + WIDTH:
                store(S, (i * groups + group) * WIDTH, load(s, start))
                store(p, start, 1.0)
                store(u, at, 1.0)
                store(v, at, 0.0)
            else:
                value, u_i, v_i = secant(s, start, stop, a, b, p, q)
                store(S, (i * groups + group) * WIDTH, value)
                store(u, at, u_i)
                store(v, at, v_i)


@inner
def _raise_to_bound(examples: Labelled, first: int, last: int, a: float, b: float, work: Scratch, S: Any) -> float:
    """S += V − (V's tangent at the anchor), where S = U − V and V = A(b)/(a − b). The slopes go to p.

    Returns Σ_i ω_i·(how far U and V of the true class lie above their tangents), whose slopes go to q.
    """
    tables, u, v, offsets = work.tables, work.factors[0], work.factors[1], examples.offsets
    s, p, q, s0, slopes, spare = tables[0], tables[1], tables[2], tables[3], tables[4], tables[5]
    groups, capacity, _ = s.shape
    d, extra = max(a - b, 1 / SHARP), 0.0
    for i in range(first, last):
        for group in range(groups):
            start = (group * capacity + offsets[i] - offsets[first]) * WIDTH
            stop, at = start + (offsets[i + 1] - offsets[i]) * WIDTH, ((i - first) * groups + group) * WIDTH
            rise = above_tangent(s, s0, start, stop, b, d, slopes, spare)
            store(S, (i * groups + group) * WIDTH, load(S, (i * groups + group) * WIDTH) + rise)
            for h in range(start, stop, WIDTH):
                store(p, h, fma(load(u, at), load(p, h), fma(load(v, at), load(q, h), load(slopes, h))))
            if group == examples.labels[i] // WIDTH:
                store(v, at, rise + above_tangent(s, s0, start, stop, a, d, q, spare))
                extra += examples.loss_weights[i] * v[i - first, examples.labels[i]]
                for h in range(start, stop, WIDTH):
                    store(q, h, load(q, h) + load(slopes, h))
            store(u, at, 1.0)
            store(v, at, where(lanes.positions() == examples.labels[i] - group * WIDTH, 1.0, 0.0))
    return extra


@inner
def _weigh(examples: Labelled, first: int, last: int, epsilon_y: float, bound: bool, work: Scratch, S: Any) -> float:
    """Σ_i ω_i·`class_loss` over the block. Afterwards an example's loss has the slopes u·p + v·q in s."""
    u, v, slopes, risk = work.factors[0], work.factors[1], work.factors[2], 0.0
    for i in range(first, last):
        label = examples.labels[i]
        risk += examples.loss_weights[i] * class_loss(S[i], examples.costs[label], label, epsilon_y, slopes[i - first])
    for at in range(0, (last - first) * u.shape[1], WIDTH):
        store(u, at, load(u, at) * load(slopes, at))
        if not bound:
            store(v, at, load(v, at) * load(slopes, at))
    return risk


@inner
def add_gradient(x: CandidateRows, examples: Labelled, first: int, last: int, work: Scratch, gradient: Any) -> None:
    """gradient[k] += Σ_i ω_i Σ_h (u·p + v·q)[h,k]·(x_h, 1), (K, D+1), over candidates whose slope is not nil."""
    p, q, u, v, offsets = work.tables[1], work.tables[2], work.factors[0], work.factors[1], examples.offsets
    places, listed, origin = work.places, work.listed, offsets[first]
    for k in range(len(gradient)):
        group, lane, count, intercept = k // WIDTH, k % WIDTH, np.uint64(0), 0.0
        for i in range(first, last):
            u_i, v_i, loss_weight = u[i - first, k], v[i - first, k], np.float32(examples.loss_weights[i])
            if u_i == 0 and v_i == 0:
                continue
            for m in range(offsets[i], offsets[i + 1]):
                h = np.uint64(m - origin)
                slope = u_i * p[group, h, lane] + v_i * q[group, h, lane]
                places[count], listed[count] = x.starts[np.uint64(m)], loss_weight * slope
                count += np.uint64(abs(slope) > np.float32(NIL))
                intercept += loss_weight * slope
        if count:
            add_rows(x, places, listed, np.int64(count), gradient, k * gradient.shape[1])
            gradient[k, -1] += intercept


@inner
def _add_full_gradient(
    x: CandidateRows, examples: Labelled, first: int, last: int, work: Scratch, gradient: Any
) -> None:
    """gradient[k] += Σ_i ω_i·u[i,k]·(x_i, 1), for one candidate each. Four classes share each load of a row."""
    u, slopes, mixed = work.factors[0], work.tables[5], work.mixed
    (groups, capacity, _), n_classes, width = slopes.shape, len(gradient), mixed.shape[2]
    for group in range(groups):
        intercepts = splat(0.0)
        for j in range(last - first):
            slope = load(u, (j * groups + group) * WIDTH) * examples.loss_weights[first + j]
            store(slopes, (group * capacity + j) * WIDTH, slope)
            intercepts = intercepts + slope
        store(slopes, (group * capacity + last - first) * WIDTH, intercepts)
    for k in range(0, n_classes, 4):
        lane = (5 * groups + k // WIDTH) * capacity * WIDTH + k % WIDTH
        lanes_of, rows_of = (lane, lane + 1, lane + 2, lane + 3), (np.int64(0), width, 2 * width, 3 * width)
        mix_rows(x, examples.offsets[first], last - first, work.tables, lanes_of, mixed, rows_of)
        for j in range(4 if k + 4 <= n_classes else n_classes - k):
            for d in range(0, width, WIDTH):
                add_first(gradient, (k + j) * (width + 1) + d, width - d, load_first(mixed, j * width + d, width - d))
            gradient[k + j, width] += slopes[k // WIDTH, last - first, k % WIDTH + j]


@inner
def _is_full(offsets: Index, first: int, last: int, u: Any, n_classes: int) -> bool:
    """Whether the examples have one candidate each, and enough slopes that are not nil to make listing them a waste."""
    if offsets[last] - offsets[first] != last - first:
        return False
    counts = splat(0.0)
    for at in range(0, (last - first) * u.shape[1], WIDTH):
        counts = counts + where(abs(load(u, at)) > 0, 1.0, 0.0)
    return lanes.total(counts) > (last - first) * max(n_classes / 3, 1.0)


@inner
def _draw(
    x: CandidateRows,
    examples: Labelled,
    first: int,
    last: int,
    work: Scratch,
    S: Any,
    screen: Screen,
    to: Sketch,
    shard: int,
) -> None:
    """Add the block's examples to a sketch."""
    p, q, slopes, u, v = work.tables[1], work.tables[2], work.tables[5], work.factors[0], work.factors[1]
    offsets, (groups, capacity, _) = examples.offsets, p.shape
    for i in range(first, last):
        if not examples.loss_weights[i]:
            continue
        start, size = offsets[i] - offsets[first], offsets[i + 1] - offsets[i]
        for group in range(groups):
            at, row = ((i - first) * groups + group) * WIDTH, (group * capacity + start) * WIDTH
            for h in range(row, row + size * WIDTH, WIDTH):
                store(slopes, h, fma(load(u, at), load(p, h), load(v, at) * load(q, h)))
        label = examples.labels[i]
        draw_example(
            x, i, offsets[i], size, label, S, examples.costs, work.tables, start, work.places, screen, to, shard
        )


@inner
def _choose(offsets: Index, first: int, last: int, s: Any, chosen: Index) -> None:
    """chosen[i,k] = argmax_h s[h,k], (n, K), the first on a tie."""
    for i in range(first, last):
        start = offsets[i] - offsets[first]
        for k in range(chosen.shape[1]):
            best = 0
            for h in range(1, offsets[i + 1] - offsets[i]):
                if s[k // WIDTH, start + h, k % WIDTH] > s[k // WIDTH, start + best, k % WIDTH]:
                    best = h
            chosen[i, k] = best


@leaf
def run_pass(
    x: CandidateRows,
    examples: Labelled,
    blocks: tuple[int, int],
    weights: Any,
    setting: tuple[float, float, float],
    work: Scratch,
    S: Any,
    chosen: Index,
    gradient: Any,
    screen: Screen,
    sketch: Sketch,
    shard: int,
) -> float:
    """Σ_i ω_i·[ε_y log Σ_k exp((Δ(y_i,k) + S[i,k])/ε_y) − S[i,y_i]] over a range of blocks.

    `weights` is (1, K, D+1); or (2, K, D+1), w and an anchor, for CCCP's bound there. `setting` is (ε_y, a, b).
    Writes those examples' rows of S, (n, lanes). Unless they are empty, it writes each class's best candidate in
    `chosen`, (n, K), and adds to `gradient`, (K, D+1), and to that `shard` of `sketch`.
    """
    epsilon_y, a, b = setting
    offsets, bound, risk = examples.offsets, len(weights) == 2, 0.0
    for j in range(len(weights)):
        products.pack(x, weights[j], work.weights[j])
    for block in range(blocks[0], blocks[1]):
        first, last = examples.blocks[block], examples.blocks[block + 1]
        for j in range(len(weights)):
            score_rows(x, offsets[first], offsets[last], work.weights[j], work.tables[3 * j])
        summarise(offsets, first, last, a, b, work, S)
        if len(chosen):
            _choose(offsets, first, last, work.tables[0], chosen)
        if len(sketch.used):
            _draw(x, examples, first, last, work, S, screen, sketch, shard)
        if bound:
            risk += _raise_to_bound(examples, first, last, a, b, work, S)
        if len(examples.labels):
            risk += _weigh(examples, first, last, epsilon_y, bound, work, S)
            if len(gradient) and not bound and _is_full(offsets, first, last, work.factors[0], len(gradient)):
                _add_full_gradient(x, examples, first, last, work, gradient)
            else:
                add_gradient(x, examples, first, last, work, gradient)
    return risk
