"""Several fold columns, sites and covariates, from the table to the verdict and the saved model."""

import numpy as np
import pandas as pd
import pytest

from lspray import InputError, load_model
from lspray.data.findings import FindingKind
from lspray.data.leaks import example_hashes
from lspray.data.saving import save_data
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent
from lspray.sweep import protocols
from lspray.sweep.plan import make_plan
from tests.data.slides import write_slides
from tests.sweep.small import search

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.DataWarning")
N = 120
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"u": RANDOM.normal(size=N), "v": RANDOM.normal(size=N), "label": np.arange(N) % 2})


@pytest.fixture
def sweep(tmp_path):
    def sweep(table, methods=None, protocol=None, **keys):
        table.to_csv(tmp_path / "table.csv", index=False)
        data = {"path": str(tmp_path / "table.csv"), **keys}
        return {"name": "study", "data": data, "protocol": protocol or {}, "methods": methods or {"logistic": {"C": 1}}}

    return sweep


def held_out(plan):
    return [outer.tests[0].held_out.tolist() for outer in plan.conditions[0].outers[:-1]]


def test_each_fold_column_is_a_repeat(sweep):
    table = TABLE.assign(first=np.arange(N) % 3, second=np.arange(N) // 40)
    content = sweep(table, fold=["first", "second"])
    plan = make_plan(content)
    assert (plan.protocol.folds, plan.protocol.repeats) == (3, 2)
    assert held_out(plan) == [np.flatnonzero(table[c] == k).tolist() for c in ("first", "second") for k in range(3)]
    assert held_out(make_plan(content | {"protocol": plan.protocol.identity()})) == held_out(plan)
    with pytest.raises(InputError, match="'first' holds out 3 folds, but 'second' holds out 2"):
        make_plan(sweep(table.assign(second=np.arange(N) // 60), fold=["first", "second"]))
    with pytest.raises(InputError, match="on both sides"):
        make_plan(sweep(table.assign(who=np.arange(N) % 6), fold=["first", "second"], group="who"))


def test_columns_of_train_and_test_are_a_fold_each_and_may_leave_examples_out(sweep):
    parts = np.repeat(["test", "val", "train", ""], 30)
    plan = make_plan(sweep(TABLE.assign(a=parts, b=parts[::-1]), fold=["a", "b"]))
    [condition] = plan.conditions
    assert held_out(plan) == [list(range(30)), list(range(90, 120))]
    restored = protocols.restore(condition.data, plan.protocol, protocols.describe(condition.outers))
    for outers in condition.outers, restored:
        assert outers[0].tests[0].train.tolist() == list(range(30, 90))
    assert FindingKind.NO_FOLD in [finding.kind for finding in plan.findings]


def confounded():
    """Each of 12 sites has one class, and a mark of its own on the features, which say nothing else."""
    site = np.arange(N) % 12
    features = np.random.default_rng(1).normal(size=(N, 12)) * 0.1 + np.eye(12)[site]
    return pd.DataFrame(features).add_prefix("x").assign(label=site % 2, hospital=[f"h{k}" for k in site])


def test_a_model_that_only_recognises_sites_fails_at_new_ones(sweep, tmp_path):
    content = sweep(confounded(), protocol={"folds": 3}, site="hospital") | {"metrics": ["auc"]}
    [condition] = make_plan(content).conditions
    sites = condition.data.sites
    for split in (split for outer in condition.site_outers for split in outer.tests + outer.inner):
        assert not set(sites[split.train]) & set(sites[split.held_out])
    results = search(content, tmp_path).results
    [result] = results["results"]
    assert result["metrics"]["auc"]["mean"] > 0.99 and result["new_sites"]["auc"]["mean"] < 0.8
    assert [site["examples"] for site in result["by_site"].values()] == [10] * 12
    assert np.mean([site["loss"] for site in result["by_site"].values()]) == pytest.approx(result["mean"])
    assert np.mean([site["loss_as_new"] for site in result["by_site"].values()]) > 0.25
    assert "at a new site" in results["verdicts"][0]["sentence"]
    assert [finding["kind"] for finding in results["findings"]] == ["site_gives_label_away"]


def test_a_telling_site_is_a_finding_without_the_key(sweep):
    barcodes = [f"TCGA-{i % 12:02}-{i:04}" for i in range(N)]
    for table, keys, is_found in (
        (confounded(), {"ignore": ["hospital"]}, True),
        (TABLE.assign(case=barcodes), {"id": "case"}, True),
        (confounded().assign(label=np.arange(N) // 60), {"ignore": ["hospital"]}, False),
    ):
        plan = make_plan(sweep(table, **keys))
        assert (FindingKind.SITE_GIVES_LABEL_AWAY in [finding.kind for finding in plan.findings]) == is_found
        assert not plan.conditions[0].site_outers


def test_a_patient_seen_at_two_sites_is_not_trained_on_when_one_is_held_out(sweep):
    table = TABLE.assign(site=np.arange(N) // 20, patient=np.arange(N) % 100)
    [condition] = make_plan(sweep(table, site="site", group="patient")).conditions
    assert len(condition.site_outers) == 5
    for outer in condition.site_outers:
        assert not set(outer.tests[0].train % 100) & set(outer.tests[0].held_out % 100)


def test_sites_may_be_an_array_in_memory(tmp_path):
    data = {"X": list(RANDOM.normal(size=(N, 3, 2))), "y": np.arange(N) % 2, "sites": np.arange(N) // 20}
    [condition] = make_plan({"name": "a", "data": save_data(data, tmp_path), "methods": {"dummy": {}}}).conditions
    assert condition.data.sites.tolist() == data["sites"].tolist() and len(condition.site_outers) == 5


def test_one_site_gives_no_estimate_and_says_so(sweep):
    plan = make_plan(sweep(TABLE.assign(site="here"), site="site"))
    assert [finding.kind for finding in plan.findings] == [FindingKind.TOO_FEW_SITES]


def patients(bag_effect, seed=0):
    """Bags of three rows, whose label follows from age, from sex and, by `bag_effect`, from the largest u."""
    random = np.random.default_rng(seed)
    age, sex, u = random.normal(60, 10, N), random.choice(["f", "m"], N), random.normal(size=(N, 3))
    label = (age - 60) / 10 + (sex == "m") - 0.5 + bag_effect * (u.max(axis=1) - 0.85) > 0
    age[::17] = np.nan
    table = pd.DataFrame({"bag": np.arange(N), "label": label.astype(int), "age": age, "sex": sex})
    return table.loc[table.index.repeat(3)].assign(u=u.ravel(), v=random.normal(size=3 * N))


@pytest.mark.slow
@pytest.mark.parametrize(("bag_effect", "claim"), [(0, "Nothing shows that the features add"), (4, "The features add")])
def test_the_verdict_says_whether_the_bag_adds_to_the_covariates(sweep, tmp_path, bag_effect, claim):
    methods = {"lssvm": {"C": 1000}, "logistic": {"C": 1}, "covariates_only": {"search": {"trials": 3}}}
    finished = search(sweep(patients(bag_effect), methods, covariates=["age", "sex"]), tmp_path)
    assert f"{claim} to age and sex" in finished.results["verdicts"][0]["sentence"]
    new = patients(bag_effect, seed=1)
    truth = new.groupby("bag")["label"].first().to_numpy()
    for method in methods if not bag_effect else ["lssvm", "logistic"]:
        model = load_model(finished.model(method))
        assert np.mean([found.label for found in model.predict(new.drop(columns="label"))] == truth) > 0.85
    with pytest.raises(InputError, match="age"):
        model.predict(new.drop(columns="age"))
    with pytest.raises(InputError, match="needs the covariates age, sex"):
        model.predict([np.zeros((3, 2))])


def test_covariates_are_coded_from_the_training_examples_alone(sweep):
    def scores(table):
        [arm] = make_plan(sweep(table, covariates=["age", "sex"])).arms
        data, recipe, split = arm.condition.data, arm.recipe({"C": 1}), arm.condition.outers[0].tests[0]
        return split, data, predictions(Fitter()(Fit(data.digest, split, recipe), represent(data, recipe.view))).scores

    split, data, before = scores(table := patients(1))
    changed = table.copy()
    changed.loc[split.held_out[0], ["age", "sex"]] = [1e4, "other"]
    _, other, after = scores(changed)
    assert np.array_equal(before[1:], after[1:]) and not np.array_equal(before[0], after[0])
    assert data.digest != other.digest and np.array_equal(example_hashes(data), example_hashes(other))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the model was trained on")
@pytest.mark.parametrize("method", ["uf", "logistic", "attention"])
def test_covariates_beside_bags_on_disk(tmp_path, monkeypatch, method):
    if method == "attention":
        pytest.importorskip("torch", reason="needs the extra lspray[torch]")
    monkeypatch.setattr("lspray.data.bags.rows.IN_MEMORY", 0)
    keys = write_slides(tmp_path, [RANDOM.normal(size=(5, 6)) for _ in range(40)])
    table = pd.read_csv(keys["path"])
    table.assign(stage=np.where(table["label"] == "tumor", 3, 1)).to_csv(keys["path"], index=False)
    data = keys | {"covariates": ["stage"], "categorical": ["stage"]}
    own = {"attention": {"max_epochs": 30, "learning_rate": 0.01}, "uf": {"C": 10}, "logistic": {"C": 1}}[method]
    content = {"name": "a", "data": data, "protocol": {"kind": "holdout", "folds": 2}, "methods": {method: own}}
    finished = search(content, tmp_path)
    assert finished.results["results"][0]["mean"] < 0.1
    assert [found.label for found in load_model(finished.model(method)).predict(keys["path"])] == list(table["label"])


def test_covariates_are_checked(sweep):
    table = patients(0).reset_index(drop=True)
    with pytest.raises(InputError, match=r"covariates_only.*needs 'covariates'"):
        make_plan(sweep(TABLE, {"covariates_only": {}}))
    table.loc[4, "age"] = 99
    with pytest.raises(InputError, match=r"line 6.*age"):
        make_plan(sweep(table, covariates=["age", "sex"]))
