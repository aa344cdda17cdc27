"""Ray's Jobs API, with time limits, and with its failures reworded."""

import json
import logging
import math
import os
import secrets
import time
from collections.abc import Callable, Iterator
from multiprocessing import TimeoutError as NoAnswer
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from lspray.cluster.addresses import TOKEN_ADVICE, check_reachable
from lspray.cluster.environment import NO_REPORTS
from lspray.errors import InputError, RunError
from lspray.support.redact import redact, remember

UPLOAD_LIMIT, _TOKEN_FILE = 100 << 20, "~/.ray/auth_token"  # Ray's
_ADVICE = "give the URL of the Ray dashboard, such as http://HEAD:8265"
_POLL_SECONDS, _GREETING_SECONDS, _CALL_SECONDS = 0.5, 10, 300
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
    node: str | None = None


class Jobs:
    """For the command line: this changes the process's environment."""

    def __init__(self, address: str) -> None:
        remember(address)
        self.address = address = (address if "://" in address else f"http://{address}").rstrip("/")
        if not address.startswith(("http://", "https://")):
            raise InputError(f"{redact(address)} is not an http address; {_ADVICE}")
        check_reachable(address, 8265, _ADVICE)
        for override in "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS":
            os.environ.pop(override, None)
        os.environ.update(NO_REPORTS | _SEND_ALL, RAY_LOGGER_LEVEL="error")
        from ray.job_submission import JobSubmissionClient

        for module in "dashboard.modules.dashboard_sdk", "_private.runtime_env.packaging":
            logging.getLogger(f"ray.{module}").setLevel(logging.ERROR)
        self._client: Any = None
        self._client = self._call(JobSubmissionClient, address)

    def submit(self, command: str, folder: Path, metadata: dict[str, str]) -> str:
        """Run `lspray COMMAND` on the head, in a copy of `folder`. Ray shows the command and metadata to all."""
        job_id = f"lspray-{secrets.token_hex(5)}"
        job = {"runtime_env": {"working_dir": str(folder)}, "metadata": metadata | {"lspray": command}}
        self._call(self._client.submit_job, entrypoint=f"lspray {command}", submission_id=job_id, **job)
        return job_id

    def find(self, job_id: str | None) -> Job:
        """A job by its id or its sweep's name; by default, any. One that runs comes first, then the last to end."""
        jobs = self._call(self._client.list_jobs)
        jobs.sort(key=lambda job: (-(job.end_time or math.inf), -(job.start_time or 0)))
        sweeps = [job for job in jobs if job.submission_id and (job.metadata or {}).get("lspray") == "job"]
        for job in sweeps:
            if job_id in (None, job.submission_id, job.metadata.get("sweep")):
                return self.info(job.submission_id)
        known = ", ".join(job.submission_id for job in sweeps[:5]) or "none"
        raise InputError(
            f"the cluster has no such lspray job. Its latest are: {known}. "
            f"A new head knows no earlier jobs; `lspray fetch NAME --tracking-uri URI` gets their results"
        )

    def info(self, job_id: str) -> Job:
        job = self._call(self._client.get_job_info, job_id)
        state = str(job.status), job.status.is_terminal(), job.driver_exit_code, job.message
        return Job(job_id, *state, job.metadata, job.driver_node_id)

    def log(self, job_id: str) -> str:
        return str(self._call(self._client.get_job_logs, job_id))

    def file(self, job: Job, name: str) -> bytes:
        """A file that `job` left in `served_folder()`. Ray's `get_log` would need the head's other ports."""
        import requests

        token = os.environ.get("RAY_AUTH_TOKEN", "")
        if not token and (path := Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or _TOKEN_FILE).expanduser()).is_file():
            token = path.read_text()
        url, headers = f"{self.address}/api/v0/logs/file", {"Authorization": f"Bearer {token}".strip()}
        query = {"node_id": job.node, "filename": name, "lines": -1, "timeout": _CALL_SECONDS}
        answer = self._call(requests.get, url, query, headers=headers)
        self._call(answer.raise_for_status)
        return bytes(answer.content)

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
        self._call(self._client.stop_job, job_id)
        return self.wait(job_id)

    def delete(self, job_id: str) -> None:
        self._call(self._client.delete_job, job_id)

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Ray's client takes no time limit, so it runs in a thread that can be left waiting."""
        from ray.exceptions import AuthenticationError

        try:
            with ThreadPool(1) as pool:
                answer = pool.apply_async(function, arguments, options)
                return answer.get(_CALL_SECONDS if self._client else _GREETING_SECONDS)
        except AuthenticationError:
            raise RunError(f"{redact(self.address)} refused the token, or there is none; {TOKEN_ADVICE}") from None
        except (NoAnswer, OSError, RuntimeError, ValueError, KeyError, TypeError) as error:
            cause = f"{type(error).__name__}: {redact(error)[:300] or 'no answer'}"
            if self._client:
                raise RunError(f"Ray's job API at {redact(self.address)} failed ({cause})") from None
            raise RunError(f"{redact(self.address)} does not answer as Ray's job API ({cause}); {_ADVICE}") from None


def served_folder() -> Path:
    """Inside a job: the folder whose files the dashboard serves, which is the one port that every submitter reaches."""
    import ray

    with ray.init("auto", logging_level=logging.ERROR):
        context = ray.get_runtime_context()
        return Path(context.get_temp_dir(), context.get_session_name(), "logs")


def keep_folder_on_head() -> None:
    """Inside a job: spare the other nodes a copy of the job's folder. They get the data from the object store."""
    name = "RAY_JOB_CONFIG_JSON_ENV_VAR"
    if name in os.environ:
        config = json.loads(os.environ[name])
        (config.get("runtime_env") or {}).pop("working_dir", None)
        os.environ[name] = json.dumps(config)
