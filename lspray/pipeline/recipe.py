"""From the keys under `model` to everything that decides a fit, but for its data: resolved, checked and hashable."""

import math
from dataclasses import dataclass, fields
from functools import cache, cached_property
from importlib import import_module
from numbers import Real
from typing import Any

from lspray.data.dataset import Dataset, Label
from lspray.errors import InputError, suggest
from lspray.estimators.arguments import ChainArguments, GraphArguments, HiddenChainArguments, LatentArguments
from lspray.models.setting import Setting, rounded
from lspray.pipeline.examples import View, check_view
from lspray.pipeline.features import Preprocessing
from lspray.support.files import digest
from lspray.support.garbage import collecting_rarely

# Raise it with any change that moves a fit's result: the ledger then reuses nothing older.
SOLVER_VERSION = 1

_ESTIMATORS = {
    "latent": ("LatentClassifier", LatentArguments),
    "chain": ("ChainCRF", ChainArguments),
    "graph": ("GraphCRF", GraphArguments),
    "hidden_chain": ("HiddenChainClassifier", HiddenChainArguments),
}
KINDS = tuple(_ESTIMATORS)
PIPELINE_KEYS = ("kind", "window", "summary", "standardize", "feature_map", "components", "gamma", "multiclass")
TEMPERATURES = ("epsilon_y", "epsilon_h", "alpha", "beta")


def estimator_class(kind: str) -> Any:
    with collecting_rarely():
        return getattr(import_module(f"lspray.estimators.{kind}"), _ESTIMATORS[kind][0])


@cache
def estimator_defaults(kind: str) -> dict[str, Any]:
    """The arguments that a sweep may set. Threads are a matter of `resources`."""
    return {field.name: field.default for field in fields(_ESTIMATORS[kind][1]) if field.name != "n_jobs"}


class BadKey(InputError):
    """A wrong value under `model`. The caller knows where `key` was written."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True, eq=False)
class Recipe:
    """In `arguments`, which go to the estimator, classes are positions in the data's `classes`."""

    view: View
    preprocessing: Preprocessing
    multiclass: str
    arguments: dict[str, Any]
    hidden: bool

    @cached_property
    def setting(self) -> Setting:
        return Setting.of(*(self.arguments[name] for name in TEMPERATURES))

    @cached_property
    def digest(self) -> str:
        others = {name: value for name, value in self.arguments.items() if name not in TEMPERATURES}
        return digest([SOLVER_VERSION, self.view, self.preprocessing, self.multiclass, others, self.setting])

    def check(self) -> None:
        """Raise what the estimator would, before any data is sent anywhere."""
        coded = dict.fromkeys({"class_weight"} & set(self.arguments))  # checked by `resolve`, in the sweep's own form
        _ESTIMATORS[self.view.kind][1](**self.arguments | coded).check_arguments()


def resolve(model: dict[str, Any], data: Dataset, seed: int) -> Recipe:
    """`model` has a kind, and only keys that the kind knows."""
    view = _view(model, data)
    defaults = estimator_defaults(view.kind) | {"random_state": seed}
    arguments = {name: _canonical(name, model.get(name, default), default) for name, default in defaults.items()}
    multiclass = _choice(model, "multiclass", ("joint", "ovr", "ovo"))
    if multiclass != "joint" and view.kind not in ("latent", "hidden_chain"):
        raise BadKey("multiclass", f"multiclass does not apply to kind '{view.kind}'")
    arguments |= _class_arguments(arguments, data.classes, multiclass)
    Setting.of(*(arguments[name] for name in TEMPERATURES))
    if view.kind == "latent":
        hidden = not view.summary and (view.window is not None or data.rows.shape[0] > len(data))
    else:
        hidden = arguments["hidden_states"] != 1
    if not hidden:  # S is then the one score s, whatever the temperatures
        arguments |= {"epsilon_h": 0.0, "alpha": 2.0, "beta": 1.0}
    return Recipe(view, _preprocessing(model, data, seed), multiclass, arguments, hidden)


def cost_table(costs: Any, classes: tuple[Label, ...]) -> list[list[float]] | None:
    """Rows in the order of `classes`; or {true: {predicted: cost}}, where an error that is not named costs 1."""
    if costs is None:
        return None
    size = len(classes)
    if isinstance(costs, dict) and all(isinstance(row, dict) for row in costs.values()):
        named, costs = costs, [[float(i != j) for j in range(size)] for i in range(size)]
        for true, row in named.items():
            for predicted, cost in row.items():
                costs[_code("cost_matrix", true, classes)][_code("cost_matrix", predicted, classes)] = cost
    if not isinstance(costs, list) or [isinstance(row, list) and len(row) for row in costs] != [size] * size:
        order = ", ".join(map(str, classes[:12]))
        raise BadKey("cost_matrix", f"cost_matrix must have {size} rows of {size} numbers, in the order {order}")
    table = [[_amount("cost_matrix", cost) for cost in row] for row in costs]
    if any(table[i][i] for i in range(size)):
        raise BadKey("cost_matrix", "cost_matrix must be 0 on its diagonal: a right answer costs nothing")
    return table


def _canonical(name: str, value: Any, default: Any) -> Any:
    """10 and 10.0 are one value."""
    if name not in ("C", *TEMPERATURES) and not isinstance(default, float):
        return value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise BadKey(name, f"{name} must be a number; got {value!r}")
    return float(value) if name in TEMPERATURES else rounded(float(value))


def _amount(key: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise BadKey(key, f"{key} needs a finite number, 0 or more; got {value!r}")
    return rounded(value)


def _choice(model: dict[str, Any], key: str, choices: tuple[Any, ...]) -> Any:
    """The first choice is the default."""
    value = model.get(key)
    if value is not None and value not in choices:
        names = [str(choice).lower() for choice in choices]
        raise BadKey(key, f"{key} cannot be {value!r}; {suggest(str(value), names)}")
    return choices[0] if value is None else choices[choices.index(value)]


def _view(model: dict[str, Any], data: Dataset) -> View:
    summary = _choice(model, "summary", (False, True))
    window = None if summary else model.get("window")
    view = View(model["kind"], data.structure, window and (window["length"], window["stride"], window["pool"]), summary)
    try:
        check_view(view)
    except InputError as error:
        raise BadKey("kind", str(error)) from None
    return view


def _preprocessing(model: dict[str, Any], data: Dataset, seed: int) -> Preprocessing:
    standardize = _choice(model, "standardize", (True, False))
    if _choice(model, "feature_map", ("none", "nystroem")) == "none":
        return Preprocessing(standardize)
    if hasattr(data.rows, "indptr"):
        raise BadKey("feature_map", "a feature map needs dense features, and these are sparse")
    components, gamma = model.get("components", 300), model.get("gamma")
    if type(components) is not int or not 1 <= components <= 20_000:
        raise BadKey("components", f"components must be a whole number from 1 to 20000; got {components!r}")
    if gamma is not None and not _amount("gamma", gamma):
        raise BadKey("gamma", "gamma must be above 0")
    return Preprocessing(standardize, components, gamma and rounded(gamma), seed)


def _code(key: str, label: Any, classes: tuple[Label, ...]) -> int:
    names = [str(name) for name in classes]
    if str(label) not in names:
        raise BadKey(key, f"{key}: the data has no class '{label}'; {suggest(str(label), names[:50])}")
    return names.index(str(label))


def _class_arguments(arguments: dict[str, Any], classes: tuple[Label, ...], multiclass: str) -> dict[str, Any]:
    coded: dict[str, Any] = {}
    if isinstance(weights := arguments.get("class_weight"), dict):
        named = {_code("class_weight", label, classes): _amount("class_weight", w) for label, w in weights.items()}
        coded["class_weight"] = [named.get(code, 1.0) for code in range(len(classes))]
    elif weights not in (None, "balanced", "positive_ratio"):
        raise BadKey("class_weight", f"class_weight is balanced, positive_ratio or {{class: weight}}; got {weights!r}")
    elif weights == "positive_ratio" and len(classes) > 2 and multiclass == "joint":
        raise BadKey("class_weight", "class_weight: positive_ratio needs two classes; set data.positive")
    if arguments.get("cost_matrix") is not None:
        if multiclass != "joint":
            raise BadKey("multiclass", f"multiclass: {multiclass} trains without costs; give it cost_matrix: null")
        coded["cost_matrix"] = cost_table(arguments["cost_matrix"], classes)
    if (background := arguments.get("background_class")) is not None:
        if multiclass == "ovo" or (multiclass == "ovr" and background != "rest"):
            raise BadKey("background_class", "background_class needs the joint model, or is 'rest' under ovr")
        coded["background_class"] = 0 if multiclass == "ovr" else _code("background_class", background, classes)
    return coded
