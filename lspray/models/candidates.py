"""The model whose hidden value picks one of an example's candidates: s(y,h) = w_y·x_h + intercept_y.

Weights are (K, D+1), with the intercept last. A weight that is not to be learnt has no gradient and so stays 0, which
makes S exactly 0 for a background class.
"""

from concurrent.futures import Executor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.models.base import Function, Vector
from lspray.models.candidates_oracle import CandidateOracle, Choices
from lspray.models.candidates_pass import Examples, Scratch, run_pass
from lspray.models.candidates_products import Rows
from lspray.models.candidates_softmax import temperatures
from lspray.models.inputs import Candidates, Index
from lspray.models.lanes import WIDTH, aligned_zeros
from lspray.models.setting import Setting

_BLOCK_VALUES, _BLOCK_CANDIDATES = 2**15, 256
_SHARD_VALUES, _SHARDS = 2**21, 16
_NO_CHOICE = np.empty((0, 0), np.int64)


def _cuts(running: Index, size: float) -> Index:
    """Positions that cut items, whose sizes have these running totals, into runs of about `size`."""
    return np.unique(np.append(np.searchsorted(running, np.arange(0, running[-1], size)), len(running) - 1))


def _examples(x: Candidates, labels: Index, shares: Vector, costs: Vector) -> Examples:
    offsets, n_classes = np.array(x.offsets, np.int64), len(costs)
    padded = aligned_zeros(n_classes, -(-n_classes // WIDTH) * WIDTH)
    padded[:] = -np.inf
    padded[:, :n_classes] = np.where(np.eye(n_classes), -np.inf, costs)
    blocks = _cuts(offsets, min(max(_BLOCK_VALUES // x.n_features, 64), _BLOCK_CANDIDATES))
    return Examples(offsets, blocks, np.array(labels, np.int64), np.array(shares, np.float64), padded)


def score(x: Candidates, w: Vector, setting: Setting, choose: bool = False) -> tuple[Vector, Index]:
    """S, (n, K), and if `choose` the best candidate of each example and class, the first on a tie."""
    n_classes, rows = len(w), Rows.of(x)
    examples = _examples(x, np.empty(0, np.int64), np.empty(0), np.zeros((n_classes, n_classes)))
    S = aligned_zeros(len(x), examples.costs.shape[1])
    chosen = np.zeros((len(x), n_classes), np.int64) if choose else _NO_CHOICE
    blocks, work = (0, len(examples.blocks) - 1), Scratch.of(rows, examples, n_classes)
    weights = np.array([w], np.float64, order="C")
    run_pass(rows, examples, blocks, weights, (0.0, *temperatures(setting)), work, S, chosen, np.empty((0, 0)))
    return S[:, :n_classes].astype(np.float64), chosen


class CandidateProblem:
    """A `Problem`. The data alone fixes the shards whose sums are added, so `threads` cannot change a result.

    `learnt` is (K, D+1): which weights may leave 0.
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
        self.rows, self.examples = Rows.of(x), _examples(x, labels, shares, costs)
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
        scalars = (float(setting.epsilon_y), *temperatures(setting))
        return lambda w: self._pass(w.reshape(1, *self.learnt.shape), scalars)

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        scalars = (float(setting.epsilon_y), *temperatures(setting))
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

    def _pass(self, weights: Vector, scalars: Any) -> tuple[float, Vector]:
        gradients, risks = np.zeros((len(self._shards), *self.learnt.shape)), [0.0] * len(self._shards)

        def run(thread: int) -> None:
            for j in range(thread, len(risks), len(self._scratch)):
                arrays = self._scratch[thread], self._S, _NO_CHOICE, gradients[j]
                risks[j] = run_pass(self.rows, self.examples, self._shards[j], weights, scalars, *arrays)

        list(self._map(run, range(len(self._scratch))))
        gradient = (gradients.sum(axis=0) if len(risks) > 1 else gradients).reshape(-1)
        gradient[self._fixed] = 0.0
        return sum(risks), gradient
