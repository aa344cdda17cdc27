"""Which examples each search may see, which its winner is tested on, and the test that is valid on them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lspray.data import splits
from lspray.data.dataset import Dataset, Index
from lspray.data.splits import Split
from lspray.sweep.config.sections import ProtocolOptions, parse
from lspray.sweep.config.spec import Condition, Sweep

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

    test: ClassVar[str]  # the test of `stats.compare` that is valid on its splits

    @abstractmethod
    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[tuple[Index, list[Split]]]:
        """For each search, its test examples and its validation splits."""

    @abstractmethod
    def outer(
        self, options: ProtocolOptions, number: int, everything: Index, test: Index, inner: list[Split]
    ) -> Outer: ...


class Nested(Protocol):
    test = "corrected"

    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[tuple[Index, list[Split]]]:
        assert options.folds and options.inner_folds
        everything = np.arange(len(data))
        tests = _rounds(data, everything, options, seed)
        for split in tests:
            splits.check(data, split)
        searches = [*tests, Split(everything, everything[:0])]
        return [(s.held_out, splits.k_fold(data, s.train, options.inner_folds, seed + 1)) for s in searches]

    def outer(self, options: ProtocolOptions, number: int, everything: Index, test: Index, inner: list[Split]) -> Outer:
        refit = Split(np.setdiff1d(everything, test), test)
        return Outer(number, inner, [refit], None) if len(test) else Outer(FINAL, inner, [], refit)


class Holdout(Protocol):
    test = "examples"

    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[tuple[Index, list[Split]]]:
        rest = splits.hold_out(data, options.test_fraction or 0, seed)
        splits.check(data, rest)
        return [(rest.held_out, _rounds(data, rest.train, options, seed))]

    def outer(self, options: ProtocolOptions, number: int, everything: Index, test: Index, inner: list[Split]) -> Outer:
        rest = np.setdiff1d(everything, test)
        tests = [Split(rest, test)] if options.refit else [Split(split.train, test) for split in inner]
        return Outer(0, inner, tests, Split(rest if options.final == "train" else everything, everything[:0]))


PROTOCOLS: dict[str | None, Protocol] = {"nested": Nested(), "holdout": Holdout()}
_KEYS = {"nested": ("inner_folds",), "holdout": ("test_fraction", "refit", "final")}


def settle(sweep: Sweep, datasets: list[Dataset], own: Condition | None = None) -> ProtocolOptions:
    """The protocol with its defaults filled in: holdout if the data brings a test set, nested if not.

    It is the one of the condition `own`, or else the one that these data sets share.
    """
    home = ("conditions", own.name, "protocol") if own else ("protocol",)
    has_test = [data.is_test is not None for data in datasets]
    asked = _merged(sweep, own, all(has_test)) if own else sweep.protocol
    holds_out = asked.test_fraction or asked.refit or asked.final == "train"
    kind = asked.kind or ("holdout" if holds_out or (any(has_test) and not asked.inner_folds) else "nested")
    if asked.repeats > 1 and any(data.folds is not None and data.is_test is None for data in datasets):
        message = "the data's fold column fixes the folds, so they cannot be drawn again; remove this key, or ignore it"
        raise sweep.document.error((*home, "repeats"), message)
    if kind == "holdout":
        if asked.test_fraction and all(has_test):
            raise sweep.document.error((*home, "test_fraction"), "the data has its own test set; remove this")
        fraction = None if all(has_test) else asked.test_fraction or 0.2
        return asked.model_copy(
            update={"kind": kind, "test_fraction": fraction, "folds": asked.folds or _left(datasets, fraction)}
        )
    counts = {len(np.unique(data.folds)) for data in datasets if data.folds is not None and data.is_test is None}
    if asked.folds and counts - {asked.folds}:
        message = f"the data's fold column has {max(counts - {asked.folds})} folds; remove this key, or make it agree"
        raise sweep.document.error((*home, "folds"), message)
    folds = asked.folds or max(counts, default=5)
    return asked.model_copy(update={"kind": kind, "folds": folds, "inner_folds": asked.inner_folds or 3})


def _merged(sweep: Sweep, condition: Condition, has_test: bool) -> ProtocolOptions:
    """A condition's keys on top of the sweep's, less those of the sweep's that belong to another kind."""
    own, shared = condition.protocol or {}, sweep.protocol.model_dump(exclude_defaults=True)
    for kind, keys in _KEYS.items():
        if own.get("kind") == kind or any(own.get(key) for key in keys):
            foreign = {key for other in _KEYS if other != kind for key in _KEYS[other]}
            shared = {key: value for key, value in shared.items() if key not in foreign} | {"kind": kind}
    if has_test:
        shared.pop("test_fraction", None)
    return parse(sweep.document, ProtocolOptions, shared | own, ("conditions", condition.name, "protocol"))


def _left(datasets: list[Dataset], fraction: float | None) -> int | None:
    """How many of the user's own folds the search has under holdout; 5 without any; None if the data sets differ."""
    counts = set()
    for data in datasets:
        own: Any = [] if data.folds is None else np.unique(data.folds[splits.hold_out(data, fraction or 0, 0).train])
        counts.add(len(own) if len(own) > 1 else 5)
    return counts.pop() if len(counts) == 1 else None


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


def _rounds(data: Dataset, examples: Index, options: ProtocolOptions, seed: int) -> list[Split]:
    """The folds of each repeat. The user's own folds stand for the first; fewer than those are merged from them."""
    own = None if data.folds is None else np.unique(data.folds[examples], return_inverse=True)[1]
    count = 0 if own is None else int(own.max()) + 1
    folds = (options.kind == "holdout" and options.folds) or (count if count > 1 else options.folds or 5)
    drawn = [] if own is None or folds > count else splits.by_fold(examples, own % folds)
    for repeat in range(bool(drawn), options.repeats):
        drawn += splits.k_fold(data, examples, folds, seed + (repeat << 33))
    return drawn


def _assemble(n: int, protocol: ProtocolOptions, drawn: list[tuple[Index, list[Split]]]) -> list[Outer]:
    return [
        PROTOCOLS[protocol.kind].outer(protocol, number, np.arange(n), *search) for number, search in enumerate(drawn)
    ]
