"""A pool that does its fits in this process, for a few quick ones that should not wait for Ray to start."""

from collections import deque
from collections.abc import Hashable

from threadpoolctl import threadpool_limits

from lspray.data.dataset import Dataset
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent
from lspray.pipeline.outcome import Outcome


class LocalPool:
    slots = 1
    depth = 1

    def __init__(self) -> None:
        self._waiting: deque[tuple[list[Fit], Dataset]] = deque()
        self._fitter = Fitter()
        self._examples: dict[Hashable, Examples] = {}  # by `Fit.source`

    def submit(self, fits: list[Fit], data: Dataset) -> None:
        self._waiting.append((fits, data))

    def collect(self, timeout: float) -> list[list[tuple[Fit, Outcome | None]]]:
        """Do the oldest batch, however long that takes."""
        fits, data = self._waiting.popleft()
        if (source := fits[0].source) not in self._examples:
            self._examples[source] = represent(data, fits[0].recipe.view)
        # One thread, as on a worker: BLAS adds up in an order that depends on its threads.
        with threadpool_limits(1):
            outcomes = self._fitter.batch(fits, self._examples[source])
        return [list(zip(fits, outcomes, strict=True))]
