"""Each series becomes one row: how well, where and how often it matches pieces of the training series.

Each shapelet is 11 values of one training channel at a random dilation, and four in five are compared after
standardising. Its threshold lies between the 5th and 10th percentiles of its distances along another training series of
its class.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step


@dataclass(frozen=True)
class MatchShapelets(Step):
    """The fields are those of `Shapelets`, whose module is imported late because it loads numba."""

    prefix = "shapelets/"
    centre: np.ndarray
    scale: np.ndarray
    settings: np.ndarray
    values: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if not settings.shapelets:
            return None
        from lspray.data.features.shapelets import Shapelets

        labels = np.asarray(examples.labels)
        classes = labels if labels.dtype.kind in "iu" else None
        return cls(*Shapelets.learn(examples.rows, examples.X.offsets, settings.shapelets, classes, settings.seed))

    def transform(self, examples: Examples) -> Examples:
        from lspray.data.features.shapelets import Shapelets

        rows = Shapelets(**vars(self)).transform(examples.rows, examples.X.offsets)
        return replace(examples, X=Candidates.listed(rows, np.arange(len(rows) + 1)))
