"""Each series becomes one row: the quantiles of its intervals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step


@dataclass(frozen=True)
class Intervals(Step):
    """`cuts` suit the median length of the training series. Their module is imported late because it loads numba."""

    prefix = "intervals/"
    cuts: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if not settings.intervals:
            return None
        from lspray.data.features.intervals import plan_cuts

        length = int(np.median(np.diff(examples.X.offsets)))
        return cls(plan_cuts(length, examples.rows.shape[1], settings.intervals))

    def transform(self, examples: Examples) -> Examples:
        from lspray.data.features.intervals import interval_quantiles

        rows = interval_quantiles(examples.rows, examples.X.offsets, self.cuts)
        return replace(examples, X=Candidates.listed(rows, np.arange(len(rows) + 1)))
