"""LightGBM on a table, from a sweep file to a saved model."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from lspray import InputError, load_model
from lspray.data.saving import save_data
from lspray.sweep.plan import make_plan
from lspray.tracking.pyfunc import requirements
from tests.sweep.small import search

try:
    import_module("lightgbm")
except (ImportError, OSError) as error:
    pytest.skip(f"this needs the boosters extra, and the system's libgomp: {error}", allow_module_level=True)


def table(n, seed):
    """A gap in `dose` makes class 2. Otherwise the class is whether the town's number is odd."""
    rng = np.random.default_rng(seed)
    towns, dose = rng.integers(12, size=n), np.where(rng.random(n) < 0.25, np.nan, rng.normal(size=n))
    frame = pd.DataFrame({"town": [f"town {chr(97 + k)}" for k in towns], "dose": dose})
    return frame, np.where(np.isnan(dose), 2, towns % 2)


def sweep(folder, X, y, keys, **data_keys):
    data = save_data({"X": X, "y": y, **data_keys}, folder)
    return {"name": "s", "data": data, "protocol": {"kind": "holdout", "folds": 2}, "methods": {"lightgbm": keys}}


def test_it_splits_on_categories_and_gaps_themselves_and_is_saved_as_text(tmp_path):
    keys = {"n_estimators": 30, "learning_rate": 0.3}
    done = search(sweep(tmp_path, *table(400, 0), keys, categorical=["town"], missing="fill"), tmp_path)
    model, (frame, y) = load_model(done.model("lightgbm")), table(100, 1)
    assert np.mean(model.predict_proba(frame).argmax(axis=1) == y) > 0.97
    with np.load(done.model("lightgbm") / "arrays.npz") as arrays:
        assert sorted(arrays) == ["classes", "lightgbm"] and b"cat_threshold" in arrays["lightgbm"].tobytes()
    assert any(pin.startswith("lightgbm==") for pin in requirements(done.model("lightgbm")))
    with pytest.warns(match="town"):
        assert model.predict_proba(pd.DataFrame({"town": ["elsewhere"], "dose": [np.nan]})).argmax() == 2


def test_it_learns_a_number(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    keys = {"n_estimators": 30, "learning_rate": 0.3}
    assert (
        search(sweep(tmp_path, X, 50 + X[:, 0], keys, task="regression"), tmp_path).results["results"][0]["mean"] < 0.4
    )


def test_bags_and_values_out_of_range_are_refused(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(20, 3, 2)), np.arange(20) % 2
    with pytest.raises(InputError, match="for bags use boosting"):
        make_plan(sweep(tmp_path, list(X), y, {}))
    with pytest.raises(InputError, match="bagging_fraction must be above 0, and at most 1"):
        make_plan(sweep(tmp_path, X[:, 0], y, {"bagging_fraction": 2}))
