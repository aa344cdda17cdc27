"""Each kind of series feature against aeon's own, on one thread. $AEON_PYTHON is a Python with aeon and PyTorch."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import MissingData, Row, data_file, side_by_side
from lspray.data import DataSpec, load
from lspray.data.features.convolutions import Convolutions
from lspray.data.features.intervals import interval_quantiles, plan_cuts
from lspray.data.features.shapelets import Shapelets

FEATURES = 10_000
PEERS = {"convolutions": "MiniRocket", "intervals": "QUANT", "shapelets": "RDST"}


def archive(name):
    return load(DataSpec(path=data_file("ucr", f"{name}_TRAIN.ts"), test_path=data_file("ucr", f"{name}_TEST.ts")))


def aeon_seconds(sets):
    """Return aeon's times for each dictionary of arrays."""
    if not (python := os.environ.get("AEON_PYTHON")):
        raise MissingData("set AEON_PYTHON to the Python of an environment with aeon")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.npz") for i in range(len(sets))]
        for path, arrays in zip(paths, sets, strict=True):
            np.savez(path, **arrays)
        command = [python, Path(__file__).with_name("aeon_peer.py"), *paths]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def fit_and_transform(kind, rows, offsets):
    """Return a function that fits, and one that transforms. QUANT has as many features as the length gives it."""
    if kind == "intervals":
        fit = partial(plan_cuts, int(offsets[1]), rows.shape[1], sys.maxsize)
        return fit, partial(interval_quantiles, rows, offsets, fit())
    fit = partial((Shapelets if kind == "shapelets" else Convolutions).learn, rows, offsets, FEATURES)
    return fit, partial(fit().transform, rows, offsets)


def kinds_for(rows):
    """A shapelet of aeon's spans all the channels, and one of ours only one, so those times cannot be compared."""
    return [kind for kind in PEERS if kind != "shapelets" or rows.shape[1] == 1]


def run():
    sets = {name: ((data := archive(name)).rows, data.offsets) for name in ("ItalyPowerDemand", "ArrowHead", "OSULeaf")}
    for n, steps, channels in (20, 5000, 1), (100, 500, 12):
        walks = np.random.default_rng(0).standard_normal((n, steps, channels), np.float32).cumsum(axis=1)
        sets[f"random walks in {channels} channel{'s' * (channels > 1)}"] = np.vstack(walks), steps * np.arange(n + 1)
    asked = [
        {"rows": rows, "lengths": np.diff(offsets), "features": FEATURES, "kinds": kinds_for(rows)}
        for rows, offsets in sets.values()
    ]
    for (name, (rows, offsets)), theirs in zip(sets.items(), aeon_seconds(asked), strict=True):
        for kind, (their_fit, their_transform, their_count) in theirs.items():
            (fit, _), (transform, features) = side_by_side(*fit_and_transform(kind, rows, offsets))
            count = (features[0] if kind == "convolutions" else features).shape[1]
            yield Row(
                f"{kind}, {name}: {len(offsets) - 1:,} series of {offsets[1]:,} steps",
                f"aeon's {PEERS[kind]}",
                f"{(their_fit + their_transform) / (fit + transform):.1f}× faster",
                f"fit {1000 * fit:.0f} ms against {1000 * their_fit:.0f}; "
                f"transform {1000 * transform:.0f} ms against {1000 * their_transform:.0f}; "
                f"{count:,} features against {their_count:,}",
            )
