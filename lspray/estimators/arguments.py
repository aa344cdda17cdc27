"""The estimators' constructors and the checks of their arguments. Each estimator's docstring says what they mean.

Nothing here imports scikit-learn or numba, so a sweep file is checked without waiting for either.
"""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from lspray.errors import InputError, check_choice
from lspray.estimators.weights import check_weights
from lspray.models.setting import Setting
from lspray.support.algorithms import CUTS, DECODERS, LATENT_SOLVERS, LEARNERS, SOLVERS


def check_count(name: str, value: Any) -> None:
    """Raise `InputError` unless `value` is 1, 2, 3, …."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more; got {value!r}")


def check_positive(name: str, value: Any) -> None:
    """Raise `InputError` unless 0 < `value` < inf."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0; got {value!r}")


def _check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false; got {value!r}")


def setting_of(estimator: Any) -> Setting:
    """The estimator's (ε_y, a, b)."""
    return Setting.of(estimator.epsilon_y, estimator.epsilon_h, estimator.alpha, estimator.beta)


def _check_seed(random_state: Any) -> None:
    seed = isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
    if not (seed or random_state is None or isinstance(random_state, np.random.RandomState)):
        kinds = "a whole number from 0 to 2**32 - 1, a RandomState or None"
        raise InputError(f"random_state must be {kinds}; got {random_state!r}")


def generator_of(random_state: Any) -> np.random.Generator:
    """None is seed 0, so that a fit is a function of its inputs."""
    _check_seed(random_state)
    given = isinstance(random_state, np.random.RandomState)
    return np.random.default_rng((random_state if given else np.random.RandomState(random_state or 0)).randint(2**31))


@dataclass(repr=False, eq=False)
class _Arguments:
    C: float = 1.0
    _: KW_ONLY
    epsilon_y: float = 0.01
    epsilon_h: float = 1.0
    alpha: float = 2.0
    beta: float = 0.5
    loss: str = "zero_one"
    fit_intercept: bool = True
    solver: str = "cccp"
    learner: str = "frank_wolfe"
    tol: float = 1e-4
    max_iter: int = 2000
    random_state: Any = 0

    _LOSSES: ClassVar[Collection[str]] = ("zero_one", "none")
    _SOLVERS: ClassVar[Collection[str]] = SOLVERS

    def check_arguments(self) -> None:
        """Raise `InputError` for a constructor argument that is wrong whatever the data."""
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        _check_flag("fit_intercept", self.fit_intercept)
        check_choice("loss", self.loss, self._LOSSES)
        check_choice("solver", self.solver, self._SOLVERS)
        check_choice("learner", self.learner, LEARNERS)
        _check_seed(self.random_state)
        setting_of(self)


@dataclass(repr=False, eq=False, kw_only=True)
class _ClassifierArguments(_Arguments):
    cost_matrix: Any = None
    class_weight: Any = None

    def check_arguments(self) -> None:
        super().check_arguments()
        check_weights(self.class_weight, self.loss, self.cost_matrix)


@dataclass(repr=False, eq=False, kw_only=True)
class LatentArguments(_ClassifierArguments):
    """Those of `LatentClassifier`."""

    background_class: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    _SOLVERS = LATENT_SOLVERS

    def check_arguments(self) -> None:
        super().check_arguments()
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be a whole number other than 0; got {self.n_jobs!r}")


@dataclass(repr=False, eq=False)
class PooledArguments:
    """Those of `LatentSurvival`, which any estimator of a single pooled score has."""

    C: float = 1.0
    _: KW_ONLY
    epsilon_h: float = 1.0
    alpha: float = 2.0
    beta: float = 0.5
    tol: float = 1e-4
    max_iter: int = 2000

    # There is no outer sum to sharpen, and one solver.
    epsilon_y: ClassVar[float] = 1.0
    solver: ClassVar[str] = "cccp"

    def check_arguments(self) -> None:
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_count("max_iter", self.max_iter)
        setting_of(self)


@dataclass(repr=False, eq=False, kw_only=True)
class RegressorArguments(PooledArguments):
    """Those of `LatentRegressor`."""

    loss: str = "squared"
    huber_delta: float = 1.0
    fit_intercept: bool = True

    def check_arguments(self) -> None:
        super().check_arguments()
        check_positive("huber_delta", self.huber_delta)
        _check_flag("fit_intercept", self.fit_intercept)
        check_choice("loss", self.loss, ("squared", "huber"))


@dataclass(repr=False, eq=False, kw_only=True)
class HiddenChainArguments(_ClassifierArguments):
    """Those of `HiddenChainClassifier`."""

    hidden_states: int = 3

    def check_arguments(self) -> None:
        super().check_arguments()
        check_count("hidden_states", self.hidden_states)


@dataclass(repr=False, eq=False, kw_only=True)
class ChainArguments(_Arguments):
    """Those of `ChainCRF`."""

    epsilon_y: float = 1.0
    hidden_states: int = 1
    loss: str = "hamming"
    max_iter: int = 1000

    _LOSSES = ("hamming", "none")

    def check_arguments(self) -> None:
        super().check_arguments()
        check_count("hidden_states", self.hidden_states)


@dataclass(repr=False, eq=False, kw_only=True)
class GraphArguments(ChainArguments):
    """Those of `GraphCRF`."""

    inference: str = "auto"
    inference_iter: int = 10
    submodular: bool = False

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("inference", self.inference, DECODERS)
        check_count("inference_iter", self.inference_iter)
        _check_flag("submodular", self.submodular)
        if self.inference in CUTS and not self.submodular:
            raise InputError(f"inference={self.inference!r} needs submodular=True, or learnt edges may not suit a cut")
