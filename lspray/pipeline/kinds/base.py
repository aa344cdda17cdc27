"""All that a sweep knows of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Dataset
from lspray.data.splits import Split
from lspray.errors import InputError
from lspray.metrics import Evidence, Predictions
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds.parameters import Parameter
from lspray.pipeline.recipe import Recipe


class NamedMethod(NamedTuple):
    """What a name under `methods` holds fixed, the parameters that it alone has, and its own defaults."""

    fixed: Mapping[str, Any] = {}
    parameters: Mapping[str, Parameter] = {}
    defaults: Mapping[str, Any] = {}


class DefaultSpace(NamedTuple):
    """Lists and ranges as a sweep file writes them, and the settings to try first: sound and cheap ones ahead."""

    axes: Mapping[str, Any] = {}
    portfolio: Sequence[Mapping[str, Any]] = ()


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


class Trained(ABC):
    """A trained model. It takes examples that are already preprocessed."""

    @property
    def training(self) -> Training:
        return Training()

    @abstractmethod
    def predict(self, examples: Examples) -> Predictions:
        """With the scores, unless they cost a pass of their own."""

    def scores(self, examples: Examples) -> Any:
        """(labels, classes), on a scale like log-probabilities. Column k is class k; an unseen class has −inf."""
        if (scores := self.predict(examples).scores) is None:
            raise InputError("this model gives no class scores")
        return scores

    def decode(self, examples: Examples) -> Decoded:
        """A model with nothing hidden gives 0 as the hidden value."""
        predicted = self.predict(examples)
        values = predicted.values
        best = values if predicted.scores is None else predicted.scores[np.arange(len(values)), values]
        codes = examples.by_example(values)
        return Decoded(
            codes, list(map(np.sum, examples.by_example(best))), [np.zeros_like(code, int) for code in codes]
        )

    def locate(self, examples: Examples, codes: Any) -> Any:
        """Each example's hidden value, given that it is of this class."""
        return self.decode(examples).latent

    def evidence(self, examples: Examples) -> Evidence | None:
        """Every candidate's score for every class, if `Kind.locates`. The caller adds the window."""
        return None

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that was learnt, for `Kind.restore`. They are saved without pickle."""


class Kind(ABC):
    """A kind of model. Its module imports nothing heavy at the top, since `lspray check` loads every kind."""

    name: str
    structures: tuple[str, ...]  # of the data that it can learn
    methods: Mapping[str, NamedMethod]  # a method that no other kind has selects this kind
    parameters: Mapping[str, Parameter]
    # The parameters that constrain one another, each with which of its values to check in every combination.
    corners: Mapping[str, Callable[[Any], Any]] = {}
    tasks: tuple[str, ...] = ("classification",)
    is_foreign = False  # it runs other people's compiled code, which only the end of its process can stop
    searches_unasked = False  # a method given no parameters searches the default space

    def own_parameters(self, written: dict[str, Any]) -> Mapping[str, Parameter]:
        """Those that only the method with these keys has, beside `parameters`."""
        return {}

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        """For a method of this kind with these keys held fixed. It may use the data's shape, but never its labels."""
        return DefaultSpace()

    @abstractmethod
    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        """From one trial's keys, among which may be other kinds'. A wrong value raises `BadKey`."""

    def check(self, recipe: Recipe) -> None:  # noqa: B027
        """The checks that are too slow for `resolve`, which runs for every trial."""

    def locates(self, recipe: Recipe) -> bool:
        """Whether the trained model has `evidence`."""
        return False

    def identity(self, recipe: Recipe) -> list[Any]:
        """What is hashed beside the view and the preprocessing. A new argument is left out while it has its default."""
        return [recipe.arguments]

    @abstractmethod
    def container(self, data: Dataset, view: View) -> Any:
        """The `X` of `Examples`. Nothing may be learnt here, as all folds share it."""

    def warmed(self, recipe: Recipe, data: Dataset) -> Recipe:
        """The recipe under `search.warm_start`, with the parents that it starts from."""
        return recipe

    def copies_rows(self, recipe: Recipe) -> bool:
        """Whether a fit holds its training rows in memory, which those of data on disk may be too many for."""
        return not (recipe.view.summary or recipe.streams)

    def fold_in_place(self, recipe: Recipe, examples: Any, split: Split) -> Any:
        """What the preprocessing learns, the training and the held-out examples, if this kind need not copy them."""
        return None

    def import_libraries(self, recipe: Recipe) -> None:
        """Called on a worker before a fit's clock starts."""
        if recipe.preprocessing.components:
            import_module("sklearn.kernel_approximation")

    @abstractmethod
    def train(self, recipe: Recipe, examples: Examples, threads: int, start: Trained | None) -> Trained:
        """`start` is the parent fit's model, which a kind is free to pass over."""

    @abstractmethod
    def restore(self, arguments: dict[str, Any], arrays: Arrays) -> Trained: ...


def by_code(scores: Any, present: Any) -> Any:
    """From a column for each class that is `present`, to a column for each up to the last of those."""
    table = np.full((len(scores), max(present) + 1), -np.inf)
    table[:, present] = scores
    return table


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
