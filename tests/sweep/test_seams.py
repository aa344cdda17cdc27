"""A new kind or metric is one class and one line in a table."""

import numpy as np

from lspray import load_model
from lspray.metrics import METRICS, Metric, Predictions
from lspray.pipeline.examples import View, each_example
from lspray.pipeline.features import Preprocessing
from lspray.pipeline.kinds import KINDS, METHODS
from lspray.pipeline.kinds.base import Decoded, Kind, NamedMethod, Trained
from lspray.pipeline.kinds.parameters import Parameter
from lspray.pipeline.recipe import Recipe
from tests.sweep.small import search, sweep_of


class Centroids(Trained):
    def __init__(self, centres):
        self.centres = centres

    def predict(self, examples):
        return Predictions(np.linalg.norm(examples.X[:, None] - self.centres, axis=2).argmin(axis=1))

    def decode(self, examples):
        return Decoded(self.predict(examples).values, np.zeros(len(examples)), np.zeros(len(examples), int))

    def arrays(self):
        return {"centres": self.centres}


class NearestCentroid(Kind):
    name, structures = "centroid", ("bags",)
    methods, parameters = {"centroid": NamedMethod()}, {"shrink": Parameter(1.0, "real")}

    def resolve(self, keys, data, seed):
        return Recipe(View(self.name, data.structure), Preprocessing(False), "joint", {"shrink": keys["shrink"]}, False)

    def container(self, data, view):
        return np.array([rows.max(axis=0) for rows in each_example(data)])

    def train(self, recipe, examples, threads, start):
        centres = [examples.X[examples.labels == code].mean(axis=0) for code in np.unique(examples.labels)]
        return Centroids(recipe.arguments["shrink"] * np.array(centres))

    def restore(self, arguments, arrays):
        return Centroids(arrays["centres"])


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
