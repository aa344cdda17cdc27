"""The model whose hidden value picks one of an example's candidates: s(y,h) = w_y·x_h + intercept_y.

Weights are (K, D+1), with the intercept last. A weight that is not to be learnt has no gradient and so stays 0, which
makes S exactly 0 for a background class.
"""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.compile.lanes import aligned_zeros, widened
from lspray.models.base import Function, Vector
from lspray.models.candidates.oracle import CandidateOracle, Choices
from lspray.models.candidates.passes import Labelled, Scratch, run_pass
from lspray.models.candidates.products import CandidateRows
from lspray.models.candidates.sketch import MOST_ROWS, Order, Sketch
from lspray.models.candidates.sketch_risk import SketchedRisk
from lspray.models.candidates.softmax import temperatures
from lspray.models.inputs import Candidates, Index
from lspray.models.setting import Setting

_BLOCK_VALUES, _BLOCK_CANDIDATES = 2**15, 256
_SHARD_VALUES, _SHARDS = 2**21, 16
_NO_CHOICE, _NO_GRADIENT = np.empty((0, 0), np.int64), np.empty((0, 0))
_KINKED = 20  # up to this a, tangents alone stand for S well enough
_NO_LEADERS = 0, 0.0, 0.0, 0.0
_NO_SKETCH = Order(0, 0.0, *_NO_LEADERS), Sketch.of(0, 0, 0)


def _scalars(setting: Setting) -> tuple[float, float, float]:
    return float(setting.epsilon_y), *temperatures(setting)


def _cuts(running: Index, size: float) -> Index:
    """Positions that cut items, whose sizes have these running totals, into runs of about `size`."""
    return np.unique(np.append(np.searchsorted(running, np.arange(0, running[-1], size)), len(running) - 1))


def _examples(x: Candidates, labels: Index, shares: Vector, costs: Vector) -> Labelled:
    offsets, margins = np.array(x.offsets, np.int64), widened(np.where(np.eye(len(costs)), -np.inf, costs), -np.inf)
    blocks = _cuts(offsets, min(max(_BLOCK_VALUES // x.n_features, 64), _BLOCK_CANDIDATES))
    return Labelled(offsets, blocks, np.array(labels, np.int64), np.array(shares, np.float64), margins)


def score(x: Candidates, w: Vector, setting: Setting, choose: bool = False) -> tuple[Vector, Index]:
    """S, (n, K), and if `choose` the best candidate of each example and class, the first on a tie."""
    n_classes, rows = len(w), CandidateRows.of(x)
    examples = _examples(x, np.empty(0, np.int64), np.empty(0), np.zeros((n_classes, n_classes)))
    S = aligned_zeros(len(x), examples.costs.shape[1])
    chosen = np.zeros((len(x), n_classes), np.int64) if choose else _NO_CHOICE
    blocks, work = (0, len(examples.blocks) - 1), Scratch.of(rows, examples, n_classes)
    weights = np.array([w], np.float64, order="C")
    run_pass(rows, examples, blocks, weights, (0.0, *temperatures(setting)), work, S, chosen, _NO_GRADIENT, *_NO_SKETCH)
    return S[:, :n_classes].astype(np.float64), chosen


class CandidateProblem:
    """The risk of `setting`, with s(k,h) = w_k·(x_h, 1), as a `SketchedProblem` and a `HingeProblem`.

    `labels` and `shares` are (n,), `costs` is Δ, (K, K), and `learnt` is (K, D+1): which weights may leave 0.
    The data alone fixes the shards whose sums are added, so `threads` cannot change a result.
    """

    def __init__(
        self,
        x: Candidates,
        labels: Index,
        shares: Vector,
        costs: Vector,
        learnt: NDArray[np.bool_],
        threads: tuple[Executor, int] | None = None,
    ) -> None:
        self.x, self.costs, self.learnt = x, costs, learnt
        self.size, self.convex = learnt.size, len(x.starts) == len(x)
        self.rows, self.examples = CandidateRows.of(x), _examples(x, labels, shares, costs)
        self._most = MOST_ROWS
        self._fixed = np.flatnonzero(~learnt)
        self._S = aligned_zeros(len(x), self.examples.costs.shape[1])
        n_shards = min(max(len(x.starts) * x.n_features // _SHARD_VALUES, 1), _SHARDS)
        n_shards = 1 << n_shards.bit_length() - 1
        cuts = _cuts(self.examples.offsets[self.examples.blocks], len(x.starts) / n_shards)
        self._shards = list(pairwise(cuts.tolist()))
        n_threads = min(threads[1], len(self._shards)) if threads else 1
        self._map = threads[0].map if threads and n_threads > 1 else map
        self._scratch = [Scratch.of(self.rows, self.examples, len(costs)) for _ in range(n_threads)]

    def risk(self, setting: Setting) -> Function:
        scalars = _scalars(setting)
        return lambda w: self._pass(w.reshape(1, *self.learnt.shape), scalars)

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        scalars = _scalars(setting)
        return lambda w: self._pass(np.concatenate([w, anchor]).reshape(2, *self.learnt.shape), scalars)

    def oracle(self, setting: Setting, anchor: Vector) -> CandidateOracle:
        """For one candidate, or for S = max_h s."""
        examples, shape = self.examples, self.learnt.shape
        imputed = np.zeros(len(self.x), np.int64)
        if not self.convex:
            imputed = score(self.x, anchor.reshape(shape), setting, True)[1][np.arange(len(self.x)), examples.labels]
        constant, widths = float(self.learnt[:, -1].any()), np.diff(examples.offsets) * shape[0]
        choices = Choices(self.rows, examples.offsets, self.learnt.any(axis=1), constant, np.zeros(shape[1]))
        return CandidateOracle(self.size, examples.shares, widths, choices, examples.labels, imputed, self.costs)

    def draw(self, setting: Setting, w: Vector, move: float, negligible: float) -> tuple[float, bool]:
        scalars = epsilon_y, a, b = _scalars(setting)
        weights, sketch, kinked = w.reshape(1, *self.learnt.shape), self._sketch, a > _KINKED and b >= 0
        slack = 3 * move
        class_reach = _reach(epsilon_y, negligible) + slack
        leaders = (self._most, _reach(1 / (b or a), negligible), slack, 0.0 if b else 1 / a) if kinked else _NO_LEADERS
        sketch.used[:] = 0

        def run(thread: int, j: int) -> float:
            arrays = self._scratch[thread], self._S, _NO_CHOICE, _NO_GRADIENT, Order(j, class_reach, *leaders), sketch
            return run_pass(self.rows, self.examples, self._shards[j], weights, scalars, *arrays)

        risk, fits = self._sum(run), bool(sketch.used.min() >= 0)
        if kinked and not fits and self._most > 1:
            self._most //= 2
            return self.draw(setting, w, move, negligible)
        if kinked and fits and sketch.used.max() < sketch.rows.shape[1] // 2:
            self._most = min(2 * self._most + 1, MOST_ROWS)
        return risk, fits

    def sketch(self, setting: Setting, w: Vector, pull: float) -> SketchedRisk:
        labels, shares, costs = self.examples[2:]
        arrays = self._sketch, labels, shares, costs, self._fixed
        return SketchedRisk(*arrays, _scalars(setting), pull, w, *self._sketch_scratch)

    @cached_property
    def _sketch_scratch(self) -> tuple[Any, Any, Any, Vector]:
        return SketchedRisk.scratch(self._sketch, len(self.costs))

    @cached_property
    def _sketch(self) -> Sketch:
        """With room for as many rows as would save time, in no more than half the memory of large data."""
        n_classes, n_weights = self.learnt.shape
        room = min(len(self.x.starts) * n_classes // 2, max(self.x.rows.size // 2, 2**21) // n_weights)
        return Sketch.of(len(self._shards), room // len(self._shards), n_weights)

    def _pass(self, weights: Vector, scalars: Any) -> tuple[float, Vector]:
        gradients = np.zeros((len(self._shards), *self.learnt.shape))

        def run(thread: int, j: int) -> float:
            arrays = self._scratch[thread], self._S, _NO_CHOICE, gradients[j], *_NO_SKETCH
            return run_pass(self.rows, self.examples, self._shards[j], weights, scalars, *arrays)

        risk = self._sum(run)
        gradient = (gradients.sum(axis=0) if len(gradients) > 1 else gradients).reshape(-1)
        gradient[self._fixed] = 0.0
        return risk, gradient

    def _sum(self, run: Callable[[int, int], float]) -> float:
        """Σ run(thread, shard), added in the order of the shards."""
        n_threads, risks = len(self._scratch), [0.0] * len(self._shards)

        def run_thread(thread: int) -> None:
            for j in range(thread, len(risks), n_threads):
                risks[j] = run(thread, j)

        list(self._map(run_thread, range(n_threads)))
        return sum(risks)


def _reach(temperature: float, negligible: float) -> float:
    """How far below the top of a soft max a term adds less than `negligible` to it."""
    return temperature * math.log1p(temperature / max(negligible, 1e-300))
