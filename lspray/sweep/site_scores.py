"""What a result gains from the `site` key: each site's loss, and the metrics with whole sites held out."""

from collections.abc import Sequence

import numpy as np

from lspray.data.dataset import Index
from lspray.data.task import Task
from lspray.metrics import METRICS, Metric, Predictions
from lspray.stats.results import Result, SiteLoss
from lspray.sweep.arms import LoadedCondition
from lspray.sweep.evaluation import Tested, over_folds
from lspray.sweep.search.choice import Choice, tested
from lspray.sweep.site_splits import holds_out_sites


def add_site_scores(result: Result, condition: LoadedCondition, sets: Tested, at_new_sites: Sequence[Choice]) -> None:
    """Give `result` its `by_site`, and its `new_sites` unless there were no such searches or one of them failed."""
    data = condition.data
    if data.sites is None:
        return
    as_new: Tested = []
    if holds_out_sites(data, condition.outers):
        as_new, result["new_sites"] = sets, result["metrics"]
    elif at_new_sites and not any(choice.error for choice in at_new_sites):
        as_new, splits = tested(at_new_sites), [choice.outer.tests[0] for choice in at_new_sites]
        estimates = {name: over_folds(metric, as_new, splits) for name, metric in condition.metrics.items()}
        result["new_sites"] = {name: estimate for name, estimate in estimates.items() if estimate}
    error = METRICS["error"](condition.metric.truth) if data.task is Task.CLASSES else None
    rounds, new_rounds = _in_rounds(sets), _in_rounds(as_new)
    result["by_site"] = {}
    for code, name in enumerate(data.site_names):
        examples = np.flatnonzero(data.sites == code)
        figures: SiteLoss = {
            "examples": len(examples),
            "loss": _loss(condition.metric, rounds, examples),
            "loss_as_new": _loss(condition.metric, new_rounds, examples),
        }
        if error:
            figures["error"] = _loss(error, rounds, examples)
            figures["error_as_new"] = _loss(error, new_rounds, examples)
        result["by_site"][str(name)] = figures


def _in_rounds(sets: Tested) -> Tested:
    """Join consecutive test sets for as long as they hold different examples, as the folds of one repeat do."""
    rounds: list[Tested] = []
    for examples, predicted in sets:
        if not rounds or any(np.isin(examples, earlier).any() for earlier, _ in rounds[-1]):
            rounds.append([])
        rounds[-1].append((examples, Predictions(predicted.values, probabilities=predicted.probabilities)))
    return [(np.concatenate([e for e, _ in own]), Predictions.joined([p for _, p in own])) for own in rounds]


def _loss(metric: Metric, rounds: Tested, site: Index) -> float | None:
    """Return the loss on one site's examples, as a mean over the rounds. It is None where the metric has no value."""
    losses = []
    for examples, predicted in rounds if metric.needs != "evidence" else ():
        own = np.intersect1d(examples, site)
        if len(own) and metric.is_defined(own):
            owners = np.repeat(examples, metric.truth.sizes[examples])
            labels = np.flatnonzero(np.isin(owners, own))
            labels = labels[np.argsort(owners[labels], kind="stable")]
            probabilities = None if predicted.probabilities is None else predicted.probabilities[labels]
            losses.append(metric.loss(own, Predictions(predicted.values[labels], probabilities=probabilities)))
    return float(np.mean(losses)) if losses else None
