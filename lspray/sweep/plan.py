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
from lspray.data.leaks import repeated_across
from lspray.errors import InputError
from lspray.metrics import Metric
from lspray.pipeline.kinds import KINDS, METHODS, default_kind, resolve
from lspray.pipeline.kinds.base import Kind
from lspray.pipeline.kinds.classes import cost_table
from lspray.pipeline.kinds.parameters import BadKey
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.scoring import make_metric
from lspray.support.moved import former_attribute, former_names
from lspray.sweep import protocols
from lspray.sweep.config import document
from lspray.sweep.config.document import Keys
from lspray.sweep.config.methods import Method, model_keys
from lspray.sweep.config.sections import ProtocolOptions
from lspray.sweep.config.spec import Condition, Sweep, read_sweep
from lspray.sweep.protocols import Outer

_SHAPES = {
    "bags": "one label for each example",
    "sequences": "one label for each sequence",
    "tagged": "a label for each position of a sequence",
    "graphs": "a label for each node of a graph",
    "multilabel": "several labels for each example",
}


@dataclass(frozen=True, eq=False)
class LoadedCondition:
    """A condition with its data loaded and split."""

    written: Condition
    data: Dataset
    metric: Metric
    outers: list[Outer]

    @property
    def name(self) -> str:
        return self.written.name

    condition = former_attribute("written")


@dataclass(frozen=True, eq=False)
class Arm:
    """One method on one condition: a cell of the results table."""

    condition: LoadedCondition
    method: Method
    seed: int
    task = former_attribute("condition")

    def keys(self, params: dict[str, Any]) -> dict[str, Any]:
        shared = {"kind": default_kind(self.condition.data.structure)} | self.condition.written.model
        return self.method.keys(shared, params)

    @cached_property
    def kind(self) -> Kind:
        return KINDS[self.keys({})["kind"]]

    def recipe(self, params: dict[str, Any]) -> Recipe:
        return resolve(self.keys(params), self.condition.data, self.seed)

    def fits(self, outer: Outer) -> int:
        return self.method.trials * len(outer.inner) + len(outer.tests) + (outer.final is not None)


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    protocol: ProtocolOptions
    metric: str
    conditions: list[LoadedCondition]
    notes: list[str]
    tasks = former_attribute("conditions")

    @property
    def name(self) -> str:
        return self.sweep.heading.name

    @cached_property
    def arms(self) -> list[Arm]:
        return [
            Arm(condition, method, self.sweep.heading.seed)
            for condition in self.conditions
            for method in self.sweep.methods
        ]

    @property
    def fits(self) -> int:
        """At most: equivalent settings share their fits, and pruning drops some."""
        return sum(arm.fits(outer) for arm in self.arms for outer in arm.condition.outers)

    @property
    def width(self) -> int:
        """How many fits can run at once while the searches last."""
        return sum(
            arm.method.window * (1 if arm.method.search.prune else len(outer.inner))
            for arm in self.arms
            for outer in arm.condition.outers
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
    conditions = [
        LoadedCondition(
            condition, data, _metric(sweep, condition, data, metric), protocols.draw(data, protocol, sweep.heading.seed)
        )
        for condition, data in zip(sweep.conditions, datasets, strict=True)
    ]
    for loaded in conditions:
        notes += repeated_across(loaded.data, (split for outer in loaded.outers for split in outer.tests))
    plan = Plan(
        sweep,
        protocol,
        metric,
        conditions,
        list(dict.fromkeys([*notes, *_blind_searches(sweep), *_lopsided(conditions)])),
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
        return make_metric(name, data, cost_table(condition.model.get("cost_matrix"), data.classes))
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


def _lopsided(conditions: list[LoadedCondition]) -> Iterator[str]:
    for condition in conditions:
        if len(condition.outers) == 1 and 3 * len(condition.outers[0].tests[0].held_out) > 2 * len(condition.data):
            yield (
                "the test set is over twice the size of the training set, so the verdict overstates differences "
                "between methods; it holds for models trained on these very examples"
            )


def _check_keys(plan: Plan, arm: Arm) -> None:
    """A method's own keys must suit its kind. A shared key need only suit some method's."""
    kind, structure = arm.kind.name, arm.condition.data.structure
    if structure not in arm.kind.structures:
        message = f"the data has {_SHAPES[structure]}, which kind '{kind}' cannot learn; use kind: "
        raise plan.sweep.document.error(_place(arm, "kind"), message + default_kind(structure))
    in_use = tuple(other.kind.name for other in plan.arms if other.condition is arm.condition)
    for places, kinds in (arm.method.places, (kind,)), (arm.condition.written.places, in_use):
        known = model_keys(kinds) + list(METHODS[arm.method.base].parameters) * (places is arm.method.places)
        for key, place in places.items():
            if key in known or (key == "cost_matrix" and plan.metric == "cost" and places is not arm.method.places):
                continue
            if owners := [other for other in KINDS if key in model_keys((other,))]:
                message = f"{key} does not apply to kind '{kind}'; it belongs to {' and '.join(owners)}"
                raise plan.sweep.document.error(place, message)
            plan.sweep.document.refuse_unknown(place[:-1], [key], known)
    for key, place in arm.method.places.items():
        if key in arm.kind.parameters and (needs := arm.kind.parameters[key].needs):
            axis = arm.method.space.get(needs[0])
            if needs[1] not in (axis.extremes if axis else [arm.keys({}).get(needs[0])]):
                raise plan.sweep.document.error(place, f"{key} needs {needs[0]}: {needs[1]}")


def _check_values(plan: Plan, arm: Arm) -> None:
    """Each value on its own, and the corners of those that constrain one another."""
    axes = {key: axis.extremes for key, axis in arm.method.space.items()}
    first = {key: values[0] for key, values in axes.items()}
    corners = {key: pick(axes[key]) for key, pick in arm.kind.corners.items() if key in axes}
    trials = [first | dict(zip(corners, values, strict=True)) for values in product(*corners.values())]
    trials += [trials[-1] | {key: value} for key, values in axes.items() for value in values]
    for params in trials:
        try:
            arm.recipe(params).check()
        except InputError as error:
            # An estimator's complaint begins with the name of the argument.
            key = error.key if isinstance(error, BadKey) else str(error).split()[0].strip(",:")
            raise plan.sweep.document.error(_place(arm, key), str(error)) from None


def _place(arm: Arm, key: str) -> Keys:
    return (arm.condition.written.places | arm.method.places).get(key, ("methods", arm.method.name))


__getattr__ = former_names(__name__)
