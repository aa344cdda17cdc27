"""How often a verdict names a winner between two equally good methods. Run: python -m tests.stats.simulation

Two classes differ by a shift, the same in two independent halves of the features. Each method is the same learner on
one half, so by symmetry neither is better. Both are tuned, trained and tested as a sweep would do it.
"""

from collections import Counter

import numpy as np

from lspray.metrics.calibration import calibrate
from lspray.stats import compare

FOLDS, INNER_FOLDS = 5, 3


def ridge(X, y, queries):
    """Least-squares classifiers at three penalties: (3, queries) scores, positive for the second class."""
    penalties = np.array([0.1, 10, 1000])[:, None, None] * np.eye(X.shape[1])
    return np.linalg.solve(X.T @ X + penalties, X.T @ y) @ queries.T


def neighbours(X, y, queries):
    """Votes of the nearest 1, 5 and 15."""
    order = np.argsort((X * X).sum(axis=1) - 2 * queries @ X.T, axis=1)
    return np.cumsum(y[order[:, :15]], axis=1)[:, [0, 4, 14]].T


def splits(rows, folds):
    fold = np.arange(len(rows)) % folds
    return [(rows[fold != k], rows[fold == k]) for k in range(folds)]


def held_out_losses(learner, X, y, folds, tests):
    """Choose a setting and learn its calibration on `folds`, as a search does, and fit it on each of `tests`.

    Returns each example's error and its Brier score, both (tests, examples).
    """
    scores = [learner(X[train], y[train], X[held_out]) for train, held_out in folds]
    labels = [y[held_out] > 0 for _, held_out in folds]
    setting = np.argmin(sum(((own > 0) != true).mean(axis=1) for own, true in zip(scores, labels, strict=True)))
    calibration = calibrate(_of_two_classes(np.hstack(scores)[setting]), np.concatenate(labels).astype(int), 2)
    errors, briers = [], []
    for train, test in tests:
        own = learner(X[train], y[train], X[test])[setting]
        errors.append((own > 0) != (y[test] > 0))
        briers.append((calibration.probabilities(_of_two_classes(own))[:, 1] - (y[test] > 0)) ** 2)
    return np.array([errors, briers])


def _of_two_classes(scores):
    return np.column_stack([np.zeros(len(scores)), scores])


def outer_fold(learner, X, y, train, test):
    """The error and the Brier score on one test fold of a nested cross-validation."""
    return held_out_losses(learner, X, y, splits(train, INNER_FOLDS), [(train, test)]).mean(axis=(1, 2))


def nested(learner, halves, y, _):
    folds = splits(np.arange(len(y)), FOLDS)
    found = {name: np.array([outer_fold(learner, X, y, *split) for split in folds]) for name, X in halves.items()}
    errors, briers = ({name: own[:, k] for name, own in found.items()} for k in (0, 1))
    return compare(errors, brier=briers, verdict_test="corrected", test_train_ratio=1 / (FOLDS - 1))


def holdout(learner, halves, y, test_fraction, refit=False):
    test, rest = np.split(np.arange(len(y)), [round(test_fraction * len(y))])
    folds = splits(rest, FOLDS)
    tests = [(rest, test)] if refit else [(train, test) for train, _ in folds]
    found = {name: held_out_losses(learner, X, y, folds, tests) for name, X in halves.items()}

    def means(metric, axis):
        return {name: own[metric].mean(axis=axis) for name, own in found.items()}

    return compare(
        means(0, 1),
        example_losses=means(0, 0),
        brier=means(1, 1),
        example_brier=means(1, 0),
        verdict_test="examples",
        holdout_ratio=len(test) / len(rest),
    )


def refit(learner, halves, y, test_fraction):
    return holdout(learner, halves, y, test_fraction, refit=True)


def winner_rates(protocol, learner, features, n, repeats, test_fraction=0.2, handicap=1.0):
    """The share of data sets on which the verdict, and each test, names a winner. `handicap` weakens one half."""
    rng, named = np.random.default_rng(0), Counter()
    for _ in range(repeats):
        y = rng.choice([-1.0, 1.0], n)
        shift = y[:, None] / np.sqrt(features)
        halves = {name: rng.normal(size=(n, features)) + k * shift for name, k in (("one", 1), ("other", handicap))}
        comparison = protocol(learner, halves, y, test_fraction)
        claims = "beats", "better_probabilities", "worse_probabilities"
        named["verdict"] += any(comparison.verdict[claim] for claim in claims)
        named.update(row["test"] for row in comparison.tests if row["p_holm"] < 0.05)
    return {name: named[name] / repeats for name in ("verdict", "paired", "welch")}


if __name__ == "__main__":
    cases = [(ridge, 5, 200), (ridge, 30, 200), (neighbours, 5, 200), (ridge, 5, 2000)]
    large_test_sets = [(ridge, 30, 1000, 1000, 0.8), (neighbours, 5, 1000, 1000, 0.9)]
    rows = [(protocol, *case, 1000) for protocol in (nested, holdout) for case in cases]
    rows += [(protocol, *case) for protocol in (holdout, refit) for case in large_test_sets]
    for case in [*rows, (refit, ridge, 30, 200, 1000)]:
        print(case[0].__name__, case[1].__name__, *case[2:], winner_rates(*case))
