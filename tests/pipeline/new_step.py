"""All that a new step needs, but for its line in `STEPS`."""

from dataclasses import dataclass

import numpy as np

from lspray.pipeline.steps.base import Step


@dataclass(frozen=True)
class WidestColumns(Step):
    """Drops the column that varies least in the training rows."""

    prefix = "widest/"
    kept: np.ndarray

    @classmethod
    def fit(cls, settings, examples):
        return cls(np.sort(examples.rows.std(axis=0).argsort()[1:]))

    def transform(self, examples):
        return examples.with_rows(np.ascontiguousarray(examples.rows[:, self.kept]))
