"""The two products of a shared pass over one bag: scores for many columns of weights, and tangents from slopes.

Every sum runs in one order, over the features or over the rows, whatever else is computed beside it. A column's
result therefore depends on no other column. `table` is (groups, capacity, WIDTH), with column c in lane c % WIDTH of
group c // WIDTH.
"""

from typing import Any, NamedTuple

import numpy as np

from lspray.compile import lanes
from lspray.compile.halves import from_half
from lspray.compile.jit import inner, leaf
from lspray.compile.lanes import WIDTH, Lanes, broadcast, fma, load, prefetch, store
from lspray.models.base import Vector
from lspray.models.inputs import Index

TILE, CHUNK = 8, 32
"""Rows that are scored at a time, and that are summed into tangents at a time."""
SPAN = 4 * WIDTH
"""Rows in scratch arrays are padded to a multiple of this."""


class Stored(NamedTuple):
    """Bag i is rows `offsets[i]:offsets[i+1]` of `singles` or, if that is empty, of `halves`. Both are flat."""

    singles: Any
    halves: Any
    memory: Any  # whichever it is, typed as float32, to prefetch from
    width: int
    offsets: Index
    origin: Any  # (width,) float32, taken from every row as it is read


@inner
def read_row(x: Stored, row: int, out: Any) -> None:
    """out[:width] = the row less the origin, as float32."""
    at, origin = np.uint64(row * x.width), x.origin
    if len(x.singles):
        for d in range(np.uint64(x.width)):
            out[d] = x.singles[at + d] - origin[d]
    else:
        for d in range(np.uint64(x.width)):
            out[d] = from_half(x.halves[at + d]) - origin[d]


@leaf
def add_moments(x: Stored, row: Any, means: Vector, squares: Vector) -> None:
    """For each bag, (n, width): the mean of its rows less the origin, and their squared distances from that mean."""
    for i in range(len(means)):
        first, size, sums, sums_of_squares = x.offsets[i], x.offsets[i + 1] - x.offsets[i], means[i], squares[i]
        read_row(x, first, row[1])
        for h in range(first, first + size):
            read_row(x, h, row[0])
            for d in range(np.uint64(x.width)):
                step = np.float64(row[0, d]) - np.float64(row[1, d])
                sums[d] += step
                sums_of_squares[d] += step * step
        for d in range(x.width):
            sums_of_squares[d] -= sums[d] * sums[d] / size
            sums[d] = row[1, d] + sums[d] / size


@lanes.inlined
def _times_rows(sums: Any, w: Lanes, rows: Any, d: int) -> Any:
    """Eight running scores, each gaining w times feature d of its own row."""
    step = rows.shape[1]
    return (
        fma(broadcast(rows, d), w, sums[0]),
        fma(broadcast(rows, d + step), w, sums[1]),
        fma(broadcast(rows, d + 2 * step), w, sums[2]),
        fma(broadcast(rows, d + 3 * step), w, sums[3]),
        fma(broadcast(rows, d + 4 * step), w, sums[4]),
        fma(broadcast(rows, d + 5 * step), w, sums[5]),
        fma(broadcast(rows, d + 6 * step), w, sums[6]),
        fma(broadcast(rows, d + 7 * step), w, sums[7]),
    )


@lanes.inlined
def _eight(s: Lanes) -> Any:
    return s, s, s, s, s, s, s, s


@lanes.inlined
def _store_rows(table: Any, at: int, sums: Any) -> None:
    for s in sums:
        store(table, at, s)
        at += WIDTH


@lanes.inner
def score_bag(x: Stored, i: int, packed: Any, groups: int, rows: Any, table: Any) -> None:
    """table[h, c] = packed[:, c]·(x_h, 1) over bag i. `packed` is (groups, width + 1, WIDTH), and `rows` scratch.

    The rows that follow are fetched meanwhile, evenly, so that reading memory takes no time of its own.
    """
    first, last, width, capacity = x.offsets[i], x.offsets[i + 1], x.width, table.shape[1]
    panel, words = (width + 1) * WIDTH, 2 if len(x.singles) else 1
    pace = 128 * words * TILE // ((groups + 1) // 2)  # in 256ths of a float32
    for h in range(first, last, TILE):
        for j in range(TILE):
            read_row(x, min(h + j, last - 1), rows[j])
        ahead = 128 * words * (h + 2 * TILE) * width
        for group in range(0, groups, 2):
            at, out = group * panel, (group * capacity + h - first) * WIDTH
            these = _eight(load(packed, at + width * WIDTH))
            if group + 1 < groups:
                those = _eight(load(packed, at + panel + width * WIDTH))
                for d in range(width):
                    prefetch(x.memory, ahead >> 8)
                    these = _times_rows(these, load(packed, at), rows, d)
                    those = _times_rows(those, load(packed, at + panel), rows, d)
                    at, ahead = at + WIDTH, ahead + pace
                _store_rows(table, out + capacity * WIDTH, those)
            else:
                for d in range(width):
                    prefetch(x.memory, ahead >> 8)
                    these = _times_rows(these, load(packed, at), rows, d)
                    at, ahead = at + WIDTH, ahead + pace
            _store_rows(table, out, these)


@lanes.inlined
def _load_span(array: Any, at: int) -> Any:
    return load(array, at), load(array, at + WIDTH), load(array, at + 2 * WIDTH), load(array, at + 3 * WIDTH)


@lanes.inlined
def _add_span(sums: Any, factor: Lanes, x: Any) -> Any:
    return (
        fma(x[0], factor, sums[0]),
        fma(x[1], factor, sums[1]),
        fma(x[2], factor, sums[2]),
        fma(x[3], factor, sums[3]),
    )


@lanes.inner
def mix_bag(x: Stored, i: int, table: Any, columns: Index, count: int, rows: Any, sums: Any) -> None:
    """sums[j] = Σ_h table[h, columns[j]]·x_h for j < `count`, four at a time. Both need room for three more."""
    first, last, step, capacity = x.offsets[i], x.offsets[i + 1], rows.shape[1], table.shape[1]
    words, spans = 2 if len(x.singles) else 1, (x.width + SPAN - 1) // SPAN
    pace = 128 * words * x.width // (spans * ((count + 3) // 4))
    for j in range(count + 3):
        column = columns[j] if j < count else 0
        columns[j] = column // WIDTH * capacity * WIDTH + column % WIDTH
        for d in range(0, step, WIDTH):
            store(sums, j * step + d, 0.0)
    for h in range(first, last, CHUNK):
        size, ahead = min(CHUNK, last - h), 128 * words * (h + CHUNK) * x.width
        for m in range(size):
            read_row(x, h + m, rows[m])
        for d in range(0, x.width, SPAN):
            for j in range(0, count, 4):
                c0, c1, c2, c3, out = columns[j], columns[j + 1], columns[j + 2], columns[j + 3], j * step + d
                g0, g1 = _load_span(sums, out), _load_span(sums, out + step)
                g2, g3 = _load_span(sums, out + 2 * step), _load_span(sums, out + 3 * step)
                for m in range(size):
                    span, at = _load_span(rows, m * step + d), (h - first + m) * WIDTH
                    prefetch(x.memory, ahead >> 8)
                    prefetch(x.memory, (ahead + pace // 2) >> 8)
                    ahead += pace
                    g0 = _add_span(g0, broadcast(table, at + c0), span)
                    g1 = _add_span(g1, broadcast(table, at + c1), span)
                    g2 = _add_span(g2, broadcast(table, at + c2), span)
                    g3 = _add_span(g3, broadcast(table, at + c3), span)
                for g in g0, g1, g2, g3:
                    _store_rows(sums, out, g)
                    out += step


@lanes.inner
def mix_few(x: Stored, i: int, slopes: Any, places: Index, count: int, row: Any, out: Any) -> None:
    """out = Σ_h slopes[h]·x_h over the `count` rows of bag i that `places` lists."""
    words = 2 if len(x.singles) else 1
    for d in range(0, x.width, WIDTH):
        store(out, d, 0.0)
    for j in range(count):
        read_row(x, x.offsets[i] + places[j], row)
        ahead = (x.offsets[i] + places[min(j + 2, count - 1)]) * x.width
        for d in range(0, x.width, WIDTH):
            prefetch(x.memory, (ahead + d) * words >> 1)
            store(out, d, fma(load(row, d), slopes[places[j]], load(out, d)))
