"""What kind `latent` is for regression and survival, where S itself is the prediction."""

from dataclasses import fields, replace
from typing import Any

from lspray.data.task import Task
from lspray.errors import BadKey
from lspray.estimators.arguments import PooledArguments, RegressorArguments
from lspray.pipeline.kinds.parameters import amount
from lspray.pipeline.kinds.spaces import log_range, one_digit
from lspray.pipeline.parameters import DefaultSpace
from lspray.pipeline.recipe import TEMPERATURES, Recipe

# The methods differ in these too, but they act on the competition between classes alone.
_WITHOUT_EFFECT = {"epsilon_y", "random_state"}
_STRONGER_PENALTY = {Task.NUMBERS: 3, Task.SURVIVAL: 30}  # than for classes, in the middle of C's range
# C over the middle of its range; then S near the max, smooth, near the minimum and near the mean.
_PORTFOLIO = [(1, 0.3, 2, 0.5), (10, 0.1, 10, 1), (1, 0.1, 0.5, 0), (0.1, 3, 2, 0)]


def is_regression(arguments: dict[str, Any]) -> bool:
    return "huber_delta" in arguments


def is_survival(arguments: dict[str, Any]) -> bool:
    return arguments["loss"] == "cox"


def as_regression(recipe: Recipe, keys: dict[str, Any], defaults: Any) -> Recipe:
    """Turn the recipe that these keys would give for classes into one for numbers."""
    names = [field.name for field in fields(RegressorArguments)]
    _refuse_other_keys(recipe, keys, defaults, names, "task: regression")
    loss = "squared" if keys.get("loss", "none") == "none" else keys["loss"]
    delta = amount("huber_delta", keys.get("huber_delta", 1.0)) if loss == "huber" else 1.0
    given = recipe.arguments | {"loss": loss, "huber_delta": delta}
    return replace(recipe, arguments={name: given[name] for name in names} | {"epsilon_y": 1.0})


def as_survival(recipe: Recipe, keys: dict[str, Any], defaults: Any) -> Recipe:
    """Turn the recipe that these keys would give for classes into one for the time to an event."""
    names = [field.name for field in fields(PooledArguments)]
    # A method such as hcrf fixes loss at none, which asks for no margin between classes.
    given = {key: value for key, value in keys.items() if (key, value) != ("loss", "none")}
    _refuse_other_keys(recipe, given, defaults, names, "survival")
    arguments = {name: recipe.arguments[name] for name in names}
    return replace(recipe, arguments=arguments | {"epsilon_y": 1.0, "loss": "cox"})


def _refuse_other_keys(recipe: Recipe, keys: dict[str, Any], defaults: Any, names: list[str], task: str) -> None:
    """Refuse a value for an argument of the classifier that is not among `names`."""
    for key, default in defaults.items():
        if key not in names and key not in _WITHOUT_EFFECT and keys.get(key, default) != default:
            raise BadKey(key, f"{key} does not apply to {task}")
    if recipe.multiclass != "joint":
        raise BadKey("multiclass", f"multiclass does not apply to {task}")


def pooled_space(space: DefaultSpace, task: Task) -> DefaultSpace:
    """Adapt the space for classes. A noisy target needs a stronger penalty, and may follow the lowest score."""
    middle = space.portfolio[0]["C"] / _STRONGER_PENALTY[task]
    axes = {key: axis for key, axis in space.axes.items() if key != "epsilon_y"} | {"C": log_range(middle, 300)}
    portfolio = [
        {**point, "C": one_digit(middle * factor), "epsilon_h": epsilon_h, "alpha": alpha, "beta": beta}
        for point, (factor, epsilon_h, alpha, beta) in zip(space.portfolio, _PORTFOLIO, strict=False)
    ]
    return DefaultSpace(axes, portfolio)


def identity(recipe: Recipe) -> list[Any]:
    return [{name: value for name, value in recipe.arguments.items() if name not in TEMPERATURES}, recipe.setting]
