"""The metrics of probabilities. Each equals scikit-learn's function of the same name."""

from abc import abstractmethod

import numpy as np

from lspray.metrics.base import Floats, Index, Metric, Predictions, by_example, linearised


class LogLoss(Metric):
    label, needs, is_fraction = "log loss", "scores", False

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return by_example(-np.log(_probabilities(predicted)[np.arange(len(labels)), labels]), owner, len(labels))


class Brier(Metric):
    """The squared distance to the true class's corner; halved for two classes."""

    label, needs, is_fraction = "Brier score", "scores", False

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        p = _probabilities(predicted)
        squares = (p**2).sum(axis=1) - 2 * p[np.arange(len(labels)), labels] + 1
        return by_example(squares / (2 if p.shape[1] == 2 else 1), owner, len(labels))


class _Ranking(Metric):
    """Of the second of two classes; or the mean, over the classes that occur, of each against the rest."""

    needs, higher_is_better = "scores", True

    def is_defined(self, examples: Index) -> bool:
        return bool(np.ptp(self.truth.of(examples)[0]))

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        p = _probabilities(predicted)
        each = [self.ranked(labels == k, p[:, k]) for k in ([1] if p.shape[1] == 2 else np.unique(labels))]
        values, slopes = zip(*each, strict=True)
        return linearised(1 - np.mean(values), -np.mean(slopes, axis=0), owner)

    def ranked(self, positive: Floats, scores: Floats) -> tuple[float, Floats]:
        """The value, and its derivative by each label's weight."""
        level = np.unique(scores, return_inverse=True)[1]
        counts = (np.bincount(level, side).astype(float) for side in (positive, 1 - positive))
        value, if_positive, if_negative = self.of_levels(*counts)
        return value, np.where(positive, if_positive[level], if_negative[level])

    @abstractmethod
    def of_levels(self, positives: Floats, negatives: Floats) -> tuple[float, Floats, Floats]:
        """From the counts at each score, rising: the value, and its derivatives by those counts."""


class Auc(_Ranking):
    label, title = "1 - AUC", "AUC"

    def of_levels(self, positives: Floats, negatives: Floats) -> tuple[float, Floats, Floats]:
        beaten = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
        beaten_by = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
        auc = float(positives @ beaten / positives.sum())
        return auc, (beaten - auc) / positives.sum(), (beaten_by - auc) / negatives.sum()


class AveragePrecision(_Ranking):
    label, title = "1 - average precision", "average precision"

    def of_levels(self, positives: Floats, negatives: Floats) -> tuple[float, Floats, Floats]:
        hits, called = (np.cumsum(counts[::-1])[::-1] for counts in (positives, positives + negatives))
        precision, share = hits / called, positives / positives.sum()
        value = float(share @ precision)
        if_negative = -np.cumsum(share * precision / called)
        return value, (precision - value) / positives.sum() + np.cumsum(share / called) + if_negative, if_negative


def _probabilities(predicted: Predictions) -> Floats:
    assert predicted.probabilities is not None
    return predicted.probabilities
