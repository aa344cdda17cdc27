"""The Nystroem map of an RBF kernel: each vector becomes its similarities to landmarks from the training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step

_BLOCK = 4096  # candidates mapped at a time, so that windows are never all copied out


@dataclass(frozen=True)
class KernelMap(Step):
    prefix = ""
    landmarks: np.ndarray
    normalization: np.ndarray
    gamma: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if not settings.components:
            return None
        from sklearn.kernel_approximation import Nystroem

        vectors = _vectors(examples)
        count = min(settings.components, len(vectors.starts))
        chances = None
        if isinstance(examples.X, Candidates):
            # Every example has the same chance, or a few large bags would supply all the landmarks.
            sizes = np.diff(vectors.offsets)
            chances = np.repeat(1 / (sizes * len(sizes)), sizes)
        chosen = np.random.default_rng(settings.seed).choice(len(vectors.starts), count, replace=False, p=chances)
        gamma = 1 / vectors.n_features if settings.gamma is None else settings.gamma
        fitted = Nystroem(gamma=gamma, n_components=count, random_state=0).fit(vectors.dense(chosen).astype(np.float64))
        return cls(fitted.components_, fitted.normalization_, np.array(gamma))

    def transform(self, examples: Examples) -> Examples:
        from sklearn.metrics.pairwise import rbf_kernel

        vectors = _vectors(examples)
        rows = np.empty((len(vectors.starts), len(self.landmarks)), np.float32)
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            rows[block] = rbf_kernel(vectors.dense(block), self.landmarks, float(self.gamma)) @ self.normalization.T
        if isinstance(examples.X, Candidates):
            return replace(examples, X=Candidates.listed(rows, examples.X.offsets))
        return examples.with_rows(rows)


def _vectors(examples: Examples) -> Candidates:
    """Return what is mapped: the candidates, or else the rows."""
    if isinstance(examples.X, Candidates):
        return examples.X
    return Candidates.listed(examples.rows, np.array([0, len(examples.rows)]))
