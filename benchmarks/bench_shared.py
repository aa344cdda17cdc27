"""24 settings × 5 folds on 200 bags of 2,000 × 512: shared passes and warm starts, against the first release."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.harness import Row, side_by_side
from benchmarks.slides import write_slides
from lspray import LatentClassifier
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent
from lspray.sweep.execution.fit_queue import SharingQueue
from lspray.sweep.plan import make_plan

RELEASE = "4a14631"
C = [1, 10, 100, 1000]
METHODS = {
    "lssvm": {"C": C},
    "m3e": {"C": C, "alpha": [0.1, 2]},
    "mssvm": {"C": C},
    "uf": {"C": C, "epsilon_h": [0.1, 1]},
}
RELEASED_FITS = """
import json, sys, time
import h5py, numpy as np
from lspray import LatentClassifier
folder, jobs = json.load(sys.stdin)
X, y = np.array([h5py.File(f"{folder}/slide{i}.h5")["features"][:] for i in range(200)]), np.arange(200) % 2
LatentClassifier().fit(X[:4], y[:4])
for train, held_out, arguments in jobs:
    rows = X[train]
    mean = rows.mean((0, 1), np.float64).astype(np.float32)
    rows -= mean
    scale = np.sqrt(np.einsum("ijk,ijk->ik", rows, rows).mean(0) / rows.shape[1])
    rows /= scale
    start = time.process_time()
    model = LatentClassifier(**arguments).fit(rows, y[train])
    seconds = time.process_time() - start
    error = 1 - model.score((X[held_out] - mean) / scale, y[held_out])
    print(json.dumps([seconds, model.objective_, model.n_passes_, error]), flush=True)
"""


def fits_of(data, warm=True):
    """The data, and for each setting its fit on each fold."""
    search = {"sampler": "grid", "warm_start": warm}
    plan = make_plan({"name": "shared", "data": data, "search": search, "methods": METHODS})
    condition, table = plan.conditions[0], []
    for arm in plan.arms:
        grid = [{}]
        for name, axis in arm.method.space.items():
            grid = [params | {name: value} for params in grid for value in axis.values]
        for recipe in map(arm.recipe, grid):
            table.append([Fit(condition.data.digest, outer.tests[0], recipe) for outer in condition.outers[:5]])
    return condition.data, table


def sample_of(table):
    """A tenth of the fits: each temperature at two values of C, each C three times, and the folds in turn."""
    ordered = sorted(table, key=lambda folds: (folds[0].recipe.setting, folds[0].recipe.arguments["C"]))
    return [folds[j // 2 % 5] for j, folds in enumerate(ordered) if (j // 4 + j) % 2 == 0]


def ours(data, table):
    """CPU seconds, operations and outcomes, in the batches that two workers would be given."""
    examples, queue, outcomes, operations = represent(data, table[0][0].recipe.view), SharingQueue(), {}, 0
    LatentClassifier(solver="streamed").fit(np.eye(4).reshape(2, 2, 4), [0, 1])  # loads the kernels
    examples.fetch()
    examples.rows[::2, 0].sum()  # and maps the rows
    for fit in np.ravel(table):
        queue.add(fit)
    start = time.process_time()
    for idle in 2, 1:
        batch, fitter = queue.take(idle), Fitter()
        outcomes |= zip(batch, fitter.batch(batch, examples), strict=True)
        operations += fitter.streamer.operations
    return time.process_time() - start, operations, outcomes


def released(folder, fits):
    """Seconds, objective, passes and error of each fit. $LSPRAY_RELEASED may name a checkout of the release."""
    names = "C", "epsilon_y", "epsilon_h", "alpha", "beta"
    jobs = [
        (fit.split.train.tolist(), fit.split.held_out.tolist(), {name: fit.recipe.arguments[name] for name in names})
        for fit in fits
    ]
    if not (source := os.environ.get("LSPRAY_RELEASED")):
        source = tempfile.mkdtemp(dir=folder)
        archive = subprocess.check_output(["git", "archive", RELEASE, "lspray"], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "x", "-C", source], input=archive, check=True)
    given = json.dumps([str(folder), jobs])
    lines = subprocess.check_output([sys.executable, "-c", RELEASED_FITS], input=given, cwd=source, text=True)
    return np.array([json.loads(line) for line in lines.splitlines()]).T


def product_rate():
    matrix = np.random.default_rng(0).random((2048, 2048), np.float32)
    return 2 * 2048**3 / side_by_side(lambda: matrix @ matrix, repeats=9)[0][0]


def rows(data, sample, table, theirs):
    (seconds, operations, outcomes), peak = ours(data, table), product_rate()
    their_seconds, objectives, passes, errors = theirs
    ratios = np.array([outcomes[fit].objective for fit in sample]) / objectives
    error = np.mean([predictions(outcomes[fit]).values != data.labels[fit.split.held_out] for fit in sample])
    yield Row(
        "24 settings × 5 folds on 200 × 2,000 × 512, `warm_start`",
        f"commit {RELEASE}",
        f"{10 * their_seconds.sum() / seconds:.1f}×, objective {geometric_mean(ratios) - 1:+.1%}",
        f"{seconds:.0f} s against {10 * their_seconds.sum():.0f} s; "
        f"{np.mean([outcome.passes for outcome in outcomes.values()]):.0f} against {passes.mean():.0f} passes a fit; "
        f"objectives {ratios.min() - 1:+.1%} to {ratios.max() - 1:+.1%}, {np.sum(ratios > 1.01)} of 12 over 1% above "
        f"and {np.sum(ratios < 0.99)} below; held-out error {error:.1%} against {errors.mean():.1%}",
    )
    yield Row(
        "the same, arithmetic done per second",
        "the float32 matrix product of NumPy's BLAS",
        f"{operations / seconds / peak:.0%}",
        f"{operations / seconds / 1e9:.0f} against {peak / 1e9:.0f} GFLOP/s",
    )


def run():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LSPRAY_DATA_CACHE"] = f"{folder}/cache"
        data, table = fits_of(write_slides(folder, 200))
        sample = sample_of(table)
        yield from rows(data, sample, table, released(folder, sample))
