"""StructuredSVM: the documented example, agreement with the built-in chain, and faulty models."""

import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from lspray import ChainCRF, InputError, StructuredSVM
from lspray.learners.hinge import LEARNERS
from tests.models.chain import twin

DOCS = Path(__file__).parents[3] / "docs"


class Chain:
    """Two labels in a chain, decoded by trying every labelling."""

    def joint_features(self, x, y):
        labels = np.eye(2)[y]
        return np.r_[(labels.T @ x).ravel(), (labels[:-1].T @ labels[1:]).ravel()]

    def loss(self, truth, y):
        return np.sum(truth != y)

    def decode(self, x, w, truth):
        every, scores = twin.paths(2, len(x)), twin.path_scores(x @ w[:-4].reshape(2, -1).T, w[-4:].reshape(2, 2))
        return every[np.argmax(scores if truth is None else scores + (every != truth).sum(axis=1))]


def changed(**methods):
    model = Chain()
    vars(model).update(methods)
    return model


rng = np.random.default_rng(0)
Y = [rng.integers(2, size=T) for T in (1, 2, 3, 4, 2, 3)]
X = [(rng.normal(size=(len(y), 2)) + y[:, None] - 0.5).astype(np.float32) for y in Y]


def test_the_documented_example_learns_and_prints_what_the_page_says(capsys):
    script, page = runpy.run_path(DOCS / "examples" / "matching.py"), (DOCS / "custom-models.md").read_text("utf-8")
    svm = script["svm"]
    assert svm.converged_
    assert -svm.score(script["X"][50:], script["y"][50:]) < 0.1 < 0.4 < script["plain"]
    assert capsys.readouterr().out.splitlines()[0] in page
    for name in "joint_features", "loss", "decode":
        assert inspect.getsource(getattr(script["Matching"], name)) in page


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_chain_written_by_the_user_has_the_optimum_of_the_built_in_one(learner):
    weights = [1, 2, 0, 1, 3, 1]
    built_in = ChainCRF(2, epsilon_y=0, fit_intercept=False, tol=1e-7).fit(X, Y, weights)
    own = StructuredSVM(Chain(), 2, learner=learner, tol=3e-3).fit(X, Y, weights)
    assert own.converged_
    assert -1e-6 <= own.objective_ - built_in.objective_ <= own.gap_ <= 2 * 3e-3
    assert np.square(own.coef_ - np.r_[built_in.coef_.ravel(), built_in.transitions_.ravel()]).sum() <= 2.1 * own.gap_


def test_sparse_features_give_the_same_fit():
    model = changed(joint_features=lambda x, y: sparse.csr_array(Chain().joint_features(x, y)[None]))
    np.testing.assert_array_equal(StructuredSVM(model).fit(X, Y).coef_, StructuredSVM(Chain()).fit(X, Y).coef_)


def test_a_decoder_that_finds_less_than_the_truth_gives_no_negative_loss():
    model = changed(decode=lambda x, w, truth: np.zeros(len(x), int))
    svm = StructuredSVM(model, 100).fit(X, Y)
    assert svm.objective_ >= 0.5 * svm.coef_ @ svm.coef_ > 0


def test_scikit_learn_can_search_over_it():
    search = GridSearchCV(StructuredSVM(Chain()), {"C": [0.1, 1]}, cv=2, error_score="raise").fit(X, Y)
    wrong = [np.sum(found != truth) for found, truth in zip(search.predict(X), Y, strict=True)]
    assert search.score(X, Y) == pytest.approx(-np.mean(wrong))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": Chain}, r"instance, such as Chain\(\)"),
        ({"model": changed(decode=None)}, r"needs a method decode\(x, w, truth\)"),
        ({"model": changed(loss=lambda truth, y: 1)}, "0 for the truth itself; for example 0"),
        ({"model": changed(loss=lambda truth, y: -np.sum(truth != y))}, "0 or more; for example"),
        ({"model": changed(loss=lambda truth, y: truth != y)}, "a finite number"),
        ({"model": changed(joint_features=lambda x, y: y)}, "1 numbers at first, then 2 for example 1"),
        ({"model": changed(joint_features=lambda x, y: np.eye(2))}, r"a vector; .* shape \(2, 2\)"),
        ({"model": changed(joint_features=lambda x, y: {"a": 1})}, "must return numbers"),
        ({"model": changed(joint_features=lambda x, y: [np.nan])}, "NaN or infinity for example 0"),
        ({"C": 0}, "C must be"),
        ({"tol": "small"}, "tol must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"learner": "cuttingplane"}, "did you mean 'cutting_plane'"),
    ],
)
def test_a_faulty_model_or_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(**{"model": Chain()} | arguments).fit(X, Y)


@pytest.mark.parametrize(("x", "y", "message"), [(X, Y[1:], "got 6 and 5"), ([], [], "1 or more"), (X, None, "y must")])
def test_faulty_examples_are_named(x, y, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(Chain()).fit(x, y)


def test_the_decoder_cannot_change_the_weights():
    with pytest.raises(ValueError, match="read-only"):
        StructuredSVM(changed(decode=lambda x, w, truth: w.fill(1))).fit(X, Y)
