"""`lightgbm`: boosted trees for tables, with the `boosters` extra."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from lspray.data.dataset import Dataset
from lspray.errors import BadKey
from lspray.pipeline.adapters.lightgbm import ADVICE, LightGbmModel
from lspray.pipeline.examples import View
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.parameters import amount, choice, count, one_of, preprocessing
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, NamedMethod, Parameter
from lspray.pipeline.recipe import Kind, Recipe

# The names are LightGBM's.
_COUNTS = {"n_estimators": 300, "num_leaves": 12, "min_data_in_leaf": 5}
_SHARES = {"learning_rate": 0.04, "feature_fraction_bynode": 0.4, "bagging_fraction": 0.8}
_MOST_LEAVES = 131_072


class LightGbm(Kind):
    name = "lightgbm"
    structures = ("bags",)
    tasks = ("classification", "regression")
    is_foreign = True
    searches_unasked = True
    methods: Mapping[str, NamedMethod] = {name: NamedMethod()}
    parameters: Mapping[str, Parameter] = {
        **{name: Parameter(default, "whole") for name, default in _COUNTS.items()},
        **{name: Parameter(default, "real") for name, default in _SHARES.items()},
        "lambda_l2": Parameter(1.0, "real"),
        "extra_trees": one_of(False, True),
        "class_weight": Parameter(None, "mapping"),
    }

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        if data.rows.shape[0] > len(data):
            raise BadKey("method", "lightgbm takes a table, with one row for each example; for bags use boosting")
        arguments: Arguments = {
            "settings": self._settings(keys) | {"seed": seed % 2**31},
            "categorical": [j for j, names in enumerate(data.categories or ()) if names is not None],
            "version": _version(),
        }
        if data.classes:
            weights = {"class_weight": keys.get("class_weight")}
            arguments |= weights | class_arguments(weights, data.classes, "joint")
        steps = preprocessing({"standardize": False}, data, seed)._replace(keeps_columns=True)
        return Recipe(self, View(self.name, data.structure), steps, arguments)

    def _settings(self, keys: dict[str, Any]) -> dict[str, Any]:
        given = {name: keys.get(name, parameter.default) for name, parameter in self.parameters.items()}
        settings: dict[str, Any] = {name: count(name, given[name]) for name in _COUNTS}
        settings |= {name: float(amount(name, given[name])) for name in (*_SHARES, "lambda_l2")}
        for name in _SHARES:
            if not 0 < settings[name] <= 1:
                raise BadKey(name, f"{name} must be above 0, and at most 1; got {settings[name]}")
        if not 2 <= settings["num_leaves"] <= _MOST_LEAVES:
            raise BadKey("num_leaves", f"num_leaves must be from 2 to {_MOST_LEAVES}; got {settings['num_leaves']}")
        return settings | {"extra_trees": choice(self.parameters, keys, "extra_trees")}

    def model(self, arguments: Arguments) -> type[Trainable]:
        return LightGbmModel

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        """More rows bear more leaves."""
        leaves = min(max(round(len(data) ** 0.5 / 3), 4), 127)
        axes = {
            "learning_rate": {"low": 0.01, "high": 0.2, "log": True},
            "num_leaves": {"low": 3, "high": 4 * leaves, "log": True},
            "min_data_in_leaf": {"low": 2, "high": 40, "log": True},
            "feature_fraction_bynode": {"low": 0.1, "high": 1.0, "log": True},
            "extra_trees": [False, True],
        }
        settings = (
            (0.04, leaves, 5, 0.4, False),
            (0.06, 2 * leaves, 5, 0.5, True),
            (0.08, leaves, 20, 0.7, False),
            (0.02, max(3, leaves // 2), 10, 0.3, False),
        )
        return DefaultSpace(axes, [dict(zip(axes, setting, strict=True)) for setting in settings])


@cache
def _version() -> str:
    try:
        return str(import_module("lightgbm").__version__)
    except (ImportError, OSError) as error:
        raise BadKey("method", f"lightgbm needs the library of that name ({error}); {ADVICE}") from None
