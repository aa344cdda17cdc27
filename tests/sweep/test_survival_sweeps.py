"""The time to an event, from the file to the report and the saved model."""

import numpy as np
import pandas as pd
import pytest

from lspray import InputError, load_model
from lspray.cli.outputs import predict
from lspray.data.survival import OUTCOME
from lspray.metrics import METRICS, Predictions, Truth
from lspray.metrics.survival import calibrate_risks, partial_likelihood_losses
from lspray.report.page import rebuild_report
from lspray.report.sections.survival import Group, kaplan_meier
from lspray.support.concordance import concordance
from lspray.sweep.plan import make_plan
from tests.sweep.small import search

PROTOCOL = {"folds": 3, "inner_folds": 2}


def outcomes(risks, rng):
    times, ends = rng.exponential(np.exp(risks.mean() - risks)), rng.exponential(3, len(risks))
    return np.array(list(zip(times <= ends, np.minimum(times, ends).round(3), strict=True)), OUTCOME)


def write_bags(path, n, seed):
    """The highest of a bag's eight rows sets its hazard. Returns each row's score."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8, 3)).round(3)
    scores = X @ [3, -2, 0]
    y = np.repeat(outcomes(scores.max(axis=1), rng), 8)
    table = pd.DataFrame(X.reshape(-1, 3), columns=list("abc"))
    table.assign(bag=np.repeat(np.arange(n), 8), years=y["time"], died=y["event"].astype(int)).to_csv(path, index=False)
    return scores


def sweep(folder, methods, **changes):
    write_bags(folder / "bags.csv", 150, 0)
    data = {"path": str(folder / "bags.csv"), "survival": {"time": "years", "event": "died"}}
    return {"name": "s", "data": data, "protocol": PROTOCOL, "methods": methods} | changes


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survival")
    methods = {
        "uf": {"C": 300, "epsilon_h": 0.1},
        "cox": {"C": [1, 100]},
        "boosting": {"max_iter": 20},
        "forest": {"n_estimators": 10},
        "dummy": {},
        "ensemble": {},
    }
    return search(sweep(folder, methods), folder)


@pytest.mark.slow
def test_the_latent_model_wins_where_one_row_sets_the_hazard(done):
    found = {result["method"]: result["metrics"]["c_index"] for result in done.results["results"]}
    assert found["uf"]["mean"] > found["cox"]["mean"] + 0.1
    assert min(found[name]["mean"] for name in ("cox", "boosting", "forest")) > found["dummy"]["mean"] == 0.5
    assert found["ensemble"]["mean"] > found["uf"]["mean"] - 0.03
    assert done.results["conditions"]["default"]["task"] == "survival"


@pytest.mark.slow
def test_the_losses_are_those_of_the_listed_risks_on_folds_with_equal_events(done):
    table = pd.read_csv(done.folder / "predictions.csv")
    assert list(table.columns[4:]) == ["example", "time", "event", "risk"]
    for result in done.results["results"]:
        folds = [fold for _, fold in table[table.method == result["method"]].groupby("fold")]
        indices = [concordance(f.event.to_numpy() == 1, f.time.to_numpy(), f.risk.to_numpy()) for f in folds]
        assert 1 - np.array(indices) == pytest.approx(result["test_losses"])
        assert np.ptp([fold.event.sum() for fold in folds]) <= 1


@pytest.mark.parametrize("method", ["uf", "cox", "boosting", "forest", "ensemble"])
@pytest.mark.filterwarnings("ignore:the model was trained on")
@pytest.mark.slow
def test_a_saved_model_cuts_its_training_examples_in_half(done, method):
    risks = np.array(
        [answer.risk for answer in load_model(done.model(method)).predict(done.folder.parent / "bags.csv")]
    )
    assert np.mean(risks > 0) == pytest.approx(0.5, abs=0.1 if method == "ensemble" else 0.02)


@pytest.mark.slow
def test_new_bags_get_a_log_hazard_ratio_and_their_deciding_row(done, tmp_path):
    scores = write_bags(tmp_path / "new.csv", 100, 1)
    pd.read_csv(tmp_path / "new.csv").drop(columns=["years", "died"]).to_csv(tmp_path / "new.csv", index=False)
    predict(done.model("uf"), str(tmp_path / "new.csv"), tmp_path / "out.csv")
    answers = pd.read_csv(tmp_path / "out.csv")
    assert list(answers) == ["example", "risk", "latent"]
    assert np.polyfit(scores.max(axis=1), answers.risk, 1)[0] == pytest.approx(1, abs=0.25)
    assert np.mean(answers.latent == scores.argmax(axis=1)) > 0.85
    evidence = load_model(done.model("uf")).explain(tmp_path / "new.csv")
    pooled = (evidence.score * evidence.share).groupby(evidence.example, sort=False).sum()
    assert pooled.to_numpy() == pytest.approx(answers.risk, abs=1e-3)


@pytest.mark.slow
def test_the_report_has_risk_groups(done):
    page = rebuild_report(done.folder, None).read_text()
    assert "uf: Kaplan-Meier curves" in page and "Highest risks" in page
    assert "stratified by event" in (done.folder / "methods.md").read_text()


@pytest.mark.slow
def test_attention_learns_survival(tmp_path):
    pytest.importorskip("torch", reason="it needs the torch extra")
    done = search(sweep(tmp_path, {"attention": {"max_epochs": 20, "validation_fraction": 0}}), tmp_path)
    assert done.results["results"][0]["metrics"]["c_index"]["mean"] > 0.7
    scores = write_bags(tmp_path / "new.csv", 100, 1)
    answers = load_model(done.model("attention")).predict(tmp_path / "new.csv")
    assert np.corrcoef([answer.risk for answer in answers], scores.max(axis=1))[0, 1] > 0.7


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": {"logistic": {}}}, "does not apply to survival; use cox"),
        ({"methods": {"uf": {"class_weight": "balanced"}}}, "class_weight does not apply to survival"),
        ({"methods": {"cox": {"summary": False}}}, "bags need a summary"),
        ({"metric": "auc"}, "choose from c_index"),
    ],
)
def test_what_does_not_suit_survival_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        make_plan(sweep(tmp_path, {"cox": {}}) | changes)


def test_a_covariate_and_sites_work_under_holdout(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"noise": rng.normal(size=300), "age": rng.normal(60, 10, 300), "site": list("abc") * 100})
    y = outcomes(table.age.to_numpy() / 5, rng)
    table.assign(years=y["time"], died=y["event"]).to_csv(tmp_path / "study.csv", index=False)
    data = {"path": str(tmp_path / "study.csv"), "survival": {"time": "years", "event": "died"}}
    data |= {"covariates": ["age"], "site": "site"}
    methods = {"cox": {"C": 100}, "covariates_only": {"C": 100}}
    done = search(
        {"name": "s", "data": data, "protocol": {"kind": "holdout", "folds": 2}, "methods": methods}, tmp_path
    )
    for result in done.results["results"]:
        assert result["metrics"]["c_index"]["low"] > 0.65
        assert set(result["by_site"]) == set("abc")


def test_cox_needs_survival(bags):
    with pytest.raises(InputError, match=r"needs data\.survival"):
        make_plan({"name": "s", "data": bags, "methods": {"cox": {}}})


def test_the_parts_of_the_c_index_give_the_jackknifes_standard_error():
    rng = np.random.default_rng(0)
    risks = rng.normal(size=150)
    y, everyone = outcomes(risks, rng), np.arange(150)
    metric = METRICS["c_index"](Truth(y, np.ones(150, int), (), "bags"))
    parts = metric.example_losses(everyone, Predictions(risks))
    without = [metric.loss(np.delete(everyone, i), Predictions(np.delete(risks, i))) for i in everyone]
    assert parts.mean() == pytest.approx(1 - concordance(y["event"], y["time"], risks))
    assert parts.std() / np.sqrt(150) == pytest.approx(np.sqrt(149 * np.var(without)), rel=0.03)


def test_the_scale_of_risks_and_the_curves_are_those_of_statsmodels():
    from statsmodels.duration.hazard_regression import PHReg
    from statsmodels.duration.survfunc import SurvfuncRight

    rng = np.random.default_rng(0)
    risks = rng.normal(size=400)
    y = outcomes(risks, rng)
    y["time"] = y["time"].round(1) + 0.1
    theirs = PHReg(y["time"], 50 * risks[:, None], y["event"], ties="breslow").fit()
    assert partial_likelihood_losses(50 * theirs.params * risks[None], y)[0] == pytest.approx(-theirs.llf)
    assert calibrate_risks(50 * risks, y).slope == pytest.approx(theirs.params[0], rel=0.01)
    curve, estimate = kaplan_meier(Group(y["time"], y["event"])), SurvfuncRight(y["time"], y["event"])
    inside = estimate.surv_prob > 0
    at, survival = np.searchsorted(curve.times, estimate.surv_times[inside]), estimate.surv_prob[inside]
    assert curve.survival[at] == pytest.approx(survival)
    width = np.exp(1.959964 * estimate.surv_prob_se[inside] / (survival * -np.log(survival)))
    assert np.r_[curve.low[at], curve.high[at]] == pytest.approx(np.r_[survival**width, survival ** (1 / width)])
