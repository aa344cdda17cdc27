"""A data set as a model sees it: the steps that learn nothing, and so are done once for all folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Dataset, Index
from lspray.formats.identity import by_position
from lspray.models.inputs import Candidates, Graphs, Sequences


class View(NamedTuple):
    """What decides how a data set is presented to a model."""

    kind: str
    structure: str
    window: tuple[int, int, int | None] | None = None  # length, stride, pool
    summary: bool | tuple[str, ...] = False
    convolved: bool = False  # series stay whole, and the preprocessing makes their windows or their summary

    def identity(self) -> list[Any]:
        return by_position(self, 4)


@dataclass(frozen=True)
class Examples:
    """A `Source` in memory. `X` is in the container that the estimator takes. `labels` is laid out as in `Dataset`."""

    X: Any
    labels: Index | None
    per_row: bool
    digest: str = ""

    def __len__(self) -> int:
        return len(self.X)

    @property
    def rows(self) -> Any:
        return self.X if isinstance(self.X, np.ndarray) else self.X.rows

    def take(self, chosen: Index) -> "Examples":
        """A copy of the chosen examples, which the caller may overwrite."""
        if isinstance(self.X, np.ndarray):
            X, members = self.X[chosen], chosen
        else:
            members, offsets = _ranges(self.X.offsets, chosen)
            X = _take(self.X, chosen, members, offsets)
        labels = None if self.labels is None else self.labels[members if self.per_row else chosen]
        return Examples(X, labels, self.per_row)

    def fetch(self) -> None:
        """Bring the rows to this node, before a fit's clock starts. Those in memory are here already."""

    def by_example(self, values: Any) -> Any:
        """From an entry for each label, end to end, to one for each example."""
        if self.per_row:
            return np.split(values, self.X.offsets[1:-1])
        return values if len(values) == len(self) else values.reshape(len(self), -1, *values.shape[1:])

    def blocks(self, size: int) -> Iterator[Any]:
        return (self.rows[start : start + size] for start in range(0, self.rows.shape[0], size))


def each_example(data: Dataset) -> list[Any]:
    return [data.rows[start:end] for start, end in pairwise(data.offsets)]


def _ranges(offsets: Index, chosen: Index) -> tuple[Index, Index]:
    """The positions that the chosen examples own, end to end, and their offsets there."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    packed = np.concatenate(([0], np.cumsum(sizes)))
    return np.arange(packed[-1]) + np.repeat(offsets[chosen] - packed[:-1], sizes), packed


def _take(X: Any, chosen: Index, members: Index, offsets: Index) -> Any:
    if isinstance(X, Candidates):
        firsts = np.append(X.starts[X.offsets[:-1]], len(X.rows))
        rows, new_firsts = _ranges(firsts, chosen)
        starts = X.starts[members] + np.repeat(new_firsts[:-1] - firsts[chosen], np.diff(offsets))
        return replace(X, rows=X.rows[rows].astype(np.float32, copy=False), starts=starts, offsets=offsets)
    if isinstance(X, Graphs):
        edges, edge_offsets = _ranges(X.edge_offsets, chosen)
        features = None if X.edge_features is None else X.edge_features[edges]
        return Graphs(X.rows[members], offsets, X.edges[edges], edge_offsets, features)
    return Sequences(X.rows[members], offsets)
