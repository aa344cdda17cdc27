"""One fit of a classifier that makes its own passes over candidates in memory, and the scores of a fitted one."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property
from itertools import pairwise

import numpy as np

from lspray.compile.lanes import aligned_zeros
from lspray.models.base import Function, Vector
from lspray.models.candidates.classification import Classification, Supervision, kernel_setting
from lspray.models.candidates.oracle import CandidateOracle, Choices
from lspray.models.candidates.passes import Labelled, Scratch, cut_into_runs, run_pass
from lspray.models.candidates.products import CandidateRows
from lspray.models.candidates.sketch import Screen, Sketch
from lspray.models.candidates.sketch_risk import SketchedRisk
from lspray.models.inputs import Candidates, Index
from lspray.models.setting import Setting

_SHARD_VALUES, _MOST_SHARDS = 2**21, 16

# A pass leaves out each output that it is given empty.
_NO_CHOICE, _NO_GRADIENT = np.empty((0, 0), np.int64), np.empty((0, 0))
_NO_SKETCH = Screen(0.0, 0, 0.0, 0.0, 0.0), Sketch.of(0, 0, 0), 0


def score(x: Candidates, w: Vector, setting: Setting, choose: bool = False) -> tuple[Vector, Index]:
    """Return S, (n, K), and if `choose` the best candidate of each example and class, the first on a tie."""
    n_classes, rows = len(w), CandidateRows.of(x)
    examples = Labelled.without_labels(x, n_classes)
    S = aligned_zeros(len(x), examples.costs.shape[1])
    chosen = np.zeros((len(x), n_classes), np.int64) if choose else _NO_CHOICE
    blocks, work = (0, len(examples.blocks) - 1), Scratch.of(rows, examples, n_classes)
    weights = np.array([w], np.float64, order="C")
    run_pass(rows, examples, blocks, weights, kernel_setting(setting), work, S, chosen, _NO_GRADIENT, *_NO_SKETCH)
    return S[:, :n_classes].astype(np.float64), chosen


def _shards(x: Candidates, examples: Labelled) -> list[tuple[int, int]]:
    """Return the ranges of blocks that threads take in turn. Their number is about a power of two."""
    most = min(max(len(x.starts) * x.n_features // _SHARD_VALUES, 1), _MOST_SHARDS)
    n_shards = 2 ** (most.bit_length() - 1)
    return list(pairwise(cut_into_runs(examples.offsets[examples.blocks], len(x.starts) / n_shards).tolist()))


class CandidateProblem(Classification):
    """A `SketchedProblem` and a `HingeProblem`. `threads` is a pool and its size.

    The data alone fixes the shards whose sums are added, so `threads` cannot change a result.
    """

    def __init__(self, x: Candidates, supervision: Supervision, threads: tuple[Executor, int] | None = None) -> None:
        super().__init__(supervision)
        self.x, self.convex = x, len(x.starts) == len(x)
        self.rows = CandidateRows.of(x)
        self.examples = Labelled.of(x, self.labels, self.loss_weights, self.costs)
        self._S = aligned_zeros(len(x), self.examples.costs.shape[1])
        self._shards = _shards(x, self.examples)
        n_threads = min(threads[1], len(self._shards)) if threads else 1
        self._map = threads[0].map if threads and n_threads > 1 else map
        self._scratch = [Scratch.of(self.rows, self.examples, len(self.costs)) for _ in range(n_threads)]

    def risk(self, setting: Setting) -> Function:
        scalars = kernel_setting(setting)
        return lambda w: self._value_and_gradient(w.reshape(1, *self.learnt.shape), scalars)

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        scalars = kernel_setting(setting)
        return lambda w: self._value_and_gradient(np.concatenate([w, anchor]).reshape(2, *self.learnt.shape), scalars)

    def oracle(self, setting: Setting, anchor: Vector) -> CandidateOracle:
        """Return the hinge learners' view of the problem. There must be one candidate each, or S must be the max."""
        n_classes, n_weights = self.learnt.shape
        imputed = np.zeros(len(self.x), np.int64)
        if not self.convex:
            _, best = score(self.x, anchor.reshape(n_classes, n_weights), setting, choose=True)
            imputed = best[np.arange(len(self.x)), self.labels]
        offsets, constant = self.examples.offsets, float(self.learnt[:, -1].any())
        choices = Choices(self.rows, offsets, self.learnt.any(axis=1), constant, np.zeros(n_weights))
        widths = np.diff(offsets) * n_classes
        return CandidateOracle(self.size, self.loss_weights, widths, choices, self.labels, imputed, self.costs)

    def draw(self, setting: Setting, w: Vector, move: float, negligible: float) -> tuple[float, bool]:
        weights, scalars = w.reshape(1, *self.learnt.shape), kernel_setting(setting)
        sketch, screen = self._sketch, self._screen(setting, move, negligible)
        sketch.used[:] = 0

        def draw_shard(work: Scratch, shard: int) -> float:
            outputs = self._S, _NO_CHOICE, _NO_GRADIENT, screen, sketch, shard
            return run_pass(self.rows, self.examples, self._shards[shard], weights, scalars, work, *outputs)

        risk = self._sum_over_shards(draw_shard)
        fits = bool(sketch.used.min() >= 0)
        if not fits and screen.most_rows > 1:
            self._keep_fewer_leaders()
            return self.draw(setting, w, move, negligible)
        if fits and screen.most_rows and sketch.used.max() < sketch.rows.shape[1] // 2:
            self._keep_more_leaders()
        return risk, fits

    def sketch(self, setting: Setting, w: Vector, pull: float) -> SketchedRisk:
        return self.risk_by(self._sketch, setting, w, pull)

    @cached_property
    def _sketch(self) -> Sketch:
        """It has room for as many rows as would save time, in no more than half the memory of large data."""
        n_classes, n_weights = self.learnt.shape
        room = min(len(self.x.starts) * n_classes // 2, max(self.x.rows.size // 2, 2**21) // n_weights)
        return Sketch.of(len(self._shards), room // len(self._shards), n_weights)

    def _value_and_gradient(self, weights: Vector, scalars: tuple[float, float, float]) -> tuple[float, Vector]:
        gradients = np.zeros((len(self._shards), *self.learnt.shape))

        def read_shard(work: Scratch, shard: int) -> float:
            outputs = self._S, _NO_CHOICE, gradients[shard], *_NO_SKETCH
            return run_pass(self.rows, self.examples, self._shards[shard], weights, scalars, work, *outputs)

        risk = self._sum_over_shards(read_shard)
        gradient = (gradients.sum(axis=0) if len(gradients) > 1 else gradients).reshape(-1)
        gradient[self._fixed] = 0.0
        return risk, gradient

    def _sum_over_shards(self, risk_of: Callable[[Scratch, int], float]) -> float:
        """Call `risk_of` on every shard, with its thread's scratch, and add the results in the order of the shards."""
        n_threads, risks = len(self._scratch), [0.0] * len(self._shards)

        def run_thread(thread: int) -> None:
            for shard in range(thread, len(risks), n_threads):
                risks[shard] = risk_of(self._scratch[thread], shard)

        list(self._map(run_thread, range(n_threads)))
        return sum(risks)
