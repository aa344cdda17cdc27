"""Third-order binary factors as pairwise ones, with one more variable each (after Kolmogorov and Zabih)."""

import numpy as np
from numpy.typing import NDArray

from lspray.inference.factors import ROUNDING, Factors, Index, Scores

PAIRS = ((0, 1), (0, 2), (1, 2))


def _of_order(g: Factors, order: int) -> tuple[Index, Index, Scores]:
    """The factors with `order` variables: their numbers, scopes and flat tables."""
    chosen = np.flatnonzero(np.diff(g.scope_offsets) == order)
    scopes = g.scopes[g.scope_offsets[chosen, None] + np.arange(order)]
    return chosen, scopes, g.tables[g.table_offsets[g.table_of[chosen], None] + np.arange(2**order)]


def _couplings(cubes: Scores) -> Scores:
    """(F, 3, 2): f(0,0) + f(1,1) − f(0,1) − f(1,0) for each of PAIRS and each value of the third variable."""
    return np.stack([np.diff(np.diff(cubes, axis=i + 1), axis=j + 1).reshape(-1, 2) for i, j in PAIRS], axis=1)


def irreducible(g: Factors) -> NDArray[np.int64]:
    """The third-order factors that are not submodular, or have a forbidden entry."""
    chosen, _, tables = _of_order(g, 3)
    finite = np.isfinite(tables).all(axis=1)
    tables = np.where(np.expand_dims(finite, 1), tables, 0.0)
    lowest = _couplings(tables.reshape(-1, 2, 2, 2)).min(axis=(1, 2))
    return chosen[~finite | (lowest < -ROUNDING * np.abs(tables).sum(axis=1))]


def to_pairs(g: Factors) -> Factors:
    """A pairwise graph whose best score over its added variables is g's score, less a constant.

    g's own edges come first, in their order. A cube is a quadratic plus a bonus a ≥ 0 at the corner 000 or 111. The
    bonus is the best, over a new variable w, of a·[w = corner]·(the number of the three that equal the corner − 2).
    """
    _, edges, squares = _of_order(g, 2)
    _, triples, tables = _of_order(g, 3)
    n, m = len(g.state_offsets) - 1, len(triples)
    couplings = _couplings(tables.reshape(-1, 2, 2, 2))
    cubic = couplings[:, 0, 1] - couplings[:, 0, 0]
    corner, bonus, each = (cubic > 0).astype(np.int64), np.abs(cubic), np.arange(m)
    tables[each, 7 * corner] -= bonus

    unary = np.concatenate([g.unary.reshape(n, 2), np.zeros((m, 2))])
    np.add.at(unary[:, 1], triples, tables[:, [4, 2, 1]] - tables[:, :1])
    unary[n + each, corner] = -2 * bonus
    inner, spokes = np.zeros((m, 3, 4)), np.zeros((m, 3, 4))
    inner[:, :, 3] = np.maximum(couplings.min(axis=2), 0.0)
    spokes[each, :, 3 * corner] = bonus[:, None]
    to_new = np.stack([triples, np.broadcast_to(n + each[:, None], triples.shape)], axis=2)

    scopes = np.concatenate([edges.ravel(), triples[:, PAIRS].ravel(), to_new.ravel()])
    count = np.arange(len(scopes) // 2 + 1)
    flat = np.concatenate([squares.ravel(), inner.ravel(), spokes.ravel()])
    return Factors(2 * np.arange(n + m + 1), unary.ravel(), 2 * count, scopes, count[:-1], 4 * count, flat)
