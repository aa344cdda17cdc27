"""The objectives by enumeration, from their definitions, in float64."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax

# (a, b): the usual case, each limit, a negative b, a tiny and a huge difference, and two tiny values.
PAIRS = [(1.5, 0.5), (1, 0), (1, 1), (0.5, -0.4), (np.inf, 0), (1.00001, 1), (2000, 1000), (0.002, 0.001), (0, 0)]


def secant(scores, a, b):
    scores = np.asarray(scores)
    if a == np.inf:
        return scores.max()
    if a - b < 1e-4:
        return softmax((a + b) / 2 * scores) @ scores
    return (logsumexp(a * scores) - logsumexp(b * scores)) / (a - b)


def soft_max(values, epsilon):
    return epsilon * logsumexp(np.array(values) / epsilon) if epsilon else max(values)


def paths(n_values, length):
    return np.array(list(itertools.product(range(n_values), repeat=length)))


def path_scores(nodes, transitions):
    """The score of each of `paths` under (T, n) node scores."""
    every = paths(nodes.shape[1], len(nodes))
    return nodes[np.arange(len(nodes)), every].sum(axis=1) + transitions[every[:, :-1], every[:, 1:]].sum(axis=1)


def labelling_scores(x, coef, intercept, transitions, a, b):
    """S of each of `paths`: the secant over all the joint hidden states, not node by node."""
    K, H = intercept.shape
    nodes = np.einsum("td,khd->tkh", x, coef) + intercept
    return np.array(
        [
            secant(path_scores(nodes[np.arange(len(x)), y], np.zeros((H, H))) + transitions[y[:-1], y[1:]].sum(), a, b)
            for y in paths(K, len(x))
        ]
    )


def chain_risk(X, Y, loss_weights, coef, intercept, transitions, setting, miss):
    epsilon, a, b = setting
    total = 0.0
    for x, y, loss_weight in zip(X, Y, loss_weights, strict=True):
        S, wrong = labelling_scores(x, coef, intercept, transitions, a, b), (paths(len(coef), len(x)) != y).sum(axis=1)
        total += loss_weight * (soft_max(S + miss * wrong, epsilon) - S[wrong.argmin()])
    return total


def class_scores(x, coef, intercept, transitions, a, b):
    return np.array([secant(path_scores(x @ coef[k].T + intercept[k], transitions[k]), a, b) for k in range(len(coef))])


def hidden_chain_risk(X, y, loss_weights, coef, intercept, transitions, setting, costs):
    epsilon, a, b = setting
    scores = [class_scores(x, coef, intercept, transitions, a, b) for x in X]
    return sum(p * (soft_max(S + costs[k], epsilon) - S[k]) for S, k, p in zip(scores, y, loss_weights, strict=True))


def check_gradient(function, w, gradient, tolerance, step=1e-6):
    """Central differences along a few random directions."""
    for direction in np.random.default_rng(1).normal(size=(3, len(w))):
        slope = (function(w + step * direction) - function(w - step * direction)) / (2 * step)
        np.testing.assert_allclose(gradient @ direction, slope, rtol=tolerance, atol=tolerance)
