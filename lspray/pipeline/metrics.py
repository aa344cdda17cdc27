"""Losses of predictions. Each is the mean of one number per example, which is what the paired test compares."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index
from lspray.errors import InputError

METRICS = ("error", "balanced_error", "cost", "hamming", "exact_match", "entity_f1")
Floats = NDArray[np.float64]
_POSITIONS = "BIESLU"


class Metric:
    """A metric on one data set. `costs` has the true class by row."""

    def __init__(self, name: str, data: Dataset, costs: Sequence[Sequence[float]] | None = None) -> None:
        assert data.labels is not None
        if name == "cost" and costs is None:
            raise InputError("metric 'cost' needs a cost_matrix under 'model'")
        if name == "entity_f1" and (data.structure != "tagged" or not any(map(_entity_type, data.classes))):
            raise InputError("metric 'entity_f1' needs sequences with tags such as B-person, I-person and O")
        self.name, self._classes, self._costs = name, data.classes, np.array(costs)
        self._labels = data.labels.ravel()
        per_row = data.structure in ("tagged", "graphs")
        self._sizes = np.diff(data.offsets) if per_row else np.full(len(data), data.labels[0].size)

    def loss(self, examples: Index, predicted: Index) -> float:
        # Rounded, so that equal losses tie whatever the order of summation.
        return round(float(self.example_losses(examples, predicted).mean()), 14) + 0.0

    def example_losses(self, examples: Index, predicted: Index) -> Floats:
        """Each example's share of the loss, times their number. `examples` is sorted; `predicted` is flat."""
        chosen = np.zeros(len(self._sizes), bool)
        chosen[examples] = True
        truth = self._labels[np.repeat(chosen, self._sizes)]
        owner = np.repeat(np.arange(len(examples)), self._sizes[examples])
        if self.name == "entity_f1":
            return _f1_losses(self._classes, truth, predicted, owner)
        wrong = self._costs[truth, predicted] if self.name == "cost" else (truth != predicted).astype(float)
        if self.name == "exact_match":
            return (np.bincount(owner, wrong) > 0).astype(float)
        counts = np.bincount(truth)
        share = counts[truth] * np.count_nonzero(counts) if self.name == "balanced_error" else len(truth)
        return np.bincount(owner, wrong * (len(examples) / share)).astype(float)


def entity_f1(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    """F1 over whole entities, as in the CoNLL shared tasks: type, start and end must all match."""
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
