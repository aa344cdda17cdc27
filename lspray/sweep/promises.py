"""Searches are written as generators that yield what they wait for. This runs them, in one thread.

asyncio would do the same, but cannot be started inside a notebook's own event loop.
"""

from collections import deque
from collections.abc import Generator
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Steps = Generator["Promise[Any]", Any, T]


class Promise(Generic[T]):
    value: T

    def __init__(self) -> None:
        self.done = False
        self.waiting: list[tuple[Steps[Any], Promise[Any]]] = []


class Loop:
    def __init__(self) -> None:
        self._ready: deque[tuple[Steps[Any], Promise[Any], Any]] = deque()

    def spawn(self, steps: Steps[T]) -> Promise[T]:
        result: Promise[T] = Promise()
        self._ready.append((steps, result, None))
        return result

    def keep(self, promise: Promise[T], value: T) -> None:
        promise.done, promise.value = True, value
        self._ready.extend((steps, result, value) for steps, result in promise.waiting)
        promise.waiting.clear()

    def run(self) -> None:
        """Advance every generator until it has to wait."""
        while self._ready:
            steps, result, value = self._ready.popleft()
            try:
                awaited = steps.send(value)
                while awaited.done:
                    awaited = steps.send(awaited.value)
            except StopIteration as end:
                self.keep(result, end.value)
            else:
                awaited.waiting.append((steps, result))


def gather(promises: list[Promise[T]]) -> Steps[list[T]]:
    values = []
    for promise in promises:
        values.append((yield promise))
    return values
