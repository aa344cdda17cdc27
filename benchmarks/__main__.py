"""`python -m benchmarks [NAME ...]`: run the benchmarks, each in a fresh process with one thread, and print a table.

docs/results.md has the figures and says how they are measured.
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import MissingData

HEAD = "| benchmark | work | against | measured | detail |\n|---|---|---|---|---|"
NAMES = [
    m.name.removeprefix("bench_") for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if "bench_" in m.name
]


def measure(name):
    for row in importlib.import_module(f"benchmarks.bench_{name}").run():
        print(f"| {name} | {' | '.join(row)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    # The baselines get the fastest BLAS kernels that the processor has, and a checkout bytecode, as an install would.
    for override in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(override, None)
    print(HEAD, flush=True)
    for name in arguments.names or NAMES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                process.submit(importlib.import_module("benchmarks.__main__").measure, name).result()
            except MissingData as error:
                print(f"{name}: skipped: {error}")


if __name__ == "__main__":
    main()
