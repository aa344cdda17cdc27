"""What a search chooses, a trial or a weighted mix of trials, and its refits on the test splits and on all the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lspray.data.splits import Split
from lspray.data.task import Task
from lspray.metrics import Predictions
from lspray.metrics.calibration import Calibration, calibrate, decide, padded
from lspray.metrics.survival import calibrate_risks, rescaled
from lspray.metrics.threshold import Threshold, choose_threshold
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.outcome import Outcome
from lspray.pipeline.recipe import Recipe
from lspray.sweep.execution.futures import Future, Steps, gather
from lspray.sweep.execution.scheduler import Scheduler
from lspray.sweep.plan import Arm
from lspray.sweep.protocols import Outer
from lspray.sweep.search.trials import Leaders, Trial


@dataclass(eq=False)
class Candidate:
    """One setting of one method, with its outcomes on the first validation splits of `outer`, or on all."""

    arm: Arm
    outer: Outer
    params: dict[str, Any]
    recipe: Recipe
    outcomes: list[Outcome]

    @cached_property
    def calibration(self) -> Calibration | None:
        """None if a fit has no scores: the target is real, or they were not kept."""
        if self.arm.condition.data.task is Task.SURVIVAL:
            risks = np.concatenate([predictions(outcome).values for outcome in self.outcomes])
            return calibrate_risks(risks, self.arm.condition.labels_of(self.outer.inner[: len(self.outcomes)]))
        scores: Any = [predictions(outcome).scores for outcome in self.outcomes]
        if any(table is None for table in scores):
            return None
        labels, classes = self.arm.condition.labels_of(self.outer.inner[: len(scores)]), self.arm.condition.data.classes
        return calibrate(np.vstack([padded(table, len(classes)) for table in scores]), labels, len(classes))

    def calibrated(self, outcome: Outcome) -> Predictions:
        predicted = predictions(outcome)
        if self.arm.condition.data.task is Task.SURVIVAL and self.calibration is not None:
            factor = self.calibration.slope
            return Predictions(predicted.values * factor, evidence=rescaled(predicted.evidence, factor))
        if predicted.scores is None or self.calibration is None:
            return predicted
        return predicted._replace(probabilities=self.calibration.probabilities(predicted.scores))

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """The calibrated probabilities of the validation examples, end to end."""
        return np.concatenate([np.asarray(self.calibrated(outcome).probabilities) for outcome in self.outcomes])

    def request(self, scheduler: Scheduler, split: Split) -> Future[Outcome]:
        condition = self.arm.condition
        fit = Fit(condition.data.digest, split, self.recipe, **condition.kept(split, self.recipe))
        return scheduler.request(fit, condition.data, family=self.arm.method.name)

    def sharpened(self, power: float) -> "Candidate":
        """Return a copy whose probabilities are this one's raised to `power`, and renormalised."""
        assert self.calibration is not None
        copy = replace(self)
        copy.calibration = Calibration(power * self.calibration.slope, tuple(power * b for b in self.calibration.bias))
        return copy

    def with_outcome(self, outcome: Outcome) -> "Candidate":
        return replace(self, outcomes=[*self.outcomes, outcome])


def combined(weights: list[float], parts: list[Predictions], costs: Any) -> Predictions:
    """The members' weighted mean. With `costs`, the labels are decided anew from the probabilities."""
    # The evidence is that of the heaviest member that has any.
    evidence = max(zip(weights, parts, strict=True), key=lambda pair: (pair[1].evidence is not None, pair[0]))[
        1
    ].evidence
    if not parts[0].has_classes:
        return Predictions(np.average([part.values for part in parts], 0, weights), evidence=evidence)
    if costs is None:
        return parts[0]
    p = np.average([np.asarray(part.probabilities) for part in parts], 0, weights)
    return Predictions(decide(p, costs), probabilities=p, evidence=evidence)


def threshold_of(members: Mapping[Candidate, float]) -> Threshold | None:
    """Choose the threshold of a weighted mix, if the sweep asks for one, from the validation folds alone."""
    first = next(iter(members))
    condition, splits = first.arm.condition, first.outer.inner[: len(first.outcomes)]
    if (point := condition.operating_point) is None:
        return None
    probabilities = np.average([member.out_of_fold for member in members], 0, list(members.values()))
    distinct = condition.metric.truth.of(np.unique(np.concatenate([split.held_out for split in splits])))[0]
    cases = int(np.sum(distinct == (1 if point.rate == "sensitivity" else 0)))
    return choose_threshold(point.rate, point.target, probabilities, condition.labels_of(splits), cases)


@dataclass(eq=False)
class Choice(ABC):
    """After `steps`, `members` are the chosen candidates with their weights, and `refits` has each one's outcomes on
    the test splits and then on the final one."""

    arm: Arm
    outer: Outer
    scheduler: Scheduler
    on_trial: Callable[[Arm, Trial], None]
    trials: list[Trial] = field(default_factory=list)
    leaders: Leaders = field(default_factory=Leaders)
    members: dict[Candidate, float] = field(default_factory=dict)
    refits: dict[Candidate, list[Outcome]] = field(default_factory=dict)
    error: str | None = None  # why there is no result

    @property
    def winner(self) -> Trial:
        return self.leaders.trials[0]

    @property
    def tests(self) -> list[Outcome]:
        """Of the first member, as is `final`."""
        return next(iter(self.refits.values()), [])[: len(self.outer.tests)]

    @property
    def final(self) -> Outcome | None:
        return next(iter(self.refits.values()))[-1] if self.refits and self.outer.final else None

    @cached_property
    def costs(self) -> list[list[float]] | None:
        """By which probabilities choose the labels; None where the model's own labels stand."""
        condition = self.arm.condition
        by_scores = condition.selector.needs == "scores" and condition.data.structure in ("bags", "sequences")
        return condition.decision_costs(self.outer) if by_scores or self.arm.is_ensemble else None

    @property
    def threshold(self) -> Threshold | None:
        return threshold_of(self.members)

    @property
    def label_costs(self) -> list[list[float]] | None:
        """By which the members' labels are decided: the threshold's costs if there is one, or else `costs`."""
        threshold = self.threshold
        return threshold.costs if threshold else self.costs

    @cached_property
    def tested(self) -> list[Predictions]:
        """For each test split."""
        weights, costs = list(self.members.values()), self.label_costs
        return [
            combined(weights, [member.calibrated(self.refits[member][i]) for member in self.members], costs)
            for i in range(len(self.outer.tests))
        ]

    @abstractmethod
    def steps(self) -> Steps[None]: ...

    def refit(self, planned: int) -> Steps[None]:
        """`planned` is the number of members that the count of fits allowed for."""
        splits = [*self.outer.tests, *filter(None, [self.outer.final])]
        self.scheduler.counts.total -= (planned - len(self.members)) * len(splits)
        requests = {member: [member.request(self.scheduler, split) for split in splits] for member in self.members}
        errors = []
        for member, futures in requests.items():
            self.refits[member] = yield from gather(futures)
            # An ensemble goes on without a member that fails.
            if error := next((outcome.error for outcome in self.refits[member] if outcome.error), None):
                errors.append(error)
                del self.members[member], self.refits[member]
        if errors and not self.members:
            self.error = f"the winner's refit failed: {errors[0]}"


def tested(choices: Sequence[Choice]) -> list[tuple[Any, Predictions]]:
    """Return each test set with what was predicted for it."""
    return [(s.held_out, p) for choice in choices for s, p in zip(choice.outer.tests, choice.tested, strict=True)]
