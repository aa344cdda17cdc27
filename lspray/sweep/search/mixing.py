"""An ensemble's weights, from its candidates' out-of-fold predictions.

The weights are the most probable ones under a prior that favours equal weights. On a few dozen examples that prior
keeps them from following the noise, and on thousands it has no say.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from lspray.metrics.sampling import even_sample
from lspray.metrics.survival import partial_likelihood_losses

MIXING_VERSION = 3  # raise it with any change that moves an ensemble's result
_PRIOR_EXAMPLES = 2  # the prior counts for as much as this many examples, shared equally among the candidates
_MOST_ROWS, _MOST_ROWS_TO_SHARPEN = 50_000, 5000
_LEAST_WEIGHT = 0.01
_STEP = 1e-6  # of the finite differences
_SHARPNESSES = np.geomspace(1, 4, 15)


def mix_weights(tables: Sequence[np.ndarray], labels: np.ndarray, most: int, repeats: int = 1) -> dict[int, float]:
    """Return weights for at most `most` of the tables, by position and heaviest first. They add up to 1.

    The tables hold probabilities, predicted numbers or risks. Each example occurs in them `repeats` times.
    """
    rows = even_sample(len(labels), _MOST_ROWS)
    parts, losses_of = _parts_and_loss([table[rows] for table in tables], labels[rows])
    count = len(tables)
    prior = _PRIOR_EXAMPLES / count * repeats * len(rows) / len(labels)

    def objective_and_gradient(logits: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = log_softmax(np.vstack([logits, logits + _STEP * np.eye(count)]), axis=1)
        values = losses_of(np.exp(log_weights) @ parts) - prior * log_weights.sum(axis=1)
        return values[0], (values[1:] - values[0]) / _STEP

    found = minimize(objective_and_gradient, np.zeros(count), jac=True, method="L-BFGS-B", options={"gtol": 1e-3})
    weights = softmax(found.x).round(3)  # so that the last digits of a processor's arithmetic change nothing
    heaviest, *others = np.argsort(-weights, kind="stable")[:most].tolist()
    kept = [heaviest, *(i for i in others if weights[i] >= _LEAST_WEIGHT)]
    return {i: float(weights[i] / weights[kept].sum()) for i in kept}


def sharpness(tables: Sequence[np.ndarray], weights: Sequence[float], labels: np.ndarray) -> float:
    """Return the power to which each member's probabilities are best raised, and renormalised, before they are mixed.

    The mean of calibrated probabilities is less sure than it should be. The targets are softened, as in calibration.
    """
    rows = even_sample(len(labels), _MOST_ROWS_TO_SHARPEN)
    logs = np.log([table[rows] for table in tables])
    classes = logs.shape[2]
    doubt = 1 / (len(rows) + classes)
    targets = np.where(labels[rows, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
    losses = [
        -np.vdot(targets, np.log(np.tensordot(weights, softmax(power * logs, axis=2), 1))) for power in _SHARPNESSES
    ]
    return float(_SHARPNESSES[np.argmin(np.round(losses, 6))])


def _parts_and_loss(
    tables: list[np.ndarray], labels: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Return what is mixed, as (candidates, labels), and the negative log-likelihood of each row of such mixes."""
    if labels.dtype.names:  # events and times, for which the tables are calibrated risks
        return np.array(tables, np.float64), lambda mixes: partial_likelihood_losses(mixes, labels)
    if labels.dtype.kind == "f":
        errors = np.array([table - labels for table in tables], np.float64)
        # Of normal errors whose variance is their mean square.
        return errors, lambda mixes: len(labels) / 2 * np.log(np.mean(mixes**2, axis=1) + 1e-300)
    of_true_class = np.array([table[np.arange(len(labels)), labels] for table in tables], np.float64)
    return of_true_class, lambda mixes: -np.log(mixes).sum(axis=1)
