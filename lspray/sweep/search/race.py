"""The methods of one outer split, side by side: one that is far behind stops searching.

They meet after 2, 4, 8, … trials each, so who stops depends on validation losses alone, and not on who is quicker.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from lspray.sweep.execution.futures import Future, Loop, Steps

_FIRST_RUNG = 2
_HOPELESS = 2.5  # standard errors of the difference, paired over validation examples


class Race:
    def __init__(self, loop: Loop, size: int) -> None:
        self._loop, self._running = loop, size
        self._parts: dict[Hashable, Any] = {}
        self._waiting: dict[Hashable, Future[bool]] = {}

    @staticmethod
    def rungs(trials: int) -> list[int]:
        return [*(_FIRST_RUNG << k for k in range(trials.bit_length()) if _FIRST_RUNG << k < trials), trials]

    def is_out(self, search: Hashable, parts: Any, is_last: bool) -> Steps[bool]:
        """Wait for the others. `parts` are the examples' losses under its best trial; None if it has none."""
        self._parts[search] = parts
        verdict: Future[bool] = Future()
        if is_last:
            self._running -= 1
        else:
            self._waiting[search] = verdict
        if len(self._waiting) == self._running:
            waiting, self._waiting = self._waiting, {}
            for other, future in waiting.items():
                self._running -= (out := self._is_hopeless(self._parts[other]))
                self._loop.keep(future, out)
        return False if is_last else (yield verdict)

    def _is_hopeless(self, parts: Any) -> bool:
        if parts is None:
            return False
        known = [other for other in self._parts.values() if other is not None]
        gaps = parts - min(known, key=lambda other: (other.mean(), other.tobytes()))
        return bool(gaps.mean() > _HOPELESS * gaps.std() / np.sqrt(len(gaps)))
