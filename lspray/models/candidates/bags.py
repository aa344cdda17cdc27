"""Bags that are read where they lie, in memory or on disk."""

from typing import Any

import numpy as np

from lspray.compile.lanes import aligned_zeros, padded, widened
from lspray.models.base import Vector
from lspray.models.candidates.bag_products import Stored, add_moments
from lspray.models.inputs import Index
from lspray.models.nodes.rows import frozen

_SAMPLE = 101  # rows that are looked at to find the origin
_FAR = 100  # a column is far from 0 beyond this many times its spread


class Bags:
    """Bag i is `rows[offsets[i]:offsets[i+1]]`. `rows` is C-ordered, float32 or float16, and may be memory-mapped.

    `known_moments` are those of earlier `Bags` of the same rows.
    """

    def __init__(self, rows: Any, offsets: Index, known_moments: Vector | None = None) -> None:
        self.known_moments = known_moments
        flat = frozen(rows, rows.dtype).reshape(-1)
        if rows.dtype == np.float16:
            singles, halves = frozen((), np.float32), flat.view(np.uint16)
            memory = halves[: len(halves) // 2 * 2].view(np.float32)
        else:
            singles, halves = frozen(flat, np.float32), frozen((), np.uint16)
            memory = singles
        width, origin = int(rows.shape[1]), _origin(rows)
        self.sizes, self.origin = np.diff(offsets), origin[:width]
        self.stored = Stored(singles, halves, memory, width, frozen(offsets, np.int64), origin)

    def __len__(self) -> int:
        return len(self.sizes)

    def moments(self, chosen: Index) -> tuple[Vector, Vector]:
        """The mean and the standard deviation of each feature over the chosen bags. Only the first call reads rows."""
        if self.known_moments is None:
            moments = np.zeros((2, len(self), self.stored.width))
            add_moments(self.stored, aligned_zeros(2, padded(self.stored.width)), *moments)
            self.known_moments = moments
        (means, squares), sizes = self.known_moments[:, chosen], self.sizes[chosen, None]
        mean = (sizes * means).sum(axis=0) / sizes.sum()
        variance = (squares + sizes * (means - mean) ** 2).sum(axis=0) / sizes.sum()
        return mean + self.origin, np.sqrt(np.maximum(variance, 0))


def _origin(rows: Any) -> Any:
    """Return what to take from each column as it is read, which changes only the rounding.

    It is 0, except for a column so far from 0 that float32 would lose its part in a score.
    """
    sample = rows[:: max(len(rows) // _SAMPLE, 1)].astype(np.float64)
    low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0, method="nearest")
    return widened(np.where(abs(middle) > _FAR * (high - low), middle, 0)[None])[0]
