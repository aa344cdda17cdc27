"""Runs searches, which are generators that wait for fits, and counts the fits that they get."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

from lspray.data.dataset import Dataset
from lspray.pipeline.fit import Fit
from lspray.pipeline.outcome import Outcome
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.futures import Future, Loop, Steps

T = TypeVar("T")


@dataclass
class Counts:
    """The fits of one invocation. A request is `run` or `reused`. `failed` has keys, of replayed fits too."""

    total: int
    run: int = 0
    reused: int = 0
    failed: set[str] = field(default_factory=set)

    @property
    def done(self) -> int:
        return self.run + self.reused


class Scheduler(Loop):
    """With `keeps_data`, the workers keep their copy of the data after its last fit, for a later scheduler to use."""

    def __init__(self, dispatcher: Dispatcher, counts: Counts, keeps_data: bool = False) -> None:
        super().__init__()
        self.counts = counts
        self._dispatcher, self._keeps_data = dispatcher, keeps_data
        self._awaited: dict[str, list[Future[Outcome]]] = {}

    @property
    def unanswered(self) -> int:
        """How many different fits have been requested and are not yet done."""
        return len(self._awaited)

    def request(self, fit: Fit, data: Dataset, family: Hashable) -> Future[Outcome]:
        if fit.key not in self._awaited:
            self._awaited[fit.key] = []
            self._dispatcher.request(fit, data, family, self)
        future: Future[Outcome] = Future()
        self._awaited[fit.key].append(future)
        return future

    def answer(self, key: str, outcome: Outcome, was_run: bool) -> None:
        """Called by the dispatcher with the outcome of a fit that was requested."""
        futures = self._awaited.pop(key)
        self.counts.run += int(was_run)
        self.counts.reused += len(futures) - int(was_run)
        if outcome.error:
            self.counts.failed.add(key)
        for future in futures:
            self.keep(future, outcome)

    def finish(self, steps: Steps[T], tick: Callable[[], None]) -> T:
        """Run `steps` to its end, calling `tick` often."""
        result = self.spawn(steps)
        while True:
            self.run()
            if not self._keeps_data:
                # The searches have just asked for all that they can, so data that no request needs is done with.
                self._dispatcher.release_unused_data()
            tick()
            if result.done:
                return result.value
            self._dispatcher.advance()
