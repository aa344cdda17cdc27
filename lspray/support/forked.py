"""A time limit for code that never returns to Python, where no signal handler can stop it."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from lspray.support.process import descendants, kill

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T]) -> T:
    """The result of `work`, done in a fork of this process that is killed after `seconds`."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(writer, seconds, work))
    child.start()
    writer.close()
    try:
        if not reader.poll(seconds):
            raise TimeoutError(f"the fit passed its time limit of {seconds:g} s")
        return reader.recv()
    except EOFError:
        raise ChildProcessError("the fit's process died, perhaps for lack of memory") from None
    finally:
        kill(descendants(child.pid or os.getpid()))
        child.kill()
        child.join()
        reader.close()


def _answer(writer: Connection, seconds: float, work: Callable[[], object]) -> None:
    # The system ends this process even if its parent has been killed meanwhile.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds + 5)
    writer.send(work())
    os._exit(0)
