"""All that the rest of lspray knows of a model. Ours, networks, other libraries' and ensembles all meet it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from lspray.metrics import Evidence, Predictions
from lspray.pipeline.examples import Arrays, Examples

Arguments = dict[str, Any]  # as JSON holds them; a class is its position in the data's `classes`


class Training(NamedTuple):
    """How training ended."""

    objective: float | None = None
    converged: bool = True
    passes: int = 0


class Decoded(NamedTuple):
    """For each example: its label or labels as positions in `classes`, their score, and the hidden value chosen."""

    codes: Any
    scores: Any
    latent: Any


class Model(ABC):
    """A trained model. A subclass writes `scores`, `to_arrays` and `from_arrays`; the other three have defaults."""

    @abstractmethod
    def scores(self, examples: Examples) -> np.ndarray:
        """Return a (labels, classes) table on a scale like log-probabilities, or a vector of predicted numbers.

        Column k is class k. A class that training did not see has −inf, or no column if it comes after the others.
        """

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """Return all that was learnt. The arrays are saved without pickle."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        """Return the model that was made with `arguments` and gave these arrays."""

    def evidence(self, examples: Examples) -> Evidence | None:
        """Return every candidate's score for every class, if the model has such a thing. The caller adds the window."""
        return None

    def predict(self, examples: Examples) -> Predictions:
        """Return the class of highest score for each label. A model that decodes labels jointly overrides this."""
        scores = self.scores(examples)
        if scores.ndim == 1:
            return Predictions(scores)
        return Predictions(scores.argmax(axis=1), scores)

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        """Return each example's answer. A model with a hidden variable overrides this; any other gives it as 0.

        `codes` are classes that were decided in another way, for which the hidden values are wanted.
        """
        predicted = self.predict(examples)
        best = predicted.values
        if predicted.scores is not None:
            best = predicted.scores[np.arange(len(best)), predicted.values]
        answers = examples.by_example(predicted.values)
        scores = [np.sum(own) for own in examples.by_example(best)]
        return Decoded(answers, scores, [np.zeros_like(answer, int) for answer in answers])


class Trainable(Model):
    """A model that one fit makes from prepared examples. An ensemble is not one, as it is put together from fits."""

    @classmethod
    @abstractmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        """Train on the examples and their labels. The next fit gets the same arrays, so they must not be changed.

        `start` is the parent fit's model, which may be passed over. The result may not depend on `threads`.
        """

    @property
    def training(self) -> Training:
        return Training()

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        """Import what `fit` needs. A worker calls this before the fit's clock starts."""


def by_code(scores: np.ndarray, present: Any) -> np.ndarray:
    """Turn a column for each class that is `present` into a column for each class up to the last of those."""
    table = np.full((len(scores), max(present) + 1), -np.inf)
    table[:, present] = scores
    return table
