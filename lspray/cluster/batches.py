"""Batches of fits as Ray tasks. Tries are counted here: Ray would retry a task killed for memory without end."""

import re
import threading
from dataclasses import dataclass
from functools import partial
from typing import Any

from lspray import __version__
from lspray.cluster.addresses import TOKEN_ADVICE
from lspray.cluster.task import fit_batch
from lspray.support.process import Pipe

_TRIES = 6  # of a task whose worker or node died
_MEMORY_TRIES = 2  # the last has a node to itself
_PAUSE_SECONDS = 0.5  # before another try, so that a dead node is known to be dead
_SIZES = {
    "worker": re.compile(r"actual memory used=([\d.]+)GB"),
    "node": re.compile(r"was [\d.]+GB used / ([\d.]+)GB"),
}


@dataclass
class _Batch:
    number: int
    examples: Any
    fits: bytes
    size: int
    code: Any
    deaths: int = 0
    memory_kills: int = 0


class Batches:
    """Answers each batch on `pipe` with "done", "crashed" or "fatal"."""

    def __init__(self, pipe: Pipe, needs: dict[str, Any]) -> None:
        import ray

        self._pipe, self._needs = pipe, needs
        reserved = {"num_cpus": needs["cpus"], "num_gpus": needs.get("gpus") or 0, "memory": needs["memory"]}
        # max_calls: Ray would otherwise start a new worker for each task that has a GPU.
        self._task = ray.remote(**reserved, max_retries=0, max_calls=0)(fit_batch)
        self._nodes: list[dict[str, float]] = []

    def count_slots(self) -> int:
        """How many fits the living nodes can run at once."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._nodes = [node for node in nodes if slots(node, self._needs)]
        return sum(slots(node, self._needs) for node in self._nodes)

    def submit(self, number: int, examples: Any, fits: bytes, size: int, code: Any) -> None:
        self._start(_Batch(number, examples, fits, size, code))

    def _start(self, batch: _Batch) -> None:
        task = self._task
        if batch.memory_kills and (nodes := self._nodes):
            # The fits beside it may have been the cause.
            task = task.options(num_cpus=max(nodes, key=lambda node: node.get("memory", 0))["CPU"])
        limits = self._needs["time_limit"], self._needs["cpus"]
        result = task.remote(__version__, batch.examples, batch.fits, *limits, batch.code)
        result.future().add_done_callback(partial(self._report, batch, result))

    def _report(self, batch: _Batch, _kept_alive: Any, future: Any) -> None:
        from ray import exceptions as raised

        died = raised.WorkerCrashedError, raised.NodeDiedError, raised.LocalRayletDiedError, raised.ObjectLostError
        try:
            return self._pipe.send("done", batch.number, future.result())
        except raised.OutOfMemoryError as error:
            batch.memory_kills += 1
            if batch.size > 1 or batch.memory_kills >= _MEMORY_TRIES:
                return self._pipe.send("crashed", batch.number, _memory_message(str(error)))
        except died as error:
            batch.deaths += 1
            if batch.deaths >= _TRIES:
                cause = f"{type(error).__name__}: its worker died {_TRIES} times; out of memory?"
                return self._pipe.send("crashed", batch.number, cause)
        except Exception as error:
            return self._pipe.send("fatal", explain(error))
        self._later(batch)

    def _later(self, batch: _Batch) -> None:
        """Not in Ray's own thread, which calls `_report` and must not wait for Ray."""

        def start() -> None:
            try:
                self._start(batch)
            except Exception as error:
                self._pipe.send("fatal", explain(error))

        threading.Timer(_PAUSE_SECONDS, start).start()


def slots(resources: dict[str, float], needs: dict[str, Any]) -> int:
    limits = [resources.get("CPU", 0) // needs["cpus"]]
    if needs["memory"]:
        limits.append(resources.get("memory", 0) // needs["memory"])
    if gpus := needs.get("gpus"):  # a fraction is a share of one GPU
        limits.append(resources.get("GPU", 0) // gpus if gpus >= 1 else resources.get("GPU", 0) * int(1.0001 / gpus))
    return int(min(limits))


def _memory_message(report: str) -> str:
    worker, node = (found and found[1] for found in (pattern.search(report) for pattern in _SIZES.values()))
    needed = f"It needed more than {worker} GB" if worker else "It needed more memory than was free"
    return (
        f"OutOfMemoryError: Ray killed it {_MEMORY_TRIES} times for memory, the last with a node to itself. "
        f"{needed}{f', on a node of {node} GB' if node else ''}. Free some memory, use larger nodes, or a smaller model"
    )


def explain(error: BaseException) -> str:
    cause = getattr(error, "cause", error)
    if "Authentication" in type(cause).__name__ or "InvalidAuthToken" in str(cause):
        return f"the Ray cluster refused the connection, as the token is missing or wrong; {TOKEN_ADVICE}"
    return f"Ray failed: {type(cause).__name__}: {cause}"
