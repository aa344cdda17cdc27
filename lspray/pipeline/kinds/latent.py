"""A class or a number for each example, whose hidden value picks one of its candidates or windows."""

import math
from dataclasses import replace
from typing import Any

from lspray.data.dataset import Dataset
from lspray.errors import BadKey
from lspray.estimators.arguments import LatentArguments, RegressorArguments
from lspray.pipeline.adapters.linear import LatentModel, RegressionModel
from lspray.pipeline.examples import View
from lspray.pipeline.kinds import regression
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.kinds.parameters import choice, one_of
from lspray.pipeline.kinds.warm import is_round, with_parents
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, Parameter
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.steps.categories import feature_count

_LARGE_VALUES = 2**24  # past the processor's caches, so that a pass costs a read of memory
_LARGE_BAG = 16  # candidates, so that a sketch is much smaller than the data


class Latent(LinearKind):
    name = "latent"
    model_class = LatentModel
    arguments = LatentArguments
    structures = ("bags", "sequences")
    takes = ("window", "summary", "multiclass")
    tasks = ("classification", "regression")

    def __init__(self) -> None:
        own = {"huber_delta": Parameter(1.0, "real", needs=("loss", "huber")), "context": one_of(False, True)}
        self.parameters = {**self.parameters, **own}

    def has_hidden(self, view: View, arguments: dict[str, Any], data: Dataset) -> bool:
        return not view.summary and (view.window is not None or data.rows.shape[0] > len(data))

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        recipe = super().resolve(keys, data, seed)
        if choice(self.parameters, keys, "context") and recipe.hidden:
            recipe = replace(recipe, preprocessing=recipe.preprocessing._replace(context=True))
        if data.is_regression:
            return regression.as_regression(recipe, keys, self.defaults)
        if recipe.arguments["solver"] == "streamed" and recipe.view.window and not recipe.view.convolved:
            raise BadKey("solver", "solver 'streamed' takes bags, and not the windows of sequences")
        return _streamed(recipe) if data.on_disk else recipe

    def warmed(self, recipe: Recipe, data: Dataset) -> Recipe:
        if data.is_regression:
            return recipe
        n_rows, width = data.rows.shape[0], feature_count(data)
        if n_rows * width >= _LARGE_VALUES and n_rows >= _LARGE_BAG * len(data) and data.categories is None:
            recipe = _streamed(recipe)
        if not recipe.hidden or not (recipe.streams or is_round(recipe)):
            return recipe
        # The middle of C's default range. A fit far below it averages over the candidates, and its children would too.
        length, _, pool = recipe.view.window or (1, 1, None)
        steps = recipe.preprocessing
        square = 1 if steps.components else steps.convolutions or width * (pool or length)
        return with_parents(recipe, 10.0 ** round(math.log10(30 * len(data) / square)))

    def locates(self, recipe: Recipe) -> bool:
        return recipe.hidden

    def model(self, arguments: Arguments) -> type[Trainable]:
        return RegressionModel if regression.is_regression(arguments) else LatentModel

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        space = super().default_space(method, keys, data)
        return regression.regression_space(space) if data.is_regression else space

    def check(self, recipe: Recipe) -> None:
        if regression.is_regression(recipe.arguments):
            return RegressorArguments(**RegressionModel.for_estimator(recipe.arguments)).check_arguments()
        return super().check(recipe)

    def identity(self, recipe: Recipe) -> list[Any]:
        return regression.identity(recipe) if regression.is_regression(recipe.arguments) else super().identity(recipe)


def _streamed(recipe: Recipe) -> Recipe:
    """Return the recipe with that solver in place of the default, where it can read the rows as they are stored."""
    changed = replace(recipe, arguments=recipe.arguments | {"solver": "streamed"})
    return changed if recipe.arguments["solver"] == "cccp" and recipe.hidden and changed.streams else recipe
