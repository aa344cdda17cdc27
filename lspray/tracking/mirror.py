"""MLflow mirrors the ledger from a process of its own, so a slow or dead server never holds up a sweep."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from lspray.support.process import Child
from lspray.tracking.entries import Entry
from lspray.tracking.runs import Mirrored
from lspray.tracking.target import SETTINGS, Target

_SILENCE_SECONDS = 180  # after the last fit, how long the other process may say nothing at all


class Standby:
    """The mirror's process, started ahead of its sweep so that it has loaded MLflow when the sweep is known."""

    def __init__(self, target: Target) -> None:
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_RUN", "MLFLOW_EXP"))
        }
        quiet = SETTINGS | {"GIT_PYTHON_REFRESH": "quiet"}
        self.child = Child("lspray.tracking.follower", {"AWS_MAX_ATTEMPTS": "2"} | inherited | quiet)
        self.child.send("prepare", target)
        self.since, self.is_used, self._closed = time.time(), False, False

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.child.stop(patience=2.5 * self.is_used)


class Mirror:
    """The driver's end. `say` gets the link, and word of trouble.

    After `finish`, `missing` says what MLflow lacks and why, and `refused` whether waiting would not help.
    """

    def __init__(
        self,
        target: Target,
        sweep: Mirrored,
        folder: Path,
        say: Callable[[str], None],
        standby: Standby | None = None,
    ) -> None:
        self._say = say
        self.run_id: str | None = None
        self.missing, self.refused = "", False
        self._ended, self._trouble = False, ""
        self._process = standby or Standby(target)
        self._child, self.since = self._process.child, self._process.since
        self._process.is_used = True
        self._child.send("start", sweep, folder)

    def write(self, entry: Entry) -> None:
        self._child.send("write", entry)

    def progress(self, entry: Entry) -> None:
        self._child.send("progress", entry)

    def listen(self, timeout: float = 0) -> bool:
        """Take in one message. False if there is none."""
        match self._child.receive(timeout):
            case ("run", run_id, link):
                if link and run_id != self.run_id:
                    self._say(f"MLflow: {link}")
                self.run_id = run_id
            case ("trouble", what, cause):
                if not self._trouble:
                    self._say(f"MLflow cannot take {what}; the sweep goes on ({cause})")
                self._trouble = cause
            case ("note", text):
                self._say(text)
            case ("ended", missing, refused):
                self._ended, self.missing, self.refused = True, missing, refused
            case ("working",):
                pass
            case _:
                return False
        return True

    def finish(self) -> None:
        """Wait for as long as the mirror makes headway."""
        self._child.send("finish")
        while not self._ended and self.listen(_SILENCE_SECONDS):
            pass
        if not self._ended:
            cause = self._trouble or self._child.last_words().rpartition("\n")[2] or "no answer"
            self.missing = f"part of the sweep ({cause})"

    def close(self) -> None:
        self._process.close()
