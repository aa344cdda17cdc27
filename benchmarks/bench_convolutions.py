"""10,000 convolution features, against aeon's MiniRocket on one thread. $AEON_PYTHON is a Python that has aeon."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import MissingData, Row, data_file, side_by_side
from lspray.data import DataSpec, load
from lspray.data.features.convolutions import Convolutions


def archive(name):
    return load(DataSpec(path=data_file("ucr", f"{name}_TRAIN.ts"), test_path=data_file("ucr", f"{name}_TEST.ts")))


def ask_aeon(question, sets):
    """An answer for each dict of arrays."""
    if not (python := os.environ.get("AEON_PYTHON")):
        raise MissingData("set AEON_PYTHON to the Python of an environment with aeon")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.npz") for i in range(len(sets))]
        for path, arrays in zip(paths, sets, strict=True):
            np.savez(path, **arrays)
        command = [python, Path(__file__).with_name("aeon_peer.py"), question, *paths]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def timed(rows, offsets):
    filters = Convolutions.learn(rows, offsets, 10_000)
    steps = (lambda: Convolutions.learn(rows, offsets, 10_000), lambda: filters.transform(rows, offsets))
    return [seconds for seconds, _ in side_by_side(*steps)]


def run():
    sets = {name: ((data := archive(name)).rows, data.offsets) for name in ("ItalyPowerDemand", "ArrowHead", "OSULeaf")}
    for n, steps, channels in (20, 5000, 1), (100, 500, 12):
        walks = np.random.default_rng(0).standard_normal((n, steps, channels), np.float32).cumsum(axis=1)
        sets[f"random walks in {channels} channel{'s' * (channels > 1)}"] = np.vstack(walks), steps * np.arange(n + 1)
    theirs = ask_aeon("seconds", [{"rows": rows, "lengths": np.diff(offsets)} for rows, offsets in sets.values()])
    for (name, (rows, offsets)), (their_learning, their_time) in zip(sets.items(), theirs, strict=True):
        learning, time = timed(rows, offsets)
        yield Row(
            f"{name}: {len(offsets) - 1:,} series of {offsets[1]:,} steps",
            "aeon's MiniRocket",
            f"{their_time / time:.1f}× faster",
            f"{1000 * time:.0f} ms against {1000 * their_time:.0f}; "
            f"learning {1000 * learning:.0f} ms against {1000 * their_learning:.0f}",
        )
