"""A label for each node of a graph. A tagged sequence is a path, and a multi-label example a complete graph."""

from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.estimators.arguments import GraphArguments
from lspray.models.inputs import Graphs
from lspray.pipeline.examples import View
from lspray.pipeline.kinds.linear import LinearKind


class Graph(LinearKind):
    name, estimator, arguments, structures = "graph", "GraphCRF", GraphArguments, ("graphs", "multilabel", "tagged")

    def container(self, data: Dataset, view: View) -> Any:
        if view.structure == "multilabel":
            return data.rows
        if data.edges is not None and data.edge_offsets is not None:
            return Graphs(data.rows, data.offsets, data.edges, data.edge_offsets, data.edge_features)
        tails = np.concatenate([np.arange(size - 1) for size in np.diff(data.offsets)])
        return Graphs(data.rows, data.offsets, np.c_[tails, tails + 1], data.offsets - np.arange(len(data) + 1))
