"""A class, a number or a risk for each example, whose hidden value picks one of its candidates or windows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.errors import BadKey
from lspray.estimators.arguments import LatentArguments, PooledArguments, RegressorArguments
from lspray.pipeline.adapters.linear import LatentModel, RegressionModel
from lspray.pipeline.adapters.survival import SurvivalModel
from lspray.pipeline.examples import View
from lspray.pipeline.kinds import regression
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.kinds.parameters import PREPROCESSING, choice, one_of
from lspray.pipeline.kinds.warm import is_round, with_parents
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, NamedMethod, Parameter
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.steps.categories import feature_count

_LARGE_VALUES = 2**24  # past the processor's caches, so that a pass costs a read of memory
_MEAN = ("mean",)
_LARGE_BAG = 16  # candidates, so that a sketch is much smaller than the data


class Latent(LinearKind):
    name = "latent"
    model_class = LatentModel
    arguments = LatentArguments
    structures = ("bags", "sequences")
    takes = ("window", "summary", "multiclass")
    tasks: tuple[str, ...] = ("classification", "regression", "survival")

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
        if data.task is Task.SURVIVAL:
            return regression.as_survival(recipe, keys, self.defaults)
        if recipe.arguments["solver"] == "streamed" and recipe.view.window and not recipe.view.convolved:
            raise BadKey("solver", "solver 'streamed' takes bags, and not the windows of sequences")
        return _streamed(recipe) if data.on_disk else recipe

    def warmed(self, recipe: Recipe, data: Dataset) -> Recipe:
        if data.task is not Task.CLASSES:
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
        if regression.is_survival(arguments):
            return SurvivalModel
        return RegressionModel if regression.is_regression(arguments) else LatentModel

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        space = super().default_space(method, keys, data)
        return space if data.task is Task.CLASSES else regression.pooled_space(space, data.task)

    def check(self, recipe: Recipe) -> None:
        if regression.is_regression(recipe.arguments):
            return RegressorArguments(**RegressionModel.for_estimator(recipe.arguments)).check_arguments()
        if regression.is_survival(recipe.arguments):
            return PooledArguments(**SurvivalModel.for_estimator(recipe.arguments)).check_arguments()
        return super().check(recipe)

    def identity(self, recipe: Recipe) -> list[Any]:
        return super().identity(recipe) if recipe.model is LatentModel else regression.identity(recipe)


class Cox(Latent):
    """Cox's model with a ridge penalty, on a table's columns or on a summary of each bag or series."""

    name = "cox"
    tasks = ("survival",)
    methods: Mapping[str, NamedMethod] = {"cox": NamedMethod()}
    searches_unasked = True

    def __init__(self) -> None:
        own = {key: self.parameters[key] for key in ("C", "tol", "max_iter")}
        self.parameters = own | PREPROCESSING | {"summary": Parameter(_MEAN, "names")}

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        own = {key: value for key, value in keys.items() if key in self.parameters}
        if data.rows.shape[0] == len(data):
            own["summary"] = False
        elif not own.setdefault("summary", _MEAN):
            raise BadKey("summary", "cox takes one vector for each example, so bags need a summary; or use uf")
        recipe = Latent().resolve(own, data, seed)
        return replace(recipe, kind=self, view=recipe.view._replace(kind=self.name))


def _streamed(recipe: Recipe) -> Recipe:
    """Return the recipe with that solver in place of the default, where it can read the rows as they are stored."""
    changed = replace(recipe, arguments=recipe.arguments | {"solver": "streamed"})
    return changed if recipe.arguments["solver"] == "cccp" and recipe.hidden and changed.streams else recipe
