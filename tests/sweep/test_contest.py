"""Other estimators, scores, repeats and ensembles, through whole sweeps."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from lspray import InputError, load_model
from lspray.data import DataWarning
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent
from lspray.report.cells import read_csv
from lspray.sweep.plan import make_plan
from tests.sweep.small import CLASSES, ShuffledPool, bag_rows, search, sweep_of, write_bags

STORED = Path(__file__).parents[1] / "fixtures/store-1"
METHODS = {
    "uf": {"C": [1, 30]},
    "dummy": {},
    "logistic": {},
    "svm": {"C": [1, 10]},
    "forest": {"n_estimators": 20},
    "boosting": {"max_iter": 10},
    "knn": {"estimator": "sklearn.neighbors.KNeighborsClassifier", "n_neighbors": {"low": 1, "high": 9}},
    "ensemble": {},
}
OWN = """
import numpy as np

class Longest:
    def __init__(self, column=0, spin=False):
        self.column, self.spin = column, spin

    def fit(self, X, y):
        assert isinstance(X, list) and X[0].shape[1] == 4
        if self.spin:
            sum(range(10**12))
        self.labels_ = np.unique(y)

    def predict(self, X):
        return np.array([bag.max(axis=0)[[0, 2, 1]].argmax() for bag in X])
"""


def by_method(finished):
    return {result["method"]: result for result in finished.results["results"]}


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contest")
    sweep = sweep_of(write_bags(folder / "bags.csv"), methods=METHODS, search={"trials": 3}, select_by="log_loss")
    sweep |= {
        "metrics": ["auc", "log_loss", "brier", "f1", "mcc"],
        "protocol": {"folds": 3, "inner_folds": 2, "repeats": 2},
    }
    return sweep, search(sweep, folder)


def test_every_rival_learns_but_the_dummy(contest):
    results = by_method(contest[1])
    assert list(results) == list(METHODS) and not contest[1].results["failures"]
    assert all(len(result["test_losses"]) == 6 for result in results.values())
    assert results.pop("dummy")["mean"] > 0.6 > 2 * max(result["mean"] for result in results.values())
    assert set(results["logistic"]["space"]) == {"C"} == set(results["svm"]["space"])


def test_figures_are_recomputed_from_the_predictions(contest):
    table, columns = pd.DataFrame(read_csv(contest[1].folder / "predictions.csv")), [f"p_{c}" for c in sorted(CLASSES)]
    assert len(table) == 60 * 2 * len(METHODS) and set(table.example) == {f"b{i}" for i in range(60)}
    figures = {
        "error": lambda y, z, p: 1 - sk.accuracy_score(y, z),
        "auc": lambda y, z, p: sk.roc_auc_score(y, p, multi_class="ovr"),
        "log_loss": lambda y, z, p: sk.log_loss(y, p),
        "brier": lambda y, z, p: sk.brier_score_loss(y, p),
        "f1": lambda y, z, p: sk.f1_score(y, z, average="macro"),
        "mcc": lambda y, z, p: sk.matthews_corrcoef(y, z),
    }
    for method in "uf", "knn", "ensemble":
        folds = [rows for _, rows in table[table.method == method].groupby(["repeat", "fold"])]
        for name, figure in figures.items():
            stated = by_method(contest[1])[method]["metrics"][name]
            mean = np.mean([figure(rows.label, rows.predicted, rows[columns].astype(float)) for rows in folds])
            assert stated["low"] <= stated["mean"] == pytest.approx(mean) and mean <= stated["high"] + 1e-12


@pytest.mark.parametrize("method", list(METHODS))
def test_each_model_loads_and_gives_probabilities(contest, method):
    model, fresh = load_model(contest[1].model(method)), bag_rows(30, seed=1)
    bags = [np.array([row[4:] for row in fresh if row[0] == f"b{i}"]) for i in range(30)]
    p, labels = model.predict_proba(bags), [prediction.label for prediction in model.predict(bags)]
    assert np.allclose(p.sum(axis=1), 1) and labels == list(model.classes_[p.argmax(axis=1)])
    assert (np.mean(np.array(labels) == np.array(CLASSES * 10)) > 0.7) == (method != "dummy")


def test_the_order_of_finishing_changes_nothing_and_repeats_extend_one_round(contest, tmp_path):
    sweep, first = contest
    once = search(sweep | {"protocol": {"folds": 3, "inner_folds": 2}}, tmp_path, ShuffledPool(5))
    for method, result in by_method(once).items():
        assert result["test_losses"] == by_method(first)[method]["test_losses"][:3]
        assert result["final_params"] == by_method(first)[method]["final_params"]


def test_test_labels_reach_no_choice(tmp_path):
    def probabilities(rows, store):
        data = write_bags(tmp_path / "train.csv") | {"test_path": write_bags(tmp_path / "test.csv", rows)["path"]}
        methods = {name: METHODS[name] for name in ("uf", "logistic", "ensemble")}
        sweep = sweep_of(data, methods=methods, select_by="log_loss", protocol={"folds": 2, "refit": True})
        table = pd.DataFrame(read_csv(search(sweep, tmp_path / store).folder / "predictions.csv"))
        return table.drop(columns="label")

    rows = [[f"t{row[0]}", *row[1:]] for row in bag_rows(12, seed=2)]
    wrong = [[row[0], CLASSES[CLASSES.index(row[1]) - 1], *row[2:]] for row in rows]
    assert len(first := probabilities(rows, "a")) == 36 and first.equals(probabilities(wrong, "b"))


def test_a_change_of_metric_on_a_grid_repeats_no_validation_fit(bags, tmp_path):
    sweep = sweep_of(bags, methods={"lssvm": {"C": 10}, "logistic": {"C": 1}})
    search(sweep, tmp_path)
    assert search(sweep | {"metric": "auc", "metrics": ["brier"]}, tmp_path).counts["run"] == 0


def test_a_first_release_store_gains_scores_only_when_they_are_asked_for(tmp_path):
    store = Path(shutil.copytree(STORED, tmp_path / "store"))
    plain = search(store / "bags.yaml", store, overrides=["data.label_type=text", "data.group=false"])
    assert plain.counts["run"] == 0
    with pytest.raises(InputError, match="no calibrated probabilities; add metrics"):
        load_model(plain.model("uf")).predict_proba(store / "bags.csv")
    (store / "bags.yaml").write_text((store / "bags.yaml").read_text() + "\nmetrics: [log_loss]\n")
    scored = search(store / "bags.yaml", store, overrides=["data.label_type=text", "data.group=false"])
    assert scored.counts["run"] and load_model(scored.model("uf")).has_probabilities


def test_predicting_training_rows_is_warned_of_and_can_be_avoided(tmp_path, recwarn):
    test = write_bags(tmp_path / "test.csv", [[f"t{row[0]}", *row[1:]] for row in bag_rows(12, seed=2)])["path"]
    sweep = sweep_of(write_bags(tmp_path / "train.csv") | {"test_path": test}, methods={"lssvm": {}})
    with pytest.warns(DataWarning, match="trained on 12 of these 12 examples"):
        load_model(search(sweep | {"protocol": {"final": "all"}}, tmp_path).model("lssvm")).predict(test)
    load_model(search(sweep | {"protocol": {}}, tmp_path).model("lssvm")).predict(test)
    assert not [warning for warning in recwarn if "trained on" in str(warning.message)]


def test_a_class_of_ones_own_takes_bags_is_stopped_in_c_and_is_loaded_only_on_trust(bags, tmp_path, monkeypatch):
    (tmp_path / "longest.py").write_text(OWN)
    method = {"estimator": "longest.Longest", "summary": False, "spin": False}
    (path := tmp_path / "own.yaml").write_text(json.dumps(sweep_of(bags, methods={"own": method})))
    finished = search(path, tmp_path)
    assert by_method(finished)["own"]["mean"] < 0.2
    with pytest.raises(InputError, match=r"longest\.Longest; if you trust it, set LSPRAY_TRUST=longest"):
        load_model(finished.model("own"))
    monkeypatch.setenv("LSPRAY_TRUST", "longest")
    assert load_model(finished.model("own")).predict([[[0, 9, 0, 0]]])[0].label == CLASSES[1]
    (arm,) = make_plan(path).arms
    fit = Fit("", arm.condition.outers[0].inner[0], arm.recipe({"spin": True, "summary": False}))
    assert "time limit of 0.2 s" in Fitter()(fit, represent(arm.condition.data, fit.recipe.view), 0.2).error


def test_a_librarys_version_is_in_the_key(bags, monkeypatch):
    def key():
        return make_plan(sweep_of(bags, methods={"dummy": {}})).arms[0].recipe({}).digest

    before = key()
    monkeypatch.setattr("lspray.pipeline.user_code._imported", {})
    monkeypatch.setattr("sklearn.__version__", "99")
    assert key() != before


def test_tokens_are_classified_alone_and_mixed_with_a_chain(tmp_path):
    methods = {"crf": {"C": 100}, "logistic": {"C": 10}, "boosting": {"max_iter": 3}, "ensemble": {}}
    finished = search(sweep_of({"path": str(STORED / "tags.conll")}, methods=methods, metric="entity_f1"), tmp_path)
    assert list(by_method(finished)) == list(methods) and by_method(finished)["ensemble"]["mean"] < 0.5
    model = load_model(finished.model("ensemble"))
    with pytest.warns(DataWarning):
        first = model.predict(STORED / "tags.conll")[0]
    assert first.label == list(model.classes_[model.predict_proba(STORED / "tags.conll")[0].argmax(axis=1)])


def test_a_hopeless_method_stops_searching(bags, tmp_path):
    blind = {"estimator": "sklearn.dummy.DummyClassifier", "strategy": "uniform", "random_state": list(range(8))}
    sweep = sweep_of(bags, methods={"logistic": {}, "blind": blind}, search={"trials": 8, "race": True})
    finished = search(sweep, tmp_path / "a")
    last = pd.DataFrame(finished.fits).groupby("method").trial.max()
    assert dict(last) == {"logistic": "7", "blind": "1"} and "blind" in by_method(finished)
    assert search(sweep, tmp_path / "b", ShuffledPool(3)).findings == finished.findings


def test_conditions_have_their_own_metric_and_protocol(bags, tmp_path):
    conditions = {"a": {}, "b": {"metric": "brier", "protocol": {"kind": "holdout", "folds": 4}}}
    finished = search(sweep_of(bags, conditions=conditions, methods={"lssvm": {}, "dummy": {}}), tmp_path)
    assert [len(result["test_losses"]) for result in finished.results["results"]] == [3, 3, 4, 4]
    assert [verdict["test"] for verdict in finished.results["verdicts"]] == ["corrected", "examples"]
    assert finished.results["conditions"]["b"]["metric"] == "brier"
    assert finished.results["best"] == {"a": "lssvm", "b": "lssvm"}
    assert finished.results["across"]["mean_ranks"] == {"lssvm": 1, "dummy": 2}
