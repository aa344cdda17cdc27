"""Examples as steps and models take them: rows in a container, with their labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index
from lspray.formats.identity import by_position
from lspray.models.inputs import Candidates, Graphs, Sequences

Arrays = dict[str, np.ndarray]  # what a step or a model has learnt, by name


class View(NamedTuple):
    """How a data set is presented to a kind of model. A view learns nothing, so all folds can share it."""

    kind: str
    structure: str
    window: tuple[int, int, int | None] | None = None  # length, stride, pool
    summary: bool | tuple[str, ...] = False
    convolved: bool = False  # series stay whole, and a later step makes their windows or their summary
    covariates_only: bool = False  # the model sees a table of the covariates, and nothing of the rows

    def identity(self) -> list[Any]:
        return by_position(self, 4)


@runtime_checkable
class InPlace(Protocol):
    """Bags that a fit reads where they lie, so that choosing some of them copies no rows."""

    def take(self, chosen: Index) -> Self: ...


@dataclass(frozen=True)
class Examples:
    """Examples in memory. `X` is `Candidates`, `Sequences`, `Graphs` or a table with a row for each example.

    `labels` is laid out as in `Dataset`, and `per_row` says that each row has a label of its own. Examples start as
    they were read, with the `categories` and `whole` of their `Dataset`. The step `Arrange` then puts them in the
    container that the model takes.
    """

    X: Any
    labels: NDArray[Any] | None
    per_row: bool
    digest: str = ""
    is_arranged: bool = True
    categories: tuple[tuple[str, ...] | None, ...] | None = None
    whole: NDArray[np.float32] | None = None
    covariates: "Examples | None" = None  # a table with a row for each example, until the step `Covariates`

    @classmethod
    def as_read(cls, data: Dataset, structure: str | None = None) -> Self:
        """Share the rows of `data`. Unlabelled data cannot tell bags from tagged sequences, so a model says which."""
        X = Sequences(data.rows, data.offsets)
        if data.edges is not None and data.edge_offsets is not None:
            X = Graphs(data.rows, data.offsets, data.edges, data.edge_offsets, data.edge_features)
        per_row = (structure or data.structure) in ("tagged", "graphs")
        covariates = None if data.covariates is None else cls.as_read(data.of_covariates())
        return cls(X, data.labels, per_row, "", False, data.categories, data.whole, covariates)

    def __len__(self) -> int:
        return len(self.X)

    @property
    def rows(self) -> Any:
        """The (rows, features) array or sparse matrix inside `X`."""
        return self.X if isinstance(self.X, np.ndarray) else self.X.rows

    @property
    def row_offsets(self) -> Index:
        """Example i owns `rows[row_offsets[i]:row_offsets[i+1]]`. Its windows may share those rows."""
        if isinstance(self.X, np.ndarray):
            return np.arange(len(self.X) + 1)
        return _first_rows(self.X) if isinstance(self.X, Candidates) else self.X.offsets

    def with_rows(self, rows: Any) -> Self:
        """Return the same examples with other features in each row."""
        return replace(self, X=rows if isinstance(self.X, np.ndarray) else replace(self.X, rows=rows))

    def take(self, chosen: Index) -> "Examples":
        """Return a copy of the chosen examples, which the caller may overwrite."""
        X: object
        if isinstance(self.X, np.ndarray):
            X, members = self.X[chosen], chosen
        elif isinstance(self.X, InPlace):
            X, members = self.X.take(chosen), chosen
        else:
            members, offsets = _ranges(self.X.offsets, chosen)
            X = _take(self.X, chosen, members, offsets)
        labels = None if self.labels is None else self.labels[members if self.per_row else chosen]
        whole = None if self.whole is None else self.whole[chosen]
        covariates = None if self.covariates is None else self.covariates.take(chosen)
        return Examples(X, labels, self.per_row, "", self.is_arranged, self.categories, whole, covariates)

    def copy(self) -> "Examples":
        return self.take(np.arange(len(self)))

    def fetch(self) -> None:
        """Bring the rows to this node, before a fit's clock starts. Those in memory are here already."""

    def by_example(self, values: Any) -> Any:
        """Turn an entry for each label, end to end, into an entry for each example."""
        if self.per_row:
            return np.split(values, self.X.offsets[1:-1])
        if len(values) == len(self):
            return values
        return values.reshape(len(self), -1, *values.shape[1:])

    def blocks(self, size: int) -> Iterator[Any]:
        """Yield all rows in their order, at most `size` at a time."""
        return (self.rows[start : start + size] for start in range(0, self.rows.shape[0], size))


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _ranges(offsets: Index, chosen: Index) -> tuple[Index, Index]:
    """Return the positions that the chosen examples own, end to end, and their offsets there."""
    sizes = offsets[chosen + 1] - offsets[chosen]
    packed = np.concatenate(([0], np.cumsum(sizes)))
    return np.arange(packed[-1]) + np.repeat(offsets[chosen] - packed[:-1], sizes), packed


def _first_rows(X: Candidates) -> Index:
    return np.append(X.starts[X.offsets[:-1]], len(X.rows))


def _take(X: Any, chosen: Index, members: Index, offsets: Index) -> Any:
    if isinstance(X, Candidates):
        firsts = _first_rows(X)
        rows, new_firsts = _ranges(firsts, chosen)
        starts = X.starts[members] + np.repeat(new_firsts[:-1] - firsts[chosen], np.diff(offsets))
        return replace(X, rows=X.rows[rows].astype(np.float32, copy=False), starts=starts, offsets=offsets)
    if isinstance(X, Graphs):
        edges, edge_offsets = _ranges(X.edge_offsets, chosen)
        features = None if X.edge_features is None else X.edge_features[edges]
        return Graphs(X.rows[members], offsets, X.edges[edges], edge_offsets, features)
    return Sequences(X.rows[members].astype(np.float32, copy=False), offsets)
