"""Node scores, x·w + intercept for every row x and state, and the gradient back from them.

The flat weights begin with a matrix, then M intercepts. The matrix is (M, D) for dense rows and (D, M) for sparse
ones, so that the inner loops always read it in order. Sparse rows are never made dense.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.compile import lanes
from lspray.compile.jit import REORDER, kernel, leaf
from lspray.compile.lanes import WIDTH, add_first, broadcast, fma, load, load_first, prefetch, splat, store_first
from lspray.models.base import Vector
from lspray.models.inputs import Index

Floats = NDArray[np.float32]
CHUNK = 64  # rows whose gradient is summed in float32, and that stay in the first cache meanwhile


class Rows(NamedTuple):
    """Dense rows are `values` in C order, and have no `pointers`. Sparse rows are in CSR form."""

    values: Floats
    columns: NDArray[np.int32]
    pointers: Index
    n_rows: int
    n_features: int
    n_states: int
    constant: float  # the intercept's feature: 1, or 0 for none
    size: int  # the number of weights, intercepts included


def frozen(array: Any, dtype: Any) -> Any:
    """A read-only view, or a copy if the type differs. Kernels then compile once, whoever owns the array."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def rows_of(matrix: Any, n_states: int, fit_intercept: bool) -> Rows:
    """`matrix` is (R, D) float32: an array or a CSR matrix."""
    n_rows, n_features = map(int, matrix.shape)
    parts = (matrix.data, matrix.indices, matrix.indptr) if sparse.issparse(matrix) else (np.ravel(matrix), (), ())
    values, columns, pointers = map(frozen, parts, (np.float32, np.int32, np.int64))
    size = (n_features + 1) * int(n_states)
    return Rows(values, columns, pointers, n_rows, n_features, int(n_states), float(fit_intercept), size)


def unpack(rows: Rows, w: Vector) -> tuple[Vector, Vector]:
    """Views of the flat weights: the (M, D) matrix and the (M,) intercepts."""
    matrix, intercepts = w[: rows.size - rows.n_states], w[rows.size - rows.n_states : rows.size]
    return matrix.reshape(-1, rows.n_states).T if len(rows.pointers) else matrix.reshape(rows.n_states, -1), intercepts


def all_scores(rows: Rows, w: Vector) -> Floats:
    """(R, M) the score of every row and state."""
    matrix, intercepts = unpack(rows, w)
    out, bias = np.empty((rows.n_rows, rows.n_states), np.float32), (rows.constant * intercepts).astype(np.float32)
    if len(rows.pointers):
        _sparse_scores(rows, matrix.T.astype(np.float32), bias, out)
    else:
        _dense_scores(rows, lanes.widened(matrix.T), bias, out)
    return out


def pull_back(rows: Rows, slopes: Floats, gradient: Vector) -> None:
    """Add to `gradient` that of Σ slopes·scores, for `slopes` laid out as `all_scores`."""
    add = _sparse_gradient if len(rows.pointers) else _dense_gradient
    add(rows, slopes.reshape(rows.n_rows, rows.n_states), gradient)


@kernel
def _sparse_scores(rows: Rows, matrix: Floats, bias: Floats, out: Floats) -> None:
    """out = X @ matrix + bias: (R, M) from CSR rows and a (D, M) matrix."""
    M = rows.n_states
    for r in range(rows.n_rows):
        for m in range(0, M, WIDTH):
            score = load_first(bias, m, M - m)
            for entry in range(rows.pointers[r], rows.pointers[r + 1]):
                weights = load_first(matrix, rows.columns[entry] * M + m, M - m)
                score = fma(broadcast(rows.values, entry), weights, score)
            store_first(out, r * M + m, M - m, score)


@kernel
def _sparse_gradient(rows: Rows, slopes: Floats, gradient: Vector) -> None:
    """gradient += (X, 1)ᵀ @ slopes: flat (D+1, M) from CSR rows and (R, M) slopes."""
    M = rows.n_states
    for r in range(rows.n_rows):
        for m in range(0, M, WIDTH):
            slope = load_first(slopes, r * M + m, M - m)
            if lanes.bits(abs(slope) > 0.0):
                add_first(gradient, rows.size - M + m, M - m, slope * rows.constant)
                for entry in range(rows.pointers[r], rows.pointers[r + 1]):
                    add_first(gradient, rows.columns[entry] * M + m, M - m, slope * broadcast(rows.values, entry))


@lanes.inlined
def _fma8(sums: Any, x: lanes.Lanes, array: Floats, at: Any, shift: int) -> Any:
    """Eight running sums, each gaining x times its own element of `array`. Eight keep two multipliers busy."""
    return (
        fma(x, broadcast(array, at[0] + shift), sums[0]),
        fma(x, broadcast(array, at[1] + shift), sums[1]),
        fma(x, broadcast(array, at[2] + shift), sums[2]),
        fma(x, broadcast(array, at[3] + shift), sums[3]),
        fma(x, broadcast(array, at[4] + shift), sums[4]),
        fma(x, broadcast(array, at[5] + shift), sums[5]),
        fma(x, broadcast(array, at[6] + shift), sums[6]),
        fma(x, broadcast(array, at[7] + shift), sums[7]),
    )


@kernel
def _dense_scores(rows: Rows, matrix: Floats, bias: Floats, out: Floats) -> None:
    """out = X @ matrix + bias: (R, M) from a (D, padded(M)) matrix, eight rows at a time."""
    M, D, starts = rows.n_states, rows.n_features, np.empty(8, np.int64)
    for r in range(0, rows.n_rows, 8):
        for j in range(8):
            starts[j] = D * (r + j if r + j < rows.n_rows else r)
        at = starts[0], starts[1], starts[2], starts[3], starts[4], starts[5], starts[6], starts[7]
        for m in range(0, M, WIDTH):
            first = load_first(bias, m, M - m)
            sums = first, first, first, first, first, first, first, first
            for d in range(D):
                prefetch(rows.values, (r + 8) * D + 8 * d)
                sums = _fma8(sums, load(matrix, d * matrix.shape[1] + m), rows.values, at, d)
            for j in range(min(8, rows.n_rows - r)):
                store_first(out, (r + j) * M + m, M - m, sums[j])


@lanes.inner
def _survey(rows: Rows, slopes: Floats, first: int, last: int, live: Index, gradient: Vector) -> int:
    """Add the intercepts' gradient, and list in `live` the states with any slope. Returns how many there are."""
    M, count = rows.n_states, 0
    for m in range(0, M, WIDTH):
        total = peak = splat(0.0)
        for r in range(first, last):
            slope = load_first(slopes, r * M + m, M - m)
            total, peak = total + slope, peak + abs(slope)
        add_first(gradient, rows.size - M + m, M - m, total * rows.constant)
        for j in range(WIDTH):
            if lanes.bits(peak > 0.0) >> j & 1:
                live[count] = m + j
                count += 1
    return count


@kernel
def _dense_gradient(rows: Rows, slopes: Floats, gradient: Vector) -> None:
    """gradient += slopesᵀ @ X, flat (M, D), and then the (M,) sums of the (R, M) slopes."""
    M, D, live, zero = rows.n_states, rows.n_features, np.zeros(rows.n_states + 8, np.int64), splat(0.0)
    for first in range(0, rows.n_rows, CHUNK):
        last = min(first + CHUNK, rows.n_rows)
        count = _survey(rows, slopes, first, last, live, gradient)
        for d in range(0, D, WIDTH):
            # A chunk is read by columns, which the processor cannot foresee. So the next is fetched meanwhile.
            ahead = last * D + d * CHUNK - first * WIDTH
            for s in range(0, count, 8):
                at = live[s], live[s + 1], live[s + 2], live[s + 3], live[s + 4], live[s + 5], live[s + 6], live[s + 7]
                sums = zero, zero, zero, zero, zero, zero, zero, zero
                for r in range(first, last):
                    prefetch(rows.values, ahead + r * WIDTH)
                    sums = _fma8(sums, load_first(rows.values, r * D + d, D - d), slopes, at, r * M)
                for j in range(min(8, count - s)):
                    add_first(gradient, live[s + j] * D + d, D - d, sums[j])


# The rest serves the hinge learners: one example at a time, in float64. theta and mu begin with its (T, M) nodes.


@leaf(fastmath=REORDER)
def example_scores(rows: Rows, first: int, last: int, w: Vector, theta: Vector) -> None:
    """θ = (X[first:last] @ W + intercepts, flat (T, M); then the edge weights, which follow the node weights in w)."""
    M, D = rows.n_states, rows.n_features
    for r in range(first, last):
        out, intercepts = theta[(r - first) * M :], w[rows.size - M :]
        for m in range(M):
            out[m] = rows.constant * intercepts[m]
        if len(rows.pointers):
            for entry in range(rows.pointers[r], rows.pointers[r + 1]):
                value, weights = rows.values[entry], w[rows.columns[entry] * M :]
                for m in range(M):
                    out[m] += value * weights[m]
        else:
            x = rows.values[r * D :]
            for m in range(0, M - 3, 4):  # four states share each read of the row
                w0, w1, w2, w3 = w[m * D :], w[(m + 1) * D :], w[(m + 2) * D :], w[(m + 3) * D :]
                s0, s1, s2, s3 = out[m], out[m + 1], out[m + 2], out[m + 3]
                for d in range(D):
                    s0, s1, s2, s3 = s0 + x[d] * w0[d], s1 + x[d] * w1[d], s2 + x[d] * w2[d], s3 + x[d] * w3[d]
                out[m], out[m + 1], out[m + 2], out[m + 3] = s0, s1, s2, s3
            for m in range(M - M % 4, M):
                total, weights = 0.0, w[m * D :]
                for d in range(D):
                    total += x[d] * weights[d]
                out[m] += total
    out, weights = theta[(last - first) * M :], w[rows.size :]
    for j in range(len(out)):
        out[j] = weights[j]


@lanes.inlined
def _add_row(rows: Rows, r: int, scale: float, out: Vector, start: int, step: int) -> None:
    """out[start::step] += scale times row r. `step` is 1 for dense rows."""
    if len(rows.pointers):
        for entry in range(rows.pointers[r], rows.pointers[r + 1]):
            out[start + rows.columns[entry] * step] += scale * rows.values[entry]
    else:
        x, weights = rows.values[r * rows.n_features :], out[start:]
        for d in range(rows.n_features):
            weights[d] += scale * x[d]


@leaf
def example_push(rows: Rows, first: int, last: int, mu: Vector, scale: float, out: Vector) -> None:
    """out += scale·Aᵀ mu, where A is the linear map of `example_scores`."""
    M = rows.n_states
    for r in range(first, last):
        for m in range(M):
            if mu[(r - first) * M + m] != 0.0:
                slope = scale * mu[(r - first) * M + m]
                out[rows.size - M + m] += slope * rows.constant
                _add_row(rows, r, slope, out, m if len(rows.pointers) else m * rows.n_features, M)
    counts, weights = mu[(last - first) * M :], out[rows.size :]
    for j in range(len(counts)):
        weights[j] += scale * counts[j]


@leaf(fastmath=REORDER)
def example_norm(rows: Rows, first: int, last: int, mu: Vector, scratch: Vector) -> float:
    """Σ_m ‖Σ_t mu[t,m]·(x_t, 1)‖² over rows `first:last`. `scratch` is (D,), and zero before and after."""
    M, square = rows.n_states, 0.0
    for m in range(M):
        intercept, touched = 0.0, False
        for r in range(first, last):
            if mu[(r - first) * M + m] != 0.0:
                intercept, touched = intercept + mu[(r - first) * M + m], True
                _add_row(rows, r, mu[(r - first) * M + m], scratch, 0, 1)
        square += rows.constant * intercept * intercept
        if touched and len(rows.pointers):
            for r in range(first, last):
                if mu[(r - first) * M + m] != 0.0:
                    for d in rows.columns[rows.pointers[r] : rows.pointers[r + 1]]:
                        square, scratch[d] = square + scratch[d] * scratch[d], 0.0
        elif touched:
            for d in range(rows.n_features):
                square, scratch[d] = square + scratch[d] * scratch[d], 0.0
    return square
