"""A running sweep on the terminal: a live bar, or plain lines when the output is piped."""

import math
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from lspray.report import print_summary
from lspray.report.summary import print_line
from lspray.stats.results import Results
from lspray.sweep.execution.scheduler import Counts
from lspray.sweep.progress import Watcher

_LINE_SECONDS = 3


class TerminalWatcher(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.console = Console(highlight=False, soft_wrap=False)
        self._shown_at, self._shown = -math.inf, ""
        columns = BarColumn(bar_width=20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self.console, disable=not self.console.is_terminal)
        self._task = self._bar.add_task("starting", total=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def say(self, notice: str) -> None:
        print_line(notice, self.console)

    def progress(self, counts: Counts) -> None:
        pause = 0.1 if self.console.is_terminal else _LINE_SECONDS
        if time.monotonic() - self._shown_at < pause and counts.done < counts.total:
            return
        failed = f", {len(counts.failed)} failed" if counts.failed else ""
        best = f"; best validation loss {self.best[0]:.4f} ({self.best[1]})" if self.best else ""
        line = f"fits {counts.done}/{counts.total} ({counts.reused} reused{failed}){best}"
        if self.console.is_terminal:
            self._bar.start()
            self._bar.update(self._task, completed=counts.done, total=counts.total, description=line)
        elif line != self._shown:
            print(line, flush=True)
        self._shown_at, self._shown = time.monotonic(), line

    def end(self, results: Results) -> None:
        self._bar.live.stop()
        if results["results"]:
            self.console.line()
            print_summary(results, self.console)
