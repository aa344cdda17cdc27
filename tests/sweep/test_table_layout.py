"""A saved model reads new rows as its training table was read."""

import numpy as np
import pandas as pd
import pytest

from lspray import load_model
from tests.sweep.small import search


@pytest.mark.parametrize("coded", [True, False])
def test_timestamps_categories_and_gaps_reach_the_saved_model(tmp_path, coded):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": 1_700_000_000 + rng.permutation(50), "x": rng.normal(size=50)})
    y = frame["t"] - 1_700_000_000 + frame["x"]
    keys = {"categorical": "colour", "missing": "fill"} if coded else {}
    if coded:
        frame = frame.assign(colour=rng.choice(["red", "tan"], 50), spare=np.where(np.arange(50) % 4, 1.5, np.nan))
        y += 20 * (frame["colour"] == "red") + 7 * frame["spare"].isna()
    frame.assign(label=y)[:40].to_csv(tmp_path / "old.csv", index=False)
    frame[40:].iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    data = {"path": str(tmp_path / "old.csv"), "task": "regression"} | keys
    sweep = {
        "name": "t",
        "data": data,
        "protocol": {"folds": 2, "inner_folds": 2},
        "methods": {"ridge": {"alpha": 1e-4}},
    }
    model = load_model(search(sweep, tmp_path).model("ridge"))
    for new in tmp_path / "new.csv", frame[40:], frame[40:].to_numpy():
        assert [prediction.label for prediction in model.predict(new)] == pytest.approx(y[40:].tolist(), abs=0.01)
