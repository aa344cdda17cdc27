"""Where an image's candidates lie. A size or a grid is (across, down); a box is x0, y0, x1, y1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pair = tuple[int, int]
Boxes = NDArray[Any]


def grid_of(size: Pair, longest: int, stride: int) -> Pair:
    """How many patches an image has, once its longer side is about `longest` pixels."""
    across, down = (max(1, round(side * longest / max(size) / stride)) for side in size)
    return across, down


def patches(grid: Pair) -> Boxes:
    """In cells of the grid, row by row."""
    return _product(*((np.arange(count), 1) for count in grid))


def windows(grid: Pair, scales: Sequence[float]) -> Boxes:
    """In cells of the grid. At each scale, a window has that share of each side and overlaps the next by half."""
    found = []
    for scale in scales:
        sides = [max(1, round(scale * count)) for count in grid]
        counts = [round(2 * (count - side) / side) + 1 for count, side in zip(grid, sides, strict=True)]
        found.append(_product(*map(_spread, grid, sides, counts)))
    boxes = np.concatenate(found)
    return boxes[np.sort(np.unique(boxes, axis=0, return_index=True)[1])]


def tiles(size: Pair, tile: int) -> Boxes:
    """In pixels: the fewest squares that cover the image, spread evenly, so that they overlap a little if need be."""
    return _product(*(_spread(length, min(tile, length), -(-length // tile)) for length in size))


def in_pixels(cells: Boxes, grid: Pair, size: Pair) -> Boxes:
    return cells * np.tile(size, 2) / np.tile(grid, 2)


def means_within(vectors: NDArray[Any], grid: Pair, cells: Boxes) -> NDArray[np.float32]:
    """The mean of the patches' vectors in each box."""
    x, y = patches(grid).T[:2]
    x0, y0, x1, y1 = cells.T[:, :, None]
    inside = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
    # Sums of half-precision numbers are exact in double precision, whatever order BLAS adds them in.
    return (inside @ vectors.astype(np.float64) / inside.sum(1, keepdims=True)).astype(np.float32)


def _spread(length: int, side: int, count: int) -> tuple[NDArray[Any], int]:
    return np.unique(np.linspace(0, length - side, max(count, 1 + (length > side))).round().astype(int)), side


def _product(across: tuple[NDArray[Any], int], down: tuple[NDArray[Any], int]) -> Boxes:
    """Each argument has the starts and the length of the boxes along one axis."""
    x, y = (starts.ravel() for starts in np.meshgrid(across[0], down[0]))
    return np.column_stack([x, y, x + across[1], y + down[1]])
