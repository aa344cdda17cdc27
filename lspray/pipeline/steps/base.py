"""What a step is: something learnt from a fit's training rows, before the model sees them."""

from abc import ABC, abstractmethod
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lspray.formats.identity import by_position
from lspray.pipeline.examples import Arrays, Examples, under


class Preprocessing(NamedTuple):
    """The settings that say which steps a fit has. They are part of its hash."""

    standardize: bool | str = True  # or clip, rank or common
    components: int = 0  # of the Nystroem map; 0 for no map
    gamma: float | None = None
    seed: int = 0
    convolutions: int = 0  # how many features they give; 0 for none
    window: tuple[int, int] | None = None  # length and stride of the stretches that they are pooled over
    context: bool = False  # each candidate is followed by its example's mean
    covariates: bool = False  # each candidate is followed by its example's covariates
    intervals: int = 0  # at most how many quantiles of intervals a series gives; 0 for none
    shapelets: int = 0  # about how many features they give; 0 for none
    keeps_columns: bool = False  # the model takes a table's gaps and categories as they are

    @property
    def series_features(self) -> int:
        """How many features a series is turned into, by whichever step does that; 0 if none does."""
        return self.convolutions or self.intervals or self.shapelets

    @property
    def is_costly(self) -> bool:
        """Whether the steps may well take longer than the model, so that their result is worth keeping."""
        return bool(self.series_features or self.components)

    def identity(self) -> list[Any]:
        return by_position(self, 4)


@dataclass(frozen=True)
class Step(ABC):
    """A subclass is a frozen dataclass whose fields are the arrays that it learns.

    A model file has each array under `prefix` and the field's name, so neither may change once it is released.
    """

    prefix: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, settings: Preprocessing, examples: Examples) -> Self | None:
        """Learn from the training examples. Return None if the fit has no such step."""

    @abstractmethod
    def transform(self, examples: Examples) -> Examples:
        """Return the examples after this step, which may overwrite their rows.

        No example's result depends on another's, so data on disk can pass through a block at a time.
        """

    def to_arrays(self) -> Arrays:
        learnt = {field.name: getattr(self, field.name) for field in fields(self)}
        return {self.prefix + name: np.asarray(value) for name, value in learnt.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        """Return the step that was saved among `arrays`, or None if the model has no such step."""
        own = under(cls.prefix, arrays)
        if not any(field.name in own for field in fields(cls)):
            return None
        needed = [field.name for field in fields(cls) if field.default is MISSING or field.name in own]
        return cls(**{name: own[name] for name in needed})
