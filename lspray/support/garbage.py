"""Python's garbage collector, which otherwise slows large imports and compilation."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RARELY = 100_000  # new objects between collections; Python's default is at most 2,000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """For a stretch that makes many small objects and few large arrays."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*before)
