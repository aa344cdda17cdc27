"""What a method searches: for each parameter, a list of values or a range."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from lspray.models.setting import rounded
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.sections import Finite, Section, Whole, parse

_REAL = {"C", "epsilon", "epsilon_y", "epsilon_h", "alpha", "beta", "gamma", "tol"}
_WHOLE = {"hidden_states", "components", "max_iter", "random_state"}


@dataclass(frozen=True)
class Values:
    values: tuple[Any, ...]

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.values

    def describe(self) -> dict[str, Any]:
        return {"values": list(self.values)}


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.low, self.high

    def describe(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high, "log": self.log}


Space = dict[str, Values | Range]


class _WrittenRange(Section):
    low: Finite
    high: Finite
    log: bool = False
    points: Annotated[Whole, Field(ge=2, le=100_000)] | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        if self.log and self.low <= 0:
            raise ValueError("a log range needs low above 0")
        return self


def size(space: Space) -> float:
    """The number of settings; infinite with a range."""
    return math.prod(len(axis.values) if isinstance(axis, Values) else math.inf for axis in space.values())


def is_numeric(name: str) -> bool:
    return name in _REAL or name in _WHOLE


def number(document: Document, keys: Keys, name: str, value: Any) -> Any:
    """The value of the parameter `name`, as a number if it takes one. YAML leaves `inf` as text."""
    if not is_numeric(name) or (value is None and name in ("gamma", "random_state")):
        return value
    try:
        real = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        real = math.nan
    if math.isnan(real) or (name in _WHOLE and not real.is_integer()):
        advice = "; write a list in brackets, and decimals with a point" if "," in str(value) else ""
        raise document.error(keys, f"expected a {'whole ' * (name in _WHOLE)}number; got {value!r}{advice}")
    return int(real) if name in _WHOLE or isinstance(value, int) else real


def read_axis(document: Document, keys: Keys, written: Any) -> Values | Range:
    """From a value, a list or a range."""
    name = str(keys[-1])
    if isinstance(written, dict):
        if not is_numeric(name):
            raise document.error(keys, f"{name} is not a number, so it takes a value or a list, not a range")
        span = parse(document, _WrittenRange, written, keys)
        low, high = (number(document, keys, name, end) for end in (span.low, span.high))
        if span.points is None:
            return Range(low, high, span.log)
        points = (np.geomspace if span.log else np.linspace)(low, high, span.points)
        written = [round(point) if name in _WHOLE else rounded(point) for point in points.tolist()]
    listed = written if isinstance(written, list) else [written]
    if not listed:
        raise document.error(keys, "the list is empty")
    if any(isinstance(value, list | dict) for value in listed):
        raise document.error(keys, "a list holds plain values; to compare larger ones, give each a method of its own")
    return Values(tuple(dict.fromkeys(number(document, (*keys, i), name, value) for i, value in enumerate(listed))))
