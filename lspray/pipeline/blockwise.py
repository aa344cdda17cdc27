"""The fold of a model that reads its bags from disk, a block at a time."""

import numpy as np

from lspray.data.dataset import Index
from lspray.estimators.neural.inputs import Reader
from lspray.models.candidates.bags import Bags
from lspray.models.inputs import offsets_of
from lspray.pipeline.examples import Examples
from lspray.pipeline.fit import Fit
from lspray.pipeline.steps import Steps
from lspray.pipeline.steps.covariates import Covariates
from lspray.pipeline.streaming import scaling_in_place

_SAMPLE = 8  # bags


def fit_steps(fit: Fit, stored: Examples) -> Steps:
    """Learn the fit's scaling and the coding of its covariates, without a copy of all its training rows."""
    train, scaling = fit.split.train, scaling_in_place(fit, Bags(stored.rows, stored.X.offsets))
    if stored.covariates is None:
        return Steps.of(scaling)
    sample = Steps.of(scaling).transform(stored.take(train[:: len(train) // _SAMPLE + 1]))
    return Steps.of(scaling, Covariates.beside(stored.covariates.take(train), sample))


def examples_of(stored: Examples, chosen: Index, steps: Steps) -> Examples:
    """Return the chosen examples, with `steps` applied to each block as it is read."""

    def read(block: Index) -> np.ndarray:
        return steps.transform(stored.take(chosen[block])).rows

    width = read(np.arange(1)).shape[1]
    reader = Reader(offsets_of(np.diff(stored.X.offsets)[chosen]), width, read)
    return Examples(reader, np.asarray(stored.labels)[chosen], False)
