"""The time allowed, and what is left of it."""

import math
import re
import time
from collections.abc import Callable
from datetime import timedelta

from lspray.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|$)\s*")


def seconds_of(budget: str | float | timedelta) -> float:
    """Read a budget such as "90s", "5m" or "1h 30m", a number of seconds, or a timedelta."""
    text = f"{budget.total_seconds():f}" if isinstance(budget, timedelta) else str(budget).strip().lower()
    seconds = sum(float(amount) * _UNITS[unit[:1] or "s"] for amount, unit in _PART.findall(text))
    if _PART.sub("", text) or not seconds:
        raise InputError(f"the budget is a time such as 90s, 5m or 1h30m; got {budget!r}")
    return seconds


def duration(seconds: float) -> str:
    """Write a time as a budget is written, rounded up. From an hour on, the seconds are left off."""
    minutes, rest = divmod(math.ceil(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m")] if hours else [(minutes, "m"), (rest, "s")]
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


class Budget:
    """`seconds` of wall time, of which `spent` have gone already. All that spends a budget reads its `clock`."""

    def __init__(self, seconds: float, spent: float = 0.0, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds, self.clock = seconds, clock
        self._start = clock() - spent

    @property
    def used(self) -> float:
        return self.clock() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.used
