"""Class scores into probabilities: p = softmax(slope·s + bias), learnt from out-of-fold scores."""

from typing import Any, NamedTuple

import numpy as np

from lspray.metrics.base import Floats, Index
from lspray.metrics.sampling import even_sample

_MOST_LABELS = 20_000
_LEAST_SLOPE = 1e-3  # in units of the scores' spread; above 0, so that calibration never reorders two classes' examples
_SLOPE_PRIOR, _BIAS_PRIOR = 0.02, 1.0  # precisions
_LEAST = 1e-12


class Calibration(NamedTuple):
    """One slope and a bias for each class are few enough to learn from a few dozen examples.

    A calibration of risks has no biases, and its slope only multiplies them.
    """

    slope: float
    bias: tuple[float, ...]

    def probabilities(self, scores: Floats) -> Floats:
        """(m, classes). A class that the model never saw has score −inf, or no column."""
        p = np.maximum(_softmax(self.slope * _finite(scores, len(self.bias)) + self.bias), _LEAST)
        return p / p.sum(axis=1, keepdims=True)


def decide(probabilities: Floats, costs: Any) -> Index:
    """The class of least expected cost. `costs` has the true class by row."""
    return (probabilities @ np.asarray(costs)).argmin(axis=1)


def padded(scores: Floats, classes: int) -> Floats:
    return np.hstack([scores, np.full((len(scores), classes - scores.shape[1]), -np.inf)])


def calibrate(scores: Floats, labels: Index, classes: int) -> Calibration:
    """Return the calibration with the least log loss on these scores, under a weak prior.

    The targets are softened as Platt's are, so that scores which separate the classes give modest probabilities.
    """
    sample = even_sample(len(labels), _MOST_LABELS)
    scores, labels = _finite(scores[sample], classes), labels[sample]
    centre = scores.mean(axis=0)
    spread = float(np.sqrt(np.mean((scores - centre) ** 2)))
    if spread <= 1e-6 * np.abs(centre).max():  # all examples have the same scores, but for rounding
        spread = max(np.abs(centre).max(), 1.0)
    doubt = 1 / (len(labels) + classes)
    targets = np.full(scores.shape, doubt / (classes - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt
    counts = np.bincount(labels, minlength=classes)
    prior_bias = np.log((counts + 0.5) / (counts.mean() + 0.5))
    slope, bias = _least_log_loss((scores - centre) / spread, targets, prior_bias)
    if slope < _LEAST_SLOPE:
        slope, bias = _LEAST_SLOPE, prior_bias
    slope = float(slope / spread)
    return Calibration(slope, tuple((bias - slope * centre).tolist()))


def _least_log_loss(scores: Floats, targets: Floats, prior_bias: Floats) -> tuple[float, Floats]:
    """Return the best slope and biases for standardised scores. The prior's slope is 0."""
    from scipy.optimize import minimize

    prior = np.r_[0, prior_bias]
    precision = np.r_[_SLOPE_PRIOR, np.full(len(prior_bias), _BIAS_PRIOR)]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        probabilities = _softmax(weights[0] * scores + weights[1:])
        residuals = probabilities - targets
        loss = precision @ (weights - prior) ** 2 / 2 - np.vdot(targets, np.log(probabilities + 1e-300))
        gradient = precision * (weights - prior) + np.r_[np.vdot(residuals, scores), residuals.sum(axis=0)]
        return float(loss) / len(scores), gradient / len(scores)

    weights = minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", options={"ftol": 0, "gtol": 1e-7}).x
    return weights[0], weights[1:]


def _finite(scores: Floats, classes: int) -> Floats:
    """Each row about its mean, with an unseen class as far below the lowest as that is below the highest."""
    s: Any = np.asarray(scores, float) if scores.shape[1] == classes else padded(scores, classes)
    if not (seen := np.isfinite(s)).all():
        low, high = np.where(seen, s, np.inf).min(axis=1), s.max(axis=1)
        s = np.where(seen, s, (2 * low - high)[:, None])
    return s - s.mean(axis=1, keepdims=True)


def _softmax(z: Floats) -> Floats:
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)
