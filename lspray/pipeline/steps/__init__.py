"""All that happens to rows before the model. A new step is a subclass of `Step` and a line in `STEPS`."""

from dataclasses import dataclass
from typing import Self

from lspray.pipeline.examples import Arrays, Examples
from lspray.pipeline.steps.arrange import Arrange
from lspray.pipeline.steps.base import Preprocessing, Step
from lspray.pipeline.steps.categories import Categories
from lspray.pipeline.steps.context import Context
from lspray.pipeline.steps.convolutions import Convolve
from lspray.pipeline.steps.covariates import Covariates
from lspray.pipeline.steps.fills import Fills
from lspray.pipeline.steps.intervals import Intervals
from lspray.pipeline.steps.kernel_map import KernelMap
from lspray.pipeline.steps.ranks import Ranks
from lspray.pipeline.steps.scaling import Scaling
from lspray.pipeline.steps.shapelets import MatchShapelets

# In the order in which they run. Those before `Arrange` see the user's own columns, and the rest the model's features.
STEPS: list[type[Step] | type[Arrange]] = [
    Fills,
    Categories,
    Arrange,
    Convolve,
    Intervals,
    MatchShapelets,
    Ranks,
    Scaling,
    KernelMap,
    Context,
    Covariates,
]


@dataclass(frozen=True)
class Steps:
    """The steps of one fit, once they are learnt."""

    steps: tuple[Step | Arrange, ...]

    @classmethod
    def of(cls, *found: Step | Arrange | None) -> Self:
        """Return these steps, leaving out any that is None."""
        return cls(tuple(step for step in found if step is not None))

    @classmethod
    def fit(cls, settings: Preprocessing, arrange: Arrange, examples: Examples) -> tuple[Self, Examples]:
        """Learn each step from the training examples, and return those too, transformed. Overwrites their rows."""
        steps = []
        for step_class in STEPS:
            step = step_class.fit(settings, examples) if issubclass(step_class, Step) else arrange
            if step is not None:
                steps.append(step)
                examples = step.transform(examples)
        return cls(tuple(steps)), examples

    def transform(self, examples: Examples) -> Examples:
        """Overwrites the examples' rows."""
        for step in self.steps:
            examples = step.transform(examples)
        return examples

    def to_arrays(self) -> Arrays:
        learnt = [step.to_arrays() for step in self.steps if isinstance(step, Step)]
        return {name: array for arrays in learnt for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrange: Arrange, arrays: Arrays) -> Self:
        found = [step_class.from_arrays(arrays) if issubclass(step_class, Step) else arrange for step_class in STEPS]
        return cls.of(*found)
