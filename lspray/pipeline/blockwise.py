"""The fold of a model that reads its bags from disk, a block at a time."""

import numpy as np

from lspray.data.dataset import Index
from lspray.estimators.neural.inputs import Reader
from lspray.models.candidates.bags import Bags
from lspray.models.inputs import offsets_of
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.steps import Steps
from lspray.pipeline.streaming import scaling_in_place


def fit_steps(fit: Fit, stored: Examples) -> Steps:
    return Steps.of(scaling_in_place(fit, Bags(stored.rows, stored.X.offsets)))


def examples_of(stored: Examples, chosen: Index, steps: Steps) -> Examples:
    """Return the chosen examples, with `steps` applied to each block as it is read."""

    def read(block: Index) -> np.ndarray:
        return steps.transform(stored.take(chosen[block])).rows

    reader = Reader(offsets_of(np.diff(stored.X.offsets)[chosen]), stored.rows.shape[1], read)
    return Examples(reader, np.asarray(stored.labels)[chosen], False)
