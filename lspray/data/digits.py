"""The built-in problem: a handwritten digit at an unknown place on a noisy canvas."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lspray.data.locations import Locations, boxes
from lspray.errors import InputError

SIDE, CANVAS = 8, 12
NOISE = 0.15


def digit_windows(
    samples: int | None = None, noise: float = NOISE, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """X (n, 25, 64), every 8×8 window of each 12×12 canvas in row-major order, and the digits y (n,).

    Fewer than all 1,797 `samples` are drawn evenly from the ten digits, and keep their order. The seed alone fixes
    the draw and the places, so that noise levels can be compared on the same canvases.
    """
    images, y = _digits()
    n = len(y) if samples is None else samples
    if not 1 <= n <= len(y):
        raise InputError(f"samples is {n}, but there are {len(y)} digits")
    rng = np.random.default_rng(seed)
    corners = rng.integers(CANVAS - SIDE + 1, size=(len(y), 2))
    canvas = noise * rng.standard_normal((len(y), CANVAS, CANVAS))
    for i, (top, left) in enumerate(corners):
        canvas[i, top : top + SIDE, left : left + SIDE] += images[i] / 16
    turn = np.empty(len(y), np.int64)
    for digit in range(10):
        turn[y == digit] = rng.permutation(np.count_nonzero(y == digit))
    chosen = np.sort(np.argsort(turn, kind="stable")[:n])
    windows = sliding_window_view(canvas[chosen].astype(np.float32), (SIDE, SIDE), axis=(1, 2))
    return windows.reshape(n, -1, SIDE * SIDE), y[chosen]


def window_boxes(n: int) -> Locations:
    """Of the windows of `n` canvases."""
    top, left = np.divmod(np.arange((CANVAS - SIDE + 1) ** 2), CANVAS - SIDE + 1)
    return np.tile(boxes(np.column_stack([left, top, left + SIDE, top + SIDE])), n)


def _digits() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """What `sklearn.datasets.load_digits` reads. Importing that module would take longer than all of a check."""
    package = find_spec("sklearn")
    assert package and package.origin
    table = np.loadtxt(Path(package.origin).parent / "datasets/data/digits.csv.gz", np.int64, delimiter=",")
    return table[:, :-1].reshape(-1, SIDE, SIDE), table[:, -1]
