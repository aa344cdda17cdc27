"""An operating point: the probability above which an example is called positive, chosen to reach a given rate."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit

from lspray.metrics.base import Floats, Index

RateName = Literal["sensitivity", "specificity"]
RATES = ("sensitivity", "specificity", "ppv", "npv")  # the metrics that are reported with a threshold
_TIE = 1e-4  # in log-odds; the cut lies this far past the chosen example, so that rounding cannot split a tie


class Threshold(NamedTuple):
    """`probability` is the cut at which `rate` is expected to be `target`. It was chosen on `cases` examples."""

    rate: RateName
    target: float
    probability: float
    cases: int

    @property
    def costs(self) -> list[list[float]]:
        """The costs under which the positive class is the cheaper one exactly when its probability is above the cut."""
        return [[0.0, self.probability], [1 - self.probability, 0.0]]


def choose_threshold(rate: RateName, target: float, probabilities: Floats, labels: Index, cases: int) -> Threshold:
    """Choose the cut from out-of-fold `probabilities`, (examples, 2). `cases` counts the distinct examples used.

    A new case falls below the k-th lowest of n with chance k/(n + 1), so the cut is interpolated at that plotting
    position. With too few cases for the target, the cut is at the hardest of them.
    """
    log_odds = np.log(probabilities[:, 1]) - np.log(probabilities[:, 0])
    if not cases:
        cut = 0.0
    elif rate == "sensitivity":
        cut = np.quantile(log_odds[labels == 1], 1 - target, method="weibull") - _TIE
    else:
        cut = np.quantile(log_odds[labels == 0], target, method="weibull") + _TIE
    return Threshold(rate, target, float(expit(cut)), cases)
