"""A class for each sequence, through a hidden path of states over its frames or windows."""

from lspray.estimators.arguments import HiddenChainArguments
from lspray.pipeline.adapters.linear import HiddenChainModel
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.steps.arrange import Layout


class HiddenChain(LinearKind):
    name = "hidden_chain"
    model_class = HiddenChainModel
    arguments = HiddenChainArguments
    structures = ("bags", "sequences")
    layout = Layout.SEQUENCES
    takes = ("window", "multiclass")

    def locates(self, recipe: Recipe) -> bool:
        return True
