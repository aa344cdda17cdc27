"""A class for each sequence, through a hidden path of states over its frames or windows."""

from lspray.data.dataset import Dataset
from lspray.estimators.arguments import HiddenChainArguments
from lspray.models.inputs import Candidates, Sequences
from lspray.pipeline.examples import View, each_example
from lspray.pipeline.kinds.linear import LinearKind
from lspray.pipeline.recipe import Recipe


class HiddenChain(LinearKind):
    name, estimator, arguments = "hidden_chain", "HiddenChainClassifier", HiddenChainArguments
    structures, takes = ("bags", "sequences"), ("window", "multiclass")

    def locates(self, recipe: Recipe) -> bool:
        return True

    def container(self, data: Dataset, view: View) -> Sequences:
        if not view.window:
            return Sequences(data.rows, data.offsets)
        windows = Candidates.windows(each_example(data), *view.window)
        return Sequences(windows.dense(), windows.offsets)
