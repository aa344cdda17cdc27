"""Encoding as tasks on the sweep's workers, a batch each."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import psutil

from lspray.cluster.tasks import Needs
from lspray.cluster.workers import Workers
from lspray.errors import InputError, RunError

_NETWORK_BYTES = 2 << 30  # that a process with a base-sized network may need


def map_batches(workers: Workers, function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Call `function` on each batch, and give each batch's position with its result, as they finish.

    Each task takes a GPU if the cluster has any, and otherwise a CPU.
    """
    while not workers.nodes:
        workers.receive(timeout=None)
    has_gpus = any(node.get("GPU") for node in workers.nodes)
    # As a team of their own, the processes that hold the network are gone soon after the fits begin.
    needs = Needs(gpus=1 if has_gpus else 0, team="encoding")
    most_at_once = _most_at_once(workers, needs)
    positions: dict[int, int] = {}
    try:
        for position, batch in enumerate(batches):
            positions[workers.submit(partial(_encode, function, batch), needs)] = position
            while len(positions) >= most_at_once:
                yield from _results(workers, positions)
        while positions:
            yield from _results(workers, positions)
    finally:
        if positions:  # the results of abandoned tasks must not reach whatever uses the workers next
            workers.close()


def _most_at_once(workers: Workers, needs: Needs) -> int:
    """Return how many tasks to keep submitted: enough that no worker waits, and no more than memory allows."""
    slots = max(1, sum(needs.slots(node) for node in workers.nodes))
    if workers.address:
        return workers.limit or 2 * slots
    networks = max(1, psutil.virtual_memory().available // _NETWORK_BYTES)
    return networks if networks < slots else 2 * slots


def _results(workers: Workers, positions: dict[int, int]) -> Iterator[tuple[int, Any]]:
    for task in workers.receive(timeout=None):
        if task.crash:
            raise RunError(
                f"a batch could not be encoded. {task.crash}.\n"
                "What is encoded so far is kept; the same command carries on."
            )
        if isinstance(task.result, InputError):
            raise task.result
        yield positions.pop(task.number), task.result


def _encode(function: Callable[[Any], Any], batch: Any) -> Any:
    """On a worker, return the function's result, or the `InputError` to raise in the sweep."""
    try:
        return function(batch)
    except InputError as error:
        return InputError(str(error))
    except ImportError as error:
        return InputError(f"a worker cannot encode ({error}); install lspray[torch] on every node")
