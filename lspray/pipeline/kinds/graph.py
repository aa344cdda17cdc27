"""A label for each node of a graph. A tagged sequence is a path, and a multi-label example a complete graph."""

from lspray.estimators.arguments import GraphArguments
from lspray.pipeline.adapters.linear import GraphModel
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.steps.arrange import Layout


class Graph(LinearKind):
    name = "graph"
    model_class = GraphModel
    arguments = GraphArguments
    structures = ("graphs", "multilabel", "tagged")
    layout = Layout.GRAPHS
