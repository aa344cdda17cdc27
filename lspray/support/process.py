"""A helper process that lives no longer than its parent, and the pipe between them.

Ray and MLflow each run in one. They read their settings from the environment as they are imported, replace signal
handlers, and can block or abort; none of that reaches the user's process. A child sees the pipe close however its
parent ends, `kill -9` included, and then cleans up.
"""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import psutil

from lspray.support.garbage import RARELY
from lspray.support.redact import redact

Message = tuple[Any, ...]
CLOSED: Message = ("closed",)


class Pipe:
    """Messages both ways between two lspray processes. `CLOSED` arrives once the other end has gone."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._writer = writer
        self._writing = threading.Lock()
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.closed = threading.Event()
        threading.Thread(target=self._listen, args=(reader,), daemon=True).start()

    def _listen(self, reader: IO[bytes]) -> None:
        try:
            with reader, suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    self._inbox.put(pickle.load(reader))
        finally:
            self.closed.set()
            self._inbox.put(CLOSED)

    def send(self, *message: Any) -> None:
        """Sending to an end that has gone is no error: `receive` tells."""
        with self._writing, suppress(BrokenPipeError):
            pickle.dump(message, self._writer, protocol=5)
            self._writer.flush()

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message, or None if `timeout` seconds pass without one."""
        try:
            message = self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None
        if message is CLOSED:
            self._inbox.put(CLOSED)
        return message


class Child(Pipe):
    """Runs `module.main()` in a new process, out of reach of the terminal's Ctrl-C."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        start = f"import gc, sys; gc.set_threshold({RARELY}); sys.path[:] = sys.argv[1:]; "
        start += f"from {module} import main; main()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", start, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**environment},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        super().__init__(self._process.stdout, self._process.stdin)

    def last_words(self) -> str:
        """The end of what the child printed."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 1500))
        return redact(self._log.read().decode(errors="replace").strip())

    def stop(self, patience: float) -> None:
        """Close the pipe, give the child `patience` seconds to end by itself, and leave nothing of it."""
        family = descendants(self._process.pid)
        with suppress(OSError):
            self._writer.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        finally:
            self._process.kill()
            self._process.wait()
            kill(family)
            self._log.close()


def to_parent() -> Pipe:
    """In a child: take over standard input and output, so that what libraries print goes to the log."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return Pipe(reader, writer)


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
