"""Hashes by which an example is known again: within one data set, or in what a trained model is asked to predict."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.dataset import Dataset

Hashes = NDArray[np.uint64]
_BLOCK = 1 << 20  # values hashed at a time


def example_hashes(data: Dataset) -> Hashes:
    """A hash of each example's features, whatever its label, name or file. A bag's rows may come in any order.

    Saved models hold these values, so they must never change.
    """
    if data.on_disk:
        return data.rows.example_hashes(data.offsets)
    rows = _mixed(row_hashes(data.rows))
    if data.structure != "bags":
        position = np.arange(len(rows)) - np.repeat(data.offsets[:-1], np.diff(data.offsets))
        # Position 0 adds nothing, so that a single row has one hash in every structure.
        rows = np.where(position > 0, _mixed(rows + position.astype(np.uint64)), rows)
    return np.add.reduceat(rows, data.offsets[:-1])


def bag_hash(rows: NDArray[np.float32]) -> int:
    """What these rows add to the hash of their bag, modulo 2**64."""
    return int(_mixed(row_hashes(rows)).sum())


def row_hashes(rows: Any) -> Hashes:
    """Each value's bits times a key of its column, summed. Zeros add nothing, so sparse and dense rows agree."""
    keys = _mixed(np.arange(rows.shape[1], dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(rows):
        if rows.nnz > _BLOCK and rows.shape[0] > 1:
            step = max(rows.shape[0] * _BLOCK // (2 * rows.nnz), 1)
            return np.concatenate([row_hashes(rows[start : start + step]) for start in range(0, rows.shape[0], step)])
        matrix = sparse.csr_matrix(rows)
        totals = np.zeros(matrix.nnz + 1, np.uint64)
        np.cumsum(_bits(matrix.data) * keys[matrix.indices], out=totals[1:])
        return np.diff(totals[matrix.indptr])
    step = max(_BLOCK // rows.shape[1], 1)
    return np.concatenate([_bits(rows[start : start + step]) @ keys for start in range(0, len(rows), step)])


def _bits(values: NDArray[np.float32]) -> Hashes:
    return np.add(values, 0, dtype=np.float32).view(np.uint32).astype(np.uint64)  # adding 0 turns -0.0 into 0.0


def _mixed(values: Hashes) -> Hashes:
    """SplitMix64's step."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))
