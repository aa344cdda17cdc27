"""A data set as a model sees it: the steps that learn nothing, and so are done once for all folds."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Dataset, Index
from lspray.errors import InputError
from lspray.models.inputs import Candidates, Graphs, Sequences

STRUCTURES = {
    "latent": ("bags", "sequences"),
    "hidden_chain": ("bags", "sequences"),
    "chain": ("tagged",),
    "graph": ("graphs", "multilabel", "tagged"),
}
_DESCRIPTIONS = {
    "bags": "one label for each example",
    "sequences": "one label for each sequence",
    "tagged": "a label for each position of a sequence",
    "graphs": "a label for each node of a graph",
    "multilabel": "several labels for each example",
}


class View(NamedTuple):
    kind: str
    structure: str
    window: tuple[int, int, int | None] | None = None  # length, stride, pool
    summary: bool = False


@dataclass(frozen=True)
class Examples:
    """`X` in the container that the estimator takes. `labels` is laid out as in `Dataset`."""

    X: Any
    labels: Index | None
    per_row: bool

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


def default_kind(structure: str) -> str:
    return next(kind for kind, structures in STRUCTURES.items() if structure in structures)


def check_view(view: View) -> None:
    if view.structure not in STRUCTURES[view.kind]:
        raise InputError(
            f"the data has {_DESCRIPTIONS[view.structure]}, which kind '{view.kind}' cannot learn; "
            f"use kind: {default_kind(view.structure)}"
        )
    if view.window and view.kind in ("chain", "graph"):
        raise InputError(f"a window does not apply to kind '{view.kind}'")
    if view.summary and view.kind != "latent":
        raise InputError(f"summary does not apply to kind '{view.kind}'")


def represent(data: Dataset, view: View) -> Examples:
    return Examples(_container(data, view), data.labels, view.structure in ("tagged", "graphs"))


def _container(data: Dataset, view: View) -> Any:
    if view.structure == "multilabel":
        return data.rows
    if view.kind == "graph":
        return _graphs(data)
    if view.summary:
        moments = [np.r_[rows.mean(0, np.float64), rows.std(0, np.float64)] for rows in _each(data)]
        return Candidates.listed(np.array(moments, np.float32), np.arange(len(data) + 1))
    if view.window:
        windows = Candidates.windows(_each(data), *view.window)
        return windows if view.kind == "latent" else Sequences(windows.dense(), windows.offsets)
    return (Candidates.listed if view.kind == "latent" else Sequences)(data.rows, data.offsets)


def _each(data: Dataset) -> list[Any]:
    return [data.rows[start:end] for start, end in pairwise(data.offsets)]


def _graphs(data: Dataset) -> Graphs:
    if data.edges is not None and data.edge_offsets is not None:
        return Graphs(data.rows, data.offsets, data.edges, data.edge_offsets, data.edge_features)
    tails = np.concatenate([np.arange(size - 1) for size in np.diff(data.offsets)])
    return Graphs(data.rows, data.offsets, np.c_[tails, tails + 1], data.offsets - np.arange(len(data) + 1))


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
        return replace(X, rows=X.rows[rows], starts=starts, offsets=offsets)
    if isinstance(X, Graphs):
        edges, edge_offsets = _ranges(X.edge_offsets, chosen)
        features = None if X.edge_features is None else X.edge_features[edges]
        return Graphs(X.rows[members], offsets, X.edges[edges], edge_offsets, features)
    return Sequences(X.rows[members], offsets)
