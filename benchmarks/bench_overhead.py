"""What Ray, Optuna, the ledger and MLflow add to the fits, start-up apart. Wall-clock time on two cores."""

import os
import shutil
import subprocess
import sys
import time
from statistics import median

import numpy as np

from benchmarks.harness import Row
from benchmarks.sweeps import digits_sweep, seconds_once_started, uf_grid, warm_pool
from lspray import LatentClassifier
from lspray.cluster import environment
from lspray.sweep.plan import make_plan
from lspray.tracking.target import SETTINGS

REPEATS = 3


def tune_seconds(trials):
    scratch = environment.make_scratch()
    try:
        settings = environment.for_local(scratch) | SETTINGS | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", "benchmarks.tune", str(trials), scratch]
        subprocess.run(command, env=settings, cwd=scratch, check=True, capture_output=True)
        return float((scratch / "seconds").read_text())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def loop_seconds(sweep):
    """The sweep's inner fits and their losses, in a plain loop that takes each fold's rows once."""
    (arm,) = make_plan(sweep).arms
    X, y = arm.condition.data.rows.reshape(len(arm.condition.data), 25, 64), arm.condition.data.labels
    start = time.perf_counter()
    for split in arm.condition.outers[0].inner:
        train, held_out = (X[split.train], y[split.train]), (X[split.held_out], y[split.held_out])
        for C in arm.method.space["C"].values:
            LatentClassifier(**arm.recipe({"C": C}).arguments).fit(*train).score(*held_out)
    return time.perf_counter() - start


def samples_for(seconds):
    """The number of digits at which a fit takes about so long."""
    sizes = [70, 100, 150, 220, 330, 500]
    loop_seconds(uf_grid(70, 2))
    return int(np.interp(seconds, [loop_seconds(uf_grid(size, 2)) / 10 for size in sizes], sizes))


def run():
    trivial = digits_sweep(40, {"uf": {"C": {"low": 1e-6, "high": 1e-3, "log": True}}}, 2, search={"trials": 200})
    short = uf_grid(samples_for(0.035), 150)
    with warm_pool(2) as pool:
        ours = median(seconds_once_started(trivial, pool)[0] for _ in range(REPEATS))
        pairs = [(loop_seconds(short), seconds_once_started(short, pool)[0]) for _ in range(REPEATS)]
    theirs, (loop, pooled) = tune_seconds(200), np.median(pairs, axis=0)
    yield Row(
        "200 TPE trials of two trivial fits, start-up apart",
        "Ray Tune + OptunaSearch + MLflow callback, actors reused, no fit at all",
        f"{theirs / ours:.1f}×",
        f"{5 * ours:.0f} ms against {5 * theirs:.0f} ms a trial",
    )
    yield Row(
        f"750 fits of {loop / 0.75:.0f} ms, 2 workers, start-up apart",
        "a plain loop",
        f"{loop / pooled:.2f}×",
        f"{pooled:.1f} s against {loop:.1f} s",
    )
