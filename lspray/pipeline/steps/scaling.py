"""Each feature gets mean 0 and standard deviation 1 over the training rows, or all get one common scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step

_BLOCK = 512  # rows
_FARTHEST = 3  # standard deviations


@dataclass(frozen=True)
class Scaling(Step):
    """A feature becomes (x − mean) / scale, clipped to ±`farthest` if that is set. Sparse rows are not scaled."""

    prefix = ""
    mean: np.ndarray
    scale: np.ndarray
    farthest: np.ndarray | None = None

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if not settings.standardize or sparse.issparse(examples.rows):
            return None
        # In blocks, since StandardScaler and np.std would each make a float64 copy of all the rows.
        mean = examples.rows.mean(axis=0, dtype=np.float64)
        squares = np.zeros_like(mean)
        for block in examples.blocks(_BLOCK):
            centred = block - mean
            squares += np.einsum("ij,ij->j", centred, centred)
        return cls.of_moments(settings, mean, np.sqrt(squares / len(examples.rows)))

    @classmethod
    def of_moments(cls, settings: Preprocessing, mean: np.ndarray, deviation: np.ndarray) -> Self:
        """Return the step for training rows with this mean and standard deviation."""
        if settings.standardize == "common":  # rare words keep their small spread, and a row's mean length is as usual
            deviation = np.full_like(deviation, np.sqrt(np.mean(deviation**2)) or 1)
            return cls(mean.astype(np.float32), deviation.astype(np.float32))
        is_constant = deviation <= np.maximum(1e-7 * np.abs(mean), 1e-30)  # but for float32's rounding
        scale = np.where(is_constant, 1, deviation)
        # A filter that hardly fires in training would outweigh the rest when it does, so series features are clipped.
        is_clipped = settings.standardize == "clip" or settings.series_features > 0
        farthest = np.array(_FARTHEST, np.float32) if is_clipped else None
        return cls(mean.astype(np.float32), scale.astype(np.float32), farthest)

    def transform(self, examples: Examples) -> Examples:
        rows = examples.rows
        rows -= self.mean
        rows /= self.scale
        if self.farthest is not None:
            np.clip(rows, -self.farthest, self.farthest, out=rows)
        return examples
