"""Trees that split bags, against a slow twin that counts the rows above each threshold."""

import math

import numpy as np
import pytest

from lspray.estimators.bag_trees import BagTrees


def goes_right(bag, feature, level, threshold):
    return np.sum(bag[:, feature].astype(float) > threshold) >= len(bag) - math.floor(level * len(bag))


def slow_tree(bags, targets, weights, tries, least_leaf, random):
    """Return a function from a bag to its leaf's mean target. It draws the same numbers in the same order."""

    def error(members):
        centred = targets[members] - np.average(targets[members], 0, weights[members])
        return weights[members] @ (centred**2).sum(axis=1)

    def best_split(members):
        found = []
        for _ in range(10 * tries if np.ptp(targets[members], axis=0).any() and len(members) >= 2 * least_leaf else 0):
            feature, level = int(random.random() * bags[0].shape[1]), math.sin(math.pi / 2 * random.random()) ** 2
            values = [float(sorted(bags[i][:, feature])[math.floor(level * len(bags[i]))]) for i in members]
            if min(values) < max(values):
                question = feature, level, min(values) + random.random() * (max(values) - min(values))
                sides = [[i for i in members if goes_right(bags[i], *question) == side] for side in (False, True)]
                if min(map(len, sides)) >= least_leaf:
                    found.append((round(error(sides[0]) + error(sides[1]), 8), len(found), question, sides))
            if len(found) == tries:
                break
        return min(found)[2:] if found else None

    nodes = [root := {"members": list(range(len(bags)))}]
    for node in nodes:
        if split := best_split(node["members"]):
            node["question"], node["children"] = split[0], [{"members": side} for side in split[1]]
            nodes += node["children"]

    def predict(bag, node=root):
        if "question" in node:
            return predict(bag, node["children"][int(goes_right(bag, *node["question"]))])
        return np.average(targets[node["members"]], 0, weights[node["members"]])

    return predict


def packed(bags):
    return np.vstack(bags), np.r_[0, np.cumsum([len(bag) for bag in bags])]


@pytest.mark.parametrize(("is_number", "least_leaf"), [(False, 1), (True, 3)])
def test_the_trees_are_those_of_their_twin(is_number, least_leaf):
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(rng.integers(1, 7), 3)).round().astype(np.float32) for _ in range(50)]
    targets, weights = 100 + rng.normal(size=30) if is_number else np.arange(30) % 3, rng.uniform(0.5, 2, 30)
    trees = BagTrees.grow(*packed(bags[:30]), targets, weights, trees=3, tries=4, least_leaf=least_leaf, seed=5)
    random, table = np.random.default_rng(5), targets[:, None] if is_number else np.eye(3)[targets]
    twins = [slow_tree(bags[:30], table, weights, 4, least_leaf, random) for _ in range(3)]
    expected = [np.mean([twin(bag) for twin in twins], axis=0) for bag in bags]
    np.testing.assert_allclose(trees.predict(*packed(bags)), expected, atol=1e-9)


def test_bags_that_are_all_alike_give_the_shares_of_their_classes():
    bags = packed([np.ones((2, 3), np.float32)] * 4)
    trees = BagTrees.grow(*bags, np.array([0, 0, 0, 1]), np.ones(4), trees=2, tries=3, least_leaf=1, seed=0)
    assert trees.predict(*bags).tolist() == [[0.75, 0.25]] * 4
