"""Survival with a hidden choice among candidates."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError
from lspray.estimators import common
from lspray.estimators.arguments import PooledArguments, setting_of
from lspray.estimators.latent_input import checked_candidates
from lspray.estimators.pooled import PooledScorer
from lspray.models.base import Vector
from lspray.models.candidates.cox import CoxProblem
from lspray.models.candidates.standardised import standardised_candidates
from lspray.models.rescaled import Rescaled
from lspray.support.concordance import concordance


class LatentSurvival(PooledArguments, PooledScorer):
    """Fit Cox's model to examples that each have several candidate feature vectors, with the deciding one hidden.

    An example's risk is the logarithm of its relative hazard. The risk is S, which pools the candidates' scores s(h) =
    w·x_h as in `LatentClassifier`. X is as for that class, and is not rescaled. y is a structured array as in
    scikit-survival, which holds whether the event was seen, and then the time. With one candidate this is Cox's model
    with a ridge penalty. Tied events are handled by Efron's method. Training minimises J:

        J = ½‖w‖² − (C/n)·log(the partial likelihood of S)

    Parameters
    ----------
    C : float
        The weight of the mean loss against ½‖w‖². scikit-survival's alpha is n/C.
    epsilon_h, alpha, beta : float
        The temperature over candidates and the orders of the entropy. `epsilon_h=0` is the max, a large `epsilon_h`
        the mean, and `alpha + beta < 1` leans towards the minimum.
    tol : float
        Training ends when quasi-Newton steps gain less than tol·J.
    max_iter : int
        The most steps at each of the settings through which training moves towards the one that was asked for.

    Attributes
    ----------
    coef_ : (D,) array
        The weight of each feature in a candidate's score. For plain rows, these are the log hazard ratios.
    intercept_ : float
        It is 0, because the baseline hazard takes the place of an intercept.
    objective_ : float
        The value of J at the end of training.
    history_ : list of float
        The value of J after each step, leaving out the softer problems with which training starts. It never rises.
    converged_ : bool
        Whether training met `tol` before it reached `max_iter`.
    n_iter_ : int
        The number of steps in `history_`.
    n_passes_ : int
        The number of passes over the data in the whole fit.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self.check_arguments()
        x = checked_candidates(self, X, reset=True)
        events, times = events_and_times(y, len(x))
        if not events.any():
            raise InputError("every example is censored, so there is no event to learn from")
        setting = setting_of(self)
        if standardised := standardised_candidates(x):
            copy, scaling = standardised
            # The likelihood ignores a shift of the features, so only their spreads change the coordinates.
            spreads = scaling._replace(centre=np.zeros(x.n_features))
            places = np.arange(x.n_features + 1)[None]
            rescaled = Rescaled(CoxProblem(copy, events, times), spreads, places, False, float(self.C))
            w = rescaled.weights(common.train(self, rescaled, setting, polish=rescaled.convex))
            self.centre_ = scaling.centre
        else:
            problem = CoxProblem(x, events, times)
            w = common.train(self, problem, setting, polish=problem.convex)
        self.coef_, self.intercept_ = w[:-1], 0.0
        return self

    def score(self, X: Any, y: Any) -> float:
        """Return Harrell's c-index of the predicted risks."""
        risks = self.predict(X)
        return concordance(*events_and_times(y, len(risks)), risks)


def events_and_times(y: Any, n: int) -> tuple[NDArray[np.bool_], Vector]:
    """Check scikit-survival's array for n examples, and return its two fields."""
    names = y.dtype.names if isinstance(y, np.ndarray) and y.ndim == 1 else None
    if names is None or len(names) != 2 or y[names[0]].dtype != bool or y[names[1]].dtype.kind not in "fiu":
        raise InputError(
            "y must be a structured array with two fields, a boolean that is true for an event and then the time;"
            " make one with numpy.rec.fromarrays([died == 1, months], names='event,time')"
        )
    if len(y) != n:
        raise InputError(f"X has {n} examples, but y has {len(y)} outcomes")
    events, times = np.array(y[names[0]]), np.array(y[names[1]], np.float64)
    wrong = np.flatnonzero(~np.isfinite(times) | (times < 0))
    if len(wrong):
        raise InputError(f"a time must be finite and 0 or more, but y has {times[wrong[0]]} at position {wrong[0]}")
    return events, times
