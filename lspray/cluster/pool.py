"""The sweep's workers as the scheduler sees them: batches of fits go in, and their outcomes come out."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from threadpoolctl import threadpool_limits

from lspray.cluster.code import Code, install_code, read_code
from lspray.cluster.tasks import Needs
from lspray.cluster.worker import node_name
from lspray.cluster.workers import Workers
from lspray.data.dataset import Dataset
from lspray.errors import InputError
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.head_start import compile_descent, descends_on_sketches
from lspray.pipeline.kinds import represent
from lspray.pipeline.outcome import Outcome

_DEMAND = 256  # batches queued beyond what the cluster can run, for its autoscaler to see


class RayPool:
    """`resources` is the sweep file's section of that name: each fit's cpus, gpus, memory and time_limit."""

    def __init__(self, workers: Workers, resources: dict[str, Any], say: Callable[[str], None]) -> None:
        workers.check_address()
        self._workers, self._say = workers, say
        self._threads, self._time_limit = resources.get("cpus", 1), resources.get("time_limit")
        self._needs = Needs(self._reserved_cpus(), resources.get("gpus") or 0, resources.get("memory"))
        if workers.address:
            self.slots = workers.limit or 1
        else:
            self.slots = workers.private_cpus // self._needs.cpus
        self.is_counted = not workers.address
        self._can_share_compiling = not workers.address and self.slots > 1  # each node of a cluster has its own cache
        self._sources: dict[tuple[object, ...], int] = {}
        self._running: dict[int, list[Fit]] = {}
        self._waiting_for_nodes = False
        self._read_code = cache(read_code)  # for this sweep alone: the user may edit the files before the next

    @property
    def depth(self) -> int:
        if self._workers.address:
            return self._workers.limit or 2 * self.slots + _DEMAND
        return 2 * self.slots

    def submit(self, fits: list[Fit], data: Dataset) -> None:
        source = fits[0].source
        if source not in self._sources:
            self._sources[source] = self._workers.share(represent(data, fits[0].recipe.view))
        code = self._users_code(fits) if self._workers.address else []
        function = partial(_fit_batch, fits, self._time_limit, self._threads, code)
        number = self._workers.submit(function, self._needs, [self._sources[source]], can_be_split=len(fits) > 1)
        self._running[number] = fits
        if self._can_share_compiling and descends_on_sketches(fits[0].recipe):
            self._can_share_compiling = False
            self._workers.submit(compile_descent, self._needs)

    def cancel(self, fits: list[Fit]) -> None:
        """End the batch that was submitted as this very list. `collect` never reports it."""
        for number in [number for number, batch in self._running.items() if batch is fits]:
            del self._running[number]
            self._workers.cancel(number)

    def release(self, data: str) -> None:
        for source in [source for source in self._sources if source[0] == data]:
            self._workers.release(self._sources.pop(source))

    def collect(self, timeout: float) -> list[list[tuple[Fit, Outcome | None]]]:
        batches: list[list[tuple[Fit, Outcome | None]]] = []
        for task in self._workers.receive(timeout):
            fits = self._running.pop(task.number, None)
            if fits is None:  # it was cancelled, or only compiled
                continue
            if not task.crash:
                batches.append(list(zip(fits, task.result, strict=True)))
            elif len(fits) == 1:
                batches.append([(fits[0], Outcome(error=task.crash, transient=True))])
            else:  # nothing tells which of them was the cause, so each is tried alone
                batches.append([(fit, None) for fit in fits])
        if self._workers.nodes:
            self._count_slots()
        return batches

    def close(self) -> None:
        self._workers.close()

    def _users_code(self, fits: list[Fit]) -> list[tuple[Code, str]]:
        """Return the source files of the user's own estimators among the fits, each with the folder it is from."""
        named = {(fit.recipe.arguments.get("estimator"), fit.recipe.arguments.get("estimator_path")) for fit in fits}
        return [(self._read_code(str(name), folder), folder) for name, folder in named if folder]

    def _reserved_cpus(self) -> int:
        """A private Ray with a limit has that many CPUs. Each stands for one fit, however many threads that has."""
        if self._workers.address:
            return self._threads
        return 1 if self._workers.limit else min(self._threads, self._workers.private_cpus)

    def _count_slots(self) -> None:
        slots = sum(self._needs.slots(node) for node in self._workers.nodes)
        if not slots and not self._workers.address:
            asked = " or ".join(f"resources.{key}" for key in ("gpus", "memory") if getattr(self._needs, key))
            lacking = "fewer GPUs or less memory" if self._needs.gpus else "less memory"
            raise InputError(f"this machine has {lacking} free than {asked} asks for each fit")
        if not slots and not self._waiting_for_nodes:
            self._say("waiting: no node of the cluster has the CPUs, GPUs and memory that a fit needs")
        self._waiting_for_nodes, self.is_counted = not slots, True
        self.slots = max(1, min(slots, self._workers.limit or slots))


def _fit_batch(
    fits: list[Fit], time_limit: float | None, threads: int, code: list[tuple[Code, str]], examples: Any
) -> list[Outcome]:
    """Do the fits on a worker."""
    for files, folder in code:
        install_code(files, folder)
    examples.fetch()
    node = node_name()
    return [outcome._replace(node=node) for outcome in _fitter().batch(fits, examples, time_limit, threads)]


@cache
def _fitter() -> Fitter:
    # Ray gives BLAS a thread for each CPU of a task, and BLAS adds up in an order that depends on its threads.
    threadpool_limits(1)
    return Fitter()
