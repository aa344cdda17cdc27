import numpy as np
import pytest
from scipy.special import huber
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from lspray import Candidates, InputError, LatentRegressor
from lspray.estimators.latent_input import as_candidates
from lspray.models.candidates.regression import RegressionProblem
from lspray.models.setting import Setting
from tests.models.candidates import twin

RNG = np.random.default_rng(0)
BAGS = [RNG.normal(size=(size, 5)).astype(np.float32) for size in RNG.integers(1, 9, 300)]
W = np.array([2.0, -1, 0, 0, 0.5])
HIGHEST = np.array([(bag @ W).max() for bag in BAGS])
SETTINGS = [(1, 2, 0.5), (1, 2, 0), (0.5, 1, 1), (1, 0.1, 0.5), (0, 2, 1)]


def slow_S(bags, w, intercept, *setting):
    return twin.class_scores(bags, np.append(w, intercept)[None], *setting)[:, 0]


@pytest.mark.parametrize("delta", [np.inf, 0.7])
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("width", [5, 70])
def test_the_risk_and_its_gradient_match_the_formula(setting, delta, width):
    rng = np.random.default_rng(1)
    bags = [rng.normal(size=(size, width)).astype(np.float32) for size in rng.integers(1, 30, 25)]
    y, loss_weights = rng.normal(size=25), rng.dirichlet(np.ones(25))
    w, direction = rng.normal(size=(2, width + 1)) / 3

    def slow(w):
        return loss_weights @ huber(delta, slow_S(bags, w[:-1], w[-1], *setting) - y)

    problem = RegressionProblem(as_candidates(bags), y, loss_weights, delta, True)
    risk, gradient = problem.risk(Setting.of(1, *setting))(w)
    assert risk == pytest.approx(slow(w), rel=1e-5)
    assert gradient @ direction == pytest.approx((slow(w + 1e-6 * direction) - slow(w - 1e-6 * direction)) / 2e-6, 1e-3)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_one_candidate_is_ridge_regression(scale):
    X, weights = np.array([bag[0] for bag in BAGS]) * [scale, 1, 1, 1, 1], np.arange(300) % 3
    model = LatentRegressor(30, fit_intercept=False).fit(X, HIGHEST, weights)
    ridge = Ridge(weights.sum() / 30, fit_intercept=False, solver="svd").fit(X, HIGHEST, weights)
    assert model.converged_
    assert model.predict(X) == pytest.approx(ridge.predict(X), abs=2e-3)


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_objective_is_that_of_the_weights(setting):
    arguments = dict(zip(("epsilon_h", "alpha", "beta"), setting, strict=True))
    model = LatentRegressor(50, loss="huber", huber_delta=2, **arguments).fit(BAGS, 5 * HIGHEST)
    S = slow_S(BAGS, model.coef_, model.intercept_, *setting)
    penalty = (model.coef_ @ model.coef_ + model.intercept_**2) / 2
    assert model.predict(BAGS) == pytest.approx(S, abs=1e-4)
    assert model.objective_ == pytest.approx(penalty + 50 * huber(2, S - 5 * HIGHEST).mean(), rel=1e-5)
    assert model.history_ == sorted(model.history_, reverse=True)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_deciding_candidate_is_found(sign, unit):
    arguments = {"epsilon_h": 0} if sign > 0 else {"epsilon_h": 1e-3 * unit, "alpha": 0, "beta": 0}
    model = LatentRegressor(1e4, **arguments).fit(BAGS, sign * unit * HIGHEST)
    assert model.coef_ / unit == pytest.approx(sign * W, abs=0.01)
    assert np.mean(model.predict_latent(BAGS) == [(bag @ W).argmax() for bag in BAGS]) > 0.99


def test_huber_resists_wild_targets():
    y = HIGHEST + 100 * (np.arange(300) % 20 == 0)
    squared, robust = (LatentRegressor(1e3, epsilon_h=0, loss=loss).fit(BAGS, y) for loss in ("squared", "huber"))
    assert robust.score(BAGS, HIGHEST) > 0.99 > 0 > squared.score(BAGS, HIGHEST)


def test_windows_are_their_rows_end_to_end():
    series = [bag for bag in BAGS if len(bag) > 2]
    y, windows = [bag.max() for bag in series], Candidates.windows(series, 2)
    listed = [np.hstack([bag[:-1], bag[1:]]) for bag in series]
    assert LatentRegressor(10).fit(windows, y).coef_ == pytest.approx(
        LatentRegressor(10).fit(listed, y).coef_, abs=2e-3
    )


@pytest.mark.parametrize(
    ("arguments", "y", "message"),
    [({"loss": "hinge"}, [1, 2], "loss"), ({"huber_delta": 0}, [1, 2], "huber_delta"), ({}, ["a", "b"], "numbers")],
)
def test_wrong_input_is_refused(arguments, y, message):
    with pytest.raises(InputError, match=message):
        LatentRegressor(**arguments).fit(BAGS[:2], y)


@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator():
    reason = "it wants equal predictions to 1e-7, and the products are float32"
    check_estimator(LatentRegressor(), expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason})
