"""A budgeted run on the terminal: a live leaderboard and the time left, or plain lines when the output is piped."""

import time

from rich.console import Group
from rich.live import Live
from rich.text import Text

from lspray.auto import findings
from lspray.auto.budget import Budget, duration
from lspray.auto.rounds import RoundWatcher
from lspray.cli.progress import TerminalWatcher
from lspray.report.advice import warnings
from lspray.report.estimates import metrics_tables
from lspray.report.summary import print_line, print_table
from lspray.report.wording import LossFormat, printable, protocol_text, work_text
from lspray.stats.results import Results
from lspray.sweep.execution.scheduler import Counts

_LINE_SECONDS = 10


class LeaderboardWatcher(TerminalWatcher, RoundWatcher):
    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.budget = budget
        self._board: list[str] = []
        self._live = Live(console=self.console, transient=True, auto_refresh=False)

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def round(self, results: Results) -> None:
        metric, rows = results["metric"], findings.leaderboard(results)
        shown, width = LossFormat.usual(metric), max(len(row["method"]) for row in rows) if rows else 0
        self._board = [f"Held-out {shown.label}, after {results['trials']['complete']:,} trials:"]
        self._board += [
            f"  {row['method']:{width}}  {shown.with_interval(row[metric], row['low'], row['high'])}" for row in rows
        ]
        if not self.console.is_terminal:
            self.say(f"{self._board[0]} " + ", ".join(f"{row['method']} {shown.text(row[metric])}" for row in rows))

    def progress(self, counts: Counts) -> None:
        if time.monotonic() - self._shown_at < (0.2 if self.console.is_terminal else _LINE_SECONDS):
            return
        self._shown_at = time.monotonic()
        doing = f"fits {counts.done}/{counts.total} of this round" if counts.total else "compiling and timing"
        line = f"{doing}; {duration(self.budget.left)} left"
        if not self.console.is_terminal:
            return print(line, flush=True)
        self._live.start()
        self._live.update(Group(*(Text(printable(text)) for text in (*self._board, line))), refresh=True)

    def end(self, results: Results) -> None:
        self._live.stop()
        if not results["results"]:
            return
        self.console.line()
        for table in metrics_tables(results, next(iter(results["best"])), max((self.console.width - 18) // 22, 1)):
            print_table(table, self.console)
        self.say(f"{protocol_text(results['protocol'])} {work_text(results)}")
        for warning in warnings(results):
            print_line(f"Warning: {warning}", self.console, "yellow")
        self.console.line()
        for sentence in findings.sentences(results):
            print_line(sentence, self.console, "bold")
