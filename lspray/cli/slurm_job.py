"""What a batch script runs inside its SLURM allocation."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from lspray.cli import auto, sweeps
from lspray.cli.budget import started_budget
from lspray.cluster import slurm
from lspray.errors import InputError, RunError
from lspray.support.redact import remember
from lspray.sweep.remote.slurm_jobs import SlurmJob

_MOST_IDLE_RUNS = 3  # that reach the time limit with no fit done; the first may go on encoding, which is kept


def slurm_job(folder: Path) -> None:
    """What the batch script of `submit --slurm` runs."""
    job, started = SlurmJob(folder), time.time()
    # The handler may interrupt a write to the ledger, so it must not wait for the ledger itself.
    signal.signal(signal.SIGUSR1, lambda *_: threading.Thread(target=_requeue, args=(job, started)).start())
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        job.begin()
        _run(job)
    except Exception as error:
        job.end(2 if isinstance(error, InputError) else 1)
        raise
    job.end(0)


def _run(job: SlurmJob) -> None:
    from lspray.cli.leaderboard import LeaderboardWatcher
    from lspray.cluster import allocation
    from lspray.sweep.options import RunOptions

    settings, sweep = job.settings, json.loads(job.sweep_file.read_bytes())
    remember(settings.ledger, settings.tracking_uri)
    if Path(settings.started_in).is_dir():  # where a relative SQLite URL is meant
        os.chdir(settings.started_in)
    budget = started_budget(settings.budget) if settings.budget else None
    with ExitStack() as stack:
        if allocation.node_count() > 1:
            address, workers = stack.enter_context(allocation.ray_on_all_nodes()), settings.workers
        else:  # a private Ray, which listens on loopback alone
            room = max(1, allocation.cpus_here() // int((sweep.get("resources") or {}).get("cpus", 1)))
            address, workers = None, min(room, settings.workers or room)
        tracking_uri, ledger, retry_failed = settings.tracking_uri, settings.ledger, settings.retry_failed
        if budget:
            with closing(RunOptions(job.store, workers, address, tracking_uri, ledger, retry_failed)) as where:
                auto.within(sweep, where, LeaderboardWatcher(budget))
        else:
            sweeps.run(job.sweep_file, job.store, workers, address, tracking_uri, ledger, retry_failed=retry_failed)


def _requeue(job: SlurmJob, started: float) -> None:
    """The time limit is near: queue the job again, unless that would only repeat runs that finish nothing."""
    from lspray.sweep.options import RunOptions
    from lspray.sweep.store.ledger import has_fits_since

    ledger = RunOptions(job.store, ledger=job.settings.ledger).ledger_url
    if job.count_idle_runs(was_idle=not has_fits_since(ledger, started)) >= _MOST_IDLE_RUNS:
        print(f'error: no fit finished in {_MOST_IDLE_RUNS} runs in a row; submit it with a longer --sbatch "--time=T"')
        return
    print("The time limit is near, so the job goes back into the queue. It then carries on from the ledger.")
    try:
        slurm.requeue(job.id)
    except RunError as error:
        print(f"error: {error}. Submit the sweep again to resume it.")
