"""Ray's Jobs API, with time limits, and with its failures reworded."""

import json
import logging
import math
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lspray.cluster.addresses import TOKEN_ADVICE, check_reachable
from lspray.cluster.environment import NO_REPORTS
from lspray.errors import InputError, RunError
from lspray.support.redact import redact, remember

UPLOAD_LIMIT = 100 << 20  # Ray's
_ADVICE = "give the URL of the Ray dashboard, such as http://HEAD:8265"
FROM_MLFLOW = "`lspray fetch NAME --tracking-uri URI`"
_POLL_SECONDS = 0.5
_LOG_RATE = 100_000  # characters a second; the API sends a log whole, so a long one is asked for less often
# All that is in a job's folder was put there to be sent.
_SEND_ALL = {"RAY_RUNTIME_ENV_IGNORE_GITIGNORE": "1", "RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": ""}


class Job(NamedTuple):
    id: str
    state: str
    ended: bool
    exit_code: int | None
    message: str
    metadata: dict[str, str]


class Jobs:
    """For the command line: this changes the process's environment."""

    def __init__(self, address: str) -> None:
        remember(address)
        self.address = address = address if "://" in address else f"http://{address}"
        if not address.startswith(("http://", "https://")):
            raise InputError(f"{redact(address)} is not an http address; {_ADVICE}")
        check_reachable(address, 8265, _ADVICE)
        for override in "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS":
            os.environ.pop(override, None)
        os.environ.update(NO_REPORTS | _SEND_ALL, RAY_LOGGER_LEVEL="error")
        with self._explaining():
            self._client = _client(address)

    def submit(self, command: str, folder: Path, metadata: dict[str, str]) -> str:
        """Run `lspray COMMAND` on the head, in a copy of `folder`. Ray shows the command and metadata to all."""
        with self._explaining():
            job_id = f"lspray-{secrets.token_hex(5)}"
            self._client.submit_job(
                entrypoint=f"lspray {command}",
                submission_id=job_id,
                runtime_env={"working_dir": str(folder)},
                metadata=metadata | {"lspray": command},
            )
            return job_id

    def find(self, job_id: str | None) -> Job:
        """A job by its id or its sweep's name; by default, any. One that runs comes first, then the last to end."""
        with self._explaining():
            jobs = sorted(
                self._client.list_jobs(), key=lambda job: (-(job.end_time or math.inf), -(job.start_time or 0))
            )
        sweeps = [job for job in jobs if job.submission_id and (job.metadata or {}).get("lspray") == "job"]
        for job in sweeps:
            if job_id in (None, job.submission_id, job.metadata.get("sweep")):
                return self.info(job.submission_id)
        known = ", ".join(job.submission_id for job in sweeps[:5]) or "none"
        raise InputError(
            f"the cluster has no such lspray job. Its latest are: {known}. "
            f"A new head knows no earlier jobs; {FROM_MLFLOW} gets their results"
        )

    def info(self, job_id: str) -> Job:
        with self._explaining():
            job = self._client.get_job_info(job_id)
        return Job(job_id, str(job.status), job.status.is_terminal(), job.driver_exit_code, job.message, job.metadata)

    def log(self, job_id: str) -> str:
        with self._explaining():
            return str(self._client.get_job_logs(job_id))

    def follow(self, job_id: str) -> Iterator[str | None]:
        """The log's lines until the job ends, and None whenever there is no new one."""
        shown = 0
        while True:
            ended, log = self.info(job_id).ended, self.log(job_id)
            whole = len(log) if ended else log.rfind("\n") + 1
            yield from log[shown:whole].splitlines()
            if ended:
                return
            shown = max(shown, whole)
            yield None
            time.sleep(_POLL_SECONDS + len(log) / _LOG_RATE)

    def wait(self, job_id: str) -> Job:
        while not (job := self.info(job_id)).ended:
            time.sleep(_POLL_SECONDS)
        return job

    def stop(self, job_id: str) -> Job:
        with self._explaining():
            self._client.stop_job(job_id)
        return self.wait(job_id)

    def delete(self, job_id: str) -> None:
        with self._explaining():
            self._client.delete_job(job_id)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise RunError(f"{redact(self.address)} refused the token, or there is none; {TOKEN_ADVICE}") from None
        except (OSError, RuntimeError, ValueError, KeyError, TypeError) as error:
            cause = f"{type(error).__name__}: {redact(error)[:300]}"
            if hasattr(self, "_client"):
                raise RunError(f"Ray's job API at {redact(self.address)} failed ({cause})") from None
            raise RunError(f"{redact(self.address)} does not answer as Ray's job API ({cause}); {_ADVICE}") from None


def _client(address: str) -> Any:
    from ray.job_submission import JobSubmissionClient

    for module in "dashboard.modules.dashboard_sdk", "_private.runtime_env.packaging":
        logging.getLogger(f"ray.{module}").setLevel(logging.ERROR)

    class Impatient(JobSubmissionClient):
        def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
            return super()._do_request(method, endpoint, timeout=5 if "version" in endpoint else 300, **options)

    return Impatient(address)


def keep_folder_on_head() -> None:
    """Inside a job: spare the other nodes a copy of the job's folder. They get the data from the object store."""
    name = "RAY_JOB_CONFIG_JSON_ENV_VAR"
    if name in os.environ:
        config = json.loads(os.environ[name])
        (config.get("runtime_env") or {}).pop("working_dir", None)
        os.environ[name] = json.dumps(config)
