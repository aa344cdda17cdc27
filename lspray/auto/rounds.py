"""One round: a whole, honest sweep of a given size. Each is saved as it finishes, so there is always a result."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lspray.auto.designs import Design
from lspray.auto.growth import Size
from lspray.stats.results import Results
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.plan import Plan
from lspray.sweep.progress import Watcher
from lspray.sweep.remote.upload import as_submitted
from lspray.sweep.store.record import anchored_content, make_record, write_record
from lspray.sweep.store.results import Searches, summarise, write_results


class RoundWatcher(Watcher):
    """Is told how a budgeted sweep is going. `folder` is where that is kept, once it has been chosen."""

    folder: Path | None = None

    def working(self, activity: str) -> None:
        """Called often, with a few words on what is being done."""

    def round(self, results: Results) -> None:
        """A round has finished, and these results and their models are on disk."""


@dataclass(frozen=True)
class Round:
    design: Design
    size: Size
    plan: Plan
    searches: Searches
    counts: Counts

    def has_result_of(self, methods: list[str]) -> bool:
        """Say whether any of these methods has a result on every split."""
        return any(
            arm.method.name in methods and not any(search.error for search in searches)
            for arm, searches in self.searches.items()
        )


@dataclass
class Keeper:
    """Holds the last finished round, and keeps the sweep's folder at that round.

    In a job, `original` is the sweep as its submitter had it, whose paths are the ones to record.
    """

    folder: Path
    watcher: RoundWatcher
    original: dict[str, Any] | None = None
    last: Round | None = None

    def keep(self, finished: Round) -> None:
        """Write the round's results and models. The report and the evidence take longer, and wait for the end."""
        record = make_record(finished.plan, self.sweep_file(finished))
        results = summarise(finished.plan, record, finished.searches, finished.counts)
        with _uninterrupted():
            (self.folder / "report.html").unlink(missing_ok=True)  # it would pass for this round's
            write_record(self.folder, record)
            write_results(self.folder, results, finished.searches, with_evidence=False)
            self.last = finished
        self.watcher.round(results)

    def sweep_file(self, finished: Round) -> dict[str, Any] | None:
        """Return the content to record, or None for the plan's own."""
        if self.original is None:
            return None
        return as_submitted(anchored_content(finished.plan.sweep), self.original)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block ends, so that a folder never holds halves of two rounds."""
    if threading.current_thread() is not threading.main_thread():  # only that thread gets signals
        yield
        return
    received: list[int] = []
    stopping = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda caught, _: received.append(caught)) for number in stopping}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
