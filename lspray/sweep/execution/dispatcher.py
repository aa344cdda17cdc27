"""Answers requests for fits: from the ledger if it has them, from the pool of workers if not, and never twice."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from lspray.data.dataset import Dataset
from lspray.pipeline import payload
from lspray.pipeline.fit import Fit
from lspray.pipeline.outcome import Outcome
from lspray.sweep.execution.fit_queue import FitQueue, SharingQueue


class Pool(Protocol):
    """Workers that do batches of fits.

    A pool may have three more members. If it keeps copies of data, `release(digest)` is called when no fit on that
    data is left. If it learns its `slots` only after a first batch, `is_counted` is false until then. If it can end a
    batch that was submitted, `cancel(fits)` does so, and `collect` then never returns that batch.
    """

    @property
    def slots(self) -> int:
        """How many fits can run at once."""

    @property
    def depth(self) -> int:
        """How many batches to keep submitted."""

    def submit(self, fits: list[Fit], data: Dataset) -> None: ...

    def collect(self, timeout: float) -> list[list[tuple[Fit, Outcome | None]]]:
        """Return the finished batches, waiting up to `timeout` for the first. None asks to try the fit alone."""


class FinishedFits(Protocol):
    """What the dispatcher needs of the ledger. The keys are `Fit.key`."""

    def look_up(self, keys: Collection[str]) -> dict[str, Outcome]: ...

    def record(self, outcomes: Mapping[str, Outcome]) -> None: ...


class Client(Protocol):
    """Whoever asks for fits."""

    def answer(self, key: str, outcome: Outcome, was_run: bool) -> None:
        """Take the outcome of a fit. If several clients asked for it, `was_run` is true for the first at most."""


@dataclass
class _Request:
    fit: Fit
    family: Hashable
    clients: list[Client] = field(default_factory=list)


class Dispatcher:
    """Several clients may share one. A family is a set of fits that take about as long, such as those of one method.

    `busy_seconds` says for how long each family's fits have held workers, the unfinished ones included. It counts from
    the pool's first answer, so that no family is blamed for the time that the workers took to start.
    """

    def __init__(
        self, ledger: FinishedFits, pool: Pool, retry_failed: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.pool = pool
        self.busy_seconds: defaultdict[Hashable, float] = defaultdict(float)
        self._ledger, self._retry_failed, self._clock = ledger, retry_failed, clock
        self._data: dict[str, Dataset] = {}
        self._requests_by_data: Counter[str] = Counter()
        self._open: dict[str, _Request] = {}
        self._not_looked_up: list[str] = []
        self._queue, self._sharing = FitQueue(), SharingQueue()
        self._submitted: dict[str, list[Fit]] = {}  # batches by the key of their first fit, oldest first
        self._failed_here: set[str] = set()
        self._timed_until: float | None = None

    def request(self, fit: Fit, data: Dataset, family: Hashable, client: Client) -> None:
        if fit.key not in self._open:
            self._data[fit.data] = data
            self._requests_by_data[fit.data] += 1
            self._open[fit.key] = _Request(fit, family)
            self._not_looked_up.append(fit.key)
        self._open[fit.key].clients.append(client)

    def advance(self, timeout: float = 0.25) -> None:
        """Answer what the ledger can. If it has been asked for all, keep the workers busy and take their results."""
        if self._not_looked_up:
            self._consult_ledger()
            return
        self.dispatch()
        if self._submitted:
            self._collect(timeout)

    def dispatch(self) -> None:
        """Give the workers as many of the waiting fits as they can take, without waiting for any."""
        if self._not_looked_up:
            self._consult_ledger()
        self._count_busy_time()
        self._dispatch_sharing()
        while self._queue and len(self._submitted) < self.pool.depth:
            self._submit(self._queue.take(shares=2 * self.pool.slots))

    def release_unused_data(self) -> None:
        for digest in [digest for digest in self._data if not self._requests_by_data[digest]]:
            del self._data[digest]
            if release := getattr(self.pool, "release", None):
                release(digest)

    def running_families(self) -> set[Hashable]:
        return {self._open[fit.key].family for batch in self._running() for fit in batch}

    def withdraw(self, client: Client, cancel: Collection[Hashable] = ()) -> None:
        """Forget the client's requests. Nothing is recorded of a fit that does not finish.

        Fits that the workers have already been given go on, and are recorded, unless their family is in `cancel`.
        """
        for request in self._open.values():
            if client in request.clients:
                request.clients.remove(client)
        self._count_busy_time()
        cancel_batch = getattr(self.pool, "cancel", None)
        for first, batch in list(self._submitted.items()):
            requests = [self._open[fit.key] for fit in batch]
            is_wanted = any(request.clients for request in requests)
            if cancel_batch and not is_wanted and any(request.family in cancel for request in requests):
                cancel_batch(self._submitted.pop(first))
        submitted = {fit.key for batch in self._submitted.values() for fit in batch}
        unwanted = {key for key, request in self._open.items() if not request.clients} - submitted
        self._queue.discard(unwanted)
        self._sharing.discard(unwanted)
        self._not_looked_up = [key for key in self._not_looked_up if key not in unwanted]
        for key in unwanted:
            self._close(key)

    def _consult_ledger(self) -> None:
        keys, self._not_looked_up = self._not_looked_up, []
        known = self._ledger.look_up(keys)
        for key in keys:
            request, outcome = self._open[key], known.get(key)
            if outcome is not None and self._will_do(request.fit, outcome):
                self._answer(key, outcome, was_run=False)
            elif request.fit.recipe.streams:
                self._sharing.add(request.fit)
            else:
                self._queue.add(request.fit, request.family)

    def _will_do(self, fit: Fit, recorded: Outcome) -> bool:
        """Say whether a recorded outcome answers the request, so that the fit need not be run."""
        if recorded.error:
            return not self._retry_failed or fit.key in self._failed_here
        return payload.holds(recorded.payload, fit.keep)

    def _dispatch_sharing(self) -> None:
        """Fits that share passes wait for an idle worker, and gather meanwhile, unless they already fill a batch."""
        if not getattr(self.pool, "is_counted", True):
            if self._sharing and not self._submitted:
                self._submit(self._sharing.take(shares=len(self._sharing)))
            return
        while self._sharing:
            busy = sum(batch[0].recipe.streams for batch in self._submitted.values())
            idle = self.pool.slots - busy
            if busy >= self.pool.depth or (idle < 1 and len(self._sharing) < self._sharing.MOST):
                return
            self._submit(self._sharing.take(shares=max(idle, 1)))

    def _submit(self, batch: list[Fit]) -> None:
        self.pool.submit(batch, self._data[batch[0].data])
        self._submitted[batch[0].key] = batch

    def _collect(self, timeout: float) -> None:
        batches = self.pool.collect(timeout)
        self._count_busy_time()
        if batches and self._timed_until is None:
            self._timed_until = self._clock()
        finished = []
        for batch in batches:
            del self._submitted[batch[0][0].key]
            for fit, outcome in batch:
                if outcome is None:
                    self._submit([fit])
                else:
                    finished.append((fit, outcome))
        self._ledger.record({fit.key: outcome for fit, outcome in finished if not outcome.transient})
        for fit, outcome in finished:
            self._queue.observe(fit, self._open[fit.key].family, outcome.seconds)
            if outcome.error:
                self._failed_here.add(fit.key)
            self._answer(fit.key, outcome, was_run=True)
        # Feed the workers before the searches take their time over these results. Fits that share passes wait, so
        # that the fits which these results lead to can join them.
        if not self._sharing:
            self.dispatch()

    def _running(self) -> list[list[Fit]]:
        """Workers take batches in the order of their submission, so the oldest are the ones that run."""
        return list(self._submitted.values())[: self.pool.slots]

    def _count_busy_time(self) -> None:
        if self._timed_until is None:
            return
        now = self._clock()
        for batch in self._running():
            for fit in batch:
                self.busy_seconds[self._open[fit.key].family] += (now - self._timed_until) / len(batch)
        self._timed_until = now

    def _answer(self, key: str, outcome: Outcome, was_run: bool) -> None:
        for place, client in enumerate(self._close(key).clients):
            client.answer(key, outcome, was_run and place == 0)

    def _close(self, key: str) -> _Request:
        request = self._open.pop(key)
        self._requests_by_data[request.fit.data] -= 1
        return request
