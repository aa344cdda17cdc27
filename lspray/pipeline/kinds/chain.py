"""A label for each position of a sequence."""

from lspray.data.dataset import Dataset
from lspray.estimators.arguments import ChainArguments
from lspray.models.inputs import Sequences
from lspray.pipeline.examples import View
from lspray.pipeline.kinds.linear import LinearKind


class Chain(LinearKind):
    name, estimator, arguments, structures = "chain", "ChainCRF", ChainArguments, ("tagged",)

    def container(self, data: Dataset, view: View) -> Sequences:
        return Sequences(data.rows, data.offsets)
