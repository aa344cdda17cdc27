"""Any scikit-learn-compatible estimator, on summaries of examples, on single positions, or on examples as they are."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from lspray.data.dataset import Dataset
from lspray.models.inputs import Candidates, Sequences
from lspray.pipeline.examples import Examples, View, each_example
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import wrapped
from lspray.pipeline.kinds.base import Kind, NamedMethod, Trained
from lspray.pipeline.kinds.classes import class_arguments
from lspray.pipeline.kinds.parameters import (
    PREPROCESSING,
    BadKey,
    Parameter,
    preprocessing,
    viewed_through,
    written_parameter,
)
from lspray.pipeline.kinds.user_code import import_named
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.summaries import WHOLE, Summary, check_whole, read_summary, summarise

DEFAULT_SUMMARY = ("min", "max", "mean")


def summary_of(keys: dict[str, Any], data: Dataset) -> Summary:
    has_whole = data.whole is not None and keys.get("feature_map") != "nystroem"
    summary = read_summary(keys.get("summary", (WHOLE, "max", "mean") if has_whole else DEFAULT_SUMMARY))
    check_whole(summary, has_whole)
    return summary


class Foreign(Kind):
    """A recipe's arguments are `estimator`, its `arguments`, its library's `version`, and how examples reach it."""

    name = "estimator"
    structures = ("bags", "sequences", "tagged", "graphs", "multilabel")
    tasks = ("classification", "regression")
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
        """Those whose arguments the method may name."""
        if not isinstance(written.get("estimator"), str):
            raise BadKey("estimator", "name a class, as in estimator: sklearn.neighbors.KNeighborsClassifier")
        return [find_class(written["estimator"], written.get("estimator_path"))]

    def defaults(self, name: str) -> dict[str, Any]:
        """Arguments of the class `name` that differ from its own defaults."""
        return {}

    def own_parameters(self, written: dict[str, Any]) -> Mapping[str, Parameter]:
        defaults = {name: value for each in self.classes(written) for name, value in _signature(each).items()}
        if "**" in defaults:
            defaults = dict.fromkeys(set(written) - {*self.parameters, "search", "model", "method"}) | defaults
        theirs = set(defaults) - {"**", "estimator", "method"}
        return {name: written_parameter(defaults[name], written.get(name)) for name in sorted(theirs)}

    def resolve(self, keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
        name, folder = self.class_name(keys, data), keys.get("estimator_path")
        if not isinstance(given := keys.get("arguments") or {}, dict):
            raise BadKey("arguments", "arguments takes keys and values, which go to the estimator as they are")
        seeded = {"random_state": seed} if "random_state" in _signature(find_class(name, folder)) else {}
        window, summary = keys.get("window"), summary_of(keys, data)
        is_list = data.structure in ("bags", "sequences") and bool(window or data.rows.shape[0] > len(data))
        is_list &= not keys.get("convolutions")  # they give one row for the whole series
        steps = preprocessing({"standardize": bool(summary) or not is_list} | keys | {"window": None}, data, seed)
        # A kernel map is of the candidates, so their summary has to wait for it.
        before = summary if is_list and not steps.components else False
        view = View(self.name, data.structure, window and (window["length"], window["stride"], window["pool"]), before)
        view = viewed_through(steps, view)
        weights = {"class_weight": keys.get("class_weight")}
        arguments = {
            "estimator": name,
            "arguments": self.defaults(name) | seeded | given,
            "version": library_version(name, folder),
            "form": "rows" if before or not is_list else "summaries" if summary else data.structure,
            "summary": summary if is_list else False,
            **(weights | class_arguments(weights, data.classes, "joint") if data.classes else {}),
        }
        return Recipe(view, steps, "joint", arguments | ({"estimator_path": folder} if folder else {}), False)

    def identity(self, recipe: Recipe) -> list[Any]:
        return [{name: value for name, value in recipe.arguments.items() if name != "estimator_path"}]

    def build(self, recipe: Recipe) -> Any:
        name, folder = recipe.arguments["estimator"], recipe.arguments.get("estimator_path")
        if (here := library_version(name, folder)) != recipe.arguments["version"]:
            raise OSError(f"this worker has {name} at version {here}, and the driver at {recipe.arguments['version']}")
        return find_class(name, folder)(**recipe.arguments["arguments"])

    def check(self, recipe: Recipe) -> None:
        try:
            estimator = Foreign.build(self, recipe)
            if hasattr(estimator, "_parameter_constraints"):
                estimator._validate_params()
        except (TypeError, ValueError) as error:
            key = next((name for name in recipe.arguments["arguments"] if f"'{name}'" in str(error)), "estimator")
            raise BadKey(key, str(error)) from None

    def container(self, data: Dataset, view: View) -> Any:
        if view.structure not in ("bags", "sequences"):
            return data.rows if view.structure == "multilabel" else Sequences(data.rows, data.offsets)
        x = Candidates.listed(data.rows, data.offsets)
        x = Candidates.windows(each_example(data), *view.window) if view.window else x
        return summarise(x, view.summary, data.whole) if view.summary else x

    def import_libraries(self, recipe: Recipe) -> None:
        find_class(recipe.arguments["estimator"], recipe.arguments.get("estimator_path"))
        super().import_libraries(recipe)

    def train(self, recipe: Recipe, examples: Examples, threads: int, start: Trained | None) -> Trained:
        return wrapped.train(lambda: self.build(recipe), recipe.arguments, examples)

    def restore(self, arguments: dict[str, Any], arrays: Arrays) -> Trained:
        return wrapped.restore(arguments, arrays)


@cache
def find_class(name: str, folder: str | None = None) -> Any:
    found = import_named("estimator", name, folder, "sklearn.svm.SVC")
    if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise BadKey("estimator", f"{name} is not a class with fit and predict")
    return found


@cache
def library_version(name: str, folder: str | None = None) -> str:
    """Of the class's package; for code that is not installed, a hash of its file."""
    found = find_class(name, folder)
    package, file = found.__module__.partition(".")[0], Path(inspect.getfile(found))
    if not {"site-packages", "dist-packages"} & set(file.parts):
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    stated = getattr(sys.modules[package], "__version__", None)
    return str(stated or [metadata.version(each) for each in metadata.packages_distributions().get(package, [])])


@cache
def _signature(estimator_class: Any) -> dict[str, Any]:
    """Each argument's default. "**" is there if it takes any name."""
    arguments = inspect.signature(estimator_class).parameters.values()
    return {"**" if a.kind is a.VAR_KEYWORD else a.name: a.default for a in arguments if a.kind is not a.VAR_POSITIONAL}
