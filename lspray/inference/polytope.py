"""The local polytope as a sparse program for HiGHS.

A column is a state of a variable, or an entry of a factor's table. Each variable's columns sum to one, and each
factor's sum to those of its variables. These last rows are laid out as messages are, so their multipliers are messages.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from lspray.errors import RunError
from lspray.inference.factors import Factors, Index, Links, Scores

OPTIMAL, STOPPED, INFEASIBLE = 0, 1, 2  # SciPy's codes
TYPICAL, CEILING = 100.0, 1e12  # of the costs that HiGHS sees: its tolerances are absolute
GAP = 1e-5  # in those units; a little over the gap at which HiGHS stops


class Answer(NamedTuple):
    """What HiGHS found over the polytope."""

    point: Scores | None  # by column
    bound: float
    tolerance: float  # how far below the bound a score may be and count as meeting it
    finished: bool


def _ranges(starts: Index, sizes: Index) -> Index:
    """The ranges of the given starts and sizes, end to end."""
    return np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())


def _agreement(g: Factors, links: Links) -> sparse.csr_array:
    """A row for each slot and state: the factor's entries with that state, less the variable's."""
    states, sizes = np.diff(g.state_offsets)[g.scopes], np.diff(links.entry_offsets)[links.factor_of]
    strides, after = np.ones_like(states), g.scope_offsets[links.factor_of + 1] - np.arange(len(states)) - 1
    for distance in range(1, after.max(initial=0) + 1):
        slots = np.flatnonzero(after == distance)
        strides[slots] = strides[slots + 1] * states[slots + 1]
    slot, entry = np.repeat(np.arange(len(states)), sizes), _ranges(np.zeros_like(sizes), sizes)
    n_rows, n_unary = links.message_offsets[-1], len(g.unary)
    rows = np.concatenate([links.message_offsets[slot] + entry // strides[slot] % states[slot], np.arange(n_rows)])
    entries = n_unary + links.entry_offsets[links.factor_of[slot]] + entry
    columns = np.concatenate([entries, _ranges(g.state_offsets[g.scopes], states)])
    signs = np.repeat([1.0, -1.0], [len(entries), n_rows])
    return sparse.csr_array((signs, (rows, columns)), shape=(n_rows, n_unary + links.entry_offsets[-1]))


class Polytope:
    """max θ·μ over beliefs μ ≥ 0 that sum to 1 for each variable, and whose factors' marginals agree with them."""

    def __init__(self, g: Factors, links: Links) -> None:
        self.g = g
        self.regions = np.concatenate([g.state_offsets[:-1], len(g.unary) + links.entry_offsets])
        entries = _ranges(g.table_offsets[g.table_of], np.diff(links.entry_offsets))
        self.scores = np.concatenate([g.unary, g.tables[entries]])
        self.agreement = _agreement(g, links)

    def _losses(self, scores: Scores) -> tuple[Scores, float]:
        """How far each column is below the best of its variable or factor; and the sum of those bests, a bound."""
        peaks = np.maximum.reduceat(scores, self.regions[:-1])
        if peaks.min() == -np.inf:
            return np.full(len(scores), np.inf), -math.inf
        return np.repeat(peaks, np.diff(self.regions)) - scores, math.fsum(peaks)

    def dual(self, inbox: Scores) -> tuple[Scores, float]:
        """`_losses` once the messages are moved. Every labelling scores the bound less its columns' losses."""
        possible = np.isfinite(inbox)
        ruled_out = abs(self.agreement).T @ ~possible > 0
        return self._losses(np.where(ruled_out, -np.inf, self.scores + self.agreement.T @ np.where(possible, inbox, 0)))

    def _program(self, losses: Scores, kept: NDArray[np.bool_]) -> tuple[Scores, float, sparse.csr_array, Scores]:
        """Over the kept columns: the costs, their unit, and the two sides of the equations."""
        positive = losses[kept & (losses > 0)]
        unit = float(np.quantile(positive, 0.25)) / TYPICAL if len(positive) else 0.0
        n, n_unary = len(self.g.state_offsets) - 1, len(self.g.unary)
        sums = sparse.csr_array((np.ones(n_unary), np.arange(n_unary), self.g.state_offsets), shape=(n, len(losses)))
        matrix = sparse.vstack([self.agreement, sums], format="csc")[:, kept]
        # Lowering a cost is a relaxation, so the ceiling leaves bounds valid.
        costs = np.minimum(losses[kept], CEILING * unit) / (unit or 1.0)
        return costs, unit, matrix, np.repeat([0.0, 1.0], [self.agreement.shape[0], n])

    def relax(self, time_limit: float) -> Answer:
        """Solve the linear program. The bound is recomputed from its multipliers, so it owes nothing to tolerances."""
        losses, bound = self._losses(self.scores)
        if bound == -math.inf:
            return Answer(None, bound, 0.0, True)
        kept = np.isfinite(losses)
        costs, unit, matrix, sides = self._program(losses, kept)
        found = linprog(costs, A_eq=matrix, b_eq=sides, method="highs", options={"time_limit": time_limit})
        if _checked(found.status, found.message) != OPTIMAL:
            return Answer(None, bound if found.status == STOPPED else -math.inf, 0.0, found.status != STOPPED)
        bound = min(bound, self.dual(unit * found.eqlin.marginals[: self.agreement.shape[0]])[1])
        return Answer(_spread(found.x, kept), bound, 0.0, True)

    def search(self, inbox: Scores, floor: float, time_limit: float) -> Answer:
        """Solve the integer program, without the columns that `inbox` shows to be in no labelling above `floor`."""
        reduced, bound = self.dual(inbox)
        kept = np.isfinite(reduced) & (reduced <= bound - floor)
        if not kept.any():
            return Answer(None, floor, 0.0, True)
        losses, top = self._losses(np.where(kept, self.scores, -np.inf))
        costs, unit, matrix, sides = self._program(losses, kept)
        found = milp(
            costs,
            constraints=LinearConstraint(matrix, sides, sides),
            integrality=np.flatnonzero(kept) < len(self.g.unary),
            bounds=Bounds(0, 1),
            options={"time_limit": time_limit, "mip_rel_gap": 0.0},
        )
        if _checked(found.status, found.message) == INFEASIBLE:
            return Answer(None, floor, 0.0, True)
        if found.mip_dual_bound is not None and math.isfinite(found.mip_dual_bound):
            bound = min(bound, top - unit * found.mip_dual_bound)
        point = None if found.x is None else _spread(found.x, kept)
        return Answer(point, bound, GAP * unit, found.status == OPTIMAL)


def _checked(status: int, message: str) -> int:
    if status not in (OPTIMAL, STOPPED, INFEASIBLE):
        raise RunError(f"HiGHS failed: {message}")
    return status


def _spread(values: Scores, kept: NDArray[np.bool_]) -> Scores:
    point = np.zeros(len(kept))
    point[kept] = np.clip(values, 0, 1)
    return point
