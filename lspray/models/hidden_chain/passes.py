"""S over all the hidden paths of a sequence, and its gradient, with the classes along the lanes. The cost is T·H².

The forward pass carries two messages per state: f, the A(b) of the paths that end there, and d, their secant. So the
secant is never a difference of two long sums. The backward pass is its derivative, written out.
"""

from typing import NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import kernel
from lspray.compile.lanes import WIDTH, Lanes, add_first, fma, load, load_first, maximum, splat, store, where
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.nodes.rows import Floats
from lspray.models.nodes.secant import Mix, reduce


class PathSums(NamedTuple):
    """For every example and class, a value and its slopes in the scores."""

    values: Vector  # (n, K)
    nodes: Floats  # (R, H, K)
    edges: Floats  # (n, H from, H to, K)


class _Work(NamedTuple):
    """Each is an array of lanes."""

    transitions: Floats  # (H to, H from)
    counts: Floats  # (H to, H from)
    q: Floats  # (T, H to, H from) the derivatives that `reduce` leaves; step 0 holds those of the closing sum
    r: Floats
    f: Floats  # (H,) messages on the way forward, their adjoints on the way back
    d: Floats
    next_f: Floats
    next_d: Floats
    logits: Floats
    z: Floats


@lanes.inner
def _forward(work: _Work, scores: Floats, k: int, mix: Mix, values: Vector) -> None:
    """values[k:k + WIDTH] += of_s·S + of_a·A(b) over the paths through (T, H, K) `scores`."""
    T, H, K = scores.shape
    for t in range(T + 1):
        top_f = top_d = splat(-np.inf)
        for h in range(H if t < T else 1):
            f = d = splat(0.0)
            if t:
                for j in range(0, H * WIDTH, WIDTH):
                    step = load(work.transitions, h * H * WIDTH + j) if t < T else splat(0.0)
                    store(work.logits, j, fma(step, mix.b, load(work.f, j)))
                    store(work.z, j, step + load(work.d, j))
                at = ((t if t < T else 0) * H + h) * H * WIDTH
                f, d = reduce(work.logits, work.z, H, mix.delta, work.q, work.r, at)
            if t < T:
                node = load_first(scores, (t * H + h) * K + k, K - k)
                f, d = fma(node, mix.b, f), d + node
            store(work.next_f, h * WIDTH, f)
            store(work.next_d, h * WIDTH, d)
            top_f, top_d = maximum(f, top_f), maximum(d, top_d)
        for h in range(0, H * WIDTH, WIDTH):
            store(work.f, h, load(work.next_f, h) - top_f)
            store(work.d, h, load(work.next_d, h) - top_d)
        add_first(values, k, K - k, top_d * mix.of_s + top_f * mix.of_a)


@lanes.inlined
def _flushed(x: Lanes) -> Lanes:
    """Denormal numbers are slow, and adjoints shrink towards them."""
    return where(abs(x) < 1e-12, 0.0, x)


@lanes.inlined
def _adjoints(work: _Work, at: int, delta: float, of_f: Lanes, of_d: Lanes) -> tuple[Lanes, Lanes]:
    """Those of one logit and one z of a `reduce`, from those of its results."""
    q = load(work.q, at)
    return fma(load(work.r, at), fma(of_f, -delta, of_d), q * of_f), q * of_d


@lanes.inner
def _backward(work: _Work, slopes: Floats, k: int, mix: Mix) -> None:
    """Write the node slopes of the classes from k on, and leave those of the transitions in `counts`."""
    T, H, K = slopes.shape
    for j in range(0, H * H * WIDTH, WIDTH):
        store(work.counts, j, 0.0)
    for j in range(0, H * WIDTH, WIDTH):
        of_logit, of_z = _adjoints(work, j, mix.delta, splat(mix.of_a), splat(mix.of_s))
        store(work.next_f, j, of_logit)
        store(work.next_d, j, of_z)
    for t in range(T - 1, -1, -1):
        for h in range(H):
            of_f, of_d = _flushed(load(work.next_f, h * WIDTH)), _flushed(load(work.next_d, h * WIDTH))
            lanes.store_first(slopes, (t * H + h) * K + k, K - k, fma(of_f, mix.b, of_d))
            store(work.f, h * WIDTH, of_f)
            store(work.d, h * WIDTH, of_d)
        for j in range(H if t else 0):
            of_f = of_d = splat(0.0)
            for h in range(H):
                edge, f, d = (h * H + j) * WIDTH, load(work.f, h * WIDTH), load(work.d, h * WIDTH)
                of_logit, of_z = _adjoints(work, t * H * H * WIDTH + edge, mix.delta, f, d)
                store(work.counts, edge, load(work.counts, edge) + fma(of_logit, mix.b, of_z))
                of_f, of_d = of_f + of_logit, of_d + of_z
            store(work.next_f, j * WIDTH, of_f)
            store(work.next_d, j * WIDTH, of_d)


@kernel
def _sum_paths(work: _Work, offsets: Index, transitions: Floats, mix: Mix, out: PathSums) -> None:
    """values[i,k] = of_s·S + of_a·A(b), where A(t) = log Σ_h exp(t·s(h)) over all paths h.

    s(h) = Σ_t nodes[t,h_t,k] + Σ_t transitions[h_{t−1},h_t,k]. `out.nodes` arrives as scores and leaves as slopes.
    """
    H, K = out.nodes.shape[1:]
    for k in range(0, K, WIDTH):
        for h in range(H):
            for j in range(H):
                store(work.transitions, (h * H + j) * WIDTH, load_first(transitions, (j * H + h) * K + k, K - k))
        for i in range(len(offsets) - 1):
            _forward(work, out.nodes[offsets[i] : offsets[i + 1]], k, mix, out.values[i])
            _backward(work, out.nodes[offsets[i] : offsets[i + 1]], k, mix)
            for h in range(H):
                for j in range(H):
                    count = load(work.counts, (h * H + j) * WIDTH)
                    lanes.store_first(out.edges, ((i * H + j) * H + h) * K + k, K - k, count)


def over_paths(scores: Floats, offsets: Index, transitions: Vector, mix: Mix) -> PathSums:
    """What `mix` asks for, under (H from, H to, K) `transitions`. The (R, H, K) `scores` become the node slopes."""
    n, (H, K), longest = len(offsets) - 1, scores.shape[1:], np.diff(offsets).max()
    sizes = (2, H * H), (2, longest * H * H), (6, H)
    work = _Work(*(array for count, size in sizes for array in lanes.aligned_zeros(count, size, WIDTH)))
    out = PathSums(np.zeros((n, K)), scores, np.empty((n, H, H, K), np.float32))
    _sum_paths(work, offsets, np.ascontiguousarray(transitions, np.float32), mix, out)
    return out


@kernel
def weigh(nodes: Floats, offsets: Index, weights: Floats) -> None:
    """Multiply (R, H, K) node slopes, in place, by their example's row of the (n, K) `weights`."""
    H, K = nodes.shape[1:]
    for i in range(len(weights)):
        for k in range(0, K, WIDTH):
            weight = load_first(weights, i * K + k, K - k)
            # Each store overlaps the next load's lanes, which would stall; so that load is made first.
            first, last = offsets[i] * H * K + k, offsets[i + 1] * H * K
            slope = load_first(nodes, first, K - k)
            for at in range(first, last, K):
                following = load_first(nodes, at + K, K - k if at + K < last else 0)
                lanes.store_first(nodes, at, K - k, slope * weight)
                slope = following
