"""Baselines are saved as plain arrays, which answer as scikit-learn does, under any version of it.

`fixtures/scikit-learn-1.7` was made under scikit-learn 1.7.2: the models `plain-*` by lspray 0.2.0, and `skops-*` by
0.1.0. Each CSV file has what its model predicted there for `table.csv`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import base, compose, decomposition, dummy, ensemble, linear_model, pipeline, preprocessing, svm

from lspray import load_model
from lspray.data import DataWarning
from lspray.pipeline.adapters import foreign
from lspray.pipeline.adapters.export import export
from lspray.pipeline.adapters.plain import PlainEstimator
from tests.sweep.small import search, sweep_of, write_bags

pytestmark = pytest.mark.filterwarnings("ignore:the model was trained on")

FIXTURE = Path(__file__).parent.parent / "fixtures" / "scikit-learn-1.7"
BOOSTED = {"max_iter": 4, "min_samples_leaf": 3}
DENSE_OR_SPARSE = [
    dummy.DummyClassifier(),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(fit_intercept=False),
    svm.LinearSVC(),
    ensemble.ExtraTreesClassifier(4, min_samples_leaf=3),
    pipeline.make_pipeline(decomposition.TruncatedSVD(3), ensemble.HistGradientBoostingClassifier(**BOOSTED)),
]
DENSE = [
    *(svm.SVC(kernel=kernel, coef0=0.5) for kernel in ("rbf", "linear", "poly", "sigmoid")),
    ensemble.RandomForestClassifier(4),
    ensemble.HistGradientBoostingClassifier(**BOOSTED),
]
REGRESSORS = [
    dummy.DummyRegressor(),
    linear_model.Ridge(),
    compose.TransformedTargetRegressor(svm.SVR(), transformer=preprocessing.StandardScaler()),
    ensemble.ExtraTreesRegressor(4),
    ensemble.HistGradientBoostingRegressor(**BOOSTED),
]
X, NEW = np.random.default_rng(0).normal(size=(2, 80, 5)).astype(np.float32)


def saved(estimator):
    return PlainEstimator.from_arrays(export(estimator).to_arrays())


@pytest.mark.parametrize("classes", [[0, 3], [0, 1, 2, 5]], ids=len)
@pytest.mark.parametrize(
    ("estimator", "form"),
    [(e, np.asarray) for e in DENSE + DENSE_OR_SPARSE] + [(e, sparse.csr_matrix) for e in DENSE_OR_SPARSE],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_a_plain_classifier_answers_as_the_original(estimator, form, classes):
    y, new = np.array(classes)[X[:, : len(classes)].argmax(axis=1)], form(NEW * (NEW > -0.5))
    fitted = base.clone(estimator).fit(form(X * (X > -0.5)), y)
    answer = saved(fitted).answer(new)
    assert answer.predicted.tolist() == fitted.predict(new).tolist()
    if hasattr(fitted, "decision_function"):
        assert answer.margins == pytest.approx(fitted.decision_function(new), abs=1e-5)
    else:
        assert answer.probabilities == pytest.approx(fitted.predict_proba(new))


@pytest.mark.parametrize("estimator", REGRESSORS, ids=lambda estimator: type(estimator).__name__)
def test_a_plain_regressor_answers_as_the_original(estimator):
    fitted = base.clone(estimator).fit(X, 100 + 7 * X[:, 0].astype(float) * X[:, 1])
    assert saved(fitted).answer(NEW).predicted == pytest.approx(fitted.predict(NEW), rel=1e-6)


def test_a_tree_that_would_never_end_is_refused():
    arrays = export(ensemble.ExtraTreesRegressor(1).fit(X, X[:, 0])).to_arrays()
    with pytest.raises(ValueError, match="before its parent"):
        PlainEstimator.from_arrays(arrays | {"left": np.zeros_like(arrays["left"])})


def test_a_baseline_is_saved_plain_unless_its_copy_answers_otherwise(tmp_path, monkeypatch):
    sweep = sweep_of(write_bags(tmp_path / "bags.csv"), methods={"boosting": {"max_iter": 2}})

    def array_names(store):
        return np.load(search(sweep, tmp_path / store).model("boosting") / "arrays.npz").files

    assert "plain/0/threshold" in array_names("sound")
    monkeypatch.setattr(foreign, "export", lambda e: export(dummy.DummyClassifier().fit(np.zeros((3, 12)), e.classes_)))
    assert "skops" in array_names("unsound")


@pytest.mark.parametrize("stored", sorted(FIXTURE.glob("*-*.csv")), ids=lambda file: file.stem)
def test_a_baseline_saved_under_another_scikit_learn_predicts_what_it_did(stored):
    found, then = pd.DataFrame(load_model(FIXTURE / stored.stem).predict(FIXTURE / "table.csv")), pd.read_csv(stored)
    assert found.label.tolist() == then.label.tolist()
    assert found.score.tolist() == pytest.approx(then.score.tolist(), abs=1e-5)


@pytest.mark.skipif(sklearn.__version__.startswith("1.7."), reason="this is the version that saved it")
def test_an_estimator_with_no_plain_form_names_the_version_that_saved_it():
    with pytest.warns(DataWarning, match="from scikit-learn 1.7.2"):
        model = load_model(FIXTURE / "skops-knn")
    assert model.predict([[3.0, 0, 0]])[0].label == "x"
