"""The chain's risk, bound and hinge oracle against enumeration."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from lspray.estimators.sequences import pack
from lspray.estimators.structured import by_label
from lspray.learners.certificate import hinge_risk
from lspray.models.chain.passes import forward_backward
from lspray.models.chain.problem import ChainProblem
from lspray.models.nodes.rows import all_scores, frozen, pull_back, rows_of, unpack
from lspray.models.setting import Setting
from tests.models.chain import twin


class Case:
    def __init__(self, hidden, K=3, lengths=(1, 3, 2), form=np.asarray, miss=1.0, spread=1.0):
        rng = np.random.default_rng(K + hidden)
        self.X = [(rng.normal(size=(T, 4)) * (rng.random((T, 4)) < 0.7)).astype(np.float32) for T in lengths]
        self.Y, self.loss_weights = [rng.integers(K, size=T) for T in lengths], rng.dirichlet(np.ones(len(lengths)))
        data = pack([form(x) for x in self.X])
        self.problem = ChainProblem(data, np.concatenate(self.Y), self.loss_weights, (hidden, K), miss, True)
        self.w, self.other = spread * rng.normal(size=(2, self.problem.size))

    def risk(self, w, setting):
        rows, K = self.problem.rows, self.problem.n_labels
        weights = *by_label(rows, w, K), w[rows.size :].reshape(K, K)
        return twin.chain_risk(self.X, self.Y, self.loss_weights, *weights, setting, self.problem.miss)

    def check(self, setting, tolerance=1e-4):
        value, gradient = self.problem.risk(setting)(self.w)
        assert value == pytest.approx(self.risk(self.w, setting), rel=1e-5)
        twin.check_gradient(lambda w: self.risk(w, setting), self.w, gradient, tolerance)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("miss", [0.0, 1.0])
@pytest.mark.parametrize("epsilon", [0.0, 0.001, 0.1, 1.0, 5.0])
def test_plain_risk_equals_enumeration(epsilon, miss, form):
    Case(1, form=form, miss=miss, lengths=(1, 4, 2)).check(Setting(epsilon, 1.5, 0.5))


@pytest.mark.parametrize("epsilon", [0.0, 0.05, 1.0])
def test_more_labels_than_lanes(epsilon):
    Case(1, K=17, lengths=(2, 1)).check(Setting(epsilon, 1.5, 0.5))


@pytest.mark.parametrize("pair", twin.PAIRS)
@pytest.mark.parametrize("epsilon", [0.0, 0.5])
def test_hidden_risk_equals_enumeration(epsilon, pair):
    Case(3, K=2).check(Setting(epsilon, *pair))


@pytest.mark.parametrize("pair", [(1.5, 0.5), (1, 0), (0.5, -0.4), (np.inf, 0)])
def test_the_bound_touches_the_risk_and_is_convex_above_it(pair):
    case, setting = Case(3), Setting(0.5, *pair)
    risk, bound = case.problem.risk(setting), case.problem.bound(setting, case.w)
    for touching, exact in zip(bound(case.w), risk(case.w), strict=True):
        np.testing.assert_allclose(touching, exact, atol=1e-5)
    value, gradient = bound(case.other)
    assert value > risk(case.other)[0] + 0.01
    assert bound(case.w)[0] > value + gradient @ (case.w - case.other)
    twin.check_gradient(lambda w: bound(w)[0], case.other, gradient, 5e-3, step=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("hidden", [1, 3])
def test_the_oracle_is_the_bound_at_zero_temperature(hidden, form):
    case, setting = Case(hidden, form=form), Setting(0.0, np.inf, 0.0)
    oracle, gradient = case.problem.oracle(setting, case.w), np.zeros(case.problem.size)
    assert hinge_risk(oracle, case.w) == pytest.approx(case.risk(case.w, setting))
    value, expected = case.problem.bound(setting, case.w)(case.other)
    assert hinge_risk(oracle, case.other, gradient) == pytest.approx(value, rel=1e-5)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)
    mu, pushed = np.random.default_rng(0).integers(-1, 2, oracle.widths[1]) * 0.5, np.zeros(oracle.size)
    oracle.push(1, mu, 1.0, pushed)
    assert [oracle.norm(1, mu), oracle.norm(1, mu)] == pytest.approx([pushed @ pushed] * 2)


@pytest.mark.parametrize("spread", [1.0, 12.0, 300.0])
def test_a_long_chain_keeps_its_accuracy_at_any_spread_of_scores(spread):
    rng = np.random.default_rng(0)
    unary, transitions = (spread * rng.normal(size=(500, 5))).astype(np.float32), spread * rng.normal(size=(5, 5))
    forward, backward = unary.astype(float), np.zeros(unary.shape)
    for t in range(1, 500):
        forward[t] += logsumexp(forward[t - 1, :, None] + transitions, axis=0)
        backward[-t - 1] = logsumexp(transitions + unary[-t] + backward[-t], axis=1)
    total = logsumexp(forward[-1])
    pairs = np.exp(forward[:-1, :, None] + transitions + (unary + backward)[1:, None] - total)
    value, counts = forward_backward(unary, frozen([0, 500], np.int64), frozen([1], float), transitions, 1.0)
    assert value == pytest.approx(total, rel=1e-6)
    np.testing.assert_allclose(unary, np.exp(forward + backward - total), atol=1e-4)
    np.testing.assert_allclose(counts, pairs.sum(axis=0), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(1, 1, 2), (7, 16, 16), (131, 37, 41)])
def test_the_products_at_awkward_sizes(shape, form):
    (R, D, M), rng = shape, np.random.default_rng(0)
    X, slopes = rng.normal(size=(R, D)).astype(np.float32), rng.normal(size=(R, M)).astype(np.float32)
    slopes[:64, ::3] = 0
    rows = rows_of(form(X), M, fit_intercept=True)
    w, gradient = rng.normal(size=rows.size), np.zeros(rows.size)
    np.testing.assert_allclose(all_scores(rows, w), X @ unpack(rows, w)[0].T + unpack(rows, w)[1], atol=1e-4)
    pull_back(rows, slopes, gradient)
    np.testing.assert_allclose(np.column_stack(unpack(rows, gradient)), slopes.T @ np.c_[X, np.ones(R)], atol=1e-4)
