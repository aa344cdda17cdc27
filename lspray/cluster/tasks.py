"""Ray tasks and their tries. Tries are counted here, as Ray would retry a task killed for memory without end."""

import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from lspray import __version__
from lspray.cluster.addresses import TOKEN_ADVICE
from lspray.cluster.worker import run_task
from lspray.support.process import Pipe

_TRIES = 6  # of a task whose worker or node died
_MEMORY_TRIES = 2  # the last has a node to itself
_PAUSE_SECONDS = 0.5  # before another try, so that a dead node is known to be dead
_WORKER_SIZE = re.compile(r"actual memory used=([\d.]+)GB")
_NODE_SIZE = re.compile(r"was [\d.]+GB used / ([\d.]+)GB")

Node = dict[str, float]
"""A node's resources, by Ray's names: CPU, GPU and memory."""


class Needs(NamedTuple):
    """What a task reserves. `gpus` is a whole number or a share of one GPU, and `memory` is in bytes.

    Tasks that name a `team` run in worker processes of their own, which Ray ends once other tasks need workers.
    """

    cpus: int = 1
    gpus: float = 0
    memory: int | None = None
    team: str | None = None

    def slots(self, node: Node) -> int:
        """Return how many such tasks the node can run at once."""
        limits = [node.get("CPU", 0) // self.cpus]
        if self.memory:
            limits.append(node.get("memory", 0) // self.memory)
        if self.gpus >= 1:
            limits.append(node.get("GPU", 0) // self.gpus)
        elif self.gpus:
            limits.append(node.get("GPU", 0) * int(1.0001 / self.gpus))
        return int(min(limits))


@dataclass
class Task:
    """A pickled function to call. One that `can_be_split` is not tried again after it is killed for memory."""

    number: int
    function: bytes
    needs: Needs
    can_be_split: bool
    deaths: int = 0
    memory_kills: int = 0
    is_cancelled: bool = False


class Tasks:
    """Starts tasks in the broker, and answers each on `pipe` with "done", "crashed" or "fatal"."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._remotes: dict[Needs, Any] = {}
        self._running: dict[int, tuple[Task, Any]] = {}  # with the reference to its latest try's result
        self.nodes: list[Node] = []

    def start(self, task: Task, shared: list[Any]) -> None:
        """`shared` are references to the objects in Ray's store that the task's function is called on."""
        needs = task.needs
        nodes = [node for node in self.nodes if needs.slots(node)]
        if task.memory_kills and nodes:
            # The tasks beside it may have been the cause, so it gets the largest node to itself.
            largest = max(nodes, key=lambda node: node.get("memory", 0))
            needs = needs._replace(cpus=int(largest["CPU"]))
        result = self._remote(needs).remote(__version__, task.function, *shared)
        self._running[task.number] = task, result
        result.future().add_done_callback(partial(self._report, task, shared))

    def cancel(self, number: int) -> None:
        """End a task by force, if it has not finished."""
        import ray

        if found := self._running.get(number):
            task, result = found
            task.is_cancelled = True
            ray.cancel(result, force=True)

    def _remote(self, needs: Needs) -> Any:
        import ray

        if needs not in self._remotes:
            options: dict[str, Any] = {"num_cpus": needs.cpus, "num_gpus": needs.gpus, "memory": needs.memory}
            if needs.team:
                options["runtime_env"] = {"env_vars": {"LSPRAY_TEAM": needs.team}}
            # Without max_calls=0, Ray would start a new worker for each task that has a GPU.
            self._remotes[needs] = ray.remote(**options, max_retries=0, max_calls=0)(run_task)
        return self._remotes[needs]

    def _report(self, task: Task, shared: list[Any], future: Future[bytes]) -> None:
        from ray import exceptions as raised

        died = raised.WorkerCrashedError, raised.NodeDiedError, raised.LocalRayletDiedError, raised.ObjectLostError
        if task.is_cancelled:
            return self._end(task, "crashed", "it was cancelled")
        try:
            return self._end(task, "done", future.result())
        except raised.OutOfMemoryError as error:
            task.memory_kills += 1
            if task.can_be_split or task.memory_kills >= _MEMORY_TRIES:
                return self._end(task, "crashed", _memory_message(str(error)))
        except died as error:
            task.deaths += 1
            if task.deaths >= _TRIES:
                cause = f"{type(error).__name__}: its worker died {_TRIES} times, perhaps for lack of memory"
                return self._end(task, "crashed", cause)
        except Exception as error:
            return self._pipe.send("fatal", explain(error))
        # This is Ray's own thread, which must not wait for Ray.
        threading.Timer(_PAUSE_SECONDS, self._try_again, [task, shared]).start()

    def _end(self, task: Task, state: str, content: bytes | str) -> None:
        del self._running[task.number]
        self._pipe.send(state, task.number, content)

    def _try_again(self, task: Task, shared: list[Any]) -> None:
        if task.is_cancelled:
            return self._end(task, "crashed", "it was cancelled")
        try:
            self.start(task, shared)
        except Exception as error:
            self._pipe.send("fatal", explain(error))


def _memory_message(report: str) -> str:
    worker, node = _WORKER_SIZE.search(report), _NODE_SIZE.search(report)
    needed = f"It needed more than {worker[1]} GB" if worker else "It needed more memory than was free"
    if node:
        needed += f", on a node of {node[1]} GB"
    return (
        f"OutOfMemoryError: Ray killed it {_MEMORY_TRIES} times for memory, the last with a node to itself. "
        f"{needed}. Free some memory, use larger nodes, or a smaller model"
    )


def explain(error: BaseException) -> str:
    """Return what to tell the user of an error that ends the sweep."""
    cause = getattr(error, "cause", error)
    if "Authentication" in type(cause).__name__ or "InvalidAuthToken" in str(cause):
        return f"the Ray cluster refused the connection, as the token is missing or wrong; {TOKEN_ADVICE}"
    return f"Ray failed: {type(cause).__name__}: {cause}"
