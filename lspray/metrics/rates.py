"""The four rates of a test for two classes. The positive class is the second: `data.positive`, or the last by name."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError
from lspray.metrics.base import Floats, Index, Metric, Predictions, Truth, linearised


class Rate(Metric):
    """Of certain cases, the fraction whose label is right. Where there is no such case, the rate is 0."""

    higher_is_better = True

    def __init__(self, truth: Truth) -> None:
        if len(truth.classes) != 2:
            raise InputError(f"{self.title} needs two classes, and there are {len(truth.classes)}; set data.positive")
        super().__init__(truth)

    @abstractmethod
    def is_case(self, labels: Index, predicted: Index) -> NDArray[np.bool_]:
        """Say for each label whether it is among those that the rate is a fraction of."""

    def count_cases(self, examples: Index, predicted: Predictions) -> int:
        return int(self.is_case(self.truth.of(examples)[0], predicted.values).sum())

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        cases, wrong = self.is_case(labels, predicted.values), labels != predicted.values
        if not cases.any():
            return linearised(1, np.zeros(len(labels)), owner)
        loss = wrong[cases].mean()
        return linearised(loss, cases * (wrong - loss) / cases.sum(), owner)


class Sensitivity(Rate):
    label, title = "1 - sensitivity", "sensitivity"

    def is_case(self, labels: Index, predicted: Index) -> NDArray[np.bool_]:
        return labels == 1


class Specificity(Rate):
    label, title = "1 - specificity", "specificity"

    def is_case(self, labels: Index, predicted: Index) -> NDArray[np.bool_]:
        return labels == 0


class PositivePredictiveValue(Rate):
    label, title = "1 - PPV", "PPV"

    def is_case(self, labels: Index, predicted: Index) -> NDArray[np.bool_]:
        return predicted == 1


class NegativePredictiveValue(Rate):
    label, title = "1 - NPV", "NPV"

    def is_case(self, labels: Index, predicted: Index) -> NDArray[np.bool_]:
        return predicted == 0
