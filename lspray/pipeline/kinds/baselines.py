"""The built-in rivals: scikit-learn's estimators, each with a default search space."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.errors import BadKey
from lspray.pipeline.adapters.foreign import BaselineModel, find_class
from lspray.pipeline.adapters.survival import HazardRegression
from lspray.pipeline.kinds.foreign import Foreign, summary_of
from lspray.pipeline.kinds.parameters import series_features
from lspray.pipeline.kinds.spaces import log_range, one_digit, with_kernel_width
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, NamedMethod
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.steps.categories import feature_count

_DENSE_WIDTH = 100  # boosting takes no sparse features, and gets this many of their principal directions
_DEFAULTS: dict[str, dict[str, Any]] = {
    "LogisticRegression": {"max_iter": 1000},
    "ExtraTreesClassifier": {"n_estimators": 300},
    "ExtraTreesRegressor": {"n_estimators": 300, "max_features": 0.33},
    "HistGradientBoostingClassifier": {"min_samples_leaf": 5, "max_bins": 63},
    "HistGradientBoostingRegressor": {"min_samples_leaf": 5, "max_bins": 63},
}


@dataclass(frozen=True)
class Shape:
    """The size of the table that an estimator will see. `length` is about the squared length of a row."""

    rows: int
    length: float
    is_sparse: bool


@dataclass(eq=False)
class Baseline(Foreign):
    """The classes are named below `sklearn`. `sparse` stands in for the classifier on sparse features."""

    name: str = field()
    classifier: str
    regressor: str | None
    space: Callable[[Shape], DefaultSpace]
    sparse: str | None = None
    searches_unasked = True

    def __post_init__(self) -> None:
        self.methods = {self.name: NamedMethod()}
        self.parameters = {key: value for key, value in Foreign.parameters.items() if not key.startswith("estimator")}

    def class_name(self, keys: dict[str, Any], data: Dataset) -> str:
        if data.task is Task.SURVIVAL and self.name not in _FOR_SURVIVAL:
            raise BadKey("method", f"{self.name} does not apply to survival; use cox, forest or boosting")
        if not (name := self.classifier if data.classes else self.regressor):
            raise BadKey("method", f"{self.name} is a classifier; for task: regression use ridge")
        return f"sklearn.{self.sparse if self.sparse and hasattr(data.rows, 'nnz') else name}"

    def classes(self, written: dict[str, Any]) -> list[Any]:
        return [find_class(f"sklearn.{name}").member for name in (self.sparse, self.regressor, self.classifier) if name]

    def defaults(self, name: str) -> dict[str, Any]:
        return dict(_DEFAULTS.get(name.rpartition(".")[2], {}))

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        space = self.space
        if data.task is Task.SURVIVAL and self.name in _FOR_SURVIVAL:
            space = _FOR_SURVIVAL[self.name].space
        return with_kernel_width(space(_shape(keys, data)), keys, data)

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        recipe = super().resolve(keys, data, seed)
        if data.task is Task.SURVIVAL:
            recipe.arguments["arguments"] |= _FOR_SURVIVAL[self.name].defaults | (keys.get("arguments") or {})
        if recipe.arguments["form"] == "bags":
            raise BadKey("summary", f"{self.name} takes one vector for each example, so bags need a summary")
        if self.name == "boosting" and hasattr(data.rows, "nnz"):
            recipe.arguments["dense_width"] = min(_DENSE_WIDTH, data.rows.shape[1] - 1)
            if recipe.arguments.get("class_weight") is not None:
                recipe.arguments["weighting"] = "last step"  # ledgers hold fits without this, whose weights were lost
        return recipe

    def model(self, arguments: Arguments) -> type[Trainable]:
        return HazardRegression if arguments.get("task") == "survival" else BaselineModel


def _shape(keys: dict[str, Any], data: Dataset) -> Shape:
    rows, width = data.rows.shape[0], feature_count(data)
    if hasattr(data.rows, "nnz"):
        return Shape(rows, max(1, data.rows.nnz / rows), True)
    if count := series_features(keys):
        return Shape(len(data), 1 if keys.get("feature_map") == "nystroem" else count, False)
    window, summary = keys.get("window") or {}, summary_of(keys, data)
    width *= window.get("pool") or window.get("length") or 1
    if keys.get("feature_map") == "nystroem":
        width = 1
    if data.structure not in ("bags", "sequences") or not (window or rows > len(data)):
        return Shape(rows, width, False)
    return Shape(len(data), width * (2 if summary is True else len(summary) if summary else rows / len(data)), False)


def _nothing(shape: Shape) -> DefaultSpace:
    return DefaultSpace()


def _penalty(name: str, middle: float, factors: tuple[float, ...]) -> DefaultSpace:
    return DefaultSpace({name: log_range(middle, 300)}, [{name: one_digit(middle * factor)} for factor in factors])


def _logistic(shape: Shape) -> DefaultSpace:
    return _penalty("C", 30 / shape.length, (1, 0.1, 10, 0.01))


def _ridge(shape: Shape) -> DefaultSpace:
    return _penalty("alpha", shape.length / 10, (1, 10, 0.03, 100))


def _svm(shape: Shape) -> DefaultSpace:
    if shape.is_sparse:
        return _penalty("C", 5 / shape.length, (1, 0.1, 10))
    gamma = 1 / shape.length
    portfolio = [{"C": C, "gamma": one_digit(gamma * factor)} for C, factor in ((10, 1), (30, 0.2), (3, 3), (1, 0.5))]
    return DefaultSpace({"C": {"low": 0.1, "high": 1000, "log": True}, "gamma": log_range(gamma, 30)}, portfolio)


def _forest(shape: Shape) -> DefaultSpace:
    axes: Mapping[str, Any] = {"max_features": ["sqrt", 0.3, "log2"], "min_samples_leaf": [1, 3]}
    if shape.is_sparse:
        axes = {"max_features": ["sqrt", "log2"]}
    return DefaultSpace(axes, [{"max_features": share, "min_samples_leaf": 1} for share in axes["max_features"]])


def _boosting(shape: Shape) -> DefaultSpace:
    leaf = max(2, min(20, shape.rows // 30))
    axes = {
        "learning_rate": {"low": 0.02, "high": 0.3, "log": True},
        "max_leaf_nodes": {"low": 4, "high": 63, "log": True},
        "min_samples_leaf": {"low": 2, "high": 3 * leaf, "log": True},
        "max_features": {"low": 0.05, "high": 1.0, "log": True},
    }
    settings = (0.1, 15, leaf, 0.3), (0.15, 4, leaf, 0.1), (0.06, 31, leaf, 0.5)
    return DefaultSpace(axes, [dict(zip(axes, setting, strict=True)) for setting in settings])


def _survival_forest(shape: Shape) -> DefaultSpace:
    """A leaf's ratio of hazards needs several events, so the leaves are larger than for classes."""
    axes = {"max_features": ["sqrt", 0.5], "min_samples_leaf": [3, 8, 20]}
    settings = (0.5, 8), ("sqrt", 3), (0.5, 20)
    return DefaultSpace(axes, [dict(zip(axes, setting, strict=True)) for setting in settings])


def _survival_boosting(shape: Shape) -> DefaultSpace:
    """Outcomes are noisy, so the trees are small and the steps short."""
    leaf = max(5, min(30, shape.rows // 15))
    axes = {
        "learning_rate": {"low": 0.005, "high": 0.2, "log": True},
        "max_leaf_nodes": {"low": 2, "high": 16, "log": True},
        "min_samples_leaf": {"low": 5, "high": 3 * leaf, "log": True},
        "max_features": {"low": 0.05, "high": 1.0, "log": True},
    }
    settings = (0.04, 4, leaf, 0.3), (0.08, 2, leaf, 0.5), (0.02, 8, leaf, 0.15)
    return DefaultSpace(axes, [dict(zip(axes, setting, strict=True)) for setting in settings])


class _ForSurvival(NamedTuple):
    """How a baseline's regressor is set to learn ratios of hazards."""

    defaults: dict[str, Any]
    space: Callable[[Shape], DefaultSpace]


_FOR_SURVIVAL = {
    "dummy": _ForSurvival({}, _nothing),
    "forest": _ForSurvival({"min_samples_leaf": 8, "n_estimators": 150}, _survival_forest),
    "boosting": _ForSurvival({"loss": "poisson", "l2_regularization": 5.0}, _survival_boosting),
}
_BOOSTED = "ensemble.HistGradientBoosting"
BASELINES = (
    Baseline("dummy", "dummy.DummyClassifier", "dummy.DummyRegressor", _nothing),
    Baseline("logistic", "linear_model.LogisticRegression", None, _logistic),
    Baseline("ridge", "linear_model.RidgeClassifier", "linear_model.Ridge", _ridge),
    Baseline("svm", "svm.SVC", "svm.SVR", _svm, sparse="svm.LinearSVC"),
    Baseline("forest", "ensemble.ExtraTreesClassifier", "ensemble.ExtraTreesRegressor", _forest),
    Baseline("boosting", f"{_BOOSTED}Classifier", f"{_BOOSTED}Regressor", _boosting),
)
