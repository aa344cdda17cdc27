"""One pass over the bags that draws the sketches of many fits. Each fit has a column of weights for each class."""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import leaf
from lspray.compile.lanes import WIDTH, aligned_zeros, fma, inner, load, maximum, minimum, splat, store, where
from lspray.models.base import Vector
from lspray.models.candidates.bag_products import CHUNK, DEPTH, SPAN, Stored, mix_bag, mix_few, read_row, score_bag
from lspray.models.candidates.sketch import Screen, Sketch, list_leaders, mark_pair
from lspray.models.candidates.softmax import SHARP, class_loss
from lspray.models.inputs import Index

_NIL = 1e-4  # of a bag's slopes, which add up to 1, candidates that together hold less are left out
_FEW = 0.2  # up to this fraction of a bag's rows, listing them beats the product over all

FIT_SCALARS = np.dtype(
    [
        ("epsilon_y", float),
        ("a", float),
        ("b", float),
        *Screen.__annotations__.items(),
        ("n_classes", int),
        ("shard", int),  # of the sketch that the fit draws into
        ("spare_rows", int),  # that the sketch has beyond one for each pair; the pass takes from it
        ("risk", float),  # the pass adds to this
        ("rows_mixed", int),  # and counts here the rows that it sums into tangents
    ]
)
"""The numbers that a fit gives to a pass and gets from it."""


class Requests(NamedTuple):
    """What the fits of one pass ask for, a row each."""

    weights: Any  # (fits, K, width + 1) float32, for the rows as they are read
    learnt: Any  # (fits, K) whether a class has weights; one that has none scores 0
    centre: Any  # (fits, width) float32: a sketch has (row − centre)·factor
    factor: Any
    labels: Index  # (fits, n)
    loss_weights: Vector  # (fits, n), and 0 for a bag that is not the fit's
    costs: Any  # (fits, K, lanes), as `class_loss` takes them
    scalars: Any  # (fits,) of FIT_SCALARS


class Scratch(NamedTuple):
    starts: Index  # (columns,) where each column's weights begin, of those that read this bag
    tables: Any  # (2, columns, capacity): scores, and the slopes of S in them
    spare: Any  # (capacity,)
    tiles: Any
    rows: Any
    sums: Any
    waiting: Index  # (4, columns) of tangents that wait for the product: column, fit, shard and row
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
            aligned_zeros(2, DEPTH, SPAN),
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
            if asked.loss_weights[fit, i] and asked.learnt[fit, k]:
                work.starts[count], work.column_of[fit, k] = (fit * K + k) * length, count
                count += 1
    for column in range(count, count + 3):
        work.starts[column] = 0
    return count


@inner
def _summarise(s: Any, size: int, a: float, b: float, p: Any, q: Any) -> tuple[float, int]:
    """`softmax.secant`, with the rows along the lanes. Returns S, and how many of its slopes ∂S/∂s are not nil.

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
    scalars, column, places = asked.scalars[fit], work.column_of[fit, k], work.places
    shard, size, count = scalars["shard"], x.offsets[i + 1] - x.offsets[i], 0
    at, rows, heights = to.used[shard], to.rows[shard], to.heights[shard]
    heights[at] = work.vectors[0, k]
    if asked.learnt[fit, k]:
        s, slopes = work.tables[0, column, :size], work.tables[1, column]
        if scalars["most_rows"]:
            most = min(scalars["most_rows"], scalars["spare_rows"] + 1)
            count = list_leaders(s, scalars["leader_reach"], scalars["slack"], most, places)
        for j in range(count):
            read_row(x, x.offsets[i] + places[j], work.rows, 0)
            _standardise(asked, fit, work.rows[0], rows[at + j])
            heights[at + j] = s[places[j]] + scalars["mean_temperature"] * math.log(count / size)
        if not count and work.counts[k] > _FEW * size:
            work.waiting[0, waiting], work.waiting[1, waiting], work.waiting[2, waiting] = column, fit, shard
            work.waiting[3, waiting], waiting = at, waiting + 1
        elif not count:
            listed = 0
            for h in range(size):
                places[listed] = h
                listed += slopes[h] != 0
            mix_few(x, i, slopes, places, listed, work.rows[0], work.sums[0])
            _standardise(asked, fit, work.sums[0], rows[at])
            scalars["rows_mixed"] += listed
    else:
        for d in range(rows.shape[1]):
            rows[at, d] = 0
    count = max(count, 1)
    mark_pair(to, shard, at, count, i, k)
    to.used[shard] = at + count
    scalars["spare_rows"] -= count - 1
    return waiting


@inner
def _draw_bag(x: Stored, asked: Requests, i: int, fit: int, work: Scratch, to: Sketch, waiting: int) -> int:
    """Add bag i's loss to the fit's risk, and its classes near the margin to the sketch, the true one last."""
    scalars = asked.scalars[fit]
    S, label, K = work.vectors[0], asked.labels[fit, i], scalars["n_classes"]
    costs, worst, has_rivals = asked.costs[fit, label], -np.inf, False
    size, a, b = x.offsets[i + 1] - x.offsets[i], scalars["a"], scalars["b"]
    for k in range(len(S)):
        S[k] = 0
        if k < K and asked.learnt[fit, k]:
            column = work.column_of[fit, k]
            S[k], work.counts[k] = _summarise(work.tables[0, column], size, a, b, work.tables[1, column], work.spare)
        worst = max(worst, S[k] + (0 if k == label else costs[k]))
    scalars["risk"] += asked.loss_weights[fit, i] * class_loss(S, costs, label, scalars["epsilon_y"], work.vectors[1])
    for j in range(1, K + 1):
        k = (label + j) % K
        is_near_rival = k != label and S[k] + costs[k] >= worst - scalars["class_reach"]
        if is_near_rival or (k == label and has_rivals):
            waiting = _draw_pair(x, asked, i, fit, k, work, to, waiting)
            has_rivals = True
    return waiting


@leaf
def run_pass(x: Stored, asked: Requests, work: Scratch, to: Sketch) -> None:
    """For each fit, add up its risk and draw its sketch, which is one shard of `to`."""
    for i in range(len(x.offsets) - 1):
        size, columns, waiting = x.offsets[i + 1] - x.offsets[i], _gather(asked, i, work), 0
        if not columns:
            continue
        score_bag(x, i, asked.weights, work.starts, columns, work.tiles, work.tables[0])
        for fit in range(len(asked.learnt)):
            if asked.loss_weights[fit, i]:
                waiting = _draw_bag(x, asked, i, fit, work, to, waiting)
        if waiting:
            mix_bag(x, i, work.tables[1], work.waiting[0], waiting, work.rows, work.sums)
        for j in range(waiting):
            _standardise(asked, work.waiting[1, j], work.sums[j], to.rows[work.waiting[2, j], work.waiting[3, j]])
            asked.scalars[work.waiting[1, j]]["rows_mixed"] += size
