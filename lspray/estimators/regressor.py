"""Regression with a hidden choice among candidates."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lspray.errors import InputError
from lspray.estimators import common
from lspray.estimators.arguments import RegressorArguments, setting_of
from lspray.estimators.latent_input import checked_candidates, one_label_each
from lspray.estimators.weights import shares_of
from lspray.models.base import Vector
from lspray.models.candidates.problem import score
from lspray.models.candidates.regression import RegressionProblem
from lspray.models.inputs import Index
from lspray.models.rescaled import Rescaled, Scaling, is_ill_scaled


class LatentRegressor(RegressorArguments, RegressorMixin, BaseEstimator):
    """Predicts a number for examples that each have candidate feature vectors, with the deciding one hidden.

    The prediction is S, which sums up the scores s(h) = w·x_h as in `LatentClassifier`. X is (n, D), (n, H, D), a list
    of (H_i, D) or `Candidates`. Neither X nor y is rescaled. With one candidate it is ridge regression. It minimises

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
        The most steps at each setting of the continuation.

    Attributes
    ----------
    coef_, intercept_ : (D,) and float
    objective_ : float
    history_ : list of float
        The objective after each step at the target setting. It never rises.
    converged_ : bool
    n_iter_, n_passes_ : int
        The steps in `history_`, and all passes over the data.
    """

    objective_: float
    history_: list[float]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_arguments()
        x = checked_candidates(self, X, reset=True)
        targets, shares = numbers(one_label_each(y, len(x))), shares_of(sample_weight, len(x))
        # The same problem in units of y's spread, for which the solver's tolerances and continuation are made.
        unit = math.sqrt(shares @ (targets - shares @ targets) ** 2) or abs(targets[0]) or 1.0
        setting = setting_of(self)
        setting = setting._replace(a=setting.a * unit, b=setting.b * unit)
        labelled = targets / unit, shares, self.huber_delta / unit if self.loss == "huber" else math.inf
        if is_ill_scaled(x.rows):
            scaling, places = Scaling.of(x.rows), np.arange(x.n_features + 1)[None]
            standardised = RegressionProblem(replace(x, rows=scaling.applied(x.rows)), *labelled, True)
            rescaled = Rescaled(standardised, scaling.tiled(x.parts), places, self.fit_intercept, float(self.C))
            w = unit * rescaled.weights(common.train(self, rescaled, setting, polish=rescaled.convex))
            self.centre_ = rescaled.scaling.centre
        else:
            problem = RegressionProblem(x, *labelled, bool(self.fit_intercept))
            w = unit * common.train(self, problem, setting, polish=problem.convex)
        self.coef_, self.intercept_ = w[:-1], float(w[-1])
        self.objective_, self.history_ = self.objective_ * unit**2, [value * unit**2 for value in self.history_]
        return self

    def predict(self, X: Any) -> Vector:
        """S, (n,)."""
        return self._score(X)[0]

    def predict_latent(self, X: Any) -> Index:
        """(n,) the deciding candidate: that of the highest score, or of the lowest if S leans towards the minimum."""
        return self._score(X, choose=True)[1]

    def _score(self, X: Any, choose: bool = False) -> tuple[Vector, Index]:
        check_is_fitted(self, "coef_")
        x, intercept = common.centred(self, checked_candidates(self, X, reset=False))
        setting = setting_of(self)
        sign = -1.0 if choose and setting.a + setting.b < 0 else 1.0
        # S moves with the intercept, which is added afterwards to keep its digits.
        S, chosen = score(x, sign * np.append(self.coef_, 0.0)[None], setting, choose)
        return S[:, 0] + intercept, chosen.ravel()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def numbers(y: Any) -> Vector:
    try:
        targets = np.asarray(y, np.float64)
    except (TypeError, ValueError):
        raise InputError("y must hold numbers; for classes, use LatentClassifier") from None
    for i in np.flatnonzero(~(np.abs(targets) < 1e150))[:1]:
        raise InputError(f"y has NaN, infinity or too large a value at position {i}")
    return targets
