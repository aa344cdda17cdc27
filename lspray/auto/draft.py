"""The fullest sweep that is worth running on the data. A budget then decides how much of it is run."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lspray.auto.roster import Methods, covariate_methods_for, methods_for, neural_methods_for, scoring_for
from lspray.data.dataset import Dataset
from lspray.errors import InputError
from lspray.pipeline.kinds.parameters import series_features
from lspray.pipeline.recipe import Recipe
from lspray.sweep.config import document
from lspray.sweep.config.methods import ENSEMBLE
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.plan import Arm, Loaded, Plan, load_once, make_plan

POOLED = "pooled_ensemble"
_SMALLEST = {"kind": "holdout", "folds": 2}  # asks little of the data, for plans that are only inspected
_SEARCH = {"sampler": "random", "space": "default", "race": True, "warm_start": True}
_QUICK = ("logistic", "ridge", "svm", "forest")  # methods that have a first result soonest, in that order


@dataclass(frozen=True)
class Draft:
    """`content` is a sweep file with no methods, to which `sweep` adds some. `plan` has them all, but is never run."""

    content: dict[str, Any]
    methods: Methods
    plan: Plan
    loaded: Loaded

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def data(self) -> Dataset:
        return self.plan.conditions[0].data

    @cached_property
    def arms(self) -> dict[str, Arm]:
        return {arm.method.name: arm for arm in self.plan.arms if not arm.is_ensemble}

    @cached_property
    def learners(self) -> list[str]:
        """All the methods but those that ignore the features, unless there are no others."""
        methods = [arm.method for arm in self.arms.values()]
        return [m.name for m in methods if m.base != "dummy" and not m.covariates_only] or list(self.arms)

    @property
    def lead(self) -> str:
        """The method that a tight budget is to include, if it can."""
        return self.learners[0]

    @property
    def most_trials(self) -> dict[str, int]:
        return {name: keys["search"]["trials"] for name, keys in self.methods.items()}

    def quick_learner(self) -> str | None:
        """Return a built-in method that needs nothing compiled, to give the first result."""
        for base in _QUICK:
            for name, arm in self.arms.items():
                is_mapped = first_keys(arm).get("feature_map") == "nystroem"
                if name in self.learners and arm.method.base == base and not starts_slowly(arm) and not is_mapped:
                    return name
        return None

    def renamed(self, name: str) -> "Draft":
        if name == self.name:
            return self
        content = self.content | {"name": name}
        plan = make_plan(content | {"protocol": _SMALLEST, "use": None, "methods": self.methods}, (), self.loaded)
        return Draft(content, self.methods, plan, self.loaded)

    def sweep(self, trials: dict[str, int], protocol: dict[str, Any]) -> dict[str, Any]:
        """Return the sweep file with these methods and numbers of trials, and the ensembles of them."""
        methods = {name: deepcopy(keys) for name, keys in self.methods.items() if name in trials}
        for name, keys in methods.items():
            keys["search"]["trials"] = trials[name]
        learners = [name for name in methods if name in self.learners] or list(methods)
        pooled = [name for name in learners if not looks_inside(self.arms[name])]
        if 0 < len(pooled) < len(learners):
            methods[POOLED] = {"method": ENSEMBLE, "of": pooled}
        methods[ENSEMBLE] = {"of": learners}
        return self.content | {"protocol": protocol, "use": ENSEMBLE, "methods": methods}

    def planned(self, trials: dict[str, int], protocol: dict[str, Any]) -> Plan:
        return make_plan(self.sweep(trials, protocol), (), self.loaded)


def first_keys(arm: Arm) -> dict[str, Any]:
    """Return the `model` keys of a typical trial: the first of the method's portfolio, if it has one."""
    return arm.keys(_first_setting(arm))


def first_recipe(arm: Arm) -> Recipe:
    return arm.recipe(_first_setting(arm))


def _first_setting(arm: Arm) -> dict[str, Any]:
    setting = {key: axis.extremes[0] for key, axis in arm.method.space.items()}
    return setting | arm.method.start[0] if arm.method.start else setting


def starts_slowly(arm: Arm) -> bool:
    """Say whether the method's first fit on a machine has to compile kernels, or to load PyTorch."""
    return not arm.kind.is_foreign or series_features(first_keys(arm)) > 0


def looks_inside(arm: Arm) -> bool:
    """Say whether the method sees an example's parts one by one, or its labels together, and not only a summary."""
    if arm.condition.data.structure not in ("bags", "sequences"):
        return not arm.kind.is_foreign
    recipe = first_recipe(arm)
    return recipe.hidden or recipe.arguments.get("form") == "summaries" or arm.method.base == "bag_forest"


def draft_sweep(
    name: str, keys: dict[str, Any], overrides: list[str], loaded: Loaded, seconds: float = 0
) -> dict[str, Any]:
    """Write an ordinary sweep from the `data` keys and the budget. It has no protocol but what `overrides` give."""
    start: dict[str, Any] = {"name": name, "seed": 0, "data": keys, "methods": {"dummy": {}}}
    start["seed"] = document.read(start, overrides).content["seed"]
    sweep = read_sweep(document.read(start))
    spec = sweep.conditions[0].data
    data = load_once(spec, sweep.heading.seed, loaded)
    methods = Methods()
    for method, written in (
        methods_for(data) | neural_methods_for(data, seconds) | covariate_methods_for(data)
    ).items():
        try:
            make_plan(start | {"search": _SEARCH, "protocol": _SMALLEST, "methods": {method: written}}, (), loaded)
        except InputError:
            if method == "dummy":  # it suits all data, so the fault is the data's
                raise
        else:
            methods[method] = written
    content: dict[str, Any] = {"name": name, "seed": start["seed"], "data": keys}
    if spec.positive is not None:
        # `positive` alone would weight the classes, which calibration would then have to undo.
        content["model"] = {"class_weight": None}
    content |= scoring_for(data)
    if spec.truth is not None:
        content["metrics"] += ["pointing", "instance_auc"]
    return document.read(content | {"search": _SEARCH, "methods": methods}, overrides).content


def read_draft(content: dict[str, Any], loaded: Loaded) -> Draft:
    """Default spaces are written out, so that the sweep file shows them and means the same in later releases."""
    if len(read_sweep(document.read(content)).conditions) > 1:
        raise InputError("a budget is for a sweep of one condition; run each condition on its own")
    plan = make_plan(content | {"protocol": _SMALLEST}, (), loaded)
    search = content.get("search") or {}
    methods = Methods()
    for method in (arm.method for arm in plan.arms if not arm.is_ensemble):
        keys = dict(content["methods"][method.name] or {})
        own_search = keys.pop("search", {})
        keys |= {key: axis.written() for key, axis in method.space.items()}
        if method.start:
            keys["start"] = list(method.start)
        keys["search"] = own_search | {"trials": min(method.trials, search.get("trials") or method.trials)}
        methods[method.name] = keys
    rest = {key: value for key, value in content.items() if key != "methods"}
    rest["search"] = {key: value for key, value in search.items() if key != "space"}
    return Draft(rest, methods, plan, loaded)
