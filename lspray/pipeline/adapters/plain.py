"""A trained estimator of scikit-learn as plain arrays, which predict the same under any version of that library.

Every estimator that is known here computes `terms(X) @ weights + base`. The terms are the features themselves, their
similarities to support vectors, or the leaves that a row reaches.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from lspray.pipeline.examples import Arrays

LEAF = -1  # in place of a node's feature
_BLOCK_VALUES = 1 << 21  # held at a time


class Answer(NamedTuple):
    """An estimator's predictions and, for classes, its margins or else its probabilities, if it has either."""

    predicted: np.ndarray
    margins: np.ndarray | None = None
    probabilities: np.ndarray | None = None


@dataclass(frozen=True)
class PlainEstimator:
    """`output` names the sum: "number", its "log", "margins", "probabilities", or "pairs" of classes' margins."""

    output: str
    weights: Any  # (terms, outputs), dense or CSR
    base: np.ndarray  # (outputs,)
    classes_: Any = None
    projection: Any = None  # (features, directions), applied first
    # A kernel machine's:
    kernel: Any = None  # its name in `sklearn.metrics.pairwise`
    kernel_settings: Any = None  # gamma, degree, coef0
    support_vectors: Any = None
    # Trees, with their nodes end to end. A row goes left if its feature is at most the threshold.
    roots: Any = None
    feature: Any = None
    threshold: Any = None
    left: Any = None
    right: Any = None

    def answer(self, X: Any) -> Answer:
        step = max(1, _BLOCK_VALUES // self._values_per_row())
        sums = np.concatenate([self._sums(X[start : start + step]) for start in range(0, X.shape[0], step)])
        if self.output == "number":
            return Answer(sums[:, 0])
        if self.output == "log":
            return Answer(np.exp(sums[:, 0]))
        if self.output == "probabilities":
            return Answer(self.classes_[sums.argmax(axis=1)], probabilities=sums)
        if sums.shape[1] == 1:
            return Answer(self.classes_[(sums[:, 0] > 0).astype(int)], sums[:, 0])
        if self.output == "pairs":
            return self._voted(sums)
        return Answer(self.classes_[sums.argmax(axis=1)], sums)

    def to_arrays(self) -> Arrays:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        if sparse.issparse(self.weights):
            parts |= {"weights": self.weights.data, "columns": self.weights.indices, "pointers": self.weights.indptr}
        return {name: np.asarray(value) for name, value in parts.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        parts: dict[str, Any] = {name: str(a) if a.dtype.kind == "U" else a for name, a in arrays.items()}
        if "pointers" in parts:
            stored = parts["weights"], parts.pop("columns"), parts.pop("pointers")
            parts["weights"] = sparse.csr_matrix(stored, (len(stored[2]) - 1, len(parts["base"])))
            parts["weights"].check_format(full_check=True)
        plain = cls(**parts)
        if plain.roots is not None:
            inner = np.flatnonzero(plain.feature != LEAF)
            if (np.minimum(plain.left, plain.right)[inner] <= inner).any():
                raise ValueError("a tree has a node that comes before its parent")
        return plain

    def _values_per_row(self) -> int:
        if self.kernel:
            return int(self.weights.shape[0])
        return 1 if self.roots is None else max(len(self.roots), len(self._features_read[0]))

    def _sums(self, X: Any) -> np.ndarray:
        if self.projection is not None:
            X = X @ self.projection
        if self.kernel:
            X = self._similarities(X)
        elif self.roots is not None:
            X = self._leaves(X)
        product = X @ self.weights
        return (product.toarray() if sparse.issparse(product) else product) + self.base

    def _similarities(self, X: Any) -> np.ndarray:
        from sklearn.metrics.pairwise import pairwise_kernels

        settings = dict(zip(("gamma", "degree", "coef0"), self.kernel_settings.tolist(), strict=True))
        return pairwise_kernels(X.astype(float), self.support_vectors, self.kernel, filter_params=True, **settings)

    def _leaves(self, X: Any) -> sparse.csr_matrix:
        """Return a (rows, nodes) matrix with a 1 at the leaf that each row reaches in each tree."""
        from lspray.estimators.tree_walk import walk  # it loads numba

        read, features = self._features_read
        X = X[:, read].toarray() if sparse.issparse(X) else X[:, read]
        reached = walk(np.array(X, np.float64, order="C"), features=features, **self._links)
        pointers = np.arange(len(X) + 1) * len(self.roots)
        return sparse.csr_matrix((np.ones(reached.size), reached.ravel(), pointers), (len(X), len(self.feature)))

    @cached_property
    def _features_read(self) -> tuple[np.ndarray, np.ndarray]:
        """The features that the trees read, and the place of each node's feature among those."""
        read, places = np.unique(np.maximum(self.feature, 0), return_inverse=True)
        return read, places.astype(np.uint32)

    @cached_property
    def _links(self) -> dict[str, np.ndarray]:
        """The other arguments of `walk`."""
        children = np.column_stack([self.right, self.left]).astype(np.uint32)
        leaves = np.flatnonzero(self.feature == LEAF)
        children[leaves] = leaves[:, None]
        return {"roots": self.roots.astype(np.uint32), "thresholds": self.threshold.astype(float), "children": children}

    def _voted(self, pair_margins: np.ndarray) -> Answer:
        """The class with most votes wins. Its score is its votes, with ties broken by the margins, as in SVC."""
        votes, margins = np.zeros((2, len(pair_margins), len(self.classes_)))
        for margin, (first, second) in zip(pair_margins.T, combinations(range(len(self.classes_)), 2), strict=True):
            votes[:, first] += margin > 0
            votes[:, second] += margin <= 0
            margins[:, first] += margin
            margins[:, second] -= margin
        return Answer(self.classes_[votes.argmax(axis=1)], votes + margins / (3 * (np.abs(margins) + 1)))
