"""How many workers one driver can feed, and whether the tell/ask window starves them."""

import heapq
import tempfile
import time
import zlib
from collections import deque
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Row, data_file
from lspray.cluster.pool import RayPool
from lspray.cluster.workers import Workers
from lspray.pipeline.outcome import Outcome
from lspray.support.resources import resource
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.scheduler import Counts, Scheduler
from lspray.sweep.plan import make_plan
from lspray.sweep.run import search_all
from lspray.sweep.store.ledger import Ledger, parse_url
from lspray.tracking.entries import Entries

WORKERS = 256
STARVED = 0.8  # if a smaller share of the workers is busy


def sweep_on(pool, plan, on_trial=lambda arm, trial: None, tick=lambda counts: None):
    counts = Counts(plan.fits)
    with tempfile.TemporaryDirectory() as folder, closing(Ledger(parse_url(f"sqlite:///{folder}/db"), "")) as ledger:
        search_all(plan, Scheduler(Dispatcher(ledger, pool), counts), on_trial, lambda: tick(counts))
    return counts


class Unbatched(RayPool):
    """Real Ray, with tiny fits that claim to have taken a second, so that each is a task of its own."""

    def collect(self, timeout):
        return [[(fit, done._replace(seconds=1.0)) for fit, done in batch] for batch in super().collect(timeout)]

    def cpu_seconds(self):
        """Of the driver's two processes: this one, and the one that speaks to Ray."""
        return time.process_time() + sum(psutil.Process(self._workers._broker._process.pid).cpu_times()[:2])


def ceiling(sampler):
    C = {"low": 1e-3, "high": 1, "log": True}
    space = {"C": C, "epsilon_h": {"low": 0.1, "high": 1}, "alpha": [0.1, 2], "beta": [0.5, 1]}
    plan = make_plan(
        {
            "data": {"builtin": "digits", "samples": 60},
            "model": {"max_iter": 1},
            "search": {"sampler": sampler, "trials": 30},
            "methods": {"uf": space},
        }
    )
    entries, marks = Entries({"key": ""}, Path()), []
    with closing(Unbatched(Workers(limit=1), dict(plan.sweep.resources), print)) as pool:
        sweep_on(
            pool,
            plan,
            lambda arm, trial: entries.trial(arm.condition.name, arm.method.name, trial),
            # From the first result on: starting Ray is no cost of a fit.
            lambda counts: counts.run and marks.append((counts.run, pool.cpu_seconds())),
        )
    fits, seconds = np.subtract(marks[-1], marks[0])
    rate = fits / seconds
    return Row(
        f"one driver's ceiling, {sampler}, 3 folds a trial",
        "one core",
        f"{rate:,.0f} fits/s",
        f"feeds {rate:,.0f} workers at 1 s a fit, {60 * rate:,.0f} at 60 s; {fits:.0f} fits, {seconds:.1f} CPU s",
    )


class Simulated(RayPool):
    """Workers on a clock of their own, with a cluster's queue. Fit times are log-normal: median 60 s, σ = 0.5."""

    def __init__(self, workers):
        super().__init__(Workers("simulated"), {}, print)
        self.slots = workers
        self.now, self._work = 0.0, []
        self._queue, self._ending, self._order = deque(), [], count()

    def submit(self, fits, data):
        self._queue.append(fits)

    def collect(self, timeout):
        while self._queue and len(self._ending) < self.slots:
            batch = [(fit, self._outcome(fit)) for fit in self._queue.popleft()]
            end = self.now + sum(outcome.seconds for _, outcome in batch)
            heapq.heappush(self._ending, (end, next(self._order), batch))
            self._work.append((self.now, end))
        self.now, _, batch = heapq.heappop(self._ending)
        return [batch]

    def _outcome(self, fit):
        rng = np.random.default_rng(int(fit.key, 16))
        labels = rng.integers(2, size=len(fit.split.held_out), dtype="<i4")
        return Outcome(0.0, True, 1, zlib.compress(labels.tobytes()), seconds=rng.lognormal(np.log(60), 0.5))

    def busy(self, started=1.0):
        """The share of workers at work, until this share of the fits has started; for 1, until the sweep ends."""
        starts, ends = np.transpose(self._work)
        until = self.now if started == 1 else np.quantile(starts, started)
        return float((np.minimum(ends, until) - np.minimum(starts, until)).sum() / (until * self.slots))


def simulate(work, plan, workers):
    pool = Simulated(workers)
    counts = sweep_on(pool, plan)
    busy, warned = pool.busy(started=0.9), bool(plan.idle_workers(workers))
    return Row(
        f"{workers} simulated workers, {work}",
        "`lspray check --workers`",
        f"{busy:.0%} busy, {'a' if warned else 'no'} warning" + " (missed)" * (busy < STARVED and not warned),
        f"until 90% of {counts.run:,} fits have started; {pool.busy():.0%} to the end; {plan.width:,} can run at once",
    )


def run():
    yield ceiling("tpe")
    yield ceiling("random")
    job, data = resource("jobs", "msrc12.yaml"), f"data_dir={data_file('msrc12').parent}"
    yield simulate("MSRC-12 as shipped", make_plan(job, [data]), WORKERS)
    ranges = "{C: {low: 1, high: 100, log: true}, epsilon_h: {low: 0.01, high: 1, log: true}}"
    plan = make_plan(job, [data, "search.sampler=tpe", f"methods={{uf: {ranges}}}"])
    # The most workers that draw no warning is the case that tests the rule.
    for workers in WORKERS, max(n for n in range(1, WORKERS) if not plan.idle_workers(n)):
        yield simulate("MSRC-12 with uf alone, by TPE", plan, workers)
