"""The protocols that suit a data set, from the most thorough to the cheapest."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.errors import InputError
from lspray.sweep import protocols
from lspray.sweep.config import document
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.protocols import Outer
from lspray.sweep.site_splits import site_outers

Keys = dict[str, Any]  # of a sweep file's `protocol` section

# The most examples for which each pair of outer and inner folds is worth its cost. Few examples need many folds, to
# train on nearly all. Inner folds are given up first, as three test folds make very wide intervals.
_NESTED = (500, 10, 5), (3000, 5, 5), (20_000, 5, 3), (20_000, 5, 2), (20_000, 3, 2)
# The most examples for each number of folds that the search has under holdout.
_HOLDOUT = (500, 10), (5000, 5), (sys.maxsize, 3), (sys.maxsize, 2)
_FEW_GROUPS = 200  # one test set would hold too few of them
_ENOUGH_FOR_A_TEST_SET = 1000  # examples


@dataclass(frozen=True, eq=False)
class Design:
    """`protocol` is as a sweep file writes it, `settled` is as a record holds it, and `outers` are its splits."""

    protocol: Keys
    settled: Keys
    outers: list[Outer]

    def repeated(self, repeats: int) -> Keys:
        return self.protocol | {"repeats": repeats} if repeats > 1 else self.protocol


def designs_for(content: dict[str, Any], data: Dataset) -> list[Design]:
    """Return the designs whose splits the data can fill. The sweep's own `protocol` keys stand in all of them."""
    asked = content.get("protocol") or {}
    found: list[Design] = []
    refusals: list[InputError] = []

    def consider(keys: Keys) -> None:
        protocol = keys | asked
        if any(design.protocol == protocol for design in found):
            return
        try:
            sweep = read_sweep(document.read(content | {"protocol": protocol, "methods": {"dummy": {}}, "use": None}))
            settled = protocols.settle(sweep, [data])
            outers = protocols.draw(data, settled, sweep.heading.seed)
            outers += site_outers(data, outers, [], [], sweep.heading.seed)
            found.append(Design(protocol, settled.identity(), outers))
        except InputError as error:
            refusals.append(error)

    for keys in _of_asked_kind(_ladder(data), asked):
        consider(keys)
    if not asked and data.is_test is None:
        for folds in 3, 2:  # for rare classes and few groups, which can fill nothing else
            if not found:
                consider({"kind": "nested", "folds": folds, "inner_folds": 2})
    if not found:
        raise refusals[-1]
    return found


def most_repeats(design: Design, data: Dataset) -> int:
    """Repeats remove the luck of the split, which is small with many examples. A sweep's own number is not added to."""
    if data.folds is not None or "repeats" in design.protocol:
        return 1
    labels = count_labels(data)
    if labels <= 500:
        return 5
    return 3 if labels <= 3000 else 1


def count_labels(data: Dataset) -> int:
    """Return how many labels the searches may see."""
    seen = np.ones(len(data), bool) if data.is_test is None else ~data.is_test
    if data.structure in ("tagged", "graphs"):
        return int(np.diff(data.offsets)[seen].sum())
    return int(seen.sum())


def _ladder(data: Dataset) -> list[Keys]:
    labels = count_labels(data)
    holdout: list[Keys] = [
        {"kind": "holdout", "folds": folds, "refit": True} for most, folds in _HOLDOUT if labels <= most
    ]
    if data.is_test is not None:
        return [keys | {"final": "train"} for keys in holdout]
    if data.folds is not None:
        return [{"kind": "nested", "inner_folds": inner} for inner in (5, 3, 2)]
    has_few_groups = data.groups is not None and len(np.unique(data.groups)) <= _FEW_GROUPS
    size = min(labels, _NESTED[-1][0]) if has_few_groups else labels
    ladder: list[Keys] = [
        {"kind": "nested", "folds": folds, "inner_folds": inner} for most, folds, inner in _NESTED if size <= most
    ]
    if labels > _ENOUGH_FOR_A_TEST_SET:
        ladder += [keys for keys in holdout if keys["folds"] <= 3]
    return ladder


def _of_asked_kind(ladder: list[Keys], asked: Keys) -> list[Keys]:
    """If the sweep's own keys belong to one kind of protocol, return that kind's steps of the ladder alone."""
    if asked.get("kind"):
        kind = asked["kind"]
    elif {"test_fraction", "refit", "final"} & set(asked):
        kind = "holdout"
    elif "inner_folds" in asked:
        kind = "nested"
    else:
        return ladder
    return [keys for keys in ladder if keys["kind"] == kind] or [{}]
