"""All that a section of the page may draw on, for one condition."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lspray.report import wording
from lspray.report.mistakes import Mistakes
from lspray.report.trials import TrialRow
from lspray.report.wording import LossFormat, under
from lspray.stats.results import Result, Results, Verdict

COLOURS = 10


@dataclass(frozen=True)
class View:
    """`folder` is the sweep's, and `out` the page's. `mistakes` is None if the sweep kept no predictions.

    `mistakes.methods` holds each method's held-out predictions, the best method first.
    """

    results: Results
    condition: str
    trials: list[TrialRow]
    mistakes: Mistakes | None
    folder: Path
    out: Path

    @cached_property
    def ranked(self) -> list[Result]:
        """The methods that have a result, the best first."""
        return wording.ranked(self.results, self.condition)

    @property
    def verdict(self) -> Verdict | None:
        return next(iter(under(self.condition, self.results["verdicts"])), None)

    @property
    def metric(self) -> LossFormat:
        return wording.loss_format(self.results, self.condition)

    @property
    def tuning_metric(self) -> LossFormat:
        return wording.tuning_format(self.results, self.condition)

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each method's colour, the best first. It is the same in all conditions, if there are enough colours."""
        own = list(dict.fromkeys([*(result["method"] for result in self.ranked), *(t.method for t in self.trials)]))
        everywhere = list(dict.fromkeys([*wording.methods(self.results), *own]))
        order = everywhere if len(everywhere) <= COLOURS and len(self.results["conditions"]) > 1 else own
        return {method: f"c{order.index(method) % COLOURS}" for method in own}
