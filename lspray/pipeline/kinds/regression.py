"""What kind `latent` is under `task: regression`: S itself is the prediction."""

import warnings
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

import lspray
from lspray.estimators.arguments import RegressorArguments
from lspray.metrics import Predictions
from lspray.pipeline.examples import Examples
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import members
from lspray.pipeline.kinds.base import Decoded, DefaultSpace
from lspray.pipeline.kinds.members import Member, Members
from lspray.pipeline.kinds.parameters import BadKey, amount
from lspray.pipeline.kinds.spaces import log_range, one_digit
from lspray.pipeline.recipe import TEMPERATURES, Recipe

_ARGUMENTS = [field.name for field in fields(RegressorArguments)]
# The methods differ in these too, but they act on the competition between classes alone.
_WITHOUT_EFFECT = {"epsilon_y", "random_state"}
# C over the middle of its range; then S near the max, smooth, near the minimum and near the mean.
_PORTFOLIO = [(1, 0.3, 2, 0.5), (10, 0.1, 10, 1), (1, 0.1, 0.5, 0), (0.1, 3, 2, 0)]


def is_regression(arguments: dict[str, Any]) -> bool:
    return "huber_delta" in arguments


def as_regression(recipe: Recipe, keys: dict[str, Any], defaults: Any) -> Recipe:
    """From the recipe that the same keys give for classes."""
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


def for_estimator(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in _ARGUMENTS} | {"alpha": float(arguments["alpha"])}


@dataclass(frozen=True)
class Regressed(Members):
    """One `LatentRegressor`, whose scores are in the target's own units."""

    def predict(self, examples: Examples) -> Predictions:
        return Predictions(self.members[0].estimator.predict(examples.X))

    def decode(self, examples: Examples) -> Decoded:
        values = self.predict(examples).values
        return Decoded(values, values, self.members[0].estimator.predict_latent(examples.X))


def train(arguments: dict[str, Any], examples: Examples) -> Regressed:
    """On the standardised target, so that C, epsilon_h and huber_delta mean the same whatever its units."""
    from sklearn.exceptions import ConvergenceWarning

    targets = np.asarray(examples.labels)
    centre, spread = float(targets.mean()), float(targets.std()) or 1.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a sweep counts these fits
        estimator = lspray.LatentRegressor(**for_estimator(arguments)).fit(examples.X, (targets - centre) / spread)
    estimator.coef_, estimator.intercept_ = estimator.coef_ * spread, estimator.intercept_ * spread + centre
    estimator.target_spread_ = spread
    return _in_own_units(estimator)


def restore(arguments: dict[str, Any], arrays: Arrays) -> Regressed:
    return _in_own_units(members.restore(lspray.LatentRegressor, for_estimator(arguments), arrays).members[0].estimator)


def _in_own_units(estimator: Any) -> Regressed:
    estimator.epsilon_h *= estimator.target_spread_
    estimator.huber_delta *= estimator.target_spread_
    return Regressed([Member(estimator)])
