"""A sweep as a SLURM job. Each job has a folder in the store, which the login node and the compute nodes share."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lspray import __version__
from lspray.cluster import slurm
from lspray.errors import InputError
from lspray.support.files import file_name, write_json, write_whole
from lspray.support.journals import SLURM_FOLDER

_RUN_LINE = "SLURM job "
_LOG_SECONDS, _QUEUE_SECONDS = 1, 15  # between looks; a cluster's controller should not be asked often


@dataclass(frozen=True)
class Settings:
    """The options of `lspray submit` that the job runs with. `started_in` is the folder that they were given in."""

    name: str
    started_in: str
    workers: int | None = None
    tracking_uri: str | None = None
    ledger: str | None = None
    retry_failed: bool = False
    budget: str | None = None
    version: str = __version__


@dataclass(frozen=True)
class SlurmJob:
    """The job in `folder`. Only its user may read that folder, since a URL in it may hold a password."""

    folder: Path

    @classmethod
    def create(cls, store: Path, sweep: dict[str, Any], settings: Settings, request: slurm.Request) -> "SlurmJob":
        """Write the job's folder. The sweep is copied into it, so that an edit does not reach a job that is queued."""
        job = cls(store.absolute() / SLURM_FOLDER / secrets.token_hex(4))
        script = slurm.batch_script(_slurm_name(settings.name), job.folder, request)
        job.folder.mkdir(mode=0o700, parents=True)
        write_json(job.sweep_file, sweep)
        write_json(job.folder / "settings.json", asdict(settings))
        write_whole(job.script, script)
        return job

    @property
    def store(self) -> Path:
        return self.folder.parents[1]

    @property
    def script(self) -> Path:
        return self.folder / "job.sh"

    @property
    def sweep_file(self) -> Path:
        return self.folder / "sweep.json"

    @property
    def settings(self) -> Settings:
        return Settings(**json.loads((self.folder / "settings.json").read_bytes()))

    @property
    def id(self) -> str:
        """SLURM's id. It is empty for the folder of a dry run."""
        return self._read("id")

    @property
    def exit_status(self) -> int | None:
        """The sweep's exit status, once it has come to an end by itself."""
        return int(text) if (text := self._read("exit")) else None

    def log(self) -> str:
        return self._read(slurm.LOG)

    def latest_log(self) -> str:
        """Return the log of the latest run, without those that a requeue ended."""
        return self.log().rpartition(f"\n{_RUN_LINE}")[2]

    def submit(self) -> None:
        write_whole(self.folder / "id", slurm.submit(self.script))

    def begin(self) -> None:
        """Inside the allocation, note that the job runs. Its script may have been submitted by hand."""
        if self.settings.version != __version__:
            raise InputError(f"this job was submitted by lspray {self.settings.version}; submit it again")
        (self.folder / "exit").unlink(missing_ok=True)
        write_whole(self.folder / "id", os.environ["SLURM_JOB_ID"])
        print(f"{_RUN_LINE}{self.id} runs on {os.environ['SLURM_JOB_NODELIST']}")

    def end(self, exit_status: int) -> None:
        write_whole(self.folder / "exit", str(exit_status))

    def count_idle_runs(self, was_idle: bool) -> int:
        """Note whether this run reached its time limit with no fit done, and return how many in a row have."""
        count = int(self._read("idle") or 0) + 1 if was_idle else 0
        write_whole(self.folder / "idle", str(count))
        return count

    def state(self) -> slurm.Queued:
        """Ask SLURM. For a job that it has forgotten, the folder tells whether the sweep came to an end."""
        if queued := slurm.look_up(_slurm_name(self.settings.name), self.id):
            return queued
        return slurm.Queued({None: "CANCELLED", 0: "COMPLETED"}.get(self.exit_status, "FAILED"), "None")

    def stop(self) -> slurm.Queued:
        """Cancel the job, and wait until its processes are gone."""
        if not self.state().has_ended:
            slurm.cancel(self.id)
        while not (state := self.state()).has_ended:
            time.sleep(_LOG_SECONDS)
        return state

    def follow(self) -> Iterator[str]:
        """Give the log's lines until the job ends, through any requeue, and a line whenever it has to wait."""
        shown, asked_at, state = 0, -float("inf"), None
        while True:
            is_ending = self.exit_status is not None and not (state and state.state == "PENDING")
            pause = _LOG_SECONDS if is_ending else _QUEUE_SECONDS
            if time.monotonic() - asked_at >= pause:
                asked_at, before, state = time.monotonic(), state, self.state()
                if state.state == "PENDING" and state != before and state.reason != "None":
                    yield f"waiting in SLURM's queue ({state.reason})"
            has_ended, log = bool(state and state.has_ended), self.log()
            whole = len(log) if has_ended else log.rfind("\n") + 1
            yield from log[shown:whole].splitlines()
            if has_ended:
                return
            shown = max(shown, whole)
            time.sleep(_LOG_SECONDS)

    def _read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return ""


def submitted_jobs(store: Path) -> list[SlurmJob]:
    """Return this user's jobs in a store, the latest first."""
    ids = [file for file in (store.absolute() / SLURM_FOLDER).glob("*/id") if os.access(file, os.R_OK)]
    ids.sort(key=lambda file: file.stat().st_mtime_ns, reverse=True)
    return [SlurmJob(file.parent) for file in ids]


def find_job(store: Path, wanted: str | None) -> SlurmJob:
    """Return a job by SLURM's id or its sweep's name; by default, any. One that has not ended comes first."""
    jobs = submitted_jobs(store)
    matching = [job for job in jobs if wanted in (None, job.id, job.settings.name)]
    if matching:
        return unfinished(matching) or matching[0]
    if jobs:
        latest = ", ".join(f"{job.id} ({job.settings.name})" for job in jobs[:5])
        raise InputError(f"{store} has no such SLURM job. Its latest are: {latest}")
    raise InputError(f"{store} has no SLURM job; give the --store that it was submitted with, or a Ray --address")


def unfinished(jobs: list[SlurmJob]) -> SlurmJob | None:
    """Return the first of these jobs that waits or runs."""
    return next((job for job in jobs if job.exit_status != 0 and not job.state().has_ended), None)


def _slurm_name(sweep: str) -> str:
    return f"lspray-{file_name(sweep)}"
