"""A data set a few examples at a time, for whatever visits every row once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lspray.data.dataset import Dataset

_VALUES = 1 << 22  # that are read from disk at a time
_EXAMPLES = 1024  # a model may turn each into tens of thousands of features
_PER_EXAMPLE = ("labels", "groups", "copies", "folds", "sites", "covariates", "is_test", "places", "files", "whole")


def in_blocks(data: Dataset) -> Iterator[Dataset]:
    """Consecutive examples as data sets in memory, which keep their names. Structured labels make one block."""
    if data.structure not in ("bags", "sequences") or not (data.on_disk or len(data) > _EXAMPLES):
        yield data
        return
    start, step = 0, _VALUES // data.rows.shape[1] if data.on_disk else data.rows.shape[0]
    while start < len(data):
        stop = max(start + 1, int(np.searchsorted(data.offsets, data.offsets[start] + step, "right")) - 1)
        stop = min(stop, start + _EXAMPLES)
        yield part(data, start, stop)
        start = stop


def part(data: Dataset, start: int, stop: int) -> Dataset:
    """Those examples of a set of bags or series, in memory."""
    rows = slice(int(data.offsets[start]), int(data.offsets[stop]))
    return replace(
        data,
        rows=data.rows[rows],
        offsets=data.offsets[start : stop + 1] - rows.start,
        names=data.names[start:stop] if data.names else tuple(map(str, range(start, stop))),
        locations=None if data.locations is None else data.locations[rows],
        **{key: getattr(data, key)[start:stop] for key in _PER_EXAMPLE if getattr(data, key) is not None},
    )
