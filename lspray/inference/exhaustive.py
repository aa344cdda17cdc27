"""Every labelling in turn, depth first, so that labellings with a common start share its score."""

import math
from typing import NamedTuple

import numpy as np

from lspray.compile.jit import allocating, inner, kernel
from lspray.inference.factors import Factors, Index, Links, Scores, entry_of, factor_score, n_states
from lspray.inference.messages import exp

MAX_LABELLINGS = 2**24


class _Path(NamedTuple):
    """Where the search is. A factor is scored at its highest variable."""

    offsets: Index  # (N+1,) variable i is the highest of factors[offsets[i]:offsets[i+1]]
    factors: Index
    labels: Index  # -1 beyond the variable in hand
    partial: Scores  # (N+1,) the score of the labels before each variable
    mass: Scores  # (N+1,) the weight of the labellings seen that start with those


@allocating
def _start(g: Factors, links: Links) -> _Path:
    """The search before its first label, with each factor listed under its highest variable."""
    n = len(g.state_offsets) - 1
    offsets, factors = np.zeros(n + 1, np.int64), np.empty(len(g.table_of), np.int64)
    for i in range(n):
        offsets[i + 1] = offsets[i]
        for place in range(links.offsets[i], links.offsets[i + 1]):
            f, highest = links.factor_of[links.slots[place]], i
            for slot in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
                highest = max(highest, g.scopes[slot])
            if highest == i:
                factors[offsets[i + 1]] = f
                offsets[i + 1] += 1
    return _Path(offsets, factors, np.full(n, -1, np.int64), np.zeros(n + 1), np.zeros(n + 1))


@inner
def _visit(
    g: Factors,
    links: Links,
    path: _Path,
    temperature: float,
    peak: float,
    best: Index,
    beliefs: Scores,
    factor_beliefs: Scores,
) -> float:
    """At temperature 0, overwrite `best` and return its score.

    Above it, add exp((score − peak)/T) of each labelling to the beliefs that it selects, and return the sum.
    """
    n = len(g.state_offsets) - 1
    offsets, factors, labels, partial, mass = path
    i = 0
    while i >= 0:
        if temperature > 0 and mass[i + 1] > 0:
            beliefs[g.state_offsets[i] + labels[i]] += mass[i + 1]
            for place in range(offsets[i], offsets[i + 1]):
                f = factors[place]
                factor_beliefs[links.entry_offsets[f] + entry_of(g, f, labels)] += mass[i + 1]
            mass[i] += mass[i + 1]
            mass[i + 1] = 0.0
        labels[i] += 1
        if labels[i] == n_states(g, i):
            labels[i] = -1
            i -= 1
            continue
        score = partial[i] + g.unary[g.state_offsets[i] + labels[i]]
        for place in range(offsets[i], offsets[i + 1]):
            score += factor_score(g, factors[place], labels)
        if i < n - 1:
            if score > -np.inf:
                i += 1
                partial[i] = score
        elif temperature > 0:
            mass[n] = exp((score - peak) / temperature)
        elif score > peak:
            peak = score
            for j in range(n):
                best[j] = labels[j]
    return mass[0] if temperature > 0 else peak


@kernel
def enumerate_map(g: Factors, links: Links, labels: Index) -> float:
    """Overwrite `labels` with the best labelling, if any is allowed, and return its score."""
    return _visit(g, links, _start(g, links), 0.0, -np.inf, labels, g.unary[:0], g.unary[:0])


@kernel
def enumerate_marginals(g: Factors, links: Links, temperature: float, beliefs: Scores, factor_beliefs: Scores) -> float:
    """T·log Σ_y exp(score(y)/T). Unless that is -inf, overwrites both arrays with the marginals."""
    path, labels = _start(g, links), np.empty(len(g.state_offsets) - 1, np.int64)
    peak = _visit(g, links, path, 0.0, -np.inf, labels, beliefs, factor_beliefs)
    if peak == -np.inf:
        return peak
    beliefs[:] = 0.0
    factor_beliefs[:] = 0.0
    total = _visit(g, links, path, temperature, peak, labels, beliefs, factor_beliefs)
    for masses in (beliefs, factor_beliefs):
        for k in range(len(masses)):
            masses[k] /= total
    return peak + temperature * math.log(total)
