"""Held-out permutation importance, for each of the user's own columns."""

import numpy as np
import pandas as pd
import pytest

from lspray.data.dataset import Dataset
from lspray.data.spec import DataSpec
from lspray.models.inputs import Sequences
from lspray.pipeline.examples import Examples
from lspray.pipeline.shuffles import Shuffles
from lspray.report import write_report
from lspray.sweep.shuffling import plan_shuffles
from tests.sweep.small import search, sweep_of

HOLDOUT = {"kind": "holdout", "folds": 2}


def importance(finished, method):
    table = pd.read_csv(finished.folder / "importance.csv")
    assert list(table) == ["condition", "method", "column", "importance", "low", "high"]
    return table.query("method == @method").set_index("column")


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 2)).round(3), columns=["dose", "noise"])
    frame["colour"] = rng.choice(["red", "green", "blue"], 300)
    frame["label"] = frame.dose + 2 * (frame.colour == "red") > 0.6
    frame.loc[::10, "noise"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    return {"path": str(tmp_path / "table.csv"), "categorical": ["colour"], "missing": "fill"}


@pytest.mark.parametrize("protocol", [{"folds": 5, "inner_folds": 2}, HOLDOUT], ids=["nested", "holdout"])
def test_a_category_is_one_column_and_noise_does_not_matter(table, tmp_path, protocol):
    methods = {"logistic": {"C": 10}, "ridge": {"alpha": 1}, "ensemble": {}}
    finished = search(sweep_of(table, methods=methods, protocol=protocol, metric="auc"), tmp_path)
    for method in methods:
        found = importance(finished, method)
        assert set(found.index) == {"dose", "colour", "noise"}
        assert (found.low[["dose", "colour"]] > 0.02).all() and abs(found.importance["noise"]) < 0.01
    assert "What mattered" in write_report(finished.folder, figures=False).read_text()


def test_shuffling_a_column_of_an_exact_linear_model_costs_twice_its_variance(tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    pd.DataFrame(X, columns=list("abc")).assign(label=X @ [3, 1, 0]).to_csv(tmp_path / "table.csv", index=False)
    data = {"path": str(tmp_path / "table.csv"), "task": "regression"}
    found = importance(search(sweep_of(data, methods={"ridge": {"alpha": 1e-6}}), tmp_path), "ridge")
    assert found.importance.to_dict() == pytest.approx({"a": 3 * 2**0.5, "b": 2**0.5, "c": 0}, rel=0.05, abs=1e-4)


def test_a_channel_is_one_column_through_windows_and_summaries(tmp_path):
    rng, lines = np.random.default_rng(0), ["bag,time,label,left,right"]
    for i in range(60):
        series = rng.normal(size=(rng.integers(8, 14), 2))
        series[3:6, 1] += 4 * (i % 2)
        lines += [f"s{i},{t},{'ab'[i % 2]},{left:.2f},{right:.2f}" for t, (left, right) in enumerate(series)]
    (tmp_path / "series.csv").write_text("\n".join(lines))
    data = {"path": str(tmp_path / "series.csv"), "time": "time", "window": {"length": 3}}
    methods = {"uf": {"C": 30}, "logistic": {"C": 1}}
    finished = search(sweep_of(data, methods=methods), tmp_path)
    for method in methods:
        found = importance(finished, method).importance
        assert found["right"] > 0.3 and abs(found["left"]) < 0.1


@pytest.mark.parametrize("is_wide", [False, True])
def test_a_covariate_is_a_column_even_where_the_features_are_too_many(tmp_path, monkeypatch, is_wide):
    if is_wide:
        monkeypatch.setattr("lspray.sweep.shuffling._MOST_COLUMNS", 2)
    rng = np.random.default_rng(0)
    bags = pd.DataFrame({"bag": range(90), "age": rng.normal(60, 9, 90).round(), "sex": rng.choice(["f", "m"], 90)})
    bags["label"] = bags.age > 60
    bags.loc[bags.index.repeat(3)].assign(a=rng.normal(size=270)).to_csv(tmp_path / "bags.csv", index=False)
    methods = {"uf": {"C": 100}, "covariates_only": {"C": 100}, "ensemble": {}}
    finished = search(
        sweep_of({"path": str(tmp_path / "bags.csv"), "covariates": ["age", "sex"]}, methods=methods), tmp_path
    )
    for method in methods:
        found = importance(finished, method).importance
        assert set(found.index) == ({"age", "sex"} if is_wide else {"age", "sex", "a"})
        assert found["age"] > 0.3 and (found.drop("age").abs() < 0.1).all()
    assert is_wide or importance(finished, "covariates_only").importance["a"] == 0


def test_an_example_gets_the_whole_column_of_another():
    owners = np.repeat([0.0, 1, 2], [2, 4, 3])
    rows = np.c_[owners, owners].astype(np.float32)
    examples = Examples(Sequences(rows, np.array([0, 2, 6, 9])), None, False)
    (batch,) = Shuffles(features=2, covariates=0, rounds=1, examples=3).batches(examples, np.arange(3), 0)
    plain, first, second = np.split(batch.rows, 3)
    assert np.array_equal(plain, rows) and np.array_equal(first[:, 1], owners) and np.array_equal(second[:, 0], owners)
    assert (first[:, 0] != owners).all() and len(set(zip(owners, first[:, 0], strict=True))) == 3


def test_recorded_fits_are_run_again_for_it_only_when_it_is_asked_for(table, tmp_path):
    def run(**keys):
        finished = search(sweep_of(table, methods={"ridge": {"alpha": 1}}, protocol=HOLDOUT, **keys), tmp_path)
        return finished.counts["run"], (finished.folder / "importance.csv").exists()

    assert [run(importance=False), run(), run(importance=True), run()] == [(5, False), (0, False), (2, True), (0, True)]
    assert run(importance=False) == (0, False)


def test_the_work_is_bounded_unless_it_is_asked_for():
    def plan(n, columns, is_asked=False, rows_each=1):
        rows = np.broadcast_to(np.float32(0), (n * rows_each, columns))
        data = Dataset("bags", rows, np.arange(n + 1) * rows_each, np.zeros(n, int), ("a", "b"))
        return plan_shuffles(data, DataSpec(path="table.csv"), n // 5, is_asked)

    assert plan(100, 4) == (4, 0, 5, 20)
    assert plan(10_000, 100) == (100, 0, 1, 200)
    assert plan(100, 200, rows_each=50) is None and plan(100, 20, rows_each=50) == (20, 0, 1, 20)
    assert plan(100, 5000) is None and plan(100, 5000, is_asked=True) == (5000, 0, 1, 20)
