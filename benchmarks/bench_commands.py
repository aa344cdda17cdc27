"""Whole commands, by the wall clock. A cold one starts with no compiled kernel and with nothing in the user's cache."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import Row
from benchmarks.sweeps import LSPRAY, command_seconds
from lspray.support.resources import resource

REPEATS = 3


def with_caches_in(folder):
    return os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels", "XDG_CACHE_HOME": f"{folder}/cache"}


def quickstart_seconds():
    """Return the seconds of a cold run, of a warm run in a new store, and of a run that finds all its fits done."""
    sweep = resource("jobs", "quickstart.yaml")
    with tempfile.TemporaryDirectory() as folder:
        stores = f"{folder}/first", f"{folder}/second", f"{folder}/second"
        return [command_seconds("run", sweep, "--store", store, env=with_caches_in(folder)) for store in stores]


def seconds_to_first_model():
    """Return how long a cold `auto` takes to have a result and its model on disk."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*LSPRAY, "auto", resource("jobs", "tumours.csv"), "--label", "diagnosis", "--budget", "20s"]
        start, results = time.perf_counter(), Path(folder, "first", "results.json")
        options = {"env": with_caches_in(folder), "stdout": subprocess.DEVNULL}
        with subprocess.Popen([*command, "--name", "first", "--store", folder], **options) as process:
            while not (results.exists() and any(results.parent.glob("models/*/ensemble/model.json"))):
                assert process.poll() is None
                time.sleep(0.05)
            return time.perf_counter() - start


def run():
    for arguments in ["--help"], ["check", resource("jobs", "quickstart.yaml")]:
        seconds = median(command_seconds(*arguments) for _ in range(5))
        yield Row(f"`lspray {arguments[0]}`", "", f"{seconds:.2f} s")
    cold, warm, again = map(median, zip(*(quickstart_seconds() for _ in range(REPEATS)), strict=True))
    detail = f"{cold:.1f} s against {warm:.1f} s; run again: {again:.1f} s"
    yield Row("the quickstart, cold", "the same, warm", f"{cold / warm:.2f}× its time", detail)
    yield Row("the first model of `auto` on a small table, cold", "", f"{seconds_to_first_model():.1f} s")
