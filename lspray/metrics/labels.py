"""The metrics that count wrong labels."""

import numpy as np

from lspray.errors import InputError
from lspray.metrics.base import Floats, Index, Metric, Predictions, Truth, by_example, linearised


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

    def decision_costs(self, labels: Index) -> Floats:
        size = len(self.truth.classes)
        return (1 - np.eye(size)) / np.maximum(np.bincount(labels, minlength=size), 1)[:, None]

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

    def decision_costs(self, labels: Index) -> Floats:
        return np.array(self.truth.costs)

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return by_example(np.array(self.truth.costs)[labels, predicted.values], owner, len(labels))


class ExactMatch(Metric):
    """The share of examples with any label wrong."""

    label, title, higher_is_better = "1 - exact match", "exact match", True

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return (np.bincount(owner, labels != predicted.values) > 0).astype(float)


class F1(Metric):
    """Of the second of two classes; or the mean over the classes that are true or predicted."""

    label, title, higher_is_better = "1 - F1", "F1", True

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        size, found = len(self.truth.classes), predicted.values
        total = np.bincount(labels, minlength=size) + np.bincount(found, minlength=size)
        weight = np.array([0.0, 1.0]) if size == 2 else (total > 0) / np.count_nonzero(total)
        f1 = 2 * np.bincount(labels, labels == found, size) / np.maximum(total, 1)
        rate = weight / np.maximum(total, 1)
        slopes = 2 * (labels == found) * rate[labels] - (rate * f1)[labels] - (rate * f1)[found]
        return linearised(1 - weight @ f1, -slopes, owner)


class Mcc(Metric):
    """Matthews' correlation; 0 where the true or the predicted labels are all one class."""

    label, title, is_fraction, higher_is_better = "1 - MCC", "MCC", False, True

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        m, found = len(labels), predicted.values
        t, p = (np.bincount(codes, minlength=len(self.truth.classes)).astype(float) for codes in (labels, found))
        hits, true_spread, found_spread = np.sum(labels == found), m * m - t @ t, m * m - p @ p
        if not (scale := np.sqrt(true_spread * found_spread)):
            return linearised(1, np.zeros(m), owner)
        mcc = (hits * m - t @ p) / scale
        slopes = ((labels == found) * m + hits - p[labels] - t[found]) / scale
        slopes -= mcc * ((m - t[labels]) / true_spread + (m - p[found]) / found_spread)
        return linearised(1 - mcc, -slopes, owner)
