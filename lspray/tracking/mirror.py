"""MLflow mirrors the ledger from a process of its own, so a slow or dead server never holds up a sweep."""

import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from lspray.support.process import CLOSED, Child, Pipe, to_parent
from lspray.support.redact import redact, remember
from lspray.tracking.entries import Entry
from lspray.tracking.target import SETTINGS, Target
from lspray.tracking.views import run_link
from lspray.tracking.writer import Writer

_RESTART_SECONDS = 45  # after the last fit, how long a server that has been seen is given to come back
_SILENCE_SECONDS = 180  # and how long the mirror may say nothing at all


class Mirror:
    """The driver's end. `say` gets the link, and word of trouble."""

    def __init__(self, target: Target, name: str, sweep: str, folder: Path, say: Callable[[str], None]) -> None:
        self._say = say
        self.run_id: str | None = None
        self._caught_up, self._trouble = False, ""
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_RUN", "MLFLOW_EXP"))
        }
        self._child = Child(__name__, inherited | SETTINGS | {"GIT_PYTHON_REFRESH": "quiet"})
        self._child.send("start", target, name, sweep, folder)

    def write(self, entry: Entry) -> None:
        self._child.send("write", entry)

    def listen(self, timeout: float = 0) -> bool:
        """Take in one message. False if there is none."""
        match self._child.receive(timeout):
            case ("run", run_id, link):
                if link and run_id != self.run_id:
                    self._say(f"MLflow: {link}")
                self.run_id = run_id
            case ("trouble", cause):
                if not self._trouble:
                    self._say(f"MLflow cannot be written to; the sweep goes on without it ({cause})")
                self._trouble = cause
            case ("caught up",):
                self._caught_up = True
            case ("working",):
                pass
            case _:
                return False
        return True

    def finish(self) -> None:
        """Wait for as long as the mirror makes headway."""
        self._child.send("finish")
        while not self._caught_up and self.listen(_SILENCE_SECONDS):
            pass
        if not self._caught_up:
            cause = self._trouble or self._child.last_words().rpartition("\n")[2] or "no answer"
            self._say(f"MLflow is behind ({cause}). Nothing is lost: run the same command again, and it catches up.")

    def close(self) -> None:
        self._child.stop(patience=2.5)


def main() -> None:
    pipe = to_parent()
    match pipe.receive():
        case ("start", target, name, sweep, folder):
            remember(target.given)
            if not target.given:
                _skip_disk_waits()
            # The mirror of a driver that was killed may still be ending its last write.
            with FileLock(folder / ".mirror.lock"):
                _follow(pipe, target, name, sweep)
    os._exit(0)  # sooner than MLflow's exit handlers


def _skip_disk_waits() -> None:
    """A power cut can then undo the store's last few writes, which the next run makes again from the ledger."""
    from sqlalchemy import Engine, event

    event.listen(Engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))


def _follow(pipe: Pipe, target: Target, name: str, sweep: str) -> None:
    """Carry out the driver's messages in order, each until it succeeds."""
    writer, seen, failing_since, finishing = None, False, None, False
    waiting = deque[Entry]()
    while not pipe.closed.is_set():
        while (message := pipe.receive(0 if waiting or finishing else None)) not in (None, CLOSED):
            finishing = message == ("finish",)
            waiting.extend(message[1:])
        try:
            writer, seen = writer or Writer(target, name, sweep), True
            if waiting:
                writer.write(waiting[0])
                if (entry := waiting.popleft()).parent is None:
                    server = target.browser_url
                    pipe.send("run", writer.runs[entry.key].id, server and run_link(server, writer.experiment))
                elif finishing:
                    pipe.send("working")
            elif finishing:
                writer.close_running()
                return pipe.send("caught up")
            failing_since = None
        except Exception as error:
            # The write may have landed all the same, so what MLflow holds is read again.
            writer, failing_since = None, failing_since or time.monotonic()
            pipe.send("trouble", redact(f"{type(error).__name__}: {error}").splitlines()[0][:300])
            if finishing and not (seen and time.monotonic() - failing_since < _RESTART_SECONDS):
                return
            pipe.closed.wait(1)
    if writer:
        with suppress(Exception):
            writer.close_running()
