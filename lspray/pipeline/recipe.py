"""A `Recipe` is everything that decides a fit but for its data. A `Kind` makes one from a trial's keys."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lspray.data.dataset import Dataset
from lspray.models.setting import Setting
from lspray.pipeline.examples import View
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, NamedMethod, Parameter
from lspray.pipeline.steps.arrange import Arrange, Layout
from lspray.pipeline.steps.base import Preprocessing
from lspray.support.files import digest

# Raise it with any change that moves a fit's result: the ledger then reuses nothing older.
SOLVER_VERSION = 1
TEMPERATURES = ("epsilon_y", "epsilon_h", "alpha", "beta")


@dataclass(frozen=True, eq=False)
class Recipe:
    """`arguments` go to the model. `hidden` says that it has a hidden variable, so that `setting` matters.

    Training starts from the fit of `parent` on the same fold, whose key is then part of the fit's.
    """

    kind: "Kind" = field(repr=False)
    view: View
    preprocessing: Preprocessing
    arguments: Arguments
    hidden: bool = False
    multiclass: str = "joint"
    parent: "Recipe | None" = None

    @property
    def model(self) -> type[Trainable]:
        return self.kind.model(self.arguments)

    @property
    def model_arguments(self) -> Arguments:
        """What `model.fit` is given."""
        if self.multiclass == "joint":
            return self.arguments
        return self.arguments | {"multiclass": self.multiclass}

    @property
    def arrange(self) -> Arrange:
        return Arrange(self.view, self.kind.layout)

    @cached_property
    def setting(self) -> Setting:
        return Setting.of(*(self.arguments[name] for name in TEMPERATURES))

    @property
    def streams(self) -> bool:
        """Whether its fits read the rows where they lie, and share their passes."""
        steps, view = self.preprocessing, self.view
        is_affine = not (steps.components or steps.context or steps.covariates or isinstance(steps.standardize, str))
        as_stored = is_affine and not (view.window or view.summary or view.convolved)
        return view.kind == "latent" and self.arguments.get("solver") == "streamed" and as_stored

    @property
    def reads_blocks(self) -> bool:
        """Whether its fits can take bags from disk a block at a time, and scale each block as it is read."""
        steps = self.preprocessing
        only_scales = not (self.view.window or steps.series_features or steps.components or steps.standardize == "rank")
        return self.kind.reads_blocks and only_scales

    @property
    def copies_rows(self) -> bool:
        """Whether a fit holds its training rows in memory, which those of data on disk may be too many for."""
        return not (self.view.summary or self.streams or self.reads_blocks)

    def identity(self) -> list[Any]:
        steps = [self.view.identity(), self.preprocessing.identity(), self.multiclass]
        return [SOLVER_VERSION, *steps, *self.kind.identity(self)]

    @cached_property
    def digest(self) -> str:
        return digest(self.identity())

    def check(self) -> None:
        """Raise what the estimator would, before any data is sent anywhere."""
        self.kind.check(self)


class Kind(ABC):
    """What a sweep file may say of one kind of model, and what that means. A kind never touches a row of data.

    Its module imports nothing heavy at the top, since `lspray check` loads every kind.
    """

    name: str
    structures: tuple[str, ...]  # of the data that it can learn
    methods: Mapping[str, NamedMethod]  # a method that no other kind has selects this kind
    parameters: Mapping[str, Parameter]
    layout = Layout.CANDIDATES
    # The parameters that constrain one another, each with which of its values to check in every combination.
    corners: Mapping[str, Callable[[Any], Any]] = {}
    tasks: tuple[str, ...] = ("classification",)
    is_foreign = False  # it runs other people's compiled code, which only the end of its process can stop
    searches_unasked = False  # a method given no parameters searches the default space
    reads_blocks = False  # its model takes a `Reader` in place of candidates in memory

    @abstractmethod
    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        """Make a recipe of one trial's keys, among which may be other kinds'. A wrong value raises `BadKey`."""

    @abstractmethod
    def model(self, arguments: Arguments) -> type[Trainable]:
        """Return the class that trains, and loads, a model with these arguments."""

    def own_parameters(self, written: dict[str, Any]) -> Mapping[str, Parameter]:
        """Return the parameters that only the method with these keys has, beside `parameters`."""
        return {}

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        """Return what to search when these keys are held fixed. It may use the data's shape, but never its labels."""
        return DefaultSpace()

    def check(self, recipe: Recipe) -> None:  # noqa: B027
        """Make the checks that are too slow for `resolve`, which runs for every trial."""

    def identity(self, recipe: Recipe) -> list[Any]:
        """Return what is hashed beside the view and the steps. A new argument is left out while it has its default."""
        return [recipe.arguments]

    def locates(self, recipe: Recipe) -> bool:
        """Say whether the trained model will have `evidence`."""
        return False

    def warmed(self, recipe: Recipe, data: Dataset) -> Recipe:
        """Return the recipe under `search.warm_start`, with the parents that it starts from."""
        return recipe
