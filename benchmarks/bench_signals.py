"""Test error of `lspray auto` on four sets of the UCR archive, beside aeon's MiniRocket ($AEON_PYTHON)."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench_convolutions import archive, ask_aeon
from benchmarks.harness import Row, data_file

# HIVE-COTE 2's published error in percent, on the archive's own split.
PUBLISHED = {"ArrowHead": 13.1, "ItalyPowerDemand": 3.0, "OSULeaf": 3.3, "PickupGestureWiimoteZ": None}
BUDGET = "2m"


def auto_error(name):
    train, test = (data_file("ucr", f"{name}_{part}.ts") for part in ("TRAIN", "TEST"))
    with tempfile.TemporaryDirectory() as store:
        options = ["--test", test, "--budget", BUDGET, "--name", name, "--store", store]
        subprocess.run([sys.executable, "-m", "lspray", "auto", train, *options], check=True, stdout=sys.stderr)
        results = json.loads(Path(store, name, "results.json").read_text())
    (best,) = results["best"].values()
    return 100 * next(result["mean"] for result in results["results"] if result["method"] == best)


def run():
    sets = [
        {"rows": data.rows, "lengths": np.diff(data.offsets), "labels": data.labels, "is_test": data.is_test}
        for data in map(archive, PUBLISHED)
    ]
    ours, theirs = [], 100 * np.mean(ask_aeon("errors", sets), axis=1)
    for (name, published), peer in zip(PUBLISHED.items(), theirs, strict=True):
        ours.append(auto_error(name))
        target = f"below HIVE-COTE 2's {published}%" if published else "level"
        yield Row(f"{name}, in {BUDGET}", "aeon's MiniRocket", target, f"{ours[-1]:.1f}%", f"against {peer:.1f}%")
    yield Row("their mean", "aeon's MiniRocket", "level", f"{np.mean(ours):.1f}%", f"against {theirs.mean():.1f}%")
