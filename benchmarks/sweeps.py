"""Timing a sweep: whole, as a command, or with Ray and MLflow already started."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from lspray.cluster.pool import RayPool
from lspray.cluster.workers import Workers
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.options import RunOptions
from lspray.sweep.plan import make_plan
from lspray.sweep.run import search_all
from lspray.sweep.store.ledger import Ledger
from lspray.sweep.store.record import make_record, write_record
from lspray.tracking.entries import Entries
from lspray.tracking.mirror import Mirror
from lspray.tracking.runs import Mirrored
from lspray.tracking.target import Target

LSPRAY = [sys.executable, "-m", "lspray"]


def digits_sweep(samples, methods, folds=5, **more):
    """Under holdout, which has one search for each method."""
    sweep = {"name": "benchmark", "data": {"builtin": "digits", "samples": samples}, "model": {"standardize": False}}
    return sweep | {"protocol": {"kind": "holdout", "folds": folds}, "methods": methods} | more


def uf_grid(samples, settings, low=30, high=100, **model):
    methods = {"uf": {"C": {"low": low, "high": high, "log": True, "points": settings}, "model": model}}
    return digits_sweep(samples, methods, search={"sampler": "grid"})


def command_seconds(*arguments, **options):
    start = time.perf_counter()
    subprocess.run([*LSPRAY, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - start


def sweep_file(folder, sweep):
    path = Path(folder, "sweep.yaml")
    path.write_text(json.dumps(sweep))
    return path


def warm_pool(workers):
    pool = RayPool(Workers(limit=workers), {"cpus": 1, "memory": None, "time_limit": None}, print)
    seconds_once_started(digits_sweep(100, {"uf": {"C": {"low": 1, "high": 100, "log": True}}, "lssvm": {}}), pool)
    return closing(pool)


def seconds_once_started(sweep, pool):
    """From the first request for a fit until the ledger has all fits and MLflow all trials; and how many fits ran."""
    plan = make_plan(sweep)
    record, counts = make_record(plan), Counts(plan.fits)
    with tempfile.TemporaryDirectory() as folder:
        store, entries = Path(folder), Entries(record, Path(folder))
        write_record(store, record)
        with (
            closing(Ledger(RunOptions(store).ledger_url, plan.name)) as ledger,
            closing(Mirror(Target(store), Mirrored(plan.name, entries.key, "benchmark"), store, print)) as mirror,
        ):
            mirror.write(entries.sweep())
            for arm in plan.arms:
                mirror.write(entries.method(arm.condition.name, arm.method.name, {}))
            while not mirror.run_id:
                assert mirror.listen(120)

            def on_trial(arm, trial):
                mirror.write(entries.trial(arm.condition.name, arm.method.name, trial))

            start = time.perf_counter()
            search_all(plan, Scheduler(Dispatcher(ledger, pool), counts), on_trial, mirror.listen)
            mirror.finish()
            return time.perf_counter() - start, counts.run
