"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), for tables with many rows or thousands of features.

A node tries a random threshold on each of many features, and keeps the best. The features are shuffled once and tried
in *blocks* of `WIDTH` neighbours, each in a vector lane of its own. A block is then one cache line of each row.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.compile.jit import inner, kernel
from lspray.compile.lanes import WIDTH, Lanes, aligned_zeros, fma, largest, load, maximum, minimum, splat, store, where

Floats = NDArray[np.float32]
Index = NDArray[np.int64]
LEAF = -1  # in place of a node's feature
FEATURE, LEFT, START, STOP = range(4)  # the columns of a tree's nodes. A node owns `members[START:STOP]`.
_DRAWS = 4096  # uniform numbers for each tree, of which a block takes `WIDTH` from a random place
_NO_SPLIT = -1.0  # in place of a split's merit, which is never negative


class WideTrees(NamedTuple):
    """The trees' nodes end to end. A row goes to `left` if its feature is at most the threshold, or else to `left` + 1.

    `values` is (nodes, outputs), and is 0 but at the leaves. A prediction is the sum over the leaves a row reaches.
    """

    roots: Index
    feature: Index
    threshold: Floats
    left: Index
    values: sparse.csr_matrix

    @classmethod
    def grow(
        cls, rows: Floats, targets: NDArray, weights: NDArray, trees: int, tries: int, least_leaf: int, seed: int
    ) -> Self:
        """`targets` are class codes or real numbers, and `weights` are above 0. `tries` is rounded up to whole blocks.

        Splits are judged by weighted squared error: for classes, Gini's impurity.
        """
        random, n = np.random.default_rng(seed), len(rows)
        if targets.dtype.kind == "f":
            outputs, amounts = np.zeros(n, np.int64), targets.astype(np.float64)
            scaled = (amounts - amounts.mean()) / (amounts.std() or 1)  # or float32 would lose their differences
        else:
            outputs, amounts, scaled = targets.astype(np.int64), np.ones(n), np.ones(n)
        columns = np.resize(random.permutation(rows.shape[1]), (-(-rows.shape[1] // WIDTH), WIDTH))
        blocks = aligned_zeros(len(columns), n, WIDTH)
        for block, own in zip(blocks, columns, strict=True):
            block[:] = rows[:, own]

        truth = outputs, scaled.astype(np.float32), (weights / weights.mean()).astype(np.float32)
        by_output, order = np.argsort(outputs, kind="stable"), np.arange(len(columns))
        nodes, cuts = np.empty((2 * n, 4), np.int64), np.empty(2 * n, np.float32)
        all_nodes, all_cuts, roots, leaves = [], [], [0], np.empty((trees, n), np.int64)
        for leaf_of in leaves:
            draws = random.random(_DRAWS + WIDTH, np.float32)
            limits = -(-tries // WIDTH), least_leaf
            count = _grow_tree(blocks, *truth, *limits, by_output.copy(), order, draws, random, nodes, cuts, leaf_of)
            leaf_of += roots[-1]
            all_nodes.append(nodes[:count, :START] + [0, roots[-1]])
            all_cuts.append(cuts[:count].copy())
            roots.append(roots[-1] + count)

        place, left = np.vstack(all_nodes).T
        reached, each = leaves.ravel(), np.tile(np.arange(n), trees)
        shares = weights[each] / np.bincount(reached, weights[each])[reached] / trees
        values = sparse.csr_matrix((shares * amounts[each], (reached, outputs[each])), (len(left), outputs.max() + 1))
        feature = np.where(place == LEAF, LEAF, columns.ravel()[place])
        return cls(np.array(roots[:-1]), feature, np.concatenate(all_cuts), left, values)


@inner
def _thresholds(block: Floats, members: Index, uniform: Lanes) -> Lanes:
    """Return a point for each feature, at the share `uniform` of the way from its least value to its greatest."""
    low, high = splat(np.inf), splat(-np.inf)
    for i in members:
        x = load(block, i * WIDTH)
        low, high = minimum(x, low), maximum(x, high)
    point = fma(uniform, high - low, low)
    return where(point < high, point, low)


@inner
def _merits(
    block: Floats, members: Index, cuts: Lanes, outputs: Index, targets: Floats, weights: Floats, least_leaf: int
) -> Lanes:
    """Return how much squared error each feature's split explains, plus a constant. `members` are sorted by output."""
    left_count = left_weight = right_weight = left_squares = right_squares = splat(0.0)
    k = 0
    while k < len(members):
        output = outputs[members[k]]
        left_sum = right_sum = splat(0.0)
        while k < len(members) and outputs[members[k]] == output:
            i = members[k]
            is_left = where(load(block, i * WIDTH) <= cuts, 1.0, 0.0)
            is_right, amount = 1.0 - is_left, weights[i] * targets[i]
            left_weight, right_weight = fma(is_left, weights[i], left_weight), fma(is_right, weights[i], right_weight)
            left_sum, right_sum = fma(is_left, amount, left_sum), fma(is_right, amount, right_sum)
            left_count = left_count + is_left
            k += 1
        left_squares, right_squares = fma(left_sum, left_sum, left_squares), fma(right_sum, right_sum, right_squares)
    smaller_side = minimum(left_count, len(members) - left_count)
    return where(smaller_side >= least_leaf, left_squares / left_weight + right_squares / right_weight, _NO_SPLIT)


@inner
def _is_pure(members: Index, outputs: Index, targets: Floats) -> bool:
    for i in members:  # noqa: SIM110, as numba compiles no generator
        if outputs[i] != outputs[members[0]] or targets[i] != targets[members[0]]:
            return False
    return True


@inner
def _partition(members: Index, block: Floats, lane: int, cut: float, spare: Index) -> int:
    """Move the members that go left to the front, keeping the order on each side, and return how many they are."""
    left = right = 0
    for i in members:
        if block[i, lane] <= cut:
            members[left] = i
            left += 1
        else:
            spare[right] = i
            right += 1
    for k in range(right):
        members[left + k] = spare[k]
    return left


@kernel
def _grow_tree(
    blocks: Floats,
    outputs: Index,
    targets: Floats,
    weights: Floats,
    blocks_to_try: int,
    least_leaf: int,
    members: Index,
    order: Index,
    draws: Floats,
    random: np.random.Generator,
    nodes: Index,
    cuts: Floats,
    leaf_of: Index,
) -> int:
    """Write a tree to `nodes` and `cuts` and each row's leaf to `leaf_of`, and return the number of nodes.

    A feature is written as its place in the blocks. `members` and `order`, which lists the blocks, are reordered.
    """
    spare, found = np.empty(len(members), np.int64), np.empty(2 * WIDTH, np.float32)
    nodes[0, START], nodes[0, STOP] = 0, len(members)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, START], nodes[node, STOP]
        own, best, chosen = members[start:stop], _NO_SPLIT, LEAF
        if len(own) >= 2 * least_leaf and not _is_pure(own, outputs, targets):
            for tried in range(len(order)):
                if tried >= blocks_to_try and chosen != LEAF:  # more are tried only while none offers a split
                    break
                other = tried + int(random.random() * (len(order) - tried))
                order[tried], order[other] = order[other], order[tried]
                block = blocks[order[tried]]
                points = _thresholds(block, own, load(draws, int(random.random() * _DRAWS)))
                merits = _merits(block, own, points, outputs, targets, weights, least_leaf)
                if largest(merits) > best:
                    best, chosen = largest(merits), order[tried]
                    store(found, 0, merits)
                    store(found, WIDTH, points)
        if chosen == LEAF:
            nodes[node, FEATURE], nodes[node, LEFT], cuts[node] = LEAF, 0, 0
            for i in own:
                leaf_of[i] = node
        else:
            lane = int(random.random() * WIDTH)  # so that of equally good features, any may be taken
            while found[lane] != best:
                lane = (lane + 1) % WIDTH
            cuts[node] = found[WIDTH + lane]
            middle = start + _partition(own, blocks[chosen], lane, cuts[node], spare)
            nodes[node, FEATURE], nodes[node, LEFT] = chosen * WIDTH + lane, count
            nodes[count, START], nodes[count, STOP] = start, middle
            nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
            count += 2
        node += 1
    return count
