"""Examples of unequal size, packed into flat arrays. Estimators accept these in place of lists, and copy nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError

Index = NDArray[np.int64]


def offsets_of(sizes: Iterable[int]) -> Index:
    """(n+1,) running totals of `sizes`, from 0."""
    return np.concatenate(([0], np.cumsum(np.fromiter(sizes, np.int64))))


@dataclass(frozen=True)
class Sequences:
    """Example i is `rows[offsets[i]:offsets[i+1]]`. `rows` is (R, D) float32: a C-ordered array or a CSR matrix."""

    rows: Any
    offsets: Index

    def __len__(self) -> int:
        return len(self.offsets) - 1


@dataclass(frozen=True)
class Graphs(Sequences):
    """A row per node. Example i has `edges[edge_offsets[i]:edge_offsets[i+1]]`, its nodes numbered from 0."""

    edges: Index  # (E, 2)
    edge_offsets: Index
    edge_features: NDArray[np.float32] | None = None  # (E, F)


@dataclass(frozen=True)
class Candidates:
    """Each example's list of feature vectors, one per hidden value.

    Example i owns candidates `offsets[i]:offsets[i+1]`. Candidate m is the `parts` rows `starts[m] + j·gap` laid end
    to end, so overlapping windows share their rows. A plain list has one part.
    """

    rows: NDArray[np.float32]  # (R, D), C-ordered
    starts: Index
    offsets: Index
    parts: int = 1
    gap: int = 1

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_features(self) -> int:
        return self.parts * self.rows.shape[1]

    def dense(self, chosen: slice | Index = slice(None)) -> NDArray[np.float32]:
        """The feature vectors of the chosen candidates, copied out."""
        index = self.starts[chosen, None] + self.gap * np.arange(self.parts)
        return self.rows[index].reshape(len(index), self.n_features)

    @classmethod
    def listed(cls, rows: NDArray[np.float32], offsets: Index) -> "Candidates":
        """Every row is a candidate."""
        return cls(rows, np.arange(len(rows)), offsets)

    @classmethod
    def windows(cls, sequences: Sequence[Any], length: int, stride: int = 1, pool: int | None = None) -> "Candidates":
        """Every window of each (T_i, D) sequence is a candidate; candidate h starts at frame h·stride.

        With `pool`, a window is that many means over its consecutive stretches, not its `length` frames. A sequence
        shorter than the window repeats its last frame. No more rows are stored than the padded sequences have.
        """
        parts = length if pool is None else pool
        if not 1 <= parts <= length or stride < 1:
            raise InputError(f"a window needs stride ≥ 1 and 1 ≤ pool ≤ length; got {length=}, {stride=}, {pool=}")
        gap = length // parts
        span = length - (parts - 1) * gap
        frames = [max(len(sequence), length) for sequence in sequences]
        counts = [(total - length) // stride + 1 for total in frames]
        # Only rows on a grid of this step are ever read. When windows barely overlap, their own rows are fewer still.
        step = int(np.gcd(stride, gap)) if parts > 1 else stride
        apart = stride // step > parts
        kept = [
            (stride * np.arange(count)[:, None] + gap * np.arange(parts)).ravel()
            if apart
            else np.arange(0, (count - 1) * stride + (parts - 1) * gap + 1, step)
            for count in counts
        ]
        first = offsets_of(map(len, kept))
        rows = np.empty((first[-1], np.shape(sequences[0])[1]), np.float32)
        for i, sequence in enumerate(sequences):
            rows[first[i] : first[i + 1]] = _means(np.asarray(sequence), kept[i], span)
        hop = parts if apart else stride // step
        starts = np.concatenate([first[i] + hop * np.arange(count) for i, count in enumerate(counts)])
        return cls(rows, starts, offsets_of(counts), parts, 1 if apart else max(gap // step, 1))


def _means(sequence: NDArray[Any], firsts: Index, span: int) -> NDArray[np.float64]:
    """The mean of the `span` frames from each of `firsts`. Frames past the end repeat the last."""
    if not len(sequence):
        raise InputError("a sequence has no frames")
    total = np.zeros((len(firsts), sequence.shape[1]))
    for shift in range(span):
        total += sequence[np.minimum(firsts + shift, len(sequence) - 1)]
    return total / span
