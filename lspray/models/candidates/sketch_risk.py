"""The risk and its gradient by a sketch, as a function that learners compile into their loops."""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile.lanes import WIDTH, aligned_zeros, fma, inner, load, splat, store, store_first, total
from lspray.models.base import Vector
from lspray.models.candidates.sketch import CLASS, COUNT, EXAMPLE, MOST_ROWS, Sketch
from lspray.models.candidates.softmax import NIL, class_loss, secant
from lspray.models.inputs import Index


class SketchedRisk(NamedTuple):
    """A `CompiledRisk`: the risk with each row's score taken as height + row·(w_k − point_k), plus ½·pull·‖w − point‖².

    `labels`, `loss_weights` and `costs` are as in `Labelled`. A class that an example's sketch lacks counts as −inf.
    """

    sketch: Sketch
    labels: Index
    loss_weights: Vector
    costs: Any
    fixed: Index  # the weights that are not learnt
    setting: tuple[float, float, float]
    pull: float
    point: Vector
    steps: Any  # the rest is scratch: w − point and the gradient, with a padded row for each class
    tables: Any  # s, p and q for one pair's rows
    vectors: Any  # one example's S, the loss's slopes in S, and the slopes of S in its rows' scores
    moved: Vector

    @staticmethod
    def scratch(sketch: Sketch, n_classes: int) -> tuple[Any, Any, Any, Vector]:
        vectors = aligned_zeros(3, (n_classes * MOST_ROWS // WIDTH + 2) * WIDTH)
        vectors[0] = -np.inf
        steps, tables = aligned_zeros(2, n_classes, sketch.rows.shape[2]), aligned_zeros(3, 1, MOST_ROWS, WIDTH)
        return steps, tables, vectors, np.zeros(1)

    def risk_at(self, w: Vector, gradient: Vector) -> float:
        return _risk_at(self, w, gradient)

    def last_move(self) -> float:
        return math.sqrt(self.moved[0])


@inner
def _risk_at(f: SketchedRisk, w: Vector, gradient: Vector) -> float:
    """The value at flat (K, D+1) weights. Overwrites `gradient`, which has their shape."""
    steps, point, n_weights, square = f.steps, f.point, np.uint64(len(w) // len(f.costs)), 0.0
    for k in range(np.uint64(len(f.costs))):
        for d in range(n_weights):
            steps[0, k, d], steps[1, k, d] = w[k * n_weights + d] - point[k * n_weights + d], 0
    risk = _over_rows(f)
    for k in range(np.uint64(len(f.costs))):
        for d in range(n_weights):
            gradient[k * n_weights + d] = steps[1, k, d] + f.pull * steps[0, k, d]
    for at in range(0, steps.shape[1] * steps.shape[2], WIDTH):
        square += total(load(steps, at) * load(steps, at))
    for j in f.fixed:
        gradient[j] = 0.0
    return risk + f.pull / 2 * square


@inner
def _over_rows(f: SketchedRisk) -> float:
    """Σ_i ω_i·`class_loss`, where a pair's S is the secant over its rows' height + row·steps[0,k].

    Adds its gradient to `steps[1]`, (K, lanes).
    """
    (rows, heights, pairs, used), (epsilon_y, a, b), costs = f.sketch, f.setting, f.costs
    step, gradient, width, room = f.steps[0], f.steps[1], rows.shape[2], rows.shape[1]
    s, p, q, slopes, parts = f.tables[0], f.tables[1], f.tables[2], f.vectors[1], f.vectors[2]
    S, risk, moved, count = f.vectors[0][: costs.shape[1]], 0.0, 0.0, 0.0
    for shard in range(len(used)):
        first = last = 0
        while last < used[shard]:
            i, k, start = pairs[shard, last, EXAMPLE], pairs[shard, last, CLASS], last
            size, change = pairs[shard, last, COUNT], np.float32(0)
            for j in range(size):
                at, product = (shard * room + start + j) * width, splat(0.0)
                for d in range(0, width, WIDTH):
                    product = fma(load(rows, at + d), load(step, k * width + d), product)
                change = total(product)
                S[k] = score = heights[shard, start + j] + change
                store(s, j * WIDTH, score)
            parts[start - first], last, moved, count = 1, last + size, moved + float(change * change), count + 1
            if size > 1:
                value, u, v = secant(s, np.int64(0), size * WIDTH, a, b, p, q)
                store_first(S, k, 1, value)
                for j in range(size):
                    store(parts, start - first + j, fma(u, load(p, j * WIDTH), v * load(q, j * WIDTH)))
            if k != f.labels[i]:
                continue
            risk += f.loss_weights[i] * class_loss(S, costs[k], k, epsilon_y, slopes)
            for j in range(first, last):
                k = pairs[shard, j, CLASS]
                at, slope, S[k] = (shard * room + j) * width, slopes[k] * parts[j - first], -np.inf
                if abs(slope) > NIL:
                    factor = splat(f.loss_weights[i] * slope)
                    for d in range(0, width, WIDTH):
                        store(gradient, k * width + d, fma(load(rows, at + d), factor, load(gradient, k * width + d)))
            first = last
    f.moved[0] = moved / (count + 1)
    return risk
