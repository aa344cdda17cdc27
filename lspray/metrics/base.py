"""What a metric is given, and what it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Index = NDArray[np.int64]


class Evidence(NamedTuple):
    """`scores` is (candidates, classes), and example i owns its rows `offsets[i]:offsets[i+1]`.

    A class with no evidence, such as the background, has NaN. Shares follow from `pair`, which is (a, b); with none,
    the scores are the terms of a sum. Candidates are the data's rows, or windows of them: (length, stride).
    """

    scores: NDArray[np.float32]
    offsets: Index
    pair: tuple[float, float] | None
    window: tuple[int, int] | None = None

    @property
    def classes(self) -> list[int]:
        return np.flatnonzero(~np.isnan(self.scores[0])).tolist()

    def of(self, example: int) -> NDArray[Any]:
        return self.scores[self.offsets[example] : self.offsets[example + 1]]

    def through(self, window: Any) -> "Evidence":
        """With a view's window."""
        return self._replace(window=window and (window[0], window[1]))


class Marks(Protocol):
    """Where the evidence truly is. `data.marks.Marks` describes each part."""

    @property
    def codes(self) -> Index: ...

    @property
    def counts(self) -> NDArray[np.bool_]: ...

    def near(self, example: int, window: tuple[int, int] | None, chosen: Index) -> NDArray[np.bool_]: ...

    def on(self, example: int, window: tuple[int, int] | None) -> NDArray[np.bool_]: ...


class Predictions(NamedTuple):
    """For the labels of some examples, end to end: `values` (m,) and, if they were kept, `scores` (m, classes).

    `probabilities` are the scores once calibrated.
    """

    values: NDArray[Any]
    scores: NDArray[Any] | None = None
    probabilities: Floats | None = None
    evidence: Evidence | None = None

    @staticmethod
    def joined(parts: Sequence["Predictions"]) -> "Predictions":
        """One model's, for the examples of all the parts."""
        *tables, found = zip(*parts, strict=True)
        values, scores, probabilities = (None if each[0] is None else np.concatenate(each) for each in tables)
        if (evidence := found[0]) is not None:
            offsets = np.cumsum(np.concatenate([[0], *(np.diff(own.offsets) for own in found)]))
            evidence = evidence._replace(scores=np.concatenate([own.scores for own in found]), offsets=offsets)
        return Predictions(np.asarray(values), scores, probabilities, evidence)

    @property
    def has_classes(self) -> bool:
        return self.values.dtype.kind != "f"


class Truth(NamedTuple):
    """The labels of a data set, end to end. Example i has `sizes[i]` of them. `costs` has the true class by row."""

    labels: NDArray[Any]
    sizes: Index
    classes: tuple[Any, ...]
    structure: str
    costs: list[list[float]] | None = None
    marks: Marks | None = None

    def of(self, examples: Index) -> tuple[NDArray[Any], Index]:
        """The labels of the sorted `examples`, and for each label its example's position among them."""
        chosen = np.zeros(len(self.sizes), bool)
        chosen[examples] = True
        return self.labels[np.repeat(chosen, self.sizes)], np.repeat(np.arange(len(examples)), self.sizes[examples])


class Metric(ABC):
    """A loss on one data set. It is the mean of one number per example, which is what the paired test compares."""

    label: ClassVar[str]  # of the loss
    title: ClassVar[str]  # of the metric in its usual sense, if that is 1 − loss
    higher_is_better: ClassVar[bool] = False
    needs: ClassVar[Literal["values", "scores", "evidence"]] = "values"
    task: ClassVar[Literal["classification", "regression", "survival", "any"]] = "classification"
    is_fraction: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if "label" in vars(cls) and "title" not in vars(cls):
            cls.title = cls.label

    def __init__(self, truth: Truth) -> None:
        """Raises `InputError` if the metric does not apply to such data."""
        self.truth = truth

    def is_defined(self, examples: Index) -> bool:
        return True

    def counted(self, examples: Index) -> int:
        """How many cases the loss is a fraction of."""
        return int(self.truth.sizes[examples].sum())

    def decision_costs(self, labels: Index) -> Floats | None:
        """[true, predicted], given the training labels, if the most probable class is not the best answer."""
        return None

    def chance(self, examples: Index, predicted: Predictions) -> float | None:
        """Return what guessing would score, in the metric's usual sense, if it is to be shown beside the metric."""
        return None

    def usual(self, loss: float) -> float:
        return 1 - loss if self.higher_is_better else loss

    def loss(self, examples: Index, predicted: Predictions | Index) -> float:
        # Rounded, so that equal losses tie whatever the order of summation.
        return round(float(self.example_losses(examples, predicted).mean()), 14) + 0.0

    def example_losses(self, examples: Index, predicted: Predictions | Index) -> Floats:
        """Each example's part in the loss, times their number. `examples` is sorted."""
        labels, owner = self.truth.of(examples)
        return self.parts(labels, predicted if isinstance(predicted, Predictions) else Predictions(predicted), owner)

    @abstractmethod
    def parts(self, labels: NDArray[Any], predicted: Predictions, owner: Index) -> Floats:
        """(n,) whose mean is the loss. Label j belongs to example `owner[j]`."""


def by_example(shares: Floats, owner: Index, total: Any) -> Floats:
    """The parts of the loss Σ_j shares[j] / total[j]."""
    return np.bincount(owner, shares * ((owner[-1] + 1) / total)).astype(float)


def linearised(loss: Any, slopes: Floats, owner: Index) -> Floats:
    """The parts of a loss that is no sum: the loss, plus each example's first-order influence on it.

    `slopes` are its derivatives by each label's weight.
    """
    influence = by_example(slopes, owner, 1)
    return loss + influence - influence.mean()
