"""Splits that hold out whole sites, for an estimate of how a method fares at a site that it has not seen.

A site may have only one class, so a fold can hold several sites. Fewer folds are made if a metric would otherwise have
no value.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lspray.data import splits
from lspray.data.dataset import Dataset, Index
from lspray.data.splits import Split
from lspray.errors import InputError
from lspray.metrics import Metric
from lspray.sweep.protocols import Outer

_FOLDS, _INNER_FOLDS = 5, 3
_DRAWS = 4  # for each number of folds, before fewer folds are tried


def holds_out_sites(data: Dataset, outers: Sequence[Outer]) -> bool:
    """Say whether every test split is already of sites that its training examples lack."""
    sites = data.sites
    tests = (split for outer in outers for split in outer.tests)
    return sites is not None and not any(np.isin(sites[s.held_out], sites[s.train]).any() for s in tests)


def site_outers(
    data: Dataset, outers: Sequence[Outer], selectors: Sequence[Metric], metrics: Sequence[Metric], seed: int
) -> list[Outer]:
    """Return a search for each fold of sites. There are none if `outers` will do, or if the sites cannot fill folds.

    The user's own test set takes no part. Each search chooses its setting on the other folds' sites alone, by holding
    out whole sites there too where that is possible. The `selectors` must have a value on each inner fold. Of
    the `metrics`, the first must on each test fold, and the others should.
    """
    if data.sites is None or holds_out_sites(data, outers):
        return []
    examples = np.arange(len(data)) if data.is_test is None else np.flatnonzero(~data.is_test)
    tests = _by_site(data, examples, _FOLDS, metrics, seed) or _by_site(data, examples, _FOLDS, metrics[:1], seed)
    found = []
    for number, test in enumerate(tests, start=len(outers)):
        inner = _by_site(data, test.train, _INNER_FOLDS, selectors, seed + 1)
        inner = inner or _first_usable(data, _draws(data, test.train, _INNER_FOLDS, seed + 1), selectors)
        if not inner:
            return []
        found.append(Outer(number, inner, [test], None))
    return found


def _by_site(data: Dataset, examples: Index, most_folds: int, metrics: Sequence[Metric], seed: int) -> list[Split]:
    """Return as many folds of whole sites as possible on which all `metrics` are defined, or none."""
    draws = _draws(replace(data, groups=data.sites, copies=None), examples, most_folds, seed)
    return _first_usable(data, ([_without_relatives(data, split) for split in folds] for folds in draws), metrics)


def _draws(data: Dataset, examples: Index, most_folds: int, seed: int) -> Iterator[list[Split]]:
    for folds in range(most_folds, 1, -1):
        for draw in range(_DRAWS):
            try:
                yield splits.k_fold(data, examples, folds, seed + (draw << 33))
            except InputError:  # too few sites, or too uneven
                continue


def _first_usable(data: Dataset, draws: Iterable[list[Split]], metrics: Sequence[Metric]) -> list[Split]:
    for folds in draws:
        try:
            for split in folds:
                splits.check(data, split)
        except InputError:
            continue
        if all(metric.is_defined(split.held_out) for metric in metrics for split in folds):
            return folds
    return []


def _without_relatives(data: Dataset, split: Split) -> Split:
    """A patient may be seen at two sites. Their examples at the other site are then left out of training."""
    train = split.train
    for together in data.groups, data.copies:
        if together is not None:
            train = train[~np.isin(together[train], together[split.held_out])]
    return Split(train, split.held_out)
