"""ChainCRF and HiddenChainClassifier as users meet them."""

import pickle
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import cross_val_score

from lspray import ChainCRF, HiddenChainClassifier, InputError
from lspray.learners.hinge import LEARNERS
from lspray.models.setting import Setting
from tests.models.chain import twin

METHODS = {
    "lssvm": {"epsilon_h": 0},
    "lssvm at the hinge": {"epsilon_h": 0, "epsilon_y": 0, "tol": 1e-3},
    "m3e": {"epsilon_h": 1, "alpha": 2, "beta": 1},
    "mssvm": {"epsilon_h": 1, "alpha": 2, "beta": 0},
    "epsilon": {"epsilon_y": 0.3, "epsilon_h": 0.3, "alpha": 2, "beta": 0},
    "hcrf": {"epsilon_y": 1, "epsilon_h": 1, "alpha": 2, "beta": 0, "loss": "none"},
    "uf": {"epsilon_h": 0.2, "alpha": 0.8, "beta": 0.5},
    "uf by the paper's solver": {"epsilon_y": 0.1, "epsilon_h": 0.2, "solver": "paper", "tol": 1e-3},
}
both = pytest.mark.parametrize("kind", [ChainCRF, HiddenChainClassifier])


def tagged(n=8, seed=0):
    """Each label's points lie in two opposite corners of a square, which no one weight vector tells apart."""
    rng = np.random.default_rng(seed)
    corners = [rng.choice([-1, 1], (T, 2)) for T in 1 + np.arange(n) % 4]
    X = [(c + 0.2 * rng.normal(size=c.shape)).astype(np.float32) for c in corners]
    return X, [np.where(c[:, 0] == c[:, 1], "same", "other") for c in corners]


def ordered(n=8, seed=0):
    """The two classes have the same steps, in opposite orders."""
    rng, steps = np.random.default_rng(seed), np.repeat([[1, 0], [0, 1]], 2, axis=0)
    X = [(steps[:: 1 - 2 * (i % 2)] + 0.1 * rng.normal(size=(4, 2))).astype(np.float32) for i in range(n)]
    return X, np.array(["up", "down"] * (n // 2))


DATA = {ChainCRF: tagged, HiddenChainClassifier: ordered}


def setting_of(model):
    return Setting.of(model.epsilon_y, model.epsilon_h, model.alpha, model.beta)


def weights_of(model):
    K = len(model.classes_)
    return model.coef_.reshape(K, model.hidden_states, -1), model.intercept_.reshape(K, -1), model.transitions_


def enumerated_objective(model, X, y):
    codes, loss_weights = [np.searchsorted(model.classes_, each) for each in y], np.full(len(X), 1 / len(X))
    weights, miss = weights_of(model), float(model.loss != "none")
    if isinstance(model, ChainCRF):
        risk = twin.chain_risk(X, codes, loss_weights, *weights, setting_of(model), miss)
    else:
        risk = twin.hidden_chain_risk(X, codes, loss_weights, *weights, setting_of(model), miss * (1 - np.eye(2)))
    return sum(np.square(part).sum() for part in weights) / 2 + model.C * risk


@both
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_what_one_state_cannot(kind, method):
    (X, y), unseen = DATA[kind](32), DATA[kind](60, seed=1)
    model = kind(300, hidden_states=2, **{"epsilon_y": 0.01} | METHODS[method]).fit(X, y)
    assert model.converged_
    assert model.score(*unseen) > 0.95
    assert model.objective_ == pytest.approx(enumerated_objective(model, X, y), rel=1e-4)
    assert np.diff(model.history_).max(initial=0) <= 0
    assert (np.linalg.norm(model.coef_[:, 0] - model.coef_[:, 1], axis=1) > 0.5).all()
    assert kind(300, hidden_states=1, epsilon_y=1).fit(X, y).score(*unseen) < 0.7


def test_the_states_of_a_label_take_a_corner_each():
    X, y = tagged(32)
    states = np.concatenate(ChainCRF(300, hidden_states=2).fit(X, y).predict_latent(X))
    labels, right = np.concatenate(y), np.concatenate(X)[:, 0] > 0
    for label in "same", "other":
        assert np.mean((states == right)[labels == label]) in (0, 1)


@both
def test_the_hinge_learners_reach_one_optimum(kind):
    X, y = DATA[kind]()
    fits = [kind(2, epsilon_y=0, hidden_states=1, learner=name, tol=1e-3, max_iter=9999) for name in LEARNERS]
    objectives = [enumerated_objective(model.fit(X, y), X, y) for model in fits]
    assert objectives == pytest.approx([model.objective_ for model in fits])
    assert np.ptp(objectives) <= 2e-3
    smoothed = kind(2, epsilon_y=1e-3, hidden_states=1).fit(X, y)
    assert objectives[0] == pytest.approx(smoothed.objective_, abs=1e-2)


@pytest.mark.parametrize("hidden", [1, 2])
@pytest.mark.parametrize("epsilon", [0, 0.4, 1])
def test_a_chain_predicts_as_enumeration_does(epsilon, hidden):
    model = ChainCRF(5, epsilon_y=epsilon, epsilon_h=epsilon, hidden_states=hidden, tol=1e-2).fit(*tagged())
    X = tagged(seed=1)[0]
    for x, labels, best, marginals in zip(
        X, model.predict(X), model.output_scores(X), model.predict_marginals(X), strict=True
    ):
        S, every = twin.labelling_scores(x, *weights_of(model), *setting_of(model)[1:]), twin.paths(2, len(x))
        chances = softmax(S / epsilon) if epsilon else np.arange(len(S)) == S.argmax()
        assert labels.tolist() == model.classes_[every[S.argmax()]].tolist()
        assert best == pytest.approx(S.max(), abs=1e-5)
        np.testing.assert_allclose(marginals, np.einsum("y,ytk->tk", chances, np.eye(2)[every]), atol=1e-5)


def test_a_hidden_chain_predicts_as_enumeration_does():
    model, X = HiddenChainClassifier(100, epsilon_h=0.1).fit(*ordered()), tagged()[0]
    S = np.array([twin.class_scores(x, *weights_of(model), *setting_of(model)[1:]) for x in X])
    np.testing.assert_allclose(model.class_scores(X), S, atol=1e-5)
    np.testing.assert_allclose(model.decision_function(X), S[:, 1] - S[:, 0], atol=1e-5)
    for y, classes in (None, S.argmax(axis=1)), (["up"] * len(X), [1] * len(X)):
        for x, k, path in zip(X, classes, model.predict_latent(X, y), strict=True):
            scores = twin.path_scores(x @ model.coef_[k].T + model.intercept_[k], model.transitions_[k])
            assert scores[np.ravel_multi_index(path, [3] * len(x))] == pytest.approx(scores.max(), abs=1e-5)


@both
@pytest.mark.parametrize("arguments", [{"epsilon_y": 1}, {"epsilon_y": 0, "epsilon_h": 0}])
def test_sparse_rows_are_never_made_dense(kind, arguments):
    (X, y), width = DATA[kind](400), 20_000
    wide = [sparse.csr_array(x) @ sparse.eye_array(2, width, k=width // 2) for x in X]
    model = kind(30, hidden_states=2, tol=0.05, **arguments).fit(wide[:4], y[:4])  # compiles
    tracemalloc.start()
    score = model.fit(wide, y).score(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > 0.95
    assert peak < 4 * width * sum(map(len, X)) / 3


@both
@pytest.mark.parametrize("epsilon", [0, 1])
def test_sparse_rows_and_sample_weights_give_the_fit_of_dense_repeats(kind, epsilon):
    (X, y), counts = DATA[kind](), [2, 1, 0, 3, 1, 1, 1, 2]
    repeats = np.repeat(np.arange(8), counts)
    model = kind(3, epsilon_y=epsilon, hidden_states=1, learner="cutting_plane", tol=1e-7)
    repeated = clone(model).fit([X[i] for i in repeats], [y[i] for i in repeats])
    model.fit([sparse.coo_array(x) for x in X], y, counts)
    assert model.objective_ == pytest.approx(repeated.objective_, rel=1e-5)
    np.testing.assert_allclose(model.coef_, repeated.coef_, atol=5e-3)


def test_class_weights_and_costs_tip_an_even_choice():
    X, y = [np.ones((2, 1))] * 4, ["a", "b"] * 2
    for arguments, expected in [
        ({"class_weight": {"a": 3}}, "a"),
        ({"class_weight": {"b": 3}}, "b"),
        ({"cost_matrix": [[0, 3], [1, 0]]}, "a"),
        ({"cost_matrix": [[0, 1], [3, 0]]}, "b"),
    ]:
        assert HiddenChainClassifier(epsilon_y=1, **arguments).fit(X, y).predict(X[:1]) == [expected]


@both
def test_scikit_learn_can_clone_pickle_and_cross_validate(kind):
    (X, y), model = DATA[kind](32), kind(100, hidden_states=2, epsilon_h=0.1, fit_intercept=False, random_state=3)
    arguments, before = model.get_params(), [x.copy() for x in X]
    copy = pickle.loads(pickle.dumps(model.fit(X, y)))
    assert clone(model).get_params() == arguments
    np.testing.assert_array_equal(np.concatenate(X), np.concatenate(before))
    np.testing.assert_array_equal(clone(model).fit(X, y).coef_, copy.coef_)
    assert not copy.intercept_.any()
    assert cross_val_score(model, X, y, cv=2, error_score="raise").min() > 0.9
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@both
def test_stopping_early_warns(kind):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert not kind(100, max_iter=1).fit(*DATA[kind]()).converged_


@both
@pytest.mark.parametrize(
    ("example", "message"),
    [
        (np.ones((2, 3)), r"X\[1\] has 3 features, but X\[0\] has 2"),
        (np.ones((0, 2)), r"X\[1\] .* not empty"),
        (np.ones(2), r"X\[1\] must be a real matrix"),
        ([["a", "b"], ["c", "d"]], r"X\[1\] must be a matrix of numbers"),
        ([{"word": "a"}, {"word": "b"}], r"X\[1\] must be a matrix of numbers"),
        ([[1, 2], [3, np.nan]], r"X\[1\], row 1, has NaN"),
        ([[1e300, 2], [3, 4]], r"X\[1\], row 0, .* too large"),
        (sparse.csr_array([[0, 0], [np.inf, 0]]), r"X\[1\], row 1, has NaN"),
    ],
)
def test_a_faulty_example_is_named(kind, example, message):
    X, y = DATA[kind]()
    with pytest.raises(InputError, match=message):
        kind().fit([X[0], example, *X[2:]], y)


@both
@pytest.mark.parametrize(
    "arguments",
    [{"C": -1}, {"hidden_states": 0}, {"epsilon_y": -1}, {"loss": "l2"}, {"learner": "sgd"}, {"random_state": "a"}],
)
def test_a_faulty_argument_is_named_before_any_data(kind, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        kind(**arguments).check_arguments()


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (ChainCRF, [[0]], "2 examples, but y has 1"),
        (ChainCRF, [[0], [1]], r"y\[1\] must have a label for each of the 2 rows"),
        (ChainCRF, [[0], ["a", "b"]], "mix text with numbers"),
        (ChainCRF, [[0], [0, 0]], "two classes"),
        (ChainCRF, [[0], [1, np.nan]], "NaN"),
        (ChainCRF, None, "list of label sequences"),
        (HiddenChainClassifier, [[0], [0, 1]], "use ChainCRF"),
        (HiddenChainClassifier, [0, 1, 1], "one label for each of the 2 sequences"),
        (HiddenChainClassifier, ["a", None], "one type"),
    ],
)
def test_faulty_labels_are_named(kind, y, message):
    with pytest.raises(InputError, match=message):
        kind().fit(tagged(2)[0], y)


@both
def test_new_data_must_fit_the_model(kind):
    model = kind().fit(*DATA[kind]())
    with pytest.raises(InputError, match="3 features, but the model was fitted on 2"):
        model.predict([np.ones((2, 3))])
    with pytest.raises(InputError, match="list of examples"):
        model.predict([])


def test_the_examples_in_the_manual_run():
    page = (Path(__file__).parents[3] / "docs" / "structured.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        exec(example, {})
