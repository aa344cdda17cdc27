"""From what the winners predicted for the test splits to losses, intervals and tests."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lspray.data.dataset import Index
from lspray.data.splits import Split
from lspray.metrics import Metric, Predictions
from lspray.metrics.base import Floats
from lspray.metrics.probabilities import Brier, LogLoss
from lspray.metrics.rates import Rate
from lspray.report.trials import level
from lspray.stats import Comparison, compare, holdout_interval, interval, sem
from lspray.stats.effects import Effects, Tried, effects, tied_values
from lspray.stats.results import Estimate, Result
from lspray.support.files import model_folder
from lspray.sweep.plan import Arm, LoadedCondition
from lspray.sweep.protocols import PROTOCOLS
from lspray.sweep.search.choice import Choice, tested

_MARGIN = 0.01  # of a metric that is a fraction
Tested = list[tuple[Index, Predictions]]


def search_effects(arm: Arm, choices: Sequence[Choice]) -> Effects:
    """Return what the trials of one method say of its parameters."""
    trials = [
        Tried(
            trial.outer,
            {name: level(value) for name, value in trial.params.items()},
            [fold.loss for fold in trial.folds if fold.loss is not None],
        )
        for choice in choices
        for trial in choice.trials
        if trial.state != "failed"
    ]
    return effects({name: axis.describe() for name, axis in arm.method.space.items()}, trials)


def result(arm: Arm, choices: Sequence[Choice], searched_effects: Effects) -> Result:
    condition, final, sets = arm.condition, choices[-1], tested(choices)
    losses = [condition.metric.loss(examples, predicted) for examples, predicted in sets]
    searched = [choice for choice in choices if choice.outer.tests]
    estimates = {name: _estimate(condition, metric, sets) for name, metric in condition.metrics.items()}
    found: Result = {
        "condition": condition.name,
        "method": arm.method.name,
        "test_losses": losses,
        "mean": float(np.mean(losses)),
        "sem": sem(losses),
        "params": [choice.winner.params for choice in searched],
        "final_params": final.winner.params,
        "validation_losses": [choice.winner.loss for choice in searched],
        "space": {name: axis.describe() for name, axis in arm.method.space.items()},
        "model": model_folder(condition.name, arm.method.name),
        "metrics": {name: estimate for name, estimate in estimates.items() if estimate},
        "ties": [
            tied_values((trial.params, trial.loss) for trial in choice.trials if trial.state == "complete")
            for choice in (*searched, final)
        ],
        "trends": {name: effect.trend for name, effect in searched_effects.parameters.items() if effect.trend},
    }
    if chance := _chance_levels({name: condition.metrics[name] for name in found["metrics"]}, sets):
        found["chance"] = chance
    if threshold := final.threshold:
        cuts = [own.probability for choice in searched if (own := choice.threshold)]
        found["threshold"] = {
            "rate": threshold.rate,
            "target": threshold.target,
            "positive": condition.data.classes[1],
            "probability": threshold.probability,
            "cases": threshold.cases,
            "tested": cuts,
        }
    if not arm.is_ensemble:
        method = arm.method
        sampler = "grid" if method.exhaustive else str(method.search.sampler)
        found["search"] = {"method": str(method.base), "sampler": sampler, "trials": method.trials}
        if method.covariates_only:
            found["covariates_only"] = True
    else:
        total = sum(final.members.values())
        found["members"] = [
            {"method": member.arm.method.name, "params": member.params, "weight": round(weight / total, 6)}
            for member, weight in final.members.items()
        ]
    return found


def comparison(condition: LoadedCondition, choices: Mapping[str, Sequence[Choice]]) -> Comparison:
    """Test the methods, which are given by name, by the condition's metric and by their probabilities."""
    metric, protocol = condition.metric, condition.protocol
    test = PROTOCOLS[protocol.kind].test
    sets = {method: tested(own) for method, own in choices.items()}
    with_probabilities = {}
    if metric.needs != "evidence" and not isinstance(metric, Brier | LogLoss):
        with_probabilities = {
            method: own for method, own in sets.items() if all(p.probabilities is not None for _, p in own)
        }

    def by_fold(metric: Metric, methods: Mapping[str, Tested]) -> dict[str, list[float]]:
        return {method: [metric.loss(*each) for each in own] for method, own in methods.items()}

    def by_example(metric: Metric, methods: Mapping[str, Tested]) -> dict[str, Floats] | None:
        if test != "examples":
            return None
        return {method: unit_losses(condition, metric, own) for method, own in methods.items()}

    tested_examples = len(condition.outers[0].tests[0].held_out)
    return compare(
        by_fold(metric, sets),
        verdict_test=test,
        condition=condition.name,
        test_train_ratio=tested_to_trained(condition) if test == "corrected" else None,
        holdout_ratio=tested_examples / (len(condition.data) - tested_examples),
        example_losses=by_example(metric, sets),
        margin=_MARGIN if protocol.margin is None and metric.is_fraction else protocol.margin,
        repeats=protocol.repeats,
        examples=_labels_tested(_test_splits(condition), metric),
        metric=condition.metric_name,
        brier=by_fold(Brier(metric.truth), with_probabilities),
        example_brier=by_example(Brier(metric.truth), with_probabilities),
    )


def tested_to_trained(condition: LoadedCondition) -> float:
    """Return the ratio of test to training examples, which the corrected test and intervals allow for."""
    return _test_train_ratio(_test_splits(condition))


def _test_splits(condition: LoadedCondition) -> list[Split]:
    return [split for outer in condition.outers for split in outer.tests]


def _test_train_ratio(splits: Sequence[Split]) -> float:
    return sum(len(split.held_out) for split in splits) / sum(len(split.train) for split in splits)


def over_folds(metric: Metric, sets: Tested, splits: Sequence[Split]) -> Estimate | None:
    """Return a metric over the folds of a cross-validation on which it is defined, or None if it has no value."""
    if not (sets := _defined(metric, sets)):
        return None
    losses = [metric.loss(*each) for each in sets]
    found = interval(losses, _test_train_ratio(splits), bounds=_bounds(metric), examples=_cases(metric, sets, splits))
    return _in_usual_sense(metric, *found)


def _estimate(condition: LoadedCondition, metric: Metric, sets: Tested) -> Estimate | None:
    """Return a metric under the condition's protocol, or None for a method that cannot have it."""
    splits = _test_splits(condition)
    if PROTOCOLS[condition.protocol.kind].test == "corrected":
        return over_folds(metric, sets, splits)
    if not (sets := _defined(metric, sets)):
        return None
    losses, labels = unit_losses(condition, metric, sets), _cases(metric, sets, splits)
    return _in_usual_sense(metric, *holdout_interval(losses, bounds=_bounds(metric), examples=labels))


def _defined(metric: Metric, sets: Tested) -> Tested:
    """Return the test sets on which the metric has a value."""
    if metric.needs == "evidence" and any(predicted.evidence is None for _, predicted in sets):
        return []
    sets = [(examples, predicted) for examples, predicted in sets if metric.is_defined(examples)]
    return [each for each in sets if metric.count_cases(*each)] if isinstance(metric, Rate) else sets


def _cases(metric: Metric, sets: Tested, splits: Sequence[Split]) -> int | None:
    """Return how many cases the metric is a fraction of, if it is one."""
    if not isinstance(metric, Rate):
        return _labels_tested(splits, metric)
    times_tested = np.bincount(np.concatenate([examples for examples, _ in sets])).max()
    return math.ceil(sum(metric.count_cases(*each) for each in sets) / times_tested)


def _bounds(metric: Metric) -> tuple[float, float]:
    return 0, 1 if metric.is_fraction else math.inf


def _in_usual_sense(metric: Metric, mean: float, *ends: float) -> Estimate:
    low, high = sorted(map(metric.usual, ends))
    return {"mean": metric.usual(mean), "low": low, "high": high}


def _chance_levels(metrics: Mapping[str, Metric], sets: Tested) -> dict[str, float]:
    """Return what guessing would score, as a mean over the test folds, for the metrics that say."""
    found = {}
    for name, metric in metrics.items():
        levels = [metric.chance(examples, predicted) for examples, predicted in sets if metric.is_defined(examples)]
        if known := [value for value in levels if value is not None]:
            found[name] = float(np.mean(known))
    return found


def _labels_tested(splits: Sequence[Split], metric: Metric) -> int | None:
    examples = np.unique(np.concatenate([split.held_out for split in splits]))
    return metric.counted(examples) if metric.is_fraction else None


def unit_losses(condition: LoadedCondition, metric: Metric, sets: Tested) -> Floats:
    """Return each example's loss on the one test set, averaged over the fold models.

    Where examples come in groups, or else as copies of one another, return each group's part in the loss.
    """
    losses = np.mean([metric.example_losses(*each) for each in sets], axis=0)
    units = condition.data.copies if condition.data.groups is None else condition.data.groups
    if units is None:
        return losses
    groups = np.unique(units[sets[0][0]], return_inverse=True)[1]
    return np.bincount(groups, losses) * ((groups.max() + 1) / len(losses))
