"""What every reader returns: examples of unequal size, packed into flat arrays."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.findings import Finding
from lspray.data.reading import Reading
from lspray.data.sources import DiskSource
from lspray.data.task import Task

Index = NDArray[np.int64]
Label = str | int
Structure = Literal["bags", "sequences", "tagged", "graphs", "multilabel"]


def rest_and(positive: Label) -> tuple[str, str]:
    """Return the names of the two classes when one label is set against all others."""
    return ("not rest" if positive == "rest" else "rest"), str(positive)


@dataclass(frozen=True)
class Dataset:
    """Example i owns `rows[offsets[i]:offsets[i+1]]`.

    | structure  | a row is                           | `labels`                    |
    |------------|------------------------------------|-----------------------------|
    | bags       | a candidate; plain rows have one   | (n,), one per example       |
    | sequences  | a frame, in time order             | (n,), one per example       |
    | tagged     | a position of a sequence           | (R,), one per row           |
    | graphs     | a node                             | (R,), one per row           |
    | multilabel | the example                        | (n, L), one per label column|

    For regression, `labels` holds the numbers themselves, and for survival each `event` and `time`.
    `classes` is then empty.
    """

    structure: Structure
    # A `Source` of (R, D) float32: a C-ordered array, a CSR matrix (tagged and graphs), or a `DiskSource` (bags).
    rows: Any
    offsets: Index
    labels: NDArray[Any] | None  # positions in `classes`; None when the file is only to be predicted
    classes: tuple[Label, ...]  # as the user wrote them; sorted, unless `has_positive`
    names: tuple[str, ...] | None = None  # of the examples: the user's ids, bag ids, recording names
    feature_names: tuple[str, ...] | None = None
    # For a table that may have gaps or categories: each feature's names of its codes, or None if it is a number.
    # A gap is then NaN, and a category that the training file never had is −1.
    categories: tuple[tuple[str, ...] | None, ...] | None = field(default=None, repr=False)
    task: Task = Task.CLASSES
    has_positive: bool = False  # whether the user chose class 1 as the positive one, against all others
    groups: Index | None = None  # (n,); examples of one group stay on one side of every split
    group_names: Sequence[Label] = field(default=(), repr=False)  # as the user wrote them
    copies: Index | None = None  # (n,); equal for examples that are copies, which drawn splits also keep together
    folds: Index | None = None  # (n,), the user's own folds from 0; or (n, repeats): see `own_splits.py`
    is_test: NDArray[np.bool_] | None = None  # (n,); the user's own test set
    sites: Index | None = None  # (n,); positions in `site_names`
    site_names: tuple[Label, ...] = ()
    # (n, k), a column for each of `reading.covariates`, with gaps and categories coded as in `rows`.
    covariates: NDArray[np.float32] | None = field(default=None, repr=False)
    edges: Index | None = None  # (E, 2); each example's nodes are numbered from 0
    edge_offsets: Index | None = None
    edge_features: NDArray[np.float32] | None = None
    source: str = "the data"  # for messages: the file
    places: Sequence[str] | None = field(default=None, repr=False)  # for messages: where each example's label is
    encoding: str | None = None  # of the text, unless that is UTF-8
    fold_names: tuple[Label, ...] | None = None  # as the user wrote them
    reading: Reading = field(default_factory=Reading, repr=False)
    locations: NDArray[Any] | None = field(default=None, repr=False)  # (R,); see `locations.py`
    files: NDArray[Any] | None = field(default=None, repr=False)  # (n,); the path of each example's own file
    whole: NDArray[np.float32] | None = field(default=None, repr=False)  # (n, D); an encoder's, of the whole image
    findings: tuple[Finding, ...] = field(default=(), repr=False)  # all that reading the data brought to light

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def is_regression(self) -> bool:
        return self.task is Task.NUMBERS

    @property
    def on_disk(self) -> bool:
        """Whether the rows are in their files. If so, visit them with `blocks.in_blocks`, and never all at once."""
        return isinstance(self.rows, DiskSource)

    def of_covariates(self) -> "Dataset":
        """Return the same examples as a plain table whose features are the covariates."""
        assert self.covariates is not None
        return Dataset(
            "bags",
            self.covariates,
            np.arange(len(self) + 1),
            self.labels,
            self.classes,
            feature_names=tuple(column.name for column in self.reading.covariates),
            categories=tuple(column.categories for column in self.reading.covariates),
            task=self.task,
            source=self.source,
        )

    def place(self, example: int) -> str:
        """Where to look for an example's label, such as "musk.csv, line 12, column 1"."""
        return self.places[example] if self.places else f"{self.source}, example {example}"

    @cached_property
    def digest(self) -> str:
        """A hash of all that a fit can see. Groups and folds act through the split, which is hashed on its own."""
        rows = [self.rows.data, self.rows.indices, self.rows.indptr] if sparse.issparse(self.rows) else [self.rows]
        rows = [np.frombuffer(self.rows.key.encode(), np.uint8)] if self.on_disk else rows
        rows += [] if self.whole is None else [self.whole]
        # What the other class is called makes no difference to a fit.
        classes = rest_and(self.classes[1]) if self.has_positive else self.classes
        state = hashlib.sha256(json.dumps([self.structure, self.rows.shape, classes]).encode())
        if self.categories is not None:
            state.update(json.dumps(self.categories).encode())
        if self.covariates is not None:
            state.update(self.of_covariates().digest.encode())
        for array in (*rows, self.offsets, self.labels, self.edges, self.edge_offsets, self.edge_features):
            state.update(b"-" if array is None else f"{array.dtype}{array.shape}".encode())
            if array is not None:
                for start in range(0, len(array), step := max(len(array) // 64, 1024)):  # it may not be contiguous
                    state.update(np.ascontiguousarray(array[start : start + step]).reshape(-1).data)
        return state.hexdigest()
