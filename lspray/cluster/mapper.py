"""Encoding as Ray tasks, a batch each. It has a Ray driver of its own, as it comes before a sweep is planned."""

import pickle
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from lspray import __version__
from lspray.cluster import broker, environment
from lspray.cluster.addresses import check_reachable
from lspray.cluster.batches import explain
from lspray.cluster.local import start_local
from lspray.errors import InputError, RunError
from lspray.support.process import CLOSED, Child, Pipe, to_parent
from lspray.support.redact import redact

_RETRIES = 3  # of a task whose worker or node died
_WORKER_BYTES = 2 << 30  # that a process with a base-sized network may need


class RayMapper:
    """Each task takes a GPU if the cluster has any, and otherwise a CPU. Ray starts with the first call."""

    def __init__(self, address: str | None, workers: int | None) -> None:
        self._address, self._workers = address, workers
        self._driver: Child | None = None
        self._scratch: Any = None
        self._depth = 0

    def __call__(self, function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        driver, running = self._driver or self._start(), 0
        for number, batch in enumerate(batches):
            driver.send(number, pickle.dumps((function, batch)))
            if (running := running + 1) >= self._depth:
                running -= 1
                yield self._answer(driver)
        for _ in range(running):
            yield self._answer(driver)

    def close(self) -> None:
        if self._driver:
            self._driver.stop(patience=5)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._driver = self._scratch = None

    def _start(self) -> Child:
        import psutil
        from joblib import cpu_count

        if not self._address:
            self._scratch = environment.make_scratch()
        elif self._address != "auto":
            check_reachable(self._address, 6379, "give the head's HOST:PORT, or 'auto' on a node of the cluster")
        self._driver = Child(
            __name__, environment.for_local(self._scratch) if self._scratch else environment.for_cluster()
        )
        cpus = max(1, min(self._workers or cpu_count(), psutil.virtual_memory().available // _WORKER_BYTES))
        self._driver.send(self._address, cpus, self._scratch and str(self._scratch))
        slots = self._answer(self._driver)[1]
        self._depth = self._workers if self._address and self._workers else 2 * slots
        return self._driver

    def _answer(self, driver: Child) -> tuple[int, Any]:
        match driver.receive():
            case ("done", number, result):
                return number, result
            case ("refused", message):
                raise InputError(message)
            case ("fatal", cause):
                raise RunError(f"{redact(cause)}\nWhat is encoded so far is kept; the same command carries on.")
        raise RunError(f"Ray stopped while encoding; the same command carries on from here.\n{driver.last_words()}")


def run_batch(version: str, pickled: bytes) -> tuple[Any, ...]:
    """On a worker. The call is pickled by the sweep, so that the process in between need not import it."""
    if version != __version__:
        raise RunError(f"a worker has lspray {__version__} and the driver {version}; install one version everywhere")
    function, batch = pickle.loads(pickled)
    try:
        return "done", function(batch)
    except InputError as error:
        return "refused", str(error)
    except ImportError as error:
        return "refused", f"a worker cannot encode ({error}); install lspray[torch] on every node"


def main() -> None:
    pipe = to_parent()
    if (start := pipe.receive()) is None or start is CLOSED:
        return
    address, cpus, scratch = start
    threading.Thread(target=broker.end_with_parent, args=(pipe, scratch), daemon=True).start()
    try:
        _serve(pipe, address, cpus, scratch)
    except Exception as error:
        pipe.send("fatal", explain(error))
    threading.Event().wait()


def _serve(pipe: Pipe, address: str | None, cpus: int, scratch: str | None) -> None:
    import ray

    if address:
        ray.init(address, log_to_driver=False)
    else:
        start_local(ray, cpus, scratch, True)
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    # max_calls: Ray would otherwise start a new worker, and load the network anew, for each task that has a GPU.
    task = ray.remote(num_cpus=1, num_gpus=min(gpus, 1), max_retries=_RETRIES, max_calls=0)(run_batch)
    pipe.send("done", 0, max(1, gpus or int(resources.get("CPU", 1))))
    while (message := pipe.receive()) is not CLOSED and message:
        result = task.remote(__version__, message[1])
        result.future().add_done_callback(partial(_report, pipe, message[0], result))


def _report(pipe: Pipe, number: int, _kept_alive: Any, future: Any) -> None:
    try:
        state, result = future.result()
    except Exception as error:
        return pipe.send("fatal", explain(error))
    pipe.send(*((state, number, result) if state == "done" else (state, result)))
