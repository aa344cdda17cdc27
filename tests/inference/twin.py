"""Random small models, and their answers from the full table of scores."""

import itertools

import numpy as np
from scipy.special import logsumexp


def joint(states, factors):
    """The score of every labelling, with an axis for each variable."""
    total, grid = np.zeros(states), np.indices(states)
    for scope, table in factors:
        total = total + np.asarray(table)[tuple(grid[i] for i in scope)]
    return total


def marginal(scores, temperature, scope):
    weights = np.exp(scores / temperature - logsumexp(scores / temperature))
    return np.einsum(weights, range(scores.ndim), list(scope))


def forbid(rng, table, share):
    return np.where(rng.random(np.shape(table)) < share, -np.inf, table)


def _filled(rng, states, scopes, forbidden):
    scopes = [(i,) for i in range(len(states))] + scopes
    draw = rng.normal if rng.random() < 0.7 else lambda size: rng.integers(-1, 2, size)  # integers make ties
    return states, [(s, forbid(rng, draw(size=[states[i] for i in s]), forbidden * (len(s) > 1))) for s in scopes]


def loopy(rng, forbidden=0.0):
    states = rng.integers(1, 5, rng.integers(4, 8)).tolist()
    orders = rng.choice([2, 2, 2, 3, 4], rng.integers(3, 14))
    return _filled(rng, states, [tuple(rng.permutation(len(states))[:order]) for order in orders], forbidden)


def forest(rng, forbidden=0.0):
    states = rng.integers(1, 5, rng.integers(1, 8)).tolist()
    names, scopes, joined = rng.permutation(len(states)), [], 1
    while joined < len(states):
        fresh = names[joined : joined + rng.integers(1, 4)]
        if rng.random() < 0.85:
            scopes.append(tuple(rng.permutation([names[rng.integers(joined)], *fresh])))
        joined += len(fresh)
    return _filled(rng, states, scopes, forbidden)


def is_submodular(table):
    corners = list(itertools.product((0, 1), repeat=table.ndim))
    return all(
        table[tuple(np.minimum(x, y))] + table[tuple(np.maximum(x, y))] >= table[x] + table[y]
        for x, y in itertools.combinations(corners, 2)
    )


def submodular(rng, orders=(2,), forbidden=0.0):
    n = rng.integers(3, 11)
    factors = [((i,), forbid(rng, 2 * rng.normal(size=2), forbidden / 4)) for i in range(n)]
    for order in rng.choice(orders, rng.integers(1, 2 * n)):
        while True:
            table = rng.normal(size=[2] * order)
            table.flat[[0, -1]] += 2 * (order - 2)
            table = forbid(rng, table, forbidden * (order == 2))
            if is_submodular(table):
                break
        factors.append((tuple(rng.permutation(n)[:order]), table))
    return [2] * n, factors


def metric(rng, power=1, forbidden=0.0):
    """Truncated distances to the given power, plus terms in one variable that make the tables lopsided."""
    n, k = rng.integers(3, 7), rng.integers(2, 5)
    distance = np.abs(np.subtract.outer(range(k), range(k))) ** power
    factors = [((i,), forbid(rng, rng.normal(size=k), forbidden)) for i in range(n)]
    for _ in range(2 * n):
        table = -rng.random() * np.minimum(distance, rng.integers(1, 6)) + 0.3 * rng.normal(size=k)
        if rng.random() < forbidden:
            table = np.where(distance > 0, -np.inf, table)
        factors.append((tuple(rng.permutation(n)[:2]), table))
    return [k] * n, factors
