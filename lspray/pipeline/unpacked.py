"""Examples held in Python, in the forms that the estimators take, as a `Dataset` for a saved model to predict."""

from typing import Any

import numpy as np
from scipy import sparse

from lspray.data.dataset import Dataset
from lspray.data.precision import from_origins
from lspray.errors import InputError
from lspray.models.inputs import offsets_of


def as_dataset(X: Any, structure: Any, origins: dict[int, float] | None = None) -> Dataset:
    """(n, D) rows; (n, H, D); a list of (H_i, D); or, for graphs, a list of (nodes, edges[, edge features])."""
    if not len(X):
        raise InputError("X has no examples")
    graph: dict[str, Any] = {}
    try:
        if structure == "graphs":
            edges = [np.asarray(example[1], np.int64).reshape(-1, 2) for example in X]
            graph = {"edges": np.concatenate(edges), "edge_offsets": offsets_of(map(len, edges))}
            if len(X[0]) > 2:
                graph["edge_features"] = np.concatenate([example[2] for example in X], dtype=np.float32)
            X = [example[0] for example in X]
        if structure == "sequences" and np.ndim(X[0]) == 1:  # series of one channel
            X = [np.reshape(series, (len(series), 1)) for series in X]
        if sparse.issparse(X[0]):
            blocks, rows = X, sparse.vstack(X, format="csr", dtype=np.float32)
        else:
            blocks = [np.atleast_2d(np.asarray(example, np.float64 if origins else np.float32)) for example in X]
            rows = from_origins(np.concatenate(blocks), origins or {})
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"X must hold numbers, with the same features in every example: {error}") from None
    offsets = offsets_of(block.shape[0] for block in blocks)
    if rows.ndim != 2 or not np.diff(offsets).all():
        raise InputError("each example of X must be one row, or a table of one row or more")
    if not np.isfinite(rows.data if sparse.issparse(rows) else rows).all():
        raise InputError("X has NaN or infinity")
    return Dataset(structure, rows, offsets, None, (), source="X", **graph)
