"""The two products of a pass over candidates: scores from weights, and the gradient from the scores' slopes.

Both read the rows where they lie. `table` is (groups, capacity, WIDTH): class k is lane k % WIDTH of group k // WIDTH.
A row of weights is a class's features and then its intercept.
"""

from typing import Any, NamedTuple

import numpy as np

from lspray.compile.lanes import (
    MANY_REGISTERS,
    WIDTH,
    Lanes,
    add_first,
    broadcast,
    fma,
    inlined,
    inner,
    load,
    load_first,
    prefetch,
    splat,
    store,
    store_first,
    total,
)
from lspray.models.base import Vector
from lspray.models.inputs import Candidates, Index

TILE = 8 if MANY_REGISTERS else 6
"""Candidates are scored this many at a time, so a table needs as many spare rows."""
_PAIRED = 4 if MANY_REGISTERS else 2  # candidates that are scored at a time for a pair of classes


class CandidateRows(NamedTuple):
    """Candidate m is `parts` runs of `run` values, `hop` apart, from `values[starts[m]]`."""

    values: Any
    starts: Index
    parts: int
    run: int
    hop: int

    @classmethod
    def of(cls, x: Candidates) -> "CandidateRows":
        width = x.rows.shape[1]
        values = x.rows.reshape(-1).view()
        values.flags.writeable = False  # or writable and read-only data would each be compiled for
        starts = np.multiply(x.starts, width, dtype=np.int64)
        if x.gap == 1:
            return cls(values, starts, 1, int(x.n_features), 0)
        return cls(values, starts, int(x.parts), width, int(x.gap) * width)


def packed_shape(x: CandidateRows, n_classes: int) -> tuple[int, ...]:
    """The shape of the float32 weights: with the classes along the lanes, unless most lanes would then be idle."""
    size, vectors = x.parts * x.run, -(-x.run // WIDTH)
    pairs = -(-n_classes // 2)
    if 2 * pairs * (x.parts * vectors + 5) < 0.6 * size and n_classes <= WIDTH:
        return 2 * pairs, x.parts * vectors + 1, WIDTH
    return -(-n_classes // WIDTH), size + 1, WIDTH


@inner
def pack(x: CandidateRows, w: Any, packed: Any) -> None:
    """Copy (K, D+1) weights into float32, in the layout that `packed_shape` chose."""
    size = x.parts * x.run
    if packed.shape[1] == size + 1:
        for k in range(len(w)):
            for d in range(size + 1):
                packed[k // WIDTH, d, k % WIDTH] = w[k, d]
        return
    vectors = (packed.shape[1] - 1) // x.parts
    for k in range(len(w)):
        packed[k, -1, 0] = w[k, size]
        for part in range(x.parts):
            for d in range(x.run):
                packed[k, part * vectors + d // WIDTH, d % WIDTH] = w[k, part * x.run + d]


@inlined
def _four_starts(starts: Index, m: int, end: int) -> Any:
    """Where candidate m and the next three begin. Those past `end` repeat it."""
    return starts[min(m, end)], starts[min(m + 1, end)], starts[min(m + 2, end)], starts[min(m + 3, end)]


@inlined
def _add_feature(sums: Any, values: Any, starts: Any, d: int, w: Lanes) -> Any:
    """Add feature d, times its weights, to the scores of four candidates."""
    return (
        fma(broadcast(values, starts[0] + d), w, sums[0]),
        fma(broadcast(values, starts[1] + d), w, sums[1]),
        fma(broadcast(values, starts[2] + d), w, sums[2]),
        fma(broadcast(values, starts[3] + d), w, sums[3]),
    )


@inner
def _score_by_class(x: CandidateRows, first: int, last: int, packed: Any, table: Any) -> None:
    """table[m − first, k] = w_k·(x_m, 1) for candidates `first:last`. A tile shares each load of the weights."""
    values = x.values
    for m in range(first, last, TILE):
        former, latter = _four_starts(x.starts, m, last - 1), _four_starts(x.starts, m + 4, last - 1)
        ahead = x.starts[min(m + 16, last - 1)]
        for group in range(len(packed)):
            at = group * packed.shape[1] * WIDTH
            intercepts = load(packed, at + x.parts * x.run * WIDTH)
            sums = more = intercepts, intercepts, intercepts, intercepts
            for part in range(x.parts):
                for d in range(part * x.hop, part * x.hop + x.run):
                    w = load(packed, at)
                    prefetch(values, ahead)
                    at, ahead = at + WIDTH, ahead + TILE
                    sums = _add_feature(sums, values, former, d, w)
                    more = _add_feature(more, values, latter, d, w)
            at = (group * table.shape[1] + m - first) * WIDTH
            for j, scores in enumerate((sums + more)[:TILE]):  # the compiler leaves out the sums past TILE
                store(table, at + j * WIDTH, scores)


@inlined
def _add_to_pairs(sums: Any, values: Any, first: int, second: int, count: int, u: Lanes, v: Lanes) -> Any:
    """Add `count` features of two candidates, times the weights u and v of two classes, to their four sums."""
    x0, x1 = load_first(values, first, count), load_first(values, second, count)
    return fma(x0, u, sums[0]), fma(x0, v, sums[1]), fma(x1, u, sums[2]), fma(x1, v, sums[3])


@inner
def _score_by_feature(x: CandidateRows, first: int, last: int, packed: Any, table: Any) -> None:
    """The same table, a few candidates by two classes at a time, with the features along the lanes."""
    values, stride = x.values, packed.shape[1] * WIDTH
    for m in range(first, last, _PAIRED):
        i0, i1, i2, i3 = _four_starts(x.starts, m, last - 1)
        ahead = x.starts[min(m + 8, last - 1)]
        for k in range(0, len(packed), 2):
            at = k * stride
            u, v = load(packed, at + stride - WIDTH), load(packed, at + 2 * stride - WIDTH)  # the intercepts
            sums = more = u, v, u, v
            for part in range(x.parts):
                stop = part * x.hop + x.run
                for d in range(part * x.hop, stop, WIDTH):
                    u, v = load(packed, at), load(packed, at + stride)
                    for line in range(_PAIRED):
                        prefetch(values, ahead + line * WIDTH)
                    at, ahead = at + WIDTH, ahead + _PAIRED * WIDTH
                    sums = _add_to_pairs(sums, values, i0 + d, i1 + d, stop - d, u, v)
                    if MANY_REGISTERS:
                        more = _add_to_pairs(more, values, i2 + d, i3 + d, stop - d, u, v)
            for j in range(4):
                table[0, m - first + j // 2, k + j % 2] = total(sums[j])
                if MANY_REGISTERS:
                    table[0, m - first + 2 + j // 2, k + j % 2] = total(more[j])


@inlined
def score_rows(x: CandidateRows, first: int, last: int, packed: Any, table: Any) -> None:
    """table[m − first, k] = w_k·(x_m, 1) for candidates `first:last`, by the product that suits the packed weights."""
    if packed.shape[1] == x.parts * x.run + 1:
        _score_by_class(x, first, last, packed, table)
    else:
        _score_by_feature(x, first, last, packed, table)


@inner
def add_rows(x: CandidateRows, places: Index, factors: Any, count: Any, totals: Vector, at: int) -> None:
    """totals[at:] += Σ_j factors[j]·(the candidate that starts at places[j]), four vectors of features at a time."""
    values = x.values
    for part in range(x.parts):
        for d in range(0, x.run, 4 * WIDTH):
            left = x.run - d
            g0 = g1 = g2 = g3 = splat(0.0)
            for j in range(count):
                i, factor = places[j] + part * x.hop + d, broadcast(factors, j)
                g0 = fma(load_first(values, i, left), factor, g0)
                g1 = fma(load_first(values, i + WIDTH, left - WIDTH), factor, g1)
                g2 = fma(load_first(values, i + 2 * WIDTH, left - 2 * WIDTH), factor, g2)
                g3 = fma(load_first(values, i + 3 * WIDTH, left - 3 * WIDTH), factor, g3)
            i = at + part * x.run + d
            for g in g0, g1, g2, g3:
                add_first(totals, i, left, g)
                i, left = i + WIDTH, left - WIDTH


@inner
def mix_rows(x: CandidateRows, first: int, size: int, slopes: Any, lanes_of: Any, rows: Any, rows_of: Any) -> None:
    """rows[rows_of[j]:][:D] = Σ_h slopes[h, lanes_of[j]]·x_{first + h} for j < 4, over `size` candidates.

    Without many registers, the sums h are never stored, and so the compiler leaves them out.
    """
    values, (l0, l1, l2, l3) = x.values, lanes_of
    for part in range(x.parts):
        for d in range(0, x.run, 2 * WIDTH if MANY_REGISTERS else WIDTH):
            left = x.run - d
            g0 = g1 = g2 = g3 = h0 = h1 = h2 = h3 = splat(0.0)
            for m in range(size):
                i, at = x.starts[np.uint64(first + m)] + part * x.hop + d, m * WIDTH
                u, v = load_first(values, i, left), load_first(values, i + WIDTH, left - WIDTH)
                f0, f1 = broadcast(slopes, at + l0), broadcast(slopes, at + l1)
                f2, f3 = broadcast(slopes, at + l2), broadcast(slopes, at + l3)
                g0, g1, g2, g3 = fma(u, f0, g0), fma(u, f1, g1), fma(u, f2, g2), fma(u, f3, g3)
                h0, h1, h2, h3 = fma(v, f0, h0), fma(v, f1, h1), fma(v, f2, h2), fma(v, f3, h3)
            low, high = (g0, g1, g2, g3), (h0, h1, h2, h3)
            for j in range(4):
                store_first(rows, rows_of[j] + part * x.run + d, left, low[j])
                if MANY_REGISTERS:
                    store_first(rows, rows_of[j] + part * x.run + d + WIDTH, left - WIDTH, high[j])
