"""Long fits on two workers against one, start-up apart."""

from benchmarks.harness import Row
from benchmarks.sweeps import seconds_once_started, uf_grid, warm_pool


def run():
    long = uf_grid(1797, 6, low=3e3, high=1e4, tol=1e-6)
    with warm_pool(2) as pool:
        two, fits = seconds_once_started(long, pool)
    with warm_pool(1) as pool:
        one, _ = seconds_once_started(long, pool)
    yield Row(
        f"{fits} fits of {one / fits:.2f} s, 2 workers",
        "1 worker",
        "1.7× (aim 1.9×)",
        f"{one / two:.2f}×",
        f"{two:.1f} s against {one:.1f} s",
    )
