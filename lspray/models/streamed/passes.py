"""One pass over the bags that draws the sketches of many fits. Each fit has a column of weights for each class."""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import leaf
from lspray.compile.lanes import WIDTH, aligned_zeros, fma, inner, load, maximum, minimum, splat, store, where
from lspray.models.base import Vector
from lspray.models.candidates.sketch import CLASS, COUNT, EXAMPLE, Sketch, list_leaders
from lspray.models.candidates.softmax import SHARP, class_loss
from lspray.models.inputs import Index
from lspray.models.streamed.products import CHUNK, DEPTH, SPAN, Stored, mix_bag, mix_few, read_row, score_bag

EPSILON_Y, A, B, CLASS_REACH, REACH, SLACK = range(6)
SLOT, CLASSES, MOST, SPARE = range(4)
_NIL = 1e-4  # of a bag's slopes, which add up to 1, candidates that together hold less are left out
_FEW = 0.2  # up to this share of a bag's rows, listing them beats the product over all


class Requests(NamedTuple):
    """What the fits of one pass ask for, a row each. `Order` in `candidates.sketch` explains the reaches."""

    weights: Any  # (fits, K, width + 1) float32, for the rows as they are read
    learnt: Any  # (fits, K) whether a class has weights; one that has none scores 0
    centre: Any  # (fits, width) float32: a sketch has (row − centre)·factor
    factor: Any
    labels: Index  # (fits, n)
    shares: Vector  # (fits, n), and 0 for a bag that is not the fit's
    costs: Any  # (fits, K, lanes), as `class_loss` takes them
    reals: Vector  # (fits, 6): EPSILON_Y, …
    wholes: Index  # (fits, 4): which sketch; its classes; the most rows of a pair; rows left beyond one a pair
    risks: Vector  # (fits,) these two are added to
    done: Index  # (fits,) rows summed into tangents


class Scratch(NamedTuple):
    starts: Index  # (columns,) where each column's weights begin, of those that read this bag
    tables: Any  # (2, columns, capacity): scores, and the slopes of S in them
    spare: Any  # (capacity,)
    tile: Any
    rows: Any
    sums: Any
    dense: Index  # (4, columns) of tangents that wait for the product: column, fit, sketch and row
    places: Index
    vectors: Any  # (2, lanes): one fit's S, and the loss's slopes in it
    column_of: Index  # (fits, K)
    counts: Index  # (K,) how many of one fit's slopes are not nil

    @classmethod
    def of(cls, x: Stored, n_fits: int, n_classes: int) -> "Scratch":
        # Neither length is a power of two, or all rows would share a few cache sets.
        capacity, step = -(-int(np.diff(x.offsets).max()) // SPAN) * SPAN + WIDTH, -(-x.width // SPAN) * SPAN + WIDTH
        columns = n_fits * n_classes + 3
        return cls(
            np.zeros(columns, np.int64),
            aligned_zeros(2, columns, capacity),
            aligned_zeros(capacity),
            aligned_zeros(DEPTH, SPAN),
            aligned_zeros(CHUNK, step),
            aligned_zeros(columns, step),
            np.zeros((4, columns), np.int64),
            np.zeros(capacity, np.int64),
            aligned_zeros(2, lanes.padded(n_classes)),
            np.zeros((n_fits, n_classes), np.int64),
            np.zeros(n_classes, np.int64),
        )


@inner
def _gather(asked: Requests, i: int, work: Scratch) -> int:
    """Give a column to each class of each fit that reads bag i. Returns how many."""
    count, (n_fits, K, length) = 0, asked.weights.shape
    for fit in range(n_fits):
        for k in range(K):
            if asked.shares[fit, i] and asked.learnt[fit, k]:
                work.starts[count], work.column_of[fit, k] = (fit * K + k) * length, count
                count += 1
    for column in range(count, count + 3):
        work.starts[column] = 0
    return count


@inner
def _summarise(s: Any, size: int, a: float, b: float, p: Any, q: Any) -> tuple[float, int]:
    """`secant` of `candidates.softmax` for one column: S, and how many of its slopes ∂S/∂s are not nil.

    The slopes go to p, and q is scratch. Past `size`, s repeats its last score.
    """
    high = low = load(s, 0)
    for at in range(WIDTH, size, WIDTH):
        high, low = maximum(high, load(s, at)), minimum(low, load(s, at))
    top, bottom = lanes.largest(high), -lanes.largest(-low)
    shift, d = top if b >= 0 else bottom, max(a - b, 1 / SHARP)
    apart = 4 * d > b and d * (top - bottom) > 1  # A(a) − A(b) does not cancel
    Zb = rest = splat(0.0)
    for at in range(0, size, WIDTH):
        score, is_row = load(s, at), lanes.positions() < size - at
        e = lanes.exp(maximum(-40.0, (score - shift) * b)) if b else splat(1.0)
        if apart:
            term = lanes.exp(maximum(-40.0, (score - top) * a))
        else:
            term = e * (lanes.expm1(minimum((score - shift) * d, 2.0)) * (1 / d))
        e, term = where(is_row, e, 0.0), where(is_row, term, 0.0)
        store(q, at, e)
        store(p, at, term)
        Zb, rest = Zb + e, rest + term
    zb, others = np.float64(lanes.total(Zb)), np.float64(lanes.total(rest))
    if apart:
        S, u, v = top + ((top - shift) * b + math.log(others / zb)) / d, a / d / others, -b / d / zb
    else:
        za = zb + others * d
        S, u, v = shift + math.log1p(others / zb * d) / d, a / za, (1 - others / zb * b) / za
    count = splat(0.0)
    for at in range(0, size, WIDTH):
        slope = fma(u, load(p, at), load(q, at) * v)
        counts = abs(slope) > _NIL / size
        store(p, at, where(counts, slope, 0.0))
        count = count + where(counts, 1.0, 0.0)
    return S, int(lanes.total(count))


@inner
def _standardise(asked: Requests, fit: int, row: Any, out: Any) -> None:
    centre, factor = asked.centre[fit], asked.factor[fit]
    for d in range(np.uint64(len(centre))):
        out[d] = (row[d] - centre[d]) * factor[d]
    out[len(centre)] = 1


@inner
def _draw_pair(x: Stored, asked: Requests, i: int, fit: int, k: int, work: Scratch, to: Sketch, waiting: int) -> int:
    """Add the rows of bag i and class k to the fit's sketch. Returns how many tangents now wait for the product."""
    reals, wholes, column, size = asked.reals[fit], asked.wholes[fit], work.column_of[fit, k], x.offsets[i + 1]
    slot, size, places, count = wholes[SLOT], size - x.offsets[i], work.places, 0
    at, rows, heights = to.used[slot], to.rows[slot], to.heights[slot]
    heights[at] = work.vectors[0, k]
    if asked.learnt[fit, k]:
        s, slopes = work.tables[0, column, :size], work.tables[1, column]
        if wholes[MOST]:
            most = min(wholes[MOST], wholes[SPARE] + 1)
            count = list_leaders(s, reals[REACH], reals[SLACK], most, places)
        for j in range(count):
            read_row(x, x.offsets[i] + places[j], work.rows, 0)
            _standardise(asked, fit, work.rows[0], rows[at + j])
            heights[at + j] = s[places[j]] + (0.0 if reals[B] else math.log(count / size) / reals[A])
        if not count and work.counts[k] > _FEW * size:
            work.dense[0, waiting], work.dense[1, waiting], work.dense[2, waiting] = column, fit, slot
            work.dense[3, waiting], waiting = at, waiting + 1
        elif not count:
            listed = 0
            for h in range(size):
                places[listed] = h
                listed += slopes[h] != 0
            mix_few(x, i, slopes, places, listed, work.rows[0], work.sums[0])
            _standardise(asked, fit, work.sums[0], rows[at])
            asked.done[fit] += listed
    else:
        for d in range(rows.shape[1]):
            rows[at, d] = 0
    count = max(count, 1)
    for j in range(at, at + count):
        to.pairs[slot, j, EXAMPLE], to.pairs[slot, j, CLASS], to.pairs[slot, j, COUNT] = i, k, count
    to.used[slot], wholes[SPARE] = at + count, wholes[SPARE] - count + 1
    return waiting


@inner
def _draw_bag(x: Stored, asked: Requests, i: int, fit: int, work: Scratch, to: Sketch, waiting: int) -> int:
    """Add bag i's loss to the fit's risk, and its classes near the margin to the sketch, the true one last."""
    S, label, K = work.vectors[0], asked.labels[fit, i], asked.wholes[fit, CLASSES]
    costs, worst, rivals = asked.costs[fit, label], -np.inf, False
    size, a, b = x.offsets[i + 1] - x.offsets[i], asked.reals[fit, A], asked.reals[fit, B]
    for k in range(len(S)):
        S[k] = 0
        if k < K and asked.learnt[fit, k]:
            column = work.column_of[fit, k]
            S[k], work.counts[k] = _summarise(work.tables[0, column], size, a, b, work.tables[1, column], work.spare)
        worst = max(worst, S[k] + (0 if k == label else costs[k]))
    asked.risks[fit] += asked.shares[fit, i] * class_loss(S, costs, label, asked.reals[fit, EPSILON_Y], work.vectors[1])
    for j in range(1, K + 1):
        k = (label + j) % K
        if rivals if k == label else S[k] + costs[k] >= worst - asked.reals[fit, CLASS_REACH]:
            waiting, rivals = _draw_pair(x, asked, i, fit, k, work, to, waiting), True
    return waiting


@leaf
def run_pass(x: Stored, asked: Requests, work: Scratch, to: Sketch) -> None:
    """For each fit, add up its risk and draw its sketch, which is one shard of `to`."""
    for i in range(len(x.offsets) - 1):
        size, columns, waiting = x.offsets[i + 1] - x.offsets[i], _gather(asked, i, work), 0
        if not columns:
            continue
        score_bag(x, i, asked.weights, work.starts, columns, work.tile, work.tables[0])
        for fit in range(len(asked.learnt)):
            if asked.shares[fit, i]:
                waiting = _draw_bag(x, asked, i, fit, work, to, waiting)
        if waiting:
            mix_bag(x, i, work.tables[1], work.dense[0], waiting, work.rows, work.sums)
        for j in range(waiting):
            _standardise(asked, work.dense[1, j], work.sums[j], to.rows[work.dense[2, j], work.dense[3, j]])
            asked.done[work.dense[1, j]] += size
