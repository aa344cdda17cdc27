"""Each feature becomes its rank among the training rows, from 0 to 1, so that no outlier or skew is left."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from lspray.pipeline.examples import Examples
from lspray.pipeline.steps.base import Preprocessing, Step

_KNOTS = 100
_MOST_ROWS = 4000


@dataclass(frozen=True)
class Ranks(Step):
    """`knots` is (knots, features): evenly spaced order statistics, between which ranks are interpolated."""

    prefix = ""
    knots: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        rows = examples.rows
        if settings.standardize != "rank" or sparse.issparse(rows):
            return None
        ordered = np.sort(rows[:: math.ceil(len(rows) / _MOST_ROWS)], axis=0)
        return cls(ordered[np.linspace(0, len(ordered) - 1, min(_KNOTS, len(ordered))).round().astype(int)])

    def transform(self, examples: Examples) -> Examples:
        rows = examples.rows
        for j, knots in enumerate(self.knots.T):
            values, first, counts = np.unique(knots, return_index=True, return_counts=True)
            middle_ranks = (first + counts / 2) / len(knots)  # equal knots share one
            rows[:, j] = np.interp(rows[:, j], values, middle_ranks)
        return examples
