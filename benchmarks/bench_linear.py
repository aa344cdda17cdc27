"""With one candidate: the Crammer-Singer SVM against liblinear, and logistic regression against scikit-learn.

Each side runs at the loosest tolerance, of a ladder, that ends within 1% of the lowest objective either has reached.
"""

from functools import partial
from statistics import geometric_mean

import numpy as np
from scipy.special import logsumexp
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.harness import Row, side_by_side
from benchmarks.problems import msrc12, musk2
from lspray import LatentClassifier

LADDER = 3, 1, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4
C = 100


def tables():
    """Plain rows: digits, each Musk2 conformation with its molecule's label, each MSRC-12 window with its gesture."""
    X, y = load_digits(return_X_y=True)
    yield "digits", X / 16, y
    for name, (bags, labels, _) in ("Musk2", musk2()), ("MSRC-12", msrc12(stride=100)):
        yield (
            name,
            bags.dense().astype(float),
            np.unique(np.repeat(labels, np.diff(bags.offsets)), return_inverse=True)[1],
        )


def objective(coef, X, y, epsilon_y):
    coef = np.r_[-coef, coef] / 2 if len(coef) == 1 else coef
    s = X @ coef.T
    outer = logsumexp(s, axis=1) if epsilon_y else (s + 1 - np.eye(len(coef))[y]).max(axis=1)
    return (coef**2).sum() / 2 + C * (outer - s[np.arange(len(y)), y]).mean()


def ours(epsilon_y, y, tol):
    return LatentClassifier(
        C, epsilon_y=epsilon_y, loss="none" if epsilon_y else "zero_one", fit_intercept=False, tol=tol
    )


def theirs(epsilon_y, y, tol):
    shared = {"fit_intercept": False, "tol": tol, "max_iter": 10_000, "random_state": 0}
    if epsilon_y:
        return LogisticRegression(C=(2 if y.max() == 1 else 1) * C / len(y), **shared)
    return LinearSVC(C=C / len(y), multi_class="crammer_singer", **shared)


def compare(epsilon_y, X, y):
    """Their seconds over ours."""
    # liblinear works in float64; the others take float32 as it is.
    sides = (ours, X.astype(np.float32)), (theirs, X.astype(np.float32) if epsilon_y else X)

    def reached(side, rows, tol):
        return objective(side(epsilon_y, y, tol).fit(rows, y).coef_, X, y, epsilon_y)

    goal = 1.01 * min(reached(ours, sides[0][1], 1e-4), reached(theirs, sides[1][1], 1e-4 if epsilon_y else 0.03))
    fits = [
        partial(side(epsilon_y, y, next(tol for tol in LADDER if reached(side, rows, tol) <= goal)).fit, rows, y)
        for side, rows in sides
    ]
    (our_seconds, _), (their_seconds, _) = side_by_side(*fits, repeats=5, warm=False)
    return their_seconds / our_seconds, our_seconds


def run():
    data = list(tables())
    for epsilon_y, against in (0, "liblinear Crammer-Singer"), (1, "scikit-learn logistic regression"):
        results = {name: compare(epsilon_y, X, y) for name, X, y in data}
        yield Row(
            f"one candidate, ε_y = {epsilon_y}, to within 1% of the optimum; geometric mean",
            against,
            f"{geometric_mean(ratio for ratio, _ in results.values()):.1f}×",
            ", ".join(f"{name} {ratio:.1f}× ({seconds * 1e3:.0f} ms)" for name, (ratio, seconds) in results.items()),
        )
