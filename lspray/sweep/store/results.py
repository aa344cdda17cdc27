"""From finished searches to `results.json`, `fits.csv` and the model folders."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lspray.data.findings import Finding, FindingKind
from lspray.data.leaks import example_hashes
from lspray.pipeline import model_file
from lspray.report.cells import write_csv
from lspray.report.remarks import add_remarks
from lspray.stats import Comparison, compare_across
from lspray.stats.results import Condition, Failure, Result, Results, StoredFinding
from lspray.support.files import model_folder, strict, write_json
from lspray.sweep import evaluation, overlap
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.importance import column_importance
from lspray.sweep.plan import Arm, LoadedCondition, Plan
from lspray.sweep.search.choice import Choice, tested
from lspray.sweep.site_scores import add_site_scores
from lspray.sweep.store.evidence import write_evidence
from lspray.sweep.store.predictions import write_predictions

FORMAT = 1
_MOST_EXAMPLES = 100  # that are named for one finding


class Searches(dict[Arm, list[Choice]]):
    """Each arm's searches, one for each of its condition's `outers`. `at_new_sites` has those of the `site_outers`."""

    def __init__(self, arms: Sequence[Arm]) -> None:
        super().__init__({arm: [] for arm in arms})
        self.at_new_sites: dict[Arm, list[Choice]] = {arm: [] for arm in arms}


def summarise(plan: Plan, record: dict[str, Any], searches: Searches, counts: Counts) -> Results:
    """Return the content of `results.json`."""
    errors = {arm: next(filter(None, (search.error for search in own)), None) for arm, own in searches.items()}
    usable = {arm: own for arm, own in searches.items() if not errors[arm]}
    has_duplicates = any(finding.kind is FindingKind.DUPLICATES for finding in plan.findings)
    results: list[Result] = []
    comparisons: dict[LoadedCondition, Comparison] = {}
    importance: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for condition in plan.conditions:
        arms = {arm: own for arm, own in usable.items() if arm.condition is condition}
        if not arms:
            continue
        comparisons[condition] = evaluation.comparison(condition, {arm.method.name: own for arm, own in arms.items()})
        copied = overlap.copied_test_examples(condition) if has_duplicates else np.zeros(0, np.int64)
        for arm, own in arms.items():
            effects = evaluation.search_effects(arm, own)
            results.append(result := evaluation.result(arm, own, effects))
            if rises := column_importance(condition, own):
                result["importance"] = rises
            add_site_scores(result, condition, tested(own), searches.at_new_sites[arm])
            if len(copied):
                result["without_duplicates"] = overlap.without_duplicates(condition, tested(own), copied)
            if shares := {name: effect.importance for name, effect in effects.parameters.items()}:
                importance[condition.name][arm.method.name] = shares
    means = {c.name: {r["method"]: r["mean"] for r in results if r["condition"] == c.name} for c in comparisons}
    everything = [search for own in searches.values() for search in own]
    trials = [trial for search in everything if not search.arm.is_ensemble for trial in search.trials]
    fits: list[Any] = [fold for trial in trials for fold in trial.folds]
    fits += [outcome for search in everything for outcomes in search.refits.values() for outcome in outcomes]
    states = Counter(trial.state for trial in trials)
    summary: Results = {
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
        "results": strict(results),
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
        "across": compare_across(
            means, relative=len({c.metric_name for c in comparisons}) > 1, data_sets=overlap.data_sets(plan.conditions)
        ),
        "findings": [_stored(finding) for finding in plan.findings],
        "notes": plan.notes,
        "parameter_importance": dict(importance),
    }
    add_remarks(summary)
    return summary


def _stored(finding: Finding) -> StoredFinding:
    return {
        "kind": str(finding.kind),
        "columns": list(finding.columns),
        "action": str(finding.action),
        "message": finding.message,
        "examples": list(finding.examples[:_MOST_EXAMPLES]),
        "key": finding.key,
    }


def _best(plan: Plan, condition: LoadedCondition, usable: Mapping[Arm, list[Choice]], lowest: str) -> str:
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
        "target": _label_column(condition),
        "splitting": [
            word
            for word, column in (("grouped", condition.data.groups), ("given", condition.data.folds))
            if column is not None
        ],
        "covariates": [column.name for column in condition.data.reading.covariates],
        "counts_training": True,
    }


def _label_column(condition: LoadedCondition) -> str | None:
    """Return the name of the label's column, if the data is a table with a header and has one such column."""
    layout = condition.data.reading.columns
    names = layout.names.get("label", []) if layout else []
    return names[0] if len(names) == 1 else None


def write_results(folder: Path, results: Results, searches: Searches, with_evidence: bool = True) -> list[str]:
    """Return what the user should be warned of."""
    tried = {arm: own for arm, own in searches.items() if not arm.is_ensemble}
    names = list(dict.fromkeys(name for arm in tried for name in arm.method.space))
    tail = ["validation_loss", "objective", "converged", "a", "b", "passes", "state", "error"]
    head = ["condition", "method", "outer", "trial", "fold"]
    columns = [f"param_{name}" if name in head + tail else name for name in names]
    write_csv(folder / "fits.csv", head + columns + tail, _rows(tried, names))
    usable = {arm: own for arm, own in searches.items() if not any(choice.error for choice in own)}
    write_predictions(folder / "predictions.csv", usable)
    _write_importance(folder / "importance.csv", results)
    if with_evidence:
        write_evidence(folder, results, usable)
    hashes = {condition: example_hashes(condition.data) for condition in {arm.condition for arm in usable}}
    paths = {arm: folder / model_folder(arm.condition.name, arm.method.name) for arm in usable}
    notes = [note for arm, own in usable.items() for note in _save(paths[arm], own[-1], hashes[arm.condition])]
    # Models of an earlier form of the sweep would pass for its results. The ledger and MLflow keep them.
    for stale in {found.parent for found in folder.glob("models/*/*/model.json")} - set(paths.values()):
        shutil.rmtree(stale)
    write_json(folder / "results.json", results)
    return notes


def _write_importance(path: Path, results: Results) -> None:
    rows = [
        [result["condition"], result["method"], column, rise["mean"], rise["low"], rise["high"]]
        for result in results["results"]
        for column, rise in result.get("importance", {}).items()
    ]
    if rows:
        write_csv(path, ["condition", "method", "column", "importance", "low", "high"], rows)
    else:
        path.unlink(missing_ok=True)


def _save(path: Path, choice: Choice, hashes: Any) -> Iterator[str]:
    assert choice.outer.final
    total, condition = sum(choice.members.values()), choice.arm.condition
    parts = [
        model_file.Part(choice.refits[member][-1].payload, member.recipe, member.calibration, weight / total)
        for member, weight in choice.members.items()
    ]
    model_file.save_parts(
        path,
        parts,
        condition.data,
        condition.written.data,
        choice.costs,
        hashes[choice.outer.final.train],
        choice.threshold,
    )
    for reason in filter(None, (model_file.why_unsaved(part.packed) for part in parts)):
        yield f"the model of {choice.arm.method.name} cannot be saved: {reason}"


def _rows(searches: Mapping[Arm, list[Choice]], names: list[str]) -> Iterator[list[Any]]:
    for arm, own in searches.items():
        for trial in (trial for search in own for trial in search.trials):
            given = {name: "none" if value is None else value for name, value in trial.params.items()}
            pair = trial.setting[1:] if trial.setting else (None, None)
            for number, fold in enumerate(trial.folds):
                where = [arm.condition.name, arm.method.name, trial.outer, trial.number, number]
                outcome = [fold.loss, fold.objective, fold.converged, *pair, fold.passes, trial.state, fold.error]
                yield [*where, *map(given.get, names), *outcome]
