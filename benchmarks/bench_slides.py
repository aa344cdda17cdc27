"""Bags on disk: memory beside the data's size, and ten times the bags. Writes 17 GB to the temporary folder."""

import json
import tempfile
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.slides import usage_of, write_slides
from benchmarks.sweeps import LSPRAY, sweep_file

FEW, MANY = 200, 2000


def slides(folder, count=FEW):
    """Tumour lies as far off as another tissue."""
    return write_slides(folder, count, distance=16)


def swept(keys, folder, **sections):
    """A whole command on two workers, from an empty cache: its `Usage`, and its results."""
    with tempfile.TemporaryDirectory(dir=folder) as own:
        sweep = {"name": "slides", "data": keys, "metric": "auc", **sections}
        command = [*LSPRAY, "run", sweep_file(own, sweep), "--store", own, "--workers", "2"]
        usage = usage_of(command, Path(own, "cache"))
        return usage, json.loads(Path(own, "slides", "results.json").read_bytes())


def scaling(folder):
    """The same sweep on both sets. C grows with the bags, as in the default space."""
    usages = []
    for count in FEW, MANY:
        methods = {"uf": {"C": [count / 1000, count / 200]}, "logistic": {"C": 0.01}}
        protocol = {"kind": "holdout", "folds": 2}
        keys = slides(folder, count)
        usages.append(swept(keys, folder, methods=methods, protocol=protocol, search={"warm_start": True})[0])
    few, many = usages
    size = MANY * 2000 * 512 * 4
    yield Row(
        f"private memory of all {many.processes} processes, {size / 1e9:.1f} GB of bags",
        "the data's size",
        f"{many.private / size:.0%}",
        f"{many.private / 1e6:,.0f} MB at the peak; 2 workers, with checking and converting",
    )
    yield Row(
        f"{MANY:,} bags of 2,000 × 512",
        f"{FEW} bags",
        f"{many.cpu_seconds / few.cpu_seconds:.1f}× the time, {many.private / few.private:.2f}× the memory",
        f"{many.cpu_seconds:.0f} and {few.cpu_seconds:.0f} s of CPU; {few.private / 1e6:,.0f} MB for the fewer",
    )


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from scaling(folder)
