"""The three hinge learners on a multiclass SVM, against its quadratic program solved by SciPy."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import optimize

from lspray.errors import InputError
from lspray.learners import cutting_plane, planes
from lspray.learners.hinge import LEARNERS, minimize_hinge

K, C = 4, 20.0


class Multiclass(NamedTuple):
    size: int
    loss_weights: np.ndarray
    widths: np.ndarray
    X: np.ndarray
    y: np.ndarray

    def scores(self, i, w, theta):
        for k in range(K):
            theta[k] = 0.0
            for d in range(self.X.shape[1]):
                theta[k] += self.X[i, d] * w[d * K + k]

    def plane(self, i, theta, mu):
        rival, loss = self.y[i], 0.0
        for k in range(K):
            if k != self.y[i] and 1 + theta[k] - theta[self.y[i]] > loss:
                rival, loss = k, 1 + theta[k] - theta[self.y[i]]
        mu[rival] += 1
        mu[self.y[i]] -= 1
        return loss

    def push(self, i, mu, scale, out):
        for k in range(K):
            for d in range(self.X.shape[1]):
                out[d * K + k] += scale * mu[k] * self.X[i, d]

    def norm(self, i, mu):
        total = 0.0
        for k in range(K):
            for x in self.X[i]:
                total += (mu[k] * x) ** 2
        return total


class Interpreted:
    """The same oracle, but not a tuple."""

    def __init__(self, oracle):
        for name in ("size", "loss_weights", "widths", "scores", "plane", "push", "norm"):
            setattr(self, name, getattr(oracle, name))


@pytest.fixture(scope="module")
def oracle():
    rng = np.random.default_rng(0)
    y = np.arange(16) % K
    loss_weights = rng.random(16) * (np.arange(16) != 5)
    X = rng.normal(size=(16, 3)) + rng.normal(size=(K, 3))[y]
    return Multiclass(3 * K, loss_weights / loss_weights.sum(), np.full(16, K), X, y)


def least(oracle, nonnegative=()):
    n, size, eye = len(oracle.y), oracle.size, np.eye(K)
    rows = [np.r_[np.kron(oracle.X[i], eye[oracle.y[i]] - eye[k]), np.eye(n)[i]] for i in range(n) for k in range(K)]
    return optimize.minimize(
        lambda v: (
            0.5 * v[:size] @ v[:size] + C * oracle.loss_weights @ v[size:],
            np.r_[v[:size], C * oracle.loss_weights],
        ),
        np.r_[np.zeros(size), np.ones(n)],
        jac=True,
        method="SLSQP",
        constraints=optimize.LinearConstraint(rows, (1 - eye[oracle.y]).ravel()),
        bounds=[(0 if j in nonnegative else None, None) for j in range(size + n)],
        tol=1e-12,
    ).fun


def train(oracle, learner, tol=1e-4, max_iter=20000, nonnegative=None):
    return minimize_hinge(oracle, C, learner, tol, max_iter, np.random.default_rng(0), nonnegative)


@pytest.mark.parametrize("nonnegative", [(), (0, 1, 2, 5, 7, 10)])
@pytest.mark.parametrize("learner", LEARNERS)
def test_reaches_the_optimum(oracle, learner, nonnegative):
    tol = 1e-3 if learner == "subgradient" else 1e-6
    fit = train(oracle, learner, tol, nonnegative=nonnegative)
    assert fit.converged
    assert -1e-8 <= fit.objective - least(oracle, nonnegative) <= C * tol
    assert (fit.w[list(nonnegative)] >= 0).all()
    assert fit.history == sorted(fit.history, reverse=True)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_gap_bounds_the_true_one_when_stopped_early(oracle, learner):
    optimum = least(oracle)
    for max_iter in (1, 2, 5):
        fit = train(oracle, learner, max_iter=max_iter)
        assert not fit.converged
        assert 0 < fit.objective - optimum <= fit.gap


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_python_oracle_takes_the_same_steps(oracle, learner):
    compiled, plain = (train(each, learner, max_iter=4) for each in (oracle, Interpreted(oracle)))
    np.testing.assert_allclose(plain.w, compiled.w, atol=1e-9)


@pytest.mark.parametrize("learner", ["frank_wolfe", "cutting_plane"])
def test_planes_are_merged_when_memory_is_short(oracle, learner, monkeypatch):
    monkeypatch.setattr(planes, "BUDGET", 0)
    monkeypatch.setattr(cutting_plane, "BUDGET", 0)
    fit = train(oracle, learner)
    assert fit.converged
    assert -1e-8 <= fit.objective - least(oracle) <= fit.gap + 1e-8


def test_an_unknown_learner_is_named(oracle):
    with pytest.raises(InputError, match="did you mean 'frank_wolfe'"):
        train(oracle, "frankwolfe")
