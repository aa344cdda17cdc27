"""Encode what the cache lacks, in batches: in this process, or wherever the sweep says."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.cache import Cache
from lspray.data.encoders.checkpoint import Checkpoint
from lspray.data.findings import Action, Finding, FindingKind
from lspray.support.cache import VARIABLE
from lspray.support.files import digest

Vectors = NDArray[np.float16]
# Calls a function on each batch, and gives the batches' numbers with their results, in any order.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[tuple[int, Any]]]

_VERSION = 1  # raise it when the same item would get other vectors
_BATCH_COST = 2048  # patches or words
_OPERATIONS_A_SECOND = 60e9  # of one core
_QUIET_SECONDS, _LINE_SECONDS = 2, 10
_mapper: ContextVar[Mapper | Literal["nowhere"] | None] = ContextVar("mapper", default=None)
_allowance: ContextVar[float | None] = ContextVar("allowance", default=None)


class Item(NamedTuple):
    """`identity` is all that decides its `rows` vectors. `payload` makes what the job is given, only if need be."""

    identity: object
    rows: int
    cost: int
    payload: Callable[[], Any]


@dataclass(frozen=True)
class Job:
    """One way of running a network on a batch of items. It is pickled for the workers.

    If `is_strict`, weights that the network would not use are an error. That is so unless a model was already trained
    on its vectors.
    """

    checkpoint: Checkpoint
    is_strict: bool

    def identity(self) -> list[object]:
        """Return all that decides the vectors, apart from the checkpoint and the item."""
        raise NotImplementedError

    def __call__(self, payloads: list[Any]) -> list[Vectors]:
        raise NotImplementedError


@contextmanager
def encoding_by(mapper: Mapper | Literal["nowhere"]) -> Iterator[None]:
    """Data that is read in this block is encoded by `mapper`.

    With "nowhere", what the cache lacks gets random vectors of the right shape: enough to check a sweep, not to run it.
    """
    token = _mapper.set(mapper)
    try:
        yield
    finally:
        _mapper.reset(token)


@contextmanager
def encoding_within(core_seconds: float) -> Iterator[None]:
    """In this block, the keys of `encoder` that are left open are chosen to take about this long at most."""
    token = _allowance.set(core_seconds)
    try:
        yield
    finally:
        _allowance.reset(token)


def is_affordable(lengths: Iterable[int], layers: int, width: int) -> bool:
    """For a transformer on inputs of these lengths. The cache is left out of it, so that a choice can be repeated."""
    if (allowance := _allowance.get()) is None:
        return True
    return sum(layers * n * width * (24 * width + 4 * n) for n in lengths) <= allowance * _OPERATIONS_A_SECOND


def encoded(job: Job, items: Sequence[Item], what: str, source: str, findings: list[Finding]) -> Iterator[Vectors]:
    """Yield each item's vectors, in order. `what` names the items, in the plural."""
    checkpoint, mapper = job.checkpoint, _mapper.get()
    keys = [digest([_VERSION, job.identity(), item.identity]) for item in items]
    with Cache("encoders", f"{checkpoint.config.get('model_type', 'model')}-{checkpoint.revision[-16:]}") as cache:

        def lacking() -> dict[str, Item]:
            return {key: item for key, item in zip(keys, items, strict=True) if cache.get(key) is None}

        missing, width = lacking(), 0
        if mapper == "nowhere" and missing:
            cheapest = min(missing.values(), key=lambda item: item.cost)
            width = job([cheapest.payload()])[0].shape[1]  # which also shows that the model loads and runs
            message = f"{source}: {len(missing):,} {what} are not encoded yet; a run starts with that."
            findings.append(Finding(FindingKind.NOT_ENCODED, Action.KEPT, message))
        while missing and mapper != "nowhere":
            _fill(cache, replace(job, checkpoint=checkpoint.fetched()), missing, mapper, what)
            missing = lacking()  # a cache that proved damaged on the way has lost what it held before
        if not cache.is_saved:
            message = f"The cache cannot be written, so the {what} will be encoded again next time; set {VARIABLE}."
            findings.append(Finding(FindingKind.NO_CACHE, Action.KEPT, message))
        for key, item in zip(keys, items, strict=True):
            if key in missing:
                yield np.random.default_rng(int(key, 16)).random((item.rows, width), np.float32).astype(np.float16)
            else:
                yield np.frombuffer(cache[key], np.float16).reshape(item.rows, -1)


def stacked(parts: Iterable[NDArray[Any]], count: int, source: str) -> NDArray[np.float32]:
    """The `count` rows of all parts, without holding them twice."""
    rows, start = np.empty((0, 0), np.float32), 0
    for part in parts:
        if not start:
            limits.check_dense(count, part.shape[1], f"{source}, once encoded,")
            rows = np.empty((count, part.shape[1]), np.float32)
        rows[start : start + len(part)] = part
        start += len(part)
    return rows


def _fill(cache: Cache, job: Job, missing: dict[str, Item], mapper: Any, what: str) -> None:
    batches: list[list[str]] = [[]]
    cost = 0
    for key in sorted(missing, key=lambda key: missing[key].cost):  # texts of like length need little padding
        if cost >= _BATCH_COST:
            batches.append([])
            cost = 0
        batches[-1].append(key)
        cost += missing[key].cost
    payloads = ([missing[key].payload() for key in batch] for batch in batches)
    results = mapper(job, payloads) if mapper and len(batches) > 1 else enumerate(map(job, payloads))
    with _progress(what, [sum(missing[key].cost for key in batch) for batch in batches], len(missing)) as advance:
        for number, vectors in results:
            cache.add(zip(batches[number], (each.tobytes() for each in vectors), strict=True))
            advance(number, len(vectors))


@contextmanager
def _progress(what: str, costs: list[int], total: int) -> Iterator[Callable[[int, int], None]]:
    """On standard error: a live bar, or plain lines if that is piped. The bar is of the cost, and so of the time."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console, done, due = Console(stderr=True), 0, time.monotonic() + _QUIET_SECONDS
    is_live = console.is_terminal or console.is_jupyter
    columns = BarColumn(bar_width=20), TimeRemainingColumn(elapsed_when_finished=True), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, disable=not is_live or len(costs) == 1, redirect_stdout=False)
    task = bar.add_task(f"encoding {what} 0/{total:,}", total=sum(costs))

    def advance(number: int, count: int) -> None:
        nonlocal done, due
        done += count
        line = f"encoding {what} {done:,}/{total:,}"
        bar.update(task, advance=costs[number], description=line)
        if not is_live and len(costs) > 1 and (time.monotonic() >= due or done == total):
            print(line, file=sys.stderr, flush=True)
            due = time.monotonic() + _LINE_SECONDS

    bar.start()
    try:
        yield advance
    finally:
        bar.live.stop()
