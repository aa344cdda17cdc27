"""Whole commands, by the wall clock, and what a worker holds."""

import os
import tempfile
import tracemalloc
from statistics import median

import numpy as np

from benchmarks.harness import Row
from benchmarks.sweeps import command_seconds, digits_sweep
from lspray.pipeline.examples import represent
from lspray.pipeline.fit import Fit, Fitter
from lspray.resources import resource
from lspray.sweep.plan import make_plan


def worker_copies():
    """Peak allocation over the fits of two folds, in units of one fold's float32 rows."""
    (arm,) = make_plan(digits_sweep(1797, {"uf": {}}, model={"standardize": True})).arms
    data, recipe = arm.task.data, arm.recipe({})
    examples = represent(data, recipe.view)
    fits = [Fit(data.digest, split, recipe) for split in arm.task.outers[0].inner[:2]]
    Fitter()(fits[0], examples)
    fitter = Fitter()
    tracemalloc.start()
    assert not any(fitter(fit, examples).error for fit in fits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    train, held_out = (
        np.diff(data.offsets)[side].sum() * 64 * 4 for side in (fits[0].split.train, fits[0].split.held_out)
    )
    detail = (
        f"peak {peak / 1e6:.1f} MB: training rows {train / 1e6:.1f}, held-out rows {held_out / 1e6:.1f}, and scratch"
    )
    return Row(
        "a worker's memory during fits",
        "its fold's float32 rows",
        "one copy",
        f"{peak / (train + held_out):.2f}×",
        detail,
    )


def run():
    quickstart = resource("jobs", "quickstart.yaml")
    for arguments, limit in (["--help"], 0.5), (["check", quickstart], 3):
        seconds = median(command_seconds(*arguments) for _ in range(5))
        yield Row(f"`lspray {arguments[0]}`", "", f"{limit} s", f"{seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
        first, again = (command_seconds("run", quickstart, "--store", folder, env=cold) for _ in range(2))
    yield Row("the quickstart, compilation included", "", "120 s", f"{first:.0f} s", f"run again: {again:.0f} s")
    yield worker_copies()
