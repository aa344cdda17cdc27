"""A budgeted run on the terminal: one bar for the whole budget and one leaderboard, or plain lines when piped."""

import math

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from lspray.auto import summary
from lspray.auto.budget import Budget, duration
from lspray.auto.rounds import RoundWatcher
from lspray.report.advice import warnings
from lspray.report.summary import leaderboard_table, print_line, print_table
from lspray.report.wording import LossFormat, printable, protocol_text, work_text
from lspray.stats.results import Results

_REDRAW_SECONDS, _LINE_SECONDS = 0.2, 15
_BAR_WIDTH = 24


class LeaderboardWatcher(RoundWatcher):
    """On a terminal the leaderboard is redrawn in place, and gives way to the final one. Use it in a `with`."""

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.budget = budget
        self.console = Console(highlight=False, soft_wrap=False)
        self._live = Live(console=self.console, transient=True, auto_refresh=False)
        self._board: list[str] = []
        self._shown_at = -math.inf

    def __enter__(self) -> "LeaderboardWatcher":
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, notice: str) -> None:
        print_line(notice, self.console)

    def working(self, activity: str) -> None:
        pause = _REDRAW_SECONDS if self.console.is_terminal else _LINE_SECONDS
        if self.budget.used - self._shown_at < pause:
            return
        self._shown_at = self.budget.used
        if not self.console.is_terminal:
            self.say(f"{self._time_used()}: {activity}")
            return
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            ProgressBar(self.budget.seconds, self.budget.used, _BAR_WIDTH),
            Text(printable(f"{self._time_used()}: {activity}"), no_wrap=True, overflow="ellipsis"),
        )
        self._live.start()
        self._live.update(Group(*(Text(printable(line)) for line in self._board), bar), refresh=True)

    def round(self, results: Results) -> None:
        metric, rows = results["metric"], summary.leaderboard(results)
        shown, width = LossFormat.usual(metric), max(len(row["method"]) for row in rows)
        scores = {row["method"]: shown.with_interval(row[metric], row["low"], row["high"]) for row in rows}
        trials = f"after {results['trials']['complete']:,} trials"
        self._board = [f"Held-out {shown.label}, {trials}:"]
        self._board += [f"  {method:{width}}  {score}" for method, score in scores.items()]
        if not self.console.is_terminal:
            (use,) = results["best"].values()
            self.say(f"{self._time_used()}: saved {use} {trials}. Held-out {shown.label}: {scores[use]}")

    def end(self, results: Results) -> None:
        self._live.stop()
        if not results["results"]:
            return
        for warning in warnings(results):
            if warning not in results["notes"]:  # those have just been said
                print_line(f"warning: {warning}", self.console, "yellow")
        self.console.line()
        print_table(leaderboard_table(results, results["verdicts"][0], self.console.width), self.console)
        self.say(f"{protocol_text(results['protocol'])} {work_text(results)}")
        self.console.line()
        for sentence in summary.sentences(results):
            print_line(sentence, self.console, "bold")

    def _time_used(self) -> str:
        return f"{duration(self.budget.used)} of {duration(self.budget.seconds)}"
