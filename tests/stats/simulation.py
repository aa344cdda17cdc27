"""How often a verdict names a winner between two equally good methods. Run: python -m tests.stats.simulation

Two classes differ by a shift, the same in two independent halves of the features. Each method is the same learner on
one half, so by symmetry neither is better. Both are tuned, trained and tested as a sweep would do it.
"""

from collections import Counter

import numpy as np

from lspray.stats import compare

FOLDS, INNER_FOLDS = 5, 3


def ridge(X, y, queries):
    """Least-squares classifiers at three penalties: (3, queries) predictions."""
    penalties = np.array([0.1, 10, 1000])[:, None, None] * np.eye(X.shape[1])
    return np.linalg.solve(X.T @ X + penalties, X.T @ y) @ queries.T > 0


def neighbours(X, y, queries):
    """Votes of the nearest 1, 5 and 15."""
    order = np.argsort((X * X).sum(axis=1) - 2 * queries @ X.T, axis=1)
    return np.cumsum(y[order[:, :15]], axis=1)[:, [0, 4, 14]].T > 0


def mistakes(learner, X, y, train, test):
    return learner(X[train], y[train], X[test]) != (y[test] > 0)


def splits(rows, folds):
    fold = np.arange(len(rows)) % folds
    return [(rows[fold != k], rows[fold == k]) for k in range(folds)]


def tuned(learner, X, y, folds):
    return np.argmin(sum(mistakes(learner, X, y, *split).mean(axis=1) for split in folds))


def nested(learner, halves, y, _):
    losses = {
        name: [
            mistakes(learner, X, y, train, test)[tuned(learner, X, y, splits(train, INNER_FOLDS))].mean()
            for train, test in splits(np.arange(len(y)), FOLDS)
        ]
        for name, X in halves.items()
    }
    return compare(losses, verdict_test="corrected", test_train_ratio=1 / (FOLDS - 1))


def holdout(learner, halves, y, test_fraction):
    test, rest = np.split(np.arange(len(y)), [round(test_fraction * len(y))])
    folds, wrong = splits(rest, FOLDS), {}
    for name, X in halves.items():
        setting = tuned(learner, X, y, folds)
        wrong[name] = np.array([mistakes(learner, X, y, train, test)[setting] for train, _ in folds])
    losses, examples = ({name: w.mean(axis=axis) for name, w in wrong.items()} for axis in (1, 0))
    return compare(losses, verdict_test="examples", example_losses=examples)


def winner_rates(protocol, learner, features, n, repeats, test_fraction=0.2, handicap=1.0):
    """The share of data sets on which the verdict, and each test, names a winner. `handicap` weakens one half."""
    rng, named = np.random.default_rng(0), Counter()
    for _ in range(repeats):
        y = rng.choice([-1.0, 1.0], n)
        shift = y[:, None] / np.sqrt(features)
        halves = {name: rng.normal(size=(n, features)) + k * shift for name, k in (("one", 1), ("other", handicap))}
        comparison = protocol(learner, halves, y, test_fraction)
        named["verdict"] += bool(comparison.verdict["beats"])
        named.update(row["test"] for row in comparison.tests if row["p_holm"] < 0.05)
    return {name: named[name] / repeats for name in ("verdict", "paired", "welch")}


if __name__ == "__main__":
    cases = [(ridge, 5, 200), (ridge, 30, 200), (neighbours, 5, 200), (ridge, 5, 2000)]
    for case in [(p, *c, 1000) for p in (nested, holdout) for c in cases] + [(holdout, ridge, 30, 1000, 1000, 0.8)]:
        print(case[0].__name__, case[1].__name__, *case[2:], winner_rates(*case))
