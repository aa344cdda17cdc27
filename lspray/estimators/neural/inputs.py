"""Examples as a network reads them: a few at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lspray.models.inputs import Candidates, Index, Sequences

_VALUES = 2**21  # in one block's rows, or in one layer's units for them


@dataclass(frozen=True)
class Reader:
    """`read` gives the float32 rows of the chosen examples, end to end. They may come from disk."""

    offsets: Index
    n_features: int
    read: Callable[[Index], Any]
    is_sparse: bool = False

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Index:
        return np.diff(self.offsets)

    @classmethod
    def of(cls, x: Candidates | Sequences) -> "Reader":
        if isinstance(x, Candidates):
            return cls(x.offsets, x.n_features, lambda chosen: x.dense(owned(x.offsets, chosen)))
        return cls(x.offsets, x.rows.shape[1], lambda chosen: x.rows[owned(x.offsets, chosen)], hasattr(x.rows, "nnz"))

    def blocks(self, chosen: Index, width: int) -> Iterator[Index]:
        """The chosen examples in their order, as many at a time as are small when padded to the longest."""
        start, most = 0, max(1, _VALUES // width)
        while start < len(chosen):
            longest = np.maximum.accumulate(self.lengths[chosen[start : start + most]])
            count = max(1, int(np.count_nonzero(longest * np.arange(1, len(longest) + 1) <= most)))
            yield chosen[start : start + count]
            start += count


def owned(offsets: Index, chosen: Index) -> Index:
    """The positions of the chosen examples' rows, end to end."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    return np.arange(sizes.sum()) + np.repeat(offsets[chosen + 1] - np.cumsum(sizes), sizes)


def held_apart(examples: Index, strata: Any, fraction: float, rng: np.random.Generator) -> tuple[Index, Index]:
    """Those to learn from and those to hold out, evenly over the sorted `strata`. Each class keeps one."""
    order = rng.permutation(examples)
    order = order[np.argsort(strata[order], kind="stable")]
    is_held = np.diff(np.floor(fraction * np.arange(len(order) + 1) + 0.5)) > 0
    is_held[np.unique(strata[order], return_index=True)[1] if strata.dtype.kind == "i" else 0] = False
    return order[~is_held], order[is_held]
