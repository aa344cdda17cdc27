"""One pass over the bags that draws the sketches of many fits. Each fit has a column of weights for each class."""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import leaf
from lspray.compile.lanes import WIDTH, aligned_zeros, fma, inner, load, maximum, minimum, splat, store, where
from lspray.models.base import Vector
from lspray.models.candidates.sketch import CLASS, COUNT, EXAMPLE, Sketch
from lspray.models.candidates.softmax import SHARP, class_loss
from lspray.models.inputs import Index
from lspray.models.streamed.products import CHUNK, SPAN, TILE, Stored, mix_bag, mix_few, read_row, score_bag

EPSILON_Y, A, B, CLASS_REACH, REACH, SLACK = range(6)
SLOT, CLASSES, MOST, SPARE = range(4)
_S, _TOP, _COUNT = range(3)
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
    packed: Any  # (groups, width + 1, WIDTH) the weights of the columns that read this bag
    temperatures: Any  # (2, columns) their a and b
    held: Index  # (columns,) the fit and class in each column, as fit·K + class
    tables: Any  # (3, groups, capacity, WIDTH): scores, slopes and a spare
    summary: Any  # (3, columns): S, the top score, and how many slopes are not nil
    rows: Any
    sums: Any
    dense: Index  # (4, columns + 3) of tangents that wait for the product: column, fit, sketch and row
    places: Index
    vectors: Any  # (2, lanes): one fit's S, and the loss's slopes in it
    column_of: Index  # (fits, K)

    @classmethod
    def of(cls, x: Stored, n_fits: int, n_classes: int) -> "Scratch":
        columns, capacity = lanes.padded(n_fits * n_classes), int(np.diff(x.offsets).max()) + TILE
        step = -(-x.width // SPAN) * SPAN + WIDTH  # not a power of two, or all rows would share a few cache sets
        return cls(
            aligned_zeros(columns // WIDTH, x.width + 1, WIDTH),
            aligned_zeros(2, columns),
            np.zeros(columns, np.int64),
            aligned_zeros(3, columns // WIDTH, capacity, WIDTH),
            aligned_zeros(3, columns),
            aligned_zeros(CHUNK, step),
            aligned_zeros(columns + 3, step),
            np.zeros((4, columns + 3), np.int64),
            np.zeros(capacity, np.int64),
            aligned_zeros(2, lanes.padded(n_classes)),
            np.zeros((n_fits, n_classes), np.int64),
        )


@inner
def _gather(asked: Requests, i: int, work: Scratch) -> int:
    """Give a column to each class of each fit that reads bag i. Returns how many."""
    count, K = 0, asked.learnt.shape[1]
    for fit in range(len(asked.learnt)):
        for k in range(K):
            if asked.shares[fit, i] and asked.learnt[fit, k]:
                if work.held[count] != fit * K + k:
                    work.held[count], packed = fit * K + k, work.packed[count // WIDTH]
                    work.temperatures[0, count], work.temperatures[1, count] = asked.reals[fit, A], asked.reals[fit, B]
                    for d in range(len(packed)):
                        packed[d, count % WIDTH] = asked.weights[fit, k, d]
                work.column_of[fit, k] = count
                count += 1
    return count


@inner
def _summarise(work: Scratch, group: int, size: int) -> None:
    """`secant` of `candidates.softmax`, with an a and b for each lane. The slopes ∂S/∂s go to the second table."""
    s, p, q, columns = work.tables[0, group], work.tables[1, group], work.tables[2, group], work.summary.shape[1]
    a, b = load(work.temperatures, group * WIDTH), load(work.temperatures, columns + group * WIDTH)
    top = bottom = load(s, 0)
    for at in range(WIDTH, size * WIDTH, WIDTH):
        top, bottom = maximum(top, load(s, at)), minimum(bottom, load(s, at))
    shift, d = where(b >= 0, top, bottom), maximum(a - b, 1 / SHARP)
    apart = where(4 * d > b, d * (top - bottom), 0.0) > 1  # A(a) − A(b) does not cancel
    Zb, rest, inverse = splat(0.0), splat(0.0), 1 / d
    for at in range(0, size * WIDTH, WIDTH):
        score = load(s, at)
        e = lanes.exp(maximum(-40.0, (score - shift) * b))
        near = e * (lanes.expm1(minimum((score - shift) * d, 2.0)) * inverse)
        term = where(apart, lanes.exp(maximum(-40.0, (score - top) * a)), near)
        store(q, at, e)
        store(p, at, term)
        Zb, rest = Zb + e, rest + term
    mean = rest / Zb
    Za = where(apart, rest, fma(mean, d, 1.0) * Zb)
    S = where(apart, top + fma(top - shift, b, lanes.log(Za / Zb)) / d, shift + lanes.log1p(mean * d) / d)
    u, v = where(apart, a / d, a) / Za, where(apart, -b / d / Zb, fma(mean, -b, 1.0) / Za)
    count = splat(0.0)
    for at in range(0, size * WIDTH, WIDTH):
        slope = fma(u, load(p, at), v * load(q, at))
        counts = abs(slope) > _NIL / size
        store(p, at, where(counts, slope, 0.0))
        count = count + where(counts, 1.0, 0.0)
    store(work.summary, _S * columns + group * WIDTH, S)
    store(work.summary, _TOP * columns + group * WIDTH, top)
    store(work.summary, _COUNT * columns + group * WIDTH, count)


@inner
def _leaders(s: Any, top: float, reach: float, slack: float, most: int, places: Index) -> int:
    """List the candidates within `reach` of the top, and a few within `slack` more. Returns 0 if there are too many."""
    count, leaders, followers = 0, 0, most // 7
    for h in range(len(s)):
        if s[h] >= top - reach - slack:
            places[count], count, leaders = h, count + 1, leaders + (s[h] >= top - reach)
    if leaders + followers > most:
        return 0
    while count > leaders + followers:
        slack, listed, count = slack * 0.6, count, 0
        for j in range(listed):
            places[count] = places[j]
            count += s[places[j]] >= top - reach - slack
    return count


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
        s, slopes = work.tables[0, column // WIDTH, :size, column % WIDTH], work.tables[1, column // WIDTH]
        if wholes[MOST]:
            most = min(wholes[MOST], wholes[SPARE] + 1)
            count = _leaders(s, work.summary[_TOP, column], reals[REACH], reals[SLACK], most, places)
        for j in range(count):
            read_row(x, x.offsets[i] + places[j], work.rows[0])
            _standardise(asked, fit, work.rows[0], rows[at + j])
            heights[at + j] = s[places[j]] + (0.0 if reals[B] else math.log(count / size) / reals[A])
        if not count and work.summary[_COUNT, column] > _FEW * size:
            work.dense[0, waiting], work.dense[1, waiting], work.dense[2, waiting] = column, fit, slot
            work.dense[3, waiting], waiting = at, waiting + 1
        elif not count:
            listed = 0
            for h in range(size):
                places[listed] = h
                listed += slopes[h, column % WIDTH] != 0
            mix_few(x, i, slopes[:, column % WIDTH], places, listed, work.rows[0], work.sums[0])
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
    for k in range(len(S)):
        S[k] = work.summary[_S, work.column_of[fit, k]] if k < K and asked.learnt[fit, k] else 0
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
    for column in range(len(work.held)):
        work.held[column] = -1
    for i in range(len(x.offsets) - 1):
        size, groups, waiting = x.offsets[i + 1] - x.offsets[i], (_gather(asked, i, work) + WIDTH - 1) // WIDTH, 0
        if not groups:
            continue
        score_bag(x, i, work.packed, groups, work.rows, work.tables[0])
        for group in range(groups):
            _summarise(work, group, size)
        for fit in range(len(asked.learnt)):
            if asked.shares[fit, i]:
                waiting = _draw_bag(x, asked, i, fit, work, to, waiting)
        if waiting:
            mix_bag(x, i, work.tables[1], work.dense[0], waiting, work.rows, work.sums)
        for j in range(waiting):
            _standardise(asked, work.dense[1, j], work.sums[j], to.rows[work.dense[2, j], work.dense[3, j]])
            asked.done[work.dense[1, j]] += size
