"""The compiled trees, against a slow search of every split."""

import numpy as np
import pytest

from lspray.estimators.wide_trees import LEAF, WideTrees

N, FEATURES = 60, 37


def squared_error(truth, weights):
    return weights @ np.square(truth - np.average(truth, axis=0, weights=weights)).sum(axis=1)


def members_of_nodes(trees, rows):
    waiting = [(root, np.arange(len(rows))) for root in trees.roots]
    while waiting:
        node, own = waiting.pop()
        yield node, own
        if trees.feature[node] != LEAF:
            is_left = rows[own, trees.feature[node]] <= trees.threshold[node]
            waiting += [(trees.left[node], own[is_left]), (trees.left[node] + 1, own[~is_left])]


@pytest.mark.parametrize(("has_classes", "least_leaf"), [(True, 1), (True, 4), (False, 3)])
def test_each_split_is_the_best_and_each_leaf_has_its_rows_mean(has_classes, least_leaf):
    """A feature of two values splits the same way at any threshold."""
    rng = np.random.default_rng(0)
    rows, weights = rng.integers(2, size=(N, FEATURES)).astype(np.float32), rng.uniform(0.5, 2, N)
    targets = rng.integers(3, size=N) if has_classes else 1e6 + rng.normal(size=N)
    truth = np.eye(3)[targets] if has_classes else targets[:, None]
    trees = WideTrees.grow(rows, targets, weights, trees=2, tries=FEATURES, least_leaf=least_leaf, seed=0)
    for node, own in members_of_nodes(trees, rows):
        errors = {}
        for feature in range(FEATURES):
            sides = [own[rows[own, feature] == value] for value in (0, 1)]
            if min(map(len, sides)) >= least_leaf:
                errors[feature] = sum(squared_error(truth[side], weights[side]) for side in sides)
        if trees.feature[node] == LEAF:
            assert not errors or not np.ptp(targets[own])
            mean = np.average(truth[own], axis=0, weights=weights[own])
            np.testing.assert_allclose(2 * trees.values[node].toarray()[0], mean, rtol=1e-12)
        else:
            assert errors[trees.feature[node]] == pytest.approx(min(errors.values()), abs=1e-4)


def test_a_node_looks_further_when_the_features_it_tries_are_constant():
    rows, targets = np.zeros((N, 200), np.float32), np.arange(N) % 2
    rows[:, 123] = targets
    trees = WideTrees.grow(rows, targets, np.ones(N), trees=50, tries=1, least_leaf=1, seed=0)
    assert set(trees.feature[trees.roots]) == {123}
    assert 0.35 < trees.threshold[trees.roots].mean() < 0.65 and trees.threshold[trees.roots].std() > 0.2
