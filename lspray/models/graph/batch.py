"""Many graphs' edges, packed so that a kernel can make any example's factor graph from the edge weights.

An edge's table is Σ_f feature_f·W[f]. W is (F, K, K); or (F, K), the diagonals alone, for submodular edges. Edges of
one graph that have equal features are of one *kind*, and share a table.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lspray.compile.jit import allocating, kernel, leaf
from lspray.inference.factors import Factors
from lspray.models.base import Vector
from lspray.models.inputs import Graphs, Index, offsets_of


class Batch(NamedTuple):
    """Examples may share a *layout*: edges, kinds and features. Nodes and kinds are numbered within their layout."""

    n_labels: int
    diagonal: bool
    n_features: int
    offsets: Index  # (n+1,) the examples' nodes
    layout_of: Index  # (n,)
    edge_offsets: Index  # by layout
    ends: Index  # (2E,)
    kind_of: Index  # (E,)
    kind_offsets: Index  # by layout
    pointers: Index  # the kinds' features, in CSR form
    columns: Index
    values: Vector

    @property
    def weight_shape(self) -> tuple[int, ...]:
        return (self.n_features, self.n_labels) if self.diagonal else (self.n_features, self.n_labels, self.n_labels)


def _batch(n_labels: int, diagonal: bool, features: sparse.csr_array, *indices: Index) -> Batch:
    offsets, layout_of, edge_offsets, ends, kind_of, kind_offsets, pointers, columns = (
        np.array(index, np.int64).ravel() for index in (*indices, features.indptr, features.indices)
    )
    head = int(n_labels), bool(diagonal), int(features.shape[1])
    values = features.data.astype(np.float64)
    return Batch(*head, offsets, layout_of, edge_offsets, ends, kind_of, kind_offsets, pointers, columns, values)


def batch_of(data: Graphs, n_labels: int, diagonal: bool) -> Batch:
    """Without edge features, every edge has the one feature 1."""
    n, features = len(data), data.edge_features
    features = np.ones((len(data.edges), 1), np.float32) if features is None else np.ascontiguousarray(features)
    owners = np.repeat(np.arange(n), np.diff(data.edge_offsets))
    alike = np.unique(features.view(f"V{features.itemsize * features.shape[1]}").ravel(), return_inverse=True)[1]
    _, firsts, kinds = np.unique(owners * len(owners) + alike, return_index=True, return_inverse=True)
    kind_offsets = offsets_of(np.bincount(owners[firsts], minlength=n))
    indices = data.offsets, np.arange(n), data.edge_offsets, data.edges, kinds - kind_offsets[owners], kind_offsets
    return _batch(n_labels, diagonal, sparse.csr_array(features[firsts]), *indices)


def full_batch(n: int, n_nodes: int, n_labels: int, diagonal: bool) -> Batch:
    """`n` complete graphs in which each pair of nodes, in the order of `np.triu_indices`, has its own weights."""
    edges = np.transpose(np.triu_indices(n_nodes, 1))
    all_edges = np.array([0, len(edges)])
    indices = n_nodes * np.arange(n + 1), np.zeros(n, np.int64), all_edges, edges, np.arange(len(edges)), all_edges
    return _batch(n_labels, diagonal, sparse.eye_array(len(edges), format="csr"), *indices)


@allocating
def _steps(count: int, step: int) -> Index:
    """(count+1,) 0, step, …, count·step."""
    steps = np.empty(count + 1, np.int64)
    for j in range(count + 1):
        steps[j] = j * step
    return steps


@kernel
def example_graph(batch: Batch, i: int, unary: Vector, weights: Vector) -> Factors:
    """Example i, with the flat (T, K) scores `unary`, and for each kind of edge the (K, K) table Σ_f feature_f·W[f]."""
    K, layout = batch.n_labels, batch.layout_of[i]
    first, last = batch.edge_offsets[layout], batch.edge_offsets[layout + 1]
    first_kind, n_kinds = batch.kind_offsets[layout], batch.kind_offsets[layout + 1] - batch.kind_offsets[layout]
    tables = np.zeros(n_kinds * K * K)
    for kind in range(n_kinds):
        table = tables[kind * K * K :]
        for place in range(batch.pointers[first_kind + kind], batch.pointers[first_kind + kind + 1]):
            value, f = batch.values[place], batch.columns[place]
            if batch.diagonal:
                for k in range(K):
                    table[k * (K + 1)] += value * weights[f * K + k]
            else:
                own = weights[f * K * K :]
                for entry in range(K * K):
                    table[entry] += value * own[entry]
    states, scopes = _steps(batch.offsets[i + 1] - batch.offsets[i], K), _steps(last - first, 2)
    ends, kinds = batch.ends[2 * first : 2 * last], batch.kind_of[first:last]
    return Factors(states, unary, scopes, ends, kinds, _steps(n_kinds, K * K), tables)


@leaf
def count_labels(batch: Batch, i: int, labels: Index, scale: float, counts: Vector) -> None:
    """counts[f, y_a, y_b] += scale·feature_f for each edge (a, b) of example i. `counts` is flat, and shaped as W."""
    K, layout = batch.n_labels, batch.layout_of[i]
    for e in range(batch.edge_offsets[layout], batch.edge_offsets[layout + 1]):
        a, b = labels[batch.ends[2 * e]], labels[batch.ends[2 * e + 1]]
        kind = batch.kind_offsets[layout] + batch.kind_of[e]
        if a == b or not batch.diagonal:
            for place in range(batch.pointers[kind], batch.pointers[kind + 1]):
                row = batch.columns[place] * K + a
                counts[row if batch.diagonal else row * K + b] += scale * batch.values[place]


@leaf
def count_beliefs(batch: Batch, i: int, edge_beliefs: Vector, scale: float, counts: Vector) -> None:
    """counts[f] += scale·Σ_e feature_f(e)·belief_e, under flat (E, K, K) beliefs."""
    K, layout = batch.n_labels, batch.layout_of[i]
    for e in range(batch.edge_offsets[layout], batch.edge_offsets[layout + 1]):
        belief = edge_beliefs[(e - batch.edge_offsets[layout]) * K * K :]
        kind = batch.kind_offsets[layout] + batch.kind_of[e]
        for place in range(batch.pointers[kind], batch.pointers[kind + 1]):
            value, f = scale * batch.values[place], batch.columns[place]
            if batch.diagonal:
                for k in range(K):
                    counts[f * K + k] += value * belief[k * (K + 1)]
            else:
                own = counts[f * K * K :]
                for entry in range(K * K):
                    own[entry] += value * belief[entry]
