"""A categorical column becomes a 0/1 feature for each of its values in the training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lspray.data.dataset import Dataset, Index
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step

_GAP = -2  # a gap is one more value; the reader gives −1 to a value that the training file never had


@dataclass(frozen=True)
class Categories(Step):
    """New feature k is 1 where column `columns[k]` holds `codes[k]`. The new features follow the columns of numbers.

    A value that the training rows lack gets no feature.
    """

    prefix = "categories/"
    columns: Index
    codes: Index

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        if settings.keeps_columns:
            return None
        columns, codes = [], []
        for j, names in enumerate(examples.categories or ()):
            if names is not None:
                present = np.unique(_codes(examples.rows[:, j])).tolist()
                columns += [j] * len(present)
                codes += present
        return cls(np.array(columns, np.int64), np.array(codes, np.int64)) if columns else None

    def transform(self, examples: Examples) -> Examples:
        numbers = np.delete(examples.rows, self.columns, axis=1)
        rows = np.zeros((len(numbers), numbers.shape[1] + len(self.codes)), np.float32)
        rows[:, : numbers.shape[1]] = numbers
        for j in np.unique(self.columns):
            features = np.flatnonzero(self.columns == j)
            known, found = self.codes[features], _codes(examples.rows[:, j])
            has_feature = np.isin(found, known)
            rows[has_feature, numbers.shape[1] + features[np.searchsorted(known, found[has_feature])]] = 1
        return replace(examples.with_rows(rows), categories=None)


def feature_count(data: Dataset) -> int:
    """Return about how many features a row has once its categories are coded. The marks of gaps are not counted."""
    if data.categories is None:
        return int(data.rows.shape[1])
    return sum(1 if names is None else max(1, len(names)) for names in data.categories)


def _codes(column: Any) -> Index:
    return np.nan_to_num(column, nan=_GAP).astype(np.int64)
