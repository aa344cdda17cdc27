"""Each example's dual variable: a convex mixture of a few sparse tangent planes, loss(θ) ≥ offset + μ·θ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import kernel
from lspray.models.base import Vector
from lspray.models.inputs import Index

MOST_PLANES = 32
FEWEST_PLANES = 3
# Entries that the pool may reach if every plane is dense. Planes of labellings stay far below it.
BUDGET = 2**26


class Planes(NamedTuple):
    """Example i has `held[i]` planes. The non-zeros of its plane j are entries `first[i,j]:last[i,j]` of the pool."""

    held: Index
    first: Index
    last: Index
    offset: Vector
    weight: Vector
    places: NDArray[np.int32]
    values: Vector
    used: Index  # (1,) entries of the pool written so far, those of dropped planes included


def flat_planes(widths: Index) -> Planes:
    """All weight on the plane loss ≥ 0, which gives w = 0."""
    shape = len(widths), int(np.clip(BUDGET // max(widths.sum(), 1), FEWEST_PLANES, MOST_PLANES))
    first, last, offset, weight = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape)
    weight[:, 0] = 1.0
    held, used = np.ones(len(widths), np.int64), np.zeros(1, np.int64)
    return Planes(held, first, last, offset, weight, np.empty(0, np.int32), np.empty(0), used)


def repacked(planes: Planes, room: int) -> Planes:
    """The same planes in a new pool, without the dropped ones, with at least `room` entries to spare."""
    live = np.arange(planes.first.shape[1]) < planes.held[:, None]
    size = 2 * int((planes.last - planes.first)[live].sum()) + room
    places, values = np.empty(size, np.int32), np.empty(size)
    _move(planes, places, values)
    return planes._replace(places=places, values=values)


@kernel
def _move(planes: Planes, places: NDArray[np.int32], values: Vector) -> None:
    """Copy the planes still held to the start of a new pool, and point `first` and `last` at them."""
    used = 0
    for i in range(len(planes.held)):
        for j in range(planes.held[i]):
            first, planes.first[i, j] = planes.first[i, j], used
            for entry in range(first, planes.last[i, j]):
                places[used], values[used] = planes.places[entry], planes.values[entry]
                used += 1
            planes.last[i, j] = used
    planes.used[0] = used


@kernel
def height(planes: Planes, i: int, j: int, theta: Vector) -> float:
    """offset + μ·θ for example i's plane j."""
    total = planes.offset[i, j]
    for entry in range(planes.first[i, j], planes.last[i, j]):
        total += planes.values[entry] * theta[planes.places[entry]]
    return total


@kernel
def spread(planes: Planes, i: int, j: int, scale: float, mu: Vector) -> None:
    """mu += scale times the slope of a plane."""
    for entry in range(planes.first[i, j], planes.last[i, j]):
        mu[planes.places[entry]] += scale * planes.values[entry]


@kernel
def add(planes: Planes, i: int, mu: Vector, offset: float, weight: float) -> int:
    """Store a plane, and return its number. Leaves `mu` zero. The caller has seen to room."""
    j, used = planes.held[i], planes.used[0]
    planes.first[i, j], planes.offset[i, j], planes.weight[i, j] = used, offset, weight
    for place in range(len(mu)):
        if mu[place] != 0.0:
            planes.places[used], planes.values[used], mu[place] = place, mu[place], 0.0
            used += 1
    planes.last[i, j], planes.used[0], planes.held[i] = used, used, j + 1
    return j


@kernel
def drop(planes: Planes, i: int, j: int) -> None:
    """Forget a plane. The last one takes its number."""
    end = planes.held[i] - 1
    planes.first[i, j], planes.last[i, j] = planes.first[i, end], planes.last[i, end]
    planes.offset[i, j], planes.weight[i, j] = planes.offset[i, end], planes.weight[i, end]
    planes.weight[i, end], planes.held[i] = 0.0, end


@kernel
def merge_lightest(planes: Planes, i: int, mu: Vector) -> None:
    """Replace the two lightest planes by their mixture, which leaves w as it is. `mu` is zero before and after."""
    weight = offset = 0.0
    for _ in range(2):
        lightest = 0
        for j in range(planes.held[i]):
            if planes.weight[i, j] < planes.weight[i, lightest]:
                lightest = j
        weight += planes.weight[i, lightest]
        offset += planes.weight[i, lightest] * planes.offset[i, lightest]
        spread(planes, i, lightest, planes.weight[i, lightest], mu)
        drop(planes, i, lightest)
    if weight > 0.0:
        for place in range(len(mu)):
            mu[place] /= weight
        add(planes, i, mu, offset / weight, weight)
