"""What every decoder returns."""

import math
from dataclasses import dataclass, field
from typing import Literal

from lspray.inference.factors import Index, Scores


@dataclass(frozen=True, eq=False)
class Result:
    """A labelling, and the evidence for it: `bound` ≥ the best score ≥ `score`."""

    labels: Index  # (N,)
    score: float  # of `labels`; -inf if no allowed labelling was found
    bound: float | None  # None from the methods that have none
    exact: bool  # whether it is proved that no labelling scores more
    method: str  # never "auto", but what it chose
    converged: bool = True  # False if `max_iter` or `time_limit` cut the method short
    beliefs: Scores | None = field(default=None, repr=False)  # (N, most states), padded with zeros
    factor_beliefs: list[Scores] | None = field(default=None, repr=False)  # for each factor of two variables or more
    log_partition: float | None = None  # log Σ_y exp(score(y)/temperature), where it is known exactly
    log_partition_bound: float | None = None  # an upper bound on it

    @property
    def status(self) -> Literal["optimal", "feasible", "infeasible", "unknown"]:
        """Infeasible means proved to forbid every labelling; unknown, that no allowed one was found."""
        if self.score > -math.inf:
            return "optimal" if self.exact else "feasible"
        return "infeasible" if self.exact else "unknown"
