"""The objective in plain float64, from the definition of the entropy. It shares nothing with the kernels."""

import numpy as np
from scipy.special import logsumexp, softmax


def class_scores(bags, w, epsilon_h, alpha, beta):
    """−ε_h·H_{α,β}(Q_y), where Q_y(h) = P(y,h|x), plus the ε_h·log Z that all classes share. w is (K, D+1)."""
    return np.array([_scores(bag @ w[:, :-1].T + w[:, -1], epsilon_h, alpha, beta) for bag in bags])


def _scores(s, epsilon_h, alpha, beta):
    if epsilon_h == 0 or alpha == np.inf:
        return s.max(axis=0)
    log_z = logsumexp(s / epsilon_h)
    log_p = s / epsilon_h - log_z
    if alpha == 1:
        entropy = -(softmax(beta * log_p, axis=0) * log_p).sum(axis=0)
    else:
        entropy = (logsumexp((alpha + beta - 1) * log_p, axis=0) - logsumexp(beta * log_p, axis=0)) / (1 - alpha)
    return epsilon_h * (log_z - entropy)


def loss_terms(upper, lower, y, costs, epsilon_y):
    augmented = costs[y] + upper
    outer = epsilon_y * logsumexp(augmented / epsilon_y, axis=1) if epsilon_y else augmented.max(axis=1)
    return outer - lower[np.arange(len(y)), y]


def risk(bags, y, loss_weights, costs, w, epsilon_y, *entropy):
    S = class_scores(bags, w, *entropy)
    return loss_weights @ loss_terms(S, S, y, costs, epsilon_y)


def bound(bags, y, loss_weights, costs, w, anchor, epsilon_y, a, b):
    """S = U − V, with V replaced by its tangent in the sum over classes, and U in the true-label term."""
    upper, lower = [], []
    for bag in bags:
        s, s0 = (bag @ v[:, :-1].T + v[:, -1] for v in (w, anchor))
        if a == np.inf:
            upper.append(s.max(axis=0))
            lower.append(s[s0.argmax(axis=0), np.arange(len(w))])
        else:
            upper.append((logsumexp(a * s, axis=0) - _tangent(b * s, b * s0)) / (a - b))
            lower.append((_tangent(a * s, a * s0) - logsumexp(b * s, axis=0)) / (a - b))
    return loss_weights @ loss_terms(np.array(upper), np.array(lower), y, costs, epsilon_y)


def _tangent(z, z0):
    return logsumexp(z0, axis=0) + (softmax(z0, axis=0) * (z - z0)).sum(axis=0)


def objective(model, bags, y, sample_weight=None, class_weight=None):
    """J of a fitted classifier."""
    codes, n_classes = np.searchsorted(model.classes_, y), len(model.classes_)
    loss_weights = np.ones(len(y)) if sample_weight is None else np.array(sample_weight, float)
    loss_weights = loss_weights / loss_weights.sum() * (1 if class_weight is None else np.asarray(class_weight)[codes])
    costs = (model.loss != "none") * (1 - np.eye(n_classes)) if model.cost_matrix is None else model.cost_matrix
    w = np.column_stack([model.coef_, model.intercept_])
    setting = model.epsilon_y, model.epsilon_h, model.alpha, model.beta
    return (w**2).sum() / 2 + model.C * risk(bags, codes, loss_weights, np.asarray(costs), w, *setting)
