"""A structured SVM for a model of the user's own."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lspray.errors import InputError, check_choice
from lspray.estimators import common
from lspray.estimators.arguments import check_count, check_positive, generator_of
from lspray.estimators.weights import loss_weights_of
from lspray.learners.hinge import LEARNERS, minimize_hinge
from lspray.models.custom import CustomOracle, check_model, loss_of, read_only


@dataclass(repr=False, eq=False)
class StructuredSVM(BaseEstimator):
    """Train a structured SVM for any kind of output, which you describe with an object of your own.

    X and y are lists of whatever `model` understands. Training minimises J:

        J = ½‖w‖² + (C/n) Σ_i max_y [Δ(y_i, y) + w·φ(x_i, y) − w·φ(x_i, y_i)]

    Parameters
    ----------
    model : object
        It has three methods. `joint_features(x, y)` is φ, a vector of one length for all examples, dense or sparse.
        `loss(truth, y)` is Δ: never negative, and 0 for the truth. `decode(x, w, truth)` is the y with the highest
        w·φ(x, y), plus Δ(truth, y) unless `truth` is None.
    C : float
        The weight of the mean loss per example, against ½‖w‖².
    learner : {"frank_wolfe", "cutting_plane", "subgradient"}
        The algorithm that minimises J.
    tol : float
        A fit has converged when its duality gap is at most C·tol.
    max_iter : int
        The limit on the learner's iterations.
    random_state : int
        Seeds the order in which the examples are visited.

    Attributes
    ----------
    coef_ : array
        The weights w, with one for each entry of φ.
    gap_ : float
        The duality gap. If `decode` is exact, no weights have an objective below `objective_ - gap_`.
    objective_ : float
        The value of J at the end of training.
    history_ : list of float
        The values of J along the way.
    converged_ : bool
        Whether training met `tol` before it reached `max_iter`.
    n_passes_ : int
        How many times `decode` was called for each example.
    """

    model: Any
    C: float = 1.0
    _: KW_ONLY
    learner: str = "frank_wolfe"
    tol: float = 1e-3
    max_iter: int = 1000
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from examples `X` and an output for each."""
        check_model(self.model)
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_choice("learner", self.learner, LEARNERS)
        (X, y), rng = _paired(X, y), generator_of(self.random_state)
        oracle = CustomOracle(self.model, X, y, loss_weights_of(sample_weight, len(X)))
        fit = minimize_hinge(oracle, self.C, self.learner, self.tol, self.max_iter, rng)
        common.record(self, fit)
        self.coef_, self.gap_ = fit.w, fit.gap
        return self

    def predict(self, X: Any) -> list[Any]:
        """The output of each example that has the highest score."""
        check_is_fitted(self, "coef_")
        return [self.model.decode(x, read_only(self.coef_), None) for x in _listed("X", X)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean of the model's loss, so that higher is better."""
        X, y = _paired(X, y)
        losses = [loss_of(self.model, y[i], found, i) for i, found in enumerate(self.predict(X))]
        return 0.0 - float(np.dot(loss_weights_of(sample_weight, len(X)), losses))


def _listed(name: str, examples: Any) -> list[Any]:
    if isinstance(examples, dict | str) or hasattr(examples, "columns") or not np.iterable(examples):
        raise InputError(f"{name} must be a list or an array with an item per example; got {type(examples).__name__}")
    return list(examples)


def _paired(X: Any, y: Any) -> tuple[list[Any], list[Any]]:
    X, y = _listed("X", X), _listed("y", y)
    if len(X) != len(y) or not X:
        raise InputError(f"X and y must have the same number of examples, 1 or more; got {len(X)} and {len(y)}")
    return X, y
