"""A data set a few examples at a time, for whatever visits every row once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lspray.data.dataset import Dataset

_VALUES = 1 << 22
_PER_EXAMPLE = ("labels", "groups", "copies", "folds", "sites", "covariates", "is_test", "places", "files", "whole")


def in_blocks(data: Dataset) -> Iterator[Dataset]:
    """Consecutive examples as data sets in memory, which keep their names. Data in memory is its own one block."""
    if not data.on_disk:
        yield data
        return
    start, step = 0, _VALUES // data.rows.shape[1]
    while start < len(data):
        stop = max(start + 1, int(np.searchsorted(data.offsets, data.offsets[start] + step, "right")) - 1)
        yield part(data, start, stop)
        start = stop


def part(data: Dataset, start: int, stop: int) -> Dataset:
    """Those examples of a set of bags, in memory."""
    rows = slice(int(data.offsets[start]), int(data.offsets[stop]))
    return replace(
        data,
        rows=data.rows[rows],
        offsets=data.offsets[start : stop + 1] - rows.start,
        names=data.names[start:stop] if data.names else tuple(map(str, range(start, stop))),
        locations=None if data.locations is None else data.locations[rows],
        **{key: getattr(data, key)[start:stop] for key in _PER_EXAMPLE if getattr(data, key) is not None},
    )
