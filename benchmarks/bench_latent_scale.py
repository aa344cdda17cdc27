"""How a pass and a fit's memory grow with the problem, and the memory of training on every window of MSRC-12."""

import multiprocessing
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.harness import Row, peak_megabytes, side_by_side
from benchmarks.problems import msrc12, problem_of
from lspray import LatentClassifier
from lspray.models.setting import Setting

BASE = {"examples": 1000, "candidates": 25, "classes": 10}
FEATURES = 64


def planted(examples, candidates, classes):
    """Noise, with its class's pattern added to each example's first candidate."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((examples, candidates, FEATURES), np.float32), np.arange(examples) % classes
    X[:, 0] += rng.standard_normal((classes, FEATURES), np.float32)[y]
    return X, y


def fit_megabytes(X, y):
    """The data, and the most that a fit allocates beside it."""
    tracemalloc.start()
    LatentClassifier(10, tol=1e-2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (X.nbytes + peak) / 2**20


def pass_of(X, y):
    """At weights so small that no class or candidate can be skipped."""
    problem = problem_of(X, y)
    return partial(problem.risk(Setting.of(0.3, 1, 2, 0.5)), np.random.default_rng(0).normal(0, 0.01, problem.size))


def every_window():
    X, y, C = msrc12(stride=1, pool=None)
    start = time.process_time()
    model = LatentClassifier(C).fit(X, y)
    detail = f"{len(X.starts):,} windows of {X.n_features:,} features; {time.process_time() - start:.0f} s"
    return peak_megabytes(), f"{detail}, {model.n_passes_} passes, {'' if model.converged_ else 'not '}converged"


def run():
    small = planted(**BASE)
    LatentClassifier().fit(*small)
    memory = fit_megabytes(*small)
    for name, count in BASE.items():
        large = planted(**BASE | {name: 10 * count})
        (before, _), (after, _) = side_by_side(pass_of(*small), pass_of(*large), repeats=9)
        grown = fit_megabytes(*large)
        yield Row(
            f"{10 * count:,} {name}: time per pass, memory of a fit",
            f"{count:,} {name}",
            f"{after / before:.1f}×, {grown / memory:.1f}×",
            f"{before * 1e3:.1f} to {after * 1e3:.1f} ms; {memory:.0f} to {grown:.0f} MB with the data",
        )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        peak, detail = process.submit(every_window).result()
    work = "a whole fit on all 239 MSRC-12 recordings, length 35, stride 1"
    yield Row(work, "peak memory of the process", f"{peak:.0f} MB", detail)
