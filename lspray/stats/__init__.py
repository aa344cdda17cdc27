"""Whether one method's loss is really lower than another's."""

from lspray.stats.across import compare_across
from lspray.stats.comparison import Comparison, compare
from lspray.stats.intervals import Interval, holdout_interval, interval
from lspray.stats.results import Across, PairTest, Result, Results, Verdict
from lspray.stats.ttests import sem

__all__ = [
    "Across",
    "Comparison",
    "Interval",
    "PairTest",
    "Result",
    "Results",
    "Verdict",
    "compare",
    "compare_across",
    "holdout_interval",
    "interval",
    "sem",
]
