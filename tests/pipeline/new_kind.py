"""All that a new kind of model needs, but for its line in `KINDS`."""

from dataclasses import dataclass

import numpy as np

from lspray.pipeline.examples import View
from lspray.pipeline.model import Trainable
from lspray.pipeline.parameters import NamedMethod, Parameter
from lspray.pipeline.recipe import Kind, Recipe
from lspray.pipeline.steps.arrange import Layout
from lspray.pipeline.steps.base import Preprocessing


@dataclass
class Centroids(Trainable):
    centres: np.ndarray

    @classmethod
    def fit(cls, arguments, examples, start=None, threads=1):
        centres = [examples.X[examples.labels == code].mean(axis=0) for code in np.unique(examples.labels)]
        return cls(arguments["shrink"] * np.array(centres))

    def scores(self, examples):
        return -np.linalg.norm(examples.X[:, None] - self.centres, axis=2)

    def to_arrays(self):
        return {"centres": self.centres}

    @classmethod
    def from_arrays(cls, arguments, arrays):
        return cls(arrays["centres"])


class NearestCentroid(Kind):
    name, structures, layout = "centroid", ("bags",), Layout.TABLE
    methods, parameters = {"centroid": NamedMethod()}, {"shrink": Parameter(1.0, "real")}

    def resolve(self, keys, data, seed):
        view = View(self.name, data.structure, summary=("max",))
        return Recipe(self, view, Preprocessing(standardize=False), {"shrink": keys["shrink"]})

    def model(self, arguments):
        return Centroids
