"""What the benchmarks share: a table row, a timer, peak memory, and the folder of public data."""

import os
import statistics
import time
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """One line of the table: what was measured, against what, the figure, and its raw parts."""

    work: str
    against: str
    measured: str
    detail: str = ""


class MissingData(Exception):
    """A public data set is not in the data folder."""


def data_file(*parts):
    """A file under $LSPRAY_DATA, laid out as CONTRIBUTING.md says."""
    path = Path(os.environ.get("LSPRAY_DATA", "jobs/data"), *parts)
    if not path.exists():
        raise MissingData(f"{path} is missing; set LSPRAY_DATA")
    return path.resolve()


def side_by_side(*functions, repeats=3, clock=time.process_time, warm=True):
    """Run the functions in turn, `repeats` times. Returns (median seconds, last result) for each."""
    if warm:
        for function in functions:
            function()
    times, results = [[] for _ in functions], [None] * len(functions)
    for _ in range(repeats):
        for i, function in enumerate(functions):
            start = clock()
            results[i] = function()
            times[i].append(clock() - start)
    return [(statistics.median(seconds), result) for seconds, result in zip(times, results, strict=True)]


def peak_megabytes():
    """This process's peak resident memory (Linux). Measure in a fresh process."""
    return _megabytes("VmHWM")


def resident_megabytes():
    """This process's present resident memory (Linux). The peak is counted again from here."""
    Path("/proc/self/clear_refs").write_text("5")
    return _megabytes("VmRSS")


def _megabytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024
