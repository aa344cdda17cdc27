"""Whole commands, by the wall clock."""

import os
import tempfile
from statistics import median

from benchmarks.harness import Row
from benchmarks.sweeps import command_seconds
from lspray.support.resources import resource


def run():
    quickstart = resource("jobs", "quickstart.yaml")
    for arguments in ["--help"], ["check", quickstart]:
        seconds = median(command_seconds(*arguments) for _ in range(5))
        yield Row(f"`lspray {arguments[0]}`", "", f"{seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
        first, again = (command_seconds("run", quickstart, "--store", folder, env=cold) for _ in range(2))
    yield Row("the quickstart, compilation included", "", f"{first:.0f} s", f"run again: {again:.0f} s")
