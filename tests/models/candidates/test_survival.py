"""Cox's likelihood of the pooled score against its definition, and against statsmodels."""

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.model_selection import GridSearchCV

from lspray import InputError, LatentSurvival
from lspray.estimators.latent_input import as_candidates
from lspray.models.candidates.cox import CoxProblem, RiskSets, efron_loss
from lspray.models.setting import Setting
from lspray.support.concordance import concordance, count_pairs
from tests.models.candidates import twin

SETTINGS = [(1, 2, 0.5), (1, 2, 0), (0.5, 1, 1), (1, 0.1, 0.5), (0, 2, 1)]


def slow_efron(S, events, times):
    """Each of the d tied events sees a risk set in which all d of them have the weight 1 − l/d."""
    loss = -S[events].sum()
    for time in set(times[events]):
        tied = events & (times == time)
        for taken in range(tied.sum()):
            weights = np.where(tied, 1 - taken / tied.sum(), 1)
            loss += logsumexp(S[times >= time], b=weights[times >= time])
    return loss


def outcomes(risks, rng, step=0.1):
    """Times are rounded up to `step`, so many tie. About a third are censored."""
    times, ends = rng.exponential(np.exp(risks.mean() - risks)), rng.exponential(3, len(risks))
    return np.rec.fromarrays([times <= ends, np.ceil(np.minimum(times, ends) / step) * step], names="event,time")


def table(n=200):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4)).astype(np.float32)
    return X, outcomes(X @ [1, -0.5, 0, 0.3], rng)


@pytest.mark.parametrize("spread", [1, 1000])
def test_the_loss_and_its_slopes_match_the_definition_at_any_spread_of_scores(spread):
    rng = np.random.default_rng(spread)
    S, direction, slopes = spread * rng.normal(size=40), rng.normal(size=40), np.empty(40)
    y = outcomes(np.zeros(40), rng, step=0.5)
    assert efron_loss(RiskSets.of(y.event, y.time), S, slopes) == pytest.approx(slow_efron(S, y.event, y.time), 1e-12)
    above, below = (slow_efron(S + step * direction, y.event, y.time) for step in (1e-4, -1e-4))
    assert slopes @ direction == pytest.approx((above - below) / 2e-4, 1e-6)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("width", [5, 70])
def test_the_risk_and_its_gradient_match_the_twin(setting, width):
    rng = np.random.default_rng(1)
    bags = [rng.normal(size=(size, width)).astype(np.float32) for size in [1, *rng.integers(1, 30, 29)]]
    y = outcomes(np.zeros(30), rng, step=0.5)
    w, direction = rng.normal(size=(2, width + 1)) / 3

    def slow(w):
        return slow_efron(twin.class_scores(bags, w[None], *setting)[:, 0], y.event, y.time) / 30

    risk, gradient = CoxProblem(as_candidates(bags), y.event, y.time).risk(Setting.of(1, *setting))(w)
    assert risk == pytest.approx(slow(w), rel=1e-5)
    assert gradient @ direction == pytest.approx((slow(w + 1e-6 * direction) - slow(w - 1e-6 * direction)) / 2e-6, 1e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e4, 0), (1, 2000)])
def test_one_candidate_is_the_cox_model_of_statsmodels(scale, shift):
    from statsmodels.duration.hazard_regression import PHReg

    X, y = table()
    units = np.array([scale, 1, 1, 1])
    model = LatentSurvival(1e7).fit(X * units + shift, y)
    theirs = PHReg(y.time, X.astype(float), y.event, ties="efron").fit()
    assert model.converged_
    assert model.coef_ * units == pytest.approx(theirs.params, abs=2e-3)
    assert model.objective_ == pytest.approx(-1e7 * theirs.llf / len(y), rel=1e-5)
    assert np.ptp(model.predict(X * units + shift) - X @ theirs.params) < 0.02


@pytest.mark.parametrize("scale", [1, 100])
def test_the_objective_is_that_of_the_weights(scale):
    X, y = table(100)
    bags = [scale * np.array([row, -row / 2]) for row in X]
    model = LatentSurvival(5, epsilon_h=0.5).fit(bags, y)
    S = twin.class_scores(bags, np.append(model.coef_, 0)[None], 0.5, 2, 0.5)[:, 0]
    assert model.predict(bags) == pytest.approx(S, abs=1e-4)
    expected = model.coef_ @ model.coef_ / 2 + 5 * slow_efron(S, y.event, y.time) / 100
    assert model.objective_ == pytest.approx(expected, rel=1e-5)


def test_the_row_that_sets_the_hazard_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 20, 6))
    scores = X @ [2, -1, 0, 0, 1, 0]
    y = outcomes(scores.max(axis=1), rng, step=1e-3)
    model = LatentSurvival(100, epsilon_h=0.1).fit(X[:300], y[:300])
    on_means = LatentSurvival(100).fit(X[:300].mean(axis=1), y[:300])
    assert model.score(X[300:], y[300:]) > on_means.score(X[300:].mean(axis=1), y[300:]) + 0.08
    assert np.mean(model.predict_latent(X[300:]) == scores[300:].argmax(axis=1)) > 0.8


def test_it_can_be_searched_by_scikit_learn():
    search = GridSearchCV(LatentSurvival(), {"C": [1, 100]}, cv=3).fit(*table())
    assert search.best_score_ > 0.7


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array([[1, 3.0], [0, 2.0]]), "structured array"),
        (np.rec.fromarrays([[3.0, 2.0], [True, False]]), "structured array"),
        (np.rec.fromarrays([[True], [3.0]]), "2 examples"),
        (np.rec.fromarrays([[True, False], [3.0, -1]]), "-1.0 at position 1"),
        (np.rec.fromarrays([[True, False], [np.nan, 1]]), "nan at position 0"),
        (np.rec.fromarrays([[False, False], [3.0, 1]]), "every example is censored"),
    ],
)
def test_wrong_outcomes_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        LatentSurvival().fit(np.eye(2), y)


@pytest.mark.parametrize("seed", range(5))
def test_the_pairs_of_the_c_index_are_those_found_one_by_one(seed):
    rng = np.random.default_rng(seed)
    events, times, risks = rng.random(40) < 0.6, rng.integers(12, size=40), rng.integers(9, size=40)
    first = events[:, None] & ((times[:, None] < times) | ((times[:, None] == times) & ~events))
    right = first * (np.sign(risks[:, None] - risks) + 1) / 2
    pairs = count_pairs(events, times, risks)
    assert pairs.comparable.tolist() == (first.sum(axis=0) + first.sum(axis=1)).tolist()
    assert pairs.concordant.tolist() == (right.sum(axis=0) + right.sum(axis=1)).tolist()
    assert concordance(events, times, risks) == pytest.approx(right.sum() / first.sum())
    assert np.isnan(concordance(np.zeros(40, bool), times, risks))
