"""Which fit a latent model starts from under `search.warm_start`.

The parent follows from the recipe and the data's shape alone. It depends on no other trial, so a wider grid, another
sampler or another order keeps every key, and the winner's refit starts as its trial did.

It is the same setting at the next lower power of ten in C. That stops at the power nearest 30n/D, because fits far
below it average over the candidates and would trap their children there. From that point, while a is finite and above
30, the parent has ten times the temperatures. On small data, temperatures drawn from a range get no parent.
"""

import math
from dataclasses import replace

from lspray.models.setting import rounded
from lspray.pipeline.recipe import Recipe

_SHARP = 30  # above this a, a fit ends near the one with a tenth of a and b
_MOST_DECADES = 6


def with_parents(recipe: Recipe, lowest: float) -> Recipe:
    """Start from the next lower power of ten in C; at C ≤ `lowest`, a power of ten, from ten times the temperatures."""
    arguments, (epsilon_y, a, _) = recipe.arguments, recipe.setting
    if arguments["C"] > lowest:
        decade = min(math.ceil(rounded(math.log10(arguments["C"]))) - 1, round(math.log10(lowest)) + _MOST_DECADES)
        changes = {"C": rounded(10.0**decade)}
    elif _SHARP < a <= _SHARP * 10**_MOST_DECADES:
        tied = math.isclose(epsilon_y * a, 1)  # as in the method `epsilon`
        changes = {"epsilon_h": 10 * arguments["epsilon_h"], "epsilon_y": 10 * epsilon_y if tied else epsilon_y}
    else:
        return recipe
    return replace(recipe, parent=with_parents(replace(recipe, arguments=arguments | changes), lowest))


def is_round(recipe: Recipe) -> bool:
    """Say whether the temperatures look chosen from a list, so that other trials share them and their parents."""
    return all(value == float(f"{value:.4g}") for value in recipe.setting)
