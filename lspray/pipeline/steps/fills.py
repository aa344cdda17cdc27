"""Gaps in columns of numbers get the median of the training rows, and a feature that marks them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step


@dataclass(frozen=True)
class Fills(Step):
    """Gaps in column `columns[k]` get `values[k]`. Each of the `marked` columns had a gap in training.

    The marks are new columns after the others. A gap in a categorical column is left for `Categories`.
    """

    prefix = "fills/"
    columns: Index
    values: NDArray[np.float32]
    marked: Index

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if examples.categories is None or settings.keeps_columns:
            return None
        columns = [j for j, names in enumerate(examples.categories) if names is None]
        values, marked = [], []
        for j in columns:
            column = examples.rows[:, j]
            known = column[~np.isnan(column)]
            values.append(np.median(known) if len(known) else 0)
            if len(known) < len(column):
                marked.append(j)
        return cls(np.array(columns, np.int64), np.array(values, np.float32), np.array(marked, np.int64))

    def transform(self, examples: Examples) -> Examples:
        rows = examples.rows
        marks = np.isnan(rows[:, self.marked])
        for j, value in zip(self.columns, self.values, strict=True):
            rows[np.isnan(rows[:, j]), j] = value
        if not len(self.marked):
            return examples
        categories = examples.categories and examples.categories + (None,) * len(self.marked)
        return replace(examples.with_rows(np.hstack([rows, marks], dtype=np.float32)), categories=categories)
