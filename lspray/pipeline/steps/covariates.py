"""Each example's covariates, such as a patient's age, follow the features of each of its candidates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Arrays, Examples, prefixed, under
from lspray.pipeline.steps.base import Preprocessing, Step
from lspray.pipeline.steps.categories import Categories
from lspray.pipeline.steps.fills import Fills
from lspray.pipeline.steps.scaling import Scaling

_CODING: tuple[type[Step], ...] = (Fills, Categories, Scaling)
_SAMPLE = 2000  # candidates from which the variance of the other features is taken


@dataclass(frozen=True)
class Covariates(Step):
    """S(s + c) = S(s) + c, so in a linear model the covariates z add v·z to the pooled score, outside the pooling.

    `coding` fills their gaps, expands their categories and standardises them. They are then multiplied by `weight`, so
    that together they vary as much as all the other features do. One penalty on all weights would otherwise drown two
    covariates among a thousand features, and the bag would seem to do harm.
    """

    prefix = "covariates/"
    coding: tuple[Step, ...]
    weight: np.ndarray

    @classmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        return None if examples.covariates is None else cls.beside(examples.covariates, examples)

    @classmethod
    def beside(cls, covariates: Examples, sample: Examples) -> Self:
        """Learn from all the training examples' `covariates`, and from the features of a `sample` of them."""
        coding, coded = [], covariates.copy()
        for step_class in _CODING:
            if step := step_class.fit(Preprocessing(), coded):
                coding.append(step)
                coded = step.transform(coded)
        weight = np.sqrt(max(1.0, _total_variance(sample) / coded.rows.shape[1]))
        return cls(tuple(coding), np.array(weight, np.float32))

    def transform(self, examples: Examples) -> Examples:
        assert examples.covariates is not None
        coded = examples.covariates.copy()
        for step in self.coding:
            coded = step.transform(coded)
        columns, X = coded.rows * self.weight, examples.X
        examples = replace(examples, covariates=None)
        if not isinstance(X, np.ndarray):
            columns = np.repeat(columns, np.diff(X.offsets), axis=0)
        if isinstance(X, Candidates):
            return replace(examples, X=Candidates.listed(np.hstack([X.dense(), columns]), X.offsets))
        return examples.with_rows(np.hstack([examples.rows, columns]))

    def to_arrays(self) -> Arrays:
        arrays = {name: array for step in self.coding for name, array in step.to_arrays().items()}
        return prefixed(self.prefix, arrays | {"weight": self.weight})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        if not (own := under(cls.prefix, arrays)):
            return None
        return cls(tuple(step for step_class in _CODING if (step := step_class.from_arrays(own))), own["weight"])


def _total_variance(examples: Examples) -> float:
    """Return the sum of the features' variances over the candidates. A window has its rows' features side by side."""
    rows = examples.rows
    variance = float(rows[:: len(rows) // _SAMPLE + 1].var(axis=0, dtype=np.float64).sum())
    return variance * examples.X.n_features / rows.shape[1] if isinstance(examples.X, Candidates) else variance
