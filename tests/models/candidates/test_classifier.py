"""`LatentClassifier` as its users meet it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from lspray import LatentClassifier
from lspray.data.digits import digit_windows
from lspray.errors import InputError
from lspray.models.inputs import Candidates
from tests.models.candidates import twin

METHODS = {
    "lssvm": {"epsilon_h": 0},
    "m3e": {"epsilon_h": 1, "alpha": 2, "beta": 1},
    "mssvm": {"epsilon_h": 1, "alpha": 2, "beta": 0},
    "epsilon": {"epsilon_y": 0.1, "epsilon_h": 0.1, "alpha": 2, "beta": 0},
    "hcrf": {"epsilon_y": 1, "epsilon_h": 1, "alpha": 2, "beta": 0, "loss": "none"},
    "uf": {},
}
CORNERS = {
    "alpha one": {"alpha": 1, "beta": 1},
    "negative order": {"alpha": 0.1, "beta": 0.5},
    "sharp": {"epsilon_h": 0.02, "beta": 1},
    "sharp mean": {"epsilon_h": 0.02, "beta": 0},
    "smooth hinge": {"epsilon_y": 0},
    "latent svm": {"epsilon_y": 0, "epsilon_h": 0},
    "paper": {"solver": "paper"},
    "paper max": {"solver": "paper", "epsilon_h": 0},
}


def planted(n=60, n_classes=3, n_features=6, signal=3.0, seed=0):
    """Ragged bags of noise, in which one candidate points along its class's axis: bags, labels, those candidates."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(0, 0.5, (h, n_features)).astype(np.float32) for h in rng.integers(1, 12, n)]
    y, where = np.arange(n) % n_classes, np.array([rng.integers(len(bag)) for bag in bags])
    for bag, label, h in zip(bags, y, where, strict=True):
        bag[h, label] += signal
    return bags, y, where


def weights_of(model):
    return np.column_stack([model.coef_, model.intercept_])


def wine():
    X, y = load_wine(return_X_y=True)
    return scale(X)[:, :6].astype(np.float32).astype(float), y


@pytest.mark.parametrize("name", [*METHODS, *CORNERS])
def test_the_objective_is_the_twins_and_never_rises(name):
    bags, y, _ = planted(signal=1.5)
    model = LatentClassifier(30, **(METHODS | CORNERS)[name]).fit(bags, y)
    assert model.converged_
    assert model.objective_ == model.history_[-1] == pytest.approx(twin.objective(model, bags, y), rel=1e-5)
    assert (np.diff(model.history_) <= 0).all()
    assert model.objective_ < 30 and model.n_passes_ >= len(model.history_)


@pytest.mark.parametrize("name", ["lssvm", "uf", "hcrf", "sharp", "sharp mean", "negative order"])
def test_a_fit_ends_where_another_optimiser_finds_little_to_gain(name):
    bags, y, _ = planted(n=24, n_features=3, signal=1.5)
    model = LatentClassifier(30, tol=1e-6, **(METHODS | CORNERS)[name]).fit(bags, y)

    def objective(w):
        model.coef_, model.intercept_ = w.reshape(3, 4)[:, :-1], w.reshape(3, 4)[:, -1]
        return twin.objective(model, bags, y)

    polished = minimize(objective, weights_of(model).ravel(), method="L-BFGS-B", options={"maxfun": 60})
    assert polished.fun > model.objective_ * (1 - 1e-4)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_reads_digits_at_unknown_places(name):
    X, y = digit_windows()
    train = np.arange(len(y)) % 3 == 0
    model = LatentClassifier(100, **METHODS[name]).fit(X[train], y[train])
    assert 1 - model.score(X[~train], y[~train]) <= 0.14


@pytest.mark.parametrize("n_classes", [2, 3])
def test_one_candidate_is_logistic_regression(n_classes):
    X, y = wine()
    y = np.minimum(y, n_classes - 1)
    ours = LatentClassifier(100, epsilon_y=1, loss="none", fit_intercept=False).fit(X, y).coef_
    C = (2 if n_classes == 2 else 1) * 100 / len(y)
    theirs = LogisticRegression(C=C, fit_intercept=False, tol=1e-10, max_iter=1000).fit(X, y).coef_
    np.testing.assert_allclose(np.diff(ours, axis=0) if n_classes == 2 else ours, theirs, atol=1e-3)


@pytest.mark.parametrize(("learner", "tol"), [("frank_wolfe", 1e-4), ("cutting_plane", 1e-4), ("subgradient", 5e-4)])
def test_one_candidate_and_no_temperature_is_crammer_singer(learner, tol):
    X, y = wine()
    model = LatentClassifier(100, epsilon_y=0, fit_intercept=False, learner=learner, tol=tol).fit(X, y)
    assert model.objective_ == pytest.approx(twin.objective(model, X[:, None], y))
    peer = LinearSVC(C=100 / len(y), multi_class="crammer_singer", fit_intercept=False, tol=1e-8, random_state=0)
    model.coef_ = peer.fit(X, y).coef_
    assert model.objective_ == pytest.approx(twin.objective(model, X[:, None], y), rel=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_whole_steps_on_one_candidate_reach_the_optimum_of_cutting_planes(seed):
    rng = np.random.default_rng(seed)
    n_classes = 2 + 3 * seed
    X, y = rng.normal(size=(60, 5)).astype(np.float32), np.arange(60) % n_classes
    X[:3], weights = [[0], [1e-20], [30]], rng.integers(3, size=60)
    costs = rng.random((n_classes, n_classes)) * (1 - np.eye(n_classes))
    shared = {"epsilon_y": 0, "cost_matrix": costs, "fit_intercept": seed % 2 == 0, "tol": 1e-6}
    ours, other = (
        LatentClassifier(5, learner=learner, **shared).fit(X, y, weights)
        for learner in ("frank_wolfe", "cutting_plane")
    )
    assert ours.converged_ and other.converged_
    assert ours.objective_ == pytest.approx(twin.objective(ours, X[:, None], y, weights), rel=1e-6)
    assert ours.objective_ == pytest.approx(other.objective_, abs=5e-6)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    # The one exception. `test_weights_are_repeats` holds the same law to the digits that the solver has.
    reason = "it wants equal scores to 1e-7, and the products are float32"
    check_estimator(
        LatentClassifier(), expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason}
    )


@pytest.mark.parametrize("arguments", [{"epsilon_y": 0.3}, {"epsilon_y": 0, "epsilon_h": 0}])
def test_weights_are_repeats(arguments):
    bags, y, _ = planted(signal=2)
    counts, model = np.arange(len(y)) % 4, LatentClassifier(10, tol=1e-6, **arguments)
    weighted = weights_of(model.fit(bags, y, sample_weight=counts))
    assert model.objective_ == pytest.approx(twin.objective(model, bags, y, counts), rel=1e-5)
    repeats = np.repeat(np.arange(len(y)), counts)
    np.testing.assert_allclose(weights_of(model.fit([bags[i] for i in repeats], y[repeats])), weighted, atol=1e-2)


@pytest.mark.parametrize(("class_weight", "expected"), [("balanced", [0.75, 1.5]), ({1: 5}, [1, 5])])
def test_class_weights(class_weight, expected):
    bags, y, _ = planted(signal=1)
    model = LatentClassifier(10, class_weight=class_weight).fit(bags, y // 2)
    assert model.objective_ == pytest.approx(twin.objective(model, bags, y // 2, class_weight=expected), rel=1e-5)


@pytest.mark.parametrize("arguments", [{}, CORNERS["latent svm"]])
def test_a_class_that_is_costly_to_miss_is_predicted_more(arguments):
    bags, y, _ = planted(signal=1)
    costs = np.array([[0, 1, 1], [1, 0, 1], [6, 6, 0]])
    plain, costly = (LatentClassifier(10, cost_matrix=c, **arguments).fit(bags, y) for c in (None, costs))
    assert costly.objective_ == pytest.approx(twin.objective(costly, bags, y), rel=1e-5)
    assert (costly.predict(bags) == 2).sum() > (plain.predict(bags) == 2).sum()


@pytest.mark.parametrize("arguments", [{}, METHODS["lssvm"], CORNERS["latent svm"]])
def test_a_background_class_has_no_weights_and_nothing_hidden(arguments):
    bags, y, _ = planted()
    labels = np.array(["none", "b", "c"])[y]
    model = LatentClassifier(30, background_class="none", **arguments).fit(bags, labels)
    assert not weights_of(model)[2].any() and not model.class_scores(bags)[:, 2].any()
    assert model.objective_ == pytest.approx(twin.objective(model, bags, labels), rel=1e-5)
    assert model.score(bags, labels) > 0.9
    np.testing.assert_array_equal(model.predict_latent(bags) == -1, model.predict(bags) == "none")


def test_the_planted_candidates_are_found_for_any_label():
    bags, y, where = planted()
    model = LatentClassifier(30).fit(bags, y + 7)
    assert (model.predict_latent(bags) == where).mean() > 0.9
    other = (y + 1) % 3
    expected = [(bag @ model.coef_[k]).argmax() for bag, k in zip(bags, other, strict=True)]
    np.testing.assert_array_equal(model.predict_latent(bags, other + 7), expected)
    with pytest.raises(InputError, match="not among the classes"):
        model.predict_latent(bags, y)


@pytest.mark.parametrize("labels", [["NA", "007"], [True, False], [2.0, -1.0], np.array(["b", "a"], object)])
def test_labels_of_any_type_come_back(labels):
    bags, y, _ = planted(n_classes=2)
    y = np.asarray(labels)[y]
    predicted = LatentClassifier(30).fit(bags, y).predict(bags)
    assert predicted.dtype == y.dtype and (predicted == y).all()


def test_the_forms_of_x_agree_and_are_left_alone():
    X, y = digit_windows(60)
    X.flags.writeable = False
    forms = (
        X,
        list(X),
        X.tolist(),
        np.asfortranarray(X, float),
        Candidates.listed(X.reshape(-1, 64), np.arange(61) * 25),
    )
    first, *others = (LatentClassifier(30).fit(form, y).coef_ for form in forms)
    for coef in others:
        np.testing.assert_array_equal(coef, first)


@pytest.mark.parametrize("arguments", [{}, METHODS["lssvm"]])
def test_threads_change_no_bit_of_a_fit(arguments):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((150, 60, 500), np.float32), np.arange(150) % 3
    X[np.arange(150), 7, y] += 20
    alone, threaded = (LatentClassifier(1, n_jobs=n, tol=1e-2, **arguments).fit(X, y) for n in (None, 3))
    np.testing.assert_array_equal(alone.coef_, threaded.coef_)
    assert alone.history_ == threaded.history_


def test_a_fit_that_runs_out_of_steps_says_so():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        assert not LatentClassifier(1000, max_iter=1).fit(*digit_windows(100)).converged_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"epsilon_h": 0, "alpha": 0.1}, "alpha . beta of 1 or more"),
        ({"solver": "ccp"}, "cccp"),
        ({"class_weight": "balance"}, "balanced"),
        ({"class_weight": {"a": -1}}, "class_weight"),
        ({"cost_matrix": [[0, 1], [1, 1]]}, "costs nothing"),
        ({"cost_matrix": [[0, 1], [1]]}, "cost_matrix"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_arguments_are_checked_without_data(arguments, message):
    with pytest.raises(InputError, match=message):
        LatentClassifier(**arguments).check_arguments()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([np.ones((2, 3)), np.ones((0, 3))], [0, 1], "example 1 has no candidates"),
        ([np.ones((2, 3)), np.ones((2, 4))], [0, 1], "example 1 has 4 features"),
        ([np.ones((2, 2)), np.array([[1, 1], [1, np.nan]])], [0, 1], "example 1, candidate 1, feature 1"),
        (Candidates(np.ones((2, 2)), np.array([0, 2]), np.arange(3)), [0, 1], "within the 2 rows"),
        (np.ones((2, 3)), [0, 1, 1], "2 examples, but y has 3"),
        (np.ones((2, 3)), [1, 1], "two classes"),
    ],
)
def test_bad_data_is_named(X, y, message):
    with pytest.raises(InputError, match=message):
        LatentClassifier().fit(X, y)


@pytest.mark.parametrize("size", [0, 1e-30, 1e6, 1e30])
def test_features_of_any_size_give_finite_weights_or_an_error(size):
    bags, y, _ = planted()
    try:
        model = LatentClassifier(epsilon_h=0).fit([bag * size for bag in bags], y)
    except InputError as error:
        assert size == 1e30 and "overflowed" in str(error)
    else:
        assert np.isfinite(model.coef_).all() and model.objective_ <= 1.007


def test_a_second_process_compiles_nothing():
    program = """
import numpy as np
from lspray import LatentClassifier
X, y = np.random.default_rng(0).normal(size=(20, 3, 4)), np.arange(20) % 2
for arguments in {}, {"epsilon_h": 0, "epsilon_y": 0}, {"C": 10, "epsilon_y": 1, "fit_intercept": False}:
    LatentClassifier(**arguments).fit(X, y).predict_latent(X)
"""
    exec(program, {})
    watched = f"from numba.core import event\nwith event.install_recorder('numba:compile') as r: exec({program!r})"
    command = [sys.executable, "-c", f"{watched}\nprint([e.data['dispatcher'] for _, e in r.buffer])"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout == "[]\n"


def test_sparse_bags_give_the_fit_of_their_dense_copies_unless_those_would_be_huge():
    rng = np.random.default_rng(0)
    bags = [sparse.random_array((3 + i % 4, 9), density=0.4, rng=rng) for i in range(20)]
    bags[0], bags[1] = sparse.csr_matrix(bags[0]), bags[1].toarray()
    dense, y = [sparse.coo_array(bag).toarray() for bag in bags], np.arange(20) % 2
    expected = LatentClassifier().fit(dense, y).class_scores(dense)
    np.testing.assert_array_equal(LatentClassifier().fit(bags, y).class_scores(bags), expected)
    with pytest.raises(InputError, match="GB as dense candidates"):
        LatentClassifier().fit([sparse.coo_array((10**5, 10**9))] * 2, [0, 1])


def test_bags_may_be_sparse():
    bags, y = [np.eye(3)[: 1 + i % 3] * (1 + i) for i in range(6)], [0, 1] * 3
    model = LatentClassifier().fit([sparse.csr_matrix(bag) for bag in bags], y)
    assert np.array_equal(model.coef_, LatentClassifier().fit(bags, y).coef_)
