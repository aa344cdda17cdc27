"""The fullest sweep that is worth running on the data. A budget then decides how much of it is run."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lspray.auto.roster import Methods, methods_for, neural_methods_for, scoring_for
from lspray.data.dataset import Dataset
from lspray.errors import InputError
from lspray.pipeline.kinds import KINDS
from lspray.sweep.config import document
from lspray.sweep.config.methods import ENSEMBLE
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.plan import Arm, Loaded, Plan, load_once, make_plan

POOLED = "pooled_ensemble"
_SMALLEST = {"kind": "holdout", "folds": 2}  # asks little of the data, for plans that are only inspected
_SEARCH = {"sampler": "random", "space": "default", "race": True, "warm_start": True}


@dataclass(frozen=True)
class Draft:
    """`content` is a sweep file with no methods, to which `sweep` adds some. `plan` has them all, but is never run."""

    content: dict[str, Any]
    methods: Methods
    plan: Plan
    loaded: Loaded

    @cached_property
    def arms(self) -> dict[str, Arm]:
        return {arm.method.name: arm for arm in self.plan.arms if not arm.is_ensemble}

    @property
    def data(self) -> Dataset:
        return self.plan.conditions[0].data

    def sweep(self, trials: dict[str, int], protocol: dict[str, Any]) -> dict[str, Any]:
        """With these methods and numbers of trials, and the ensembles of them."""
        methods = {name: deepcopy(keys) for name, keys in self.methods.items() if name in trials}
        for name, keys in methods.items():
            keys["search"] = keys.get("search", {}) | {"trials": trials[name]}
        learners = [name for name in methods if self.arms[name].method.base != "dummy"] or list(methods)
        pooled = [name for name in learners if not looks_inside(self.arms[name])]
        if len(learners) > len(pooled) > 0:
            methods[POOLED] = {"method": ENSEMBLE, "of": pooled}
        methods[ENSEMBLE] = {"of": learners}
        return self.content | {"protocol": protocol, "use": ENSEMBLE, "methods": methods}


def looks_inside(arm: Arm) -> bool:
    """Whether the method sees an example's parts one by one, or its labels together, and not only a summary."""
    data, recipe = arm.condition.data, arm.recipe({key: axis.extremes[0] for key, axis in arm.method.space.items()})
    if data.structure not in ("bags", "sequences"):
        return not KINDS[recipe.view.kind].is_foreign
    return recipe.hidden or recipe.arguments.get("form") == "summaries"


def draft_sweep(
    name: str, keys: dict[str, Any], overrides: list[str], loaded: Loaded, seconds: float = 0
) -> dict[str, Any]:
    """An ordinary sweep, from the `data` keys and the budget. It has no protocol but what `overrides` give."""
    start: dict[str, Any] = {"name": name, "seed": 0, "data": keys, "methods": {"dummy": {}}}
    start["seed"] = document.read(start, overrides).content["seed"]
    sweep = read_sweep(document.read(start))
    data = load_once(sweep.conditions[0].data, sweep.heading.seed, loaded)[0]
    # `positive` alone would weight the classes, which calibration would then have to undo.
    model: dict[str, Any] = {"model": {"class_weight": None}} if sweep.conditions[0].data.positive is not None else {}
    scoring, methods = scoring_for(data), Methods()
    scoring["metrics"] += ["pointing", "instance_auc"] * (sweep.conditions[0].data.truth is not None)
    for method, written in (methods_for(data) | neural_methods_for(data, seconds)).items():
        try:
            trial = {"search": _SEARCH, "protocol": _SMALLEST, "methods": {method: written}}
            make_plan(start | trial, (), loaded)
        except InputError:
            if method == "dummy":
                raise
        else:
            methods[method] = written
    del start["methods"]
    return document.read(start | model | scoring | {"search": _SEARCH, "methods": methods}, overrides).content


def read_draft(content: dict[str, Any], loaded: Loaded) -> Draft:
    """Default spaces are written out, so that the sweep file shows them and means the same in later releases."""
    rest = {key: value for key, value in content.items() if key != "methods"}
    sweep = read_sweep(document.read(content))
    if len(sweep.conditions) > 1:
        raise InputError("a budget is for a sweep of one condition; run each condition on its own")
    plan = make_plan(content | {"protocol": _SMALLEST}, (), loaded)
    arms = {arm.method.name: arm for arm in plan.arms if not arm.is_ensemble}
    most = (content.get("search") or {}).get("trials")
    methods = {}
    for name, arm in arms.items():
        written = dict(content["methods"][name] or {})
        search = written.pop("search", {}) | {"trials": min(arm.method.trials, most or arm.method.trials)}
        space = {key: axis.written() for key, axis in arm.method.space.items()}
        methods[name] = written | space | ({"start": list(arm.method.start)} if arm.method.start else {})
        methods[name]["search"] = search
    rest["search"] = {key: value for key, value in (rest.get("search") or {}).items() if key != "space"}
    return Draft(rest, methods, plan, loaded)
