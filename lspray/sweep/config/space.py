"""What a method searches: for each parameter, a list of values or a range."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from lspray.models.setting import rounded
from lspray.pipeline.parameters import Parameter
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.sections import Finite, Section, Whole, parse


@dataclass(frozen=True)
class Values:
    """`ordered` says that they are numbers, whose neighbours are alike."""

    values: tuple[Any, ...]
    ordered: bool = field(default=False, compare=False)

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.values

    def describe(self) -> dict[str, Any]:
        return {"values": list(self.values)}

    def identity(self) -> str:
        return f"Values(values={self.values!r})"

    def written(self) -> Any:
        return list(self.values) if self.values[1:] or isinstance(self.values[0], tuple) else self.values[0]

    def holds(self, value: Any) -> bool:
        return value in self.values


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

    def identity(self) -> str:
        return f"Range(low={self.low!r}, high={self.high!r}, log={self.log!r})"

    def written(self) -> Any:
        return self.describe()

    def holds(self, value: Any) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high


Space = dict[str, Values | Range]


class WrittenRange(Section):
    """A parameter is searched over a range if it is written as in `C: {low: 1, high: 1e3, log: true}`."""

    low: Finite
    """The lowest value to try."""
    high: Finite
    """The highest value to try."""
    log: bool = False
    """`true` spreads the values evenly in their logarithm. `low` must then be above 0."""
    points: Annotated[Whole, Field(ge=2, le=100_000)] | None = None
    """Turns the range into a list of this many evenly spread values."""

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


def number(document: Document, keys: Keys, parameter: Parameter, value: Any) -> Any:
    """The parameter's value, as a number if it takes one. YAML leaves `inf` as text."""
    if not parameter.is_number or (value is None and parameter.optional):
        return value
    whole = parameter.type == "whole"
    try:
        real = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        real = math.nan
    if math.isnan(real) or (whole and not real.is_integer()):
        advice = "; write a list in brackets, and decimals with a point" if "," in str(value) else ""
        raise document.error(keys, f"expected a {'whole ' * whole}number; got {value!r}{advice}")
    return int(real) if whole or isinstance(value, int) else real


def spaced(span: Range, count: int, parameter: Parameter) -> tuple[Any, ...]:
    points = (np.geomspace if span.log else np.linspace)(span.low, span.high, count).tolist()
    return tuple(dict.fromkeys(round(point) if parameter.type == "whole" else rounded(point) for point in points))


def read_axis(document: Document, keys: Keys, parameter: Parameter, written: Any) -> Values | Range:
    """From a value, a list or a range."""
    if isinstance(written, dict):
        if not parameter.is_number:
            raise document.error(keys, f"{keys[-1]} is not a number, so it takes a value or a list, not a range")
        span = parse(document, WrittenRange, written, keys)
        low, high = (number(document, keys, parameter, end) for end in (span.low, span.high))
        if span.points is None:
            return Range(low, high, span.log)
        written = list(spaced(Range(low, high, span.log), span.points, parameter))
    listed = written if isinstance(written, list) else [written]
    if not listed:
        raise document.error(keys, "the list is empty")
    if parameter.type == "any":
        listed = [tuple(value) if isinstance(value, list) else value for value in listed]
    if any(isinstance(part, list | dict) for value in listed for part in (value if type(value) is tuple else [value])):
        raise document.error(keys, "a list holds plain values; to compare larger ones, give each a method of its own")
    values = tuple(dict.fromkeys(number(document, (*keys, i), parameter, value) for i, value in enumerate(listed)))
    return Values(values, parameter.is_number and parameter.ordered and None not in values)
