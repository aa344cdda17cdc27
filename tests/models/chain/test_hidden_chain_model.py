"""The hidden chain's risk, bound and hinge oracle against enumeration of every path."""

import numpy as np
import pytest
from scipy.special import logsumexp

from lspray.estimators.sequences import pack
from lspray.estimators.structured import by_label
from lspray.learners.certificate import hinge_risk
from lspray.models.hidden_chain.passes import over_paths
from lspray.models.hidden_chain.problem import HiddenChainProblem
from lspray.models.nodes.rows import frozen
from lspray.models.nodes.secant import Mix
from lspray.models.setting import Setting
from tests.models.chain import twin


class Case:
    def __init__(self, hidden=3, K=3):
        rng = np.random.default_rng(K + hidden)
        self.X = [rng.normal(size=(T, 4)).astype(np.float32) for T in (1, 4, 2, 3)]
        self.y, self.loss_weights = rng.integers(K, size=4), rng.random(4)
        self.costs = rng.random((K, K)) * (1 - np.eye(K))
        self.problem = HiddenChainProblem(pack(self.X), self.y, self.loss_weights, self.costs, hidden, True)
        self.w, self.other = rng.normal(size=(2, self.problem.size))

    def risk(self, w, setting):
        rows, H, K = self.problem.rows, self.problem.hidden, len(self.costs)
        weights = *by_label(rows, w, K), w[rows.size :].reshape(H, H, K).transpose(2, 0, 1)
        return twin.hidden_chain_risk(self.X, self.y, self.loss_weights, *weights, setting, self.costs)

    def check(self, setting):
        value, gradient = self.problem.risk(setting)(self.w)
        assert value == pytest.approx(self.risk(self.w, setting), rel=1e-5)
        twin.check_gradient(lambda w: self.risk(w, setting), self.w, gradient, 1e-4)


@pytest.mark.parametrize("pair", twin.PAIRS)
@pytest.mark.parametrize("epsilon", [0.0, 0.01, 1.0])
def test_risk_equals_enumeration(epsilon, pair):
    Case().check(Setting(epsilon, *pair))


@pytest.mark.parametrize(("hidden", "K"), [(1, 2), (2, 19)])
def test_one_state_and_more_classes_than_lanes(hidden, K):
    Case(hidden, K).check(Setting(2.0, 1.5, 0.5))


@pytest.mark.parametrize("pair", [(1.5, 0.5), (1, 0), (0.5, -0.4), (np.inf, 0)])
def test_the_bound_touches_the_risk_and_is_convex_above_it(pair):
    case, setting = Case(), Setting(0.5, *pair)
    risk, bound = case.problem.risk(setting), case.problem.bound(setting, case.w)
    for touching, exact in zip(bound(case.w), risk(case.w), strict=True):
        np.testing.assert_allclose(touching, exact, atol=2e-5)
    value, gradient = bound(case.other)
    assert value > risk(case.other)[0] + 0.01
    assert bound(case.w)[0] > value + gradient @ (case.w - case.other)
    twin.check_gradient(lambda w: bound(w)[0], case.other, gradient, 5e-3, step=1e-3)


def test_the_oracle_is_the_bound_at_zero_temperature():
    case, setting = Case(), Setting(0.0, np.inf, 0.0)
    oracle, gradient = case.problem.oracle(setting, case.w), np.zeros(case.problem.size)
    assert hinge_risk(oracle, case.w) == pytest.approx(case.risk(case.w, setting))
    value, expected = case.problem.bound(setting, case.w)(case.other)
    assert hinge_risk(oracle, case.other, gradient) == pytest.approx(value, rel=1e-5)
    np.testing.assert_allclose(gradient, expected, atol=1e-5)


@pytest.mark.parametrize("pair", [(1.5, 0.5), (1.001, 1), (200, 100), (10, -90), (0.002, 0.001)])
def test_a_long_sequence_keeps_its_accuracy(pair):
    rng, (a, b) = np.random.default_rng(0), pair
    scores, transitions = rng.normal(size=(400, 4, 1)).astype(np.float32), rng.normal(size=(4, 4, 1))

    def partition(t, nodes):
        message = t * nodes[0]
        for node in nodes[1:]:
            message = t * node + np.logaddexp.reduce(message[:, None] + t * transitions[:, :, 0])
        return logsumexp(message)

    def secant(flat):
        return (partition(a, flat.reshape(-1, 4)) - partition(b, flat.reshape(-1, 4))) / (a - b)

    sums = over_paths(scores.copy(), frozen([0, 400], np.int64), transitions, Mix.secant(Setting(0.0, a, b)))
    flat = scores.ravel().astype(float)
    assert sums.values[0, 0] == pytest.approx(secant(flat), abs=1e-4)
    twin.check_gradient(secant, flat, sums.nodes.ravel(), 2e-3, step=1e-5)
