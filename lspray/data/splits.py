"""Stratified and grouped splits. A split of some examples depends on those examples and the seed alone."""

import hashlib
import warnings
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset, Index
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
    _check_classes(data, examples, folds, f"{folds} folds")
    return by_fold(examples, _assign(data, examples, folds, seed))


def by_fold(examples: Index, fold_of: Index) -> list[Split]:
    """One split for each value of `fold_of`, which has an entry for each of `examples`."""
    return [Split(examples[fold_of != fold], examples[fold_of == fold]) for fold in np.unique(fold_of)]


def hold_out(data: Dataset, fraction: float, seed: int) -> Split:
    """The user's own test set; else their last folds; else a draw of about `fraction` of the examples."""
    everything = np.arange(len(data))
    if data.is_test is not None:
        is_test = data.is_test
    elif data.folds is not None:
        own = np.unique(data.folds)
        is_test = np.isin(data.folds, own[-max(1, round(fraction * len(own))) :])
    else:
        _check_classes(data, everything, 2, "a test set")
        # Whole folds of a finer split keep both strata and groups.
        units = len(data) if data.groups is None else min(20, len(np.unique(data.groups)))
        share = Fraction(fraction).limit_denominator(min(100, units))
        folds = share.denominator if 0 < share < 1 else max(units, 2)
        taken = min(max(1, round(fraction * folds)), folds - 1)
        is_test = _stratified(data, _assign(data, everything, folds, seed), taken, fraction, seed)
    return Split(everything[~is_test], everything[is_test])


def _stratified(data: Dataset, fold_of: Index, taken: int, fraction: float, seed: int) -> Any:
    """The first `taken` folds, if they hold each class's share; if not, a draw that does as well as groups allow."""
    strata, random = _strata(data), np.random.default_rng([seed, 1])
    sizes = np.bincount(strata)
    wanted = np.clip(fraction * sizes, np.minimum(1, sizes - 1), sizes - 1) * (sizes > 0)

    def fault(is_test: Any) -> float:
        counts = np.bincount(strata[is_test], minlength=len(sizes))
        one_sided = np.count_nonzero((sizes > 0) & ((counts == 0) | (counts == sizes)))
        return one_sided * len(data) + float(np.max(np.abs(counts - wanted) / np.maximum(1, wanted / 10)))

    first = fold_of < taken
    # Whole groups seldom give exact shares, so there only a class that is missing on one side counts.
    if not _has_strata(data) or fault(first) < (1 if data.groups is None else len(data)):
        return first
    if data.groups is not None:
        return min((random.permutation(fold_of.max() + 1)[fold_of] < taken for _ in range(200)), key=fault)
    order = np.lexsort((random.random(len(data)), strata))
    rank = np.empty(len(data), np.int64)
    rank[order] = np.arange(len(data)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return rank < np.diff(np.floor(np.r_[0, np.cumsum(wanted)] + 0.5))[strata]


def check(data: Dataset, split: Split) -> None:
    """Refuse a split that divides a group or leaves nothing to learn, as users' own folds can."""
    if not len(split.train) or not len(split.held_out):
        raise InputError(f"{data.source}: a split has no examples on one side; use fewer folds, or more data")
    if data.groups is not None:
        divided = split.held_out[np.isin(data.groups[split.held_out], data.groups[split.train])]
        if len(divided):
            raise InputError(
                f"{data.place(divided[0])}: this example's group is on both sides of your own folds or test set; "
                "keep each group in one fold, or remove 'group'"
            )
    if _has_strata(data) and len(np.unique(_strata(data)[split.train])) < 2:
        raise InputError(f"{data.place(split.train[0])}: a split would train on this example's class alone")


def _has_strata(data: Dataset) -> bool:
    return data.structure in ("bags", "sequences") and bool(data.classes)


def _strata(data: Dataset) -> Index:
    return data.labels if _has_strata(data) and data.labels is not None else np.zeros(len(data), np.int64)


def _quantiles(targets: np.ndarray, folds: int) -> Index:
    """Up to ten strata of equal size, each with an example for every fold."""
    rank = np.argsort(np.argsort(targets, kind="stable"))
    return rank * min(max(len(targets) // folds, 1), 10) // len(targets)


def _check_classes(data: Dataset, examples: Index, needed: int, purpose: str) -> None:
    if not _has_strata(data):
        return
    codes, first, counts = np.unique(_strata(data)[examples], return_index=True, return_counts=True)
    rare = counts.argmin()
    if counts[rare] < needed:
        where = "" if len(examples) == len(data) else " outside a test set"
        numbers = len(data.classes) > 10 and all(isinstance(name, int | float) for name in data.classes)
        raise InputError(
            f"{data.place(examples[first[rare]])}: class '{data.classes[codes[rare]]}' has {counts[rare]} "
            f"example{'s' * int(counts[rare] > 1)}{where}, too few for {purpose}; use fewer folds, or merge or remove "
            "the class" + "; to predict a number, set task: regression" * numbers
        )


def _assign(data: Dataset, examples: Index, folds: int, seed: int) -> Index:
    """A fold number for each of `examples`."""
    strata = _quantiles(np.asarray(data.labels)[examples], folds) if data.is_regression else _strata(data)[examples]
    groups = None if data.groups is None else data.groups[examples]
    units, noun = (len(examples), "examples") if groups is None else (len(np.unique(groups)), "groups")
    if units < folds:
        raise InputError(f"{data.source}: {units} {noun} are too few for {folds} folds; use fewer folds")
    fold_of = np.empty(len(examples), np.int64)
    random = np.random.default_rng(seed)
    if groups is None:
        # Dealt like cards, class after class. StratifiedKFold refuses more folds than any class has examples.
        order = np.lexsort((random.random(len(examples)), strata))
        fold_of[order] = random.permutation(folds)[np.arange(len(examples)) % folds]
        return fold_of
    from sklearn.model_selection import StratifiedGroupKFold

    if np.bincount(strata).max() < folds:
        strata = np.zeros_like(strata)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=int(random.integers(2**32)))
        for fold, (_, held_out) in enumerate(splitter.split(examples, strata, groups)):
            fold_of[held_out] = fold
    if len(np.unique(fold_of)) < folds:
        raise InputError(f"{data.source}: the groups are too uneven to fill {folds} folds; use fewer folds")
    return fold_of
