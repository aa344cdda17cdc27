"""What a metric is given, and what it must answer."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Index = NDArray[np.int64]


class Predictions(NamedTuple):
    """For the labels of some examples, end to end: `values` (m,) and, if they were kept, `scores` (m, classes).

    `probabilities` are the scores once calibrated. `evidence` has a number for each candidate of each example.
    """

    values: NDArray[Any]
    scores: NDArray[Any] | None = None
    probabilities: Floats | None = None
    evidence: NDArray[Any] | None = None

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
    task: ClassVar[Literal["classification", "regression", "any"]] = "classification"
    is_fraction: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        if "label" in vars(cls) and "title" not in vars(cls):
            cls.title = cls.label

    def __init__(self, truth: Truth) -> None:
        """Raises `InputError` if the metric does not apply to such data."""
        self.truth = truth

    def is_defined(self, examples: Index) -> bool:
        return True

    def decision_costs(self, labels: Index) -> Floats | None:
        """[true, predicted], given the training labels, if the most probable class is not the best answer."""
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
