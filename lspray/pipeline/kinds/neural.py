"""The methods whose scores come from a network. Only a fit, a loaded model or a user's `scorer` imports PyTorch."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from importlib import metadata
from typing import Any

from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.errors import BadKey
from lspray.pipeline.adapters import scorers
from lspray.pipeline.adapters.neural import Network, NeuralClassifier, NeuralRegressor, NeuralTagger
from lspray.pipeline.adapters.survival import NeuralSurvival
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.declared import canonical_real, check_arguments, parameter_of
from lspray.pipeline.kinds.parameters import PREPROCESSING, preprocessing, view_of
from lspray.pipeline.model import Arguments
from lspray.pipeline.parameters import DefaultSpace, NamedMethod, Parameter
from lspray.pipeline.recipe import TEMPERATURES, Kind, Recipe
from lspray.pipeline.steps.arrange import Layout

_OF_SCORER = {name: Parameter(None, "fixed") for name in ("scorer", "scorer_arguments", "estimator_path")}
_OF_CLASSES = {
    "class_weight": Parameter(None, "mapping"),
    "cost_matrix": Parameter(None, "fixed"),
    "background_class": Parameter(),
}
_OF_LAYERS = ("hidden_units", "hidden_layers", "dropout", "input_dropout", "neighbours")
_OF_ENTROPY = TEMPERATURES[1:]
_AXES = {
    "learning_rate": {"low": 5e-4, "high": 1e-2, "log": True},
    "weight_decay": {"low": 0.01, "high": 3, "log": True},
    "dropout": [0, 0.25, 0.5],
    "input_dropout": [0, 0.1, 0.25],
    "neighbours": [0, 1],
    "patience": [15, 40],
}
_POOLING_AXES = {"epsilon_h": {"low": 0.1, "high": 10, "log": True}, "alpha": [0.5, 2, 10], "beta": [0, 0.5, 1]}
# After the estimator's defaults: more dropout; deeper, with a decay that removes idle features; wider and slower.
# The deeper one is patient, because the loss can stay flat for many epochs before a hard candidate is found.
_PORTFOLIO: list[dict[str, Any]] = [
    {},
    {"dropout": 0.5, "input_dropout": 0.25, "weight_decay": 1, "hidden_units": 256, "epsilon_h": 3, "neighbours": 1},
    {"hidden_layers": 2, "learning_rate": 1e-2, "weight_decay": 1, "dropout": 0, "epsilon_h": 0.1, "patience": 40},
    {"hidden_units": 256, "learning_rate": 1e-3, "input_dropout": 0.1, "alpha": 0.5, "beta": 1},
]


@cache
def torch_version() -> str | None:
    """Return PyTorch's version without its build, such as +cpu, or None if the extra is not installed."""
    try:
        return metadata.version("safetensors") and metadata.version("torch").partition("+")[0]
    except metadata.PackageNotFoundError:
        return None


class _Neural(Kind):
    """A recipe's arguments are the estimator's, its `class`, PyTorch's `version`, and those of `scorers.resolve`."""

    searches_unasked = True
    networks: Mapping[Task, type[Network]]
    held: Mapping[str, Any] = {}  # arguments that the method's name decides
    unused: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.methods = {self.name: NamedMethod()}

    def own_parameters(self, written: dict[str, Any]) -> Mapping[str, Parameter]:
        """A network's parameters go under its method, so that `model` keys meant for linear methods pass it by."""
        others = {*self.parameters, *self.held, *self.unused, "device"}
        each = [field for network in list(self.networks.values())[::-1] for field in fields(network.constructor)]
        return {field.name: _typed(field) for field in each if field.name not in others}

    def _estimator(self, data: Dataset) -> tuple[str, dict[str, Any]]:
        """Return the estimator's name, and the defaults of those of its arguments that a recipe has."""
        network = self.networks[data.task]
        left_out = (*self.unused, "scorer", "device")
        defaults = {field.name: field.default for field in fields(network.constructor) if field.name not in left_out}
        return network.estimator_name, defaults

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        if not (version := torch_version()):
            raise BadKey("method", f"{self.name} needs PyTorch; install it with: pip install 'lspray[torch]'")
        name, defaults = self._estimator(data)
        given = {key: keys[key] for key in _OF_CLASSES if keys.get(key) is not None} | keys.get("arguments", {})
        for key in given:
            if key not in defaults:
                raise BadKey(key, f"{key} does not apply to task: {data.task.public_name}")
            if keys.get("scorer") and key in _OF_LAYERS:
                raise BadKey(key, f"{key} is for the built-in layers; give your own network scorer_arguments")
        arguments = defaults | {"random_state": seed} | given | dict(self.held)
        for key, default in defaults.items():
            if type(default) is float:
                arguments[key] = canonical_real(key, arguments[key])
        if "class_weight" in arguments:
            arguments |= class_arguments(arguments, data.classes, "joint")
        steps = preprocessing(keys, data, seed)
        view = view_of(self.name, data, steps, keys.get("window"))
        hidden = "pooling" in arguments and not view.summary and bool(view.window or data.rows.shape[0] > len(data))
        if "epsilon_h" in arguments:
            arguments.setdefault("epsilon_y", 1.0)
            if not hidden:  # with nothing to pool, all settings are one fit
                arguments |= {key: defaults[key] for key in _OF_ENTROPY}
        arguments |= {"class": name, "version": version} | scorers.resolve(keys)
        return Recipe(self, view, steps, arguments, hidden)

    def model(self, arguments: Arguments) -> type[Network]:
        return {network.estimator_name: network for network in self.networks.values()}[arguments["class"]]

    def default_space(self, method: str, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
        defaults = self._estimator(data)[1]
        layers = {"hidden_units": [64, 128, 256], "hidden_layers": [2, 3] if "neighbours" in defaults else [1, 2]}
        axes = _AXES | layers
        if self.resolve(keys, data, 0).hidden:
            axes |= _POOLING_AXES
        left_out = _OF_LAYERS if keys.get("scorer") else ()  # the user's own network has no such layers
        axes = {key: axis for key, axis in axes.items() if key in defaults and key not in left_out}
        return DefaultSpace(axes, [defaults | changes for changes in _PORTFOLIO])

    def check(self, recipe: Recipe) -> None:
        network = self.model(recipe.arguments)
        check_arguments(network.constructor, network.for_estimator(recipe.arguments))

    def identity(self, recipe: Recipe) -> list[Any]:
        pooled = _OF_ENTROPY if "epsilon_h" in recipe.arguments else ()
        others = {key: value for key, value in recipe.arguments.items() if key not in (*pooled, "estimator_path")}
        return [others, recipe.setting] if pooled else [others]


class _NeuralBags(_Neural):
    structures, tasks = ("bags", "sequences"), ("classification", "regression", "survival")
    networks: Mapping[Task, type[Network]] = {
        Task.CLASSES: NeuralClassifier,
        Task.NUMBERS: NeuralRegressor,
        Task.SURVIVAL: NeuralSurvival,
    }
    reads_blocks = True
    parameters = PREPROCESSING | {"window": Parameter(None, "fixed")} | _OF_CLASSES | _OF_SCORER

    def locates(self, recipe: Recipe) -> bool:
        return recipe.hidden


class NeuralUf(_NeuralBags):
    name = "neural_uf"
    held: Mapping[str, Any] = {"pooling": "entropy"}
    corners = dict.fromkeys(_OF_ENTROPY, lambda values: [min(values, key=float)])


class Attention(_NeuralBags):
    name, unused = "attention", _OF_ENTROPY
    held: Mapping[str, Any] = {"pooling": "attention"}


class NeuralCrf(_Neural):
    name = "neural_crf"
    structures = ("tagged",)
    networks: Mapping[Task, type[Network]] = {Task.TAGS: NeuralTagger}
    layout = Layout.SEQUENCES
    parameters = PREPROCESSING | _OF_SCORER


def _typed(field: Any) -> Parameter:
    if field.name in ("batch_size", "random_state"):
        return Parameter(None, "whole", optional=True)
    return parameter_of(field)
