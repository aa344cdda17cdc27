"""The c-index of `auto`'s methods for survival, each with a fixed number of trials, on 5 folds with 3 inside."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, data_file
from lspray import run_sweep
from lspray.auto.roster import methods_for
from lspray.data import DataSpec, load
from lspray.data.guess import guess_keys

TABLES = {
    "GBSG2": {"time": "time", "event": "cens"},
    "whas500": {"time": "lenfol", "event": "fstat"},
    "veteran": {"time": "Survival_in_days", "event": {"column": "Status", "value": "dead"}},
}
MOST_TRIALS, MOST_FOR_TREES = 6, 3
PLAIN_COX = {"method": "cox", "C": 1e7}


def measured(data, folder, **rivals):
    """Return each method's c-index, and the sweep's folder. The rivals are not among the ensemble's members."""
    methods = methods_for(load(DataSpec(**data)))
    del methods["dummy"]
    for name, keys in methods.items():
        keys["search"]["trials"] = MOST_FOR_TREES if name in ("forest", "boosting") else MOST_TRIALS
    sweep = {
        "name": "survival",
        "data": data,
        "protocol": {"kind": "nested", "folds": 5, "inner_folds": 3},
        "search": {"space": "default", "sampler": "random"},
        "importance": False,
        "methods": methods | rivals | {"ensemble": {"of": list(methods)}},
    }
    run_sweep(sweep, store=folder, workers=1)
    results = json.loads(Path(folder, "survival", "results.json").read_text())["results"]
    return {result["method"]: 1 - result["mean"] for result in results}, Path(folder, "survival")


def row(work, found, ours, rival, against):
    others = ", ".join(f"`{name}` {value:.3f}" for name, value in found.items() if name not in (ours, rival))
    return Row(f"c-index of `{ours}`, {work}", against, f"{found[ours]:.3f}", f"against {found[rival]:.3f}; {others}")


def tables():
    for name, survival in TABLES.items():
        data = guess_keys(data_file("survival", f"{name}.arff"), {"survival": survival}).keys
        with tempfile.TemporaryDirectory() as folder:
            found, _ = measured(data, folder, plain=PLAIN_COX)
        yield row(name, found, "ensemble", "plain", "Cox with no penalty")


def made_up_bags(n=400, width=20):
    """In a bag of 10 to 40 rows, the one that scores highest along a hidden direction sets the hazard."""
    rng = np.random.default_rng(0)
    direction = rng.normal(size=width)
    bags = [rng.normal(size=(size, width)) for size in rng.integers(10, 41, n)]
    scores = [bag @ direction * (3 / np.linalg.norm(direction)) for bag in bags]
    risks = np.array([own.max() for own in scores])
    times, ends = rng.exponential(np.exp(risks.mean() - risks)), rng.exponential(3, n)
    owner = np.repeat(np.arange(n), [len(bag) for bag in bags])
    table = pd.DataFrame(np.concatenate(bags)).add_prefix("x")
    table = table.assign(bag=owner, years=np.minimum(times, ends)[owner], died=(times <= ends)[owner])
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "bags.csv"), index=False)
        data = {"path": str(Path(folder, "bags.csv")), "survival": {"time": "years", "event": "died"}}
        found, written = measured(data, folder)
        evidence = pd.read_csv(next(written.glob("evidence/*/*/evidence.csv")))  # only uf has any
    yield row("bags in which one row sets the hazard", found, "uf", "cox", "`cox` on the mean")
    best = evidence.loc[evidence.groupby("example").score.idxmax()]
    hits = np.mean(
        [scores[example].argmax() == chosen for example, chosen in zip(best.example, best.candidate, strict=True)]
    )
    chance = np.mean([1 / len(bag) for bag in bags])
    yield Row("held-out bags whose best evidence is that row", "chance", f"{hits:.0%}", f"against {chance:.0%}")


def breast_slides():
    data = {
        "path": str(data_file("tcga", "brca", "clinical.csv")),
        "root": str(data_file("tcga", "brca", "pt_files")),
        "file": "slide_id",
        "survival": {"time": "survival_months", "censored": "censorship"},
        "covariates": ["age", "is_female"],
    }
    with tempfile.TemporaryDirectory() as folder:
        found, _ = measured(data, folder, covariates_only={"method": "cox", "search": {"trials": 4}})
    work = "TCGA breast, slides with age and sex"
    yield row(work, found, "ensemble", "covariates_only", "age and sex alone")


def run():
    for part in tables, made_up_bags, breast_slides:
        yield from part()
