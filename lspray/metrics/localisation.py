"""The metrics of where the evidence is. They compare candidates' scores with marks that no fit has seen."""

import numpy as np

from lspray.errors import InputError
from lspray.metrics.base import Evidence, Floats, Index, Metric, Predictions, Truth, linearised
from lspray.metrics.probabilities import Auc


class _Localisation(Metric):
    needs, higher_is_better, task = "evidence", True, "any"

    def __init__(self, truth: Truth) -> None:
        if truth.marks is None:
            raise InputError(f"{self.title} needs data.truth: the boxes, points, spans or rows that it is to find")
        super().__init__(truth)
        self.marks = truth.marks

    def is_defined(self, examples: Index) -> bool:
        return self.counted(examples) > 0

    def counted(self, examples: Index) -> int:
        return int(self.marks.counts[examples].sum())

    def example_losses(self, examples: Index, predicted: Predictions | Index) -> Floats:
        assert isinstance(predicted, Predictions) and predicted.evidence is not None
        return self.parts(examples, predicted, np.arange(len(examples)))

    def _scores(self, evidence: Evidence, position: int, code: int) -> Floats:
        """A model with no evidence for the class guesses."""
        return evidence.of(position)[:, code] if code in evidence.classes else np.zeros(len(evidence.of(position)))


class Pointing(_Localisation):
    """The fraction of marked examples whose best candidate, for their true class, is on a mark. Ties share."""

    label, title = "1 - pointing", "pointing"

    def chance(self, examples: Index, predicted: Predictions) -> float:
        """Return how often a candidate drawn at random is on a mark. That is the score of candidates that all tie."""
        evidence = predicted.evidence
        assert evidence is not None
        tied = evidence._replace(scores=np.zeros_like(evidence.scores))
        return self.usual(self.loss(examples, predicted._replace(evidence=tied)))

    def parts(self, examples: Index, predicted: Predictions, owner: Index) -> Floats:
        evidence = predicted.evidence
        assert evidence is not None
        misses = np.zeros(len(examples))
        for i in np.flatnonzero(self.marks.counts[examples]).tolist():
            scores = self._scores(evidence, i, self.marks.codes[examples[i]])
            best = np.flatnonzero(scores == scores.max())
            misses[i] = 1 - self.marks.near(examples[i], evidence.window, best).mean()
        return misses * (len(examples) / self.counted(examples))


class InstanceAuc(_Localisation):
    """How well a class's scores rank its marked candidates above all others, pooled over examples; the mean by class.

    Examples of other classes supply only unmarked candidates. One of the class itself that has no marks is left out.
    """

    label, title = "1 - instance AUC", "instance AUC"

    def chance(self, examples: Index, predicted: Predictions) -> float:
        return 0.5

    def parts(self, examples: Index, predicted: Predictions, owner: Index) -> Floats:
        evidence = predicted.evidence
        assert evidence is not None
        codes, counts, sizes = self.marks.codes[examples], self.marks.counts[examples], np.diff(evidence.offsets)
        values, slopes = [], []
        for code in np.unique(codes[counts]):
            used = np.flatnonzero(counts | (codes != code)).tolist()
            scores = np.concatenate([self._scores(evidence, i, code) for i in used])
            marked = np.concatenate(
                [self.marks.on(examples[i], evidence.window) if codes[i] == code else np.zeros(sizes[i]) for i in used]
            ).astype(bool)
            value, each = Auc(self.truth).ranked(marked, scores) if 0 < marked.mean() < 1 else (0.5, 0 * scores)
            values.append(value)
            slopes.append(np.bincount(np.repeat(used, sizes[used]), each, len(examples)))
        return linearised(1 - np.mean(values), -np.mean(slopes, axis=0), owner)
