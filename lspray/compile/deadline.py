"""The time limit of one fit."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


class _Pause(event.Listener):
    """Stops the clock while numba compiles or loads a kernel, which only a worker's first fits would pay for."""

    depth, left = 0, 0.0

    def on_start(self, _: event.Event) -> None:
        if not self.depth:
            self.left = signal.setitimer(signal.ITIMER_REAL, 0)[0]
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if not self.depth:
            signal.setitimer(signal.ITIMER_REAL, self.left)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise TimeoutError in the block after `seconds`, as soon as the kernel that is running returns."""
    if seconds is None:
        yield
        return
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        raise RuntimeError("a time limit needs the main thread of a POSIX system")

    def expire(*_: object) -> None:
        raise TimeoutError(f"the fit passed its time limit of {seconds:g} s")

    previous = signal.signal(signal.SIGALRM, expire)
    try:
        with event.install_listener("numba:compiler_lock", _Pause()):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
