"""F1 over whole entities, as in the CoNLL shared tasks: type, start and end must all match."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from lspray.errors import InputError
from lspray.metrics.base import Floats, Index, Metric, Predictions, Truth

_POSITIONS = "BIESLU"


class EntityF1(Metric):
    label = "1 - entity F1"

    def __init__(self, truth: Truth) -> None:
        if truth.structure != "tagged" or not any(map(_entity_type, truth.classes)):
            raise InputError("metric 'entity_f1' needs sequences with tags such as B-person, I-person and O")
        super().__init__(truth)

    def parts(self, labels: Index, predicted: Predictions, owner: Index) -> Floats:
        return _f1_losses(self.truth.classes, labels, predicted.values, owner)


def entity_f1(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    """Of two lists of sentences, each a list of tags."""
    classes, codes = np.unique([*chain(*truth), *chain(*predicted)], return_inverse=True)
    owner = np.repeat(np.arange(len(truth)), [len(tags) for tags in truth])
    return 1 - float(_f1_losses(classes.tolist(), codes[: len(owner)], codes[len(owner) :], owner).mean())


def _entity_type(tag: object) -> str | None:
    position, _, name = str(tag).partition("-")
    return name or "entity" if len(position) == 1 and position in _POSITIONS else None


def _entities(classes: Sequence[object], tags: Index, owner: Index) -> tuple[Index, Index]:
    """Where each entity starts, and a number that stands for its start, end and type."""
    names = [_entity_type(tag) or "" for tag in classes]
    kind = np.unique(["", *names], return_inverse=True)[1][1:][tags]
    position = np.array([str(tag)[:1] for tag in classes])
    opens, closes = np.isin(position, list("BSU"))[tags], np.isin(position, list("ESLU"))[tags]
    cut = np.r_[True, (owner[1:] != owner[:-1]) | (kind[1:] != kind[:-1]) | opens[1:] | closes[:-1], True]
    starts, ends = np.flatnonzero(cut[:-1] & (kind > 0)), np.flatnonzero(cut[1:] & (kind > 0))
    return starts, (starts * len(tags) + ends) * (len(classes) + 1) + kind[starts]


def _f1_losses(classes: Sequence[object], truth: Index, predicted: Index, owner: Index) -> Floats:
    """1 − F1 is a ratio of sums, so each example gets the ratio plus its first-order influence on it."""
    (true_starts, true), (found_starts, found) = (_entities(classes, tags, owner) for tags in (truth, predicted))
    n = owner[-1] + 1
    total = np.bincount(owner[np.r_[true_starts, found_starts]], minlength=n)
    if not total.any():
        return np.zeros(n)
    hits = 2 * np.bincount(owner[true_starts[np.isin(true, found)]], minlength=n)
    f1 = hits.sum() / total.sum()
    return 1 - f1 - (hits - f1 * total) / total.mean()
