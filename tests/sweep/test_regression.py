"""A real-valued target, from the file to the saved model."""

import numpy as np
import pandas as pd
import pytest

from lspray import InputError, load_model
from lspray.data.saving import save_data
from lspray.sweep.plan import make_plan
from tests.sweep.small import search

RNG = np.random.default_rng(0)
BAGS = [RNG.normal(size=(size, 3)) for size in RNG.integers(2, 7, 110)]
SCORES = [bag @ [30, -20, 0] + 5000 for bag in BAGS]
Y = np.array(list(map(max, SCORES)))


def sweep(folder, methods, **changes):
    data = save_data({"X": BAGS[:90], "y": Y[:90], "task": "regression"}, folder)
    return {"name": "r", "data": data, "protocol": {"folds": 3, "inner_folds": 2}, "methods": methods} | changes


def test_the_latent_model_wins_where_one_candidate_decides(tmp_path):
    methods = {"lssvm": {"C": [1, 1000]}, "m3e": {"C": 100, "loss": "huber"}, "ridge": {"alpha": 1}, "ensemble": {}}
    done = search(sweep(tmp_path, methods, metrics=["r2"]), tmp_path)
    losses = {result["method"]: result["mean"] for result in done.results["results"]}
    assert 10 * losses["lssvm"] < losses["ridge"] < Y.std()
    assert losses["ensemble"] < losses["m3e"] < losses["ridge"]
    held_out = pd.read_csv(done.folder / "predictions.csv").query("method == 'lssvm'")
    assert held_out["predicted"].to_numpy() == pytest.approx(Y[held_out["example"]], abs=1)
    predictions = load_model(done.model("lssvm")).predict(BAGS[90:])
    assert [p.label for p in predictions] == pytest.approx(Y[90:], abs=1)
    assert [p.latent for p in predictions] == [scores.argmax() for scores in SCORES[90:]]
    smooth = [p.label for p in load_model(done.model("m3e")).predict(BAGS[90:])]
    assert np.sqrt(np.mean((smooth - Y[90:]) ** 2)) < 1.5 * losses["m3e"]


def test_every_fold_spans_the_targets(tmp_path):
    [condition] = make_plan(sweep(tmp_path, {"uf": {}})).conditions
    tenths = np.argsort(np.argsort(Y[:90])) // 9
    for outer in condition.outers[:3]:
        assert np.bincount(tenths[outer.tests[0].held_out]).tolist() == [3] * 10


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"class_weight": "balanced"}, "class_weight does not apply to task: regression"),
        ({"multiclass": "ovr"}, "multiclass does not apply"),
        ({"loss": "zero_one"}, "choose from squared, huber"),
        ({"huber_delta": 2}, "needs loss: huber"),
    ],
)
def test_keys_for_classes_are_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        make_plan(sweep(tmp_path, {"uf": keys}))
