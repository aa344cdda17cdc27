"""A risk for each bag, from a network's scores of its candidates."""

from typing import Any, Self

import numpy as np

from lspray.estimators.neural.bags import PooledNetwork

# isort: split
from torch import Tensor

from lspray.errors import InputError
from lspray.estimators.neural.arguments import SurvivalArguments
from lspray.estimators.survival import events_and_times
from lspray.models.candidates.cox import RiskSets, efron_loss
from lspray.models.inputs import Index
from lspray.support.concordance import concordance

_ABSENT = -1e4  # a risk that adds nothing to a risk set


class NeuralLatentSurvival(SurvivalArguments, PooledNetwork):
    """`LatentSurvival` with a network for the scores s(h). The risk is S. It needs `lspray[torch]`.

    y is as for `LatentSurvival`, and the arguments are as for `NeuralLatentClassifier`. A step scores only a few bags,
    or one large one. The others enter its risk sets with the risks that they had at their own last step.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self.check_arguments()
        x = self._reader(X, reset=True)
        events, times = events_and_times(y, len(x))
        if not events.any():
            raise InputError("every example is censored, so there is no event to learn from")
        self.target_centre_, self.target_spread_ = 0.0, 1.0
        sets, slopes = RiskSets.of(events, times), np.empty(len(x))
        latest, is_trained_on = np.full(len(x), _ABSENT), np.zeros(len(x), bool)

        def loss(block: Index) -> Tensor:
            """Its value is the block's part of the loss, and its gradient is the loss's through the block's risks."""
            risks = self._pooled(x, block)[:, 0]
            latest[block], is_trained_on[block] = risks.detach().cpu().numpy(), True
            total = efron_loss(sets._replace(events=events & is_trained_on), latest, slopes)
            return (risks - risks.detach()) @ self._tensor(slopes[block]) + total * len(block) / is_trained_on.sum()

        def judge(held_out: Index) -> float:
            risks = self._each_block(x, lambda block: self._pooled(x, block), held_out)[:, 0].astype(np.float64)
            return efron_loss(RiskSets.of(events[held_out], times[held_out]), risks, np.empty(len(risks))) / len(risks)

        self._train(x, np.ones(len(x)), events.astype(np.int64), loss, judge)
        return self

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's c-index of the predicted risks."""
        risks = self.predict(X)
        return concordance(*events_and_times(y, len(risks)), risks)
