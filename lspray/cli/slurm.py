"""What `submit`, `status`, `logs` and `stop` do on SLURM."""

import math
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from lspray.cli import options
from lspray.cluster import slurm
from lspray.errors import InputError, RunError
from lspray.support.redact import redact
from lspray.sweep.remote.slurm_jobs import Settings, SlurmJob, submitted_jobs, unfinished

if TYPE_CHECKING:
    from lspray.sweep.config.spec import Sweep


def write_job(sweep: "Sweep", store: Path, settings: Settings, nodes: int, sbatch: str) -> SlurmJob:
    """Check the settings, and write the job's folder with its batch script."""
    from lspray.auto.budget import seconds_of
    from lspray.sweep.options import RunOptions
    from lspray.sweep.store.ledger import parse_url
    from lspray.sweep.store.record import anchored_content
    from lspray.tracking.target import Target

    RunOptions(store).folder(settings.name)
    Target(store, settings.tracking_uri)
    if settings.ledger:
        parse_url(settings.ledger)
    if settings.budget is not None:
        seconds_of(settings.budget)
    cpus = settings.workers * sweep.resources.cpus if settings.workers else None
    request = slurm.Request(nodes, cpus, math.ceil(sweep.resources.gpus), slurm.read_options(sbatch))
    return SlurmJob.create(store, anchored_content(sweep), settings, request)


def show_script(job: SlurmJob) -> None:
    print(job.script.read_text(encoding="utf-8"), end="")
    print(f"Nothing is submitted. To submit this script: sbatch {shlex.quote(str(job.script))}", file=sys.stderr)


def queue(job: SlurmJob, wait: bool) -> None:
    """Submit the job, unless its sweep is queued already."""
    try:
        name = job.settings.name
        if other := unfinished([other for other in submitted_jobs(job.store) if other.settings.name == name]):
            raise RunError(f"the sweep '{name}' is already job {other.id}; wait for it, or: {_hint('stop', other)}")
        job.submit()
    except (InputError, RunError):
        shutil.rmtree(job.folder)
        raise
    print(f"Job: {job.id}", flush=True)
    if wait:
        follow(job)
    else:
        print(f"It is queued. See: {_hint('status', job)}")


def follow(job: SlurmJob) -> None:
    """Print the job's log to its end, and exit as the job did."""
    try:
        for line in job.follow():
            print(redact(line), flush=True)
    except Exception:
        raise
    except BaseException:  # Ctrl-C
        print(f"The job is still running. To end it: {_hint('stop', job)}", file=sys.stderr)
        raise Exit(1) from None
    state = job.state().state
    if state == "COMPLETED":
        return
    if state == "FAILED" and job.exit_status:
        raise Exit(job.exit_status)
    if state == "FAILED" and not job.log():
        raise RunError(f"job {job.id} failed and left no log. Is {job.store} on a disk that the nodes share?")
    raise RunError(f"job {job.id} is {state}. Submit the sweep again to resume it.")


def _hint(command: str, job: SlurmJob) -> str:
    words = ["lspray", command, job.id]
    if job.store != options.DEFAULT_STORE.absolute():
        words += ["--store", str(job.store)]
    if os.environ.get("LSPRAY_ADDRESS"):
        words.append("--slurm")
    return shlex.join(words)
