"""From finished searches to `results.json`, `fits.csv` and the model folders."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lspray.data.leaks import example_hashes
from lspray.pipeline import model_file
from lspray.report.cells import write_csv
from lspray.stats import compare_across
from lspray.stats.results import Condition, Failure, Results
from lspray.support.files import model_folder, strict, write_json
from lspray.sweep import evaluation
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.plan import Arm, LoadedCondition, Plan
from lspray.sweep.search.choice import Choice
from lspray.sweep.store.evidence import write_evidence
from lspray.sweep.store.predictions import write_predictions

FORMAT = 1
Searches = dict[Arm, list[Choice]]


def summarise(plan: Plan, record: dict[str, Any], searches: Searches, counts: Counts) -> Results:
    errors = {arm: next(filter(None, (search.error for search in own)), None) for arm, own in searches.items()}
    usable = {arm: own for arm, own in searches.items() if not errors[arm]}
    results = {arm: evaluation.result(arm, own) for arm, own in usable.items()}
    comparisons = {
        condition: evaluation.comparison(condition, arms, results)
        for condition in plan.conditions
        if (arms := {arm: own for arm, own in usable.items() if arm.condition is condition})
    }
    means = {c.name: {a.method.name: r["mean"] for a, r in results.items() if a.condition is c} for c in comparisons}
    everything = [search for own in searches.values() for search in own]
    trials = [trial for search in everything if not search.arm.is_ensemble for trial in search.trials]
    fits: list[Any] = [fold for trial in trials for fold in trial.folds]
    fits += [outcome for search in everything for outcomes in search.refits.values() for outcome in outcomes]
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
        "tests": [test for comparison in comparisons.values() for test in comparison.tests],
        "verdicts": [comparison.verdict for comparison in comparisons.values()],
        "key": record["key"],
        "select_by": plan.sweep.heading.select_by,
        "best": {c.name: _best(plan, c, usable, comparison.verdict["best"]) for c, comparison in comparisons.items()},
        "conditions": {condition.name: _described(condition) for condition in plan.conditions},
        "across": compare_across(means, relative=len({c.metric_name for c in comparisons}) > 1),
    }


def _best(plan: Plan, condition: LoadedCondition, usable: Searches, lowest: str) -> str:
    """With `use`, no test row has a say: should that method fail, the lowest validation loss stands in."""
    use = plan.sweep.heading.use
    losses = {arm.method.name: own[-1].winner.loss for arm, own in usable.items() if arm.condition is condition}
    return lowest if use is None else use if use in losses else min(losses, key=losses.__getitem__)


def _described(condition: LoadedCondition) -> Condition:
    return {
        "metric": condition.metric_name,
        "protocol": condition.protocol.identity(),
        "classes": list(condition.data.classes),
        "task": condition.data.task.public_name,
        "structure": condition.data.structure,
    }


def write_results(folder: Path, results: Results, searches: Searches) -> list[str]:
    """Returns what the user should be warned of."""
    tried = {arm: own for arm, own in searches.items() if not arm.is_ensemble}
    names = list(dict.fromkeys(name for arm in tried for name in arm.method.space))
    tail = ["validation_loss", "objective", "converged", "a", "b", "passes", "state", "error"]
    head = ["condition", "method", "outer", "trial", "fold"]
    columns = [f"param_{name}" if name in head + tail else name for name in names]
    write_csv(folder / "fits.csv", head + columns + tail, _rows(tried, names))
    usable = {arm: own for arm, own in searches.items() if not any(choice.error for choice in own)}
    write_predictions(folder / "predictions.csv", usable)
    write_evidence(folder, results, usable)
    hashes = {condition: example_hashes(condition.data) for condition in {arm.condition for arm in usable}}
    paths = {arm: folder / model_folder(arm.condition.name, arm.method.name) for arm in usable}
    notes = [note for arm, own in usable.items() for note in _save(paths[arm], own[-1], hashes[arm.condition])]
    # Models of an earlier form of the sweep would pass for its results. The ledger and MLflow keep them.
    for stale in {found.parent for found in folder.glob("models/*/*/model.json")} - set(paths.values()):
        shutil.rmtree(stale)
    write_json(folder / "results.json", results)
    return notes


def _save(path: Path, choice: Choice, hashes: Any) -> Iterator[str]:
    assert choice.outer.final
    total, condition = sum(choice.members.values()), choice.arm.condition
    parts = [
        model_file.Part(choice.refits[member][-1].payload, member.recipe, member.calibration, weight / total)
        for member, weight in choice.members.items()
    ]
    model_file.save_parts(
        path, parts, condition.data, condition.written.data, choice.costs, hashes[choice.outer.final.train]
    )
    for reason in filter(None, (model_file.why_unsaved(part.packed) for part in parts)):
        yield f"the model of {choice.arm.method.name} cannot be saved: {reason}"


def _rows(searches: Searches, names: list[str]) -> Iterator[list[Any]]:
    for arm, own in searches.items():
        for trial in (trial for search in own for trial in search.trials):
            given = {name: "none" if value is None else value for name, value in trial.params.items()}
            pair = trial.setting[1:] if trial.setting else (None, None)
            for number, fold in enumerate(trial.folds):
                where = [arm.condition.name, arm.method.name, trial.outer, trial.number, number]
                outcome = [fold.loss, fold.objective, fold.converged, *pair, fold.passes, trial.state, fold.error]
                yield [*where, *map(given.get, names), *outcome]
