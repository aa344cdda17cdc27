"""Runs many fits in step, so that one read of the bags serves them all.

A fit is ordinary code in a thread of its own, which stops whenever it needs a pass. Only one thread runs at a time.
When all have stopped, the caller's thread makes the pass.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from lspray.compile.lanes import padded
from lspray.models.base import Vector
from lspray.models.candidates.bag_passes import Requests, Scratch, run_pass
from lspray.models.candidates.bags import Bags
from lspray.models.candidates.sketch import MOST_ROWS, Sketch
from lspray.models.inputs import Index

_COLUMNS = 64  # more would not make a pass any cheaper for each
_SKETCH_VALUES, _ALL_VALUES = 2**21, 2**26


class Done(NamedTuple):
    """What a job returned or raised, and its seconds: its own, and its part of each pass."""

    value: Any
    error: Exception | None
    seconds: float


class _Job:
    def __init__(self, name: Any, work: Callable[[], Any], seat: int) -> None:
        self.name, self.seat, self.seconds = name, seat, 0.0
        self.request: Requests | None = None
        self.value: Any = None
        self.error: Exception | None = None
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], Any]) -> None:
        self._go.acquire()
        try:
            self.value = work()
        except Exception as error:
            self.error = error
        finally:
            self.request = None
            self._stopped.release()

    def advance(self) -> None:
        """Let it run until it ends or needs a pass."""
        self._go.release()
        self._stopped.acquire()

    def ask(self, request: Requests) -> None:
        self.request = request
        self._stopped.release()
        self._go.acquire()
        if self.error:
            raise self.error


class SharedPasses:
    """For fits of at most `n_classes` classes. Without `run`, a single fit may use it directly."""

    def __init__(self, bags: Bags, n_classes: int, most_fits: int = _COLUMNS) -> None:
        self.bags, self.n_classes = bags, n_classes
        self.operations = 0  # multiplications and additions in the products so far, of columns that a fit asked for
        width = padded(bags.stored.width + 1)
        room = self.room(len(bags), n_classes)
        self.seats = max(1, min(most_fits, _COLUMNS // n_classes, _ALL_VALUES // (room * width)))
        self._sketches = Sketch.of(2 * self.seats, room, width)  # only what is drawn takes memory
        self._scratch = Scratch.of(bags.stored, self.seats, n_classes)
        self._current: _Job | None = None

    def room(self, n_bags: int, n_classes: int) -> int:
        """The rows that the sketch of such a fit may have."""
        pairs = n_bags * n_classes
        return min(MOST_ROWS * pairs, max(3 * pairs, _SKETCH_VALUES // self.bags.stored.width))

    def draw(self, request: Requests, which: int) -> tuple[float, Sketch]:
        """The risk and the sketch for a request of one fit. Each fit has two sketches, 0 and 1, to draw into."""
        job = self._current
        shard = 2 * (job.seat if job else 0) + which
        request.scalars["shard"] = shard
        if job:
            job.ask(request)
        else:
            self._pass([request])
        return float(request.scalars[0]["risk"]), Sketch(*(part[shard : shard + 1] for part in self._sketches))

    def run(
        self, next_job: Callable[[], tuple[Any, Callable[[], Any]] | None], limit: float | None = None
    ) -> Iterator[tuple[Any, Done]]:
        """Yield each job's name and end. `next_job` is asked whenever there is room, and may have none for now.

        A job that takes more than `limit` seconds gets a TimeoutError.
        """
        waiting: list[_Job] = []
        try:
            while True:
                while len(waiting) < self.seats and (named := next_job()):
                    free_seats = set(range(self.seats)) - {job.seat for job in waiting}
                    job = _Job(*named, min(free_seats))
                    waiting.append(job)
                    yield from self._advance(job, waiting)
                if not waiting:
                    return
                with _charged(waiting):
                    self._pass([job.request for job in waiting if job.request])
                for job in list(waiting):
                    if limit is not None and job.seconds > limit:
                        job.error = TimeoutError(f"the fit passed its time limit of {limit:g} s")
                    yield from self._advance(job, waiting)
        finally:
            for job in waiting:
                job.error = RuntimeError("the shared passes have stopped")
                job._go.release()

    def _advance(self, job: _Job, waiting: list[_Job]) -> Iterator[tuple[Any, Done]]:
        self._current = job
        with _charged([job]):
            job.advance()
        self._current = None
        if job.request is None:
            waiting.remove(job)
            yield job.name, Done(job.value, job.error, job.seconds)

    def _pass(self, requests: list[Requests]) -> None:
        asked = Requests(*map(np.concatenate, zip(*requests, strict=True)))
        self._sketches.used[asked.scalars["shard"]] = 0
        run_pass(self.bags.stored, asked, self._scratch, self._sketches)
        for j, request in enumerate(requests):
            request.scalars[0] = asked.scalars[j]
        scored = ((asked.loss_weights > 0) * self.bags.sizes).sum(axis=1) @ asked.learnt.sum(axis=1)
        self.operations += 2 * self.bags.stored.width * int(scored + asked.scalars["rows_mixed"].sum())


@dataclass(frozen=True)
class ChosenBags:
    """The bags `chosen`, with each feature taken as (x − mean)/scale. `LatentClassifier` takes this for X."""

    passes: SharedPasses
    chosen: Index
    mean: Vector | float = 0.0
    scale: Vector | float = 1.0

    def __len__(self) -> int:
        return len(self.chosen)

    @property
    def n_features(self) -> int:
        return self.passes.bags.stored.width

    def take(self, some: Index) -> "ChosenBags":
        return replace(self, chosen=self.chosen[some])


@contextmanager
def _charged(jobs: list[_Job]) -> Iterator[None]:
    """Divide the block's time among the jobs, less what went into compiling or loading kernels."""
    start, compiling = time.perf_counter(), list[float]()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    for job in jobs:
        job.seconds += (time.perf_counter() - start - sum(compiling)) / len(jobs)
