"""The protocols that suit a data set, from the most thorough to the cheapest."""

import sys
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.errors import InputError
from lspray.sweep import protocols
from lspray.sweep.config import document
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.protocols import Outer

Design = tuple[dict[str, Any], list[Outer]]
# The most examples for which each is worth its cost. Few examples need many folds, to train on nearly all.
# Inner folds are given up first, as three test folds make very wide intervals.
_NESTED = (500, 10, 5), (3000, 5, 5), (20_000, 5, 3), (20_000, 5, 2), (20_000, 3, 2)
_FEW_GROUPS = 200  # one test set would then hold too few of them
_SEARCH_FOLDS = (500, 10), (5000, 5), (sys.maxsize, 3), (sys.maxsize, 2)
# For rare classes and few groups, which can fill nothing else.
_LAST_RESORTS = [{"kind": "nested", "folds": k, "inner_folds": 2} for k in (3, 2)]


def designs(content: dict[str, Any], data: Dataset, earlier: dict[str, Any] | None) -> list[Design]:
    """Those that the data can fill. The user's own keys stand, and an `earlier` protocol is tried first."""
    asked, size = content.get("protocol") or {}, _size(data)
    units = min(size, _NESTED[2][0]) if data.groups is not None and len(np.unique(data.groups)) <= _FEW_GROUPS else size
    held_out: list[dict[str, Any]]
    held_out = [{"kind": "holdout", "folds": folds, "refit": True} for most, folds in _SEARCH_FOLDS if size <= most]
    nested = [{"kind": "nested", "folds": k, "inner_folds": inner} for most, k, inner in _NESTED if units <= most]
    if data.is_test is not None:
        ladder = [keys | {"final": "train"} for keys in held_out]
    elif data.folds is not None:
        ladder = [{"kind": "nested", "inner_folds": inner} for inner in (5, 3, 2)]
    else:
        ladder = nested + [keys for keys in held_out if size > 1000 and keys["folds"] <= 3]
    last_resorts = [] if asked or data.is_test is not None else _LAST_RESORTS
    kind = asked.get("kind") or ("holdout" if {"test_fraction", "refit", "final"} & set(asked) else None)
    if kind or "inner_folds" in asked:
        ladder = [keys for keys in ladder if keys["kind"] == (kind or "nested")] or [{}]
    if earlier and not asked:
        ladder.insert(0, {key: value for key, value in earlier.items() if key != "repeats"})
    found: list[Design] = []
    for keys in ladder + last_resorts:
        if found and any(keys is resort for resort in last_resorts):
            break
        try:
            sweep = read_sweep(
                document.read(content | {"protocol": keys | asked, "methods": {"dummy": {}}, "use": None})
            )
            found.append((keys | asked, protocols.draw(data, protocols.settle(sweep, [data]), sweep.heading.seed)))
        except InputError:
            if keys is (ladder + last_resorts)[-1] and not found:
                raise
    return found


def most_repeats(protocol: dict[str, Any], data: Dataset) -> int:
    """Repeats remove the luck of the split, which is small with many examples."""
    if data.folds is not None:
        return 1
    size = _size(data)
    return 5 if size <= 500 else 3 if size <= 3000 else 1


def _size(data: Dataset) -> int:
    """How many labels the searches may see."""
    seen = np.ones(len(data), bool) if data.is_test is None else ~data.is_test
    labels = np.diff(data.offsets)[seen].sum() if data.structure in ("tagged", "graphs") else seen.sum()
    return int(labels)
