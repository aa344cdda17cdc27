"""`bag_forest` and `instance_forest` look inside bags, or at windows. `series_forest` looks at whole series."""

import math
from collections.abc import Mapping
from typing import Any

from scipy import sparse

from lspray.data.dataset import Dataset
from lspray.errors import BadKey
from lspray.pipeline.adapters.forests import BagForest, InstanceForest, SeriesForest
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.parameters import (
    PREPROCESSING,
    SERIES_STEPS,
    amount,
    count,
    preprocessing,
    series_features,
    view_of,
)
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, NamedMethod, Parameter
from lspray.pipeline.recipe import Kind, Recipe
from lspray.pipeline.steps.arrange import Layout
from lspray.pipeline.steps.categories import feature_count

_USUAL_INTERVALS = 5000
_SHARED = {
    "tries": Parameter(None, "whole", optional=True),
    "min_samples_leaf": Parameter(1, "whole"),
    "window": Parameter(None, "fixed"),
    "class_weight": Parameter(None, "mapping"),
}


class _Forest(Kind):
    structures = ("bags", "sequences")
    tasks = ("classification", "regression")
    searches_unasked = True
    least_tries = 1

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        if sparse.issparse(data.rows):
            raise BadKey("method", f"{self.name} needs dense features, and these are sparse; use forest or logistic")
        arguments: Arguments = {"random_state": seed}
        for name, parameter in self.parameters.items():
            if parameter.type == "whole" and name not in SERIES_STEPS:
                default = self.usual_tries(keys, data) if name == "tries" else parameter.default
                arguments[name] = count(name, default if keys.get(name) is None else keys[name])
        if data.classes:
            weights = {"class_weight": keys.get("class_weight")}
            arguments |= weights | class_arguments(weights, data.classes, "joint")
        steps = preprocessing({"standardize": False}, data, seed)  # trees are the same on any scale
        return Recipe(self, view_of(self.name, data, steps, keys.get("window")), steps, arguments)

    def usual_tries(self, keys: dict[str, Any], data: Dataset) -> int:
        """Return the square root of the number of a candidate's features."""
        window = keys.get("window") or {}
        width = feature_count(data) * (window.get("pool") or window.get("length") or 1)
        return max(self.least_tries, round(math.sqrt(width)))


class BagForestKind(_Forest):
    name = "bag_forest"
    methods: Mapping[str, NamedMethod] = {name: NamedMethod()}
    parameters = {"n_estimators": Parameter(300, "whole")} | _SHARED
    least_tries = 8  # a feature offers many splits, one for each share of the rows

    def model(self, arguments: Arguments) -> type[Trainable]:
        return BagForest

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        tries = self.usual_tries(keys, data)
        axes = {"tries": [tries, 4 * tries], "min_samples_leaf": [1, 3]}
        settings = (tries, 1), (4 * tries, 1), (tries, 3)
        return DefaultSpace(axes, [dict(zip(axes, setting, strict=True)) for setting in settings])


class InstanceForestKind(_Forest):
    name = "instance_forest"
    methods: Mapping[str, NamedMethod] = {name: NamedMethod()}
    parameters = _SHARED | {
        "n_estimators": Parameter(100, "whole"),
        "max_rows": Parameter(10_000, "whole"),
        "sharpness": Parameter(5.0, "real"),
    }

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        recipe = super().resolve(keys, data, seed)
        default = self.parameters["sharpness"].default if data.classes else 0
        sharpness = float(amount("sharpness", keys.get("sharpness", default)))
        if sharpness and not data.classes:
            raise BadKey("sharpness", "a number is pooled by the mean of its rows, so sharpness must be 0")
        has_candidates = recipe.view.window is not None or data.rows.shape[0] > len(data)
        arguments = recipe.arguments | {"sharpness": sharpness}
        return Recipe(self, recipe.view, recipe.preprocessing, arguments, hidden=has_candidates)

    def model(self, arguments: Arguments) -> type[Trainable]:
        return InstanceForest

    def locates(self, recipe: Recipe) -> bool:
        return recipe.hidden

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        if not data.classes:
            return DefaultSpace({"min_samples_leaf": [5, 1, 20]}, [{"min_samples_leaf": 5}])
        axes = {"sharpness": [0, 5, 25], "min_samples_leaf": [1, 5]}
        settings = (5, 1), (25, 1), (0, 1), (25, 5)
        return DefaultSpace(axes, [dict(zip(axes, setting, strict=True)) for setting in settings])


class SeriesForestKind(_Forest):
    name = "series_forest"
    layout = Layout.TABLE
    methods: Mapping[str, NamedMethod] = {name: NamedMethod()}
    parameters: Mapping[str, Parameter] = {
        "n_estimators": Parameter(300, "whole"),
        **{key: _SHARED[key] for key in ("tries", "min_samples_leaf", "class_weight")},
        **{key: PREPROCESSING[key] for key in SERIES_STEPS},
    }

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        keys = _with_series_features(keys)
        steps = preprocessing({"standardize": False} | {key: keys.get(key) for key in SERIES_STEPS}, data, seed)
        return Recipe(self, view_of(self.name, data, steps), steps, super().resolve(keys, data, seed).arguments)

    def usual_tries(self, keys: dict[str, Any], data: Dataset) -> int:
        """Return a tenth of the features, as QUANT tries."""
        return max(1, series_features(keys) // 10)

    def model(self, arguments: Arguments) -> type[Trainable]:
        return SeriesForest


def _with_series_features(keys: dict[str, Any]) -> dict[str, Any]:
    return keys if any(keys.get(key) for key in SERIES_STEPS) else keys | {"intervals": _USUAL_INTERVALS}
