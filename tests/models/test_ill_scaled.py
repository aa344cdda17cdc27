"""Features far from a scale of 1 are solved, by every estimator; J is checked in float64, apart from the kernels."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from lspray import ChainCRF, GraphCRF, HiddenChainClassifier, LatentClassifier

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
SPOILT = {
    "one column": lambda X: X * np.append(np.ones(X.shape[-1] - 1), 1e6),
    "shifted": lambda X: X + 1e6,
    "huge": lambda X: X * 1e30,
}


def bags(n=60):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 4, 6)), np.arange(n) % 2
    X[:, 0, :2] += 3 * np.eye(2)[y]
    return X, y


def tagged():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=(30, 5))
    return rng.normal(size=(30, 5, 6)) + 2.5 * np.eye(6)[y], y


def as_graphs(X, scale=1.0):
    return [(x, np.column_stack([np.arange(4), np.arange(1, 5)]), np.full((4, 1), scale)) for x in X]


CASES = {
    "uf": (LatentClassifier(10), bags, list),
    "lssvm": (LatentClassifier(10, epsilon_y=0, epsilon_h=0, max_iter=300), bags, list),
    "no intercept": (LatentClassifier(10, fit_intercept=False, background_class=0), bags, list),
    "hidden chain": (HiddenChainClassifier(10, hidden_states=2), bags, list),
    "crf": (ChainCRF(10), tagged, list),
    "ssvm": (ChainCRF(10, epsilon_y=0, max_iter=200), tagged, list),
    "graph": (GraphCRF(10), tagged, as_graphs),
    "submodular": (GraphCRF(10, submodular=True), tagged, as_graphs),
    "multi-label": (GraphCRF(10), lambda: (tagged()[0][:, 0], tagged()[1][:, [0, 0]]), np.array),
}


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
@pytest.mark.parametrize("case", CASES)
def test_every_estimator_does_as_well_as_on_plain_features(case, spoil):
    model, make, shaped = CASES[case]
    X, y = make()
    spoilt = shaped(spoil(X))
    model.fit(spoilt, y)
    objective, accuracy = model.objective_, model.score(spoilt, y)
    model.fit(shaped(X), y)
    assert not hasattr(model, "centre_")
    assert accuracy >= model.score(shaped(X), y) - 0.1
    # A shift costs one direction of the weights, since the intercept that would undo it is penalised.
    assert objective <= model.objective_ * (1.6 if spoil is SPOILT["shifted"] else 1.05)


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_the_objective_and_scores_are_those_of_the_weights_on_the_features_as_given(spoil):
    X, y = bags()
    X = spoil(X).astype(np.float32).astype(np.float64)
    model = LatentClassifier(10, epsilon_y=0.1, alpha=2, beta=0.5).fit(X, y)
    s = X @ model.coef_.T + model.intercept_
    S = logsumexp(1.5 * s, axis=1) - logsumexp(0.5 * s, axis=1)
    losses = 0.1 * logsumexp((S + 1 - np.eye(2)[y]) / 0.1, axis=1) - S[np.arange(len(y)), y]
    J = (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2 + 10 * losses.mean()
    assert model.objective_ == pytest.approx(J, rel=1e-3, abs=1e-4)
    np.testing.assert_allclose(model.class_scores(X), S, atol=1e-3 * np.abs(S).max())


def test_sparse_rows_and_edge_features():
    X, y = tagged()
    plain = ChainCRF(10).fit(list(X), y).objective_
    assert ChainCRF(10).fit([sparse.csr_array(x) for x in SPOILT["one column"](X)], y).objective_ <= 1.01 * plain
    for submodular in False, True:
        plain = GraphCRF(10, submodular=submodular).fit(as_graphs(X), y).objective_
        assert GraphCRF(10, submodular=submodular).fit(as_graphs(X, 1e6), y).objective_ <= 1.01 * plain


def test_a_fit_that_still_does_not_converge_names_the_feature():
    X, y = tagged()
    with pytest.warns(ConvergenceWarning, match=r"feature 5 has values of about 9e\+05"):
        assert not ChainCRF(10, max_iter=2).fit(list(SPOILT["one column"](X)), y).converged_


@pytest.mark.parametrize("epsilon_y", [0, 1])
def test_position_scores_are_finite_log_marginals(epsilon_y):
    X, y = tagged()
    for model, examples in (
        (ChainCRF(10, epsilon_y=epsilon_y), list(X)),
        (GraphCRF(10, epsilon_y=epsilon_y), as_graphs(X)),
    ):
        scores = model.fit(examples, y).position_scores(examples)
        np.testing.assert_allclose(np.exp(scores).sum(axis=1), 1, atol=1e-5)
        assert len(np.unique(scores)) > 200
        assert np.mean(scores.argmax(axis=1) == np.concatenate(model.predict(examples))) > 0.95
        if epsilon_y:
            np.testing.assert_allclose(np.exp(scores), np.concatenate(model.predict_marginals(examples)), atol=1e-9)
