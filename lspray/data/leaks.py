"""Find the same example twice: on both sides of a split, or in a model's training data and in what it predicts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.dataset import Dataset
from lspray.data.splits import Split

Hashes = NDArray[np.uint64]
_BLOCK = 1 << 20  # values hashed at a time


def example_hashes(data: Dataset) -> Hashes:
    """A hash of each example's features, whatever its label, name or file. A bag's rows may come in any order.

    Saved models hold these values, so they must never change.
    """
    if data.on_disk:
        return data.rows.example_hashes(data.offsets)
    rows = _mixed(_row_hashes(data.rows))
    if data.structure != "bags":
        position = np.arange(len(rows)) - np.repeat(data.offsets[:-1], np.diff(data.offsets))
        # Position 0 adds nothing, so that a single row has one hash in every structure.
        rows = np.where(position > 0, _mixed(rows + position.astype(np.uint64)), rows)
    return np.add.reduceat(rows, data.offsets[:-1])


def bag_hash(rows: NDArray[np.float32]) -> int:
    """What these rows add to the hash of their bag, modulo 2**64."""
    return int(_mixed(_row_hashes(rows)).sum())


def repeated_across(data: Dataset, splits: Iterable[Split]) -> Iterator[str]:
    """A warning, if some held-out example has a copy among those trained on."""
    _, content = np.unique(example_hashes(data), return_inverse=True)
    if content.max() + 1 == len(data):
        return
    copy_of = np.full(len(data), -1)
    for split in splits:
        trained = np.full(len(data), -1)
        trained[content[split.train]] = split.train
        copy_of[split.held_out] = np.maximum(copy_of[split.held_out], trained[content[split.held_out]])
    if len(repeated := np.flatnonzero(copy_of >= 0)):
        yield (
            f"the same example is on both sides of a split: {len(repeated):,} held-out "
            f"example{'s have duplicates' if len(repeated) > 1 else ' has a duplicate'} in training, such as "
            f"{data.place(repeated[0])} and {data.place(copy_of[repeated[0]])}. Unless such repeats are natural to "
            "the data, scores will be too good; remove them, or keep them together with 'group'"
        )


def _row_hashes(rows: Any) -> Hashes:
    """Each value's bits times a key of its column, summed. Zeros add nothing, so sparse and dense rows agree."""
    keys = _mixed(np.arange(rows.shape[1], dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(rows):
        if rows.nnz > _BLOCK and rows.shape[0] > 1:
            step = max(rows.shape[0] * _BLOCK // (2 * rows.nnz), 1)
            return np.concatenate([_row_hashes(rows[start : start + step]) for start in range(0, rows.shape[0], step)])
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
