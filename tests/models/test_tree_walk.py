"""The walk of many rows in step, against one row at a time."""

import numpy as np
import pytest

from lspray.estimators.tree_walk import walk


def grown(rng, n_trees, n_features):
    """Return lopsided trees, the first of which is a lone leaf."""
    roots, children = [], []
    for splits in range(0, 5 * n_trees, 5):
        roots.append(len(children))
        leaves = [len(children)]
        children.append([leaves[0]] * 2)
        for _ in range(splits):
            new = [len(children), len(children) + 1]
            children[leaves.pop(rng.integers(len(leaves)))] = new
            children += [[node, node] for node in new]
            leaves += new
    features, thresholds = rng.integers(n_features, size=len(children)), rng.integers(-1, 2, len(children))
    return np.uint32(roots), np.uint32(features), np.float64(thresholds), np.uint32(children)


@pytest.mark.parametrize("n_rows", [1, 8, 45])
def test_each_row_reaches_the_leaf_that_it_would_alone(n_rows):
    rng = np.random.default_rng(n_rows)
    X, (roots, features, thresholds, children) = rng.normal(size=(n_rows, 4)).round(), grown(rng, 6, 4)

    def leaf(row, node):
        right, left = children[node]
        if left == node:
            return node
        return leaf(row, left if row[features[node]] <= thresholds[node] else right)

    expected = [[leaf(row, root) for root in roots] for row in X]
    assert walk(X, roots, features, thresholds, children).tolist() == expected


def test_a_child_that_is_not_there_is_an_error():
    roots, features, thresholds, children = grown(np.random.default_rng(0), 2, 1)
    children[roots[1]] = 10**9
    with pytest.raises(IndexError):
        walk(np.zeros((1, 1)), roots, features, thresholds, children)
