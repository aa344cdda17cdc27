"""Seeded Gaussian noise."""

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1 << 20


def add_noise(rows: NDArray[np.float32], deviation: float | None, rng: np.random.Generator) -> None:
    """In place, and a block at a time, so that no second copy of the data is made."""
    if not deviation:
        return
    step = max(_BLOCK // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        block += deviation * rng.standard_normal(block.shape, np.float32)
