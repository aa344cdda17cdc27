"""Learning to match two sets of points: a structured SVM whose decoder is the assignment problem."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from lspray import StructuredSVM


class Matching:
    """x is two (n, D) arrays. y[j] is the row of the second that goes with row j of the first."""

    def joint_features(self, x, y):
        first, second = x
        return -np.square(first - second[y]).mean(axis=0)

    def loss(self, truth, y):
        return np.mean(truth != y)

    def decode(self, x, w, truth):
        first, second = x
        scores = -np.square(first[:, None] - second) @ w
        if truth is not None:
            scores += truth[:, None] != np.arange(len(second))
        return linear_sum_assignment(scores, maximize=True)[1]


def example(rng):
    """Ten points, and a shuffled, noisy copy. The last three of the six measurements say next to nothing."""
    first, y = rng.normal(size=(10, 6)), rng.permutation(10)
    second = np.empty_like(first)
    second[y] = first + rng.normal(size=first.shape) * [0.2, 0.2, 0.4, 4, 4, 4]
    return (first, second), y


rng = np.random.default_rng(0)
X, y = zip(*(example(rng) for _ in range(100)), strict=True)
svm = StructuredSVM(Matching(), C=100).fit(X[:50], y[:50])

plain = np.mean([Matching().decode(x, np.ones(6), None) != truth for x, truth in zip(X[50:], y[50:], strict=True)])
print(f"wrong matches: {plain:.0%} with equal weights, {-svm.score(X[50:], y[50:]):.0%} with learnt ones")
print("weights:", svm.coef_.round(1))
