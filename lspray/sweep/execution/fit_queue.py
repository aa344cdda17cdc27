"""The fits that wait for a worker, and how they are dealt out: long ones first, short ones in batches.

Fits that descend from one parent stay together, so that one worker trains it once. So do those that share a fold
with costly steps, so that one worker prepares it.
"""

import math
from collections.abc import Container, Hashable
from itertools import chain, islice

from lspray.pipeline.fit import Fit

_BATCH_SECONDS = 0.25  # hides the cost of a task, and is little to lose in a crash
_BATCH_FITS = 64
_FITS_OF_A_COSTLY_FOLD = 8  # at most, in a batch of any duration

_Line = tuple[Hashable, Hashable]  # a family, and the examples that its fits read
_Lineages = dict[str, list[Fit]]  # by the key of the first ancestor


class FitQueue:
    """A family is a set of fits that read the same examples and take about as long: one method on one condition."""

    def __init__(self) -> None:
        self._waiting: dict[_Line, dict[Hashable, _Lineages]] = {}
        self._seconds: dict[_Line, float] = {}
        self._begun: set[_Line] = set()
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, fit: Fit, family: Hashable) -> None:
        lineages = self._waiting.setdefault((family, fit.source), {}).setdefault(fit.fold, {})
        lineages.setdefault(fit.root.key, []).append(fit)
        self._count += 1

    def discard(self, keys: Container[str]) -> None:
        """Take the fits with these keys out of the queue."""
        waiting, self._waiting, self._count = self._waiting, {}, 0
        for (family, _), folds in waiting.items():
            for lineages in folds.values():
                for fit in chain(*lineages.values()):
                    if fit.key not in keys:
                        self.add(fit, family)

    def observe(self, fit: Fit, family: Hashable, seconds: float) -> None:
        """The estimate drops fast, since a worker's first fit includes loading the kernels."""
        known = self._seconds.get((family, fit.source), seconds)
        self._seconds[family, fit.source] = min(0.8 * known + 0.2 * seconds, 4 * seconds)

    def take(self, shares: int) -> list[Fit]:
        """A batch, of one fold as far as possible, that leaves enough for `shares` batches in all."""
        family = max(self._waiting, key=self._urgency)
        self._begun.add(family)
        affordable = _BATCH_SECONDS / max(self._seconds.get(family, math.inf), 1e-6)
        of_next_fold = _first_fits(self._waiting[family], _FITS_OF_A_COSTLY_FOLD)
        if of_next_fold[0].recipe.preprocessing.is_costly:
            affordable = max(affordable, len(of_next_fold))
        return self._take(family, max(1, int(min(affordable, _BATCH_FITS, self._count / shares))))

    def _urgency(self, family: _Line) -> float:
        """A new family goes first. Until its first fit ends, it goes last: that fit may be compiling their kernels."""
        return self._seconds.get(family, -math.inf if family in self._begun else math.inf)

    def _take(self, family: _Line, size: int) -> list[Fit]:
        folds, batch = self._waiting[family], list[Fit]()
        while folds and len(batch) < size:
            fold = next(iter(folds))
            lineages = folds.pop(fold)
            while lineages and len(batch) < size:
                batch += sorted(lineages.pop(next(iter(lineages))), key=lambda fit: fit.depth)
            if lineages:  # to the back, so that trials finish steadily rather than all in the last fold
                folds[fold] = lineages
        if not folds:
            del self._waiting[family]
        self._count -= len(batch)
        return batch


def _first_fits(folds: dict[Hashable, _Lineages], most: int) -> list[Fit]:
    """Return up to `most` fits of the fold that is next in turn."""
    lineages = next(iter(folds.values()))
    return list(islice(chain.from_iterable(lineages.values()), most))


class SharingQueue(FitQueue):
    """Fits that share passes. A batch costs less for each fit the more it has, so they are of one family.

    They are recorded a batch at a time, and an autoscaler sees only whole batches. A time limit counts a fit's own part
    of each pass.
    """

    MOST = 128

    def add(self, fit: Fit, family: Hashable = None) -> None:
        super().add(fit, None)

    def take(self, shares: int) -> list[Fit]:
        """An even part of all that wait, for one of `shares` idle workers."""
        rounds = math.ceil(self._count / (shares * self.MOST))
        return self._take(next(iter(self._waiting)), math.ceil(self._count / (shares * rounds)))
