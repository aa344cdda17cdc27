"""Viterbi and forward-backward over one chain, with the labels along the lanes. Both cost T·K²."""

from typing import NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import kernel, leaf
from lspray.compile.lanes import WIDTH, Lanes, broadcast, fma, load, load_first, maximum, padded, splat, store, where
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.nodes.rows import Floats

NEVER = -1e30  # the score of the labels that pad the last lanes
# Factors below exp(FLOOR) count as 0, so that no product of two is denormal. A sum of products is trusted above SAFE,
# where that cannot show; below it, the step is redone in logarithms.
FLOOR, SAFE = -41.0, 1e-10


@lanes.inlined
def _node(unary: Floats, row: int, k: int, scale: float) -> Lanes:
    """scale·unary[row, k:k + WIDTH], and NEVER past the last label."""
    K = unary.shape[1]
    return where(lanes.positions() < K - k, load_first(unary, row * K + k, K - k) * scale, NEVER)


@lanes.inlined
def _lower_to_zero(messages: Floats, t: int) -> float:
    """Subtract row t's maximum from it, and return that."""
    P, top = messages.shape[1], splat(NEVER)
    for k in range(t * P, (t + 1) * P, WIDTH):
        top = maximum(load(messages, k), top)
    shift = lanes.largest(top)
    for k in range(t * P, (t + 1) * P, WIDTH):
        store(messages, k, load(messages, k) - shift)
    return shift


@lanes.inlined
def _best_arrival(messages: Floats, t: int, transitions: Floats, k: int) -> Lanes:
    """max_j messages[t, j] + transitions[j, k:]."""
    K, P = transitions.shape
    even = odd = broadcast(messages, t * P + K - 1) + load(transitions, (K - 1) * P + k)
    for j in range(0, K - 1, 2):
        even = maximum(broadcast(messages, t * P + j) + load(transitions, j * P + k), even)
        odd = maximum(broadcast(messages, t * P + j + 1) + load(transitions, (j + 1) * P + k), odd)
    return maximum(even, odd)


@leaf
def viterbi(unary: Floats, transitions: Floats, messages: Floats, path: Index) -> None:
    """path = argmax_y Σ_t unary[t,y_t] + Σ_t transitions[y_{t−1},y_t].

    `unary` is (T, K), `transitions` (K, P) with P = `padded(K)`, and `messages` (≥T, P) scratch.
    """
    T, (K, P) = len(unary), transitions.shape
    for t in range(T):
        for k in range(0, P, WIDTH):
            arrival = _best_arrival(messages, t - 1, transitions, k) if t else splat(0.0)
            store(messages, t * P + k, _node(unary, t, k, 1.0) + arrival)
        _lower_to_zero(messages, t)
    for t in range(T - 1, -1, -1):
        best, highest = 0, np.float32(-np.inf)
        for j in range(K):
            score = messages[t, j] + transitions[j, path[t + 1]] if t < T - 1 else messages[t, j]
            if score > highest:
                best, highest = j, score
        path[t] = best


@kernel
def _decode(unary: Floats, offsets: Index, transitions: Floats, messages: Floats, labels: Index) -> None:
    """`viterbi` on each chain of the (R, K) `unary`, into the (R,) `labels`."""
    for i in range(len(offsets) - 1):
        viterbi(unary[offsets[i] : offsets[i + 1]], transitions, messages, labels[offsets[i] : offsets[i + 1]])


def decode(unary: Floats, offsets: Index, transitions: Vector) -> Index:
    """(R,) the best labelling of every chain."""
    labels, messages = np.empty(len(unary), np.int64), np.empty((np.diff(offsets).max(), padded(len(transitions))), "f")
    _decode(unary, offsets, lanes.widened(transitions), messages, labels)
    return labels


class _Sums(NamedTuple):
    """Transitions over ε_y, each column lowered to peak at 0, and one chain's messages. Rows are P wide."""

    logs: Floats  # (K, P)
    peaks: Floats  # (1, P) what the columns were lowered by
    factors: Floats  # (K, P) exp(logs)
    transposed: Floats
    messages: Floats  # (T, P) forward, in logarithms, peaking at 0
    weights: Floats  # (T, P) exp(messages)
    arrivals: Floats  # (T, P) Σ_j exp(messages[t−1, j] + logs[j, k] − tops[t, k])
    tops: Floats  # (T, P) written only where `careful`; 0 is meant elsewhere
    careful: Index  # (T,)
    beliefs: Floats  # (2, P) the marginals at t, and those over `arrivals`
    scaled: Vector  # (K, P) expected transition counts, yet to be multiplied by `factors`
    counts: Vector  # (K, P) those of the careful steps


@lanes.inlined
def _floored_exp(x: Lanes) -> Lanes:
    """exp(x), and 0 below FLOOR."""
    return where(x < FLOOR, 0.0, lanes.exp(x))


@lanes.inlined
def _product(vectors: Floats, t: int, matrix: Floats, k: int) -> Lanes:
    """Σ_j vectors[t, j]·matrix[j, k:]."""
    K, P = matrix.shape
    even, odd = broadcast(vectors, t * P + K - 1) * load(matrix, (K - 1) * P + k) * (K & 1), splat(0.0)
    for j in range(0, K - 1, 2):
        even = fma(broadcast(vectors, t * P + j), load(matrix, j * P + k), even)
        odd = fma(broadcast(vectors, t * P + j + 1), load(matrix, (j + 1) * P + k), odd)
    return even + odd


@lanes.inlined
def _arriving(s: _Sums, t: int, j: int, k: int, top: Lanes) -> Lanes:
    """exp(messages[t−1, j] + logs[j, k:] − top)."""
    P = s.logs.shape[1]
    return _floored_exp(broadcast(s.messages, (t - 1) * P + j) + load(s.logs, j * P + k) - top)


@lanes.inlined
def _arrive(s: _Sums, t: int) -> None:
    """arrivals[t] = weights[t−1] @ factors; redone in logarithms if any falls below SAFE."""
    K, P = s.logs.shape
    s.careful[t] = 0
    for k in range(0, P, WIDTH):
        arrival = _product(s.weights, t - 1, s.factors, k)
        store(s.arrivals, t * P + k, arrival)
        s.careful[t] |= lanes.bits(arrival < SAFE)
    if s.careful[t]:
        for k in range(0, P, WIDTH):
            top, arrival = _best_arrival(s.messages, t - 1, s.logs, k), splat(0.0)
            for j in range(K):
                arrival += _arriving(s, t, j, k, top)
            store(s.tops, t * P + k, top)
            store(s.arrivals, t * P + k, arrival)


@lanes.inner
def _forward(s: _Sums, unary: Floats, scale: float) -> float:
    """log Σ_y exp(scale·score(y)) for (T, K) `unary`. Leaves the last node's marginals in `beliefs`."""
    T, P, partition, mass = len(unary), s.logs.shape[1], 0.0, splat(0.0)
    for t in range(T):
        if t:
            _arrive(s, t)
        for k in range(0, P, WIDTH):
            message = _node(unary, t, k, scale)
            if t:
                message += load(s.peaks, k) + lanes.log(load(s.arrivals, t * P + k))
                message += load(s.tops, t * P + k) if s.careful[t] else splat(0.0)
            store(s.messages, t * P + k, message)
        partition += _lower_to_zero(s.messages, t)
        for k in range(t * P, (t + 1) * P, WIDTH):
            store(s.weights, k, _floored_exp(load(s.messages, k)))
    for k in range(0, P, WIDTH):
        mass += load(s.weights, (T - 1) * P + k)
    for k in range(0, P, WIDTH):
        store(s.beliefs, k, load(s.weights, (T - 1) * P + k) / lanes.total(mass))
    return partition + np.log(np.float64(lanes.total(mass)))


@lanes.inlined
def _step_back(s: _Sums, t: int, loss_weight: float) -> None:
    """Turn `beliefs` from the marginals at t into those at t − 1, and count the transitions between them."""
    K, P = s.logs.shape
    for k in range(0, P, WIDTH):
        belief = load(s.beliefs, k)
        store(s.beliefs, P + k, where(belief < 1e-12, 0.0, belief) / load(s.arrivals, t * P + k))
    if s.careful[t]:
        for j in range(K):
            leaving = splat(0.0)
            for k in range(0, P, WIDTH):
                pair = _arriving(s, t, j, k, load(s.tops, t * P + k)) * load(s.beliefs, P + k)
                lanes.add_first(s.counts, j * P + k, WIDTH, pair * loss_weight)
                leaving += pair
            s.beliefs[0, j] = lanes.total(leaving)
        return
    for k in range(0, P, WIDTH):
        store(s.beliefs, k, load(s.weights, (t - 1) * P + k) * _product(s.beliefs, 1, s.transposed, k))
        ratio = load(s.beliefs, P + k) * loss_weight
        for j in range(K):
            lanes.add_first(s.scaled, j * P + k, WIDTH, broadcast(s.weights, (t - 1) * P + j) * ratio)


@kernel
def _forward_backward(s: _Sums, unary: Floats, offsets: Index, loss_weights: Vector, scale: float) -> float:
    """Σ_i ω_i·log Σ_y exp(scale·score_i(y)). The (R, K) `unary` becomes ω_i·P(y_t = k)."""
    K, total = unary.shape[1], 0.0
    for i in range(len(loss_weights)):
        chain = unary[offsets[i] : offsets[i + 1]]
        total += loss_weights[i] * _forward(s, chain, scale)
        for t in range(len(chain) - 1, -1, -1):
            for k in range(0, K, WIDTH):
                belief = load(s.beliefs, k)
                lanes.store_first(chain, t * K + k, K - k, where(belief < 1e-12, 0.0, belief) * loss_weights[i])
            if t:
                _step_back(s, t, loss_weights[i])
    return total


def forward_backward(
    unary: Floats, offsets: Index, loss_weights: Vector, transitions: Vector, epsilon: float
) -> tuple[float, Vector]:
    """Σ_i ω_i·ε·log Σ_y exp(score(y)/ε), and its gradient in `transitions`. `unary` becomes the gradient in it."""
    K, P, longest = len(transitions), padded(len(transitions)), np.diff(offsets).max()
    peaks = transitions.max(axis=0, keepdims=True) / epsilon
    logs = transitions / epsilon - peaks
    factors = np.where(logs < FLOOR, 0.0, np.exp(logs))
    matrices = lanes.widened(logs), lanes.widened(peaks), lanes.widened(factors, 1.0), lanes.widened(factors.T)
    messages, weights, arrivals, tops = lanes.aligned_zeros(4, longest, P)
    scaled, counts = np.zeros((2, K, P))
    careful, beliefs = np.zeros(longest, np.int64), lanes.aligned_zeros(2, P)
    sums = _Sums(*matrices, messages, weights, arrivals, tops, careful, beliefs, scaled, counts)
    value = _forward_backward(sums, unary, offsets, loss_weights, 1 / epsilon)
    return epsilon * value, scaled[:, :K] * factors + counts[:, :K]
