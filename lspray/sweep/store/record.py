"""All that is needed to run a sweep again: its resolved file, data hashes, splits and versions."""

import io
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from lspray import __version__
from lspray.data.dataset import Dataset
from lspray.data.paths import is_url, local_path
from lspray.data.task import Task
from lspray.errors import listed
from lspray.pipeline.recipe import SOLVER_VERSION
from lspray.support.files import digest, strict, write_json, write_whole
from lspray.support.redact import redact_values
from lspray.sweep import protocols
from lspray.sweep.config.sections import SearchOptions
from lspray.sweep.config.spec import Sweep
from lspray.sweep.plan import Arm, LoadedCondition, Plan
from lspray.sweep.search.mixing import MIXING_VERSION

FORMAT = 1
_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "llvmlite", "optuna", "ray", "mlflow")


def describe_data(data: Dataset) -> str:
    sizes, features = np.diff(data.offsets), f"{data.rows.shape[1]:,} features"
    each = f"{sizes.min():,}" if sizes.min() == sizes.max() else f"{sizes.min():,} to {sizes.max():,}"
    part = {"bags": "candidates", "sequences": "frames", "tagged": "positions", "graphs": "nodes"}.get(data.structure)
    text = f"{len(data):,} examples, " + (f"each {each} {part} × {features}" if sizes.max() > 1 else features)
    if data.structure == "multilabel" and data.labels is not None:
        text += f", {data.labels.shape[1]} labels"
    if data.task is Task.SURVIVAL and data.labels is not None:
        text += f", {data.labels['event'].sum():,} with an event and {(~data.labels['event']).sum():,} censored"
    else:
        text += ", a number to predict" if data.is_regression else f", {len(data.classes)} classes"
    if encoder := data.reading.encoder:
        text += f", encoded by {Path(str(encoder.name)).name} at {str(encoder.revision).rpartition(':')[2][:8]}"
    if data.encoding:
        text += f", text read as {data.encoding}"
    if data.groups is not None:
        text += f", {len(np.unique(data.groups)):,} groups"
    if data.reading.covariates:
        text += f", covariates {listed([column.name for column in data.reading.covariates], 8)}"
    if data.sites is not None:
        text += f", {len(data.site_names):,} sites"
    return text if data.is_test is None else f"{text}, {data.is_test.sum():,} in its own test set"


def anchored_content(sweep: Sweep) -> dict[str, Any]:
    """The sweep file, with its overrides, in a form that means the same in any folder."""
    document, start = sweep.document, sweep.heading.data_dir
    content = strict(document.content)
    for section in (content, *filter(None, (content.get("conditions") or {}).values())):
        if (data := section.get("data")) and data.get("loader"):
            data["loader_path"] = str(document.folder / local_path(data.get("loader_path") or "."))
    for method in sweep.methods:
        if folder := method.model.get("estimator_path"):
            content["methods"][method.name]["estimator_path"] = folder
    if any(condition.data.path for condition in sweep.conditions):
        content["data_dir"] = start if is_url(start) else str(document.folder / local_path(start))
    return {"name": None, "seed": None} | content | {"name": sweep.heading.name, "seed": sweep.heading.seed}


def make_record(plan: Plan, content: dict[str, Any] | None = None) -> dict[str, Any]:
    """`content` stands in for the sweep file, when that is a copy whose paths will not last."""
    protocol = plan.protocol.identity()
    written = content or anchored_content(plan.sweep)
    own = {c.name: own for c in plan.conditions if (own := _own_scoring(plan, c))}
    if own:
        written = written | {
            "conditions": {name: (keys or {}) | own.get(name, {}) for name, keys in written["conditions"].items()}
        }
    search = SearchOptions(**written.get("search") or {}).identity()
    resolved = redact_values(written | {"metric": plan.metric, "protocol": protocol, "search": search})
    splits = {condition.name: protocols.describe(condition.outers) for condition in plan.conditions}
    data = {
        condition.name: {"description": describe_data(condition.data), "digest": condition.data.digest}
        for condition in plan.conditions
    }
    models = {condition.name: condition.written.model for condition in plan.conditions}
    methods = [method.identity() for method in plan.sweep.methods]
    # What decides the results, and not where the files happen to be.
    identity = [plan.name, resolved["seed"], plan.metric, protocol, data, splits, models, methods, SOLVER_VERSION]
    heading = plan.sweep.heading
    later: dict[str, Any] = {
        "select_by": heading.select_by,
        "metrics": heading.metrics,
        "use": heading.use,
        "threshold": heading.threshold.model_dump() if heading.threshold else None,
        "importance": heading.model_dump(include={"importance"}, exclude_none=True),
        "conditions": own,
        "sites": {
            c.name: [c.data.site_names, c.data.sites.tolist()] for c in plan.conditions if c.data.sites is not None
        },
        "truth": {c.name: c.marks.digest for c in plan.conditions if c.marks},
    }
    # A default space is a matter of the data, and another library's results of its version.
    later["arms"] = [arm.method.identity() for arm in plan.arms if arm.method not in plan.sweep.methods]
    later["libraries"] = libraries = {name: version for arm in plan.arms for name, version in _library(arm).items()}
    # The same fits give another ensemble if they are mixed by another rule.
    later["mixing"] = MIXING_VERSION if any(arm.is_ensemble for arm in plan.arms) else None
    identity += [later] if (later := {key: value for key, value in later.items() if value}) else []
    versions = {"lspray": __version__, "solver": str(SOLVER_VERSION), "python": platform.python_version()}
    return {
        "format": FORMAT,
        "key": digest(identity),
        "sweep": resolved,
        "protocol": protocol,
        "versions": versions | {package: version(package) for package in _PACKAGES} | libraries,
        "data": data,
        "splits": splits,
    }


def _own_scoring(plan: Plan, condition: LoadedCondition) -> dict[str, Any]:
    """Resolved, so that the sweep's resolved keys do not show through."""
    own = condition.written.scoring.model_dump(mode="json", exclude_none=True)
    if condition.metric_name != plan.metric:
        own["metric"] = condition.metric_name
    if condition.written.protocol is not None:
        own["protocol"] = {"repeats": 1} | condition.protocol.identity()
    return own


def _library(arm: Arm) -> dict[str, str]:
    if arm.method.base != "estimator":
        return {}
    arguments = arm.recipe({}).arguments
    return {arguments["estimator"]: arguments["version"]}


def write_record(folder: Path, record: dict[str, Any]) -> None:
    write_json(folder / "record.json", record, indent=None)
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(strict(record["sweep"]), text)
    write_whole(folder / "sweep.yaml", text.getvalue())
