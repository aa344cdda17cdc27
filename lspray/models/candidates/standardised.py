"""Ill-scaled candidates, standardised for a fit in the coordinates of `Rescaled`."""

from dataclasses import replace

import numpy as np

from lspray.models.candidates.shared_passes import ChosenBags
from lspray.models.inputs import Candidates
from lspray.models.rescaled import Scaling, is_ill_scaled


def standardised_candidates(x: Candidates) -> tuple[Candidates, Scaling] | None:
    """Return a standardised copy and the scaling of a candidate's features, or None if they are well scaled."""
    if not is_ill_scaled(x.rows):
        return None
    scaling = Scaling.of(x.rows)
    return replace(x, rows=scaling.applied(x.rows)), scaling.tiled(x.parts)


def standardised_bags(x: ChosenBags) -> tuple[ChosenBags, Scaling] | None:
    """Do the same for bags, without a copy: the passes standardise rows as they read them."""
    if np.ndim(x.scale):  # they have a scaler already
        return None
    mean, deviation = x.passes.bags.moments(x.chosen)
    scaling = Scaling(mean.astype(np.float32).astype(np.float64), np.maximum(deviation, 1))
    if not scaling.is_ill:
        return None
    return replace(x, mean=scaling.centre, scale=scaling.spread), scaling
