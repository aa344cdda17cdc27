"""Whether one method's loss is really lower than another's."""

from lspray.stats.comparison import Comparison, compare
from lspray.stats.ttests import sem

__all__ = ["Comparison", "compare", "sem"]
