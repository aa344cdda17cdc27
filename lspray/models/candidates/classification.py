"""Classification among candidates, whichever kind of pass reads the rows.

Weights are (K, D+1), with the intercept last. A weight that is not to be learnt has no gradient and so stays 0, which
makes S exactly 0 for a background class.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.models.base import Vector
from lspray.models.candidates.sketch import MOST_ROWS, Screen, Sketch
from lspray.models.candidates.sketch_risk import SketchedRisk
from lspray.models.candidates.softmax import lane_costs, temperatures
from lspray.models.inputs import Index
from lspray.models.setting import Setting


class Supervision(NamedTuple):
    """All that defines a classifier's risk, apart from the rows and the temperatures."""

    labels: Index  # (n,)
    loss_weights: Vector  # (n,)
    costs: Vector  # Δ, (K, K), with the true class by row
    learnt: NDArray[np.bool_]  # (K, D+1) which weights may leave 0

    def with_intercepts(self) -> "Supervision":
        """Return the same, but with an intercept for each class that has weights."""
        learnt = self.learnt.copy()
        learnt[:, -1] = learnt[:, 0]
        return self._replace(learnt=learnt)


def kernel_setting(setting: Setting) -> tuple[float, float, float]:
    """Return (ε_y, a, b) as the kernels take them."""
    return float(setting.epsilon_y), *temperatures(setting)


class Classification:
    """The part of a `SketchedProblem` that chooses what a sketch keeps, and that turns a sketch into a risk.

    The labels and loss weights are in the order in which the passes number the examples.
    """

    def __init__(self, supervision: Supervision) -> None:
        self.labels = np.array(supervision.labels, np.int64)
        self.loss_weights = np.array(supervision.loss_weights, np.float64)
        self.costs, self.learnt = supervision.costs, supervision.learnt
        self.size = self.learnt.size
        self._lane_costs = lane_costs(self.costs, len(self.costs))
        self._fixed = np.flatnonzero(~self.learnt)
        self._most_rows = MOST_ROWS
        self._sketch_scratch: tuple[Any, Any, Any, Vector] | None = None

    def _screen(self, setting: Setting, move: float, negligible: float) -> Screen:
        return Screen.of(setting, move, negligible, self._most_rows)

    def _keep_fewer_leaders(self) -> None:
        self._most_rows = max(self._most_rows // 2, 1)

    def _keep_more_leaders(self) -> None:
        self._most_rows = min(2 * self._most_rows + 1, MOST_ROWS)

    def risk_by(self, sketch: Sketch, setting: Setting, w: Vector, pull: float) -> SketchedRisk:
        """Return the risk by a sketch that was drawn at w, plus ½·pull·‖· − w‖²."""
        if self._sketch_scratch is None:
            self._sketch_scratch = SketchedRisk.scratch(sketch, len(self.costs))
        examples = self.labels, self.loss_weights, self._lane_costs
        return SketchedRisk(sketch, *examples, self._fixed, kernel_setting(setting), pull, w, *self._sketch_scratch)
