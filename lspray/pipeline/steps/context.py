"""Each candidate is followed by the mean of its example's candidates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step


@dataclass(frozen=True)
class Context(Step):
    """S(s + c) = S(s) + c, so the weights of the mean make a term for the whole bag beside the candidates' scores.

    Nothing is learnt. The one field only records in the model file that the step is there.
    """

    prefix = ""
    context: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        return cls(np.array(True)) if settings.context else None

    def transform(self, examples: Examples) -> Examples:
        rows, offsets = examples.X.dense(), examples.X.offsets
        sizes = np.diff(offsets)
        means = (np.add.reduceat(rows, offsets[:-1], dtype=np.float64) / sizes[:, None]).astype(np.float32)
        return replace(examples, X=Candidates.listed(np.hstack([rows, np.repeat(means, sizes, axis=0)]), offsets))
