"""A sweep joined to its data: every search that will run, with all that can be checked before a fit checked."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lspray.data import DataSpec, DataWarning, load
from lspray.data.dataset import Dataset
from lspray.data.findings import Finding
from lspray.data.marks import Marks
from lspray.data.splits import Split
from lspray.data.task import Task
from lspray.errors import BadKey, InputError
from lspray.metrics import METRICS, Metric
from lspray.metrics.threshold import RATES
from lspray.pipeline.kinds import with_window_in_frames
from lspray.pipeline.kinds.classes import cost_table
from lspray.pipeline.scoring import make_metric
from lspray.pipeline.user_code import forget_edited
from lspray.sweep import checks, protocols
from lspray.sweep.arms import Arm, LoadedCondition
from lspray.sweep.config import document
from lspray.sweep.config.methods import ENSEMBLE
from lspray.sweep.config.sections import ProtocolOptions
from lspray.sweep.config.spec import Condition, Sweep, read_sweep
from lspray.sweep.site_splits import site_outers

Loaded = dict[str, Dataset]  # by how they were read
_DEFAULT_METRICS = {Task.CLASSES: "error", Task.NUMBERS: "rmse", Task.TAGS: "hamming", Task.SURVIVAL: "c_index"}


@dataclass(frozen=True)
class Plan:
    """`protocol` and `metric` are those of the conditions that have none of their own.

    `findings` are about the data and its splits. `notes` are advice on the sweep's own settings.
    """

    sweep: Sweep
    protocol: ProtocolOptions
    metric: str
    conditions: list[LoadedCondition]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        """All that the user should read before the sweep starts."""
        return [finding.message for finding in self.findings] + self.notes

    @property
    def name(self) -> str:
        return self.sweep.heading.name

    @cached_property
    def arms(self) -> list[Arm]:
        seed = self.sweep.heading.seed
        arms = (Arm(condition, method, seed) for condition in self.conditions for method in self.sweep.methods)
        return [arm if arm.is_ensemble else self._filled(arm) for arm in arms]

    def _filled(self, arm: Arm) -> Arm:
        """With what the condition searches, and the default space where that is asked for."""
        method, given = arm.method, {*arm.method.model, *arm.method.space}
        if method.covariates_only and arm.condition.data.covariates is None:
            message = "this method needs 'covariates' among the data keys, as in covariates: [age, sex]"
            raise self.sweep.document.error(("methods", method.name), message)
        if not method.covariates_only and "window" not in given and arm.keys({}).get("summary") is not True:
            method = replace(method, space=arm.condition.written.space | method.space)
        is_bare = (arm.kind.searches_unasked or method.covariates_only) and not given & {*method.arguments, "arguments"}
        if (method.search.space == "default" or is_bare) and arm.data.structure in arm.kind.structures:
            fixed = method.keys(arm.shared, {key: axis.extremes[0] for key, axis in method.space.items()})
            try:
                default = arm.kind.default_space(method.base, with_window_in_frames(fixed, arm.data), arm.data)
            except InputError as error:
                raise checks.placed(self.sweep.document, arm, error) from None
            method = method.filled(self.sweep.document, default, arm.shared)
        return replace(arm, method=method)

    @property
    def fits(self) -> int:
        """At most: equivalent settings share their fits, and pruning drops some."""
        return sum(arm.fits(outer) for arm in self.arms for outer in arm.condition.all_outers)

    @property
    def width(self) -> int:
        """How many fits can run at once while the searches last."""
        return sum(
            arm.method.window * (1 if arm.method.search.prune else len(outer.inner))
            for arm in self.arms
            for outer in arm.condition.all_outers
            if not arm.is_ensemble
        )

    def idle_workers(self, workers: int | None) -> list[str]:
        """A window waits for its oldest trial, so it keeps only about half of its fits running."""
        waits = any(arm.method.window < arm.method.trials for arm in self.arms)
        if not workers or self.width >= workers * (2 if waits else 1):
            return []
        advice = "raise search.window and trials, or use fewer workers" if waits else "use fewer workers"
        return [f"at most {self.width} fits can run at once, so some of the {workers} workers would be idle; {advice}"]


def make_plan(
    sweep_file: str | Path | Mapping[str, Any], assignments: Iterable[str] = (), loaded: Loaded | None = None
) -> Plan:
    """Read a sweep and its data, draw the splits, and check all. Plans that get one `loaded` read their data once."""
    return plan_of(read_sweep(document.read(sweep_file, assignments)), loaded)


def plan_of(sweep: Sweep, loaded: Loaded | None = None) -> Plan:
    """Do the same for a sweep file that has been read."""
    forget_edited()
    loaded = Loaded() if loaded is None else loaded
    datasets = [load_once(written.data, sweep.heading.seed, loaded) for written in sweep.conditions]
    pairs = list(zip(sweep.conditions, datasets, strict=True))
    if without_own := [data for written, data in pairs if written.protocol is None]:
        protocol = protocols.settle(sweep, without_own)
    else:
        protocol = protocols.settle(sweep, datasets[:1], sweep.conditions[0])
    metric = sweep.heading.metric or _DEFAULT_METRICS[datasets[0].task]
    conditions = [
        _joined(sweep, written, data, _read_truth(written, data), protocol, metric) for written, data in pairs
    ]
    plan = Plan(sweep, protocol, metric, _with_what_fits_keep(sweep, conditions))
    for arm in plan.arms:
        if not arm.is_ensemble:
            checks.check_keys(sweep.document, arm, plan.arms)
            checks.check_values(sweep.document, arm)
    plan.findings.extend(dict.fromkeys(finding for condition in plan.conditions for finding in _findings(condition)))
    plan.notes.extend(dict.fromkeys(checks.doubts(sweep.document, plan.conditions, plan.arms)))
    return plan


def _with_what_fits_keep(sweep: Sweep, conditions: list[LoadedCondition]) -> list[LoadedCondition]:
    """Have every fit keep what any metric needs, as one fit may serve several conditions.

    Evidence is large, so only the test fits keep it, unless a search selects by it.
    """
    selecting = {condition.selector.needs for condition in conditions}
    needs: set[str] = {*selecting, *(metric.needs for each in conditions for metric in each.metrics.values())}
    if any(method.base == ENSEMBLE for method in sweep.methods):
        needs.add("scores")
    tested = frozenset({"evidence"} if "evidence" in needs and "evidence" not in selecting else ())
    keep = frozenset(needs - tested - {"values"})
    return [replace(condition, keep=keep, keep_tested=tested) for condition in conditions]


def _findings(condition: LoadedCondition) -> list[Finding]:
    of_marks = condition.marks.findings if condition.marks else ()
    return [*condition.data.findings, *of_marks, *checks.split_findings(condition)]


def load_once(spec: DataSpec, seed: int, loaded: Loaded) -> Dataset:
    """Return the data, from `loaded` if it is there. Conditions that differ only in the window get one copy."""
    key = f"{seed} {spec.window is None} {spec.model_dump(exclude={'window'})!r}"
    if key not in loaded:
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # they are the data's findings
            loaded[key] = load(spec, seed)
    return loaded[key]


def _read_truth(written: Condition, data: Dataset) -> Marks | None:
    if written.data.truth is None:
        return None
    from lspray.data.truth import read_truth

    return read_truth(written.data, data)


def _joined(
    sweep: Sweep, written: Condition, data: Dataset, marks: Marks | None, protocol: ProtocolOptions, name: str
) -> LoadedCondition:
    """Draw a condition's splits and make its metrics. `protocol` and the metric `name` are the sweep's own."""
    assert data.labels is not None
    if data.task is not Task.SURVIVAL and not np.ptp(data.labels):
        only = data.classes[data.labels.flat[0]] if data.classes else data.labels.flat[0]
        raise InputError(f"{data.source}: every label is '{only}'; check data.label")
    own, heading = written.scoring, sweep.heading
    if not heading.metric and METRICS[name].task != data.task.public_name:
        name = _DEFAULT_METRICS[data.task]
    if written.protocol is not None:
        protocol = protocols.settle(sweep, [data], written)
    outers = protocols.draw(data, protocol, heading.seed)

    def metric(key: str, name: str, splits: Iterable[Split] = ()) -> Metric:
        place = ("conditions", written.name, key) if getattr(own, key) else (key,)
        try:
            found = make_metric(name, data, cost_table(written.model.get("cost_matrix"), data.classes), marks)
        except InputError as error:
            raise sweep.document.error(
                written.places[error.key] if isinstance(error, BadKey) else place, str(error)
            ) from None
        if not all(found.is_defined(split.held_out) for split in splits):
            cause = "that has no marked example" if found.needs == "evidence" else "whose labels are all alike"
            if data.task is Task.SURVIVAL and found.needs == "values":
                cause = "that has no event before another example's time"
            raise sweep.document.error(place, f"{name} is not defined on a fold {cause}; use fewer folds")
        return found

    name, select_by = own.metric or name, own.select_by or heading.select_by
    metrics = {name: metric("metric", name, (split for outer in outers for split in outer.tests))}
    selector = metric("select_by" if select_by else "metric", select_by or name, (s for o in outers for s in o.inner))
    metrics |= {other: metric("metrics", other) for other in (heading.metrics if own.metrics is None else own.metrics)}
    if point := own.threshold or heading.threshold:
        if data.task is not Task.CLASSES:
            raise sweep.document.error(("threshold",), "a threshold needs one of two classes for each example")
        metrics |= {rate: metric("threshold", rate) for rate in RATES}
    return LoadedCondition(
        written,
        data,
        metrics[name],
        outers,
        protocol,
        selector,
        metrics,
        marks=marks,
        operating_point=point,
        importance=heading.importance,
        site_outers=site_outers(data, outers, [selector], list(metrics.values()), heading.seed),
    )
