"""F1 over whole entities, as in the CoNLL shared tasks: type, start and end must all match."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from lspray.errors import InputError
from lspray.metrics.base import Floats, Index, Metric, Predictions, Truth
from lspray.support.tags import parse_tags


class EntityScores(NamedTuple):
    """`support` counts the true entities. A ratio with nothing to count is 0."""

    precision: float
    recall: float
    f1: float
    support: int


class EntityF1(Metric):
    label = "1 - entity F1"

    def __init__(self, truth: Truth) -> None:
        if truth.structure != "tagged" or not has_entities(truth.classes):
            raise InputError("metric 'entity_f1' needs sequences with tags such as B-person, I-person and O")
        super().__init__(truth)

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return _f1_losses(self.truth.classes, labels, predicted.values, owner)


def has_entities(classes: Sequence[object]) -> bool:
    """Whether these tags mark spans."""
    return any(tag.type for tag in parse_tags(classes))


def entity_f1(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    """Of two lists of sentences, each a list of tags."""
    classes, codes = np.unique([*chain(*truth), *chain(*predicted)], return_inverse=True)
    owner = np.repeat(np.arange(len(truth)), [len(tags) for tags in truth])
    return 1 - float(_f1_losses(classes.tolist(), codes[: len(owner)], codes[len(owner) :], owner).mean())


def entity_scores(
    classes: Sequence[object], truth: Index, predicted: Index, owner: Index, strict: bool = False
) -> tuple[dict[str, EntityScores], EntityScores]:
    """The scores of each type of entity that is true or predicted somewhere, and those of all entities together.

    `truth` and `predicted` are positions in `classes`, and token j is in sentence `owner[j]`. By default an entity may
    start with I-, as in conlleval. If `strict`, it needs its B-, and its E- where the tags have one.
    """
    true, found = (_entities(classes, tags, owner, strict) for tags in (truth, predicted))
    names = _type_names(classes)
    hits = true.types[np.isin(true.keys, found.keys)]
    counts = np.array([np.bincount(types, minlength=len(names)) for types in (hits, found.types, true.types)]).T
    by_type = {name: _scores(*row) for name, row in zip(names, counts.tolist(), strict=True) if any(row)}
    return by_type, _scores(*counts.sum(axis=0).tolist())


def _scores(hits: int, found: int, true: int) -> EntityScores:
    return EntityScores(hits / max(found, 1), hits / max(true, 1), 2 * hits / max(found + true, 1), true)


class _Entities(NamedTuple):
    starts: Index
    types: Index  # positions in `_type_names`
    keys: Index  # a number that stands for start, end and type


def _type_names(classes: Sequence[object]) -> list[str]:
    """Sorted, so that the first is "", for outside."""
    return sorted({"", *(tag.type for tag in parse_tags(classes))})


def _entities(classes: Sequence[object], tags: Index, owner: Index, strict: bool = False) -> _Entities:
    parsed, names = parse_tags(classes), _type_names(classes)
    kind = np.array([names.index(tag.type) for tag in parsed])[tags]
    opens, closes = (np.array([tag.position in positions for tag in parsed])[tags] for positions in ("BS", "ES"))
    cut = np.r_[True, (owner[1:] != owner[:-1]) | (kind[1:] != kind[:-1]) | opens[1:] | closes[:-1], True]
    starts, ends = np.flatnonzero(cut[:-1] & (kind > 0)), np.flatnonzero(cut[1:] & (kind > 0))
    if strict:
        used = {tag.position for tag in parsed}
        whole = (opens[starts] | ("B" not in used)) & (closes[ends] | ("E" not in used))
        starts, ends = starts[whole], ends[whole]
    return _Entities(starts, kind[starts], (starts * len(tags) + ends) * len(names) + kind[starts])


def _f1_losses(classes: Sequence[object], truth: Index, predicted: Index, owner: Index) -> Floats:
    """1 − F1 is a ratio of sums, so each example gets the ratio plus its first-order influence on it."""
    true, found = (_entities(classes, tags, owner) for tags in (truth, predicted))
    n = owner[-1] + 1
    total = np.bincount(owner[np.r_[true.starts, found.starts]], minlength=n)
    if not total.any():
        return np.zeros(n)
    hits = 2 * np.bincount(owner[true.starts[np.isin(true.keys, found.keys)]], minlength=n)
    f1 = hits.sum() / total.sum()
    return 1 - f1 - (hits - f1 * total) / total.mean()
