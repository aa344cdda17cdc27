"""The forests for bags and the steps for series, from a sweep file to a saved model."""

import numpy as np
import pytest

from lspray import InputError, load_model
from lspray.data.saving import save_data
from lspray.models.inputs import Candidates
from lspray.models.shares import shares
from lspray.pipeline.adapters.forests import InstanceForest, _sample_rows
from lspray.pipeline.examples import Examples
from lspray.sweep.plan import make_plan
from tests.sweep.small import search

PROTOCOL = {"kind": "holdout", "folds": 2, "refit": True}
FORESTS = {"bag_forest": {"n_estimators": 30}, "instance_forest": {"n_estimators": 20}}


def planted(n, seed):
    """Row i % 5 of bag i stands out in the feature of its class."""
    bags, y = np.random.default_rng(seed).normal(size=(n, 5, 4)), np.arange(n) % 3
    bags[np.arange(n), np.arange(n) % 5, y] += 6
    return list(bags), y


def bumps(n, seed):
    """Series of unequal lengths. Those of class 1 have a bump somewhere."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    series = [0.2 * rng.normal(size=40 + i % 7) for i in range(n)]
    for each, label in zip(series, y, strict=True):
        start = rng.integers(30)
        each[start : start + 8] += 2 * label
    return series, y


def run(folder, X, y, methods, **keys):
    data = save_data({"X": X, "y": y, **keys}, folder)
    return search({"name": "s", "data": data, "protocol": PROTOCOL, "methods": methods}, folder)


def test_both_forests_learn_bags_and_the_one_on_rows_finds_the_row(tmp_path):
    done, (bags, y) = run(tmp_path, *planted(60, 0), FORESTS), planted(45, 1)
    for method in FORESTS:
        assert np.mean(load_model(done.model(method)).predict_proba(bags).argmax(axis=1) == y) > 0.9
    found = [answer.latent for answer in load_model(done.model("instance_forest")).predict(bags)]
    assert np.mean(found == np.arange(45) % 5) > 0.85
    assert (done.folder / "evidence/default/instance_forest/evidence.csv").exists()


def test_both_forests_learn_a_number(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.uniform(100, 104, 80)
    bags = [rng.normal(size=(5, 2)) + np.array([target, 0]) for target in y]
    results = run(tmp_path, bags, y, FORESTS, task="regression").results["results"]
    assert [result["mean"] < 0.65 * y.std() for result in results] == [True, True]


@pytest.mark.parametrize("sharpness", [0, 25])
def test_a_bags_score_is_its_rows_scores_weighed_by_their_shares(sharpness):
    bags, y = planted(12, 0)
    examples = Examples(Candidates.listed(np.vstack(bags).astype(np.float32), np.arange(13) * 5), y, False)
    arguments = {"n_estimators": 5, "tries": 2, "min_samples_leaf": 3, "max_rows": 99, "random_state": 0}
    model = InstanceForest.fit(arguments | {"sharpness": sharpness}, examples)
    evidence = model.evidence(examples)
    expected = [[shares(rows, *evidence.pair) @ rows for rows in evidence.of(i).T] for i in range(12)]
    np.testing.assert_allclose(model.scores(examples), expected, atol=1e-6)


def test_only_the_largest_bags_lose_rows_to_the_limit():
    offsets = np.cumsum([0, 1, 3, 100, 50])
    rows, owners = _sample_rows(offsets, 24, seed=0)
    assert np.bincount(owners).tolist() == [1, 3, 10, 10] and len(set(rows)) == 24 and rows[4:14].max() > 50
    assert (offsets[owners] <= rows).all() and (rows < offsets[owners + 1]).all()
    assert _sample_rows(offsets, 1, seed=0)[1].tolist() == [0, 1, 2, 3]


def test_intervals_and_shapelets_are_saved_with_their_models(tmp_path):
    methods = {
        "intervals": {"method": "series_forest", "n_estimators": 20, "model": {"intervals": 300}},
        "shapelets": {"method": "ridge", "alpha": 30, "model": {"shapelets": 300}},
    }
    done, (series, y) = run(tmp_path, *bumps(30, 0), methods), bumps(30, 1)
    for method in methods:
        assert np.mean(load_model(done.model(method)).predict_proba(series).argmax(axis=1) == y) > 0.8


def test_the_series_forest_learns_a_number(tmp_path):
    series, y = bumps(40, 0)
    done = run(tmp_path, series, 1000.0 + y, {"series_forest": {"n_estimators": 20}}, task="regression")
    assert done.results["results"][0]["mean"] < 0.5 * y.std()


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"ridge": {"model": {"intervals": 100, "shapelets": 100}}}, "intervals or shapelets, not both"),
        ({"uf": {"model": {"shapelets": 100}, "window": {"length": 9}}}, "describe a whole series"),
        ({"bag_forest": {"tries": 0}}, "tries must be a whole number from 1"),
        ({"instance_forest": {"sharpness": -1}}, "sharpness needs a finite number"),
    ],
)
def test_what_is_refused(tmp_path, methods, message):
    series, y = bumps(10, 0)
    with pytest.raises(InputError, match=message):
        make_plan({"name": "s", "data": save_data({"X": series, "y": y}, tmp_path), "methods": methods})
