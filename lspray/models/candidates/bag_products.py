"""The two products of a shared pass over one bag: scores for many columns of weights, and tangents from slopes.

Every sum runs in one order, over the features or over the rows, whatever else is computed beside it. A column's
result therefore depends on no other column. A `table` is (columns, capacity), with a value for each row of the bag.
"""

from typing import Any, NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.jit import leaf
from lspray.compile.lanes import (
    MANY_REGISTERS,
    WIDTH,
    Lanes,
    broadcast,
    fma,
    inlined,
    inner,
    load,
    load_quarters,
    prefetch,
    store,
    zip_high,
    zip_low,
)
from lspray.models.base import Vector
from lspray.models.inputs import Index

SPAN = 4 * WIDTH if MANY_REGISTERS else WIDTH
"""Both products keep four columns of this many sums in registers: of rows for scores, of features for tangents."""
DEPTH, CHUNK = 64, 32
"""The features that are scored at a time, and the rows that are summed into tangents at a time."""


class Stored(NamedTuple):
    """Bag i is rows `offsets[i]:offsets[i+1]` of `singles` or, if that is empty, of `halves`. Both are flat."""

    singles: Any
    halves: Any
    memory: Any  # whichever it is, typed as float32, to prefetch from
    width: int
    offsets: Index
    origin: Any  # float32 in whole vectors, taken from every row as it is read


@inlined
def _values(x: Stored, at: int, count: int) -> Lanes:
    """The `count` stored values from `at`, and zeros."""
    return lanes.load_first(x.singles, at, count) if len(x.singles) else lanes.load_halves(x.halves, at, count)


@inlined
def _read_features(x: Stored, row: int, begin: int, end: int, out: Any, at: int) -> None:
    """out[at:] = features `begin:end` of the row less the origin, in whole vectors."""
    for d in range(begin, end, WIDTH):
        store(out, at + d - begin, _values(x, row * x.width + d, x.width - d) - load(x.origin, d))


@inlined
def read_row(x: Stored, row: int, out: Any, at: int) -> None:
    """out[at:] = the row less the origin, as float32, and zeros up to whole vectors."""
    _read_features(x, row, 0, x.width, out, at)


@leaf
def add_moments(x: Stored, row: Any, means: Vector, squares: Vector) -> None:
    """For each bag, (n, width): the mean of its rows less the origin, and their squared distances from that mean."""
    for i in range(len(means)):
        first, size, sums, sums_of_squares = x.offsets[i], x.offsets[i + 1] - x.offsets[i], means[i], squares[i]
        read_row(x, first, row, row.shape[1])
        for h in range(first, first + size):
            read_row(x, h, row, 0)
            for d in range(np.uint64(x.width)):
                step = np.float64(row[0, d]) - np.float64(row[1, d])
                sums[d] += step
                sums_of_squares[d] += step * step
        for d in range(x.width):
            sums_of_squares[d] -= sums[d] * sums[d] / size
            sums[d] = row[1, d] + sums[d] / size


@inlined
def _transpose(x: Stored, row: int, last: int, begin: int, end: int, staged: Any, tile: Any, out: int) -> None:
    """Features `begin:end` of sixteen rows, less the origin: a vector for each feature, SPAN apart in `tile`.

    Rows from `last` on repeat the one before. They go through `staged`, from which four features are taken at a time.
    """
    for j in range(WIDTH):
        _read_features(x, min(row + j, last - 1), begin, end, staged, j * DEPTH)
    for d in range(0, end - begin, 4):
        r0, r1 = load_quarters(staged, d, 4 * DEPTH), load_quarters(staged, d + DEPTH, 4 * DEPTH)
        r2, r3 = load_quarters(staged, d + 2 * DEPTH, 4 * DEPTH), load_quarters(staged, d + 3 * DEPTH, 4 * DEPTH)
        p, q, r, s = zip_low(r0, r2), zip_low(r1, r3), zip_high(r0, r2), zip_high(r1, r3)
        store(tile, out + d * SPAN, zip_low(p, q))
        store(tile, out + (d + 1) * SPAN, zip_high(p, q))
        store(tile, out + (d + 2) * SPAN, zip_low(r, s))
        store(tile, out + (d + 3) * SPAN, zip_high(r, s))


@inlined
def _store_span(array: Any, at: int, span: Any) -> None:
    for s in span:
        store(array, at, s)
        at += WIDTH


@inlined
def _load_span(array: Any, at: int) -> Any:
    if not MANY_REGISTERS:
        return (load(array, at),)
    return load(array, at), load(array, at + WIDTH), load(array, at + 2 * WIDTH), load(array, at + 3 * WIDTH)


@inlined
def _add_span(sums: Any, factor: Lanes, x: Any) -> Any:
    if not MANY_REGISTERS:
        return (fma(x[0], factor, sums[0]),)
    return (
        fma(x[0], factor, sums[0]),
        fma(x[1], factor, sums[1]),
        fma(x[2], factor, sums[2]),
        fma(x[3], factor, sums[3]),
    )


@inlined
def _so_far(table: Any, at: int, intercept: Lanes, is_first: bool) -> Any:
    if not MANY_REGISTERS:
        return (intercept,) if is_first else _load_span(table, at)
    return (intercept, intercept, intercept, intercept) if is_first else _load_span(table, at)


@inner
def score_bag(x: Stored, i: int, weights: Any, starts: Index, count: int, tiles: Any, table: Any) -> None:
    """table[c, h] = w·(x_h, 1) over bag i for c < `count`, where w is the width + 1 `weights` from `starts[c]`.

    Rows lie along the lanes, so a few columns cost little. They go four at a time: `starts` and `table` need room for
    three more. The last row is repeated up to a whole SPAN. `tiles` is scratch, (2, DEPTH, SPAN).
    The rows that follow are fetched meanwhile, evenly, so that reading memory takes no time of its own.
    """
    first, last, width, capacity = x.offsets[i], x.offsets[i + 1], x.width, table.shape[1]
    staged, tile, words = tiles[0], tiles[1], 2 if len(x.singles) else 1
    pace = 128 * words * SPAN // ((count + 3) // 4)  # in 256ths of a float32
    for h in range(first, last, SPAN):
        ahead = 128 * words * (h + SPAN) * width
        for begin in range(0, width, DEPTH):
            end = min(begin + DEPTH, width)
            for row in range(0, SPAN, WIDTH):
                _transpose(x, h + row, last, begin, end, staged, tile, row)
            for c in range(0, count, 4):
                w0, w1, w2, w3, out = starts[c], starts[c + 1], starts[c + 2], starts[c + 3], c * capacity + h - first
                s0 = _so_far(table, out, broadcast(weights, w0 + width), begin == 0)
                s1 = _so_far(table, out + capacity, broadcast(weights, w1 + width), begin == 0)
                s2 = _so_far(table, out + 2 * capacity, broadcast(weights, w2 + width), begin == 0)
                s3 = _so_far(table, out + 3 * capacity, broadcast(weights, w3 + width), begin == 0)
                for d in range(begin, end):
                    span = _load_span(tile, (d - begin) * SPAN)
                    prefetch(x.memory, ahead >> 8)
                    if pace > 256 * WIDTH:  # more than a cache line a step
                        for line in range(1, SPAN // WIDTH):
                            prefetch(x.memory, (ahead >> 8) + line * WIDTH)
                    ahead += pace
                    s0 = _add_span(s0, broadcast(weights, w0 + d), span)
                    s1 = _add_span(s1, broadcast(weights, w1 + d), span)
                    s2 = _add_span(s2, broadcast(weights, w2 + d), span)
                    s3 = _add_span(s3, broadcast(weights, w3 + d), span)
                for s in s0, s1, s2, s3:
                    _store_span(table, out, s)
                    out += capacity


@inner
def mix_bag(x: Stored, i: int, table: Any, columns: Index, count: int, rows: Any, sums: Any) -> None:
    """sums[j] = Σ_h table[columns[j], h]·x_h for j < `count`, four at a time. Both need room for three more."""
    first, last, step, capacity = x.offsets[i], x.offsets[i + 1], rows.shape[1], table.shape[1]
    words, spans = 2 if len(x.singles) else 1, (x.width + SPAN - 1) // SPAN
    pace = 128 * words * x.width // (spans * ((count + 3) // 4))
    for j in range(count + 3):
        columns[j] = columns[j] * capacity if j < count else 0
        for d in range(0, step, WIDTH):
            store(sums, j * step + d, 0.0)
    for h in range(first, last, CHUNK):
        size, ahead = min(CHUNK, last - h), 128 * words * (h + CHUNK) * x.width
        for m in range(size):
            read_row(x, h + m, rows, m * step)
        for d in range(0, x.width, SPAN):
            for j in range(0, count, 4):
                c0, c1, c2, c3, out = columns[j], columns[j + 1], columns[j + 2], columns[j + 3], j * step + d
                g0, g1 = _load_span(sums, out), _load_span(sums, out + step)
                g2, g3 = _load_span(sums, out + 2 * step), _load_span(sums, out + 3 * step)
                for m in range(size):
                    span, at = _load_span(rows, m * step + d), h - first + m
                    prefetch(x.memory, ahead >> 8)
                    if MANY_REGISTERS:
                        prefetch(x.memory, (ahead + pace // 2) >> 8)
                    ahead += pace
                    g0 = _add_span(g0, broadcast(table, at + c0), span)
                    g1 = _add_span(g1, broadcast(table, at + c1), span)
                    g2 = _add_span(g2, broadcast(table, at + c2), span)
                    g3 = _add_span(g3, broadcast(table, at + c3), span)
                for g in g0, g1, g2, g3:
                    _store_span(sums, out, g)
                    out += step


@inner
def mix_few(x: Stored, i: int, slopes: Any, places: Index, count: int, row: Any, out: Any) -> None:
    """out = Σ_h slopes[h]·x_h over the `count` rows of bag i that `places` lists."""
    words = 2 if len(x.singles) else 1
    for d in range(0, x.width, WIDTH):
        store(out, d, 0.0)
    for j in range(count):
        read_row(x, x.offsets[i] + places[j], row, 0)
        ahead = (x.offsets[i] + places[min(j + 2, count - 1)]) * x.width
        for d in range(0, x.width, WIDTH):
            prefetch(x.memory, (ahead + d) * words >> 1)
            store(out, d, fma(load(row, d), slopes[places[j]], load(out, d)))
