"""Why `uf` on windows trails ridge on whole series: the way from one to the other, a change at a time.

The real sets are the development half of the UCR sets. In the made-up one the label is a short event at a random time.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from benchmarks.accuracy_sets import DEVELOPMENT, data_sets
from benchmarks.harness import Row, data_file
from lspray.data import DataSpec, load
from lspray.data.findings import DataWarning
from tests.sweep.small import search


def methods(length):
    def uf_on(window):
        return {"method": "uf", "model": {"convolutions": 2000}, "window": {"length": window, "stride": window // 3}}

    return {
        "ridge, 20,000 features": {"method": "ridge", "model": {"convolutions": 20_000}},
        "ridge, 2,000 features": {"method": "ridge", "model": {"convolutions": 2000}},
        "uf, one window": uf_on(length),
        "uf, windows of half the length": uf_on(max(9, length // 2)),
        "uf, windows of an eighth": uf_on(max(9, length // 8)),
    }


def errors(keys):
    """Return each method's test error, after three trials of its default space."""
    named = methods(int(load(DataSpec(**keys)).offsets[1]))
    sweep = {
        "name": "windows",
        "data": keys,
        "protocol": {"kind": "holdout", "folds": 3, "refit": True, "final": "train"},
        "search": {"space": "default", "sampler": "random", "trials": 3},
        "methods": {f"m{i}": method for i, method in enumerate(named.values())},
    }
    with tempfile.TemporaryDirectory() as store:
        found = {result["method"]: result["mean"] for result in search(sweep, store).results["results"]}
    return {title: found[f"m{i}"] for i, title in enumerate(named)}


def write_events(folder, length=1000, event=40):
    """Noise, with 40 steps of one of three waves somewhere in it. There are 90 series to train on, and 300 to test."""
    rng, keys = np.random.default_rng(0), {"format": "ucr"}
    for key, count in ("path", 90), ("test_path", 300):
        series, labels = rng.normal(size=(count, length)), np.arange(count) % 3
        for values, label, start in zip(series, labels, rng.integers(length - event, size=count), strict=True):
            values[start : start + event] += 1.2 * np.sin(2 * np.pi * np.arange(event) / (6, 10, 16)[label])
        keys[key] = str(Path(folder, f"{key}.tsv"))
        np.savetxt(keys[key], np.c_[labels, series], "%g", "\t")
    return keys


def run():
    warnings.simplefilter("ignore", DataWarning)  # some of the sets have duplicates
    sets = [each for each in data_sets(data_file()) if (each.kind, each.half) == ("series", DEVELOPMENT)]
    real = [errors({"path": str(each.arguments[0]), "test_path": str(each.arguments[2])}) for each in sets]
    with tempfile.TemporaryDirectory() as folder:
        events = errors(write_events(folder))
    for title in events:
        mean = np.mean([found[title] for found in real])
        yield Row(title, "", f"{mean:.1%} on {len(real)} UCR sets", f"{events[title]:.1%} on short events")
