"""Extremely randomised trees that split whole bags, after Komárek and Somol (2018).

A node asks whether more than some share of a bag's rows have a feature above a threshold. That is the same as asking
whether a quantile of the feature in that bag is above the threshold, and once each bag's values are sorted, a quantile
costs one look-up. On bags of one row these are ordinary extra trees.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.compile.jit import kernel

Index = NDArray[np.int64]
LEAF = -1  # in place of a node's feature
_DRAWS_A_TRY = 10  # a node gives up after so many times as many draws as it has tries, if most of them cannot split it
_BLOCK_VALUES = 1 << 21  # pairs of a bag and a tree that descend at a time


class BagTrees(NamedTuple):
    """The nodes of all trees, end to end. Node k's children are `left[k]` and `left[k] + 1`.

    Of a bag of m rows, take the value of `feature[k]` that is at place ⌊`level[k]`·m⌋ when they are sorted. The bag
    goes left if that is at most `threshold[k]`. `values` is (nodes, outputs): each leaf's mean target.
    """

    roots: Index
    feature: NDArray[np.int32]
    level: NDArray[np.float64]
    threshold: NDArray[np.float64]
    left: NDArray[np.int32]
    values: sparse.csr_matrix

    @classmethod
    def grow(
        cls,
        rows: NDArray[np.float32],
        offsets: Index,
        targets: np.ndarray,
        weights: NDArray[np.float64],
        *,
        trees: int,
        tries: int,
        least_leaf: int,
        seed: int,
    ) -> Self:
        """Bag i owns `rows[offsets[i]:offsets[i+1]]`. `targets` are its class as a whole number, or its real number.

        Each node takes the best of `tries` random splits, by weighted squared error: for classes, Gini's impurity.
        """
        count = len(targets)
        if targets.dtype.kind == "f":
            outputs, amounts = np.zeros(count, np.int64), targets.astype(np.float64)
            centred = amounts - amounts.mean()  # or a large mean would swamp the differences between splits
        else:
            outputs, amounts = targets.astype(np.int64), np.ones(count)
            centred = amounts
        columns = _sorted_in_bags(rows, offsets)
        usable = np.flatnonzero(columns.min(axis=1) < columns.max(axis=1))
        # The kernel gets writable copies, or it would be compiled again for read-only arrays.
        bags = columns, np.array(offsets, np.int64), outputs, centred, np.array(weights, np.float64)
        random = np.random.default_rng(seed)
        grown = [_grow_tree(*bags, usable, outputs.max() + 1, tries, least_leaf, random) for _ in range(trees)]
        features, levels, thresholds, lefts, leaves = zip(*grown, strict=True)
        sizes = [len(feature) for feature in features]
        roots = np.cumsum([0, *sizes[:-1]])
        reached = np.concatenate(leaves) + np.repeat(roots, count)
        in_leaf = np.tile(weights, trees)
        shares = in_leaf / np.bincount(reached, in_leaf)[reached]
        places = reached, np.tile(outputs, trees)
        values = sparse.csr_matrix((shares * np.tile(amounts, trees), places), (sum(sizes), outputs.max() + 1))
        left = (np.concatenate(lefts) + np.repeat(roots, sizes)).astype(np.int32)
        return cls(roots, np.concatenate(features), np.concatenate(levels), np.concatenate(thresholds), left, values)

    def predict(self, rows: NDArray[np.float32], offsets: Index) -> NDArray[np.float64]:
        """Return (bags, outputs): the mean over the trees of the leaf that each bag reaches."""
        columns, step = _sorted_in_bags(rows, offsets), max(1, _BLOCK_VALUES // len(self.roots))
        starts, sizes = offsets[:-1], np.diff(offsets)
        blocks = [slice(first, first + step) for first in range(0, len(sizes), step)]
        return np.vstack([self._mean_leaf(columns, starts[block], sizes[block]) for block in blocks])

    def _mean_leaf(self, columns: NDArray[np.float32], starts: Index, sizes: Index) -> NDArray[np.float64]:
        trees = len(self.roots)
        reached = np.tile(self.roots, len(sizes))
        descending = np.flatnonzero(self.feature[reached] != LEAF)
        while len(descending):
            nodes, bags = reached[descending], descending // trees
            places = starts[bags] + (self.level[nodes] * sizes[bags]).astype(np.int64)
            reached[descending] = self.left[nodes] + (columns[self.feature[nodes], places] > self.threshold[nodes])
            descending = descending[self.feature[reached[descending]] != LEAF]
        pointers = np.arange(len(sizes) + 1) * trees
        leaves = sparse.csr_matrix((np.full(len(reached), 1 / trees), reached, pointers), (len(sizes), len(self.left)))
        return (leaves @ self.values).toarray()


def _sorted_in_bags(rows: NDArray[np.float32], offsets: Index) -> NDArray[np.float32]:
    """Return (features, rows), with each feature's values in rising order within each bag."""
    columns = np.array(rows.T, np.float32, order="C")
    for start, stop in pairwise(offsets):
        if stop - start > 1:
            columns[:, start:stop].sort(axis=1)
    return columns


@kernel
def _grow_tree(
    columns: NDArray[np.float32],
    offsets: Index,
    outputs: Index,
    amounts: NDArray[np.float64],
    weights: NDArray[np.float64],
    usable: Index,
    n_outputs: int,
    tries: int,
    least_leaf: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each node's feature, level, threshold and left child, and each bag's leaf. Nodes are split in order.

    Bag i's target is `amounts[i]` in output `outputs[i]`, and 0 in the others. Features are drawn from `usable`.
    """
    count = len(outputs)
    feature, left = np.empty(2 * count, np.int32), np.zeros(2 * count, np.int64)
    level, threshold = np.zeros(2 * count), np.zeros(2 * count)
    first, stop = np.zeros(2 * count, np.int64), np.zeros(2 * count, np.int64)  # a node's part of `order`
    order, leaves, quantiles = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.float32)
    totals, left_totals = np.empty(n_outputs), np.empty(n_outputs)
    for bag in range(count):
        order[bag] = bag
    stop[0] = count
    node, n_nodes = 0, 1
    while node < n_nodes:
        bags = order[first[node] : stop[node]]
        feature[node] = LEAF
        totals[:] = 0
        weight, is_pure = 0.0, True
        for bag in bags:
            leaves[bag] = node
            totals[outputs[bag]] += weights[bag] * amounts[bag]
            weight += weights[bag]
            is_pure = is_pure and outputs[bag] == outputs[bags[0]] and amounts[bag] == amounts[bags[0]]
        can_split = not is_pure and len(bags) >= 2 * least_leaf and len(usable) > 0
        best, tried, drawn = -1.0, 0, 0
        while can_split and tried < tries and drawn < _DRAWS_A_TRY * tries:
            drawn += 1
            j = usable[int(random.random() * len(usable))]
            # The arcsine law favours a bag's extremes, where a few telling rows show.
            at = min(np.sin(np.pi / 2 * random.random()) ** 2, 1 - 1e-12)
            low, high = np.inf, -np.inf
            for k, bag in enumerate(bags):
                quantiles[k] = columns[j, offsets[bag] + int(at * (offsets[bag + 1] - offsets[bag]))]
                low, high = min(low, quantiles[k]), max(high, quantiles[k])
            if low == high:
                continue
            cut = low + random.random() * (high - low)
            left_totals[:] = 0
            left_weight, left_count = 0.0, 0
            for k, bag in enumerate(bags):
                goes_left = quantiles[k] <= cut
                left_totals[outputs[bag]] += goes_left * weights[bag] * amounts[bag]
                left_weight += goes_left * weights[bag]
                left_count += goes_left
            if min(left_count, len(bags) - left_count) < least_leaf:
                continue
            tried += 1
            gain = 0.0  # the squared error that is left, negated and up to a constant
            for c in range(n_outputs):
                gain += left_totals[c] ** 2 / left_weight + (totals[c] - left_totals[c]) ** 2 / (weight - left_weight)
            if gain > best * (1 + 1e-9):  # near ties go to the earlier draw, on any processor
                best, feature[node], level[node], threshold[node] = gain, j, at, cut
        if feature[node] != LEAF:
            n_left = 0
            for k in range(len(bags)):
                bag = bags[k]
                place = offsets[bag] + int(level[node] * (offsets[bag + 1] - offsets[bag]))
                if columns[feature[node], place] <= threshold[node]:
                    bags[k], bags[n_left] = bags[n_left], bag
                    n_left += 1
            left[node] = n_nodes
            first[n_nodes], stop[n_nodes] = first[node], first[node] + n_left
            first[n_nodes + 1], stop[n_nodes + 1] = first[node] + n_left, stop[node]
            n_nodes += 2
        node += 1
    return feature[:n_nodes], level[:n_nodes], threshold[:n_nodes], left[:n_nodes], leaves
