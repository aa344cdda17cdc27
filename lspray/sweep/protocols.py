"""Which examples each search may see, and which its winner is tested on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lspray.data import splits
from lspray.data.dataset import Dataset, Index
from lspray.data.splits import Split
from lspray.sweep.config.sections import Protocol
from lspray.sweep.config.spec import Sweep

FINAL = -1  # the number of the search on all the data, which chooses the final model's setting under `nested`


@dataclass(frozen=True)
class Outer:
    """One search, on `inner`. Its winner is fitted on each of `tests`, and on `final` to give the model."""

    number: int
    inner: list[Split]
    tests: list[Split]
    final: Split | None


def settle(sweep: Sweep, datasets: list[Dataset]) -> Protocol:
    """The protocol with its defaults filled in: holdout if the data brings a test set, nested if not."""
    asked = sweep.protocol
    has_test = any(data.is_test is not None for data in datasets)
    kind = asked.kind or ("holdout" if asked.test_fraction or (has_test and not asked.inner_folds) else "nested")
    if kind == "holdout":
        if asked.test_fraction and all(data.is_test is not None for data in datasets):
            raise sweep.document.error(("protocol", "test_fraction"), "the data has its own test set; remove this")
        fraction = None if all(data.is_test is not None for data in datasets) else asked.test_fraction or 0.2
        return Protocol(kind=kind, folds=asked.folds or 5, test_fraction=fraction)
    own = {len(np.unique(data.folds)) for data in datasets if data.folds is not None and data.is_test is None}
    if asked.folds and own - {asked.folds}:
        message = f"the data's fold column has {max(own - {asked.folds})} folds; remove this key, or make it agree"
        raise sweep.document.error(("protocol", "folds"), message)
    return Protocol(kind=kind, folds=asked.folds or max(own, default=5), inner_folds=asked.inner_folds or 3)


def draw(data: Dataset, protocol: Protocol, seed: int) -> list[Outer]:
    assert protocol.folds
    everything = np.arange(len(data))
    if protocol.inner_folds is None:
        rest = splits.hold_out(data, protocol.test_fraction or 0, seed)
        splits.check(data, rest)
        drawn = [(rest.held_out, _folds(data, rest.train, protocol.folds, seed))]
    else:
        tests = _folds(data, everything, protocol.folds, seed)
        searches = [*tests, Split(everything, everything[:0])]
        for split in tests:
            splits.check(data, split)
        drawn = [(s.held_out, splits.k_fold(data, s.train, protocol.inner_folds, seed + 1)) for s in searches]
    outers = _assemble(len(data), protocol, drawn)
    for outer in outers:
        for split in outer.inner:
            splits.check(data, split)
    return outers


def describe(outers: list[Outer]) -> list[dict[str, Any]]:
    """The splits as plain data, from which `restore` builds them again."""
    return [
        {
            "outer": outer.number,
            "test": outer.tests[0].held_out.tolist() if outer.tests else [],
            "validation": [split.held_out.tolist() for split in outer.inner],
        }
        for outer in outers
    ]


def restore(n: int, protocol: Protocol, described: list[dict[str, Any]]) -> list[Outer]:
    drawn = []
    for outer in described:
        test = np.array(outer["test"], np.int64)
        seen = np.setdiff1d(np.arange(n), test)
        drawn.append((test, [Split(np.setdiff1d(seen, held), np.array(held)) for held in outer["validation"]]))
    return _assemble(n, protocol, drawn)


def _folds(data: Dataset, examples: Index, folds: int, seed: int) -> list[Split]:
    if data.folds is not None and len(np.unique(data.folds[examples])) > 1:
        return splits.by_fold(examples, data.folds[examples])
    return splits.k_fold(data, examples, folds, seed)


def _assemble(n: int, protocol: Protocol, drawn: list[tuple[Index, list[Split]]]) -> list[Outer]:
    everything = np.arange(n)
    final = Split(everything, everything[:0])
    if protocol.kind == "holdout":
        return [Outer(0, inner, [Split(split.train, test) for split in inner], final) for test, inner in drawn]
    return [
        Outer(number, inner, [Split(np.setdiff1d(everything, test), test)], None)
        if len(test)
        else Outer(FINAL, inner, [], final)
        for number, (test, inner) in enumerate(drawn)
    ]
