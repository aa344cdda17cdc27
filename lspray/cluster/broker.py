"""The process that is Ray's driver. It turns the pool's messages into tasks, and their results into messages."""

import os
import shutil
import signal
import threading
import time
from typing import Any

from lspray.cluster.batches import Batches, explain
from lspray.cluster.local import start_local
from lspray.support.process import CLOSED, Pipe, descendants, kill, to_parent

_CENSUS_SECONDS = 1.0


def main() -> None:
    pipe = to_parent()
    start = pipe.receive()
    if start is None or start is CLOSED:
        return
    _, address, cpus, scratch, needs = start
    threading.Thread(target=end_with_parent, args=(pipe, scratch), daemon=True).start()
    try:
        _serve(pipe, address, cpus, scratch, needs)
    except Exception as error:
        pipe.send("fatal", explain(error))
    threading.Event().wait()


def end_with_parent(pipe: Pipe, scratch: str | None) -> None:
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
        start_local(ray, cpus, scratch, bool(needs.get("gpus")))
    batches = Batches(pipe, needs)
    shared: dict[int, Any] = {}
    counted = 0.0
    while (message := pipe.receive(timeout=_CENSUS_SECONDS)) is not CLOSED:
        if time.monotonic() - counted >= _CENSUS_SECONDS:
            counted = time.monotonic()
            pipe.send("slots", batches.count_slots())
        match message:
            case ("examples", source, examples):
                shared[source] = ray.put(examples)
                del examples, message
            case ("release", source):
                del shared[source]
            case ("batch", number, source, fits, count, code):
                batches.submit(number, shared[source], fits, count, code)
