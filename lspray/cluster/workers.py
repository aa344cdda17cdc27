"""A command's one connection to Ray, on which its encoding and its fits both run."""

import itertools
import pickle
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

from lspray.cluster import environment
from lspray.cluster.addresses import HEAD_ADVICE, check_head
from lspray.cluster.tasks import Needs, Node, Task
from lspray.errors import InputError, RunError
from lspray.support.process import Child
from lspray.support.redact import redact


class Finished(NamedTuple):
    """A task's result. If its worker kept dying there is none, and `crash` says why."""

    number: int
    result: Any
    crash: str | None = None


class Workers:
    """The cluster at `address`, or else a private Ray on this machine. `limit` caps the tasks that run at once.

    Ray starts with `start` or when it is first needed, so a finished sweep never starts it. It runs until `close`.
    `nodes` is empty until Ray has started, and `receive` keeps it up to date.
    """

    def __init__(self, address: str | None = None, limit: int | None = None) -> None:
        self.address, self.limit = address, limit
        self.nodes: list[Node] = []
        self._broker: Child | None = None
        self._scratch: Path | None = None
        self._numbers = itertools.count()

    @property
    def private_cpus(self) -> int:
        """The number of CPUs that a private Ray is told it has."""
        return self.limit or int(cpu_count())

    def start(self) -> None:
        """Start Ray or join it, without waiting for that."""
        self._started()

    def share(self, value: object) -> int:
        """Put a value in Ray's object store, and return the number by which tasks name it."""
        number = next(self._numbers)
        self._started().send("share", number, value)
        return number

    def release(self, number: int) -> None:
        """Drop a shared value."""
        self._started().send("release", number)

    def submit(
        self, function: Callable[..., object], needs: Needs, shared: Sequence[int] = (), can_be_split: bool = False
    ) -> int:
        """Have a worker call `function` on the `shared` values, and return the task's number."""
        task = Task(next(self._numbers), pickle.dumps(function, protocol=5), needs, can_be_split)
        self._started().send("task", task, shared)
        return task.number

    def cancel(self, number: int) -> None:
        """End a task by force. `receive` still reports it: as crashed, unless it had finished."""
        self._started().send("cancel", number)

    def receive(self, timeout: float | None) -> list[Finished]:
        """Return the tasks that have finished. Wait up to `timeout` seconds for one, or for a change of `nodes`."""
        broker, finished = self._started(), list[Finished]()
        while message := broker.receive(timeout):
            timeout = 0
            match message:
                case ("done", number, result):
                    finished.append(Finished(number, pickle.loads(result)))
                case ("crashed", number, cause):
                    finished.append(Finished(number, None, cause))
                case ("nodes", nodes):
                    self.nodes = nodes
                case ("fatal", cause):
                    raise RunError(redact(cause))
                case _ if finished:
                    break  # the broker has gone, which the next call reports
                case _:
                    raise self._lost(broker)
        return finished

    def close(self) -> None:
        """Leave the cluster, or stop the private Ray. Any later use starts afresh."""
        if self._broker:
            self._broker.stop(patience=5)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._broker, self._scratch, self.nodes = None, None, []

    def check_address(self) -> None:
        """Refuse an address that cannot be a head's, without contacting it."""
        if self.address and self.address.startswith(("http://", "https://")):
            raise InputError(f"{redact(self.address)} is a dashboard's address: use `lspray submit`, or {HEAD_ADVICE}")

    def _started(self) -> Child:
        if self._broker:
            return self._broker
        if self.address:
            self.check_address()
            if self.address != "auto":
                check_head(self.address)
            settings = environment.for_cluster()
        else:
            self._scratch = environment.make_scratch()
            settings = environment.for_local(self._scratch)
        self._broker = Child("lspray.cluster.broker", settings)
        self._broker.send("start", self.address, self.private_cpus, self._scratch)
        return self._broker

    def _lost(self, broker: Child) -> RunError:
        if not self.address:
            return RunError(f"Ray stopped; the same command carries on from here.\n{broker.last_words()}")
        return RunError(
            f"lost the Ray cluster at {redact(self.address)}, or could not join it. --address works only "
            "on a node of the cluster; from elsewhere use `lspray submit`. The same command carries on."
        )
