"""A sweep joined to its data: every search that will run, with all that can be checked before a fit checked."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from lspray.data import DataSpec, DataWarning, load
from lspray.data.dataset import Dataset
from lspray.errors import InputError
from lspray.pipeline.examples import default_kind
from lspray.pipeline.metrics import Metric
from lspray.pipeline.recipe import KINDS, BadKey, Recipe, cost_table, resolve
from lspray.sweep import protocols
from lspray.sweep.config import document
from lspray.sweep.config.document import Keys
from lspray.sweep.config.methods import Method, model_keys
from lspray.sweep.config.sections import Protocol
from lspray.sweep.config.spec import Condition, Sweep, read_sweep
from lspray.sweep.protocols import Outer


@dataclass(frozen=True, eq=False)
class Task:
    """A condition with its data loaded and split."""

    condition: Condition
    data: Dataset
    metric: Metric
    outers: list[Outer]

    @property
    def name(self) -> str:
        return self.condition.name


@dataclass(frozen=True, eq=False)
class Arm:
    """One method on one task: a cell of the results table."""

    task: Task
    method: Method
    seed: int

    def keys(self, params: dict[str, Any]) -> dict[str, Any]:
        shared = {"kind": default_kind(self.task.data.structure)} | self.task.condition.model
        return self.method.keys(shared, params)

    def recipe(self, params: dict[str, Any]) -> Recipe:
        return resolve(self.keys(params), self.task.data, self.seed)

    def fits(self, outer: Outer) -> int:
        return self.method.trials * len(outer.inner) + len(outer.tests) + (outer.final is not None)


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    protocol: Protocol
    metric: str
    tasks: list[Task]
    notes: list[str]

    @property
    def name(self) -> str:
        return self.sweep.heading.name

    @cached_property
    def arms(self) -> list[Arm]:
        return [Arm(task, method, self.sweep.heading.seed) for task in self.tasks for method in self.sweep.methods]

    @property
    def fits(self) -> int:
        """At most: equivalent settings share their fits, and pruning drops some."""
        return sum(arm.fits(outer) for arm in self.arms for outer in arm.task.outers)

    @property
    def width(self) -> int:
        """How many fits can run at once while the searches last."""
        return sum(
            arm.method.window * (1 if arm.method.search.prune else len(outer.inner))
            for arm in self.arms
            for outer in arm.task.outers
        )

    def idle_workers(self, workers: int | None) -> list[str]:
        """A window waits for its oldest trial, so it keeps only about half of its fits running."""
        waits = any(method.window < method.trials for method in self.sweep.methods)
        if not workers or self.width >= workers * (2 if waits else 1):
            return []
        advice = "raise search.window and trials, or use fewer" if waits else "use fewer"
        return [f"at most {self.width} fits can run at once, which would starve {workers} workers; {advice}"]


def make_plan(sweep_file: str | Path | Mapping[str, Any], assignments: Iterable[str] = ()) -> Plan:
    sweep = read_sweep(document.read(sweep_file, assignments))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        datasets = _load(sweep)
    notes = [str(warning.message) for warning in caught if warning.category is DataWarning]
    protocol = protocols.settle(sweep, datasets)
    if protocol.kind == "nested" and any(data.is_test is not None for data in datasets):
        notes.append("nested folds pool the data's own training and test sets; kind: holdout keeps them apart")
    metric = sweep.heading.metric or ("error" if datasets[0].structure in ("bags", "sequences") else "hamming")
    tasks = [
        Task(
            condition, data, _metric(sweep, condition, data, metric), protocols.draw(data, protocol, sweep.heading.seed)
        )
        for condition, data in zip(sweep.conditions, datasets, strict=True)
    ]
    plan = Plan(
        sweep, protocol, metric, tasks, list(dict.fromkeys([*notes, *_blind_searches(sweep), *_lopsided(tasks)]))
    )
    for arm in plan.arms:
        _check_keys(plan, arm)
        _check_values(plan, arm)
    return plan


def _load(sweep: Sweep) -> list[Dataset]:
    """Conditions that differ only in the model or the window share one copy."""
    loaded: dict[str, Dataset] = {}

    def once(spec: DataSpec) -> Dataset:
        key = f"{spec.window is None} {spec.model_dump(exclude={'window'})!r}"
        if key not in loaded:
            loaded[key] = load(spec, sweep.heading.seed)
        return loaded[key]

    return [once(condition.data) for condition in sweep.conditions]


def _metric(sweep: Sweep, condition: Condition, data: Dataset, name: str) -> Metric:
    assert data.labels is not None
    if len(np.unique(data.labels)) < 2:
        raise InputError(f"{data.source}: every label is '{data.classes[data.labels.flat[0]]}'; check data.label")
    try:
        return Metric(name, data, cost_table(condition.model.get("cost_matrix"), data.classes))
    except InputError as error:
        place = condition.places[error.key] if isinstance(error, BadKey) else ("metric",)
        raise sweep.document.error(place, str(error)) from None


def _blind_searches(sweep: Sweep) -> Iterator[str]:
    for method in sweep.methods:
        search = method.search
        informed = max(0, search.trials - search.startup_trials - search.window + 1)
        if search.sampler == "tpe" and not method.exhaustive and 2 * informed < search.trials:
            yield (
                f"{method.name}: only {informed} of {search.trials} TPE trials will be informed by earlier ones; "
                f"raise trials, or lower window ({search.window}) or startup_trials ({search.startup_trials})"
            )


def _lopsided(tasks: list[Task]) -> Iterator[str]:
    for task in tasks:
        if len(task.outers) == 1 and 3 * len(task.outers[0].tests[0].held_out) > 2 * len(task.data):
            yield (
                "the test set is over twice the size of the training set, so the verdict overstates differences "
                "between methods; it holds for models trained on these very examples"
            )


def _check_keys(plan: Plan, arm: Arm) -> None:
    """A method's own keys must suit its kind. A shared key need only suit some method's."""
    kind = arm.keys({})["kind"]
    in_use = tuple(other.keys({})["kind"] for other in plan.arms if other.task is arm.task)
    for places, kinds in (arm.method.places, (kind,)), (arm.task.condition.places, in_use):
        known = model_keys(kinds) + ["epsilon"] * (places is arm.method.places and arm.method.base == "epsilon")
        for key, place in places.items():
            if key in known or (key == "cost_matrix" and plan.metric == "cost" and places is not arm.method.places):
                continue
            if owners := [other for other in KINDS if key in model_keys((other,))]:
                message = f"{key} does not apply to kind '{kind}'; it belongs to {' and '.join(owners)}"
                raise plan.sweep.document.error(place, message)
            plan.sweep.document.refuse_unknown(place[:-1], [key], known)
    maps = arm.method.space.get("feature_map")
    if "nystroem" not in (maps.extremes if maps else [arm.keys({}).get("feature_map")]):
        for key in {"gamma", "components"} & set(arm.method.places):
            raise plan.sweep.document.error(arm.method.places[key], f"{key} needs feature_map: nystroem")


def _check_values(plan: Plan, arm: Arm) -> None:
    """Each value on its own, and the corners of those that constrain one another."""
    axes = {key: axis.extremes for key, axis in arm.method.space.items()}
    first = {key: values[0] for key, values in axes.items()}
    corners = {
        key: (min(values),) if key in ("epsilon_h", "alpha", "beta") else values
        for key, values in axes.items()
        if key in ("epsilon_h", "alpha", "beta", "multiclass", "background_class", "class_weight", "feature_map")
    }
    trials = [first | dict(zip(corners, values, strict=True)) for values in product(*corners.values())]
    trials += [trials[-1] | {key: value} for key, values in axes.items() for value in values]
    for params in trials:
        try:
            arm.recipe(params).check()
        except InputError as error:
            raise plan.sweep.document.error(_place(arm, error), str(error)) from None


def _place(arm: Arm, error: InputError) -> Keys:
    """An estimator's complaint begins with the name of the argument."""
    key = error.key if isinstance(error, BadKey) else str(error).split()[0].strip(",:")
    places = arm.task.condition.places | arm.method.places
    return places.get(key, ("methods", arm.method.name))
