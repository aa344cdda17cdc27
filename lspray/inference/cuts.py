"""Graph cuts on pairwise graphs. Each method offers every variable two labels, and one minimum cut picks the best mix.

That needs each edge's 2×2 table of the labels on offer to be submodular: f(0,0) + f(1,1) ≥ f(0,1) + f(1,0).
"""

import numpy as np

from lspray.compile.jit import inlined, inner, kernel, leaf
from lspray.inference.factors import ROUNDING, Factors, Index, evaluate, n_states
from lspray.inference.maxflow import SINK, Network, connect, maximise_flow


@inlined
def _submodular(f00: float, f01: float, f10: float, f11: float) -> bool:
    """Whether f00 + f11 ≥ f01 + f10, to within rounding."""
    agree, differ = f00 + f11, f01 + f10
    if agree == -np.inf:
        return differ == -np.inf
    return differ - agree <= ROUNDING * (abs(f00) + abs(f01) + abs(f10) + abs(f11))


@leaf
def first_violation(g: Factors, expanding: bool) -> tuple[int, int, int, int]:
    """A table and labels α, b, c with f(α,α) + f(b,c) < f(α,c) + f(b,α), or -1s. Unless `expanding`, b = c.

    All factors must be pairs, and all variables have the same number of states.
    """
    k = n_states(g, 0)
    for t in range(len(g.table_offsets) - 1):
        f = g.tables[g.table_offsets[t] :]
        for a in range(k):
            for b in range(0 if expanding else a + 1, k):
                for c in range(0 if expanding else b, k if expanding else b + 1):
                    if not _submodular(f[b * k + c], f[b * k + a], f[a * k + c], f[a * k + a]):
                        return t, a, b, c
    return -1, -1, -1, -1


@inlined
def _as_cut(f00: float, f01: float, f10: float, f11: float) -> tuple[float, float, float, float]:
    """A submodular table as costs: of i = 1, of j = 1, of (0,1) and of (1,0). The last two are never negative."""
    if f00 + f11 == -np.inf:
        # Then a whole row or column is forbidden, and what is left concerns the other variable alone.
        if max(f00, f01) == -np.inf:
            return -np.inf, f10 - f11, 0.0, 0.0
        if max(f10, f11) == -np.inf:
            return np.inf, f00 - f01, 0.0, 0.0
        if max(f00, f10) == -np.inf:
            return f01 - f11, -np.inf, 0.0, 0.0
        return f00 - f10, np.inf, 0.0, 0.0
    there, back = f00 - f01, f11 - f10
    shift = min(there, 0.0) - min(back, 0.0)
    return f00 - f11 - shift, shift, max(there - shift, 0.0), max(back + shift, 0.0)


@inner
def _fuse(g: Factors, net: Network, zero: Index, one: Index, out: Index) -> bool:
    """Write into `out` the best labelling that gives each variable its label in `zero` or in `one`.

    False, with `out` unchanged, if all of those are forbidden. `out` may be either input.
    """
    k = np.uint64(n_states(g, 0))
    for v in range(np.uint64(len(zero))):
        net.excess[v] = g.unary[v * k + np.uint64(zero[v])] - g.unary[v * k + np.uint64(one[v])]
    for e in range(len(net.arc_of)):
        i, j, f = np.uint64(g.scopes[2 * e]), np.uint64(g.scopes[2 * e + 1]), np.uint64(g.table_of[e]) * k * k
        row0, row1 = f + np.uint64(zero[i]) * k, f + np.uint64(one[i]) * k
        column0, column1 = np.uint64(zero[j]), np.uint64(one[j])
        cost_i, cost_j, there, back = _as_cut(
            g.tables[row0 + column0], g.tables[row0 + column1], g.tables[row1 + column0], g.tables[row1 + column1]
        )
        net.excess[i] += cost_i
        net.excess[j] += cost_j
        net.residual[net.arc_of[e]], net.residual[net.sister[net.arc_of[e]]] = there, back
    for excess in net.excess:
        if np.isnan(excess):  # inf − inf: both of a variable's labels are forbidden
            return False
    if not maximise_flow(net):
        return False
    for v in range(len(out)):
        out[v] = one[v] if net.tree[v] == SINK else zero[v]
    return True


@kernel
def binary_cut(g: Factors, net: Network, labels: Index) -> None:
    """Overwrite `labels` with the best labelling of a binary submodular graph, if any is allowed. `net` is empty."""
    connect(net, g.scopes)
    labels[:] = 0
    _fuse(g, net, labels, np.full(len(labels), 1, np.int64), labels)


@kernel
def make_moves(g: Factors, net: Network, expanding: bool, max_iter: int, labels: Index) -> bool:
    """Improve `labels` by α-expansions or by α-β swaps, for at most `max_iter` rounds of them all.

    `net` is empty. Returns whether it reached a labelling that no move improves.
    """
    n, k = len(labels), n_states(g, 0)
    connect(net, g.scopes)
    zero, one = np.empty(n, np.int64), np.empty(n, np.int64)
    score, rounding = evaluate(g, labels)
    n_moves, in_vain = k if expanding else k * (k - 1) // 2, 0
    for _ in range(max_iter):
        for alpha in range(k):
            for beta in range(alpha if expanding else alpha + 1, alpha + 1 if expanding else k):
                if in_vain == n_moves:
                    return True
                for i in range(n):
                    swapped = not expanding and labels[i] in (alpha, beta)
                    zero[i] = beta if swapped else labels[i]
                    one[i] = alpha if expanding or swapped else labels[i]
                in_vain += 1
                if _fuse(g, net, zero, one, zero) and _differ(zero, labels):
                    found, found_rounding = evaluate(g, zero)
                    if found > score + rounding:
                        score, rounding, in_vain = found, found_rounding, 1
                        for i in range(n):
                            labels[i] = zero[i]
    return in_vain == n_moves


@inner
def _differ(these: Index, those: Index) -> bool:
    """Whether the labellings differ anywhere."""
    changes = 0
    for i in range(len(these)):
        changes += these[i] != those[i]
    return changes > 0
