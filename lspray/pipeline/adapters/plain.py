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
_BLOCK_VALUES = 1 << 21  # terms held at a time
_WALKS = 1 << 14  # of a row down a tree, that are taken together; so few stay in the processor's cache
_STEPS_BETWEEN_CHECKS = 4  # finding the walks that have ended costs more than a step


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
        terms = self.weights.shape[0] if self.kernel else 1 if self.roots is None else len(self.roots)
        step = max(1, _BLOCK_VALUES // terms)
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
        X = X if sparse.issparse(X) else np.ascontiguousarray(X)
        n_rows, n_trees = X.shape[0], len(self.roots)
        reached = np.empty((n_rows, n_trees), np.int64)
        step = max(1, _WALKS // n_rows)
        for first in range(0, n_trees, step):
            roots = self.roots[first : first + step]
            ends = self._walk(X, np.tile(np.arange(n_rows), len(roots)), np.repeat(roots, n_rows))
            reached[:, first : first + step] = ends.reshape(len(roots), n_rows).T
        pointers = np.arange(n_rows + 1) * n_trees
        return sparse.csr_matrix((np.ones(reached.size), reached.ravel(), pointers), (n_rows, len(self.feature)))

    def _walk(self, X: Any, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the leaf that each of these rows of X reaches from its node."""
        features, children = self._steps
        ends, walking = np.empty(len(nodes), np.int64), np.arange(len(nodes))
        while len(walking):
            for _ in range(_STEPS_BETWEEN_CHECKS):
                goes_left = _cells(X, rows, features.take(nodes)) <= self.threshold.take(nodes)
                nodes = children.take(2 * nodes + goes_left)
            ends[walking] = nodes
            unfinished = np.flatnonzero(self.feature.take(nodes) != LEAF)
            walking, rows, nodes = walking.take(unfinished), rows.take(unfinished), nodes.take(unfinished)
        return ends

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's feature, and its right and left child side by side. A leaf leads back to itself."""
        children = np.column_stack([self.right, self.left]).astype(np.int64)
        leaves = np.flatnonzero(self.feature == LEAF)
        children[leaves] = leaves[:, None]
        return np.maximum(self.feature, 0).astype(np.int64), children.ravel()

    def _voted(self, pair_margins: np.ndarray) -> Answer:
        """The class with most votes wins. Its score is its votes, with ties broken by the margins, as in SVC."""
        votes, margins = np.zeros((2, len(pair_margins), len(self.classes_)))
        for margin, (first, second) in zip(pair_margins.T, combinations(range(len(self.classes_)), 2), strict=True):
            votes[:, first] += margin > 0
            votes[:, second] += margin <= 0
            margins[:, first] += margin
            margins[:, second] -= margin
        return Answer(self.classes_[votes.argmax(axis=1)], votes + margins / (3 * (np.abs(margins) + 1)))


def _cells(X: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if sparse.issparse(X):
        return np.asarray(X[rows, columns]).ravel()
    return X.take(rows * X.shape[1] + columns)
