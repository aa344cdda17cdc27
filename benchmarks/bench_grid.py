"""A whole comparison of methods, start-up included, against what one would write with scikit-learn."""

import tempfile
import time
from statistics import median

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV

from benchmarks.baselines import NumpyLatent
from benchmarks.harness import Row
from benchmarks.sweeps import command_seconds, digits_sweep, sweep_file
from lspray.report.cells import read_csv
from lspray.sweep.plan import make_plan

C = [10, 100, 1000]
METHODS = {
    "lssvm": {"C": C},
    "m3e": {"C": C, "alpha": [0.1, 2]},
    "mssvm": {"C": C},
    "epsilon": {"C": C, "epsilon": [0.1, 1]},
    "uf": {"C": C, "epsilon_h": [0.1, 1], "alpha": [0.5, 2], "beta": [0.5]},
}


def grid_search(plan):
    """The same settings on the same folds. Returns the best validation loss of each search."""
    data, best = plan.conditions[0].data, []
    X, y = data.rows.reshape(len(data), 25, 64), data.labels
    for arm in plan.arms:
        grid = {name: list(axis.values) for name, axis in arm.method.space.items()}
        if "epsilon" in grid:
            grid = [{"C": C, "epsilon_y": [epsilon], "epsilon_h": [epsilon]} for epsilon in grid["epsilon"]]
        fixed = arm.recipe({}).arguments
        estimator = NumpyLatent(**{name: fixed[name] for name in ("epsilon_y", "epsilon_h", "alpha", "beta")})
        for outer in arm.condition.outers:
            seen = np.union1d(outer.inner[0].train, outer.inner[0].held_out)
            folds = [(seen.searchsorted(split.train), seen.searchsorted(split.held_out)) for split in outer.inner]
            search = GridSearchCV(estimator, grid, cv=folds, n_jobs=2, error_score="raise").fit(X[seen], y[seen])
            for split in outer.tests:
                search.score(X[split.held_out], y[split.held_out])
            best.append(1 - search.best_score_)
    return best


def run():
    sweep = digits_sweep(
        600, METHODS, protocol={"folds": 5, "inner_folds": 2}, search={"sampler": "grid", "warm_start": True}
    )
    plan = make_plan(sweep)
    with tempfile.TemporaryDirectory() as folder:
        warming = digits_sweep(70, {"uf": {}, "lssvm": {}})
        command_seconds("run", sweep_file(folder, warming), "--store", f"{folder}/warming")
        ours = median(command_seconds("run", sweep_file(folder, sweep), "--store", f"{folder}/{n}") for n in range(3))
        losses = {}
        for row in read_csv(f"{folder}/0/benchmark/fits.csv"):
            trials = losses.setdefault((row["method"], row["outer"]), {})
            trials.setdefault(row["trial"], []).append(float(row["validation_loss"]))
    our_loss = np.mean([min(map(np.mean, trials.values())) for trials in losses.values()])
    start = time.perf_counter()
    their_loss = np.mean(grid_search(plan))
    theirs = time.perf_counter() - start
    get_reusable_executor().shutdown()  # or this process waits five minutes for them to idle out
    yield Row(
        f"five methods' grids on 600 digits, {plan.fits} fits, `warm_start`, start-up included, 2 cores",
        "GridSearchCV(n_jobs=2) over the NumPy baseline",
        f"{theirs / ours:.1f}×",
        f"{ours:.0f} s against {theirs:.0f} s; winners' validation loss {our_loss:.1%} against {their_loss:.1%}",
    )
