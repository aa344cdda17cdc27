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
                _Follower(pipe, lambda: Writer(target, name, sweep), target.browser_url).follow()
    os._exit(0)  # sooner than MLflow's exit handlers


def _skip_disk_waits() -> None:
    """A power cut can then undo the store's last few writes, which the next run makes again from the ledger."""
    from sqlalchemy import Engine, event

    event.listen(Engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))


class _Follower:
    def __init__(self, pipe: Pipe, connect: Callable[[], Writer], browser_url: str | None) -> None:
        self._pipe, self._connect, self._browser_url = pipe, connect, browser_url
        self._writer: Writer | None = None
        self._entries: deque[Entry] = deque()
        self._finishing = self._seen = False

    def follow(self) -> None:
        failing_since = None
        while not self._pipe.closed.is_set():
            self._take_messages(wait=not (self._entries or self._finishing))
            try:
                if self._step():
                    return self._pipe.send("caught up")
                failing_since = None
            except Exception as error:
                # The write may have landed all the same, so what MLflow holds is read again.
                self._writer, failing_since = None, failing_since or time.monotonic()
                self._pipe.send("trouble", redact(f"{type(error).__name__}: {error}").splitlines()[0][:300])
                self._take_messages(wait=False)
                if self._finishing and not (self._seen and time.monotonic() - failing_since < _RESTART_SECONDS):
                    return
                self._pipe.closed.wait(1)
        if self._writer:
            with suppress(Exception):
                self._writer.close_running()

    def _take_messages(self, wait: bool) -> None:
        while (message := self._pipe.receive(None if wait else 0)) not in (None, CLOSED):
            wait = False
            match message:
                case ("write", entry):
                    self._entries.append(entry)
                case ("finish",):
                    self._finishing = True

    def _step(self) -> bool:
        """Write one entry. True when all is written."""
        self._writer = writer = self._writer or self._connect()
        self._seen = True
        if self._entries:
            entry = self._entries[0]
            writer.write(entry)
            self._entries.popleft()
            if entry.parent is None:
                run_id = writer.runs[entry.key].id
                self._pipe.send("run", run_id, self._browser_url and run_link(self._browser_url, writer.experiment))
            elif self._finishing:
                self._pipe.send("working")
        elif self._finishing:
            writer.close_running()
            return True
        return False
