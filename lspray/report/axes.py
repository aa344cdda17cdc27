"""Axes: where a value lies, from 0 to 1, and where the ticks go."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

_PAD = 0.05


class Axis(NamedTuple):
    title: str
    place: Callable[[Any], float]
    ticks: list[tuple[float, str]]


def linear(title: str, values: Collection[float], whole: bool = False) -> Axis:
    """Round ticks around values that are not negative or have some spread; `whole` keeps the ticks to integers."""
    low, high = min(values), max(values)
    if high - low <= 1e-4 * abs(high):
        spread = abs(high) / 10 or 1
        low, high = max(low - spread, 0), high + spread
    rough = max((high - low) / 7, 1 if whole else 0)
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(m * decade for m in (1, 2, 5, 10) if m * decade >= rough)
    ticks = [k * step for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return _axis(title, float, low, high, ticks)


def logarithmic(title: str, values: Collection[float]) -> Axis:
    low, high = min(values), max(values)
    if high < 10 * low:
        return linear(title, values)
    exponents = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    multiples = (1, 2, 5) if high < 100 * low else (1,)
    ticks = [t for e in exponents for m in multiples if low * 0.999 <= (t := m * 10.0**e) <= high * 1.001]
    return _axis(title, math.log, low, high, _thinned(ticks, 6))


def signed_logarithmic(title: str, values: Collection[float]) -> Axis:
    """Logarithmic on each side of 0, and linear across it. Infinity has a place of its own at the far end."""
    finite = [value for value in values if math.isfinite(value)]
    sizes = [abs(value) for value in finite if value] or [1.0]
    top = math.ceil(math.log10(max(sizes)))
    bottom = max(math.floor(math.log10(min(sizes))), top - 6)
    decades = [10.0**e for e in range(bottom, top + 1)]
    negative = [-d for d in decades if -d > 10 * min(finite, default=0)]
    ticks = [*reversed(negative), 0.0, *decades]

    def warp(value: float) -> float:
        return math.asinh(3 * min(value, 20 * decades[-1]) / decades[0])

    if math.inf in values:
        ticks.append(math.inf)
    return _axis(title, warp, min([ticks[0], *finite]), ticks[-1], ticks)


def ordinal(title: str, levels: Sequence[Any], labels: Sequence[str], most: int) -> Axis:
    """Evenly spaced levels, at `most` of them labelled."""
    places = {level: (i + 0.5) / len(levels) for i, level in enumerate(levels)}
    return Axis(title, places.__getitem__, _thinned(list(zip(places.values(), labels, strict=True)), most))


def _axis(title: str, warp: Callable[[float], float], low: float, high: float, ticks: list[float]) -> Axis:
    start, span = warp(low), warp(high) - warp(low)

    def place(value: float) -> float:
        return _PAD + (1 - 2 * _PAD) * (warp(value) - start) / span

    return Axis(title, place, [(place(tick), f"{tick:g}") for tick in ticks])


def _thinned(ticks: list[Any], most: int) -> list[Any]:
    return ticks[:: math.ceil(len(ticks) / most) or 1]
