"""What the kinds with a compiled linear score share: one objective, and the methods that are settings of it."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from numbers import Real
from typing import Any

import lspray
from lspray.data.dataset import Dataset
from lspray.formats.identity import by_name
from lspray.models.setting import Setting, rounded
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import members
from lspray.pipeline.kinds.base import DefaultSpace, Kind, NamedMethod, Trained
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.parameters import (
    PREPROCESSING,
    BadKey,
    Parameter,
    choice,
    one_of,
    preprocessing,
    viewed_through,
)
from lspray.pipeline.kinds.spaces import linear_space
from lspray.pipeline.recipe import TEMPERATURES, Recipe
from lspray.pipeline.summaries import check_whole, read_summary
from lspray.support.garbage import collecting_rarely

_MARGINAL = {"epsilon_h": 1.0, "alpha": 2.0, "beta": 0.0}
_MAXIMAL = {"epsilon_h": 0.0, "alpha": 2.0, "beta": 1.0}
_LIKELIHOOD = _MARGINAL | {"epsilon_y": 1.0, "loss": "none", "cost_matrix": None}
_METHODS = {
    "lssvm": NamedMethod(_MAXIMAL),
    "m3e": NamedMethod({"epsilon_h": 1.0, "beta": 1.0}),
    "mssvm": NamedMethod(_MARGINAL),
    "epsilon": NamedMethod(_MARGINAL | {"epsilon_y": 1.0}, {"epsilon": Parameter(1.0, "real")}),
    "hcrf": NamedMethod(_LIKELIHOOD),
    "uf": NamedMethod(),
    "ssvm": NamedMethod(_MAXIMAL | {"epsilon_y": 0.0}),
    "crf": NamedMethod(_LIKELIHOOD),
    "softmax_margin": NamedMethod(_MARGINAL, defaults={"epsilon_y": 1.0}),
}
_NOT_AS_ANNOTATED = {
    "epsilon_y": Parameter(0.01, "real"),
    "random_state": Parameter(None, "whole", optional=True),
    "cost_matrix": Parameter(None, "fixed"),
    "class_weight": Parameter(None, "mapping"),
    "inference_iter": Parameter(10, "whole", ordered=False),  # as stored searches drew it
}
_AROUND_THE_ESTIMATOR = PREPROCESSING | {
    "window": Parameter(None, "fixed"),
    "summary": Parameter(False, "names"),
    "multiclass": one_of("joint", "ovr", "ovo"),
}
# The arguments of ledger format 1. Any other is hashed only where it is not the default.
_ALWAYS_HASHED = {"C", "loss", "fit_intercept", "solver", "learner", "tol", "max_iter", "random_state", "cost_matrix"}
_ALWAYS_HASHED |= {"class_weight", "background_class", "hidden_states", "inference", "inference_iter", "submodular"}


class LinearKind(Kind):
    """`estimator` is the class's name in `lspray`, and `arguments` the dataclass of its constructor."""

    estimator: str
    arguments: Any
    takes: tuple[str, ...] = ()  # which of window, summary and multiclass apply
    methods = _METHODS
    corners = dict.fromkeys(TEMPERATURES[1:], lambda values: [min(values)]) | dict.fromkeys(
        ("multiclass", "background_class", "class_weight", "feature_map", "convolutions"), list
    )
    defaults: Mapping[str, Any]  # of the estimator's arguments

    def __init_subclass__(cls) -> None:
        # Threads are a matter of `resources`.
        own = {f.name: _NOT_AS_ANNOTATED.get(f.name) or _typed(f) for f in fields(cls.arguments) if f.name != "n_jobs"}
        cls.defaults = {name: parameter.default for name, parameter in own.items()}
        cls.parameters = own | _AROUND_THE_ESTIMATOR

    def has_hidden(self, view: View, arguments: dict[str, Any], data: Dataset) -> bool:
        return bool(arguments["hidden_states"] != 1)

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        given = {**self.defaults, "random_state": seed} | keys
        if "epsilon" in keys:
            given["epsilon_y"] = given["epsilon_h"] = keys["epsilon"]
        summary, multiclass = read_summary(keys.get("summary")), choice(self.parameters, keys, "multiclass")
        check_whole(summary, data.whole is not None)
        window = None if summary else keys.get("window")
        for key, used in ("window", window), ("summary", summary), ("multiclass", multiclass != "joint"):
            if used and key not in self.takes:
                raise BadKey(key, f"{key} does not apply to kind '{self.name}'")
        view = View(self.name, data.structure, window and (window["length"], window["stride"], window["pool"]), summary)
        steps = preprocessing(keys | {"summary": summary}, data, seed)
        view = viewed_through(steps, view)
        if view.summary and "summary" not in self.takes:
            raise BadKey("convolutions", f"kind '{self.name}' needs a window for the convolutions, as its time step")
        arguments = {name: self._canonical(name, given[name]) for name in self.defaults}
        arguments |= class_arguments(arguments, data.classes, multiclass)
        Setting.of(*(arguments[name] for name in TEMPERATURES))
        if not (hidden := self.has_hidden(view, arguments, data)):  # S is then the one score s
            arguments |= _MAXIMAL
        return Recipe(view, steps, multiclass, arguments, hidden)

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        return linear_space(method, keys, data, self.resolve(keys, data, 0).hidden)

    def _canonical(self, name: str, value: Any) -> Any:
        """10 and 10.0 are one value."""
        if self.parameters[name].type != "real":
            return value
        if isinstance(value, bool) or not isinstance(value, Real):
            raise BadKey(name, f"{name} must be a number; got {value!r}")
        return float(value) if name in TEMPERATURES else rounded(float(value))

    def check(self, recipe: Recipe) -> None:
        coded = dict.fromkeys({"class_weight"} & set(self.defaults))  # checked by `resolve`, in the sweep's own form
        self.arguments(**recipe.arguments | coded).check_arguments()

    def identity(self, recipe: Recipe) -> list[Any]:
        others = {name: value for name, value in recipe.arguments.items() if name not in TEMPERATURES}
        return [by_name(others, self.defaults, _ALWAYS_HASHED), recipe.setting]

    def estimator_class(self) -> Any:
        with collecting_rarely():
            return getattr(lspray, self.estimator)

    def import_libraries(self, recipe: Recipe) -> None:
        self.estimator_class()
        super().import_libraries(recipe)

    def train(self, recipe: Recipe, examples: Examples, threads: int, start: Trained | None) -> Trained:
        jobs = {"n_jobs": threads} if hasattr(self.arguments, "n_jobs") else {}
        return members.train(partial(self.estimator_class(), **jobs), recipe, examples, start)

    def restore(self, arguments: dict[str, Any], arrays: Arrays) -> Trained:
        return members.restore(self.estimator_class(), arguments | {"alpha": float(arguments["alpha"])}, arrays)


def _typed(field: Any) -> Parameter:
    return Parameter(field.default, "real" if field.type is float else "whole" if field.type is int else "plain")
