"""What kind `latent` is under `task: regression`: S itself is the prediction."""

from dataclasses import fields, replace
from typing import Any

from lspray.errors import BadKey
from lspray.estimators.arguments import RegressorArguments
from lspray.pipeline.kinds.parameters import amount
from lspray.pipeline.kinds.spaces import log_range, one_digit
from lspray.pipeline.parameters import DefaultSpace
from lspray.pipeline.recipe import TEMPERATURES, Recipe

_ARGUMENTS = [field.name for field in fields(RegressorArguments)]
# The methods differ in these too, but they act on the competition between classes alone.
_WITHOUT_EFFECT = {"epsilon_y", "random_state"}
# C over the middle of its range; then S near the max, smooth, near the minimum and near the mean.
_PORTFOLIO = [(1, 0.3, 2, 0.5), (10, 0.1, 10, 1), (1, 0.1, 0.5, 0), (0.1, 3, 2, 0)]


def is_regression(arguments: dict[str, Any]) -> bool:
    return "huber_delta" in arguments


def as_regression(recipe: Recipe, keys: dict[str, Any], defaults: Any) -> Recipe:
    """Turn the recipe that these keys would give for classes into one for numbers."""
    for key in (key for key in defaults if key not in _ARGUMENTS and key not in _WITHOUT_EFFECT):
        if keys.get(key, defaults[key]) != defaults[key]:
            raise BadKey(key, f"{key} does not apply to task: regression")
    if recipe.multiclass != "joint":
        raise BadKey("multiclass", "multiclass does not apply to task: regression")
    loss = "squared" if keys.get("loss", "none") == "none" else keys["loss"]
    delta = amount("huber_delta", keys.get("huber_delta", 1.0)) if loss == "huber" else 1.0
    given = recipe.arguments | {"loss": loss, "huber_delta": delta}
    return replace(recipe, arguments={name: given[name] for name in _ARGUMENTS} | {"epsilon_y": 1.0})


def regression_space(space: DefaultSpace) -> DefaultSpace:
    """A noisy target needs a stronger penalty than classes do, and may follow the lowest score."""
    middle = space.portfolio[0]["C"] / 3
    axes = {key: axis for key, axis in space.axes.items() if key != "epsilon_y"} | {"C": log_range(middle, 300)}
    portfolio = [
        {**point, "C": one_digit(middle * factor), "epsilon_h": epsilon_h, "alpha": alpha, "beta": beta}
        for point, (factor, epsilon_h, alpha, beta) in zip(space.portfolio, _PORTFOLIO, strict=False)
    ]
    return DefaultSpace(axes, portfolio)


def identity(recipe: Recipe) -> list[Any]:
    return [{name: value for name, value in recipe.arguments.items() if name not in TEMPERATURES}, recipe.setting]
