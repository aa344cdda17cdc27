"""`python -m benchmarks [NAME ...]`: run the benchmarks, each in a fresh process with one thread, and write the tables.

Rows of the benchmarks that are not named stay as they are.
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import MissingData

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
HEAD = "| benchmark | work | against | target | measured | detail |\n|---|---|---|---|---|---|\n"
NAMES = [
    m.name.removeprefix("bench_") for m in pkgutil.iter_modules([str(Path(__file__).parent)]) if "bench_" in m.name
]


def measure(name):
    lines = []
    for row in importlib.import_module(f"benchmarks.bench_{name}").run():
        lines.append(f"| {name} | {' | '.join(row)} |\n")
        print(lines[-1], end="", flush=True)
    return lines


def write(name, lines):
    """Replace the benchmark's rows where they stand. A new benchmark gets a table at the end, to be given a heading."""
    page, rows = PAGE.read_text(), "".join(lines)
    page, found = re.subn(rf"^(\| {name} \|.*\n)+", lambda _: rows, page, flags=re.MULTILINE)
    PAGE.write_text(page if found else f"{page}\n{HEAD}{rows}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--dry", action="store_true", help="print the rows, and leave the page alone")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    # The baselines get the fastest BLAS kernels that the processor has, and a checkout bytecode, as an install would.
    for override in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(override, None)
    for name in arguments.names or NAMES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                lines = process.submit(importlib.import_module("benchmarks.__main__").measure, name).result()
            except MissingData as error:
                print(f"{name}: skipped: {error}")
                continue
        if not arguments.dry:
            write(name, lines)


if __name__ == "__main__":
    main()
