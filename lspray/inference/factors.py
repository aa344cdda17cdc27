"""A factor graph as the kernels see it, and the scoring of labellings.

A *slot* is one place in one factor's scope: an index into `scopes`. Scores are finite, or -inf where forbidden.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import inlined, kernel, leaf

Index = NDArray[np.int64]
Scores = NDArray[np.float64]

ONE = np.uint64(1)  # an unsigned index spares numba's test for a negative one
ROUNDING = 1e-12  # the fraction of a sum's magnitude that is put down to rounding


class Factors(NamedTuple):
    """score(y) = Σ_i unary_i[y_i] + Σ_f table_f[y at f's scope], over N variables and F factors.

    All arrays are flat and writable, so that each kernel compiles once. Every factor has two variables or more.
    """

    state_offsets: Index  # (N+1,) variable i owns unary[state_offsets[i]:state_offsets[i+1]]
    unary: Scores
    scope_offsets: Index  # (F+1,) factor f owns scopes[scope_offsets[f]:scope_offsets[f+1]]
    scopes: Index
    table_of: Index  # (F,) factors may share a table
    table_offsets: Index
    tables: Scores  # each in C order: the last variable of the scope runs fastest


class Links(NamedTuple):
    """From variables to their factors, and the layout of messages and beliefs."""

    offsets: Index  # (N+1,) variable i sits in slots[offsets[i]:offsets[i+1]]
    slots: Index
    factor_of: Index  # by slot
    message_offsets: Index  # by slot: a message has a number for each state of the slot's variable
    entry_offsets: Index  # (F+1,) a factor's belief has a number for each entry of its table


@inlined
def n_states(g: Factors, i: int | np.uint64) -> int:
    """Of variable i."""
    return g.state_offsets[np.uint64(i) + ONE] - g.state_offsets[np.uint64(i)]


@kernel
def link(g: Factors) -> Links:
    """The inverse of `g.scopes`, by a counting sort."""
    n, n_slots, n_factors = len(g.state_offsets) - 1, len(g.scopes), len(g.table_of)
    offsets = np.zeros(n + 2, np.int64)
    slots, factor_of = np.empty(n_slots, np.int64), np.empty(n_slots, np.int64)
    message_offsets, entry_offsets = np.zeros(n_slots + 1, np.int64), np.zeros(n_factors + 1, np.int64)
    for i in g.scopes:
        offsets[i + 2] += 1
    for i in range(n):
        offsets[i + 2] += offsets[i + 1]
    for f in range(n_factors):
        table = g.table_of[f]
        entry_offsets[f + 1] = entry_offsets[f] + g.table_offsets[table + 1] - g.table_offsets[table]
        for slot in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
            i = g.scopes[slot]
            slots[offsets[i + 1]] = slot
            offsets[i + 1] += 1
            factor_of[slot] = f
            message_offsets[slot + 1] = message_offsets[slot] + n_states(g, i)
    return Links(offsets[: n + 1], slots, factor_of, message_offsets, entry_offsets)


@inlined
def entry_of(g: Factors, f: int, labels: Index) -> int:
    """The place in factor f's table that `labels` selects."""
    first = np.uint64(g.scope_offsets[np.uint64(f)])
    i, j = np.uint64(g.scopes[first]), np.uint64(g.scopes[first + ONE])
    entry = labels[i] * n_states(g, j) + labels[j]
    for slot in range(first + ONE + ONE, np.uint64(g.scope_offsets[np.uint64(f) + ONE])):
        i = np.uint64(g.scopes[slot])
        entry = entry * n_states(g, i) + labels[i]
    return entry


@inlined
def factor_score(g: Factors, f: int, labels: Index) -> float:
    """table_f[labels at f's scope]."""
    return g.tables[np.uint64(g.table_offsets[np.uint64(g.table_of[np.uint64(f)])] + entry_of(g, f, labels))]


@leaf
def evaluate(g: Factors, labels: Index) -> tuple[float, float]:
    """The score of a labelling, and how much of it may be rounding."""
    score = magnitude = 0.0
    for i in range(len(labels)):
        term = g.unary[g.state_offsets[i] + labels[i]]
        score += term
        magnitude += abs(term)
    for f in range(len(g.table_of)):
        term = factor_score(g, f, labels)
        score += term
        magnitude += abs(term)
    return score, ROUNDING * magnitude if score > -np.inf else 0.0


@inlined
def best_of(values: Scores, start: int, count: int) -> int:
    """The first of the `count` places from `start` with the highest value, counted from `start`."""
    best = 0
    for k in range(1, count):
        if values[start + k] > values[start + best]:
            best = k
    return best


@leaf
def choose_alone(g: Factors, values: Scores, labels: Index) -> None:
    """Overwrite `labels` with each variable's best state under `values`, which is laid out as `g.unary`."""
    for i in range(len(labels)):
        labels[i] = best_of(values, g.state_offsets[i], n_states(g, i))


@inlined
def stride_of(g: Factors, f: int, slot: int) -> int:
    """How far apart in f's table the states of `slot` lie."""
    stride = 1
    for later in range(slot + 1, g.scope_offsets[f + 1]):
        stride *= n_states(g, g.scopes[later])
    return stride


@inlined
def add_given_others(g: Factors, f: int, slot: int, labels: Index, out: Scores) -> None:
    """Add to `out` factor f's score for each state of the variable in `slot`, with its others at their `labels`."""
    i, stride = g.scopes[slot], stride_of(g, f, slot)
    start = g.table_offsets[g.table_of[f]] + entry_of(g, f, labels) - labels[i] * stride
    for k in range(n_states(g, i)):
        out[k] += g.tables[np.uint64(start + k * stride)]


@leaf
def polish(g: Factors, links: Links, scores: Scores, labels: Index) -> None:
    """Change `labels` one variable at a time while the score rises (iterated conditional modes).

    `scores` is room for any one variable's states.
    """
    for _ in range(20):
        changed = False
        for i in range(len(labels)):
            for k in range(n_states(g, i)):
                scores[k] = g.unary[g.state_offsets[i] + k]
            for slot in links.slots[links.offsets[i] : links.offsets[i + 1]]:
                add_given_others(g, links.factor_of[slot], slot, labels, scores)
            best = best_of(scores, 0, n_states(g, i))
            if scores[best] > scores[labels[i]]:
                labels[i], changed = best, True
        if not changed:
            return
