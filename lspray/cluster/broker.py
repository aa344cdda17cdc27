"""The process that is Ray's driver. It turns the messages of `Workers` into tasks, and their results into messages."""

import os
import shutil
import signal
import threading
import time
from typing import Any

from lspray.cluster.tasks import Tasks, explain
from lspray.support.process import CLOSED, Pipe, descendants, kill, to_parent

_CENSUS_SECONDS = 1.0
_START_TRIES = 3  # on a busy machine a node can miss Ray's fixed time limit for starting


def main() -> None:
    pipe = to_parent()
    start = pipe.receive()
    if start is None or start is CLOSED:
        return
    _, address, cpus, scratch = start
    threading.Thread(target=_end_with_parent, args=(pipe, scratch), daemon=True).start()
    try:
        import ray

        if address:
            ray.init(address, log_to_driver=False)
        else:
            _start_private_ray(cpus, str(scratch))
        _serve(pipe)
    except Exception as error:
        pipe.send("fatal", explain(error))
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


def _start_private_ray(cpus: int, scratch: str) -> None:
    import ray

    for attempt in range(1, _START_TRIES + 1):
        try:
            ray.init("local", num_cpus=cpus, include_dashboard=False, log_to_driver=False, _temp_dir=scratch)
            return
        except Exception as error:
            if attempt == _START_TRIES or "timed out" not in str(error).lower():
                raise
            ray.shutdown()
            kill(descendants(os.getpid()))


def _serve(pipe: Pipe) -> None:
    import ray

    tasks = Tasks(pipe)
    shared: dict[int, Any] = {}
    counted_at = -_CENSUS_SECONDS
    while True:
        if time.monotonic() - counted_at >= _CENSUS_SECONDS:
            counted_at = time.monotonic()
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            if nodes != tasks.nodes:
                tasks.nodes = nodes
                pipe.send("nodes", nodes)
        match pipe.receive(timeout=_CENSUS_SECONDS):
            case ("share", number, value):
                shared[number] = ray.put(value)
                del value
            case ("release", number):
                del shared[number]
            case ("task", task, numbers):
                tasks.start(task, [shared[number] for number in numbers])
            case ("cancel", number):
                tasks.cancel(number)
            case ("closed",):
                return
