"""What a method's fits cost, in seconds of one worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lspray.data.splits import Split
from lspray.sweep.protocols import Outer
from lspray.sweep.search.choice import Choice

_AROUND_A_FIT = 0.004  # seconds to send a fit, record it and score it


@dataclass(frozen=True)
class Cost:
    """A fit on m examples takes `seconds` × (m / `examples`) ** `power`."""

    seconds: float
    examples: float
    power: float = 1.0

    @classmethod
    def measured(cls, searches: Sequence[Choice], power: float) -> "Cost":
        """Take the cost from one method's finished searches. The slowest tenth is capped, as it holds the compiling."""
        seconds = [trial.seconds / len(trial.folds) for search in searches for trial in search.trials]
        usual = np.minimum(seconds, np.quantile(seconds, 0.9)).mean()
        examples = np.mean([len(split.train) for split in searches[0].outer.inner])
        return cls(float(usual), float(examples), power)

    def of_fit(self, split: Split) -> float:
        return _AROUND_A_FIT + self.seconds * (len(split.train) / self.examples) ** self.power

    def of_trial(self, outers: list[Outer]) -> float:
        """Return the cost of one more trial in every search."""
        return sum(self.of_fit(split) for outer in outers for split in outer.inner)

    def of_refits(self, outers: list[Outer]) -> float:
        """Return the cost of fitting one setting for every test split, and for the final model."""
        return sum(self.of_fit(split) for outer in outers for split in (*outer.tests, outer.final) if split)
