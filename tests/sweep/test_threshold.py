"""An operating point is chosen on validation folds, reported with its four rates, saved, and used to predict."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from lspray import InputError, load_model
from lspray.metrics.calibration import decide
from lspray.metrics.threshold import choose_threshold
from lspray.sweep.plan import make_plan
from tests.sweep.small import search, sweep_of, write_bags

METHODS = {"logistic": {"C": [0.1, 1]}, "ridge": {"alpha": 1}, "ensemble": {}}


def patients(n, seed):
    rng = np.random.default_rng(seed)
    is_sick = rng.random(n) < 0.3
    table = pd.DataFrame(rng.normal(size=(n, 2)) + is_sick[:, None], columns=["a", "b"]).round(3)
    return table.assign(label=np.where(is_sick, "sick", "healthy"))


def run(folder, table, **keys):
    table.to_csv(folder / "patients.csv", index=False)
    return search(sweep_of({"path": str(folder / "patients.csv")}, methods=METHODS, **keys), folder)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("threshold"), patients(600, 0), threshold={"sensitivity": 0.9})


@pytest.mark.parametrize(("rate", "case"), [("sensitivity", 1), ("specificity", 0)])
def test_the_rate_on_new_cases_is_the_target_on_average(rate, case):
    rng, reached = np.random.default_rng(0), []
    for _ in range(1000):
        p = rng.random(24)  # uniform, so the cut itself is the fraction of new cases below it
        cut = choose_threshold(rate, 0.9, np.c_[1 - p, p], np.full(24, case), 24).probability
        reached.append(1 - cut if case else cut)
    assert np.mean(reached) == pytest.approx(0.9, abs=0.006)


def test_examples_that_tie_at_the_cut_count_towards_the_rate():
    p = expit(np.repeat([[30.0, -30.0]], 10, axis=0))
    for rate, case in ("sensitivity", 1), ("specificity", 0):
        assert decide(p, choose_threshold(rate, 0.8, p, np.full(10, case), 10).costs).tolist() == [case] * 10


@pytest.mark.parametrize("method", METHODS)
def test_the_four_rates_are_those_of_the_held_out_labels_and_hold_on_new_rows(finished, method):
    (result,) = (result for result in finished.results["results"] if result["method"] == method)
    held = pd.read_csv(finished.folder / "predictions.csv").query("method == @method")
    cuts = np.array(result["threshold"]["tested"])[held.fold]
    assert ((held.p_sick > cuts) == (held.predicted == "sick")).all()
    for name, score, positive in [
        ("sensitivity", recall_score, "sick"),
        ("specificity", recall_score, "healthy"),
        ("ppv", precision_score, "sick"),
        ("npv", precision_score, "healthy"),
    ]:
        by_fold = [score(fold.label, fold.predicted, pos_label=positive) for _, fold in held.groupby("fold")]
        assert result["metrics"][name]["mean"] == pytest.approx(np.mean(by_fold))

    model, new, sensitivity = load_model(finished.model(method)), patients(3000, 1), result["metrics"]["sensitivity"]
    called = np.array([found.label for found in model.predict(new)]) == "sick"
    assert model.threshold.probability == result["threshold"]["probability"]
    assert np.array_equal(called, model.predict_proba(new)[:, 1] > model.threshold.probability)
    assert sensitivity["low"] < called[new.label == "sick"].mean() < sensitivity["high"]
    assert sensitivity["low"] < 0.9 < sensitivity["high"]
    assert sensitivity["high"] - sensitivity["low"] > 0.08  # that of 180 sick examples, and not of all 600


def test_the_verdict_names_the_positive_class_and_the_rates(finished):
    sentence = finished.results["verdicts"][0]["sentence"]
    assert "'sick' as the positive class" in sentence and "NPV" in sentence and "cannot be expected" not in sentence


def test_test_rows_have_no_say_in_the_threshold(tmp_path):
    def chosen(seed):
        patients(50, seed).to_csv(tmp_path / "test.csv", index=False)
        data = {"path": str(tmp_path / "train.csv"), "test_path": str(tmp_path / "test.csv")}
        protocol = {"folds": 2, "final": "train"}
        sweep = sweep_of(data, methods=METHODS, protocol=protocol, threshold={"specificity": 0.99})
        return search(sweep, tmp_path).results

    patients(60, 0).to_csv(tmp_path / "train.csv", index=False)
    first, second = chosen(1), chosen(2)
    assert [r["threshold"] for r in first["results"]] == [r["threshold"] for r in second["results"]]
    assert "cannot be expected" in first["verdicts"][0]["sentence"]


@pytest.mark.parametrize(
    ("threshold", "said"),
    [
        ({"sensitivity": 0.9}, "needs two classes, and there are 3"),
        ({"sensitivity": 95}, "sensitivity"),
        ({"sensitivity": 0.9, "specificity": 0.9}, "either a sensitivity or a specificity"),
        ({"sensitivty": 0.9}, "did you mean 'sensitivity'"),
        (0.5, "threshold"),
    ],
)
def test_a_threshold_that_cannot_be_met_is_refused(tmp_path, threshold, said):
    with pytest.raises(InputError, match=said):
        make_plan(sweep_of(write_bags(tmp_path / "bags.csv"), threshold=threshold))
