"""A label for each position of a sequence."""

from lspray.estimators.arguments import ChainArguments
from lspray.pipeline.adapters.linear import ChainModel
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.steps.arrange import Layout


class Chain(LinearKind):
    name = "chain"
    model_class = ChainModel
    arguments = ChainArguments
    structures = ("tagged",)
    layout = Layout.SEQUENCES
