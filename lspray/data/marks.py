"""The true places of the evidence, and which candidates are on them. They judge models, and never train one."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index
from lspray.data.findings import Finding
from lspray.data.locations import BOX, has

Window = tuple[int, int] | None  # length and stride
Mask = NDArray[np.bool_]
_PAIRS = 1 << 22  # of candidates and marks that are compared at a time


def row_ranges(n_rows: int, window: Window) -> tuple[Index, Index]:
    """Of each candidate of an example: its first row, and the one after its last."""
    length, stride = window or (1, 1)
    first = np.arange(0, max(n_rows - length, 0) + 1, stride)
    return first, np.minimum(first + length, n_rows)


def extents(data: Dataset, example: int, window: Window, in_pixels: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """The low and the high corner of each candidate: (H, 2) in pixels, or (H, 1) in rows."""
    start, end = data.offsets[example : example + 2]
    if in_pixels:
        assert data.locations is not None
        corners = np.column_stack([data.locations[name][start:end] for name in BOX])
        return corners[:, :2], corners[:, 2:]
    first, stop = row_ranges(end - start, window)
    return first[:, None], stop[:, None]


def has_boxes(data: Dataset, window: Window = None) -> bool:
    """Whether each example's candidates are boxes in one picture."""
    return has(data.locations, *BOX) and not has(data.locations, "file") and window is None


@dataclass(frozen=True, eq=False)
class Marks:
    """Mark j of example `owners[j]`, which are sorted, runs from `low[j]` to `high[j]`: in pixels, or in rows."""

    data: Dataset
    owners: Index
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    tolerance: float | None = None
    findings: tuple[Finding, ...] = ()  # from reading them
    _on: dict[tuple[int, Window], Mask] = field(default_factory=dict)

    @property
    def in_pixels(self) -> bool:
        return self.low.shape[1] == 2

    @cached_property
    def codes(self) -> Index:
        """Each example's class; a real-valued target has the one class 0."""
        return self.data.labels if self.data.classes else np.zeros(len(self.data), np.int64)  # type: ignore[return-value]

    @cached_property
    def counts(self) -> Mask:
        """Whether each example has evidence to find.

        Of two classes, one that is marked under half as often as the other is the negative one, with stray marks.
        """
        marked = np.isin(np.arange(len(self.data)), self.owners)
        if len(self.data.classes) != 2:
            return marked
        often = np.bincount(self.codes, marked, 2) / np.maximum(np.bincount(self.codes, minlength=2), 1)
        return marked & (2 * often >= often.max())[self.codes]

    @cached_property
    def digest(self) -> str:
        parts = [array.tobytes() for array in (self.owners, self.low, self.high)]
        return hashlib.sha256(b"".join([repr(self.tolerance).encode(), *parts])).hexdigest()

    def of(self, example: int) -> tuple[NDArray[Any], NDArray[Any]]:
        own = slice(*np.searchsorted(self.owners, [example, example + 1]))
        return self.low[own], self.high[own]

    def near(self, example: int, window: Window, chosen: Index) -> Mask:
        """Whether each chosen candidate's centre is within the tolerance of a mark.

        By default that is half the example's smallest candidate, so a large candidate gains nothing by its size.
        """
        low, high = extents(self.data, example, window, self.in_pixels)
        reach = (high - low).min(axis=0) / 2 if self.tolerance is None else self.tolerance
        centres = (low + high)[chosen] / 2
        return _overlapping(centres - reach, centres + reach, *self.of(example))

    def on(self, example: int, window: Window) -> Mask:
        """Whether each candidate holds the centre of a mark, or has its own centre in one."""
        if (example, window) not in self._on:
            (low, high), (start, end) = extents(self.data, example, window, self.in_pixels), self.of(example)
            centres, middles = (low + high) / 2, (start + end) / 2
            found = _overlapping(low, high, middles, middles) | _overlapping(centres, centres, start, end)
            self._on[example, window] = found
        return self._on[example, window]


def _overlapping(low: Any, high: Any, start: Any, end: Any) -> Mask:
    """For each of the first ranges, whether it meets one of the second. A range holds its low end, not its high one."""
    # A point is the shortest range there is.
    high, end = (np.maximum(b, np.nextafter(a, np.inf, dtype=np.float64)) for a, b in ((low, high), (start, end)))
    found, step = np.zeros(len(low), bool), max(1, _PAIRS // len(low))
    for j in range(0, len(start), step):
        found |= ((low[:, None] < end[j : j + step]) & (start[j : j + step] < high[:, None])).all(axis=2).any(axis=1)
    return found
