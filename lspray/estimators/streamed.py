"""`LatentClassifier`'s problem under `solver="streamed"`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.errors import InputError
from lspray.estimators.common import Retry
from lspray.models.inputs import Candidates
from lspray.models.rescaled import Rescaled, Scaling
from lspray.models.streamed.bags import Bags, ChosenBags
from lspray.models.streamed.problem import StreamedProblem
from lspray.models.streamed.sharing import SharedPasses


def pose(
    estimator: Any, x: Candidates | ChosenBags, labelled: tuple[Any, Any, Any], learnt: NDArray[np.bool_]
) -> tuple[StreamedProblem, Retry | None]:
    """`labelled` is the labels, shares and costs. Ill-scaled bags are standardised for their retry without a copy."""
    if isinstance(x, Candidates):
        if x.parts > 1 or not np.array_equal(x.starts, np.arange(len(x.starts))):
            raise InputError("solver='streamed' takes bags, and not the windows of sequences")
        x = ChosenBags(SharedPasses(Bags(x.rows, x.offsets), len(learnt), most_fits=1), np.arange(len(x)))
    problem = StreamedProblem(x, *labelled, learnt)
    if np.ndim(x.scale):
        return problem, None
    mean, deviation = x.passes.bags.moments(x.chosen)
    scaling = Scaling(mean.astype(np.float32).astype(np.float64), np.maximum(deviation, 1))
    if not scaling.is_ill:
        return problem, None
    with_intercepts, places = learnt.copy(), np.arange(learnt.size).reshape(learnt.shape)
    with_intercepts[:, -1] = learnt[:, 0]
    standardised = StreamedProblem(replace(x, mean=scaling.centre, scale=scaling.spread), *labelled, with_intercepts)
    rescaled = Rescaled(standardised, scaling, places, estimator.fit_intercept, float(estimator.C))
    return problem, Retry(rescaled, np.zeros(learnt.size))
