"""What a whole sweep's results, verdict and files for a paper say."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lspray.report import markdown_summary, write_report
from lspray.report.cells import read_csv
from tests.sweep.small import search

METHODS = {"logistic": {"C": [1e-6, 1]}, "dummy": {}}


def table(path, rows=60, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["x", "y", "z"])
    frame["label"] = np.where(frame.x + random.normal(size=rows) > 0.5, "yes", "no")
    frame.to_csv(path, index=False)
    return frame


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """The user's test set has 30 rows of its own, and then 10 of the training file's."""
    folder = tmp_path_factory.mktemp("leaky")
    train, test = table(folder / "train.csv"), table(folder / "test.csv", 30, seed=1)
    pd.concat([test, train[:10]]).to_csv(folder / "test.csv", index=False)
    data = {"path": str(folder / "train.csv"), "test_path": str(folder / "test.csv"), "label": "label"}
    return search({"name": "leaky", "data": data, "protocol": {"folds": 3}, "methods": METHODS}, folder)


def test_a_test_set_is_scored_as_given_and_without_its_duplicates(leaky):
    rows = pd.DataFrame(read_csv(leaky.folder / "predictions.csv")).query("method == 'logistic'")
    wrong, result = rows.label != rows.predicted, leaky.results["results"][0]
    clean = wrong[rows.example.astype(int) < 30].mean()
    assert result["mean"] == pytest.approx(wrong.mean())
    assert result["without_duplicates"] == {"examples": 30, "duplicates": 10, "loss": pytest.approx(clean)}
    said = f"is {wrong.mean():.1%} on the test set as given, and {clean:.1%} without its 10 duplicates"
    assert said in leaky.results["verdicts"][0]["sentence"]


def test_probabilities_are_tested_and_parameters_weighed(leaky):
    rows = pd.DataFrame(read_csv(leaky.folder / "predictions.csv"))
    brier = ((rows.p_yes.astype(float) - (rows.label == "yes")) ** 2).groupby(rows.method).mean()
    test = next(row for row in leaky.results["tests"] if (row["metric"], row["a"]) == ("brier", "logistic"))
    assert test["test"] == "examples" and test["difference"] == pytest.approx(brier.logistic - brier.dummy)
    assert leaky.results["parameter_importance"] == {"default": {"logistic": {"C": 1}}}


@pytest.mark.slow
def test_findings_lead_the_report_and_the_files_for_a_paper_are_written(leaky):
    (finding,) = leaky.results["findings"]
    page, start = write_report(leaky.folder).read_text(), finding["message"].partition(":")[0][:25]
    assert (finding["kind"], finding["action"]) == ("duplicates", "kept")
    assert page.index(start) < page.index("<h3>Test loss") and "**In the data:**" in markdown_summary(leaky.results)
    methods = (leaky.folder / "methods.md").read_text()
    for phrase in "A test set came with the data", "3-fold", "C in {1e-06, 1}", "Brier", "Holm", start:
        assert phrase in methods
    assert "Nadeau" not in methods and "Optuna" not in methods
    figures = leaky.folder / "figures"
    assert len(list(figures.glob("*.pdf"))) == len(list(figures.glob("*.png"))) == page.count('class="chart"')
    assert (figures / "roc.pdf").read_bytes().startswith(b"%PDF") and Image.open(figures / "roc.png").width > 1000


def test_conditions_on_one_file_are_one_data_set(tmp_path):
    table(tmp_path / "a.csv")
    table(tmp_path / "b.csv", seed=1)
    table(tmp_path / "copy.csv")
    conditions = {name: {"data": {"path": str(tmp_path / f"{name}.csv")}} for name in ("a", "b", "copy")}
    conditions["fewer"] = {"data": {"path": str(tmp_path / "b.csv"), "ignore": ["z"]}}
    sweep = {"name": "shared", "data": {"label": "label"}, "conditions": conditions, "methods": METHODS}
    across = search(sweep | {"protocol": {"kind": "holdout", "folds": 2}}, tmp_path).results["across"]
    assert (len(across["conditions"]), across["data_sets"]) == (4, 2)


def test_a_regression_names_its_target_and_unit_and_a_failure_is_in_the_verdict(tmp_path):
    table(tmp_path / "a.csv")
    data = {"path": str(tmp_path / "a.csv"), "label": "x", "ignore": ["label"], "task": "regression"}
    broken = {"estimator": "sklearn.neighbors.KNeighborsRegressor", "n_neighbors": 1000}
    sweep = {"name": "numbers", "data": data, "methods": {"dummy": {}, "far": broken}}
    results = search(sweep | {"protocol": {"kind": "holdout", "folds": 2}}, tmp_path).results
    sentence = results["verdicts"][0]["sentence"]
    assert f"In predicting 'x', the RMSE of dummy is {results['results'][0]['mean']:.4g}" in sentence
    assert sentence.endswith("in the units of 'x'. far failed, and is not compared.")
