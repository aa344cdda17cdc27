"""S of a single class as the log of a hazard: the risk is minus the log of Cox's partial likelihood, over n.

Tied events follow Efron (1977). At a time with the d events D, and with R the examples still at risk then,

    loss = Σ_{l<d} log(Σ_{j∈R} exp S_j − (l/d)·Σ_{j∈D} exp S_j) − Σ_{j∈D} S_j

An example that is censored at that very time is still at risk. An example's slope depends on all the others' scores,
so a pass reads the rows twice: once for S, and once for the gradient.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import kernel, leaf
from lspray.compile.lanes import aligned_zeros
from lspray.models.base import Function, Vector
from lspray.models.candidates.passes import Labelled, Scratch, summarise
from lspray.models.candidates.products import CandidateRows, add_rows, pack, score_rows
from lspray.models.candidates.softmax import NIL, temperatures
from lspray.models.inputs import Candidates, Index
from lspray.models.setting import Setting


class RiskSets(NamedTuple):
    """The examples `order[starts[t]:starts[t+1]]` are those with the t-th earliest time."""

    order: Index
    starts: Index
    events: NDArray[np.bool_]  # (n,) true for an event, false for censoring

    @classmethod
    def of(cls, events: NDArray[np.bool_], times: Vector) -> "RiskSets":
        order = np.argsort(times, kind="stable")
        _, firsts = np.unique(times[order], return_index=True)
        return cls(order, np.append(firsts, len(times)), np.array(events, bool))


@kernel
def efron_loss(sets: RiskSets, S: Vector, slopes: Vector) -> float:
    """Return the loss summed over all times, and write its slopes in S. It costs O(n).

    Each time's sums are kept in units of exp(the highest S at risk), so no spread of scores can overflow them.
    """
    order, starts, events = sets
    n_times = len(starts) - 1
    tops = np.empty(n_times)
    hazards = np.zeros(n_times)  # Σ_l 1/denominator
    own_hazards = np.zeros(n_times)  # the same for one of that time's events, which is partly taken out
    loss, top, at_risk = 0.0, -np.inf, 0.0
    for t in range(n_times - 1, -1, -1):
        tied, n_events, of_events = order[starts[t] : starts[t + 1]], 0, 0.0
        for i in tied:
            if S[i] > top:
                at_risk *= math.exp(top - S[i])
                top = S[i]
        for i in tied:
            term = math.exp(S[i] - top)
            at_risk += term
            if events[i]:
                n_events += 1
                of_events += term
                loss += top - S[i]
        for taken in range(n_events):
            denominator = at_risk - taken / n_events * of_events
            loss += math.log(denominator)
            hazards[t] += 1 / denominator
            own_hazards[t] += (1 - taken / n_events) / denominator
        tops[t] = top
    earlier = 0.0  # the hazards of all earlier times, in this time's units
    for t in range(n_times):
        if t > 0:
            earlier = (earlier + hazards[t - 1]) * math.exp(tops[t] - tops[t - 1])
        for i in order[starts[t] : starts[t + 1]]:
            if events[i]:
                slopes[i] = math.exp(S[i] - tops[t]) * (earlier + own_hazards[t]) - 1
            else:
                slopes[i] = math.exp(S[i] - tops[t]) * (earlier + hazards[t])
    return loss


@leaf
def _pool(x: CandidateRows, examples: Labelled, w: Any, a: float, b: float, work: Scratch, S: Any, parts: Any) -> None:
    """Write each example's S in `S[:, 0]`, and ∂S/∂s of each candidate in `parts`. `w` is (1, D+1)."""
    offsets, p, q, u, v = examples.offsets, work.tables[1], work.tables[2], work.factors[0], work.factors[1]
    pack(x, w, work.weights[0])
    for block in range(len(examples.blocks) - 1):
        first, last = examples.blocks[block], examples.blocks[block + 1]
        score_rows(x, offsets[first], offsets[last], work.weights[0], work.tables[0])
        summarise(offsets, first, last, a, b, work, S)
        for i in range(first, last):
            for m in range(offsets[i], offsets[i + 1]):
                h = m - offsets[first]
                parts[m] = u[i - first, 0] * p[0, h, 0] + v[i - first, 0] * q[0, h, 0]


@leaf
def _add_rows(x: CandidateRows, examples: Labelled, slopes: Vector, parts: Any, work: Scratch, gradient: Any) -> None:
    """gradient[0, :D] += Σ_i slopes[i] Σ_h parts[h]·x_h, over the candidates whose part is not nil."""
    offsets = examples.offsets
    for block in range(len(examples.blocks) - 1):
        count = 0
        for i in range(examples.blocks[block], examples.blocks[block + 1]):
            for m in range(offsets[i], offsets[i + 1]):
                if abs(parts[m]) > NIL and abs(slopes[i]) > NIL:
                    work.places[count], work.listed[count] = x.starts[m], slopes[i] * parts[m]
                    count += 1
        add_rows(x, work.places, work.listed, np.int64(count), gradient, 0)


class CoxProblem:
    """A `Problem` whose weights are (D+1,). The last is an intercept, which the likelihood ignores, so it stays 0."""

    def __init__(self, x: Candidates, events: NDArray[np.bool_], times: Vector) -> None:
        self.size, self.convex = x.n_features + 1, len(x.starts) == len(x)
        self._sets = RiskSets.of(events, times)
        self._rows, self._examples = CandidateRows.of(x), Labelled.without_labels(x, 1)
        self._work = Scratch.of(self._rows, self._examples, 1)
        self._S = aligned_zeros(len(x), self._examples.costs.shape[1])
        self._parts = np.zeros(len(x.starts), np.float32)

    def risk(self, setting: Setting) -> Function:
        a, b = temperatures(setting)
        n = len(self._S)

        def function(w: Vector) -> tuple[float, Vector]:
            weights = np.append(w[:-1], 0.0)[None]
            slopes, gradient = np.empty(n), np.zeros((1, self.size))
            _pool(self._rows, self._examples, weights, a, b, self._work, self._S, self._parts)
            loss = efron_loss(self._sets, self._S[:, 0].astype(np.float64), slopes)
            _add_rows(self._rows, self._examples, slopes, self._parts, self._work, gradient)
            return loss / n, gradient[0] / n

        return function

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        """Return the risk itself. An event's S is also in the earlier times' sums, and the steps are on J."""
        return self.risk(setting)
