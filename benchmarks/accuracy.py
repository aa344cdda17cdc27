"""`python -m benchmarks.accuracy DATA [NAME_OR_KIND ...]`: how accurate `lspray auto` is, with its defaults.

Each set is given to the command, with the budget of its kind. Its row is saved under --out as soon as it is known, and
a set that has a row there is not run again. The two halves of the sets are reported apart.

Beside `auto` stand: for series, HIVE-COTE 2's published error; for slides, HIPT's published AUC; for bags, the best of
the single methods and of attention, on the same folds; for tables, CatBoost's defaults on the same folds, if it is
installed. The rivals that are run here have no time limit.
"Its best member" is picked by its test score, which flatters it.
"""

import argparse
import json
import tempfile
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from sklearn.metrics import log_loss

from benchmarks.accuracy_sets import BUDGETS, DEVELOPMENT, HELD_OUT, data_sets
from benchmarks.sweeps import command_seconds
from lspray import run_sweep
from lspray.auto.roster import methods_for
from lspray.metrics import METRICS
from lspray.sweep.plan import make_plan

NAME = "benchmark"
_PUBLISHED_BY = {"series": "HIVE-COTE 2", "multivariate": "HIVE-COTE 2", "slides": "HIPT"}


def measure(data_set, budget, with_rivals):
    """Return the set's row. The store is a new one, so no fit of an earlier run stretches the budget."""
    with tempfile.TemporaryDirectory() as store:
        seconds = command_seconds("auto", *data_set.arguments, "--budget", budget, "--name", NAME, "--store", store)
        results, record = (json.loads(Path(store, NAME, f"{file}.json").read_text()) for file in ("results", "record"))
        scores = _scores(results, data_set.metric)
        singles = [result for result in results["results"] if "members" not in result]
        members = [scores[result["method"]] for result in singles]
        row = {
            "name": data_set.name,
            "kind": data_set.kind,
            "half": data_set.half,
            "metric": data_set.metric,
            "budget": budget,
            "seconds": round(seconds),
            "cores": cpu_count(),
            "protocol": results["protocol"],
            "trials": {result["method"]: result["search"]["trials"] for result in singles},
            "notes": results["notes"],
            "auto": scores["ensemble"],
            "best_member": (max if METRICS[data_set.metric].higher_is_better else min)(members),
            "methods": scores,
            "rival": _PUBLISHED_BY.get(data_set.kind),
            "rivals_score": data_set.published,
        }
        if with_rivals and data_set.kind == "bags":
            row |= best_single_method(record["sweep"], store)
        if with_rivals and data_set.kind == "tables" and find_spec("catboost"):
            row |= {"rival": "CatBoost", "rivals_score": catboost_log_loss(record["sweep"])}
    return row


def _scores(results, metric):
    return {result["method"]: result["metrics"][metric]["mean"] for result in results["results"]}


def best_single_method(sweep, store):
    """Add attention, and the methods that `auto` had no time for, to its sweep. They stay out of its ensemble."""
    every = methods_for(make_plan(sweep).conditions[0].data) | ({"attention": {}} if find_spec("torch") else {})
    search = {"space": "default", "trials": 2, "race": False}
    added = {name: keys | {"search": search} for name, keys in every.items() if name not in sweep["methods"]}
    results = run_sweep(sweep | {"name": "rivals", "metric": "auc", "methods": sweep["methods"] | added}, store)
    scores = _scores(results, "auc")
    best = max((result["method"] for result in results["results"] if "members" not in result), key=scores.get)
    wanted = results["verdicts"][0]["test"], "auc", best, "ensemble"
    (test,) = (row for row in results["tests"] if (row["test"], row["metric"], row["a"], row["b"]) == wanted)
    # Not corrected for the choice of the best, so this errs against `auto`.
    return {"methods": scores, "rival": best, "rivals_score": scores[best], "is_below": test["p"] < 0.05}


def catboost_log_loss(sweep):
    """Return the mean over the sweep's test folds. CatBoost gets the same columns, with its own categories and gaps."""
    from catboost import CatBoostClassifier

    condition = make_plan(sweep).conditions[0]
    data, losses = condition.data, []
    table = pd.DataFrame(data.rows)
    categorical = [j for j, names in enumerate(data.categories or ()) if names is not None]
    table[categorical] = table[categorical].fillna(-2).astype(int)
    for split in (split for outer in condition.outers for split in outer.tests):
        model = CatBoostClassifier(verbose=False, allow_writing_files=False, random_seed=0)
        model.fit(table.iloc[split.train], data.labels[split.train], cat_features=categorical)
        probabilities = np.zeros((len(split.held_out), len(data.classes)))
        probabilities[:, model.classes_] = model.predict_proba(table.iloc[split.held_out])
        losses.append(log_loss(data.labels[split.held_out], probabilities, labels=range(len(data.classes))))
    return float(np.mean(losses))


def print_tables(rows, every):
    print(
        "| kind | half | set | budget | seconds | metric | auto | its best member | rival | its score |\n"
        + "|---" * 10
        + "|"
    )
    rows = sorted(rows, key=lambda row: (list(BUDGETS).index(row["kind"]), row["half"], row["name"]))
    for (kind, half), group in groupby(rows, lambda row: (row["kind"], row["half"])):
        own = list(group)
        for row in own:
            score = "" if row["rivals_score"] is None else f"{row['rivals_score']:.4f}"
            if row.get("is_below"):
                score += ", significantly better"
            cells = row["name"], row["budget"], row["seconds"], row["metric"], f"{row['auto']:.4f}"
            cells += f"{row['best_member']:.4f}", row["rival"] or ""
            print(f"| {kind} | {half} | {' | '.join(map(str, cells))} | {score} |")
        rivals = [row["rivals_score"] for row in own]
        theirs = "" if None in rivals else f"{np.mean(rivals):.4f}"
        total = sum((data_set.kind, data_set.half) == (kind, half) for data_set in every)
        ours, member = np.mean([(row["auto"], row["best_member"]) for row in own], axis=0)
        title = f"**mean of {len(own)} of {total}**"
        print(f"| {kind} | {half} | {title} | | | | **{ours:.4f}** | {member:.4f} | | {theirs} |")
    for half in DEVELOPMENT, HELD_OUT:
        if bags := [row["methods"] for row in rows if (row["kind"], row["half"]) == ("bags", half)]:
            means = pd.DataFrame(bags).dropna(axis=1).mean().sort_values(ascending=False)
            print(f"\nMean AUC on bags, {half}: " + ", ".join(f"{name} {auc:.3f}" for name, auc in means.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("only", nargs="*", help=f"names of sets, or kinds ({', '.join(BUDGETS)}); by default all")
    parser.add_argument("--half", choices=[DEVELOPMENT, HELD_OUT])
    parser.add_argument("--out", type=Path, default=Path("lspray-runs/accuracy-rows"), help="the folder of rows")
    parser.add_argument("--budget", help="in place of each kind's own, for a quick look")
    parser.add_argument("--no-rivals", action="store_true", help="run nothing but lspray auto")
    parser.add_argument("--print", action="store_true", help="only print the rows that are saved")
    given = parser.parse_args()
    every = list(data_sets(given.data.resolve()))
    if unknown := set(given.only) - {*BUDGETS, *(data_set.name for data_set in every)}:
        parser.error(f"no set or kind is called {', '.join(sorted(unknown))}")
    given.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for data_set in every:
        if given.only and not {data_set.name, data_set.kind} & set(given.only):
            continue
        if given.half not in (None, data_set.half):
            continue
        budget = given.budget or BUDGETS[data_set.kind]
        path = given.out / f"{data_set.name}-{budget}.json"
        if not path.exists() and not given.print:
            if not data_set.is_there:
                print(f"{data_set.name} is left out, as its files are not in {given.data}", flush=True)
                continue
            path.write_text(json.dumps(measure(data_set, budget, not given.no_rivals), indent=1))
        if path.exists():
            rows.append(json.loads(path.read_text()))
    print_tables(rows, every)


if __name__ == "__main__":
    main()
