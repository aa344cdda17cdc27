"""A class for each example, whose hidden value picks one of its candidates or windows."""

from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.estimators.arguments import LatentArguments
from lspray.models.inputs import Candidates
from lspray.pipeline.examples import View, each_example
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.summaries import summarise


class Latent(LinearKind):
    name, estimator, arguments = "latent", "LatentClassifier", LatentArguments
    structures, takes = ("bags", "sequences"), ("window", "summary", "multiclass")

    def has_hidden(self, view: View, arguments: dict[str, Any], data: Dataset) -> bool:
        return not view.summary and (view.window is not None or data.rows.shape[0] > len(data))

    def container(self, data: Dataset, view: View) -> Candidates:
        if view.summary:
            whole = view._replace(summary=False)
            rows = summarise(self.container(data, whole), view.summary, data.whole)
            return Candidates.listed(rows, np.arange(len(data) + 1))
        if view.window:
            return Candidates.windows(each_example(data), *view.window)
        return Candidates.listed(data.rows, data.offsets)
