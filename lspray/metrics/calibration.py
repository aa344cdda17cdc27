"""Class scores into probabilities: p = softmax(slope·s + bias), learnt from out-of-fold scores."""

from typing import Any, NamedTuple

import numpy as np

from lspray.metrics.base import Floats, Index

_MOST_ROWS = 20_000
_LEAST_SLOPE = 1e-3  # in units of the scores' spread; above 0, so that calibration never reorders two classes' examples
_SLOPE_PRIOR, _BIAS_PRIOR = 0.02, 1.0  # precisions
_LEAST = 1e-12


class Calibration(NamedTuple):
    """One slope and a bias for each class are few enough to learn from a few dozen examples."""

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
    """Newton's method on the log loss. Targets are softened as Platt's are, so that separable scores stay modest."""
    step = -(-len(labels) // _MOST_ROWS)
    s, labels = _finite(scores[::step], classes), labels[::step]
    centre = s.mean(axis=0)
    spread = float(np.sqrt(np.mean((s - centre) ** 2)))
    spread = spread if spread > 1e-6 * np.abs(centre).max() else max(np.abs(centre).max(), 1.0)
    s = (s - centre) / spread
    counts = np.bincount(labels, minlength=classes)
    doubt = 1 / (len(labels) + classes)
    targets = np.full(s.shape, doubt / (classes - 1))
    targets[np.arange(len(s)), labels] = 1 - doubt
    prior = np.r_[0, np.log((counts + 0.5) / (counts.mean() + 0.5))]
    w = _newton(s, targets, prior, np.r_[_SLOPE_PRIOR, np.full(classes, _BIAS_PRIOR)])
    if w[0] < _LEAST_SLOPE:
        w = np.r_[_LEAST_SLOPE, prior[1:]]
    slope = float(w[0] / spread)
    return Calibration(slope, tuple((w[1:] - slope * centre).tolist()))


def _newton(s: Floats, targets: Floats, prior: Floats, precision: Floats) -> Floats:
    def loss(w: Floats) -> tuple[float, Floats]:
        p = _softmax(w[0] * s + w[1:])
        return float(precision @ (w - prior) ** 2 / 2 - np.vdot(targets, np.log(p + 1e-300))), p

    w, (value, p) = prior, loss(prior)
    for _ in range(50):
        deviation = s - (p * s).sum(axis=1, keepdims=True)
        hessian = np.diag(precision + np.r_[np.vdot(p, deviation**2), p.sum(axis=0)])
        hessian[1:, 1:] -= p.T @ p
        hessian[0, 1:] = hessian[1:, 0] = (p * deviation).sum(axis=0)
        gradient = precision * (w - prior) + np.r_[np.vdot(p - targets, s), (p - targets).sum(axis=0)]
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-9 * len(s):
            break
        while (tried := loss(w - step))[0] > value and np.abs(step).max() > 1e-12:
            step /= 2
        w, (value, p) = w - step, tried
    return w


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
