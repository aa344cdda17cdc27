"""A class or a number for each example, whose hidden value picks one of its candidates or windows."""

import math
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.estimators.arguments import LatentArguments, RegressorArguments
from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples, View, each_example
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import regression
from lspray.pipeline.kinds.base import DefaultSpace, Trained
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.kinds.parameters import BadKey, Parameter, choice, one_of
from lspray.pipeline.kinds.warm import is_round, with_parents
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.summaries import summarise

_LARGE_VALUES = 2**24  # past the processor's caches, so that a pass costs a read of memory
_LARGE_BAG = 16  # candidates, so that a sketch is much smaller than the data


class Latent(LinearKind):
    name, estimator, arguments = "latent", "LatentClassifier", LatentArguments
    structures, takes = ("bags", "sequences"), ("window", "summary", "multiclass")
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
        n_rows, width = data.rows.shape
        if n_rows * width >= _LARGE_VALUES and n_rows >= _LARGE_BAG * len(data):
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

    def container(self, data: Dataset, view: View) -> Candidates:
        if view.summary:
            whole = view._replace(summary=False)
            rows = summarise(self.container(data, whole), view.summary, data.whole)
            return Candidates.listed(rows, np.arange(len(data) + 1))
        if view.window:
            return Candidates.windows(each_example(data), *view.window)
        return Candidates.listed(data.rows, data.offsets)

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        space = super().default_space(method, keys, data)
        return regression.regression_space(space) if data.is_regression else space

    def check(self, recipe: Recipe) -> None:
        if regression.is_regression(recipe.arguments):
            return RegressorArguments(**regression.for_estimator(recipe.arguments)).check_arguments()
        return super().check(recipe)

    def identity(self, recipe: Recipe) -> list[Any]:
        return regression.identity(recipe) if regression.is_regression(recipe.arguments) else super().identity(recipe)

    def import_libraries(self, recipe: Recipe) -> None:
        super().import_libraries(recipe)
        if regression.is_regression(recipe.arguments):
            import_module("lspray.estimators.regressor")

    def train(self, recipe: Recipe, examples: Examples, threads: int, start: Trained | None) -> Trained:
        if regression.is_regression(recipe.arguments):
            return regression.train(recipe.arguments, examples)
        return super().train(recipe, examples, threads, start)

    def restore(self, arguments: dict[str, Any], arrays: Arrays) -> Trained:
        return (regression.restore if regression.is_regression(arguments) else super().restore)(arguments, arrays)


def _streamed(recipe: Recipe) -> Recipe:
    """With that solver in place of the default, where it can read the rows as they are stored."""
    changed = replace(recipe, arguments=recipe.arguments | {"solver": "streamed"})
    return changed if recipe.arguments["solver"] == "cccp" and recipe.hidden and changed.streams else recipe
