"""One fit of a classifier whose passes over the bags are shared with other fits."""

from typing import NamedTuple

import numpy as np

from lspray.compile.jit import leaf
from lspray.errors import InputError
from lspray.models.base import CompiledRisk, Function, Vector
from lspray.models.candidates.bag_passes import FIT_SCALARS, Requests
from lspray.models.candidates.bags import Bags
from lspray.models.candidates.classification import Classification, Supervision, kernel_setting
from lspray.models.candidates.shared_passes import ChosenBags, SharedPasses
from lspray.models.candidates.sketch import Screen, Sketch
from lspray.models.candidates.sketch_risk import SketchedRisk
from lspray.models.candidates.softmax import lane_costs
from lspray.models.inputs import Candidates
from lspray.models.setting import Setting


def as_chosen_bags(x: Candidates | ChosenBags, n_classes: int) -> ChosenBags:
    """Give bags in memory passes of their own. No row is copied."""
    if isinstance(x, ChosenBags):
        return x
    if x.parts > 1 or not np.array_equal(x.starts, np.arange(len(x.starts))):
        raise InputError("solver='streamed' takes bags, and not the windows of sequences")
    return ChosenBags(SharedPasses(Bags(x.rows, x.offsets), n_classes, most_fits=1), np.arange(len(x)))


class _Drawn(NamedTuple):
    """The risk at w over all candidates, and the sketch there."""

    w: Vector
    setting: Setting
    risk: float
    sketch: Sketch
    which: int  # of the fit's two sketches


class StreamedProblem(Classification):
    """An `AlwaysSketched` problem. Its weights are for the rows as `x` standardises them."""

    convex = False

    def __init__(self, x: ChosenBags, supervision: Supervision) -> None:
        # The passes number all the bags. Those that are not this fit's get no weight.
        bags = x.passes.bags
        labels, loss_weights = np.zeros(len(bags), np.int64), np.zeros(len(bags))
        labels[x.chosen] = supervision.labels
        np.add.at(loss_weights, x.chosen, supervision.loss_weights)
        super().__init__(supervision._replace(labels=labels, loss_weights=loss_weights))
        self.x, self.passes = x, 0
        self.first_risks: dict[Setting, float] = {}
        self._shared_costs = lane_costs(self.costs, x.passes.n_classes)
        self._centre = x.mean - bags.origin.astype(np.float64)
        self._factor = np.ones(x.n_features) / x.scale
        self._spare_rows = x.passes.room(len(x), len(self.costs)) - len(x) * len(self.costs)
        self._drawn: list[_Drawn] = []  # the sketch last used, if any, and the one last drawn

    def draw(self, setting: Setting, w: Vector, move: float, negligible: float) -> tuple[float, bool]:
        """A step that is undone costs no pass: the sketch that it was taken on is still there."""
        kept = self._drawn[0] if self._drawn else None
        if kept and kept.w is w and kept.setting == setting:
            self._drawn = [kept]
        else:
            which = 1 - kept.which if kept else 0
            self._drawn[1:] = [self._pass(setting, w, self._screen(setting, move, negligible), which)]
        self.first_risks.setdefault(setting, self._drawn[-1].risk)
        return self._drawn[-1].risk, True

    def sketch(self, setting: Setting, w: Vector, pull: float) -> SketchedRisk:
        del self._drawn[:-1]
        return self.risk_by(self._drawn[0].sketch, setting, w, pull)

    def risk(self, setting: Setting) -> Function:
        def function(w: Vector) -> tuple[float, Vector]:
            self._drawn.clear()
            risk, _ = self.draw(setting, w, 0.0, 1e-9)
            gradient = np.empty(self.size)
            _evaluate(self.sketch(setting, w, 0.0), w, gradient)
            return risk, gradient

        return function

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        """Return the risk itself, which is a bound though not a convex one."""
        return self.risk(setting)

    def _pass(self, setting: Setting, w: Vector, screen: Screen, which: int) -> _Drawn:
        request = self._request(setting, w, screen)
        risk, sketch = self.x.passes.draw(request, which)
        self.passes += 1
        rows_left = request.scalars[0]["spare_rows"]
        if rows_left < self._most_rows:  # the last bags went without leaders
            self._keep_fewer_leaders()
        elif rows_left > self._spare_rows // 2:
            self._keep_more_leaders()
        return _Drawn(w, setting, risk, sketch, which)

    def _request(self, setting: Setting, w: Vector, screen: Screen) -> Requests:
        """Fold the standardisation into the weights, and pad them to as many classes as any fit of the pass has."""
        n_classes, n_weights = self.learnt.shape
        given = w.reshape(n_classes, n_weights)
        weights = np.zeros((self.x.passes.n_classes, n_weights), np.float32)
        weights[:n_classes, :-1] = given[:, :-1] * self._factor
        weights[:n_classes, -1] = given[:, -1] - (weights[:n_classes, :-1] * self._centre).sum(axis=1)
        has_weights = np.zeros(len(weights), bool)
        has_weights[:n_classes] = self.learnt.any(axis=1)
        shard, risk, rows_mixed = 0, 0.0, 0  # the pass sets these
        scalars = (*kernel_setting(setting), *screen, n_classes, shard, self._spare_rows, risk, rows_mixed)
        return Requests(
            weights=weights[None],
            learnt=has_weights[None],
            centre=self._centre.astype(np.float32)[None],
            factor=self._factor.astype(np.float32)[None],
            labels=self.labels[None],
            loss_weights=self.loss_weights[None],
            costs=self._shared_costs[None],
            scalars=np.array([scalars], FIT_SCALARS),
        )


@leaf
def _evaluate(risk: CompiledRisk, w: Vector, gradient: Vector) -> float:
    return risk.risk_at(w, gradient)
