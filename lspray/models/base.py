"""What a learner needs of a model. Notation is in `setting`."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lspray.models.setting import Setting

Vector = NDArray[np.float64]
Function = Callable[[Vector], tuple[float, Vector]]
"""Maps flat weights to a value and a (sub)gradient. The gradient is a new array that the caller may overwrite."""


class Problem(Protocol):
    """A model bound to its training examples. Risks hold neither C nor ½‖w‖²: the learner adds those."""

    @property
    def size(self) -> int:
        """The number of weights."""

    @property
    def convex(self) -> bool:
        """Whether there is nothing hidden, so that a and b do not matter."""

    def risk(self, setting: Setting) -> Function:
        """The weighted mean of the examples' loss terms."""

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        """CCCP's convex upper bound on the risk, which touches it at `anchor`. Needs a > b."""
