"""The time allowed, and what is left of it."""

import math
import re
import time
from dataclasses import dataclass, field
from datetime import timedelta

from lspray.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|$)\s*")


def seconds_of(budget: str | float | timedelta) -> float:
    """From "90s", "5m", "1h 30m", a number of seconds, or a timedelta."""
    text = f"{budget.total_seconds():f}" if isinstance(budget, timedelta) else str(budget).strip().lower()
    seconds = sum(float(amount) * _UNITS[unit[:1] or "s"] for amount, unit in _PART.findall(text))
    if _PART.sub("", text) or not seconds:
        raise InputError(f"the budget is a time such as 90s, 5m or 1h30m; got {budget!r}")
    return seconds


def duration(seconds: float) -> str:
    """As a budget is written, rounded up."""
    minutes, rest = divmod(math.ceil(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{n}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (rest * (not hours), "s")) if n) or "0s"


@dataclass
class Budget:
    seconds: float
    start: float = field(default_factory=time.monotonic)

    @property
    def used(self) -> float:
        return time.monotonic() - self.start

    @property
    def left(self) -> float:
        return self.seconds - self.used

    def too_small(self, needed: float) -> InputError:
        step = 10 if needed < 120 else 60
        return InputError(
            f"a budget of {duration(self.seconds)} is too small for one honest round on this data, which needs about "
            f"{duration(step * math.ceil(needed / step))}; give that as the budget, or more workers"
        )
