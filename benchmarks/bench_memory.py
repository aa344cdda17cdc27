"""What a worker holds beside the shared data: the rise in its resident memory over the fits of two folds."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, peak_megabytes
from benchmarks.sweeps import digits_sweep
from lspray.data.digits import digit_windows
from lspray.data.splits import by_fold
from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.sweep.plan import make_plan


def fits_on(canvases, samples=None):
    """So many placings of each digit, and the first two of five folds."""
    X, y = map(np.concatenate, zip(*(digit_windows(samples, seed=seed) for seed in range(canvases)), strict=True))
    examples = Examples(Candidates.listed(X.reshape(-1, 64), 25 * np.arange(len(y) + 1)), y, per_row=False)
    (arm,) = make_plan(digits_sweep(100, {"uf": {"C": 100}}, model={"standardize": True})).arms
    splits = by_fold(np.arange(len(y)), np.arange(len(y)) % 5)[:2]
    return examples, [Fit("digits", split, arm.recipe({"C": 100})) for split in splits]


def measure(canvases):
    few, (warming, _) = fits_on(1, 50)
    Fitter()(warming, few)
    (examples, fits), fitter = fits_on(canvases), Fitter()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = peak_megabytes()
    outcomes = [fitter(fit, examples) for fit in fits]
    assert not any(outcome.error for outcome in outcomes)
    return peak_megabytes() - before, examples.rows.nbytes / 2**20, sum(outcome.seconds for outcome in outcomes) / 2


def run():
    for canvases in 4, 32:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rise, rows, seconds = process.submit(measure, canvases).result()
        yield Row(
            f"a worker's memory beside {rows:.0f} MB of shared data",
            "its fold's float32 rows, held-out ones included",
            f"{rise / rows:.2f}×",
            f"{rise:.0f} MB: training rows {0.8 * rows:.0f}, held-out rows {0.2 * rows:.0f}, and scratch; "
            f"{seconds:.1f} s a fit",
        )
