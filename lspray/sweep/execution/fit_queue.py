"""The fits that wait for a worker, and how they are dealt out: long ones first, short ones in batches."""

import math
from collections import deque
from collections.abc import Hashable

from lspray.pipeline.fit import Fit

_BATCH_SECONDS = 0.25  # hides the cost of a task, and is little to lose in a crash
_BATCH_FITS = 64


class FitQueue:
    """A family is a set of fits that read the same examples and take about as long: one method on one condition."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, dict[Hashable, deque[Fit]]] = {}
        self._seconds: dict[Hashable, float] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, fit: Fit, family: Hashable) -> None:
        self._waiting.setdefault((family, fit.source), {}).setdefault(fit.fold, deque()).append(fit)
        self._count += 1

    def observe(self, fit: Fit, family: Hashable, seconds: float) -> None:
        """The estimate drops fast, since a worker's first fit includes loading the kernels."""
        known = self._seconds.get((family, fit.source), seconds)
        self._seconds[family, fit.source] = min(0.8 * known + 0.2 * seconds, 4 * seconds)

    def take(self, shares: int) -> list[Fit]:
        """A batch, of one fold as far as possible, that leaves enough for `shares` batches in all."""
        family = max(self._waiting, key=lambda family: self._seconds.get(family, math.inf))
        affordable = _BATCH_SECONDS / max(self._seconds.get(family, math.inf), 1e-6)
        size = max(1, int(min(affordable, _BATCH_FITS, self._count / shares)))
        folds, batch = self._waiting[family], list[Fit]()
        while folds and len(batch) < size:
            fold = next(iter(folds))
            fits = folds.pop(fold)
            batch += [fits.popleft() for _ in range(min(len(fits), size - len(batch)))]
            if fits:  # to the back, so that trials finish steadily rather than all in the last fold
                folds[fold] = fits
        if not folds:
            del self._waiting[family]
        self._count -= len(batch)
        return batch
