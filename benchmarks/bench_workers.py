"""Long fits on two workers against one, start-up apart."""

import numpy as np

from benchmarks.harness import Row
from benchmarks.sweeps import seconds_once_started, uf_grid, warm_pool


def timed(workers):
    with warm_pool(workers) as pool:
        return seconds_once_started(uf_grid(1797, 6, low=1e4, high=3e4, tol=1e-7), pool)


def run():
    (two, fits), (one, _) = np.median([[timed(2), timed(1)] for _ in range(3)], axis=0)
    yield Row(
        f"{fits:.0f} fits of {one / fits:.2f} s, 2 workers",
        "1 worker",
        f"{one / two:.2f}×",
        f"{two:.1f} s against {one:.1f} s",
    )
