"""Whether one method's loss is really lower than another's."""

from lspray.stats.comparison import Comparison, compare
from lspray.stats.results import PairTest, Result, Results, Verdict
from lspray.stats.ttests import sem

__all__ = ["Comparison", "PairTest", "Result", "Results", "Verdict", "compare", "sem"]
