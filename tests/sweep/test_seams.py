"""A new step, kind of model or metric is one short file and one line in a table."""

import numpy as np

from lspray import load_model
from lspray.metrics import METRICS, Metric
from lspray.pipeline import steps
from lspray.pipeline.kinds import KINDS, METHODS
from lspray.pipeline.parameters import NamedMethod
from tests.pipeline.new_kind import NearestCentroid
from tests.pipeline.new_step import WidestColumns
from tests.sweep.small import search, sweep_of


class HalfError(Metric):
    label = "half the error"

    def parts(self, labels, predicted, owner):
        return (labels != predicted.values) / 2


def test_a_new_kind_is_searched_tested_and_saved_under_a_new_metric(bags, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "centroid", NearestCentroid())
    monkeypatch.setitem(METHODS, "centroid", NamedMethod())
    monkeypatch.setitem(METRICS, "half", HalfError)
    methods = {"centroid": {"shrink": {"low": 0, "high": 1, "points": 2}}}
    half, whole = (search(sweep_of(bags, methods=methods, metric=name), tmp_path) for name in ("half", "error"))
    (result,) = half.results["results"]
    assert result["final_params"] == {"shrink": 1.0}
    assert np.isclose(2 * result["mean"], whole.results["results"][0]["mean"]) and result["mean"] < 0.1
    assert load_model(half.model("centroid")).predict([[[5, 0, 0, 0]]])[0].label == "007"


def test_a_new_step_is_learnt_saved_and_applied(bags, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "STEPS", [WidestColumns, *steps.STEPS])
    model = load_model(search(sweep_of(bags, methods={"lssvm": {"C": 10}}), tmp_path).model("lssvm"))
    assert model.pipeline.steps.steps[0].kept.tolist() == [0, 1, 2]  # the fourth column is noise alone
    assert model.predict([[[0, 5, 0, 0]]]) == model.predict([[[0, 5, 0, 1000]]])
