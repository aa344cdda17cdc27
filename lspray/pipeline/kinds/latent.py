"""A class for each example, whose hidden value picks one of its candidates or windows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.estimators.arguments import LatentArguments
from lspray.models.inputs import Candidates
from lspray.pipeline.examples import View, each_example
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.kinds.parameters import BadKey
from lspray.pipeline.kinds.warm import is_round, with_parents
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.summaries import summarise

_LARGE_VALUES = 2**24  # past the processor's caches, so that a pass costs a read of memory
_LARGE_BAG = 16  # candidates, so that a sketch is much smaller than the data


class Latent(LinearKind):
    name, estimator, arguments = "latent", "LatentClassifier", LatentArguments
    structures, takes = ("bags", "sequences"), ("window", "summary", "multiclass")

    def has_hidden(self, view: View, arguments: dict[str, Any], data: Dataset) -> bool:
        return not view.summary and (view.window is not None or data.rows.shape[0] > len(data))

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        recipe = super().resolve(keys, data, seed)
        if recipe.arguments["solver"] == "streamed" and recipe.view.window and not recipe.view.convolved:
            raise BadKey("solver", "solver 'streamed' takes bags, and not the windows of sequences")
        return _streamed(recipe) if data.on_disk else recipe

    def warmed(self, recipe: Recipe, data: Dataset) -> Recipe:
        n_rows, width = data.rows.shape
        if n_rows * width >= _LARGE_VALUES and n_rows >= _LARGE_BAG * len(data):
            recipe = _streamed(recipe)
        if not recipe.hidden or not (recipe.streams or is_round(recipe)):
            return recipe
        # C weighs the mean loss, so the C at which the loss starts to count grows with the data.
        length, _, pool = recipe.view.window or (1, 1, None)
        steps = recipe.preprocessing
        square = 1 if steps.components else steps.convolutions or width * (pool or length)
        return with_parents(recipe, 10.0 ** round(math.log10(3 * len(data) / square)))

    def container(self, data: Dataset, view: View) -> Candidates:
        if view.summary:
            whole = view._replace(summary=False)
            rows = summarise(self.container(data, whole), view.summary, data.whole)
            return Candidates.listed(rows, np.arange(len(data) + 1))
        if view.window:
            return Candidates.windows(each_example(data), *view.window)
        return Candidates.listed(data.rows, data.offsets)


def _streamed(recipe: Recipe) -> Recipe:
    """With that solver in place of the default, where it can read the rows as they are stored."""
    changed = replace(recipe, arguments=recipe.arguments | {"solver": "streamed"})
    return changed if recipe.arguments["solver"] == "cccp" and recipe.hidden and changed.streams else recipe
