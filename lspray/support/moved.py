"""The names of earlier releases, which programs may still import. All of them are kept here and nowhere else."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_FOLDERS = {
    "support": ("", "files redact resources"),
    "compile": ("models.", "lanes linked"),
    "models.candidates": ("models.candidates_", "oracle products sketch sketch_risk softmax"),
    "models.nodes": ("models.node_", "rows secant start"),
    "models.graph": ("models.graph_", "batch decoding"),
    "data.readers": ("data.", "archives arrays columns conll delimited files formats loader msrc12 numerals"),
    "data.features": ("data.", "grids noise skeletons tokens"),
    "sweep.config": ("sweep.", "document methods sections space spec"),
    "sweep.store": ("sweep.", "ledger record results"),
}
_MODULES = {f"{old}{name}": f"{new}.{name}" for new, (old, names) in _FOLDERS.items() for name in names.split()} | {
    **{f"data.{name}": f"data.readers.{name}" for name in ("ocr", "svmlight", "table", "timeseries")},
    **{
        f"models.{name}": f"models.{name}.problem" for name in ("candidates", "chain", "graph", "hidden_chain", "nodes")
    },
    **{f"models.{name}_passes": f"models.{name}.passes" for name in ("chain", "hidden_chain")},
    "child": "support.process",
    "collector": "support.garbage",
    "names": "support.algorithms",
    "jit": "compile.jit",
    "models.node_prefetch": "compile.lanes",
    "models.graph_calls": "compile.addresses",
    "models.candidates_pass": "models.candidates.passes",
    "data.examples": "data.raw",
    "pipeline.deadline": "compile.deadline",
    "pipeline.metrics": "metrics",
    "pipeline.training": "pipeline.kinds.members",
    "sweep.search": "sweep.search.loop",
    "sweep.samplers": "sweep.search.samplers",
    "sweep.trials": "sweep.search.trials",
    "sweep.scheduler": "sweep.execution.scheduler",
    "sweep.backlog": "sweep.execution.fit_queue",
    "sweep.promises": "sweep.execution.futures",
    "sweep.parcel": "sweep.remote.upload",
    "sweep.courier": "sweep.remote.fetch",
    "sweep.watcher": "sweep.progress",
}
_REWRITTEN = {
    "pipeline.examples": "STRUCTURES check_view",
    "pipeline.recipe": "PIPELINE_KEYS estimator_class estimator_defaults",
    "pipeline.training": "predict train",
    "sweep.methods": "FIXED",
    "sweep.space": "is_numeric",
}
_NAMES = {
    **{f"{old}.{name}": f"pipeline.former.{name}" for old, names in _REWRITTEN.items() for name in names.split()},
    "data.archives.read_mat": "data.readers.matlab.read_mat",
    "data.examples.Examples": "data.raw.RawData",
    "data.table.read_parquet": "data.readers.parquet.read_parquet",
    "models.candidates_pass.Examples": "models.candidates.passes.Labelled",
    "models.candidates_products.Rows": "models.candidates.products.CandidateRows",
    "pipeline.examples.default_kind": "pipeline.kinds.default_kind",
    "pipeline.examples.represent": "pipeline.kinds.represent",
    "pipeline.metrics.Floats": "metrics.base.Floats",
    "pipeline.metrics.Metric": "pipeline.scoring.make_metric",
    "pipeline.metrics.entity_f1": "metrics.entities.entity_f1",
    "pipeline.recipe.BadKey": "pipeline.kinds.parameters.BadKey",
    "pipeline.recipe.KINDS": "pipeline.kinds.KINDS",
    "pipeline.recipe.cost_table": "pipeline.kinds.classes.cost_table",
    "pipeline.recipe.resolve": "pipeline.kinds.resolve",
    "sweep.plan.Task": "sweep.plan.LoadedCondition",
    "sweep.config.sections.Protocol": "sweep.config.sections.ProtocolOptions",
    "sweep.config.sections.Search": "sweep.config.sections.SearchOptions",
    "report.trials.Trial": "report.trials.TrialRow",
    "report.wording.Metric": "report.wording.LossFormat",
    "sweep.backlog.Backlog": "sweep.execution.fit_queue.FitQueue",
    "sweep.promises.Promise": "sweep.execution.futures.Future",
    "sweep.run.Venue": "sweep.run.RunOptions",
    "tracking.mirror.main": "tracking.follower.main",
}


def former_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for `module` that finds what earlier releases had there."""
    old = module.removeprefix("lspray.")

    def look_up(name: str) -> Any:
        target = _NAMES.get(f"{old}.{name}") or (old in _MODULES and f"{_MODULES[old]}.{name}")
        is_package = "__path__" in vars(sys.modules[module])
        if not target or name.startswith("__") or (is_package and find_spec(f"{module}.{name}")):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, name = target.rpartition(".")
        return getattr(import_module(f"lspray.{home}"), name)

    return look_up


def former_attribute(name: str) -> Any:
    """In a class body: an earlier name for the attribute `name`."""
    return property(lambda self: getattr(self, name))


def former_arguments(**renamed: str) -> Callable[[F], F]:
    """Decorates a function, so that it also takes each of its arguments by an earlier name."""

    def decorate(function: Any) -> Any:
        @wraps(function)
        def call(*arguments: Any, **named: Any) -> Any:
            return function(*arguments, **{renamed.get(name, name): value for name, value in named.items()})

        return call

    return decorate


class FormerModules:
    """The last finder on `sys.meta_path`. A module that has moved imports as a view of its new home."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.startswith("lspray.") and name[7:] in _MODULES else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        """Python makes an empty one."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = former_names(module.__name__)
