"""The same J in other coordinates, for features so large or so far from 0 that a descent on w stalls at once.

Features count as ill-scaled if a column's root mean square is above 30, or the mean row is over 15 from 0. The fit in
these coordinates is kept if the plain one did not converge and is no better, or is over 5% worse (0.5% where J is
convex).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lspray.models.base import Function, Problem, Vector
from lspray.models.inputs import Index
from lspray.models.setting import Setting

LARGE, _OFF_CENTRE = 30.0, 15.0
"""The most that well-scaled features have: a column's root mean square, and the length of the mean row."""
_BLOCK = 1024


class Scaling(NamedTuple):
    """What to take from each column, and then divide it by. No spread is below 1, and sparse rows are not centred."""

    centre: Vector
    spread: Vector

    @classmethod
    def of(cls, rows: Any) -> "Scaling":
        if sparse.issparse(rows):
            sums = np.bincount(rows.indices, np.square(rows.data, dtype=np.float64), rows.shape[1])
            return cls(np.zeros(rows.shape[1]), np.sqrt(np.maximum(sums / rows.shape[0], 1)))
        centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32).astype(np.float64)
        squares: Any = sum(np.square(rows[i : i + _BLOCK] - centre).sum(axis=0) for i in range(0, len(rows), _BLOCK))
        return cls(centre, np.sqrt(np.maximum(squares / len(rows), 1)))

    @property
    def sizes(self) -> Vector:
        return np.hypot(self.centre, self.spread)

    @property
    def is_ill(self) -> bool:
        return not (self.sizes.max() <= LARGE and self.centre @ self.centre <= _OFF_CENTRE**2)

    def applied(self, rows: Any) -> Any:
        """A standardised copy."""
        if sparse.issparse(rows):
            values = (rows.data / self.spread[rows.indices]).astype(np.float32)
            return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape)
        scaled = rows / np.float32(2) - (self.centre / 2).astype(np.float32)  # halved, or a difference could overflow
        scaled /= (self.spread / 2).astype(np.float32)
        return scaled

    def tiled(self, parts: int) -> "Scaling":
        return Scaling(np.tile(self.centre, parts), np.tile(self.spread, parts))


def is_ill_scaled(rows: Any) -> bool:
    if sparse.issparse(rows):
        return bool(Scaling.of(rows).spread.max() > LARGE)
    with np.errstate(over="ignore", invalid="ignore"):
        if np.vdot(rows, rows) <= _OFF_CENTRE**2 * len(rows):  # one quick pass clears most data
            return False
        centre, squares = np.einsum("ij->j", rows) / len(rows), np.einsum("ij,ij->j", rows, rows) / len(rows)
        return not (squares.max() <= LARGE**2 and centre @ centre <= _OFF_CENTRE**2)


class Rescaled:
    """A `Problem` in u, where w = Pu and PᵀMP = 1 for the second moments M = diag(spread²) + (centre, 1)(centre, 1)ᵀ.

    `standardised` has the rows after `scaling`, and learns intercepts. `places` is (states, D+1): where each state's
    weights and then its intercept lie in w. The weights that follow all those are divided by `other_spreads`.
    The risk makes up the difference between ½‖w‖² and ½‖u‖², so that J is unchanged.
    """

    def __init__(
        self, standardised: Problem, scaling: Scaling, places: Index, intercept: bool, C: float, other_spreads: Any = 1
    ) -> None:
        self.standardised, self.scaling, self._places, self._C = standardised, scaling, places, C
        self.size, self.convex = standardised.size, standardised.convex
        self._spreads = np.ones(self.size)
        self._spreads[places[:, :-1]], self._spreads[places.size :] = scaling.spread, other_spreads
        self._mean = np.append(scaling.centre / scaling.spread, float(intercept))
        length = float(np.linalg.norm(self._mean))
        self._axis, self._shrink = self._mean / (length or 1), 1 / max(length, 1)
        self._learnt = np.append(np.ones(len(scaling.spread)), float(intercept))

    def _shrunk(self, u: Vector) -> Vector:
        """Each state's weights, with their part along the mean made smaller. This map is symmetric."""
        out, states = u.copy(), u[self._places] * self._learnt
        out[self._places] = states - np.outer(states @ self._axis * (1 - self._shrink), self._axis)
        return out

    def weights(self, u: Vector) -> Vector:
        return self._shrunk(u) / self._spreads

    def _for_standardised(self, u: Vector) -> Vector:
        v = self._shrunk(u)
        v[self._places[:, -1]] = v[self._places] @ self._mean
        v[self._places.size :] /= self._spreads[self._places.size :]
        return v

    def _in_u(self, risk: Function) -> Function:
        def function(u: Vector) -> tuple[float, Vector]:
            (value, gradient), w = risk(self._for_standardised(u)), self.weights(u)
            intercepts = gradient[self._places[:, -1]]
            gradient[self._places[:, -1]] = 0.0
            gradient[self._places] += np.outer(intercepts, self._mean)
            gradient[self._places.size :] /= self._spreads[self._places.size :]
            gradient = self._shrunk(gradient + w / self._spreads / self._C) - u / self._C
            return value + float(w @ w - u @ u) / (2 * self._C), gradient

        return function

    def risk(self, setting: Setting) -> Function:
        return self._in_u(self.standardised.risk(setting))

    def bound(self, setting: Setting, anchor: Vector) -> Function:
        return self._in_u(self.standardised.bound(setting, self._for_standardised(anchor)))
