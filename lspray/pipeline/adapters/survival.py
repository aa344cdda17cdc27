"""Models of the time to an event. A score is a risk, which is higher for an earlier event.

Cox's likelihood leaves the zero of the risks open. Each model here puts it at the median of its training examples, so
the risks of different fits can be pooled, and a risk above 0 is high by a cut that no held-out example has moved.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from lspray.estimators.arguments import PooledArguments
from lspray.estimators.neural.arguments import SurvivalArguments
from lspray.metrics import Predictions
from lspray.pipeline.adapters.foreign import ForeignModel, copied, inputs_of, sample_of
from lspray.pipeline.adapters.linear import Member, PooledModel, fit_quietly
from lspray.pipeline.adapters.neural import NeuralRegressor
from lspray.pipeline.examples import Arrays, Examples
from lspray.pipeline.model import Arguments

_LEAST_RATIO = 0.01  # of a hazard to the baseline; a leaf with no event has 0, which has no logarithm


class SurvivalModel(PooledModel):
    estimator_name = "LatentSurvival"

    @classmethod
    def for_estimator(cls, arguments: Arguments) -> Arguments:
        return super().for_estimator({field.name: arguments[field.name] for field in fields(PooledArguments)})

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        estimator = fit_quietly(cls.estimator_class()(**cls.for_estimator(arguments)), examples.X, examples.labels)
        estimator.intercept_ = -float(np.median(estimator.predict(examples.X)))
        return cls([Member(estimator)])


class NeuralSurvival(NeuralRegressor):
    estimator_name = "NeuralLatentSurvival"
    constructor = SurvivalArguments

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        model = super().fit(arguments, examples)
        model.estimator.target_centre_ = -float(np.median(model.scores(examples)))
        return model


@dataclass(frozen=True)
class ForeignSurvival(ForeignModel):
    """An estimator that, as scikit-survival's do, learns from the (event, time) array and predicts risks."""

    median: float = 0.0

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        X, estimator = inputs_of(arguments, examples), cls.build(arguments)
        cls._train(estimator, copied(X), np.array(examples.labels))
        model = cls([estimator], arguments, sample=sample_of(X))
        return replace(model, median=float(np.median(model.scores(examples))))

    def predict(self, examples: Examples) -> Predictions:
        return Predictions(self._as_risks(super().predict(examples).values) - self.median)

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {"median_risk": np.array(self.median)}

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        return replace(super().from_arrays(arguments, arrays), median=float(arrays["median_risk"]))

    @staticmethod
    def _train(estimator: Any, X: Any, outcomes: np.ndarray) -> None:
        estimator.fit(X, outcomes)

    @staticmethod
    def _as_risks(predicted: np.ndarray) -> np.ndarray:
        return predicted


class HazardRegression(ForeignSurvival):
    """A regressor that learns each example's ratio of hazards (LeBlanc and Crowley, 1992).

    Given the cumulative baseline hazard Λ at an example's time, the likelihood of proportional hazards is that of a
    Poisson count: `event` events in an exposure of Λ. So the target is event/Λ, with the weight Λ.
    """

    @staticmethod
    def _train(estimator: Any, X: Any, outcomes: np.ndarray) -> None:
        exposures = cumulative_hazards(outcomes)
        counted = exposures > 0  # one that was censored before the first event says nothing
        estimator.fit(X[counted], outcomes["event"][counted] / exposures[counted], sample_weight=exposures[counted])

    @staticmethod
    def _as_risks(predicted: np.ndarray) -> np.ndarray:
        return np.log(predicted + _LEAST_RATIO)


def cumulative_hazards(outcomes: np.ndarray) -> np.ndarray:
    """Return Nelson and Aalen's estimate of the cumulative hazard at each example's own time."""
    _, moment, counts = np.unique(outcomes["time"], return_inverse=True, return_counts=True)
    at_risk = np.cumsum(counts[::-1])[::-1]
    return np.cumsum(np.bincount(moment, outcomes["event"]) / at_risk)[moment]
