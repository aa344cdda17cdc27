"""Where each row lies in its example, in the user's own coordinates. No fit sees any of it.

Locations are a structured array with an entry for each row, so that they are cut and joined as the rows are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Locations = NDArray[Any]
BOX = ("x0", "y0", "x1", "y1")
SPAN = ("start", "stop")


def boxes(corners: ArrayLike) -> Locations:
    """From (R, 4): left, top, right and bottom edges, in the pixels of the upright original, counted from 0."""
    return np.ascontiguousarray(corners, np.float32).reshape(-1, 4).view([(name, np.float32) for name in BOX])[:, 0]


def spans(start: ArrayLike, stop: ArrayLike) -> Locations:
    """Stretches of a signal; `stop` is the first frame, or time, that is no longer part of one."""
    return table(start=np.asarray(start), stop=np.asarray(stop))


def sentences(start: ArrayLike, stop: ArrayLike, text: Sequence[str]) -> Locations:
    """Each sentence's words, and its characters in the document."""
    return table(start=np.asarray(start, np.int64), stop=np.asarray(stop, np.int64), text=np.fromiter(text, object))


def table(**columns: NDArray[Any]) -> Locations:
    located = np.empty(len(next(iter(columns.values()))), [(name, values.dtype) for name, values in columns.items()])
    for name, values in columns.items():
        located[name] = values
    return located


def has(located: Locations | None, *names: str) -> bool:
    return located is not None and set(names) <= set(located.dtype.names or ())
