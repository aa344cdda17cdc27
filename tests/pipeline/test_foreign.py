"""Other people's estimators: what they are given, and when their old fits stop counting."""

import sys
from importlib import import_module

import numpy as np
import pytest
from scipy import sparse

from lspray import InputError, load_model
from lspray.data.dataset import Dataset
from lspray.data.splits import Split
from lspray.pipeline import user_code
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent, resolve
from lspray.sweep.plan import make_plan
from tests.sweep.small import search, sweep_of, write_bags, write_sweep

VANDAL = """
from sklearn.neighbors import NearestCentroid

class Vandal(NearestCentroid):
    def fit(self, X, y):
        super().fit(X, y)
        X[:], y[:] = 0, 0
        return self

    def predict(self, X):
        labels = super().predict(X)
        X[:] = 0
        return labels
"""
FIXED = """
import numpy as np
from answers import ANSWER

class Fixed:
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), ANSWER + 0)
"""
QUICK = {"kind": "holdout", "folds": 2}


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(user_code, "_imported", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in "vandal", "fixed", "answers":
        sys.modules.pop(name, None)


@pytest.fixture
def bags(tmp_path):
    return write_bags(tmp_path / "bags.csv")


def rare_class(structure="bags"):
    """A tenth of the rows are of class 1, which overlaps class 0."""
    rng = np.random.default_rng(0)
    labels = (rng.random(400) < 0.1).astype(np.int64)
    rows = (rng.normal(size=(400, 3)) + labels[:, None] / 2).astype(np.float32)
    rows = sparse.csr_matrix(rows) if structure == "tagged" else rows
    return Dataset(structure, rows, np.arange(401), labels, ("common", "rare"))


def held_out(data, fitter=None, **keys):
    fit = Fit(data.digest, Split(np.arange(300), np.arange(300, 400)), resolve(keys, data, 0))
    outcome = (fitter or Fitter())(fit, represent(data, fit.recipe.view))
    assert outcome.error is None
    return predictions(outcome)


def test_an_estimator_cannot_change_the_data_of_the_next_fit(tmp_path):
    (tmp_path / "vandal.py").write_text(VANDAL)
    data, fitter = rare_class(), Fitter()
    alone = held_out(data, kind="logistic")
    held_out(data, fitter, kind="estimator", estimator="vandal.Vandal", estimator_path=str(tmp_path))
    assert np.array_equal(held_out(data, fitter, kind="logistic").scores, alone.scores)


@pytest.mark.parametrize(
    ("structure", "keys"),
    [
        ("tagged", {"kind": "boosting", "arguments": {"max_iter": 10, "max_depth": 2}}),
        ("bags", {"kind": "estimator", "estimator": "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"}),
    ],
)
def test_class_weights_reach_boosting_on_sparse_rows_and_an_estimator_without_sample_weights(structure, keys):
    data = rare_class(structure)
    assert held_out(data, **keys).values.mean() < 0.05
    assert held_out(data, class_weight="balanced", **keys).values.mean() > 0.2


def test_class_weights_in_the_probabilities_are_saved(bags, tmp_path):
    method = {"estimator": "sklearn.neighbors.KNeighborsClassifier", "n_neighbors": 15}
    sweep = sweep_of(bags, methods={"knn": method}, model={"class_weight": {"007": 0, "NA": 0}}, protocol=QUICK)
    assert load_model(search(sweep, tmp_path).model("knn")).predict([[[1.0, 1, 1, 0], [0, 0, 0, 0]]])[0].label == "=sum"


def test_class_weights_that_cannot_be_used_are_refused(tmp_path):
    (tmp_path / "fixed.py").write_text(FIXED)
    (tmp_path / "answers.py").write_text("ANSWER = 0")
    keys = {"kind": "estimator", "estimator": "fixed.Fixed", "estimator_path": str(tmp_path)}
    with pytest.raises(InputError, match="cannot weigh classes"):
        resolve(keys | {"class_weight": "balanced"}, rare_class(), 0)


def test_an_edit_to_an_estimator_or_to_what_it_imports_is_fitted_anew_in_the_same_process(bags, tmp_path):
    def run(folder=tmp_path):
        sweep = sweep_of(bags, methods={"own": {"estimator": "fixed.Fixed"}}, protocol=QUICK)
        finished = search(write_sweep(folder / "own.yaml", sweep), tmp_path)
        last_row = (finished.folder / "predictions.csv").read_text().splitlines()[-1]
        return finished.counts["reused"], last_row

    (tmp_path / "fixed.py").write_text(FIXED)
    (tmp_path / "answers.py").write_text("ANSWER = 0")
    first = run()
    assert run()[0] > first[0]
    (tmp_path / "answers.py").write_text("ANSWER = 1")
    second = run()
    (tmp_path / "fixed.py").write_text(FIXED.replace("+ 0", "+ 1"))
    third = run()
    assert first[0] == second[0] == third[0] and len({first[1], second[1], third[1]}) == 3

    (other := tmp_path / "other").mkdir()
    (other / "fixed.py").write_text(FIXED + "# another sweep's module of the same name\n")
    (other / "answers.py").write_text("ANSWER = 0")
    assert run(other) == first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "passed_on", "misspelt", "meant"),
    [
        ("xgboost.XGBClassifier", "eta", "max_dept", "max_depth"),
        ("lightgbm.LGBMClassifier", "feature_fraction", "num_leafs", "num_leaves"),
    ],
)
def test_a_booster_gets_a_seed_one_thread_and_only_names_that_it_knows(bags, name, passed_on, misspelt, meant):
    try:
        import_module(name.partition(".")[0])
    except (ImportError, OSError) as error:
        pytest.skip(f"this needs the boosters extra, and LightGBM the system's libgomp: {error}")

    def recipe(**arguments):
        (arm,) = make_plan(sweep_of(bags, seed=7, methods={"b": {"estimator": name, **arguments}})).arms
        return arm.recipe(arguments)

    sound = recipe(**{passed_on: 0.5, meant: 3})
    settings = sound.model.build(sound.arguments).get_params()
    assert (settings["random_state"], settings["n_jobs"], settings[passed_on]) == (7, 1, 0.5)
    assert sound.model.build(recipe(n_jobs=2).arguments).n_jobs == 2
    with pytest.raises(InputError, match=f"would ignore '{misspelt}'; did you mean '{meant}'"):
        recipe(**{misspelt: 3})
