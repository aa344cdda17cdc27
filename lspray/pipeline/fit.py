"""One fit: a pure function of the data, the split and the recipe. `fitter.py` carries it out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lspray.data.splits import Split
from lspray.metrics import Predictions
from lspray.pipeline import payload
from lspray.pipeline.outcome import Outcome
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.shuffles import Shuffles
from lspray.support.files import digest


@dataclass(frozen=True, eq=False)
class Fit:
    """`data` is the data set's digest. A split that holds nothing out asks for the model itself.

    Training starts from the result of `parent`, a fit on the same fold: by default, that of the recipe's parent.
    `keep` names the fields of `Predictions` that are needed beside the values; it changes no result, and is not hashed.
    Nor is `is_shown`, which asks for the evidence but does without it if the ledger has the fit already.
    `shuffles` asks in the same way for predictions with each column shuffled, unless `keep` names "shuffles".
    """

    data: str
    split: Split
    recipe: Recipe
    parent: "Fit | None" = None
    keep: frozenset[str] = frozenset()
    is_shown: bool = False
    shuffles: Shuffles | None = None

    def __post_init__(self) -> None:
        if self.parent is None and self.recipe.parent is not None:
            object.__setattr__(self, "parent", Fit(self.data, self.split, self.recipe.parent))

    @property
    def root(self) -> "Fit":
        return self.parent.root if self.parent else self

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def identity(self) -> list[Any]:
        return [self.data, self.split.digest, self.recipe.digest, *([self.parent.key] if self.parent else [])]

    @cached_property
    def key(self) -> str:
        return digest(self.identity())

    @property
    def source(self) -> tuple[object, ...]:
        """Fits with one source read the same `Examples`."""
        return self.data, self.recipe.view

    @property
    def fold(self) -> tuple[object, ...]:
        """Fits with one fold train on the same preprocessed rows, even if their models are of different kinds."""
        recipe = self.recipe
        arranged = recipe.view._replace(kind=""), recipe.kind.layout, recipe.reads_blocks
        return self.data, arranged, self.split.digest, recipe.preprocessing


def predictions(outcome: Outcome) -> Predictions:
    """Return what a fit predicted for its held-out examples."""
    return payload.decode(outcome.payload)
