"""Stratified and grouped splits. A split of some examples depends on those examples and the seed alone."""

import hashlib
import warnings
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index
from lspray.data.duplicates import linked
from lspray.data.findings import FindingKind
from lspray.data.labels import RARE
from lspray.data.own_splits import own_splits
from lspray.data.task import Task
from lspray.errors import InputError


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted example numbers to train on, and to predict."""

    train: Index
    held_out: Index

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.train.tobytes() + b"|" + self.held_out.tobytes()).hexdigest()[:32]


def k_fold(data: Dataset, examples: Index, folds: int, seed: int) -> list[Split]:
    """Divide the examples into folds, with each class spread over them as evenly as groups and copies allow."""
    return by_fold(examples, _assign(data, examples, folds, seed))


def by_fold(examples: Index, fold_of: Index) -> list[Split]:
    """One split for each value of `fold_of`, which has an entry for each of `examples`."""
    return [Split(examples[fold_of != fold], examples[fold_of == fold]) for fold in np.unique(fold_of)]


def given_folds(folds: Index) -> list[Split]:
    """Return a split for each fold of each of the user's fold columns."""
    return [Split(np.flatnonzero(trained), np.flatnonzero(held_out)) for trained, held_out in own_splits(folds)]


def hold_out(data: Dataset, fraction: float, seed: int) -> Split:
    """The user's own test set; else their last folds; else a draw of about `fraction` of the examples."""
    everything = np.arange(len(data))
    if data.is_test is not None:
        is_test = data.is_test
    elif data.folds is not None:
        own = np.unique(data.folds)
        is_test = np.isin(data.folds, own[-max(1, round(fraction * len(own))) :])
    else:
        # Whole folds of a finer split keep both strata and groups.
        units = _units(data, everything)
        most = min(100, len(data)) if units is None else min(20, len(np.unique(units)))
        ratio = Fraction(fraction).limit_denominator(most)
        folds = ratio.denominator if 0 < ratio < 1 else max(len(data) if units is None else most, 2)
        taken = min(max(1, round(fraction * folds)), folds - 1)
        is_test = _stratified(data, _assign(data, everything, folds, seed), taken, fraction, seed)
    return Split(everything[~is_test], everything[is_test])


def _stratified(data: Dataset, fold_of: Index, taken: int, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Choose the test set: the first `taken` folds if they hold `fraction` of each class, or else a better draw."""
    strata, random = _strata(data), np.random.default_rng([seed, 1])
    sizes = np.bincount(strata)
    wanted = np.clip(fraction * sizes, np.minimum(1, sizes - 1), sizes - 1) * (sizes > 0)

    def fault(is_test: NDArray[np.bool_]) -> float:
        counts = np.bincount(strata[is_test], minlength=len(sizes))
        one_sided = np.count_nonzero((sizes > 0) & ((counts == 0) | (counts == sizes)))
        return one_sided * len(data) + float(np.max(np.abs(counts - wanted) / np.maximum(1, wanted / 10)))

    first, is_grouped = fold_of < taken, data.groups is not None or data.copies is not None
    # Whole groups seldom give exact fractions, so there only a class that is missing on one side counts.
    if not _has_strata(data) or fault(first) < (len(data) if is_grouped else 1):
        return first
    if is_grouped:
        return min((random.permutation(fold_of.max() + 1)[fold_of] < taken for _ in range(200)), key=fault)
    order = np.lexsort((random.random(len(data)), strata))
    rank = np.empty(len(data), np.int64)
    rank[order] = np.arange(len(data)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return rank < np.diff(np.floor(np.r_[0, np.cumsum(wanted)] + 0.5))[strata]


def check(data: Dataset, split: Split) -> None:
    """Refuse a split that leaves nothing to learn from, or nothing to test on."""
    if not len(split.train) or not len(split.held_out):
        raise InputError(f"{data.source}: a split has no examples on one side; use fewer folds, or more data")
    trained, held_out = _strata(data)[split.train], _strata(data)[split.held_out]
    # With only one or two examples of the other class that cannot be avoided, and the fit answers with its one class.
    if _has_strata(data) and not np.ptp(trained) and np.sum(held_out != trained[0]) >= RARE:
        raise InputError(
            f"{data.place(split.train[0])}: a split would train on this example's class alone; the other classes need "
            "examples in more groups or folds"
        )


def _has_strata(data: Dataset) -> bool:
    return data.task is Task.CLASSES


def _strata(data: Dataset) -> Index:
    return data.labels if _has_strata(data) and data.labels is not None else np.zeros(len(data), np.int64)


def _quantiles(targets: np.ndarray, folds: int) -> Index:
    """Up to ten strata of equal size, each with an example for every fold."""
    rank = np.argsort(np.argsort(targets, kind="stable"))
    return rank * min(max(len(targets) // folds, 1), 10) // len(targets)


def _units(data: Dataset, examples: Index) -> Index | None:
    """Return a number for each of `examples` that is equal for those that stay together, or None if none must."""
    if data.copies is None:
        return None if data.groups is None else data.groups[examples]
    if data.groups is None:
        return data.copies[examples]
    return linked(data.groups[examples], data.copies[examples])


def _assign(data: Dataset, examples: Index, folds: int, seed: int) -> Index:
    """Return a fold number for each of `examples`."""
    if data.task is Task.SURVIVAL:
        strata = np.asarray(data.labels)["event"][examples].astype(np.int64)
    elif data.is_regression:
        strata = _quantiles(np.asarray(data.labels)[examples], folds)
    else:
        strata = _strata(data)[examples]
    units = _units(data, examples)
    units = np.arange(len(examples)) if units is None else units
    if (count := len(np.unique(units))) < folds:
        raise _too_few(data, count, folds)
    random = np.random.default_rng(seed)
    fold_of = _dealt(strata, units, folds, random) if data.groups is None else _grouped(strata, units, folds, random)
    if len(np.unique(fold_of)) < folds:
        raise InputError(f"{data.source}: the groups are too uneven to fill {folds} folds; use fewer folds")
    return fold_of


def _too_few(data: Dataset, count: int, folds: int) -> InputError:
    """Say what there is too little of. If lspray chose the groups itself, say by which column."""
    if data.groups is None:
        return InputError(f"{data.source}: {count} different examples are too few for {folds} folds; use fewer folds")
    chosen = [finding for finding in data.findings if finding.kind is FindingKind.REPEATED_SUBJECT]
    columns = "".join(f" of '{column}'" for finding in chosen for column in finding.columns)
    return InputError(
        f"{data.source}: {count} groups{columns} are too few for {folds} folds; use fewer folds, or set 'group: false'"
    )


def _dealt(strata: Index, copies: Index, folds: int, random: np.random.Generator) -> Index:
    """Deal the examples out like cards, class after class. Copies follow the first of their kind.

    scikit-learn's StratifiedKFold would refuse more folds than any class has examples.
    """
    _, first, kind, sizes = np.unique(copies, return_index=True, return_inverse=True, return_counts=True)
    luck = random.random(len(copies))[first]
    fold_of = np.empty(len(first), np.int64)
    fold_of[np.lexsort((luck, -sizes, strata[first]))] = random.permutation(folds)[np.arange(len(first)) % folds]
    return fold_of[kind]


def _grouped(strata: Index, groups: Index, folds: int, random: np.random.Generator) -> Index:
    if np.bincount(strata).max() < folds:
        strata = np.zeros_like(strata)
    strata_and_groups = np.array([strata, groups], np.int64).tobytes()
    return _group_folds(strata_and_groups, folds, int(random.integers(2**32))).copy()


@lru_cache(maxsize=128)
def _group_folds(strata_and_groups: bytes, folds: int, seed: int) -> Index:
    """The answers are remembered: scikit-learn is slow at this, and `auto` plans the same folds many times."""
    from sklearn.model_selection import StratifiedGroupKFold

    strata, groups = np.frombuffer(strata_and_groups, np.int64).reshape(2, -1)
    fold_of = np.empty(len(groups), np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        for fold, (_, held_out) in enumerate(splitter.split(groups, strata, groups)):
            fold_of[held_out] = fold
    return fold_of
