"""One fit's side of the shared passes. Weights are (K, D+1), as in `candidates.problem`, for standardised rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import leaf
from lspray.compile.lanes import padded
from lspray.models.base import CompiledRisk, Function, Vector
from lspray.models.candidates.sketch import MOST_ROWS, Sketch
from lspray.models.candidates.sketch_risk import SketchedRisk
from lspray.models.candidates.softmax import temperatures
from lspray.models.inputs import Index
from lspray.models.setting import Setting
from lspray.models.streamed.bags import ChosenBags
from lspray.models.streamed.passes import SPARE, Requests

_KINKED = 20  # up to this a, tangents alone stand for S well enough


class _Drawn(NamedTuple):
    """The risk at w over all candidates, and the sketch there."""

    w: Vector
    setting: Setting
    risk: float
    sketch: Sketch
    which: int


class StreamedProblem:
    """A `SketchedProblem` whose every pass draws a sketch. The arguments are those of `CandidateProblem`.

    `first_risks` has the risk at the first pass of each setting.
    """

    convex = False

    def __init__(self, x: ChosenBags, labels: Index, shares: Vector, costs: Vector, learnt: NDArray[np.bool_]) -> None:
        self.x, self.learnt, self.size, self.passes = x, learnt, learnt.size, 0
        bags, K, most_classes = x.passes.bags, len(costs), x.passes.n_classes
        self._labels, self._shares = np.zeros(len(bags), np.int64), np.zeros(len(bags))
        self._labels[x.chosen] = labels
        np.add.at(self._shares, x.chosen, shares)
        self._costs = np.full((most_classes, padded(most_classes)), -np.inf, np.float32)
        self._costs[:K, :K] = np.where(np.eye(K), -np.inf, costs)
        self._centre = x.mean - bags.origin.astype(np.float64)
        self._factor = np.ones(x.n_features) / x.scale
        self._spare, self._most = x.passes.room(len(x), K) - len(x) * K, MOST_ROWS
        self._fixed = np.flatnonzero(~learnt)
        self.first_risks: dict[Setting, float] = {}
        self._drawn: list[_Drawn] = []  # the sketch last used, if any, and the one last drawn

    def draw(self, setting: Setting, w: Vector, move: float, negligible: float) -> tuple[float, bool]:
        """A step that is undone costs no pass: the sketch that it was taken on is still there."""
        kept = self._drawn[0] if self._drawn else None
        if kept and kept.w is w and kept.setting == setting:
            self._drawn = [kept]
        else:
            self._drawn[1:] = [self._pass(setting, w, move, negligible, 1 - kept.which if kept else 0)]
        self.first_risks.setdefault(setting, self._drawn[-1].risk)
        return self._drawn[-1].risk, True

    def sketch(self, setting: Setting, w: Vector, pull: float) -> SketchedRisk:
        del self._drawn[:-1]
        sketch, K, scalars = self._drawn[0].sketch, len(self.learnt), (float(setting.epsilon_y), *temperatures(setting))
        arrays = sketch, self._labels, self._shares, np.ascontiguousarray(self._costs[:K, : padded(K)]), self._fixed
        return SketchedRisk(*arrays, scalars, pull, w, *SketchedRisk.scratch(sketch, K))

    def risk(self, setting: Setting) -> Function:
        def function(w: Vector) -> tuple[float, Vector]:
            self._drawn.clear()
            risk, gradient = self.draw(setting, w, 0.0, 1e-9)[0], np.empty(self.size)
            _evaluate(self.sketch(setting, w, 0.0), w, gradient)
            return risk, gradient

        return function

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        """The risk itself, which is a bound though not a convex one."""
        return self.risk(setting)

    def _pass(self, setting: Setting, w: Vector, move: float, negligible: float, which: int) -> _Drawn:
        (a, b), slack, K = temperatures(setting), 3 * move, len(self.learnt)
        kinked = a > _KINKED and b >= 0
        reaches = _reach(setting.epsilon_y, negligible) + slack, _reach(1 / (b or a), negligible) if kinked else 0
        learnt = np.zeros(len(self._costs), bool)
        weights = np.zeros((len(learnt), self.learnt.shape[1]), np.float32)
        given, learnt[:K] = w.reshape(self.learnt.shape), self.learnt.any(axis=1)
        weights[:K, :-1] = given[:, :-1] * self._factor
        weights[:K, -1] = given[:, -1] - (weights[:K, :-1] * self._centre).sum(axis=1)
        parts: tuple[Any, ...] = (
            *(weights, learnt, self._centre.astype(np.float32), self._factor.astype(np.float32)),
            *(self._labels, self._shares, self._costs, np.array([setting.epsilon_y, a, b, *reaches, slack])),
            *(np.array([0, K, self._most * kinked, self._spare]), np.zeros(()), np.zeros((), np.int64)),
        )
        request = Requests(*(part[None] for part in parts))
        risk, sketch = self.x.passes.draw(request, which)
        self.passes += 1
        if request.wholes[0, SPARE] < self._most:  # the last bags went without leaders
            self._most = max(self._most // 2, 1)
        elif request.wholes[0, SPARE] > self._spare // 2:
            self._most = min(2 * self._most + 1, MOST_ROWS)
        return _Drawn(w, setting, risk, sketch, which)


@leaf
def _evaluate(risk: CompiledRisk, w: Vector, gradient: Vector) -> float:
    return risk.risk_at(w, gradient)


def _reach(temperature: float, negligible: float) -> float:
    """How far below the top of a soft max a term adds less than `negligible` to it."""
    return temperature * math.log1p(temperature / max(negligible, 1e-300))
