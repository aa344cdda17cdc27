"""The cells of a sweep: a condition with its data loaded and split, and one method on such a condition."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.data.marks import Marks
from lspray.data.splits import Split
from lspray.metrics import Metric
from lspray.pipeline.kinds import KINDS, default_kind, resolve
from lspray.pipeline.recipe import Kind, Recipe
from lspray.pipeline.shuffles import Shuffles
from lspray.sweep.config.methods import ENSEMBLE, Method
from lspray.sweep.config.sections import OperatingPoint, ProtocolOptions
from lspray.sweep.config.spec import Condition
from lspray.sweep.protocols import Outer
from lspray.sweep.shuffling import plan_shuffles

_MOST_SHOWN = 5_000_000  # scores of candidates that a test fit keeps unasked
_OF_CLASSES = ("class_weight", "cost_matrix")


@dataclass(frozen=True, eq=False)
class LoadedCondition:
    """A condition with its data loaded and split.

    `metric` is tested and `selector` searched on. `metrics` are all that are reported, by name, the tested one first.
    `keep` names the fields of `Predictions` that fits must keep; `keep_tested`, those that test fits must keep too.
    `importance` is the sweep's key of that name, which is None if it was not given.
    """

    written: Condition
    data: Dataset
    metric: Metric
    outers: list[Outer]
    protocol: ProtocolOptions
    selector: Metric
    metrics: dict[str, Metric]
    keep: frozenset[str] = frozenset()
    keep_tested: frozenset[str] = frozenset()
    marks: Marks | None = None
    operating_point: OperatingPoint | None = None
    importance: bool | None = None
    site_outers: list[Outer] = field(default_factory=list)  # further searches, each with whole sites held out

    @property
    def name(self) -> str:
        return self.written.name

    @property
    def metric_name(self) -> str:
        return next(iter(self.metrics))

    @property
    def all_outers(self) -> list[Outer]:
        return self.outers + self.site_outers

    @cached_property
    def _is_shown(self) -> dict[str, bool]:
        """For each test split, by its digest: whether it is the first to hold its examples out."""
        seen, found = np.zeros(len(self.data), bool), dict[str, bool]()
        for split in (split for outer in self.outers for split in outer.tests):
            found.setdefault(split.digest, not seen[split.held_out].any())
            seen[split.held_out] = True
        return found

    @cached_property
    def shuffles(self) -> Shuffles | None:
        """What the test fits shuffle for the importance of the columns, if anything."""
        if self.importance is False or self.metric.needs == "evidence":
            return None
        tested = max(len(split.held_out) for outer in self.outers for split in outer.tests)
        return plan_shuffles(self.data, self.written.data, tested, is_asked=bool(self.importance))

    def kept(self, split: Split, recipe: Recipe) -> dict[str, Any]:
        """Return the `keep`, `is_shown` and `shuffles` of a fit."""
        kept = self._evidence_kept(split, recipe)
        if self.operating_point:
            kept["keep"] |= {"scores"}
        if self.shuffles and split.digest in self._is_shown:
            kept["shuffles"] = self.shuffles
            if self.importance:
                kept["keep"] |= {"shuffles"}
        return kept

    def _evidence_kept(self, split: Split, recipe: Recipe) -> dict[str, Any]:
        """No fit is asked for evidence that it cannot give."""
        if not recipe.kind.locates(recipe):
            return {"keep": self.keep - {"evidence"}}
        if split.digest not in self._is_shown:
            return {"keep": self.keep}
        candidates = np.diff(self.data.offsets)[split.held_out].sum() // (recipe.view.window or (1, 1))[1]
        is_small = bool(candidates * max(1, len(self.data.classes)) <= _MOST_SHOWN)
        return {"keep": self.keep | self.keep_tested, "is_shown": is_small and self._is_shown[split.digest]}

    def labels_of(self, splits: list[Split]) -> Any:
        """Of the held-out examples, end to end."""
        return np.concatenate([self.metric.truth.of(split.held_out)[0] for split in splits])

    def decision_costs(self, outer: Outer) -> list[list[float]] | None:
        if not self.data.classes:
            return None
        costs = self.metric.decision_costs(self.labels_of(outer.inner))
        return (1 - np.eye(len(self.data.classes)) if costs is None else costs).tolist()


@dataclass(frozen=True, eq=False)
class Arm:
    """One method on one condition: a cell of the results table."""

    condition: LoadedCondition
    method: Method
    seed: int

    @property
    def is_ensemble(self) -> bool:
        return self.method.base == ENSEMBLE

    @cached_property
    def data(self) -> Dataset:
        """What the method learns from."""
        return self.condition.data.of_covariates() if self.method.covariates_only else self.condition.data

    @cached_property
    def _model(self) -> dict[str, Any]:
        """The condition's `model` keys. Those about the bag mean nothing to a model of the covariates."""
        model = self.condition.written.model
        return {key: model[key] for key in _OF_CLASSES if key in model} if self.method.covariates_only else model

    @cached_property
    def kind(self) -> Kind:
        default = self._model.get("kind") or default_kind(self.data.structure)
        return KINDS[self.method.model.get("kind", default)]

    @cached_property
    def shared(self) -> dict[str, Any]:
        """The condition's `model` keys that this kind has."""
        return {key: value for key, value in self._model.items() if key in self.kind.parameters} | {
            "kind": self.kind.name
        }

    def keys(self, params: dict[str, Any]) -> dict[str, Any]:
        return self.method.keys(self.shared, params)

    def recipe(self, params: dict[str, Any]) -> Recipe:
        recipe = resolve(self.keys(params), self.data, self.seed)
        if self.method.covariates_only:
            return replace(recipe, view=recipe.view._replace(covariates_only=True))
        return recipe.kind.warmed(recipe, self.condition.data) if self.method.search.warm_start else recipe

    def fits(self, outer: Outer) -> int:
        refits = self.method.most_members * (len(outer.tests) + (outer.final is not None))
        return refits if self.is_ensemble else refits + self.method.trials * len(outer.inner)
