"""Regression with a hidden choice among candidates."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from lspray.errors import InputError
from lspray.estimators import common
from lspray.estimators.arguments import RegressorArguments, setting_of
from lspray.estimators.latent_input import checked_candidates, one_label_each
from lspray.estimators.pooled import PooledScorer
from lspray.estimators.weights import loss_weights_of
from lspray.models.base import Vector
from lspray.models.candidates.regression import RegressionProblem
from lspray.models.candidates.standardised import standardised_candidates
from lspray.models.rescaled import Rescaled


class LatentRegressor(RegressorArguments, RegressorMixin, PooledScorer):
    """Predict a number for examples that each have several candidate feature vectors, with the deciding one hidden.

    The prediction is S, which pools the candidates' scores s(h) = w·x_h as in `LatentClassifier`. X is as for that
    class, and neither X nor y is rescaled. With one candidate the model is ridge regression. Training minimises J:

        J = ½‖w‖² + (C/n) Σ_i c_i ℓ(S_i − y_i)

    Parameters
    ----------
    C : float
        The weight of the mean loss against ½‖w‖². Ridge's alpha is n/C.
    epsilon_h, alpha, beta : float
        The temperature over candidates, in the units of y, and the orders of the entropy. `epsilon_h=0` is the max,
        a large `epsilon_h` the mean, and `alpha + beta < 1` leans towards the minimum.
    loss : "squared" or "huber"
        ℓ(r) = r²/2; or that up to |r| = `huber_delta`, and a straight line beyond.
    huber_delta : float
        In the units of y.
    fit_intercept : bool
        The intercept is penalised like the other weights, so centre a y that is far from 0.
    tol : float
        Training ends when quasi-Newton steps gain less than tol·J.
    max_iter : int
        The most steps at each of the settings through which training moves towards the one that was asked for.

    Attributes
    ----------
    coef_ : (D,) array
        The weight of each feature in a candidate's score.
    intercept_ : float
        The number that is added to every candidate's score.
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

    objective_: float
    history_: list[float]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_arguments()
        x = checked_candidates(self, X, reset=True)
        targets, loss_weights = numbers(one_label_each(y, len(x))), loss_weights_of(sample_weight, len(x))
        # The same problem in units of y's spread, for which the solver's tolerances and continuation are made.
        unit = math.sqrt(loss_weights @ (targets - loss_weights @ targets) ** 2) or abs(targets[0]) or 1.0
        setting = setting_of(self)
        setting = setting._replace(a=setting.a * unit, b=setting.b * unit)
        labelled = targets / unit, loss_weights, self.huber_delta / unit if self.loss == "huber" else math.inf
        if standardised := standardised_candidates(x):
            copy, scaling = standardised
            places = np.arange(x.n_features + 1)[None]
            problem = RegressionProblem(copy, *labelled, True)
            rescaled = Rescaled(problem, scaling, places, self.fit_intercept, float(self.C))
            w = unit * rescaled.weights(common.train(self, rescaled, setting, polish=rescaled.convex))
            self.centre_ = rescaled.scaling.centre
        else:
            problem = RegressionProblem(x, *labelled, bool(self.fit_intercept))
            w = unit * common.train(self, problem, setting, polish=problem.convex)
        self.coef_, self.intercept_ = w[:-1], float(w[-1])
        self.objective_, self.history_ = self.objective_ * unit**2, [value * unit**2 for value in self.history_]
        return self


def numbers(y: Any) -> Vector:
    try:
        targets = np.asarray(y, np.float64)
    except (TypeError, ValueError):
        raise InputError("y must hold numbers; for classes, use LatentClassifier") from None
    for i in np.flatnonzero(~(np.abs(targets) < 1e150))[:1]:
        raise InputError(f"y has NaN, infinity or too large a value at position {i}")
    return targets
