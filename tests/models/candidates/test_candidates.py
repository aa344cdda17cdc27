"""The kernels against the twin, and the laws of the objective."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lspray.models.candidates.classification import Supervision
from lspray.models.candidates.problem import CandidateProblem, score
from lspray.models.inputs import Candidates, offsets_of
from lspray.models.setting import Setting
from tests.models.candidates import twin

# ε_h, α, β: the methods, the limits, and each way in which a and b can be awkward.
ENTROPIES = [
    (1, 2, 0.5),
    (1, 2, 0),
    (1, 0.1, 1),
    (1, 1, 1),
    (1, 1, 0),
    (1, 1.0001, 1),
    (0.1, 0.9, 1),
    (1, 0.1, 0.5),
    (0.05, 0.1, 0),
    (1000, 2, 0.5),
    (1000, 0.2, 0.3),
    (0.01, 2, 1),
    (1, 10000, 1),
    (0, 2, 1),
    (1, np.inf, 1),
]
# Classes and features: both layouts of the weights, tails of every length, more than one group of lanes.
SHAPES = [(2, 70), (3, 130), (5, 3), (16, 16), (19, 33)]


def packed(bags):
    return Candidates.listed(np.concatenate(bags, dtype=np.float32), offsets_of(map(len, bags)))


class Case:
    def __init__(self, n_classes, n_features, n=30, most=24):
        self.rng = rng = np.random.default_rng([n_classes, n_features])
        self.bags = [rng.normal(size=(h, n_features)).astype(np.float32) for h in [1, *rng.integers(1, most, n - 1)]]
        self.y, self.loss_weights = rng.integers(n_classes, size=n), rng.dirichlet(np.ones(n))
        self.costs = rng.uniform(0.5, 2, (n_classes, n_classes)) * (1 - np.eye(n_classes))
        self.data = self.bags, self.y, self.loss_weights, self.costs
        self.shape = n_classes, n_features + 1
        self.w = self.weights()
        self.problem = self.problem_of(packed(self.bags))

    def weights(self):
        return self.rng.normal(size=self.shape) / np.sqrt(self.shape[1])

    def problem_of(self, x, threads=None):
        return CandidateProblem(
            x, Supervision(self.y, self.loss_weights, self.costs, np.ones(self.shape, bool)), threads
        )

    def check(self, function, reference, tolerance=1e-5):
        """The value, and the gradient against finite differences of the reference."""
        value, gradient = function(self.w.ravel())
        assert value == pytest.approx(reference(self.w), abs=tolerance)
        step = 1e-7 * self.rng.normal(size=self.shape)
        slope = (reference(self.w + step) - reference(self.w - step)) / 2e-7
        assert gradient @ step.ravel() / 1e-7 == pytest.approx(slope, abs=100 * tolerance * np.linalg.norm(gradient))


def scores_of(s, *entropy):
    """S for a table of scores, classes by candidates."""
    s = np.array(s, float)
    return score(packed([np.eye(s.shape[1])]), np.pad(s, ((0, 0), (0, 1))), Setting.of(0, *entropy))[0][0]


@pytest.mark.parametrize(
    ("entropy", "expected"),
    [
        ((1, 2, 0), (0.4156827842, 0.6508331598)),
        ((1, 0, 1), (0.4156827842, 0.6508331598)),
        ((1, 2, 1), (0.7101944414, 0.6524973998)),
        ((0.5, 1.5, 0.5), (0.7101944414, 0.6524973998)),
        ((1, 0.1, 1), (0.4338549275, 0.6509164739)),
        ((1, 1, 1), (0.5849474576, 0.6516659726)),
        ((1, 0.1, 0.5), (0.2523948242, 0.6500833262)),
        ((1, 10000, 1), (0.9999485653, 0.6998950450)),
        ((1, 1e300, 1), (1, 0.7)),
        ((1e-300, 2, 1), (1, 0.7)),
        ((1e-300, 0.5, 0), (-0.5, 0.6)),
        ((1e300, 2, 1), (0.7 / 3, 0.65)),
    ],
)
def test_values_known_to_ten_digits(entropy, expected):
    assert scores_of([[1, 0.2, -0.5], [0.7, 0.6, 0.65]], *entropy) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("beta", [0, 0.5, 1, 30])
def test_scores_are_continuous_across_alpha_one(beta):
    s = np.random.default_rng(0).normal(size=(3, 40))
    at_one = scores_of(s, 1, 1, beta)
    for offset in np.geomspace(1e-13, 0.3, 25):
        for alpha in 1 - offset, 1 + offset:
            assert scores_of(s, 1, alpha, beta) == pytest.approx(at_one, abs=2e-6 + offset * np.ptp(s) ** 2 / 8)


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_scores_risk_and_gradient_match_the_twin(shape, entropy):
    case = Case(*shape)
    S, chosen = score(packed(case.bags), case.w, Setting.of(0, *entropy), choose=True)
    np.testing.assert_allclose(S, twin.class_scores(case.bags, case.w, *entropy), atol=1e-5)
    np.testing.assert_array_equal(chosen, [(bag @ case.w[:, :-1].T).argmax(axis=0) for bag in case.bags])
    if entropy == (1, 1.0001, 1):
        entropy = (1, 1, 1)  # finite differences of the twin would cancel
        tolerance = 1e-4
    else:
        tolerance = 1e-5
    for epsilon_y in 0, 0.02, 1:
        risk = case.problem.risk(Setting.of(epsilon_y, *entropy))
        case.check(risk, lambda w, e=epsilon_y: twin.risk(*case.data, w, e, *entropy), tolerance)


@pytest.mark.parametrize("epsilon_y", [0, 0.1, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_candidate_each_matches_the_twin_with_few_rivals_and_with_all(shape, epsilon_y):
    case = Case(*shape, n=300, most=2)
    risk = case.problem.risk(Setting.of(epsilon_y, 1, 2, 0.5))
    case.check(risk, lambda w: twin.risk(*case.data, w, epsilon_y, 1, 2, 0.5))


@pytest.mark.parametrize("pair", [(1.5, 0.5), (1, 0), (0.5, -0.4), (0, -3), (30, 20), (np.inf, 0)])
@pytest.mark.parametrize("shape", SHAPES[::2])
def test_bound_matches_the_twin_and_touches_the_risk_from_above(shape, pair):
    case, setting = Case(*shape), Setting(0.1, *pair)
    anchor = case.w + 0.3 * case.weights()
    bound, risk = case.problem.bound(setting, anchor.ravel()), case.problem.risk(setting)
    case.check(bound, lambda w: twin.bound(*case.data, w, anchor, *setting))
    assert bound(case.w.ravel())[0] > risk(case.w.ravel())[0]
    for touching, touched in zip(bound(anchor.ravel()), risk(anchor.ravel()), strict=True):
        np.testing.assert_allclose(touching, touched, atol=1e-6)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_a_loss_term_is_at_least_the_cost_of_the_prediction(entropy):
    case = Case(5, 3)
    for bag, label in zip(case.bags, case.y, strict=True):
        x = packed([bag])
        problem = CandidateProblem(x, Supervision([label], [1.0], case.costs, np.ones(case.shape, bool)))
        for epsilon_y in 0, 0.01, 1:
            setting = Setting.of(epsilon_y, *entropy)
            predicted = score(x, case.w, setting)[0].argmax()
            assert problem.risk(setting)(case.w.ravel())[0] >= case.costs[label, predicted] - 1e-6


@pytest.mark.parametrize("window", [(6, 1, None), (6, 4, 3), (7, 2, 3), (4, 9, 2)])
@pytest.mark.parametrize("n_classes", [2, 12])
@pytest.mark.parametrize("longest", [5, 40])
def test_windows_equal_their_copies(longest, n_classes, window):
    case = Case(n_classes, 37 * (window[2] or window[0]))
    x = Candidates.windows([case.rng.normal(size=(t, 37)) for t in case.rng.integers(2, longest, len(case.y))], *window)
    bags = np.split(x.dense(), x.offsets[1:-1])
    risk = case.problem_of(x).risk(Setting.of(0.1, 1, 2, 0.5))
    case.check(risk, lambda w: twin.risk(bags, *case.data[1:], w, 0.1, 1, 2, 0.5))


def test_threads_change_no_bit():
    case = Case(4, 500, n=400, most=100)
    setting, w = Setting.of(0.1, 1, 2, 0.5), case.w.ravel()
    with ThreadPoolExecutor(3) as pool:
        threaded = case.problem_of(packed(case.bags), (pool, 3)).risk(setting)(w)
        assert len(pool._threads) > 1
    alone = case.problem.risk(setting)(w)
    assert threaded[0] == alone[0] == pytest.approx(twin.risk(*case.data, case.w, 0.1, 1, 2, 0.5))
    np.testing.assert_array_equal(threaded[1], alone[1])
