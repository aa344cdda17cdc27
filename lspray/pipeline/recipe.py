"""Everything that decides a fit, but for its data: resolved, checked and hashable."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lspray.models.setting import Setting
from lspray.pipeline.examples import View
from lspray.pipeline.features import Preprocessing
from lspray.support.files import digest

if TYPE_CHECKING:
    from lspray.pipeline.kinds.base import Kind

# Raise it with any change that moves a fit's result: the ledger then reuses nothing older.
SOLVER_VERSION = 1
TEMPERATURES = ("epsilon_y", "epsilon_h", "alpha", "beta")


@dataclass(frozen=True, eq=False)
class Recipe:
    """In `arguments`, which go to the estimator, classes are positions in the data's `classes`.

    `hidden` says that the model has a hidden variable, so that `setting` matters. Training starts from the fit of
    `parent` on the same fold, whose key is then part of the fit's.
    """

    view: View
    preprocessing: Preprocessing
    multiclass: str
    arguments: dict[str, Any]
    hidden: bool
    parent: "Recipe | None" = None

    @property
    def kind(self) -> "Kind":
        from lspray.pipeline.kinds import KINDS

        return KINDS[self.view.kind]

    @cached_property
    def setting(self) -> Setting:
        return Setting.of(*(self.arguments[name] for name in TEMPERATURES))

    @property
    def streams(self) -> bool:
        """Whether its fits read the rows where they lie, and share their passes."""
        steps, view = self.preprocessing, self.view
        is_affine = not (steps.components or steps.context or isinstance(steps.standardize, str))
        as_stored = is_affine and not (view.window or view.summary or view.convolved)
        return self.view.kind == "latent" and self.arguments.get("solver") == "streamed" and as_stored

    def identity(self) -> list[Any]:
        steps = [self.view.identity(), self.preprocessing.identity(), self.multiclass]
        return [SOLVER_VERSION, *steps, *self.kind.identity(self)]

    @cached_property
    def digest(self) -> str:
        return digest(self.identity())

    def check(self) -> None:
        """Raise what the estimator would, before any data is sent anywhere."""
        self.kind.check(self)
