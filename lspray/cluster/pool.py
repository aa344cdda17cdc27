"""Ray workers, as the scheduler sees them. Ray starts with the first fit, so a finished sweep never starts it."""

import itertools
import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from joblib import cpu_count

from lspray.cluster import environment
from lspray.cluster.addresses import check_reachable
from lspray.cluster.code import read_code
from lspray.data.dataset import Dataset
from lspray.errors import InputError, RunError
from lspray.pipeline.fit import Fit
from lspray.pipeline.kinds import represent
from lspray.pipeline.outcome import Outcome
from lspray.support.process import Child
from lspray.support.redact import redact

_DEMAND = 256  # batches queued beyond what the cluster can run, for its autoscaler to see
_HEAD_ADVICE = "give the head's HOST:PORT, usually port 6379, or 'auto' on a node of the cluster"


class RayPool:
    """`workers` caps the fits that run at once. `needs` has each fit's cpus, gpus, memory and time_limit."""

    def __init__(
        self, address: str | None, workers: int | None, needs: dict[str, Any], say: Callable[[str], None]
    ) -> None:
        if address and address.startswith(("http://", "https://")):
            raise InputError(f"{redact(address)} is a dashboard's address: use `lspray submit`, or {_HEAD_ADVICE}")
        self._address, self._workers, self._needs, self._say = address, workers, needs, say
        self.slots = workers or (1 if address else max(1, cpu_count() // needs["cpus"]))
        self.is_counted = not address
        self._broker: Child | None = None
        self._scratch: Path | None = None
        self._sources: dict[tuple[object, ...], int] = {}
        self._numbers = itertools.count()
        self._running: dict[int, list[Fit]] = {}
        self._waiting_for_nodes = False

    @property
    def depth(self) -> int:
        if self._address:
            return self._workers or 2 * self.slots + _DEMAND
        return 2 * self.slots

    def submit(self, fits: list[Fit], data: Dataset) -> None:
        broker, source = self._broker or self._start(), fits[0].source
        if source not in self._sources:
            self._sources[source] = next(self._numbers)
            broker.send("examples", self._sources[source], represent(data, fits[0].recipe.view))
        number = next(self._numbers)
        self._running[number] = fits
        named = {(fit.recipe.arguments.get("estimator"), fit.recipe.arguments.get("estimator_path")) for fit in fits}
        code = [(read_code(str(name), folder), folder) for name, folder in named if folder and self._address]
        broker.send("batch", number, self._sources[source], pickle.dumps(fits), len(fits), code)

    def release(self, data: str) -> None:
        for source in [source for source in self._sources if source[0] == data]:
            assert self._broker
            self._broker.send("release", self._sources.pop(source))

    def collect(self, timeout: float) -> list[list[tuple[Fit, Outcome | None]]]:
        assert self._broker
        finished: list[list[tuple[Fit, Outcome | None]]] = []
        while message := self._broker.receive(0 if finished else timeout):
            match message:
                case ("done", number, outcomes):
                    finished.append(list(zip(self._running.pop(number), outcomes, strict=True)))
                case ("crashed", number, error):
                    # Nothing tells which fit of several was the cause.
                    fits = self._running.pop(number)
                    finished.append([(fit, None if fits[1:] else Outcome(error=error, transient=True)) for fit in fits])
                case ("slots", slots):
                    self._count(slots)
                case ("fatal", cause):
                    raise RunError(redact(cause))
                case _ if finished:
                    break
                case _ if self._address:
                    raise RunError(
                        f"lost the Ray cluster at {redact(self._address)}, or could not join it. --address works only "
                        "on a node of the cluster; from elsewhere use `lspray submit`. The same command carries on."
                    )
                case _:
                    raise RunError(f"Ray stopped; the same command carries on from here.\n{self._broker.last_words()}")
        return finished

    def close(self) -> None:
        if self._broker:
            self._broker.stop(patience=5)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _start(self) -> Child:
        if not self._address:
            self._scratch = environment.make_scratch()
        elif self._address != "auto":
            check_reachable(self._address, 6379, _HEAD_ADVICE)
        settings = environment.for_local(self._scratch) if self._scratch else environment.for_cluster()
        self._broker = Child("lspray.cluster.broker", settings)
        scratch = self._scratch and str(self._scratch)
        self._broker.send("start", self._address, self.slots * self._needs["cpus"], scratch, self._needs)
        return self._broker

    def _count(self, slots: int) -> None:
        if not slots and not self._address:
            asked = " or ".join(f"resources.{key}" for key in ("gpus", "memory") if self._needs.get(key))
            lacking = "fewer GPUs or less memory" if self._needs.get("gpus") else "less memory"
            raise InputError(f"this machine has {lacking} free than {asked} asks for each fit")
        if not slots and not self._waiting_for_nodes:
            self._say("waiting: no node of the cluster has the CPUs, GPUs and memory that a fit needs")
        self._waiting_for_nodes, self.is_counted = not slots, True
        self.slots = max(1, min(slots, self._workers or slots))
