"""Any scikit-learn-compatible estimator, on summaries of examples, on single positions, or on examples as they are."""

import inspect
from collections.abc import Mapping
from typing import Any

from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.errors import BadKey, suggest
from lspray.pipeline.adapters.foreign import ForeignModel, declared_arguments, find_class
from lspray.pipeline.adapters.survival import ForeignSurvival
from lspray.pipeline.kinds.boosters import is_passed_over
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.parameters import (
    PREPROCESSING,
    preprocessing,
    read_summary,
    series_features,
    view_of,
    written_parameter,
)
from lspray.pipeline.model import Arguments, Trainable
from lspray.pipeline.parameters import NamedMethod, Parameter
from lspray.pipeline.recipe import Kind, Recipe
from lspray.pipeline.steps.arrange import Layout
from lspray.pipeline.steps.summaries import WHOLE, Summary

DEFAULT_SUMMARY = ("min", "max", "mean")
_SEED_NAMES = {"random_state", "random_seed", "seed"}


def summary_of(keys: dict[str, Any], data: Dataset) -> Summary:
    has_whole = data.whole is not None and keys.get("feature_map") != "nystroem"
    return read_summary(keys.get("summary", (WHOLE, "max", "mean") if has_whole else DEFAULT_SUMMARY), has_whole)


class Foreign(Kind):
    name = "estimator"
    structures = ("bags", "sequences", "tagged", "graphs", "multilabel")
    tasks = ("classification", "regression", "survival")
    layout = Layout.TABLE
    is_foreign = True
    methods: Mapping[str, NamedMethod] = {"estimator": NamedMethod()}
    parameters = PREPROCESSING | {
        "window": Parameter(None, "fixed"),
        "summary": Parameter(DEFAULT_SUMMARY, "names"),
        "class_weight": Parameter(None, "mapping"),
        **dict.fromkeys(("estimator", "estimator_path", "arguments"), Parameter(None, "fixed")),
    }

    def class_name(self, keys: dict[str, Any], data: Dataset) -> str:
        return keys["estimator"]

    def classes(self, written: dict[str, Any]) -> list[Any]:
        """Return the classes whose constructor arguments a sweep file may set."""
        if not isinstance(written.get("estimator"), str):
            raise BadKey("estimator", "name a class, as in estimator: sklearn.neighbors.KNeighborsClassifier")
        return [find_class(written["estimator"], written.get("estimator_path")).member]

    def defaults(self, name: str) -> dict[str, Any]:
        """Return the arguments for which lspray has other defaults than the class `name` has."""
        return {}

    def own_parameters(self, written: dict[str, Any]) -> Mapping[str, Parameter]:
        defaults: dict[str, Any] = {}
        for estimator_class in self.classes(written):
            defaults |= declared_arguments(estimator_class)
        if "**" in defaults:
            defaults = dict.fromkeys(set(written) - {*self.parameters, "search", "model", "method"}) | defaults
        theirs = set(defaults) - {"**", "estimator", "method"}
        return {name: written_parameter(defaults[name], written.get(name)) for name in sorted(theirs)}

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        name, folder = self.class_name(keys, data), keys.get("estimator_path")
        given = keys.get("arguments") or {}
        if not isinstance(given, dict):
            raise BadKey("arguments", "arguments takes keys and values, which go to the estimator as they are")
        found = find_class(name, folder)
        own = self.defaults(name) | given
        if "random_state" in declared_arguments(found.member) and not _SEED_NAMES & set(given):
            own["random_state"] = seed

        window, summary = keys.get("window"), summary_of(keys, data)
        has_candidates = data.structure in ("bags", "sequences") and bool(window or data.rows.shape[0] > len(data))
        if series_features(keys):  # there is one row for the whole series
            has_candidates = False
        standardize = bool(summary) or not has_candidates
        steps = preprocessing({"standardize": standardize} | keys | {"window": None}, data, seed)
        if not has_candidates:
            form, summary = "rows", False
        elif not summary:
            form = data.structure
        elif steps.components:  # a kernel map is of the candidates, so their summary has to wait for it
            form = "summaries"
        else:
            form = "rows"
        view = view_of(self.name, data, steps, window, summary if form == "rows" else False)

        arguments = {"estimator": name, "arguments": own, "version": found.version, "form": form, "summary": summary}
        if data.classes:
            arguments |= _weighting(found.member, keys.get("class_weight"), data)
        if data.task is Task.SURVIVAL:
            arguments["task"] = "survival"
        if folder:
            arguments["estimator_path"] = folder
        return Recipe(self, view, steps, arguments)

    def model(self, arguments: Arguments) -> type[Trainable]:
        return ForeignSurvival if arguments.get("task") == "survival" else ForeignModel

    def identity(self, recipe: Recipe) -> list[Any]:
        return [{name: value for name, value in recipe.arguments.items() if name != "estimator_path"}]

    def check(self, recipe: Recipe) -> None:
        given = recipe.arguments["arguments"]
        try:
            estimator = ForeignModel.build(recipe.arguments)
            if hasattr(estimator, "_parameter_constraints"):
                estimator._validate_params()
        except (TypeError, ValueError) as error:
            raise BadKey(next((name for name in given if f"'{name}'" in str(error)), "estimator"), str(error)) from None
        declared = declared_arguments(estimator.__class__).keys() - {"**"}
        for name in sorted(given.keys() - declared):
            if is_passed_over(type(estimator), name, given):
                problem = f"{recipe.arguments['estimator']} would ignore '{name}'"
                raise BadKey(name, f"{problem}; {suggest(name, sorted(declared))}")


def _weighting(estimator_class: Any, class_weight: Any, data: Dataset) -> Arguments:
    """Return the arguments that say how the classes are weighed: as sample weights, or else in the probabilities."""
    arguments = {"class_weight": class_weight}
    arguments |= class_arguments(arguments, data.classes, "joint")
    if class_weight is None or "sample_weight" in inspect.signature(estimator_class.fit).parameters:
        return arguments
    if not hasattr(estimator_class, "predict_proba"):
        problem = f"{estimator_class.__name__} takes no sample_weight and gives no probabilities"
        raise BadKey("class_weight", f"{problem}, so it cannot weigh classes; give this method class_weight: null")
    return arguments | {"weighting": "probabilities"}
