"""Find examples that are copies of one another, so that no split puts one in training and its copy in the test.

Equal examples are not always copies. With a few binary columns, most rows have a twin by chance, and new data will
have twins in the training data too. Such repeats are left alone: keeping them together would understate a model.

That is done if there are at most about twice as many equal pairs as chance would give; if over a fifth of the examples,
and more than ten, are all alike; or if keeping them together would tie over a third of the examples into one group.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lspray.data.dataset import Dataset, Index
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.leaks import example_hashes, row_hashes
from lspray.data.own_splits import own_splits

_GLANCE = 8  # columns that are compared first: in most data they already tell all examples apart
_SAMPLE_VALUES = 1 << 22  # of a table, from which the rate of chance repeats is judged
_SAMPLE_ROWS, _SAMPLE_COMPARISONS = 1000, 1 << 25  # for the part of that which compares every pair of rows
_COMMON_FRACTION, _COMMON_COUNT = 0.2, 10  # a pattern held by more examples than both is a common value, not a copy
_MOST_LINKED = 1 / 3  # of the examples, that copies may tie into one group
_MOST_NAMED = 100


def with_copies(data: Dataset, original: Index | None, keep_together: bool) -> tuple[Dataset, list[Finding]]:
    """Return the data with `copies` set if it has any, and the findings that say what becomes of them.

    `original` is from `find_originals`.
    """
    if original is None:
        return data, []
    findings = _across_own_split(data, original)
    # Copies within one group, or in the user's test set, need nothing more.
    is_drawn = np.ones(len(data), bool) if data.is_test is None else ~data.is_test
    drawn = np.flatnonzero(is_drawn)
    _, first, pattern = np.unique(original[drawn], return_index=True, return_inverse=True)
    earlier = drawn[first[pattern]]
    units = np.arange(len(data)) if data.groups is None else data.groups
    is_apart = units[drawn] != units[earlier]
    if not is_apart.any():
        return (replace(data, copies=original) if keep_together and findings else data), findings
    repeats = drawn[is_apart]
    found = (
        f"{len(repeats):,} of {len(data):,} examples {'is a duplicate' if len(repeats) == 1 else 'are duplicates'} "
        f"of an earlier one, such as {data.place(repeats[0])} and {data.place(earlier[is_apart][0])}."
    )
    if not keep_together:
        action, outcome = Action.KEPT, "With 'group: false' they may be split apart, so the results may be too good."
    elif _tie_too_many(units, original):
        action = Action.KEPT
        outcome = "They recur in too many groups to be kept together, so they are taken to be natural to the data."
    else:
        data, action = replace(data, copies=original), Action.GROUPED
        outcome = "Each stays with its copies, on one side of every split that lspray draws."
    finding = Finding(FindingKind.DUPLICATES, action, f"{found} {outcome}", examples=_named(data, repeats), key="group")
    return data, [finding, *findings]


def linked(groups: Index, copies: Index) -> Index:
    """Return a number for each example, which it has in common with its group, its copies, their groups, and so on."""
    own, group_of = np.unique(groups, return_inverse=True)
    _, first, pattern = np.unique(copies, return_index=True, return_inverse=True)
    links = sparse.coo_matrix((np.ones(len(groups)), (group_of, group_of[first[pattern]])), (len(own), len(own)))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)[group_of]


def _tie_too_many(units: Index, original: Index) -> bool:
    largest = np.bincount(linked(units, original)).max()
    return bool(largest > max(_MOST_LINKED * len(units), np.bincount(units).max(), _COMMON_COUNT))


def find_originals(data: Dataset) -> Index | None:
    """Return, for each example, the first one that it is a copy of, or itself. Return None if there are no copies."""
    if isinstance(data.rows, np.ndarray):
        glance = np.sort(example_hashes(replace(data, rows=data.rows[:, :_GLANCE])))
        if np.all(glance[1:] != glance[:-1]):
            return None
    _, first, pattern, counts = np.unique(
        example_hashes(data), return_index=True, return_inverse=True, return_counts=True
    )
    is_common = counts > max(_COMMON_FRACTION * len(data), _COMMON_COUNT)
    observed = _pairs(counts[~is_common])
    if not observed:
        return None
    expected = _pairs_by_chance(data)
    if observed <= 2 * expected + 3 * np.sqrt(expected):
        return None
    return np.where(is_common[pattern], np.arange(len(data)), first[pattern])


def _pairs(counts: NDArray[np.integer]) -> float:
    """Return how many pairs can be made within sets of these sizes."""
    return float(np.sum(counts * (counts - 1.0)) / 2)


def _equal_pairs(values: NDArray[np.generic]) -> float:
    return _pairs(np.unique(values, return_counts=True)[1])


def _pairs_by_chance(data: Dataset) -> float:
    """Return how many pairs of equal examples this data would have if none was copied."""
    if data.on_disk:
        return 0.0
    if data.rows.shape[0] == len(data) and isinstance(data.rows, np.ndarray):
        return _chance_of_equal_rows(data.rows) * _pairs(np.array([len(data)]))
    # Two examples of one length are equal if each of their rows is.
    chance = _equal_pairs(row_hashes(data.rows)) / _pairs(np.array([data.rows.shape[0]]))
    lengths, counts = np.unique(np.diff(data.offsets), return_counts=True)
    return float(np.sum(counts * (counts - 1.0) / 2 * chance**lengths))


def _chance_of_equal_rows(rows: NDArray[np.float32]) -> float:
    """Estimate the chance that two rows of a table are equal in two ways, and return the larger.

    If the columns are independent, it is the product of each column's own chance. Correlated columns agree more often
    than that, but they then also give many pairs of rows that differ in just one column, which copying does not.
    """
    most = max(_SAMPLE_VALUES // rows.shape[1], 2)
    if len(rows) > most:
        rows = rows[np.random.default_rng(0).choice(len(rows), most, replace=False)]
    columns = _as_categories(rows)
    all_pairs = _pairs(np.array([len(rows)]))
    agreement = np.array([_equal_pairs(column) / all_pairs for column in columns])
    if not len(columns) or agreement.min() == 0:
        return float(not len(columns))
    keys = np.random.default_rng(0).integers(2**64, size=len(columns), dtype=np.uint64)
    whole = sum(column * key for column, key in zip(columns, keys, strict=True))
    equal = _equal_pairs(np.asarray(whole))
    one_apart = sum(_equal_pairs(whole - column * key) - equal for column, key in zip(columns, keys, strict=True))
    from_near_pairs = one_apart / _odds_of_differing(columns, agreement).sum() / all_pairs
    return float(max(agreement.prod(), from_near_pairs))


def _odds_of_differing(columns: list[NDArray[np.uint64]], agreement: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each column's odds of differing between two rows that are otherwise nearly equal.

    They are counted among pairs that differ in exactly one other column, which no copy does. The odds over all pairs,
    from `agreement`, weigh as one such pair.
    """
    step = len(columns[0]) // max(min(int(np.sqrt(_SAMPLE_COMPARISONS / len(columns))), _SAMPLE_ROWS), 2) + 1
    sample = [column[::step] for column in columns]
    first, second = np.triu_indices(len(sample[0]), 1)
    distance = np.zeros(len(first), np.int64)
    for column in sample:
        distance += column[first] != column[second]
    first, second, distance = first[distance <= 2], second[distance <= 2], distance[distance <= 2]
    odds = (1 - agreement) / agreement
    for j, column in enumerate(sample):
        differs = column[first] != column[second]
        odds[j] = (np.sum(differs & (distance == 2)) + odds[j]) / (np.sum(~differs & (distance == 1)) + 1)
    return odds


def _as_categories(rows: NDArray[np.float32]) -> list[NDArray[np.uint64]]:
    """Return the codes of each column that varies. Adjacent 0/1 columns that exclude one another are one category."""
    columns: list[NDArray[np.uint64]] = []
    follows_flag = False
    for j, column in enumerate(rows.T):
        values, codes = np.unique(column, return_inverse=True)
        is_flag = values.tolist() == [0, 1]
        if len(values) == 1:
            continue
        if is_flag and follows_flag and not columns[-1][codes == 1].any():
            columns[-1][codes == 1] = j + 1
        else:
            columns.append(codes.astype(np.uint64))
        follows_flag = is_flag
    return columns


def _across_own_split(data: Dataset, original: Index) -> list[Finding]:
    """Return a finding if the user's test set, or a fold of theirs, holds copies of training examples."""
    if data.is_test is not None:
        part, tests = "test set", [(~data.is_test, data.is_test)]
        outcome = "The test set is scored as given, and the result without them is shown beside it."
    elif data.folds is not None:
        part, tests = "folds", list(own_splits(data.folds))
        outcome = "The folds are used as given, so the results may be too good; without 'fold', copies stay together."
    else:
        return []
    is_leaked = np.zeros(len(data), bool)
    for trained, tested in tests:
        is_leaked |= tested & np.isin(original, original[trained])
    leaked = np.flatnonzero(is_leaked)
    if not len(leaked):
        return []
    twin = next(int(i) for i in np.flatnonzero(original == original[leaked[0]]) if i != leaked[0])
    message = (
        f"{len(leaked):,} held-out {'example has a duplicate' if len(leaked) == 1 else 'examples have duplicates'} in "
        f"training under your own {part}, such as {data.place(leaked[0])} and {data.place(twin)}. {outcome}"
    )
    return [Finding(FindingKind.DUPLICATES, Action.KEPT, message, examples=_named(data, leaked))]


def _named(data: Dataset, examples: Index) -> tuple[str, ...]:
    return tuple(data.names[i] if data.names else str(i) for i in examples[:_MOST_NAMED])
