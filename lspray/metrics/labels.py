"""The metrics that count wrong labels."""

import numpy as np

from lspray.errors import InputError
from lspray.metrics.base import Floats, Index, Metric, Predictions, Truth, by_example


class Error(Metric):
    """The share of labels that are wrong."""

    label = "error"

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return by_example(labels != predicted.values, owner, len(labels))


class Hamming(Error):
    """The same, by its name for structured outputs."""

    label = "Hamming loss"


class BalancedError(Metric):
    """The mean, over the classes that occur, of the share of a class's labels that are wrong."""

    label = "balanced error"

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        counts = np.bincount(labels)
        return by_example(labels != predicted.values, owner, counts[labels] * np.count_nonzero(counts))


class Cost(Metric):
    """The mean of costs[true, predicted]."""

    label, is_fraction = "mean cost", False

    def __init__(self, truth: Truth) -> None:
        if truth.costs is None:
            raise InputError("metric 'cost' needs a cost_matrix under 'model'")
        super().__init__(truth)

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return by_example(np.array(self.truth.costs)[labels, predicted.values], owner, len(labels))


class ExactMatch(Metric):
    """The share of examples with any label wrong."""

    label = "1 - exact match"

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return (np.bincount(owner, labels != predicted.values) > 0).astype(float)
