"""From finished searches to `results.json`, `fits.csv` and the model folders."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lspray.pipeline import model_file
from lspray.pipeline.fit import predictions
from lspray.report.cells import write_csv
from lspray.stats import compare, sem
from lspray.stats.results import Failure, Result, Results
from lspray.support.files import model_folder, strict, write_json
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.plan import Arm, LoadedCondition, Plan
from lspray.sweep.protocols import PROTOCOLS
from lspray.sweep.search.loop import Search

FORMAT = 1
Searches = dict[Arm, list[Search]]


def summarise(plan: Plan, record: dict[str, Any], searches: Searches, counts: Counts) -> Results:
    errors = {arm: next(filter(None, (search.error for search in own)), None) for arm, own in searches.items()}
    usable = {arm: own for arm, own in searches.items() if not errors[arm]}
    results = {arm: _result(arm, own) for arm, own in usable.items()}
    comparisons = [
        _compare(plan, condition, arms, results)
        for condition in plan.conditions
        if (arms := {arm: own for arm, own in usable.items() if arm.condition is condition})
    ]
    everything = [search for own in searches.values() for search in own]
    trials = [trial for search in everything for trial in search.trials]
    fits: list[Any] = [fold for trial in trials for fold in trial.folds]
    fits += [outcome for search in everything for outcome in (*search.tests, search.final) if outcome]
    states = Counter(trial.state for trial in trials)
    return {
        "format": FORMAT,
        "name": plan.name,
        "metric": plan.metric,
        "protocol": record["protocol"],
        "seed": plan.sweep.heading.seed,
        "versions": record["versions"],
        "data": record["data"],
        "fits": {"run": counts.run, "reused": counts.reused, "failed": len(counts.failed)},
        "unconverged": sum(not fit.converged and not fit.error for fit in fits),
        "trials": {state: states[state] for state in ("complete", "pruned", "failed")},
        "results": strict(list(results.values())),
        "failures": [
            Failure(condition=arm.condition.name, method=arm.method.name, error=error)
            for arm, error in errors.items()
            if error
        ],
        "tests": [test for comparison in comparisons for test in comparison.tests],
        "verdicts": [comparison.verdict for comparison in comparisons],
    }


def write_results(folder: Path, results: Results, searches: Searches) -> None:
    names = list(dict.fromkeys(name for arm in searches for name in arm.method.space))
    head = ["condition", "method", "outer", "trial", "fold", *names]
    tail = ["validation_loss", "objective", "converged", "a", "b", "passes", "state", "error"]
    write_csv(folder / "fits.csv", head + tail, _rows(searches, names))
    kept = set()
    for arm, own in searches.items():
        if not any(search.error for search in own) and (final := own[-1].final):
            kept.add(path := folder / model_folder(arm.condition.name, arm.method.name))
            recipe = arm.recipe(own[-1].winner.params)
            model_file.save(path, final.payload, recipe, arm.condition.data, arm.condition.written.data)
    # Models of an earlier form of the sweep would pass for its results. The ledger and MLflow keep them.
    for stale in {found.parent for found in folder.glob("models/*/*/model.json")} - kept:
        shutil.rmtree(stale)
    write_json(folder / "results.json", results)


def _tested(searches: list[Search]) -> Iterator[tuple[Any, Any]]:
    """Each test set, and what a winner predicted for it."""
    for search in searches:
        for split, outcome in zip(search.outer.tests, search.tests, strict=True):
            yield split.held_out, predictions(outcome)


def _result(arm: Arm, searches: list[Search]) -> Result:
    losses = [arm.condition.metric.loss(examples, predicted) for examples, predicted in _tested(searches)]
    winners = [search.winner for search in searches if search.tests]
    return {
        "condition": arm.condition.name,
        "method": arm.method.name,
        "test_losses": losses,
        "mean": float(np.mean(losses)),
        "sem": sem(losses),
        "params": [winner.params for winner in winners],
        "final_params": searches[-1].winner.params,
        "validation_losses": [winner.loss for winner in winners],
        "space": {name: axis.describe() for name, axis in arm.method.space.items()},
        "model": model_folder(arm.condition.name, arm.method.name),
    }


def _compare(plan: Plan, condition: LoadedCondition, searches: Searches, results: dict[Arm, Result]) -> Any:
    losses = {arm.method.name: results[arm]["test_losses"] for arm in searches}

    def units() -> dict[str, Any]:
        return {arm.method.name: _unit_losses(condition, own) for arm, own in searches.items()}

    return compare(losses, condition=condition.name, **PROTOCOLS[plan.protocol.kind].test(condition.outers, units))


def _unit_losses(condition: LoadedCondition, searches: list[Search]) -> np.ndarray:
    """Each test example's loss, averaged over the fold models; with groups, each group's share."""
    losses = np.mean([condition.metric.example_losses(*tested) for tested in _tested(searches)], axis=0)
    if condition.data.groups is None:
        return losses
    groups = np.unique(condition.data.groups[searches[0].outer.tests[0].held_out], return_inverse=True)[1]
    return np.bincount(groups, losses) * ((groups.max() + 1) / len(losses))


def _rows(searches: Searches, names: list[str]) -> Iterator[list[Any]]:
    for arm, own in searches.items():
        for trial in (trial for search in own for trial in search.trials):
            given = {name: "none" if value is None else value for name, value in trial.params.items()}
            pair = trial.setting[1:] if trial.setting else (None, None)
            for number, fold in enumerate(trial.folds):
                where = [arm.condition.name, arm.method.name, trial.outer, trial.number, number]
                outcome = [fold.loss, fold.objective, fold.converged, *pair, fold.passes, trial.state, fold.error]
                yield [*where, *map(given.get, names), *outcome]
