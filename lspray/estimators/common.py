"""What the estimators share: checking arguments, encoding labels, weights and costs, and running the solver."""

import math
import warnings
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets

from lspray.errors import InputError, suggest
from lspray.learners.cccp import Descent, Solution, boosted_cccp
from lspray.learners.hinge import LEARNERS, hinge_cccp
from lspray.learners.paper import paper_cccp
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.models.setting import Setting

SOLVERS = ("cccp", "paper")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}; {suggest(str(value), choices)}")


def check_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more; got {value!r}")


def check_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0; got {value!r}")


def check_arguments(estimator: Any, losses: Collection[str]) -> Setting:
    """Check the constructor arguments that every estimator has, and return their setting."""
    for name in "C", "tol":
        check_positive(name, getattr(estimator, name))
    check_count("max_iter", estimator.max_iter)
    if not isinstance(estimator.fit_intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be true or false; got {estimator.fit_intercept!r}")
    for name, choices in ("loss", losses), ("solver", SOLVERS), ("learner", LEARNERS):
        check_choice(name, getattr(estimator, name), choices)
    return setting_of(estimator)


def setting_of(estimator: Any) -> Setting:
    return Setting.of(estimator.epsilon_y, estimator.epsilon_h, estimator.alpha, estimator.beta)


def generator_of(random_state: Any) -> np.random.Generator:
    """None is seed 0, so that a fit is a function of its inputs."""
    try:
        return np.random.default_rng(check_random_state(random_state or 0).randint(2**31))
    except ValueError as error:
        raise InputError(f"random_state: {error}") from None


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


def _nonnegative(name: str, values: Any, shape: tuple[int, ...]) -> Vector:
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, of shape {shape}") from None
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}; got {array.shape}")
    if len(wrong := np.argwhere(~np.isfinite(array) | (array < 0))):
        raise InputError(f"{name}{wrong[0].tolist()} must be finite and 0 or more; got {array[tuple(wrong[0])]}")
    return array


def shares_of(sample_weight: Any, n: int) -> Vector:
    """(n,) the sample weights over their sum."""
    weights = np.ones(n) if sample_weight is None else _nonnegative("sample_weight", sample_weight, (n,))
    if not weights.any():
        raise InputError("sample_weight is zero for every example")
    return weights / weights.sum()


def class_weights(class_weight: Any, classes: NDArray[Any], codes: Index, shares: Vector) -> Vector:
    """(K,) from None, "balanced" or a mapping. Example i's weight in the risk is `shares[i]` times its class's."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        check_choice("class_weight, unless it maps labels to weights,", class_weight, ["balanced"])
        mass = np.bincount(codes, shares, len(classes))
        return np.divide(1 / np.count_nonzero(mass), mass, out=np.zeros(len(classes)), where=mass > 0)
    labels = classes.tolist()
    # A fold may lack a class that is given a weight. That is a slip of the pen only if another class goes without.
    if (unknown := [key for key in class_weight if key not in labels]) and any(k not in class_weight for k in labels):
        raise InputError(f"class_weight names {unknown[0]!r}, which is not among the classes {labels}")
    return _nonnegative("class_weight", [class_weight.get(label, 1.0) for label in labels], (len(labels),))


def costs_of(loss: str, cost_matrix: Any, n_classes: int) -> Vector:
    """Δ, (K, K), with the true class by row."""
    if cost_matrix is None:
        return (1 - np.eye(n_classes)) * (loss != "none")
    if loss == "none":
        raise InputError("loss='none' leaves no place for a cost_matrix")
    costs = _nonnegative("cost_matrix", cost_matrix, (n_classes, n_classes))
    if len(wrong := np.flatnonzero(costs.diagonal())):
        raise InputError(f"cost_matrix[{wrong[0]}, {wrong[0]}] must be 0: a right answer costs nothing")
    return costs


def check_weights(class_weight: Any, loss: str, cost_matrix: Any) -> None:
    """What can be checked of `class_weight` and `cost_matrix` before the classes are known."""
    named = np.fromiter(class_weight if isinstance(class_weight, Mapping) else [0], object)
    class_weights(class_weight, named, np.zeros(1, np.int64), np.ones(1))
    costs_of(
        loss, cost_matrix, len(cost_matrix) if isinstance(cost_matrix, list | tuple) or np.ndim(cost_matrix) else 2
    )


def _solve(estimator: Any, problem: Any, setting: Setting, start: Vector, polish: bool) -> Solution:
    C, tol, max_iter = float(estimator.C), float(estimator.tol), int(estimator.max_iter)
    if estimator.solver == "paper":
        return paper_cccp(problem, setting, C, start, tol, max_iter)
    if setting.epsilon_y > 0 or not (problem.convex or setting.is_max):
        return boosted_cccp(problem, setting, C, start, tol, max_iter, polish)
    passes = 0
    if not problem.convex:
        continued = Descent(problem, setting, C, start, max_iter).solution(False)
        start, passes = continued.w, continued.n_passes
    rng = generator_of(estimator.random_state)
    fit = hinge_cccp(problem, setting, C, start, estimator.learner, tol, max_iter, rng)
    return Solution(fit.w, fit.objective, fit.history, fit.converged, passes + fit.n_passes)


def train(estimator: Any, problem: Any, setting: Setting, start: Vector | None = None, polish: bool = False) -> Vector:
    """Run the estimator's solver from `start` (default 0), `record` the outcome, and return the flat weights.

    At ε_y = 0, with nothing hidden or with S = max_h s, `problem` must be a `HingeProblem`.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # a line search may overshoot, and then steps back
        solution = _solve(estimator, problem, setting, np.zeros(problem.size) if start is None else start, polish)
    record(estimator, solution)
    return solution.w


def record(estimator: Any, solution: Any) -> None:
    """Set objective_, history_, converged_, n_passes_ and n_iter_ from a `Solution` or a `HingeFit`."""
    if not math.isfinite(solution.objective):
        raise InputError("the objective overflowed; scale the features down, or lower C")
    estimator.objective_ = float(solution.objective)
    estimator.history_ = [float(value) for value in solution.history]
    estimator.converged_ = bool(solution.converged)
    estimator.n_passes_ = int(solution.n_passes)
    estimator.n_iter_ = max(len(solution.history) - 1, 1)
    if not solution.converged:
        advice = "raise max_iter or tol, lower C, or standardise the features"
        message = f"{type(estimator).__name__} did not converge in max_iter={estimator.max_iter} steps; {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
