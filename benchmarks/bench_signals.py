"""Test error of `lspray auto` on four sets of the UCR archive, beside aeon's MiniRocket ($AEON_PYTHON).

A budget would make the result depend on the machine, so auto's sweep is run whole, with no repeats.
"""

import tempfile

import numpy as np

from benchmarks.bench_convolutions import archive, ask_aeon
from benchmarks.harness import Row, data_file
from lspray import run_sweep
from lspray.auto.designs import Designs
from lspray.auto.draft import draft_sweep, read_draft
from lspray.sweep.plan import Loaded

# HIVE-COTE 2's published error in percent, on the archive's own split.
PUBLISHED = {"ArrowHead": 13.1, "ItalyPowerDemand": 3.0, "OSULeaf": 3.3, "PickupGestureWiimoteZ": None}


def auto_sweep(name):
    train, test = (str(data_file("ucr", f"{name}_{part}.ts")) for part in ("TRAIN", "TEST"))
    loaded = Loaded()
    draft = read_draft(draft_sweep(name, {"path": train, "test_path": test}, [], loaded), loaded)
    trials = {method: keys["search"]["trials"] for method, keys in draft.methods.items()}
    return draft.sweep(trials, list(Designs(draft.content, draft.data))[-1].protocol)


def auto_error(name):
    with tempfile.TemporaryDirectory() as store:
        results = run_sweep(auto_sweep(name), store=store)
    return 100 * next(result["mean"] for result in results["results"] if result["method"] == "ensemble")


def run():
    sets = [
        {"rows": data.rows, "lengths": np.diff(data.offsets), "labels": data.labels, "is_test": data.is_test}
        for data in map(archive, PUBLISHED)
    ]
    ours, theirs = [], 100 * np.mean(ask_aeon("errors", sets), axis=1)
    for (name, published), peer in zip(PUBLISHED.items(), theirs, strict=True):
        ours.append(auto_error(name))
        others = f"; HIVE-COTE 2 has {published}%" if published else ""
        yield Row(name, "aeon's MiniRocket", f"{ours[-1]:.1f}%", f"against {peer:.1f}%{others}")
    yield Row("their mean", "aeon's MiniRocket", f"{np.mean(ours):.1f}%", f"against {theirs.mean():.1f}%")
