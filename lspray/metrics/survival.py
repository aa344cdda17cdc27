"""Harrell's c-index, and the likelihood by which risks of different models are put on one scale.

The labels are a structured array with the fields `event` and `time`. A higher risk means an earlier event.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.metrics.base import Evidence, Floats, Index, Metric, Predictions, linearised
from lspray.metrics.calibration import Calibration
from lspray.support.concordance import count_pairs

# The slope is that of risks with a standard deviation of 1. It stays above 0, so that it never reorders examples.
_LEAST_SLOPE, _MOST_SLOPE = 1e-3, 10.0
_SLOPE_PRIOR = 0.5  # a precision, which keeps the slope modest where the risks order a few events perfectly


class CIndex(Metric):
    """Of the pairs in which one example is known to have had its event first, the fraction that the risks get right."""

    label, title, task, higher_is_better = "1 - c-index", "c-index", "survival", True

    def is_defined(self, examples: Index) -> bool:
        outcomes, _ = self.truth.of(examples)
        return bool(count_pairs(outcomes["event"], outcomes["time"], np.zeros(len(outcomes))).comparable.any())

    def parts(self, labels: NDArray[Any], predicted: Predictions, owner: Index) -> Floats:
        concordant, comparable = count_pairs(labels["event"], labels["time"], predicted.values)
        if not comparable.any():  # a small validation split, on which all models tie
            return np.full(len(labels), 0.5)
        index = concordant.sum() / comparable.sum()
        n_pairs = comparable.sum() / 2
        return linearised(1 - index, -(concordant - index * comparable) / n_pairs, owner)


def partial_likelihood_losses(risks: Floats, outcomes: NDArray[Any]) -> Floats:
    """Return minus the log of Cox's partial likelihood, with Breslow's ties, for each row of `risks`, (m, n)."""
    latest_first = np.argsort(-outcomes["time"], kind="stable")
    times, events, risks = outcomes["time"][latest_first], outcomes["event"][latest_first], risks[:, latest_first]
    last_at_risk = np.searchsorted(-times, -times[events], "right") - 1
    log_totals = np.logaddexp.accumulate(risks, axis=1)[:, last_at_risk]
    return (log_totals - risks[:, events]).sum(axis=1)


def rescaled(evidence: Evidence | None, factor: float) -> Evidence | None:
    """Return the evidence for risks that were multiplied by `factor`. The shares stay as they are."""
    if evidence is None or evidence.pair is None:  # weights of attention have no units
        return evidence
    a, b = evidence.pair
    return evidence._replace(scores=evidence.scores * np.float32(factor), pair=(a / factor, b / factor))


def calibrate_risks(risks: Floats, outcomes: NDArray[Any]) -> Calibration:
    """Return the factor that makes out-of-fold risks the logs of hazard ratios, as a `Calibration` with no biases."""
    from scipy.optimize import minimize_scalar

    spread = float(risks.std())
    if spread == 0:
        return Calibration(1.0, ())

    def loss(slope: float) -> float:
        return float(partial_likelihood_losses(slope / spread * risks[None], outcomes)[0]) + _SLOPE_PRIOR * slope**2 / 2

    best = minimize_scalar(loss, bounds=(_LEAST_SLOPE, _MOST_SLOPE), method="bounded")
    return Calibration(float(best.x) / spread, ())
