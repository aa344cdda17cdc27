"""Reading users' lists of sequences, or of graphs' nodes, into packed rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.errors import InputError
from lspray.models.inputs import Index, Sequences, offsets_of


def _matrix(example: Any, i: int) -> Any:
    if not sparse.issparse(example):
        try:
            example = np.asarray(example)
            example = example if example.dtype.kind in "biufc" else example.astype(np.float64)
        except (TypeError, ValueError):
            raise InputError(f"X[{i}] must be a matrix of numbers, with a row per position") from None
    if example.ndim != 2 or 0 in example.shape or example.dtype.kind == "c":
        raise InputError(f"X[{i}] must be a real matrix with a row per position, and not empty; got {example.shape}")
    return example


def _stack(X: Any) -> Sequences:
    if sparse.issparse(X) or not hasattr(X, "__len__") or not len(X):
        raise InputError("X must be a list of examples, each a matrix with a row per position, and not empty")
    examples = [_matrix(example, i) for i, example in enumerate(X)]
    for i, example in enumerate(examples):
        if example.shape[1] != examples[0].shape[1]:
            raise InputError(f"X[{i}] has {example.shape[1]} features, but X[0] has {examples[0].shape[1]}")
    with np.errstate(over="ignore"):
        if any(map(sparse.issparse, examples)):
            blocks = [each.tocsr() if sparse.issparse(each) else sparse.csr_array(each) for each in examples]
            rows = sparse.vstack(blocks, format="csr", dtype=np.float32)
        else:
            rows = np.concatenate(examples, dtype=np.float32)
    return Sequences(rows, offsets_of(example.shape[0] for example in examples))


def _first_not_finite(rows: Any) -> int | None:
    values = rows.data if sparse.issparse(rows) else np.ravel(rows)
    if not values.size or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return None
    entry = int(np.argmin(np.isfinite(values)))
    return int(np.searchsorted(rows.indptr, entry, "right")) - 1 if sparse.issparse(rows) else entry // rows.shape[1]


def pack(X: Any, n_features: int | None = None) -> Sequences:
    """A list of (T_i, D) matrices, dense or sparse, checked and packed. What is packed already is only checked."""
    data = X if isinstance(X, Sequences) else _stack(X)
    offsets = data.offsets
    if not len(data) or offsets[0] != 0 or offsets[-1] != data.rows.shape[0] or (np.diff(offsets) < 1).any():
        raise InputError("the offsets of X must rise from 0 to the number of rows, with no example empty")
    if sparse.issparse(data.rows) and data.rows.format != "csr":
        raise InputError(f"the packed rows of X must be in CSR form; got {data.rows.format}")
    if n_features not in (None, data.rows.shape[1]):
        raise InputError(f"X has {data.rows.shape[1]} features, but the model was fitted on {n_features}")
    if (row := _first_not_finite(data.rows)) is not None:
        i = np.searchsorted(offsets, row, "right") - 1
        raise InputError(f"X[{i}], row {row - offsets[i]}, has NaN, infinity or a number too large for float32")
    return data


def flat_labels(y: Any, offsets: Index) -> NDArray[Any]:
    """(R,) a label per row, from a list of labels per example or from one flat array."""
    if not hasattr(y, "__len__"):
        raise InputError(f"y must be a list of label sequences; got {type(y).__name__}")
    if len(y) == offsets[-1] and np.ndim(next(iter(y))) == 0:
        return np.asarray(y)
    if len(y) != len(offsets) - 1:
        raise InputError(f"X has {len(offsets) - 1} examples, but y has {len(y)}")
    parts = [np.asarray(labels) for labels in y]
    for i, (labels, length) in enumerate(zip(parts, np.diff(offsets), strict=True)):
        if labels.shape != (length,):
            raise InputError(f"y[{i}] must have a label for each of the {length} rows of X[{i}]; got {labels.shape}")
        if (labels.dtype.kind == "U") != (parts[0].dtype.kind == "U") and object not in (labels.dtype, parts[0].dtype):
            raise InputError(f"y[0] and y[{i}] mix text with numbers")
    return np.concatenate(parts)
