"""From what the winners predicted for the test splits to losses, intervals and tests."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lspray.metrics import Metric
from lspray.report.advice import tied_values
from lspray.stats import Comparison, compare, holdout_interval, interval, sem
from lspray.stats.results import Estimate, Result
from lspray.support.files import model_folder
from lspray.sweep.plan import Arm, LoadedCondition
from lspray.sweep.protocols import PROTOCOLS
from lspray.sweep.search.choice import Choice, tested

_MARGIN = 0.01  # of a metric that is a fraction


def result(arm: Arm, choices: Sequence[Choice]) -> Result:
    condition, final = arm.condition, choices[-1]
    losses = [condition.metric.loss(examples, predicted) for examples, predicted in tested(choices)]
    searched = [choice for choice in choices if choice.outer.tests]
    estimates = {name: _estimate(condition, metric, choices) for name, metric in condition.metrics.items()}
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
    }
    if arm.is_ensemble:
        total = sum(final.members.values())
        found["members"] = [
            {"method": member.arm.method.name, "params": member.params, "weight": round(weight / total, 6)}
            for member, weight in final.members.items()
        ]
    return found


def comparison(
    condition: LoadedCondition, choices: Mapping[Arm, Sequence[Choice]], results: Mapping[Arm, Result]
) -> Comparison:
    metric, protocol = condition.metric, condition.protocol

    def units() -> dict[str, Any]:
        return {arm.method.name: _unit_losses(condition, metric, own) for arm, own in choices.items()}

    return compare(
        {arm.method.name: results[arm]["test_losses"] for arm in choices},
        condition=condition.name,
        margin=_MARGIN if protocol.margin is None and metric.is_fraction else protocol.margin,
        repeats=protocol.repeats,
        examples=_labels_tested(condition, metric),
        **PROTOCOLS[protocol.kind].test(condition.outers, units),
    )


def _estimate(condition: LoadedCondition, metric: Metric, choices: Sequence[Choice]) -> Estimate | None:
    """Over the test folds on which the metric is defined. None for a method that cannot have it."""
    sets = [(examples, predicted) for examples, predicted in tested(choices) if metric.is_defined(examples)]
    if not sets or (metric.needs == "evidence" and any(predicted.evidence is None for _, predicted in sets)):
        return None
    design = PROTOCOLS[condition.protocol.kind].test(condition.outers, dict)
    limits: Any = {"bounds": (0, 1 if metric.is_fraction else math.inf), "examples": _labels_tested(condition, metric)}
    if ratio := design.get("test_train_ratio"):
        mean, *ends = interval([metric.loss(*each) for each in sets], ratio, **limits)
    else:
        mean, *ends = holdout_interval(_unit_losses(condition, metric, choices), **limits)
    low, high = sorted(map(metric.usual, ends))
    return {"mean": metric.usual(mean), "low": low, "high": high}


def _labels_tested(condition: LoadedCondition, metric: Metric) -> int | None:
    examples = np.unique(np.concatenate([split.held_out for outer in condition.outers for split in outer.tests]))
    return metric.counted(examples) if metric.is_fraction else None


def _unit_losses(condition: LoadedCondition, metric: Metric, choices: Sequence[Choice]) -> np.ndarray:
    """Each test example's loss, averaged over the fold models; with groups, each group's share."""
    losses = np.mean([metric.example_losses(*each) for each in tested(choices)], axis=0)
    if condition.data.groups is None:
        return losses
    groups = np.unique(condition.data.groups[choices[0].outer.tests[0].held_out], return_inverse=True)[1]
    return np.bincount(groups, losses) * ((groups.max() + 1) / len(losses))
