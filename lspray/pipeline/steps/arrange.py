"""Cut windows, take summaries, and put examples in the container that a kind of model takes."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import numpy as np

from lspray.models.inputs import Candidates, Graphs, Sequences
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.steps.summaries import summarise


class Layout(Enum):
    """The container in which a kind of model takes examples that have one label each, or a label for each row."""

    CANDIDATES = auto()  # each row or window is a candidate, and a summary is an example's one candidate
    SEQUENCES = auto()  # the rows or windows in their order, each window's features copied out
    GRAPHS = auto()  # a tagged sequence is a path
    TABLE = auto()  # a summary is a plain table; without one, candidates or tagged sequences


@dataclass(frozen=True)
class Arrange:
    """This learns nothing, so it is done once for all folds, unless gaps or categories have to be coded first."""

    view: View
    layout: Layout

    def transform(self, examples: Examples) -> Examples:
        """The result may share its rows with `examples`."""
        if examples.is_arranged:
            return examples
        return replace(examples, X=self._container(examples), is_arranged=True, categories=None, whole=None)

    def _container(self, examples: Examples) -> Any:
        X, view = examples.X, self.view
        if view.structure == "multilabel":
            return X.rows
        if self.layout is Layout.GRAPHS:
            return X if isinstance(X, Graphs) else _as_paths(X)
        if examples.per_row:
            return Sequences(X.rows, X.offsets)
        window, summary = (None, False) if view.convolved else (view.window, view.summary)
        if window:
            series = [X.rows[start:stop] for start, stop in pairwise(X.offsets)]
            candidates = Candidates.windows(series, *window)
        else:
            candidates = Candidates.listed(X.rows, X.offsets)
        if self.layout is Layout.SEQUENCES:
            return Sequences(candidates.dense() if window else X.rows, candidates.offsets)
        if not summary:
            return candidates
        return self.of_summaries(summarise(candidates, summary, examples.whole))

    def of_summaries(self, table: np.ndarray) -> Any:
        """Return the container for a table that has each example's summary."""
        if self.layout is Layout.TABLE:
            return table
        return Candidates.listed(table, np.arange(len(table) + 1))


def _as_paths(X: Sequences) -> Graphs:
    tails = np.concatenate([np.arange(size - 1) for size in np.diff(X.offsets)])
    return Graphs(X.rows, X.offsets, np.c_[tails, tails + 1], X.offsets - np.arange(len(X) + 1))
