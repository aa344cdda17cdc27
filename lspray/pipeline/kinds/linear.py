"""What the kinds with a compiled linear score share: one objective, and the methods that are settings of it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from lspray.data.dataset import Dataset
from lspray.errors import BadKey
from lspray.formats.identity import by_name
from lspray.models.setting import Setting
from lspray.pipeline.examples import View
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.declared import canonical_real, check_arguments, parameter_of
from lspray.pipeline.kinds.parameters import PREPROCESSING, choice, one_of, preprocessing, read_summary, view_of
from lspray.pipeline.kinds.spaces import linear_space
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import DefaultSpace, NamedMethod, Parameter
from lspray.pipeline.recipe import TEMPERATURES, Kind, Recipe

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
    """`arguments` is the dataclass of the constructor of the estimator that `model_class` trains."""

    model_class: type[Trainable]
    arguments: Any
    takes: tuple[str, ...] = ()  # which of window, summary and multiclass apply
    methods: Mapping[str, NamedMethod] = _METHODS
    corners = dict.fromkeys(TEMPERATURES[1:], lambda values: [min(values)]) | dict.fromkeys(
        ("multiclass", "background_class", "class_weight", "feature_map", "convolutions"), list
    )
    defaults: Mapping[str, Any]  # of the estimator's arguments

    def __init_subclass__(cls) -> None:
        own = {field.name: _NOT_AS_ANNOTATED.get(field.name) or parameter_of(field) for field in fields(cls.arguments)}
        own.pop("n_jobs", None)  # threads are a matter of `resources`
        cls.defaults = {name: parameter.default for name, parameter in own.items()}
        cls.parameters = own | _AROUND_THE_ESTIMATOR

    def has_hidden(self, view: View, arguments: dict[str, Any], data: Dataset) -> bool:
        """Say whether the model has a hidden variable with more than one value."""
        return bool(arguments["hidden_states"] != 1)

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        given = {**self.defaults, "random_state": seed} | keys
        if "epsilon" in keys:
            given["epsilon_y"] = given["epsilon_h"] = keys["epsilon"]
        summary = read_summary(keys.get("summary"), data.whole is not None)
        multiclass = choice(self.parameters, keys, "multiclass")
        window = None if summary else keys.get("window")
        for key, used in ("window", window), ("summary", summary), ("multiclass", multiclass != "joint"):
            if used and key not in self.takes:
                raise BadKey(key, f"{key} does not apply to kind '{self.name}'")
        steps = preprocessing(keys | {"summary": summary}, data, seed)
        view = view_of(self.name, data, steps, window, summary)
        if view.summary and "summary" not in self.takes:
            raise BadKey("convolutions", f"kind '{self.name}' needs a window for the convolutions, as its time step")
        arguments = {}
        for name in self.defaults:
            is_real = self.parameters[name].type == "real"
            arguments[name] = canonical_real(name, given[name]) if is_real else given[name]
        arguments |= class_arguments(arguments, data.classes, multiclass)
        Setting.of(*(arguments[name] for name in TEMPERATURES))  # it refuses temperatures that do not go together
        hidden = self.has_hidden(view, arguments, data)
        if not hidden:  # S is then the one score s, so all settings are one fit
            arguments |= _MAXIMAL
        return Recipe(self, view, steps, arguments, hidden, multiclass)

    def model(self, arguments: Arguments) -> type[Trainable]:
        return self.model_class

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        return linear_space(method, keys, data, self.resolve(keys, data, 0).hidden)

    def check(self, recipe: Recipe) -> None:
        check_arguments(self.arguments, recipe.arguments)

    def identity(self, recipe: Recipe) -> list[Any]:
        others = {name: value for name, value in recipe.arguments.items() if name not in TEMPERATURES}
        return [by_name(others, self.defaults, _ALWAYS_HASHED), recipe.setting]
