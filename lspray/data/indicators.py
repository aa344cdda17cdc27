"""Sparse matrices of ones that store only where the ones are, which halves their memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class _SlicedInPlace(sparse.csr_matrix):
    """For each slice of rows SciPy would first lay out all the matrix's values."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            row = range(self.shape[0])[key]
            key = slice(row, row + 1)
        if not isinstance(key, slice) or key.step is not None or not (rows := range(self.shape[0])[key]):
            return sparse.csr_matrix(super().__getitem__(key))
        pointers = self.indptr[rows.start : rows.stop + 1]
        own = slice(pointers[0], pointers[-1])
        stored = self.data[own].copy(), self.indices[own].copy(), pointers - pointers[0]
        return sparse.csr_matrix(stored, (len(rows), self.shape[1]))


def indicators(indices: NDArray[Any], pointers: NDArray[Any], width: int) -> sparse.csr_matrix:
    """Row i has ones at `indices[pointers[i]:pointers[i+1]]`, which rise. Its values are one read-only number."""
    ones = np.broadcast_to(np.float32(1), len(indices))
    matrix = _SlicedInPlace((ones, indices, pointers), (len(pointers) - 1, width))
    matrix.has_canonical_format = True
    return matrix


def is_indicators(rows: Any) -> bool:
    return isinstance(rows, _SlicedInPlace) and rows.data.strides == (0,)


def stacked(first: sparse.csr_matrix, second: sparse.csr_matrix) -> sparse.csr_matrix:
    """Indicators above a matrix of ones. The first's indices are grown where they lie, and it is no longer usable."""
    pointers = np.concatenate([first.indptr, np.int64(first.nnz) + second.indptr[1:]])
    indices = first.indices if first.indices.base is None else first.indices.base
    del first.indices
    indices.resize(pointers[-1], refcheck=False)
    indices[pointers[first.shape[0]] :] = second.indices
    return indicators(indices, pointers, second.shape[1])
