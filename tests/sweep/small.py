"""Small sweeps, and ways to run them: by the command, on a given pool, or in this process in any order."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent
from lspray.report.cells import read_csv
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.options import RunOptions
from lspray.sweep.plan import make_plan
from lspray.sweep.run import search_all
from lspray.sweep.store.ledger import Ledger
from lspray.sweep.store.record import make_record
from lspray.sweep.store.results import summarise, write_results

LSPRAY = [sys.executable, "-m", "lspray"]
CLASSES = ["007", "NA", "=sum"]


def bag_rows(n=60, seed=0):
    """Rows of (bag, label, person, fold, features). One row in each bag shows its class."""
    rng, rows = np.random.default_rng(seed), []
    for i in range(n):
        bag = rng.normal(size=(rng.integers(2, 6), 4))
        bag[rng.integers(len(bag)), i % 3] += 3.5
        rows += [[f"b{i}", CLASSES[i % 3], f"p{i // 4}", i // 4 % 3, *row.round(3)] for row in bag]
    return rows


def write_bags(path, rows=None):
    lines = [["bag", "label", "person", "fold", "a", "b", "c", "d"], *(rows or bag_rows())]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return {"path": str(path), "ignore": ["person", "fold"], "group": False, "label_type": "text"}


def sweep_of(data, **changes):
    methods = {
        "lssvm": {"C": [1, 10]},
        "uf": {"C": {"low": 1, "high": 100, "log": True}, "alpha": [0.5, 2, "inf"], "beta": [0.5, 1]},
    }
    search = {"trials": 6, "window": 2, "startup_trials": 2}
    protocol = {"folds": 3, "inner_folds": 2}
    return {"name": "small", "data": data, "protocol": protocol, "search": search, "methods": methods} | changes


def write_sweep(path, sweep):
    path.write_text(json.dumps(sweep))
    return path


def lspray(*arguments, **options):
    return subprocess.run([*LSPRAY, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class ShuffledPool:
    """Does real fits in this process, and finishes them in a seeded random order."""

    slots, depth = 8, 64

    def __init__(self, seed=0):
        self._random, self._waiting, self._fitter = random.Random(seed), [], Fitter()

    def submit(self, fits, data):
        self._waiting.append((fits, data))

    def collect(self, timeout):
        fits, data = self._waiting.pop(self._random.randrange(len(self._waiting)))
        examples = represent(data, fits[0].recipe.view)
        return [list(zip(fits, self._fitter.batch(fits, examples), strict=True))]


class Finished:
    """What a sweep has left in its folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.results = json.loads((self.folder / "results.json").read_text())
        self.fits = list(read_csv(self.folder / "fits.csv"))
        self.counts = self.results["fits"]
        self.findings = (
            (self.folder / "fits.csv").read_bytes(),
            self.results["results"],
            self.results["tests"],
        )

    def model(self, method, condition="default"):
        return self.folder / "models" / condition / method


def search(sweep, store, pool=None, retry_failed=False, overrides=()):
    """All of a sweep but MLflow and the report."""
    plan, venue = make_plan(sweep, overrides), RunOptions(Path(store))
    counts = Counts(plan.fits)
    venue.folder(plan.name).mkdir(parents=True, exist_ok=True)
    with closing(Ledger(venue.ledger_url, plan.name)) as ledger:
        scheduler = Scheduler(Dispatcher(ledger, pool or ShuffledPool(), retry_failed), counts)
        searches = search_all(plan, scheduler, lambda *_: None, lambda: None)
    assert counts.done == counts.total
    write_results(venue.folder(plan.name), summarise(plan, make_record(plan), searches, counts), searches)
    return Finished(venue.folder(plan.name))


def mlflow_runs(store, uri=None):
    from lspray.tracking import writer
    from lspray.tracking.target import Target

    client = Target(Path(store), uri).connect()
    return list(writer.search(client, [found.experiment_id for found in client.search_experiments()], ""))


def processes_with(mark):
    """The live processes that descend from one whose environment had LSPRAY_TEST_MARK=mark."""
    import psutil

    found = []
    for process in psutil.process_iter(["environ", "status"]):
        if (process.info["environ"] or {}).get("LSPRAY_TEST_MARK") == mark and process.info["status"] != "zombie":
            found.append(process)
    return found


def marked(mark, **more):
    # Ray's workers would otherwise write their titles over their environment.
    return os.environ | {"LSPRAY_TEST_MARK": mark, "SPT_NOENV": "1"} | more
