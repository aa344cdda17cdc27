"""Reading users' lists of graphs, and their multi-label matrices, into packed arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from lspray.errors import InputError
from lspray.estimators.sequences import pack
from lspray.models.inputs import Graphs, Index, Sequences, offsets_of

FORMS = "a list of (node features, edges[, edge features]), or an (n, D) matrix for multi-label data"


def is_matrix(X: Any) -> bool:
    """Whether X is multi-label data: a row of numbers per example."""
    if hasattr(X, "dtypes") or sparse.issparse(X):
        return True
    has_rows = isinstance(X, list | tuple | np.ndarray) and getattr(X, "ndim", 1) != 0 and len(X) > 0
    first = X[0] if has_rows else None
    return isinstance(first, list | tuple | np.ndarray) and np.isscalar(next(iter(first), None))


def pack_matrix(X: Any, n_features: int | None = None) -> Sequences:
    """Multi-label data, as examples of one row."""
    try:
        rows = check_array(X, accept_sparse="csr", dtype=np.float32, order="C", ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be {FORMS}: {error}") from None
    return pack(Sequences(rows, np.arange(rows.shape[0] + 1)), n_features)


def label_matrix(y: Any, n: int) -> NDArray[Any]:
    """Multi-label y, checked to be (n, L)."""
    try:
        labels = y.toarray() if sparse.issparse(y) else np.asarray(y)
    except ValueError:
        raise InputError("the rows of y must all have the same number of labels") from None
    if labels.ndim != 2 or len(labels) != n or labels.shape[1] < 2:
        raise InputError(f"with X a matrix, y must be ({n}, L), a column for each of L ≥ 2 labels; got {labels.shape}")
    return labels


def _per_edge(values: Any, what: str, kinds: str, width: int | None = None) -> NDArray[Any]:
    """A row per edge. An example without edges may give any empty list."""
    wanted = f"{what} must be an (E, {width or 'F'}) array of {'numbers' if 'f' in kinds else 'integers'}"
    try:
        array = values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError:
        raise InputError(wanted) from None
    if array.ndim and not len(array):
        return np.empty((0, width or (array.shape[1] if array.ndim == 2 else 0)), np.int64)
    if array.ndim != 2 or array.dtype.kind not in kinds or array.shape[1] != (width or max(array.shape[1], 1)):
        raise InputError(f"{wanted}; got {array.dtype} of shape {array.shape}")
    return array


def _stack_features(X: Any, edges: list[Index]) -> NDArray[np.float32] | None:
    parts = [_per_edge(example[2], f"the edge features of X[{i}]", "biuf") for i, example in enumerate(X)]
    width = max(part.shape[1] for part in parts)
    for i, part in enumerate(parts):
        if len(part) != len(edges[i]) or (len(part) and part.shape[1] != width):
            raise InputError(f"the edge features of X[{i}] must be {(len(edges[i]), width)}; got {part.shape}")
    with np.errstate(over="ignore"):
        return np.concatenate([part.reshape(-1, width) for part in parts], dtype=np.float32) if width else None


def _stack(X: Any) -> Graphs:
    if isinstance(X, Sequences) or not hasattr(X, "__len__") or not len(X):
        raise InputError(f"X must be {FORMS}, and not empty")
    X = list(X)
    for i, example in enumerate(X):
        if not isinstance(example, list | tuple) or len(example) not in (2, 3):
            raise InputError(f"X must be {FORMS}; X[{i}] is neither")
        if len(example) != len(X[0]):
            raise InputError(f"only one of X[0] and X[{i}] has edge features")
    nodes = pack([example[0] for example in X])
    edges = [_per_edge(example[1], f"the edges of X[{i}]", "iu", 2) for i, example in enumerate(X)]
    features = _stack_features(X, edges) if len(X[0]) == 3 else None
    ends = np.concatenate(edges, dtype=np.int64)
    return Graphs(nodes.rows, nodes.offsets, ends, offsets_of(map(len, edges)), features)


def _refuse(data: Graphs, wrong: NDArray[np.bool_], why: str) -> None:
    for e in np.flatnonzero(wrong.any(axis=1))[:1]:
        i = np.searchsorted(data.edge_offsets, e, "right") - 1
        raise InputError(f"edge {e - data.edge_offsets[i]} {tuple(data.edges[e].tolist())} of X[{i}] {why}")


def pack_graphs(X: Any, n_features: int | None, submodular: bool) -> Graphs:
    """Graphs, checked and packed. What is packed already is only checked."""
    data = X if isinstance(X, Graphs) else _stack(X)
    pack(data, n_features)
    edges, features, counts = data.edges, data.edge_features, np.diff(data.edge_offsets)
    if len(counts) != len(data) or data.edge_offsets[0] != 0 or counts.min() < 0 or edges.shape != (counts.sum(), 2):
        raise InputError("the edge offsets of X must rise from 0 to the number of edges, with a step for each example")
    sizes = np.repeat(np.diff(data.offsets), counts)[:, None]
    _refuse(data, (edges < 0) | (edges >= sizes), "names a node that it lacks; each graph numbers its nodes from 0")
    _refuse(data, edges[:, :1] == edges[:, 1:], "joins a node to itself")
    if features is not None:
        if features.ndim != 2 or len(features) != len(edges) or not features.shape[1]:
            raise InputError(f"the edge features of X must be ({len(edges)}, F); got {features.shape}")
        _refuse(data, ~np.isfinite(features), "has a feature that is NaN, infinite or too large for float32")
        if submodular:
            _refuse(data, features < 0, "has a negative feature, which submodular=True cannot allow")
    return data
