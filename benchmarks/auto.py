"""`python -m benchmarks.auto [rivals] [fits] [honesty] [latent]`: tables of docs/results.md.

`rivals`: `lspray auto` beside an untuned forest and AutoGluon, on the same folds. AUTOGLUON_PYTHON names the
interpreter of an environment that has `autogluon.tabular`.
`fits`: error against the fits spent, for auto's way of searching, random search and plain TPE.
`honesty`: auto's estimate against the error on examples kept aside, and with the labels shuffled.
`latent`: what each addition to the latent model gains.
"""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import data_file
from benchmarks.sweeps import command_seconds
from lspray import load_model
from lspray.auto.budget import seconds_of
from lspray.auto.draft import draft_sweep, read_draft
from lspray.data import DataSpec, load
from lspray.data.saving import save_data
from lspray.models.inputs import Candidates
from lspray.pipeline.steps.summaries import summarise
from tests.sweep.small import search

SETS = {
    "Musk1": ("clean1.data", {}),
    "Musk2": ("musk2.csv.gz", {"label": 0, "bag": 1}),
    "Elephant": ("elephant_100x100_matlab.mat", {}),
}
QUICK = {"kind": "nested", "folds": 5, "inner_folds": 3}


def keys_of(name):
    return {"path": str(data_file("mil", SETS[name][0])), **SETS[name][1]}


def by_method(finished):
    return {result["method"]: result for result in finished["results"]}


def drafted(keys):
    return read_draft(draft_sweep("benchmark", keys, [], loaded := {}), loaded)


def rivals(store, budget):
    print(
        "| error % | seconds | auto | its AUC | untuned forest | first round: auto | AutoGluon |\n" + "|---" * 7 + "|"
    )
    for name in SETS:
        keys = keys_of(name)
        flags = [part for key, value in SETS[name][1].items() for part in (f"--{key}", value)]
        seconds = command_seconds("auto", keys["path"], *flags, "--budget", budget, "--name", name, "--store", store)
        results, record = (json.loads(Path(store, name, f"{file}.json").read_text()) for file in ("results", "record"))
        data, mix, folds = load(DataSpec(**keys), 0), by_method(results)["ensemble"], results["protocol"]["folds"]
        X, y = summarise(Candidates.listed(data.rows, data.offsets), ("min", "max", "mean")), data.labels
        tests = [outer["test"] for outer in record["splits"]["default"] if outer["test"]]
        forest = ExtraTreesClassifier(300, random_state=0)
        errors = [1 - forest.fit(np.delete(X, t, 0), np.delete(y, t)).score(X[t], y[t]) for t in tests]
        error, peer = mix["metrics"]["error"], autogluon(store, X, y, tests[:folds], seconds_of(budget) / folds)
        print(
            f"| {name}, {len(tests) // folds} × {folds} folds | {seconds:.0f} | {100 * error['mean']:.1f} "
            f"[{100 * error['low']:.1f}, {100 * error['high']:.1f}] | {mix['metrics']['auc']['mean']:.3f} | "
            f"{100 * np.mean(errors):.1f} | {100 * np.mean(mix['test_losses'][:folds]):.1f} | {peer} |",
            flush=True,
        )


def autogluon(store, X, y, tests, seconds):
    """Each fold gets its share of the budget."""
    if not (python := os.environ.get("AUTOGLUON_PYTHON")):
        return "not run"
    fold_of = np.empty(len(y), int)
    for k, test in enumerate(tests):
        fold_of[test] = k
    np.savez(path := Path(store, "pooled.npz"), X=X, y=y, fold=fold_of)
    peer = [python, str(Path(__file__).with_name("autogluon_peer.py")), str(path), str(seconds)]
    return f"{100 * float(subprocess.run(peer, check=True, capture_output=True, text=True).stdout.split()[-1]):.1f}"


def fits(store, seeds):
    """The same methods, spaces and ensemble; only the order of the trials and the early stopping differ."""
    searches = {"auto": {}, "random": {"race": False}, "TPE": {"race": False, "sampler": "tpe"}}
    print("| search | trials a method | fits | error % | log loss |\n|---|---|---|---|---|")
    drafts = [drafted(keys_of(name)) for name in SETS]
    for title, changes in searches.items():
        for trials in 1, 2, 4, 8, 16:
            found = []
            for draft in drafts:
                sweep = draft.sweep(dict.fromkeys(("uf", "svm", "logistic"), trials), QUICK)
                del sweep["methods"]["pooled_ensemble"]
                for method in sweep["methods"].values() if changes else ():
                    method.pop("start", None)
                for seed in range(seeds):
                    done = search(sweep | {"seed": seed, "search": sweep["search"] | changes}, store)
                    metrics = by_method(done.results)["ensemble"]["metrics"]
                    found.append(
                        (
                            done.counts["run"] + done.counts["reused"],
                            metrics["error"]["mean"],
                            metrics["log_loss"]["mean"],
                        )
                    )
            spent, error, log_loss = np.mean(found, axis=0)
            print(f"| {title} | {trials} | {spent:.0f} | {100 * error:.1f} | {log_loss:.3f} |", flush=True)


def planted(rng, n, shift):
    """Bags of 8 candidates, of which one is shifted in the positive bags."""
    bags, y = rng.normal(size=(n, 8, 10)), np.arange(n) % 2
    bags[:, 0] += y[:, None] * shift
    return bags, y


def honesty(store, sets):
    print(
        "| labels | data sets | mean estimate % | mean error kept aside % | inside the interval |\n" + "|---" * 5 + "|"
    )
    for title, count in ("true", sets), ("shuffled", sets // 2):
        found = []
        for seed in range(count):
            rng = np.random.default_rng(seed)
            shift = rng.normal(size=10) * rng.uniform(0.5, 1.3)
            (bags, y), (aside, truth) = planted(rng, 100, shift), planted(rng, 3000, shift)
            y, truth = (y, truth) if title == "true" else (rng.permutation(y), rng.permutation(truth))
            draft = drafted(save_data({"X": list(bags), "y": y}, store))
            done = search(draft.sweep({"uf": 3, "svm": 3, "logistic": 2}, QUICK), store)
            estimate = by_method(done.results)["ensemble"]["metrics"]["error"]
            error = np.mean(load_model(done.model("ensemble")).predict_proba(aside).argmax(axis=1) != truth)
            found.append((estimate["mean"], error, estimate["low"] <= error <= estimate["high"]))
        estimate, error, inside = np.mean(found, axis=0)
        print(f"| {title} | {count} | {100 * estimate:.1f} | {100 * error:.1f} | {inside:.0%} |", flush=True)


def latent(store):
    """The digits had no part in choosing these additions."""
    kernel = {"feature_map": "nystroem", "components": 200}
    variants = {"plain": {}, "clip": {"standardize": "clip"}, "rank": {"standardize": "rank"}}
    variants |= {"clip, context": variants["clip"] | {"context": True}, "clip, kernel": variants["clip"] | kernel}
    variants["clip, kernel, context"] = variants["clip, kernel"] | {"context": True}
    conditions = {name: {"data": keys_of(name)} for name in SETS} | {
        "digits": {"data": {"builtin": "digits", "samples": 300}}
    }
    methods = {name: {"method": "uf", "model": keys} for name, keys in variants.items()}
    sweep = {"name": "latent", "conditions": conditions, "protocol": QUICK, "select_by": "log_loss", "methods": methods}
    results = search(sweep | {"search": {"space": "default", "trials": 3}}, store).results["results"]
    print(f"| `uf`, error % | {' | '.join(conditions)} |\n" + "|---" * 5 + "|")
    for name in variants:
        errors = " | ".join(f"{100 * result['mean']:.1f}" for result in results if result["method"] == name)
        print(f"| {name} | {errors} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rivals", "fits", "honesty", "latent"])
    parser.add_argument("--budget", default="2m")
    parser.add_argument("--seeds", type=int, default=1, help="of `fits`")
    parser.add_argument("--sets", type=int, default=60, help="of `honesty`")
    parser.add_argument("--store", help="keeps the fits; by default they are thrown away")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = {
        "rivals": (rivals, given.budget),
        "fits": (fits, given.seeds),
        "honesty": (honesty, given.sets),
        "latent": (latent,),
    }
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for part, *arguments in map(parts.__getitem__, given.parts):
            part(given.store or scratch, *arguments)
