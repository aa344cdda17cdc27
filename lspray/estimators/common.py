"""What the estimators share: encoding labels, and running the solver."""

import math
import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets

from lspray.errors import InputError
from lspray.estimators.arguments import generator_of
from lspray.learners.cccp import Descent, Path, Solution, boosted_cccp, descend_on_sketches
from lspray.learners.hinge import hinge_cccp
from lspray.learners.paper import paper_cccp
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.rescaled import LARGE, Rescaled
from lspray.models.setting import Setting

# A fit in other coordinates replaces a converged one only if J is lower by this fraction. Local minima differ anyway.
_CONVEX_GAIN, _LOCAL_GAIN = 0.005, 0.05
_FAR = 1e4  # spreads from 0, beyond which float32 cannot tell J of the features as given


class Retry(NamedTuple):
    """The problem of ill-scaled features, in coordinates that suit it, and the start there."""

    problem: Rescaled
    start: Vector


def encode_labels(labels: Any) -> tuple[NDArray[Any], Index]:
    """The sorted classes of a flat array of labels, and each label's position among them."""
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise InputError(f"y must hold labels of one type that can be sorted; it has {kinds}") from None
    if classes.dtype.kind in "fc":
        if not np.isfinite(classes).all():
            raise InputError(f"y has NaN or infinity at position {np.argmin(np.isfinite(labels))}")
        try:
            check_classification_targets(classes)
        except ValueError as error:
            raise InputError(f"y: {error}") from None
    if len(classes) < 2:
        raise InputError(f"y needs two classes or more, but has {len(classes)} class: {classes.tolist()}")
    return classes, codes.astype(np.int64, copy=False)


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Gives each class a score S, and predicts argmax_y S(y)."""

    @abstractmethod
    def class_scores(self, X: Any) -> Vector:
        """S, (n, K)."""

    def decision_function(self, X: Any) -> Vector:
        """S, or for two classes S of the second less S of the first, (n,)."""
        S = self.class_scores(X)
        return S[:, 1] - S[:, 0] if len(self.classes_) == 2 else S

    def predict(self, X: Any) -> NDArray[Any]:
        """(n,) the class with the highest S."""
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def _codes(self, labels: NDArray[Any]) -> Index:
        positions = {label: k for k, label in enumerate(self.classes_.tolist())}
        try:
            return np.array([positions[label] for label in labels.tolist()])
        except KeyError as error:
            raise InputError(f"y has {error}, which is not among the classes {list(positions)}") from None


def _solve(estimator: Any, problem: Any, setting: Setting, start: Vector, polish: bool, path: Path) -> Solution:
    C, tol, max_iter = float(estimator.C), float(estimator.tol), int(estimator.max_iter)
    if estimator.solver == "paper":
        return paper_cccp(problem, setting, C, start, tol, max_iter, path)
    if estimator.solver == "streamed":
        return descend_on_sketches(problem, setting, C, start, tol, max_iter, path)
    if setting.epsilon_y > 0 or not (problem.convex or setting.is_max):
        return boosted_cccp(problem, setting, C, start, tol, max_iter, polish, path)
    passes = 0
    if not problem.convex:
        continued = Descent(problem, setting, C, start, max_iter, path).solution(False)
        start, passes = continued.w, continued.n_passes
    rng = generator_of(estimator.random_state)
    fit = hinge_cccp(problem, setting, C, start, estimator.learner, tol, max_iter, rng)
    return Solution(fit.w, fit.objective, fit.history, fit.converged, passes + fit.n_passes)


def train(
    estimator: Any,
    problem: Any,
    setting: Setting,
    start: Vector | None = None,
    polish: bool = False,
    retry: Retry | None = None,
    path: Path = None,
) -> Vector:
    """Run the estimator's solver from `start` (default 0), `conclude`, and return the flat weights.

    At ε_y = 0, with nothing hidden or with S = max_h s, `problem` must be a `HingeProblem`.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # a line search may overshoot, and then steps back
        solution = _solve(estimator, problem, setting, np.zeros(problem.size) if start is None else start, polish, path)
    return conclude(estimator, solution, setting, retry)


def conclude(estimator: Any, solution: Any, setting: Setting, retry: Retry | None) -> Vector:
    """`record` the solution, or that of `retry` where it shows that the first had stalled. Returns the weights."""
    vars(estimator).pop("centre_", None)
    if retry is None:
        record(estimator, solution)
        return solution.w
    (problem, start), C, tol = retry, float(estimator.C), float(estimator.tol)
    with np.errstate(over="ignore", invalid="ignore"):
        second = boosted_cccp(problem, setting, C, start, tol, int(estimator.max_iter))
    needed = (_CONVEX_GAIN if problem.convex else _LOCAL_GAIN) * second.objective + C * tol
    far = (abs(problem.scaling.centre) > _FAR * problem.scaling.spread).any()
    if (far and second.converged) or not solution.objective <= second.objective + needed * solution.converged:
        solution = second._replace(w=problem.weights(second.w), n_passes=solution.n_passes + second.n_passes)
        estimator.centre_ = problem.scaling.centre
    sizes = problem.scaling.sizes
    cause = f"feature {sizes.argmax()} has values of about {sizes.max():.0e}, so standardise the features"
    record(estimator, solution, cause if sizes.max() > LARGE else None)
    return solution.w


def centred(estimator: Any, data: Any) -> tuple[Any, Vector]:
    """The examples less the estimator's `centre_`, if it has one, and the intercepts that give the same scores.

    Far from 0, a score is a small difference of large products, which float32 would lose.
    """
    if not hasattr(estimator, "centre_") or sparse.issparse(data.rows):
        return data, estimator.intercept_
    centre, width = estimator.centre_, data.rows.shape[1]
    if not centre.any() or (centre.reshape(-1, width) != centre[:width]).any():  # windows that were cut otherwise
        return data, estimator.intercept_
    rows = data.rows - centre[:width].astype(np.float32)
    return replace(data, rows=rows), estimator.intercept_ + estimator.coef_ @ centre


def record(estimator: Any, solution: Any, advice: str | None = None) -> None:
    """Set objective_, history_, converged_, n_passes_ and n_iter_ from a `Solution` or a `HingeFit`."""
    if not math.isfinite(solution.objective):
        raise InputError("the objective overflowed; scale the features down, or lower C")
    estimator.objective_ = float(solution.objective)
    estimator.history_ = [float(value) for value in solution.history]
    estimator.converged_ = bool(solution.converged)
    estimator.n_passes_ = int(solution.n_passes)
    estimator.n_iter_ = max(len(solution.history) - 1, 1)
    if not solution.converged:
        advice = advice or "raise max_iter or tol, lower C, or standardise the features"
        message = f"{type(estimator).__name__} did not converge in max_iter={estimator.max_iter} steps; {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
