"""The process that is Ray's driver. It turns the pool's messages into tasks, and their results into messages."""

import os
import shutil
import signal
import threading
import time
from functools import partial
from typing import Any

from lspray import __version__
from lspray.cluster.addresses import TOKEN_ADVICE
from lspray.cluster.task import fit_batch
from lspray.support.process import CLOSED, Pipe, descendants, kill, to_parent

_RETRIES = 5  # of a task whose worker or node died
_CENSUS_SECONDS = 1.0


def main() -> None:
    pipe = to_parent()
    start = pipe.receive()
    if start is None or start is CLOSED:
        return
    _, address, cpus, scratch, needs = start
    threading.Thread(target=_end_with_parent, args=(pipe, scratch), daemon=True).start()
    try:
        _serve(pipe, address, cpus, scratch, needs)
    except Exception as error:
        pipe.send("fatal", _explain(error))
    threading.Event().wait()


def _end_with_parent(pipe: Pipe, scratch: str | None) -> None:
    """A private Ray holds nothing worth a slow shutdown, which would also leave its agents up for a minute."""
    pipe.closed.wait()
    if scratch:
        for _ in range(3):  # Ray may still be starting more
            kill(descendants(os.getpid()))
            time.sleep(0.02)
        shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _serve(pipe: Pipe, address: str | None, cpus: int, scratch: str | None, needs: dict[str, Any]) -> None:
    import ray

    if address:
        ray.init(address, log_to_driver=False)
    else:
        _start_local(ray, cpus, scratch)
    task = ray.remote(num_cpus=needs["cpus"], memory=needs["memory"], max_retries=_RETRIES)(fit_batch)
    shared: dict[int, Any] = {}
    counted = 0.0
    while (message := pipe.receive(timeout=_CENSUS_SECONDS)) is not CLOSED:
        if time.monotonic() - counted >= _CENSUS_SECONDS:
            counted = time.monotonic()
            pipe.send("slots", sum(_slots(node["Resources"], needs) for node in ray.nodes() if node["Alive"]))
        match message:
            case ("examples", source, examples):
                shared[source] = ray.put(examples)
                del examples, message
            case ("batch", number, source, fits):
                result = task.remote(__version__, shared[source], fits, needs["time_limit"], needs["cpus"])
                result.future().add_done_callback(partial(_report, pipe, number, result))


def _start_local(ray: Any, cpus: int, scratch: str | None) -> None:
    """On a busy machine a node can miss Ray's fixed time limit for starting."""
    options = {"num_gpus": 0, "include_dashboard": False, "log_to_driver": False, "_temp_dir": scratch}
    for tries_left in 2, 1, 0:
        try:
            ray.init("local", num_cpus=cpus, **options)
            return
        except Exception as error:
            if not tries_left or "timed out" not in str(error).lower():
                raise
            ray.shutdown()
            kill(descendants(os.getpid()))


def _slots(resources: dict[str, float], needs: dict[str, Any]) -> int:
    by_cpus = resources.get("CPU", 0) // needs["cpus"]
    return int(min(by_cpus, resources.get("memory", 0) // needs["memory"]) if needs["memory"] else by_cpus)


def _report(pipe: Pipe, number: int, _kept_alive: Any, future: Any) -> None:
    from ray.exceptions import NodeDiedError, OutOfMemoryError, WorkerCrashedError

    try:
        pipe.send("done", number, future.result())
    except (WorkerCrashedError, OutOfMemoryError, NodeDiedError) as error:
        pipe.send("crashed", number, f"{type(error).__name__}: its worker died {_RETRIES + 1} times; out of memory?")
    except Exception as error:
        pipe.send("fatal", _explain(error))


def _explain(error: BaseException) -> str:
    cause = getattr(error, "cause", error)
    if "Authentication" in type(cause).__name__ or "InvalidAuthToken" in str(cause):
        return f"the Ray cluster refused the connection, as the token is missing or wrong; {TOKEN_ADVICE}"
    return f"Ray failed: {type(cause).__name__}: {cause}"
