"""A graph model's objective by enumeration, from its definition, in float64."""

import itertools

import numpy as np

from tests.models.chain.twin import path_scores, paths, secant, soft_max


def graphs(seed, n=6, K=3, F=2, density=0.8, largest=4):
    """Small graphs whose edges run either way. Their labels follow the features loosely."""
    rng, X, Y = np.random.default_rng(seed), [], []
    for i in range(n):
        T = largest if i == 0 else rng.integers(1, largest + 1)
        pairs = [rng.permutation(pair) for pair in itertools.combinations(range(T), 2) if rng.random() < density]
        edges, y = np.array(pairs, int).reshape(-1, 2), rng.integers(0, K, T) if i else np.arange(T) % K
        x = (np.eye(3)[y] + rng.normal(size=(T, 3))).astype(np.float32)
        X.append((x, edges, rng.integers(0, 3, (len(edges), F)) / 2)[: 3 if F else 2])
        Y.append(y)
    return X, Y


def labelling_scores(nodes, edges, tables, a, b):
    """S of each of `paths`, under (T, K, H) node scores: the secant over all the joint hidden states."""
    T, K, H = nodes.shape
    return np.array(
        [
            secant(path_scores(nodes[np.arange(T), y], np.zeros((H, H))), a, b)
            + sum(table[y[i], y[j]] for (i, j), table in zip(edges, tables, strict=True))
            for y in paths(K, T)
        ]
    )


def scores_of(example, coef, intercept, edge_coef, a, b):
    K = edge_coef.shape[1]
    if not isinstance(example, tuple):
        L = len(coef)
        nodes = (coef @ example + intercept).reshape(L, K, -1)
        return labelling_scores(nodes, list(itertools.combinations(range(L), 2)), edge_coef, a, b)
    x, edges, *features = example
    tables = np.einsum("ef,fjk->ejk", features[0] if features else np.ones((len(edges), 1)), edge_coef)
    nodes = np.array([(coef @ row + intercept).reshape(K, -1) for row in x])
    return labelling_scores(nodes, edges, tables, a, b)


def objective(X, Y, weights, C, setting, miss, sample_weight=None):
    """J at `weights`, which are (coef, intercept, edge_coef)."""
    (epsilon, a, b), losses = setting, []
    for example, y in zip(X, Y, strict=True):
        S, wrong = scores_of(example, *weights, a, b), (paths(weights[2].shape[1], len(y)) != y).sum(axis=1)
        losses.append(soft_max(S + miss * wrong, epsilon) - S[wrong.argmin()])
    return sum(np.sum(part**2) for part in weights) / 2 + C * np.average(losses, weights=sample_weight)
