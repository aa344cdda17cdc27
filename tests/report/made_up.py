"""A sweep's results.json and fits.csv, drawn from a made-up loss surface."""

import json
import math
import random
from statistics import fmean

import numpy as np

from lspray.formats.results import upgraded
from lspray.models.setting import Setting
from lspray.report.cells import write_csv
from lspray.stats import compare, sem

C = {"values": [1, 10, 100, 1000]}
SPACES = {
    "lssvm": {"C": C},
    "m3e": {"C": C, "alpha": {"values": [0.1, 2, "inf"]}},
    "mssvm": {"C": C, "background_class": {"values": [None, "=x", -1]}, "fit_intercept": {"values": [True, False]}},
    "epsilon": {"C": C, "epsilon": {"low": 0.1, "high": 1, "log": False}},
    "uf": {
        "C": {"low": 1, "high": 1e4, "log": True},
        "epsilon_h": {"low": 0.01, "high": 1, "log": True},
        "alpha": {"values": [0.1, 2, "inf"]},
        "beta": {"values": [0.5, 1]},
    },
}
HOSTILE = [
    "<script>alert(1)</script>",
    "=cmd|' /C calc'!A0",
    r"%_&$x$ \input{f}~^#",
    "[bold]*a*`b`[/x]\x1b[2J\n",
    "長い" * 40,
]
NAMES = list(dict.fromkeys(name for space in SPACES.values() for name in space))
HEADER = ["condition", "method", "outer", "trial", "fold", *NAMES]
HEADER += ["validation_loss", "objective", "converged", "a", "b", "passes", "state", "error"]


def write_sweep(folder, methods=tuple(SPACES), conditions=("default",), trials=6, kind="nested", **overrides):
    rng, rows, entries, tests, verdicts = random.Random(0), [], [], [], []
    for condition in conditions:
        own = [_method(rng, rows, condition, method, i, trials, kind) for i, method in enumerate(methods)]
        losses = {entry["method"]: entry["test_losses"] for entry in own}
        extra = {"test_train_ratio": 0.25} if kind == "nested" else {"example_losses": losses}
        test = "corrected" if kind == "nested" else "examples"
        comparison = compare(losses, verdict_test=test, condition=condition, metric="error", **extra)
        entries += own
        tests += comparison.tests
        verdicts.append(comparison.verdict)
    states = [row[-2] for row in rows if row[4] == 0]
    results = {
        "format": 1,
        "name": "made-up",
        "metric": "error",
        "protocol": {"kind": kind, "folds": 5, **({"inner_folds": 3} if kind == "nested" else {"test_fraction": 0.2})},
        "seed": 0,
        "versions": {"lspray": "0.1.0", "numpy": "2.2"},
        "data": {c: {"description": "600 examples, 10 classes", "digest": "0f" * 16} for c in conditions},
        "fits": {"run": len(rows), "reused": 0, "failed": states.count("failed")},
        "unconverged": sum(row[-6] is False for row in rows),
        "trials": {state: states.count(state) for state in ("complete", "pruned", "failed")},
        "results": entries,
        "failures": [],
        "tests": tests,
        "verdicts": verdicts,
    } | overrides
    (folder / "results.json").write_text(json.dumps(results, allow_nan=False))
    write_csv(folder / "fits.csv", HEADER, rows)
    return upgraded(results)


def add_predictions(folder, results, classes=("no", "yes"), structure="bags", length=1, n=60):
    """Two rounds of three folds, with `length` labels to an example. With no classes, the labels are numbers."""
    rng, rows, size = np.random.default_rng(0), [], max(len(classes), 1)
    truth, hard = rng.integers(size, size=(n, length)), rng.normal(size=(n, length, size))
    for result in results["results"]:
        for repeat, fold, example in ((r, i * 3 // n, j) for r in (0, 1) for i, j in enumerate(rng.permutation(n))):
            head = [result["condition"], result["method"], repeat, fold, f"=e{example}"]
            noise = hard[example] + rng.normal(size=(length, size)) / 2
            p = np.exp(noise + (2.5 - 8 * result["mean"]) * np.eye(size)[truth[example]])
            for position, (label, own) in enumerate(zip(truth[example], p / p.sum(axis=1)[:, None], strict=True)):
                cells = [classes[label], classes[own.argmax()], *own] if classes else [example, example + noise[0, 0]]
                rows.append([*head, position, *cells])
    header = ["condition", "method", "repeat", "fold", "example", "position", "label", "predicted"]
    write_csv(folder / "predictions.csv", [*header, *(f"p_{name}" for name in classes)], rows)
    task = "classification" if classes else "regression"
    own = {"metric": "error", "protocol": results["protocol"], "classes": classes, "task": task, "structure": structure}
    results["conditions"] = dict.fromkeys(results["data"], own)
    (folder / "results.json").write_text(json.dumps(results))


def _method(rng, rows, condition, method, i, trials, kind):
    space, floor, winners = list(SPACES.values())[i % 5], 0.17 - 0.02 * (i % 5), {}
    for outer in range(-1, 5) if kind == "nested" else [0]:
        scored = []
        for trial in range(trials):
            params = {name: _draw(rng, domain) for name, domain in space.items()}
            state = {3: "pruned", 4: "failed"}.get(trial % 11, "complete")
            # Pruned trials get the lowest losses of all, to show that they never count as best.
            level = 0.05 if state == "pruned" else floor + 0.03 * (math.log10(params["C"]) - 2.2) ** 2
            losses = {"complete": 3, "pruned": 1, "failed": 0}[state]
            losses = [round(level + rng.uniform(-0.02, 0.02), 4) for _ in range(losses)]
            rows += [[condition, method, outer, trial, *row] for row in _fits(rng, i, params, losses, state)]
            if state == "complete":
                scored.append((fmean(losses), trial, params))
        winners[outer] = min(scored)
    final = winners.pop(-1, winners[0])
    test_losses = [floor + rng.uniform(-0.015, 0.025) for _ in range(5)]
    return {
        "condition": condition,
        "method": method,
        "test_losses": test_losses,
        "mean": fmean(test_losses),
        "sem": sem(test_losses),
        "params": [params for _, _, params in winners.values()],
        "final_params": final[2],
        "validation_losses": [loss for loss, _, _ in winners.values()],
        "space": space,
        "model": None,
    }


def _draw(rng, domain):
    if "values" in domain:
        return rng.choice(domain["values"])
    low, high = domain["low"], domain["high"]
    return low * (high / low) ** rng.random() if domain["log"] else rng.uniform(low, high)


def _fits(rng, i, params, losses, state):
    cells = ["none" if params.get(name, "") is None else params.get(name) for name in NAMES]
    epsilon_h = params.get("epsilon_h", params.get("epsilon", 1 if i else 0))
    _, a, b = Setting.of(0, epsilon_h, float(params.get("alpha", 2)), params.get("beta", float(i == 1)))
    for fold, loss in enumerate(losses):
        passes = min(round(rng.lognormvariate(4 + math.log10(params["C"]) / 2, 0.35)), 600)
        yield [fold, *cells, loss, 1.5, passes < 600, a, b, passes, state, None]
    if state == "failed":
        yield [0, *cells, None, None, None, None, None, None, state, "TimeoutError: the fit passed <60 s>"]
