"""Series become the pooled outputs of random convolutions: a row for each window, or one for the whole series."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lspray.models.inputs import Candidates, Sequences
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step


@dataclass(frozen=True)
class Convolve(Step):
    """The fields are those of `Convolutions`, whose module is imported late because it loads numba."""

    prefix = "convolutions/"
    sizes: np.ndarray
    centre: np.ndarray
    mixtures: np.ndarray
    banks: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if not settings.convolutions:
            return None
        from lspray.data.features.convolutions import Convolutions

        rows, offsets = examples.rows, examples.X.offsets
        return cls(*Convolutions.learn(rows, offsets, settings.convolutions, settings.window, settings.seed))

    def transform(self, examples: Examples) -> Examples:
        from lspray.data.features.convolutions import Convolutions

        rows, offsets = Convolutions(**vars(self)).transform(examples.rows, examples.X.offsets)
        if isinstance(examples.X, Candidates):
            return replace(examples, X=Candidates.listed(rows, offsets))
        return replace(examples, X=Sequences(rows, offsets))
