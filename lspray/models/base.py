"""What a learner needs of a model. Notation is in `setting`."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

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


class CompiledRisk(Protocol):
    """A risk that is a named tuple of arrays, which learners compile into their loops."""

    def risk_at(self, w: Vector, gradient: Vector) -> float:
        """The value. Overwrites `gradient`."""

    def last_move(self) -> float:
        """The root mean square change of its scores, from where it was drawn to where it was last evaluated."""


@runtime_checkable
class SketchedProblem(Problem, Protocol):
    """Keeps a sketch: a small stand-in for its data, good near one point."""

    def draw(self, setting: Setting, w: Vector, move: float, negligible: float) -> tuple[float, bool]:
        """Sketch the data at w. Returns the risk there, and whether the sketch is small enough to be of use.

        Scores are expected to change by about `move`. A loss term may be wrong by `negligible`.
        """

    def sketch(self, setting: Setting, w: Vector, pull: float) -> CompiledRisk:
        """The risk by the sketch last drawn, which was at w, plus ½·pull·‖· − w‖²."""


class AlwaysSketched(SketchedProblem, Protocol):
    """A problem whose every pass draws a sketch that is of use, and which counts its own passes."""

    passes: int
    first_risks: dict[Setting, float]  # the risk at the first pass of each setting
