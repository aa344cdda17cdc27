"""Which examples each search may see, which its winner is tested on, and the test that is valid on them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lspray.data import splits
from lspray.data.dataset import Dataset, Index
from lspray.data.splits import Split
from lspray.sweep.config.sections import ProtocolOptions
from lspray.sweep.config.spec import Sweep

FINAL = -1  # the number of the search on all the data, which chooses the final model's setting under `nested`


@dataclass(frozen=True)
class Outer:
    """One search, on `inner`. Its winner is fitted on each of `tests`, and on `final` to give the model."""

    number: int
    inner: list[Split]
    tests: list[Split]
    final: Split | None


class Protocol(ABC):
    """A new protocol is a subclass, and a line in `PROTOCOLS`."""

    @abstractmethod
    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[tuple[Index, list[Split]]]:
        """For each search, its test examples and its validation splits."""

    @abstractmethod
    def outer(self, number: int, everything: Index, test: Index, inner: list[Split]) -> Outer: ...

    @abstractmethod
    def test(self, outers: list[Outer], example_losses: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The arguments of `stats.compare` that choose and feed the verdict's test."""


class Nested(Protocol):
    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[tuple[Index, list[Split]]]:
        assert options.folds and options.inner_folds
        everything = np.arange(len(data))
        tests = _folds(data, everything, options.folds, seed)
        for split in tests:
            splits.check(data, split)
        searches = [*tests, Split(everything, everything[:0])]
        return [(s.held_out, splits.k_fold(data, s.train, options.inner_folds, seed + 1)) for s in searches]

    def outer(self, number: int, everything: Index, test: Index, inner: list[Split]) -> Outer:
        refit = Split(np.setdiff1d(everything, test), test)
        return Outer(number, inner, [refit], None) if len(test) else Outer(FINAL, inner, [], refit)

    def test(self, outers: list[Outer], example_losses: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        tests = [split for outer in outers for split in outer.tests]
        ratio = sum(len(split.held_out) for split in tests) / sum(len(split.train) for split in tests)
        return {"verdict_test": "corrected", "test_train_ratio": ratio}


class Holdout(Protocol):
    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[tuple[Index, list[Split]]]:
        assert options.folds
        rest = splits.hold_out(data, options.test_fraction or 0, seed)
        splits.check(data, rest)
        return [(rest.held_out, _folds(data, rest.train, options.folds, seed))]

    def outer(self, number: int, everything: Index, test: Index, inner: list[Split]) -> Outer:
        return Outer(0, inner, [Split(split.train, test) for split in inner], Split(everything, everything[:0]))

    def test(self, outers: list[Outer], example_losses: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return {"verdict_test": "examples", "example_losses": example_losses()}


PROTOCOLS: dict[str | None, Protocol] = {"nested": Nested(), "holdout": Holdout()}


def settle(sweep: Sweep, datasets: list[Dataset]) -> ProtocolOptions:
    """The protocol with its defaults filled in: holdout if the data brings a test set, nested if not."""
    asked = sweep.protocol
    has_test = any(data.is_test is not None for data in datasets)
    kind = asked.kind or ("holdout" if asked.test_fraction or (has_test and not asked.inner_folds) else "nested")
    if kind == "holdout":
        if asked.test_fraction and all(data.is_test is not None for data in datasets):
            raise sweep.document.error(("protocol", "test_fraction"), "the data has its own test set; remove this")
        fraction = None if all(data.is_test is not None for data in datasets) else asked.test_fraction or 0.2
        return ProtocolOptions(kind=kind, folds=asked.folds or 5, test_fraction=fraction)
    own = {len(np.unique(data.folds)) for data in datasets if data.folds is not None and data.is_test is None}
    if asked.folds and own - {asked.folds}:
        message = f"the data's fold column has {max(own - {asked.folds})} folds; remove this key, or make it agree"
        raise sweep.document.error(("protocol", "folds"), message)
    return ProtocolOptions(kind=kind, folds=asked.folds or max(own, default=5), inner_folds=asked.inner_folds or 3)


def draw(data: Dataset, protocol: ProtocolOptions, seed: int) -> list[Outer]:
    outers = _assemble(len(data), protocol, PROTOCOLS[protocol.kind].draw(data, protocol, seed))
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


def restore(n: int, protocol: ProtocolOptions, described: list[dict[str, Any]]) -> list[Outer]:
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


def _assemble(n: int, protocol: ProtocolOptions, drawn: list[tuple[Index, list[Split]]]) -> list[Outer]:
    return [PROTOCOLS[protocol.kind].outer(number, np.arange(n), *search) for number, search in enumerate(drawn)]
