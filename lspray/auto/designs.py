"""The protocols that suit a data set, from the cheapest to the most thorough."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.errors import InputError
from lspray.pipeline.scoring import make_metric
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

    @property
    def is_lavish(self) -> bool:
        """Whether a search has more than three folds, which gains less than another method would."""
        return len(self.outers[0].inner) > 3

    def repeated(self, repeats: int) -> Keys:
        return self.protocol | {"repeats": repeats} if repeats > 1 else self.protocol


class Designs:
    """The designs whose splits the data can fill, from the cheapest up. The sweep's own `protocol` keys stand in all.

    Each is drawn only when it is first reached, since drawing folds of many groups is slow.
    """

    def __init__(self, content: dict[str, Any], data: Dataset) -> None:
        self._content, self._data = content, data
        self._drawn: list[Design] = []
        self._refusals: list[InputError] = []
        asked = content.get("protocol") or {}
        self._waiting = [keys | asked for keys in _of_asked_kind(_ladder(data), asked)]
        if not self._draw_next() and not asked and data.is_test is None:
            self._waiting = [{"kind": "nested", "folds": 2, "inner_folds": 2}]  # for the smallest of data sets
            self._draw_next()
        if not self._drawn:
            raise self._refusals[0]

    def __iter__(self) -> Iterator[Design]:
        place = 0
        while place < len(self._drawn) or self._draw_next():
            yield self._drawn[place]
            place += 1

    @property
    def cheapest(self) -> Design:
        return self._drawn[0]

    def above(self, design: Design) -> Iterator[Design]:
        return islice(self, self._drawn.index(design) + 1, None)

    def _draw_next(self) -> bool:
        """Add the next design that the data can fill. Return False if there is none."""
        while self._waiting:
            protocol = self._waiting.pop()
            if any(design.protocol == protocol for design in self._drawn):
                continue
            try:
                self._drawn.append(self._draw(protocol))
                return True
            except InputError as error:
                self._refusals.append(error)
        return False

    def _draw(self, protocol: Keys) -> Design:
        sweep = read_sweep(document.read(self._content | {"protocol": protocol, "methods": {"dummy": {}}, "use": None}))
        settled = protocols.settle(sweep, [self._data])
        outers = protocols.draw(self._data, settled, sweep.heading.seed)
        if self._data.task is Task.SURVIVAL:
            _check_events(self._data, outers)
        outers += site_outers(self._data, outers, [], [], sweep.heading.seed)
        return Design(protocol, settled.identity(), outers)


def _check_events(data: Dataset, outers: list[Outer]) -> None:
    """Refuse splits that hold out no pair of examples for the c-index to judge."""
    c_index = make_metric("c_index", data)
    if not all(c_index.is_defined(split.held_out) for outer in outers for split in (*outer.tests, *outer.inner)):
        events = np.asarray(data.labels)["event"].sum()
        raise InputError(f"{data.source}: its {events:,} events are too few to give one to every fold")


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
    """Return the protocols that are worth their cost on data of this size, the most thorough first."""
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
