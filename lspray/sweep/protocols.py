"""Which examples each search may see, which its winner is tested on, and the test that is valid on them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lspray.data import splits
from lspray.data.dataset import Dataset, Index
from lspray.data.own_splits import with_first_round
from lspray.data.splits import Split
from lspray.sweep.config.document import Keys
from lspray.sweep.config.sections import ProtocolOptions, parse
from lspray.sweep.config.spec import Condition, Sweep

FINAL = -1  # the number of the search on all the data, which chooses the final model's setting under `nested`
_FOLDS = 5
_NOBODY = np.zeros(0, np.int64)
_FOLDS_ARE_FIXED = (
    "the data's fold column fixes the folds, so they cannot be drawn again; remove this key, or ignore that column. "
    "For repeats of your own, list a column for each under 'fold'"
)


@dataclass(frozen=True)
class Outer:
    """One search, on `inner`. Its winner is fitted on each of `tests`, and on `final` to give the model."""

    number: int
    inner: list[Split]
    tests: list[Split]
    final: Split | None


class Drawn(NamedTuple):
    """The splits of one search: its test examples, if it has any, and its validation splits."""

    test: Index
    inner: list[Split]

    @property
    def searched(self) -> Index:
        """The examples that the search sees."""
        return np.union1d(self.inner[0].train, self.inner[0].held_out)


class Protocol(ABC):
    """A new protocol is a subclass, and a line in `PROTOCOLS`."""

    test: ClassVar[str]  # the test of `stats.compare` that is valid on its splits

    @abstractmethod
    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[Drawn]:
        """Return the splits of each search."""

    @abstractmethod
    def outer(self, data: Dataset, options: ProtocolOptions, number: int, drawn: Drawn) -> Outer:
        """Say what the winner of this search is fitted and tested on."""


class Nested(Protocol):
    """Each outer fold tests the winner of its own search. One more search chooses the final model's setting."""

    test = "corrected"

    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[Drawn]:
        assert options.folds and options.inner_folds
        if data.folds is not None and data.is_test is None:
            tests = splits.given_folds(data.folds)
        else:
            tests = _repeated_folds(data, np.arange(len(data)), options.folds, range(options.repeats), seed)
        for split in tests:
            splits.check(data, split)
        searches = [*tests, Split(_for_final_model(data, options), _NOBODY)]
        return [Drawn(s.held_out, splits.k_fold(data, s.train, options.inner_folds, seed + 1)) for s in searches]

    def outer(self, data: Dataset, options: ProtocolOptions, number: int, drawn: Drawn) -> Outer:
        refit = Split(drawn.searched, drawn.test)
        return Outer(number, drawn.inner, [refit], None) if len(drawn.test) else Outer(FINAL, drawn.inner, [], refit)


class Holdout(Protocol):
    """One search on all but a test set."""

    test = "examples"

    def draw(self, data: Dataset, options: ProtocolOptions, seed: int) -> list[Drawn]:
        data = with_first_round(data)
        rest = splits.hold_out(data, options.test_fraction or 0, seed)
        splits.check(data, rest)
        # The user's own folds stand for the first repeat. If fewer are asked for, they are merged.
        own = np.zeros(1, int) if data.folds is None else np.unique(data.folds[rest.train], return_inverse=True)[1]
        count = int(own.max()) + 1
        folds = options.folds or (count if count > 1 else _FOLDS)
        inner = splits.by_fold(rest.train, own % folds) if folds <= count else []
        inner += _repeated_folds(data, rest.train, folds, range(1 if inner else 0, options.repeats), seed)
        return [Drawn(rest.held_out, inner)]

    def outer(self, data: Dataset, options: ProtocolOptions, number: int, drawn: Drawn) -> Outer:
        data = with_first_round(data)
        trained_on = [drawn.searched] if options.refit else [split.train for split in drawn.inner]
        final = drawn.searched if options.final == "train" else _for_final_model(data, options)
        return Outer(0, drawn.inner, [Split(train, drawn.test) for train in trained_on], Split(final, _NOBODY))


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
    if kind == "holdout":
        return _settled_holdout(sweep, home, asked, [with_first_round(data) for data in datasets])
    return _settled_nested(sweep, home, asked, datasets)


def _settled_holdout(sweep: Sweep, home: Keys, asked: ProtocolOptions, datasets: list[Dataset]) -> ProtocolOptions:
    has_test = [data.is_test is not None for data in datasets]
    if asked.repeats > 1 and any(data.folds is not None and data.is_test is None for data in datasets):
        raise sweep.document.error((*home, "repeats"), _FOLDS_ARE_FIXED)
    if asked.test_fraction and all(has_test):
        raise sweep.document.error((*home, "test_fraction"), "the data has its own test set; remove this")
    fraction = None if all(has_test) else asked.test_fraction or 0.2
    final = asked.final
    if all(has_test):
        final = final or "train"
    elif not any(has_test) and final == "all":
        final = None  # the default here, so that writing it out makes no other sweep
    folds = asked.folds or _left(datasets, fraction)
    return asked.model_copy(update={"kind": "holdout", "test_fraction": fraction, "folds": folds, "final": final})


def _settled_nested(sweep: Sweep, home: Keys, asked: ProtocolOptions, datasets: list[Dataset]) -> ProtocolOptions:
    given = {_folds_and_repeats(data.folds) for data in datasets if data.folds is not None and data.is_test is None}
    folds, repeats = max(given, default=(asked.folds or _FOLDS, asked.repeats))
    for own_folds, own_repeats in sorted(given):
        if asked.repeats not in (1, own_repeats):
            raise sweep.document.error((*home, "repeats"), _FOLDS_ARE_FIXED)
        if asked.folds not in (None, own_folds):
            message = f"the data's fold column has {own_folds} folds; remove this key, or make it agree"
            raise sweep.document.error((*home, "folds"), message)
        if own_repeats != repeats:
            message = "the conditions have different numbers of fold columns; give each a protocol of its own"
            raise sweep.document.error(home, message)
    final = asked.final if any(data.is_test is not None for data in datasets) else None
    filled = {"folds": folds, "repeats": repeats, "inner_folds": asked.inner_folds or 3, "final": final}
    return asked.model_copy(update={"kind": "nested", **filled})


def _folds_and_repeats(folds: Index) -> tuple[int, int]:
    """Count the user's own. Columns that each hold out one test set are the folds of a single round."""
    if folds.ndim == 1:
        return len(np.unique(folds)), 1
    each, columns = int(folds.max()) + 1, folds.shape[1]
    return (each, columns) if each > 1 else (columns, 1)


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
        own = () if data.folds is None else np.unique(data.folds[splits.hold_out(data, fraction or 0, 0).train])
        counts.add(len(own) if len(own) > 1 else _FOLDS)
    return counts.pop() if len(counts) == 1 else None


def draw(data: Dataset, protocol: ProtocolOptions, seed: int) -> list[Outer]:
    """Return the searches that a settled protocol makes of the data."""
    outers = _assemble(data, protocol, PROTOCOLS[protocol.kind].draw(data, protocol, seed))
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


def restore(data: Dataset, protocol: ProtocolOptions, described: list[dict[str, Any]]) -> list[Outer]:
    """Return the searches that `describe` recorded."""
    drawn = []
    for outer in described:
        validation = [np.array(held_out, np.int64) for held_out in outer["validation"]]
        searched = np.unique(np.concatenate(validation))
        inner = [Split(np.setdiff1d(searched, held_out), held_out) for held_out in validation]
        drawn.append(Drawn(np.array(outer["test"], np.int64), inner))
    return _assemble(data, protocol, drawn)


def _for_final_model(data: Dataset, options: ProtocolOptions) -> Index:
    """Return all examples but those of the user's own test set, which `final: all` adds."""
    if data.is_test is None or options.final == "all":
        return np.arange(len(data))
    return np.flatnonzero(~data.is_test)


def _repeated_folds(data: Dataset, examples: Index, folds: int, repeats: range, seed: int) -> list[Split]:
    return [split for repeat in repeats for split in splits.k_fold(data, examples, folds, seed + (repeat << 33))]


def _assemble(data: Dataset, protocol: ProtocolOptions, drawn: list[Drawn]) -> list[Outer]:
    return [PROTOCOLS[protocol.kind].outer(data, protocol, number, search) for number, search in enumerate(drawn)]
