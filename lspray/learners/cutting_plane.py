"""The one-slack cutting-plane method (Joachims, Finley and Yu, 2009).

A pass over the examples gives one plane under the whole risk, and a small quadratic program finds the best weights
under the planes so far. Each cut is made near the best weights yet, on the way to the program's: far fewer are needed.
"""

import numpy as np

from lspray.compile.jit import kernel
from lspray.learners.certificate import Certificate
from lspray.models.base import Vector
from lspray.models.inputs import Index

REACH = 0.2
MOST_CUTS = 256
FEWEST_CUTS = 8
BUDGET = 2**25  # floats, over all cuts


@kernel
def _ascend(gram: Vector, heights: Vector, weight: Vector, accuracy: float) -> None:
    """Maximise heights·d − ½ d·gram·d over moves d of `weight` within the simplex, two coordinates at a time."""
    for _ in range(200 * len(weight)):
        top, bottom, gain, gap = np.argmax(heights), -1, 0.0, 0.0
        for j in range(len(weight)):
            rise = heights[top] - heights[j]
            gap += weight[j] * rise
            curvature = max(gram[top, top] + gram[j, j] - 2 * gram[top, j], 1e-300)
            if weight[j] > 0.0 and rise * rise / curvature > gain:
                bottom, gain = j, rise * rise / curvature
        if gap <= accuracy or bottom < 0:
            return
        step = min(weight[bottom], gain / (heights[top] - heights[bottom]))
        weight[top] += step
        weight[bottom] -= step
        for j in range(len(weight)):
            heights[j] -= step * (gram[top, j] - gram[bottom, j])


class _Cuts:
    """Planes risk(w) ≥ offset + slope·w, and their weights in the dual. The first is risk ≥ 0."""

    def __init__(self, size: int, C: float, held: Index) -> None:
        room = int(np.clip(BUDGET // size, FEWEST_CUTS, MOST_CUTS))
        self.C, self.held, self.count = C, held, 1
        self.slopes, self.gram = np.zeros((room, size)), np.zeros((room, room))
        self.offsets, self.weight, self.idle = np.zeros(room), np.zeros(room), np.zeros(room)
        self.weight[0] = 1.0

    def add(self, slope: Vector, offset: float) -> None:
        if self.count < len(self.weight):
            self.count += 1
            self._write(self.count - 1, slope, offset, 0.0)
            return
        spare, other = np.lexsort((-self.idle, self.weight))[:2]
        if self.weight[spare] > 0:
            pair = [spare, other]
            weight = self.weight[pair].sum()
            mixture = self.weight[pair] / weight
            self._write(other, mixture @ self.slopes[pair], mixture @ self.offsets[pair], weight)
        self._write(spare, slope, offset, 0.0)

    def _write(self, j: int, slope: Vector, offset: float, weight: float) -> None:
        self.slopes[j], self.offsets[j], self.weight[j], self.idle[j] = slope, offset, weight, 0
        self.gram[j, : self.count] = self.gram[: self.count, j] = self.C * (self.slopes[: self.count] @ slope)

    def solve(self, accuracy: float) -> tuple[float, Vector]:
        """The offset of the best mixture of planes, and the weights it gives."""
        live = slice(self.count)
        gram, weight, on_held = self.gram[live, live].copy(), self.weight[live], self.slopes[live, self.held]
        # The multipliers of the sign constraints have a closed form, so the two blocks take turns.
        for _ in range(20 if len(self.held) else 1):
            multipliers = np.maximum(self.C * weight @ on_held, 0.0)
            _ascend(gram, self.offsets[live] - gram @ weight + on_held @ multipliers, weight, accuracy)
        self.idle[live] = np.where(weight > 0, 0, self.idle[live] + 1)
        w = -self.C * weight @ self.slopes[live]
        w[self.held] = np.maximum(w[self.held], 0.0)
        return float(weight @ self.offsets[live]), w


def cutting_plane(record: Certificate, max_iter: int, rng: np.random.Generator, held: Index) -> None:
    """Close the gap of `record`, with at most `max_iter` cuts. Nothing here is random."""
    cuts, w = _Cuts(record.oracle.size, record.C, held), record.w
    for _ in range(max_iter):
        slope = np.zeros(len(w))
        risk = record.try_weights(w, slope)
        cuts.add(slope, risk - float(slope @ w))
        offset, target = cuts.solve(0.02 * (record.upper - record.lower) / record.C)
        record.try_dual(offset, target)
        if record.closed:
            return
        w = record.w + REACH * (target - record.w)
