"""Searches are written as generators that yield what they wait for. This runs them, in one thread.

asyncio would do the same, but cannot be started inside a notebook's own event loop.
"""

from collections import deque
from collections.abc import Generator
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Steps = Generator["Future[Any]", Any, T]


class Future(Generic[T]):
    value: T

    def __init__(self) -> None:
        self.done = False
        self.waiting: list[tuple[Steps[Any], Future[Any]]] = []


class Loop:
    def __init__(self) -> None:
        self._ready: deque[tuple[Steps[Any], Future[Any], Any]] = deque()

    def spawn(self, steps: Steps[T]) -> Future[T]:
        result: Future[T] = Future()
        self._ready.append((steps, result, None))
        return result

    def keep(self, future: Future[T], value: T) -> None:
        future.done, future.value = True, value
        self._ready.extend((steps, result, value) for steps, result in future.waiting)
        future.waiting.clear()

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


def gather(futures: list[Future[T]]) -> Steps[list[T]]:
    values = []
    for future in futures:
        values.append((yield future))
    return values
