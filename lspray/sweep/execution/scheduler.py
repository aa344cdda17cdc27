"""Answers requests for fits: from the ledger if it has them, from the pool if not, and never twice."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Protocol, TypeVar

from lspray.data.dataset import Dataset
from lspray.pipeline import payload
from lspray.pipeline.fit import Fit
from lspray.pipeline.outcome import Outcome
from lspray.sweep.execution.fit_queue import FitQueue, SharingQueue
from lspray.sweep.execution.futures import Future, Loop, Steps
from lspray.sweep.store.ledger import Ledger

T = TypeVar("T")


class Pool(Protocol):
    """One that keeps copies of data also has `release(digest)`, which is called when no fit on that data is left.

    One that learns its `slots` only after a first batch has `is_counted`, false until then.
    """

    @property
    def slots(self) -> int:
        """How many fits can run at once."""

    @property
    def depth(self) -> int:
        """How many batches to keep submitted."""

    def submit(self, fits: list[Fit], data: Dataset) -> None: ...

    def collect(self, timeout: float) -> list[list[tuple[Fit, Outcome | None]]]:
        """The batches that have finished, waiting up to `timeout` for the first. None asks to try the fit alone."""


@dataclass
class Counts:
    """Of this invocation. A request is `run` or `reused`; `failed` counts different fits, replayed ones too."""

    total: int
    run: int = 0
    reused: int = 0
    failed: set[str] = field(default_factory=set)

    @property
    def done(self) -> int:
        return self.run + self.reused


class _Request(NamedTuple):
    fit: Fit
    family: Hashable
    futures: list[Future[Outcome]]


class Scheduler(Loop):
    def __init__(self, ledger: Ledger, pool: Pool, counts: Counts, retry_failed: bool = False) -> None:
        super().__init__()
        self.counts = counts
        self._ledger, self._pool, self._retry_failed = ledger, pool, retry_failed
        self._data: dict[str, Dataset] = {}
        self._users: Counter[str] = Counter()
        self._open: dict[str, _Request] = {}
        self._unchecked: list[str] = []
        self._queue, self._sharing = FitQueue(), SharingQueue()
        self._submitted: Counter[bool] = Counter()  # batches, by whether their fits share passes

    def request(self, fit: Fit, data: Dataset, family: Hashable) -> Future[Outcome]:
        if fit.key not in self._open:
            self._data[fit.data] = data
            self._users[fit.data] += 1
            self._open[fit.key] = _Request(fit, family, [])
            self._unchecked.append(fit.key)
        future: Future[Outcome] = Future()
        self._open[fit.key].futures.append(future)
        return future

    def finish(self, steps: Steps[T], tick: Callable[[], None]) -> T:
        """Run `steps` to its end, calling `tick` often."""
        result = self.spawn(steps)
        while True:
            self.run()
            self._release()
            tick()
            if result.done:
                return result.value
            if self._unchecked:
                self._consult_ledger()
            else:
                self._dispatch()
                self._collect()

    def _release(self) -> None:
        """The searches have just asked for all that they can, so data that no request needs is done with."""
        for digest in [digest for digest in self._data if not self._users[digest]]:
            del self._data[digest]
            if release := getattr(self._pool, "release", None):
                release(digest)

    def _consult_ledger(self) -> None:
        keys, self._unchecked = self._unchecked, []
        known = self._ledger.look_up(keys)
        for key in keys:
            outcome = known.get(key)
            if outcome is None or self._is_wanting(self._open[key].fit, outcome):
                fit, family, _ = self._open[key]
                (self._sharing if fit.recipe.streams else self._queue).add(fit, family)
            else:
                self._answer(key, outcome, ran=False)

    def _is_wanting(self, fit: Fit, outcome: Outcome) -> bool:
        if outcome.error:
            return self._retry_failed and fit.key not in self.counts.failed
        return not payload.holds(outcome.payload, fit.keep)

    def _dispatch(self) -> None:
        self._dispatch_sharing()
        while self._queue and self._submitted.total() < self._pool.depth:
            self._submit(self._queue.take(shares=2 * self._pool.slots))

    def _dispatch_sharing(self) -> None:
        """These fits wait for an idle worker, and gather meanwhile, unless there are enough to fill a batch."""
        if not getattr(self._pool, "is_counted", True):
            if self._sharing and not self._submitted.total():
                self._submit(self._sharing.take(shares=len(self._sharing)))
            return
        while self._sharing and self._submitted[True] < self._pool.depth:
            idle = self._pool.slots - self._submitted[True]
            if idle < 1 and len(self._sharing) < self._sharing.MOST:
                return
            self._submit(self._sharing.take(shares=max(idle, 1)))

    def _submit(self, batch: list[Fit]) -> None:
        self._pool.submit(batch, self._data[batch[0].data])
        self._submitted[batch[0].recipe.streams] += 1

    def _collect(self) -> None:
        batches = self._pool.collect(timeout=0.25)
        self._submitted.subtract(batch[0][0].recipe.streams for batch in batches)
        finished = []
        for fit, outcome in chain(*batches):
            if outcome is None:
                self._submit([fit])
            else:
                finished.append((fit, outcome))
        self._ledger.record({fit.key: outcome for fit, outcome in finished if not outcome.transient})
        for fit, outcome in finished:
            self._queue.observe(fit, self._open[fit.key].family, outcome.seconds)
            self._answer(fit.key, outcome, ran=True)
        if not self._sharing:  # otherwise the fits that these results lead to should join those that wait
            self._dispatch()  # before the searches take their time over these results

    def _answer(self, key: str, outcome: Outcome, ran: bool) -> None:
        self._users[self._open[key].fit.data] -= 1
        futures = self._open.pop(key).futures
        self.counts.run += ran
        self.counts.reused += len(futures) - ran
        if outcome.error:
            self.counts.failed.add(key)
        for future in futures:
            self.keep(future, outcome)
