"""The model of a fit whose training examples are all of one class, as a rare class can leave them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lspray.pipeline.examples import Arrays, Examples
from lspray.pipeline.model import Arguments, Trainable, by_code

ONLY_CLASS = "only_class"  # the name of its one array


@dataclass(frozen=True)
class OnlyClass(Trainable):
    code: int

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        return cls(int(np.asarray(examples.labels)[0]))

    def scores(self, examples: Examples) -> np.ndarray:
        return by_code(np.zeros((len(examples), 1)), [self.code])

    def to_arrays(self) -> Arrays:
        return {ONLY_CLASS: np.array(self.code)}

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        return cls(int(arrays[ONLY_CLASS]))
